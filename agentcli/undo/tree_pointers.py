"""Follows the pointers between a worktree or submodule and its folder in the repository's."""

from __future__ import annotations

import os
from dataclasses import dataclass

from agentcli.undo.before_and_after import BeforeAndAfter, folder_named
from agentcli.undo.state import State
from agentcli.workspace.access import Judge
from agentcli.workspace.files import parent_of
from agentcli.workspace.git.config_format import last_value, readable_part


@dataclass
class LinkedTree:
    """Each path ends in a slash."""

    top: str
    own_folder: str
    """Such as `.git/modules/lib/`."""
    git_folder: str
    """The `.git/` that holds it."""
    is_worktree: bool
    objection: str = ""

    def vital_files(self) -> tuple[str, ...]:
        own_pointer = "gitdir" if self.is_worktree else "config"
        return self.top + ".git", self.own_folder + "HEAD", self.own_folder + own_pointer

    def holds(self, path: str) -> bool:
        return f"{path}/".startswith((self.top, self.own_folder))


class TreePointers:
    def __init__(self, root: str, judge: Judge, files: BeforeAndAfter) -> None:
        self._root, self._judge, self._files = root, judge, files
        self._originals = {root: root, "/": "/"}

    def original_of(self, path: str) -> str:
        """For a path in a worktree, its like in the checkout that this came from."""
        folder, unknown = parent_of(path), []
        while folder not in self._originals:
            unknown.append(folder)
            folder = parent_of(folder)
        for folder in reversed(unknown):
            self._originals[folder] = self._source_of(folder) or self.original_of(folder)
        folder = parent_of(path)
        return self._originals[folder] + path[len(folder) :]

    def _source_of(self, top: str) -> str:
        marker = top + ".git"
        if State.of(self._files.status_after(marker)).kind != "file":
            return ""
        tree = self.tree(top, folder_named(top, self._files.after(marker).removeprefix("gitdir: ")))
        if not (tree and tree.is_worktree):
            return ""
        common = parent_of(parent_of(tree.own_folder))
        source = folder_named(common, work_tree_in(self._files.after(common + "config")) or "..")
        return source if source.startswith(self._root) else self._root

    def tree(self, top: str, own: str) -> LinkedTree | None:
        """Only if git's rules take `own` for a git folder too, and so judge its files as such."""
        from agentcli.workspace.git.layout import locate

        if "\0" in own or not own.startswith((self._root, *self._files.draft.git_folders)):
            return None
        git_folder = self._judge.scope_in(own).git_folder
        place = locate(own[len(git_folder) :] + "HEAD")
        if not (git_folder and place.owner and place.name == "HEAD"):
            return None
        return LinkedTree(top, own, git_folder, is_worktree=place.common != place.owner)

    def top_of(self, tree: LinkedTree, *, before: bool = False) -> str:
        """Where its git folder points back to, or "" if nowhere."""
        read, own = self._files.before if before else self._files.after, tree.own_folder
        if tree.is_worktree:
            return folder_named(own, read(own + "gitdir").removesuffix("\n").removesuffix(".git"))
        return folder_named(own, work_tree_in(read(own + "config")))


def work_tree_in(config: str) -> str:
    return setting_in(config, "core.worktree")


def setting_in(config: str, key: str) -> str:
    return last_value(readable_part(os.fsencode(config)), key) or ""
