"""Which files to protect for a program or script that will run with no sandbox."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator

from agentcli.workspace.rules import Rules
from agentcli.workspace.scripts import Named

_USUAL_ENVIRONMENT = re.compile(r".*/(\.?venv|vendor|\.conda|(\.direnv|\.pixi/envs)/[^/]+)")
_NAME_OF_A_VENV = re.compile(r"(.*[-_.])?v?env([-_.\d].*)?")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_IN_EVERY_VENV = re.compile(r"(python|pypy|pip)[\d.]*")


def files_to_protect(named: Named, search_path: list[str], rules: Rules) -> Iterator[str]:
    for path in _paths_of(named, search_path):
        # A folder, as in `node .`, is the project's own code.
        if not os.path.isdir(path) and not _comes_with_an_install(named, path, rules):
            yield path


def _paths_of(named: Named, search_path: list[str]) -> Iterator[str]:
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


def _comes_with_an_install(named: Named, path: str, rules: Rules) -> bool:
    """Protecting such a program would break each install, and leave open the package it loads."""
    path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    if not path.startswith(rules.root) or _would_hide_a_system_program(named, path):
        return False
    if rules.is_in_dependencies(path):
        return True
    environment, folder = os.path.split(os.path.dirname(path))
    if folder != "bin" or not environment.startswith(rules.root):
        return False
    if _USUAL_ENVIRONMENT.fullmatch(environment, len(rules.root) - 1):
        return True
    has_a_mark = any(os.path.exists(f"{environment}/{each}") for each in _MARKS_OF_AN_ENVIRONMENT)
    name = os.path.basename(environment)
    is_yet_to_be_made = bool(_NAME_OF_A_VENV.fullmatch(name)) and not os.path.lexists(environment)
    # A mark alone is not enough, since a command could put one beside any `bin`.
    return is_yet_to_be_made or ("env" in name and has_a_mark)


def _would_hide_a_system_program(named: Named, path: str) -> bool:
    """As a new `sh` or `git` in an active venv would."""
    if named.kind != "program on PATH" or os.path.lexists(path):
        return False
    is_the_systems = shutil.which(named.name, path=os.defpath) is not None
    return is_the_systems and not _IN_EVERY_VENV.fullmatch(named.name)
