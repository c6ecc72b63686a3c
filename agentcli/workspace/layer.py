"""Changes that lie over the real files without having landed, as those of a lasting draft do."""

from __future__ import annotations

import errno
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from agentcli.workspace.files import Cursor, Status, is_folder, parent_of

Layer = Mapping[str, str | None]
"""For each real path, with no slash at its end: where its new version lies, or None if it has gone.

A folder's new version is an empty folder, which gives only its mode.
"""
_MOST_LINKS_IN_A_PATH = 40


def on_disk(layer: Layer, path: str) -> str | None:
    """Where to find what the layer shows at a path that has no link in its folders."""
    if not layer or path in layer:
        return layer.get(path, path)
    folder = path
    while folder := parent_of(folder)[:-1]:
        if folder in layer:  # the real files show through a folder, and through nothing else
            source = layer[folder]
            return path if source and os.path.isdir(source) and not os.path.islink(source) else None
    return path


def resolve(layer: Layer, path: str) -> str | None:
    """With no link left in it; None for a loop of links. The path need not exist."""
    here, waiting, links = "/", path.split("/")[::-1], 0
    while waiting:
        step = os.path.normpath(os.path.join(here, waiting.pop()))
        source = on_disk(layer, step)
        if not source or not os.path.islink(source) or (source == step and _is_behind_a_link(step)):
            here = step
        elif (links := links + 1) > _MOST_LINKS_IN_A_PATH:
            return None
        else:
            target = os.readlink(source)
            here = "/" if target.startswith("/") else here
            waiting += target.split("/")[::-1]
    return here


def _is_behind_a_link(path: str) -> bool:
    """As when the layer has a folder where the real files have a link."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) != folder


def changed_between(old: Layer, new: Layer) -> set[str]:
    return {path for path, _ in old.items() ^ new.items()}


def cursor_for(layer: Layer) -> Cursor:
    return _LayeredCursor(layer) if layer else Cursor()


def walking_cursor_for(layer: Layer) -> Cursor:
    """Its `walk` finds what the layer shows, too."""
    return _WalkingCursor(layer) if layer else Cursor()


class _LayeredCursor(Cursor):
    """For looking at single entries. It lists folders as they really are."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self._layer = layer

    def at(self, path: str) -> tuple[int, str]:
        if (source := on_disk(self._layer, path)) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return super().at(source)


class _WalkingCursor(_LayeredCursor):
    def walk(
        self, top: str, enters: Callable[[str, Status], bool] = lambda path, status: True
    ) -> Iterator[tuple[str, Status]]:
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            is_real = os.path.isdir(folder) and not _is_behind_a_link(folder)
            real = [folder + each.name for each in self.entries(folder)] if is_real else []
            for path in sorted({*real, *self._by_folder[folder]}):
                if status := self.status(path):
                    yield path, status
                    if is_folder(status) and enters(path, status):
                        waiting.append(path + "/")

    @cached_property
    def _by_folder(self) -> Mapping[str, list[str]]:
        paths = defaultdict(list)
        for path in self._layer:
            paths[parent_of(path)].append(path)
        return paths
