"""The definitions of `bash` and `job`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from agentcli.config.modes import Effect, Mode, unasked_effect
from agentcli.errors import ToolError
from agentcli.loop.tool import Call, Plan, Tool, tool
from agentcli.sandbox.support import HAS_DRAFTS
from agentcli.session.output import Output
from agentcli.tools.resources import Resources

DEFAULT_TIMEOUT = 120
LONGEST_WAIT = 600
_LONGEST_COMMAND = 100_000  # Linux takes no single argument over 128 KiB


def bash_tool(resources: Resources) -> Tool:
    def effect(arguments: dict[str, Any], mode: Mode) -> Effect:
        if problem := resources.sandbox.problem:
            if mode != "full":
                resources.warn(f"No sandbox, so every command needs full access: {problem}")
            return "full"
        asked: Effect | None = arguments.get("access")
        if asked in ("read", "write", "full"):
            return asked
        return "write" if mode == "confirm" and HAS_DRAFTS else unasked_effect(mode)

    @tool(effect=effect, timeout=None)
    async def bash(
        call: Call,
        command: str,
        timeout: float = DEFAULT_TIMEOUT,
        access: Effect | None = None,
        background: bool = False,
    ) -> Plan:
        """Run a command in a fresh shell in the root, without stdin. You get stdout and stderr,
        less noise and passing tests, so need no `| tail`. `timeout` is in seconds. Set `access`
        only to drop its changes (read) or leave the sandbox (full). Only a `background` job, such
        as a server, outlives the call."""
        if "\0" in command or len(command.encode()) > _LONGEST_COMMAND or timeout <= 0:
            raise ToolError("Give a positive timeout, and a command under 100 KB without NULs.")
        if background:
            return Plan(command, lambda: resources.shell.start_job(command, timeout, call))
        insists = access == "write"
        return Plan(command, lambda: resources.shell.run(command, timeout, call, insists=insists))

    return replace(bash, works_on_a_draft=HAS_DRAFTS)


def job_tool(resources: Resources) -> Tool:
    @tool(timeout=None)
    async def job(call: Call, id: int, stop: bool = False, wait: float | None = None) -> Output:
        """Get a job's new output, after waiting up to `wait` seconds for its end, or stop it."""
        seconds = min(max(wait or 0, 0), LONGEST_WAIT)
        return await resources.shell.check_job(id, call, stop=stop, wait=seconds)

    return replace(job, in_order=True)
