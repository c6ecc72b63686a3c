"""Tells the everyday git commands that print no file from far back in the history."""

from __future__ import annotations

import re

from agentcli.workspace.secrets.names import word_set

_CALL = r"(?<![\w.])git(?: +(?:-[Cc] +\S+|--\S+))* +(?P<verb>[^\s;&|]+)"
# A message may speak of "git hooks". Only one in which the shell runs nothing is passed over.
_MESSAGE = r""" (?:-[a-z]*m|--message)[ =]*(?:'[^']*'|"(?:[^"`$]|\$(?!\())*")"""
_LONG_MESSAGE = r""" (?:-[a-z]*m +"\$\(cat|-F *-) << ?'(\w+)'\n(?s:.*?)(?:\n\1$|\Z)"""
_PRINT_NO_FILE = word_set(
    "add branch check-ignore commit config describe fetch init ls-files ls-tree merge-base mv push"
    " remote rev-list rev-parse rm shortlog status tag"
)
# With these alone, `log` prints no file, and `diff` prints only recent ones.
_PLAIN_OPTIONS = {
    "diff": r"--(?:stat|name-only|name-status|cached|staged)|HEAD",
    "log": r"--(?:stat|name-only|name-status|oneline|graph|all|decorate)|-n *\d+|-\d+|HEAD",
}
_REDIRECTION = r"[2&]?>(?:&\d|>? *[\w./-]+)"
_PATHS = r" +--(?: +[\w./][\w./-]*)*"
_END_OF_CALL = r" *(?:[;|)\n]|&(?!>)|$)"
_PLAIN_ARGUMENTS = {
    verb: rf"(?: +(?:{options}|{_REDIRECTION}))*(?:{_PATHS})?{_END_OF_CALL}"
    for verb, options in _PLAIN_OPTIONS.items()
}
# In a wide tree even HEAD may not be searched yet, and then only a diff's headers tell the mask.
_PRINTS_A_DIFF = {
    "diff": r"(?!(?: +(?:--cached|--staged|HEAD))* +--(?:stat|name-only|name-status))",
    "status": r"(?: +-\S+)* +(?:-[a-z]*v|--verbose)",
}
_KEEPS_HEADERS = r"\|\||2>&1|> */dev/null|\| *(?:head|wc|cat(?! +-))\b"
_REWORKS_OUTPUT = r"[|>`]|[$<]\("


def may_print_an_old_file(command: str) -> bool:
    """Any call of git may, unless it is known not to. A wrong yes only costs a wait."""
    command = command.replace("\\\n", " ").replace("\t", " ")
    command = re.sub(f"{_LONG_MESSAGE}|{_MESSAGE}", " ", command, flags=re.MULTILINE)
    # Only a shell could tell what goes where, so any part of the command counts for these.
    gets_more_arguments = re.search(r"\b(xargs|parallel)\b", command)
    may_lose_headers = re.search(_REWORKS_OUTPUT, re.sub(_KEEPS_HEADERS, " ", command))
    reads_old_config = "--blob" in command

    def is_everyday(call: re.Match[str]) -> bool:
        def goes_on_with(pattern: str) -> bool:
            return bool(re.compile(pattern).match(command, call.end()))

        verb = call["verb"].rstrip(")")
        if may_lose_headers and verb in _PRINTS_A_DIFF and goes_on_with(_PRINTS_A_DIFF[verb]):
            return False
        if verb in _PLAIN_ARGUMENTS:
            return not gets_more_arguments and goes_on_with(_PLAIN_ARGUMENTS[verb])
        return verb in _PRINT_NO_FILE and not (verb == "config" and reads_old_config)

    return not all(map(is_everyday, re.finditer(_CALL, command)))
