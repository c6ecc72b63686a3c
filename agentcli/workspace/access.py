"""The one verdict on a path: open, read-only or hidden. Every tool, diff and sandbox asks here.

Paths are absolute, with no link in their folders. A folder's path ends in a slash.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from agentcli.config import registry_settings
from agentcli.config.locations import config_folder, own_folders
from agentcli.storage import within
from agentcli.workspace.files import Cursor, parent_of, split
from agentcli.workspace.folders import Folder, Folders
from agentcli.workspace.git.repository import Repository, enclosing_tops
from agentcli.workspace.git_programs import acted_on_everywhere
from agentcli.workspace.products import DEPENDENCIES
from agentcli.workspace.rules import (
    CLAUDE_FOLDER,
    GITS_BULK,
    RUN_BY_CLAUDE,
    Rules,
    Scope,
    could_start_a_repository,
)
from agentcli.workspace.secrets.names import fold
from agentcli.workspace.survey import Survey, conclude, links_in
from agentcli.workspace.watcher import Watcher

Verdict = Literal["open", "read-only", "hidden"]
MOST_ENTRIES_FOR_FILE_TOOLS = 200_000
_MOST_ENTRIES_OF_A_HIDDEN_FOLDER = 2_000


class _Look(NamedTuple):
    """A survey holds while its basis is the same and its unwatched folders have not changed."""

    survey: Survey
    basis: object
    unwatched: list[Folder]


class Access:
    def __init__(self, rules: Rules) -> None:
        self.rules, self.root = rules, rules.root
        self.tops = [self.root]
        """The root, then the added folders."""
        self.folders = Folders(self.rules)
        self._run_unconfined: list[str] = []
        self.latest = self._conclude(Survey({}, {}))
        self._looks: dict[bool, _Look] = {}
        self._watcher = Watcher()
        self._surveying = threading.Lock()

    def protect(self, paths: Iterable[str], python_folders: Iterable[str]) -> None:
        """For what runs with no sandbox. Call it before any tool has run."""
        self._run_unconfined += paths
        self.rules.python_folders.update(fold(os.path.join(each, "")) for each in python_folders)
        self._looks.clear()
        self.latest = self._conclude(Survey({}, {}))

    def _conclude(self, survey: Survey) -> Survey:
        return conclude(survey, self.rules, [*_users_settings(self.rules), *self._run_unconfined])

    def verdict(self, path: str) -> Verdict:
        """What links imply is as of the newest `survey`."""
        return Judge(self).verdict(path)

    def top_of(self, path: str) -> str | None:
        for top in self.tops:
            if within(path, top):
                return top
        return None

    def is_ours(self, folder: str) -> bool:
        """Whether it holds the product's own settings or state."""
        return folder in self.rules.own_folders

    def git_folders_outside(self, tops: Sequence[str]) -> list[str]:
        """Those of worktrees and submodules, without which git cannot work in these tops."""
        repositories = filter(None, (Repository.at(Path(top)) for top in tops))
        folders = dict.fromkeys(f"{each.common_folder}/" for each in repositories)
        return [folder for folder in folders if not folder.startswith(self.root)]

    def scope_above(self, folder: str) -> Scope:
        if folder in self.tops:
            return self.scope_above_top(folder)
        return Judge(self).scope_in(parent_of(folder))

    def scope_above_top(self, folder: str) -> Scope:
        """The `.agentignore` files of a repository hold in a root that lies below its top."""
        scope = Scope()
        if tops := enclosing_tops(Path(folder)):
            for above in reversed(Path(folder).parents):
                if above.is_relative_to(tops[0]):
                    scope = _enter(self.rules, scope, os.path.join(above, ""))
        return scope._replace(is_protected=False)

    def hidden_in(self, folder: Folder) -> frozenset[str]:
        """The verdict on all of a folder's entries at once."""
        if not (aliases := self.latest.aliases):
            return folder.secrets
        return folder.secrets | {n for n in folder.names if fold(folder.path + n) in aliases}

    def survey(self, *, whole: bool = False) -> Survey:
        """Looks again at what has changed, and gives the same object if nothing has.

        Only a command or an edit needs the `whole`: with dependency folders, and however large.
        """
        with self._surveying:
            survey = self._look(whole=whole)
            if survey.misses_hard_links and not whole:  # one may lie among the dependencies
                survey = self._look(whole=True)
            self.latest = survey
            return survey

    def _look(self, *, whole: bool) -> Survey:
        paths = [*self.tops, *(self.git_folders_outside(self.tops) if whole else ())]
        tops = {top: self.scope_above_top(top) for top in paths}
        last, basis = self._looks.get(whole), (tops, self._watcher.count_changes())
        if last and last.survey.has_old_settings():
            last = None
        with Cursor() as cursor:
            if last and last.basis == basis and self._are_unchanged(last.unwatched, cursor):
                survey, unwatched = last.survey, last.unwatched
            else:
                survey = self._walk(tops, cursor, whole=whole)
                unwatched = [*survey.folders.values(), *survey.secret_folders.values()]
                if last and _have_the_same_folders(last.survey, survey):
                    survey = last.survey
                else:
                    self._conclude(survey)
        if last:  # a run that looks only once would gain nothing
            unwatched = self._watcher.watch(paths, unwatched)
        self._looks[whole] = _Look(survey, basis, unwatched)
        if last and survey is not last.survey and not survey.leaves_out_folders:
            self._looks[True] = self._looks[whole]  # so the next command need not walk again
        return survey

    def _are_unchanged(self, folders: list[Folder], cursor: Cursor) -> bool:
        return all(self._folder(each.path, each.outer, cursor) is each for each in folders)

    def _folder(self, path: str, outer: Scope, cursor: Cursor) -> Folder:
        known = self._watcher.unchanged.get(path)
        return known if known and known.outer == outer else self.folders.get(path, outer, cursor)

    def _walk(self, tops: dict[str, Scope], cursor: Cursor, *, whole: bool) -> Survey:
        found, room = Survey({}, {}), MOST_ENTRIES_FOR_FILE_TOOLS
        waiting = deque(tops.items())
        while waiting and (whole or room > 0):
            path, outer = waiting.popleft()
            folder = found.folders[path] = self._folder(path, outer, cursor)
            room -= len(folder.names)
            for name in folder.folders:
                if path + name in tops:
                    continue
                if name in folder.secrets:
                    self._look_into_hidden(path + name, folder.scope, found, cursor)
                elif folder.scope.git_folder and name in GITS_BULK:
                    continue
                elif whole or name not in DEPENDENCIES:
                    waiting.append((path + name, folder.scope))
                else:
                    found.leaves_out_folders = True
        found.leaves_out_folders |= bool(waiting)
        return found

    def _look_into_hidden(self, top: str, outer: Scope, found: Survey, cursor: Cursor) -> None:
        """For its links, and for values to mask."""
        waiting, room = deque([top]), _MOST_ENTRIES_OF_A_HIDDEN_FOLDER
        while waiting and room > 0 and not self.is_ours(top):
            folder = self._folder(waiting.popleft(), outer, cursor)
            found.secret_folders[folder.path] = folder
            room -= len(folder.names)
            below = (folder.path + name for name in folder.folders)
            waiting += (path for path in below if path not in self.tops)


def _have_the_same_folders(one: Survey, other: Survey) -> bool:
    return one.folders == other.folders and one.secret_folders == other.secret_folders


def _users_settings(rules: Rules) -> list[str]:
    """What the product, git or Claude Code acts on. The root may be home, or hold it by links."""
    home, ours = Path.home(), config_folder()
    paths = [home / ".agents/skills", home / ".gitconfig", home / ".config/git"]
    paths += [ours.with_name("git"), ours / "config.toml", ours / "mcp.json", *ours.glob("*")]
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or home / CLAUDE_FOLDER).absolute()
    paths += [home / ".claude.json", *(claude / name for name in (".claude.json", *RUN_BY_CLAUDE))]
    paths += registry_settings.files_to_protect()  # they say what `registries` opens
    gits = acted_on_everywhere(rules)
    return [*own_folders(), *map(str, (*paths, *gits)), *links_in(gits)]


class _Above(NamedTuple):
    """What a folder passes on to its entries."""

    scope: Scope
    secret_folder: str = ""
    """The outermost hidden one that it is, or lies in."""
    is_protected: bool = False


class Judge:
    """Gives many verdicts in a row, and looks at each folder only once."""

    def __init__(
        self, access: Access, survey: Survey | None = None, git_folders: Sequence[str] = ()
    ) -> None:
        self._access, self._rules, self._survey = access, access.rules, survey or access.latest
        self._protected = {fold(path) for path in self._survey.protected}
        self._tops = [*access.tops, *git_folders]
        self._folders: dict[str, _Above] = {}

    def verdict(self, path: str) -> Verdict:
        if not self._access.top_of(path) or self.is_secret(path):
            return "hidden"
        is_ours_to_change = path.startswith(self._access.root) and not self.is_protected(path)
        return "open" if is_ours_to_change else "read-only"

    def is_secret(self, path: str) -> bool:
        if path in self._tops:
            return False
        folder, name = split(path)
        above = self._above(folder)
        if above.secret_folder or self._rules.hide_name(above.scope, folder, name):
            return True
        if self._survey.aliases and self.is_alias(path):
            return True
        if name[-1] == "/" or not self._rules.depend_on_content(above.scope, folder, name):
            return False
        with Cursor() as cursor:
            return self._rules.hide_content(above.scope, folder, name, cursor)

    def is_protected(self, path: str) -> bool:
        """Whether changing it needs `full` access. A secret can be protected as well."""
        return self.is_protected_whatever_it_holds(path) or could_start_a_repository(path)

    def is_protected_whatever_it_holds(self, path: str) -> bool:
        """A `HEAD` is not. With a branch in it, git takes its folder for a repository."""
        if path in self._tops:
            return False
        folder, name = split(path)
        return (
            self._above(folder).is_protected
            or self._rules.protect_name(folder, name)
            or self._rules.always_protect(path)
            or fold(path.rstrip("/")) in self._protected
        )

    def would_supply_settings(self, link: str) -> bool:
        """Whether a new link here would give protected names to files that are open."""
        folder, name = split(link)
        if self._rules.would_shadow_python(folder, name):
            return True
        return fold(name) == CLAUDE_FOLDER and not self._rules.is_in_package(folder)

    def is_on_a_way(self, path: str) -> bool:
        """Whether a link here would lead astray a path that is hidden or protected."""
        return path in self._survey.ways

    def is_listed(self, path: str) -> bool:
        """Whether it is hidden whatever its name and content, as by `.agentignore`."""
        above = self._above(parent_of(path))
        return bool(above.secret_folder) or self._rules.list_name(above.scope, *split(path))

    def is_alias(self, path: str) -> bool:
        """Whether it is another name of a secret."""
        return fold(path) in self._survey.aliases

    def bars_link(self, link: str) -> bool:
        """Whether it may not be followed, even to a file that is not hidden."""
        folder, name = split(link)
        if self.secret_folder_around(link):
            return True
        surveyed = self._survey.folders.get(folder)
        if (surveyed and name in surveyed.links) or self._rules.is_in_dependencies(folder):
            return False  # if its name hides its target, the verdict on the target says so
        return self.is_secret(link + "/" * os.path.isdir(link))

    def secret_folder_around(self, path: str) -> str:
        return self._above(parent_of(path)).secret_folder

    def scope_in(self, folder: str) -> Scope:
        return self._above(folder).scope

    def _above(self, folder: str) -> _Above:
        unknown = []
        while folder not in self._folders:
            if folder in self._tops or folder == "/":
                outer = self._access.scope_above_top(folder)
                self._folders[folder] = _Above(_enter(self._rules, outer, folder))
            else:
                unknown.append(folder)
                folder = parent_of(folder)
        above = self._folders[folder]
        for folder in reversed(unknown):
            secret = above.secret_folder or (folder if self.is_secret(folder) else "")
            scope = above.scope if secret else _enter(self._rules, above.scope, folder)
            is_protected = scope.is_protected or self.is_protected(folder)
            above = self._folders[folder] = _Above(scope, secret, is_protected)
        return above


def _enter(rules: Rules, outer: Scope, folder: str) -> Scope:
    return rules.enter(outer, folder, lambda name: os.path.lexists(folder + name))
