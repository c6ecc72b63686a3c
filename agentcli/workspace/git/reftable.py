"""The refs in a reftable, git's binary alternative to loose and packed refs."""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index_format import read_number

_LONGEST_NAME = 8192


class BadTable(ValueError):
    pass


class _LogEntry(NamedTuple):
    """All is empty in one that has been deleted."""

    old: bytes = b""
    new: bytes = b""
    time: int = 0
    message: bytes = b""

    def __str__(self) -> str:
        message = os.fsdecode(self.message).strip()
        return f"{self.old.hex()} {self.new.hex()} <> {self.time} {message}"


def refs_in_table(data: bytes) -> dict[str, str]:
    """Each with what its loose file would hold, which is nothing for a deleted one."""
    if not data.startswith((b"REFT\1", b"REFT\2")):
        raise BadTable("not a reftable")
    hash_size = hash_size_of(data)
    refs: dict[str, str] = {}
    block, at = 0, 24 if data[4] == 1 else 28  # the first block includes the file's header
    try:
        while data[at] == ord("r"):
            end = block + int.from_bytes(data[at + 1 : at + 4])
            restarts = int.from_bytes(data[end - 2 : end])
            if end <= at:
                raise ValueError("a block is too short")
            records_end = end - 2 - 3 * restarts
            listed = (data[each : each + 3] for each in range(records_end, end - 2, 3))
            entry_points = {block + int.from_bytes(each) - at - 4 for each in listed}
            refs |= _refs_in_block(data[at + 4 : records_end], entry_points, hash_size)
            while data[end] == 0:
                end += 1
            block = at = end
    except (IndexError, ValueError) as error:
        raise BadTable("the reftable is damaged") from error
    return refs


def is_whole_table(data: bytes) -> bool:
    """Its footer repeats its header, says where its parts start, and ends in a checksum."""
    try:
        refs_in_table(data)
    except BadTable:
        return False
    header = data[: 24 if data[4] == 1 else 28]
    footer = data[-len(header) - 44 : -4]
    if len(data) < 2 * len(header) + 44 or not footer.startswith(header):
        return False
    if zlib.crc32(footer).to_bytes(4) != data[-4:]:
        return False
    starts = list(struct.unpack(">5Q", footer[-40:]))
    starts[1] >>= 5  # it shares its number with a length
    parts = zip(starts, (b"i", b"o", b"i", b"g", b"i"), strict=True)
    is_known = header[24:] in (b"", b"sha1", b"s256")
    return is_known and all(data.startswith(kind, start) for start, kind in parts if start)


def hash_size_of(table: bytes) -> int:
    return 32 if table[4] == 2 and table[24:28] == b"s256" else 20


def _refs_in_block(data: bytes, entry_points: set[int], hash_size: int) -> dict[str, str]:
    """Git searches from the entry points, so each has to be a record with a whole name."""
    refs, at, name = {}, 0, b""
    while at < len(data):
        if data[at] == 0:
            entry_points.discard(at)
        name, kind, at = _read_key(data, at, name)
        _, at = read_number(data, at)
        if kind == 3:
            size, at = read_number(data, at)
            value = "ref: " + os.fsdecode(data[at : at + size])
        else:
            size = kind * hash_size  # no id, one, or a tag's and its target's
            value = data[at : at + min(size, hash_size)].hex()
        refs[os.fsdecode(name)] = value
        at += size
    if entry_points:
        raise ValueError("an entry point leads to no record")
    return refs


def refs_in_folder(git_folder: Path) -> dict[str, str]:
    return refs_in_stack(lambda name: read(git_folder / "reftable" / name, LARGE))


def refs_in_stack(read_file: Callable[[str], bytes]) -> dict[str, str]:
    """`read_file` takes the name of one in the folder `reftable`."""
    refs: dict[str, str] = {}
    for table in _tables_in_stack(read_file):
        try:
            refs |= refs_in_table(read_file(table))
        except BadTable:
            return {}  # git, too, can read no ref then
    return refs


def _tables_in_stack(read_file: Callable[[str], bytes]) -> list[str]:
    """Their names, oldest first."""
    return list(map(os.fsdecode, read_file("tables.list").replace(b"\0", b"").split()))


def logged_in_stack(read_file: Callable[[str], bytes]) -> set[bytes]:
    """The ids that the refs have had, by their logs."""
    return {each.new for each in _logs_in_stack(read_file).values() if any(each.new)}


def log_of_head(read_file: Callable[[str], bytes]) -> str:
    """As the file `logs/HEAD` would have it, less the authors and time zones."""
    entries = _logs_in_stack(read_file)
    oldest_first = sorted((key for key in entries if key.startswith(b"HEAD\0")), reverse=True)
    moves = (entry for key in oldest_first if any((entry := entries[key]).old + entry.new))
    return "\n".join(map(str, moves))


def _logs_in_stack(read_file: Callable[[str], bytes]) -> dict[bytes, _LogEntry]:
    """Of a damaged table, the entries that can be read."""
    entries: dict[bytes, _LogEntry] = {}
    for table in _tables_in_stack(read_file):
        with suppress(IndexError, ValueError, zlib.error):
            entries.update(_log_entries(read_file(table)))
    return entries


def _log_entries(table: bytes) -> Iterator[tuple[bytes, _LogEntry]]:
    """Each with its key: the ref's name, and a number that counts down."""
    hash_size, block = hash_size_of(table), int.from_bytes(table[-20:-12])
    rest = table[block or (24 if table[4] == 1 else 28) :]
    while rest.startswith(b"g"):
        stream = zlib.decompressobj()
        data = stream.decompress(rest[4:], 1 << 24)
        rest, end = stream.unused_data, len(data) - 2 - 3 * int.from_bytes(data[-2:])
        at, key = 0, b""
        while at < end:
            key, kind, at = _read_key(data, at, key)
            entry, at = _read_log_entry(data, at, hash_size) if kind else (_LogEntry(), at)
            yield key, entry


def _read_log_entry(data: bytes, at: int, hash_size: int) -> tuple[_LogEntry, int]:
    old, new = data[at : at + hash_size], data[at + hash_size : at + 2 * hash_size]
    _name, at = _read_text(data, at + 2 * hash_size)
    _email, at = _read_text(data, at)
    time, at = read_number(data, at)
    message, at = _read_text(data, at + 2)  # after the time's zone
    return _LogEntry(old, new, time, message), at


def _read_text(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = read_number(data, at)
    return data[at : at + size], at + size


def _read_key(data: bytes, at: int, previous: bytes) -> tuple[bytes, int, int]:
    """With the kind of its value, and where that starts."""
    kept, at = read_number(data, at)
    length_and_kind, at = read_number(data, at)
    length, kind = divmod(length_and_kind, 8)
    key = previous[:kept] + data[at : at + length]
    if len(key) > _LONGEST_NAME:
        raise ValueError("a name is too long")
    return key, kind, at + length
