"""The output of recent commands, so that a build that is run again need not repeat itself.

The session says which of them the model still has: a compaction or a rewind takes some away, and
other conversations have their own.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from agentcli.events import Json
from agentcli.storage import digest

_NO_FILE = ""
"""The name under which a session lists them, beside the files that it has seen."""
_SMALLEST_KEPT = 500
_MOST_LISTED, _MOST_KEPT = 4, 32


@dataclass
class EarlierOutput:
    _texts: dict[str, str] = field(default_factory=dict)

    def still_shown(self, seen: Mapping[str, Json]) -> str:
        keys = seen.get(_NO_FILE, {}).get("shown", [])
        return "\n".join(self._texts[key] for key in keys if key in self._texts)

    def add(self, text: str, seen: Mapping[str, Json]) -> dict[str, Json]:
        """Gives the `saw` for the result that holds this text."""
        if len(text) < _SMALLEST_KEPT:
            return {}
        key = digest(text.encode())[:12]
        self._texts[key] = text
        if len(self._texts) > _MOST_KEPT:
            del self._texts[next(iter(self._texts))]
        keys = [*seen.get(_NO_FILE, {}).get("shown", []), key]
        return {_NO_FILE: {"shown": keys[-_MOST_LISTED:]}}
