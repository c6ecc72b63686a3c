"""Spells absolute paths as the lines of git's ignore and attributes files."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from agentcli.workspace.git.repository import Repository, nearest_top


def ignore_line(path: str) -> bytes:
    return os.fsencode(_pattern_for(path, nearest_top(Path(path).parent)) + "\n")


def binary_lines(paths: Sequence[str], own: Repository | None) -> dict[Path | None, list[bytes]]:
    """By git folder, or another repository's `/src/` would be the project's too.

    The project's own come under None, for all repositories: a command may clone it anywhere.
    """
    by_top = defaultdict(list)
    for path in paths:
        if top := nearest_top(Path(path).parent):  # otherwise no history holds it
            by_top[top].append(_binary_line(path, top))
    lines: dict[Path | None, list[bytes]] = defaultdict(list)
    for top, its_lines in by_top.items():
        other = Repository.at(top)
        if other and own and other.common_folder == own.common_folder:
            other = None
        lines[other.git_folder if other else None] += its_lines
    return lines


def _binary_line(path: str, top: Path) -> bytes:
    """Here a blank ends the pattern, a quote may enclose it, and a folder covers nothing."""
    pattern = re.sub(r'\\ |[\t"]', "?", _pattern_for(path, top))
    return os.fsencode(f"{pattern}{'/**' * path.endswith('/')} -diff\n")


def _pattern_for(path: str, top: Path | None) -> str:
    """Outside any repository it goes by name alone, since `git init` may yet run anywhere."""
    return literal(f"/{Path(path).relative_to(top)}" if top else Path(path).name)


def literal(name: str) -> str:
    escaped = re.sub(r"[\\*?\[ !#]", r"\\\g<0>", name)
    return re.sub(r"[\r\n]", "?", escaped)
