"""What makes one entry secret or protected by itself: its name, its content, or `.agentignore`.

`access.py` adds what links imply, and gives the verdict. A folder's path or name ends in a slash.
"""

from __future__ import annotations

import errno
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from agentcli.config import trust
from agentcli.config.locations import own_folders
from agentcli.workspace import ignore
from agentcli.workspace.files import Cursor, split
from agentcli.workspace.git.files import LARGEST_CONFIG, read_start
from agentcli.workspace.products import is_in_dependencies
from agentcli.workspace.secrets.contents import (
    LARGEST_INSPECTED,
    has_place_for_login,
    holds_secret,
    is_generated,
    may_hold_secret,
)
from agentcli.workspace.secrets.names import fold, is_in_package, is_secret_name

PROTECTED_NAMES = frozenset({".git", *trust.NAMES})
CLAUDE_FOLDER = ".claude"
RUN_BY_CLAUDE = ("settings.json", "settings.local.json", "hooks")
"""The names in that folder whose content Claude Code runs unasked, with no sandbox."""
VALID_HEAD = re.compile(rb"ref:|[0-9a-fA-F]{40}")
GITS_BULK = frozenset({"objects/", "refs/", "logs/", "lfs/", "annex/", "rr-cache/"})
"""Too large to walk, and free of settings and secrets."""
_PYTHONS_OWN = {*map(fold, sys.stdlib_module_names), "org"}  # which 3.11's `copy` tries
_PYTHON_MODULE = re.compile(r"([^.]+)\.(py|pyc|(.+\.)?so)")


def is_protected_name(folder: str, name: str) -> bool:
    name = fold(name).rstrip("/")
    if name in RUN_BY_CLAUDE:
        return fold(folder).endswith(f"/{CLAUDE_FOLDER}/")
    return name in PROTECTED_NAMES


def has_valid_head(folder: str) -> bool:
    """No command can land such a one, and so none can pass a folder off as git's."""
    head = Path(folder, "HEAD")
    return head.is_symlink() or bool(VALID_HEAD.match(read_start(head)))


def could_start_a_repository(path: str) -> bool:
    """Whether it is a `HEAD`, or what git misses beside one to take the folder for its own."""
    if not path.endswith(("/objects", "/objects/", "/refs", "/refs/", "/commondir")):
        return path.endswith("/HEAD")
    return has_valid_head(split(path)[0]) and not os.path.lexists(path)


class Scope(NamedTuple):
    """What holds in a folder because of the folders above it."""

    listed: ignore.Chain = ()
    """The `.agentignore` files."""
    listed_for_git: ignore.Chain = ()
    """Only their lines that name `.git`: one such as `refs/` is not meant for git's folder."""
    git_folder: str = ""
    """The git folder that it is, or lies in."""
    is_bulk: bool = False
    is_protected: bool = False


class Rules:
    def __init__(
        self,
        root: str,
        unhidden: ignore.Patterns | None = None,
        hidden_patterns: Sequence[str] = (),
        read_only_patterns: Sequence[str] = (),
    ) -> None:
        """`unhidden` is a trusted `.agentignore` in the root, whose `!` lines lift a default."""
        self.root, self._unhidden = root, unhidden
        self.given = (bool(unhidden), tuple(hidden_patterns))
        """What decides secrecy besides the files."""
        self.own_folders = tuple(os.path.realpath(each) + "/" for each in own_folders())
        """Those that hold the product's settings and state."""
        self._own_folders = tuple(map(fold, self.own_folders))
        self.hidden = ignore.AbsolutePatterns(hidden_patterns) if hidden_patterns else None
        self.read_only = ignore.AbsolutePatterns(read_only_patterns) if read_only_patterns else None
        self._root_misleads = is_in_package(root) or is_generated(root)
        self.python_folders: set[str] = set()
        """Where a hook's or a server's Python looks for modules, before its own. Folded."""

    def always_hide(self, path: str) -> bool:
        """What neither a `!` line nor `--use-secret` lifts."""
        if self.hidden and self.hidden.covers(path):
            return True
        folded = fold(path)
        return any(
            folded.startswith(ours) and not fold(self.root).startswith(ours)
            for ours in self._own_folders
        )

    def always_protect(self, path: str) -> bool:
        """What not even git may change."""
        return bool(self.read_only and self.read_only.covers(path))

    def enter(self, outer: Scope, folder: str, has: Callable[[str], bool]) -> Scope:
        """The scope inside a folder, given a test for the names in it."""
        above, name = split(folder)
        if outer.git_folder:
            return outer._replace(is_bulk=outer.is_bulk or name in GITS_BULK)
        has_gits_names = has("HEAD") and has("refs/") and has("objects/")
        if fold(name) == ".git/" or (has_gits_names and has_valid_head(folder)):
            return outer._replace(listed=outer.listed_for_git, git_folder=folder, is_protected=True)
        scope = outer._replace(is_protected=True) if self.protect_name(above, name) else outer
        if has(".agentignore") and (hiding := ignore.load_hiding(folder + ".agentignore")):
            start = fold(folder)
            return scope._replace(
                listed=ignore.extend(scope.listed, start, hiding.everywhere),
                listed_for_git=ignore.extend(scope.listed_for_git, start, hiding.for_git),
            )
        return scope

    def hide_name(self, scope: Scope, folder: str, name: str) -> bool:
        if (scope.listed or self.hidden or name[-1] == "/") and self.list_name(scope, folder, name):
            return True
        judged = self._from_the_root(folder) if self._root_misleads else folder
        return is_secret_name(judged, name) and not scope.is_bulk and not self.unhide(folder + name)

    def list_name(self, scope: Scope, folder: str, name: str) -> bool:
        """Whether it is hidden by `.agentignore`, by a pattern, or as the product's own."""
        if self.hidden and self.hidden.covers(folder + name):
            return True
        if scope.is_bulk:
            return False
        if name[-1] == "/" and fold(folder + name) in self._own_folders:
            return True
        listed = scope.listed_for_git if name == ".git/" else scope.listed
        return bool(listed) and ignore.any_lists(listed, fold(folder + name))

    def depend_on_content(self, scope: Scope, folder: str, name: str) -> bool:
        return not scope.is_bulk and may_hold_secret(self.usual_path(scope, folder), name)

    def depend_on_target(self, scope: Scope, folder: str, name: str) -> bool:
        """For a link, such as `.mcp.json`, whose target's own name may say nothing."""
        return not scope.is_bulk and has_place_for_login(self.usual_path(scope, folder), name)

    def hide_content(self, scope: Scope, folder: str, name: str, cursor: Cursor) -> bool:
        path = folder + name
        if self.depend_on_target(scope, folder, name) and os.path.islink(path):
            path = os.path.realpath(path)
            if not path.startswith(self.root):
                return False
        try:
            # A command can add to git's config even if it is secret.
            data = cursor.read(path, LARGEST_CONFIG if scope.git_folder else LARGEST_INSPECTED)
        except OSError as error:
            # It is too large for a key, though not for git's logins, or no tool can read it either.
            is_unchecked = bool(scope.git_folder) and error.errno == errno.EFBIG
            return is_unchecked and not self.unhide(folder + name)
        is_secret = holds_secret(self.usual_path(scope, folder), name, data)
        return is_secret and not self.unhide(folder + name)

    def usual_path(self, scope: Scope, path: str) -> str:
        """As if its git folder had the usual name, and the root lay in an ordinary place."""
        if scope.git_folder:
            return "/.git/" + path[len(scope.git_folder) :]
        return self._from_the_root(path) if self._root_misleads else path

    def is_in_dependencies(self, path: str) -> bool:
        return is_in_dependencies(self._from_the_root(path))

    def is_in_package(self, path: str) -> bool:
        return is_in_package(self._from_the_root(path))

    def _from_the_root(self, path: str) -> str:
        """A project is no package or cache for lying in a folder of that name."""
        return path[len(self.root) - 1 :] if path.startswith(self.root) else path

    def protect_name(self, folder: str, name: str) -> bool:
        """Nothing acts on the settings that a package ships, so they come and go with it."""
        if not is_protected_name(folder, name):
            return bool(self.python_folders) and self._is_module_in_pythons_place(folder, name)
        return fold(name).rstrip("/") in (".git", ".agentignore") or not self.is_in_package(folder)

    def _is_module_in_pythons_place(self, folder: str, name: str) -> bool:
        """A `json.py` beside a protected script would run as soon as that imports `json`."""
        if not (module := _PYTHON_MODULE.fullmatch(fold(name))):
            return False
        if module[1] == "__init__":
            return self.would_shadow_python(*split(folder.removesuffix("/")))
        return self.would_shadow_python(folder, module[1])

    def would_shadow_python(self, folder: str, module: str) -> bool:
        return fold(folder) in self.python_folders and fold(module) in _PYTHONS_OWN

    def unhide(self, path: str) -> bool:
        if not self._unhidden or not path.startswith(self.root):
            return False
        return self._unhidden.verdict(fold(path[len(self.root) :])) is False
