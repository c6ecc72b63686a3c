"""Several tries at one task, each in a draft of its own. The first that passes lands."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from agentcli.assistant.conversation import Conversation
from agentcli.assistant.message import masked
from agentcli.assistant.shared import Shared
from agentcli.errors import AgentError, UsageError, explain
from agentcli.events import Emit, Event, Notice, Progress, Result, Retry, with_spending_of
from agentcli.model import Model
from agentcli.session.output import Output
from agentcli.text import count
from agentcli.undo.lasting.draft import LastingDraft


@dataclass
class _Attempt:
    draft: LastingDraft
    conversation: Conversation
    events: list[Event] = field(default_factory=list)
    result: Result = field(default_factory=lambda: Result("interrupted"))


class Attempts:
    def __init__(self, shared: Shared, model: Model, number: int, emit: Emit) -> None:
        settings = shared.configuration.settings
        if number < 1:
            raise UsageError(f"--attempts must be above 0, not {number}.")
        if settings.mode != "write" or not settings.verify:
            raise UsageError("--attempts needs --mode write, and --verify to tell which passes.")
        shared.drafts.require_support()
        self._shared, self._model, self._number, self._emit = shared, model, number, emit
        self._attempts: list[_Attempt] = []

    async def run(self, prompt: str, attached: Sequence[Output]) -> Result:
        await self._shared.start(self._model, "write", self._emit)
        attached = await masked(attached, self._shared, self._emit)
        chosen, result = None, Result("interrupted").failed("interrupted", "Interrupted.")
        try:
            chosen = await self._first_to_pass(prompt, attached)
            result = replace(result, draft=_id_if_changed(chosen.draft))  # kept until it has landed
            for event in chosen.events:
                self._emit(event)
            result = await self._settle(chosen)
        finally:
            for attempt in self._attempts:
                if attempt.draft.id != result.draft:
                    attempt.draft.remove()
                attempt.draft.close()
            result = with_spending_of(
                result, [each.result for each in self._attempts if each is not chosen]
            )
            self._emit(result)
        return result

    async def _first_to_pass(self, prompt: str, attached: Sequence[Output]) -> _Attempt:
        """Or the one that tells most of why none did."""
        tasks = {}
        for _ in range(self._number):
            draft = self._shared.drafts.new()
            shared = self._shared.apart(draft, is_one_of_many=True)
            attempt = _Attempt(draft, Conversation(shared, self._model, None, save=False))
            self._attempts.append(attempt)
            tasks[asyncio.create_task(self._try(attempt, shared, prompt, attached))] = attempt
        waiting = set(tasks)
        try:
            while waiting:
                self._emit(Progress(f"{count(len(waiting), 'attempt')} at work"))
                done, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
                if passed := [task for task in done if task.result().status == "ok"]:
                    return tasks[passed[0]]
        finally:
            for task in waiting:
                task.cancel()
            await asyncio.gather(*waiting, return_exceptions=True)
        return min(self._attempts, key=lambda each: each.result.status != "unverified")

    async def _try(
        self, attempt: _Attempt, shared: Shared, prompt: str, attached: Sequence[Output]
    ) -> Result:
        try:
            return await attempt.conversation.ask(prompt, self._collector(attempt), attached)
        finally:
            await shared.resources.close()

    def _collector(self, attempt: _Attempt) -> Callable[[Event], None]:
        """Only the chosen attempt is shown, once it is known."""

        def collect(event: Event) -> None:
            if isinstance(event, Result):
                attempt.result = event
            elif isinstance(event, Retry):
                self._emit(Notice(str(event)))
            elif not isinstance(event, Progress):
                attempt.events.append(event)

        return collect

    async def _settle(self, chosen: _Attempt) -> Result:
        draft, result = chosen.draft, chosen.result
        if result.status == "ok":
            try:
                changed = await self._shared.drafts.land(draft, chosen.conversation.turn_id or "")
                result = replace(result, changed=tuple(changed), draft=None)
            except (AgentError, OSError) as failure:
                result = replace(result.failed("error", explain(failure)), changed=())
        else:
            error = f"None of the {count(self._number, 'attempt')} passed. {result.error}"
            result = replace(result, error=error, changed=(), draft=_id_if_changed(draft))
        result = replace(result, session_id=chosen.conversation.save())
        if result.draft:
            draft.append({"type": "session", "session": result.session_id})
        return result


def _id_if_changed(draft: LastingDraft) -> str | None:
    return draft.id if draft.has_changes else None
