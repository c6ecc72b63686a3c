"""A shallow repository's list of where its history ends, which has to fit its objects.

We never delete an object. So a commit stays an end for as long as its parents are missing: the
user may put a branch on it, even after git has let go of it. And a repository that has its whole
history gets no end that would cut it off.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from agentcli.undo.contents import Contents
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.undo.step import Step
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.object_reader import ObjectReader, ids_in
from agentcli.workspace.git.ownership import object_folders


def stays_as_it_is(step: Step, live: Cursor, contents: Contents) -> bool:
    """For undo and redo: the other list would not fit, or the user's newer one serves as well."""
    folder, path = step.change.product.path, step.change.path
    if locate(path.removeprefix(folder)).role != "shallow":
        return False
    wanted = contents.read(step.wanted, LARGE) if step.wanted.kind == "file" else b""
    if wanted is None:
        return False
    now = live.read(path, LARGE) if step.now.kind == "file" else b""
    if step.obstacle:
        return not _ends_that_must_stay(path, wanted, now, {})
    if step.now.kind != "file":
        return not _true_ends(path, ids_in(wanted), {})
    return bool(_ends_that_must_stay(path, now, wanted, {}))


def keep_ends(shallow: Proposal, new_files: Mapping[str, str], live: Cursor, draft: Cursor) -> None:
    """Puts those that must stay back into a command's version."""
    if State.of(shallow.old).kind != "file":
        return
    new = draft.read(shallow.source, LARGE) if shallow.new.kind == "file" else b""
    if ends := _ends_that_must_stay(shallow.path, live.read(shallow.path, LARGE), new, new_files):
        shallow.data = _listed((*ids_in(new), *ends))
        shallow.new, shallow.source = State("file", State.of(shallow.old).mode), ""


def merged_ends(
    path: str, base: bytes, drafted: bytes, now: bytes, new_files: Mapping[str, str]
) -> bytes:
    """For applying a draft. None of its ends cuts off what the user has fetched since."""
    users, drafts = set(ids_in(now)), set(ids_in(drafted))
    dropped = set(ids_in(base)) - drafts
    return _listed(sorted({*(users - dropped), *_true_ends(path, [*(drafts - users)], new_files)}))


def _true_ends(path: str, ends: Sequence[bytes], new_files: Mapping[str, str]) -> list[bytes]:
    """Without the commits whose history the repository has."""
    if not ends:
        return []
    folders, hash_size = object_folders(Path(parent_of(path))), len(ends[0])
    with (
        ObjectReader(folders, hash_size) as old,
        ObjectReader(folders, hash_size, new_files) as new,
    ):
        commits = {each: new.commit(each) for each in ends}
        return [end for end, its in commits.items() if not (its and all(map(old.has, its.parents)))]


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
