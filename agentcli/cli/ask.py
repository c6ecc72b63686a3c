"""`agent ask`: one task, from the argument and stdin to stdout and an exit code."""

from __future__ import annotations

import os
import select
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from agentcli.assistant import Attachment, Project, attachments, unknown_command
from agentcli.cli.exits import Interrupted, as_result, deliver, run_until_signalled
from agentcli.cli.opening import (
    Options,
    Warn,
    configuration_of,
    open_conversation,
    session_to_resume,
)
from agentcli.errors import AgentError, UsageError
from agentcli.events import Emit, Event, Notice, Result
from agentcli.text import is_binary, scrub
from agentcli.ui.pipe import Report

IDLE_SECONDS = 3
TakeTurn = Callable[[str, Emit, Sequence[Attachment]], Awaitable[Result]]


def ask(prompt: str, options: Options) -> int:
    configuration = configuration_of(options)
    settings = configuration.settings
    report = Report(settings.output_format, quiet=settings.quiet)

    def warn(text: str) -> None:
        report(Notice(text))

    try:
        project = Project(configuration, schema=options["schema"], warn=warn)
        if complaint := unknown_command(project, prompt):
            raise UsageError(complaint)
        attached = attachments.from_files(options["file"], project.model.spec)
        piped = "" if settings.no_stdin else _read_stdin(project, warn)
        if prompt.strip() and piped.strip():
            attached.append(attachments.tagged("stdin", piped))
        prompt = scrub(prompt if prompt.strip() else attachments.as_prompt(piped))
        if not prompt.strip():
            raise UsageError('Nothing to do. Give an instruction: agent ask "What does this do?"')
        turn = _way_to_ask(project, options)
    except (AgentError, Interrupted) as error:
        return deliver(report.finish, as_result(error))
    raw_answer = bool(options["schema"])
    return take_turn(project, turn, report, prompt, attached, raw_answer=raw_answer)


def _way_to_ask(project: Project, options: Options) -> TakeTurn:
    if options["attempts"] is None:
        return open_conversation(project, options).ask
    if session_to_resume(options) or options["fork"] or options["draft"]:
        raise UsageError("--attempts starts afresh and lands, so it takes no session or --draft.")
    return partial(project.best_of, options["attempts"])


def take_turn(
    project: Project,
    turn: TakeTurn,
    report: Report,
    prompt: str,
    attached: Sequence[Attachment] = (),
    *,
    raw_answer: bool = False,
) -> int:
    result = Result("error", model=project.model.spec.id)

    async def work(stop: Callable[[int], None]) -> None:
        def emit(event: Event) -> None:
            nonlocal result
            result = event if isinstance(event, Result) else result
            try:
                report(event)
            except BrokenPipeError:
                stop(signal.SIGPIPE)

        report.go_live(project, raw_answer=raw_answer)
        try:
            await turn(prompt, emit, attached)
        finally:
            await project.close()
            report.end_live()

    try:
        run_until_signalled(work, watch_stdout=True)
    except (AgentError, Interrupted) as error:
        result = as_result(error, result)
    return deliver(report.finish, result)


def _read_stdin(project: Project, warn: Warn) -> str:
    """To its end, however slow: timing cannot tell a slow writer from a pipe left open."""
    if sys.stdin.isatty():
        return ""
    data, patience = bytearray(), float(IDLE_SECONDS)
    spec = project.model.spec
    most = attachments.most_bytes(spec)
    while len(data) <= most * (4 if b"\0" in data[:4] else 2) + 4:
        if not select.select([0], [], [], patience or None)[0]:
            warn("Waiting for stdin to end. Pass --no-stdin if there is nothing to read.")
            patience = 0
        elif chunk := os.read(0, 1 << 20):
            data += chunk
            if is_binary(bytes(data[:4]) + chunk):
                break
        else:
            break
    return attachments.fitting_text("Stdin", bytes(data), spec)
