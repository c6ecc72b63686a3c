"""One cached listing of a folder tree, shared by the tools, completion, the sandbox and undo."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from agentcli.workspace import ignore
from agentcli.workspace.folders import DEPENDENCIES, Folder, Folders
from agentcli.workspace.hiding import Hiding
from agentcli.workspace.ignore import Chain, Rules
from agentcli.workspace.protection import GITS_BULK
from agentcli.workspace.repository import Repository

_GENERATED_IF_IGNORED = frozenset(
    {"build/", "dist/", "target/", "out/", "vendor/", "venv/", ".venv/", ".next/", ".gradle/"}
)
_MANY = 20
_MOST_CHECKED_FOR_LINKS = 200_000


def _exists_in(folder: str, name: str) -> bool:
    return os.path.lexists(folder + name)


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
    def __init__(
        self,
        top: Path,
        unhidden: Rules | None = None,
        private: tuple[str, ...] = (),
        aliased: set[str] | None = None,
    ) -> None:
        self.top = os.path.join(top, "")
        self.folders = Folders()
        self._hiding = Hiding(self.top, unhidden, private, set() if aliased is None else aliased)
        self._repositories: dict[str, Repository | None] = {}
        self._knows_links = False
        self.protected: set[str] = set()
        """The paths with protected names that have been met."""
        self.repository = Repository.around(top)
        self._outermost = os.path.join(self.repository.top, "") if self.repository else self.top
        self._git_from = self._outermost
        if self.is_ignored(self.top):  # the user chose it, and the rules above would empty it
            self._git_from = self.top

    def walk(self, start: str, *, git: bool = False) -> Iterator[tuple[Folder, Scope, set[str]]]:
        """Never enters `.git`, a link, or a name that the caller adds to the set.

        Git's rules are loaded only on request.
        """
        stack = [(start, self._scope_above(start, git))]
        while stack:
            path, outer = stack.pop()
            folder, skipped = self.folders[path], {".git/", ".git"}
            scope = self._enter(outer, path, folder.names.__contains__, git)
            yield folder, scope, skipped
            for name in reversed(folder.folders):
                if name not in skipped:
                    stack.append((path + name, scope.below(path + name)))

    def _enter(self, scope: Scope, path: str, has: Callable[[str], bool], git: bool) -> Scope:
        if has(".agentignore"):
            rules = ignore.load_hiding(path + ".agentignore")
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
        return rules is not None and all(map(rules.verdict, self.folders[self.top].names))

    def repository_at(self, path: str) -> Repository | None:
        if not self._repositories.get(path):
            self._repositories[path] = Repository.at(Path(path))
        return self._repositories[path]

    def _descend(self, path: str, git: bool) -> Iterator[tuple[str, str, Scope]]:
        """Each folder above `path`, from the repository's top down, with the next name."""
        here = self._outermost
        scope = Scope()
        for name in path[len(here) :].replace("/", "/\0").split("\0"):
            if name:
                has = partial(_exists_in, here)
                scope = self._enter(scope, here, has, git and here >= self._git_from)
                yield here, name, scope
                here += name
                scope = scope.below(here)

    def _scope_above(self, path: str, git: bool) -> Scope:
        steps = list(self._descend(path, git))
        return steps[-1][2].below(path) if steps else Scope()

    def is_secret(self, path: str) -> bool:
        for folder, name, scope in self._descend(path, git=False):
            if folder.startswith(self.top):
                self._hiding.follow_links(self.folders[folder], scope.hiding)
                if self._hiding.hides(folder, name, scope.hiding):
                    return True
        return False

    def follow_hidden_links(self) -> None:
        """A link with a secret's name makes its target one, however far apart the two lie."""
        left = _MOST_CHECKED_FOR_LINKS
        for folder, scope, skipped in () if self._knows_links else self.walk(self.top):
            self._hiding.follow_links(folder, scope.hiding)
            self.protected.update(folder.path + name for name in folder.protected)
            skipped |= DEPENDENCIES
            if (left := left - len(folder.names)) < 0:
                break
        self._knows_links = True

    def secrets_in(self, folder: Folder, scope: Scope) -> frozenset[str]:
        return self._hiding.names_in(folder, scope.hiding)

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
        marks = () if name in DEPENDENCIES else self.folders[path + name].names
        is_marked = "CACHEDIR.TAG" in marks or ("pyvenv.cfg" in marks and "env" in name)
        is_tracked = partial(self.repository.tracks, path + name) if self.repository else bool
        return (name in DEPENDENCIES or is_marked) and not is_tracked()

    def listing(self, start: str, most: int | None = None) -> Listing:
        """What git would list, less the secrets. Naming an ignored folder lists all of it."""
        listing, git = Listing(), start == self.top or not self.is_ignored(start)
        aliases = len(self._hiding.aliased)
        for folder, scope, left_out in self.walk(start, git=git):
            if most is not None and len(listing.files) + len(folder.names) > most:
                return Listing(complete=False)
            ignored = self._ignored_in(folder, scope)
            left_out.update(ignored, self.secrets_in(folder, scope))
            listing.ignored += len(ignored)
            listing.files += [folder.path + name for name in folder.files if name not in left_out]
            listing.links += [folder.path + name for name in folder.links if name not in left_out]
        # A hidden link that was met late may lead to a file that was passed early.
        return listing if aliases == len(self._hiding.aliased) else self.listing(start, most)

    def top_names(self) -> list[str]:
        folder, scope, left_out = next(self.walk(self.top, git=True))
        shown = folder.names - self._ignored_in(folder, scope) - left_out
        hides = self._hiding.hides
        return sorted(n for n in shown if not hides(self.top, n, scope.hiding, look_inside=False))

    def survey(self) -> Survey:
        survey, aliases = Survey(), len(self._hiding.aliased)
        for folder, scope, skipped in self.walk(self.top):
            skipped.clear()  # .git may hold credentials and sockets too
            if "/.git/" in folder.path[len(self.top) - 1 :]:
                scope = Scope()  # a line such as `refs/` is not meant for it
                skipped |= GITS_BULK
            skipped |= (hidden := self.secrets_in(folder, scope))
            if folder.is_closed:
                survey.closed.append(folder.path)
            if "pyvenv.cfg" in folder.names:
                survey.venvs.append(folder.path)
            if len(hidden) == len(folder.names) > _MANY and folder.path != self.top:
                survey.secrets.append(folder.path)  # one mount in place of many
            elif hidden or folder.specials or folder.protected:
                survey.secrets += [folder.path + name for name in hidden]
                survey.specials += [folder.path + name for name in folder.specials]
                survey.protected += [folder.path + name for name in folder.protected]
                survey.links += [folder.path + name for name in folder.links if name in hidden]
        self.protected.update(survey.protected)
        return survey if aliases == len(self._hiding.aliased) else self.survey()


@dataclass
class Survey:
    """What the sandbox has to know of a tree, ignored files included."""

    secrets: list[str] = field(default_factory=list)
    specials: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """Those among the secrets."""
    closed: list[str] = field(default_factory=list)
    venvs: list[str] = field(default_factory=list)
