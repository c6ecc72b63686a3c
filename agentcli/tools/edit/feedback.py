"""What the model is told of a change: where it is, any surprise, and any syntax that it broke."""

from __future__ import annotations

import ast
import json
import warnings
from collections.abc import Callable

from agentcli.text import listed
from agentcli.tools.edit.surprises import Surprises
from agentcli.workspace import diff


def _parse_toml(text: str) -> object:
    import tomllib

    return tomllib.loads(text)


_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": ast.parse,
    ".json": json.loads,
    ".ipynb": json.loads,
    ".toml": _parse_toml,
}
_CONTEXT, _EDGE = 2, 4
_ECHO_BYTES, _LONGEST_ECHOED_LINE = 3000, 300
_LARGEST_PARSED = 1_000_000


def places(patch: str) -> str:
    ranges = [f"{each.start}-{each.stop - 1}" for each in diff.changed_ranges(patch) if each]
    return f"within lines {listed(ranges)}" if ranges else "it is now empty"


def of_edits(surprises: Surprises, after: str, patch: str, mask: Callable[[str], str]) -> str:
    edges = []  # the model knows what it wrote between them
    for change in surprises.lines():
        around = range(change.start - _CONTEXT, change.stop + _CONTEXT)
        edges += [around[:_EDGE], around[-_EDGE:]]
    echo = numbered(after, edges, mask)
    return "\n".join(filter(None, [places(patch), " ".join(surprises.counts), echo]))


def numbered(text: str, ranges: list[range], mask: Callable[[str], str]) -> str:
    if not ranges:
        return ""
    if "PRIVATE KEY" in text:  # a key is known by the lines around it
        text = mask(text)
    lines, wanted = text.removesuffix("\n").split("\n"), set[int]().union(*ranges)
    shown, size, last = [], 0, None
    for number in sorted(each for each in wanted if 0 < each <= len(lines)):
        if size > _ECHO_BYTES:
            shown.append("[More changes follow.]")
            break
        if last not in (None, number - 1):
            shown.append("--")
        # Masked before it is cut, since half a secret would no longer be recognised.
        shown.append(f"{number}|{mask(lines[number - 1])[:_LONGEST_ECHOED_LINE]}")
        size, last = size + len(shown[-1].encode()), number
    return "\n".join(shown)


def new_syntax_error(suffix: str, before: str, after: str) -> str:
    """Nothing is said if the file did not parse before either."""
    if suffix not in _PARSERS or len(after) > _LARGEST_PARSED:
        return ""
    found = syntax_error(suffix, after)
    if not found or (before and syntax_error(suffix, before)):
        return ""
    return f"\nThis introduced a syntax error: {found}"


def syntax_error(suffix: str, text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            _PARSERS[suffix](text)
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error)
    return ""
