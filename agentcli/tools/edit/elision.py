"""A line `[...]` in `old` stands for whole lines, so that a long passage need not be written out.

Each token that the model writes costs five times one that it reads.
"""

from __future__ import annotations

import re

from agentcli.errors import ToolError
from agentcli.tools.edit import matching
from agentcli.tools.edit.matching import Span

_GAP = re.compile(r"(?m)^[ \t]*\[\.\.\.\][ \t]*(?:\r?\n|\Z)")
_OPENS_A_BLOCK = re.compile(r"[^\r\n]*[{(\[:][ \t]*[\r\n]")  # as the rest of `} else {` does


def parts_of(quoted: str) -> list[str]:
    return _GAP.split(quoted)


def spans_after(text: str, first: Span, parts: list[str]) -> list[Span]:
    """Where each later part is: at the first line, after the part before, that starts with it."""
    spans = [first]
    for part in parts:
        if not part.strip():
            raise ToolError("`[...]` needs a line of text on each side of it.")
        gap_start = spans[-1][1]
        if not (span := next(matching.find_at_line_starts(text, part, gap_start), None)):
            raise ToolError(
                f"No later line starts with {part[:80]!r}, which follows `[...]`. "
                "Quote it with its indentation."
            )
        _check_gap(text, (gap_start, span[0]), part)
        spans.append(span)
    return spans


def _check_gap(text: str, gap: Span, part: str) -> None:
    """A quoted `}` must not pass over a `};` or a `} // end`, and take the next function too."""
    quoted = [line.rstrip() for line in matching.ENDING.split(part) if line.strip()]
    if len(quoted) > 1:
        return  # the further lines say which one is meant
    for start, end in matching.find_at_line_starts(text, quoted[0], gap[0]):
        if start >= gap[1]:
            return
        if not matching.is_within_a_word(text, end) and not _OPENS_A_BLOCK.match(text, end):
            number = matching.line_number(text, start)
            raise ToolError(
                f"Line {number} starts with {quoted[0][:80]!r}, which follows `[...]`, but does "
                "not go on as quoted. Quote it as it is, or more lines of the place that you mean."
            )


def check_not_only_in_new(old: str, new: str) -> None:
    """It would take the place of lines that it was probably meant to keep."""
    if _GAP.search(new) and not _GAP.search(old) and old.strip().count("\n") > 1:
        raise ToolError(
            "`[...]` in `new` keeps lines only if `old` has it too. To write it as text, quote "
            "no more than two lines."
        )


def first_part(text: str, part: str, *, is_gap_kept: bool) -> str:
    """Its last line may be quoted only in part, if the rest of that line goes with the gap."""
    start = part.rstrip("\r\n")
    if matching.find(text, part) or not matching.find(text, start):
        return part
    if is_gap_kept:
        raise ToolError("Quote the line before `[...]` to its end.")
    return start
