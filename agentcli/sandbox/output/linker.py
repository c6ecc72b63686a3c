"""Shortens the GNU linker's errors. One missing or doubled file gives an error for each symbol."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

_ERROR = re.compile(
    r"\S.*?: (undefined reference to|multiple definition of) [`'‘]([^`'‘’]+)['’](?:;|$)"
)
_HEADING = re.compile(r"\S+: \S+: [Ii]n function [`'‘].*['’]:$")
_ERRORS_IN_FULL = 3
_LONGEST_LINE = 1000


def fold_linker_errors(text: str) -> str:
    """The first few stay whole. Of the others, each symbol is named once."""
    if "undefined reference to" not in text and "multiple definition of" not in text:
        return text
    lines: list[str] = []
    for is_the_linkers, group in groupby(text.split("\n"), _is_the_linkers):
        run = list(group)
        lines += _folded(run) if is_the_linkers else run
    return "\n".join(lines)


def _is_the_linkers(line: str) -> bool:
    return len(line) <= _LONGEST_LINE and bool(_ERROR.match(line) or _HEADING.match(line))


def _folded(run: list[str]) -> Iterator[str]:
    errors = [(at, found) for at, line in enumerate(run) if (found := _ERROR.match(line))]
    if len(errors) < 2 * _ERRORS_IN_FULL:
        yield from run
        return
    last_in_full, _ = errors[_ERRORS_IN_FULL - 1]
    yield from run[: last_in_full + 1]
    symbols: defaultdict[str, list[str]] = defaultdict(list)
    for _, found in errors[_ERRORS_IN_FULL:]:
        symbols[found[1]].append(found[2])
    for kind, names in symbols.items():
        yield f"[{len(names):,} more: {kind} {', '.join(dict.fromkeys(names))}]"
