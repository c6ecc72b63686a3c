"""After a command, sees to what no mount can: protected paths that it made, and links."""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from os.path import lexists
from pathlib import Path

from agentcli.errors import explain
from agentcli.storage import make_private, project_folder, resolved
from agentcli.workspace import Workspace

Links = dict[str, tuple[str, str]]
"""For each link, its text and where that leads in the end."""


def links_to_keep(workspace: Workspace) -> Links:
    """Without one of these, what it leads to would no longer be secret or protected."""
    targets = {path: resolved(path) for path in workspace.tree.survey().links}
    return {path: (os.readlink(path), target) for path, target in targets.items() if target}


def put_back(workspace: Workspace, links: Links, warn: Callable[[str], None]) -> None:
    """The sandbox has kept each link's folder in its place."""
    for path, (text, target) in links.items():
        if resolved(path) != target:
            _allow(folder := os.path.dirname(path))
            moved = f" What was there is at {set_aside(workspace, path)}." if lexists(path) else ""
            still_leads_there = resolved(os.path.join(folder, text)) == target
            os.symlink(text if still_leads_there else target, path)
            warn(f"The link {workspace.name(path)} is back: changing it needs full access.{moved}")


def inventory(workspace: Workspace) -> list[str]:
    """A link counts with its target: a mount cannot pin it, so a command could repoint it."""
    survey = workspace.tree.survey()
    paths = (each.rstrip("/") for each in survey.protected)
    entries = [f"{each}\0{os.readlink(each) if os.path.islink(each) else ''}" for each in paths]
    return entries + survey.closed


def sweep(
    workspace: Workspace, known: list[str], until: float, warn: Callable[[str], None]
) -> None:
    """What appeared after `until` is the user's: the command had been killed by then."""
    seen = set(known)
    while new := sorted(set(inventory(workspace)) - seen):
        seen.update(new)
        for path, is_protected, _ in (entry.partition("\0") for entry in new):
            name = workspace.name(path)
            try:
                if os.lstat(path).st_ctime > until:
                    if is_protected:
                        warn(f"{name} has appeared since a command was cut short. Is it yours?")
                elif is_protected:
                    to = set_aside(workspace, path)
                    warn(f"A command created {name}, which needs full access. It is now at {to}.")
                else:
                    _allow(path)  # or it could hide anything
            except FileNotFoundError:
                continue  # it was inside something that has just been moved
            except OSError as error:
                warn(f"A command created {name}. Remove it yourself: {explain(error)}.")


def set_aside(workspace: Workspace, path: str) -> Path:
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    name = path.removeprefix(workspace.tree.top)
    target = project_folder(workspace.root) / "set-aside" / stamp / name
    make_private(target.parent)
    for folder in (os.path.dirname(path), path):
        with suppress(OSError):
            _allow(folder)
    shutil.move(path, target)
    return target


def _allow(folder: str) -> None:
    if stat.S_ISDIR(mode := os.lstat(folder).st_mode) and mode & 0o700 != 0o700:
        os.chmod(folder, stat.S_IMODE(mode) | 0o700)
