"""What `agent ask` prints, for each output format and wherever stdout and stderr lead."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from agentcli import events
from agentcli.events import Event, Result, as_json
from agentcli.text import printable
from agentcli.ui.streams import complain, json_line, log_event, write_out

if TYPE_CHECKING:
    from agentcli.assistant import Project
    from agentcli.config.settings import OutputFormat
    from agentcli.ui.live import Live
    from agentcli.ui.transcript import Transcript

log = logging.getLogger(__name__)


class Report:
    def __init__(self, output_format: OutputFormat, *, quiet: bool = False) -> None:
        self._format, self._quiet = output_format, quiet
        self._live: Live | None = None
        self._transcript: Transcript | None = None
        self._answer_is_shown = False
        self._has_changes: Callable[[str], bool] = bool
        """Of a draft. A result's `changed` leaves out commits, installs and earlier turns."""

    def go_live(self, project: Project, *, raw_answer: bool) -> None:
        """The transcript goes to stdout if that is a terminal and free, or else to stderr."""
        self._has_changes = project.drafts.has_changes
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
        transcript = Transcript(painter, self._live.write, project, shows_prompts=False)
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
        if result.draft and self._format == "text" and not self._quiet:
            is_empty = not (result.changed or self._has_changes(result.draft))
            said = "Nothing is in the draft" if is_empty else "The changes are in a draft"
            complain(f"{said}: agent drafts show|apply|rm {result.draft}")
        if result.error:
            complain(result.error)
