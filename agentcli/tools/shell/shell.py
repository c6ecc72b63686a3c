"""Runs a call's command with the access that it was given, and reports on it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

from agentcli.config.permissions import Permission
from agentcli.errors import Denied, explain
from agentcli.events import Emit, Notice, Progress, ToolOutput
from agentcli.loop.approval import Approval
from agentcli.loop.tool import Call
from agentcli.sandbox.capture import Capture
from agentcli.sandbox.command import Command, Run
from agentcli.sandbox.jobs import Job, Jobs
from agentcli.sandbox.sandbox import Sandbox
from agentcli.sandbox.support import HAS_DRAFTS
from agentcli.session.output import Output
from agentcli.text import first_line
from agentcli.threads import to_its_end
from agentcli.tools.shell import notes
from agentcli.tools.shell.report import Report
from agentcli.tools.shell.shortening import Shortener
from agentcli.workspace import ignore

if TYPE_CHECKING:
    from agentcli.undo.history import UndoHistory

LARGEST_OUTPUT = 30_000
_MOST_SECRETS_OFFERED = 3
_MOST_RERUNS = 5


@dataclass
class Shell:
    sandbox: Sandbox
    jobs: Jobs
    history: Callable[[], UndoHistory]
    grant: Callable[[Permission], None]
    is_one_of_many: bool = False
    _told_of: set[str] = field(default_factory=set)
    _offered: set[str] = field(default_factory=set)

    async def run(
        self,
        text: str,
        timeout: float,
        call: Call,
        *,
        insists: bool = False,
        pinned: Mapping[str, bytes] | None = None,
    ) -> Output:
        """`insists` says that the model asked for `write` access in so many words."""
        command = self._command(text, timeout, call)
        command.pinned = pinned or {}
        await self.jobs.catch_up()
        with command.capture.keeping_the_whole():
            code, report = await self._run(command, call, insists=insists)
            has_no_sandbox = call.effect == "full" and self.sandbox.problem
            is_confined = call.mode != "full" and not has_no_sandbox
            shorten = partial(self._shortener.shorten, is_confined=is_confined)
            output = await to_its_end(lambda: shorten(text, command.capture, call.earlier_results))
        return _output(command, output, code, report)

    @cached_property
    def _shortener(self) -> Shortener:
        return Shortener(self.sandbox)

    async def _run(
        self, command: Command, call: Call, *, insists: bool
    ) -> tuple[int | None, Report]:
        report = Report(call.emit)
        try:
            if call.effect == "full":
                async with self.watching(call.turn, call.emit, report):
                    return await self.sandbox.unconfined(command), report
            run, collision = await self._run_confined(command, call, report, insists=insists)
            # Other tasks land all the time. Offline, a command that met one has left no trace.
            reruns_left = _MOST_RERUNS if self.is_one_of_many and not self.sandbox.is_online else 0
            while collision and reruns_left:
                command.capture.clear()
                report, reruns_left = Report(call.emit), reruns_left - 1
                run, collision = await self._run_confined(command, call, report, insists=insists)
            if collision:
                report.nothing_landed(collision)
            await self._explain(run, command, call, report)
        except asyncio.CancelledError:
            is_dropped = call.effect != "full" and HAS_DRAFTS
            call.partial_output = command.capture.text + "\n[It changed nothing.]" * is_dropped
            raise
        return run.code, report

    def _command(self, text: str, timeout: float, call: Call) -> Command:
        soon = asyncio.get_running_loop().call_soon_threadsafe

        async def ask_host(host: str) -> bool:
            return await _ask_for(Permission("host", host), text, call)

        capture = Capture(
            room=min(call.room, LARGEST_OUTPUT),
            mask=lambda output: self.sandbox.workspace.mask(notes.without_noise(output), text),
            show=lambda lines: call.emit(ToolOutput(call.id, lines)),
        )
        return Command(
            text,
            timeout,
            capture,
            ask_host if call.approve else None,
            progress=lambda words: soon(call.emit, Progress(words)),
        )

    async def _run_confined(
        self, command: Command, call: Call, report: Report, *, insists: bool
    ) -> tuple[Run, str | None]:
        """Also gives the change of someone else's that kept its own from landing, if any."""
        if not HAS_DRAFTS and call.effect == "read":
            return await self.sandbox.without_a_draft(command, writable=False), None
        if not HAS_DRAFTS:
            async with self.watching(call.turn, call.emit, report):
                return await self.sandbox.without_a_draft(command, writable=True), None
        fate = notes.fate_of(call)
        async with self.sandbox.on_a_draft(command, fate) as run:
            if fate == "ask":  # how it ended bears on the user's answer
                command.capture.show_new_lines()
                if run.code:
                    call.emit(ToolOutput(call.id, f"[exit code {run.code}]\n"))
            if run.drafted:
                from agentcli.tools.shell.settling import Settling

                settling = Settling(self.history(), call, run, report, insists)
                return run, await settling.settle(run.drafted, fate)
            if run.full_disk:
                report.nothing_landed(_ran_full(run))
            elif run.code is None and fate != "drop":
                report.tell_model("It was stopped, so it changed nothing.")
        return run, None

    async def run_for_the_user(
        self, turn: str, emit: Emit, command: Command, stdin: bytes
    ) -> int | None:
        """In the sandbox, for a hook whose changes belong in a lasting draft."""
        from agentcli.undo.landing import Conflict

        name, history = f"stdin-{os.urandom(8).hex()}", self.history()
        with open(f"{self.sandbox.surroundings.scratch}/tmp/{name}", "xb") as file:
            file.write(stdin)
        command.text = f'exec <"$TMPDIR/{name}"; rm "$TMPDIR/{name}"; {command.text}'
        async with self.sandbox.on_a_draft(command, "land") as run:
            if drafted := run.drafted:
                try:
                    await to_its_end(lambda: history.land(turn, history.review(drafted).proposals))
                except (Conflict, OSError) as error:
                    emit(Notice(f"A hook's changes did not land: {explain(error)}"))
            elif run.full_disk:
                emit(Notice(f"A hook's changes did not land. {_ran_full(run)}."))
        return run.code

    @asynccontextmanager
    async def watching(self, turn: str, emit: Emit, report: Report) -> AsyncIterator[None]:
        """Records for undo what the body does to the real files."""
        async with self.history().watching(turn, lambda text: emit(Progress(text))) as remarks:
            yield
        for remark in remarks:
            report.tell_both(remark)

    async def _explain(self, run: Run, command: Command, call: Call, report: Report) -> None:
        output = command.capture.text
        secrets = [self.sandbox.workspace.name(path) for path in run.opened_secrets]
        if in_the_way := notes.secrets_in_gits_way(run.tracked_secrets, output):
            self._tell_of_an_obstacle(notes.about_secrets_in_gits_way(in_the_way), report)
        if run.code and output and call.approve:
            for name in await self._offer(secrets, command.text, call):
                secrets.remove(name)
                report.tell_model(f"The user now lets commands read {name}. Run it again.")
        self._tell_what_was_seen(secrets, run.refused_hosts, report)
        if run.private_installs:
            report.tell_both(notes.about_private_installs(run.private_installs))
        if run.code != 0 or "|" in command.text:  # a pipeline hides all exit codes but its last
            self._explain_a_failure(run, command.text, output, report)

    def _explain_a_failure(self, run: Run, text: str, output: str, report: Report) -> None:
        for note in notes.about_a_failure(self.sandbox, run.policy, text, output):
            report.tell_model(f"Sandbox: {note}")
            report.obstacles.append(f"Sandbox: {note}")

    async def _offer(self, secrets: list[str], text: str, call: Call) -> list[str]:
        """Asks once for each file, and gives those that the user allows."""
        allowed = []
        for name in secrets if len(secrets) <= _MOST_SECRETS_OFFERED else ():
            if name not in self._offered and not name.startswith("/") and not self._is_denied(name):
                self._offered.add(name)
                # A bare name would open its namesakes at every depth.
                permission = Permission("secret", "./" + ignore.escape(name))
                if await _ask_for(permission, text, call):
                    self.grant(permission)
                    allowed.append(name)
        return allowed

    def _is_denied(self, name: str) -> bool:
        """Then neither `--use-secret` nor an approval would help."""
        workspace = self.sandbox.workspace
        path = workspace.root / name
        return workspace.access.rules.always_hide(f"{path}/" if path.is_dir() else str(path))

    def _tell_what_was_seen(
        self, secrets: list[str], hosts: dict[str, str], report: Report
    ) -> None:
        denied = list(filter(self._is_denied, secrets))
        usable = [name for name in secrets if name not in denied]
        said = [notes.about_stand_ins(usable)] if usable else []
        said += [notes.about_denied(denied)] if denied else []
        for note in (*said, *list(hosts.values())[:5]):
            self._tell_of_an_obstacle(note, report)

    def _tell_of_an_obstacle(self, note: str, report: Report) -> None:
        """The user hears of each once, and the model each time."""
        if note in self._told_of:
            report.tell_model(note)
        else:
            report.tell_both(note)
        self._told_of.add(note)
        report.obstacles.append(note)

    async def start_job(self, text: str, timeout: float, call: Call) -> Output:
        command = self._command(text, timeout, call)
        return self._about(await self.jobs.start(command, confined=call.effect != "full"), call)

    async def check_job(self, number: int, call: Call, *, stop: bool, wait: float) -> Output:
        job = self.jobs.find(number)
        await self.jobs.catch_up()
        if wait and job.task:
            await asyncio.wait([job.task], timeout=wait)
            await self.jobs.catch_up()
        if stop:
            await self.jobs.stop(job)
        await self.jobs.look_for_ports(job)
        return self._about(job, call)

    def _about(self, job: Job, call: Call) -> Output:
        report, output = Report(call.emit), job.take_output()
        if job.run:
            secrets = [self.sandbox.workspace.name(path) for path in job.opened_secrets()]
            self._tell_what_was_seen(secrets, job.run.refused_hosts, report)
            job.run.refused_hosts.clear()
            if job.has_failed:
                self._explain_a_failure(job.run, job.text, output, report)
        state = f"job {job.number}: {job.state}"
        text = "\n".join(filter(None, [output, *report.lines, f"[{state}]"]))
        return Output(text, state, is_error=job.has_failed)


async def _ask_for(permission: Permission, command: str, call: Call) -> bool:
    assert call.approve
    question = Approval(call.id, "bash", call.effect, command, permission=permission)
    return await call.approve(question) is True


def _ran_full(run: Run) -> str:
    return (
        f"No space left for its draft: the disk of {run.full_disk} ran full, so files may have "
        "been cut short. The user can free some, or set XDG_STATE_HOME"
    )


def _output(command: Command, output: str, code: int | None, report: Report) -> Output:
    text = output.rstrip("\n")
    ending = f"timed out after {command.timeout:g} seconds" if code is None else f"exit code {code}"
    parts = [text, *report.lines, f"[{ending}]" if code != 0 or not text else ""]
    whole = "\n".join(filter(None, parts))
    if report.was_declined:
        raise Denied(whole)
    last = first_line(text.rstrip().rpartition("\n")[2])
    summary = last if code == 0 and last else ending
    return Output(
        whole,
        summary,
        is_error=code != 0 or report.has_failed,
        saw=report.saw,
        refusal=report.refusal,
        obstacles=tuple(report.obstacles),
    )
