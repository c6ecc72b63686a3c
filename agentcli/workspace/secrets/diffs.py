"""Masks a secret file's lines in a diff. The header names the file, which may be long gone."""

from __future__ import annotations

import re
from collections.abc import Callable

from agentcli.workspace.secrets import values
from agentcli.workspace.secrets.contents import has_place_for_login
from agentcli.workspace.secrets.credentials import has_credential
from agentcli.workspace.secrets.names import is_secret_name
from agentcli.workspace.secrets.tokens import MASK, as_bytes

_COLOUR = r"\x1b\[[0-9;]*m"
_LINE_NUMBER = r"(?:\d+\|| *\d+\t)?"
_GRAPH = r"(?P<graph>[|/\\ ]*+)"
_FILE_HEADER = rf"{_LINE_NUMBER}{_GRAPH}(?P<kind>diff --git|diff --cc|---|\+\+\+) (?P<paths>.+)"
_HUNK_HEADER = (
    rf"{_LINE_NUMBER}{_GRAPH}(?P<ats>@@++) (?:-\d++(?:,(?P<old>\d{{1,9}}))? )+"
    r"\+\d++(?:,(?P<new>\d{1,9}))? @@++"
)
_BINARY_PATCH = "GIT binary patch"
_IN_A_BINARY_PATCH = (
    rf"{_LINE_NUMBER}{_GRAPH}((literal|delta) \d+|(?P<data>[A-Za-z][!-~]{{5,65}}))?\r?"
)
_SETTING = (
    r"""(?P<start>\s*+(?:export |- )?["']?(?P<name>[\w@/:.-]*?[\w-])["']?\s*+(?:=|:\s|:$)\s*+)"""
    r"""(?P<quote>["']?)(?P<value>.*?)(?P<end>(?P=quote),?)"""
)


def mask_secret_files_in_diffs(text: str, is_listed: Callable[[str], bool] | None = None) -> str:
    """`is_listed` says of a path in the repository whether the user hides it."""
    if ("@" not in text or "@@ -" not in text) and _BINARY_PATCH not in text:
        return text
    lines = text.split("\n")
    is_secret, is_settings, number = False, False, 0
    while number < len(lines):
        line = _plain(lines[number])
        number += 1
        if header := re.match(_FILE_HEADER, line):
            path = _path_in(header["kind"], header["paths"])
            names_secret = has_secret_name(path) or bool(is_listed and is_listed(path))
            # A file that was renamed is secret if either of its names is.
            is_secret = names_secret or (is_secret and header["kind"] == "+++")
            is_settings = is_settings_name(path) or (is_settings and header["kind"] == "+++")
        elif (is_secret or is_settings) and (hunk := re.match(_HUNK_HEADER, line)):
            lines[number - 1] = hunk[0]  # git adds a line of the file after it
            number = _mask_hunk(
                lines, number, hunk, masked_line if is_secret else masked_if_a_login
            )
        elif is_secret and line.rstrip().endswith(_BINARY_PATCH):
            number = _mask_binary_patch(lines, number)
    return "\n".join(lines)


def _mask_binary_patch(lines: list[str], number: int) -> int:
    """Masks from line `number` on, and returns the number of the line after the patch."""
    while number < len(lines) and (line := re.fullmatch(_IN_A_BINARY_PATCH, _plain(lines[number]))):
        if line["data"]:
            lines[number] = line.string[: line.start("data")] + MASK
        number += 1
    return number


def _plain(line: str) -> str:
    return re.sub(_COLOUR, "", line) if "\x1b" in line else line


def _path_in(kind: str, paths: str) -> str:
    """Without git's prefix and quoting."""
    path = paths.partition("\t")[0].strip().strip('"')
    if kind == "diff --git":
        _, *later = re.split(r' "?(?=[biwco]/)', path)  # a name may hold blanks
        path = later[-1] if later else path.rpartition(" ")[2].strip('"')
    data = re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), as_bytes(path))
    return re.sub(r"^[abciwo]/", "", data.decode(errors="replace"))


def has_secret_name(path: str) -> bool:
    *folders, name = path.split("/")[-50:]
    folder = "/"
    for each in folders:
        if is_secret_name(folder, f"{each}/"):
            return True
        folder += f"{each}/"
    return is_secret_name(folder, name)


def is_settings_name(path: str) -> bool:
    """Such as `.mcp.json`, which is secret only while it holds a credential."""
    folder, _, name = f"/{path}".rpartition("/")
    return has_place_for_login(f"{folder}/", name)


def masked_if_a_login(line: str) -> str:
    return masked_line(line) if has_credential(line) else line


def _mask_hunk(
    lines: list[str], number: int, hunk: re.Match[str], mask: Callable[[str], str]
) -> int:
    """Masks from line `number` on, and returns the number of the line after the hunk."""
    old, new = int(hunk["old"] or 1), int(hunk["new"] or 1)
    parents = len(hunk["ats"]) - 1
    is_numbered = hunk.start("graph") > 0
    margin = rf"{_LINE_NUMBER if is_numbered else ''}.{{0,{len(hunk['graph'])}}}"
    form = rf"(?P<margin>{margin})(?P<signs>[ +-]{{0,{parents}}})(?P<content>.*?)(?P<return>\r?)"
    while number < len(lines):
        line = re.fullmatch(form, _plain(lines[number]))
        assert line  # every part of the form may be empty
        signs, content = line["signs"], line["content"]
        if not signs and content.startswith(("diff --", "commit ", "@@")):
            break
        # The counts cover neither a merge's other parents nor a diff by words.
        is_extra = (parents > 1 and "-" in signs) or content.startswith(("[-", "{+"))
        if old <= 0 and new <= 0 and not is_extra:
            break
        if signs or not content.startswith("\\ "):  # git's note on a missing newline
            old -= not (signs.endswith("+") or content.startswith("{+"))
            new -= not ("-" in signs or (content.startswith("[-") and content.endswith("-]")))
            if (masked := mask(content)) != content:
                lines[number] = line["margin"] + signs + masked + line["return"]
        number += 1
    return number


def masked_line(line: str) -> str:
    if re.fullmatch(r"[\s{}\[\],#-]*|-----[A-Z0-9 ]+-----", line):
        return line
    setting = re.fullmatch(_SETTING, line) if len(line) < 10_000 else None
    if not setting or not values.is_name_of_setting(setting["name"]):
        return MASK
    name, value = setting["name"], setting["value"]
    if setting["start"].endswith("=") and not value.strip("=") and not name.isupper():
        return MASK  # the padding of base64
    if value in ("{", "[", "|") or values.is_harmless(name, value):
        return line
    return setting["start"] + setting["quote"] + MASK + setting["end"]
