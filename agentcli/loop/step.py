"""Sends one request, having made the conversation acceptable to the API by whatever it takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from agentcli.errors import HistoryRejected, PromptTooLong, RequestTooLarge
from agentcli.events import Emit, Event, Json, Notice, Retry, Step, Usage
from agentcli.loop.turn import Turn
from agentcli.model import Model, Reply, Request, abilities
from agentcli.model.calls import ready_to_run
from agentcli.model.retries import reply_with_retries
from agentcli.session import compaction
from agentcli.session.compacted_history import too_big

MOST_OVERFLOWS = 4
MOST_CRAMPED_STEPS, _CRAMPED = 3, 0.15
"""Compacting at every step for so little room is a loop, not progress."""
SMALLEST_GUESS = 8_000
_FITS_ANY_WINDOW = 2_000
_RECOVERIES = {
    "thinking": "The API rejected its earlier thinking, which has been dropped.",
    "media": "The API rejected an image or a PDF, so those have been dropped.",
}


@dataclass
class Steps:
    turn: Turn
    model: Callable[[], Model]
    compact_at: int
    answer_schema: Json | None = None
    _real_window: int | None = field(default=None, init=False)
    _cramped_steps: int = field(default=0, init=False)

    @property
    def window(self) -> int:
        return self._real_window or self.model().spec.window

    async def take(self) -> Reply:
        turn, session = self.turn, self.turn.session
        overflows, dropped = 0, set[str]()
        if self._is_compaction_due():
            await self.compact()
        else:
            self._cramped_steps = 0
        while True:
            turn.emit(Step(turn.steps + 1))
            try:
                reply = await self._ask(session.history.messages, turn.emit, self.answer_schema)
                if reply.stop_reason == "model_context_window_exceeded":
                    raise PromptTooLong("the reply did not fit", None if overflows else self.window)
                await self._notice_a_silent_cut()
            except PromptTooLong as error:
                if (overflows := overflows + 1) == MOST_OVERFLOWS:
                    raise too_big(session.history) from error
                self._learn_window(error.window, is_first=overflows == 1)
                await self.compact()
                turn.emit(Retry("the context window was full", overflows + 1, MOST_OVERFLOWS, 0))
            except HistoryRejected as error:
                is_absent = error.part == "media" and not session.history.has_media
                if is_absent or error.part in dropped:
                    raise
                dropped.add(error.part)
                session.append("drop", part=error.part)
                turn.emit(Notice(f"{_RECOVERIES[error.part]} ({error})"))
            else:
                turn.steps += 1
                reply = ready_to_run(reply, session.history.call_ids)
                turn.add_reply(reply)
                return reply

    async def compact(self) -> None:
        def unseen(event: Event) -> None:
            if isinstance(event, Usage | Retry):
                self.turn.emit(event)

        turn = self.turn
        if self._cramped_steps == MOST_CRAMPED_STEPS:
            raise too_big(turn.session.history)
        # Where the API refuses what is too long, an estimate need not be cautious.
        correction = 1 if self.model().spec.cuts_silently else 0.8
        ask = partial(self._ask, emit=unseen)
        left = await compaction.compact(turn.session, self.window, ask, turn.emit, correction)
        self._cramped_steps = self._cramped_steps + 1 if left < _CRAMPED else 0

    async def _notice_a_silent_cut(self) -> None:
        """A reply to a part of the prompt is no reply."""
        size = self.turn.session.history.size()
        if size > _FITS_ANY_WINDOW and (served := await abilities.served_window(self.model())):
            if size > served:
                raise PromptTooLong("the server cut the prompt", served)
            self._real_window = min(served, self.window)

    def _is_compaction_due(self) -> bool:
        history = self.turn.session.history
        if len(history.messages) == 1 and not self.model().spec.cuts_silently:
            return False  # there is nothing to drop, and the API counts better than we estimate
        return compaction.is_due(history, self.window, self.compact_at)

    def _learn_window(self, stated: int | None, *, is_first: bool) -> None:
        """Without a new figure from the server, the estimate was too low: aim lower."""
        if stated and (stated < self.window or is_first):
            self._real_window = min(stated, self.window)
        else:
            size = self.turn.session.history.size()
            self._real_window = min(self.window * 3 // 4, max(size, SMALLEST_GUESS))

    async def _ask(self, messages: list[Json], emit: Emit, schema: Json | None = None) -> Reply:
        history, window, model = self.turn.session.history, self.window, self.model()
        size = history.size()
        room = window - min(size, compaction.prompt_limit(window))
        request = Request(history.system or "", history.tools, messages, room, schema, size)
        try:
            return await reply_with_retries(model, request, emit, self._check_budget)
        except RequestTooLarge as error:
            if history.has_media or len(history.messages) == 1:
                raise
            raise PromptTooLong(str(error), None) from error

    def _check_budget(self) -> None:
        if self.turn.budget:
            self.turn.budget.check(self.model().spec)
