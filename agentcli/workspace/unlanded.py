"""Learns masks from commits that commands can read, but that no real repository holds.

They lie in a command's draft, in a lasting one, or in a clone in the sandbox's private folders.
"""

from __future__ import annotations

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from agentcli.threads import stop_if_abandoned
from agentcli.workspace.access import Access
from agentcli.workspace.git.files import read
from agentcli.workspace.git.index_format import hash_size_of
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.layer import Layer
from agentcli.workspace.lesson import Lesson
from agentcli.workspace.masks import Masks
from agentcli.workspace.secret_versions import SecretVersions, Version

_OBJECT_FILE = (
    r"(?s)(?P<folder>.*/objects)/"
    r"(?:(?P<loose>[0-9a-f]{2}/[0-9a-f]{38,62})|pack/pack-(?P<pack>[0-9a-f]{40,64})\.(?:idx|pack))"
)
_LFS_FILE = r"(?s)(?P<git_folder>.*)/lfs/objects/../../[0-9a-f]{64}"


class Addition(NamedTuple):
    """The files that one of git's object folders has gained, and git-lfs's store beside it."""

    folder: str
    hash_size: int
    sources: dict[str, str]
    """For the path that each would have there, where it lies."""


class Known(NamedTuple):
    """What the search of the real files knows of a repository."""

    repository: Repository
    searched: Container[bytes] = ()
    wanted: Iterable[Version] = ()
    """Those whose content it lacks, which a partial clone fetches when a command asks for it."""
    incomplete: Iterable[bytes] = ()
    """The commits whose trees it lacks, for the same reason."""


def additions_in(files: Layer) -> list[Addition]:
    groups: defaultdict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    of_lfs: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for path, source in files.items():
        if not source or "/objects/" not in path:
            continue
        if found := re.fullmatch(_OBJECT_FILE, path):
            hash_size = len(found["loose"] or found["pack"]) // 2
            groups[found["folder"], hash_size][path] = source
        elif found := re.fullmatch(_LFS_FILE, path):
            of_lfs[found["git_folder"]][path] = source
    for git_folder, sources in of_lfs.items():
        hash_size = hash_size_of(read(Path(git_folder, "config")))
        groups[git_folder + "/objects", hash_size].update(sources)
    return [Addition(*key, sources) for key, sources in groups.items()]


class UnlandedCommits:
    """It holds for as long as the same files are hidden."""

    def __init__(self, access: Access, masks: Masks) -> None:
        self._access, self._masks, self._searching = access, masks, threading.Lock()
        self._lesson = Lesson(may_be_test_data=True)
        self._done: set[str] = set()
        """A file of git's is named for its content."""
        self._incomplete: set[bytes] = set()
        """The commits that were searched while a tree was not there, as in a partial clone."""
        self._versions: dict[Path, tuple[SecretVersions, dict[Version, None]]] = {}

    def search(
        self,
        additions: list[Addition],
        known: Callable[[str], Known],
        changed: Container[str],
        seconds: float,
        *,
        may_go_on: bool,
    ) -> None:
        """`known` takes an object folder. It blocks.

        If time runs out, the rest is given up, or each command would wait. Not if it `may_go_on`.
        """
        if new := [each for each in additions if not self._done.issuperset(each.sources)]:
            with self._searching:
                deadline = time.monotonic() + seconds
                for addition in new:
                    for _ in self._search(addition, known(addition.folder), changed, deadline):
                        stop_if_abandoned()
                    if not may_go_on or time.monotonic() < deadline:
                        self._done.update(addition.sources)

    def _search(
        self, addition: Addition, known: Known, changed: Container[str], deadline: float
    ) -> Iterator[None]:
        sources = {
            path: source
            for path, source in addition.sources.items()
            if not os.path.lexists(path) and not os.path.islink(source)
        }
        if new := [path for path in sources if path not in self._done]:
            new = [path for path in new if path.startswith(addition.folder)]
            folders = [addition.folder, *known.repository.borrowed_objects()]
            with ObjectReader(folders, addition.hash_size, sources) as reader:
                yield from self._learn(reader, new, known, deadline)
            yield from self._lesson.teach(self._masks, self._access, self._access.latest, changed)

    def _learn(
        self, reader: ObjectReader, files: list[str], known: Known, deadline: float
    ) -> Iterator[None]:
        top = known.repository.top
        versions, found = self._versions.setdefault(top, (SecretVersions(self._access, top), {}))
        is_wanted = cache(versions.may_be_secret)
        for changed in self._changes(reader, files, known):
            found |= dict.fromkeys(each for each in changed if is_wanted(each[0]))
            if time.monotonic() > deadline:
                break
            yield
        yield from versions.learn([*found, *known.wanted], reader, self._lesson)

    def _changes(
        self, reader: ObjectReader, files: list[str], known: Known
    ) -> Iterator[list[Version]]:
        """Each parent is among them, or in the real repository, so none has to be followed."""
        is_fetched = any(each.endswith(".pack") for each in files)  # trees come only in packs
        again = [*self._incomplete, *known.incomplete] if is_fetched else []
        listed = (each for file in files for each in reader.commits_in(file))
        for commit_id in chain((None if i in known.searched else i for i in listed), again):
            if commit_id and (commit := reader.commit(commit_id)):
                missed_before = reader.folders_missed
                yield from reader.files_changed_by(commit)
                if reader.folders_missed == missed_before:
                    self._incomplete.discard(commit_id)
                elif commit_id not in known.searched:
                    self._incomplete.add(commit_id)
            else:
                yield []
