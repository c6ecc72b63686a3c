"""Reading the small files in a git folder."""

from __future__ import annotations

import os
from pathlib import Path

from agentcli.storage import open_regular, read_regular, resolved

SMALL = 1 << 20
LARGEST_CONFIG = 1 << 23
LARGE = 1 << 29
_LONGEST_LINE = 8192


def read(path: Path, limit: int = LARGEST_CONFIG) -> bytes:
    """Most of git's files are optional, so one that cannot be read counts as empty."""
    try:
        return read_regular(path, limit, follow=True)
    except OSError:
        return b""


def read_start(path: Path) -> bytes:
    """Git judges a `HEAD` or a pointer by how it starts, however long it is."""
    try:
        with open_regular(path, follow=True) as file:
            return file.read(_LONGEST_LINE)
    except OSError:
        return b""


def read_line(path: Path) -> str:
    return os.fsdecode(read_start(path)).partition("\n")[0].strip()


def pointed_to(file: Path) -> Path | None:
    """Where a `.git`, `gitdir` or `commondir` file leads."""
    target = read_line(file).removeprefix("gitdir:").strip()
    real = target and "\0" not in target and resolved(file.parent / target)
    return Path(real) if real else None
