"""Git's objects: whether a loose one holds what its name promises, and rare look-ups."""

from __future__ import annotations

import hashlib
import re
import struct
import zlib
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from dulwich.object_format import ObjectFormat
    from dulwich.object_store import DiskObjectStore

_PIECE = 1 << 14  # expands to 16 MB at the most
_MOST_COMMITS = 5000


def loose_object_matches(object_id: str, file: BinaryIO) -> bool:
    digest = hashlib.new("sha1" if len(object_id) == 40 else "sha256")
    stream = zlib.decompressobj()
    try:
        while piece := file.read(_PIECE):
            digest.update(stream.decompress(piece))
            if stream.unused_data:
                return False
    except zlib.error:
        return False
    return stream.eof and digest.hexdigest() == object_id


def lfs_object_matches(object_id: str, file: BinaryIO) -> bool:
    digest = hashlib.sha256()
    while piece := file.read(1 << 20):
        digest.update(piece)
    return digest.hexdigest() == object_id


def names_in_tree(folder: Path, tree_id: bytes) -> list[bytes]:
    """At any depth. Nothing if the tree is missing, as it may be in a partial clone."""
    from dulwich.object_store import iter_tree_contents
    from dulwich.objects import ObjectID

    try:
        with closing(_store(folder, len(tree_id))) as store:
            entries = iter_tree_contents(store, ObjectID(tree_id.hex().encode()))
            return [entry.path for entry in entries if entry.path]
    except _signs_of_damage():
        return []


def shares_a_commit(own: Path, lender: Path, tips: Iterable[bytes], hash_size: int) -> bool:
    """Whether `lender` holds one of these commits, or a near ancestor that `own` names."""
    waiting = deque(tips)
    seen: set[bytes] = set()
    with closing(_store(own, hash_size)) as ours, closing(_store(lender, hash_size)) as theirs:
        while waiting and len(seen) < _MOST_COMMITS:
            if (commit_id := waiting.popleft()) in seen:
                continue
            seen.add(commit_id)
            if _commit(theirs, commit_id):
                return True
            waiting += re.findall(rb"(?m)^parent ([0-9a-f]+)$", _commit(ours, commit_id))
    return False


def _commit(store: DiskObjectStore, commit_id: bytes) -> bytes:
    from dulwich.objects import Commit, ObjectID

    try:
        kind, content = store.get_raw(ObjectID(commit_id))
    except _signs_of_damage():
        return b""
    return content if kind == Commit.type_num else b""


def _store(folder: Path, hash_size: int) -> DiskObjectStore:
    from dulwich.object_store import DiskObjectStore

    return DiskObjectStore(folder, object_format=_format(hash_size))


def _format(hash_size: int) -> ObjectFormat:
    from dulwich.object_format import SHA1, SHA256

    return SHA1 if hash_size == 20 else SHA256


def _signs_of_damage() -> tuple[type[Exception], ...]:
    """dulwich's errors for missing or malformed data have no common base."""
    from dulwich.errors import ApplyDeltaError, ChecksumMismatch, FileFormatException
    from dulwich.pack import UnresolvedDeltas

    own = (ApplyDeltaError, ChecksumMismatch, FileFormatException, UnresolvedDeltas)
    general = (AssertionError, EOFError, LookupError, OSError, OverflowError, RecursionError)
    return (*own, *general, TypeError, ValueError, struct.error, zlib.error)
