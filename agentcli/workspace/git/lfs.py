"""Which of git-lfs's files belong to the commits and staged files that git's records name."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from agentcli.workspace.git.connectivity import Files
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index_format import hash_size_of
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.git.ownership import object_folders
from agentcli.workspace.git.records import LASTING_RECORDS, ids_named_by

_LARGEST_POINTER = 2048  # git-lfs allows 1,024 bytes, and git adds a header


def files_no_longer_named(git_folder: str, files: Files) -> set[str]:
    """The paths of those that the records lead to now, but may not once they are changed."""

    def as_now(path: str) -> bytes:
        return read(Path(path), LARGE) if path else b""

    def as_changed(path: str) -> bytes:
        return as_now(files.get(path, path))

    by_repository, found = defaultdict(list), set[str]()
    for path in files:
        place = locate(path.removeprefix(git_folder))
        if re.fullmatch(LASTING_RECORDS, place.name):
            by_repository[git_folder + place.common].append((path, place.name))
    for common, records in by_repository.items():
        if not os.path.isdir(common + "lfs/objects"):
            continue
        hash_size = hash_size_of(as_now(common + "config"))
        now, then = (
            {each for record in records for each in ids_named_by(*record, reader, hash_size)}
            for reader in (as_now, as_changed)
        )
        with ObjectReader(object_folders(Path(common)), hash_size) as objects:
            for object_id in {*(now - then), *_files_committed_in(now - then, objects)}:
                _, pointer = objects.read(object_id, _LARGEST_POINTER)
                for name in re.findall(r"(?m)^oid sha256:([0-9a-f]{64})$", os.fsdecode(pointer)):
                    found.add(f"{common}lfs/objects/{name[:2]}/{name[2:4]}/{name}")
    return found


def _files_committed_in(ids: set[bytes], objects: ObjectReader) -> Iterator[bytes]:
    """A log names each commit that was made, but not the further parents of a stash."""
    for commit in filter(None, map(objects.commit, ids)):
        for each in (commit, *filter(None, map(objects.commit, commit.parents[1:]))):
            yield from (its for files in objects.files_changed_by(each) for _, its in files)
