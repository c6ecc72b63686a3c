"""Turns the verdicts on a tree into what a command is shown: a stand-in for each secret."""

from __future__ import annotations

import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from agentcli.sandbox.policy import Shown, View
from agentcli.workspace import Workspace, ignore
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, Status, is_folder, parent_of
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.layer import cursor_for
from agentcli.workspace.layer_repositories import repositories_in
from agentcli.workspace.survey import Survey

_LARGEST_PARSED = 1_000_000


def view_of(workspace: Workspace, survey: Survey, usable: Sequence[str]) -> View:
    """`usable` are the globs of the secrets that commands may read."""
    access = workspace.access
    tops = (workspace.top, *access.git_folders_outside([workspace.top]))
    added = access.tops[1:]
    read_only = tuple(
        each for each in (*added, *access.git_folders_outside(added)) if each not in tops
    )
    layer = workspace.layer
    hidden = {path: path for path in workspace.layer_secrets.among(layer, survey)} | survey.hidden
    with cursor_for(layer) as cursor:
        shown = _Secrets(workspace, survey, usable, cursor).shown_in((*tops, *read_only), hidden)
        assumed: dict[str, set[bytes]] = {}
        for repository in repositories_in(survey, layer):
            assumed |= _mark_tracked_secrets(repository, shown)
        folders = dict(_folders_above(shown, (*tops, *read_only), cursor))
    specials = [f.path + name for f in survey.folders.values() if f.specials for name in f.specials]
    return View(tops, read_only, shown, folders, tuple(specials), assumed, survey, layer)


def with_pinned_files(view: View, pinned: Mapping[str, bytes]) -> View:
    shown = dict(view.shown)
    with cursor_for(view.layer) as cursor:
        for path, data in pinned.items():
            if is_folder(cursor.status(parent_of(path)[:-1])):
                shown[path] = Shown(data, 0o755, time.time_ns(), lacks_something=False)
        folders = dict(_folders_above(shown, (*view.tops, *view.read_only), cursor))
    return replace(view, shown=shown, folders=folders)


class _Secrets:
    def __init__(
        self, workspace: Workspace, survey: Survey, usable: Sequence[str], cursor: Cursor
    ) -> None:
        self._rules, self._survey, self._cursor = workspace.access.rules, survey, cursor
        self._judge = Judge(workspace.access, survey)
        patterns = [each for glob in usable for each in _as_absolute(glob, workspace.access.tops)]
        self._usable = ignore.AbsolutePatterns(patterns) if patterns else None
        self._links_to: defaultdict[str, list[str]] = defaultdict(list)
        for link, target in survey.secret_links.items():
            self._links_to[target].append(link)

    def shown_in(self, tops: tuple[str, ...], hidden: Mapping[str, str]) -> dict[str, Shown]:
        shown: dict[str, Shown] = {}
        for path, named_by in hidden.items():
            if not path.startswith(tops) or path in tops:
                continue
            if self._is_usable(path):
                for inner in self._always_hidden_in(path):
                    shown |= self._stand_in(inner, inner)
            else:
                shown |= self._stand_in(path.rstrip("/"), named_by)
        for link, target in self._survey.secret_links.items():
            if not target.startswith(tops) and not _lies_in_one_of(link, shown):
                shown |= self._from_out_of_reach(target, link)
        for path in self._survey.secret_files if self._usable else ():
            if self._is_usable(path) and _lies_in_one_of(path, shown):
                shown |= self._from_out_of_reach(path, path)
        return shown

    def _is_usable(self, path: str) -> bool:
        if not self._usable:
            return False
        names = [path, *self._links_to[path]]
        return any(map(self._usable.covers, names)) and not any(map(self._rules.always_hide, names))

    def _always_hidden_in(self, usable: str) -> Iterator[str]:
        def is_hidden(path: str, status: Status) -> bool:
            return self._rules.always_hide(path + "/" * is_folder(status))

        def enters(path: str, status: Status) -> bool:
            return not is_hidden(path, status) and os.access(path, os.R_OK | os.X_OK)

        if usable.endswith("/") and os.access(usable, os.R_OK | os.X_OK):
            for path, status in self._cursor.walk(usable, enters):
                if is_hidden(path, status):
                    yield path

    def _stand_in(self, path: str, named_by: str) -> dict[str, Shown]:
        """Nothing, if it has just gone."""
        from agentcli.workspace.secrets.stand_ins import stand_in

        if not (status := self._cursor.status(path)):
            return {}
        mode, mtime = status.st_mode & 0o777, status.st_mtime_ns
        if is_folder(status):
            return {path: Shown(None, mode, mtime, lacks_something=True)}
        if not stat.S_ISREG(status.st_mode):
            return {}
        try:
            data = self._cursor.read(path, _LARGEST_PARSED)
        except OSError:  # it is too large to be settings, or we may not read it either
            return {path: Shown(b"", mode, mtime, lacks_something=True)}
        made = stand_in(named_by, data, is_listed=self._judge.is_listed(path))
        return {path: Shown(made.data, mode, mtime, made.lacks_something)}

    def _from_out_of_reach(self, path: str, to: str) -> dict[str, Shown]:
        """A file outside the root or in a hidden folder. Unless usable, not even its keys show."""
        try:
            status = self._cursor.status(path.rstrip("/"))
            if not status or not stat.S_ISREG(status.st_mode):
                return {}
            is_usable = self._is_usable(path)
            data = self._cursor.read(path, _LARGEST_PARSED) if is_usable else b""
        except OSError:  # as above
            return {to: Shown(b"", 0o600, 0, lacks_something=True)}
        return {to: Shown(data, 0o600, status.st_mtime_ns, lacks_something=not is_usable)}


def _as_absolute(glob: str, tops: Sequence[str]) -> list[str]:
    """As in `.gitignore`, a bare name matches at any depth. A path starts from the root."""
    if "/" not in glob.rstrip("/"):
        return [f"{ignore.escape(top)}**/{glob}" for top in tops]
    return [os.path.normpath(os.path.join(ignore.escape(tops[0]), os.path.expanduser(glob)))]


def _above(path: str) -> Iterator[str]:
    while (path := parent_of(path)) not in ("/", ""):
        yield path


def _lies_in_one_of(path: str, shown: dict[str, Shown]) -> bool:
    return any(folder[:-1] in shown for folder in _above(path))


def _mark_tracked_secrets(repository: Repository, shown: dict[str, Shown]) -> dict[str, set[bytes]]:
    """Or git would take a stand-in for a change, and print or commit it."""
    top = os.path.join(repository.top, "")
    inside = (
        path + "/" * (each.data is None) for path, each in shown.items() if path.startswith(top)
    )
    if not (tracked := list(filter(repository.tracks, inside))):
        return {}
    from agentcli.workspace.git.index import assuming_unchanged, index_names

    index = repository.git_folder / "index"
    if os.path.realpath(index) != str(index) or _lies_in_one_of(str(index), shown):
        return {}
    # Not a dotenv file, whose credentials are masked: skipping would hinder `git rm --cached`.
    looking_empty = [path for path in tracked if not shown[path.rstrip("/")].data]
    marked = assuming_unchanged(repository, tracked, looking_empty)
    status = (repository.drafted_index or index).stat()
    # Git compares the times of files with that of the index.
    shown[str(index)] = Shown(marked, status.st_mode & 0o777, status.st_mtime_ns, False)
    return {str(index): index_names(repository, tracked)}


def _folders_above(
    shown: dict[str, Shown], tops: tuple[str, ...], cursor: Cursor
) -> Iterator[tuple[str, tuple[int, int]]]:
    folders = set(tops)
    for path in (*shown, *tops):
        for folder in _above(path):
            if folder in folders or not folder.startswith(tops):
                break
            folders.add(folder)
    for folder in sorted(folders):
        if status := cursor.status(folder[:-1] or "/."):
            yield folder, (stat.S_IMODE(status.st_mode), status.st_ino)
