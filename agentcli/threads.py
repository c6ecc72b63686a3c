"""Blocking work that never holds up the event loop, a cancellation or the exit."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class Abandoned(BaseException):
    """Unwinds a thread whose result nobody is waiting for."""


async def in_thread(work: Callable[[], T]) -> T:
    # Not `asyncio.to_thread`: its pool is joined at exit, so a stuck read would block Ctrl-C.
    outcome: Future[T] = Future()
    abandoned = threading.Event()

    def run() -> None:
        _abandoned.set(abandoned)
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(outcome)
    finally:
        abandoned.set()


def stop_if_abandoned() -> None:
    """Long loops call this, so that they end when their `in_thread` is cancelled."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise Abandoned
