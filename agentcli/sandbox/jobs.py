"""Commands that go on in the background, such as a dev server. Their own writes never land."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from itertools import count

from agentcli.errors import ToolError, explain
from agentcli.sandbox import ports
from agentcli.sandbox.capture import Capture
from agentcli.sandbox.command import Command, Run
from agentcli.sandbox.drafts.relay import Relay
from agentcli.sandbox.drafts.stage import Stage
from agentcli.sandbox.reaper import SURVIVORS
from agentcli.sandbox.sandbox import Sandbox
from agentcli.sandbox.support import HAS_DRAFTS
from agentcli.threads import in_background, in_thread, regardless

MOST_RUNNING = 8
_MOST_REMEMBERED = 50
_QUIET_AFTER_OUTPUT, _QUIET_WITHOUT_OUTPUT, _TIME_FOR_A_BANNER = 1.5, 3.0, 0.15
_LOOK_EVERY, _SETTLE, _TIME_TO_RELOAD = 0.05, 0.01, 0.12


class Job:
    def __init__(self, number: int, text: str, room: int, mask: Callable[[str], str]) -> None:
        self.number, self.text = number, text
        self.last_lines: deque[str] = deque(maxlen=40)
        """For the user. The model gets all that is new, from `take_output`."""
        self.capture = Capture(room, mask, lambda text: self.last_lines.extend(text.splitlines()))
        self.ports: set[int] = set()
        self.published: set[int] = set()
        self.proc = ""
        """Leads to its sandbox's own /proc."""
        self.run: Run | None = None
        self.opened_secrets: Callable[[], list[str]] = list
        """Since the last time that it was asked."""
        self.has_failed = False
        self.ending = ""
        """Empty while it runs."""
        self.task: asyncio.Task[None] | None = None
        self._hold_ups = 0

    @property
    def is_held_up(self) -> bool:
        """By the making of its draft or by a question, so that its silence means nothing."""
        return self._hold_ups > 0

    @contextmanager
    def held_up(self) -> Iterator[None]:
        self._hold_ups += 1
        try:
            yield
        finally:
            self._hold_ups -= 1

    def take_output(self) -> str:
        self.capture.show_new_lines()
        text = self.capture.text
        self.capture.clear()
        return text.replace(SURVIVORS, "").rstrip("\n")  # a job's end is meant to end them

    @property
    def state(self) -> str:
        places = ", ".join(f"localhost:{port}" for port in sorted(self.ports))
        return self.ending or (f"listening on {places}" if places else "running")


class Jobs:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._numbers = sandbox, count(1)
        self._jobs: dict[int, Job] = {}
        self._relays: set[Relay] = set()

    def all(self) -> list[Job]:
        return list(self._jobs.values())

    def find(self, number: int) -> Job:
        if number not in self._jobs:
            known = ", ".join(map(str, self._jobs))
            there_are = f"There are: {known}." if known else "None has been started in this run."
            raise ToolError(f"There is no job {number}. {there_are}")
        return self._jobs[number]

    async def start(self, command: Command, *, confined: bool) -> Job:
        """Returns once it listens, is quiet or has ended, or when the command's time is up."""
        if sum(not job.ending for job in self.all()) >= MOST_RUNNING:
            raise ToolError(f"{MOST_RUNNING} jobs are running, which is the limit. Stop one first.")
        for old in [job for job in self.all() if job.ending][:-_MOST_REMEMBERED]:
            del self._jobs[old.number]
        job = Job(next(self._numbers), command.text, command.capture.room, command.capture.mask)
        self._jobs[job.number], is_starting = job, True

        async def ask_while_starting(host: str) -> bool | None:
            """Later a question would break into whatever the user is doing."""
            if not (is_starting and command.ask_host):
                return None
            with job.held_up():
                return await command.ask_host(host)

        ask = command.ask_host and ask_while_starting
        its_own = replace(command, timeout=None, capture=job.capture, ask_host=ask)
        job.task = asyncio.create_task(self._run(job, its_own, confined=confined))
        try:
            await self._wait_until_settled(job, command.timeout or 0)
        except asyncio.CancelledError:
            await self.stop(job)
            raise
        finally:
            is_starting = False
        return job

    async def _run(self, job: Job, command: Command, *, confined: bool) -> None:
        try:
            if not confined:
                code = await self._sandbox.unconfined(command)
            elif HAS_DRAFTS:
                code = await self._run_on_a_draft(job, command)
            else:
                code = (await self._sandbox.without_a_draft(command, writable=False)).code
            job.ending, job.has_failed = f"ended with exit code {code}", code != 0
        except (ToolError, OSError) as error:
            job.ending, job.has_failed = f"ended: {explain(error)}", True
        finally:
            job.ending = job.ending or "stopped"
            for port in job.published:
                self._sandbox.network.unpublish(port)

    async def _run_on_a_draft(self, job: Job, command: Command) -> int | None:
        async with AsyncExitStack() as stack:
            making_the_draft = stack.enter_context(ExitStack())
            making_the_draft.enter_context(job.held_up())

            async def begin(stage: Stage, run: Run) -> None:
                job.run, job.opened_secrets = run, stage.stand_ins.opened
                job.proc = stage.launch.inside("/proc")
                await stack.enter_async_context(self._relaying(stage, run))
                making_the_draft.close()

            command = replace(command, before_start=begin)
            async with self._sandbox.on_a_draft(command, "job") as run:
                job.opened_secrets = lambda: run.opened_secrets
                return run.code

    @asynccontextmanager
    async def _relaying(self, stage: Stage, run: Run) -> AsyncIterator[None]:
        assert run.late_secrets
        view_now = run.late_secrets.look
        inside, layer = stage.launch.inside("/"), self._sandbox.workspace.tree.layer
        relay = await in_thread(lambda: Relay(inside, view_now, layer, stage.began_ns))
        self._relays.add(relay)
        task = asyncio.create_task(_keep_relaying(relay))
        task.add_done_callback(lambda _: _close(relay))
        try:
            yield
        finally:
            self._relays.discard(relay)
            task.cancel()

    async def catch_up(self) -> None:
        """So that a command which follows an edit finds the jobs up to date."""
        for relay in list(self._relays):
            await in_thread(relay.catch_up)
            await asyncio.sleep(relay.repeated_at + _TIME_TO_RELOAD - time.monotonic())
        for job in self.all():  # a relay watches only the root
            if job.run and job.run.late_secrets and not job.ending:
                await in_thread(job.run.late_secrets.look)

    async def _wait_until_settled(self, job: Job, seconds: float) -> None:
        began = changed = time.monotonic()
        size = 0
        while not job.ending:
            await asyncio.sleep(_LOOK_EVERY)
            await self.look_for_ports(job)
            now = time.monotonic()
            if job.is_held_up:
                began = changed = now
            elif job.ports:
                await asyncio.sleep(_TIME_FOR_A_BANNER)
                return
            elif job.capture.size != size:
                size, changed = job.capture.size, now
            patience = _QUIET_AFTER_OUTPUT if size else _QUIET_WITHOUT_OUTPUT
            if now - changed > patience or now - began > seconds:
                return

    async def look_for_ports(self, job: Job) -> None:
        """They are known only for a job in Linux's sandbox."""
        if job.proc and not job.ending:
            job.ports = await in_thread(lambda: ports.of_sandbox(job.proc))

    async def publish(self, job: Job) -> list[int]:
        """Opens its ports on the user's own machine, and gives the numbers that they have there."""
        await self.look_for_ports(job)
        if job.ending:
            raise ToolError(f"Job {job.number} is not running: {job.ending}.")
        if not job.proc:
            raise ToolError(f"Job {job.number} uses your own network, so its ports are open.")
        if not job.ports:
            raise ToolError(f"Job {job.number} listens on no port.")
        if self._sandbox.shares_network:
            return sorted(job.ports)
        job.published |= job.ports
        return [await self._sandbox.network.publish(port) for port in sorted(job.ports)]

    async def stop(self, job: Job) -> None:
        if job.task and not job.task.done():
            job.task.cancel()
            await asyncio.wait([job.task])
        job.ending = job.ending or "stopped"

    async def stop_all(self) -> None:
        await asyncio.gather(*map(self.stop, self.all()))


def _close(relay: Relay) -> None:
    """Only once the loop has let go of its descriptor. Closing inotify takes milliseconds."""
    with regardless():
        in_background(relay.close)


async def _keep_relaying(relay: Relay) -> None:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    while relay.descriptor >= 0:
        loop.add_reader(relay.descriptor, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(relay.descriptor)
        await asyncio.sleep(_SETTLE)  # a save is several events
        readable.clear()
        await in_thread(relay.catch_up)
