"""A shallow repository's list of where its history ends, which has to fit its objects."""

from __future__ import annotations

from pathlib import Path

from agentcli.undo.step import Step
from agentcli.workspace.files import Cursor
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.object_reader import ObjectReader, ids_in
from agentcli.workspace.git.ownership import object_folders


def would_leave_a_gap(step: Step, live: Cursor, staging: Cursor) -> bool:
    """Fetched commits are never taken back, and the user may have put a branch on one since."""
    folder, path = step.change.product.path, step.change.path
    place = locate(path.removeprefix(folder))
    if place.role != "shallow" or step.now.kind != "file":
        return False
    ends = set(ids_in(live.read(path, LARGE)))
    if step.wanted.kind == "file":
        ends -= set(ids_in(staging.read(step.source, LARGE)))
    if not ends:
        return False
    with ObjectReader(object_folders(Path(folder, place.common)), len(min(ends))) as reader:
        parents = {each for end in filter(None, map(reader.commit, ends)) for each in end.parents}
        return not all(map(reader.has, parents))
