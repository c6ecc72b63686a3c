"""What comes with an instruction: piped input, files named by `-f`, and the paths in it."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from agentcli.errors import Denied, ToolError, UsageError, explain
from agentcli.events import Emit, Notice
from agentcli.model.catalog import Spec
from agentcli.session.compaction import prompt_limit
from agentcli.session.output import Output
from agentcli.session.tokens import BYTES_PER_TOKEN
from agentcli.storage import read_regular
from agentcli.text import NotText, clip, count, is_binary, plain_text
from agentcli.tools import listing, media
from agentcli.tools.notebook import Notebook
from agentcli.tools.read import Reading
from agentcli.workspace import Workspace
from agentcli.workspace.access import Judge
from agentcli.workspace.secrets.diffs import mask_secret_files_in_diffs
from agentcli.workspace.secrets.private_keys import mask_private_keys

_OUR_OWN_TOKENS = 1600
_MOST_DROPPED = 20
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
# A Mac puts a narrow space in a screenshot's name, and no terminal escapes that one.
_UNQUOTED = r"(?:\\[ ]|\S|\u202f)+"
_START = r"(?=/|~/|\.\.?/|file://)"
_MENTION = re.compile(rf"""(?<![^\s(\["'`])@(?:"([^"\n]+)"|'([^'\n]+)'|({_UNQUOTED}))""")
_BARE_PATH = re.compile(
    rf"""(?<![^\s(\[`])(?:"{_START}([^"\n]+)"|'{_START}((?:'\\''|[^'\n])+)'"""
    rf"|{_START}({_UNQUOTED}))"
)


def most_bytes(spec: Spec) -> int:
    """Text beyond this cannot fit the window."""
    if spec.cuts_silently:
        return (prompt_limit(spec.window) - _OUR_OWN_TOKENS) * BYTES_PER_TOKEN
    return spec.window * 4


def fitting_text(name: str, data: bytes, spec: Spec) -> str:
    if cells := Notebook.parse(name, data):
        data = cells.view().encode(errors="replace")
    try:
        text = plain_text(data)
    except NotText:
        raise UsageError(
            f"{name} is binary. Only text, and images and PDFs by -f, can be sent."
        ) from None
    if max(len(text.encode()), len(data) // 4) > most_bytes(spec):
        raise UsageError(
            f"{name} is too large for the context window of {spec.window:,} tokens. "
            "Cut it down, or put it in the root and let the model search it."
        )
    return text


def as_prompt(piped: str) -> str:
    """Input with no instruction, as from `git diff | agent ask`. It gets no other masks."""
    text = mask_secret_files_in_diffs(piped.strip("\n"))
    return mask_private_keys(text) if "PRIVATE KEY" in text else text


def tagged(source: str, text: str) -> Output:
    """It is masked when it is given to a conversation."""
    return Output(f'<input from="{source}">\n{text.rstrip(chr(10))}\n</input>')


def image(name: str, data: bytes) -> Output:
    viewed = media.view(name, data)
    return replace(viewed, summary=f"{name} · {viewed.summary}")


def from_bytes(name: str, data: bytes, spec: Spec) -> Output:
    """An image, a PDF or text, by its content."""
    if media.is_media(data):
        return media.view(name, data)
    if is_binary(data):
        raise UsageError(f"{name} is binary. Only text, images and PDFs can be sent.")
    return tagged(name, fitting_text(name, data, spec))


def from_files(paths: Iterable[Path] | None, spec: Spec) -> list[Output]:
    return [_from_file(path, spec) for path in paths or ()]


def _from_file(path: Path, spec: Spec) -> Output:
    """The user named it, so it may lie anywhere, and may be a shell's `<(command)`."""
    try:
        with open(path, "rb", opener=_without_blocking) as file:
            mode = os.fstat(file.fileno()).st_mode
            is_piped = stat.S_ISFIFO(mode) and str(path).startswith(("/dev/", "/proc/"))
            if not (is_piped or stat.S_ISREG(mode)):
                raise UsageError(f"{path} is not a regular file.")
            os.set_blocking(file.fileno(), True)
            data = file.read(media.LARGEST_FILE + 1)
        if len(data) > media.LARGEST_FILE:
            raise UsageError(f"{path} is too large: the limit is {media.LARGEST_FILE:,} bytes.")
        if media.is_media(data):
            return media.view(str(path), data)
    except (OSError, ToolError) as error:
        raise UsageError(f"Cannot attach {explain(error)}") from error
    return tagged(str(path), fitting_text(str(path), data, spec))


def _without_blocking(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)


def mentions_in(instruction: str) -> list[str]:
    """What follows each `@`."""
    return ["".join(forms) for forms in _MENTION.findall(instruction)]


def paths_in(words: str) -> list[str]:
    """The mentions, with their `@`, and the paths that start with `/`, `~/`, `./` or `file://`."""
    bare = ["".join(forms) for forms in _BARE_PATH.findall(words)]
    return [*(f"@{each}" for each in mentions_in(words)), *bare]


def as_dropped(pasted: str) -> str:
    """The text to insert if a paste is a few paths and nothing else. Empty if it is not."""
    path = pasted.strip()
    if " " in path and path.startswith(("/", "~/")) and os.path.isfile(os.path.expanduser(path)):
        return "'" + path.replace("'", "'\\''") + "'"
    rest, number = _BARE_PATH.subn("", pasted)
    return pasted if 0 < number <= _MOST_DROPPED and not rest.strip() else ""


def any_file_among(root: Path, named: Iterable[str]) -> bool:
    """Mentions of files in the root aside, which the model can read for itself."""
    outside = (each for each in named if each[0] != "@" or _BARE_PATH.match(each[1:]))
    return any(os.path.isfile(_absolute(root, _path_meant(root, each))) for each in outside)


def path_in(root: Path, argument: str) -> Path:
    """A command's argument, however it is quoted or escaped."""
    unquoted = argument[1:-1] if argument[0] == argument[-1] and argument[0] in "'\"" else argument
    return Path(_absolute(root, _path_meant(root, unquoted) or unquoted))


def _path_meant(root: Path, named: str, drafted: Container[str] = ()) -> str:
    """The first reading that exists, or else nothing. A bare `path:12` only cites a place."""
    word = named.removeprefix("@")
    if word.startswith("file://"):
        word = unquote(word.removeprefix("file://").removeprefix("localhost"))
    for spelling in (word, re.sub(r"\\(.)", r"\1", word.replace("'\\''", "'"))):
        forms = [spelling, spelling.rstrip(".,;:!?)]}'\"`")]
        if named.startswith("@"):
            forms.append(re.sub(r"(:\d+\S*|'s)$", "", spelling))
        for form in forms:
            if not form or "\0" in form:
                continue
            if os.path.lexists(path := _absolute(root, form)) or os.path.normpath(path) in drafted:
                return form
    return ""


def _absolute(root: Path, path: str) -> str:
    return os.path.join(root, os.path.expanduser(path) if path.startswith("~/") else path)


def from_mentions(
    workspace: Workspace, mentions: Iterable[str], room: int, emit: Emit
) -> list[Output]:
    """Under the rules of `read_file`, since the words may be a script's or a stranger's."""
    return from_paths(workspace, [f"@{each}" for each in mentions], room, emit, anywhere=False)


def from_paths(
    workspace: Workspace, named: Iterable[str], room: int, emit: Emit, *, anywhere: bool
) -> list[Output]:
    """`named` is from `paths_in`. Only what the user has named in person may lie `anywhere`."""
    attachments, seen = [], set[str]()
    for each in named:
        if not (path := _path_meant(workspace.root, each, workspace.layer)):
            continue
        absolute = os.path.normpath(_absolute(workspace.root, path))
        if absolute in seen or not (each.startswith("@") or os.path.isfile(absolute)):
            continue
        seen.add(absolute)
        try:
            if anywhere and not _starts_inside(workspace, absolute):
                attachments.append(_from_outside(workspace, absolute, room))
            else:
                attachments.append(_from_inside(workspace, path, room))
        except (OSError, ToolError) as error:
            emit(Notice(f"{'@' * each.startswith('@')}{path} was not attached: {explain(error)}"))
    return attachments


def _starts_inside(workspace: Workspace, path: str) -> bool:
    """A link in the root counts as inside: the project chose its target, and the user did not."""
    on_the_way = (Path(path), *Path(path).parents)
    return any(workspace.access.top_of(os.path.realpath(each)) for each in on_the_way)


def _from_inside(workspace: Workspace, path: str, room: int) -> Output:
    place = workspace.existing(path)
    if place.is_folder:
        files, _ = listing.files_under(workspace, place, None)
        names = [workspace.name(each) for each in files]
        output = Output(listing.fold(names, room // 4), count(len(names), "file"))
    else:
        output = Reading(workspace, place, room).output({})
    text = tagged(place.name, workspace.mask(output.text)).text
    return replace(output, text=text, summary=f"{place.name} · {output.summary}")


def _from_outside(workspace: Workspace, path: str, room: int) -> Output:
    real = os.path.realpath(path)
    if os.path.isdir(real):
        raise ToolError("It is a folder. /add-dir lets the model read it.")
    workspace.survey()
    judge = Judge(workspace.access)
    if real.startswith(_SYSTEM_FOLDERS) or judge.is_secret(path) or judge.is_secret(real):
        raise Denied("It is a secret. If you mean to send it, paste its text.")
    data, name = read_regular(real, media.LARGEST_FILE), os.path.basename(path)
    if media.is_media(data):
        viewed = media.view(path, data)
        return replace(viewed, summary=f"{name} · {viewed.summary}")
    try:
        cells = Notebook.parse(name, data)
        whole = workspace.mask(cells.view() if cells else plain_text(data))
    except NotText:
        raise ToolError("Only text, images and PDFs can be sent.") from None
    text = clip(whole, room, "The user can make its folder readable with /add-dir.")
    about = count(len(whole.splitlines()), "line") + ("" if text == whole else ", middle left out")
    return replace(tagged(path, text), summary=f"{name} · {about}")
