"""Tells the everyday git commands that print no file from far back in the history."""

from __future__ import annotations

import re

from agentcli.workspace.secrets.names import word_set

_CALL = (
    r"(?<![\w.])git(?: +(?:-[Cc] +\S+|--\S+))* +(?P<verb>[^\s;&|]+)"
    r"""(?=(?P<arguments>(?:'[^']*'|"[^"]*"|>&|&>|[^;&|\n])*))"""
)
_PRINT_NO_FILE = word_set(
    "add branch check-ignore commit config describe fetch init ls-files ls-tree merge-base mv push"
    " remote rev-list rev-parse rm shortlog status tag"
)
# With these alone, `log` prints no file, and `diff` and `show` print only recent ones.
_PLAIN_ARGUMENTS = (
    r"(?: +(?:--(?:stat|name-only|name-status|cached|staged|oneline|graph|all|decorate)"
    r"|-n(?: +\d+)?|-\d+|HEAD|[2&]?>\S*))*(?: +--(?: +[\w./-]+)*)? *"
)


def may_print_an_old_file(command: str) -> bool:
    """Any call of git may, unless it is known not to. A wrong yes only costs a wait."""
    calls = re.finditer(_CALL, command.replace("\\\n", " "))
    return not all(_is_everyday(call["verb"], call["arguments"]) for call in calls)


def _is_everyday(verb: str, arguments: str) -> bool:
    if verb in ("log", "diff", "show"):
        return bool(re.fullmatch(_PLAIN_ARGUMENTS, arguments))
    return verb in _PRINT_NO_FILE
