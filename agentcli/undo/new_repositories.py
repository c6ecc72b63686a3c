"""What undo takes away with a repository or worktree that the turn made, though it is unrecorded.

Objects are never taken out of a repository that stays. So the history has these changes only
while the repository is undone, and each undo looks for them afresh.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from agentcli.undo.state import ABSENT, Change, State
from agentcli.undo.store import Store, Turn
from agentcli.workspace.files import Cursor, is_folder, parent_of
from agentcli.workspace.products import Product

# Git writes these even for a command that fails, changes nothing, or is taken back.
LAST_COMMANDS_NOTES = ("FETCH_HEAD", "ORIG_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG", "TAG_EDITMSG")
# Git-lfs installs its hooks whenever it runs, even for a `git status`.
_SWEPT = ("objects", "lfs", "hooks", "modules", *LAST_COMMANDS_NOTES)


def with_whole_repositories(changes: list[Change], store: Store, turn: Turn) -> list[Change]:
    by_path = {each.path: each for each in changes}
    with Cursor() as live:
        for folder, product in git_folders_made_by(changes).items():
            found = dict(_found_in(folder, live))
            for path in found.keys() - _later_work_in_submodules(folder, found, store, turn):
                rows = by_path[path].rows if path in by_path else []
                by_path[path] = Change(path, product, [ABSENT, found[path]], rows)
    return sorted(by_path.values(), key=lambda each: each.path)


def swept_along(changes: Sequence[Change]) -> list[Change]:
    tops = tuple(f"{folder}{name}/" for folder in git_folders_made_by(changes) for name in _SWEPT)
    return [each for each in changes if f"{each.path}/".startswith(tops)]


def git_folders_made_by(changes: Sequence[Change]) -> dict[str, Product]:
    """Only with its `HEAD` does a repository come and go."""
    new = {each.path: each.product for each in changes if each.before == ABSENT}
    heads = {parent_of(path): product for path, product in new.items() if path.endswith("/HEAD")}
    return {
        folder: product
        for folder, product in heads.items()
        if (folder.endswith("/.git/") and folder[:-1] in new and product.role != "cache")
        or (product.role == "git" and _is_a_worktrees(folder.removeprefix(product.path)))
    }


def _is_a_worktrees(folder: str) -> bool:
    from agentcli.workspace.git.layout import locate

    place = locate(folder + "HEAD")
    return place.name == "HEAD" and place.owner != place.common


def _found_in(git_folder: str, live: Cursor) -> Iterator[tuple[str, State]]:
    for top in (git_folder + name for name in _SWEPT):
        if status := live.status(top):
            inside = live.walk(top + "/") if is_folder(status) else ()
            for path, its_status in ((top, status), *inside):
                state = State.of(its_status)
                yield path, state.to_be_moved() if state.has_content else state


def _later_work_in_submodules(
    git_folder: str, found: dict[str, State], store: Store, turn: Turn
) -> Iterator[str]:
    """The records that are newer than the turn that made their submodule. Nothing goes then."""
    from agentcli.workspace.git.layout import locate

    left_by_undo = dict(_submodules_of_undone_turns(store, since=turn.time))
    for path, state in found.items():
        if state.kind == "file" and path.startswith(git_folder + "modules/"):
            place = locate(path.removeprefix(git_folder))
            is_record = place.role in ("ref", "log", "config") and place.name != "FETCH_HEAD"
            if is_record and state.mtime > left_by_undo.get(git_folder + place.common, turn.time):
                yield path


def _submodules_of_undone_turns(store: Store, since: int) -> Iterator[tuple[str, int]]:
    """Where each `.git` file that such a turn made leads, with the turn's time. Newest first."""
    for turn in (each for each in store.turns() if each.time > since):
        for link in store.changes([turn], "undone > 0 AND CAST(path AS TEXT) LIKE '%/.git'"):
            if link.after.kind == "file" and (data := store.contents.read(link.after, 1 << 16)):
                target = os.fsdecode(data).removeprefix("gitdir:").strip()
                yield os.path.normpath(os.path.join(parent_of(link.path), target)) + "/", turn.time
