"""The user's own commands around tools and turns. Each gets JSON on its stdin."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace

from agentcli.errors import Denied
from agentcli.events import Emit, Json, Notice, Result, as_json
from agentcli.sandbox.process import Capture
from agentcli.settings import HookPoint
from agentcli.tool import Call, Output, Plan, Tool
from agentcli.tools.bash import Shell

TIMEOUT = 60
# A `__pycache__` in `.agent/` would make trust lapse, and so switch the hook off.
_NO_BYTECODE = "export PYTHONDONTWRITEBYTECODE=1; "


@dataclass
class Hooks:
    commands: Mapping[HookPoint, tuple[str, ...]]
    shell: Shell

    def around(self, tool: Tool) -> Tool:
        async def plan(arguments: Json, call: Call) -> Plan:
            about = {"tool": tool.name, "arguments": arguments}
            if objection := await self._run("before-tool", about):
                call.emit(Notice(objection))
                raise Denied(f"A hook vetoed this call. {objection}")
            planned = await tool.plan(arguments, call)

            async def apply() -> Output:
                output = await planned.apply()
                async with self._watching(call.emit):
                    complaint = await self._run("after-change", about)
                return replace(output, text=f"{output.text}\n{complaint}") if complaint else output

            if "after-change" in self.commands and tool.effect(arguments, call.mode) != "read":
                return replace(planned, apply=apply)
            return planned

        return replace(tool, plan=plan, timeout=tool.timeout and tool.timeout + TIMEOUT)

    async def end_of_turn(self, result: Result, emit: Emit) -> None:
        if "end-of-turn" in self.commands:
            async with self._watching(emit) if result.changed else nullcontext():
                if complaint := await self._run("end-of-turn", {"result": as_json(result)}):
                    emit(Notice(complaint))

    def _watching(self, emit: Emit) -> AbstractAsyncContextManager[None]:
        """What a formatter changes belongs to the turn, or undo would see a conflict."""
        return self.shell.watching("full", lambda text: emit(Notice(text)), emit)

    async def _run(self, point: HookPoint, about: Json) -> str | None:
        """What the first hook to fail said. A hook that hangs or cannot start has failed."""
        for command in self.commands.get(point, ()):
            capture = Capture(8000)
            with tempfile.TemporaryFile() as stdin:
                stdin.write(json.dumps({"hook": point, **about}).encode() + b"\n")
                stdin.seek(0)
                code = await self.shell.sandbox.run(
                    _NO_BYTECODE + command, "full", TIMEOUT, capture, stdin.fileno()
                )
            if code != 0:
                ending = "timed out" if code is None else f"exited with {code}"
                return f"The {point} hook {ending}: {capture.text.strip() or '(no output)'}"
        return None
