"""What a tool gives back, or the user attaches, as the session takes it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from agentcli.events import Json, WholeTexts


@dataclass(frozen=True)
class Output:
    """`text` and `media` are for the model; `summary` and `diff` are for the screen."""

    text: str
    summary: str = ""
    diff: str = ""
    media: tuple[Json, ...] = ()
    is_error: bool = False
    saw: Mapping[str, Json] = field(default_factory=dict)
    """The files that the model has now read, and in which state."""
    files: tuple[WholeTexts, ...] = ()
    """The files of `diff`."""
    refusal: str = ""
    """Why the mode kept the call from having all of its effect, if it did."""
    obstacles: tuple[str, ...] = ()
    """Where the sandbox stood in a command's way, each with what would help."""


def without_shown(state: Json) -> Json:
    """A file's state in `saw`, less the list of its results that the conversation still holds."""
    return {key: value for key, value in state.items() if key != "shown"}
