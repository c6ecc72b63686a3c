"""What is said of a command beside its own output."""

from __future__ import annotations

from dataclasses import dataclass, field

from agentcli.events import Emit, Json, Notice


@dataclass
class Report:
    emit: Emit
    lines: list[str] = field(default_factory=list)
    refusal: str = ""
    """What the mode kept from landing, if the user would miss it."""
    has_failed: bool = False
    """Its changes should have landed, but could not."""
    was_declined: bool = False
    obstacles: list[str] = field(default_factory=list)
    """Those of the lines that say where the sandbox stood in its way."""
    saw: dict[str, Json] = field(default_factory=dict)
    """As `Output.saw`."""

    def nothing_landed(self, cause: str) -> None:
        self.has_failed = True
        self.tell_both(f"None of the command's changes landed. {cause}.")

    def tell_model(self, text: str) -> None:
        self.lines.append(f"[{text}]")

    def tell_both(self, text: str) -> None:
        self.tell_model(text)
        self.emit(Notice(text))
