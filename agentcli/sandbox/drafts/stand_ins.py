"""One sandbox's stand-ins on disk, and which of them its command has opened."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property

from agentcli.sandbox.bubblewrap import Mount
from agentcli.sandbox.policy import Shown, View
from agentcli.storage import folders_on, within
from agentcli.undo.drafted import Changes
from agentcli.workspace.files import Cursor, is_folder
from agentcli.workspace.inotify import OPENED, Inotify

OPAQUE = "user.overlay.opaque"


def put(cursor: Cursor, path: str, shown: Shown) -> None:
    if shown.data is None:
        cursor.make_folder(path)
    else:
        with cursor.create(path) as file:
            file.write(shown.data)
        cursor.set_mode(path, shown.mode)
        cursor.set_time(path, shown.mtime)


class StandIns:
    def __init__(self, view: View, folder: str) -> None:
        """`folder` is this sandbox's own, and may be used for anything else that it needs."""
        self._view, self.folder = view, folder
        self._watches: dict[int, str] = {}
        self.late: dict[str, Shown] = {}
        """Those that were written into the draft while its command ran."""

    def lie_in(self, top: str) -> bool:
        return any(path.startswith(top) for path in self._view.shown)

    @cached_property
    def tree(self) -> str:
        """A folder that holds each stand-in at the path of its secret."""
        view, tree = self._view, f"{self.folder}/shown"
        for top in (*view.tops, *view.read_only):
            os.makedirs(tree + top, exist_ok=True)
        with Cursor() as cursor:
            for folder in view.folders:
                with suppress(FileExistsError):
                    cursor.make_folder(tree + folder[:-1])
            for path, shown in view.shown.items():
                with suppress(FileExistsError):  # a hidden folder with the root in it
                    put(cursor, tree + path, shown)
                self.watch(path, tree + path)
        return tree

    def as_layer(self, top: str) -> str:
        """To lay over the real files. A folder takes its mode from the topmost layer."""
        view, tree = self._view, self.tree
        with Cursor() as cursor:
            for path, shown in view.shown.items():
                if shown.data is None and path.startswith(top):
                    os.setxattr(f"/proc/self/fd/{cursor.folder(f'{tree}{path}/')}", OPAQUE, b"y")
            for folder, (mode, _) in reversed(list(view.folders.items())):
                if folder.startswith(top):
                    cursor.set_mode(tree + folder[:-1], mode | 0o500)
        return tree + top[:-1]

    def read_only(self, top: str) -> Iterator[Mount]:
        """The real folder or file, with a mount on each secret, for where no overlay can be had."""
        view, top = self._view, top.rstrip("/")
        others = [each[:-1] for each in (*view.tops, *view.read_only) if each.startswith(top + "/")]

        def is_its_own(path: str) -> bool:
            in_another = any(within(path, each) for each in others if each != top)
            is_covered = any(map(view.is_hidden_folder, folders_on(path, top + "/")))
            return within(path, top) and not in_another and not is_covered

        yield "--ro-bind", top, top
        for path in filter(is_its_own, view.shown):
            if not os.path.islink(path):  # a mount would follow it
                yield "--ro-bind", self.tree + path, path
        for path in filter(is_its_own, view.specials):
            yield "--ro-bind", os.devnull, path

    def watch(self, path: str, on_disk: str) -> None:
        # The sandbox itself opens a hidden folder with the root in it, to mount the root there.
        holds_the_root = any(within(top, path) for top in self._view.tops)
        if self._view.shown[path].lacks_something and not holds_the_root:
            self._watches[_opens().inotify.watch(on_disk, OPENED)] = path

    def add_late(self, path: str, shown: Shown, on_disk: str) -> None:
        self.late[path] = shown
        self._watches[_opens().inotify.watch(on_disk, OPENED)] = path

    def without_late_ones(self, changes: Changes) -> Changes:
        """They are no change of the command's, unless it has touched them."""

        def is_untouched(path: str) -> bool:
            _, status = changes.get(path) or ("", None)
            mtime = self.late[path].mtime
            return status is not None and (is_folder(status) or status.st_mtime_ns == mtime)

        ours = tuple(path + "/" for path in self.late if is_untouched(path))
        return (
            {p: new for p, new in changes.items() if not f"{p}/".startswith(ours)}
            if ours
            else changes
        )

    def opened(self) -> list[str]:
        """The secrets whose stand-in lacks something, and was opened since the last call."""
        watches = _opens().take(list(self._watches)) if self._watches else ()
        return sorted(self._watches[watch] for watch in watches)

    def close(self) -> None:
        for watch in self._watches:
            _opens().inotify.unwatch(watch)
        self.opened()


class _Opens:
    """Shares one inotify instance among all commands: a user may have only a few."""

    def __init__(self) -> None:
        self.inotify, self._opened, self._reading = Inotify(), set[int](), threading.Lock()

    def take(self, watches: Iterable[int]) -> set[int]:
        """Those that have been opened."""
        with self._reading:
            self._opened.update(each.watch for each in self.inotify.read() if each.kind & OPENED)
            taken = self._opened.intersection(watches)
            self._opened -= taken
        return taken


_opens = cache(_Opens)
