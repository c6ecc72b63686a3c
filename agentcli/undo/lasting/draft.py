"""One lasting draft on disk: an append-only log, and the files that its lines name.

A file is synced before its line is written, and a torn line does not count. So a kill, a full
disk or a loss of power leaves the draft as it was before the change.
"""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentcli.errors import UsageError
from agentcli.events import Json
from agentcli.storage import make_private
from agentcli.text import first_line
from agentcli.undo.landing import Conflict
from agentcli.undo.lasting.records import TORN, records_in
from agentcli.undo.proposal import LARGEST_COPIED, Proposal
from agentcli.undo.state import State
from agentcli.undo.syncing import sync
from agentcli.workspace import files
from agentcli.workspace.files import Cursor, Status
from agentcli.workspace.products import Product

VERSION = 1
LOG = "log.jsonl"


class Entry(NamedTuple):
    base: State
    """The real path as it was when the draft first changed it."""
    new: State
    product: Product


class LastingDraft:
    def __init__(self, folder: Path, top: str) -> None:
        self.id, self.folder, self._top = folder.name, folder, top
        self.entries: dict[str, Entry] = {}
        self.layer: dict[str, str | None] = {}
        """Replaced at each change, never changed in place."""
        self._log: int | None = None
        self._read()

    @classmethod
    def create(cls, place: Path, top: str) -> LastingDraft:
        folder = make_private(place / os.urandom(4).hex() / "files").parent.resolve()
        try:
            (folder / LOG).touch(0o600)
            draft = cls(folder, top)
            draft.claim()
            draft.append({"type": "draft", "version": VERSION, "time": time.time()})
        except OSError:  # a full disk; the remains would pass for the newest draft
            with Cursor() as cursor:
                cursor.remove_all(str(folder))
            raise
        return draft

    def claim(self) -> None:
        """One process at a time works in a draft, applies it or removes it."""
        self._lock()
        self.require_whole()

    def require_whole(self) -> None:
        """With a line missing, only a part of the work would be shown or applied."""
        if self._is_damaged:
            self.close()
            raise UsageError(
                f"Draft {self.id} cannot be used, since {self.folder / LOG} is damaged. "
                f"`agent drafts rm {self.id}` removes it."
            )

    def _lock(self) -> None:
        if self._log is not None:
            return
        if self.is_removed:
            raise UsageError(f"Draft {self.id} has just been applied or removed.")
        log = os.open(self.folder / LOG, os.O_RDWR | os.O_APPEND)
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(log)
            raise UsageError(f"Draft {self.id} is in use by another process.") from None
        if self.is_removed:  # by whoever held the lock until now
            os.close(log)
            raise UsageError(f"Draft {self.id} has just been applied or removed.")
        self._log = log
        if os.fstat(log).st_size != self._size_read:
            self._read()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.claim()
        try:
            yield
        finally:
            self.close()

    def close(self) -> None:
        if self._log is not None:
            os.close(self._log)
            self._log = None

    @property
    def is_removed(self) -> bool:
        return not (self.folder / LOG).exists()

    @property
    def has_changes(self) -> bool:
        """The caches of a test run are none."""
        return any(entry.product.role != "cache" for entry in self.entries.values())

    def remove(self) -> None:
        self._lock()
        (self.folder / LOG).unlink()  # from here on it is no draft, however little else goes
        self.close()
        with Cursor() as cursor:
            cursor.remove_all(str(self.folder))

    def _read(self) -> None:
        self._size_read = len(data := (self.folder / LOG).read_bytes())
        self.records, self._is_damaged = records_in(data)
        if self.records and self.records[0].get("version", VERSION) != VERSION:
            raise UsageError(f"Draft {self.id} was saved by a newer release. Upgrade to open it.")
        self._fold_all()

    def append(self, record: Json) -> None:
        assert self._log is not None
        size = os.lseek(self._log, 0, os.SEEK_END)
        is_torn = size and os.pread(self._log, 1, size - 1) != b"\n"
        line = (TORN + b"\n") * bool(is_torn) + json.dumps(record).encode() + b"\n"
        while line:
            line = line[os.write(self._log, line) :]
        self.records.append(record)
        self._size_read = os.fstat(self._log).st_size
        if record["type"] == "landing":
            self._fold(record)
        elif record["type"] in ("back", "again"):
            self._fold_all()

    def note_turn(self, turn: str, words: str, session: str | None) -> None:
        """By this it is listed, and found again when its session goes on."""
        title = first_line(words.strip(), 60)
        self.append(
            {"type": "turn", "id": turn, "title": title, "time": time.time(), "session": session}
        )

    def landings(self) -> list[Json]:
        """Those that still count, oldest first."""
        return self._sorted_landings()[0]

    def undone(self) -> list[Json]:
        """The landings that `go_forward` would bring back."""
        undone = self._sorted_landings()[1]
        return undone[-1] if undone else []

    def _sorted_landings(self) -> tuple[list[Json], list[list[Json]]]:
        standing: list[Json] = []
        undone: list[list[Json]] = []
        for record in self.records:
            if record["type"] == "landing":
                standing.append(record)
                undone.clear()
            elif record["type"] == "back":
                undone.append(standing[record["to"] :])
                del standing[record["to"] :]
            elif record["type"] == "again" and undone:
                standing += undone.pop()
        return standing, undone

    def go_forward(self) -> None:
        self.append({"type": "again", "time": time.time()})

    def go_back_to(self, landings: int) -> None:
        if landings < len(self.landings()):
            self.append({"type": "back", "to": landings, "time": time.time()})

    def newest(self, kind: str) -> Json | None:
        return next((each for each in reversed(self.records) if each["type"] == kind), None)

    def _fold_all(self) -> None:
        self.entries, self.layer = {}, {}
        for record in self.landings():
            self._fold(record)

    def _fold(self, landing: Json) -> None:
        layer = dict(self.layer)
        for path, (before, new, product) in self._changes_in(landing):
            base = self.entries[path].base if path in self.entries else before
            if base.kind == new.kind == "absent":
                self.entries.pop(path, None)
                layer.pop(path, None)
            else:
                self.entries[path] = Entry(base, new, product)
                layer[path] = self.path_of(new) if new.key else None
        self.layer = layer

    def entries_of(self, turns: Collection[str]) -> dict[str, Entry]:
        """As `entries`, from before the first of these turns to after the last."""
        latest: dict[str, State] = {}
        found: dict[str, Entry] = {}
        for landing in self.landings():
            for path, (before, new, product) in self._changes_in(landing):
                if landing["turn"] in turns:
                    base = found[path].base if path in found else latest.get(path, before)
                    found[path] = Entry(base, new, product)
                latest[path] = new
        return found

    def _changes_in(self, landing: Json) -> Iterator[tuple[str, Entry]]:
        for name, before, after, role, folder in landing["changes"]:
            product = Product(role, os.path.join(self._top, folder) if folder else "")
            yield (
                os.path.join(self._top, name),
                Entry(State.parse(before), State.parse(after), product),
            )

    def path_of(self, state: State) -> str:
        return f"{self.folder}/files/{state.key}"

    def take_in(self, turn: str, proposals: Sequence[Proposal], shown: Cursor) -> None:
        """All of them or none. `shown` looks at the files with this draft laid over them."""
        new_files: list[str] = []
        with Cursor() as sources, Cursor() as kept:

            def new_key() -> str:
                new_files.append(key := os.urandom(8).hex())
                return key

            try:
                changes, precious = [], []
                for each in proposals:
                    before = self._keep_base(each, shown, kept, new_key)
                    after = self._keep(each, sources, kept, new_key)
                    name = each.path.removeprefix(self._top)
                    product = each.product.path.removeprefix(self._top)
                    changes.append((name, str(before), str(after), each.product.role, product))
                    if each.product.is_precious:
                        precious += [self.path_of(state) for state in (before, after) if state.key]
                sync(precious)
                self.append({"type": "landing", "turn": turn, "changes": changes})
            except (OSError, Conflict):  # or a failure would leave the disk full
                for key in new_files:
                    kept.remove_all(f"{self.folder}/files/{key}")
                raise
        if any(each.product.is_precious for each in proposals):
            sync([str(self.folder), str(self.folder / LOG)])

    def _keep_base(
        self, proposal: Proposal, shown: Cursor, kept: Cursor, new_key: Callable[[], str]
    ) -> State:
        """Raises a `Conflict` if the path no longer holds what the proposal was made against."""
        path, before = proposal.path, State.of(shown.status(proposal.path))
        if path not in self.entries and before.has_content and _merges(proposal, before):
            before = before._replace(key=new_key())
            files.copy(shown, path, kept, self.path_of(before))
        if not _is_unchanged(proposal.old, shown.status(path)):
            raise Conflict(path)
        return before

    def _keep(
        self, proposal: Proposal, sources: Cursor, kept: Cursor, new_key: Callable[[], str]
    ) -> State:
        new = proposal.new
        if new.kind == "absent":
            return new
        if new.kind == "folder":
            new = new._replace(key=f"folder-{new.mode:o}")
            os.makedirs(self.path_of(new), exist_ok=True)
            os.chmod(self.path_of(new), new.mode)
            return new
        path = self.path_of(new := new._replace(key=new_key()))
        if proposal.data is not None:
            with kept.create(path) as file:
                file.write(proposal.data)
        else:
            files.link_or_copy(sources, proposal.source, kept, path)
            sources.remove(proposal.source)  # or a later command could write through that name
        if new.kind == "file":
            kept.set_mode(path, new.mode)
        return State.of(kept.status(path))._replace(key=new.key, shared_inode=0)


def _is_unchanged(old: Status | None, now: Status | None) -> bool:
    if old is None or now is None:
        return old is now
    if files.is_folder(old) and files.is_folder(now):
        return True
    # Not by the ctime, which changes whenever a sandbox links to one of the draft's files.
    return (old.st_ino, old.st_size, old.st_mtime_ns) == (now.st_ino, now.st_size, now.st_mtime_ns)


def _merges(proposal: Proposal, before: State) -> bool:
    """Whether its content is worth keeping, to merge with and to show a diff against."""
    return proposal.product.is_precious and before.size <= LARGEST_COPIED
