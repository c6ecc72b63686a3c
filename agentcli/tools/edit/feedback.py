"""What the model is told of a change: where it is, any surprise, and any syntax that it broke."""

from __future__ import annotations

import ast
import json
import warnings
from collections.abc import Callable

from agentcli.text import clip, listed
from agentcli.tools.edit.splicing import Edit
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
_ECHO_BYTES, _LONGEST_ECHOED_LINE = 4000, 300
_LARGEST_PARSED = 1_000_000


def is_as_quoted(before: str, edits: list[Edit], after: str) -> bool:
    """Whether each edit matched in one place, to the letter. Then an echo would tell nothing."""
    for edit in edits:
        if edit.all or before.count(edit.old) != 1:
            return False
        before = before.replace(edit.old, edit.new)
    return before == after


def places(patch: str) -> str:
    ranges = [f"{each.start}-{each.stop - 1}" for each in diff.changed_ranges(patch) if each]
    return f"within lines {listed(ranges)}" if ranges else "it is now empty"


def lines_around(text: str, patch: str, mask: Callable[[str], str]) -> str:
    """Masked before it is cut, since half a secret would no longer be recognised."""
    if "PRIVATE KEY" in text:  # a key is known by the lines around it
        text = mask(text)
    lines, hunks, size = text.split("\n"), [], 0
    for numbers in diff.changed_ranges(patch):
        if size > _ECHO_BYTES:
            hunks.append("[More changes follow.]")
            break
        masked = mask("\n".join(lines[max(numbers.start - 1, 0) : max(numbers.stop - 1, 0)]))
        numbered = zip(numbers, masked.split("\n"), strict=False)
        hunks.append("\n".join(f"{at}|{line[:_LONGEST_ECHOED_LINE]}" for at, line in numbered))
        size += len(hunks[-1])
    return clip("\n--\n".join(hunks), _ECHO_BYTES)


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
