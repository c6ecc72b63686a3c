"""Tells an index that has landed about the files that have landed with it.

Git knows a file by its inode and times, which a landing changes. Most of its commands then read the
file again. But `git merge --abort` would refuse, and `git diff-index` would report a change.
"""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from agentcli.text import LARGEST_EDITABLE
from agentcli.threads import regardless
from agentcli.undo.landing import Conflict, Landing
from agentcli.undo.plan import Move
from agentcli.undo.state import State
from agentcli.undo.store import Store
from agentcli.workspace import Workspace
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor
from agentcli.workspace.git.config_format import last_value, readable_part
from agentcli.workspace.git.files import pointed_to, read
from agentcli.workspace.git.index import index_names
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse, serialize
from agentcli.workspace.git.repository import Repository


def refresh_indexes(
    workspace: Workspace, store: Store, moves: Sequence[Move], warn: Callable[[str], None]
) -> None:
    """The caller holds the root's lock. A failure loses nothing: `git status` does the same."""
    for move in moves:
        if move.path.endswith("/index") and move.after.kind == "file" and move.after.is_hashed:
            with regardless(), suppress(OSError, sqlite3.Error, BadIndex, Conflict):
                if repository := _owner_of(Path(move.path).parent, Path(store.top)):
                    judge = Judge(workspace.access)
                    _refresh(Landing(store, warn), store, judge, repository, move, moves)


def _owner_of(git_folder: Path, root: Path) -> Repository | None:
    worktree_marker = pointed_to(git_folder / "gitdir") or git_folder
    submodule = last_value(readable_part(read(git_folder / "config")), "core.worktree") or ".."
    for top in (root, worktree_marker.parent, Path(os.path.realpath(git_folder / submodule))):
        repository = Repository.at(top) if top.is_relative_to(root) else None
        if repository and repository.git_folder == git_folder:
            return repository
    return None


def _refresh(
    landing: Landing,
    store: Store,
    judge: Judge,
    repository: Repository,
    move: Move,
    moves: Sequence[Move],
) -> None:
    from agentcli.workspace.git.stat_data import refreshed

    with Cursor() as live:
        state, data = State.of(live.status(move.path)), live.read(move.path, LARGEST_EDITABLE)
    hash_size = hash_size_of(read(repository.common_folder / "config"))
    index, earlier = parse(data, hash_size), store.contents.read(move.before, LARGEST_EDITABLE)
    if b"link" in index.extensions:  # only an undo brings back a split one
        return
    untouched = parse(earlier, hash_size).entries if earlier else ()
    names = {name for name, _ in set(index.entries).difference(untouched)}
    names |= index_names(repository, [each.path for each in moves])
    if fresh := refreshed(index, names, os.path.join(repository.top, ""), judge.is_secret):
        with landing.prepared(), Cursor() as staging:
            with staging.create(staged := landing.staging_path()) as file:
                size = file.write(serialize(fresh))
            staging.set_mode(staged, state.mode)
            staging.set_time(staged, state.mtime)  # git distrusts a file as new as the index
            landing.land([Move(move.path, state, state._replace(size=size), staged)], lambda: None)
