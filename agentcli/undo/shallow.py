"""A shallow repository's list of where its history ends, which has to fit its objects.

We never delete an object. So a commit stays an end for as long as its parents are missing: the
user may put a branch on it, even after git has let go of it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.undo.step import Step
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.object_reader import ObjectReader, ids_in
from agentcli.workspace.git.ownership import object_folders


def would_leave_a_gap(step: Step, live: Cursor, staging: Cursor) -> bool:
    """For undo and redo."""
    folder, path = step.change.product.path, step.change.path
    if locate(path.removeprefix(folder)).role != "shallow" or step.now.kind != "file":
        return False
    wanted = staging.read(step.source, LARGE) if step.wanted.kind == "file" else b""
    return bool(_ends_that_must_stay(path, live.read(path, LARGE), wanted, {}))


def keep_ends(shallow: Proposal, new_files: Mapping[str, str], live: Cursor, draft: Cursor) -> None:
    """Puts those that must stay back into a command's version."""
    if State.of(shallow.old).kind != "file":
        return
    new = draft.read(shallow.source, LARGE) if shallow.new.kind == "file" else b""
    if ends := _ends_that_must_stay(shallow.path, live.read(shallow.path, LARGE), new, new_files):
        shallow.data = b"".join(b"%b\n" % each.hex().encode() for each in (*ids_in(new), *ends))
        shallow.new, shallow.source = State("file", State.of(shallow.old).mode), ""


def _ends_that_must_stay(
    path: str, old: bytes, new: bytes, new_files: Mapping[str, str]
) -> Sequence[bytes]:
    if not (dropped := sorted(set(ids_in(old)) - set(ids_in(new)))):
        return []
    folders = object_folders(Path(parent_of(path)))
    with ObjectReader(folders, len(dropped[0]), new_files) as objects:
        commits = {each: objects.commit(each) for each in dropped}
        return [
            end for end, its in commits.items() if its and not all(map(objects.has, its.parents))
        ]
