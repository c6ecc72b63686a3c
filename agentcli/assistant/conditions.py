"""Tells the model what it would otherwise spend a step finding out, or fail for not knowing."""

from __future__ import annotations

import os
import re
from collections.abc import Container

from agentcli.assistant import prompts
from agentcli.errors import ToolError
from agentcli.loop.agent import Agent
from agentcli.sandbox.support import HAS_DRAFTS
from agentcli.text import listed, parse_json, plain_text
from agentcli.tools.resources import Resources
from agentcli.workspace import Workspace
from agentcli.workspace.git.repository import Repository

_VENVS = (".venv", "venv", "env")
_SCRIPT_NAME = re.compile(r"[\w:.-]{1,30}")


def of_the_mode(resources: Resources, agent: Agent) -> dict[str, str]:
    sentences = [(prompts.MODES if HAS_DRAFTS else prompts.MODES_WITHOUT_DRAFTS)[agent.mode]]
    if resources.draft and resources.is_one_of_many:
        sentences = [prompts.ONE_OF_MANY]
    elif resources.draft:
        sentences.append(prompts.IN_A_DRAFT)
    if agent.mode != "full":
        can_ask = agent.approve is not None
        has_full = can_ask and agent.mode != "read" and not resources.draft
        sentences.append(
            "Full access needs approval." if has_full else "Full access cannot be had."
        )
        sentences.append(_network(resources, can_ask=can_ask))
        if secrets := resources.secrets():
            sentences.append(f"Commands may read the secrets {listed(secrets)}.")
    return {"mode": " ".join(sentences)}


def _network(resources: Resources, *, can_ask: bool) -> str:
    if resources.settings.network:
        return "The network is open."
    hosts = resources.hosts()
    if can_ask:
        return (
            f"Network: {listed(hosts)}; the user is asked for other hosts."
            if hosts
            else ("The user is asked for each host that a command tries.")
        )
    return f"Network: only {listed(hosts)}." if hosts else "No network."


def of_the_root(workspace: Workspace, told: Container[str]) -> dict[str, str]:
    facts = {}
    if hidden := [workspace.name(path) for path in workspace.tree.hidden_near_the_top()]:
        fate = "get stand-ins" if HAS_DRAFTS else "cannot open them"
        facts["secrets"] = f"Secret, so commands {fate}: {listed(hidden, 8)}."
    venvs = (name for name in _VENVS if os.path.isfile(f"{workspace.top}{name}/pyvenv.cfg"))
    if venv := next(venvs, None):
        facts["venv"] = f"The project's Python is {venv}/bin/python."
    if scripts := _npm_scripts(workspace):
        facts["scripts"] = f"Scripts in package.json: {listed(scripts, 12)}."
    if top := workspace.top_out_of_reach():
        facts["git"] = (
            f"The root is a subfolder of the repository {top}. The rest, and git, are out of "
            f"reach unless the user runs `agent -C {top}`."
        )
    elif repository := Repository.around(workspace.root):
        branch, operation = repository.branch(), repository.operation()
        where = f"on branch {branch}" if branch else "with HEAD detached"
        facts["git"] = f"Git: {where}{f', with a {operation} in progress' if operation else ''}."
    elif "git" in told:
        facts["git"] = "There is no git repository any more."
    return facts


def _npm_scripts(workspace: Workspace) -> list[str]:
    """The short names first, which are the ones that run the others."""
    path = f"{workspace.top}package.json"
    # Only a survey tells whether a link leads to a secret, and the first request must not wait.
    if not os.path.isfile(path) or os.path.islink(path):
        return []
    try:
        package = parse_json(plain_text(workspace.locate(path).read()))
    except (ToolError, OSError, ValueError):  # hidden or broken: the model finds out if it looks
        return []
    scripts = package.get("scripts") if isinstance(package, dict) else None
    names = filter(_SCRIPT_NAME.fullmatch, scripts) if isinstance(scripts, dict) else ()
    return sorted(names, key=lambda name: (":" in name, name))
