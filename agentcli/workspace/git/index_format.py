"""The bytes of git's index: versions 2 to 4 of gitformat-index(5), split or sparse."""

from __future__ import annotations

import hashlib
import os
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from agentcli.workspace.git.config_format import last_value, readable_part

STAT_SIZE = 40
MODE, FILE_SIZE = slice(24, 28), slice(36, 40)
# In the first byte of an entry's flags:
ASSUME_UNCHANGED, _EXTENDED, STAGE = 0x80, 0x40, 0x30
_SKIP_WORKTREE, _INTENT_TO_ADD = 0x4000, 0x2000  # in the extended flags
_LONGEST_NAME = 0xFFF
# The others are caches which hold positions in the file, or describe the work tree.
_KEPT_EXTENSIONS = (b"TREE", b"REUC", b"sdir")

Entry = tuple[bytes, bytes]
"""A name and its fields: stat data, object id and flags. A class would slow large indexes."""


class BadIndex(ValueError):
    pass


@dataclass(frozen=True)
class Index:
    version: int
    hash_size: int
    entries: Sequence[Entry]
    extensions: Mapping[bytes, bytes]

    @property
    def flags_at(self) -> int:
        return STAT_SIZE + self.hash_size


def is_skipped(fields: bytes, flags_at: int) -> bool:
    return bool(int.from_bytes(fields[flags_at + 2 :]) & _SKIP_WORKTREE)


def is_only_announced(fields: bytes, flags_at: int) -> bool:
    """By `git add -N`, which gives it the id of an empty file."""
    return bool(int.from_bytes(fields[flags_at + 2 :]) & _INTENT_TO_ADD)


def with_skipping(fields: bytes, flags_at: int, is_set: bool) -> bytes:
    """The flag lies in two more bytes, which an entry has only while it needs them."""
    more = int.from_bytes(fields[flags_at + 2 :]) & ~_SKIP_WORKTREE
    more |= _SKIP_WORKTREE if is_set else 0
    changed = bytearray(fields[: flags_at + 2])
    changed[flags_at] &= ~_EXTENDED
    if more:
        changed[flags_at] |= _EXTENDED
        changed += more.to_bytes(2)
    return bytes(changed)


def hash_size_of(config: bytes) -> int:
    object_format = last_value(readable_part(config), "extensions.objectformat")
    return 32 if object_format == "sha256" else 20


def checksum(data: bytes | memoryview, hash_size: int) -> bytes:
    return hashlib.new("sha1" if hash_size == 20 else "sha256", data).digest()


def blob_id(content: bytes, hash_size: int) -> bytes:
    return checksum(b"blob %d\0%b" % (len(content), content), hash_size)


def possible_blob_ids(content: bytes, hash_size: int) -> set[bytes]:
    """Of a file in a work tree, whose line endings git may convert."""
    return {blob_id(each, hash_size) for each in {content, content.replace(b"\r\n", b"\n")}}


def parse(data: bytes, hash_size: int, read_shared: Callable[[str], bytes] | None = None) -> Index:
    """With `read_shared`, which takes a file's name, a split index comes back whole."""
    try:
        index = _parse_file(data, hash_size)
        if read_shared and (link := index.extensions.get(b"link", b"")).strip(b"\0"):
            shared = _parse_file(read_shared(f"sharedindex.{link[:hash_size].hex()}"), hash_size)
            index = replace(index, entries=_joined(list(shared.entries), index, link[hash_size:]))
    except (LookupError, ValueError, struct.error) as error:
        raise BadIndex("the index is damaged") from error
    return index


@lru_cache(3)  # many checks read the real one, the one that was shown, and the command's
def _parse_file(data: bytes, hash_size: int) -> Index:
    signature, version, count = struct.unpack_from(">4sII", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    entries, at, name = [], 12, b""
    for _ in range(count):
        flags = at + STAT_SIZE + hash_size
        name_start = flags + (4 if data[flags] & _EXTENDED else 2)
        fields = data[at:name_start]
        if version == 4:
            dropped, name_start = read_number(data, name_start)
            at = data.index(0, name_start) + 1
            name = name[: len(name) - dropped] + data[name_start : at - 1]
            if len(name) > 2 * _LONGEST_NAME:  # names that build on each other grow without end
                raise ValueError("a name is too long")
        else:
            end = data.index(0, name_start)
            name, at = data[name_start:end], at + (end - at + 8) // 8 * 8
        entries.append((name, fields))
    extensions = {}
    while at < len(data) - hash_size:
        signature, size = struct.unpack_from(">4sI", data, at)
        extensions[signature] = data[at + 8 : at + 8 + size]
        at += 8 + size
    if at != len(data) - hash_size:
        raise ValueError("cut short")
    return Index(version, hash_size, entries, extensions)


def read_number(data: bytes, start: int) -> tuple[int, int]:
    """A number in git's encoding of seven bits to the byte, and where it ends."""
    number = -1
    for at in range(start, start + 10):
        number = (number + 1) << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return number, at + 1
    raise ValueError("a number is too long")


def _number_bytes(number: int) -> bytes:
    encoded = [number & 0x7F]
    while number := number >> 7:
        number -= 1
        encoded.append(0x80 | number & 0x7F)
    return bytes(reversed(encoded))


def _joined(shared: list[Entry], split: Index, bitmaps: bytes) -> list[Entry]:
    """The split index starts with replacements, which have no names. The rest are additions."""
    deleted: set[int] = set()
    replaced: list[int] = []
    if bitmaps:
        second = 12 + 8 * int.from_bytes(bitmaps[4:8])
        deleted = set(_set_bits(bitmaps, len(shared)))
        replaced = list(_set_bits(bitmaps[second:], len(shared)))
    for position, (_, fields) in zip(replaced, split.entries, strict=False):
        shared[position] = shared[position][0], fields
    kept = [entry for position, entry in enumerate(shared) if position not in deleted]
    by_name_and_stage = {
        (name, fields[split.flags_at] & STAGE): (name, fields)
        for name, fields in (*kept, *split.entries[len(replaced) :])
    }
    return [by_name_and_stage[key] for key in sorted(by_name_and_stage)]


def _set_bits(bitmap: bytes, limit: int) -> Iterator[int]:
    """An EWAH bitmap: a word gives a run of equal words, and how many literal words follow it."""
    words = struct.unpack_from(f">{int.from_bytes(bitmap[4:8])}Q", bitmap, 8)
    at = position = 0
    while at < len(words):
        run, literals = 64 * (words[at] >> 1 & 0xFFFFFFFF), words[at] >> 33
        if words[at] & 1:
            yield from range(position, min(position + run, limit))
        position += run
        for word in words[at + 1 : at + 1 + literals]:
            yield from (position + bit for bit in range(64) if word >> bit & 1)
            position += 64
        at += 1 + literals


def serialize(index: Index) -> bytes:
    """One whole file, which needs no shared index."""
    flags_at = index.flags_at
    is_extended = any(fields[flags_at] & _EXTENDED for _, fields in index.entries)
    version = max(index.version, 3 if is_extended else 2)
    parts, previous = [struct.pack(">4sII", b"DIRC", version, len(index.entries))], b""
    for name, fields in index.entries:
        if fields[flags_at] & 0x0F or fields[flags_at + 1] != len(name):
            flags = (fields[flags_at] & 0xF0) << 8 | min(len(name), _LONGEST_NAME)
            parts += fields[:flags_at], flags.to_bytes(2), fields[flags_at + 2 :]
        else:
            parts.append(fields)
        if version == 4:
            common = len(os.path.commonprefix([previous, name]))  # noqa: RUF071 (bytewise)
            parts += _number_bytes(len(previous) - common), name[common:], b"\0"
        else:
            parts += name, bytes(8 - (len(fields) + len(name)) % 8)
        previous = name
    for signature, content in index.extensions.items():
        if signature in _KEPT_EXTENSIONS:
            parts += signature, len(content).to_bytes(4), content
    data = b"".join(parts)
    return data + checksum(data, index.hash_size)
