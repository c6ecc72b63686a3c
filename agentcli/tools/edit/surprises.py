"""Finds what the model could not foresee of its edits. Only that is worth echoing."""

from __future__ import annotations

from dataclasses import dataclass, field

from agentcli.tools.edit import elision
from agentcli.tools.edit.matching import ENDING, Span, is_within_a_word, line_number
from agentcli.tools.edit.splicing import Applied, Changes, Edit

_MOST_PLACES = 40


@dataclass
class Surprises:
    counts: list[str] = field(default_factory=list)
    _places: list[Span] = field(default_factory=list)
    _text: str = ""
    """As the edits so far have left it."""

    def follow(self, applied: Applied) -> None:
        number, edit, changes, text = applied.number, applied.edit, applied.changes, applied.before
        if edit.all:
            self.counts.append(f"Matches of edit {number}: {len(changes):,}.")
        elif len(changes) == 1 and _has_a_gap(edit):
            start, end = changes[0][0]
            replaced = line_number(text, end - 1) - line_number(text, start) + 1
            self.counts.append(f"Lines that edit {number} replaced: {replaced:,}.")
        found = (_place_to_check(text, edit, span) for span, _ in changes)
        places = [*self._places, *filter(None, found)][:_MOST_PLACES]
        self._places = [(_moved(start, changes), _moved(end, changes)) for start, end in places]
        self._text = applied.after

    def lines(self) -> list[range]:
        """The numbers of the lines to look at. The end of a gap lies between two."""
        return [
            range(line_number(self._text, start), line_number(self._text, end) + (end > start))
            for start, end in self._places
        ]


def _place_to_check(text: str, edit: Edit, span: Span) -> Span | None:
    start, end = span
    if ENDING.split(text[start:end]) == ENDING.split(edit.old):
        is_in_a_word = any(is_within_a_word(text, at) for at in span)
        return span if edit.all and is_in_a_word else None
    # Of a gap, only where it ended is news.
    return (end, end) if _has_a_gap(edit) else span


def _has_a_gap(edit: Edit) -> bool:
    return len(elision.parts_of(edit.old)) > 1


def _moved(position: int, changes: Changes) -> int:
    """Where a position is after the changes. One inside a change goes to that change's end."""
    growth = 0
    for (start, end), new in changes:
        if position <= start:
            break
        if position < end:
            return start + growth + len(new)
        growth += len(new) - (end - start)
    return position + growth
