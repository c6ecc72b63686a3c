"""Finds what a command changed where it has no draft, by comparing the tree with a copy.

While such a command runs, a marker in `running/` names its turn, and its agent holds a lock on it.
The marker's time says how long the command was known to be running.
"""

from __future__ import annotations

import fcntl
import json
import math
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentcli.storage import make_private, write_private
from agentcli.threads import stop_if_abandoned
from agentcli.undo.leftovers import MARKERS
from agentcli.undo.moved_in import files_moved_in, without
from agentcli.undo.plan import Move
from agentcli.undo.state import ABSENT, Record, State, with_renames_paired
from agentcli.undo.store import Store
from agentcli.workspace import Workspace
from agentcli.workspace.files import Cursor, Status, is_folder, is_settled, parent_of, stamp_of
from agentcli.workspace.products import Products

LARGEST_COPY, MOST_COPIED = 250_000_000, 2_000_000_000
_LOOK_AGAIN, _STAMP_OF_UNCOVERED = 0, 1


class Command(NamedTuple):
    marker: Path
    turn: str
    branch: str | None
    until: float
    """When its agent was lost. Infinite while it runs."""


def leave_marker(project_folder: Path, turn: str, branch: str | None) -> Path:
    marker = make_private(project_folder / MARKERS) / f"{time.time_ns()}.json"
    write_private(marker, json.dumps({"turn": turn, "branch": branch}).encode(), sync=False)
    return marker


def marked_commands(project_folder: Path) -> Iterator[Command]:
    """Oldest first."""
    for marker in sorted((project_folder / MARKERS).glob("*.json")):
        with marker.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                until = os.fstat(file.fileno()).st_mtime
            except BlockingIOError:
                until = math.inf
            try:
                saved = json.load(file)
            except ValueError:  # left empty by a loss of power
                saved = {"turn": marker.stem, "branch": None}
        yield Command(marker, saved["turn"], saved["branch"], until)


def exclude_from_running_commands(store: Store, moves: Iterable[Move]) -> None:
    """What lands beside a running command is not that command's doing."""
    if not any(marked_commands(store.folder)):
        return
    for move in moves:
        if move.path.startswith(store.top) and "/.git/" not in f"{move.path}/":
            store.set_tree_state(move.path, move.after, _LOOK_AGAIN)


class Comparison:
    """One pass, which brings the store's copy of the tree up to date. The caller commits."""

    def __init__(self, workspace: Workspace, store: Store, command: Command | None) -> None:
        """`command` is the one that has been running since the last pass, if any."""
        self._workspace, self._store, self._command = workspace, store, command
        self._products = Products(workspace.top, workspace.tree)
        self._unseen = store.tree_stamps()
        """What the last pass saw, less what this one has met so far."""
        self._uncovered: set[str] = set()
        self._room = MOST_COPIED
        self._records: list[Record] = []
        self._new_times: dict[str, tuple[State, int]] = {}
        self.moved_in: list[str] = []
        """The files that the command brought from elsewhere, which undo is to leave alone."""
        self.outdated_bytes = 0
        """Of the copies of files that have changed since, which no turn may need."""

    def run(self, progress: Callable[[str], object]) -> list[Record]:
        """What the command changed."""
        # The project's own folders come first, so that they get the room for copies.
        own, built = [self._workspace.top], list[str]()
        entries, reported = 0, time.monotonic()
        with Cursor() as cursor:
            while own or built:
                stop_if_abandoned()
                statuses = _statuses_in(folder := (own or built).pop(), cursor)
                for inner in self._compare_folder(folder, statuses, cursor):
                    (own if self._products.of(inner).role == "source" else built).append(inner)
                entries += len(statuses)
                if time.monotonic() - reported > 0.3:
                    reported = time.monotonic()
                    progress(f"copying files for undo: {entries:,}")
        self._note_what_has_gone()
        self._store.note_new_times(self._new_times)
        if not self._command:
            return []
        self.moved_in = files_moved_in(self._records, self._command.marker)
        return with_renames_paired(without(self._records, self.moved_in))

    def _compare_folder(
        self, folder: str, statuses: dict[str, Status], cursor: Cursor
    ) -> list[str]:
        """Gives the folders to go on with. This loop is what a large tree's time goes on."""
        inner = []
        for name, status in statuses.items():
            path, stamp, fits = folder + name, hash(stamp_of(status)), False
            if not stat.S_ISDIR(status.st_mode):
                if fits := status.st_size <= LARGEST_COPY and status.st_size <= self._room:
                    self._room -= status.st_size
            elif self._covers(path, cursor):
                inner.append(path + "/")
            else:
                self._uncovered.add(path)
                stamp = _STAMP_OF_UNCOVERED
            if (old_stamp := self._unseen.pop(path, None)) != stamp:
                old = ABSENT if old_stamp is None else self._store.tree_state(path)
                self._note_change(path, old, status, stamp, cursor, fits=fits)
        return inner

    def _covers(self, folder: str, cursor: Cursor) -> bool:
        if self._workspace.access.is_ours(folder + "/"):
            return False
        around, name = cursor.at(folder)
        if not os.access(name, os.R_OK | os.X_OK, dir_fd=around):
            return False
        if not self._command:
            return self._products.of(folder + "/").role in ("source", "build")
        # What was covered stays so, whatever the command did to .gitignore.
        if (stamp := self._unseen.get(folder)) == _LOOK_AGAIN:
            return self._store.tree_state(folder).kind != "uncovered"
        return stamp != _STAMP_OF_UNCOVERED

    def _note_change(
        self, path: str, old: State, status: Status, stamp: int, cursor: Cursor, *, fits: bool
    ) -> None:
        new, is_final = State.of(status), is_settled(status)
        if path in self._uncovered:
            new = State("uncovered")
        elif new.has_content and fits and self._is_worth_a_copy(path):
            try:
                new = self._store.contents.keep_copy(cursor, path, status)
            except (FileNotFoundError, PermissionError):
                is_final = False
        elif new.has_content and fits:
            is_final = False  # its folder may be one to copy by the next pass
        self._store.set_tree_state(path, new, stamp if is_final else _LOOK_AGAIN)
        if new.is_like(old) and new.mtime != old.mtime:
            self._new_times[path] = old, new.mtime
        if not self._command:
            self.outdated_bytes += old.size if old.is_hashed else 0
        elif not new.is_like(old) and not self._is_the_users(status, old):
            self._record(path, old, new.to_be_moved() if new.has_content and not new.key else new)

    def _note_what_has_gone(self) -> None:
        uncovered = tuple(path + "/" for path in self._uncovered)
        for path in self._unseen:
            old = self._store.tree_state(path)
            self._store.set_tree_state(path, ABSENT)
            if not self._command:
                self.outdated_bytes += old.size if old.is_hashed else 0
            elif not path.startswith(uncovered):
                self._record(path, old, ABSENT)

    def _is_worth_a_copy(self, path: str) -> bool:
        return self._products.of(parent_of(path)).role in ("source", "build")

    def _is_the_users(self, status: Status, old: State) -> bool:
        """Whether it changed after a crash. A folder's time tells only of what is in it."""
        assert self._command
        is_new_folder = is_folder(status) and old.kind != "folder"
        return status.st_ctime > self._command.until and not is_new_folder

    def _record(self, path: str, before: State, after: State) -> None:
        is_a_folder = bool({before.kind, after.kind} & {"folder", "uncovered"})
        product = self._products.of(path + "/" if is_a_folder else path)
        self._records.append(Record(path, before, after, product))


def _statuses_in(folder: str, cursor: Cursor) -> dict[str, Status]:
    """Without `.git`, and without what is removed while we look."""
    statuses = {}
    with suppress(FileNotFoundError, NotADirectoryError):
        for entry in cursor.entries(folder):
            try:
                statuses[entry.name] = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
    statuses.pop(".git", None)
    return statuses
