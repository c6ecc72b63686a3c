"""Judges the worktrees and submodules that a command has made or removed, each as a whole.

Their `.git` is a file that leads to a folder in the repository's, which points back. Without these
ties, a commit among their files would go to the repository around them.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from agentcli.undo.before_and_after import BeforeAndAfter, folder_named
from agentcli.undo.clones import (
    starts_to_borrow,
    takes_over_the_root,
    that_borrows_by,
    would_bare_a_file,
)
from agentcli.undo.drafted import Drafted
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.undo.tree_pointers import LinkedTree, TreePointers, setting_in, work_tree_in
from agentcli.undo.waiting_scripts import objection_to_scripts
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, is_folder, parent_of
from agentcli.workspace.git.config_format import is_true
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.rules import Rules

_MOVED = "moving a worktree or submodule, or removing a submodule, needs full access"
_NOT_AS_GITS = "it is not tied to the repository as git does it"
_HAS_HOOKS = "git would run hooks from among its files (core.hooksPath), so it needs full access"
_OTHER_ADDRESS = "a submodule there may have no remote but the address in the repository's config"
_MISLEADING_NAME = "its name could be taken for one of git's own folders, so it needs full access"
_BARES = "a checkout in it would be a copy of a secret under a name that does not hide it"
_BORROWS = "it borrows objects (--shared, --reference), so it needs full access"
_TAKES_OVER = "it would take the place of the repository around the root, so it needs full access"
_IS_RELATIVE = "the repository's first worktree with relative paths needs full access"
_OUT_OF_REACH = "a lasting worktree or submodule has to lie in the root, with its .git file"


class LinkedTrees:
    def __init__(
        self, rules: Rules, draft: Drafted, judge: Judge, live: Cursor, drafted: Cursor
    ) -> None:
        self._rules, self._root = rules, rules.root
        self._draft, self._judge, self._live, self._drafted = draft, judge, live, drafted
        self._files = BeforeAndAfter(draft, live, drafted)
        self.pointers = TreePointers(rules.root, judge, self._files)
        self.changed: list[LinkedTree] = []
        self.ties: dict[str, str] = {}
        """The changes that only this check can allow, with the git folder of each."""
        self.work_trees: dict[str, str] = {}
        """The `core.worktree` that may land, by the path of its config."""
        self.reasons_to_land_nothing: dict[str, str] = {}
        """By the path that may not change, such as `.gitmodules` for a submodule's name."""

    def look_at(self, proposals: Sequence[Proposal]) -> None:
        for each in proposals:
            if each.path.endswith("/.git") and each.old is None and each.new.kind == "file":
                self._look_at_new(parent_of(each.path))
            elif each.path.endswith("/.git") and each.old is None and each.new.kind == "folder":
                self._look_at_clone(parent_of(each.path))
            elif each.path.endswith("/.git") and is_folder(each.old) and each.new.kind == "file":
                self._look_at_absorbed(parent_of(each.path))
        for each in proposals:
            if each.path.endswith("/gitdir") and (each.old is None) != (each.new.kind == "absent"):
                self._look_at_worktree_folder(parent_of(each.path), is_new=each.old is None)
            elif each.path.endswith("/.git") and each.new.kind == "absent":
                self._look_at_removed(parent_of(each.path))
            elif each.path.endswith("/config") and each.old is None and "/modules/" in each.path:
                self._look_at_submodule_folder(parent_of(each.path))
        for each in proposals:
            if each.path.endswith("/.gitmodules") and (why := self._objection_to_names(each.path)):
                self.land_nothing(each.path, f"it {why}")
            elif takes_over_the_root(each, self._root):
                self.land_nothing(each.path, _TAKES_OVER)
            elif (own := that_borrows_by(each, self._files, self._judge)) and not self._is_refused(
                each.path
            ):
                self.land_nothing(own[:-1], _BORROWS)
        paths = (each.path for each in proposals if not self._is_only_refreshed(each))
        for own in filter(self._is_misread, _folders_in_modules(paths)):
            self.land_nothing(own[:-1], _MISLEADING_NAME)

    def land_nothing(self, path: str, why: str) -> None:
        self.reasons_to_land_nothing = {path: f"{why}. No other file was changed either"}

    def _is_refused(self, path: str) -> bool:
        return any(each.objection and each.holds(path) for each in self.changed)

    def _is_only_refreshed(self, proposal: Proposal) -> bool:
        """A submodule's index, which even `git diff` writes."""
        from agentcli.workspace.git.index import same_entries

        if "/modules/" not in proposal.path or not proposal.path.endswith("/index"):
            return False
        with suppress(OSError):
            if State.of(proposal.old).kind == proposal.new.kind == "file":
                old = self._draft.shown.get(proposal.path) or self._live.read(proposal.path, LARGE)
                return same_entries(old, self._drafted.read(proposal.source, LARGE))
        return False

    def _is_misread(self, own: str) -> bool:
        """A submodule's real git folder, like `modules/docs/refs/`, whose files pass for refs."""
        is_in_a_git_folder = self._judge.scope_in(own).git_folder not in ("", own)
        if not is_in_a_git_folder or self.pointers.tree(own, own):
            return False
        return bool(self._files.before(own + "HEAD")) and is_folder(
            self._live.status(own + "objects")
        )

    def _look_at_new(self, top: str) -> None:
        pointer = self._files.after(top + ".git")
        own = folder_named(top, pointer.removeprefix("gitdir: "))
        if self._judge.scope_in(top).is_protected:
            return
        tree = self.pointers.tree(top, own)
        if not tree or (tree.is_worktree and not self.pointers.top_of(tree)):
            is_in_modules = "/modules/" in own.partition("/.git")[2]
            if is_in_modules and own + "HEAD" in self._draft.changes:  # as `vendor/logs`
                self.changed.append(LinkedTree(top, own, "", False, _MISLEADING_NAME))
            return
        if (original := self.pointers.top_of(tree)) != top:
            if self._files.is_removed(original + ".git"):
                tree.objection = _MOVED
                self.changed.append(tree)
            return  # or else a mere copy, whose files are ordinary files
        self.changed.append(tree)
        # Git's own spellings pass through no link.
        if pointer not in (f"gitdir: {each}\n" for each in _spellings(own, top)):
            tree.objection = _NOT_AS_GITS
        elif self.pointers.top_of(tree, before=True) not in ("", top):
            tree.objection = _MOVED
        else:
            tree.objection = self._objection_to(tree)
        if tree.objection:
            return
        self.ties[top + ".git"] = tree.git_folder
        if tree.is_worktree:
            self.ties |= dict.fromkeys((own + "gitdir", own + "commondir"), tree.git_folder)
        else:
            self.work_trees[own + "config"] = os.path.relpath(top, own)

    def _look_at_absorbed(self, top: str) -> None:
        """Its `.git` folder stays, and lacks any new commit that the outer repository records."""
        pointer = self._files.after(top + ".git").removeprefix("gitdir: ")
        if top != self._root and self.pointers.tree(top, folder_named(top, pointer)):
            self.land_nothing(top[:-1], _MOVED)

    def _look_at_clone(self, top: str) -> None:
        """One in a submodule's folder would take the submodule's place."""
        own = top + ".git/"
        if self._would_push_elsewhere(top, own + "config"):
            self.changed.append(LinkedTree(top, own, own, False, _OTHER_ADDRESS))
        elif would_bare_a_file(top, self._root, self._files, self._judge):
            self.changed.append(LinkedTree(top, own, own, False, _BARES))
        elif starts_to_borrow(own, self._files):
            self.changed.append(LinkedTree(top, own, own, False, _BORROWS))

    def _objection_to_names(self, gitmodules: str) -> str:
        from agentcli.workspace.git import submodules

        old = os.fsencode(self._files.before(gitmodules))
        new = os.fsencode(self._files.after(gitmodules))
        original = self.pointers.original_of(gitmodules)
        is_in_a_worktree = original != gitmodules
        if parent_of(gitmodules) + ".git" in self.ties and not is_in_a_worktree:
            return ""  # a submodule comes, or a whole tree goes
        if is_in_a_worktree and (why := submodules.objection_in_worktree(Path(original), old, new)):
            return why
        is_unread = not new and (left := self._files.status_after(gitmodules)) and left.st_size
        return submodules.objection_to(Path(gitmodules), old, None if is_unread else new)

    def _look_at_submodule_folder(self, own: str) -> None:
        """The user's next `git submodule update` would use it, even if it has no files now."""
        is_judged = any(each.own_folder == own for each in self.changed)
        if not is_judged and self._would_push_elsewhere(own, own + "config"):
            self.changed.append(LinkedTree(own, own, "", False, _OTHER_ADDRESS))

    def _would_push_elsewhere(self, top: str, config: str) -> bool:
        from agentcli.workspace.git import submodules

        given = submodules.addresses_for_git_folder(parent_of(config))
        for each in {top, self.pointers.original_of(top)}:
            given |= submodules.addresses_for_folder(Path(each))
        if not given:
            return False
        old = self._files.before(config)
        found = submodules.addresses_in(
            os.fsencode(old or self._files.after(config)), is_new=not old
        )
        return any(found != {address} for address in given)

    def _objection_to(self, tree: LinkedTree) -> str:
        top, own = tree.top, tree.own_folder
        common = parent_of(parent_of(own)) if tree.is_worktree else own
        if not (
            self._files.after(own + "HEAD")
            and is_folder(self._files.status_after(common + "objects"))
        ):
            return _NOT_AS_GITS
        if tree.is_worktree:
            ways_back = (f"{each}/.git\n" for each in _spellings(top, own))
            is_tied = self._files.after(own + "commondir") == "../..\n"
            is_tied = is_tied and self._files.after(own + "gitdir") in ways_back
            is_taken = (
                self._live.status(own[:-1]) and self.pointers.top_of(tree, before=True) != top
            )
            # The `.agentignore` files above a worktree do not count in it, so it takes in no file.
            if not is_tied or is_taken or any(self._files_in(top)):
                return _NOT_AS_GITS
            if not os.path.isabs(self._files.after(own + "gitdir")):
                config = self._files.before(common + "config") or self._files.after(
                    common + "config"
                )
                if not is_true(setting_in(config, "extensions.relativeworktrees")):
                    return _IS_RELATIVE  # that setting locks out an older git, which would prune it
        elif work_tree_in(self._files.after(own + "config")) != os.path.relpath(top, own):
            return _NOT_AS_GITS
        if self._would_push_elsewhere(top, common + "config"):
            return _OTHER_ADDRESS
        if starts_to_borrow(own, self._files):
            return _BORROWS
        repository = Repository(Path(top), Path(own), Path(common))
        if repository.has_relative_hook_folder():
            return _HAS_HOOKS
        return objection_to_scripts(repository, self._rules, self._files.kind_after)

    def _look_at_worktree_folder(self, own: str, *, is_new: bool) -> None:
        tree = self.pointers.tree(own, own)
        if not (tree and tree.is_worktree):
            return
        if is_new:
            if all(each.own_folder != own for each in self.changed):
                tree.objection = _OUT_OF_REACH
                self.changed.append(tree)
            return
        # One outside the root only seems to have gone, and a submodule's objects must stay.
        top = self.pointers.top_of(tree, before=True)
        marker, has_submodules = top + ".git", self._live.status(own + "modules")
        if not self._may_go(top) or self._files.status_after(marker) or has_submodules:
            return
        paths = [own[:-1], *(path for path, _ in self._live.walk(own))]
        if not any(map(self._files.status_after, paths)):
            self.ties |= dict.fromkeys([*paths, marker], tree.git_folder)

    def _look_at_removed(self, top: str) -> None:
        """A submodule's `.git` file stays, or a clone from elsewhere could take its place."""
        pointer = self._files.before(top + ".git").removeprefix("gitdir: ")
        tree = self.pointers.tree(top, folder_named(top, pointer))
        if not (tree and self._may_go(top)):
            return
        is_emptied = all(map(self._files.is_removed, self._files_in(top)))
        has_no_repository = not self._files.status_after(tree.git_folder[:-1])
        if is_emptied if tree.is_worktree else has_no_repository:
            self.ties[top + ".git"] = tree.git_folder  # it goes only if that repository allows
        elif is_emptied and self._files.status_after(tree.git_folder + "HEAD"):
            tree.objection = _MOVED
            self.changed.append(tree)

    def _may_go(self, top: str) -> bool:
        is_below_the_root = top.startswith(self._root) and top != self._root
        return is_below_the_root and not self._judge.scope_in(top).is_protected

    def _files_in(self, folder: str) -> Iterator[str]:
        if is_folder(self._live.status(folder[:-1])):
            yield from (path for path, status in self._live.walk(folder) if not is_folder(status))


def _folders_in_modules(paths: Iterable[str]) -> set[str]:
    """All that hold a change, and lie below one named `modules`."""
    found = set()
    for path in paths:
        folder = parent_of(path)
        while "/modules/" in folder and folder not in found:
            found.add(folder)
            folder = parent_of(folder)
    return found


def _spellings(folder: str, start: str) -> tuple[str, str]:
    return folder[:-1], os.path.relpath(folder, start)
