"""The refs in a reftable, git's binary alternative to loose and packed refs."""

from __future__ import annotations

import os
import struct
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index_format import read_number

_LONGEST_NAME = 8192
_MOST_GROWTH = 256
_LEAST_COST = 64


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


class _Allowance:
    """Names are shortened and logs compressed, so a small table could take hours to read."""

    def __init__(self, table: bytes) -> None:
        self._left = _MOST_GROWTH * len(table)

    def spend(self, size: int) -> None:
        """Each record counts. Git packs those that delete a log into just under a byte each."""
        self._left -= max(size, _LEAST_COST)
        if self._left < 0:
            raise ValueError("it unpacks to too much")


class _Block(NamedTuple):
    kind: bytes
    start: int
    records: list[tuple[bytes, str | int]]
    """Each ref's name with its value. In an index, each block's last name with its start."""


def refs_in_table(data: bytes) -> dict[str, str]:
    """Each with what its loose file would hold, which is nothing for a deleted one."""
    blocks = takewhile(lambda block: block.kind == b"r", _blocks(data))
    return {os.fsdecode(name): str(value) for block in blocks for name, value in block.records}


def _blocks(data: bytes) -> Iterator[_Block]:
    """Those of the refs and of their index, found as git finds them."""
    if not data.startswith((b"REFT\1", b"REFT\2")):
        raise BadTable("not a reftable")
    padded_size = int.from_bytes(data[5:8])
    start, at = 0, 24 if data[4] == 1 else 28  # the first block includes the file's header
    footer, allowance = len(data) - at - 44, _Allowance(data)
    try:
        while at < footer and (kind := data[at : at + 1]) in (b"r", b"i"):
            end = start + int.from_bytes(data[at + 1 : at + 4])
            if not at < end <= (min(footer, start + padded_size) if padded_size else footer):
                raise ValueError("a block has the wrong size")
            records = _records(data[start:end], at - start, hash_size_of(data), allowance)
            yield _Block(kind, start, records)
            start = at = start + padded_size if padded_size and not data[end] else end
    except (IndexError, ValueError) as error:
        raise BadTable("the reftable is damaged") from error


def _records(
    block: bytes, at: int, hash_size: int, allowance: _Allowance
) -> list[tuple[bytes, str | int]]:
    """Git searches from the entry points, so each has to be a record with a whole name."""
    end = len(block) - 2 - 3 * int.from_bytes(block[-2:])
    entry_points = [int.from_bytes(block[i : i + 3]) for i in range(len(block) - 5, end - 1, -3)]
    is_an_index, at, name = block[at] == ord("i"), at + 4, b""
    records: list[tuple[bytes, str | int]] = []
    while at < end:
        if block[at] == 0 and entry_points[-1:] == [at]:
            entry_points.pop()
        name, kind, at = _read_key(block, at, name, allowance)
        number, at = read_number(block, at)
        value, at = (number, at) if is_an_index else _read_value(block, at, kind, hash_size)
        records.append((name, value))
    if entry_points or at != end or not records:
        raise ValueError("the records do not fit their block")
    return records


def _read_value(data: bytes, at: int, kind: int, hash_size: int) -> tuple[str, int]:
    if kind == 3:
        target, at = _read_text(data, at)
        return "ref: " + os.fsdecode(target), at
    size = (0, hash_size, 2 * hash_size)[kind]  # no id, one, or a tag's and its target's
    return data[at : at + min(size, hash_size)].hex(), at + size


def _has_one_reading(blocks: list[_Block], top_of_index: int) -> bool:
    """Git searches, where we read from end to end. Both have to find the same refs."""
    level = list(takewhile(lambda block: block.kind == b"r", blocks))
    names = [name for block in level for name, _ in block.records]
    if any(b"\0" in name for name in names) or any(a >= b for a, b in pairwise(names)):
        return False
    index = deque(blocks[len(level) :])
    while index:  # each of its levels lists the blocks of the one before
        below, level = [(block.records[-1][0], block.start) for block in level], []
        listed: list[tuple[bytes, str | int]] = []
        while index and len(listed) < len(below):
            level.append(index.popleft())
            listed += level[-1].records
        if not level or listed != below:
            return False
    return top_of_index == (level[0].start if level else 0)


def is_whole_table(data: bytes) -> bool:
    """Its footer repeats its header, says where its parts start, and ends in a checksum."""
    try:
        blocks = list(_blocks(data))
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
    if header[24:] not in (b"", b"sha1", b"s256") or not _has_one_reading(blocks, starts[0]):
        return False
    return all(data.startswith(kind, start) for start, kind in parts if start)


def has_readable_logs(table: bytes) -> bool:
    try:
        deque(_log_entries(table), maxlen=0)
    except (IndexError, ValueError, zlib.error):
        return False
    return True


def hash_size_of(table: bytes) -> int:
    return 32 if table[4] == 2 and table[24:28] == b"s256" else 20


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
    start, allowance = block or (24 if table[4] == 1 else 28), _Allowance(table)
    while table.startswith(b"g", start):
        allowance.spend(size := int.from_bytes(table[start + 1 : start + 4]))
        packed = table[start + 4 : start + 2 * size + 64]  # it ends somewhere in this
        stream = zlib.decompressobj()
        data = stream.decompress(packed, size + 1)
        if not stream.eof:
            raise ValueError("a block has the wrong size")
        start += 4 + len(packed) - len(stream.unused_data)
        end = len(data) - 2 - 3 * int.from_bytes(data[-2:])
        at, key = 0, b""
        while at < end:
            key, kind, at = _read_key(data, at, key, allowance)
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


def _read_key(
    data: bytes, at: int, previous: bytes, allowance: _Allowance
) -> tuple[bytes, int, int]:
    """With the kind of its value, and where that starts."""
    kept, at = read_number(data, at)
    length_and_kind, at = read_number(data, at)
    length, kind = divmod(length_and_kind, 8)
    key = previous[:kept] + data[at : at + length]
    if len(key) > _LONGEST_NAME:
        raise ValueError("a name is too long")
    allowance.spend(len(key))
    return key, kind, at + length
