"""Changes the user's files, all of them or none. Edits, commands, undo and redo all end here.

The plan is saved first. Then each old file gets a second name in the store, so that going back
needs no disk space, and another process can do it after a kill. The landing counts from the
moment at which its record is committed.

A loss of power keeps only what was synced. So the plan and both versions of each file are synced
before the first change, and the changes before the record.
"""

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agentcli.errors import ToolError
from agentcli.storage import make_private
from agentcli.threads import regardless, stop_if_abandoned
from agentcli.undo import locks
from agentcli.undo.guardian import guarded
from agentcli.undo.placing import Placing
from agentcli.undo.plan import Move, Plan
from agentcli.undo.rollback import SET_ASIDE, Rollback
from agentcli.undo.state import State
from agentcli.undo.store import Store
from agentcli.undo.syncing import sync
from agentcli.workspace.files import parent_of

_SOMEONE_CAME_BETWEEN = (errno.EEXIST, errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_SECONDS_FOR_GIT = 1  # most of its locks last only a moment


class Conflict(ToolError):
    def __init__(self, path: str, reason: str = "it has just been changed") -> None:
        super().__init__(f"{path}: {reason}")
        self.path, self.reason = path, reason


class Landing:
    """The caller holds the root's lock."""

    def __init__(self, store: Store, warn: Callable[[str], None]) -> None:
        self._store, self._warn = store, warn
        self._plan, self._placing, self._staged = Plan(store), Placing(), 0
        self._live = self._placing.live

    @contextmanager
    def prepared(self) -> Iterator[Landing]:
        """Inside, new files can be staged and landed."""
        make_private(Path(self._plan.folder))
        with self._placing:
            try:
                yield self
            except BaseException:
                self._store.contents.drop_unrecorded()  # or a failure would leave the disk full
                raise
            finally:
                if not self._plan.file.exists():  # or it has yet to be taken back
                    with regardless(), suppress(OSError):  # the next landing tries again
                        self._placing.outside.remove_all(self._plan.folder[:-1])

    def staging_path(self) -> str:
        self._staged += 1
        return f"{self._plan.folder}new-{self._plan.id}-{self._staged}"

    def land(self, moves: Sequence[Move], record: Callable[[], None]) -> None:
        """`record` writes to the database, and is committed with the landing."""
        for move in moves:
            if move.before.is_moved:  # its place in the store must show whether it was reached
                with suppress(FileNotFoundError):
                    os.unlink(self._store.contents.path_of(move.before))
        # Even one move is guarded, or the next run would take back what the user has seen land.
        with guarded(Path(self._store.top), self._plan.file):
            self._plan.save([*moves, *self._closed_folders(moves)])
            try:
                self._carry_out()
                with self._store.db:
                    record()
                    self._store.note_landing(self._plan.id)
            except BaseException:
                Rollback(self._plan, self._placing, self._warn).run()
                raise
            self._store.contents.note_recorded()
            self._finish()

    def recover(self) -> None:
        """Finishes or takes back the landing of a process that was killed."""
        with self.prepared():
            try:
                self._plan.load()
            except FileNotFoundError:
                return
            except ValueError:
                aside = make_private(self._store.folder / SET_ASIDE) / self._plan.id
                os.rename(self._plan.folder, aside)
                self._warn(f"A change was cut short, and its plan is damaged. See {aside}.")
                return
            if self._store.has_landed(self._plan.id):
                self._finish()
            else:
                Rollback(self._plan, self._placing, self._warn).run()

    def _closed_folders(self, moves: Sequence[Move]) -> Iterator[Move]:
        """Read-only folders of our own, which are opened for the landing and closed again."""
        around = {parent_of(move.path)[:-1] for move in moves} - {move.path for move in moves}
        for folder in sorted(around):
            status = self._live.status(folder) if folder else None
            if status and status.st_uid == os.geteuid() and not status.st_mode & stat.S_IWUSR:
                yield Move(folder, State.of(status), State.of(status))

    def _carry_out(self) -> None:
        """What goes is removed from the inside out; what comes is put in from the outside in."""
        moves = self._plan.moves
        for number, move in enumerate(moves):
            with _blaming(move):
                self._secure(move, self._plan.holding_path(number))
        for move in moves:  # only now, since one's new file may be another's old one
            if move.before.has_content and move.after.has_content:
                with _blaming(move):
                    self._stand_by(move)
        sync(self._needed_after_a_crash())
        _wait_for_git(moves)
        for move in reversed(moves):
            with _blaming(move):
                self._take_out(move)
        for move in moves:
            with _blaming(move):
                self._put_in(move)
        for move in reversed(moves):
            if move.after.kind == "folder":
                self._placing.set_folder_mode(move.path, move.after.mode)
        sync(move.path for move in moves if move.is_precious)

    def _needed_after_a_crash(self) -> Iterator[str]:
        yield from (self._plan.folder[:-1], str(self._plan.file))
        for number, move in enumerate(self._plan.moves):
            if not move.is_precious:
                continue
            states = (move.before, move.after)
            yield from (self._store.contents.path_of(each) for each in states if each.is_hashed)
            if move.before.has_content:
                yield self._plan.holding_path(number)
            if move.after.has_content:
                yield self._plan.neighbour(move.path) if move.before.has_content else move.source

    def _secure(self, move: Move, holding_path: str) -> None:
        if move.before.has_content:
            self._placing.keep(move.path, holding_path, unfinished=self.staging_path())
        elif move.before.kind == "folder" and move.before.mode & 0o700 != 0o700:
            self._placing.set_folder_mode(move.path, move.before.mode | 0o700)

    def _stand_by(self, move: Move) -> None:
        neighbour = self._plan.neighbour(move.path)
        self._placing.stand_by(move.source, move.path, neighbour, move.after)
        if move.after.is_hashed and move.after.mode == move.before.mode:
            self._placing.pass_on_attributes(move.path, neighbour)

    def _take_out(self, move: Move) -> None:
        if move.before.kind == "folder" and move.after.kind != "folder":
            self._live.remove_folder(move.path)
        elif move.before.has_content and not move.after.has_content:
            self._check_unchanged(move)
            self._live.remove(move.path)

    def _put_in(self, move: Move) -> None:
        path, after, neighbour = move.path, move.after, self._plan.neighbour(move.path)
        if after.kind == "folder" and move.before.kind != "folder":
            self._live.make_folder(path)
            self._placing.give_owner(path, after)
        elif after.has_content and move.before.has_content:
            self._check_unchanged(move)
            self._placing.swap_in(neighbour, path)
        elif after.has_content:
            self._placing.add(move.source, path, neighbour, after)
        if after.kind == "file" and move.source.startswith(self._store.contents.folder):
            self._live.set_mode(path, after.mode)  # it may be the very file whose mode was changed

    def _check_unchanged(self, move: Move) -> None:
        if not self._placing.holds(move.path, move.before):
            raise Conflict(move.path)

    def _finish(self) -> None:
        """A source is another name of a landed file now, through which nothing may write."""
        with suppress(OSError):  # it has landed all the same, and the next landing tries again
            for move in self._plan.moves:
                if move.source:
                    with suppress(FileNotFoundError):
                        self._placing.outside.remove(move.source)
            self._plan.file.unlink()


def _wait_for_git(moves: Sequence[Move]) -> None:
    deadline = time.monotonic() + _SECONDS_FOR_GIT
    paths = [move.path for move in moves if move.is_precious]
    while held := next(filter(locks.is_held_by_git, paths), None):
        if time.monotonic() > deadline:
            raise Conflict(held + ".lock", locks.HELD_BY_GIT)
        time.sleep(0.02)


@contextmanager
def _blaming(move: Move) -> Iterator[None]:
    stop_if_abandoned()
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOTEMPTY:  # a copy draft lacks what the user cannot read
            raise Conflict(move.path, "it holds something that is new or unreadable") from error
        if error.errno in _SOMEONE_CAME_BETWEEN:
            raise Conflict(move.path) from error
        error.filename, error.filename2 = move.path, None
        raise
