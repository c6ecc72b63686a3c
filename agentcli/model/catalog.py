"""What each model accepts."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from agentcli.events import Json

ALIASES = {"opus": "claude-opus-5-5", "sonnet": "claude-sonnet-5-5", "haiku": "claude-haiku-5-5"}
DEFAULT_MODEL = ALIASES["opus"]
_EVERY_EFFORT = ("low", "medium", "high", "xhigh", "max")
# Hosts put a vendor, a region or an ARN before the id, and a date or a revision after it.
_CLAUDE = (
    r"(?:^|[./:]|^databricks-)claude-(?:{line}-{version}|{version}-{line})(?=$|[-@:\[])".format(
        line=r"([a-z]+)", version=r"(\d{1,2})(?:[.-](\d{1,2}))?"
    )
)
_OPENAIS_OWN = r"(?:openai/)?(?:gpt-|o)\d"
_WEB_TOOLS = (
    {"type": "web_search_20260318", "name": "web_search", "allowed_callers": ["direct"]},
    {"type": "web_fetch_20260318", "name": "web_fetch", "allowed_callers": ["direct"]},
)
_FEWER_WEB_TOOLS: dict[str, tuple[Json, ...]] = {
    "vertex": ({"type": "web_search_20250305", "name": "web_search"},),
    "bedrock": (),
    "openai": (),
}


@dataclass(frozen=True)
class Spec:
    id: str
    provider: str = "anthropic"
    window: int = 200_000
    max_output: int = 16_000
    efforts: tuple[str, ...] = ()
    """The levels of effort that may be asked for."""
    known: bool = False
    """It has the Messages API's newer features: schemas and tool search."""
    cuts_silently: bool = False
    """The server may not refuse a prompt that is too long, so our estimate has to."""
    host: str = ""
    """Who sets the price, where the provider does not tell."""

    @property
    def web_tools(self) -> tuple[Json, ...]:
        """The definitions of those that the provider has."""
        return _FEWER_WEB_TOOLS.get(self.provider, _WEB_TOOLS)


@dataclass(frozen=True)
class ClaudeId:
    line: str
    version: tuple[int, int]

    def __str__(self) -> str:
        """As Anthropic spells it."""
        major, minor = self.version
        return f"claude-{self.line}-{major}-{minor}" if minor else f"claude-{self.line}-{major}"


def claude_in(model: str) -> ClaudeId | None:
    """The Claude model that an id names, in any host's spelling."""
    if not (found := re.search(_CLAUDE, model.lower())):
        return None
    if found[1]:
        line, major, minor = found.group(1, 2, 3)
    else:
        major, minor, line = found.group(4, 5, 6)
    return ClaudeId(line, (int(major), int(minor or 0)))


def is_openais_own(model: str) -> bool:
    """Whether only OpenAI runs it, whichever gateway is in between."""
    return bool(re.match(_OPENAIS_OWN, model))


def spec_of(
    name: str, window: int | None = None, provider: str = "anthropic", host: str = ""
) -> Spec:
    model = ALIASES.get(name, name)
    if provider == "bedrock" and model.startswith("claude-"):
        model = f"global.anthropic.{model}"  # Bedrock serves these only through a profile
    spec = Spec(model, provider, cuts_silently=window is not None)
    # A model that is newer than this table is taken to be like the newest in it.
    version = claude.version if (claude := claude_in(model)) else (0, 0)
    if version >= (4, 5):
        spec = replace(spec, max_output=64_000, known=True)
    if version >= (4, 6):
        spec = replace(spec, window=1_000_000, efforts=("low", "medium", "high", "max"))
    if version >= (4, 7):
        spec = replace(spec, efforts=_EVERY_EFFORT)
    if provider == "openai":  # only the host can say which efforts it takes
        spec = replace(spec, known=False, efforts=_EVERY_EFFORT, host=host)
    return replace(spec, window=window or spec.window)
