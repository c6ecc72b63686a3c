"""A line `[...]` in `old` stands for whole lines, so that a long passage need not be written out.

Each token that the model writes costs five times one that it reads.
"""

from __future__ import annotations

import re

from agentcli.errors import ToolError
from agentcli.tools.edit import matching
from agentcli.tools.edit.matching import Span

_GAP = re.compile(r"(?m)^[ \t]*\[\.\.\.\][ \t]*(?:\r?\n|\Z)")


def parts_of(quoted: str) -> list[str]:
    return _GAP.split(quoted)


def spans_after(text: str, first: Span, parts: list[str]) -> list[Span]:
    """Where each later part is: at the first line, after the part before, that starts with it."""
    spans = [first]
    for part in parts:
        if not part.strip():
            raise ToolError("`[...]` needs a line of text on each side of it.")
        starts_a_line = (
            (start, end)
            for start, end in matching.find(text, part)
            if start >= spans[-1][1] and text[start - 1] in "\r\n"
        )
        if not (span := next(starts_a_line, None)):
            raise ToolError(
                f"No later line starts with {part[:80]!r}, which follows `[...]`. "
                "Quote it with its indentation."
            )
        spans.append(span)
    return spans
