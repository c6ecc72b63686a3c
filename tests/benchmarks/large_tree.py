"""On a large source tree, such as Linux's."""

import subprocess
from statistics import median

from support.api import bash, call
from support.terminal import Terminal

from agentcli.ui.repl.completion import Names
from agentcli.workspace import Workspace
from benchmarks import fresh_project
from benchmarks.interfaces import until_shown
from benchmarks.measuring import first_request, gaps, milliseconds


def tree_start(root):
    with fresh_project() as small, fresh_project(root=root) as large:
        ratios = [first_request(large, 1) / first_request(small, 1) for _ in range(15)]
        yield "tree: first request, against an empty folder", median(ratios) * 100, "%"


def tree_search(root):
    for pattern in ("zq_no_such_name", r"\w+_zq\d+\("):
        with fresh_project(root=root) as project:
            project.api.play(call("list_files"), *[call("search", pattern=pattern)] * 3, "Done.")
            project.ask()
            listing, *searches = gaps(project.api)
            yield "tree: first listing", listing, "ms"
            yield f"tree: search {pattern}", median(searches), "ms"
            ripgrep = milliseconds(lambda p=pattern: subprocess.run(["rg", p, root]), 3)
            yield f"tree: ripgrep {pattern}", ripgrep, "ms"


def tree_commands(root):
    for mode, command in (("read", "true"), ("write", "echo x >> benchmark-scratch")):
        with fresh_project(root=root) as project:
            project.api.play(*[bash(command)] * 6, "Done.")
            project.ask("--mode", mode)
            first, *rest = gaps(project.api)
            yield f"tree: first {mode} command", first, "ms"
            yield f"tree: later {mode} command", median(rest), "ms"
            if mode == "write":
                project.run("undo")


def tree_completion(root):
    names = Names(Workspace(root), {})
    names.index()
    worst = max(
        milliseconds(lambda t=t: names.matches(t)) for t in ("", "s", "sched", "drvnetintl", "zzzq")
    )
    yield "tree: @ completion, slowest of five lookups", worst, "ms"
    with fresh_project(root=root) as project:
        screen = Terminal(project)
        screen.expect("context")
        screen.pump(3)
        yield "tree: first @ menu on screen", until_shown(screen, "@kconfi", "Kconfig"), "ms"
        screen.pump(0.3)
        yield "tree: later @ menu on screen", until_shown(screen, " @fork", "fork.c"), "ms"
        screen.close()


ALL = [tree_start, tree_search, tree_commands, tree_completion]
