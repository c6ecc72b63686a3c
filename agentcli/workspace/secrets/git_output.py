"""Masks what git prints of a secret file outside a diff. Git has the real content in its objects.

Only the command tells whose lines these are. This covers what was not learned from the history:
short lines, large files, and commits that the search has not reached.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from functools import cache, lru_cache
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple, Protocol

from agentcli.workspace.secrets import values
from agentcli.workspace.secrets.credentials import credentials_in
from agentcli.workspace.secrets.diffs import (
    has_secret_name,
    is_settings_name,
    masked_if_a_login,
    masked_line,
)
from agentcli.workspace.secrets.git_calls import GitCall, git_calls_in
from agentcli.workspace.secrets.names import word_set
from agentcli.workspace.secrets.tokens import MASK
from agentcli.workspace.secrets.urls import credentials_in_urls

_PRINTS_FILES = word_set(
    "archive cat-file diff diff-index diff-tree fast-export format-patch grep log show stash"
    " whatchanged"
)
_FILE_AT_A_REVISION = r"[^:]*:(?:[0-3]:)?(?P<path>[^!^(].*)"
_HIT = r"([^:\0]{1,500})[:\0](?:([^:\0]{1,500})[:\0])?(?:([^:\0]{1,500})[:\0])?"
"""`PATH:`, `REVISION:PATH:` or `REVISION:FOLDER:PATH:`"""
_INDENT = r"(?:^|\S-)(?:\t|  )"
"""A line around a hit has a dash after its path, so its first colon is part of its text."""
_LINE_OF_A_BINARY_PATCH = r"(?m)^([A-Za-z])((?:[0-9A-Za-z!#$%&*+();<=>?@^_`{|}~-]{5}){4,13})$"
"""A shorter one could be a word, and holds little but a checksum."""
_OBJECT_ID = r"[0-9a-f]{7,64}"
_COMPUTED = r"\$[\w{(@*]|`|\{\}"
_COUNTS = r"(?:^| )(?:--count|-[EFIPilnrvw]*c[EFIPilnrvw]*) "
_NUMBER_AFTER_A_PATH = r"[:=\0-](?:\d+[:=\0-])?"
_MARGIN = r"(?: *+\d++[:\t\0 -]){0,2}[ +-]?"
"""The numbers of a line and a column, and a diff's sign."""
_VALUE = r""""[^"\n]*"|'[^'\n]*'|[^\s(\[]+"""
_VARIABLE = rf"(?m)^({_MARGIN})((?:export )?([A-Z][A-Z0-9_]*)=(?:{_VALUE}))(?=\r?$)"


class Paths(Protocol):
    """Judges a path as git names it."""

    def is_listed(self, name: str) -> bool: ...

    def is_a_file(self, name: str) -> bool: ...


class _Calls(NamedTuple):
    verbs: set[str]
    files: set[str]
    """Those that they print whole."""
    searches: list[str]
    """The words of each `git grep`, with a blank after each."""


def mask_git_output(text: str, command: str, paths: Paths, is_open: Callable[[str], bool]) -> str:
    """`is_open` says of a setting whether an ordinary file has it."""

    @cache
    def is_secret(path: str) -> bool:
        return has_secret_name(path) or paths.is_listed(path)

    def masked_variable(found: re.Match[str]) -> str:
        margin, setting, name = found.groups()
        if not _is_a_credential(name, setting) or setting in command or is_open(setting):
            return found[0]
        return margin + masked_line(setting)

    def is_a_revision(name: str) -> bool:
        searches = calls.searches
        if paths.is_a_file(name):  # git takes it for a revision only before a `--`
            searches = [each.rpartition(" -- ")[0] for each in searches]
        elif "xargs" in command or re.fullmatch(_OBJECT_ID, name):
            return True
        return any(name in each or re.search(_COMPUTED, each) for each in searches)

    def is_a_tree(name: str) -> bool:
        return any(f"{name} " in each for each in calls.searches)

    def has_secret_hits(path: str) -> bool:
        return not re.search(_INDENT, path) and is_secret(path)

    calls = _calls_in(command)
    if any(map(is_secret, calls.files)):
        return "\n".join(map(masked_line, text.split("\n")))
    if "grep" in calls.verbs:
        only_counts = all(re.search(_COUNTS, each) for each in calls.searches)
        text = _masked_hits(
            text, has_secret_hits, cache(is_a_revision), is_a_tree, only_counts=only_counts
        )
    if "format-patch" in calls.verbs or (calls.verbs and "--binary" in command):
        text = re.sub(_LINE_OF_A_BINARY_PATCH, _masked_if_well_formed, text)
    if any(map(is_settings_name, calls.files)):
        text = "\n".join(map(masked_if_a_login, text.split("\n")))
    if calls.verbs & _PRINTS_FILES:  # by its id, or with its name left out
        text = re.sub(_VARIABLE, masked_variable, text)
    return text


def _masked_if_well_formed(line: re.Match[str]) -> str:
    """Of any file, since `tail` may have cut off the name. The first letter counts the bytes."""
    size = (ascii_uppercase + ascii_lowercase).index(line[1]) + 1
    return MASK if len(line[2]) == (size + 3) // 4 * 5 else line[0]


@lru_cache(maxsize=32)  # a command's output is masked piece by piece
def _calls_in(command: str) -> _Calls:
    calls = list(git_calls_in(command))
    files = {file for call in calls for file in _files_printed_by(call)}
    searches = [" ".join([*call.arguments, ""]) for call in calls if call.verb == "grep"]
    return _Calls({call.verb for call in calls}, files, searches)


def _files_printed_by(call: GitCall) -> list[str]:
    words = [each for each in call.arguments if each and not each.startswith("-")]
    if call.verb in ("blame", "annotate"):
        in_substitutions = (each[2:-1].split() for each in words if each.startswith("$("))
        return words + [word for each in in_substitutions for word in each]
    only_asks = call.arguments[:1] in (["-e"], ["-s"], ["-t"])  # if it exists, its size, its kind
    if call.verb == "show" or (call.verb == "cat-file" and not only_asks):
        at_revisions = (re.fullmatch(_FILE_AT_A_REVISION, each) for each in words)
        return [found["path"] for found in at_revisions if found]
    return []


def _masked_hits(
    text: str,
    is_secret: Callable[[str], bool],
    is_a_revision: Callable[[str], bool],
    is_a_tree: Callable[[str], bool],
    *,
    only_counts: bool,
) -> str:
    """Without a revision too: for a file with a stand-in, git searches what was staged."""
    lines, starts = text.split("\n"), set()
    for hit in filter(None, (re.match(_HIT, line) for line in lines)):
        first, second, third = hit.groups()
        if is_secret(first.strip('"')):
            starts.add(first)
        elif second and is_secret(second.strip('"')) and is_a_revision(first):
            starts.add(f"{first}:{second}")
        elif third and is_a_tree(f"{first}:{second}"):
            path = posixpath.join(second, third.strip('"'))
            if is_secret(path):
                starts.add(f"{first}:{second}:{third}")
    if not starts:
        return text
    start = re.compile(f"(?:{'|'.join(map(re.escape, starts))}){_NUMBER_AFTER_A_PATH}")
    for number, line in enumerate(lines):
        if (found := start.match(line)) and not (only_counts and line[found.end() :].isdigit()):
            lines[number] = found[0] + masked_line(line[found.end() :])
    return "\n".join(lines)


def _is_a_credential(name: str, setting: str) -> bool:
    says_so = values.names_credential(name) or credentials_in_urls(setting)
    return bool(says_so and credentials_in(".env", setting))
