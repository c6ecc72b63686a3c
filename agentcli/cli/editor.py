"""`agent acp`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from agentcli.acp.loading import load_library
from agentcli.assistant import Project
from agentcli.cli.exits import run_until_signalled
from agentcli.cli.opening import Options, Warn, bare_project, configuration_of
from agentcli.events import Json


def serve(options: Options) -> int:
    load_library()
    from agentcli.acp.server import Server

    def open_project(root: Path, servers: Mapping[str, Json], warn: Warn) -> Project:
        configuration = configuration_of({**options, "root": root}, interactive=True)
        return Project(configuration, mcp_servers=servers, warn=warn)

    def look_at(root: Path) -> Project:
        return bare_project({"root": root})

    run_until_signalled(lambda stop: Server(open_project, look_at).serve())
    return 0
