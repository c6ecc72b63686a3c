"""Moves out the protected paths that a command creates: no mount can cover what is not there."""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from agentcli.errors import explain
from agentcli.storage import make_private, project_folder
from agentcli.workspace import Workspace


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
