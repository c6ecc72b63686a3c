"""The single steps on the user's files that a landing and its rollback are made of."""

from __future__ import annotations

import errno
import os
import stat
import sys
from contextlib import suppress
from typing import Self

from agentcli.undo.state import State
from agentcli.workspace import files
from agentcli.workspace.files import Cursor, is_folder

_NEEDS_A_COPY = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP)
_SET_ID = stat.S_ISUID | stat.S_ISGID


class Placing:
    def __init__(self) -> None:
        self.live, self.outside = Cursor(), Cursor()
        """For the user's files, and for those in the store and in drafts."""
        self._ourselves = os.geteuid(), os.getegid()
        self._copied: dict[tuple[int, int], tuple[str, str]] = {}
        """Where each file that had to be copied waits and goes, for its other names to link to."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.live, self.outside:
            pass

    def holds(self, path: str, state: State) -> bool:
        now = State.of(self.live.status(path))
        return (now.kind, now.size, now.mtime) == (state.kind, state.size, state.mtime)

    def keep(self, path: str, kept_path: str, unfinished: str) -> None:
        """Gives one of the user's files a second name in the store, or failing that a copy."""
        if not _linked(self.live, path, self.outside, kept_path):
            files.copy(self.live, path, self.outside, unfinished)
            os.rename(unfinished, kept_path)

    def add(self, source: str, path: str, neighbour: str, state: State) -> None:
        """Raises a `FileExistsError` if the place is taken."""
        if _linked(self.outside, source, self.live, path):
            self.give_owner(path, state)
            return
        self.stand_by(source, path, neighbour, state)
        if self.live.status(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        self.swap_in(neighbour, path)

    def stand_by(self, source: str, path: str, neighbour: str, state: State) -> None:
        """Puts a file beside its place."""
        if not _linked(self.outside, source, self.live, neighbour):
            self._copy_in(source, path, neighbour, state)
        self.give_owner(neighbour, state)

    def _copy_in(self, source: str, path: str, neighbour: str, state: State) -> None:
        folder, name = self.outside.at(source)
        status = os.lstat(name, dir_fd=folder)
        waiting, placed = self._copied.setdefault((status.st_dev, status.st_ino), (neighbour, path))
        twin = waiting if self.live.status(waiting) else placed
        is_there = placed != path and self.holds(twin, state)
        if not (is_there and _linked(self.outside, twin, self.live, neighbour)):
            files.copy(self.outside, source, self.live, neighbour)

    def pass_on_attributes(self, path: str, neighbour: str) -> None:
        """Such as an access list, which a write in place would have kept."""
        if sys.platform != "linux":
            return
        with suppress(OSError), self.live.open(path) as old:  # many file systems have none
            for name in os.listxattr(old.fileno()):
                if name.startswith(("user.", "system.posix_acl_access", "security.selinux")):
                    with self.live.open(neighbour) as new:
                        os.setxattr(new.fileno(), name, os.getxattr(old.fileno(), name))

    def swap_in(self, neighbour: str, path: str) -> None:
        files.rename(self.live, neighbour, self.live, path)
        self.remove_if_there(neighbour)  # a rename does nothing if both name the same file

    def remove_if_there(self, path: str) -> None:
        if self.live.status(path):
            self.live.remove(path)

    def give_owner(self, path: str, state: State) -> None:
        if state.group >= 0 and (state.user, state.group) != self._ourselves:
            self.live.set_owner(path, state.user, state.group)
            if state.kind == "file" and state.mode & _SET_ID:  # a new owner clears these
                self.live.set_mode(path, state.mode)

    def set_folder_mode(self, path: str, mode: int) -> None:
        status = self.live.status(path)
        if status and is_folder(status) and State.of(status).mode != mode:
            self.live.set_mode(path, mode | status.st_mode & stat.S_ISGID)


def _linked(source: Cursor, path: str, target: Cursor, new_path: str) -> bool:
    """False where it takes a copy, as between file systems."""
    try:
        files.hard_link(source, path, target, new_path)
    except OSError as error:
        if error.errno not in _NEEDS_A_COPY:
            raise
        return False
    return True
