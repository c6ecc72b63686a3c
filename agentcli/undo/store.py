"""The undo database: each turn's changes, and the tree as a comparison last saw it."""

from __future__ import annotations

import os
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from agentcli.errors import AgentError
from agentcli.storage import private_file
from agentcli.text import LARGEST_EDITABLE
from agentcli.undo.contents import Contents
from agentcli.undo.leftovers import DATABASE
from agentcli.undo.state import Change, Record, State
from agentcli.workspace.products import Product

VERSION = 2
MOST_TURNS = 100
MOST_BYTES = 3_000_000_000
# `changes.undone` is 0 while a change stands, and the time of the undo once it is undone. It is
# minus that time if the undo had to pass the change over.
TABLES = (
    "CREATE TABLE turns (id INTEGER PRIMARY KEY, key TEXT UNIQUE, time INTEGER,"
    " branch_before TEXT, branch_after TEXT, lost_products INTEGER DEFAULT 0)",
    "CREATE TABLE changes (turn INTEGER, path BLOB, before TEXT, after TEXT,"
    " role TEXT, product BLOB, bytes INTEGER, bytes_if_undone INTEGER,"
    " undone INTEGER DEFAULT 0)",
    "CREATE INDEX changes_by_turn ON changes (turn, undone)",
    "CREATE TABLE tree (path BLOB PRIMARY KEY, stamp INTEGER, state TEXT) WITHOUT ROWID",
    "CREATE TABLE news (time REAL, text TEXT)",
    "CREATE TABLE last_landing (id TEXT)",
    f"PRAGMA user_version = {VERSION}",
)
_ENCODING = sys.getfilesystemencoding()
_IS_PRODUCT = "role NOT IN ('source', 'git')"


class Turn(NamedTuple):
    id: int
    key: str
    branch_before: str | None
    branch_after: str | None
    """None outside a repository, and empty when HEAD is detached."""
    lost_products: bool
    time: int


class Store:
    """Whoever writes has to hold the root's lock, and to commit."""

    def __init__(self, project_folder: Path, top: str) -> None:
        self.folder, self.top, self.contents = project_folder, top, Contents(project_folder)
        self.db = sqlite3.connect(private_file(project_folder / DATABASE), timeout=30)
        self.db.execute("PRAGMA synchronous = EXTRA")  # or a crash could still take a commit back

    @property
    def version(self) -> int:
        version: int = self.db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            path = self.folder / DATABASE
            raise AgentError(f"{path} was written by a newer release. Upgrade to open it.")
        return version

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.db.execute(query, values)]

    def stored_path(self, path: str) -> bytes:
        """Relative to the root, which may be moved. Only a git folder can lie outside it."""
        return os.fsencode(path.removeprefix(self.top))

    def real_path(self, stored: bytes) -> str:
        path = os.fsdecode(stored)
        return path if path.startswith("/") else self.top + path

    def record(
        self, key: str, records: Sequence[Record], branches: tuple[str | None, str | None]
    ) -> None:
        if not records:
            return
        # If the user undid it while it was still running, what follows is a turn of its own.
        if (turn := self.turn(key)) and not self._has_changes(turn, "undone = 0"):
            self.db.execute("UPDATE turns SET key = key || '/' || id WHERE key = ?", (key,))
        self.db.execute(
            "INSERT INTO turns (key, time, branch_before, branch_after) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (key) DO UPDATE"
            " SET time = excluded.time, branch_after = excluded.branch_after",
            (key, time.time_ns(), *branches),
        )
        self.add_records(self._column("SELECT id FROM turns WHERE key = ?", key)[0], records)

    def _has_changes(self, turn: Turn, condition: str) -> bool:
        query = f"SELECT 1 FROM changes WHERE turn = ? AND {condition} LIMIT 1"
        return bool(self._column(query, turn.id))

    def add_records(self, turn_id: int, records: Iterable[Record], undone: int = 0) -> None:
        rows = (
            (
                turn_id,
                self.stored_path(path),
                str(before),
                str(after),
                product.role,
                self.stored_path(product.path),
                _bytes_kept(gone=before, present=after),
                _bytes_kept(gone=after, present=before),
                undone,
            )
            for path, before, after, product in records
        )
        self.db.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def turn(self, key: str) -> Turn | None:
        return next(self._turns("WHERE key = ?", key), None)

    def turns(self) -> list[Turn]:
        """Newest first, by when each last landed or was redone."""
        return list(self._turns("ORDER BY time DESC, id DESC"))

    def _turns(self, clause: str, *values: object) -> Iterator[Turn]:
        columns = "id, key, branch_before, branch_after, lost_products, time"
        query = f"SELECT {columns} FROM turns {clause}"
        return (Turn(*row) for row in self.db.execute(query, values))

    def undos(self) -> list[tuple[int, int]]:
        """The time of each undo that can be redone, newest first, and its turn."""
        query = "SELECT DISTINCT undone, turn FROM changes WHERE undone > 0 ORDER BY undone DESC"
        return self.db.execute(query).fetchall()

    def changes(self, turns: Sequence[Turn], condition: str) -> list[Change]:
        """Sorted by path, without those that came to nothing."""
        ids = ", ".join(str(turn.id) for turn in turns)
        query = (
            "SELECT rowid, path, before, after, role, product FROM changes"
            f" WHERE turn IN ({ids}) AND {condition} ORDER BY rowid"
        )
        merged: dict[bytes, Change] = {}
        for row, path, *states, role, folder in self.db.execute(query):
            before, after = map(State.parse, states)
            if not (change := merged.get(path)):
                product = Product(role, self.real_path(folder) if folder else "")
                change = merged[path] = Change(self.real_path(path), product, [before])
            elif not change.after.is_like(before) and not self._was_only_refreshed(change, before):
                change.earlier.append((change.before, change.after))
                change.states = [before]
            change.states.append(after)
            change.rows.append(row)
        found = (each for each in merged.values() if not each.came_to_nothing)
        return sorted(found, key=lambda each: each.path)

    def _was_only_refreshed(self, change: Change, found: State) -> bool:
        """Git rewrites its index whenever it looks at the files, as it does for an editor."""
        if change.product.role != "git" or not change.path.endswith("/index"):
            return False
        from agentcli.workspace.git.index import same_entries

        old, new = (self.contents.read(each, LARGEST_EDITABLE) for each in (change.after, found))
        return bool(old and new and same_entries(old, new))

    def mark(self, changes: Iterable[Change], undone: int) -> None:
        rows = ((undone, row) for change in changes for row in change.rows)
        self.db.executemany("UPDATE changes SET undone = ? WHERE rowid = ?", rows)

    def note_new_times(self, times: Mapping[str, tuple[State, int]]) -> None:
        """For files whose time alone is new: each as it was, and that time.

        Undo knows a file that it has no copy of by its time, and would take these for changed.
        """
        if not times:
            return
        stored = {self.stored_path(path): each for path, each in times.items()}
        query = "SELECT path, rowid, after FROM changes WHERE undone <= 0 ORDER BY rowid"
        rows = self.db.execute(query)
        newest = {path: (row, after) for path, row, after in rows if path in stored}
        for path, (row, text) in newest.items():
            (old, mtime), after = stored[path], State.parse(text)
            if after.is_like(old):
                text = str(after._replace(mtime=mtime))
                self.db.execute("UPDATE changes SET after = ? WHERE rowid = ?", (text, row))

    def drop(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self.db.executemany("DELETE FROM changes WHERE rowid = ?", zip(change.rows))
            change.rows.clear()

    def add_undone(self, turn: Turn, changes: Iterable[Change], undone: int) -> None:
        for each in changes:
            record = Record(each.path, each.before, each.after, each.product)
            self.add_records(turn.id, [record], undone)
            each.rows += self._column("SELECT last_insert_rowid()")

    def mark_redone(self, turn: Turn, undone: int) -> None:
        """`turn.time` gives it its place among the other turns."""
        self.db.execute("UPDATE turns SET time = ? WHERE id = ?", (turn.time, turn.id))
        self.db.execute("UPDATE changes SET undone = 0 WHERE undone = ?", (-undone,))

    def tree_stamps(self) -> dict[str, int]:
        """Each path that a comparison last saw, with a number that any change to it changes."""
        top = self.top
        rows = self.db.execute("SELECT path, stamp FROM tree")
        return {top + path.decode(_ENCODING, "surrogateescape"): stamp for path, stamp in rows}

    def tree_state(self, path: str) -> State:
        query = "SELECT state FROM tree WHERE path = ?"
        return State.parse(self._column(query, self.stored_path(path))[0])

    def set_tree_state(self, path: str, state: State, stamp: int = 0) -> None:
        stored = self.stored_path(path)
        if state.kind == "absent":
            self.db.execute("DELETE FROM tree WHERE path = ?", (stored,))
        else:
            self.db.execute("REPLACE INTO tree VALUES (?, ?, ?)", (stored, stamp, str(state)))

    def tell(self, news: str) -> None:
        self.db.execute("INSERT INTO news VALUES (?, ?)", (time.time(), news))

    def news(self, since: float) -> list[str]:
        return self._column("SELECT text FROM news WHERE time > ? ORDER BY time", since)

    def note_landing(self, landing_id: str) -> None:
        self.db.execute("REPLACE INTO last_landing (rowid, id) VALUES (1, ?)", (landing_id,))

    def has_landed(self, landing_id: str) -> bool:
        return landing_id in self._column("SELECT id FROM last_landing")

    def make_room(self) -> None:
        """Past either bound, drops build products first, then the oldest turns."""
        older = self.turns()[1:][::-1]  # the newest stays, and does not count, whatever its size
        excess = self._bytes(f"turn IN ({', '.join(str(turn.id) for turn in older)})") - MOST_BYTES
        if len(older) < MOST_TURNS and excess <= 0:
            return
        with self.db:
            if len(older) >= MOST_TURNS:
                older.sort(key=lambda turn: self._has_changes(turn, "role != 'cache'"))
                while len(older) >= MOST_TURNS * 9 // 10:  # so that this is not done every turn
                    excess -= self._forget(older.pop(0))
            for forget in (self._forget_products, self._forget):
                for turn in older:
                    if excess > 0:
                        excess -= forget(turn)
            self.db.execute("DELETE FROM news WHERE rowid < (SELECT max(rowid) - 1000 FROM news)")
        self.drop_unused_contents()

    def drop_unused_contents(self) -> None:
        self.contents.keep_only(self._keys_in_use())

    def _bytes(self, condition: str) -> int:
        size = "CASE WHEN undone > 0 THEN bytes_if_undone ELSE bytes END"
        return int(self._column(f"SELECT total({size}) FROM changes WHERE {condition}")[0])

    def _forget_products(self, turn: Turn) -> int:
        freed = self._bytes(rows := f"turn = {turn.id} AND {_IS_PRODUCT}")
        if self.db.execute(f"DELETE FROM changes WHERE {rows}").rowcount:
            self.db.execute("UPDATE turns SET lost_products = 1 WHERE id = ?", (turn.id,))
        return freed

    def _forget(self, turn: Turn) -> int:
        freed = self._bytes(f"turn = {turn.id}")
        self.db.execute("DELETE FROM changes WHERE turn = ?", (turn.id,))
        self.db.execute("DELETE FROM turns WHERE id = ?", (turn.id,))
        return freed

    def _keys_in_use(self) -> set[str]:
        states = self._column(
            "SELECT before FROM changes UNION ALL SELECT after FROM changes"
            " UNION ALL SELECT state FROM tree"
        )
        return {State.parse(each).key for each in states}


def _bytes_kept(gone: State, present: State) -> int:
    """A file that is moved in and out of the store takes no room there while it is in the root."""
    return (gone.size if gone.key else 0) + (present.size if present.is_hashed else 0)
