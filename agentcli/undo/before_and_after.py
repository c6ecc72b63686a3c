"""Reads git's small files, such as `.git` and `config`, as a command found and as it left them."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agentcli.undo.drafted import Drafted
from agentcli.undo.state import State
from agentcli.workspace.files import Cursor
from agentcli.workspace.git.repository import Repository

_LARGEST_POINTER = 1 << 20


@dataclass(frozen=True)
class BeforeAndAfter:
    draft: Drafted
    live: Cursor
    drafted: Cursor

    def before(self, path: str, limit: int = _LARGEST_POINTER) -> str:
        return _text_of(self.live, path, limit)

    def after(self, path: str, limit: int = _LARGEST_POINTER) -> str:
        if path not in self.draft.changes:
            return self.before(path, limit)
        change = self.draft.changes[path]
        return _text_of(self.drafted, change[0], limit) if change else ""

    def status_after(self, path: str) -> os.stat_result | None:
        if path not in self.draft.changes:
            return self.live.status(path)
        change = self.draft.changes[path]
        return change[1] if change else None

    def kind_after(self, path: str) -> str:
        return State.of(self.status_after(path)).kind

    def git_folder_of(self, top: str) -> str:
        """The repository may be new, or lie only in a lasting draft."""
        if real := Repository.at(Path(top)):
            return f"{real.git_folder}/"
        return folder_named(top, self.after(top + ".git").removeprefix("gitdir: ") or ".git")

    def is_removed(self, path: str) -> bool:
        return path in self.draft.changes and not self.draft.changes[path]


def folder_named(start: str, line: str) -> str:
    """Where a pointer's line leads from the folder `start`. "" if it is empty."""
    path = line.removesuffix("\n")
    return os.path.join(os.path.normpath(os.path.join(start, path)), "") if path else ""


def _text_of(cursor: Cursor, path: str, limit: int) -> str:
    """Empty for what git could not take for a pointer either."""
    if State.of(cursor.status(path)).kind == "file":
        with suppress(OSError):
            return os.fsdecode(cursor.read(path, limit))
    return ""
