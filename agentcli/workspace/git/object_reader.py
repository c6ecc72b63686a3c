"""Reads commits, trees and small files out of git's object folders, loose or packed.

dulwich's store would add 60 ms of imports to the first command in every repository.
"""

from __future__ import annotations

import hashlib
import mmap
import os
import re
import struct
import zlib
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from glob import escape, glob
from typing import NamedTuple, Self

from agentcli.storage import open_regular, read_regular
from agentcli.workspace.git.pack_reader import Content, Object, Pack

_LARGEST, _LARGEST_TREE = 4_000_000, 50_000_000
_LONGEST_PATH = 4096
_MOST_FOLDERS = 200_000
"""In one commit. A few small trees that name each other can spell out countless folders."""
_MOST_BYTES_KEPT, _COST_OF_AN_ENTRY = 32_000_000, 150
_TREES_ALWAYS_KEPT = 4
_SMALLEST_MAPPED = 100_000
"""A mapped file stays open, and a partial clone may have more small packs than we may open."""
_ENOUGH_FOR_A_HEAD = 1024
_DAMAGE = (LookupError, OSError, OverflowError, ValueError, struct.error, zlib.error)
_NOTHING = (b"", b"")
_LFS_POINTER = (
    rb"version https://git-lfs\S+\s+(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\s+size (\d{1,20})"
)


class Commit(NamedTuple):
    tree: bytes
    parents: list[bytes]


class ObjectReader:
    """An object that is missing, damaged or large reads as empty: none may stop a command."""

    def __init__(
        self, folders: Sequence[str], hash_size: int, elsewhere: Mapping[str, str] | None = None
    ) -> None:
        """`elsewhere` says where files lie that belong in those folders, but have not landed."""
        self._folders, self._hash_size, self._elsewhere = folders, hash_size, elsewhere or {}
        algorithm = "sha1" if hash_size == 20 else "sha256"
        self._empty_tree = hashlib.new(algorithm, b"tree 0\0").digest()
        """Git knows it without a file."""
        # From the first damage on, all is passed over: to look for more entries is quadratic.
        self._entry = re.compile(rb"(?s)([0-7]+ [^\0]+\0.{%d})|.+" % hash_size)
        self._trees: dict[bytes, frozenset[bytes]] = {}
        """The one that was used last comes last."""
        self._entries_kept = 0
        self._unread_trees: set[bytes] = set()
        self.folders_missed = 0
        """How often `files_changed_by` could not look into one."""
        self._closing, self._packs = ExitStack(), dict[str, Pack]()
        indexes = [each for folder in folders for each in glob(f"{escape(folder)}/pack/*.idx")]
        for index in (*indexes, *(each for each in self._elsewhere if each.endswith(".idx"))):
            with suppress(*_DAMAGE):
                pack = self._content(index.removesuffix(".idx") + ".pack")
                self._packs[index] = Pack(self._content(index), pack, hash_size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()
        self._trees.clear()
        self._packs.clear()

    def _content(self, path: str) -> Content:
        with open_regular(self._elsewhere.get(path, path), follow=True) as file:
            if os.fstat(file.fileno()).st_size < _SMALLEST_MAPPED:
                return file.read()
            return self._closing.enter_context(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))

    def has(self, object_id: bytes) -> bool:
        for pack in self._packs.values():
            with suppress(*_DAMAGE):
                if pack.offset_of(object_id):
                    return True
        return object_id == self._empty_tree or any(map(os.path.isfile, self._files_of(object_id)))

    def _files_of(self, object_id: bytes) -> Iterator[str]:
        name = object_id.hex()
        for path in (f"{folder}/{name[:2]}/{name[2:]}" for folder in self._folders):
            yield self._elsewhere.get(path, path)

    def read(self, object_id: bytes, largest: int = _LARGEST) -> Object:
        if object_id == self._empty_tree:
            return b"tree", b""
        for pack in self._packs.values():
            with suppress(*_DAMAGE):
                if offset := pack.offset_of(object_id):
                    return pack.read(offset, largest)
        for path in self._files_of(object_id):
            with suppress(*_DAMAGE):
                packed = read_regular(path, largest, follow=True)
                head, _, content = zlib.decompressobj().decompress(packed, largest).partition(b"\0")
                kind, size = head.split()
                return (kind, content) if int(size) == len(content) else _NOTHING
        return _NOTHING

    def file(self, object_id: bytes, largest_of_lfs: int) -> bytes | None:
        """What a checkout would write: for a pointer of git-lfs's, the content that it names."""
        kind, content = self.read(object_id)
        if not (pointer := re.match(_LFS_POINTER, content)):
            return content if kind else None
        name, size = pointer[1].decode(), int(pointer[2])
        for folder in self._folders if size <= largest_of_lfs else ():
            path = f"{os.path.dirname(folder)}/lfs/objects/{name[:2]}/{name[2:4]}/{name}"
            with suppress(*_DAMAGE):
                content = read_regular(self._elsewhere.get(path, path), size, follow=True)
                if hashlib.sha256(content).hexdigest() == name:
                    return content
        return None

    def commit(self, object_id: bytes) -> Commit | None:
        """A tag reads as a commit with no files, whose parent is what it points to.

        That may be a tree, which reads as a commit with no parents.
        """
        kind, content = self.read(object_id)
        if kind == b"tree":
            return Commit(object_id, [])
        if kind not in (b"commit", b"tag"):
            return None
        links = re.match(rb"(?:(?:tree|parent|object) \w+\n)*", content)
        ids = ids_in(links[0]) if links else []
        return Commit(ids[0], ids[1:]) if kind == b"commit" and ids else Commit(b"", ids)

    def indexes_in(self, folder: str) -> list[str]:
        """Those of the packs that it can read."""
        return [each for each in self._packs if each.startswith(f"{folder}/pack/")]

    def commits_in(self, file: str) -> Iterator[bytes | None]:
        """In a loose object's file, or the pack of an index. None stands for a step of work."""
        with suppress(*_DAMAGE):
            if file in self._packs:
                yield from self._packs[file].commits()
            elif not file.endswith((".idx", ".pack")):
                with open_regular(self._elsewhere.get(file, file)) as opened:
                    head = zlib.decompressobj().decompress(opened.read(_ENOUGH_FOR_A_HEAD), 7)
                yield bytes.fromhex("".join(file.split("/")[-2:])) if head == b"commit " else None

    def _entries(self, tree_id: bytes) -> frozenset[bytes]:
        trees = self._trees
        if (entries := trees.pop(tree_id, None)) is None:
            entries = self._read_entries(tree_id)
            self._entries_kept += len(entries)
        trees[tree_id] = entries
        most = _MOST_BYTES_KEPT // _COST_OF_AN_ENTRY
        while self._entries_kept > most and len(trees) > _TREES_ALWAYS_KEPT:
            self._entries_kept -= len(trees.pop(next(iter(trees))))
        return entries

    def _read_entries(self, tree_id: bytes) -> frozenset[bytes]:
        """Not taken apart, since most are only compared with those of another tree."""
        kind, content = self.read(tree_id, _LARGEST_TREE) if tree_id else _NOTHING
        if tree_id and not kind:
            self._unread_trees.add(tree_id)
        return frozenset(self._entry.findall(content) if kind == b"tree" else ())

    def _taken_apart(self, entry: bytes) -> tuple[str, bytes]:
        """The name and the id. A folder's name ends in a slash; a link or submodule has none."""
        mode, _, name = entry[: -self._hash_size - 1].partition(b" ")
        if mode.lstrip(b"0") == b"40000":
            name += b"/"
        elif not mode.startswith(b"100"):
            name = b""
        return os.fsdecode(name), entry[-self._hash_size :]

    def _replaced(self, old_tree: bytes, new_tree: bytes) -> dict[str, bytes]:
        """The old one's ids by name, where the new one differs."""
        return dict(map(self._taken_apart, self._entries(old_tree) - self._entries(new_tree)))

    def files_in(
        self, tree_id: bytes, folders: Container[str], unlike: bytes = b""
    ) -> Iterator[tuple[str, bytes]]:
        """The path and id of each at the top or in these folders, unless that tree has it too."""
        waiting = [("", tree_id, unlike)]
        while waiting:
            folder, tree_id, other = waiting.pop()
            others = self._replaced(other, tree_id)
            for name, object_id in self._replaced(tree_id, other).items():
                if name and not name.endswith("/"):
                    yield folder + name, object_id
                elif name and folder + name in folders:
                    waiting.append((folder + name, object_id, others.get(name, b"")))

    def files_changed_by(self, commit: Commit) -> Iterator[list[tuple[str, bytes]]]:
        """Folder by folder, the path and id of each file that no parent has as it is."""
        parents = filter(None, map(self.commit, commit.parents))
        waiting = [("", commit.tree, [each.tree for each in parents])]
        for _ in range(_MOST_FOLDERS):
            if not waiting:
                return
            folder, tree_id, before = waiting.pop()
            new = self._entries(tree_id).difference(*map(self._entries, before))
            if tree_id in self._unread_trees:
                self.folders_missed += 1
            files, folders = [], []
            for name, object_id in map(self._taken_apart, new):
                if name and not name.endswith("/"):
                    files.append((folder + name, object_id))
                elif name and len(folder + name) < _LONGEST_PATH:
                    folders.append((name, object_id))
            earlier = [self._replaced(each, tree_id) for each in before if each and folders]
            for name, object_id in folders:
                waiting.append((folder + name, object_id, [e[name] for e in earlier if name in e]))
            yield files

    def submodules_changed_by(self, commit: Commit) -> Iterator[bytes]:
        """The commit of each that the first parent does not have as it is."""
        parent = self.commit(commit.parents[0]) if commit.parents else None
        waiting = [(commit.tree, parent.tree if parent else b"")]
        for _ in range(_MOST_FOLDERS):
            if not waiting:
                return
            tree_id, before = waiting.pop()
            earlier = self._replaced(before, tree_id)
            for entry in self._entries(tree_id) - self._entries(before):
                name, object_id = self._taken_apart(entry)
                if entry.startswith(b"160000 "):
                    yield object_id
                elif name.endswith("/"):
                    waiting.append((object_id, earlier.get(name, b"")))


def ids_in(text: bytes) -> list[bytes]:
    """Those that it spells out, as a ref or a log does."""
    found = re.findall(rb"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b", text)
    return [bytes.fromhex(each.decode()) for each in found]
