"""One root with all that its conversations share: tools, sandbox, sessions and undo."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from agentcli.assistant import keywords
from agentcli.assistant.approvals import Ask, Permissions
from agentcli.assistant.changes import Changes
from agentcli.assistant.commands import Commands
from agentcli.assistant.conversation import Conversation
from agentcli.assistant.drafts import Drafts
from agentcli.assistant.helper import new_helper
from agentcli.assistant.mcp import McpServers
from agentcli.assistant.set_up import SetUp
from agentcli.assistant.shared import Shared
from agentcli.assistant.toolset import Toolset
from agentcli.assistant.unconfined import protect_what_runs
from agentcli.config import trust
from agentcli.config.configuration import Configuration
from agentcli.events import Emit, Json, Result, ignore
from agentcli.loop.tool import Tool
from agentcli.model import Model, endpoint_of, warm_up
from agentcli.model.hosted import HostedModel
from agentcli.model.prices import Budget
from agentcli.model.providers import make_model
from agentcli.session.output import Output
from agentcli.session.store import Store
from agentcli.tools.resources import Resources
from agentcli.undo.restoration import Restoration
from agentcli.workspace import citations

if TYPE_CHECKING:
    from agentcli.assistant.batch.batch import Batch
    from agentcli.assistant.batch.items import Outlet
    from agentcli.assistant.schema import Schema

log = logging.getLogger(__name__)


class Project:
    """Use it with `async with`, or `close` it. Further keywords are the keys of the settings."""

    def __init__(
        self,
        root: str | os.PathLike[str] | Configuration = ".",
        *,
        model: str | Model | None = None,
        tools: Sequence[Tool] = (),
        schema: str | os.PathLike[str] | None = None,
        mcp_servers: Mapping[str, Json] | None = None,
        read_settings: bool = False,
        warn: Callable[[str], None] = log.warning,
        **settings: Any,
    ) -> None:
        if isinstance(model, str):
            settings["model"], model = model, None
        elif model is not None:
            keywords.check_model(model, settings)
        if not isinstance(root, Configuration):
            keywords.check_names(settings)
            keywords.check_types(root, tools, schema, mcp_servers)
            root = Configuration.of_a_program(Path(root), settings, read_settings=read_settings)
        self.configuration, self.root, self.settings = root, root.root, root.settings
        self.model = model or make_model(self.settings, interactive=root.is_interactive)
        """The one that a new conversation starts with."""
        self._own_model = None if model else self.model
        self.warn: Callable[[str], None] = cache(warn)
        self._warn_of_what_is_ignored()
        self.set_up = SetUp(root, self.warn)
        self._workspace, self.skills = self.set_up.workspace, self.set_up.skills
        resources = self._resources = Resources(self._workspace, self.settings, self.warn)
        self.changes = Changes(resources)
        self.commands, self.drafts = Commands(resources), Drafts(resources)
        self.permissions = Permissions(
            self.root, resources.granted, reads_kept=root.reads_user_files
        )
        self.mcp = McpServers(root, resources, mcp_servers or {})
        protect_what_runs(self._workspace, root, self.mcp.configs)
        self.sessions = Store(self.root)
        budget = self.settings.max_budget_usd
        self._shared = Shared(
            configuration=root,
            resources=resources,
            toolset=Toolset(
                resources, tools, self.mcp, lambda model: new_helper(self._shared, model)
            ),
            skills=self.skills,
            instructions=self.set_up.instructions,
            schema=_load_schema(schema),
            budget=None if budget is None else Budget(budget),
            permissions=self.permissions,
            sessions=self.sessions,
            changes=self.changes,
            drafts=self.drafts,
            new_helper=new_helper,
        )
        self.changes.recover()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends its jobs, its MCP servers, its conversations and its connections."""
        for session in list(self._shared.open_sessions):
            session.close()
        await self._shared.toolset.close()
        await self._resources.close()
        if isinstance(self._own_model, HostedModel):
            await self._own_model.connection.close()

    def conversation(
        self,
        resume: str | bool | None = False,
        *,
        fork: bool = False,
        approve: Ask | None = None,
        save: bool = True,
        draft: bool = False,
    ) -> Conversation:
        """A new one; or the saved one with the id `resume`, or the newest if that is True.

        With `draft`, it works in a lasting draft, and the real files stay untouched.
        """
        if fork:
            warm_up(self.model)  # or a run that cannot start would leave a branch behind
        conversation = Conversation(self._shared, self.model, approve, save=save)
        if draft:
            conversation.work_in_a_draft()
        if resume not in (False, None) or fork:
            conversation.resume(resume if isinstance(resume, str) else None, fork=fork)
        return conversation

    async def ask(
        self, prompt: str, emit: Emit = ignore, attachments: Sequence[Output] = ()
    ) -> Result:
        """One turn, in a new conversation."""
        conversation = self.conversation()
        try:
            return await conversation.ask(prompt, emit, attachments)
        finally:
            conversation.close()

    async def best_of(
        self, attempts: int, prompt: str, emit: Emit = ignore, attachments: Sequence[Output] = ()
    ) -> Result:
        """Tries at once, each in a draft. The first that passes `verify` lands."""
        from agentcli.assistant.attempts import Attempts

        return await Attempts(self._shared, self.model, attempts, emit).run(prompt, attachments)

    def batch(
        self, prompt: str, outlet: Outlet, emit: Emit, attachments: Sequence[Output]
    ) -> Batch:
        from agentcli.assistant.batch.batch import Batch

        return Batch(self._shared, self.model, prompt, attachments, outlet, emit)

    async def undo(self, *paths: str | os.PathLike[str]) -> Restoration:
        """Takes back the root's newest turn, or only what it did to these paths."""
        return await self.changes.undo(paths)

    async def redo(self, *paths: str | os.PathLike[str]) -> Restoration:
        return await self.changes.redo(paths)

    async def diff(self) -> str:
        return await self.changes.diff()

    def warm_up(self) -> None:
        """Does the slow part of the first turn. It blocks, so a front end gives it a thread."""
        if self._shared.toolset.own:
            warm_up(self.model)

    def endpoint(self) -> str:
        """Where requests go, without any credentials. Raises if the model has none."""
        return endpoint_of(self.model)

    async def start(self, emit: Emit = ignore) -> None:
        """Fails now if the first turn is bound to. That turn would otherwise do this itself."""
        await self._shared.start(self.model, self.settings.mode, emit)

    def add_folder(self, folder: Path) -> None:
        """Makes it readable from the next turn on, as `add_dir` does from the start."""
        self._workspace.add_folder(folder)

    async def notify(self, reason: str, message: str) -> str | None:
        """Runs the user's `notification` hook, and gives its complaint if it fails."""
        hooks = self._shared.toolset.hooks
        return await hooks.notification(reason, message) if hooks else None

    def file_names(self) -> list[str]:
        """What `list_files` would give. It blocks."""
        tree = self._workspace.tree
        return [self._workspace.name(path) for path in tree.listing(tree.top).files]

    def citations_in(self, text: str) -> Iterator[citations.Reference]:
        return citations.find(self._workspace, text)

    def files_to_trust(self) -> dict[str, bytes]:
        """The project's own settings files, at any depth. It blocks."""
        survey = self._workspace.access.survey(whole=True)
        nested = [
            path
            for name in trust.NAMES
            for slash in ("", "/")
            for path in survey.paths_named(name + slash)
        ]
        return trust.project_files(
            self.root, (p for p in nested if p.startswith(self._workspace.top))
        )

    def _warn_of_what_is_ignored(self) -> None:
        spec = self.model.spec
        if self.configuration.awaits_trust:
            self.warn("This project's own settings are ignored until you run `agent trust`.")
        if self.settings.effort and not spec.efforts:
            self.warn(f"--effort is ignored: {spec.id} is not known to take it.")
        if self.settings.web and len(spec.web_tools) < 2:
            lacking = "tool to fetch pages" if spec.web_tools else "web tools"
            self.warn(f"--web: the {spec.provider} provider has no {lacking}.")


def _load_schema(path: str | os.PathLike[str] | None) -> Schema | None:
    if path is None:
        return None
    from agentcli.assistant.schema import Schema

    return Schema(Path(path))
