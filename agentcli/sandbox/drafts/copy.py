"""The draft where no overlay can be had: a private copy, which is kept between runs."""

from __future__ import annotations

import marshal
import os
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from agentcli.sandbox import scratch
from agentcli.sandbox.bubblewrap import Mount
from agentcli.sandbox.drafts import stand_ins as stand_in_files
from agentcli.sandbox.drafts.overlay import remove_overlay_attributes
from agentcli.sandbox.drafts.stand_ins import StandIns
from agentcli.sandbox.policy import Shown, View
from agentcli.storage import digest, folders_on, make_private, write_private
from agentcli.threads import stop_if_abandoned
from agentcli.undo.drafted import Changes
from agentcli.workspace import Workspace, files
from agentcli.workspace.files import Cursor, Status, is_folder, is_settled, parent_of, stamp_of
from agentcli.workspace.layer import Layer, cursor_for, on_disk
from agentcli.workspace.products import Products
from agentcli.workspace.secrets.names import SOURCE_EXTENSIONS

MOST_DATA = 500_000_000
"""A file, or a folder of files that are not source, past this size is not copied but read-only."""
_FOLDER = "folder"
_Wanted = dict[str, Status | Shown]


class Copy:
    def __init__(self, workspace: Workspace, place: Path) -> None:
        """Takes the first copy in `place` that no other command is using."""
        self.progress: Callable[[str], object] = len
        self._workspace, self.place, self._holding = workspace, str(place), ExitStack()
        for self._number in count():
            with suppress(BlockingIOError):
                self._folder = make_private(place / str(self._number)).resolve()
                self._holding.enter_context(scratch.locked(self._folder))
                break
        self._tree = str(make_private(self._folder / "tree"))
        self._entries: dict[str, tuple[object, object]] = {}
        """For each real path: what was copied from there, and how the copy was left."""
        with suppress(OSError, ValueError, EOFError, TypeError):
            self._entries = marshal.loads((self._folder / "entries").read_bytes())
        self._changes: Changes | None = None
        self._kept: tuple[str, ...] = ()
        self._left_out: set[str] = set()
        self._special_files: set[str] = set()
        """Pipes, sockets and devices, which are not copied."""
        self._is_verified = False

    def mounts(self, view: View, stand_ins: StandIns) -> Iterator[Mount]:
        if not self._is_verified:
            self.keep_only(())
        self._is_verified = False
        self._bring_up_to_date(self._wanted(view), view)
        for path in view.shown:
            if path in self._entries:
                stand_ins.watch(path, self._tree + path)
        for top in view.tops:
            yield "--bind", self._tree + top[:-1], top[:-1]
        for path in sorted(self._left_out):
            # A folder that is a mount point cannot be moved, and so leave its data behind.
            top = next(top for top in view.tops if path.startswith(top))
            yield from (("--bind", self._tree + each, each) for each in folders_on(path, top))
            yield from stand_ins.read_only(path)

    def _wanted(self, view: View) -> _Wanted:
        def enters(path: str, status: Status) -> bool:
            is_passed = path in view.shown or path in self._left_out or path + "/" in self._kept
            return not is_passed and os.access(path, os.R_OK | os.X_OK)

        found: dict[str, Status] = {}
        with Cursor() as live:
            for top in view.tops:
                found.update(live.walk(top, enters))
        found = _with_layer(found, view.layer) if view.layer else found
        self._left_out = {path for path in self._left_out if path in found}
        self._left_out.update(self._too_much_data(found, view))
        left_out = tuple(path + "/" for path in self._left_out)
        wanted: _Wanted = {
            **found,
            **{p: s for p, s in view.shown.items() if p.startswith(view.tops)},
        }
        # A lasting draft may have files of its own in these.
        hidden = tuple(p + "/" for p in view.shown if view.layer and view.is_hidden_folder(p))
        for path in self._left_out:
            wanted[path] = found[path] if is_folder(found[path]) else Shown(b"", 0o400, 0, False)
        if passed := left_out + self._kept + hidden:
            wanted = {path: each for path, each in wanted.items() if not path.startswith(passed)}
        return wanted

    def _too_much_data(self, found: dict[str, Status], view: View) -> Iterator[str]:
        if sum(status.st_size for status in found.values()) <= MOST_DATA:
            return
        products = Products(self._workspace.top, self._workspace.tree)
        sizes: Counter[str] = Counter()
        chosen = []
        for path, status in reversed(found.items()):  # a folder comes after all that is in it
            if path in view.shown or path.rpartition(".")[2].lower() in SOURCE_EXTENSIONS:
                size = sizes[path + "/"]
            else:
                size = sizes[path + "/"] if is_folder(status) else status.st_size
            is_huge = size > MOST_DATA and not path.endswith(("/.git", "/objects"))
            if is_huge and products.of(path + "/" * is_folder(status)).role in ("source", "git"):
                chosen.append(path)
            else:
                sizes[parent_of(path)] += size
        inside = tuple(path + "/" for path in chosen)
        yield from (path for path in chosen if not path.startswith(inside))

    def _bring_up_to_date(self, wanted: _Wanted, view: View) -> None:
        entries, tree, reported = self._entries, self._tree, time.monotonic()
        with cursor_for(view.layer) as live, Cursor() as drafted:
            for top in view.tops:
                os.makedirs(tree + top, exist_ok=True)
                entries |= dict.fromkeys((*folders_on(top, "/"), top[:-1]), (_FOLDER, None))
            for path, (origin, stamp) in list(entries.items()):
                is_current = path in wanted and origin == _origin_of(wanted[path])
                is_around = stamp is None and any(top.startswith(path + "/") for top in view.tops)
                if not is_current and not is_around and not f"{path}/".startswith(self._kept):
                    drafted.remove_all(tree + path)
                    del entries[path]
            missing = sorted(p for p in wanted.keys() - entries.keys() if p + "/" not in self._kept)
            self._special_files.clear()
            for number, path in enumerate(missing):
                stop_if_abandoned()
                self._add(path, wanted[path], live, drafted)
                if time.monotonic() - reported > 0.3:
                    reported = time.monotonic()
                    self.progress(f"copying the root: {number:,} of {len(missing):,}")
            self._set_folder_modes(wanted, drafted)
        if len(missing) > 1000:
            self._save()

    def _add(self, path: str, origin: Status | Shown, live: Cursor, drafted: Cursor) -> None:
        copied = self._tree + path
        if _origin_of(origin) == _FOLDER:
            drafted.make_folder(copied)
            self._entries[path] = _FOLDER, 0o700
            return
        if isinstance(origin, Shown):
            stand_in_files.put(drafted, copied, origin)
        elif stat.S_ISREG(origin.st_mode) or stat.S_ISLNK(origin.st_mode):
            try:
                files.copy(live, path, drafted, copied)
            except (FileNotFoundError, PermissionError):
                return  # it has just gone, or could not be read in the sandbox either
        else:
            self._special_files.add(path)
        if status := drafted.status(copied):
            is_sure = isinstance(origin, Shown) or is_settled(origin)
            self._entries[path] = _origin_of(origin) if is_sure else None, _stamp_of_copy(status)

    def _set_folder_modes(self, wanted: _Wanted, drafted: Cursor) -> None:
        """Last, since a read-only folder takes no files. Listing the changes opens them again."""
        for path, (origin, had) in reversed(list(self._entries.items())):
            if origin == _FOLDER and (each := wanted.get(path)) is not None:
                mode = 0o700 if isinstance(each, Shown) else each.st_mode & 0o1777
                if mode != had or mode & 0o700 != 0o700:
                    drafted.set_mode(self._tree + path, mode)
                    self._entries[path] = _FOLDER, mode

    def changes(self, view: View | None = None) -> Changes:
        changes: Changes = {}
        gone, start = set(self._entries), len(self._tree)
        with Cursor() as drafted:
            for source, status in drafted.walk(self._tree + "/", drafted.open_up):
                gone.discard(path := source[start:])
                known = self._entries.get(path)
                if not known or known[1] not in (_stamp_of_copy(status), None):
                    changes[path] = source, status
                    if stat.S_ISREG(status.st_mode):
                        remove_overlay_attributes(drafted, source, status)
        changes |= dict.fromkeys(gone)
        for path in self._special_files:  # it went with its folder, as it would in an overlay
            folder = os.path.dirname(path)
            if folder in changes and not ((new := changes[folder]) and is_folder(new[1])):
                changes[path] = None
        self._changes = changes
        return changes

    def keep_only(self, folders: Sequence[str]) -> None:
        changes = self.changes() if self._changes is None else self._changes
        self._kept = tuple(folders)
        with Cursor() as drafted:
            for path, new in changes.items():
                if f"{path}/".startswith(self._kept):
                    continue
                origin, _ = self._entries.pop(path, (None, None))
                if origin == _FOLDER and new and is_folder(new[1]):
                    self._entries[path] = _FOLDER, new[1].st_mode & 0o1777
                else:
                    drafted.remove_all(self._tree + path)
        self._changes, self._is_verified = None, True

    def _save(self) -> None:
        write_private(self._folder / "entries", marshal.dumps(self._entries), sync=False)

    def close(self) -> None:
        """Only the first is kept: the others served commands that ran at the same time."""
        with self._holding, suppress(OSError):
            if self._number:
                scratch.remove(str(self._folder))
            else:
                self._save()


def _with_layer(real: dict[str, Status], layer: Layer) -> dict[str, Status]:
    """Each folder before what is in it."""
    found = {path: status for path, status in real.items() if on_disk(layer, path) == path}
    found |= {path: os.lstat(source) for path, source in layer.items() if source}
    return dict(sorted(found.items()))


def _origin_of(each: Status | Shown) -> object:
    if isinstance(each, Shown):
        return _FOLDER if each.data is None else (digest(each.data), each.mode, each.mtime)
    return _FOLDER if is_folder(each) else stamp_of(each)


def _stamp_of_copy(status: Status) -> object:
    return status.st_mode & 0o1777 if is_folder(status) else (status.st_mode, *stamp_of(status))
