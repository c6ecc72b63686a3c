"""The contents that undo keeps: a plain file for each, so that they can be found by hand too."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from agentcli.storage import digest, make_private, read_regular
from agentcli.threads import stop_if_abandoned
from agentcli.undo.state import State
from agentcli.undo.syncing import sync
from agentcli.workspace.files import Cursor, Status

_PIECE = 120_000
_UNFINISHED = "unfinished"


class Contents:
    def __init__(self, project_folder: Path) -> None:
        self.folder = os.path.realpath(make_private(project_folder / "kept")) + "/"
        self._unrecorded: list[str] = []

    def path_of(self, state: State) -> str:
        return self.folder + state.key

    def has(self, state: State) -> bool:
        return bool(state.key) and os.path.lexists(self.path_of(state))

    def keep_copy(self, cursor: Cursor, path: str, status: Status) -> State:
        """Of a file or a link."""
        state = State.of(status)
        with open_content(cursor, path, state) as source:
            key = self._keep_small(source.read()) if state.size <= _PIECE else self.keep(source)
        return state._replace(key=key)

    def _keep_small(self, data: bytes) -> str:
        """Saves a rename for each file. A copy that a kill cut short is mended when next needed."""
        path = self.folder + (key := digest(data))
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            with open(path, "rb", buffering=0) as file:
                return key if file.read() == data else self.keep(io.BytesIO(data))
        self._unrecorded.append(key)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
        finally:
            os.close(descriptor)
        return key

    def keep(self, source: BinaryIO) -> str:
        """Gives the content's key."""
        unfinished = self.folder + _UNFINISHED  # the root's lock lets in one writer at a time
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with open(os.open(unfinished, flags, 0o600), "wb") as file:
            key = _copy_and_hash(source, file)
        if os.access(self.folder + key, os.F_OK):
            sync([unfinished])  # it takes the place of a copy that an older turn needs
        else:
            self._unrecorded.append(key)
        os.rename(unfinished, self.folder + key)
        return key

    def sync_new_copies(self) -> None:
        sync(self.folder + key for key in self._unrecorded)

    def note_recorded(self) -> None:
        self._unrecorded.clear()

    def drop_unrecorded(self) -> None:
        """The copies that were made for a change which then failed."""
        for name in (_UNFINISHED, *self._unrecorded):
            with suppress(OSError):
                os.unlink(self.folder + name)
        self._unrecorded.clear()

    def read(self, state: State, limit: int) -> bytes | None:
        """None if the copy is missing or damaged."""
        try:
            if state.kind == "link" and state.is_moved:
                return os.fsencode(os.readlink(self.path_of(state)))
            data = read_regular(self.path_of(state), limit)
        except OSError:
            return None
        return data if state.is_moved or digest(data) == state.key else None

    def copy_out(self, state: State, cursor: Cursor, path: str) -> bool:
        """Makes a new file or link of a hashed state. False if the copy is missing or damaged."""
        if not self.has(state):
            return False
        if state.kind == "link":
            if target := self.read(state, limit=1 << 16):
                cursor.make_link(path, os.fsdecode(target))
            return bool(target)
        with open(self.path_of(state), "rb") as source, cursor.create(path) as file:
            key = _copy_and_hash(source, file)
            file.flush()  # a write after the mode is set would clear its set-id bits
            os.fchmod(file.fileno(), state.mode)
        return key == state.key

    def keep_only(self, keys: Container[str]) -> None:
        for name in os.listdir(self.folder):
            if name not in keys:
                os.unlink(self.folder + name)


def open_content(cursor: Cursor, path: str, state: State) -> BinaryIO:
    """A link's content is its target."""
    if state.kind == "link":
        return io.BytesIO(os.fsencode(cursor.read_link(path)))
    return cursor.open(path)


def hashed(cursor: Cursor, path: str, state: State) -> State:
    with open_content(cursor, path, state) as source:
        return state._replace(key=_copy_and_hash(source, None))


def _copy_and_hash(source: BinaryIO, target: BinaryIO | None) -> str:
    hasher = hashlib.sha256()
    while piece := source.read(_PIECE):
        stop_if_abandoned()
        hasher.update(piece)
        if target:
            target.write(piece)
    return hasher.hexdigest()
