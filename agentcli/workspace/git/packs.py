"""Checks a pack and its index, as gitformat-pack(5) has them, without holding the pack in memory.

dulwich's own indexer inflates each object whole, and a blob can be larger than the memory.
"""

from __future__ import annotations

import hashlib
import io
import os
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import BinaryIO

from agentcli.threads import stop_if_abandoned
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.git.index_format import read_number

_KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
_DELTA_BY_OFFSET, _DELTA_BY_NAME = 6, 7
_HEAD = 12
_INDEX_SIGNATURE = b"\xfftOc"
_PIECE = 1 << 12  # expands to 4 MB at the most


def is_whole(pack: BinaryIO, hash_size: int) -> bool:
    left = pack.seek(0, os.SEEK_END) - hash_size
    pack.seek(0)
    digest = hashlib.new(_algorithm(hash_size), signature := pack.read(4))
    left -= 4
    while left > 0 and (piece := pack.read(min(left, 1 << 20))):
        digest.update(piece)
        left -= len(piece)
    return signature == b"PACK" and digest.digest() == pack.read()


def index_matches(index: BinaryIO, pack: BinaryIO, hash_size: int) -> bool:
    """Git believes the names in a pack's index, so this one is made anew and compared."""
    from dulwich.errors import ApplyDeltaError
    from dulwich.pack import write_pack_index_v2

    if not is_whole(pack, hash_size):
        return False
    pack.seek(-hash_size, os.SEEK_END)
    checksum, expected = pack.read(), io.BytesIO()
    is_of_version_1 = index.read(4) != _INDEX_SIGNATURE  # as with `pack.indexVersion=1`
    index.seek(0)
    try:
        entries = _Indexer(pack, hash_size).entries()
        if is_of_version_1:
            expected.write(_index_of_version_1(entries, checksum))
        else:
            write_pack_index_v2(expected, entries, checksum)
    except (ApplyDeltaError, LookupError, ValueError, struct.error, zlib.error):
        return False
    return index.read(expected.tell() + 1) == expected.getvalue()


def _index_of_version_1(entries: list[tuple[bytes, int, int]], checksum: bytes) -> bytes:
    """dulwich writes this one for SHA-1 alone."""
    counts = Counter(name[0] for name, _, _ in entries)
    data = struct.pack(">256I", *accumulate(counts[first] for first in range(256)))
    data += b"".join(struct.pack(">I", offset) + name for name, offset, _ in entries) + checksum
    return data + hashlib.new(_algorithm(len(checksum)), data).digest()


def _algorithm(hash_size: int) -> str:
    return "sha1" if hash_size == 20 else "sha256"


class _Indexer:
    """Objects go by their offset. Only a delta and what it builds on are ever read whole."""

    def __init__(self, pack: BinaryIO, hash_size: int) -> None:
        self._pack, self._hash_size = pack, hash_size
        self._names: dict[int, bytes] = {}
        self._checksums: dict[int, int] = {}
        self._deltas_on: dict[int | bytes, list[int]] = defaultdict(list)
        self._crc = 0

    def entries(self) -> list[tuple[bytes, int, int]]:
        self._pack.seek(_HEAD - 4)
        for _ in range(struct.unpack(">I", self._pack.read(4))[0]):
            self._note_next_object()
        for offset in list(self._names):
            self._name_deltas_on(offset)
        if self._deltas_on:
            raise ValueError("a delta builds on nothing in the pack")
        return sorted((name, at, self._checksums[at]) for at, name in self._names.items())

    def _note_next_object(self) -> None:
        offset = self._pack.tell()
        kind, size, base = self._read_head()
        digest = hashlib.new(_algorithm(self._hash_size), b"%b %d\0" % (kind, size))
        for piece in self._inflated(size):
            digest.update(piece)
        self._checksums[offset] = self._crc
        if base is None:
            self._names[offset] = digest.digest()
        else:
            self._deltas_on[base].append(offset)

    def _name_deltas_on(self, first: int) -> None:
        from dulwich.pack import apply_delta

        if not (deltas := self._take_deltas_on(first)):
            return
        kind, content = self._read_whole(first)
        waiting = [(offset, content) for offset in deltas]
        while waiting:
            offset, base = waiting.pop()
            delta = self._read_whole(offset)[1]
            _, after_base_size = read_size(delta, 0)
            _check_size(read_size(delta, after_base_size)[0])
            content = b"".join(apply_delta(base, delta))
            digest = hashlib.new(_algorithm(self._hash_size), b"%b %d\0" % (kind, len(content)))
            digest.update(content)
            self._names[offset] = digest.digest()
            waiting += [(each, content) for each in self._take_deltas_on(offset)]

    def _take_deltas_on(self, offset: int) -> list[int]:
        return self._deltas_on.pop(offset, []) + self._deltas_on.pop(self._names[offset], [])

    def _read_whole(self, offset: int) -> tuple[bytes, bytes]:
        self._pack.seek(offset)
        kind, size, _ = self._read_head()
        _check_size(size)
        return kind, b"".join(self._inflated(size))

    def _read_head(self) -> tuple[bytes, int, int | bytes | None]:
        offset, head = self._pack.tell(), self._pack.read(64)
        kind, size, base, length = read_head(head, offset, self._hash_size)
        self._pack.seek(offset + length)
        self._crc = zlib.crc32(head[:length])
        return kind, size, base

    def _inflated(self, size: int) -> Iterator[bytes]:
        """Leaves the pack at the next object."""
        stream = zlib.decompressobj()
        while not stream.eof and size >= 0 and (packed := self._pack.read(_PIECE)):
            stop_if_abandoned()
            yield (piece := stream.decompress(packed))
            size -= len(piece)
            self._crc = zlib.crc32(packed[: len(packed) - len(stream.unused_data)], self._crc)
        if size or not stream.eof:
            raise ValueError("an object is not of the size that it gives")
        self._pack.seek(-len(stream.unused_data), os.SEEK_CUR)


def read_head(
    head: bytes, offset: int, hash_size: int
) -> tuple[bytes, int, int | bytes | None, int]:
    """The kind, the size, the offset or the name of what a delta builds on, and the head's end."""
    number, size, end = head[0] >> 4 & 7, head[0] & 15, 1
    if head[0] & 0x80:
        rest, end = read_size(head, 1)
        size |= rest << 4
    if number == _DELTA_BY_OFFSET:
        distance, end = read_number(head, end)
        return b"", size, offset - distance, end
    if number == _DELTA_BY_NAME:
        return b"", size, head[end : end + hash_size], end + hash_size
    return _KINDS[number], size, None, end


def read_size(data: bytes, start: int) -> tuple[int, int]:
    """Seven bits to the byte, the lowest first. Gives the size, and where it ends."""
    size = 0
    for count in range(10):
        size |= (data[start + count] & 0x7F) << 7 * count
        if data[start + count] < 0x80:
            return size, start + count + 1
    raise ValueError("a size is too long")


def _check_size(size: int) -> None:
    if size > LARGE:  # which is git's own limit too
        raise ValueError("too large for a delta")
