"""`agent trust`."""

from __future__ import annotations

import sys
from pathlib import Path

from agentcli import settings
from agentcli.cli.wiring import Options, root_of
from agentcli.errors import UsageError
from agentcli.text import is_binary, plain_text, printable
from agentcli.ui.pipe import write_out
from agentcli.workspace.trust import accept, project_files


def trust(options: Options, *, yes: bool) -> int:
    return 0 if offer(root_of(options), yes=yes) else 1


def offer(root: Path, *, yes: bool = False) -> bool:
    if not (files := project_files(root)):
        write_out("This project has no settings of its own.\n")
        return True
    for name, data in files.items():
        text = f"({len(data):,} bytes, binary)" if is_binary(data) else plain_text(data).rstrip()
        write_out(printable(f"==> {name} <==\n{text}\n\n"))
    settings.from_project(root)  # what cannot be loaded is not worth accepting
    if not yes:
        if not sys.stdin.isatty():
            raise UsageError("There is no terminal to ask on. Pass --yes to accept these settings.")
        import termios

        termios.tcflush(0, termios.TCIFLUSH)  # what was typed ahead is no answer
        write_out(
            "These settings can widen what the model may do, and run commands with no sandbox,\n"
            "including scripts elsewhere in the project that may change later. Trust them? [y/N] "
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return False
    accept(root, files)
    write_out("Trusted, until any of these files changes.\n")
    return True
