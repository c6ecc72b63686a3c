"""One of an editor's sessions: a `Project`, its one `Conversation`, and the turn under way."""

from __future__ import annotations

import asyncio
import os
from typing import Any, Literal

from acp import Client, schema

from agentcli.acp import commands, prompts
from agentcli.acp.choices import Choices
from agentcli.acp.updates import Updates, text
from agentcli.assistant import Always, Approval, Project
from agentcli.errors import AgentError, AuthError, ReplyCutOff, UsageError
from agentcli.events import Event, Notice, Prompt, Result, Text
from agentcli.threads import in_background, in_thread

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]
_ANSWERS: dict[str | None, bool | Always] = {
    "allow_once": True,
    "allow_always": Always.IN_THIS_CONVERSATION,
    "allow_in_project": Always.IN_THIS_PROJECT,
}
_ONCE = schema.PermissionOption(option_id="allow_once", name="Allow", kind="allow_once")
_ALWAYS = schema.PermissionOption(
    option_id="allow_always", name="Always in this session", kind="allow_always"
)
_KEEP = schema.PermissionOption(
    option_id="allow_in_project", name="Always in this project", kind="allow_always"
)
_REJECT = schema.PermissionOption(option_id="reject_once", name="Reject", kind="reject_once")


class EditorSession:
    def __init__(
        self, client: Client, project: Project, session_id: str | None, warnings: list[str]
    ) -> None:
        """`warnings` wait for a turn, since an editor shows nothing outside one."""
        self.project, self._warnings = project, warnings
        self._conversation = project.conversation(session_id or False, approve=self._approve)
        self.id = session_id or self._conversation.id or os.urandom(6).hex()
        self.choices = Choices(project, self._conversation)
        self.updates = Updates(client, self.id, project.root)
        self._turn: asyncio.Task[StopReason] | None = None
        self._announced: list[schema.AvailableCommand] = []
        # While the user types. If it fails, so does the first turn, which says why.
        self._warming = in_background(project.warm_up)

    async def announce_commands(self, *, again: bool = False) -> None:
        available = await in_thread(lambda: commands.available(self.project))
        if again or available != self._announced:
            self._announced = available
            self.updates.send(schema.AvailableCommandsUpdate(available_commands=available))

    async def replay(self) -> None:
        for event in self._conversation.replay():
            if isinstance(event, Prompt):
                self.updates.send(schema.UserMessageChunk(content=text(event.text)))
            self.updates(event)
        await self.updates.flush()

    async def prompt(self, blocks: list[Any]) -> StopReason:
        if self._turn and not self._turn.done():
            raise UsageError("This session is still at work.")
        self._turn = turn = asyncio.create_task(self._answer(blocks))
        await asyncio.wait([turn])
        await self.announce_commands()  # MCP servers have started by now, and may have brought some
        await self.updates.flush()
        return "cancelled" if turn.cancelled() else turn.result()

    def cancel(self) -> None:
        if self._turn:
            self._turn.cancel()

    async def close(self) -> None:
        if self._turn:
            self._turn.cancel()
            await asyncio.wait([self._turn])
        await self.project.close()

    async def _answer(self, blocks: list[Any]) -> StopReason:
        conversation = self._conversation
        await asyncio.gather(asyncio.wrap_future(self._warming), return_exceptions=True)
        message = await in_thread(lambda: prompts.unpack(blocks, conversation))
        self._warnings += message.warnings
        try:
            if found := commands.find(self.project, message.words):
                command, argument = found
                self._emit(Text(await command(conversation, argument)))
                return "end_turn"
        except AuthError:
            raise
        except AgentError as error:  # such as nothing to undo, which is an answer like any other
            self._emit(Notice(str(error)))
            return "end_turn"
        result = await conversation.ask(
            message.words, self._emit, message.attached, mentions=message.mentions
        )
        return self._stop_reason(result)

    def _stop_reason(self, result: Result) -> StopReason:
        if result.status in ("error", "usage", "auth", "api"):
            raise (AuthError if result.status == "auth" else AgentError)(result.error)
        if result.error:
            self.updates(Notice(result.error))
        if result.status == "limit":
            return "max_tokens" if result.error_type is ReplyCutOff else "max_turn_requests"
        return "refusal" if result.status == "refusal" else "end_turn"

    def _emit(self, event: Event) -> None:
        while self._warnings:
            self.updates(Notice(self._warnings.pop(0)))
        self.updates(event)

    async def _approve(self, approval: Approval) -> bool | Always:
        choices = [_ONCE, _ALWAYS, *([_KEEP] if approval.permission else []), _REJECT]
        answer = _ANSWERS.get(await self.updates.ask(approval, choices), False)
        if answer:
            self.updates.approved(approval)
        return answer
