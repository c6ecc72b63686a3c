"""On a large source tree, such as Linux's."""

import subprocess
from statistics import median

from support.api import bash, call
from support.terminal import Terminal

from agentcli import Project
from agentcli.ui.repl.completion import Names
from benchmarks import fresh_project
from benchmarks.interfaces import FRONT_ENDS, until_shown
from benchmarks.measuring import gaps, milliseconds, until_request

IN_A_ROOT = {name: drive for name, drive in FRONT_ENDS.items() if name != "library's Agent"}


def tree_start(root):
    with fresh_project() as small, fresh_project(root=root) as large:
        for name, drive in IN_A_ROOT.items():
            ratios = [until_request(large, drive) / until_request(small, drive) for _ in range(7)]
            yield f"tree, {name}: first request, against an empty folder", median(ratios) * 100, "%"


def tree_tools(root):
    first_file = min(path.name for path in root.glob("[!.]*") if path.is_file())
    calls = {
        "read_file": call("read_file", path=first_file),
        "search": call("search", pattern="zq_no_such_name"),
        "read command": bash("true"),
    }
    for name, drive in IN_A_ROOT.items():
        for label, each in calls.items():
            with fresh_project(root=root) as project:
                project.api.play(*[each] * 5, "Done.")
                drive(project)
                first, second, *rest = gaps(project.api)
                yield f"tree, {name}: first {label}", first, "ms"
                yield f"tree, {name}: second {label}", second, "ms"  # it sets up the watches
                yield f"tree, {name}: later {label}", median(rest), "ms"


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


def tree_completion(root):
    names = Names(Project(root).file_names, {})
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


ALL = [tree_start, tree_tools, tree_search, tree_completion]
