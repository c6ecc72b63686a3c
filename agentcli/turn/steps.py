"""Sends one request, having made the conversation acceptable to the API by whatever it takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from agentcli.errors import HistoryRejected, LimitError, PromptTooLong
from agentcli.events import Emit, Event, Json, Notice, Retry, Step, Usage
from agentcli.model import Model, Reply, Request
from agentcli.session import compaction
from agentcli.turn import Turn

MOST_COMPACTIONS_PER_STEP = 3
SMALLEST_GUESS = 8_000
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

    @property
    def window(self) -> int:
        return self._real_window or self.model().spec.window

    async def take(self) -> Reply:
        turn, session = self.turn, self.turn.session
        self._check_budget()
        overflowed, compactions, dropped = False, 0, set()
        while True:
            if overflowed or (not compactions and self._is_compaction_due()):
                compactions += 1
                await self.compact()
                self._check_budget()
            turn.emit(Step(turn.steps + 1))
            try:
                reply = await self._ask(session.history.messages, turn.emit, self.answer_schema)
                if reply.stop_reason == "model_context_window_exceeded":
                    turn.emit(Retry("the context window filled up", 2, 2, 0))
                    raise PromptTooLong("the reply did not fit", None)
            except PromptTooLong as error:
                if compactions == MOST_COMPACTIONS_PER_STEP:
                    raise LimitError(
                        f"The conversation does not fit the context window ({error}). "
                        + compaction.largest_part(session.history)
                    ) from error
                overflowed = True
                self._learn_window(error.window)
            except HistoryRejected as error:
                if error.part in dropped:
                    raise
                dropped.add(error.part)
                session.append("drop", part=error.part)
                turn.emit(Notice(f"{_RECOVERIES[error.part]} ({error})"))
            else:
                turn.steps += 1
                turn.add_reply(reply)
                return reply

    async def compact(self) -> None:
        def unseen(event: Event) -> None:
            if isinstance(event, Usage | Retry):
                self.turn.emit(event)

        await compaction.compact(
            self.turn.session, self.window, lambda past: self._ask(past, unseen), self.turn.emit
        )

    def _is_compaction_due(self) -> bool:
        history = self.turn.session.history
        if len(history.messages) == 1 and not self.model().spec.cuts_silently:
            return False  # there is nothing to drop, and the API counts better than we estimate
        return compaction.is_due(history, self.window, self.compact_at)

    def _learn_window(self, stated: int | None) -> None:
        """Without a new figure from the server, the estimate was too low: aim lower."""
        if stated and stated < self.window:
            self._real_window = stated
        else:
            size = self.turn.session.history.size()
            self._real_window = min(self.window * 3 // 4, max(size, SMALLEST_GUESS))

    def _check_budget(self) -> None:
        if self.turn.budget:
            self.turn.budget.check(self.model().spec.id)

    async def _ask(self, messages: list[Json], emit: Emit, schema: Json | None = None) -> Reply:
        history, window = self.turn.session.history, self.window
        room = window - min(history.size(), compaction.prompt_limit(window))
        request = Request(history.system or "", history.tools, messages, room, schema)
        return await self.model().reply(request, emit)
