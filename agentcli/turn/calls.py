"""Runs the calls of one reply. Whatever happens, each call gets a result."""

from __future__ import annotations

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from agentcli.errors import Denied, ToolError, explain
from agentcli.events import Denial, Json, Outcome, ToolResult
from agentcli.model import Reply
from agentcli.session.replay import call_event, subject_of
from agentcli.text import clip, first_line, nearest, scrub
from agentcli.threads import task_group
from agentcli.tool import (
    LARGEST_RESULT,
    Approval,
    Approve,
    Call,
    Mode,
    Output,
    Plan,
    Tool,
    decide,
    result_room,
)
from agentcli.turn import Turn

T = TypeVar("T")
MOST_AT_ONCE = 16
_NEEDS = {"write": "--mode write", "full": "--mode full"}
log = logging.getLogger(__name__)


@dataclass
class Calls:
    turn: Turn
    tools: Sequence[Tool]
    mode: Callable[[], Mode]
    approve: Approve | None
    window: Callable[[], int]
    _repeats: Counter[int] = field(default_factory=Counter)
    _just_read: set[str] = field(default_factory=set)
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MOST_AT_ONCE))

    async def answer(self, reply: Reply) -> None:
        """Reading calls run together. A changing call runs alone, in its place."""
        reading: list[Json] = []
        self._just_read.clear()
        for block in reply.calls:
            if self._runs_alone(block):
                await self._together(reading, reply)
                await self._answer(block, reply)
                reading = []
            else:
                reading.append(block)
        await self._together(reading, reply)

    def _runs_alone(self, block: Json) -> bool:
        if not (tool := self._find(block["name"])):
            return False
        try:
            return tool.in_order or tool.effect(block["input"], self.mode()) != "read"
        except Exception:  # the call will fail in the same way, and get that as its result
            return True

    def _find(self, name: str) -> Tool | None:
        return next((each for each in self.tools if each.name == name), None)

    async def _together(self, blocks: list[Json], reply: Reply) -> None:
        if len(blocks) == 1:
            await self._answer(blocks[0], reply)
            return
        async with task_group() as group:
            for block in blocks:
                group.create_task(self._answer(block, reply))

    async def _answer(self, block: Json, reply: Reply) -> None:
        async with self._slots:
            turn = self.turn
            room, seen = result_room(self.window()), turn.session.history.seen
            call = Call(block["id"], self.mode(), turn.emit, room, seen, self._just_read)
            turn.emit(call_event(block))
            outcome: Outcome = "error"
            try:
                output = await self._run(block, call, reply.broken.get(call.id))
                outcome = "error" if output.is_error else "ok"
            except asyncio.CancelledError:
                self._record(block, "interrupted", self._interruption(call))
                raise
            except Denied as denial:
                outcome, output = "denied", Output(str(denial))
                turn.denied.append(Denial(block["name"], subject_of(block["input"]), str(denial)))
            except Exception as error:
                log.debug("%s failed", block["name"], exc_info=not isinstance(error, ToolError))
                output = Output(explain(error))
            if not output.diff:
                self._just_read.update(n for n, state in output.saw.items() if seen.get(n) != state)
            self._record(block, outcome, output)

    async def _run(self, block: Json, call: Call, broken: str | None) -> Output:
        name, arguments = block["name"], block["input"]
        if not (tool := self._find(name)):
            names = [each.name for each in self.tools]
            raise ToolError(f"No tool {name}.{nearest(name, names)} There are: {', '.join(names)}.")
        if broken:
            raise ToolError(f"The arguments are not valid JSON ({broken}). Send the call again.")
        effect = tool.effect(arguments, call.mode)
        verdict = decide(effect, call.mode)
        if verdict == "refuse" or (verdict == "ask" and not self.approve):
            self.turn.change_refused |= effect == "write"
            raise Denied(
                f"Refused in {call.mode} mode: this needs {effect} access ({_NEEDS[effect]}). "
                "Do not work around it; do what you can without it, and tell the user."
            )
        plan: Plan = await _within(tool.timeout, tool.plan(arguments, call))
        if verdict == "ask" and self.approve:
            answer = await self.approve(Approval(call.id, name, effect, plan.preview, plan.is_diff))
            if answer is not True:
                raise Denied(f"The user declined this call. {answer or ''}".strip())
        self.turn.session.append("started", id=call.id)
        return await _within(tool.timeout, plan.apply())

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
        self.turn.emit(ToolResult(block["id"], outcome, summary, text, output.diff))


async def _within(seconds: float | None, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(seconds) as deadline:
            return await work
    except TimeoutError:
        if not deadline.expired():
            raise
        raise ToolError(f"Timed out after {seconds:g} seconds. Ask for less at a time.") from None
