"""Which files to protect for a program or script that will run with no sandbox."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator

from agentcli.workspace.rules import Rules
from agentcli.workspace.scripts import Named

_USUAL_ENVIRONMENT = re.compile(r".*/(\.?venv|vendor|\.conda|(\.direnv|\.pixi/envs)/[^/]+)")
_NAME_OF_A_VENV = re.compile(r".*venv.*|.*env(ironment)?([-_.\d].*)?")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_IN_EVERY_VENV = re.compile(r"(python|pypy|pip)[\d.]*")


def files_to_protect(
    named: Named, search_path: list[str], rules: Rules, original_folder: str = ""
) -> Iterator[str]:
    """In a linked worktree, `original_folder` is what `named.folder` is in the main one."""
    for path in _paths_of(named, search_path):
        if os.path.isdir(path):  # as in `node .`, it is the project's own code
            continue
        real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        original = original_folder and original_folder + path.removeprefix(named.folder)
        if not _comes_with_an_install(real, original, rules):
            yield path
            yield from _marks_around(real, rules)  # with one, the next command could change it
        elif _would_hide_a_system_program(named, real):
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


def _comes_with_an_install(path: str, original: str, rules: Rules) -> bool:
    """Protecting such a program would break each install, and leave open the package it loads."""
    if path.startswith(rules.root) and rules.is_in_dependencies(path):
        return True
    if not (environment := _folder_above_bin(path, rules)):
        return False
    if _USUAL_ENVIRONMENT.fullmatch(environment, len(rules.root) - 1):
        return True
    if original and _is_in_a_folder_of_scripts(original):
        return False
    is_yet_to_be_made = not os.path.lexists(f"{environment}/bin")
    if is_yet_to_be_made and _NAME_OF_A_VENV.fullmatch(os.path.basename(environment)):
        return True
    return any(map(os.path.exists, _marks_around(path, rules)))


def _is_in_a_folder_of_scripts(path: str) -> bool:
    folder = os.path.dirname(path)
    marks = (f"{os.path.dirname(folder)}/{each}" for each in _MARKS_OF_AN_ENVIRONMENT)
    return os.path.lexists(folder) and not any(map(os.path.exists, marks))


def _marks_around(path: str, rules: Rules) -> list[str]:
    """Any of these would make it the program of an environment."""
    environment = _folder_above_bin(path, rules)
    marks = _MARKS_OF_AN_ENVIRONMENT if "env" in os.path.basename(environment) else ()
    return [f"{environment}/{each}" for each in marks]


def _folder_above_bin(path: str, rules: Rules) -> str:
    """Empty unless the program is in a `bin`, and that folder lies below the root."""
    above, folder = os.path.split(os.path.dirname(path))
    return above if folder == "bin" and above.startswith(rules.root) else ""


def _would_hide_a_system_program(named: Named, path: str) -> bool:
    """As a new `sh` or `git` in an active venv would."""
    if named.kind != "program on PATH" or os.path.lexists(path):
        return False
    is_the_systems = shutil.which(named.name, path=os.defpath) is not None
    return is_the_systems and not _IN_EVERY_VENV.fullmatch(named.name)
