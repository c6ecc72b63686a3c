"""Guesses from a command's text whether git will print a file from far back in the history."""

from __future__ import annotations

import re

from agentcli.workspace.secrets.names import word_set

_CALL = (
    r"(?<![\w.])git(?: +(?:-[Cc] +\S+|--\S+))* +(?P<verb>[^\s;&|]+)"
    r"""(?=(?P<arguments>(?:'[^']*'|"[^"]*"|>&|&>|[^;&|\n])*))"""
)
_MESSAGE = r""" (-[a-z]*m|--message)[ =]*('[^']*'|"((?!\$\(git )[^"])*")"""
_PRINT_NO_FILE = word_set(
    "add branch check-ignore commit config describe fetch init ls-files ls-tree merge-base mv push"
    " remote rev-list rev-parse rm shortlog status tag"
)
_ONLY_OPTIONS_AND_HEAD = r"(\s+(-\S+|HEAD\S*|2>\S+))*\s*"
_PERHAPS_A_REVISION = r" \w(?!>)"
_WITH_DIFFS = r" (-[pucUL]|--(patch|unified|cc|binary|word-diff|color-words))"
_ONLY_NAMES = r" --(stat|numstat|shortstat|name-only|name-status)\b"
_REWORKS_OUTPUT = r"[|>`]|[$<]\(|--output|--line-prefix"
_KEEPS_HEADERS = (
    r"\|\||2>&1|> */dev/null|\| *(head|wc|cat(?! +-))\b|\$\(git (merge-base|rev-parse) "
)


def may_print_an_old_file(command: str) -> bool:
    """Other than in a diff, whose headers tell the mask which file it is."""
    command = re.sub(_MESSAGE, "", command.replace("\\\n", " "))  # one may speak of "git hooks"
    # Only a shell could tell whose output goes where, so any part of the command counts.
    may_lose_headers = bool(re.search(_REWORKS_OUTPUT, re.sub(_KEEPS_HEADERS, " ", command)))
    return any(
        _may_print_one(call["verb"], call["arguments"], may_lose_headers)
        for call in re.finditer(_CALL, command)
    )


def _may_print_one(verb: str, arguments: str, may_lose_headers: bool) -> bool:
    # Any other word after `show` may be the id of a file.
    shows_a_commit = verb == "show" and re.fullmatch(_ONLY_OPTIONS_AND_HEAD, arguments)
    if verb not in ("log", "diff") and not shows_a_commit:
        return verb not in _PRINT_NO_FILE
    if " --check" in arguments:  # it quotes lines under no header
        return verb != "diff" or bool(re.search(_PERHAPS_A_REVISION, arguments))
    if verb == "show" or re.search(_WITH_DIFFS, arguments):
        return may_lose_headers
    return may_lose_headers and verb == "diff" and not re.search(_ONLY_NAMES, arguments)
