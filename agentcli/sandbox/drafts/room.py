"""Notices when a draft's disk runs full, which cuts short writes that would work outside.

Nothing tells us of a command's failed write, and the command may free the room again before it
ends. So the disk is looked at all the while: the less room it has, the more often.
"""

from __future__ import annotations

import errno
import math
import os
import tempfile
import threading
from typing import Self

from agentcli.threads import in_background

_AS_GOOD_AS_FULL = 4_000_000
"""A write can fail with 2 MB left, as on ext4. A tiny disk counts as full with an eighth left."""
_FEWEST_INODES = 8
_FASTEST_WRITER = 4_000_000_000  # bytes a second
_FILLED_UNSEEN = _FASTEST_WRITER // 4
"""On a busy machine, so much can be written and removed again between two looks."""


class Room:
    """Watches while it is entered."""

    def __init__(self, folder: str) -> None:
        self._folder, self._has_ended = folder, threading.Event()
        self._least = math.inf
        """The bytes that could still be written, at the worst look."""

    def __enter__(self) -> Self:
        in_background(self._keep_looking)
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()

    def ran_out(self, output: str) -> bool:
        """The output counts only for what looks cannot show: a brief peak, or a user's quota."""
        least = min(self._least, self._look())
        if least < _FILLED_UNSEEN and os.strerror(errno.ENOSPC) in output:
            return True
        return least <= 0 or (os.strerror(errno.EDQUOT) in output and self._is_near_a_quota())

    def _is_near_a_quota(self) -> bool:
        try:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                os.posix_fallocate(file.fileno(), 0, _FILLED_UNSEEN)
        except OSError as error:
            return error.errno in (errno.EDQUOT, errno.ENOSPC)
        return False

    def _keep_looking(self) -> None:
        while self._least > 0 and not self._has_ended.is_set():
            self._least = min(self._least, room := self._look())
            self._has_ended.wait(min(max(room / _FASTEST_WRITER, 0.002), 1))

    def _look(self) -> float:
        disk = os.statvfs(self._folder)
        if disk.f_files and disk.f_favail < _FEWEST_INODES:
            return 0
        if not disk.f_blocks:  # it does not say
            return math.inf
        size, free = disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize
        return free - min(_AS_GOOD_AS_FULL, size // 8)
