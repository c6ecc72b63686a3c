"""A root's lasting drafts, for whoever lists, shows, applies or removes them."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from agentcli.assistant.changes import Changes, Paths, Turns
from agentcli.config.locations import project_folder
from agentcli.errors import AgentError, UsageError
from agentcli.sandbox.support import HAS_DRAFTS
from agentcli.storage import within
from agentcli.text import plain_text
from agentcli.threads import in_thread, to_its_end
from agentcli.tools.resources import Resources
from agentcli.undo.restoration import Restoration, StoppedHalfway

if TYPE_CHECKING:
    from agentcli.undo.lasting.applying import Applied
    from agentcli.undo.lasting.draft import LastingDraft
    from agentcli.undo.lasting.history import DraftHistory
    from agentcli.undo.lasting.shelf import DraftOverview, Shelf


class Drafts:
    """Where an id is None, the newest draft is meant."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._one_at_a_time = asyncio.Lock()

    @cached_property
    def shelf(self) -> Shelf:
        from agentcli.undo.lasting.shelf import Shelf

        return Shelf(self._resources.workspace.root)

    def require_support(self) -> None:
        if not HAS_DRAFTS:
            raise UsageError("Lasting drafts need Linux: on macOS a command has no draft.")
        if problem := self._resources.sandbox.problem:
            raise UsageError(f"Lasting drafts need the sandbox: {problem}")

    def new(self) -> LastingDraft:
        self.require_support()
        return self.shelf.new()

    def of_session(self, session_id: str) -> LastingDraft | None:
        has_any = (project_folder(self._resources.workspace.root) / "drafts").is_dir()
        return self.shelf.of_session(session_id) if has_any else None

    def has_changes(self, draft_id: str) -> bool:
        draft = self.shelf.open(draft_id)
        return draft is not None and draft.has_changes

    def overviews(self) -> list[DraftOverview]:
        return self.shelf.overviews()

    async def patch(self, draft_id: str | None = None) -> bytes:
        """In the form that `git apply` takes."""
        from agentcli.undo.lasting.git_patch import patch_of

        workspace, draft = self._resources.workspace, self.shelf.find(draft_id)
        return await in_thread(lambda: b"".join(patch_of(workspace, draft, draft.entries)))

    async def apply(self, draft_id: str | None = None) -> tuple[str, list[str]]:
        """Lands it as one turn to undo, and removes it. Gives its id and the files that changed."""
        draft = self.shelf.find(draft_id)
        return draft.id, (await self.land_and_remove(draft)).names

    async def land_and_remove(self, draft: LastingDraft) -> Applied:
        with draft.claimed():
            turn = draft.newest("turn")
            applied = await self._land(draft, turn["id"] if turn else os.urandom(6).hex())
            await to_its_end(draft.remove)
        return applied

    async def land(self, draft: LastingDraft, turn: str) -> list[str]:
        """Raises `MergeConflict`, having changed nothing, if it cannot be merged."""
        return (await self._land(draft, turn)).names

    async def _land(self, draft: LastingDraft, turn: str) -> Applied:
        from agentcli.undo.lasting.applying import apply

        async with self._one_at_a_time:
            return await to_its_end(lambda: apply(self._resources.history, draft, turn))

    def remove(self, draft_id: str) -> str:
        (draft := self.shelf.find(draft_id)).remove()
        return draft.id


class DraftChanges(Changes):
    """For a conversation that works in a draft, which can only go back by whole turns."""

    def __init__(self, resources: Resources, draft: LastingDraft) -> None:
        super().__init__(resources)
        self._draft, self._real = draft, Changes(resources.main)

    async def undo(self, paths: Paths = (), turns: Turns = None) -> Restoration:
        with self._history(paths) as history:
            return history.take_back(turns)

    async def redo(self, paths: Paths = (), turns: Turns = None) -> Restoration:
        with self._history(paths) as history:
            return history.bring_back(turns)

    async def rewind(self, turns: Sequence[str], finish: Callable[[], None]) -> list[Restoration]:
        """Those from before the draft have changed the real files, and that may be refused."""
        if self._draft.is_removed:
            return await self._real.rewind(turns, finish)
        with self._history(()) as history:
            how_many = history.count_at_the_end(turns)
            undone: list[Restoration] = []

            def go_back_and_finish() -> None:
                try:
                    for _ in range(how_many):
                        undone.append(history.take_back(turns))
                    finish()
                except (AgentError, OSError) as error:
                    _put_back(history, len(undone), error)
                    raise

            try:
                real = await self._real.rewind(turns, go_back_and_finish)
            except StoppedHalfway as error:  # this conversation's redo stays within the draft
                advice = "For a turn from before the draft, run `agent redo`."
                raise AgentError(f"{error} {advice}") from error
            return undone + real

    @contextmanager
    def _history(self, paths: Paths) -> Iterator[DraftHistory]:
        from agentcli.undo.lasting.history import DraftHistory

        history = self._resources.history
        assert isinstance(history, DraftHistory)
        if paths:
            raise UsageError("In a draft, undo and redo take a whole turn. Give no paths.")
        if self._draft.is_removed:
            raise AgentError("The draft has been applied or removed. See `agent undo`.")
        with self._draft.claimed():
            yield history

    async def diff(
        self,
        paths: Paths = (),
        turns: Turns = None,
        *,
        newest_only: bool = True,
        stat: bool = False,
    ) -> str:
        """Of the whole draft, or without `newest_only` of these turns. Its `stat` is only names."""
        if newest_only or turns is None:
            return await self._diff_of_the_draft(paths, None, stat=stat)
        before_it = await self._real.diff(paths, turns, newest_only=False, stat=stat)
        return before_it + await self._diff_of_the_draft(paths, turns, stat=stat)

    async def _diff_of_the_draft(self, paths: Paths, turns: Turns, *, stat: bool) -> str:
        from agentcli.undo.lasting.git_patch import patch_of

        workspace, draft = self._resources.workspace, self._draft
        if draft.is_removed:
            return ""
        entries = draft.entries if turns is None else draft.entries_of(turns)
        if wanted := self._selection(paths, turns).paths:
            entries = {p: e for p, e in entries.items() if any(within(p, w) for w in wanted)}
        if stat:
            changed = {
                product.path or path
                for path, (base, new, product) in entries.items()
                if product.role != "cache" and (base.has_content or new.has_content)
            }
            return "".join(f"{workspace.name(path)}\n" for path in sorted(changed))
        return await in_thread(
            lambda: "".join(map(plain_text, patch_of(workspace, draft, entries)))
        )

    def news(self, since: float) -> list[str]:
        said = {"back": "undone", "again": "redone"}
        return self._real.news(since) + [
            f"The user has {said[record['type']]} the draft's newest changes."
            for record in self._draft.records
            if record["type"] in said and record["time"] > since
        ]


def _put_back(history: DraftHistory, turns: int, cause: Exception) -> None:
    for left in range(turns, 0, -1):
        try:
            history.bring_back(None)
        except OSError:
            raise StoppedHalfway(cause, left) from cause
