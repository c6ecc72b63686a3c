"""What a landing is about to do. It is saved first, so that another process can take it back."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agentcli.storage import digest, write_private
from agentcli.undo.leftovers import WORK_FOLDER
from agentcli.undo.state import State
from agentcli.undo.store import Store
from agentcli.workspace.files import parent_of


class Move(NamedTuple):
    path: str
    before: State
    after: State
    source: str = ""
    """Where the new file or link lies. It is used up."""
    is_precious: bool = True
    """False for a build product, which is left to reach the disk in its own time."""


class Plan:
    def __init__(self, store: Store) -> None:
        self.store, self.id = store, os.urandom(8).hex()
        self.folder = os.path.realpath(store.folder / WORK_FOLDER) + "/"
        self.file = Path(self.folder, "plan.json")
        self.moves: list[Move] = []
        """Each folder comes before what is in it."""

    def save(self, moves: Iterable[Move]) -> None:
        """It names neither the root nor the store, which may be moved before it is read."""
        self.moves = sorted(moves, key=lambda move: move.path)
        top, kept = self.store.top, self.store.contents.folder
        rows = [
            (path.removeprefix(top), str(before), str(after), source.startswith(kept))
            for path, before, after, source, _ in self.moves
        ]
        write_private(self.file, json.dumps({"id": self.id, "moves": rows}).encode())

    def load(self) -> None:
        """Raises a `ValueError` if the file is damaged."""
        saved = json.loads(self.file.read_bytes())
        self.id = saved["id"]
        for name, old, new, comes_from_the_store in saved["moves"]:
            before, after = State.parse(old), State.parse(new)
            source = self.store.contents.path_of(after) if comes_from_the_store else ""
            self.moves.append(Move(os.path.join(self.store.top, name), before, after, source))

    def holding_path(self, number: int) -> str:
        """The second name of the file that a move replaces or removes."""
        before = self.moves[number].before
        if before.is_moved:
            return self.store.contents.path_of(before)
        return f"{self.folder}old-{self.id}-{number}"

    def neighbour(self, path: str) -> str:
        """Where a file waits beside its place, from where a rename is sure to work."""
        return f"{parent_of(path)}.agent-{self.id}-{digest(os.fsencode(path))[:16]}.tmp"
