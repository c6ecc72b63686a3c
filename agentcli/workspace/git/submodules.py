"""Keeps a new repository in a submodule's folder to the address that the user has for it."""

from __future__ import annotations

from pathlib import Path

from agentcli.workspace.git.config_format import last_value, readable_part
from agentcli.workspace.git.config_rules import rule_config
from agentcli.workspace.git.files import read
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.git.rulings import Land, Rewrite


def address_for(top: Path) -> str | None:
    """What the real repository around this folder has for a submodule there."""
    if not (around := Repository.around(top.parent)):
        return None
    path = str(top.relative_to(around.top))
    keys = [
        each.key.removesuffix("path") + "url"
        for each in readable_part(read(around.top / ".gitmodules"))
        if each.key.startswith("submodule.") and each.key.endswith(".path") and each.value == path
    ]
    keys.append(f"submodule.{path}.url")  # its usual name, whatever became of `.gitmodules`
    settings = readable_part(read(around.common_folder / "config"))
    return next(filter(None, (last_value(settings, key) for key in keys)), None)


def addresses_in(config: bytes, *, is_new: bool) -> set[str | None]:
    """Those of its remotes. Of a new config, only what would land counts."""
    if is_new:
        ruling = rule_config(b"", b"", config, "new repository")
        if isinstance(ruling, Rewrite):
            config = ruling.data
        elif not isinstance(ruling, Land):
            return set()
    remotes = (each for each in readable_part(config) if each.key.startswith("remote."))
    return {each.value for each in remotes if each.key.endswith(".url")}
