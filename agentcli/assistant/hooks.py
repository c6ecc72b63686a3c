"""The user's own commands around tools and turns. Each gets JSON on its stdin."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from agentcli.errors import Denied
from agentcli.events import Json, Notice, Result, as_json
from agentcli.sandbox.process import Capture
from agentcli.settings import HookPoint
from agentcli.tool import Call, Output, Plan, Tool
from agentcli.tools.bash import Shell

TIMEOUT = 60


@dataclass
class Hooks:
    commands: Mapping[HookPoint, tuple[str, ...]]
    shell: Shell

    def around(self, tool: Tool) -> Tool:
        async def plan(arguments: Json, call: Call) -> Plan:
            about = {"tool": tool.name, "arguments": arguments}
            if objection := await self._run("before-tool", about):
                raise Denied(f"A hook vetoed this call. {objection}")
            planned = await tool.plan(arguments, call)

            async def apply() -> Output:
                output = await planned.apply()
                # What a formatter changes belongs to the turn, or undo would see a conflict.
                async with self.shell.watching("full", lambda t: call.emit(Notice(t)), call.emit):
                    complaint = await self._run("after-change", about)
                return replace(output, text=f"{output.text}\n{complaint}") if complaint else output

            changes = (
                "after-change" in self.commands and tool.effect(arguments, call.mode) != "read"
            )
            return replace(planned, apply=apply) if changes else planned

        return replace(tool, plan=plan, timeout=tool.timeout and tool.timeout + TIMEOUT)

    async def end_of_turn(self, result: Result, warn: Callable[[str], None]) -> None:
        if complaint := await self._run("end-of-turn", {"result": as_json(result)}):
            warn(complaint)

    async def _run(self, point: HookPoint, about: Json) -> str | None:
        """What the first hook to fail said. A hook that hangs or cannot start has failed."""
        for command in self.commands.get(point, ()):
            capture = Capture(8000)
            with tempfile.TemporaryFile() as stdin:
                stdin.write(json.dumps({"hook": point, **about}).encode() + b"\n")
                stdin.seek(0)
                code = await self.shell.sandbox.run(
                    command, "full", TIMEOUT, capture, stdin.fileno()
                )
            if code != 0:
                ending = "timed out" if code is None else f"exited with {code}"
                return f"The {point} hook {ending}: {capture.text.strip()}"
        return None
