"""The undo database: file contents by hash, each turn's changes, and the tree as last seen."""

from __future__ import annotations

import os
import sqlite3
import stat
import time
from dataclasses import dataclass, field
from pathlib import Path

from agentcli.errors import AgentError
from agentcli.storage import digest, private_file, read_regular

VERSION = 1
MOST_TURNS = 100
MOST_BYTES = 3_000_000_000
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS blobs (hash TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS tree (path BLOB PRIMARY KEY, stamp INTEGER, state TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS turns (id INTEGER PRIMARY KEY, key TEXT UNIQUE, undone INTEGER);
CREATE TABLE IF NOT EXISTS changes (turn INTEGER, path BLOB, before TEXT, after TEXT);
CREATE INDEX IF NOT EXISTS changes_by_turn ON changes (turn);
CREATE TABLE IF NOT EXISTS news (time REAL, text TEXT);
PRAGMA user_version = {VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class State:
    kind: str
    """absent, file, link, folder, generated (a folder that is not covered) or special."""
    mode: int = 0
    content: str = ""
    """A hash; or, after a `?`, the size and time of a file of which there is no copy."""
    shared_inode: int = field(default=0, compare=False)
    """Set for a file that has hard links."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.mode:o}:{self.shared_inode}:{self.content}"

    @classmethod
    def parse(cls, text: str) -> State:
        kind, mode, inode, content = text.split(":")
        return cls(kind, int(mode, 8), content, int(inode))

    @property
    def is_uncopied(self) -> bool:
        return self.content.startswith("?") or self.kind in ("generated", "special")


ABSENT = State("absent")


@dataclass
class Change:
    path: str
    states: list[State]
    """From before the turn's first change to this path, to after its last."""
    interleaved: bool = False
    """Someone else changed it between two of the turn's changes; `states` starts after that."""

    @property
    def is_shown(self) -> bool:
        return bool({self.states[0].kind, self.states[-1].kind} & {"file", "link"})


def matters(before: State, after: State) -> bool:
    """False where only a cache or a build folder came or went."""
    return bool({before.kind, after.kind} - {"absent", "generated"})


def observe(path: str, status: os.stat_result, most: int) -> tuple[State, bytes | None]:
    """A path's state, and its content if that is at most `most` bytes and readable."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return State("folder", mode), None
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(path))
        return State("link", 0, digest(target)), target
    if not stat.S_ISREG(status.st_mode):
        return State("special"), None
    try:
        if status.st_size <= most:
            data = read_regular(path, most)
            return State("file", mode, digest(data), status.st_ino * (status.st_nlink > 1)), data
    except OSError:
        pass
    return State("file", mode, f"?{status.st_size}-{status.st_mtime_ns}"), None


class Copies:
    def __init__(self, folder: Path) -> None:
        self.path = private_file(folder / "undo.sqlite")
        self.db = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
        version = self._one("PRAGMA user_version")
        if version == 0:
            self.db.executescript(_SCHEMA)
        elif version != VERSION:
            raise AgentError(f"{self.path} was written by a newer release. Upgrade to open it.")

    def _one(self, query: str, *values: object) -> int | None:
        row = self.db.execute(query, values).fetchone()
        return None if row is None else row[0]

    def keep(self, state: State, data: bytes | None) -> State:
        if data is not None:
            self.db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (state.content, data))
        return state

    def content(self, state: State) -> bytes | None:
        """None if the copy is missing or damaged."""
        row = self.db.execute("SELECT data FROM blobs WHERE hash = ?", (state.content,)).fetchone()
        return row[0] if row and digest(row[0]) == state.content else None

    def record(self, turn_key: str, changes: list[tuple[str, State, State]]) -> None:
        rows = [(os.fsencode(path), str(before), str(after)) for path, before, after in changes]
        if not rows:
            return
        self._forget("undone AND key = ?", turn_key)  # the user undid it while it was still running
        self.db.execute("INSERT OR IGNORE INTO turns (key, undone) VALUES (?, 0)", (turn_key,))
        turn = self.turn_of(turn_key)
        self.db.executemany("INSERT INTO changes VALUES (?, ?, ?, ?)", [(turn, *r) for r in rows])

    def turn_of(self, key: str) -> int | None:
        return self._one("SELECT id FROM turns WHERE key = ? AND NOT undone", key)

    def turns(self, *, undone: bool) -> list[int]:
        """In the order in which to undo them, or to redo them."""
        query = "SELECT id FROM turns WHERE (undone > 0) = ? ORDER BY undone DESC, id DESC"
        return [turn for (turn,) in self.db.execute(query, (undone,))]

    def changes(self, turn: int) -> list[Change]:
        merged: dict[str, Change] = {}
        query = "SELECT path, before, after FROM changes WHERE turn = ? ORDER BY rowid"
        for raw, *states in self.db.execute(query, (turn,)):
            path, (before, after) = os.fsdecode(raw), map(State.parse, states)
            earlier = merged.get(path)
            if earlier and earlier.states[-1] == before:
                earlier.states.append(after)
            else:
                merged[path] = Change(path, [before, after], interleaved=earlier is not None)
        return [each for _, each in sorted(merged.items()) if each.states[0] != each.states[-1]]

    def mark(self, turn: int, *, undone: bool, news: str) -> None:
        order = time.time_ns() if undone else 0
        self.db.execute("UPDATE turns SET undone = ? WHERE id = ?", (order, turn))
        self.db.execute("INSERT INTO news VALUES (?, ?)", (time.time(), news))

    def news(self, since: float) -> list[str]:
        query = "SELECT text FROM news WHERE time > ? ORDER BY time"
        return [text for (text,) in self.db.execute(query, (since,))]

    def forget_undone(self) -> None:
        """After a new change, they can no longer be redone."""
        self._forget("undone")

    def _forget(self, condition: str, *values: object) -> None:
        turns = f"FROM turns WHERE {condition}"
        self.db.execute(f"DELETE FROM changes WHERE turn IN (SELECT id {turns})", values)
        self.db.execute(f"DELETE {turns}", values)

    def prune(self) -> None:
        """Drops the oldest turns past either bound, and the contents that nothing refers to."""
        turns = self.turns(undone=False)
        keep = min(len(turns), MOST_TURNS)
        while len(turns) > keep or self.path.stat().st_size > MOST_BYTES:
            keep = max(keep * 9 // 10, 1)
            with self.db:
                self._forget(f"id < {min(turns[:keep], default=0)}")
                self.db.execute(
                    "DELETE FROM news WHERE rowid < (SELECT max(rowid) - 1000 FROM news)"
                )
                self.db.execute(
                    "DELETE FROM blobs WHERE hash NOT IN ("
                    "SELECT substr(state, -64) FROM tree UNION "
                    "SELECT substr(before, -64) FROM changes UNION "
                    "SELECT substr(after, -64) FROM changes)"
                )
            if len(turns := turns[:keep]) <= 1:
                return
