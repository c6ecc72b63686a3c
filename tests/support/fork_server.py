"""The script behind forking.py. It does once what every run would repeat, then forks on demand.

Nothing that depends on a run's folder or environment may be left over from the warm-up.
"""

import asyncio
import fcntl
import gc
import json
import os
import pkgutil
import socket
import sys
import tempfile
import termios
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path

_IMPORTED_ON_FIRST_USE = (
    "dulwich.object_store",
    "dulwich.refs",
    "markdown_it",
    "pathspec",
    "typer._adapters",
)
_FILES = {
    "a": "one",
    ".env": "DB_PASSWORD=rehearsed-8f3k2j\nDB_URL=postgres://me:rehearsed-9d2x@db/app\n",
    ".gitignore": "*.log\n",
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/config": "[core]\nbare = false\n",
    ".git/objects/info/packs": "",
}


def _warm_up():
    import httpx2

    import agentcli
    from agentcli.acp.loading import load_library
    from agentcli.events import Usage
    from agentcli.model.deferred import load_sdk
    from agentcli.model.prices import load_while_waiting, price
    from agentcli.sandbox.reach import environment
    from agentcli.workspace.git.layout import locate

    load_library()
    modules = (each.name for each in pkgutil.walk_packages(agentcli.__path__, "agentcli."))
    for name in (*modules, *_IMPORTED_ON_FIRST_USE):
        if name != "agentcli.__main__":
            import_module(name)
    load_sdk("openai").AsyncOpenAI(api_key="none")
    price(Usage("claude-opus-5-5", "anthropic", {}))
    # A name that matches nothing has each of these compile all its patterns.
    locate("unknown")
    locate("unknown", is_folder=True)
    environment("", "", (), {"UNKNOWN": "1"}, online=False)
    httpx2.create_ssl_context = cache(httpx2.create_ssl_context)  # the system's certificates
    gc.freeze()
    asyncio.run(_rehearse())
    gc.collect()  # closes its connection
    load_while_waiting.cache_clear()


async def _rehearse():
    """One turn builds the tools' schemas, compiles the patterns and loads the SDK's errors.

    It runs no command, since that starts threads which a fork would lack.
    """
    from agentcli import Project

    root = Path.home() / "app"
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    async with Project(root, mode="write") as project:
        await project.ask("Go.")


def _serve():
    """Returns only in a fork."""
    with socket.socket(fileno=os.dup(0)) as channel:
        channel.send(b"ready")
        while (received := socket.recv_fds(channel, 1 << 20, 3))[0]:
            order, streams = json.loads(received[0]), received[1]
            if "reap" in order:
                answer = os.waitstatus_to_exitcode(os.waitpid(order["reap"], 0)[1])
            elif not (answer := _fork()):
                return _become(streams, **order)
            for each in streams:
                os.close(each)
            channel.send(b"%d" % answer)
    os._exit(0)


def _fork():
    with warnings.catch_warnings(action="ignore"):  # about threads: the rehearsal's are idle
        return os.fork()


def _become(streams, argv, cwd, env, on_a_terminal):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if on_a_terminal:
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv, tempfile.tempdir = argv, None


if __name__ == "__main__":
    from agentcli.cli import main

    gc.disable()
    _warm_up()
    gc.freeze()
    _serve()
    main()
