"""A script that git's config names by a relative path runs in each new repository or worktree too.

No survey has protected it there, so the two may not come together.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from agentcli.workspace.git.repository import Repository
from agentcli.workspace.git_programs import relative_scripts_of
from agentcli.workspace.rules import Rules


def scripts_among_files(repository: Repository, rules: Rules) -> list[str]:
    """They need not exist."""
    found = repository.read_config()
    named = relative_scripts_of(repository, found.settings + found.dormant, rules)
    return sorted(each for each in map(os.path.normpath, named) if each.startswith(rules.root))


def supplies(script: str, path: str, kind: str) -> bool:
    """Whether a path of that kind is the script, or is a link that could lead to one."""
    if kind == "link":
        return f"{script}/".startswith(path + "/")
    return kind == "file" and path == script


def waiting_script(repository: Repository, rules: Rules, kind_of: Callable[[str], str]) -> str:
    """One that is really there, or a link on its way. "" if none."""
    for script in scripts_among_files(repository, rules):
        for path in (*map(str, reversed(Path(script).parents)), script):
            if path.startswith(rules.root) and supplies(script, path, kind_of(path)):
                return path
    return ""


def objection_to_scripts(
    repository: Repository, rules: Rules, kind_of: Callable[[str], str]
) -> str:
    name = waiting_script(repository, rules, kind_of).removeprefix(rules.root)
    return name and f"git would run {name}, which its config names, so it needs full access"
