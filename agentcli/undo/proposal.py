"""A change that is about to land, from an edit or from a command's draft."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agentcli.text import LARGEST_EDITABLE
from agentcli.undo import locks
from agentcli.undo.contents import Contents
from agentcli.undo.landing import Conflict, Landing
from agentcli.undo.plan import Move
from agentcli.undo.state import State
from agentcli.workspace.files import Cursor, Status, is_folder, parent_of, stamp_of
from agentcli.workspace.products import SOURCE, Product

LARGEST_COPIED = LARGEST_EDITABLE


@dataclass
class Proposal:
    path: str
    old: Status | None
    """What was there when the change was judged, and has to be there still."""
    new: State
    source: str = ""
    """Where the new file lies, unless `data` is given."""
    data: bytes | None = None
    product: Product = SOURCE
    is_undoable: bool = True
    """False for git's objects, which are never taken back."""

    def takes_from_a_source(self) -> bool:
        """Removes or overwrites one, as `mv` and `git stash` do."""
        is_gone = self.new.kind == "absent" or State.of(self.old).has_content
        return is_gone and self.product.role == "source"


def moves_for(proposals: Sequence[Proposal], landing: Landing, contents: Contents) -> list[Move]:
    """Checks each against the files as they are now, and keeps what undo will need."""
    moves, staged = [], dict[int, str]()
    with Cursor() as live, Cursor() as drafted:
        for each in proposals:
            before = _state_before(each, live, contents)
            source = each.source
            if each.data is not None:  # the names of one file share their data, and stay linked
                source = staged.get(id(each.data)) or _stage(each, landing.staging_path(), drafted)
                staged[id(each.data)] = source
            after = _state_after(each, source, drafted, contents) if source else each.new
            moves.append(Move(each.path, before, after, source, each.product.is_precious))
        return list(_with_owners(moves, live))


def _state_before(proposal: Proposal, live: Cursor, contents: Contents) -> State:
    path, old = proposal.path, proposal.old
    now = live.status(path)
    if is_folder(now) and is_folder(old):
        return State.of(now)
    if (now and stamp_of(now)) != (old and stamp_of(old)):
        raise Conflict(path)
    may_be_locked = proposal.product.role == "source" and (now or locks.database_of(path) != path)
    if may_be_locked and locks.is_in_use(live, path):
        raise Conflict(path, locks.IN_USE)
    return _kept(proposal, live, path, now, contents) if now else State.of(now)


def _state_after(proposal: Proposal, source: str, drafted: Cursor, contents: Contents) -> State:
    status = drafted.status(source)
    assert status
    state = _kept(proposal, drafted, source, status, contents)
    if state.kind == "file" and state.mode != proposal.new.mode:
        drafted.set_mode(source, proposal.new.mode)
    return state._replace(mode=proposal.new.mode, shared_inode=proposal.new.shared_inode)


def _kept(
    proposal: Proposal, cursor: Cursor, path: str, status: Status, contents: Contents
) -> State:
    is_worth_a_copy = proposal.is_undoable and proposal.product.is_precious
    if is_worth_a_copy and status.st_size <= LARGEST_COPIED:
        try:
            return contents.keep_copy(cursor, path, status)
        except PermissionError:
            pass  # a file that we may not read can still be moved
    return State.of(status).to_be_moved()


def _stage(proposal: Proposal, path: str, cursor: Cursor) -> str:
    with cursor.create(path) as file:
        file.write(proposal.data or b"")
    if proposal.source:  # rewritten from a draft's: git trusts an index by its time
        cursor.set_time(path, proposal.new.mtime)
    return path


def _with_owners(moves: list[Move], live: Cursor) -> Iterator[Move]:
    """A replaced file keeps its owner. A new one gets the group that its folder would give it."""
    groups: dict[str, int] = {}
    for move in moves:
        folder = parent_of(move.path)
        if folder not in groups:
            status = live.status(folder[:-1])
            if status and is_folder(status):
                groups[folder] = status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()
            else:  # it is new, and takes after the one around it
                groups[folder] = groups.get(parent_of(folder), os.getegid())
        user, group = os.geteuid(), groups[folder]
        if move.before.kind != "absent":
            user, group = move.before.user, move.before.group
        if move.after.kind != "absent" and (move.after.user, move.after.group) != (user, group):
            move = move._replace(after=move.after._replace(user=user, group=group))
        yield move
