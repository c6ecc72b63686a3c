"""`agent batch`: one read-only task per line of stdin, sharing one process and one budget."""

from __future__ import annotations

import asyncio
import fcntl
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pydantic_core import from_json

from agentcli import events
from agentcli.assistant import Assistant, attachments
from agentcli.cli.exits import as_result, run_until_signalled
from agentcli.cli.wiring import Options, Setup
from agentcli.errors import AuthError, LimitError, UsageError, explain
from agentcli.events import Event, Result, as_json
from agentcli.model.prices import dollars, total
from agentcli.session import Session
from agentcli.text import NotText, scrub, utf8_chunks
from agentcli.threads import in_thread
from agentcli.tool import Output
from agentcli.ui.pipe import complain, json_line, log_event, write_out


def batch(prompt: str, output: Path | None, options: Options) -> int:
    if options["mode"] not in (None, "read"):
        raise UsageError("A batch runs in read mode only.")
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("Pipe in one item per line: git ls-files | agent batch 'Review {}'")
    setup = Setup.load({**options, "mode": "read"})
    progress, model = _Progress(quiet=setup.settings.quiet), setup.model()
    attached = [attachments.from_file(path, model.spec) for path in options["file"] or ()]
    assistant = setup.assistant(model, Session(), progress.warn)
    with ExitStack() as stack:
        items = _items()
        write: Callable[[str], None] = write_out
        if output:
            file = stack.enter_context(_open_results(output))
            succeeded = _succeeded(file)
            items = (each for each in items if hash(each) not in succeeded)
            write = partial(_append, file)
        stack.callback(progress.finish)
        run = _Batch(assistant, scrub(prompt), attached, items, write, progress)
        run_until_signalled(lambda stop: run.all(setup.settings.jobs), watch_stdout=not output)
    return 1 if progress.failed else 0


def _items() -> Iterator[str]:
    try:
        for chunk in utf8_chunks(sys.stdin.buffer):
            yield from (line for line in chunk.decode().split("\n") if line.strip())
    except NotText:
        raise UsageError("Stdin is binary. Give one item per line, without NUL bytes.") from None


def _open_results(path: Path) -> BinaryIO:
    try:
        file = open(path, "a+b")  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"Another batch is writing to {path}.") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {explain(error)}.") from error
    return file


def _succeeded(file: BinaryIO) -> set[int]:
    """Also removes the half of a result that a kill left at the end."""
    succeeded, start = set[int](), b'{"type": "result"'
    if not os.path.isfile(file.name):
        return succeeded
    file.seek(0)
    for number, line in enumerate(file, 1):
        if not line.endswith(b"\n") and start.startswith(line[: len(start)]):
            file.truncate(file.tell() - len(line))
            break
        try:
            if line.strip() and (result := from_json(line))["status"] == "ok":
                succeeded.add(hash(result["item"]))
        except (ValueError, LookupError, TypeError):
            raise UsageError(
                f"{file.name}:{number} is not a batch result. Name another file."
            ) from None
    return succeeded


def _append(file: BinaryIO, line: str) -> None:
    file.write(line.encode())
    file.flush()


@dataclass
class _Progress:
    quiet: bool
    read: int = 0
    done: int = 0
    failed: int = 0
    cost: float | None = 0.0

    def add(self, result: Result) -> None:
        self.done, self.failed = self.done + 1, self.failed + (result.status != "ok")
        self.cost = total([self.cost, result.cost_usd if result.steps else 0])
        filled = 20 * self.done // self.read
        failed = f" · {self.failed:,} failed" if self.failed else ""
        bar = f"{'━' * filled}{'·' * (20 - filled)} {self.done:,}/{self.read:,}"
        self._draw(f"{bar}{failed} · {dollars(self.cost)}")

    def warn(self, text: str) -> None:
        if not self.quiet:
            self.erase()
            complain(text)

    def erase(self) -> None:
        self._draw("")

    def finish(self) -> None:
        if self.done:
            self._draw("\n", erase=False)
        if self.failed:
            complain(f"{self.failed:,} of {self.done:,} items failed.")

    def _draw(self, text: str, *, erase: bool = True) -> None:
        if not self.quiet and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            print("\r\x1b[K" * erase + text, end="", file=sys.stderr, flush=True)


@dataclass
class _Batch:
    assistant: Assistant
    prompt: str
    attached: list[Output]
    items: Iterator[str]
    write: Callable[[str], None]
    progress: _Progress
    _cache_is_warm: asyncio.Event = field(default_factory=asyncio.Event)

    async def all(self, jobs: int) -> None:
        slots = asyncio.Semaphore(jobs)
        try:
            await self.assistant.start(self._emit)
            async with asyncio.TaskGroup() as group:
                while items := await in_thread(self._some_items):
                    self.progress.read += len(items)
                    for item in items:
                        await slots.acquire()
                        task = group.create_task(self._one(item))
                        task.add_done_callback(lambda task: slots.release())
                        # The cache can be read once the first reply has begun, and no sooner.
                        await self._cache_is_warm.wait()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            await self.assistant.close()

    def _some_items(self) -> list[str]:
        return [item for _, item in zip(range(20_000), self.items, strict=False)]

    def _emit(self, event: Event) -> None:
        log_event(event)
        if isinstance(event, events.Text | events.Thinking | events.Usage):
            self._cache_is_warm.set()
        elif isinstance(event, events.Notice):
            self.progress.warn(event.text)
        elif isinstance(event, events.Retry):
            self.progress.warn(f"{event.reason}. Retrying in {event.delay_s:.1f}s.")

    async def _one(self, item: str) -> None:
        prompt = (
            self.prompt.replace("{}", item) if "{}" in self.prompt else f"{self.prompt}\n\n{item}"
        )
        mentions = [each.replace("{}", item) for each in attachments.mentions_in(self.prompt)]
        agent = replace(self.assistant.agent, session=Session(), inbox=deque())
        try:
            result = await self.assistant.run(
                prompt, self._emit, self.attached, agent=agent, mentions=mentions
            )
        except LimitError as error:
            result = as_result(error)
        self._cache_is_warm.set()
        self.progress.erase()
        self.write(json_line(as_json(result) | {"item": item}))
        self.progress.add(result)
        if result.status == "auth":
            raise AuthError(result.error)
