"""Repeats each change to the real files in a running job's draft, so that hot reload works.

An overlay does not show a file that was replaced beneath it, and tells no watcher of any change.
"""

from __future__ import annotations

import os
import shutil
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from agentcli.sandbox.drafts import stand_ins
from agentcli.sandbox.policy import View
from agentcli.storage import folders_on
from agentcli.workspace import files
from agentcli.workspace.files import Cursor, Status, is_folder
from agentcli.workspace.inotify import CHANGED, OVERFLOWED, Inotify
from agentcli.workspace.layer import Layer, changed_between, cursor_for

_LARGEST_RELAYED = 100_000_000
_NOT_RELAYED = ("/.git/", "/__pycache__/")


class Relay:
    def __init__(
        self,
        sandbox_root: str,
        view_now: Callable[[], View],
        layer_now: Callable[[], Layer],
        began_ns: int,
    ) -> None:
        """`sandbox_root` leads to the job's own `/`."""
        self._sandbox_root, self._view_now, self._began_ns = sandbox_root, view_now, began_ns
        self._inotify, self._lock = Inotify(), threading.Lock()
        self._folders: dict[int, str] = {}
        self._layer_now, self._is_closed = layer_now, False
        self.repeated_at = 0.0
        view = view_now()
        self._top, self._survey, self._layer = view.tops[0], view.survey, view.layer
        for folder in view.survey.folders:
            if folder.startswith(self._top):
                self._watch(folder)

    @property
    def descriptor(self) -> int:
        """Readable when there is something to catch up on."""
        return self._inotify.descriptor

    def _watch(self, folder: str) -> None:
        if not _is_left_out(folder) and (watch := self._inotify.watch(folder, CHANGED)) >= 0:
            self._folders[watch] = folder

    def catch_up(self) -> None:
        layer = self._layer_now()
        with self._lock, cursor_for(layer) as live, Cursor(self._sandbox_root) as job:
            events = [] if self._is_closed else list(self._inotify.read())
            drafted, self._layer = changed_between(self._layer, layer), layer
            if self._is_closed or not (events or drafted):
                return
            paths = {
                self._folders[e.watch] + e.name
                for e in events
                if e.name and e.watch in self._folders
            }
            if any(event.kind & OVERFLOWED for event in events):
                paths.update(p for p, s in live.walk(self._top) if s.st_ctime_ns > self._began_ns)
            # The files are listed before the verdict is asked, so that no new secret slips between.
            changed = dict(self._with_what_is_inside(sorted(paths), live))
            changed |= {p: live.status(p) for p in drafted if not _is_left_out(p + "/")}
            view = self._view_now()
            self._survey = view.survey
            for path in sorted(changed):
                with suppress(OSError):  # it has changed again, or the job has put something there
                    if not any(map(view.is_hidden_folder, folders_on(path, self._top))):
                        self._repeat(path, changed[path], view, live, job)
                        self.repeated_at = time.monotonic()

    def _with_what_is_inside(
        self, paths: list[str], live: Cursor
    ) -> list[tuple[str, Status | None]]:
        def enters(path: str, status: Status) -> bool:
            self._watch(path + "/")
            return not _is_left_out(path + "/")

        found: list[tuple[str, Status | None]] = []
        for path in paths:
            with suppress(OSError):
                found.append((path, status := live.status(path)))
                if (
                    status
                    and is_folder(status)
                    and self._is_new(path + "/")
                    and enters(path, status)
                ):
                    found += (inside := dict(live.walk(path + "/", enters))).items()
                    found += ((each, None) for each in self._listed_in(path) if each not in inside)
        return [(path, status) for path, status in found if not _is_left_out(path + "/")]

    def _listed_in(self, path: str) -> list[str]:
        """What the real folder of this name held before. One that is moved away names nothing."""
        return (
            [
                folder + name.rstrip("/")
                for folder, listing in self._survey.folders.items()
                if folder.startswith(path + "/")
                for name in listing.names
            ]
            if path + "/" in self._survey.folders
            else []
        )

    def _is_new(self, folder: str) -> bool:
        """A watch belongs to a folder, not to its name."""
        return self._folders.get(self._inotify.watch(folder, CHANGED)) != folder

    def _repeat(
        self, path: str, real: Status | None, view: View, live: Cursor, job: Cursor
    ) -> None:
        had = job.status(path)
        if path in view.shown or real is None:
            job.remove_all(path)
            if path in view.shown:
                stand_ins.put(job, path, view.shown[path])
        elif is_folder(real):
            if not is_folder(had):
                job.remove_all(path)
                job.make_folder(path, stat.S_IMODE(real.st_mode) | 0o700)
        elif real.st_size <= _LARGEST_RELAYED:
            if had and stat.S_ISREG(had.st_mode) and stat.S_ISREG(real.st_mode):
                _overwrite(path, had, real, live, job)
            elif stat.S_ISREG(real.st_mode) or stat.S_ISLNK(real.st_mode):
                job.remove_all(path)
                files.copy(live, path, job, path)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._inotify.close()


def _is_left_out(folder: str) -> bool:
    return any(each in folder for each in _NOT_RELAYED)


def _overwrite(path: str, had: Status, real: Status, live: Cursor, job: Cursor) -> None:
    """In place, as an editor saves: every kind of watcher notices that."""
    mode = stat.S_IMODE(real.st_mode) | 0o600
    if stat.S_IMODE(had.st_mode) != mode:  # a watcher may pass over the second of two events
        job.set_mode(path, mode)
    folder, name = job.at(path)
    flags = os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with live.open(path) as source, open(os.open(name, flags, dir_fd=folder), "wb") as target:
        shutil.copyfileobj(source, target)
        target.flush()
        if target.tell() < os.fstat(target.fileno()).st_size:
            target.truncate()
