"""Appends to a terminal, and repaints a few rows below that on a clock. Scrollback is untouched."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

from agentcli.ui.paint import Painter

FRAME = 0.05
BEGIN_UPDATE, END_UPDATE = "\x1b[?2026h", "\x1b[?2026l"


class Live:
    def __init__(self, painter: Painter, tail: Callable[[], list[str]]) -> None:
        self._painter, self._tail = painter, tail
        self._pending: list[str] = []
        self._shown: list[str] = []
        self._clock: asyncio.TimerHandle | None = None

    def write(self, text: str) -> None:
        self._pending.append(text)

    def start(self) -> None:
        self._clock = asyncio.get_running_loop().call_later(FRAME, self.start)
        self._paint(self._tail() if self._painter.is_fancy else [])

    def stop(self) -> None:
        if self._clock:
            self._clock.cancel()
        self._paint([])

    def _paint(self, tail: list[str]) -> None:
        stream = self._painter.stream
        with suppress(OSError):  # the terminal has gone, and SIGHUP says so
            tail = tail[-max((os.get_terminal_size(stream.fileno()).lines or 24) - 2, 1) :]
            if not self._pending and tail == self._shown:
                return
            text = "".join(self._pending) + "".join(f"{row}\n" for row in tail)
            if self._painter.is_fancy:
                erase = f"\r\x1b[{len(self._shown)}A\x1b[J" if self._shown else ""
                text = f"{BEGIN_UPDATE}{erase}{text}{END_UPDATE}"
            self._pending, self._shown = [], tail
            stream.write(text)
            stream.flush()
