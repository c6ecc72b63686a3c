"""The user's own commands around tools and turns. Each gets JSON on its stdin."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from agentcli.config.settings import HookPoint
from agentcli.errors import Denied
from agentcli.events import Emit, Json, Notice, Result, as_json
from agentcli.loop.tool import Call, Plan, Tool
from agentcli.sandbox.capture import Capture
from agentcli.sandbox.command import Command
from agentcli.session.output import Output
from agentcli.tools.resources import Resources
from agentcli.tools.shell.report import Report

TIMEOUT = 60
_Runner = Callable[[Command, bytes], Awaitable[int | None]]
# A `__pycache__` in `.agent/` would make trust lapse, and so switch the hook off.
_NO_BYTECODE = "export PYTHONDONTWRITEBYTECODE=1; "


class Hooks:
    def __init__(self, resources: Resources) -> None:
        self._resources, self.commands = resources, resources.settings.hooks

    def around(self, tool: Tool) -> Tool:
        async def plan(arguments: Json, call: Call) -> Plan:
            about = {"tool": tool.name, "arguments": arguments}
            if objection := await self._run("before-tool", about):
                call.emit(Notice(objection))
                raise Denied(f"A hook vetoed this call. {objection}")
            planned = await tool.plan(arguments, call)

            async def apply() -> Output:
                history = self._resources.history
                landings, output = history.landings, await planned.apply()
                is_drafted = tool.works_on_a_draft and call.effect == "write"
                if is_drafted and call.mode in ("read", "confirm") and history.landings == landings:
                    return output  # the user has allowed no change, so a formatter may make none
                complaint = await self._run_changing("after-change", about, call.turn, call.emit)
                return replace(output, text=f"{output.text}\n{complaint}") if complaint else output

            if "after-change" in self.commands and tool.effect(arguments, call.mode) != "read":
                return replace(planned, apply=apply)
            return planned

        return replace(tool, plan=plan, timeout=tool.timeout and tool.timeout + TIMEOUT)

    async def end_of_turn(self, result: Result, turn: str, emit: Emit) -> None:
        if "end-of-turn" in self.commands:
            about = {"result": as_json(result)}
            if result.changed or self._resources.draft:
                complaint = await self._run_changing("end-of-turn", about, turn, emit)
            else:
                complaint = await self._run("end-of-turn", about)
            if complaint:
                emit(Notice(complaint))

    async def notification(self, reason: str, message: str) -> str | None:
        root = str(self._resources.workspace.root)
        return await self._run("notification", {"reason": reason, "message": message, "root": root})

    async def _run_changing(
        self, point: HookPoint, about: Json, turn: str, emit: Emit
    ) -> str | None:
        """What a formatter changes belongs to the turn, or undo would see a conflict."""
        shell = self._resources.shell
        if self._resources.draft:
            return await self._run(point, about, partial(shell.run_for_the_user, turn, emit))
        async with shell.watching(turn, emit, Report(emit)):
            return await self._run(point, about)

    async def _run(
        self, point: HookPoint, about: Json, runner: _Runner | None = None
    ) -> str | None:
        """What the first hook to fail said. A hook that hangs or cannot start has failed."""
        for command in self.commands.get(point, ()):
            capture = Capture(8000, self._resources.workspace.mask)
            stdin = json.dumps({"hook": point, **about}).encode() + b"\n"
            hook = Command(_NO_BYTECODE + command, TIMEOUT, capture)
            if (code := await (runner or self._unconfined)(hook, stdin)) != 0:
                ending = "timed out" if code is None else f"exited with {code}"
                return f"The {point} hook {ending}: {capture.text.strip() or '(no output)'}"
        return None

    async def _unconfined(self, hook: Command, stdin: bytes) -> int | None:
        with tempfile.TemporaryFile() as file:
            file.write(stdin)
            file.seek(0)
            return await self._resources.sandbox.unconfined(hook, file.fileno())
