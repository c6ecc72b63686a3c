"""The user's side of commands: those that they run themselves, and the model's jobs."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from agentcli.errors import UsageError
from agentcli.tools.resources import Resources

_LARGEST_OUTPUT = 30_000


class JobState(NamedTuple):
    number: int
    command: str
    state: str
    last_lines: tuple[str, ...]


class Commands:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    async def run(
        self, text: str, show: Callable[[str], None], at_the_end: Callable[[str], None]
    ) -> int | None:
        """With no sandbox and no undo. `at_the_end` gets the output even if it is cancelled."""
        from agentcli.sandbox.capture import Capture
        from agentcli.sandbox.command import Command

        capture = Capture(_LARGEST_OUTPUT, self._resources.workspace.mask, show)
        try:
            return await self._resources.sandbox.unconfined(Command(text, None, capture))
        finally:
            at_the_end(capture.text)

    def describe_sandbox(self) -> str:
        """Raises if there is none."""
        from agentcli.sandbox.probe import PROGRAM

        if problem := self._resources.sandbox.problem:
            raise UsageError(problem)
        return f"{PROGRAM} holds\ndrafts: {self._resources.sandbox.describe_drafts()}"

    async def jobs(self) -> list[JobState]:
        return [await self.job(each.number) for each in self._resources.jobs.all()]

    async def job(self, number: int) -> JobState:
        job = self._resources.jobs.find(number)
        await self._resources.jobs.look_for_ports(job)
        return JobState(job.number, job.text, job.state, tuple(job.last_lines))

    async def stop_job(self, number: int) -> None:
        await self._resources.jobs.stop(self._resources.jobs.find(number))

    async def open_job(self, number: int) -> list[str]:
        """Opens its ports on the user's own machine, and gives their addresses."""
        ports = await self._resources.jobs.publish(self._resources.jobs.find(number))
        return [f"http://localhost:{port}/" for port in ports]
