"""A shallow repository's list of where its history ends, which has to fit its objects.

We never delete an object. So a commit stays an end for as long as its parents are missing: the
user may put a branch on it, even after git has let go of it. And a repository that has its whole
history gets no end that would cut it off.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.undo.step import Step
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.object_reader import ObjectReader, ids_in
from agentcli.workspace.git.ownership import object_folders


def would_not_fit(step: Step, live: Cursor, staging: Cursor) -> bool:
    """For undo and redo."""
    folder, path = step.change.product.path, step.change.path
    if locate(path.removeprefix(folder)).role != "shallow":
        return False
    wanted = staging.read(step.source, LARGE) if step.wanted.kind == "file" else b""
    if step.now.kind != "file":
        return not true_ends(path, wanted, {})
    return bool(_ends_that_must_stay(path, live.read(path, LARGE), wanted, {}))


def keep_ends(shallow: Proposal, new_files: Mapping[str, str], live: Cursor, draft: Cursor) -> None:
    """Puts those that must stay back into a command's version."""
    if State.of(shallow.old).kind != "file":
        return
    new = draft.read(shallow.source, LARGE) if shallow.new.kind == "file" else b""
    if ends := _ends_that_must_stay(shallow.path, live.read(shallow.path, LARGE), new, new_files):
        shallow.data = _listed((*ids_in(new), *ends))
        shallow.new, shallow.source = State("file", State.of(shallow.old).mode), ""


def true_ends(path: str, listed: bytes, new_files: Mapping[str, str]) -> bytes:
    """A list for a repository that has none, without the commits whose history it has."""
    if not (ends := list(ids_in(listed))):
        return b""
    folders, hash_size = object_folders(Path(parent_of(path))), len(ends[0])
    with (
        ObjectReader(folders, hash_size) as old,
        ObjectReader(folders, hash_size, new_files) as new,
    ):
        commits = {each: new.commit(each) for each in ends}
        return _listed(
            end for end, its in commits.items() if not (its and all(map(old.has, its.parents)))
        )


def _listed(ends: Iterable[bytes]) -> bytes:
    return b"".join(b"%b\n" % each.hex().encode() for each in ends)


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
