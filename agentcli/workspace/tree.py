"""One cached listing of a folder tree, shared by the tools, completion, the sandbox and undo."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from agentcli.threads import stop_if_abandoned
from agentcli.workspace import ignore, secrecy
from agentcli.workspace.ignore import Chain, Rules
from agentcli.workspace.repository import Repository

CACHES = frozenset({"__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"})
_DEPENDENCIES = CACHES | {"node_modules/", ".tox/", ".nox/", "site-packages/"}
_GENERATED_IF_IGNORED = frozenset(
    {"build/", "dist/", "target/", "out/", "vendor/", "venv/", ".venv/", ".next/", ".gradle/"}
)


def is_settled(status: os.stat_result) -> bool:
    """Whether a later change would show in the timestamps, which tick coarsely."""
    tick = 2_000_000_000 if status.st_ctime_ns % 1_000_000_000 == 0 else 20_000_000
    return time.time_ns() - status.st_ctime_ns > tick


def _exists_in(folder: str, name: str) -> bool:
    return os.path.lexists(folder + name)


@dataclass
class Folder:
    """Paths are absolute strings here, and a folder's path or name ends in a slash."""

    path: str
    stamp: tuple[int, ...] | None = None
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    specials: list[str] = field(default_factory=list)
    names: frozenset[str] = frozenset()
    protected: tuple[str, ...] = ()
    secrets: tuple[object, frozenset[str]] = (None, frozenset())
    ignored: tuple[object, frozenset[str]] = (None, frozenset())


class Scope(NamedTuple):
    """The rules in force in one folder."""

    git: Chain = ()
    hiding: Chain = ()
    repository: Repository | None = None
    all_ignored: bool = False

    def below(self, folder: str) -> Scope:
        is_listed = self.git and ignore.lists(self.git, folder)
        return self._replace(all_ignored=True) if is_listed else self


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    ignored: int = 0
    complete: bool = True


class Tree:
    def __init__(self, top: Path, unhidden: Rules | None, private: tuple[str, ...]) -> None:
        self.top = os.path.join(top, "")
        self._unhidden, self._private = unhidden, private
        self._folders: dict[str, Folder] = {}
        self._repositories: dict[str, Repository | None] = {}
        self._aliased: set[str] = set()
        self.repository = Repository.around(top)
        self._rules_start = os.path.join(self.repository.top, "") if self.repository else self.top
        if self.is_ignored(self.top):  # the user chose it, and the rules above would empty it
            self._rules_start = self.top

    def folder(self, path: str) -> Folder:
        """Read again only if it has changed."""
        stop_if_abandoned()
        try:
            status = os.stat(path)
            stamp = status.st_ino, status.st_mtime_ns, status.st_ctime_ns
            if (known := self._folders.get(path)) and known.stamp == stamp:
                return known
            fresh = Folder(path, stamp if is_settled(status) else None)
            with os.scandir(path) as entries:
                for entry in entries:
                    if entry.is_file(follow_symlinks=False):
                        fresh.files.append(entry.name)
                    elif entry.is_dir(follow_symlinks=False):
                        fresh.folders.append(entry.name + "/")
                    else:
                        (fresh.links if entry.is_symlink() else fresh.specials).append(entry.name)
        except OSError:
            return Folder(path)
        fresh.files.sort()
        fresh.folders.sort()
        fresh.names = frozenset((*fresh.files, *fresh.folders, *fresh.links, *fresh.specials))
        fresh.protected = tuple(
            name
            for name in fresh.names
            if name[0] == "." and name.rstrip("/").lower() in secrecy.PROTECTED
        )
        self._folders[path] = fresh
        return fresh

    def walk(self, start: str, *, git: bool = False) -> Iterator[tuple[Folder, Scope, set[str]]]:
        """Never enters `.git`, a link, or a name that the caller adds to the set.

        Git's rules are loaded only on request.
        """
        stack = [(start, self._scope_above(start, git))]
        while stack:
            path, outer = stack.pop()
            folder, skipped = self.folder(path), {".git/", ".git"}
            scope = self._enter(outer, path, folder.names.__contains__, git)
            yield folder, scope, skipped
            for name in reversed(folder.folders):
                if name not in skipped:
                    stack.append((path + name, scope.below(path + name)))

    def _enter(self, scope: Scope, path: str, has: Callable[[str], bool], git: bool) -> Scope:
        if has(".agentignore"):
            rules = ignore.load(path + ".agentignore", follow=True)
            scope = scope._replace(hiding=ignore.extend(scope.hiding, path, rules))
        if git and (has(".git/") or has(".git")) and (found := self.repository_at(path)):
            scope = Scope(found.excludes(), scope.hiding, found)
        if git and has(".gitignore") and not (path == self.top and self._top_rules_hide_all):
            rules = ignore.load(path + ".gitignore")
            scope = scope._replace(git=ignore.extend(scope.git, path, rules))
        return scope

    @cached_property
    def _top_rules_hide_all(self) -> bool:
        """As in an unpacked source package, whose index stayed behind."""
        rules = None if self.repository else ignore.load(self.top + ".gitignore")
        return rules is not None and all(map(rules.verdict, self.folder(self.top).names))

    def repository_at(self, path: str) -> Repository | None:
        if not self._repositories.get(path):
            self._repositories[path] = Repository.at(Path(path))
        return self._repositories[path]

    def _descend(self, path: str, git: bool) -> Iterator[tuple[str, str, Scope]]:
        """Each folder above `path`, from the repository's top down, with the next name."""
        here = self._rules_start
        scope = Scope()
        for name in path[len(here) :].replace("/", "/\0").split("\0"):
            if name:
                scope = self._enter(scope, here, partial(_exists_in, here), git)
                yield here, name, scope
                here += name
                scope = scope.below(here)

    def _scope_above(self, path: str, git: bool) -> Scope:
        steps = list(self._descend(path, git))
        return steps[-1][2].below(path) if steps else Scope()

    def _hides(self, folder: str, name: str, hiding: Chain, *, look_inside: bool) -> bool:
        path = folder + name
        if path in self._private or (hiding and ignore.lists(hiding, path)):
            return True
        by_default = (
            secrecy.is_secret_name(folder, name)
            or path in self._aliased
            or (look_inside and name[-1] != "/" and secrecy.holds_private_key(folder, name))
        )
        return by_default and not (
            self._unhidden and self._unhidden.verdict(path[len(self.top) :]) is False
        )

    def is_secret(self, path: str) -> bool:
        self._note_aliases(self.folder(self.top))
        return any(
            self._hides(folder, name, scope.hiding, look_inside=True)
            for folder, name, scope in self._descend(path, git=False)
            if folder.startswith(self.top)
        )

    def _note_aliases(self, folder: Folder) -> None:
        """What a link with a secret's name points to is a secret under its own name too."""
        for name in folder.links:
            if secrecy.is_secret_name(folder.path, name) and os.path.isfile(folder.path + name):
                self._aliased.add(os.path.realpath(folder.path + name))

    def secrets_in(self, folder: Folder, scope: Scope) -> frozenset[str]:
        self._note_aliases(folder)
        if folder.secrets[0] != (key := (scope.hiding, len(self._aliased))):
            inside = not any(
                f"/{each}" in folder.path[len(self.top) - 1 :] for each in _DEPENDENCIES
            )
            hides = self._hides
            names = (n for n in folder.names if hides(folder.path, n, key[0], look_inside=inside))
            folder.secrets = key, frozenset(names)
        return folder.secrets[1]

    def _ignored_in(self, folder: Folder, scope: Scope) -> frozenset[str]:
        key = scope, scope.repository and scope.repository.index_stamp()
        if folder.ignored[0] != key:
            names = (name for name in folder.names if self._ignores(scope, folder.path + name))
            folder.ignored = key, frozenset(names) - {".git/", ".git"}
        return folder.ignored[1]

    @staticmethod
    def _ignores(scope: Scope, path: str) -> bool:
        listed = scope.all_ignored or ignore.lists(scope.git, path)
        return listed and not (scope.repository and scope.repository.tracks(path))

    def is_ignored(self, path: str) -> bool:
        steps = self._descend(path, git=True)
        return any(self._ignores(scope, folder + name) for folder, name, scope in steps)

    def is_generated(self, path: str, name: str) -> bool:
        """Whether a folder holds dependencies or build output, which undo does not cover."""
        if name in _GENERATED_IF_IGNORED and self.is_ignored(path + name):
            return True
        marks = self.folder(path + name).names if name not in _DEPENDENCIES else ("pyvenv.cfg",)
        if "pyvenv.cfg" not in marks and "CACHEDIR.TAG" not in marks:
            return False
        return not (self.repository and self.repository.tracks(path + name))

    def listing(self, start: str, most: int | None = None) -> Listing:
        """What git would list, less the secrets. Naming an ignored folder lists all of it."""
        listing, git = Listing(), start == self.top or not self.is_ignored(start)
        for folder, scope, left_out in self.walk(start, git=git):
            if most is not None and len(listing.files) + len(folder.names) > most:
                return Listing(complete=False)
            ignored = self._ignored_in(folder, scope)
            left_out.update(ignored, self.secrets_in(folder, scope))
            listing.ignored += len(ignored)
            listing.files += [folder.path + name for name in folder.files if name not in left_out]
            listing.links += [folder.path + name for name in folder.links if name not in left_out]
        return listing

    def top_names(self) -> list[str]:
        folder, scope, left_out = next(self.walk(self.top, git=True))
        shown = folder.names - self._ignored_in(folder, scope) - left_out
        hides = self._hides
        return sorted(n for n in shown if not hides(self.top, n, scope.hiding, look_inside=False))

    def survey(self) -> Survey:
        survey = Survey()
        for folder, scope, skipped in self.walk(self.top):
            skipped |= (hidden := self.secrets_in(folder, scope))
            if "pyvenv.cfg" in folder.names:
                survey.venvs.append(folder.path)
            if hidden or folder.specials or folder.protected:
                survey.secrets += [folder.path + name for name in hidden]
                survey.specials += [folder.path + name for name in folder.specials]
                survey.protected += [folder.path + name for name in folder.protected]
        return survey


@dataclass
class Survey:
    """What the sandbox has to know of a tree, ignored files included."""

    secrets: list[str] = field(default_factory=list)
    specials: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)
    venvs: list[str] = field(default_factory=list)
