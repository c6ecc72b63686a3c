"""The loop: ask the model, run the tools that it calls, and go on until it has an answer."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from agentcli.config.modes import Mode
from agentcli.errors import (
    AgentError,
    ApiError,
    LimitError,
    Paused,
    RefusalError,
    ReplyCutOff,
    UnverifiedError,
    UsageError,
    explain,
)
from agentcli.events import Emit, Json, Notice, Prompt, Result, Retry, ignore
from agentcli.loop.approval import Approve
from agentcli.loop.calls import Calls
from agentcli.loop.step import Steps
from agentcli.loop.tool import Tool
from agentcli.loop.turn import Turn
from agentcli.model import Model
from agentcli.model.claude import Claude
from agentcli.model.prices import Budget
from agentcli.session import Session, compaction
from agentcli.session.output import Output
from agentcli.text import count

Check = Callable[[str, Emit], Awaitable[str | None]]
"""Judges an answer. It returns what is wrong, for the model to put right, or None.
It raises `UnverifiedError` if the model cannot."""
Brief = Callable[["Agent", bool], Mapping[str, str]]
"""What the model should know, by subject; the flag is set at a turn's start. Only news is sent."""

MOST_REPAIRS = 3
log = logging.getLogger(__name__)


@dataclass
class Agent:
    tools: Sequence[Tool] = ()
    model: Model = field(default_factory=Claude)
    system: str = ""
    session: Session = field(default_factory=Session)
    mode: Mode = "read"
    approve: Approve | None = None
    max_steps: int = 50
    go_on: Callable[[], Awaitable[bool]] | None = None
    """Asked each time that `max_steps` steps have been taken."""
    timeout: float | None = 1800
    budget: Budget | None = None
    compact_at: int = compaction.THRESHOLD
    server_tools: Sequence[Json] = ()
    answer_schema: Json | None = None
    checks: Sequence[Check] = ()
    brief: Brief | None = None
    inbox: deque[str] = field(default_factory=deque)
    """Messages put here during a turn reach the model at its next step."""

    def __post_init__(self) -> None:
        if isinstance(self.model, str):
            raise TypeError(f"`model` is not a name. Pass Claude({self.model!r}).")
        if self.mode not in get_args(Mode):
            raise ValueError(f"`mode` is {self.mode!r}, not one of {', '.join(get_args(Mode))}.")
        if self.max_steps < 1:
            raise ValueError("`max_steps` must be at least 1.")

    async def run(
        self, prompt: str, emit: Emit = ignore, attachments: Sequence[Output] = ()
    ) -> Result:
        """Takes one turn. A failure is in the result's `status`; to stop it, cancel its task."""
        turn = Turn(self.session, emit, self.budget)

        def begin() -> None:
            if not (prompt.strip() or attachments):
                raise UsageError("The prompt is empty.")
            self.session.begin_turn(prompt, attachments, self._news(opening=True))
            definitions = [each.definition for each in self.tools]
            self.session.offer(self.system, [*definitions, *self.server_tools])
            turn.emit(Prompt(prompt))

        return await self._finish(turn, begin)

    async def carry_on(self, progress: Json, emit: Emit = ignore) -> Result:
        """Goes on with the turn that the model paused. `progress` is from `Paused.state`."""
        turn = Turn(self.session, emit, self.budget)
        return await self._finish(turn, lambda: turn.take_up(progress))

    async def _finish(self, turn: Turn, begin: Callable[[], None]) -> Result:
        failure = None
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                begin()
                await self._loop(turn)
        except Paused as paused:
            paused.state = turn.progress()
            raise
        except asyncio.CancelledError:
            turn.finish(self.model.spec.id, None, interrupted=True)
            raise
        except Exception as error:
            log.debug("the turn failed", exc_info=True)
            failure = error if isinstance(error, AgentError) else AgentError(explain(error))
            if deadline.expired():
                failure = LimitError(f"Stopped after {self.timeout:g} seconds. Raise --timeout.")
        return turn.finish(self.model.spec.id, failure)

    async def _loop(self, turn: Turn) -> None:
        steps = Steps(turn, lambda: self.model, self.compact_at, self.answer_schema)
        calls = Calls(turn, self, lambda: steps.window)
        while True:
            await self._before_step(turn)
            reply = await steps.take()
            match reply.stop_reason:
                case "tool_use" if reply.calls:
                    await calls.answer(reply)
                case "end_turn" | "stop_sequence" | "tool_use":
                    if self.inbox or self._nudged(turn, reply.answer):
                        continue
                    if not (fault := await self._fault_in(reply.answer, turn)):
                        turn.answer = reply.answer
                        return
                    turn.repairs += 1
                    if turn.repairs > MOST_REPAIRS:
                        turn.answer = reply.answer
                        raise UnverifiedError(fault.partition("\n")[0])
                    self.session.append("note", text=f"{fault}\nPut that right, then answer again.")
                case "pause_turn":
                    pass  # a server tool is still at work, and the same history resumes it
                case "schema_enforcement_failed":
                    turn.repairs += 1
                    if turn.repairs > MOST_REPAIRS:
                        raise UnverifiedError("The model could not write what the schema asks for.")
                    turn.emit(
                        Retry("the reply broke the schema", turn.repairs + 1, MOST_REPAIRS + 1, 0)
                    )
                case "max_tokens":
                    note = "That reply was cut off at the length limit; none of its calls ran."
                    self.session.append("note", text=note)
                    raise ReplyCutOff("The reply hit max_tokens. Have it go on, in smaller parts.")
                case "refusal":
                    said = "The model declined, so that turn is left out of the conversation."
                    raise RefusalError(f"{said} {reply.explanation}".strip())
                case other:  # `compaction` and `server_timeout` too: we ask for neither beta
                    raise ApiError(f"The API stopped for an unknown reason, {other!r}. Try again.")

    async def _before_step(self, turn: Turn) -> None:
        at_limit = turn.steps and turn.steps % self.max_steps == 0
        if at_limit and not (self.go_on and await self.go_on()):
            raise LimitError(f"Stopped after {count(turn.steps, 'step')}, the --max-turns limit.")
        if self.session.history.takes_text:
            if news := self._news(opening=False):
                self.session.append("note", facts=news)
            while self.inbox:
                self.session.append("note", words=self.inbox[0])
                turn.emit(Prompt(self.inbox.popleft()))

    def _news(self, *, opening: bool) -> dict[str, str]:
        facts, told = self.brief(self, opening) if self.brief else {}, self.session.history.facts
        return {subject: text for subject, text in facts.items() if told.get(subject) != text}

    def _nudged(self, turn: Turn, answer: str) -> bool:
        """An empty reply is asked about once: sending the same request again would not help."""
        if answer:
            return False
        if turn.was_nudged:
            turn.emit(Notice("The model finished without an answer."))
            return False
        turn.was_nudged = True
        self.session.append("note", text="Your reply was empty. Carry on, or give your answer.")
        return True

    async def _fault_in(self, answer: str, turn: Turn) -> str | None:
        try:
            for check in self.checks:
                if fault := await check(answer, turn.emit):
                    return fault
        except UnverifiedError:
            turn.answer = answer
            raise
        return None

    async def compact(self, emit: Emit = ignore) -> None:
        """Compacts the conversation now, between turns."""
        self.session.close_open_calls()
        await Steps(Turn(self.session, emit, self.budget), lambda: self.model, 0).compact()
