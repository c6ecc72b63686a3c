"""`agent sessions`."""

from __future__ import annotations

import sys

from agentcli.cli.wiring import Options, root_of
from agentcli.session.store import Store
from agentcli.ui.pipe import complain, json_line, write_out
from agentcli.ui.tables import SESSION_HEADING, session_row


def list_sessions(options: Options, *, as_json: bool) -> int:
    overviews = Store(root_of(options)).overviews()
    if as_json:
        write_out(json_line([vars(each) for each in overviews]))
    elif overviews:
        write_out("\n".join([SESSION_HEADING, *map(session_row, overviews)]) + "\n")
    else:
        complain("No saved sessions for this root.")
    return 0


def show(prefix: str | None, options: Options) -> int:
    from agentcli.ui.paint import Painter
    from agentcli.ui.transcript import Transcript
    from agentcli.workspace import Workspace

    root = root_of(options)
    session = Store(root).view(prefix)
    Transcript(Painter(sys.stdout), write_out, Workspace(root)).replay(session)
    return 0


def export(prefix: str | None, form: str, options: Options) -> int:
    from agentcli.ui.export import html, markdown

    write_out((html if form == "html" else markdown)(Store(root_of(options)).view(prefix)))
    return 0


def remove(prefix: str, options: Options) -> int:
    write_out(f"Removed session {Store(root_of(options)).remove(prefix)}.\n")
    return 0
