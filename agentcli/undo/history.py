"""A root's undo history: the one way by which its files are changed, and the record of that."""

from __future__ import annotations

import asyncio
import fcntl
import math
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from agentcli.config.locations import make_project_folder, project_folder
from agentcli.errors import AgentError, ToolError, explain
from agentcli.storage import private_file
from agentcli.text import listed
from agentcli.threads import regardless, stop_if_abandoned, to_its_end
from agentcli.undo import comparison, editing, migration
from agentcli.undo.comparison import Command, Comparison
from agentcli.undo.guardian import guarded
from agentcli.undo.landing import Conflict, Landing
from agentcli.undo.leftovers import WARNINGS, WORK_FOLDER
from agentcli.undo.new_submodules import in_new_submodules
from agentcli.undo.proposal import Proposal, moves_for
from agentcli.undo.refreshing import refresh_indexes
from agentcli.undo.state import Record, State
from agentcli.undo.store import Store
from agentcli.workspace import Place, Workspace
from agentcli.workspace.files import Cursor
from agentcli.workspace.git.repository import Repository

if TYPE_CHECKING:
    from agentcli.undo.drafted import Drafted
    from agentcli.undo.gate import Review

Report = Callable[[str], None]
_HEARTBEAT = 0.5
_MOST_OUTDATED_BYTES = 20_000_000


class UndoHistory:
    def __init__(
        self, workspace: Workspace, warn: Report, on_change: Callable[[str], object] = len
    ) -> None:
        """`on_change` is told the turn of each landing."""
        self.workspace, self.warn, self._on_change = workspace, warn, on_change
        self.landings = 0
        """How often this process may have changed the root, caches aside."""

    @contextmanager
    def opened(self) -> Iterator[Store]:
        """One process at a time, and only once what a killed one left has been put in order."""
        with ExitStack() as stack:
            try:
                folder = make_project_folder(self.workspace.root)
                lock = stack.enter_context(private_file(folder / "lock").open("wb"))
                _wait_for_lock(lock.fileno())
                store = Store(folder, self.workspace.top)
                stack.enter_context(closing(store.db))
                migration.bring_up_to_date(store)
                self._recover(store)
            except (sqlite3.Error, OSError) as error:
                raise self._failure(error) from error
            try:
                yield store
            except sqlite3.Error as error:
                raise self._failure(error) from error

    def _failure(self, error: Exception) -> AgentError:
        folder = project_folder(self.workspace.root)
        return AgentError(f"Cannot use the undo history in {folder}: {explain(error)}.")

    def recover(self) -> None:
        with self.opened():
            pass

    def _recover(self, store: Store) -> None:
        if (unheard := store.folder / WARNINGS).exists():
            warnings = unheard.read_text(errors="replace").splitlines()
            unheard.unlink()
            for warning in warnings:
                self.warn(warning)
        if (store.folder / WORK_FOLDER).exists():
            Landing(store, self.warn).recover()
        for command in list(comparison.marked_commands(store.folder)):
            if command.until != math.inf:
                self._compare(store, command)
                command.marker.unlink()

    def branch(self) -> str | None:
        """None outside a repository, and empty when HEAD is detached."""
        repository = Repository.around(self.workspace.root)
        return (repository.branch() or "") if repository else None

    def land(
        self, turn: str, proposals: Sequence[Proposal], touched: Mapping[str, int] | None = None
    ) -> None:
        """All of them, or none: a `Conflict` names the file that stood in the way."""
        with self.opened() as store, Landing(store, self.warn).prepared() as landing:
            if not store.turn(turn):
                store.make_room()
            moves, branch = moves_for(proposals, landing, store.contents), self.branch()
            lasting = in_new_submodules(proposals)
            records = [
                Record(move.path, move.before, move.after, proposal.product)
                for move, proposal in zip(moves, proposals, strict=True)
                if proposal.is_undoable and proposal.path not in lasting
            ]

            def record() -> None:
                store.record(turn, records, (branch, self.branch()))
                comparison.exclude_from_running_commands(store, moves)

            self._on_change(turn)
            self.landings += any(each.product.role != "cache" for each in proposals)
            landing.land(moves, record)
            _set_times(store, touched or {})  # first, since git's index notes the times
            refresh_indexes(self.workspace, store, moves, self.warn)

    def review(self, drafted: Drafted) -> Review:
        """What may land of a command's changes."""
        from agentcli.undo.gate import review

        return review(self.workspace, drafted)

    def touch(self, times: Mapping[str, int]) -> None:
        if times:
            with self.opened() as store:
                _set_times(store, times)

    def write(self, turn: str, place: Place, expected: bytes | None, data: bytes) -> None:
        """Lands an edit. `expected` is what the file has to hold still, or None for no file."""
        try:
            self.land(turn, editing.proposals_for(self.workspace, place, expected, data))
        except Conflict as conflict:
            name = self.workspace.name(conflict.path)
            raise ToolError(f"{place.name} was not written. {name}: {conflict.reason}.") from None

    @asynccontextmanager
    async def watching(self, turn: str, progress: Report) -> AsyncIterator[list[str]]:
        """Records what changes while the body runs. Gives a list for notes on what undo lacks."""
        soon = asyncio.get_running_loop().call_soon_threadsafe
        notes: list[str] = []
        with ExitStack() as stack:
            command = await to_its_end(
                lambda: self._begin(turn, stack, lambda t: soon(progress, t))
            )
            heartbeat = asyncio.create_task(_keep_touching(command.marker))
            try:
                yield notes
            finally:
                heartbeat.cancel()
                notes += await to_its_end(lambda: self._end(command))

    def _begin(self, turn: str, stack: ExitStack, progress: Callable[[str], object]) -> Command:
        with self.opened() as store:
            if not store.turn(turn):
                store.make_room()
            self._compare(store, next(comparison.marked_commands(store.folder), None), progress)
            marker = comparison.leave_marker(store.folder, turn, branch := self.branch())
            fcntl.flock(stack.enter_context(marker.open("rb")), fcntl.LOCK_EX)
            stack.enter_context(guarded(self.workspace.root, marker))
        return Command(marker, turn, branch, math.inf)

    def _end(self, command: Command) -> list[str]:
        with regardless(), self.opened() as store:
            records, moved_in = self._compare(store, command)
            command.marker.unlink(missing_ok=True)
        self._on_change(command.turn)
        self.landings += any(each.product.role != "cache" for each in records)
        lost = [r.path for r in records if r.before.lacks_a_copy and r.product.role != "cache"]
        paths_by_note = {
            "Undo has no copy of these, which the command changed": lost,
            "Undo will leave these, which the command moved in from elsewhere": moved_in,
        }
        return [
            f"{note}: {listed(sorted(map(self.workspace.name, paths)))}."
            for note, paths in paths_by_note.items()
            if paths
        ]

    def _compare(
        self, store: Store, command: Command | None, progress: Callable[[str], object] = len
    ) -> tuple[list[Record], list[str]]:
        """What it recorded, and the files that were moved in."""
        with store.db:
            records = (walk := Comparison(self.workspace, store, command)).run(progress)
            store.contents.sync_new_copies()
            if command:
                store.record(command.turn, records, (command.branch, self.branch()))
        store.contents.note_recorded()
        if walk.outdated_bytes > _MOST_OUTDATED_BYTES:
            store.drop_unused_contents()
        return records, walk.moved_in

    def changed_paths(self, turn_key: str, *, new: bool = True) -> list[str]:
        """The project's own files, without build products and git's; and maybe without new ones."""
        with self.opened() as store:
            turn = store.turn(turn_key)
            changes = store.changes([turn], "undone = 0 AND role = 'source'") if turn else []
        files = (each for each in changes if each.before.has_content or (new and each.is_of_a_file))
        return [self.workspace.name(each.path) for each in files]

    def news(self, since: float) -> list[str]:
        """What the user has undone and redone, for the model."""
        with self.opened() as store:
            return store.news(since)


def _set_times(store: Store, times: Mapping[str, int]) -> None:
    """The time alone is no loss, so a failure is passed over."""
    changed = {}
    with Cursor() as cursor:
        for path, mtime in times.items():
            with suppress(OSError):
                old = State.of(cursor.status(path))
                cursor.set_time(path, mtime)
                changed[path] = old, State.of(cursor.status(path)).mtime  # it may be rounded
    with suppress(sqlite3.Error), store.db:
        store.note_new_times(changed)


def _wait_for_lock(descriptor: int) -> None:
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            stop_if_abandoned()
            time.sleep(0.01)


async def _keep_touching(marker: Path) -> None:
    """In case the guardian is lost together with the agent."""
    while True:
        await asyncio.sleep(_HEARTBEAT)
        with suppress(FileNotFoundError):  # the root was moved, and its history with it
            os.utime(marker)
