"""Lets the model go on editing a file that its own command changed, as a formatter does.

A file that anyone else has changed still has to be read again.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from agentcli.errors import ToolError
from agentcli.events import Json
from agentcli.session.output import without_shown
from agentcli.storage import digest
from agentcli.text import LARGEST_EDITABLE
from agentcli.workspace import Workspace


def still_as_read(
    workspace: Workspace, paths: Iterable[str], seen: Mapping[str, Json]
) -> list[str]:
    known = (path for path in paths if workspace.name(path) in seen)
    return [path for path in known if _hash(workspace, path) == seen[workspace.name(path)]["hash"]]


def states_now(workspace: Workspace, paths: list[str], seen: Mapping[str, Json]) -> dict[str, Json]:
    """None counts as read in full, so `write_file` will not replace what the model has not seen."""
    return {
        name: without_shown(seen[name]) | {"hash": now, "unread": 1}
        for path in paths
        if (now := _hash(workspace, path)) and (name := workspace.name(path))
    }


def _hash(workspace: Workspace, path: str) -> str | None:
    try:
        with workspace.cursor() as cursor:
            return digest(cursor.read(path, LARGEST_EDITABLE))
    except (OSError, ToolError):  # it has gone, or is nothing that could be edited
        return None
