"""Masks what git prints of a secret file outside a diff. Git has the real content in its objects.

Only the command tells whose lines these are. This covers what was not learned from the history:
short lines, large files, and commits that the search has not reached.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import dropwhile, takewhile

from agentcli.workspace.secrets import values
from agentcli.workspace.secrets.credentials import credentials_in
from agentcli.workspace.secrets.diffs import (
    has_secret_name,
    is_settings_name,
    masked_if_a_login,
    masked_line,
)
from agentcli.workspace.secrets.names import word_set
from agentcli.workspace.secrets.urls import credentials_in_urls

_ENCLOSED = r""""[^"]*+"|'[^']*+'|\$\([^()]*+\)"""
_ARGUMENT = rf"(?>(?:{_ENCLOSED}|\S)+)"
_OPTION = rf"(?:-[Cc]|--git-dir|--work-tree|--namespace)\s++{_ARGUMENT}|-{_ARGUMENT}"
_CALL = (
    rf"git(?>(?:[ \t]++(?:{_OPTION}))*)[ \t]++(?P<verb>[a-z-]+)"
    rf"(?P<arguments>(?>(?:{_ENCLOSED}|(?![ \t]#)[^;&|\n])*))"
)
_ROOM_FOR_CALLS = 1_000_000
"""In characters, shared evenly. Calls overlap, as each may seem to go on to the command's end."""
_NO_PART_OF_A_CALL = r"\\\n|(?:(?<=\s)[0-9])?>&[0-9]"
# A quote before a blank or a separator closes a text, as in `echo "== git log =="; git show`.
_QUOTED = r"""(?!.[\s;&|>)])(?:'[^']*+'|"[^"$`\\]*+")"""
_HERE_DOCUMENT = r""""\$\(cat <<'(?P<end>\w+)'\n(?s:.*?)\n(?P=end)\n"""
_MESSAGE_OR_PATTERN = (
    r"""git (?:commit|tag|grep|log)\b[^'"\n;&|$`#]*[ =]"""
    rf"(?P<text>{_QUOTED}(?: -m {_QUOTED})*|{_HERE_DOCUMENT})"
)
_COMPUTED = r"\$[\w{(@*]|`"
_PRINTS_FILES = word_set(
    "archive cat-file diff diff-index diff-tree fast-export format-patch grep log show stash"
    " whatchanged"
)
_WORD = rf"""(?>(?:{_ENCLOSED}|[^\s"'`()<>])+)"""
_FILE_AT_A_REVISION = r"[^:]*:(?:[0-3]:)?(?P<path>[^!^(].*)"
_HIT = r"(?P<first>[^:\0]{1,500})[:\0](?:(?P<second>[^:\0]{1,500})[:\0])?"
_NUMBER_AFTER_A_PATH = r"[:=\0-](?:\d+[:=\0-])?"
_VARIABLE = (
    r"(?m)^(?P<sign>(?: *+\d++[:\t\0 -]){0,2}[ +-]?)"
    r"(?P<setting>(?:export )?(?P<name>[A-Z][A-Z0-9_]*)="
    r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s(\[]+))(?=\r?$)"""
)


@dataclass
class _Printed:
    """What the calls of git in one command print, to judge by their words."""

    files: set[str] = field(default_factory=set)
    has_any_file: bool = False
    has_hits: bool = False
    revisions: set[str] = field(default_factory=set)
    has_computed_revisions: bool = False


def mask_git_output(
    text: str, command: str, is_listed: Callable[[str], bool], is_open: Callable[[str], bool]
) -> str:
    """`is_listed` says of a path as git names it whether the user hides it.

    `is_open` says of a setting whether an ordinary file has it.
    """

    def masked_variable(found: re.Match[str]) -> str:
        setting, masked = found["setting"], _masked_variable(found)
        return found[0] if masked == found[0] or setting in command or is_open(setting) else masked

    @cache
    def is_secret(path: str) -> bool:
        return has_secret_name(path) or is_listed(path)

    printed = _printed_by(command)
    if any(map(is_secret, printed.files)):
        return "\n".join(map(masked_line, text.split("\n")))
    if printed.has_hits:
        revisions = None if printed.has_computed_revisions else printed.revisions
        text = _masked_hits(text, revisions, is_secret)
    if any(map(is_settings_name, printed.files)):
        text = "\n".join(map(masked_if_a_login, text.split("\n")))
    if printed.has_any_file:  # by its id, or with its name left out
        text = re.sub(_VARIABLE, masked_variable, text)
    return text


@lru_cache(maxsize=32)  # a command's output is masked piece by piece
def _printed_by(command: str) -> _Printed:
    printed, has_xargs = _Printed(), "xargs" in command
    for call in _calls_in(re.sub(_NO_PART_OF_A_CALL, "", command)):
        verb, arguments = call["verb"], call["arguments"]
        words = [re.sub("[\"']", "", each) for each in re.findall(_WORD, arguments)]
        printed.files.update(_files_printed(verb, words))
        printed.has_any_file |= verb in _PRINTS_FILES
        if verb == "grep":
            printed.has_hits = True
            printed.revisions.update(_revisions_in(words))
            printed.has_computed_revisions |= has_xargs or bool(re.search(_COMPUTED, arguments))
    return printed


def _calls_in(command: str) -> Iterator[re.Match[str]]:
    """Tries each `git`: to tell whether a quote opens or closes takes the whole shell."""
    starts = [found.start() for found in re.finditer(r"\bgit[ \t]", command)]
    call, message, text = re.compile(_CALL), re.compile(_MESSAGE_OR_PATTERN), range(0)
    for start in starts:
        if start in text:
            continue
        end = start + _ROOM_FOR_CALLS // len(starts)
        if found := message.match(command, start, end):
            text = range(*found.span("text"))
        if found := call.match(command, start, end):
            yield found


def _files_printed(verb: str, words: list[str]) -> Iterator[str]:
    if verb == "cat-file" and words[:1] in (["-e"], ["-s"], ["-t"]):
        return  # whether it exists, its size or its kind
    for word in (each for each in words if each and not each.startswith("-")):
        if verb in ("blame", "annotate"):
            yield from word[2:-1].split() if word.startswith("$(") else [word]
        elif verb in ("show", "cat-file") and (found := re.fullmatch(_FILE_AT_A_REVISION, word)):
            yield found["path"]


def _revisions_in(words: list[str]) -> list[str]:
    """Paths come after the `--` that follows the pattern. One before it only ends the options."""
    from_the_pattern = dropwhile(lambda word: word.startswith("-") or word.isdigit(), words)
    before_paths = takewhile(lambda word: word != "--", from_the_pattern)
    return [word.partition(":")[0] for word in before_paths]  # `HEAD:.env` has hits as `HEAD` has


def _masked_hits(text: str, revisions: set[str] | None, is_secret: Callable[[str], bool]) -> str:
    """Without a revision too: for a file with a stand-in, git searches what was staged.

    `revisions` is None if the shell computes them, so that any name may be one.
    """
    lines, starts = text.split("\n"), set()
    for hit in filter(None, (re.match(_HIT, line) for line in lines)):
        first, second = hit["first"], hit["second"]
        is_revision = (
            revisions is None or first in revisions or re.fullmatch(r"[0-9a-f]{7,64}", first)
        )
        if is_secret(first.strip('"')):
            starts.add(first)
        elif second and is_revision and is_secret(second.strip('"')):
            starts.add(f"{first}:{second}")
    if not starts:
        return text
    start = re.compile(f"(?:{'|'.join(map(re.escape, starts))}){_NUMBER_AFTER_A_PATH}")
    for number, line in enumerate(lines):
        if found := start.match(line):
            lines[number] = found[0] + masked_line(line[found.end() :])
    return "\n".join(lines)


def _masked_variable(found: re.Match[str]) -> str:
    sign, setting, name = found.groups()
    says_so = values.names_credential(name) or credentials_in_urls(setting)
    is_credential = says_so and credentials_in(".env", setting)
    return sign + masked_line(setting) if is_credential else found[0]
