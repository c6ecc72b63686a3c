"""The tree that a commit of git's index would have."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from agentcli.workspace.git.index import staged
from agentcli.workspace.git.index_format import STAGE, Index, checksum, is_only_announced

_File = tuple[bytes, int, bytes]
"""Its path, mode and id."""


def tree_of(index: Index) -> bytes | None:
    """Its id. None if the index has what no tree holds: a conflict, or a `git add -N`."""
    entries = staged(index)
    if any(flags & STAGE for *_, flags, _ in entries):
        return None
    if any(is_only_announced(fields, index.flags_at) for _, fields in index.entries):
        return None
    # A sparse index has whole folders as entries, with a slash.
    files = [(name.rstrip(b"/"), int.from_bytes(mode), its) for name, mode, its, _, _ in entries]
    return _tree_id(files, index.hash_size)


def _tree_id(files: list[_File], hash_size: int) -> bytes:
    content = b"".join(_tree_entries(files, hash_size))
    return checksum(b"tree %d\0%b" % (len(content), content), hash_size)


def _tree_entries(files: list[_File], hash_size: int) -> Iterator[bytes]:
    """An index and a tree have the same order."""
    for (name, slash), group in groupby(files, lambda file: file[0].partition(b"/")[:2]):
        if slash:
            inside = [(path[len(name) + 1 :], mode, its) for path, mode, its in group]
            yield b"40000 %b\0%b" % (name, _tree_id(inside, hash_size))
        else:
            yield from (b"%o %b\0%b" % (mode, name, its) for _, mode, its in group)
