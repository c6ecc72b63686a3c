"""Brings the undo database to today's version, in one transaction."""

from __future__ import annotations

import io
import json
import os
import time
from typing import cast

from agentcli.undo.comparison import leave_marker
from agentcli.undo.leftovers import MARKER_OF_VERSION_1
from agentcli.undo.state import Kind, Record, State, with_renames_paired
from agentcli.undo.store import TABLES, VERSION, Store
from agentcli.workspace.products import SOURCE, Product

_CACHES_OF_VERSION_1 = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")


def bring_up_to_date(store: Store) -> None:
    """The caller holds the root's lock."""
    if (version := store.version) != VERSION:
        _make_tables(store, version)
    _take_over_an_unfinished_command(store)


def _make_tables(store: Store, version: int) -> None:
    db = store.db
    with db:
        db.execute("BEGIN IMMEDIATE")
        if version == 1:
            db.execute("DROP INDEX changes_by_turn")
            for table in ("blobs", "turns", "changes", "tree", "news"):
                db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
        for statement in TABLES:
            db.execute(statement)
        if version == 1:
            _from_version_1(store)
            store.contents.sync_new_copies()
    store.contents.note_recorded()


def _from_version_1(store: Store) -> None:
    db, sizes = store.db, {}
    for (data,) in db.execute("SELECT data FROM old_blobs"):
        sizes[store.contents.keep(io.BytesIO(data))] = len(data)
    for turn, key, undone in db.execute("SELECT * FROM old_turns").fetchall():
        db.execute("INSERT INTO turns (id, key, time) VALUES (?, ?, ?)", (turn, key, turn))
        query = "SELECT path, before, after FROM old_changes WHERE turn = ? ORDER BY rowid"
        records = [_record(store, sizes, *row) for row in db.execute(query, (turn,))]
        store.add_records(turn, with_renames_paired(records), undone)
    tree = db.execute("SELECT path, state FROM old_tree").fetchall()
    rows = ((path, str(_state(state, sizes))) for path, state in tree)
    db.executemany("INSERT INTO tree VALUES (?, 0, ?)", rows)
    db.execute("INSERT INTO news SELECT * FROM old_news")
    for table in ("blobs", "turns", "changes", "tree", "news"):
        db.execute(f"DROP TABLE old_{table}")


def _record(store: Store, sizes: dict[str, int], stored: bytes, old: str, new: str) -> Record:
    path, before, after = store.real_path(stored), _state(old, sizes), _state(new, sizes)
    if after.kind == "file" and not after.key:
        after = after.to_be_moved()
    product = SOURCE
    if "uncovered" in (before.kind, after.kind):
        is_cache = os.path.basename(path) in _CACHES_OF_VERSION_1
        product = Product("cache" if is_cache else "dependency", path + "/")
    return Record(path, before, after, product)


def _state(text: str, sizes: dict[str, int]) -> State:
    """`kind:mode:inode:content`, whose content is a hash, or `?size-mtime` if it has no copy."""
    old_kind, octal_mode, inode, content = text.split(":")
    kind = cast(Kind, "uncovered" if old_kind == "generated" else old_kind)
    mode = int(octal_mode, 8) & (0o1777 if kind == "folder" else 0o7777)
    if content.startswith("?"):
        size, _, mtime = content[1:].partition("-")
        return State(kind, mode, "", int(size), int(mtime))
    return State(kind, mode, content, sizes.get(content, 0), shared_inode=int(inode))


def _take_over_an_unfinished_command(store: Store) -> None:
    """Version 1 kept `command.json` while a command ran, and touched it twice a second."""
    old = store.folder / MARKER_OF_VERSION_1
    if old.exists():
        ended = min(old.stat().st_mtime + 1, time.time())
        marker = leave_marker(store.folder, json.loads(old.read_bytes())["turn"], branch=None)
        os.utime(marker, (ended, ended))
        marker.rename(marker.with_stem("0"))  # when it began is not known
        old.unlink()
