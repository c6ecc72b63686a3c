"""Keeps what a command prints, in memory that does not grow with it, and masks its secrets."""

from __future__ import annotations

import asyncio
import fcntl
import os
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from agentcli.sandbox.output.folding import fold_repeats
from agentcli.sandbox.output.terminal import without_escape_codes, without_redraws
from agentcli.text import clip, output_text
from agentcli.workspace.secrets.masking import LONGEST_MASKED

LARGEST_KEPT_WHOLE = 10_000_000
_LARGEST_IN_MEMORY = 500_000
_LIVE_BYTES, _LIVE_INTERVAL = 4096, 0.1
_ADVICE = "To see them, filter the output, or redirect it to a file in $TMPDIR."
_ONE_READ, _MOST_READS_IN_A_ROW = 1 << 16, 32
_FLOOD, _WIDE_PIPE, _SECONDS_TO_FILL = 1_000_000, 1 << 20, 0.0002


@dataclass
class Capture:
    room: int
    """The most bytes that `text` gives."""
    mask: Callable[[str], str]
    show: Callable[[str], None] | None = None
    _head: bytes = b""
    _tail: bytes = b""
    size: int = 0
    _shown: int = 0
    _whole: IO[bytes] | None = None

    @contextmanager
    def keeping_the_whole(self) -> Iterator[None]:
        """Otherwise only the head and the tail are kept."""
        self._whole = tempfile.SpooledTemporaryFile(_LARGEST_IN_MEMORY)  # noqa: SIM115
        try:
            yield
        finally:
            self._give_up_the_whole()

    def _give_up_the_whole(self) -> None:
        if self._whole:
            with suppress(OSError):  # closing writes what is left, and the disk may be full
                self._whole.close()
        self._whole = None

    def add(self, data: bytes) -> None:
        self.size += len(data)
        if len(self._head) < self.room:
            self._head += data[: self.room - len(self._head)]
        self._tail = (self._tail + data[-self.room :])[-self.room :]
        if self._whole and self.size > LARGEST_KEPT_WHOLE:
            self._give_up_the_whole()
        if self._whole:
            try:
                self._whole.write(data)
                self._whole.flush()
            except OSError:
                self._give_up_the_whole()

    def clear(self) -> None:
        if self._whole:
            self._whole.seek(0)
            self._whole.truncate()
        self._head, self._tail, self.size, self._shown = b"", b"", 0, 0

    def show_new_lines(self) -> None:
        """Whole lines only, so that no secret is split and slips past the mask."""
        new = self._tail[-min(self.size - self._shown, _LIVE_BYTES) :]
        if not self.show or self.size == self._shown or b"\n" not in new:
            return
        start = new.index(b"\n") + 1 if self.size - self._shown > len(new) else 0
        end = new.rindex(b"\n") + 1
        self._shown = self.size - len(new) + end
        if start < end:
            self.show(self._masked(new[start:end]))

    def _masked(self, data: bytes) -> str:
        """Colours go first, since one in the middle of a secret would hide it from the mask."""
        return without_redraws(self.mask(without_escape_codes(output_text(data))))

    def whole(self) -> str | None:
        """None if it was not kept."""
        if not self._whole:
            return None
        self._whole.seek(0)
        return self._masked(self._whole.read())

    @property
    def text(self) -> str:
        if self.size <= self.room:
            return clip(fold_repeats(self._masked(self._head)), self.room, _ADVICE)
        # Masked first, then cut well inside the edges, where half a secret might lie.
        keep = (self.room - 200) // 2
        edge = LONGEST_MASKED
        head = self._masked(self._head)[:-edge].encode()[:keep].decode(errors="ignore")
        tail = self._masked(self._tail)[edge:].encode()[-keep:].decode(errors="ignore")
        cut = f"[{max(self.size - 2 * keep, 0):,} bytes cut. {_ADVICE}]"
        return "\n".join((fold_repeats(head), cut, fold_repeats(tail)))


@contextmanager
def capturing(pipe: int, capture: Capture) -> Iterator[None]:
    """Reads the pipe while the body runs, and what is left in it afterwards."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle | None = None

    def show() -> None:
        nonlocal timer
        timer = None
        capture.show_new_lines()

    def read() -> bool:
        """Whether it has emptied the pipe."""
        nonlocal timer
        for _ in range(_MOST_READS_IN_A_ROW):
            try:
                data = os.read(pipe, _ONE_READ)
            except BlockingIOError:
                return True
            if not data:
                loop.remove_reader(pipe)
                return True
            capture.add(data)
            timer = timer or loop.call_later(_LIVE_INTERVAL, show)
            if len(data) < _ONE_READ:
                return True
        return False

    def read_and_let_fill() -> None:
        """To be woken by each write of a flood would take longer than the command itself."""
        if capture.size > LARGEST_KEPT_WHOLE + capture.room:
            capture.size += _pass_over(pipe, all_but=capture.room)
        if read() and capture.size > _FLOOD and _widen(pipe):
            time.sleep(_SECONDS_TO_FILL)  # the event loop's timers are too coarse

    os.set_blocking(pipe, False)
    loop.add_reader(pipe, read_and_let_fill)
    try:
        yield
    finally:
        read()
        loop.remove_reader(pipe)
        if timer:
            timer.cancel()


def _widen(pipe: int) -> bool:
    """A user has only so much room for pipes, so only a flood gets a wide one."""
    if sys.platform == "linux":
        with suppress(OSError):
            return fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _WIDE_PIPE) > 0
    return False


def _pass_over(pipe: int, all_but: int) -> int:
    """Drops what waits in it without reading that, and gives how many bytes it was."""
    if sys.platform == "linux":
        with suppress(OSError), open(os.devnull, "wb", buffering=0) as nowhere:
            waiting = int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
            return os.splice(pipe, nowhere.fileno(), max(waiting - all_but, 0))
    return 0
