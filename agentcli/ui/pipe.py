"""What `agent ask` prints, for each output format and wherever stdout and stderr lead."""

from __future__ import annotations

import json
import logging
import os
import select
import sys
from typing import TYPE_CHECKING, TextIO

from agentcli import events
from agentcli.events import Event, Result, as_json
from agentcli.text import printable, scrub

if TYPE_CHECKING:
    from agentcli.settings import OutputFormat
    from agentcli.ui.live import Live
    from agentcli.ui.transcript import Transcript
    from agentcli.workspace import Workspace

log = logging.getLogger(__name__)


def write_out(text: str) -> None:
    data = memoryview(scrub(text).encode())
    while data:
        try:
            data = data[os.write(1, data) :]
        except BlockingIOError:  # the parent left its pipe non-blocking
            select.select([], [1], [])


def complain(text: str) -> None:
    try:
        print(f"agent: {printable(text)}", file=sys.stderr, flush=True)
    except OSError:
        log.debug("stderr is closed")


def is_fancy(stream: TextIO) -> bool:
    """Whether it takes escape sequences."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def json_line(value: object) -> str:
    # ASCII alone: no control character reaches a terminal, and no U+2028 a line splitter.
    return json.dumps(value) + "\n"


def log_event(event: Event) -> None:
    if log.isEnabledFor(logging.DEBUG) and not isinstance(event, events.Text | events.Thinking):
        log.debug("%s", json.dumps(as_json(event)))


class Report:
    def __init__(self, output_format: OutputFormat, *, quiet: bool = False) -> None:
        self._format, self._quiet = output_format, quiet
        self._live: Live | None = None
        self._transcript: Transcript | None = None
        self._answer_is_shown = False

    def go_live(self, workspace: Workspace, *, raw_answer: bool) -> None:
        """The transcript goes to stdout if that is a terminal and free, or else to stderr."""
        on_stdout = self._format == "text" and sys.stdout.isatty() and not raw_answer
        stream = sys.stdout if on_stdout else sys.stderr
        is_shared = self._format == "stream-json" and sys.stdout.isatty()
        if self._quiet or is_shared or not stream.isatty():
            return
        from agentcli.ui.live import Live
        from agentcli.ui.paint import Painter, safe
        from agentcli.ui.transcript import Transcript

        def tail() -> list[str]:
            return [*transcript.tail(), painter.cropped(safe(transcript.status(), "dim"))]

        painter = Painter(stream)
        # The debug log shares the terminal, and a repainted tail would erase it.
        self._live = Live(painter, list if log.isEnabledFor(logging.DEBUG) else tail)
        transcript = Transcript(painter, self._live.write, workspace, shows_prompts=False)
        self._transcript, self._answer_is_shown = transcript, on_stdout
        transcript.begin()
        self._live.start()

    def __call__(self, event: Event) -> None:
        log_event(event)
        if self._transcript:
            self._transcript(event)
        elif not self._quiet:
            match event:
                case events.Notice(text) | events.Helper(event=events.Notice(text)):
                    complain(text)
                case events.Retry():
                    complain(str(event))
        if self._format == "stream-json" and not isinstance(event, Result):
            write_out(json_line(as_json(event)))

    def end_live(self) -> None:
        if self._live:
            self._live.stop()

    def finish(self, result: Result) -> None:
        if self._format != "text":
            write_out(json_line(as_json(result)))
        elif result.status in ("ok", "denied") and result.answer and not self._answer_is_shown:
            write_out((printable(result.answer) if sys.stdout.isatty() else result.answer) + "\n")
        if result.error:
            complain(result.error)
