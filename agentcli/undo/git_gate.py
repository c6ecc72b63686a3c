"""Applies git's landing rules to those of a draft's changes that lie in a git folder."""

from __future__ import annotations

import os
import re
import stat
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import BinaryIO, Literal, cast

from agentcli.text import listed
from agentcli.undo.before_and_after import BeforeAndAfter
from agentcli.undo.drafted import Drafted
from agentcli.undo.linked_trees import LinkedTrees
from agentcli.undo.new_programs import NewPrograms
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.workspace import Workspace
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, is_folder, parent_of
from agentcli.workspace.git.rulings import Refuse, Rewrite, Skip, Version
from agentcli.workspace.products import Product

_GitKind = Literal["absent", "file", "link", "folder"]
_REMOVED = "removing a repository, even to make it anew, would lose its history"
_LOSES_A_WORKTREE = (
    "removing or pruning a worktree needs full access if it lies outside the root, "
    "holds a submodule or still has its .git file"
)
_WRECKED = "git could not use the repository afterwards"
_HAS_A_GAP = "fetching only part of the history (--depth, --filter) needs full access"
_REPAIRS = "replacing a damaged object needs full access"
_MIGRATES = "changing how refs are stored (git refs migrate) needs full access"
_OVERTAKEN = "its refs changed while the command ran"
_HAS_STAND_INS = "git would have recorded a stand-in for {}, which has to be left out"
_MISLEADING_BRANCH = "a submodule's branch with a name like git's own files needs full access"


def _is_a_sign_of_a_checkout(path: str) -> bool:
    is_a_head = path.endswith(("/HEAD", "/ORIG_HEAD")) and "/logs/" not in path
    # The stash's log stays when its ref is packed, and a reftable holds all of these.
    return is_a_head or path.endswith(("/refs/stash", "/reftable/tables.list"))


def _is_a_misleading_branch(name: str) -> bool:
    """Such as `hooks/fix` in a submodule. It cannot land, and its commits would be lost."""
    from agentcli.workspace.git.layout import locate

    return "modules/" in name and "/refs/heads/" in name and locate(name).role == "unknown"


class GitGate:
    def __init__(
        self, workspace: Workspace, draft: Drafted, judge: Judge, live: Cursor, drafted: Cursor
    ) -> None:
        self._draft, self._judge, self._live, self._drafted = draft, judge, live, drafted
        self._files = BeforeAndAfter(draft, live, drafted)
        self._wrecked: dict[str, str] = {}
        """The git folders in which nothing may land, and why."""
        self._layer = workspace.layer
        self._is_tracked = cache(workspace.tree.is_tracked)
        self.trees = LinkedTrees(workspace.access.rules, draft, judge, live, drafted)
        self.programs = NewPrograms(workspace, draft, live)
        self.stops_everything = False
        """Git may have taken work out of the files, and what it kept of that does not land."""

    def folder_of(self, proposal: Proposal) -> str:
        """The git folder that the path is or lies in, or is tied to. "" if none."""
        if proposal.path in self.trees.ties:
            return self.trees.ties[proposal.path]
        is_a_folder = proposal.new.kind == "folder" or is_folder(proposal.old)
        path = proposal.path + "/" if is_a_folder else parent_of(proposal.path)
        folder = self._judge.scope_in(path).git_folder
        # One inside something else that is protected is as protected as that.
        return "" if folder and self._judge.scope_in(parent_of(folder)).is_protected else folder

    def look_for_wreckage(self, proposals: Sequence[Proposal]) -> None:
        losing_objects, by_folder = set(), defaultdict(list)
        for proposal in proposals:
            self._keep_readable(proposal)
            self._count_as_gits(proposal)
        self.trees.look_at(proposals)
        for proposal in proposals:
            if proposal.path not in self.trees.ties and (folder := self.folder_of(proposal)):
                from agentcli.workspace.git.landing import (
                    is_object,
                    leaves_a_gap,
                    repairs_an_object,
                    wrecks_repository,
                )

                if self.is_discarded(folder):
                    continue
                by_folder[folder].append(proposal)
                name = proposal.path[len(folder) :]
                old, new = self._old(proposal, folder), self._new(proposal, folder)
                if wrecks_repository(name, old, new):
                    self._wrecked[folder] = self._why_wrecked(folder, name)
                elif leaves_a_gap(name, old, new):
                    self._wrecked[folder] = _HAS_A_GAP
                elif repairs_an_object(name, old, new):
                    self._wrecked[folder] = _REPAIRS
                elif proposal.new.kind == "absent" and is_object(name):
                    losing_objects.add(folder)
                elif proposal.new.kind == "file" and _is_a_misleading_branch(name):
                    self._wrecked[folder] = _MISLEADING_BRANCH
        self._wrecked |= dict.fromkeys(filter(self._was_removed, losing_objects), _REMOVED)
        self._wrecked |= self.programs.look()
        for folder in by_folder.keys() - self._wrecked.keys() if self._draft.shown else ():
            self._look_for_stand_ins(by_folder[folder], folder)
        for folder in self._wrecked:
            if self._may_hold_work(folder, proposals):
                self._wrecked[folder] += ". No file was changed either"
                self.stops_everything = True

    def _keep_readable(self, proposal: Proposal) -> None:
        """A file of git's that is closed to its owner could be neither judged nor used."""
        new = proposal.new
        if new.kind == "file" and not new.mode & stat.S_IRUSR and self.folder_of(proposal):
            proposal.new = new._replace(mode=new.mode | 0o600)
            self._drafted.set_mode(proposal.source, proposal.new.mode)

    def _count_as_gits(self, proposal: Proposal) -> None:
        """A git folder may have any name, such as `.bare`. One that is tracked is a test's data."""
        folder = self.folder_of(proposal) if proposal.product.role == "source" else ""
        if folder and not self._is_tracked(folder):
            proposal.product = Product("git", folder)

    def _why_wrecked(self, folder: str, name: str) -> str:
        tables, changes = folder + "reftable/tables.list", self._draft.changes
        is_new_or_gone = tables in changes and bool(changes[tables]) != bool(
            self._live.status(tables)
        )
        if is_new_or_gone and changes.get(folder + "HEAD") and changes.get(folder + "config"):
            return _MIGRATES
        listing = self._live.status(folder + name) if name.endswith("/tables.list") else None
        if listing and listing.st_ctime_ns > self._draft.began_ns:
            return _OVERTAKEN  # the tables that the command built on may have been merged
        worktree = re.match(r"(modules/.+?/)?worktrees/[^/]+", name)
        is_gone = worktree and not self._draft.changes.get(folder + worktree[0], True)
        return _LOSES_A_WORKTREE if is_gone else _WRECKED

    def is_discarded(self, folder: str) -> bool:
        """A `.git` that only a lasting draft has may go whole: the user has no history in it."""
        path = folder[:-1]
        if not path.endswith("/.git") or path not in self._layer or os.path.lexists(path):
            return False
        return path in self._draft.changes and not self._draft.changes[path]

    def would_redirect_large_files(self, path: str) -> bool:
        if not path.lower().endswith("/.lfsconfig"):
            return False
        from agentcli.undo.lfs_settings import is_a_commands_own

        return is_a_commands_own(path, self.trees.pointers.original_of(path), self._files)

    def goes_with_its_worktree(self, proposal: Proposal) -> bool:
        """A `.lfsconfig`, which is protected only for the sake of the `.git` beside it."""
        if not proposal.path.endswith("/.lfsconfig") or proposal.new.kind != "absent":
            return False
        from agentcli.undo.lfs_settings import is_as_checked_out

        marker = parent_of(proposal.path) + ".git"
        git_folder = self.trees.ties.get(marker)
        if not git_folder or git_folder in self._wrecked or not self._files.is_removed(marker):
            return False
        return is_as_checked_out(proposal.path, self._files)

    def _look_for_stand_ins(self, proposals: list[Proposal], folder: str) -> None:
        from agentcli.undo.recorded_stand_ins import RecordedStandIns

        draft = self._draft
        recorded = RecordedStandIns(draft, self._judge, self._live, self._drafted, self._layer)
        if names := recorded.among(proposals, folder):
            self._wrecked[folder] = _HAS_STAND_INS.format(listed(names))

    def _may_hold_work(self, folder: str, proposals: Sequence[Proposal]) -> bool:
        """A file that is as it was counts as written, as `HEAD` after a switch there and back."""
        written = [
            path
            for path, change in self._draft.changes.items()
            if change and path.startswith(folder) and not is_folder(change[1])
        ]
        taken = [each.path for each in proposals if each.takes_from_a_source()]
        if self._wrecked[folder] == _REMOVED:  # as a build does with a dependency's clone
            return any(path.startswith(parent_of(folder)) for path in taken)
        if written and taken:
            return True
        is_old = self._live.status(folder + "HEAD") is not None
        return is_old and any(map(_is_a_sign_of_a_checkout, written))

    def _was_removed(self, folder: str) -> bool:
        """`git gc` deletes objects too, but leaves some files as they were."""
        real = (path for path, status in self._live.walk(folder) if not is_folder(status))
        return all(path in self._draft.changes for path in real)

    def name_to_blame(self, path: str) -> str:
        """A repository that would be wrecked is named once, as a whole."""
        return next((each[:-1] for each in self._wrecked if f"{path}/".startswith(each)), path)

    def judge(self, proposal: Proposal, folder: str) -> tuple[bool, str]:
        """Whether it lands, and what to say of it. It may be rewritten to land in part."""
        from agentcli.workspace.git.landing import is_object, rule

        path, name = proposal.path, proposal.path[len(folder) :]
        if folder in self._wrecked:
            return False, self._wrecked[folder]
        if State.of(proposal.old).kind == "special":
            return False, ""
        if self.is_discarded(folder):
            return True, ""
        if proposal.new.kind == "file":  # so that git could not run it, whatever it took it for
            proposal.new = proposal.new._replace(mode=proposal.new.mode & ~0o111)
        if path in self.trees.ties:
            proposal.product = Product("git", folder)  # a `.git` file comes and goes with it
            return True, ""
        shown = self._draft.shown.get(path)
        is_merged_with_the_real = path in self._draft.assumed or name.endswith("config")
        if proposal.old and not is_merged_with_the_real and self._judge.is_secret(path):
            return False, "it is secret"
        ruling = rule(
            name,
            self._old(proposal, folder),
            self._new(proposal, folder),
            assumed=self._draft.assumed.get(path, ()),
            shown=shown,
            work_tree=self.trees.work_trees.get(path, ""),
        )
        proposal.is_undoable = not is_object(name)
        match ruling:
            case Skip():
                return False, ""
            case Refuse(reason):
                return False, reason
            case Rewrite(data, reason):
                proposal.data = data
                return True, reason
        return True, ""

    def _old(self, proposal: Proposal, folder: str) -> Version:
        """Links are followed, as git does. Only the user can have made one here."""

        def open_other(name: str) -> BinaryIO | None:
            path = os.path.realpath(folder + name)
            is_file = State.of(self._live.status(path)).kind == "file"
            return self._live.open(path) if is_file else None

        def names_in(name: str) -> list[str]:
            real = os.path.realpath(folder + name)
            is_there = is_folder(self._live.status(real))
            inside = self._live.walk(f"{real}/", lambda *_: False) if is_there else ()
            return [os.path.basename(path) for path, _ in inside]

        kind = cast(_GitKind, State.of(proposal.old).kind)
        return Version(kind, lambda: self._live.open(proposal.path), open_other, names_in)

    def _new(self, proposal: Proposal, folder: str) -> Version:
        def open_other(name: str) -> BinaryIO | None:
            source, status = self._draft.changes.get(folder + name) or ("", None)
            return self._drafted.open(source) if State.of(status).kind == "file" else None

        kind = cast(_GitKind, proposal.new.kind)
        return Version(kind, lambda: self._drafted.open(proposal.source), open_other)
