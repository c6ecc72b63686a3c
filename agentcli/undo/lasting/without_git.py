"""Leaves git's records out of a batch item's or an attempt's draft, and loses no work with them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from agentcli.undo.drafted import Drafted
from agentcli.undo.gate import Review
from agentcli.undo.overlaid_records import Records, Wanted
from agentcli.undo.proposal import LARGEST_COPIED, Proposal
from agentcli.undo.state import State
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index import staged
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse, possible_blob_ids
from agentcli.workspace.git.layout import Place, id_of_loose_object, locate
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.git.reftable import refs_in_stack

_NO_GIT = "this draft keeps changes to files, but no commits"
_NO_STASH = "this draft keeps no commits, stashes or branches, so no file was changed either"

_Version = tuple[str, bytes, int]
"""A file's name, the id of its content, and when git recorded that."""


def leave_out_git(review: Review, drafted: Drafted) -> None:
    in_git = [each for each in review.proposals if each.product.role == "git"]
    review.proposals = [each for each in review.proposals if each.product.role != "git"]
    taken = {each.path: each for each in review.proposals if each.takes_from_a_source()}
    by_repository = defaultdict(list)
    for each in in_git:
        by_repository[each.product.path, _place_of(each).common].append(each)
    for (folder, inner), records in by_repository.items():
        names = {name for each in records for name in _names_changed_by(each, drafted)}
        is_as_on_a_branch = "HEAD" in names and _moves_only_detached_heads(folder + inner, records)
        if any(map(_puts_work_away, names - {"HEAD"} if is_as_on_a_branch else names)) or (
            taken
            and (
                any(map(_clears_a_checkout, records))
                or _holds_a_last_copy(folder + inner, records, taken, drafted)
            )
        ):
            review.refused[folder.rstrip("/")] = _NO_STASH
            review.proposals = []
        elif is_as_on_a_branch or any("refs/" in name for name in names):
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


def _moves_only_detached_heads(common: str, records: list[Proposal]) -> bool:
    """With no branch, as is usual in a submodule, a commit changes `HEAD` but is no switch."""
    wanted = {
        each.path: Wanted(each.source if each.new.kind == "file" else "", 0) for each in records
    }
    now, then = Records(common, {}), Records(common, wanted)
    for owner in {each.product.path + _place_of(each).owner for each in records}:
        before, after = now.head(owner), then.head(owner)
        if before == after or before[0] == after[0] != "":
            continue
        logged = then.log_of_head(owner).removeprefix(now.log_of_head(owner))
        if before[0] or after[0] or not logged or "checkout: moving from " in logged:
            return False
    return True


def _clears_a_checkout(record: Proposal) -> bool:
    """Without this record, git would take the files that went for the user's deletions."""
    if record.path.endswith("/.git"):
        return record.new.kind == "absent"
    return _place_of(record).name == "info/sparse-checkout" and os.path.exists(record.product.path)


def _holds_a_last_copy(
    common: str, records: list[Proposal], taken: dict[str, Proposal], drafted: Drafted
) -> bool:
    """Whether the command committed or staged a file, and then changed or removed it."""
    new = {each.path: each.source for each in records if each.new.kind == "file"}
    if any(path.endswith(".pack") for path in new):
        return True  # it may hold anything
    repositories = drafted.survey.repositories
    tops = [str(each.top) for each in repositories if f"{each.common_folder}/" == common]
    times = {
        id_of_loose_object(path): _written_at(path, drafted)
        for path in new
        if locate(path.removeprefix(common)).role == "loose object"
    }
    hash_size = hash_size_of(read(Path(new.get(common + "config", common + "config"))))

    def among_taken(versions: Iterator[_Version]) -> Iterator[tuple[Proposal, bytes, int]]:
        for name, blob_id, time in versions:
            for top in tops or [parent_of(common)]:
                if file := taken.get(os.path.join(top, name)):
                    yield file, blob_id, times.get(blob_id, time)

    with Cursor() as cursor, ObjectReader([common + "objects"], hash_size, new) as objects:
        from_files = (  # and not from a commit, as by `git reset`
            (file, blob_id, time)
            for file, blob_id, time in among_taken(_staged_files(records, hash_size, drafted))
            if blob_id in times or _holds(file.path, blob_id, cursor)
        )
        committed = among_taken(_committed_files(objects, times))
        return any(
            file.new.kind != "file" or not _holds(file.source, blob_id, cursor)
            for file, blob_id, recorded_at in chain(committed, from_files)
            # Under a filter, such as git-lfs, only the time can tell that it is unchanged.
            if not 0 < _written_at(file.path, drafted) < recorded_at
        )


def _written_at(path: str, drafted: Drafted) -> int:
    change = drafted.changes.get(path)
    return change[1].st_ctime_ns if change else 0


def _committed_files(objects: ObjectReader, times: dict[bytes, int]) -> Iterator[_Version]:
    for object_id, time in times.items():
        if objects.read(object_id)[0] == b"commit" and (commit := objects.commit(object_id)):
            for files in objects.files_changed_by(commit):
                yield from ((name, its, time) for name, its in files)


def _staged_files(records: list[Proposal], hash_size: int, drafted: Drafted) -> Iterator[_Version]:
    for each in records:
        if _place_of(each).role == "index" and each.new.kind == "file":
            old = _entries(read(Path(each.path), LARGE), each.path, hash_size)
            new = _entries(each.data or read(Path(each.source), LARGE), each.path, hash_size)
            time = _written_at(each.path, drafted)
            yield from ((os.fsdecode(name), its, time) for name, its in new - old)


def _entries(data: bytes, path: str, hash_size: int) -> set[tuple[bytes, bytes]]:
    """Of an index, without those that have no content yet, as after `git add -N`."""
    with suppress(BadIndex):
        index = parse(data, hash_size, lambda name: read(Path(path).with_name(name), LARGE))
        return {(name, its) for name, _, its, _, marks in staged(index) if not marks}
    return set()


def _holds(path: str, blob_id: bytes, cursor: Cursor) -> bool:
    with suppress(OSError):
        return blob_id in possible_blob_ids(cursor.read(path, LARGEST_COPIED), len(blob_id))
    return False
