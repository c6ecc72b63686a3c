"""Protects the files that hooks and MCP servers run. With no sandbox, they run what they find."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from agentcli.assistant import scripts
from agentcli.config.configuration import Configuration
from agentcli.config.settings import Settings, from_project
from agentcli.config.trust import trust_in
from agentcli.errors import ToolError, UsageError
from agentcli.workspace import Workspace

if TYPE_CHECKING:
    from agentcli.tools.mcp.config import ServerConfig

_USUAL_ENVIRONMENTS = (".venv", "venv", "vendor")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_IN_EVERY_VENV = re.compile(r"(python|pypy|pip)[\d.]*")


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
        for path in _paths_of(each, folders):
            # A folder, as in `node .`, is the project's own code.
            if not os.path.isdir(path) and not _comes_with_an_install(each, path, workspace):
                paths.append(path)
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


def _paths_of(named: scripts.Named, search_path: list[str]) -> Iterator[str]:
    """Where it is, and where another would be found first."""
    if named.kind == "program on PATH":
        for folder in search_path:
            yield (path := os.path.join(named.folder, folder, named.name))
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return
    elif named.kind == "python module":
        path = named.folder
        for part in named.name.split("."):
            path = os.path.join(path, part)
            yield from (f"{path}.py", f"{path}/__init__.py")
        yield f"{path}/__main__.py"
    else:
        yield named.path


def _comes_with_an_install(named: scripts.Named, path: str, workspace: Workspace) -> bool:
    """Protecting such a program would break each install, and leave open the package it loads."""
    path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    if not path.startswith(workspace.top) or _would_hide_a_system_program(named, path):
        return False
    if workspace.access.rules.is_in_dependencies(path):
        return True
    environment, folder = os.path.split(os.path.dirname(path))
    if folder != "bin" or not environment.startswith(workspace.top):
        return False
    name = os.path.basename(environment)
    has_a_mark = any(os.path.exists(f"{environment}/{each}") for each in _MARKS_OF_AN_ENVIRONMENT)
    # A mark alone is not enough, since a command could put one beside any `bin`.
    return name in _USUAL_ENVIRONMENTS or ("env" in name and has_a_mark)


def _would_hide_a_system_program(named: scripts.Named, path: str) -> bool:
    """As a new `sh` or `git` in an active venv would."""
    if named.kind != "program on PATH" or os.path.lexists(path):
        return False
    is_the_systems = shutil.which(named.name, path=os.defpath) is not None
    return is_the_systems and not _IN_EVERY_VENV.fullmatch(named.name)


def _where_python_imports(named: scripts.Named) -> str | None:
    """The folder that it searches even before its own library."""
    if named.kind == "python module":
        return os.path.realpath(named.folder)
    return os.path.dirname(os.path.realpath(named.path)) if named.kind == "python script" else None
