"""Protects the files that hooks and MCP servers run. With no sandbox, they run what they find."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from agentcli.config.configuration import Configuration
from agentcli.config.settings import Settings, from_project
from agentcli.config.trust import trust_in
from agentcli.errors import ToolError, UsageError
from agentcli.workspace import Workspace, scripts
from agentcli.workspace.script_files import files_to_protect

if TYPE_CHECKING:
    from agentcli.tools.mcp.config import ServerConfig


def protect_what_runs(
    workspace: Workspace, configuration: Configuration, servers: Iterable[ServerConfig]
) -> None:
    settings, servers = [configuration.settings], list(servers)
    is_untrusted = configuration.reads_user_files and not configuration.is_trusted
    if is_untrusted and (trust := trust_in(configuration.root)).state == "lapsed":
        # They do not run now, but will once the user has read and trusted the settings again.
        layer = from_project(configuration.root, trust.settings or "")
        settings.append(Settings(**{key: value for key, (value, _) in layer.items()}))
        servers += _servers_once_trusted(configuration, settings[-1])
    paths = [os.path.abspath(path) for each in settings for path in each.mcp_config]
    named = [(each, os.get_exec_path()) for each in _in_hooks(settings, workspace.top)]
    for server in servers:
        folders = os.get_exec_path(os.environ | server.env)
        named += [(each, folders) for each in scripts.in_words(server.command, str(server.folder))]
    named = [(each, folders) for each, folders in named if "\0" not in each.path]  # it cannot run
    for each, folders in named:
        paths += files_to_protect(each, folders, workspace.access.rules)
    import_folders = filter(None, (_where_python_imports(each) for each, _ in named))
    if paths:
        workspace.access.protect(paths, import_folders)


def _in_hooks(settings: list[Settings], root: str) -> Iterator[scripts.Named]:
    for commands in (commands for each in settings for commands in each.hooks.values()):
        for command in commands:
            yield from scripts.in_shell_text(command, root)


def _servers_once_trusted(configuration: Configuration, lapsed: Settings) -> Iterator[ServerConfig]:
    from agentcli.tools.mcp import config

    for path in filter(os.path.exists, (configuration.root / ".mcp.json", *lapsed.mcp_config)):
        with suppress(UsageError):  # what is flawed does not start
            for entry in config.read_entries(path).values():
                with suppress(ToolError):
                    yield config.parse(entry, configuration.root)


def _where_python_imports(named: scripts.Named) -> str | None:
    """The folder that it searches even before its own library."""
    if named.kind == "python module":
        return os.path.realpath(named.folder)
    return os.path.dirname(os.path.realpath(named.path)) if named.kind == "python script" else None
