"""Landings, undo and the comparison around a command with no sandbox."""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest import mock

from support.api import bash, call
from support.project import write
from support.work import Work

from agentcli.undo import landing, syncing
from agentcli.undo.history import UndoHistory
from agentcli.workspace import Workspace
from benchmarks.measuring import milliseconds

FILES = 30_000


@contextmanager
def working():
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "app")).mkdir()
        with mock.patch.dict(os.environ, XDG_STATE_HOME=f"{folder}/state"), Work(root) as work:
            yield work


def cpu_seconds(action):
    began = time.process_time()
    action()
    return time.process_time() - began


def make_files(top):
    loop = f"os.makedirs(d := f'{top}/{{n // 30}}', exist_ok=True); print(n, file=open(f'{{d}}/{{n}}', 'w'))"  # noqa: E501
    return f'python3 -c "import os\nfor n in range({FILES}): {loop}"'


def large_landings():
    for top in ("node_modules", "src"):
        with working() as work:
            steps = {
                "land": lambda top=top: work.turn(bash(make_files(top))),
                "undo": work.undo,
                "redo": work.redo,
                "remove": lambda top=top: work.turn(bash(f"rm -r {top}")),
            }
            for name, step in steps.items():
                yield f"{name} {FILES:,} files in {top}/", cpu_seconds(step), "s of CPU"


def one_edit():
    with working() as work:
        write(work.root, {"a": "0"})
        history, numbers = UndoHistory(Workspace(work.root), print), iter(range(1000))

        def land():
            old = next(numbers)
            history.write("turn", history.workspace.locate("a"), b"%d" % old, b"%d" % (old + 1))

        yield "land an edit of one file", milliseconds(land, runs=99), "ms"


def waiting_for_the_disk():
    """Without the database's own syncs."""
    waits = []

    def timed(paths):
        waits.append(milliseconds(lambda: syncing.sync(paths), runs=1))

    steps = [
        ("an edit", lambda n: call("write_file", path=f"edited-{n}", content=str(n)), 15),
        ("a command that changes one file", lambda n: bash(f"echo {n} > a"), 15),
        ("a command that changes nothing", lambda n: bash("true"), 15),
        (f"{FILES:,} files in node_modules/", lambda n: bash(make_files("node_modules")), 1),
        (f"{FILES:,} files in src/", lambda n: bash(make_files("src")), 1),
    ]
    with mock.patch.object(landing, "sync", timed), working() as work:
        for name, step, runs in steps:
            totals = []
            for number in range(runs):
                waits.clear()
                work.turn(step(number))
                totals.append(sum(waits))
            yield f"syncing {name}", median(totals), "ms"


def deep_folders():
    for depth in (500, 1500):
        with working() as work:
            work.turn(bash(f"mkdir -p {'d/' * depth}"))
            yield f"undo folders {depth:,} deep", cpu_seconds(work.undo) * 1e3, "ms of CPU"


ALL = [large_landings, one_edit, waiting_for_the_disk, deep_folders]
