"""Finds every version of certain files that a repository's commits hold, a little at a time."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from glob import escape, glob
from pathlib import Path

from agentcli.workspace.files import Stamp, is_settled, stamp_at, stamp_of
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index_format import hash_size_of
from agentcli.workspace.git.object_reader import Commit, ObjectReader, ids_in
from agentcli.workspace.git.reftable import refs_in_folder
from agentcli.workspace.git.repository import Repository

MOST_COMMITS = 100_000
"""Further back, a history is not searched. The count begins again when new commits come."""


@dataclass
class Progress:
    """How far a search has come. It holds only names and ids."""

    found: dict[tuple[str, bytes], None] = field(default_factory=dict)
    """Each version's path from the top, and its id. Newer ones come first."""
    searched: set[bytes] = field(default_factory=set)
    waiting: deque[bytes] = field(default_factory=deque)
    missing: set[bytes] = field(default_factory=set)
    """Such as the commits beyond a shallow clone's end, which may yet be fetched."""
    counted_from: int = 0
    """How many were searched when new commits last came. Those do not count towards the limit."""
    incomplete: set[bytes] = field(default_factory=set)
    """Searched while a tree was not there, as in a partial clone or during `git gc`."""
    packs: str = ""
    """The stamp of the packs that were searched. A new pack may bring what was not there."""
    edge: list[bytes] = field(default_factory=list)
    """The commits just beyond the limit, whose files those within it may have kept unchanged."""
    left_out: tuple[str, list[str]] = ("", [])
    """A digest of the names that a sparse checkout leaves out, and the wanted ones among them."""
    listed: dict[str, Stamp] = field(default_factory=dict)
    """The places that were looked through for commits that nothing names."""


class VersionSearch:
    def __init__(
        self, repository: Repository, is_wanted: Callable[[str], bool], progress: Progress
    ) -> None:
        self.progress, self._repository, self._is_wanted = progress, repository, is_wanted
        self._stamps: dict[str, object] = {}
        """Of the folders that hold refs. Git changes a ref by renaming a file into one."""
        self._folders = list[str]()
        self._packs_of_reader = ""
        self._may_have_nameless = False

    def has_work(self) -> bool:
        progress = self.progress
        if progress.waiting or progress.edge or self._may_have_nameless:
            return True
        return self._have_refs_moved() or self._packs() != progress.packs

    def _packs(self) -> str:
        places = [f"{each}/pack" for each in self._folders]
        for folder in map(escape, self._folders if self.progress.incomplete else ()):
            # A lost tree may come back as a loose object, but a partial clone fetches only packs.
            if not glob(f"{folder}/pack/*.promisor"):
                places += sorted(glob(f"{folder}/??"))
        return repr([stamp_at(each) for each in places])

    def _have_refs_moved(self) -> bool:
        stamps = self._stamps
        return not stamps or any(stamp_at(folder) != stamp for folder, stamp in stamps.items())

    def reader(self) -> ObjectReader:
        common = self._repository.common_folder
        self._folders = [str(common / "objects"), *self._repository.borrowed_objects()]
        self._packs_of_reader = self._packs()
        return ObjectReader(self._folders, hash_size_of(read(common / "config")))

    def steps(self, reader: ObjectReader, most_commits: int) -> Iterator[None]:
        """Searches while it is iterated over, and may be left between any two steps."""
        progress = self.progress
        if are_packs_new := progress.packs != self._packs_of_reader:
            progress.searched -= progress.incomplete
            progress.missing |= progress.incomplete
            progress.incomplete, progress.packs = set(), self._packs_of_reader
        if are_packs_new or self._have_refs_moved():
            starts = dict.fromkeys([*self._tips(), *progress.missing])
            if set(starts).difference(progress.searched, progress.waiting, progress.missing):
                progress.counted_from = len(progress.searched)
            progress.missing = set()
            progress.waiting.extendleft(reversed([i for i in starts if i not in progress.searched]))
            self._may_have_nameless = True
        elif self._may_have_nameless and not progress.waiting:  # a round of its own, after the rest
            yield from self._find_the_nameless(reader)
        limit = progress.counted_from + MOST_COMMITS
        is_cut_off = len(progress.searched) >= limit
        last = len(progress.searched) + most_commits
        if not is_cut_off:
            last = min(last, limit)  # so that no progress is saved beyond it, uncut
        while progress.waiting and len(progress.searched) < last:
            commit_id = progress.waiting[0]
            if commit_id not in progress.searched:
                yield from self._search_commit(reader, commit_id)
            progress.waiting.popleft()
        if len(progress.searched) >= limit and not is_cut_off:
            progress.edge += set(progress.waiting) - progress.searched
            progress.searched.update(progress.waiting)  # so that no later search passes them
            progress.waiting.clear()
        yield from self._search_the_edge(reader)

    def _find_the_nameless(self, reader: ObjectReader) -> Iterator[None]:
        """Such as a dropped stash, or a branch that was deleted after it had been packed."""
        progress, objects = self.progress, self._folders[0]
        packs = reader.indexes_in(objects)
        if len(progress.searched) >= MOST_COMMITS:  # the others hold what lies beyond the limit
            packs = [each for each in packs if os.path.exists(each.removesuffix("idx") + "mtimes")]
        for place in glob(f"{escape(objects)}/[0-9a-f][0-9a-f]") + packs:
            with suppress(OSError):  # `git gc` may be at work
                if progress.listed.get(place) == stamp_of(status := os.stat(place)):
                    continue
                for file in _object_files_at(place):
                    for commit_id in reader.commits_in(file):
                        if commit_id and commit_id not in progress.searched:
                            progress.counted_from = len(progress.searched)
                            progress.waiting.append(commit_id)
                        yield
                if is_settled(status):
                    progress.listed[place] = stamp_of(status)
        self._may_have_nameless = False

    def _search_the_edge(self, reader: ObjectReader) -> Iterator[None]:
        """The first is searched whole, and each other for what the one before it did not hold."""
        edge, before = self.progress.edge, list[bytes]()
        while edge:
            if commit := reader.commit(edge[-1]):
                yield from self._search_changes(reader, commit._replace(parents=before))
                before = [edge[-1]]
            edge.pop()

    def _search_changes(self, reader: ObjectReader, commit: Commit) -> Iterator[None]:
        for files in reader.files_changed_by(commit):
            self.progress.found |= dict.fromkeys(each for each in files if self._is_wanted(each[0]))
            yield

    def _search_commit(self, reader: ObjectReader, commit_id: bytes) -> Iterator[None]:
        progress = self.progress
        if not (commit := reader.commit(commit_id)):
            progress.missing.add(commit_id)
            return
        # The very first is searched whole, since its files may be older than any that we reach.
        changes = commit if progress.searched else commit._replace(parents=[])
        missed_before = reader.folders_missed
        yield from self._search_changes(reader, changes)
        if reader.folders_missed > missed_before:
            progress.incomplete.add(commit_id)
        progress.searched.add(commit_id)
        progress.waiting.extend(commit.parents)

    def _tips(self) -> Iterator[bytes]:
        """What the refs name and have named, the checked-out commit first."""
        own, common = self._repository.git_folder, self._repository.common_folder
        # What git-lfs fetches passes through these, and may be the content of a version.
        of_lfs = (common / "lfs" / name for name in ("incomplete", "objects", "tmp"))
        self._stamps = {str(each): stamp_at(str(each)) for each in (own, common, *of_lfs)}
        branch = (self._repository.branch() or "").replace("\0", "")
        files = [own / "HEAD", common / f"refs/heads/{branch}"]
        files += [own / "ORIG_HEAD", own / "FETCH_HEAD", common / "packed-refs"]
        for name in ("refs", "logs", "worktrees", "reftable"):
            for folder, below, names in os.walk(common / name):
                if name == "worktrees" and "modules" in below:
                    below.remove("modules")  # each of those is a repository of its own
                self._stamps[folder] = stamp_at(folder)
                if name != "reftable":
                    files += (Path(folder, each) for each in names if each != "index")
        texts = [read(file, LARGE) for file in files]
        texts += map(os.fsencode, refs_in_folder(common).values())
        for text in texts:
            yield from ids_in(text)


def _object_files_at(place: str) -> list[str]:
    if place.endswith(".idx"):
        return [place]
    return [f"{place}/{name}" for name in os.listdir(place)]
