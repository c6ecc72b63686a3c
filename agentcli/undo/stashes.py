"""Tells from a draft's changes whether its command has made, popped or dropped a stash."""

from __future__ import annotations

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from agentcli.undo.drafted import Drafted
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.git.reftable import BadTable, refs_in_stack, refs_in_table


@dataclass(frozen=True)
class Stashes:
    draft: Drafted
    live: Cursor
    drafted: Cursor

    def loses_one(self, proposals: Sequence[Proposal]) -> bool:
        """An earlier one was popped or dropped."""
        for each in proposals:
            if each.path.endswith("/logs/refs/stash") and State.of(each.old).kind == "file":
                is_kept = each.new.kind == "file"
                left = _commits_in(self.drafted, each.source) if is_kept else set()
                if _commits_in(self.live, each.path) - left:
                    return True
            elif each.path.endswith("/reftable/tables.list") and self._rewrites_the_stash(each):
                return True
        return False

    def _rewrites_the_stash(self, table_list: Proposal) -> bool:
        """Git writes that ref anew when it drops any stash, or merges its table into another."""

        def real(name: str) -> bytes:
            with suppress(OSError):
                return self.live.read(folder + name, LARGE)
            return b""

        def written(name: str) -> bytes:
            with suppress(OSError):
                if change := self.draft.changes.get(folder + name):
                    return self.drafted.read(change[0], LARGE)
            return b""

        folder = parent_of(table_list.path)
        if not refs_in_stack(real).get("refs/stash"):
            return False
        names = {*real("tables.list").split()} ^ {*written("tables.list").split()}
        tables = (real(name) or written(name) for name in map(os.fsdecode, names))
        return any(map(_names_the_stash, tables))

    def may_have_made_one(self, proposals: Sequence[Proposal], git_folder: str) -> bool:
        """A stash that was popped leaves only its objects, and a pack could hold those."""
        new = (each for each in proposals if not each.old and each.new.kind == "file")
        objects = (
            each for each in new if each.path.startswith(git_folder) and "/objects/" in each.path
        )
        return any(each.path.endswith(".pack") or self._is_of_a_stash(each) for each in objects)

    def _is_of_a_stash(self, loose_object: Proposal) -> bool:
        with suppress(OSError, zlib.error), self.drafted.open(loose_object.source) as file:
            start = zlib.decompressobj().decompress(file.read(4096), 4096)
            return start.startswith(b"commit ") and b"\n\nindex on " in start
        return False


def _commits_in(cursor: Cursor, reflog: str) -> set[bytes]:
    with suppress(PermissionError), cursor.open(reflog) as file:
        return {commit for line in file for commit in line.split()[1:2]}
    return set()


def _names_the_stash(table: bytes) -> bool:
    with suppress(BadTable):
        return "refs/stash" in refs_in_table(table)
    return True
