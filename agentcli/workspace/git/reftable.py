"""The refs in a reftable, git's binary alternative to loose and packed refs."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index_format import read_number

_LONGEST_NAME = 8192


class BadTable(ValueError):
    pass


def refs_in_table(data: bytes) -> dict[str, str]:
    """Each with what its loose file would hold, which is nothing for a deleted one."""
    if not data.startswith((b"REFT\1", b"REFT\2")):
        raise BadTable("not a reftable")
    hash_size = 32 if data[4] == 2 and data[24:28] == b"s256" else 20
    refs: dict[str, str] = {}
    block, at = 0, 24 if data[4] == 1 else 28  # the first block includes the file's header
    try:
        while data[at] == ord("r"):
            end = block + int.from_bytes(data[at + 1 : at + 4])
            restarts = int.from_bytes(data[end - 2 : end])
            if end <= at:
                raise ValueError("a block is too short")
            refs |= _refs_in_block(data[at + 4 : end - 2 - 3 * restarts], hash_size)
            while data[end] == 0:
                end += 1
            block = at = end
    except (IndexError, ValueError) as error:
        raise BadTable("the reftable is damaged") from error
    return refs


def _refs_in_block(data: bytes, hash_size: int) -> dict[str, str]:
    refs, at, name = {}, 0, b""
    while at < len(data):
        kept, at = read_number(data, at)
        length_and_kind, at = read_number(data, at)
        length, kind = divmod(length_and_kind, 8)
        name = name[:kept] + data[at : at + length]
        if len(name) > _LONGEST_NAME:
            raise ValueError("a name is too long")
        _, at = read_number(data, at + length)
        if kind == 3:
            size, at = read_number(data, at)
            value = "ref: " + os.fsdecode(data[at : at + size])
        else:
            size = kind * hash_size  # no id, one, or a tag's and its target's
            value = data[at : at + min(size, hash_size)].hex()
        refs[os.fsdecode(name)] = value
        at += size
    return refs


def refs_in_folder(git_folder: Path) -> dict[str, str]:
    return refs_in_stack(lambda name: read(git_folder / "reftable" / name, LARGE))


def refs_in_stack(read_file: Callable[[str], bytes]) -> dict[str, str]:
    """`read_file` takes the name of one in the folder `reftable`."""
    refs: dict[str, str] = {}
    for name in read_file("tables.list").replace(b"\0", b"").split():
        try:
            refs |= refs_in_table(read_file(os.fsdecode(name)))
        except BadTable:
            return {}  # git, too, can read no ref then
    return refs
