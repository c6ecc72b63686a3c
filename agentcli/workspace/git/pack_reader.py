"""Finds an object in one pack, and builds it from its deltas. Damage raises an error."""

from __future__ import annotations

import mmap
import struct
import zlib
from collections.abc import Iterator, Mapping

from agentcli.workspace.git.packs import read_head, read_size

_LONGEST_CHAIN = 4095  # git's own limit
_MOST_BYTES_KEPT = 32_000_000
_MOST_OBJECTS_LISTED = 1_000_000
_INDEX_START = b"\xfftOc\0\0\0\2"

Content = bytes | mmap.mmap
Object = tuple[bytes, bytes]
"""Its kind, such as `b"tree"`, and its content."""


class Pack:
    """As gitformat-pack(5) has it."""

    def __init__(self, index: Content, data: Content, hash_size: int) -> None:
        self._index, self._data, self._hash_size = index, data, hash_size
        # The first version of the index has no header, and each offset just before its id.
        self._is_old = index[:8] != _INDEX_START
        self._counts = (0, *struct.unpack_from(">256I", index, 0 if self._is_old else 8))
        """For each first byte, how many ids begin with a lower one."""
        self._ids = 256 * 4 + (4 if self._is_old else 8)
        self._offsets = self._ids + self._counts[-1] * (hash_size + 4)
        self._kept: dict[int, Object] = {}
        self._bytes_kept = 0

    def offset_of(self, object_id: bytes) -> int:
        """Zero if it is not in this pack."""
        first, size = object_id[0], self._hash_size + 4 * self._is_old
        start, end = (self._ids + each * size for each in self._counts[first : first + 2])
        if (at := self._index.find(object_id, start, end)) < 0:
            return 0
        if self._is_old:
            return int.from_bytes(self._index[at - 4 : at])
        number = (at - self._ids) // size
        (offset,) = struct.unpack_from(">I", self._index, self._offsets + 4 * number)
        if offset >> 31:  # the number of an offset that needs eight bytes
            at = self._offsets + 4 * self._counts[-1] + 8 * (offset & 0x7FFFFFFF)
            (offset,) = struct.unpack_from(">Q", self._index, at)
        return int(offset)

    def commits(self) -> Iterator[bytes | None]:
        """In the pack's order, in which one is quick to read after the other."""
        size, ids = self._hash_size + 4 * self._is_old, {}
        for number in range(self._counts[-1] if self._counts[-1] <= _MOST_OBJECTS_LISTED else 0):
            at = self._ids + number * size
            object_id = self._index[at : at + self._hash_size]
            ids[self.offset_of(object_id)] = object_id
            yield None
        kinds: dict[int, bytes] = {}
        for offset in sorted(ids):
            kinds[offset] = self._kind_at(offset, kinds)
            yield ids[offset] if kinds[offset] == b"commit" else None

    def _kind_at(self, offset: int, known: Mapping[int, bytes]) -> bytes:
        for _ in range(_LONGEST_CHAIN):
            if offset in known:
                return known[offset]
            kind, _, base, _ = read_head(self._data[offset : offset + 64], offset, self._hash_size)
            if base is None:
                return kind
            offset = base if isinstance(base, int) else self.offset_of(base)
        raise ValueError("deltas build on each other in a circle")

    def read(self, offset: int, largest: int) -> Object:
        deltas: dict[int, tuple[int, int]] = {}
        """Each one's start and size, by offset. All inflated, they could fill the memory."""
        while offset not in self._kept:
            kind, size, base, length = read_head(
                self._data[offset : offset + 64], offset, self._hash_size
            )
            if base is None:
                self._keep(offset, (kind, self._inflated(offset + length, size, largest)))
            elif offset in deltas or len(deltas) > _LONGEST_CHAIN:
                raise ValueError("deltas build on each other in a circle")
            else:
                deltas[offset] = offset + length, size
                offset = base if isinstance(base, int) else self.offset_of(base)
        kind, content = self._kept[offset]
        for offset, (start, size) in reversed(deltas.items()):
            content = _with_delta(content, self._inflated(start, size, largest), largest)
            self._keep(offset, (kind, content))
        return kind, content

    def _inflated(self, start: int, size: int, largest: int) -> bytes:
        if size > largest:
            raise ValueError("too large")
        packed = self._data[start : start + size + size // 8 + 64]  # what does not shrink, grows
        return zlib.decompressobj().decompress(packed, size + 1)

    def _keep(self, offset: int, found: Object) -> None:
        """The next version of a tree is most often a delta on this one."""
        self._bytes_kept += len(found[1]) + 200
        if self._bytes_kept > _MOST_BYTES_KEPT:
            self._kept, self._bytes_kept = {}, 0
        self._kept[offset] = found


def _with_delta(base: bytes, delta: bytes, largest: int) -> bytes:
    """Each instruction adds some bytes of its own, or copies a part of the base."""
    _, at = read_size(delta, 0)
    size, at = read_size(delta, at)
    result = bytearray()
    while at < len(delta) and len(result) <= size <= largest:
        instruction, at = delta[at], at + 1
        if instruction < 0x80:
            result += delta[at : at + instruction]
            at += instruction
            continue
        numbers = 0  # four bytes of the start and three of the length, less those that are zero
        for byte in range(7):
            if instruction >> byte & 1:
                numbers |= delta[at] << 8 * byte
                at += 1
        start, length = numbers & 0xFFFFFFFF, numbers >> 32 or 0x10000
        result += base[start : start + length]
    if len(result) != size:
        raise ValueError("a delta is too large, or not of the size that it gives")
    return bytes(result)
