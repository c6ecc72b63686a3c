"""Whether another process has a file locked, as an open database has, or git at work."""

from __future__ import annotations

import fcntl
import os
import re
import struct
import sys
from pathlib import Path

from agentcli.workspace.files import Cursor
from agentcli.workspace.rules import has_valid_head

IN_USE = "another process has it locked"
HELD_BY_GIT = "git is at work. If none is running, the user has to remove this file"
_SQLITE_COMPANION = re.compile(r"-(wal|shm|journal)$")
# A `struct flock` that asks for a write lock on the whole file, and where its type lies.
_QUESTION, _TYPE_AT = (
    (struct.pack("qqihh", 0, 0, 0, fcntl.F_WRLCK, 0), 20)
    if sys.platform == "darwin"
    else (struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0), 0)
)


def database_of(path: str) -> str:
    """For one of SQLite's companion files, the database. For any other file, itself."""
    return _SQLITE_COMPANION.sub("", path)


def is_in_use(cursor: Cursor, path: str) -> bool:
    return any(_is_locked(cursor, each) for each in {path, database_of(path)})


def is_held_by_git(path: str) -> bool:
    """Git is about to rename `NAME.lock` to `NAME`, whatever that holds by then."""
    if not os.path.lexists(path + ".lock"):
        return False
    from agentcli.workspace.git.layout import locate

    git_folders = (each for each in Path(path).parents if has_valid_head(f"{each}/"))
    return any(locate(os.path.relpath(path, each)).role != "unknown" for each in git_folders)


def _is_locked(cursor: Cursor, path: str) -> bool:
    try:
        with cursor.open(path) as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, _QUESTION)
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False  # it is no regular file, or its file system has no locks
    return bool(struct.unpack_from("h", answer, _TYPE_AT)[0] != fcntl.F_UNLCK)
