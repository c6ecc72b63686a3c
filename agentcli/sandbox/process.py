"""Runs a process with no terminal, keeping the head and the tail of what it prints."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from agentcli.sandbox import reaper
from agentcli.text import clip
from agentcli.threads import in_thread
from agentcli.workspace import secrecy

_LIVE_BYTES, _LIVE_INTERVAL = 4096, 0.1
_ADVICE = "To see them, filter the output, or redirect it to a file in $TMPDIR."


@dataclass
class Capture:
    room: int
    """The most bytes that `text` gives."""
    secrets: list[str] = field(default_factory=list)
    show: Callable[[str], None] | None = None
    _head: bytes = b""
    _tail: bytes = b""
    _size: int = 0
    _shown: int = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        if len(self._head) < self.room:
            self._head += data[: self.room - len(self._head)]
        self._tail = (self._tail + data[-self.room :])[-self.room :]

    def show_new_lines(self) -> None:
        """Whole lines only, so that no secret is split and slips past the mask."""
        new = self._tail[-min(self._size - self._shown, _LIVE_BYTES) :]
        if not self.show or self._size == self._shown or b"\n" not in new:
            return
        start = new.index(b"\n") + 1 if self._size - self._shown > len(new) else 0
        end = new.rindex(b"\n") + 1
        self._shown = self._size - len(new) + end
        if start < end:
            self.show(self._masked(new[start:end]))

    def _masked(self, data: bytes) -> str:
        return secrecy.mask(data.decode(errors="replace"), self.secrets)

    @property
    def text(self) -> str:
        if self._size <= self.room:
            return clip(self._masked(self._head), self.room, _ADVICE)
        # Masked first, then cut well inside the edges, where half a secret might lie.
        keep = (self.room - 200) // 2
        edge = secrecy.LONGEST_MASKED
        head = self._masked(self._head)[:-edge].encode()[:keep].decode(errors="ignore")
        tail = self._masked(self._tail)[edge:].encode()[-keep:].decode(errors="ignore")
        return f"{head}\n[{max(self._size - 2 * keep, 0):,} bytes cut. {_ADVICE}]\n{tail}"


async def run(
    argv: Sequence[str],
    capture: Capture,
    *,
    cwd: str,
    env: Mapping[str, str],
    timeout: float,
    stdin: int = subprocess.DEVNULL,
    lifeline: bool = False,
) -> int | None:
    """The exit code, or None after a timeout. `argv` must take its descendants with it.

    With `lifeline`, stdin is a pipe that takes writes only for as long as the process is wanted.
    """
    loop, (reading, writing) = asyncio.get_running_loop(), os.pipe()
    drained = asyncio.Event()
    timer: asyncio.TimerHandle | None = None

    def show() -> None:
        nonlocal timer
        timer = None
        capture.show_new_lines()

    def read() -> None:
        nonlocal timer
        if data := os.read(reading, 1 << 16):
            capture.add(data)
            timer = timer or loop.call_later(_LIVE_INTERVAL, show)
        else:
            loop.remove_reader(reading)
            drained.set()

    wanted = ExitStack()
    try:
        with ExitStack() as its_ends:
            its_ends.callback(os.close, writing)
            if lifeline:
                held, stdin = os.pipe()
                wanted.callback(os.close, held)
                its_ends.callback(os.close, stdin)
            process = subprocess.Popen(
                argv, stdin=stdin, stdout=writing, stderr=writing, cwd=cwd, env=env,
                start_new_session=True,
            )  # fmt: skip
        loop.add_reader(reading, read)
        exited = asyncio.ensure_future(in_thread(process.wait))
        try:
            await asyncio.wait([exited], timeout=timeout)
            return process.returncode
        finally:
            wanted.close()
            await _stop(process, exited)
            with suppress(TimeoutError):
                async with asyncio.timeout(0.2):
                    await drained.wait()
    finally:
        wanted.close()
        if timer:
            timer.cancel()
        loop.remove_reader(reading)
        os.close(reading)


async def _stop(process: subprocess.Popen[bytes], exited: asyncio.Future[int]) -> None:
    """The command is asked first, so that it can clean up; what wraps it then makes sure."""
    inner = reaper.children(process.pid) if process.returncode is None else []
    steps = (inner, signal.SIGTERM, 0.2), ([process.pid], signal.SIGTERM, 0.6)
    for groups, number, patience in (*steps, ([process.pid], signal.SIGKILL, 0.6)):
        if process.returncode is None:
            for group in groups:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, number)
            await asyncio.wait([exited], timeout=patience)
