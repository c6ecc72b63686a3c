"""Finds the repositories that commands have made in the sandbox's private /tmp and home."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agentcli.workspace.files import Cursor, Stamp, is_folder, is_settled, stamp_of
from agentcli.workspace.git.repository import Repository

_MOST_FOLDERS, _MOST_ENTRIES_OF_A_FOLDER = 100, 500
_DEEPEST = 2
"""As in `$(mktemp -d)/clone`. Deeper ones are mostly those of tests and of package managers."""


class PrivateClones:
    """One look at them."""

    def __init__(self, searched: Mapping[str, list[Stamp]]) -> None:
        """`searched` has the `stamps` of those that need no search while they stay the same."""
        self._searched = searched
        self.stamps: dict[str, list[Stamp]] = {}

    def new_objects(self, scratch: str, root: Path) -> dict[str, str]:
        """Where the files of those that have changed lie, by their paths in the root's repository.

        So what the root hides is hidden in a clone too, and what both hold is searched once.
        """
        sources: dict[str, str] = {}
        with Cursor() as cursor:
            for objects in list(_object_folders(scratch, cursor)):
                with suppress(OSError):  # a job may be at work on it
                    files = self._files_if_changed(objects, cursor)
                    sources |= {path.removeprefix(objects): path for path in files}
        repository = Repository.around(root) if sources else None
        own = repository.common_folder if repository else root / ".git"
        return {f"{own}/objects/{name}": source for name, source in sources.items()}

    def _files_if_changed(self, objects: str, cursor: Cursor) -> list[str]:
        folders = [objects + name for name in _folders_in(objects, cursor)]
        statuses = list(filter(None, (cursor.status(each[:-1]) for each in folders)))
        if (stamps := list(map(stamp_of, statuses))) == self._searched.get(objects):
            return []
        is_at_rest = all(map(is_settled, statuses))
        files = [folder + entry.name for folder in folders for entry in cursor.entries(folder)]
        if is_at_rest:
            self.stamps[objects] = stamps
        return files


def _object_folders(scratch: str, cursor: Cursor) -> Iterator[str]:
    waiting = [(f"{scratch}/tmp/", 0), (f"{scratch}/home/", 0)]
    for folder, depth in islice(waiting, _MOST_FOLDERS):
        if _is_a_folder(folder + ".git", cursor):
            yield folder + ".git/objects/"
        if _is_a_folder(folder + "objects", cursor) and _is_a_folder(folder + "refs", cursor):
            yield folder + "objects/"
        elif depth < _DEEPEST:
            names = _folders_in(folder, cursor)
            waiting += [(folder + name, depth + 1) for name in names if name[0] != "."]


def _is_a_folder(path: str, cursor: Cursor) -> bool:
    try:
        return is_folder(cursor.status(path))
    except OSError:
        return False


def _folders_in(folder: str, cursor: Cursor) -> list[str]:
    """No links, which could lead to what a command may not see."""
    try:
        entries = islice(cursor.entries(folder), _MOST_ENTRIES_OF_A_FOLDER)
        return [each.name + "/" for each in entries if each.is_dir(follow_symlinks=False)]
    except OSError:
        return []
