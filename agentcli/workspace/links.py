"""Hard links. A file that also has a name outside the root would carry a change out of it."""

import os
from collections import defaultdict
from typing import NamedTuple

from agentcli.workspace.folders import DEPENDENCIES, is_hard_linked
from agentcli.workspace.tree import Tree

_MOST_SINGLED_OUT = 20


class Names(NamedTuple):
    """Those that one file has in the tree."""

    paths: list[str]
    has_more: bool


def _linked_files(tree: Tree, *, recheck: bool) -> list[Names]:
    found = defaultdict(list)
    for folder, _, _ in tree.walk(tree.top):
        for name, status in folder.statuses(None if recheck else folder.hard_linked).items():
            if is_hard_linked(status):
                found[status.st_dev, status.st_ino, status.st_nlink].append(folder.path + name)
    return [Names(paths, len(paths) < total) for (_, _, total), paths in found.items()]


def names_of(tree: Tree, path: str) -> Names:
    is_linked = os.path.lexists(path) and is_hard_linked(os.lstat(path))
    linked = _linked_files(tree, recheck=True) if is_linked else ()
    return next((each for each in linked if path in each.paths), Names([path], is_linked))


def shared_with_outside(tree: Tree) -> list[str]:
    """Such files; or, where there are many, as uv and pnpm install them, their common folder."""
    groups = defaultdict(list)
    for paths, has_more in _linked_files(tree, recheck=False):
        for path in paths if has_more else ():
            *folders, _ = path[len(tree.top) :].split("/")
            ends = (at for at, name in enumerate(folders, 1) if f"{name}/" in DEPENDENCIES)
            groups[tuple(folders[: next(ends, 1)])].append(path)
    return [
        path
        for paths in groups.values()
        for path in ([os.path.commonpath(paths)] if len(paths) > _MOST_SINGLED_OUT else paths)
    ]
