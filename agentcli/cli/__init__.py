"""The `agent` command. This package is the one place where objects are wired together."""

from __future__ import annotations

import gc
import os
import sys
from contextlib import suppress


def main() -> None:
    # Start-up is imports, which make many objects and no garbage.
    gc.set_threshold(100_000, 20, 20)
    from agentcli.cli.app import run

    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(code)  # all is closed by now, and tearing down the modules would only take time
