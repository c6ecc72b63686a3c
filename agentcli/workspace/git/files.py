"""Reading the small files in a git folder."""

from __future__ import annotations

import os
from pathlib import Path

from agentcli.storage import read_regular, resolved

SMALL = 1 << 20
LARGE = 1 << 29


def read(path: Path, limit: int = SMALL) -> bytes:
    """Most of git's files are optional, so one that cannot be read counts as empty."""
    try:
        return read_regular(path, limit, follow=True)
    except OSError:
        return b""


def read_line(path: Path) -> str:
    return os.fsdecode(read(path)).partition("\n")[0].strip()


def pointed_to(file: Path) -> Path | None:
    """Where a `.git`, `gitdir` or `commondir` file leads."""
    target = read_line(file).removeprefix("gitdir:").strip()
    real = target and "\0" not in target and resolved(file.parent / target)
    return Path(real) if real else None
