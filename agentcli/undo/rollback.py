"""Takes back a landing that failed or was killed.

It is safe to repeat, and leaves alone what the user has saved since. An old file that cannot go
back is set aside and named, so that it is not lost and does not hold up later landings.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from agentcli.storage import make_private
from agentcli.undo.placing import Placing
from agentcli.undo.plan import Move, Plan
from agentcli.undo.state import State
from agentcli.undo.syncing import sync
from agentcli.workspace.files import is_folder

SET_ASIDE = "set-aside"


class Rollback:
    def __init__(self, plan: Plan, placing: Placing, warn: Callable[[str], None]) -> None:
        self._plan, self._placing, self._live, self._warn = plan, placing, placing.live, warn

    def run(self) -> None:
        moves = self._plan.moves
        self._open_folders()
        # What failed for want of space can work once the other new files have gone.
        if self._try_all():
            for number in sorted(self._try_all()):
                self._give_up(number)
        for move in reversed(moves):
            if move.before.kind == "folder":
                with suppress(OSError):
                    self._placing.set_folder_mode(move.path, move.before.mode)
        sync(move.path for move in moves)  # until then, the second names may be all that lasts
        for number, move in enumerate(moves):
            if move.before.has_content:
                with suppress(OSError):  # it goes with the landing's folder, or as an unused copy
                    self._placing.outside.remove(self._plan.holding_path(number))
        self._plan.file.unlink()

    def _open_folders(self) -> None:
        for move in self._plan.moves:
            if "folder" in (move.before.kind, move.after.kind):
                with suppress(OSError):  # what this keeps from going back is named below
                    if (status := self._live.status(move.path)) and is_folder(status):
                        self._live.open_up(move.path, status)

    def _try_all(self) -> set[int]:
        """Gives the numbers of the moves that could not be taken back."""
        failed, numbered = set(), list(enumerate(self._plan.moves))
        for number, move in reversed(numbered):
            try:
                self._remove_new_entry(move)
            except OSError:
                failed.add(number)
        for number, move in numbered:
            try:
                if move.before.kind == "folder" and not self._live.status(move.path):
                    self._live.make_folder(move.path)
                    self._placing.give_owner(move.path, move.before)
                elif move.before.has_content and not self._put_back(number):
                    failed.add(number)
            except OSError:
                failed.add(number)
        return failed

    def _remove_new_entry(self, move: Move) -> None:
        if move.before.has_content or move.after.has_content:
            self._placing.remove_if_there(self._plan.neighbour(move.path))
        if move.after.kind == "folder" and move.before.kind != "folder":
            is_there = is_folder(self._live.status(move.path))
            if is_there and not list(self._live.entries(move.path + "/")):  # or it is the user's
                self._live.remove_folder(move.path)
        elif not move.before.has_content and self._is_what_we_added(move):
            self._live.remove(move.path)

    def _put_back(self, number: int) -> bool:
        """False if something of the user's is in its place."""
        move, held = self._plan.moves[number], self._plan.holding_path(number)
        if not (old := self._placing.outside.status(held)):
            return True
        now = self._live.status(move.path)
        if now and os.path.samestat(now, old):
            return True
        if now is None or self._is_our_new_file(move):
            self._replace(move, held)
            return True
        return self._placing.holds(move.path, move.before)

    def _is_what_we_added(self, move: Move) -> bool:
        """A loss of power may have cut it short, which leaves its time as it was."""
        now, new = State.of(self._live.status(move.path)), move.after
        is_alike = (now.kind, now.mtime) == (new.kind, new.mtime)
        return new.has_content and is_alike and now.size <= new.size

    def _is_our_new_file(self, move: Move) -> bool:
        return move.after.has_content and self._placing.holds(move.path, move.after)

    def _replace(self, move: Move, held: str) -> None:
        neighbour = self._plan.neighbour(move.path)
        try:
            self._placing.stand_by(held, move.path, neighbour, move.before)
        except OSError:  # from another file system it is a copy, which may need our file's room
            self._placing.remove_if_there(neighbour)
            self._placing.remove_if_there(move.path)
            self._placing.stand_by(held, move.path, neighbour, move.before)
        self._placing.swap_in(neighbour, move.path)

    def _give_up(self, number: int) -> None:
        move, held = self._plan.moves[number], self._plan.holding_path(number)
        if move.before.has_content:
            with suppress(OSError):
                self._placing.remove_if_there(self._plan.neighbour(move.path))
        words = f"A change to {move.path} was cut short, and could not be taken back."
        if move.before.has_content and os.path.lexists(held):
            folder = make_private(self._plan.store.folder / SET_ASIDE / self._plan.id / str(number))
            os.rename(held, aside := folder / Path(move.path).name)
            words += f" What it held before is at {aside}."
        self._warn(words)
