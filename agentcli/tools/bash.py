"""`bash`: one command in the sandbox, with all that it changes recorded for undo."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agentcli.errors import ToolError
from agentcli.events import Emit, Notice, Progress, ToolOutput
from agentcli.settings import Settings
from agentcli.text import first_line
from agentcli.tool import Call, Effect, Mode, Output, Plan, Tool, tool, unasked_effect
from agentcli.workspace import Workspace

if TYPE_CHECKING:
    from agentcli.sandbox import Sandbox

DEFAULT_TIMEOUT = 120
LARGEST_OUTPUT = 30_000
_LONGEST_COMMAND = 100_000  # Linux takes no single argument over 128 KiB


@dataclass
class Shell:
    workspace: Workspace
    settings: Settings
    turn: Callable[[], str]

    @cached_property
    def sandbox(self) -> Sandbox:
        from agentcli.sandbox import Sandbox

        settings = self.settings
        return Sandbox(self.workspace, network=settings.network, pass_env=settings.pass_env)

    def close(self) -> None:
        if "sandbox" in vars(self):
            self.sandbox.close()

    def access(self, asked: object, mode: Mode) -> Effect:
        if self.sandbox.problem or asked == "full":
            return "full"
        return "read" if asked == "read" else "write" if asked == "write" else unasked_effect(mode)

    async def run(self, command: str, access: Effect, timeout: float, call: Call) -> Output:
        from agentcli.sandbox.hints import explain
        from agentcli.sandbox.process import Capture

        warnings: list[str] = []

        def warn(text: str) -> None:
            warnings.append(f"[{text}]")
            call.emit(Notice(text))

        room = min(call.room, LARGEST_OUTPUT)
        capture = Capture(room, show=lambda text: call.emit(ToolOutput(call.id, text)))
        try:
            async with self.watching(access, warn, call.emit):
                code = await self.sandbox.run(command, access, timeout, capture)
        except asyncio.CancelledError:
            call.partial_output = capture.text
            raise
        text = capture.text.rstrip("\n")
        ending = f"timed out after {timeout:g} seconds" if code is None else f"exit code {code}"
        hints = explain(self.sandbox, command, text, access, failed=code != 0)
        parts = [text, *warnings, *hints, f"[{ending}]" if code != 0 or not text else ""]
        last = first_line(text.rstrip().rpartition("\n")[2])
        summary = last if code == 0 and last else ending
        return Output("\n".join(filter(None, parts)), summary, is_error=code != 0)

    def watching(
        self, access: Effect, warn: Callable[[str], None], emit: Emit
    ) -> AbstractAsyncContextManager[None]:
        if access == "read":
            return nullcontext()
        return self.workspace.journal.watching(
            self.turn(), warn, lambda text: emit(Progress(text)), confined=access == "write"
        )


def bash_tool(shell: Shell, warn: Callable[[str], None]) -> Tool:
    def effect(arguments: dict[str, Any], mode: Mode) -> Effect:
        if shell.sandbox.problem and mode != "full":
            warn(f"No sandbox, so every command needs full access: {shell.sandbox.problem}")
        return shell.access(arguments.get("access"), mode)

    @tool(effect=effect, timeout=None)
    async def bash(
        call: Call, command: str, timeout: float = DEFAULT_TIMEOUT, access: Effect | None = None
    ) -> Plan:
        """Run a command in a fresh shell in the root, without stdin; background processes end
        with it. `timeout` is in seconds. `access`: read (cannot change files), write (can change
        the root but not .git) or full (no sandbox: network, git commits). Default: the most that
        the mode allows unasked."""
        if "\0" in command or len(command.encode()) > _LONGEST_COMMAND or timeout <= 0:
            raise ToolError("Give a positive timeout, and a command under 100 KB without NULs.")
        granted = shell.access(access, call.mode)
        return Plan(command, lambda: shell.run(command, granted, timeout, call))

    return bash
