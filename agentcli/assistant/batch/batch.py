"""One task for each item, sharing one process and one budget."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from agentcli.assistant.batch.items import Items, Outlet
from agentcli.assistant.message import masked
from agentcli.assistant.shared import Shared
from agentcli.config.locations import make_project_folder
from agentcli.errors import UnverifiedError, UsageError
from agentcli.events import Emit, Event, Text, Thinking, Usage
from agentcli.loop.agent import Agent
from agentcli.model import Model
from agentcli.session.output import Output
from agentcli.text import LARGEST_EDITABLE
from agentcli.threads import in_thread, task_group

if TYPE_CHECKING:
    from agentcli.assistant.batch.queue import Queue
    from agentcli.assistant.verify import Verifier


class Batch:
    def __init__(
        self,
        shared: Shared,
        model: Model,
        prompt: str,
        attached: Sequence[Output],
        outlet: Outlet,
        emit: Emit,
    ) -> None:
        self._settings = shared.configuration.settings
        if self._settings.mode not in ("read", "write"):
            raise UsageError("A batch runs in read or write mode: nobody is there to be asked.")
        self._shared, self._model, self._emit = shared, model, emit
        self._items = Items(shared, prompt, attached, outlet, self._pass_on)
        self._cache_is_warm = asyncio.Event()

    async def run(self, lines: Iterator[list[str]], *, queued: bool = False) -> None:
        """`lines` may block. Raises `UnverifiedError` if the landed items fail together."""
        if final_check := self._final_check():
            self._items.shared = replace(self._shared, verify_scripts=final_check.scripts)
        self._items.attached = await masked(self._items.attached, self._shared, self._emit)
        queue = self._queue() if queued else None
        await self._shared.start(self._model, self._settings.mode, self._emit)
        if self._items.writes:
            self._shared.drafts.require_support()
            await self._items.finish_what_a_kill_left()
        if final_check and final_check.scripts:
            final_check.scripts |= await in_thread(
                lambda: self._before_the_batch(final_check.scripts)
            )
        if queue:
            await queue.run(lines, self._settings.jobs)
        else:
            await self._side_by_side(lines)
        if not final_check or not await in_thread(self._has_landed_anything):
            return
        if fault := await final_check("", self._emit):
            reason = fault.partition("\n")[0]
            raise UnverifiedError(
                f"The items do not pass together. {reason}\n"
                "`agent undo` takes back the whole batch."
            )

    async def cancel_queue(self) -> int:
        return await self._queue().cancel()

    def _queue(self) -> Queue:
        from agentcli.assistant.batch.queue import Queue

        # The queue keeps the budget, or a reply that has been paid for could be left unread.
        # A helper's steps cannot be paused, so there is none.
        shared = replace(self._items.shared, budget=None, new_helper=None)
        items = replace(self._items, shared=shared)
        ledger = (
            make_project_folder(self._shared.configuration.root) / "queues" / f"{items.key}.sqlite"
        )
        return Queue(items, self._model, self._shared.budget, ledger)

    def _final_check(self) -> Verifier | None:
        """Made before anything lands, so that it runs the script as that is now."""
        if not (self._items.writes and self._settings.verify):
            return None
        from agentcli.assistant.verify import Verifier

        return Verifier(self._settings.verify, self._shared.resources, Agent(model=self._model))

    def _has_landed_anything(self) -> bool:
        """If not, a failed check is none of its doing, and an undo would hit an older turn."""
        with self._shared.resources.history.opened() as store:
            turn = store.turn(self._items.outlet.batch)
            return bool(turn and store.changes([turn], "undone = 0"))

    def _before_the_batch(self, scripts: dict[str, bytes]) -> dict[str, bytes]:
        """Those that an earlier run's items have changed, and nobody since, as they were."""
        originals = {}
        with self._shared.resources.history.opened() as store:
            turn = store.turn(self._items.outlet.batch)
            for change in store.changes([turn], "undone = 0") if turn else ():
                if change.path not in scripts or change.before.kind != "file":
                    continue
                before = store.contents.read(change.before, LARGEST_EDITABLE)
                after = store.contents.read(change.after, LARGEST_EDITABLE)
                if before is not None and after == scripts[change.path]:
                    originals[change.path] = before
        return originals

    async def _side_by_side(self, lines: Iterator[list[str]]) -> None:
        slots = asyncio.Semaphore(self._settings.jobs)
        async with task_group() as group:
            while (items := await in_thread(lambda: next(lines, None))) is not None:
                for item in items:
                    await slots.acquire()
                    group.create_task(self._one(item)).add_done_callback(lambda _: slots.release())
                    # The cache can be read once the first reply has begun, and no sooner.
                    await self._cache_is_warm.wait()

    async def _one(self, item: str) -> None:
        state = None
        while state := await self._items.take_steps(item, self._model, state):
            pass
        self._cache_is_warm.set()

    def _pass_on(self, event: Event) -> None:
        if isinstance(event, Text | Thinking | Usage):
            self._cache_is_warm.set()
        self._emit(event)
