"""Puts paths back into a recorded state, leaving alone whatever has changed since."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agentcli.errors import AgentError, explain
from agentcli.storage import replace_file
from agentcli.text import LARGEST_EDITABLE, count, listed
from agentcli.workspace import Workspace, guard
from agentcli.workspace.copies import ABSENT, Change, Copies, State, observe
from agentcli.workspace.folders import CACHES

_NOT_COVERED = "dependency and build folders are not covered"
_CHANGED_SINCE = "it has been changed since"


@dataclass
class Restoration:
    verb: str
    restored: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        ending = f": {listed(self.restored)}" if self.restored else "."
        return f"{self.verb} the changes to {count(len(self.restored), 'path')}{ending}"


@dataclass
class Restorer:
    workspace: Workspace
    copies: Copies
    outcome: Restoration
    _lacks_a_copy: bool = False

    def run(self, changes: list[Change], redo: bool) -> None:
        moves = [(each, each.states[::-1] if redo else each.states) for each in changes]
        self._rename_back({self.workspace.tree.top + each.path: states for each, states in moves})
        # What goes is removed from the inside out; what returns is put back from the outside in.
        # Folders get their modes last, since a read-only one takes no files.
        failed: set[str] = set()
        for phase, order in ((self._open, 1), (self._clear, -1), (self._put, 1), (self._seal, -1)):
            for change, (wanted, *later) in moves[::order]:
                if change.path not in failed:
                    try:
                        phase(self.workspace.tree.top + change.path, wanted, later)
                    except (AgentError, OSError) as error:
                        failed.add(change.path)
                        self._fail(change, error)
        for change in changes:
            name = self.workspace.name(change.path)
            if change.path not in failed and change.is_shown:
                self.outcome.restored.append(name)
                if change.interleaved and not redo:
                    self.outcome.conflicts.append(f"{name}: undone only back to your own change")

    def _rename_back(self, moves: dict[str, list[State]]) -> None:
        """A file too large to copy needs no copy if it was only moved."""
        arrivals = {each[-1]: path for path, each in moves.items() if each[0] == ABSENT}
        for path, (wanted, *_) in moves.items():
            if wanted.content.startswith("?"):
                with suppress(AgentError, OSError, KeyError):
                    source = arrivals[wanted]
                    if (self._now(source, [wanted]), self._now(path, [])) == (wanted, ABSENT):
                        os.makedirs(os.path.dirname(path), exist_ok=True)
                        os.rename(source, path)
                self._lacks_a_copy |= not os.path.lexists(path)

    def _fail(self, change: Change, error: Exception) -> None:
        line = f"{self.workspace.name(change.path)}: left alone, {explain(error)}"
        is_by_product = str(error) == _NOT_COVERED and change.states[0] == ABSENT
        (self.outcome.remarks if is_by_product else self.outcome.conflicts).append(line)

    def _now(self, path: str, known: list[State]) -> State:
        if os.path.realpath(parent := os.path.dirname(path)) != parent:
            raise AgentError("a folder above it has become a link")
        if not os.path.lexists(path):
            return ABSENT
        status = os.lstat(path)
        unread = observe(path, status, -1)[0]
        return unread if unread in known else observe(path, status, LARGEST_EDITABLE * 2)[0]

    def _open(self, path: str, wanted: State, later: list[State]) -> None:
        if later[-1].kind == "folder" and os.path.realpath(path) == path and os.path.isdir(path):
            mode = os.lstat(path).st_mode & 0o7777
            if mode == later[-1].mode and mode & 0o700 != 0o700:
                os.chmod(path, mode | 0o700)

    def _clear(self, path: str, wanted: State, later: list[State]) -> None:
        if os.path.realpath(parent := os.path.dirname(path)) != parent:
            return None  # the link above may be about to go; `_put` looks again
        now = self._now(path, [wanted, *later])
        if "generated" in (wanted.kind, later[-1].kind):
            return self._clear_generated(path, wanted, now)
        if now == wanted or now.kind == wanted.kind == "folder":
            return None
        if now not in later and not now.kind == later[-1].kind == "folder":
            raise AgentError(_CHANGED_SINCE)
        if wanted.kind == "special" or (wanted.content and self.copies.content(wanted) is None):
            raise AgentError("there is no copy of it")
        if now.kind == "folder":
            if os.listdir(path):
                raise AgentError("it holds other files")
            os.rmdir(path)
        elif now.content.startswith("?"):
            if self._lacks_a_copy:
                raise AgentError("it may be all that is left of a file of which there is no copy")
            target = guard.set_aside(self.workspace, path)
            self.outcome.remarks.append(f"Too large to copy, so moved to {target}")
        elif now != ABSENT and not now.kind == wanted.kind == "file":
            os.unlink(path)
        return None

    def _clear_generated(self, path: str, wanted: State, now: State) -> None:
        if f"{os.path.basename(path)}/" not in CACHES:
            if (now == ABSENT) != (wanted == ABSENT):
                raise AgentError(_NOT_COVERED)
        elif wanted == ABSENT and now.kind == "folder":
            shutil.rmtree(path)

    def _put(self, path: str, wanted: State, later: list[State]) -> None:
        if wanted.kind not in ("file", "link", "folder"):
            return None
        now = self._now(path, [wanted, *later])
        if now == wanted or now.kind == wanted.kind == "folder":
            return None
        if now != ABSENT and now not in later:
            raise AgentError(_CHANGED_SINCE)
        if wanted.kind == "folder":
            return os.makedirs(path)
        if (data := self.copies.content(wanted)) is None:
            raise AgentError("there is no copy of it")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if wanted.kind == "link":
            return os.symlink(os.fsdecode(data), path)
        # Links that the command made or replaced lead to other files, which must not change.
        shares_as_before = now.shared_inode == wanted.shared_inode != 0
        return replace_file(Path(path), data, wanted.mode, keep_links=shares_as_before)

    def _seal(self, path: str, wanted: State, later: list[State]) -> None:
        if wanted.kind == "folder":
            os.chmod(path, wanted.mode)
