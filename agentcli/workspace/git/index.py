"""Marks in a draft's index, by which git overlooks that tracked secrets look like stand-ins."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index_format import (
    ASSUME_UNCHANGED,
    FILE_SIZE,
    MODE,
    STAT_SIZE,
    BadIndex,
    Index,
    is_only_announced,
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
    if not names or not (new := set(names_in(index)).difference(names_in(original))):
        return set()
    ids, at = _ids_of(original, names), index.flags_at
    return {name for name, fields in index.entries if name in new and fields[STAT_SIZE:at] in ids}


def _skipped_in(index: Index) -> set[bytes]:
    flags_at = index.flags_at
    extended = (each for each in index.entries if len(each[1]) > flags_at + 2)
    return {name for name, fields in extended if is_skipped(fields, flags_at)}


def _skipping(index: Index, names: set[bytes], is_set: bool) -> Index:
    return _changed(index, names, lambda fields: with_skipping(fields, index.flags_at, is_set))


def _changed(index: Index, names: set[bytes], change: Callable[[bytes], bytes]) -> Index:
    if not names:
        return index
    entries = [(each[0], change(each[1])) if each[0] in names else each for each in index.entries]
    return replace(index, entries=entries)


def _covered(index: Index, names: Collection[bytes]) -> set[bytes]:
    files, folders = set(names), tuple(name for name in names if name.endswith(b"/"))
    inside = (name for name, _ in (index.entries if folders else ()) if name.startswith(folders))
    return {*inside, *files.intersection(names_in(index) if files else ())}


def names_in(index: Index) -> Iterator[bytes]:
    return map(itemgetter(0), index.entries)


def _marked(index: Index, names: set[bytes], is_set: bool) -> Index:
    def mark(fields: bytes) -> bytes:
        changed = bytearray(fields)
        changed[index.flags_at] &= ~ASSUME_UNCHANGED
        changed[index.flags_at] |= ASSUME_UNCHANGED if is_set else 0
        return bytes(changed)

    return _changed(index, names, mark)


def staged(index: Index) -> list[tuple[bytes, bytes, bytes, int, bytes]]:
    """The entries without their stat data, and without the length that the flags hold."""
    at = index.flags_at
    return [
        (name, fields[MODE], fields[STAT_SIZE:at], fields[at] & 0xF0, fields[at + 2 :])
        for name, fields in index.entries
    ]


def stage_the_same(one: Index, other: Index) -> bool:
    if len(one.entries) != len(other.entries):
        return False
    pairs = [(a, b) for a, b in zip(one.entries, other.entries, strict=True) if a != b]
    one, other = (replace(one, entries=[pair[side] for pair in pairs]) for side in (0, 1))
    return staged(one) == staged(other)


def corrects_a_size(before: Index, after: Index) -> bool:
    """For two that stage the same. A filter can change a file's size, as `git lfs pull` does.

    Git takes a file of another size for modified, and reads it only if the index says zero.
    """
    pairs = zip(before.entries, after.entries, strict=True)
    sizes = ((old[1][FILE_SIZE], new[1][FILE_SIZE]) for old, new in pairs if old != new)
    return any(old != new and any(old) and any(new) for old, new in sizes)


def same_entries(old: bytes, new: bytes, path: str = "") -> bool:
    """Whether only stat data and caches differ, as after `git status`.

    A split index builds on a shared file beside its `path`. Without that, a refreshed one differs.
    """
    if path and (whole := parse_both(old, new, path)):
        return stage_the_same(*whole)
    if not (both := parse_both(old, new)):
        return False
    before, after = both
    same_base = before.extensions.get(b"link") == after.extensions.get(b"link")
    return same_base and stage_the_same(before, after)


def parse_both(old: bytes, new: bytes, path: str = "") -> tuple[Index, Index] | None:
    """Two versions of one index, of whichever hash. None if either is damaged."""
    shared = (lambda name: read(Path(path).with_name(name), LARGE)) if path else None
    for hash_size in (20, 32):
        with suppress(BadIndex):
            return parse(old, hash_size, shared), parse(new, hash_size, shared)
    return None


def marked_otherwise(one: Index, other: Index) -> list[bytes]:
    """The files of both that only one marks with `--skip-worktree` or `--assume-unchanged`."""

    def marks(index: Index) -> dict[bytes, tuple[int, bool]]:
        at = index.flags_at
        return {n: (its[at] & ASSUME_UNCHANGED, is_skipped(its, at)) for n, its in index.entries}

    others = marks(other)
    return [name for name, its in marks(one).items() if others.get(name, its) != its]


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
    """The name and id of each of these entries. One with no content yet is like no real version."""
    at = index.flags_at
    return {
        (name, b"announced" if is_only_announced(fields, at) else fields[STAT_SIZE:at])
        for name, fields in index.entries
        if name in names
    }
