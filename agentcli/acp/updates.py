"""Events into the protocol's session updates, sent in order."""

from __future__ import annotations

import asyncio
from collections import deque
from typing import Any

from acp import Client, schema

from agentcli import events
from agentcli.events import Event
from agentcli.text import first_line, printable
from agentcli.tool import Approval
from agentcli.workspace import Workspace, diff

_KINDS: dict[str, Any] = {
    **dict.fromkeys(("read_file", "list_files"), "read"),
    **dict.fromkeys(("edit_file", "write_file"), "edit"),
    **dict.fromkeys(("bash", "verify"), "execute"),
    **dict.fromkeys(("web_search", "web_fetch"), "fetch"),
    "search": "search",
    "delegate": "think",
}


def text(content: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=content)


class Updates:
    def __init__(self, client: Client, session_id: str, workspace: Workspace) -> None:
        self.session_id, self._client, self._workspace = session_id, client, workspace
        self._waiting: deque[Any] = deque()
        self._outputs: dict[str, str] = {}
        self._sender: asyncio.Task[None] | None = None

    def __call__(self, event: Event) -> None:
        match event:
            case events.Text(words):
                self._say(words)
            case events.Thinking(words):
                self.send(schema.AgentThoughtChunk(content=text(words)))
            case events.Notice(words):
                self._say(f"\n\n> {words}\n\n")
            case events.Retry(reason):
                self._say(f"\n\n> {reason}. Trying again.\n\n")
            case events.ToolCall(call_id, name, subject, arguments):
                start = schema.ToolCallStart(
                    tool_call_id=call_id,
                    title=printable(f"{name} {first_line(subject)}"),
                    kind=_KINDS.get(name, "other"),
                    status="in_progress",
                    raw_input=arguments,
                )
                if isinstance(path := arguments.get("path"), str):
                    path = str(self._workspace.root / path)
                    start.locations = [schema.ToolCallLocation(path=path)]
                self.send(start)
            case events.ToolOutput(call_id, output):
                # Each update replaces the one before it.
                output = self._outputs[call_id] = (self._outputs.get(call_id, "") + output)[-8000:]
                content = self._content(output)
                self.send(schema.ToolCallProgress(tool_call_id=call_id, content=content))
            case events.ToolResult(call_id, outcome, _, output, patch):
                self._outputs.pop(call_id, None)
                content = self._content(patch or output, is_diff=bool(patch))
                end = schema.ToolCallProgress(tool_call_id=call_id, content=content)
                end.status = "completed" if outcome == "ok" else "failed"
                self.send(end)

    async def ask(self, approval: Approval, choices: list[schema.PermissionOption]) -> str | None:
        await self.flush()
        shown = approval.preview if approval.is_diff else printable(approval.preview)
        call = schema.ToolCallUpdate(
            tool_call_id=approval.call_id,
            title=f"{approval.tool} ({approval.effect} access)",
            content=self._content(shown, is_diff=approval.is_diff),
        )
        response = await self._client.request_permission(self.session_id, call, choices)
        return getattr(response.outcome, "option_id", None)

    def _content(self, output: str, *, is_diff: bool = False) -> list[Any]:
        if not is_diff:
            return [schema.ContentToolCallContent(content=text(output))]
        name, before, after = diff.sides(output)
        path = str(self._workspace.root / name)
        return [schema.FileEditToolCallContent(path=path, old_text=before, new_text=after)]

    def _say(self, words: str) -> None:
        last = self._waiting[-1] if self._waiting else None
        if isinstance(last, schema.AgentMessageChunk) and last.content.type == "text":
            last.content.text += words  # the editor is behind, so one message will do
        else:
            self.send(schema.AgentMessageChunk(content=text(words)))

    def send(self, update: Any) -> None:
        self._waiting.append(update)
        if not self._sender or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())

    async def _send_all(self) -> None:
        while self._waiting:
            await self._client.session_update(self.session_id, self._waiting.popleft())

    async def flush(self) -> None:
        if self._sender:
            await asyncio.wait([self._sender])
