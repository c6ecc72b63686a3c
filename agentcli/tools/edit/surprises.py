"""Finds what the model could not foresee of its edits. Only that is worth echoing."""

from __future__ import annotations

from dataclasses import dataclass, field

from agentcli.tools.edit import elision
from agentcli.tools.edit.matching import ENDING, Span, is_within_a_word, line_number
from agentcli.tools.edit.splicing import Edit, changes_of

_MOST_PLACES = 40


@dataclass
class Surprises:
    text: str
    """As the edits so far have left it, with the file's own line endings and stray bytes."""
    counts: list[str] = field(default_factory=list)
    _places: list[Span] = field(default_factory=list)

    def follow(self, number: int, edit: Edit) -> None:
        changes = changes_of(self.text, edit)
        if edit.all:
            self.counts.append(f"Matches of edit {number}: {len(changes):,}.")
        elif len(changes) == 1 and _has_a_gap(edit):
            start, end = changes[0][0]
            replaced = line_number(self.text, end - 1) - line_number(self.text, start) + 1
            self.counts.append(f"Lines that edit {number} replaced: {replaced:,}.")
        found = (self._place_to_check(edit, span) for span, _ in changes)
        places = [*self._places, *filter(None, found)][:_MOST_PLACES]
        self._places = [(_moved(start, changes), _moved(end, changes)) for start, end in places]
        pieces, done = [], 0
        for (start, end), new in changes:
            pieces += [self.text[done:start], new]
            done = end
        self.text = "".join([*pieces, self.text[done:]])

    def lines(self) -> list[range]:
        """The numbers of the lines to look at. The end of a gap lies between two."""
        return [
            range(line_number(self.text, start), line_number(self.text, end) + (end > start))
            for start, end in self._places
        ]

    def _place_to_check(self, edit: Edit, span: Span) -> Span | None:
        start, end = span
        if ENDING.split(self.text[start:end]) == ENDING.split(edit.old):
            is_in_a_word = any(is_within_a_word(self.text, at) for at in span)
            return span if edit.all and is_in_a_word else None
        # Of a gap, only where it ended is news.
        return (end, end) if _has_a_gap(edit) else span


def _has_a_gap(edit: Edit) -> bool:
    return len(elision.parts_of(edit.old)) > 1


def _moved(position: int, changes: list[tuple[Span, str]]) -> int:
    """Where a position is after the changes. One inside a change goes to that change's end."""
    growth = 0
    for (start, end), new in changes:
        if position <= start:
            break
        if position < end:
            return start + growth + len(new)
        growth += len(new) - (end - start)
    return position + growth
