"""File I/O that follows no link, so that a path cannot be redirected after it has been judged.

Paths are absolute strings. A folder's path ends in a slash wherever a name follows it.
"""

from __future__ import annotations

import errno
import os
import shutil
import stat
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO, Self

from agentcli.storage import open_regular, read_at_most
from agentcli.threads import stop_if_abandoned

Status = os.stat_result
Stamp = tuple[int, int, int, int]
# O_PATH needs no right to list a folder, only to pass through it.
_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY
_MOST_OPEN = 32
NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


def stamp_of(status: Status) -> Stamp:
    """Any change to an entry changes this."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def stamp_at(path: str) -> Stamp | None:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None


def is_settled(status: Status) -> bool:
    """Whether a later change would show in the timestamps, which tick coarsely."""
    tick = 2_000_000_000 if status.st_ctime_ns % 1_000_000_000 == 0 else 20_000_000
    return time.time_ns() - status.st_ctime_ns > tick


def is_folder(status: Status | None) -> bool:
    return status is not None and stat.S_ISDIR(status.st_mode)


def parent_of(path: str) -> str:
    """With a slash at its end. `path` may have one too."""
    return path[: path.rfind("/", 0, -1) + 1]


def split(path: str) -> tuple[str, str]:
    """The folder and the name. A folder's name keeps its slash."""
    folder = parent_of(path)
    return folder, path[len(folder) :]


class Cursor:
    """Reaches entries by descriptors, one name at a time.

    It keeps the folders of the last path open, so that paths in sorted order cost one step each.
    """

    def __init__(self, base: str = "/") -> None:
        self._base = base
        self._open: deque[tuple[str, int]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._open:
            os.close(self._open.pop()[1])

    def folder(self, path: str) -> int:
        """A descriptor that is valid until this cursor's next use."""
        while self._open and not path.startswith(self._open[-1][0]):
            os.close(self._open.pop()[1])
        if not self._open:
            self._open.append(("/", os.open(self._base, _THROUGH)))
        here, descriptor = self._open[-1]
        for name in path[len(here) :].split("/")[:-1]:
            here += name + "/"
            descriptor = os.open(name, _THROUGH | os.O_NOFOLLOW, dir_fd=descriptor)
            self._open.append((here, descriptor))
            if len(self._open) > _MOST_OPEN:
                os.close(self._open.popleft()[1])
        return descriptor

    def at(self, path: str) -> tuple[int, str]:
        """The descriptor of the entry's folder, and the entry's name."""
        start = path.rfind("/") + 1
        return self.folder(path[:start]), path[start:]

    def status(self, path: str) -> Status | None:
        try:
            folder, name = self.at(path)
            return os.lstat(name, dir_fd=folder)
        except OSError as error:
            if error.errno in NOT_THERE:
                return None
            raise

    def entries(self, path: str) -> Iterator[os.DirEntry[str]]:
        listable = os.open(".", os.O_RDONLY, dir_fd=self.folder(path))
        try:
            with os.scandir(listable) as entries:
                yield from entries
        finally:
            os.close(listable)

    def open(self, path: str) -> BinaryIO:
        try:
            folder, name = self.at(path)
            return open_regular(name, folder=folder)
        except OSError as error:
            error.filename = path
            raise

    def read(self, path: str, limit: int) -> bytes:
        with self.open(path) as file:
            return read_at_most(file, limit, path)

    def read_link(self, path: str) -> str:
        folder, name = self.at(path)
        return os.readlink(name, dir_fd=folder)

    def create(self, path: str, mode: int = 0o600) -> BinaryIO:
        folder, name = self.at(path)
        return open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), "wb")

    def make_link(self, path: str, target: str) -> None:
        folder, name = self.at(path)
        os.symlink(target, name, dir_fd=folder)

    def make_folder(self, path: str, mode: int = 0o700) -> None:
        folder, name = self.at(path)
        os.mkdir(name, mode, dir_fd=folder)

    def remove(self, path: str) -> None:
        folder, name = self.at(path)
        os.unlink(name, dir_fd=folder)

    def remove_folder(self, path: str) -> None:
        folder, name = self.at(path)
        os.rmdir(name, dir_fd=folder)

    def set_mode(self, path: str, mode: int) -> None:
        folder, name = self.at(path)
        os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)

    def set_time(self, path: str, mtime_ns: int) -> None:
        folder, name = self.at(path)
        os.utime(name, ns=(mtime_ns, mtime_ns), dir_fd=folder, follow_symlinks=False)

    def set_owner(self, path: str, user: int, group: int) -> None:
        """As far as we may: only the superuser gives a file away."""
        folder, name = self.at(path)
        with suppress(OSError):
            user = user if os.geteuid() == 0 else -1
            os.chown(name, user, group, dir_fd=folder, follow_symlinks=False)

    def walk(
        self, top: str, enters: Callable[[str, Status], bool] = lambda path, status: True
    ) -> Iterator[tuple[str, Status]]:
        """All below a folder, each folder before what is in it. No path ends in a slash."""
        waiting = [top]
        while waiting:
            stop_if_abandoned()
            folder, found = waiting.pop(), []
            for entry in self.entries(folder):
                with suppress(FileNotFoundError):
                    found.append((folder + entry.name, entry.stat(follow_symlinks=False)))
            for path, status in found:
                yield path, status
                if stat.S_ISDIR(status.st_mode) and enters(path, status):
                    waiting.append(path + "/")

    def open_up(self, path: str, status: Status) -> bool:
        """Lets us into a folder of our own, whatever mode a command left it with."""
        if status.st_mode & 0o700 != 0o700:
            self.set_mode(path, stat.S_IMODE(status.st_mode) | 0o700)
        return True

    def remove_all(self, path: str) -> None:
        """An entry of our own, with all that is in it."""
        if not (status := self.status(path)):
            return
        inside = []
        if is_folder(status) and self.open_up(path, status):
            inside = list(self.walk(path + "/", self.open_up))
        for each, its_status in (*reversed(inside), (path, status)):
            if is_folder(its_status):
                self.remove_folder(each)
            else:
                self.remove(each)


def copy(source: Cursor, path: str, target: Cursor, new_path: str) -> None:
    """A file or a link, with its mode and time."""
    folder, name = source.at(path)
    status = os.lstat(name, dir_fd=folder)
    if stat.S_ISLNK(status.st_mode):
        target.make_link(new_path, source.read_link(path))
    else:
        with source.open(path) as old, target.create(new_path) as new:
            shutil.copyfileobj(old, new)
            new.flush()
            os.fchmod(new.fileno(), stat.S_IMODE(status.st_mode))
    target.set_time(new_path, status.st_mtime_ns)


def hard_link(source: Cursor, path: str, target: Cursor, new_path: str) -> None:
    """Fails if `new_path` is taken."""
    (folder, name), (new_folder, new_name) = source.at(path), target.at(new_path)
    os.link(name, new_name, src_dir_fd=folder, dst_dir_fd=new_folder, follow_symlinks=False)


def link_or_copy(source: Cursor, path: str, target: Cursor, new_path: str) -> None:
    try:
        hard_link(source, path, target, new_path)
    except OSError:  # another file system, or one without links
        copy(source, path, target, new_path)


def rename(source: Cursor, path: str, target: Cursor, new_path: str) -> None:
    (folder, name), (new_folder, new_name) = source.at(path), target.at(new_path)
    os.rename(name, new_name, src_dir_fd=folder, dst_dir_fd=new_folder)


def open_file(path: str) -> BinaryIO:
    with Cursor() as cursor:
        return cursor.open(path)


def read_file(path: str, limit: int) -> bytes:
    with Cursor() as cursor:
        return cursor.read(path, limit)
