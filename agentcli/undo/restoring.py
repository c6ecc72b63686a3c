"""Undo and redo: picks a turn, and lands its earlier or later states again."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from agentcli.errors import AgentError, explain
from agentcli.storage import within
from agentcli.text import listed
from agentcli.threads import Abandoned, regardless
from agentcli.undo import comparison, lfs_spares
from agentcli.undo.git_steps import as_named
from agentcli.undo.history import UndoHistory
from agentcli.undo.landing import Conflict, Landing
from agentcli.undo.new_repositories import swept_along, with_whole_repositories
from agentcli.undo.refreshing import refresh_indexes
from agentcli.undo.restoration import NothingToRestore, Restoration, StoppedHalfway
from agentcli.undo.reversal import Reversal
from agentcli.undo.state import Change
from agentcli.undo.store import Store, Turn


@dataclass(frozen=True)
class Selection:
    """Which changes are meant. An empty field leaves out nothing."""

    turn_keys: Collection[str] | None = None
    paths: Sequence[str] = ()
    top: str = ""
    """The root that they lie in."""

    def has(self, turn: Turn) -> bool:
        return self.turn_keys is None or turn.key.partition("/")[0] in self.turn_keys

    def among(self, changes: list[Change]) -> list[Change]:
        if not self.paths:
            return changes
        named = ((each, as_named(each.path, self.top)) for each in changes)
        return [each for each, name in named if any(within(name, path) for path in self.paths)]


def matters(changes: list[Change]) -> bool:
    """A turn that left only caches is not one to undo."""
    return any(change.product.role != "cache" for change in changes)


@dataclass(frozen=True)
class _Undone:
    """What it takes to make an undo as if it had not been."""

    turn: Turn
    at: int
    changes: list[Change]
    """Each ends as the undo found it, which need not be as the turn left it."""


def undo(history: UndoHistory, selection: Selection) -> Restoration:
    with history.opened() as store:
        for turn, changes in _standing(store, selection):
            if selection.paths:
                _check_worktrees(history, selection, store.changes([turn], "undone <= 0"))
            return _undo_turn(history, store, turn, changes)[0]
    raise NothingToRestore(f"Nothing to undo{_where(history, selection)}.")


def _standing(store: Store, selection: Selection) -> Iterator[tuple[Turn, list[Change]]]:
    """The turns that have something left to undo, newest first."""
    # A named path is tried again even if an earlier undo had to pass it over.
    standing = "undone <= 0" if selection.paths else "undone = 0"
    for turn in filter(selection.has, store.turns()):
        if matters(changes := selection.among(store.changes([turn], standing))):
            yield turn, changes


def _undo_turn(
    history: UndoHistory, store: Store, turn: Turn, changes: list[Change]
) -> tuple[Restoration, _Undone | None]:
    _check_branch(history.branch(), turn.branch_after, "undo")
    return _restore(history, store, turn, changes, undone_at=None)


def redo(history: UndoHistory, selection: Selection) -> Restoration:
    with history.opened() as store:
        turns = {turn.id: turn for turn in store.turns() if selection.has(turn)}
        for undone_at, turn_id in store.undos():
            if not (turn := turns.get(turn_id)):
                continue
            undone = store.changes([turn], f"undone = {undone_at}")
            if matters(changes := selection.among(undone)):
                _check_worktrees(history, selection, undone)
                branch = turn.branch_before if _switches_branch(changes) else turn.branch_after
                _check_branch(history.branch(), branch, "redo")
                as_the_newest = turn._replace(time=time.time_ns())
                return _restore(history, store, as_the_newest, changes, undone_at)[0]
    raise NothingToRestore(f"Nothing to redo{_where(history, selection)}.")


class Rewind:
    """Undoes these turns from the last to the first. If it is stopped, they come back."""

    def __init__(self, history: UndoHistory, turn_keys: Sequence[str]) -> None:
        self._history, self._turn_keys = history, turn_keys
        self._undos: list[_Undone] = []
        self._left_undone = 0
        self._busy = threading.RLock()  # one who is cancelled twice does not wait for `run`

    def run(self) -> list[Restoration]:
        with self._history.opened() as store:
            _check_branches(self._history, store, Selection(self._turn_keys))
        try:
            with self._busy:
                return [each for key in reversed(self._turn_keys) for each in self._undo(key)]
        except (AgentError, Abandoned) as error:  # as when a switch of branch has to stay
            self.put_back(error)
            raise

    def _undo(self, key: str) -> list[Restoration]:
        """A turn that was undone while it ran is stored in several parts."""
        history, restorations = self._history, []
        with history.opened() as store:
            for part, changes in _standing(store, Selection([key])):
                restoration, undone = _undo_turn(history, store, part, changes)
                restorations.append(restoration)
                if undone:
                    self._undos.append(undone)
        return restorations

    def put_back(self, cause: BaseException) -> None:
        """Raises if something stays undone. A second call only repeats that."""
        with self._busy, regardless():
            undos, self._undos = self._undos[::-1], []
            self._left_undone += _put_back(self._history, undos)
        if self._left_undone:
            raise StoppedHalfway(cause, self._left_undone) from cause


def _put_back(history: UndoHistory, undos: list[_Undone]) -> int:
    """Gives the number of those that stay undone, wholly or in part."""
    in_part = 0
    for number, undone in enumerate(undos):
        try:
            with history.opened() as store:  # anew, which clears up after a landing that failed
                restoration, _ = _restore(history, store, undone.turn, undone.changes, undone.at)
        except AgentError:  # the later turns build on this one
            return in_part + len(undos) - number
        in_part += bool(restoration.conflicts)
    return in_part


def _check_branches(history: UndoHistory, store: Store, selection: Selection) -> None:
    """Raises what undoing these turns, one after the other, would raise halfway."""
    now = history.branch()
    for turn, changes in _standing(store, selection):
        _check_branch(now, turn.branch_after, "undo")
        now = turn.branch_before if _switches_branch(changes) else now


def _check_worktrees(history: UndoHistory, selection: Selection, changes: list[Change]) -> None:
    """Raises if the named paths would part a worktree that comes or goes from git's records."""
    in_git = [each for each in changes if each.product.role == "git"]
    for product in {each.product for each in in_git if each.path.endswith("/gitdir")}:
        tied = [each for each in in_git if each.product == product]
        if 0 < len(selection.among(tied)) < len(tied):
            links = (each.path for each in tied if each.path.endswith("/.git"))
            folder = as_named(product.path[:-1], selection.top)
            paths = {folder, *(path.removesuffix("/.git") for path in links)}
            names = listed(sorted(map(history.workspace.name, paths)))
            raise AgentError(
                "A worktree comes and goes only together with git's records. "
                f"Name all of these, or no path: {names}."
            )


def _switches_branch(changes: list[Change]) -> bool:
    """Whether they change a file that holds `HEAD`."""
    paths = (each.path for each in changes if each.product.role == "git")
    heads = (path for path in paths if path.endswith(("/HEAD", "/reftable/tables.list")))
    return any(not path.endswith("/logs/HEAD") for path in heads)


def _where(history: UndoHistory, selection: Selection) -> str:
    names = [history.workspace.name(path) for path in selection.paths]
    return f" in {listed(names)}" if names else ""


def _check_branch(now: str | None, branch: str | None, verb: str) -> None:
    if None not in (branch, now) and now != branch:
        then = f"on the branch {branch}" if branch else "with HEAD detached"
        here = f"on {now}" if now else "on no branch"
        raise AgentError(
            f"That turn was made {then}, and you are {here}. Switch back to {verb} it."
        )


def _restore(
    history: UndoHistory, store: Store, turn: Turn, changes: list[Change], undone_at: int | None
) -> tuple[Restoration, _Undone | None]:
    try:
        return _land_again(history, store, turn, changes, undone_at)
    except (Conflict, OSError) as error:
        raise AgentError(f"Nothing was changed. {explain(error)}.") from error


def _land_again(
    history: UndoHistory, store: Store, turn: Turn, changes: list[Change], undone_at: int | None
) -> tuple[Restoration, _Undone | None]:
    is_redo, now = undone_at is not None, time.time_ns()
    outcome = Restoration("Redid" if is_redo else "Undid")
    with Landing(store, history.warn).prepared() as landing:
        idle = {each.path: each for each in lfs_spares.idle_spares(changes, store.contents)}
        needed = [each for each in changes if each.path not in idle]
        whole = needed if is_redo else with_whole_repositories(needed, store, turn)
        reversal = Reversal(
            history.workspace, store.contents, landing, whole, is_redo=is_redo, landed_at=turn.time
        )
        outcome.conflicts = reversal.conflicts()
        if outcome.conflicts and not reversal.achieves_something():
            return outcome, None
        outcome.restored = list(dict.fromkeys(_names(history, reversal.restored)))
        outcome.remarks = reversal.remarks()
        if turn.lost_products:
            outcome.remarks.append("Its build products were dropped to make room, so they stay.")
        moves = reversal.moves()
        if is_redo:
            products = {each.product for each in reversal.restored}
            spares = [c for c in changes if lfs_spares.is_spare(c) and c.product in products]
        else:
            spares = lfs_spares.spares_for(reversal.restored, moves)

        def record() -> None:
            store.drop(swept := swept_along(reversal.restored))
            if undone_at is None:
                store.mark(changes, -now)
                store.mark(reversal.restored, now)
                lfs_spares.keep(spares, store.contents)
                store.add_undone(turn, [*swept, *spares], now)
            else:
                store.drop(spares)
                store.mark(reversal.restored, 0)
                store.mark_redone(turn, undone_at)
            did = "redid, after an undo," if is_redo else "undid"
            store.tell(
                f"The user {did} your changes to: {listed(outcome.restored, 30) or 'folders'}."
            )
            comparison.exclude_from_running_commands(store, moves)

        history.landings += 1
        landing.land(moves, record)
    refresh_indexes(history.workspace, store, moves, history.warn)
    if is_redo:
        lfs_spares.discard(spares, store.contents)
        return outcome, None
    return outcome, _Undone(turn, now, [*reversal.as_found(), *spares])


def _names(history: UndoHistory, changes: list[Change]) -> Iterator[str]:
    for change in changes:
        if change.product.role == "git":
            yield "git's branches and index"
        elif change.product.role == "source" and change.is_of_a_file:
            yield history.workspace.name(change.path)
        elif change.product.role not in ("source", "cache"):
            yield history.workspace.name(change.product.path)
