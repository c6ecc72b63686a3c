"""Starts the process, and ends it with an exit code."""

from __future__ import annotations

import gc
import os
import signal
import sys
from contextlib import suppress
from io import TextIOWrapper
from typing import cast


def main() -> None:
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") == "0":
        # Python could then open no path and run no command that has an accent in it.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    gc.disable()  # imports make many objects and no garbage; `run_until_signalled` enables it
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    if sys.stdin is None or sys.stdout is None or sys.stderr is None:
        _fill_closed_descriptors()
    for stream in (sys.stdout, sys.stderr):
        cast(TextIOWrapper, stream).reconfigure(encoding="utf-8", errors="backslashreplace")
    from agentcli.cli.exits import exit_code

    code = exit_code(lambda: _run(sys.argv[1:]), sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)  # all is closed by now, and tearing down the modules would only take time


def _run(arguments: list[str]) -> int | None:
    if not arguments and "_AGENT_COMPLETE" not in os.environ:
        from agentcli.cli.chat import chat  # nothing to parse, so Typer need not load

        return chat("", {})
    from agentcli.cli.app import run

    return run(arguments)


def _fill_closed_descriptors() -> None:
    """Or the next file opened, the session's log, would take the place of one."""
    for name, flags in (("stdin", os.O_RDONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:  # stdout is read-only, so that writing the answer fails
            descriptor = os.open(os.devnull, flags)
            setattr(sys, name, os.fdopen(descriptor, "r" if name == "stdin" else "w"))
