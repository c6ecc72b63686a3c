"""Which lines are shown around a file's hits."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from agentcli.tools.search import definitions
from agentcli.tools.search.definitions import Lines


@dataclass(frozen=True)
class Context:
    lines: int = 0
    """On each side of a hit."""
    longest_definition: int = 0
    """A hit on the head of a function or class brings all of it, if that is no longer."""
    from_inside: bool = False
    """So does a hit anywhere in it."""

    def __bool__(self) -> bool:
        return bool(self.lines or self.longest_definition)

    def needed(self, hits: Collection[int]) -> set[int]:
        """The lines to read. One more than fits tells a definition that is too long."""
        reach = max(self.lines, self.longest_definition + bool(self.longest_definition))
        return {number for hit in hits for number in range(max(hit - reach, 1), hit + reach + 1)}

    def shown(self, hits: Collection[int], lines: Lines) -> list[int]:
        numbers = {number for hit in hits if hit in lines for number in self._around(hit, lines)}
        return sorted(numbers & lines.keys())

    def _around(self, hit: int, lines: Lines) -> range:
        whole = None
        if self.longest_definition:  # or each search for a closing brace may go through all lines
            lines = {number: lines[number] for number in self.needed([hit]) if number in lines}
        if self.from_inside:
            whole = definitions.around(lines, hit, self.longest_definition)
        elif self.longest_definition:
            whole = definitions.starting_at(lines, hit)
        if whole and len(whole) <= self.longest_definition:
            return whole
        return range(hit - self.lines, hit + self.lines + 1)


NONE = Context()
OF_FEW_HITS = Context(2, longest_definition=60)
FUNCTIONS = Context(2, longest_definition=200, from_inside=True)
