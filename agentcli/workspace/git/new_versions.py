"""The versions of certain files that a command has recorded in git, and which of them it made."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from agentcli.workspace.files import parent_of
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index import versions_staged
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse
from agentcli.workspace.git.layout import Place, locate
from agentcli.workspace.git.object_reader import ObjectReader, ids_in
from agentcli.workspace.git.ownership import object_folders
from agentcli.workspace.git.records import ids_named_by
from agentcli.workspace.git.reftable import BadTable, refs_in_table

_MOST_ANCESTORS = 5000
"""A version that lies further behind every ref counts as the command's own."""

Version = tuple[bytes, bytes]
"""A file's name in git, and the id of a content."""
_Sources = Mapping[str, str]
"""For each file that is not yet real, where its content lies."""


@dataclass(frozen=True)
class NewVersions:
    common: str
    """The git folder that has the objects."""
    names: set[bytes]
    kept: _Sources
    """From earlier commands."""
    written: _Sources
    began_ns: int

    @cached_property
    def _after(self) -> _Sources:
        return {**self.kept, **self.written}

    @cached_property
    def hash_size(self) -> int:
        return hash_size_of(_content(self._after, self.common + "config"))

    def in_records(self, records: Sequence[str]) -> tuple[set[Version], set[Version]]:
        """Those that these records gain and no index had, and the command's own among them."""
        tips, staged = set[bytes](), set[Version]()
        for path in records:
            if self._place(path).role == "index":
                staged |= self._staged(path, self._after) - self._staged(path, self.kept)
            else:
                tips |= self._named(path, self._after) - self._named(path, self.kept)
        folders = object_folders(Path(self.common))
        with (
            ObjectReader(folders, self.hash_size, self.kept) as old,
            ObjectReader(folders, self.hash_size, self._after) as new,
        ):
            recent, earlier, bases = self._committed(tips, old, new)
            recorded, starts = staged | recent | earlier, [*self._fetched_tips(), *bases]
            for path in self._old_records() if recorded else ():
                if self._place(path).role == "index":
                    recorded -= self._staged(path, self.kept)
                else:
                    starts += self._named(path, self.kept)
            return recorded, self._not_in_history(recorded - earlier, starts, new)

    def _committed(
        self, tips: set[bytes], old: ObjectReader, new: ObjectReader
    ) -> tuple[set[Version], set[Version], list[bytes]]:
        """The versions in new commits of now, and those in new commits from before the command.

        Last come all the commits met on the way that are not of now.
        """
        recent, earlier, bases = set[Version](), set[Version](), []
        has_fetched = self._has_fetched()  # or else an early date is made up
        seen, waiting = set(tips), deque(tips)
        while waiting:
            commit_id = waiting.popleft()
            if old.has(commit_id) or not (commit := new.commit(commit_id)):
                bases.append(commit_id)
                continue
            waiting += set(commit.parents) - seen
            seen.update(commit.parents)
            if is_earlier := has_fetched and self._is_dated_earlier(new.read(commit_id)[1]):
                bases.append(commit_id)
            for files in new.files_changed_by(commit):
                versions = ((os.fsencode(path), object_id) for path, object_id in files)
                (earlier if is_earlier else recent).update(
                    each for each in versions if each[0] in self.names
                )
        return recent, earlier, bases

    def _has_fetched(self) -> bool:
        names = []
        for path in (each for each in self.written if "/objects/" not in each):
            if not (place := self._place(path)).common:
                names.append(place.name)
                with suppress(BadTable):
                    is_a_table = place.role == "table"
                    names += refs_in_table(_content(self.written, path)) if is_a_table else ()
        return any(e.startswith(("FETCH_HEAD", "refs/remotes/", "refs/prefetch/")) for e in names)

    def _is_dated_earlier(self, commit: bytes) -> bool:
        date = re.search(rb"(?m)^committer .*> (\d{1,20}) ", commit)
        return date is not None and int(date[1]) < self.began_ns // 10**9

    def _not_in_history(
        self, versions: set[Version], starts: list[bytes], objects: ObjectReader
    ) -> set[Version]:
        for tree in _trees_from(starts, objects) if versions else ():
            found = {(name, objects.id_at(tree, os.fsdecode(name))) for name, _ in versions}
            if not (versions := versions - found):
                break
        return versions

    def _fetched_tips(self) -> Iterator[bytes]:
        """Their dates may be of this very second, or from a clock that is ahead."""
        for path in (each for each in self.written if each.endswith("/FETCH_HEAD")):
            for line in _content(self.written, path).splitlines():
                if not line.endswith((b" of .", b"\t.")):  # from the repository itself
                    yield from ids_in(line)[:1]

    def _old_records(self) -> Iterator[str]:
        paths = set(self.kept)
        for folder, below, names in os.walk(self.common):
            if folder == self.common:
                below[:] = {"refs", "logs", "reftable", "worktrees"}.intersection(below)
            paths.update(os.path.join(folder, each) for each in names)
        for path in paths:
            if (place := self._place(path)).role in ("index", "ref", "log") and not place.common:
                yield path

    def _place(self, path: str) -> Place:
        return locate(path.removeprefix(self.common))

    def _named(self, path: str, sources: _Sources) -> set[bytes]:
        name = self._place(path).name
        return ids_named_by(path, name, partial(_content, sources), self.hash_size)

    def _staged(self, index: str, sources: _Sources) -> set[Version]:
        def read_shared(name: str) -> bytes:
            return _content(sources, parent_of(index) + name)

        with suppress(BadIndex):
            whole = parse(_content(sources, index), self.hash_size, read_shared)
            return versions_staged(whole, self.names)
        return set()


def _content(sources: _Sources, path: str) -> bytes:
    return read(Path(sources.get(path, path)), LARGE)


def _trees_from(starts: Iterable[bytes], objects: ObjectReader) -> Iterator[bytes]:
    """Of these commits, and then of their nearest ancestors."""
    waiting = deque(dict.fromkeys(starts))
    seen, most = set(waiting), len(waiting) + _MOST_ANCESTORS
    while waiting:
        if commit := objects.commit(waiting.popleft()):
            yield commit.tree
            if len(seen) < most:
                waiting += set(commit.parents) - seen
                seen.update(commit.parents)
