"""Shows a turn's changes, takes them back, and brings them back again."""

from __future__ import annotations

from agentcli.errors import AgentError
from agentcli.text import listed
from agentcli.workspace import Workspace, diff
from agentcli.workspace.copies import Change, Copies, matters
from agentcli.workspace.journal import Report
from agentcli.workspace.restorer import Restoration, Restorer
from agentcli.workspace.secrecy import is_private_key


def changed_paths(workspace: Workspace, turn_key: str) -> list[str]:
    with workspace.journal.transaction() as copies:
        turn = copies.turn_of(turn_key)
        changes = copies.changes(turn) if turn else []
    return [workspace.name(each.path) for each in changes if each.is_shown]


def _next_turn(copies: Copies, *, undone: bool) -> int | None:
    for turn in copies.turns(undone=undone):
        if any(matters(each.states[0], each.states[-1]) for each in copies.changes(turn)):
            return turn
    return None


def show(workspace: Workspace) -> str:
    with workspace.journal.transaction() as copies:
        turn = _next_turn(copies, undone=False)
        changes = copies.changes(turn) if turn else []
        return "".join(_diff(workspace, copies, each) for each in changes if each.is_shown)


def _diff(workspace: Workspace, copies: Copies, change: Change) -> str:
    name, ends = workspace.name(change.path), (change.states[0], change.states[-1])
    old, new = (copies.content(each) for each in ends)
    holds_key = any(is_private_key(data or b"") for data in (old, new))
    if holds_key or workspace.tree.is_secret(workspace.tree.top + change.path):
        return f"Secret file {name} differs\n"
    if any(state.content and data is None for state, data in zip(ends, (old, new), strict=True)):
        return f"File {name} differs, and there is no copy to compare\n"
    if old == new:
        return f"Mode of {name} changed from {ends[0].mode:o} to {ends[1].mode:o}\n"
    return diff.unified(name, old, new)


class NothingToRestore(AgentError):
    pass


def restore(
    workspace: Workspace, warn: Report, *, redo: bool = False, turn_key: str = ""
) -> Restoration:
    """Undoes or redoes one turn: the next in line, or the given one."""
    journal = workspace.journal
    with journal.exclusive(warn), journal.transaction() as copies:
        turn = copies.turn_of(turn_key) if turn_key else _next_turn(copies, undone=redo)
        if turn is None:
            raise NothingToRestore(f"Nothing to {'redo' if redo else 'undo'}.")
        outcome = Restoration("Redid" if redo else "Undid")
        Restorer(workspace, copies, outcome).run(copies.changes(turn), redo)
        what = "redid, after an undo," if redo else "undid"
        news = f"The user {what} your changes to: {listed(outcome.restored, 30) or 'nothing'}."
        copies.mark(turn, undone=not redo, news=news)
    return outcome
