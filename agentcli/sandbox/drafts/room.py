"""Notices when a draft's disk runs full, which cuts short writes that would work outside.

Nothing tells us of a command's failed write, and the command may free the room again before it
ends. So the disk is looked at all the while: the less room it has, the more often.
"""

from __future__ import annotations

import errno
import math
import os
import stat
import tempfile
import threading
import time
from typing import Self

from agentcli.threads import in_background
from agentcli.undo.drafted import Changes

_AS_GOOD_AS_FULL = 4_000_000
"""A write can fail with 2 MB left, as on ext4. A tiny disk counts as full with an eighth left."""
_FEWEST_INODES = 8
_FASTEST_WRITER = 4_000_000_000  # bytes a second
_BYTES_AN_INODE = 8_000
"""Making a file takes at least as long as writing so much."""
_PAGE = 4096
_LITTLE_ROOM = 1_000_000_000
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 1


class Room:
    """Watches while it is entered."""

    def __init__(self, folder: str) -> None:
        self._folder, self._has_ended = folder, threading.Event()
        self._had_little_room = self._had_time_to_fill = False
        """The time is that between two looks."""

    def __enter__(self) -> Self:
        began = time.monotonic()
        self._was_seen_full = in_background(lambda: self._keep_looking(began))
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()

    def ran_out(self, output: str, changes: Changes) -> bool:
        """The output counts only for what looks cannot show: a brief peak, or a user's quota."""
        if self._was_seen_full.result():
            return True
        if self._had_little_room and os.strerror(errno.ENOSPC) in output:
            return self._had_time_to_fill or _has_a_file_that_may_be_cut(changes)
        return os.strerror(errno.EDQUOT) in output and self._is_near_a_quota()

    def _is_near_a_quota(self) -> bool:
        try:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                os.posix_fallocate(file.fileno(), 0, _LITTLE_ROOM)
        except OSError as error:
            return error.errno in (errno.EDQUOT, errno.ENOSPC)
        return False

    def _keep_looking(self, looked_at: float) -> bool:
        """Until the disk is full, which it gives as True, or the command has ended."""
        room, has_ended = self._look(), False
        while room > 0 and not has_ended:
            pause = (room - _LITTLE_ROOM) / _FASTEST_WRITER
            has_ended = self._has_ended.wait(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE))
            now = time.monotonic()
            self._had_little_room |= room < _LITTLE_ROOM
            self._had_time_to_fill |= room < (now - looked_at) * _FASTEST_WRITER
            room, looked_at = self._look(), now
        return room <= 0

    def _look(self) -> float:
        """The bytes that can still be written. A disk may not tell its size or its inodes."""
        disk, room = os.statvfs(self._folder), math.inf
        if disk.f_blocks:
            size, free = disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize
            room = free - min(_AS_GOOD_AS_FULL, size // 8)
        if disk.f_files:
            room = min(room, (disk.f_favail - _FEWEST_INODES) * _BYTES_AN_INODE)
        return room


def _has_a_file_that_may_be_cut(changes: Changes) -> bool:
    """`fallocate` fills a disk in no time. A write that then fails leaves whole pages, or none."""
    statuses = (status for _, status in filter(None, changes.values()))
    return any(stat.S_ISREG(each.st_mode) and each.st_size % _PAGE == 0 for each in statuses)
