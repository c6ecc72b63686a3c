"""What a command did to its draft, as the sandbox hands it to the gate."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from agentcli.undo.git_at_start import GitAtStart
from agentcli.workspace.files import Status
from agentcli.workspace.survey import Survey

Changes = dict[str, tuple[str, Status] | None]
"""Each real path that may differ, with where its new version lies, or None if it has gone."""


@dataclass(frozen=True)
class Drafted:
    changes: Changes
    survey: Survey
    """The real files as the command found them."""
    began_ns: int
    git_folders: tuple[str, ...]
    """Those outside the root that are part of the draft."""
    shown: Mapping[str, bytes]
    """What the command saw in place of real files."""
    assumed: Mapping[str, set[bytes]]
    """For each git index among those, the names that we told git not to look at."""
    git_at_start: GitAtStart = field(default_factory=GitAtStart)
