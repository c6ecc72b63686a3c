"""Hard links. A change under one name of a file also happens under names that are out of bounds."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from agentcli.storage import folders_on
from agentcli.workspace import Workspace
from agentcli.workspace.folders import DEPENDENCIES, is_hard_linked

_MOST_SINGLED_OUT, _MOST_PACKAGES = 20, 1000


class Names(NamedTuple):
    """Those that one file has in the root."""

    paths: list[str]
    is_shared: bool
    """It also has a name outside the root, or one that is secret or protected."""


def _linked_files(workspace: Workspace, *, after_copy: bool) -> Iterator[Names]:
    """The copy for undo looks at most files anyway, so right after it they need no second look."""
    tree, found = workspace.tree, defaultdict(list)
    for folder, _, _ in tree.walk(tree.top):
        noted, folder.hard_linked = folder.hard_linked, None
        for name, status in folder.statuses(noted if after_copy else None).items():
            if is_hard_linked(status):
                found[status.st_dev, status.st_ino, status.st_nlink].append(folder.path + name)
    if not found:
        return
    protection, secrets = workspace.protection(), set(tree.survey().secrets)
    for (_, _, total), paths in found.items():
        guarded = (_is_among(each, secrets) or protection.covers(each) for each in paths)
        yield Names(paths, len(paths) < total or any(guarded))


def _is_among(path: str, entries: set[str]) -> bool:
    return path in entries or any(f"{each}/" in entries for each in folders_on(path, "/"))


def names_of(workspace: Workspace, path: str) -> Names:
    is_linked = os.path.lexists(path) and is_hard_linked(os.lstat(path))
    linked = _linked_files(workspace, after_copy=False) if is_linked else ()
    return next((each for each in linked if path in each.paths), Names([path], is_linked))


def shared_paths(workspace: Workspace) -> list[str]:
    """The shared files. Of many, a folder stands for all if it holds dependencies or them alone."""
    files = _linked_files(workspace, after_copy=True)
    shared = {path for each in files if each.is_shared for path in each.paths}
    if len(shared) <= _MOST_SINGLED_OUT:
        return sorted(shared)
    top, mixed = workspace.tree.top, set[str]()
    for folder, _, _ in workspace.tree.walk(top):
        if not shared.issuperset(folder.path + name for name in folder.files):
            mixed.update(folders_on(folder.path, top))

    def is_whole(folder: str) -> bool:
        return folder not in mixed or os.path.basename(folder) + "/" in DEPENDENCIES

    def is_package(folder: str) -> bool:
        """Tools keep their caches in node_modules itself, so that stays writable if it can."""
        *_, parent, name = folder.split("/")
        return parent == "node_modules" or (is_whole(folder) and name != "node_modules")

    paths = _grouped(shared, top, is_package)
    return paths if len(paths) <= _MOST_PACKAGES else _grouped(shared, top, is_whole)


def _grouped(paths: set[str], top: str, stands_for_all: Callable[[str], bool]) -> list[str]:
    groups, chosen = defaultdict(list), cache(stands_for_all)
    for path in paths:
        groups[next(filter(chosen, folders_on(path, top)), path)].append(path)
    return sorted(os.path.commonpath([min(each), max(each)]) for each in groups.values())
