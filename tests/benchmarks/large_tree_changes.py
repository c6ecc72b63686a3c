"""Changes to a copy of a large source tree: commands, edits, attempts, drafts and undo."""

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from support.api import bash, call, obey
from support.git_work import SETTINGS, sh
from support.project import write

from benchmarks import fresh_project
from benchmarks.measuring import gaps, milliseconds

MANY = 1000


def tree_changes(tree):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "tree")
        subprocess.run(["cp", "-R", tree, root], check=True)
        subprocess.run(["sync", "-f", root], check=True)  # or the first landing would wait for it
        for measure in (_steps, _attempts, _drafts, _commits):
            with fresh_project(root=root) as project:
                yield from measure(project)


def _steps(project):
    kinds = {
        "write command": lambda number: bash("echo x >> benchmark-scratch"),
        "write_file": lambda number: call("write_file", path=f"benchmark-{number}", content="x"),
    }
    for label, make in kinds.items():
        project.api.play(*map(make, range(7)), "Done.")
        project.api.times.clear()
        project.ask("--mode", "write")
        first, _, *rest = gaps(project.api)
        yield f"tree: first {label}", first, "ms"
        yield f"tree: later {label}", median(rest), "ms"
        project.run("undo")


def _attempts(project):
    project.api.play(obey)
    for options in ((), ("--attempts", "1"), ("--attempts", "4")):
        began = time.monotonic()
        project.ask("--mode", "write", "--verify", "true", *options, prompt="Run: date > benchmark")
        label = " ".join(options) or "no attempts"
        yield f"tree: a whole verified change, {label}", (time.monotonic() - began) * 1e3, "ms"
        project.run("undo")


def _drafts(project):
    project.api.play(obey)
    for number, label in ((1, "one file"), (MANY, f"{MANY:,} files")):
        sources = f"find . -type f -size +0 -not -path '*/.*' | sort | head -n {number}"
        assert project.result("--draft", prompt=f"Run: {sources} | xargs sed -i '1i //'")["draft"]
        for command in (("drafts", "show"), ("drafts", "apply"), ("diff",), ("undo",)):
            took = milliseconds(lambda c=command: project.run(*c), 1)
            yield f"tree: agent {' '.join(command)}, {label}", took, "ms"


def _commits(project):
    """Last, since it makes the tree a repository."""
    write(project.home, {".gitconfig": SETTINGS + "[gc]\nauto = 0\n"})
    sh(project, "git init -q; git -c core.bigFileThreshold=1 add -Af; git commit -qm all; sync")
    commit = "date +%N >> benchmark; git add -f benchmark; git commit -qm next"
    yield "tree: git add and commit, with no agent", milliseconds(lambda: sh(project, commit)), "ms"
    project.api.play(*[bash(commit)] * 7, "Done.")
    project.api.times.clear()
    project.ask("--mode", "write")
    first, _, *rest = gaps(project.api)
    yield "tree: first git add and commit", first, "ms"
    yield "tree: later git add and commit", median(rest), "ms"


ALL = [tree_changes]
