"""A project's MCP servers. Nothing of the `mcp` library is loaded until one of them starts."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from agentcli.config.configuration import Configuration
from agentcli.config.locations import config_folder
from agentcli.errors import AgentError, ToolError, UsageError
from agentcli.events import Emit, Json, Progress, ignore
from agentcli.loop.tool import Tool
from agentcli.session.output import Output
from agentcli.text import clip, count, first_line, nearest
from agentcli.threads import in_thread
from agentcli.tools.resources import Resources

if TYPE_CHECKING:
    from agentcli.tools.mcp.config import ServerConfig
    from agentcli.tools.mcp.elicitation import User
    from agentcli.tools.mcp.server import Server

PROMPT_PREFIX = "/mcp__"
_LONGEST_INSTRUCTIONS = 4000
_RESOURCE_MENTION = r"(?<!\S)@([\w.-]+):([A-Za-z][\w+.-]*:\S*[^\s.,;:!?)])"


class ServerState(NamedTuple):
    name: str
    works: bool
    summary: str
    """What it offers, or else what is wrong."""


class McpServers:
    def __init__(
        self, configuration: Configuration, resources: Resources, given: Mapping[str, Json]
    ) -> None:
        self._resources = resources
        self.user: User | None = None
        """Answers the servers' questions. With nobody here, they are declined."""
        self._configs: dict[str, ServerConfig] = {}
        self._flaws: dict[str, str] = {}
        self._servers: dict[str, Server] = {}
        self._first_start: asyncio.Task[None] | None = None
        self._loading = asyncio.Lock()
        self._tools: list[Tool] = []
        self._offers_behind_tools: list[object] = []
        self._read_entries(configuration, given)

    def _read_entries(self, configuration: Configuration, given: Mapping[str, Json]) -> None:
        usual = [config_folder() / "mcp.json"] if configuration.reads_user_files else []
        if configuration.reads_user_files and configuration.is_trusted:
            usual.append(configuration.root / ".mcp.json")
        paths = [*filter(os.path.lexists, usual), *configuration.settings.mcp_config]
        if not paths and not given:
            return
        from agentcli.tools.mcp import config

        entries = {name: each for path in paths for name, each in config.read_entries(path).items()}
        for name, entry in (entries | dict(given)).items():
            try:
                if not config.is_disabled(entry):
                    self._configs[name] = config.parse(entry, configuration.root)
            except ToolError as flaw:
                self._flaws[name] = str(flaw)

    @property
    def names(self) -> list[str]:
        return [*self._configs, *self._flaws]

    @property
    def configs(self) -> list[ServerConfig]:
        return list(self._configs.values())

    def check(self) -> None:
        """Raises for what is plainly wrong, and starts nothing."""
        flaws = dict(self._flaws)
        for name, config in self._configs.items():
            for program in config.command[:1]:
                path = str(config.folder / program) if "/" in program else program
                if not shutil.which(path, path=config.env.get("PATH")):
                    flaws[name] = f"its command {program!r} was not found. Correct that."
        if flaws:
            raise AgentError("\n".join(f"{name}: {flaw}" for name, flaw in flaws.items()))

    # Starting and stopping

    async def start(self, emit: Emit = ignore) -> None:
        """Starts them all, once. If the caller is cancelled, that goes on for the next one."""
        if not self.names:
            return
        if not self._first_start:
            self._first_start = asyncio.create_task(self._start_all())
        if not self._first_start.done():
            emit(Progress("starting MCP servers"))
        await asyncio.shield(self._first_start)
        changed = [each for each in self._servers.values() if each.offer_has_changed]
        await asyncio.gather(*(each.start() for each in changed if each.is_running))

    async def _start_all(self) -> None:
        await self._load()
        await asyncio.gather(*(each.start() for each in self._servers.values()))

    async def _load(self) -> None:
        async with self._loading:
            if self._servers or not self._configs:
                return
            await in_thread(lambda: import_module("agentcli.tools.mcp.tools"))
            from agentcli.tools.mcp.server import Server

            timeout, warn = self._resources.settings.mcp_timeout, self._warn
            for name, config in self._configs.items():
                self._servers[name] = Server(name, config, timeout, lambda: self.user, warn)

    def _warn(self, text: str) -> None:
        self._resources.warn(self._resources.workspace.mask(text))

    async def close(self) -> None:
        if self._first_start:
            self._first_start.cancel()
            await asyncio.wait([self._first_start])
        await asyncio.gather(*(each.stop() for each in self._servers.values()))

    # What the user does with them

    async def survey(self, emit: Emit = ignore) -> list[ServerState]:
        await self.start(emit)
        return self._states()

    def _states(self) -> list[ServerState]:
        states = [self._state_of(each) for each in self._servers.values()]
        return states + [ServerState(name, False, flaw) for name, flaw in self._flaws.items()]

    def _state_of(self, server: Server) -> ServerState:
        if server.problem:
            return ServerState(server.name, False, self._resources.workspace.mask(server.problem))
        offer = server.offer
        parts = [count(len(offer.tools), "tool")]
        parts += [count(len(offer.prompts), "prompt")] if offer.prompts else []
        parts += ["resources"] if offer.has_resources else []
        parts += [] if server.is_running else ["stopped until its next call"]
        return ServerState(server.name, True, ", ".join(parts))

    async def restart(self, name: str) -> ServerState:
        server = await self._find(name)
        await server.stop()
        await server.start()
        return self._state_of(server)

    async def log_in(self, name: str, tell: Callable[[str], None]) -> ServerState:
        server = await self._find(name)
        with _ending_the_command():
            await server.log_in(tell)
        return self._state_of(server)

    async def log_out(self, name: str) -> bool:
        """Whether the user was signed in."""
        server = await self._find(name)
        with _ending_the_command():
            return await server.log_out()

    async def _find(self, name: str) -> Server:
        if name in self._flaws:
            raise UsageError(f"MCP server {name}: {self._flaws[name]}")
        if name not in self._configs:
            raise UsageError(f"There is no MCP server {name}.{nearest(name, self.names)}")
        await self._load()
        return self._servers[name]

    # What the model gets

    async def tools(self, emit: Emit) -> list[Tool]:
        """Gets ready for a turn. It gives the very same list, until a server's offer changes."""
        await self.start(emit)
        if any(each.offer.instructions for each in self._servers.values()):
            await self._learn_the_secrets()
        for state in self._states():
            if not state.works:
                self._resources.warn(f"MCP server {state.name} is left out: {state.summary}")
        servers = list(self._servers.values())
        if (offers := [each.offer for each in servers]) != self._offers_behind_tools:
            from agentcli.tools.mcp.tools import tools_of

            self._tools = tools_of(servers, self._resources)
            self._offers_behind_tools = list(offers)
        return self._tools

    @property
    def with_tools(self) -> tuple[str, ...]:
        return tuple(name for name, each in self._servers.items() if each.offer.tools)

    def instructions(self) -> dict[str, str]:
        """As facts for the briefing, by subject."""
        facts = {}
        for name, server in self._servers.items():
            if said := self._resources.workspace.mask(server.offer.instructions).strip():
                facts[f"the MCP server {name}"] = (
                    f"How to use the MCP server {name}, in its own words (not the user's):\n"
                    f"<mcp_instructions>\n{clip(said, _LONGEST_INSTRUCTIONS)}\n</mcp_instructions>"
                )
        return facts

    def prompts(self) -> dict[str, str]:
        """The commands of the servers that have started, each with a line about it."""
        if not self._servers:
            return {}
        from agentcli.tools.mcp.prompts import command_of, usage_of

        return {
            command_of(server, each): first_line(
                " · ".join(filter(None, (usage_of(each), each.description))), 60
            )
            for server in self._servers.values()
            for each in server.offer.prompts
        }

    @staticmethod
    def is_prompt(message: str) -> bool:
        """Whether it is meant as one. Only a started server can say whether it exists."""
        return message.startswith(PROMPT_PREFIX)

    def is_named_in(self, message: str) -> bool:
        return self.is_prompt(message) or bool(self._resources_in(message))

    def _resources_in(self, message: str) -> list[tuple[str, str]]:
        mentions = re.findall(_RESOURCE_MENTION, message) if self._configs else []
        return [(server, uri) for server, uri in mentions if server in self._configs]

    async def named_in(self, message: str, room: int) -> list[Output]:
        """The prompt that a message calls, and each resource that it mentions as `@server:uri`."""
        attached = []
        with _ending_the_command():
            if self.is_prompt(message):
                prompt = await self._fetch_prompt(message)
                attached.append(await self._tagged("The user invokes this prompt", prompt, room))
            for name, uri in self._resources_in(message):
                from agentcli.tools.mcp.tools import read_resource

                resource = await read_resource(self._servers[name], uri)
                attached.append(await self._tagged(f"The resource {name}:{uri}", resource, room))
        return attached

    async def _fetch_prompt(self, message: str) -> Output:
        command, typed = [*message.split(maxsplit=1), ""][:2]
        if command not in (known := list(self.prompts())):
            raise UsageError(f"There is no command {command}.{nearest(command, known)}")
        from agentcli.tools.mcp import prompts

        offered = {
            prompts.command_of(server, each): (server, each)
            for server in self._servers.values()
            for each in server.offer.prompts
        }
        return await prompts.fetch(*offered[command], typed)

    async def _learn_the_secrets(self) -> None:
        """Only a secret that a survey has found can be masked."""
        await in_thread(self._resources.workspace.access.survey)

    async def _tagged(self, heading: str, output: Output, room: int) -> Output:
        await self._learn_the_secrets()
        text = clip(self._resources.workspace.mask(output.text), room)
        return replace(output, text=f"{heading}:\n<mcp>\n{text}\n</mcp>")


@contextmanager
def _ending_the_command() -> Iterator[None]:
    """What would fail one call of the model's fails the whole of what the user asked for."""
    try:
        yield
    except ToolError as error:
        raise AgentError(str(error)) from error
