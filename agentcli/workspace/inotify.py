"""Linux's inotify, with no thread of its own: events wait until they are read."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

MODIFIED, ATTRIBUTES, WRITTEN, OPENED = 0x2, 0x4, 0x8, 0x20
ENTRIES = 0x40 | 0x80 | 0x100 | 0x200  # one was moved out or in, made, or deleted
MOVED_ITSELF, UNMOUNTED, OVERFLOWED, WATCH_ENDED = 0x800, 0x2000, 0x4000, 0x8000
CHANGED = ATTRIBUTES | WRITTEN | ENTRIES
_DO_NOT_FOLLOW = 0x2000000
_HEADER = struct.Struct("iIII")


class Change(NamedTuple):
    watch: int
    kind: int
    name: str


class Inotify:
    def __init__(self) -> None:
        import ctypes

        self._libc, self._last_error = ctypes.CDLL(None, use_errno=True), ctypes.get_errno
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        """Negative if the user has no instance left, and then nothing is ever reported."""

    def watch(self, path: str, kinds: int) -> int:
        """If it cannot be watched, the error's number with a minus sign."""
        flags = kinds | _DO_NOT_FOLLOW
        watch: int = self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), flags)
        return watch if watch >= 0 else -self._last_error()

    def unwatch(self, watch: int) -> None:
        self._libc.inotify_rm_watch(self.descriptor, watch)

    def read(self) -> Iterator[Change]:
        while self.descriptor >= 0:
            try:
                data, at = os.read(self.descriptor, 1 << 16), 0
            except BlockingIOError:
                return
            while at < len(data):
                watch, kind, _, length = _HEADER.unpack_from(data, at)
                at += _HEADER.size + length
                yield Change(watch, kind, os.fsdecode(data[at - length : at].rstrip(b"\0")))

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
