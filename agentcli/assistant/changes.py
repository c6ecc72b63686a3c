"""Shows, undoes and redoes what turns have changed in a root."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from agentcli.errors import AgentError, UsageError
from agentcli.storage import within
from agentcli.threads import in_background, to_its_end
from agentcli.tools.resources import Resources
from agentcli.undo import leftovers
from agentcli.undo.restoration import Restoration

if TYPE_CHECKING:
    from agentcli.undo.restoring import Rewind, Selection

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Turns = Collection[str] | None
"""The ids of the turns to choose among. None stands for all of the root's."""


class Changes:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._root = resources, resources.workspace.root

    async def undo(self, paths: Paths = (), turns: Turns = None) -> Restoration:
        from agentcli.undo.restoring import undo

        selection = self._selection(paths, turns)
        return await to_its_end(lambda: undo(self._resources.history, selection))

    async def redo(self, paths: Paths = (), turns: Turns = None) -> Restoration:
        from agentcli.undo.restoring import redo

        selection = self._selection(paths, turns)
        return await to_its_end(lambda: redo(self._resources.history, selection))

    async def rewind(self, turns: Sequence[str], finish: Callable[[], None]) -> list[Restoration]:
        """Takes back these turns, from the last to the first. If `finish` fails, they come back."""
        from agentcli.undo.restoring import Rewind

        rewind = Rewind(self._resources.history, turns)
        try:
            restorations = await to_its_end(rewind.run)
        except asyncio.CancelledError as cancellation:
            # It may have come too late to stop the work, and it hides how that ended.
            await _put_back(rewind, cancellation)
            raise
        try:
            finish()
        except (AgentError, OSError) as error:
            await _put_back(rewind, error)
            raise
        return restorations

    async def diff(
        self,
        paths: Paths = (),
        turns: Turns = None,
        *,
        newest_only: bool = True,
        stat: bool = False,
    ) -> str:
        """Of the newest of these turns that changed anything, or of them all together."""
        from agentcli.undo.patch import of_history

        history, selection = self._resources.history, self._selection(paths, turns)
        patch = await to_its_end(lambda: of_history(history, selection, newest_only=newest_only))
        if not patch:
            return ""
        return patch.stat() if stat else str(patch)

    def _selection(self, paths: Paths, turns: Turns) -> Selection:
        from agentcli.undo.restoring import Selection

        listed = [paths] if isinstance(paths, str | os.PathLike) else paths
        top = os.path.join(self._root, "")
        return Selection(turns, [self._inside_the_root(path) for path in listed], top)

    def _inside_the_root(self, given: str | os.PathLike[str]) -> str:
        folder, name = os.path.split(os.path.abspath(self._root / given))
        path = os.path.join(os.path.realpath(folder), name)
        if not within(path, str(self._root)):
            raise UsageError(f"{os.fspath(given)} is outside the root, {self._root}.")
        return path

    def of_turn(self, turn: str) -> tuple[str, ...]:
        if turn in self._resources.changing_turns:
            with suppress(AgentError):  # with no undo history, nothing was allowed to change
                return tuple(self._resources.history.changed_paths(turn))
        return ()

    def news(self, since: float) -> list[str]:
        return self._resources.history.news(since) if leftovers.has_history(self._root) else []

    def recover(self) -> None:
        if leftovers.may_need_recovery(self._root):
            self._resources.history.recover()


async def _put_back(rewind: Rewind, cause: BaseException) -> None:
    """Waits however often it is cancelled, since the caller has to learn what stays undone."""
    outcome = asyncio.wrap_future(in_background(partial(rewind.put_back, cause)))
    while not outcome.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([outcome])
    outcome.result()
