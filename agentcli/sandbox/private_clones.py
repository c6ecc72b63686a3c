"""Finds the repositories that commands have made in the sandbox's private /tmp and home."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agentcli.workspace.files import Cursor, Stamp, is_folder, is_settled, stamp_of
from agentcli.workspace.git.repository import Repository

_MOST_FOLDERS, _MOST_ENTRIES_OF_A_FOLDER = 100, 500
_DEEPEST = 2
"""As in `$(mktemp -d)/clone`. Deeper ones are mostly those of tests and of package managers."""
_WORD = r"[\w-]+"


class PrivateClones:
    """One look at them."""

    def __init__(self, searched: Mapping[str, list[Stamp]]) -> None:
        """`searched` has the `stamps` of those that need no search while they stay the same."""
        self._searched = searched
        self.stamps: dict[str, list[Stamp]] = {}

    def new_objects(self, scratch: str, root: Path, command: str) -> dict[str, str]:
        """Where the files of those that have changed lie, by their paths in the root's repository.

        So what the root hides is hidden in a clone too, and what both hold is searched once.
        """
        sources: dict[str, str] = {}
        with Cursor() as cursor:
            for objects in dict.fromkeys(_object_folders(scratch, command, cursor)):
                git_folder = objects.removesuffix("objects/")
                with suppress(OSError):  # a job may be at work on it
                    files = self._files_if_changed(git_folder, cursor)
                    sources |= {path.removeprefix(git_folder): path for path in files}
        repository = Repository.around(root) if sources else None
        own = repository.common_folder if repository else root / ".git"
        return {f"{own}/{name}": source for name, source in sources.items()}

    def _files_if_changed(self, git_folder: str, cursor: Cursor) -> list[str]:
        folders = _below([git_folder + "objects/"], cursor)
        of_lfs = _below([git_folder + "lfs/objects/"], cursor)
        watched = [*folders, *of_lfs, *_below([git_folder + "lfs/"], cursor)]
        statuses = list(filter(None, (cursor.status(each[:-1]) for each in watched)))
        if (stamps := list(map(stamp_of, statuses))) == self._searched.get(git_folder):
            return []
        is_at_rest = all(map(is_settled, statuses))
        folders += _below(of_lfs, cursor)
        files = [folder + entry.name for folder in folders for entry in cursor.entries(folder)]
        if is_at_rest:
            self.stamps[git_folder] = stamps
        return files


def _object_folders(scratch: str, command: str, cursor: Cursor) -> Iterator[str]:
    """Near the top, and near each folder that the command names, however deep that lies."""
    tops, words = [f"{scratch}/tmp/", f"{scratch}/home/"], set(re.findall(_WORD, command))
    named = list(tops)
    for folder in islice(named, _MOST_FOLDERS):
        named += [folder + name for name in _folders_in(folder, cursor) if _is_named(name, words)]
    yield from _object_folders_near(tops, cursor)
    yield from _object_folders_near(named[len(tops) :], cursor)


def _is_named(name: str, words: set[str]) -> bool:
    if name.startswith("tmp.") and "mktemp" in words:
        return True
    return name != ".git/" and words.issuperset(re.findall(_WORD, name))


def _object_folders_near(starts: list[str], cursor: Cursor) -> Iterator[str]:
    waiting = [(start, 0) for start in starts]
    for folder, depth in islice(waiting, _MOST_FOLDERS):
        if _is_a_folder(folder + ".git", cursor):
            yield from _with_submodules(folder + ".git/", cursor)
        if _is_a_git_folder(folder, cursor):
            yield folder + "objects/"
        elif depth < _DEEPEST:
            names = _folders_in(folder, cursor)
            waiting += [(folder + name, depth + 1) for name in names if name[0] != "."]


def _with_submodules(git_folder: str, cursor: Cursor) -> Iterator[str]:
    """A submodule's git folder lies in `modules`, under a name that may have slashes."""
    yield git_folder + "objects/"
    waiting = [git_folder + "modules/"]
    for folder in islice(waiting, _MOST_FOLDERS):
        if _is_a_git_folder(folder, cursor):
            yield folder + "objects/"
            waiting.append(folder + "modules/")
        else:
            waiting += [folder + name for name in _folders_in(folder, cursor)]


def _is_a_git_folder(folder: str, cursor: Cursor) -> bool:
    return _is_a_folder(folder + "objects", cursor) and _is_a_folder(folder + "refs", cursor)


def _is_a_folder(path: str, cursor: Cursor) -> bool:
    try:
        return is_folder(cursor.status(path))
    except OSError:
        return False


def _below(folders: list[str], cursor: Cursor) -> list[str]:
    return [folder + name for folder in folders for name in _folders_in(folder, cursor)]


def _folders_in(folder: str, cursor: Cursor) -> list[str]:
    """No links, which could lead to what a command may not see."""
    try:
        entries = islice(cursor.entries(folder), _MOST_ENTRIES_OF_A_FOLDER)
        return [each.name + "/" for each in entries if each.is_dir(follow_symlinks=False)]
    except OSError:
        return []
