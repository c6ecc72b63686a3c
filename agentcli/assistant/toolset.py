"""The tools that one project's model is handed: ours, the program's own, and MCP servers'."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from agentcli.assistant.mcp import McpServers
from agentcli.config.modes import Effect, Mode
from agentcli.errors import Denied, RefusedByMode, ToolError, UsageError, explain
from agentcli.events import Emit, Json
from agentcli.loop.agent import Agent
from agentcli.loop.tool import Call, Plan, Tool
from agentcli.model import Model, Spec
from agentcli.session.output import Output
from agentcli.threads import in_thread, to_its_end
from agentcli.tools.dialects import with_dialects
from agentcli.tools.resources import Resources
from agentcli.workspace import Workspace

if TYPE_CHECKING:
    from agentcli.assistant.hooks import Hooks

TOOL_SEARCH = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
MOST_LOADED_BYTES = 8_000


class Toolset:
    def __init__(
        self,
        resources: Resources,
        extra: Sequence[Tool],
        mcp: McpServers,
        new_helper: Callable[[Model], Agent] | None,
    ) -> None:
        for each in extra:
            if not isinstance(each, Tool):
                raise UsageError(f"{each!r} is not a tool. Decorate the function with @tool.")
        self._resources, self._extra, self._new_helper = resources, extra, new_helper
        self.mcp = mcp
        self.tools: list[Tool] = []
        """Empty until `start`."""
        self.server_tools: list[Json] = []
        self.searched_servers: tuple[str, ...] = ()
        """The MCP servers whose tools the model has to search for."""
        self._mcp_tools: list[Tool] | None = None

    def for_other(
        self, resources: Resources, new_helper: Callable[[Model], Agent] | None
    ) -> Toolset:
        return Toolset(resources, self._extra, self.mcp, new_helper)

    @cached_property
    def own(self) -> list[Tool]:
        from agentcli.tools.bash import bash_tool, job_tool
        from agentcli.tools.delegate import delegate_tool
        from agentcli.tools.edit.tool import edit_tools
        from agentcli.tools.listing import list_files_tool
        from agentcli.tools.read import read_file_tool
        from agentcli.tools.search.tool import search_tool

        workspace = self._resources.workspace
        tools = [
            list_files_tool(workspace),
            read_file_tool(workspace),
            search_tool(workspace),
            *edit_tools(self._resources),
            bash_tool(self._resources),
            job_tool(self._resources),
            *([delegate_tool(self._new_helper)] if self._new_helper else []),
        ]
        return [with_dialects(each) for each in tools]

    @cached_property
    def hooks(self) -> Hooks | None:
        if not self._resources.settings.hooks:
            return None
        from agentcli.assistant.hooks import Hooks

        return Hooks(self._resources)

    async def start(self, spec: Spec, emit: Emit) -> None:
        """Each turn calls this, since what the MCP servers offer can change."""
        names = [each.name for each in (*self.own, *self._extra)]
        if taken := {name for name in names if names.count(name) > 1}:
            raise UsageError(f"There is already a tool named {min(taken)}.")
        if (offered := await self.mcp.tools(emit)) is self._mcp_tools:
            return
        self._mcp_tools = offered
        others = [*self._extra, *self._deferred_if_many(offered, spec)]
        self.tools = [
            *(self._wrapped(each, is_ours=True) for each in self.own),
            *(self._wrapped(each, is_ours=False) for each in others),
        ]

    def _wrapped(self, tool: Tool, *, is_ours: bool) -> Tool:
        if is_ours and self._resources.draft:
            tool = _without_full_access(tool)
        hooked = self.hooks.around(tool) if self.hooks else tool
        return _masked(hooked, self._resources.workspace, surveys_first=not is_ours)

    def _deferred_if_many(self, tools: list[Tool], spec: Spec) -> list[Tool]:
        size = len(json.dumps([each.definition for each in tools]))
        if size <= MOST_LOADED_BYTES or not spec.known:
            return tools
        self.server_tools, self.searched_servers = [TOOL_SEARCH], self.mcp.with_tools
        deferred = {"defer_loading": True}
        return [replace(each, definition=each.definition | deferred) for each in tools]

    async def close(self) -> None:
        await self.mcp.close()


def _without_full_access(tool: Tool) -> Tool:
    """In a lasting draft, where nothing may reach the real files. So nobody is asked, either."""

    def effect(arguments: Json, mode: Mode) -> Effect:
        needed = tool.effect(arguments, mode)
        return "read" if needed == "full" else needed

    async def plan(arguments: Json, call: Call) -> Plan:
        if tool.effect(arguments, call.mode) == "full":
            raise RefusedByMode("That needs full access, which a draft never has.")
        return await tool.plan(arguments, call)

    return replace(tool, effect=effect, plan=plan)


def _masked(tool: Tool, workspace: Workspace, *, surveys_first: bool) -> Tool:
    """Whatever the tool says, in a result or in an error, has its secrets masked."""

    async def plan(arguments: Json, call: Call) -> Plan:
        if surveys_first:
            await in_thread(workspace.survey)
        workspace.masks.leave_lines_in(arguments)
        with _masking_errors(workspace):
            planned = await tool.plan(arguments, call)
        workspace.masks.leave_lines_in(arguments)  # the tool's own survey may have learned more

        async def apply() -> Output:
            with _masking_errors(workspace):
                output = await planned.apply()
            if surveys_first or tool.name in ("bash", "job"):  # a secret may have come meanwhile
                await to_its_end(workspace.survey)
            text, diff = workspace.mask(output.text), output.diff and workspace.mask(output.diff)
            return replace(output, text=text, diff=diff)

        return replace(planned, apply=apply)

    return replace(tool, plan=plan)


@contextmanager
def _masking_errors(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        said = explain(error)
        if (masked := workspace.mask(said)) != said:
            raise (Denied if isinstance(error, Denied) else ToolError)(masked) from None
        raise
