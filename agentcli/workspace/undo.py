"""Shows a turn's changes, takes them back, and brings them back again."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from agentcli.errors import AgentError, explain
from agentcli.storage import replace_file
from agentcli.text import count, listed
from agentcli.workspace import LARGEST_EDITABLE, Workspace, diff
from agentcli.workspace.copies import ABSENT, Change, Copies, State, observe
from agentcli.workspace.journal import Journal, Report
from agentcli.workspace.tree import CACHES

_NOT_COVERED = "dependency and build folders are not covered"
_CHANGED_SINCE = "it has been changed since"


@dataclass
class Restoration:
    verb: str
    restored: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        files = count(len(self.restored), "path")
        return f"{self.verb} the changes to {files}" + (
            f": {listed(self.restored)}" if self.restored else "."
        )


def _is_shown(change: Change) -> bool:
    return bool({change.states[0].kind, change.states[-1].kind} & {"file", "link"})


def changed_paths(workspace: Workspace, turn_key: str) -> list[str]:
    with workspace.journal.transaction() as copies:
        turn = copies.turn_of(turn_key)
        changes = copies.changes(turn) if turn else []
    return [workspace.name(each.path) for each in changes if _is_shown(each)]


def _next_turn(copies: Copies, *, undone: bool) -> int | None:
    """The newest turn that did more than leave caches and build output behind."""
    for turn in copies.turns(undone=undone):
        if any(
            {each.states[0].kind, each.states[-1].kind} - {"absent", "generated"}
            for each in copies.changes(turn)
        ):
            return turn
    return None


def show(workspace: Workspace) -> str:
    with workspace.journal.transaction() as copies:
        turn = _next_turn(copies, undone=False)
        changes = copies.changes(turn) if turn else []
        return "".join(_diff(workspace, copies, each) for each in changes if _is_shown(each))


def _diff(workspace: Workspace, copies: Copies, change: Change) -> str:
    name, ends = workspace.name(change.path), (change.states[0], change.states[-1])
    if workspace.tree.is_secret(workspace.tree.top + change.path):
        return f"Secret file {name} differs\n"
    old, new = (copies.content(each) for each in ends)
    if any(state.content and data is None for state, data in zip(ends, (old, new), strict=True)):
        return f"File {name} differs, and there is no copy to compare\n"
    if old == new:
        return f"Mode of {name} changed from {ends[0].mode:o} to {ends[1].mode:o}\n"
    return diff.unified(name, old, new)


def restore(
    workspace: Workspace, warn: Report, *, redo: bool = False, turn_key: str | None = None
) -> Restoration | None:
    """Undoes or redoes one turn: the next in line, or the given one. None if there is none."""
    journal = workspace.journal
    with journal.exclusive(warn), journal.transaction() as copies:
        turn = copies.turn_of(turn_key) if turn_key else _next_turn(copies, undone=redo)
        if turn is None:
            return None
        outcome = _Restorer(journal, copies, Restoration("Redid" if redo else "Undid")).run(
            copies.changes(turn), redo
        )
        what = "redid, after an undo," if redo else "undid"
        news = f"The user {what} your changes to: {listed(outcome.restored, 30) or 'nothing'}."
        copies.mark(turn, undone=not redo, news=news)
    return outcome


@dataclass
class _Restorer:
    journal: Journal
    copies: Copies
    outcome: Restoration

    def run(self, changes: list[Change], redo: bool) -> Restoration:
        moves = [(each, each.states[::-1] if redo else each.states) for each in changes]
        # What goes is removed from the inside out; what returns is put back from the outside in.
        # Folders get their modes last, since a read-only one takes no files.
        failed: set[str] = set()
        for phase, order in ((self._open, 1), (self._clear, -1), (self._put, 1), (self._seal, -1)):
            for change, (wanted, *later) in moves[::order]:
                if change.path not in failed:
                    try:
                        phase(self.journal.workspace.tree.top + change.path, wanted, later)
                    except (AgentError, OSError) as error:
                        failed.add(change.path)
                        self._fail(change, error)
        for change in changes:
            name = self.journal.workspace.name(change.path)
            if change.path not in failed and _is_shown(change):
                self.outcome.restored.append(name)
                if change.interleaved and not redo:
                    self.outcome.conflicts.append(f"{name}: undone only back to your own change")
        return self.outcome

    def _fail(self, change: Change, error: Exception) -> None:
        line = f"{self.journal.workspace.name(change.path)}: left alone, {explain(error)}"
        is_by_product = str(error) == _NOT_COVERED and change.states[0] == ABSENT
        (self.outcome.remarks if is_by_product else self.outcome.conflicts).append(line)

    def _now(self, path: str, known: list[State]) -> State:
        if os.path.realpath(parent := os.path.dirname(path)) != parent:
            raise AgentError("a folder above it has become a link")
        if not os.path.lexists(path):
            return ABSENT
        status = os.lstat(path)
        unread = observe(path, status, -1)[0]
        return unread if unread in known else observe(path, status, LARGEST_EDITABLE * 2)[0]

    def _open(self, path: str, wanted: State, later: list[State]) -> None:
        if later[-1].kind == "folder" and os.path.realpath(path) == path and os.path.isdir(path):
            mode = os.lstat(path).st_mode & 0o7777
            if mode == later[-1].mode and mode & 0o700 != 0o700:
                os.chmod(path, mode | 0o700)

    def _clear(self, path: str, wanted: State, later: list[State]) -> None:
        if os.path.realpath(parent := os.path.dirname(path)) != parent:
            return None  # the link above may be about to go; `_put` looks again
        now = self._now(path, [wanted, *later])
        if "generated" in (wanted.kind, later[-1].kind):
            return self._clear_generated(path, wanted, now)
        if now == wanted or now.kind == wanted.kind == "folder":
            return None
        if now not in later and not now.kind == later[-1].kind == "folder":
            raise AgentError(_CHANGED_SINCE)
        if wanted.kind == "special" or (wanted.content and self.copies.content(wanted) is None):
            raise AgentError("there is no copy of it")
        if now.kind == "folder":
            if os.listdir(path):
                raise AgentError("it holds other files")
            os.rmdir(path)
        elif now.content.startswith("?"):
            self.outcome.remarks.append(
                f"Too large to copy, so moved to {self.journal.set_aside(path)}"
            )
        elif now != ABSENT and not now.kind == wanted.kind == "file":
            os.unlink(path)
        return None

    def _clear_generated(self, path: str, wanted: State, now: State) -> None:
        if f"{os.path.basename(path)}/" not in CACHES:
            if (now == ABSENT) != (wanted == ABSENT):
                raise AgentError(_NOT_COVERED)
        elif wanted == ABSENT and now.kind == "folder":
            shutil.rmtree(path)

    def _put(self, path: str, wanted: State, later: list[State]) -> None:
        if wanted.kind not in ("file", "link", "folder"):
            return None
        now = self._now(path, [wanted, *later])
        if now == wanted or now.kind == wanted.kind == "folder":
            return None
        if now != ABSENT and now not in later:
            raise AgentError(_CHANGED_SINCE)
        if wanted.kind == "folder":
            return os.makedirs(path)
        if (data := self.copies.content(wanted)) is None:
            raise AgentError("there is no copy of it")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if wanted.kind == "link":
            return os.symlink(os.fsdecode(data), path)
        return replace_file(Path(path), data, wanted.mode)

    def _seal(self, path: str, wanted: State, later: list[State]) -> None:
        if wanted.kind == "folder":
            os.chmod(path, wanted.mode)
