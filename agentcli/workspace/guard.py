"""After a command, sees to what no mount can: protected paths that it made, and links."""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from agentcli.errors import explain
from agentcli.events import Json
from agentcli.storage import make_private, project_folder, resolved
from agentcli.workspace import Workspace
from agentcli.workspace.tree import Survey


def take_stock(workspace: Workspace) -> Json:
    """Before a command: all that `sweep` will need, even after a crash."""
    survey = workspace.tree.survey()
    protection = workspace.protection(survey)
    absent = [each for each in protection.targets if not os.path.exists(each)]
    return {"protected": _inventory(survey, []), "links": protection.links, "absent": absent}


def _inventory(survey: Survey, absent: list[str]) -> list[str]:
    """A link counts with its target: a mount cannot pin it, so a command could repoint it."""
    paths = [*(each.rstrip("/") for each in survey.protected), *_supplied(absent)]
    entries = [f"{each}\0{os.readlink(each) if os.path.islink(each) else ''}" for each in paths]
    return entries + survey.closed


def _supplied(absent: list[str]) -> Iterator[str]:
    """What now stands where a protected link led to nothing: a file, or a link on the way."""
    for path in absent:
        links = (str(each) for each in reversed(Path(path).parents) if os.path.islink(each))
        if os.path.lexists(first := next(links, path)):
            yield first


def sweep(workspace: Workspace, stock: Json, until: float, warn: Callable[[str], None]) -> None:
    """What appeared after `until` is the user's: the command had been killed by then."""
    seen, absent = set(stock["protected"]), stock.get("absent", [])
    while new := sorted(set(_inventory(workspace.tree.survey(), absent)) - seen):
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
    for path, text in stock.get("links", {}).items():
        try:
            if said := _put_back(workspace, path, text, until):
                warn(said)
        except OSError as error:
            warn(f"The link {workspace.name(path)} to {text} has gone: {explain(error)}.")


def _put_back(workspace: Workspace, path: str, text: str, until: float) -> str | None:
    """Without this link, what it leads to would no longer be secret or protected."""
    is_intact = os.path.islink(path) and os.readlink(path) == text
    is_taken, folder = os.path.lexists(path), os.path.dirname(path)
    if is_intact or resolved(folder) != folder or (is_taken and os.lstat(path).st_ctime > until):
        return None
    _allow(folder)
    moved = f" What was there is at {set_aside(workspace, path)}." if is_taken else ""
    os.symlink(text, path)
    return f"The link {workspace.name(path)} is back: changing it needs full access.{moved}"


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
