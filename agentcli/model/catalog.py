"""What each model accepts."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

ALIASES = {"opus": "claude-opus-5-5", "sonnet": "claude-sonnet-5-5", "haiku": "claude-haiku-5-5"}
DEFAULT_MODEL = ALIASES["opus"]
_EVERY_EFFORT = ("low", "medium", "high", "xhigh", "max")
_ADAPTIVE = {
    **dict.fromkeys(("opus-5-6", "opus-5-5", "opus-5", "opus-4-8", "opus-4-7"), _EVERY_EFFORT),
    **dict.fromkeys(("sonnet-5-6", "sonnet-5-5", "sonnet-5", "haiku-5-5"), _EVERY_EFFORT),
    **dict.fromkeys(("fable-5-2", "fable-5-1", "fable-5"), _EVERY_EFFORT),
    **dict.fromkeys(("mythos-5-2", "mythos-5-1", "mythos-5"), _EVERY_EFFORT),
    **dict.fromkeys(("opus-4-6", "sonnet-4-6"), ("low", "medium", "high", "max")),
}
_OLDER = ("haiku-4-5", "opus-4-5")
# Cloud platforms wrap the id in a prefix, and any id may end in a date or a revision.
_FAMILY = re.compile(r"(?:[\w.-]+\.)?claude-(.+?)(?:[-@]\d{8})?(?:-v\d+(?::\d+)?)?")


@dataclass(frozen=True)
class Spec:
    id: str
    provider: str = "anthropic"
    window: int = 200_000
    max_output: int = 16_000
    efforts: tuple[str, ...] = ()
    """Not empty exactly for the models that think adaptively."""
    known: bool = False
    cuts_silently: bool = False
    """The server may not refuse a prompt that is too long, so our estimate has to."""


def spec_of(name: str, window: int | None = None, provider: str = "anthropic") -> Spec:
    model = ALIASES.get(name, name)
    if provider == "bedrock" and model.startswith("claude-"):
        model = f"anthropic.{model}"
    family = found[1] if (found := _FAMILY.fullmatch(model)) else ""
    spec = Spec(model, provider, cuts_silently=window is not None)
    if family in _ADAPTIVE:
        spec = replace(spec, window=1_000_000, efforts=_ADAPTIVE[family])
    if family in (*_ADAPTIVE, *_OLDER):
        spec = replace(spec, max_output=64_000, known=True)
    return replace(spec, window=window or spec.window)
