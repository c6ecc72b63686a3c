"""Finds what a command has really changed, among all that it wrote to in its draft."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable

from agentcli.undo.drafted import Drafted
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import ABSENT, State
from agentcli.workspace import Workspace
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, Status, is_folder, parent_of
from agentcli.workspace.layer import on_disk
from agentcli.workspace.products import Product, Products

_PIECE = 120_000
_TIDIED = re.compile(r"/(objects/[0-9a-f]{2}|refs/(heads|tags|remotes)/.+)$")


class Differences:
    def __init__(
        self, workspace: Workspace, draft: Drafted, judge: Judge, live: Cursor, drafted: Cursor
    ) -> None:
        self._draft, self._judge, self._live, self._drafted = draft, judge, live, drafted
        self._layer = workspace.layer
        self.products = Products(workspace.top, workspace.tree, self._exists, draft.git_folders)
        self.touched: dict[str, int] = {}
        """Files whose time alone is new."""
        self.written_to: set[Product] = set()

    def find(self) -> list[Proposal]:
        found = [each for path in sorted(self._draft.changes) if (each := self._compare(path))]
        return sorted([*found, *self._tidied_folders(found)], key=lambda each: each.path)

    def _tidied_folders(self, found: list[Proposal]) -> Iterable[Proposal]:
        """Git removes a folder of objects or refs once it is empty. A copy lists no such folder."""
        folders: dict[str, Proposal] = {}
        for each in found:
            path, source = each.path, each.source
            while source and each.product.role == "git":
                path, source = parent_of(path)[:-1], parent_of(source)[:-1]
                is_known = path in self._draft.changes or path in folders
                if is_known or not _TIDIED.search(path) or self._live.status(path):
                    break
                new = State.of(self._drafted.status(source))
                folders[path] = Proposal(path, None, new, product=each.product)
        return folders.values()

    def _exists(self, path: str) -> bool:
        return bool(self._draft.changes.get(path)) or os.path.lexists(
            on_disk(self._layer, path) or ""
        )

    def _compare(self, path: str) -> Proposal | None:
        """None if it is no change, as for a file that was only opened for writing."""
        source, status = self._draft.changes[path] or ("", None)
        old, new = self._live.status(path), State.of(status)
        if new.kind == "special":
            source, new = "", ABSENT
        elif new.kind == "file":
            new = new._replace(mode=new.mode & ~(stat.S_ISUID | stat.S_ISGID))
        if new.kind == "folder" and self._is_the_same_folder(path, old, new):
            return None
        if old is None and new == ABSENT:
            return None
        product = self.products.of(path + "/" * is_folder(status or old))
        self.written_to.add(product)
        proposal = Proposal(path, old, new, source if new.has_content else "", product=product)
        if new.has_content and self._has_the_same_content(proposal):
            if old and old.st_mtime_ns < new.mtime and self._judge.verdict(path) == "open":
                self.touched[path] = new.mtime
            return None
        return proposal

    def _is_the_same_folder(self, path: str, old: Status | None, new: State) -> bool:
        found = self._draft.survey.folders.get(path + "/")
        as_found = State.of(found.status if found and found.status else old)
        return is_folder(old) and new.mode in (as_found.mode, State.of(old).mode)

    def _has_the_same_content(self, proposal: Proposal) -> bool:
        path, source, new = proposal.path, proposal.source, proposal.new
        old, shown = State.of(proposal.old), self._draft.shown.get(path)
        if self._was_restored_by_git(proposal):
            return True
        is_in_place_of_a_link = old.kind == "link" and new.kind == "file" and shown is not None
        if (old.kind, old.mode & 0o1777) != (new.kind, new.mode) and not is_in_place_of_a_link:
            return False
        if new.kind == "link":
            return self._live.read_link(path) == self._drafted.read_link(source)
        try:
            if shown is not None:
                return new.size == len(shown) and self._drafted.read(source, new.size) == shown
            return old.size == new.size and self.are_equal(path, source)
        except PermissionError:
            return False

    def _was_restored_by_git(self, proposal: Proposal) -> bool:
        """`git stash` writes a tracked secret's own content over its stand-in."""
        path, old, new = proposal.path, State.of(proposal.old), proposal.new
        shown = self._draft.shown.get(path)
        if shown is None or (old.kind, new.kind, old.size) != ("file", "file", new.size):
            return False
        try:
            is_the_stand_in = self._drafted.read(proposal.source, new.size) == shown
            return not is_the_stand_in and self.are_equal(path, proposal.source)
        except PermissionError:
            return False

    def are_equal(self, path: str, source: str) -> bool:
        with self._live.open(path) as old, self._drafted.open(source) as new:
            while (piece := old.read(_PIECE)) == new.read(_PIECE):
                if not piece:
                    return True
        return False
