"""Lists a tree as git would, less what is hidden. A folder's path ends in a slash."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from agentcli.workspace import ignore
from agentcli.workspace.access import Access, Judge
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.folders import Folder
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.layer import Layer, on_disk

_GITS_OWN = frozenset({".git/", ".git"})
_MOST_ENTRIES_FOR_A_GLANCE = 300


class _Ignoring(NamedTuple):
    """Git's rules in one folder."""

    patterns: ignore.Chain = ()
    repository: Repository | None = None
    everything: bool = False

    def below(self, folder: str) -> _Ignoring:
        is_listed = self.patterns and ignore.lists(self.patterns, folder)
        return self._replace(everything=True) if is_listed else self

    def covers(self, path: str) -> bool:
        is_listed = self.everything or ignore.lists(self.patterns, path)
        return is_listed and not (self.repository and self.repository.tracks(path))


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    ignored: int = 0
    complete: bool = True


class Tree:
    """The root, or an added folder."""

    def __init__(self, top: str, access: Access) -> None:
        self.top, self._access = top, access
        self.layer: Callable[[], Layer] = dict
        self._repositories: dict[str, Repository | None] = {}
        self._ignored: dict[str, tuple[object, frozenset[str]]] = {}
        around = Repository.around(Path(top))
        self._outermost = os.path.join(around.top, "") if around else top
        if self.is_ignored(top):  # the user chose it, and the rules above would empty it
            self._outermost = top

    def listing(self, start: str, most: int | None = None) -> Listing:
        """Naming an ignored folder lists all of it."""
        layer = self.layer()
        listing = (
            Listing() if layer and not os.path.isdir(start) else self._real_listing(start, most)
        )
        return self._with_layer(listing, start, layer) if layer and listing.complete else listing

    def _with_layer(self, real: Listing, start: str, layer: Layer) -> Listing:
        files = [path for path in real.files if on_disk(layer, path) == path]
        links = [path for path in real.links if on_disk(layer, path) == path]
        listing, judge = Listing(files, links, real.ignored), Judge(self._access)
        uses_git = start == self.top or not self.is_ignored(start)

        @cache
        def is_left_out(path: str) -> bool:
            return "/.git/" in path or (uses_git and self.is_ignored(path))

        for path, source in sorted(layer.items()):
            if not source or not path.startswith(start) or is_left_out(parent_of(path)):
                continue
            if not is_left_out(path) and not judge.is_secret(path):
                if os.path.islink(source):
                    listing.links.append(path)
                elif os.path.isfile(source):
                    listing.files.append(path)
        return listing

    def _real_listing(self, start: str, most: int | None) -> Listing:
        listing = Listing()
        for folder, ignored, left_out in self._walk(start):
            if most is not None and len(listing.files) + len(folder.names) > most:
                return Listing(complete=False)
            listing.ignored += len(ignored)
            listing.files += [folder.path + name for name in folder.files if name not in left_out]
            listing.links += [folder.path + name for name in folder.links if name not in left_out]
        return listing

    def top_names(self) -> list[str]:
        folder, _, left_out = next(self._walk(self.top))
        return sorted(folder.names - left_out)

    def hidden_near_the_top(self) -> list[str]:
        """In the first folders that a listing meets, since the first request waits for this."""
        hidden, room = list[str](), _MOST_ENTRIES_FOR_A_GLANCE
        for folder, _, _ in self._walk(self.top):
            hidden += sorted(folder.path + name for name in self._access.hidden_in(folder))
            if (room := room - len(folder.names)) < 0:
                break
        return hidden

    def is_ignored(self, path: str) -> bool:
        return any(ignoring.covers(step) for step, ignoring in self._descend(path))

    def is_tracked(self, path: str) -> bool:
        """For a folder: whether anything in it is."""
        steps = list(self._descend(path))
        repository = steps[-1][1].repository if steps else None
        return repository is not None and repository.tracks(path)

    def _walk(self, start: str) -> Iterator[tuple[Folder, frozenset[str], frozenset[str]]]:
        """Each folder, with the names in it that git ignores, and all those that are left out."""
        uses_git = start == self.top or not self.is_ignored(start)
        steps = list(self._descend(start)) if uses_git else []
        outermost = steps[-1][1].below(start) if steps else _Ignoring()
        waiting = [(start, self._access.scope_above(start), outermost)]
        with Cursor() as cursor:
            while waiting:
                path, scope, ignoring = waiting.pop()
                folder = self._access.folders.get(path, scope, cursor)
                if uses_git:
                    ignoring = self._enter(ignoring, path, folder.names.__contains__)
                ignored = self._ignored_in(folder, ignoring)
                left_out = ignored | self._access.hidden_in(folder) | _GITS_OWN
                yield folder, ignored, left_out
                for name in reversed(folder.folders):
                    if name not in left_out:
                        waiting.append((path + name, folder.scope, ignoring.below(path + name)))

    def _descend(self, path: str) -> Iterator[tuple[str, _Ignoring]]:
        """Each step from the repository's top down to `path`, with the rules that judge it."""
        steps = []
        while len(path) > len(self._outermost):
            steps.append(path)
            path = parent_of(path)
        ignoring = _Ignoring()
        for step in reversed(steps):
            folder = parent_of(step)
            ignoring = self._enter(ignoring, folder, _test_for_names_in(folder))
            yield step, ignoring
            ignoring = ignoring.below(step)

    def _enter(self, ignoring: _Ignoring, path: str, has: Callable[[str], bool]) -> _Ignoring:
        if has(".git/") or has(".git"):
            if not self._repositories.get(path):
                self._repositories[path] = Repository.at(Path(path))
            if repository := self._repositories[path]:
                ignoring = _Ignoring(repository.excludes(), repository)
        if rules := self._gitignore_in(path, has):
            patterns = ignore.extend(ignoring.patterns, path, ignore.load(rules))
            ignoring = ignoring._replace(patterns=patterns)
        return ignoring

    def _gitignore_in(self, folder: str, has: Callable[[str], bool]) -> str | None:
        if (path := folder + ".gitignore") in (layer := self.layer()):
            return layer[path]
        if not has(".gitignore") or (folder == self.top and self._ignores_all_without_a_repository):
            return None
        return path

    @cached_property
    def _ignores_all_without_a_repository(self) -> bool:
        """As in an unpacked source package, whose index stayed behind."""
        patterns = ignore.load(self.top + ".gitignore")
        if not patterns or Repository.around(Path(self.top)):
            return False
        with os.scandir(self.top) as entries:
            names = (each.name + "/" * each.is_dir(follow_symlinks=False) for each in entries)
            return all(map(patterns.verdict, names))

    def _ignored_in(self, folder: Folder, ignoring: _Ignoring) -> frozenset[str]:
        basis = folder, ignoring, ignoring.repository and ignoring.repository.index_stamp()
        known_basis, names = self._ignored.get(folder.path, (None, frozenset[str]()))
        if known_basis != basis:
            names = frozenset(n for n in folder.names if ignoring.covers(folder.path + n))
            names -= _GITS_OWN
            self._ignored[folder.path] = basis, names
        return names


def _test_for_names_in(folder: str) -> Callable[[str], bool]:
    return lambda name: os.path.lexists(folder + name)
