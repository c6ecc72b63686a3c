"""Whether git's records, once changed, would name an object that the repository does not have.

`git gc` may have pruned it since the change was made. Or the command found it elsewhere, as in a
folder of GIT_ALTERNATE_OBJECT_DIRECTORIES.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from glob import escape, glob
from pathlib import Path

from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index_format import hash_size_of
from agentcli.workspace.git.layout import Place, id_of_loose_object, locate
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.git.ownership import object_folders
from agentcli.workspace.git.records import LASTING_RECORDS, ids_named_by, tips_named_by

Files = Mapping[str, str]
"""For each path that changes, where its new content lies. Empty if there is to be no file."""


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
            if re.fullmatch(LASTING_RECORDS, place.name)
            if not (commits_suffice and place.role == "index")
        ]
        ids = self._ids_in(records, self._as_changed) - self._ids_in(records, _as_now)
        tips = self._tips(self._as_changed) - self._tips(_as_now)
        if not ids and not tips:
            return True
        folders = object_folders(Path(self._common))
        with (
            ObjectReader(folders, self._hash_size) as old,
            ObjectReader(folders, self._hash_size, self._objects) as new,
        ):
            if any(new.has(each) and new.read(each)[0] != b"commit" for each in tips):
                return False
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
        return {each for record in records for each in ids_named_by(*record, read, self._hash_size)}

    def _tips(self, read: Callable[[str], bytes]) -> set[bytes]:
        files = ((path, place.name) for path, place in self._places.items())
        return {each for file in files for each in tips_named_by(*file, read, self._hash_size)}


def _as_now(path: str) -> bytes:
    return read(Path(path), LARGE)
