"""`agent batch`: one task per line of stdin."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from agentcli import events
from agentcli.assistant import Project, attachments, unknown_command
from agentcli.cli.batch_results import Results
from agentcli.cli.exits import run_until_signalled
from agentcli.cli.opening import Options, configuration_of
from agentcli.errors import UsageError
from agentcli.events import Event
from agentcli.text import NotText, count, scrub, utf8_chunks
from agentcli.ui.progress import Tally
from agentcli.ui.streams import complain, log_event


def batch(prompt: str, output: Path | None, options: Options, *, queue: bool, cancel: bool) -> int:
    if queue and not output:
        raise UsageError("--queue needs -o FILE, by which a later run finds its work again.")
    if cancel and not queue:
        raise UsageError("--cancel goes with the --queue, prompt and -o FILE of the batch.")
    if sys.stdin.isatty() and not cancel:
        raise UsageError("Pipe in one item per line: git ls-files | agent batch 'Review {}'")
    # A mode in the settings is meant for one task at a time, so a batch writes only when told to.
    configuration = configuration_of({**options, "mode": options["mode"] or "read"})
    progress = Tally(quiet=configuration.settings.quiet)
    project = Project(configuration, schema=options["schema"], warn=progress.warn)
    if not prompt.startswith("/{}") and (complaint := unknown_command(project, prompt)):
        raise UsageError(complaint)
    attached, prompt = attachments.from_files(options["file"], project.model.spec), scrub(prompt)
    with closing(Results(output, prompt, progress)) as results:
        tasks = project.batch(prompt, results, partial(_show, project, progress), attached)

        async def work(stop: Callable[[int], None]) -> None:
            async with project:
                if cancel:
                    complain(f"Cancelled {count(await tasks.cancel_queue(), 'batch', 'batches')}.")
                else:
                    await tasks.run(_items(results, progress), queued=queue)

        try:
            run_until_signalled(work, watch_stdout=not output)
        finally:
            progress.finish()
    return 1 if progress.failed else 0


def _items(results: Results, progress: Tally) -> Iterator[list[str]]:
    """The lines that are still to do, as they arrive."""
    try:
        for chunk in utf8_chunks(partial(os.read, 0), ahead=0):
            lines = [line for line in chunk.decode().split("\n") if line.strip()]
            items = [line for line in lines if not results.has_succeeded(line)]
            progress.read += len(items)
            progress.skipped += len(lines) - len(items)
            yield items
    except NotText:
        raise UsageError("Stdin is binary. Give one item per line, without NUL bytes.") from None


def _show(project: Project, progress: Tally, event: Event) -> None:
    log_event(event)
    match event:
        case events.Notice(text):
            project.warn(text)  # once, however many items meet it
        case events.Retry():
            progress.warn(str(event))
        case events.Progress(text):
            progress.show(text)
