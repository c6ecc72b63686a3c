"""Guesses from a command's text whether git will print a file from far back in the history."""

from __future__ import annotations

import re

from agentcli.workspace.secrets.names import word_set

_CALL = (
    r"(?<![\w.])git(?: +(?:-[Cc] +\S+|--\S+))* +(?P<verb>[^\s;&|]+)"
    r"(?=(?P<arguments>(?:>&|[^;&|\n])*)(?P<pipeline>(?:>&|[^;&\n])*))"
)
_PRINT_NO_FILE = word_set(
    "add branch check-ignore commit config describe fetch init ls-files ls-tree merge-base mv push"
    " remote rev-list rev-parse rm shortlog status tag"
)
_ONLY_OPTIONS_AND_HEAD = r"(\s+(-\S+|HEAD\S*|2>\S+))*\s*"
_FILTER = r"\| *+(?!(head|cat|wc)\b)"
_INTO_A_FILE = r"(?<!2)>(?!&| */dev/null)"
_END_OF_A_GROUP = r"(?:[)}]|\b(?:done|fi)\b)(.*)"
_WITH_DIFFS = r" (-[pucUL]|--(patch|unified|cc|word-diff|color-words))"


def may_print_an_old_file(command: str) -> bool:
    """Other than in a diff, whose headers tell the mask which file it is."""
    command = command.replace("\\\n", " ").replace("&>", ">")
    return any(map(_may_print_one, re.finditer(_CALL, command)))


def _may_print_one(call: re.Match[str]) -> bool:
    verb, arguments = call["verb"], call["arguments"]
    may_lose_headers = _may_lose_headers(call)
    if verb == "log":
        return may_lose_headers and bool(re.search(_WITH_DIFFS, arguments))
    # Any other word after `show` may be the id of a file.
    if verb == "diff" or (verb == "show" and re.fullmatch(_ONLY_OPTIONS_AND_HEAD, arguments)):
        return may_lose_headers
    return verb not in _PRINT_NO_FILE


def _may_lose_headers(call: re.Match[str]) -> bool:
    before, after = call.string[: call.start()], call.string[call.end() :]
    if before.rstrip().endswith(("$(", "`")):
        return True
    # A loop or a group around the call may have a pipeline of its own.
    ways_out = call["arguments"] + call["pipeline"], *re.findall(_END_OF_A_GROUP, after)
    return any(re.search(f"{_FILTER}|{_INTO_A_FILE}", each) for each in ways_out)
