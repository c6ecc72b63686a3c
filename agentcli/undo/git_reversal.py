"""Git's part of a reversal: which records have to stay, and which checkouts with them."""

from __future__ import annotations

import shlex
from collections import defaultdict

from agentcli.undo.contents import Contents
from agentcli.undo.git_steps import (
    MARKED_SINCE,
    NOT_REDONE,
    PRUNED,
    RECORDED_SINCE,
    STAGED_SINCE,
    as_named,
    judge_records,
    keep_recorded_commits,
    record_no_missing_commits,
    release_indexes,
    remedy_for,
)
from agentcli.undo.new_repositories import git_folders_made_by
from agentcli.undo.state import ABSENT
from agentcli.undo.step import CHANGED_SINCE, NOT_COVERED, Step, Steps
from agentcli.workspace import Workspace
from agentcli.workspace.files import Cursor, is_folder, parent_of
from agentcli.workspace.products import Products

_MOVED_ON = "the repository has moved on since"
_OF_A_CHECKOUT = "a checkout goes only together with its .git"


class GitReversal:
    """Each rule sets or clears obstacles on the steps. `Reversal` says in which order."""

    def __init__(
        self, workspace: Workspace, contents: Contents, steps: Steps, live: Cursor, *, is_redo: bool
    ) -> None:
        self._workspace, self._contents, self._steps = workspace, contents, steps
        self._live, self._is_redo = live, is_redo
        self.checkout_of: dict[str, str] = {}
        """For each path that stays only for its checkout's sake, the name of that checkout."""

    def release_indexes(self) -> None:
        release_indexes(self._steps.values(), self._live, self._contents)

    def keep_what_is_superseded(self) -> None:
        """An editor may fetch at any time, or a commit fail. That holds nothing up."""
        in_git = {path: s for path, s in self._steps.items() if s.change.product.role == "git"}
        if hindered := {p: s.change.product.path for p, s in in_git.items() if s.obstacle}:
            from agentcli.undo.moved_on import superseded

            for path in superseded(hindered, in_git) & in_git.keys():
                in_git[path].pass_over()

    def keep_trees_tied(self) -> None:
        """What stays of a worktree or submodule would fall to the repository around it."""
        products = Products(self._workspace.top, self._workspace.tree)
        for step in self._steps.pending():
            path = step.change.path
            if path.endswith("/.git") and step.now.kind == "file" and step.wanted == ABSENT:
                files = (
                    p for p, status in self._live.walk(parent_of(path)) if not is_folder(status)
                )
                if any(not self._steps.goes(p) and products.of(p).role != "cache" for p in files):
                    step.obstacle = CHANGED_SINCE

    def keep_where_history_ends(self) -> None:
        for path, step in self._steps.items():
            if step.change.product.role != "git" or not path.endswith("/shallow"):
                continue
            head = self._steps.get(parent_of(path) + "HEAD")
            comes_or_goes = head and head.change.before == ABSENT
            if not comes_or_goes and not step.is_done and step.obstacle in ("", CHANGED_SINCE):
                from agentcli.undo.shallow import stays_as_it_is

                if stays_as_it_is(step, self._live, self._contents):
                    step.pass_over()

    def keep_history_whole(self, landed_at: int) -> None:
        changes = [step.change for step in self._steps.values()]
        going = {} if self._is_redo else git_folders_made_by(changes)
        by_folder = defaultdict(list)
        for path, step in self._steps.items():
            if step.change.product.role == "git":
                by_folder[step.change.product.path].append(step)
            elif (folder := "".join(path.partition("/.git/")[:2])) in going:  # a dependency's
                by_folder[folder].append(step)
        for folder, steps in by_folder.items():
            judge_records(folder, steps, self._contents, landed_at)
        if self._is_redo:
            record_no_missing_commits(by_folder, self._contents)
        elif by_folder:
            keep_recorded_commits(by_folder, self._contents)

    def why_records_stay(self, step: Step) -> str:
        if step.obstacle not in (STAGED_SINCE, MARKED_SINCE):
            speaks_for_itself = step.obstacle in (PRUNED, RECORDED_SINCE, NOT_REDONE)
            return step.obstacle if speaks_for_itself else _MOVED_ON
        folder = self._workspace.name(as_named(step.change.product.path[:-1], self._workspace.top))
        again = f"agent {'redo' if self._is_redo else 'undo'} {shlex.quote(folder)}"
        return f"{step.obstacle}; {remedy_for(step)}, then run `{again}`"

    def keep_checkouts_whole(self) -> None:
        """Git would take the files that go from a checkout that stays for the user's deletions."""
        for path, link in self._steps.items():
            top = parent_of(path)
            stays = link.obstacle not in ("", NOT_COVERED) and link.now != ABSENT
            if not (stays and path.endswith("/.git")) or top == self._workspace.top:
                continue
            inside = [step for each, step in self._steps.items() if each.startswith(top)]
            if any(step.wanted != ABSENT for step in inside):
                continue  # the folder is more than a checkout that comes and goes
            for step in inside:
                if not step.obstacle and not step.is_done:
                    step.obstacle = _OF_A_CHECKOUT
                    self.checkout_of[step.change.path] = self._workspace.name(top[:-1])
            if link.now.kind == "file" and b"/modules/" in self._live.read(path, 1 << 16):
                self._keep_lists_of_submodules_above(top)
        # A checkout inside one that stays may have its records elsewhere, and others with it.
        kept = {self._steps[path].change.product for path in self.checkout_of}
        pending = (step for step in self._steps.pending() if step.change.product.role == "git")
        if records := [step for step in pending if step.change.product in kept]:
            for step in records:
                step.obstacle = "it has the records of a checkout that stays"
            self.keep_checkouts_whole()

    def _keep_lists_of_submodules_above(self, top: str) -> None:
        for step in self._steps.pending():
            path = step.change.path
            if path.endswith("/.gitmodules") and top.startswith(parent_of(path)):
                step.obstacle = "it names a submodule that stays"
