"""Which versions of secret files a command has recorded in git that it may have made itself."""

from __future__ import annotations

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, pairwise
from pathlib import Path

from agentcli.workspace.files import parent_of
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index import versions_staged
from agentcli.workspace.git.index_format import BadIndex, blob_id, hash_size_of, parse
from agentcli.workspace.git.layout import Place, Role, locate
from agentcli.workspace.git.object_reader import ObjectReader, ids_in
from agentcli.workspace.git.ownership import object_folders
from agentcli.workspace.git.records import ids_named_by, value_of_head
from agentcli.workspace.git.reftable import BadTable, refs_in_table
from agentcli.workspace.git.submodules import addresses_in
from agentcli.workspace.secrets.values import PLACEHOLDER

_MOST_ANCESTORS = 5000
"""A version that lies further behind every ref counts as the command's own."""

Version = tuple[bytes, bytes]
"""A file's name in git, and the id of a content."""
_Sources = Mapping[str, str]
"""For each file that is not yet real, where its content lies."""


@dataclass
class _Commits:
    """Those that the records newly lead to."""

    own: set[Version] = field(default_factory=set)
    """What the command has committed."""
    doubtful: set[tuple[Version, bytes]] = field(default_factory=set)
    """What an earlier command may have, in a dropped commit or a clone. With the commit's tree."""
    trusted: list[bytes] = field(default_factory=list)
    """The ids of the commits that these build on."""


@dataclass(frozen=True)
class NewVersions:
    common: str
    """The git folder that has the objects."""
    stand_ins: Mapping[str, Mapping[bytes, bytes]]
    """For the index of each work tree, their contents by name."""
    kept: _Sources
    """From earlier commands."""
    written: _Sources
    began_ns: int

    @cached_property
    def _after(self) -> _Sources:
        return {**self.kept, **self.written}

    @cached_property
    def _hash_size(self) -> int:
        return hash_size_of(_content(self._after, self.common + "config"))

    @cached_property
    def _names(self) -> set[bytes]:
        return {name for each in self.stand_ins.values() for name in each}

    @cached_property
    def _folders(self) -> set[str]:
        """All on the way to those names."""
        names = map(os.fsdecode, self._names)
        return {name[: slash.end()] for name in names for slash in re.finditer("/", name)}

    def made_in(self, records: Sequence[str]) -> set[Version]:
        """Those that these records gain, and that are or may be a stand-in."""
        folders = object_folders(Path(self.common))
        indexes = {path for path in records if self._place(path).role == "index"}
        with (
            ObjectReader(folders, self._hash_size, self.kept) as old,
            ObjectReader(folders, self._hash_size, self._after) as new,
        ):
            commits = self._committed(set(records) - indexes, old, new)
            own = commits.own.union(*(self._newly_staged(each, new) for each in indexes))
            if not own and not commits.doubtful:
                return set()
            stand_ins = set(self._unstaged_stand_ins())
            unknown = own - {version for version, _ in commits.doubtful}
            for index in self._old_records("index"):
                unknown -= self._staged(index, self.kept)
            doubted = defaultdict(list)
            for version, tree in commits.doubtful:
                if version in stand_ins or _is_an_edited_stand_in(version, new):
                    doubted[tree].append(version)
            trees = self._history(commits.trusted, new) if unknown or doubted else ()
            for previous, tree in pairwise(chain([b""], trees)):
                unknown -= self._versions_in(tree, new, unlike=previous)
                doubted.pop(tree, None)
                if not unknown and not doubted:
                    break
            return unknown.union(own & stand_ins, *doubted.values())

    def _unstaged_stand_ins(self) -> Iterator[Version]:
        """The user may have staged an empty key, and filled in the file since."""
        for index, contents in self.stand_ins.items():
            versions = {(name, blob_id(data, self._hash_size)) for name, data in contents.items()}
            yield from versions - self._staged(index, self.kept)

    def _newly_staged(self, index: str, objects: ObjectReader) -> set[Version]:
        """Not what its `HEAD` has, as after a reset. That is judged with the commit."""
        if not (versions := self._staged(index, self._after) - self._staged(index, self.kept)):
            return versions
        head = value_of_head(parent_of(index), self.common, partial(_content, self._after))
        for commit in filter(None, map(objects.commit, ids_in(head))):
            versions -= self._versions_in(commit.tree, objects)
        return versions

    def _versions_in(self, tree: bytes, objects: ObjectReader, unlike: bytes = b"") -> set[Version]:
        files = objects.files_in(tree, self._folders, unlike)
        return {(os.fsencode(path), object_id) for path, object_id in files}

    def _committed(self, records: set[str], old: ObjectReader, new: ObjectReader) -> _Commits:
        before = {each for path in records for each in self._named(path, self.kept)}
        tips = {each for path in records for each in self._named(path, self._after)} - before
        has_fetched = self._has_fetched()  # or else an early date is made up
        commits, seen, waiting = _Commits(), tips | before, deque(tips)
        while waiting:
            commit_id = waiting.popleft()
            is_old = old.has(commit_id)
            is_earlier = not is_old and has_fetched and self._is_dated_earlier(commit_id, new)
            is_fetched = is_earlier and commit_id in self._tips_of_remotes
            is_trusted = is_fetched or (is_old and self._was_recorded(commit_id))
            if is_trusted or not (commit := new.commit(commit_id)):
                commits.trusted.append(commit_id)
                continue
            waiting += set(commit.parents) - seen
            seen.update(commit.parents)
            for files in new.files_changed_by(commit):
                versions = ((os.fsencode(path), object_id) for path, object_id in files)
                for version in (each for each in versions if each[0] in self._names):
                    if is_old or is_earlier:
                        commits.doubtful.add((version, commit.tree))
                    else:
                        commits.own.add(version)
        return commits

    def _was_recorded(self, stored: bytes) -> bool:
        """Unlike a dropped stash, or a commit of a removed worktree. Git packs neither at once."""
        loose = f"{self.common}objects/{stored.hex()[:2]}/{stored.hex()[2:]}"
        return not os.path.lexists(self.kept.get(loose, loose)) or stored in self._old_tips

    def _has_fetched(self) -> bool:
        names = []
        for path in (each for each in self.written if "/objects/" not in each):
            if not (place := self._place(path)).common:
                names.append(place.name)
                with suppress(BadTable):
                    is_a_table = place.role == "table"
                    names += refs_in_table(_content(self.written, path)) if is_a_table else ()
        return any(e.startswith(("FETCH_HEAD", "refs/remotes/", "refs/prefetch/")) for e in names)

    @cached_property
    def _tips_of_remotes(self) -> set[bytes]:
        """Those that the command has fetched."""
        tips = defaultdict[str, list[bytes]](list)
        for path in (each for each in self.written if each.endswith("/FETCH_HEAD")):
            for line in _content(self.written, path).splitlines():
                address = line.rpartition(b"\t")[2].rpartition(b"' of ")[2]
                tips[os.fsdecode(address)] += ids_in(line)[:1]
        return {tip for address in filter(self._is_a_remote, tips) for tip in tips[address]}

    def _is_a_remote(self, address: str) -> bool:
        """A host, or a folder that the user gave. Any other may be a command's own clone."""
        if re.match(r"(?!file:)[^/]+:", address):
            return True
        given = addresses_in(_content(self.kept, self.common + "config"), is_new=False)
        return _without_ending(address) in map(_without_ending, filter(None, given))

    def _is_dated_earlier(self, commit_id: bytes, objects: ObjectReader) -> bool:
        date = re.search(rb"(?m)^(?:committer|tagger) .*> (\d{1,20}) ", objects.read(commit_id)[1])
        return date is not None and int(date[1]) < self.began_ns // 10**9

    def _history(self, trusted: list[bytes], objects: ObjectReader) -> Iterator[bytes]:
        """Its trees. A fetched tip's date may be of this second, or from a clock that is ahead."""
        return _trees_from([*self._tips_of_remotes, *trusted, *self._old_tips], objects)

    @cached_property
    def _old_tips(self) -> set[bytes]:
        records = self._old_records("ref", "log")
        return {each for path in records for each in self._named(path, self.kept)}

    def _old_records(self, *roles: Role) -> Iterator[str]:
        paths = set(self.kept)
        for folder, below, names in os.walk(self.common):
            if folder == self.common:
                below[:] = {"refs", "logs", "reftable", "worktrees"}.intersection(below)
            paths.update(os.path.join(folder, each) for each in names)
        for path in paths:
            if (place := self._place(path)).role in roles and not place.common:
                yield path

    def _place(self, path: str) -> Place:
        return locate(path.removeprefix(self.common))

    def _named(self, path: str, sources: _Sources) -> set[bytes]:
        name = self._place(path).name
        return ids_named_by(path, name, partial(_content, sources), self._hash_size)

    def _staged(self, index: str, sources: _Sources) -> set[Version]:
        def read_shared(name: str) -> bytes:
            return _content(sources, parent_of(index) + name)

        with suppress(BadIndex):
            whole = parse(_content(sources, index), self._hash_size, read_shared)
            return versions_staged(whole, self._names)
        return set()


def _content(sources: _Sources, path: str) -> bytes:
    return read(Path(sources.get(path, path)), LARGE)


def _without_ending(address: str) -> str:
    """Git leaves it out in `FETCH_HEAD`."""
    return address.rstrip("/").removesuffix(".git").rstrip("/")


def _is_an_edited_stand_in(version: Version, objects: ObjectReader) -> bool:
    return PLACEHOLDER.encode() in objects.read(version[1])[1]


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
