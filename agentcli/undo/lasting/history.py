"""Has edits and commands land in a lasting draft, in place of the real files."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence

from agentcli.errors import AgentError
from agentcli.events import Json
from agentcli.undo.drafted import Drafted
from agentcli.undo.gate import Review
from agentcli.undo.history import Report, UndoHistory
from agentcli.undo.lasting.draft import LastingDraft
from agentcli.undo.proposal import Proposal
from agentcli.undo.restoration import NothingToRestore, Restoration
from agentcli.workspace import Workspace
from agentcli.workspace.products import is_in_dependencies

_NO_TREE = "this task keeps no new worktree or submodule, so no file was changed"
_NO_CACHE = "a draft would leave out {} as a cache, so no file was changed"


class DraftHistory(UndoHistory):
    def __init__(
        self,
        workspace: Workspace,
        warn: Report,
        on_change: Callable[[str], object],
        draft: LastingDraft,
        *,
        keeps_git: bool,
    ) -> None:
        """`workspace` shows the files with the draft laid over them."""
        super().__init__(workspace, warn, on_change)
        self.draft, self._keeps_git = draft, keeps_git

    def review(self, drafted: Drafted) -> Review:
        review = super().review(drafted)
        if not self._keeps_git:
            _leave_out_git(review, drafted)
        _refuse_trees_with_caches(review)
        review.leave_out_collided(lambda product: product.is_built)  # another task has landed one
        return review

    def touch(self, times: Mapping[str, int]) -> None:
        """The real files stay untouched."""

    def land(
        self, turn: str, proposals: Sequence[Proposal], touched: Mapping[str, int] | None = None
    ) -> None:
        with self.workspace.cursor() as shown:
            self.draft.take_in(turn, proposals, shown)
        self._on_change(turn)
        self.landings += any(each.product.role != "cache" for each in proposals)

    def changed_paths(self, turn_key: str, *, new: bool = True) -> list[str]:
        return [
            self.workspace.name(path)
            for path, (before, after, product) in sorted(self.draft.entries_of([turn_key]).items())
            if product.role == "source" and (before.has_content or (new and after.has_content))
        ]

    def take_back(self, among: Collection[str] | None) -> Restoration:
        """The newest turn that changed more than caches, if it is one of these."""
        landings = self.draft.landings()
        turn_key = _newest_turn(landings, among, "undo")
        names = self.changed_paths(turn_key)
        self.draft.go_back_to([landing["turn"] for landing in landings].index(turn_key))
        self.landings += 1
        return Restoration("Undid", names)

    def count_at_the_end(self, turns: Collection[str]) -> int:
        """A draft only goes back from its end, so no other turn may have come after them."""
        are_meant = [each in turns for each in _turns_that_matter(self.draft.landings())]
        if are_meant != sorted(are_meant):
            raise AgentError(
                "A turn that this conversation does not have has changed the draft since. "
                "Nothing was undone."
            )
        return sum(are_meant)

    def bring_back(self, among: Collection[str] | None) -> Restoration:
        turn_key = _newest_turn(self.draft.undone(), among, "redo")
        self.draft.go_forward()
        self.landings += 1
        return Restoration("Redid", self.changed_paths(turn_key))


def _leave_out_git(review: Review, drafted: Drafted) -> None:
    new_trees = review.new_trees()
    if any(each.product.role == "git" for each in review.proposals):
        from agentcli.undo.lasting.without_git import leave_out_git

        leave_out_git(review, drafted)
    for top in new_trees:
        review.refused[top[:-1]] = _NO_TREE
        review.proposals = []


def _refuse_trees_with_caches(review: Review) -> None:
    """Git checks out such names as `coverage/` too, but never `__pycache__/`."""
    for top in review.new_trees():
        caches = (
            each.product.path
            for each in review.proposals
            if each.product.role == "cache" and each.path.startswith(top)
            if not is_in_dependencies(each.product.path)
        )
        if cache := next(caches, None):
            review.refused[top[:-1]] = _NO_CACHE.format(os.path.basename(cache.rstrip("/")))
            review.proposals = []


def _turns_that_matter(landings: list[Json]) -> list[str]:
    """Those that changed more than caches, oldest first."""
    turns = (
        landing["turn"]
        for landing in landings
        if any(role != "cache" for _, _, _, role, _ in landing["changes"])
    )
    return list(dict.fromkeys(turns))


def _newest_turn(landings: list[Json], among: Collection[str] | None, verb: str) -> str:
    turns = _turns_that_matter(landings)
    if not turns or (among is not None and turns[-1] not in among):
        raise NothingToRestore(f"Nothing to {verb} in this draft.")
    return turns[-1]
