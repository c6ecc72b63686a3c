"""Leaves git's records out of a batch item's or an attempt's draft, and loses no work with them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agentcli.undo.drafted import Drafted
from agentcli.undo.gate import Review
from agentcli.undo.proposal import LARGEST_COPIED, Proposal
from agentcli.undo.state import State
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index_format import hash_size_of, possible_blob_ids
from agentcli.workspace.git.layout import Place, id_of_loose_object, locate
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.git.reftable import refs_in_stack

_NO_GIT = "this draft keeps changes to files, but no commits"
_NO_STASH = "this draft keeps no commits, stashes or branches, so no file was changed either"


def leave_out_git(review: Review, drafted: Drafted) -> None:
    in_git = [each for each in review.proposals if each.product.role == "git"]
    review.proposals = [each for each in review.proposals if each.product.role != "git"]
    taken = {each.path: each for each in review.proposals if each.takes_from_a_source()}
    by_repository = defaultdict(list)
    for each in in_git:
        by_repository[each.product.path, _place_of(each).common].append(each)
    for (folder, inner), records in by_repository.items():
        names = {name for each in records for name in _names_changed_by(each, drafted)}
        if any(map(_puts_work_away, names)) or (
            taken and _holds_a_last_copy(folder + inner, records, taken, drafted)
        ):
            review.refused[folder.rstrip("/")] = _NO_STASH
            review.proposals = []
        elif any("refs/" in name for name in names):
            review.refused.setdefault(folder.rstrip("/"), _NO_GIT)


def _place_of(record: Proposal) -> Place:
    return locate(record.path.removeprefix(record.product.path))


def _names_changed_by(record: Proposal, drafted: Drafted) -> set[str]:
    """Its own, and for a reftable those of the refs in it."""
    name = _place_of(record).name
    if name == "HEAD" and record.old is None:
        return set()
    if name != "reftable/tables.list" or record.old is None:
        return {name}
    folder = parent_of(record.path)

    def as_left(table: str) -> bytes:
        source, status = drafted.changes.get(folder + table) or ("", None)
        is_written = State.of(status).kind == "file"
        return read(Path(source if is_written else folder + table), LARGE)

    before = refs_in_stack(lambda table: read(Path(folder, table), LARGE))
    return {name} | {ref for ref, value in before.items() ^ refs_in_stack(as_left).items() if value}


def _puts_work_away(name: str) -> bool:
    """A stash or a switch takes changes out of the files, and git then has the only copy."""
    return name in ("HEAD", "refs/stash") or name.lower().endswith("autostash")


def _holds_a_last_copy(
    common: str, records: list[Proposal], taken: dict[str, Proposal], drafted: Drafted
) -> bool:
    """Whether the command committed a file, and then changed or removed it."""
    new = {each.path: each.source for each in records if each.new.kind == "file"}
    if any(path.endswith(".pack") for path in new):
        return True  # it may hold anything
    repositories = drafted.survey.repositories
    tops = [str(each.top) for each in repositories if f"{each.common_folder}/" == common]
    with Cursor() as cursor:
        return any(
            not _still_holds(file, blob_id, cursor)
            for name, blob_id, recorded_at in _committed_files(common, new, drafted)
            for top in tops or [parent_of(common)]
            if (file := taken.get(os.path.join(top, name)))
            # Under a filter, such as git-lfs, only the time can tell that it is unchanged.
            if not 0 < _written_at(file.path, drafted) < recorded_at
        )


def _written_at(path: str, drafted: Drafted) -> int:
    change = drafted.changes.get(path)
    return change[1].st_ctime_ns if change else 0


def _committed_files(
    common: str, new: dict[str, str], drafted: Drafted
) -> Iterator[tuple[str, bytes, int]]:
    """The name and id of each that a new commit changes, and when git recorded it."""
    times = {
        id_of_loose_object(path): _written_at(path, drafted)
        for path in new
        if locate(path.removeprefix(common)).role == "loose object"
    }
    hash_size = hash_size_of(read(Path(new.get(common + "config", common + "config"))))
    with ObjectReader([common + "objects"], hash_size, new) as objects:
        for object_id, time in times.items():
            if objects.read(object_id)[0] == b"commit" and (commit := objects.commit(object_id)):
                for files in objects.files_changed_by(commit):
                    yield from ((name, its, times.get(its, time)) for name, its in files)


def _still_holds(file: Proposal, blob_id: bytes, cursor: Cursor) -> bool:
    if file.new.kind == "file":
        with suppress(OSError):
            data = cursor.read(file.source, LARGEST_COPIED)
            return blob_id in possible_blob_ids(data, len(blob_id))
    return False
