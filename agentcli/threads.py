"""Blocking work that never holds up the event loop, a cancellation or the exit."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
_idle: list[SimpleQueue[Callable[[], None]]] = []
os.register_at_fork(after_in_child=_idle.clear)


class Abandoned(BaseException):
    """Unwinds a thread whose result nobody is waiting for."""


def _serve(jobs: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()
        _idle.append(jobs)


def in_background(work: Callable[[], T], abandoned: threading.Event | None = None) -> Future[T]:
    # Not a `ThreadPoolExecutor`: that is joined at exit, so a stuck read would block Ctrl-C.
    outcome: Future[T] = Future()
    abandoned = abandoned or _abandoned.get()

    def run() -> None:
        _abandoned.set(abandoned)
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_serve, args=(jobs,), daemon=True).start()
    jobs.put(run)
    return outcome


async def in_thread(work: Callable[[], T]) -> T:
    abandoned = threading.Event()
    try:
        return await asyncio.wrap_future(in_background(work, abandoned))
    finally:
        abandoned.set()


async def to_its_end(work: Callable[[], T]) -> T:
    """As `in_thread`, but a cancellation also waits until the work has cleaned up after itself."""
    abandoned = threading.Event()
    outcome = asyncio.wrap_future(in_background(work, abandoned))
    try:
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        abandoned.set()
        await asyncio.gather(outcome, return_exceptions=True)
        raise


@contextmanager
def regardless() -> Iterator[None]:
    """Inside, a thread goes on even if it is abandoned."""
    token = _abandoned.set(None)
    try:
        yield
    finally:
        _abandoned.reset(token)


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """One that raises its first failure as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def is_on_the_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def stop_if_abandoned() -> None:
    """Long loops call this, so that they end when their `in_thread` is cancelled."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise Abandoned
