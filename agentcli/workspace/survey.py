"""The trees as they are at one moment: their secrets, and what their links hide and protect.

A folder's path ends in a slash.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from agentcli.storage import resolved
from agentcli.workspace.files import Stamp, parent_of, stamp_at
from agentcli.workspace.folders import Folder
from agentcli.workspace.git.config import HOOK_NAMES, Config, personal_files, system_files
from agentcli.workspace.git.repository import Repository, enclosing_tops
from agentcli.workspace.git_programs import scripts_of
from agentcli.workspace.rules import (
    CLAUDE_FOLDER,
    RUN_BY_CLAUDE,
    Rules,
    has_valid_head,
    is_protected_name,
)
from agentcli.workspace.secrets.names import fold

_MOST_LINKS_IN_A_PATH = 40


@dataclass(eq=False)
class Survey:
    folders: dict[str, Folder]
    """Those that are in sight."""
    secret_folders: dict[str, Folder]
    """Those in hidden folders, as far as they were looked into."""
    leaves_out_folders: bool = False
    """Whether the walk passed by dependency folders, or ran out of room."""
    hidden: dict[str, str] = field(default_factory=dict)
    """Each outermost hidden path, and the path whose name makes it so: its own, or a link's."""
    aliases: set[str] = field(default_factory=set)
    """Those that are hidden only because of a link, with their case folded."""
    secret_links: dict[str, str] = field(default_factory=dict)
    """Each symbolic link with a secret name, and what it leads to."""
    misses_hard_links: bool = False
    """Whether a secret has another name that is in none of these folders."""
    secret_files: dict[str, str] = field(default_factory=dict)
    """The files to learn masks from, and the path whose name tells the format of each."""
    protected: set[str] = field(default_factory=set)
    """What is protected without having a protected name. It may not exist; it has no slash."""
    ways: set[str] = field(default_factory=set)
    """The links and folders that lead to something hidden or protected. They have no slash."""
    repositories: list[Repository] = field(default_factory=list)
    unwatched_settings: dict[str, Stamp | None] = field(default_factory=dict)
    """Git's config files and hook folders. Outside the root, they change with no change to it."""

    def depend_on(self, paths: Iterable[str | Path]) -> None:
        for path in set(map(str, paths)) - self.unwatched_settings.keys():
            self.unwatched_settings[path] = stamp_at(path)

    def has_old_settings(self) -> bool:
        return any(stamp_at(path) != stamp for path, stamp in self.unwatched_settings.items())

    def paths_named(self, name: str) -> list[str]:
        return [path + name for path, folder in self.folders.items() if name in folder.names]

    def names_of_file(self, status: os.stat_result) -> list[str]:
        """All the hard links to one file."""
        return [
            path + name
            for path, folder in self.folders.items()
            if folder.status and folder.status.st_dev == status.st_dev
            for name in folder.names_by_inode.get(status.st_ino, ())
        ]


def conclude(survey: Survey, rules: Rules, ours: Iterable[str]) -> Survey:
    """Works out all that follows from the folders. `ours` are protected, present or not."""
    find_secrets(survey, rules)
    survey.depend_on(_roots_settings(Path(rules.root)))
    tops = list(map(parent_of, (*survey.paths_named(".git/"), *survey.paths_named(".git"))))
    survey.repositories += filter(None, (Repository.at(Path(top)) for top in tops))
    _protect(survey, [*ours, *_used_by_git(survey, [*tops, *_bare_repositories(survey)], rules)])
    _protect(survey, [*_protected_links(survey, rules), *_broken_parts_of_repositories(survey)])
    _protect(survey, [*_run_by_git_above(survey, rules), *_run_by_claude(survey, rules)])
    if rules.root.rstrip("/") in survey.protected:  # it stays open, even as git's hook folder
        _protect(survey, [rules.root + name for name in HOOK_NAMES])
    _protect(survey, list(_listed_as_read_only(survey, rules)))
    return survey


def find_secrets(survey: Survey, rules: Rules) -> Survey:
    for folder in (*survey.folders.values(), *survey.secret_folders.values()):
        if folder.secrets and not rules.is_in_dependencies(folder.path):
            _follow_secret_links(survey, folder, rules)
    _gather_secrets(survey, rules)
    return survey


def _follow_secret_links(survey: Survey, folder: Folder, rules: Rules) -> None:
    """Another name of a secret is as secret, however far apart the two lie."""
    for name in sorted(folder.secrets):
        path, others = folder.path + name, []
        if name in folder.links:
            survey.ways.update(way_to(path))
            if target := resolved(path):
                others = [target + "/" if os.path.isdir(target) else target]
                survey.secret_links[path] = others[0]
        elif status := _status_if_hard_linked(path):
            others = [each for each in survey.names_of_file(status) if each != path]
            survey.misses_hard_links |= len(others) + 1 < status.st_nlink
        for other in others:
            holds_the_link = other.endswith("/") and path.startswith(other)
            is_lifted = rules.unhide(other) and not rules.always_hide(path)
            if not holds_the_link and not is_lifted:
                survey.hidden[other] = rules.usual_path(folder.scope, path)
                survey.aliases.add(fold(other))


def _status_if_hard_linked(path: str) -> os.stat_result | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    is_linked = stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and status.st_size > 0
    return status if is_linked else None


def _gather_secrets(survey: Survey, rules: Rules) -> None:
    for target, link in survey.hidden.items():
        if not target.endswith("/"):
            survey.secret_files[target] = link
    behind_links = tuple(path for path in survey.hidden if path.endswith("/"))
    for folder in survey.folders.values():
        for name in folder.secrets:
            path = folder.path + name
            if name in folder.links:
                continue
            survey.hidden[path] = rules.usual_path(folder.scope, path)
            if path in folder.witnesses and not rules.is_in_dependencies(path):
                survey.secret_files[path] = survey.hidden[path]
        if not folder.status and os.path.isdir(folder.path):
            survey.hidden[folder.path] = folder.path  # it could hold anything
    for folder in survey.secret_folders.values():
        for path in (folder.path + name for name in folder.files):
            survey.secret_files[path] = path
    for path in list(survey.hidden) if behind_links else ():
        if parent_of(path).startswith(behind_links):
            del survey.hidden[path]


def _roots_settings(root: Path) -> Iterator[Path]:
    """Git's config files that hold in the root. If one cannot be read, no run even starts."""
    tops = [each for each in (*enclosing_tops(root), root) if os.path.lexists(each / ".git")]
    configs = [each.read_config() for each in map(Repository.unproven, tops) if each]
    for found in configs or [Config([*system_files(), *personal_files()], None)]:
        found.require_whole()
        yield from (*found.files, *found.included)


def _bare_repositories(survey: Survey) -> Iterator[str]:
    for path, folder in survey.folders.items():
        if folder.scope.git_folder == path and not path.endswith("/.git/"):
            yield path


def _broken_parts_of_repositories(survey: Survey) -> Iterator[str]:
    """Such as a link `objects` to nothing, beside a `HEAD`. Once it is mended, git works there."""
    for folder in map(parent_of, survey.paths_named("HEAD")):
        if not survey.folders[folder].scope.git_folder and has_valid_head(folder):
            parts = (folder + name for name in ("objects", "refs", "commondir"))
            yield from (each for each in parts if os.path.lexists(each) and not os.path.isdir(each))


def _used_by_git(survey: Survey, tops: list[str], rules: Rules) -> Iterator[str]:
    repositories = list(filter(None, map(Repository.unproven, map(Path, tops))))
    for repository in _with_their_worktrees(repositories):
        if repository.git_folder.name != ".git" and not has_valid_head(str(repository.git_folder)):
            continue  # a pointer may lead to an ordinary folder, in which a command can write
        yield from _named_by_config(survey, repository, rules)
        if os.path.islink(packs := repository.common_folder / "objects/pack"):
            yield str(packs)  # no survey enters `objects`, and so none meets this link
        yield str(repository.top / ".lfsconfig")  # it can name the server that a push uploads to


def _with_their_worktrees(repositories: list[Repository]) -> list[Repository]:
    known = {each.git_folder for each in repositories}
    families = {each.common_folder: each for each in repositories}.values()
    linked = (tree for each in families for tree in each.worktrees_with_settings())
    return repositories + [each for each in linked if each.git_folder not in known]


def _run_by_git_above(survey: Survey, rules: Rules) -> Iterator[str]:
    """A repository around the root may keep its hooks in the root, or link to scripts there."""
    for repository in filter(None, map(Repository.unproven, enclosing_tops(Path(rules.root)))):
        yield str(repository.common_folder / "hooks")
        yield from _named_by_config(survey, repository, rules)


def _named_by_config(survey: Survey, repository: Repository, rules: Rules) -> Iterator[str]:
    found = repository.read_config()
    survey.depend_on([*found.files, *found.included])
    if Path(rules.root).is_relative_to(repository.top):
        found.require_whole()
    elif found.gap:  # any of its files could be a hook, but a test's fixture must not stop all work
        yield str(repository.top)
    yield from repository.included_files()
    yield from _hooks_and_links(survey, repository)
    yield from scripts_of(repository, found.settings + found.dormant, rules)


def _hooks_and_links(survey: Survey, repository: Repository) -> Iterator[str]:
    yield from (named := repository.hook_folders())
    common = repository.common_folder
    survey.depend_on([common / "hooks", *named])
    yield from links_in({repository.git_folder, common, common / "hooks", *named})


def links_in(folders: Iterable[str | Path]) -> Iterator[str]:
    """A folder that no survey enters may still have links that lead into the root."""
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:  # it need not exist
            yield from (entry.path for entry in entries if entry.is_symlink())


def _run_by_claude(survey: Survey, rules: Rules) -> Iterator[str]:
    """Behind a link, these have names that say nothing."""
    for link in survey.paths_named(CLAUDE_FOLDER):
        if not rules.is_in_dependencies(link):
            yield from (f"{link}/{name}" for name in RUN_BY_CLAUDE)


def _protected_links(survey: Survey, rules: Rules) -> Iterator[str]:
    for folder in survey.folders.values():
        if folder.links and not rules.is_in_dependencies(folder.path):
            for name in folder.links:
                if folder.scope.is_protected or is_protected_name(folder.path, name):
                    yield folder.path + name


def _listed_as_read_only(survey: Survey, rules: Rules) -> Iterator[str]:
    for path, folder in survey.folders.items() if rules.read_only else ():
        if path == rules.root or not rules.always_protect(path):
            yield from filter(rules.always_protect, (path + name for name in folder.names))


def _protect(survey: Survey, paths: list[str]) -> None:
    """What these lead to, and what the links in there lead to in turn."""
    is_link = cache(os.path.islink)  # most of the paths share most of their way
    while paths:
        path = paths.pop().rstrip("/")
        survey.ways.update(way := list(way_to(path, is_link)))
        is_direct = way[-1] == path and not any(map(is_link, way))
        target = path if is_direct else resolved(path)
        if not target or target in survey.protected:
            continue
        survey.protected.add(target)
        if target + "/" in survey.folders:
            inside = (f for at, f in survey.folders.items() if at.startswith(target + "/"))
            paths += [folder.path + name for folder in inside for name in folder.links]


def way_to(path: str, is_link: Callable[[str], bool] = os.path.islink) -> Iterator[str]:
    """Every entry that resolving the path passes through."""
    here, waiting, links = "/", path.split("/")[::-1], 0
    while waiting and links <= _MOST_LINKS_IN_A_PATH:
        step = os.path.normpath(os.path.join(here, waiting.pop()))
        yield step
        if is_link(step):
            target = os.readlink(step)
            here = "/" if target.startswith("/") else here
            waiting += target.split("/")[::-1]
            links += 1
        else:
            here = step
