"""Whether git's records, once changed, would name an object that the repository does not have.

`git gc` may have pruned it since the change was made. Or the command found it elsewhere, as in a
folder of GIT_ALTERNATE_OBJECT_DIRECTORIES.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from glob import escape, glob
from pathlib import Path

from agentcli.workspace.files import parent_of
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index import objects_needed_by
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse
from agentcli.workspace.git.layout import Place, id_of_loose_object, locate
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.git.ownership import object_folders
from agentcli.workspace.git.reftable import logged_in_stack, refs_in_stack

Files = Mapping[str, str]
"""For each path that changes, where its new content lies. Empty if there is to be no file."""

# Git itself lets the others, such as `ORIG_HEAD`, outlive their objects.
_RECORDS = r"index|HEAD|MERGE_HEAD|packed-refs|(refs|logs)/.+|reftable/tables\.list"
_ID = rb"[0-9a-f]{40}(?:[0-9a-f]{24})?"


def lacks_objects(git_folder: str, files: Files, *, may_be_pruned: bool = True) -> bool:
    """`files` may have new objects too.

    A partial clone fetches files when it needs them. That will not bring back one that was pruned.
    """
    by_repository: dict[str, dict[str, Place]] = defaultdict(dict)
    for path in files:
        place = locate(path.removeprefix(git_folder))
        by_repository[git_folder + place.common][path] = place
    changes = (_Change(common, places, files) for common, places in by_repository.items())
    return not all(
        each.is_whole(commits_suffice=not may_be_pruned and each.is_partial()) for each in changes
    )


class _Change:
    """To one repository."""

    def __init__(self, common: str, places: dict[str, Place], files: Files) -> None:
        self._common, self._places, self._files = common, places, files
        self._hash_size = hash_size_of(self._as_changed(common + "config"))
        self._objects = {
            path: files[path]
            for path, place in places.items()
            if place.role in ("loose object", "pack") and files[path]
        }

    def is_partial(self) -> bool:
        packs = [*self._objects, *glob(f"{escape(self._common)}objects/pack/*")]
        return any(each.endswith(".promisor") for each in packs)

    def is_whole(self, *, commits_suffice: bool) -> bool:
        records = [
            (path, place.name)
            for path, place in self._places.items()
            if re.fullmatch(_RECORDS, place.name)
            if not (commits_suffice and place.role == "index")
        ]
        if not (ids := self._ids_in(records, self._as_changed) - self._ids_in(records, _as_now)):
            return True
        folders = object_folders(Path(self._common))
        with (
            ObjectReader(folders, self._hash_size) as old,
            ObjectReader(folders, self._hash_size, self._objects) as new,
        ):
            needed = self._needed_by(ids, old, new, commits_suffice=commits_suffice)
            return all(map(new.has, needed)) and not new.folders_missed

    def _needed_by(
        self, ids: set[bytes], old: ObjectReader, new: ObjectReader, *, commits_suffice: bool
    ) -> Iterator[bytes]:
        """With what the new commits among them build on.

        A pack lacks files only with the commits that brought them, so its trees are not read.
        """
        ends = self._ids_in([(self._common + "shallow", "shallow")], self._as_changed)
        paths = (path for path in self._objects if self._places[path].role == "loose object")
        loose = set(map(id_of_loose_object, paths))
        seen, waiting = set(ids), list(ids)
        while waiting:
            yield (object_id := waiting.pop())
            if old.has(object_id) or object_id in ends or not (commit := new.commit(object_id)):
                continue
            waiting += set(commit.parents) - seen
            seen.update(commit.parents)
            if object_id in loose and not commits_suffice:
                yield from (its for files in new.files_changed_by(commit) for _, its in files)

    def _as_changed(self, path: str) -> bytes:
        source = self._files.get(path, path)
        return _as_now(source) if source else b""

    def _ids_in(self, records: list[tuple[str, str]], read: Callable[[str], bytes]) -> set[bytes]:
        return {each for record in records for each in _ids_in(*record, read, self._hash_size)}


def _as_now(path: str) -> bytes:
    return read(Path(path), LARGE)


def _ids_in(path: str, name: str, read_file: Callable[[str], bytes], hash_size: int) -> set[bytes]:
    if name == "reftable/tables.list":

        def read_table(table: str) -> bytes:
            return read_file(parent_of(path) + table)

        refs = refs_in_stack(read_table)
        values = [value for ref, value in refs.items() if re.fullmatch(_RECORDS, ref)]
        data = os.fsencode("\n".join([*values, *map(bytes.hex, logged_in_stack(read_table))]))
    else:
        data = read_file(path)
    if name == "index":
        with suppress(BadIndex):
            return objects_needed_by(parse(data, hash_size))
        return set()
    # Further on in a line, a message or a branch's name could spell out any id.
    starts = re.findall(rb"(?m)^(%b)(?: (%b))?\b" % (_ID, _ID), data)
    return {bytes.fromhex(each.decode()) for start in starts for each in start if each.strip(b"0")}
