"""`agent diff`, `agent undo` and `agent redo`."""

from __future__ import annotations

import sys

from agentcli.cli.wiring import Options, workspace_of
from agentcli.text import printable
from agentcli.ui.pipe import complain, write_out
from agentcli.workspace import undo


def diff(options: Options) -> int:
    patch = undo.show(workspace_of(options, complain))
    if not patch:
        complain("No changes to show.")
    elif sys.stdout.isatty():
        from agentcli.ui.paint import Painter

        patch = "\n".join(Painter(sys.stdout).diff(patch)) + "\n"
    write_out(patch)
    return 0


def restore(options: Options, *, redo: bool) -> int:
    outcome = undo.restore(workspace_of(options, complain), complain, redo=redo)
    write_out(printable(str(outcome)) + "\n")
    for line in (*outcome.remarks, *outcome.conflicts):
        complain(line)
    return 1 if outcome.conflicts else 0
