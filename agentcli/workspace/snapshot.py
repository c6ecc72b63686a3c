"""Keeps a copy of the tree up to date, so that what a command changes can be put back."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator

from agentcli.text import LARGEST_EDITABLE
from agentcli.threads import stop_if_abandoned
from agentcli.workspace import Workspace
from agentcli.workspace.copies import ABSENT, Copies, State, observe
from agentcli.workspace.folders import is_hard_linked, is_settled

LARGEST_COPY = LARGEST_EDITABLE
MOST_COPIED = 2_000_000_000
_GENERATED = State("generated")
_UNSETTLED = 0
Difference = tuple[str, State, State]


class Snapshot:
    def __init__(self, workspace: Workspace, copies: Copies) -> None:
        self._workspace, self._copies = workspace, copies
        self._known: dict[str, tuple[int, str]] = {}
        self._version: object = None

    def refresh(
        self, progress: Callable[[str], object], *, secrets: bool, after_command: bool = False
    ) -> list[Difference]:
        """What differs from the last time. The caller commits.

        Secrets are copied only around a command that runs unconfined: no other can change them.
        """
        db, top = self._copies.db, self._workspace.tree.top
        if (version := db.execute("PRAGMA data_version").fetchone()) != self._version:
            rows = db.execute("SELECT * FROM tree")
            self._known = {os.fsdecode(path): (stamp, state) for path, stamp, state in rows}
        self._version = None  # until this pass is through, memory and database may disagree
        known, gone, room = self._known, set(self._known), MOST_COPIED
        differences, reported = [], time.monotonic()
        for number, (path, status, is_secret) in enumerate(self._entries(after_command)):
            gone.discard(path)
            old_stamp, old = known.get(path) or (_UNSETTLED, str(ABSENT))
            stamp, most = 1, 0
            if status:
                times = status.st_ctime_ns, status.st_mtime_ns
                stamp = hash((*times, status.st_size, status.st_ino))
                most = min(LARGEST_COPY, room) if secrets or not is_secret else -1
                if status.st_size <= most:
                    room -= status.st_size
                    if "?" in old and not after_command:
                        old_stamp = _UNSETTLED  # there is room for a copy now
            if stamp == old_stamp:
                continue
            stop_if_abandoned()
            if after_command and is_secret and old == str(ABSENT):
                most = LARGEST_COPY  # the command made it, and redo will need it
            new = self._look(top + path, status, most, old if after_command else "")
            known[path] = stamp if not status or is_settled(status) else _UNSETTLED, str(new)
            db.execute("REPLACE INTO tree VALUES (?, ?, ?)", (os.fsencode(path), *known[path]))
            if after_command and new != State.parse(old):
                differences.append((path, State.parse(old), new))
            if time.monotonic() - reported > 0.3:
                reported = time.monotonic()
                progress(f"copying files for undo: {number:,}")
        for path in gone:
            db.execute("DELETE FROM tree WHERE path = ?", (os.fsencode(path),))
            differences.append((path, State.parse(known.pop(path)[1]), ABSENT))
        self._version = version
        return differences

    def _look(self, path: str, status: os.stat_result | None, most: int, old: str) -> State:
        if status is None:
            return _GENERATED
        if "?" in old and str(unread := observe(path, status, -1)[0]) == old:
            return unread
        return self._copies.keep(*observe(path, status, most))

    def _is_left_out(self, parent: str, name: str, after_command: bool) -> bool:
        """A folder that is covered stays so: a command cannot opt out by editing .gitignore."""
        tree = self._workspace.tree
        known = self._known.get((parent + name)[len(tree.top) : -1])
        if known and after_command:
            return known[1] == str(_GENERATED)
        if not os.access(parent + name, os.R_OK | os.X_OK):
            return not after_command
        is_covered = known and known[1].startswith("folder")
        return not is_covered and tree.is_generated(parent, name)

    def _entries(self, after_command: bool) -> Iterator[tuple[str, os.stat_result | None, bool]]:
        """Each path, its status (None for a folder that is not covered), and if it is secret."""
        tree = self._workspace.tree
        secret_folders: tuple[str, ...] = ()
        for folder, scope, skipped in tree.walk(tree.top):
            prefix, hidden = folder.path[len(tree.top) :], tree.secrets_in(folder, scope)
            all_hidden = folder.path.startswith(secret_folders)
            secret_folders += tuple(folder.path + name for name in hidden if name[-1] == "/")
            for name in folder.folders:
                if name in skipped or folder.path + name in self._workspace.private:
                    skipped.add(name)
                elif self._is_left_out(folder.path, name, after_command):
                    skipped.add(name)
                    yield prefix + name[:-1], None, False
            statuses = folder.statuses()
            linked = [name for name, status in statuses.items() if is_hard_linked(status)]
            folder.hard_linked = None if after_command else linked
            for name, status in statuses.items():
                if name not in skipped:
                    yield prefix + name.rstrip("/"), status, all_hidden or name in hidden
