"""A landing that changes one entry of each kind, and a way to stop it at any step."""

import contextlib
import itertools
import os
import shutil
import signal
import sys

from agentcli.errors import AgentError, ToolError
from agentcli.threads import Abandoned
from agentcli.undo import landing, restoring
from agentcli.undo.history import UndoHistory
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.workspace import Workspace
from agentcli.workspace.products import SOURCE, Product
from support.project import picture, write

OLD = {"a": "old", "gone/b": "old", "was_a_file": "old", "was_a_folder/c": "old", "built/d": "old"}
NEW = {"a": "newer", "made/e": "new", "was_a_file/f": "new", "was_a_folder": "new", "built/d": "n"}
STEPS = {f"os.{name}" for name in ("link", "rename", "remove", "mkdir", "rmdir", "chmod", "utime")}


class Scene:
    """A root, and a draft of it that changes one entry of each kind."""

    def __init__(self, root, state):
        self.root, self.draft, self.state, self.warnings = root, state / "draft", state, []

    def set_up(self):
        for folder in (self.root, self.state):
            shutil.rmtree(folder, ignore_errors=True)
        write(self.root, OLD)
        write(self.draft, NEW)
        self.old, self.new = picture(self.root), picture(self.draft)
        self.history = UndoHistory(Workspace(self.root), self.warnings.append)
        self.history.recover()
        names = sorted(n for n in self.old | self.new if self.old.get(n) != self.new.get(n))
        self.proposals = [self._proposal(name) for name in names]

    def _proposal(self, name):
        old = (self.root / name).lstat() if name in self.old else None
        new = State.of((self.draft / name).lstat() if name in self.new else None)
        source = str(self.draft / name) if new.has_content else ""
        product = Product("build", f"{self.root}/built/") if "built" in name else SOURCE
        return Proposal(str(self.root / name), old, new, source, product=product)

    def land(self):
        self.history.land("turn", self.proposals)

    def undo(self):
        assert not restoring.undo(self.history, restoring.Selection()).conflicts

    def redo(self):
        assert not restoring.redo(self.history, restoring.Selection()).conflicts


def in_a_child(work, hook, *, is_guarded=False):
    """`hook` is called before each change to any file. Gives the child's exit code."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    code = 2
    try:
        if not is_guarded:
            landing.guarded = lambda *_: contextlib.nullcontext()
        sys.addaudithook(lambda event, arguments: event in STEPS and hook(event, arguments))
        with contextlib.suppress(AgentError, ToolError, OSError, Abandoned):
            work()
            code = 0
        code = min(code, 1)
    finally:
        os._exit(code)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def at_step(number, mishap):
    steps = itertools.count()
    return lambda *_: next(steps) == number and mishap()
