"""Hard links. A change under one name of a file also happens under names that are out of bounds."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from agentcli.workspace import Workspace
from agentcli.workspace.folders import DEPENDENCIES, is_hard_linked

_MOST_SINGLED_OUT = 20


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
    for (_, _, total), paths in found.items():
        guarded = (tree.is_secret(each) or workspace.is_protected(each) for each in paths)
        yield Names(paths, len(paths) < total or any(guarded))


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
    top, mixed, groups = workspace.tree.top, set[str](), defaultdict(list)
    for folder, _, _ in workspace.tree.walk(top):
        if not shared.issuperset(folder.path + name for name in folder.files):
            mixed.update(_folders_on(folder.path, top))
    for path in shared:
        for above in _folders_on(path, top):
            if above not in mixed or os.path.basename(above) + "/" in DEPENDENCIES:
                groups[above].append(path)
                break
        else:
            groups[path].append(path)
    return sorted(_common(paths) for paths in groups.values())


def _folders_on(path: str, top: str) -> Iterator[str]:
    end = len(top)
    while (end := path.find("/", end + 1)) != -1:
        yield path[:end]


def _common(paths: list[str]) -> str:
    return os.path.commonpath([min(paths), max(paths)])
