"""How an undo or a redo went."""

from __future__ import annotations

from dataclasses import dataclass, field

from agentcli.errors import AgentError, explain
from agentcli.text import count, listed


class NothingToRestore(AgentError):
    pass


@dataclass
class Restoration:
    verb: str
    restored: list[str] = field(default_factory=list)
    """The project's own files, and each build or dependency folder as a whole."""
    conflicts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if self.conflicts and not self.restored:
            return f"{self.verb} nothing."
        ending = f": {listed(self.restored)}" if self.restored else "."
        return f"{self.verb} the changes to {count(len(self.restored), 'path')}{ending}"


class StoppedHalfway(AgentError):
    """A rewind could neither go on nor put back all that it had undone."""

    def __init__(self, cause: BaseException, turns: int) -> None:
        is_a_failure = isinstance(cause, Exception)
        why = explain(cause.__cause__ or cause) if is_a_failure else "it was cancelled"
        self.why: str = why.removesuffix(".")
        self.turns: int = turns
        if isinstance(cause, StoppedHalfway):  # both in a draft and in the real files
            self.why, self.turns = cause.why, cause.turns + turns
        super().__init__(
            f"The rewind stopped halfway: {self.why}. What it undid of "
            f"{count(self.turns, 'turn')} could not all be put back. "
            "Redo tries again, a turn at a time."
        )
