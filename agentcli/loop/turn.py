"""What one turn has done so far: its steps, its spending, its trace and its refusals."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass, field, replace

from agentcli import events
from agentcli.errors import AgentError
from agentcli.events import Denial, Emit, Event, Json, Result, TraceEntry, Usage, summed, total
from agentcli.model import Reply
from agentcli.model.prices import Budget, price
from agentcli.session import Session
from agentcli.session.replay import server_tool_events
from agentcli.text import first_line

ADVICE_ON_A_REFUSAL = ". Do not work around it; do what you can without it, and tell the user."
"""It is meant for the model, so the user's list of refusals leaves it out."""


@dataclass
class Turn:
    session: Session
    sink: Emit
    budget: Budget | None
    steps: int = 0
    answer: str | None = None
    was_nudged: bool = False
    repairs: int = 0
    denied: list[Denial] = field(default_factory=list)
    _refused_by_mode: list[Denial] = field(default_factory=list)
    _charges: list[Usage] = field(default_factory=list)
    _trace: list[TraceEntry] = field(default_factory=list)
    _began: float = field(default_factory=time.monotonic)

    def progress(self) -> Json:
        """What `take_up` needs, in another process perhaps. The session is not part of it."""
        return {
            "counts": [self.steps, self.was_nudged, self.repairs],
            "seconds": time.monotonic() - self._began,
            "denied": [[vars(each), each in self._refused_by_mode] for each in self.denied],
            "charges": [vars(each) for each in self._charges],
        }

    def take_up(self, progress: Json) -> None:
        self.steps, self.was_nudged, self.repairs = progress["counts"]
        self._began -= progress["seconds"]
        self._charges = [Usage(**each) for each in progress["charges"]]
        for denial, by_mode in progress["denied"]:
            self.deny(Denial(**denial), by_mode=by_mode)

    def emit(self, event: Event) -> None:
        match event:
            case events.Text() | events.Thinking():
                pass
            case Usage():
                self._charge(event)
                if self.budget:
                    self.budget.charge(event)
            case events.Helper(event=Usage() as usage):
                self._charge(usage)  # the helper's own turn has told the budget
            case events.Helper(event=Result(denied=denied)):
                self.denied += denied
            case events.ToolCall(name=name, arguments=arguments):
                action = f"{name} {json.dumps(arguments, ensure_ascii=False)}"
                self._trace.append(TraceEntry("action", action))
            case events.ToolResult(text=text):
                self._trace.append(TraceEntry("observation", text))
        self.sink(event)

    def deny(self, denial: Denial, *, by_mode: bool) -> None:
        self.denied.append(denial)
        if by_mode:
            self._refused_by_mode.append(denial)

    def _charge(self, usage: Usage) -> None:
        self._charges.append(usage)
        self.session.append("usage", **vars(usage))

    def add_reply(self, reply: Reply) -> None:
        self.session.add_reply(reply)
        for block in reply.content:
            narration = block.get("text") if reply.calls else None
            if thought := (block.get("thinking") or narration or "").strip():
                self._trace.append(TraceEntry("thought", thought))
            for event in server_tool_events(block):
                self.emit(event)

    def finish(self, model: str, error: AgentError | None, *, interrupted: bool = False) -> Result:
        result = Result(
            "ok",
            answer=self.answer,
            session_id=self.session.id,
            model=model,
            steps=self.steps,
            usage=summed([each.usage for each in self._charges]),
            cost_usd=total(map(price, self._charges)),
            duration_s=round(time.monotonic() - self._began, 3),
            denied=tuple(self.denied),
            trace=tuple(self._trace),
        )
        if interrupted:
            result = result.failed("interrupted", "Interrupted.")
        elif error:
            result = replace(result.failed(error.status, str(error)), error_type=type(error))
        elif self._refused_by_mode:
            result = result.failed("denied", _name_refusals(self._refused_by_mode))
        try:
            if self.session.history.turn:
                self.session.end_turn(result.status)
        except AgentError as unsaved:
            result = result if result.error else result.failed("error", str(unsaved))
        self.sink(result)
        return result


def _name_refusals(refusals: list[Denial]) -> str:
    lines = (
        f"  {each.tool} {first_line(each.subject)}: {each.reason.removesuffix(ADVICE_ON_A_REFUSAL)}"
        for each in refusals
    )
    return "\n".join(["The mode refused:", *dict.fromkeys(lines)])
