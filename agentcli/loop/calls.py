"""Runs the calls of one reply. Whatever happens, each call gets a result."""

from __future__ import annotations

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol, TypeVar

from agentcli.config.modes import Effect, Mode, decide
from agentcli.errors import Denied, RefusedByMode, ToolError, explain
from agentcli.events import Denial, Json, Outcome, ToolResult
from agentcli.loop.approval import Approval, Approve
from agentcli.loop.asked import Asked, what_is_asked
from agentcli.loop.tool import LARGEST_RESULT, Call, Plan, Tool, result_room
from agentcli.loop.turn import ADVICE_ON_A_REFUSAL, Turn
from agentcli.model import Model, Reply
from agentcli.session import compaction
from agentcli.session.blocks import results_before
from agentcli.session.output import Output, without_shown
from agentcli.session.replay import call_event, subject_of
from agentcli.text import clip, first_line, scrub
from agentcli.threads import task_group

T = TypeVar("T")
MOST_AT_ONCE = 16
log = logging.getLogger(__name__)


class Caller(Protocol):
    """What the calls need of their agent. The user can change any of it in mid-turn."""

    tools: Sequence[Tool]
    model: Model
    mode: Mode
    approve: Approve | None
    compact_at: int


def refusal_of(effect: Effect, mode: Mode) -> RefusedByMode:
    return RefusedByMode(
        f"Refused in {mode} mode: this needs {effect} access (--mode {effect}){ADVICE_ON_A_REFUSAL}"
    )


@dataclass
class Calls:
    turn: Turn
    agent: Caller
    window: Callable[[], int]
    _repeats: Counter[int] = field(default_factory=Counter)
    _just_read: set[str] = field(default_factory=set)
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MOST_AT_ONCE))

    async def answer(self, reply: Reply) -> None:
        """Reading calls run together. A changing call runs alone, in its place."""
        reading: list[Asked] = []
        self._just_read.clear()
        for block in reply.calls:
            asked = what_is_asked(block, self.agent.tools, reply.broken.get(block["id"]))
            if self._runs_alone(asked):
                await self._together(reading)
                await self._answer(asked)
                reading = []
            else:
                reading.append(asked)
        await self._together(reading)

    def _runs_alone(self, asked: Asked) -> bool:
        if not (tool := asked.tool):
            return False
        try:
            return tool.in_order or tool.effect(asked.block["input"], self.agent.mode) != "read"
        except Exception:  # the call will fail in the same way, and get that as its result
            return True

    async def _together(self, calls: list[Asked]) -> None:
        if len(calls) == 1:
            await self._answer(calls[0])
            return
        async with task_group() as group:
            for asked in calls:
                group.create_task(self._answer(asked))

    async def _answer(self, asked: Asked) -> None:
        async with self._slots:
            turn, block = self.turn, asked.block
            call = self._call_for(block)
            turn.emit(call_event(block))
            outcome: Outcome = "error"
            try:
                output = await self._run(asked, call)
                outcome = "error" if output.is_error else "ok"
                if output.refusal:
                    turn.deny(_denial_of(block, output.refusal), by_mode=True)
            except asyncio.CancelledError:
                self._record(block, "interrupted", self._interruption(call))
                raise
            except Denied as denial:
                outcome, output = "denied", Output(str(denial))
                turn.deny(_denial_of(block, str(denial)), by_mode=isinstance(denial, RefusedByMode))
            except Exception as error:
                log.debug("%s failed", block["name"], exc_info=not isinstance(error, ToolError))
                output = Output(explain(error))
            if asked.note:
                output = replace(output, text=f"{output.text}\n[{asked.note}]")
            if not output.diff:
                for name, state in output.saw.items():
                    if without_shown(call.seen.get(name, {})) != without_shown(state):
                        self._just_read.add(name)
            self._record(block, outcome, output)

    def _call_for(self, block: Json) -> Call:
        history, window = self.turn.session.history, self.window()
        seen, room = history.seen, result_room(window)
        earlier_results: Callable[[], str] = partial(results_before, history.messages, block["id"])
        if compaction.may_be_due(history, window, self.agent.compact_at, room):
            # This result would outlive the earlier ones, so it must not refer to them.
            seen = {name: without_shown(state) for name, state in seen.items()}
            earlier_results = str
        return Call(
            id=block["id"],
            turn=history.turn["id"],
            mode=self.agent.mode,
            model=self.agent.model,
            emit=self.turn.emit,
            room=room,
            seen=seen,
            just_read=self._just_read,
            earlier_results=earlier_results,
            approve=self.agent.approve,
        )

    async def _run(self, asked: Asked, call: Call) -> Output:
        if not (tool := asked.tool):
            raise ToolError(asked.fault)
        name, arguments = tool.name, asked.block["input"]
        effect = call.effect = tool.effect(arguments, call.mode)
        is_drafted = tool.works_on_a_draft and effect == "write"
        decision = "allow" if is_drafted else decide(effect, call.mode)
        if decision == "refuse" or (decision == "ask" and not call.approve):
            raise refusal_of(effect, call.mode)
        plan: Plan = await _within(tool.timeout, tool.plan(arguments, call))
        if decision == "ask" and call.approve:
            question = Approval(
                call.id, name, effect, plan.preview, plan.is_diff, plan.files, plan.permission
            )
            if (answer := await call.approve(question)) is not True:
                raise Denied(f"The user declined this call. {answer or ''}".strip())
        self.turn.session.append("started", id=call.id)
        output = await _within(tool.timeout, plan.apply())
        return replace(output, files=plan.files) if plan.files else output

    def _interruption(self, call: Call) -> Output:
        history = self.turn.session.history
        if not history.open_calls[call.id]:
            return Output(history.fate_of(call.id), "not run")
        text = "Interrupted while running; it may have had some of its effect."
        so_far = f" Output so far:\n{call.partial_output}" if call.partial_output else ""
        return Output(text + so_far, "interrupted")

    def _record(self, block: Json, outcome: Outcome, output: Output) -> None:
        text = scrub(output.text) if output.text.strip() else "(no output)"
        summary = output.summary or first_line(text)
        key = hash((block["name"], json.dumps(block["input"], sort_keys=True), text))
        text = clip(text, LARGEST_RESULT - 200, "Ask for less at a time to see the rest.")
        self._repeats[key] += 1
        if (times := self._repeats[key]) > 1 and outcome != "interrupted":
            text += f"\n[You have repeated this call: {times} times, with the same result.]"
        media = output.media if outcome == "ok" else ()
        output = replace(output, text=text, summary=summary, media=media)
        self.turn.session.add_result(block["id"], outcome, output)
        self.turn.emit(ToolResult(block["id"], outcome, summary, text, output.diff, output.files))


def _denial_of(block: Json, reason: str) -> Denial:
    return Denial(block["name"], subject_of(block["input"]), reason)


async def _within(seconds: float | None, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(seconds) as deadline:
            return await work
    except TimeoutError:
        if not deadline.expired():
            raise
        raise ToolError(f"Timed out after {seconds:g} seconds. Ask for less at a time.") from None
