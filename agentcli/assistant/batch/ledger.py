"""What a queued batch keeps between its rounds, on disk, so that memory stays flat.

An item is `ready` to take its next step, `wants` a reply, is `sent`, or is held back by the budget.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from agentcli.errors import UsageError
from agentcli.events import Json
from agentcli.storage import private_file

VERSION = 1
_TABLES = f"""
BEGIN;
CREATE TABLE items (
    key TEXT PRIMARY KEY, item TEXT, state TEXT, paused TEXT, results TEXT DEFAULT '{{}}',
    request BLOB, digest TEXT, estimate REAL, attempts INTEGER DEFAULT 0,
    custom_id TEXT, batch TEXT
);
CREATE INDEX by_state ON items (state);
CREATE INDEX by_custom_id ON items (custom_id);
CREATE TABLE submission (newest_before TEXT);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Queued(NamedTuple):
    key: str
    item: str
    paused: Json | None
    """Its conversation so far."""
    results: dict[str, Json]
    """What the API has answered to its present step, by each request's digest."""


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path, self._db = path, sqlite3.connect(private_file(path), isolation_level=None)
        # A loss of power then takes back the newest steps at most, and no step waits for the disk.
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")  # so that it works on NFS too
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        if (version := self._one("PRAGMA user_version")) == 0:
            self._db.executescript(_TABLES)
        elif version != VERSION:
            raise UsageError(f"{path} was written by a newer release. Upgrade to open it.")
        self._db.execute("CREATE TEMP TABLE this_run (key TEXT PRIMARY KEY) WITHOUT ROWID")
        self._db.execute("UPDATE items SET state = 'wants' WHERE state = 'held'")

    def close(self) -> None:
        is_empty = not self._one("SELECT count(*) FROM items")
        self._db.close()
        if is_empty:
            self._path.unlink()

    def _one(self, query: str, *values: object) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row and row[0]

    def add(self, keyed_items: list[tuple[str, str]]) -> int:
        """An item of an earlier run goes on from where it was. Gives how many are not repeats."""
        self._db.execute("BEGIN")
        self._db.executemany(
            "INSERT OR IGNORE INTO items (key, item, state) VALUES (?, ?, 'ready')", keyed_items
        )
        keys = ((key,) for key, _ in keyed_items)
        added = self._db.executemany("INSERT OR IGNORE INTO this_run VALUES (?)", keys).rowcount
        self._db.execute("COMMIT")
        return added

    def _in_state(self, state: str, columns: str) -> Iterator[Any]:
        """One at a time, since the caller changes the table meanwhile."""
        query = (
            f"SELECT items.rowid, {columns} FROM items WHERE state = ? AND items.rowid > ?"
            " AND key IN this_run ORDER BY items.rowid LIMIT 1"
        )
        after = 0
        while row := self._db.execute(query, (state, after)).fetchone():
            after, *values = row
            yield values

    def ready(self) -> Iterator[Queued]:
        for key, item, paused, results in self._in_state("ready", "key, item, paused, results"):
            yield Queued(key, item, paused and json.loads(paused), json.loads(results))

    def pause(self, queued: Queued, request: bytes, digest: str, estimate: float) -> None:
        self._db.execute(
            "UPDATE items SET state = 'wants', paused = ?, results = ?, request = ?, digest = ?,"
            " estimate = ?, attempts = 0 WHERE key = ?",
            (
                json.dumps(queued.paused),
                json.dumps(queued.results),
                request,
                digest,
                estimate,
                queued.key,
            ),
        )

    def restart(self, key: str, paused: Json) -> None:
        query = "UPDATE items SET state = 'ready', paused = ?, results = '{}' WHERE key = ?"
        self._db.execute(query, (json.dumps(paused), key))

    def finish(self, key: str) -> None:
        self._db.execute("DELETE FROM items WHERE key = ?", (key,))

    def finish_those(self, has_succeeded: Callable[[str], bool]) -> None:
        """A kill may have come between an item's result and `finish`."""
        rows = self._db.execute("SELECT key, item FROM items WHERE state != 'sent'")
        for key in [key for key, item in rows if has_succeeded(item)]:
            self.finish(key)

    def wanting(self) -> Iterator[tuple[str, int, float]]:
        """Each item's key, the size of its request, and what that will probably cost."""
        return self._in_state("wants", "key, length(request), estimate")

    def hold_back(self) -> Iterator[str]:
        """The items that still want a reply. They stay as they are for a later run."""
        for key, item in self._in_state("wants", "key, item"):
            self._db.execute("UPDATE items SET state = 'held' WHERE key = ?", (key,))
            yield item

    def begin_submission(self, keys: list[str], newest_batch: str) -> None:
        """Noted first, so that a later run can find the batch if this one never learns its id."""
        self._db.execute("BEGIN")
        self._db.executemany(
            "UPDATE items SET state = 'sent', batch = NULL, custom_id = ? WHERE key = ?",
            ((os.urandom(12).hex(), key) for key in keys),
        )
        self._db.execute("INSERT INTO submission VALUES (?)", (newest_batch,))
        self._db.execute("COMMIT")
        self._db.execute("PRAGMA wal_checkpoint")  # on the disk before anything is paid for

    def open_submission(self) -> tuple[str, int] | None:
        """The batch that was the newest before it, and how many requests it has."""
        newest_before = self._one("SELECT newest_before FROM submission")
        size = self._one("SELECT count(*) FROM items WHERE state = 'sent' AND batch IS NULL")
        return None if newest_before is None else (newest_before, size)

    def requests_to_submit(self) -> Iterator[tuple[str, bytes]]:
        query = "SELECT custom_id, request FROM items WHERE state = 'sent' AND batch IS NULL"
        return self._db.execute(query)

    def end_submission(self, batch_id: str | None) -> None:
        """With no id, its requests want to be sent again."""
        self._db.execute("BEGIN")
        self._db.execute(
            "UPDATE items SET batch = ?, state = ? WHERE state = 'sent' AND batch IS NULL",
            (batch_id, "sent" if batch_id else "wants"),
        )
        self._db.execute("DELETE FROM submission")
        self._db.execute("COMMIT")

    def batches(self) -> list[str]:
        query = "SELECT DISTINCT batch FROM items WHERE state = 'sent' AND batch IS NOT NULL"
        return [batch for (batch,) in self._db.execute(query)]

    def estimate_of_sent(self) -> float:
        return float(self._one("SELECT total(estimate) FROM items WHERE state = 'sent'"))

    def attempts_of(self, custom_id: str) -> int | None:
        """How often it has failed before. None if no item waits for this request."""
        query = "SELECT attempts FROM items WHERE custom_id = ? AND state = 'sent'"
        attempts: int | None = self._one(query, custom_id)
        return attempts

    def answer(self, custom_id: str, result: Json) -> None:
        self._db.execute(
            "UPDATE items SET state = 'ready', request = NULL,"
            " results = json_set(results, '$.\"' || digest || '\"', json(?)) WHERE custom_id = ?",
            (json.dumps(result), custom_id),
        )

    def send_again(self, custom_id: str) -> None:
        query = "UPDATE items SET state = 'wants', attempts = attempts + 1 WHERE custom_id = ?"
        self._db.execute(query, (custom_id,))

    def unanswered_in(self, batch_id: str) -> list[str]:
        query = "SELECT custom_id FROM items WHERE state = 'sent' AND batch = ?"
        return [custom_id for (custom_id,) in self._db.execute(query, (batch_id,))]
