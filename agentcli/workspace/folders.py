"""Folders' entries, read once and again only after a change.

Paths are absolute strings here, and a folder's path or name ends in a slash.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from agentcli.threads import stop_if_abandoned
from agentcli.workspace.protection import PROTECTED

CACHES = frozenset({"__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"})
DEPENDENCIES = CACHES | {"node_modules/", ".tox/", ".nox/", "site-packages/"}


def is_settled(status: os.stat_result) -> bool:
    """Whether a later change would show in the timestamps, which tick coarsely."""
    tick = 2_000_000_000 if status.st_ctime_ns % 1_000_000_000 == 0 else 20_000_000
    return time.time_ns() - status.st_ctime_ns > tick


def is_hard_linked(status: os.stat_result) -> bool:
    return status.st_nlink > 1 and stat.S_ISREG(status.st_mode)


@dataclass
class Folder:
    path: str
    stamp: tuple[int, ...] | None = None
    is_closed: bool = False
    """We may not look inside, which is not the same as empty."""
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    specials: list[str] = field(default_factory=list)
    names: frozenset[str] = frozenset()
    protected: tuple[str, ...] = ()
    pem_files: tuple[str, ...] = ()
    secrets: tuple[object, frozenset[str]] = (None, frozenset())
    ignored: tuple[object, frozenset[str]] = (None, frozenset())
    """Like `secrets`: what the verdicts depended on, and the names."""
    hard_linked: list[str] | None = None
    """The files with several names, as noted by the copy that precedes a command."""

    def statuses(self, names: Iterable[str] | None = None) -> dict[str, os.stat_result]:
        """Of these entries, or of all, as they are now."""
        found = {}
        for name in self.names if names is None else names:
            try:
                found[name] = os.lstat(self.path + name)
            except OSError:
                continue
        return found


class Folders:
    def __init__(self) -> None:
        self._known: dict[str, Folder] = {}

    def __getitem__(self, path: str) -> Folder:
        stop_if_abandoned()
        try:
            status = os.stat(path + ".")  # through the folder, so that it has to be searchable
            stamp = status.st_ino, status.st_mtime_ns, status.st_ctime_ns
            if not (known := self._known.get(path)) or known.stamp != stamp:
                known = self._known[path] = _read(path, stamp if is_settled(status) else None)
        except OSError as error:
            is_gone = isinstance(error, FileNotFoundError | NotADirectoryError)
            return Folder(path, is_closed=not is_gone)
        return known


def _read(path: str, stamp: tuple[int, ...] | None) -> Folder:
    folder = Folder(path, stamp)
    with os.scandir(path) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                folder.files.append(entry.name)
            elif entry.is_dir(follow_symlinks=False):
                folder.folders.append(entry.name + "/")
            else:
                (folder.links if entry.is_symlink() else folder.specials).append(entry.name)
    folder.files.sort()
    folder.folders.sort()
    folder.names = frozenset((*folder.files, *folder.folders, *folder.links, *folder.specials))
    dotted = (name for name in folder.names if name[0] == ".")
    folder.protected = tuple(name for name in dotted if name.rstrip("/").lower() in PROTECTED)
    folder.pem_files = tuple(name for name in folder.files if name.endswith(".pem"))
    return folder
