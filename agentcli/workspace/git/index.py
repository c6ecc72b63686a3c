"""Marks in a draft's index, by which git overlooks that tracked secrets look like stand-ins."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from agentcli.workspace.git.index_format import (
    ASSUME_UNCHANGED,
    MODE,
    STAT_SIZE,
    BadIndex,
    Index,
    is_skipped,
    parse,
    possible_blob_ids,
    serialize,
    with_skipping,
)
from agentcli.workspace.git.repository import Repository

_SUBMODULE = 0o160000


def index_names(repository: Repository, paths: Sequence[str]) -> set[bytes]:
    """Absolute paths as the index spells them. A folder's ends in a slash."""
    top = os.path.join(repository.top, "")
    return {os.fsencode(path.removeprefix(top)) for path in paths if path.startswith(top)}


def assuming_unchanged(
    repository: Repository, paths: Sequence[str], skipped: Sequence[str] = ()
) -> bytes:
    """A copy of the index with which git does not look at these files and folders.

    Those that are `skipped` it does not write either, as `git stash` would with the real content.
    """
    index = repository.index()
    index = _skipping(index, _covered(index, index_names(repository, skipped)), True)
    return serialize(_marked(index, _covered(index, index_names(repository, paths)), True))


def without_marks(index: Index, assumed: Collection[bytes], original: Index | None) -> Index:
    """Takes our marks off again. One that the user had set, in `original`, stays."""
    ours = _covered(index, assumed)
    if original:
        flags_at = original.flags_at
        ours -= {name for name, fields in original.entries if fields[flags_at] & ASSUME_UNCHANGED}
        ours |= _renamed(index, original, _covered(original, assumed))
    return _marked(index, ours, False)


def without_skips(index: Index, shown: Index, original: Index) -> Index:
    """Takes off those that `shown` had and `original` did not."""
    ours = _skipped_in(shown) - _skipped_in(original)
    return _skipping(index, ours | _renamed(index, original, ours), False)


def _renamed(index: Index, original: Index, names: Collection[bytes]) -> set[bytes]:
    """The new names of these entries of `original`. `git mv` takes their marks along."""
    if not (ids := _ids_of(original, names)):
        return set()
    alike = {name for name, fields in index.entries if fields[STAT_SIZE : index.flags_at] in ids}
    return alike.difference(name for name, _ in original.entries)


def _skipped_in(index: Index) -> set[bytes]:
    flags_at = index.flags_at
    return {name for name, fields in index.entries if is_skipped(fields, flags_at)}


def _skipping(index: Index, names: set[bytes], is_set: bool) -> Index:
    entries = [
        (name, with_skipping(fields, index.flags_at, is_set) if name in names else fields)
        for name, fields in index.entries
    ]
    return replace(index, entries=entries)


def _covered(index: Index, names: Collection[bytes]) -> set[bytes]:
    files, folders = set(names), tuple(name for name in names if name.endswith(b"/"))
    return {name for name, _ in index.entries if name in files or name.startswith(folders)}


def _marked(index: Index, names: set[bytes], is_set: bool) -> Index:
    entries = []
    for name, fields in index.entries:
        if name in names:
            changed = bytearray(fields)
            changed[index.flags_at] &= ~ASSUME_UNCHANGED
            changed[index.flags_at] |= ASSUME_UNCHANGED if is_set else 0
            fields = bytes(changed)
        entries.append((name, fields))
    return replace(index, entries=entries)


def staged(index: Index) -> list[tuple[bytes, bytes, bytes, int, bytes]]:
    """The entries without their stat data, and without the length that the flags hold."""
    at = index.flags_at
    return [
        (name, fields[MODE], fields[STAT_SIZE:at], fields[at] & 0xF0, fields[at + 2 :])
        for name, fields in index.entries
    ]


def same_entries(old: bytes, new: bytes) -> bool:
    """Whether only stat data and caches differ, as after `git status`.

    Split indexes that build on different shared files count as different.
    """
    for hash_size in (20, 32):
        try:
            before, after = parse(old, hash_size), parse(new, hash_size)
        except BadIndex:
            continue
        same_base = before.extensions.get(b"link") == after.extensions.get(b"link")
        return same_base and staged(before) == staged(after)
    return False


def has_staged(repository: Repository, path: str, content: bytes) -> bool:
    """Whether its index has this content for the absolute path."""
    with suppress(BadIndex):
        if names := index_names(repository, [path]):
            index = repository.index()
            return bool(_ids_of(index, names) & possible_blob_ids(content, index.hash_size))
    return False


def _ids_of(index: Index, names: Collection[bytes]) -> set[bytes]:
    return {fields[STAT_SIZE : index.flags_at] for name, fields in index.entries if name in names}


def objects_needed_by(index: Index) -> set[bytes]:
    """Not a submodule's commit, nor what a sparse checkout may never have fetched."""
    at = index.flags_at
    return {
        fields[STAT_SIZE:at]
        for _, fields in index.entries
        if int.from_bytes(fields[MODE]) != _SUBMODULE and not is_skipped(fields, at)
    }


def versions_staged(index: Index, names: Collection[bytes]) -> set[tuple[bytes, bytes]]:
    """The name and id of each of these entries."""
    at = index.flags_at
    return {(name, fields[STAT_SIZE:at]) for name, fields in index.entries if name in names}
