"""What git's index notes of each file, so that git need not read one that has not changed."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

from agentcli.text import LARGEST_EDITABLE
from agentcli.workspace.files import Cursor, Status, stamp_of
from agentcli.workspace.git.index_format import MODE, STAT_SIZE, Entry, Index, blob_id
from agentcli.workspace.git.state_rules import is_in_work_tree

_DEVICE = slice(16, 20)  # git does not compare it
_LINK = 0o120000


def refreshed(
    index: Index, names: Collection[bytes], top: str, is_secret: Callable[[str], bool]
) -> Index | None:
    """As `git status` would leave these entries. None if that changes nothing.

    A command wrote the index, so only a file's content can show that it matches its entry.
    A secret's entry stays, or it would tell the next command that a guess at the content was right.
    """
    entries, is_changed = list(index.entries), False
    with Cursor() as live:
        for at, (name, fields) in enumerate(entries):
            if name in names and is_in_work_tree(name):
                with suppress(OSError):
                    noted = _new_stat_data(index, (name, fields), top, live)
                    if noted and not is_secret(top + os.fsdecode(name)):
                        entries[at], is_changed = (name, noted + fields[STAT_SIZE:]), True
    return replace(index, entries=entries) if is_changed else None


def _new_stat_data(index: Index, entry: Entry, top: str, live: Cursor) -> bytes | None:
    name, fields = entry
    has_flags = fields[index.flags_at] & 0xF0  # as in a conflict, or when git is to overlook it
    if has_flags or not (status := live.status(path := top + os.fsdecode(name))):
        return None
    if (noted := _stat_data(status, fields)) == fields[:STAT_SIZE]:
        return None
    is_a_link = int.from_bytes(fields[MODE]) == _LINK
    content = os.fsencode(live.read_link(path)) if is_a_link else live.read(path, LARGEST_EDITABLE)
    is_the_same = blob_id(content, index.hash_size) == fields[STAT_SIZE : index.flags_at]
    afterwards = live.status(path)
    return (
        noted if is_the_same and afterwards and stamp_of(afterwards) == stamp_of(status) else None
    )


def _stat_data(status: Status, fields: bytes) -> bytes:
    def packed(*numbers: int) -> bytes:
        return struct.pack(f">{len(numbers)}I", *(each & 0xFFFFFFFF for each in numbers))

    times = packed(*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))
    rest = packed(status.st_uid, status.st_gid, status.st_size)
    return times + fields[_DEVICE] + packed(status.st_ino) + fields[MODE] + rest
