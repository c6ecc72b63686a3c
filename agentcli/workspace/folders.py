"""Folders' entries and which of them are secret, read once and again only after a change.

A folder's path or name ends in a slash.
"""

from __future__ import annotations

import os
import stat
from dataclasses import dataclass, field
from functools import cached_property

from agentcli.threads import stop_if_abandoned
from agentcli.workspace.files import Cursor, Stamp, is_settled, stamp_at, stamp_of
from agentcli.workspace.rules import Rules, Scope


@dataclass(eq=False)
class Folder:
    path: str
    outer: Scope
    """The scope that it was entered from."""
    scope: Scope
    status: os.stat_result | None = None
    """None if we may not look inside, which is not the same as empty."""
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    specials: list[str] = field(default_factory=list)
    names: frozenset[str] = frozenset()
    secrets: frozenset[str] = frozenset()
    """The names that the rules hide. A link elsewhere can hide more."""
    witnesses: dict[str, Stamp | None] = field(default_factory=dict)
    """The folder and the files whose content mattered. While they stay the same, so does this."""
    is_settled: bool = False

    def is_current(self) -> bool:
        for path, stamp in self.witnesses.items():
            if stamp_at(path) != stamp:
                return False
        return self.is_settled

    @cached_property
    def names_by_inode(self) -> dict[int, list[str]]:
        found: dict[int, list[str]] = {}
        with Cursor() as cursor:
            for entry in cursor.entries(self.path) if self.status else ():
                if entry.is_file(follow_symlinks=False):
                    found.setdefault(entry.inode(), []).append(entry.name)
        return found


class Folders:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._known: dict[str, Folder] = {}

    def get(self, path: str, outer: Scope, cursor: Cursor) -> Folder:
        """The same object for as long as nothing in it changes."""
        known = self._known.get(path)
        if known and known.outer == outer and known.is_current():
            return known
        stop_if_abandoned()
        try:
            folder = self._read(path, outer, cursor)
        except OSError:
            folder = Folder(path, outer, outer)
        if known and known.outer == outer and _are_alike(known, folder):
            known.is_settled = folder.is_settled
            return known
        self._known[path] = folder
        return folder

    def _read(self, path: str, outer: Scope, cursor: Cursor) -> Folder:
        status = os.stat(".", dir_fd=cursor.folder(path))
        folder = Folder(path, outer, outer, status, is_settled=is_settled(status))
        folder.witnesses[path] = stamp_of(status)
        for entry in cursor.entries(path):
            if entry.is_file(follow_symlinks=False):
                folder.files.append(entry.name)
            elif entry.is_dir(follow_symlinks=False):
                folder.folders.append(entry.name + "/")
            elif entry.is_symlink():
                folder.links.append(entry.name)
            else:
                folder.specials.append(entry.name)
        folder.files.sort()
        folder.folders.sort()
        folder.names = frozenset((*folder.files, *folder.folders, *folder.links, *folder.specials))
        if ".agentignore" in folder.names:
            _witness(folder, ".agentignore")
        if folder.names >= {"HEAD", "refs/", "objects/"} and not path.endswith("/.git/"):
            _witness(folder, "HEAD")
        folder.scope = self._rules.enter(outer, path, folder.names.__contains__)
        folder.secrets = self._secrets_in(folder, cursor)
        return folder

    def _secrets_in(self, folder: Folder, cursor: Cursor) -> frozenset[str]:
        rules, path, scope = self._rules, folder.path, folder.scope
        secrets = {name for name in folder.names if rules.hide_name(scope, path, name)}
        for name in folder.links:
            if rules.hide_name(scope, path, name + "/"):
                _witness(folder, name)  # what it leads to may become a folder
                if os.path.isdir(path + name):
                    secrets.add(name)
        for names, may_hide in (
            (folder.links, rules.depend_on_target),
            (folder.files, rules.depend_on_content),
        ):
            for name in names:
                if name in secrets:
                    _witness(folder, name)
                elif may_hide(scope, path, name):
                    _witness(folder, name)
                    if rules.hide_content(scope, path, name, cursor):
                        secrets.add(name)
        return frozenset(secrets)


def _witness(folder: Folder, name: str) -> None:
    path = folder.path + name
    try:
        status = os.stat(path)
    except OSError:
        folder.witnesses[path] = None
    else:
        folder.witnesses[path] = stamp_of(status)
        folder.is_settled &= is_settled(status) or not stat.S_ISREG(status.st_mode)


def _are_alike(one: Folder, other: Folder) -> bool:
    return (
        one.witnesses == other.witnesses
        and one.scope == other.scope
        and (one.names, one.secrets) == (other.names, other.secrets)
    )
