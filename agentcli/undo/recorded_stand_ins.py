"""Finds the stand-ins that a command has put into git's index or into a commit.

From there, the user's own git would later write one over its secret. A filter, such as git-crypt's,
gives a stand-in an id that we cannot foresee. But a command cannot read the real file, so any
version of it that the command has made counts as one.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from agentcli.undo.drafted import Drafted
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index import is_of_a_file, versions_staged
from agentcli.workspace.git.index_format import BadIndex, blob_id, hash_size_of, parse
from agentcli.workspace.git.layout import Place, locate
from agentcli.workspace.git.object_reader import ObjectReader, ids_in
from agentcli.workspace.git.reftable import BadTable, refs_in_table
from agentcli.workspace.layer import Layer

_Version = tuple[bytes, bytes]
"""A secret's name in git, and the id of a content."""
_Staged = dict[_Version, bytes]
"""With the fields of each one's entry in the index."""


class RecordedStandIns:
    def __init__(
        self, draft: Drafted, judge: Judge, live: Cursor, drafted: Cursor, layer: Layer
    ) -> None:
        self._draft, self._judge, self._live, self._drafted = draft, judge, live, drafted
        self._layer = layer

    def among(self, proposals: Sequence[Proposal], folder: str) -> list[str]:
        """Their names. The proposals lie in this git folder, which holds those of submodules."""
        by_repository = defaultdict(list)
        for each in proposals:
            place = locate(each.path[len(folder) :])
            if _is_a_record(place) and each.new.kind == "file" and each.new.size <= LARGE:
                by_repository[folder + place.common].append(each)
        found = (name for each in by_repository.items() for name in self._in_repository(*each))
        return sorted(set(map(os.fsdecode, found)))

    def _in_repository(self, common: str, records: list[Proposal]) -> Iterator[bytes]:
        if not (secrets := dict(self._secrets_of(common))):
            return
        folders = [common + "objects"]
        kept = {p: source for p, source in self._layer.items() if source and p.startswith(common)}
        written = kept | {
            path: new[0]
            for path, new in self._draft.changes.items()
            if new and path.startswith(common) and State.of(new[1]).kind == "file"
        }
        size = hash_size_of(read(Path(written.get(common + "config", common + "config"))))
        names = set(secrets.values())
        stand_ins = {(name, blob_id(self._draft.shown[p], size)) for p, name in secrets.items()}
        tips, staged = [], set[_Version]()
        for record in records:
            if locate(record.path[len(common) :]).role != "index":
                tips += _tips_in(self._drafted.read(record.source, LARGE))
            elif after := _staged_in(record.path, written, names, size):
                fresh = after.keys() - _staged_in(record.path, kept, names, size).keys()
                staged |= fresh
                stand_ins.update(self._staged_as_shown({e: after[e] for e in fresh}, secrets, size))
        has_fetched = self._has_fetched(common)  # then a new version may be someone else's
        with ObjectReader(folders, size, kept) as old, ObjectReader(folders, size, written) as new:
            for name, its_id in (*staged, *_newly_committed(tips, names, old, new)):
                is_made_here = not has_fetched and new.has(its_id) and not old.has(its_id)
                if is_made_here or (name, its_id) in stand_ins:
                    yield name

    def _has_fetched(self, common: str) -> bool:
        paths = (path for path in self._draft.changes if path.startswith(common))
        places = (locate(path[len(common) :]) for path in paths if "/objects/" not in path)
        return any(
            each.name.startswith(("FETCH_HEAD", "refs/remotes/")) and not each.common
            for each in places
        )

    def _staged_as_shown(
        self, staged: _Staged, secrets: dict[str, bytes], hash_size: int
    ) -> Iterator[_Version]:
        """The index tells these even if their content was fetched or stored earlier."""
        shown, changes = self._draft.shown, self._draft.changes
        sizes = [(name, len(shown[path])) for path, name in secrets.items() if path not in changes]
        for (name, its_id), fields in staged.items():
            if any(is_of_a_file(fields, size, hash_size) for each, size in sizes if each == name):
                yield name, its_id

    def _secrets_of(self, common: str) -> Iterator[tuple[str, bytes]]:
        """Each path that has a stand-in, with its name in a work tree of this repository."""
        repositories = self._draft.survey.repositories
        tops = [str(each.top) for each in repositories if f"{each.common_folder}/" == common]
        for top in (os.path.join(each, "") for each in tops or [parent_of(common)]):
            for path in self._draft.shown:
                is_inside = path.startswith(top) and not path.startswith(common)
                if is_inside and not self._is_like_its_stand_in(path) and self._is_secret(path):
                    yield path, os.fsencode(path.removeprefix(top))

    def _is_secret(self, path: str) -> bool:
        """The script of `--verify` is shown in a file's place too."""
        return path in self._layer or self._judge.is_secret(path)

    def _is_like_its_stand_in(self, path: str) -> bool:
        """As an `.npmrc` with no token is."""
        shown, real = self._draft.shown[path], State.of(self._live.status(path))
        if real.kind != "file" or real.size != len(shown):
            return False
        return not shown or self._live.read(path, real.size) == shown


def _is_a_record(place: Place) -> bool:
    """Not ORIG_HEAD or a log, which may name a commit that has been mended since."""
    if place.name == "logs/refs/stash":  # nothing else holds the older stashes
        return True
    return place.role in ("index", "ref", "table") and place.name != "ORIG_HEAD"


def _staged_in(index: str, elsewhere: dict[str, str], names: set[bytes], hash_size: int) -> _Staged:
    def content(path: str) -> bytes:
        return read(Path(elsewhere.get(path, path)), LARGE)

    with suppress(BadIndex):
        whole = parse(content(index), hash_size, lambda shared: content(parent_of(index) + shared))
        return versions_staged(whole, names)
    return {}


def _tips_in(data: bytes) -> list[bytes]:
    with suppress(BadTable):
        data = os.fsencode(" ".join(refs_in_table(data).values()))
    return ids_in(data)


def _newly_committed(
    waiting: list[bytes], names: set[bytes], old: ObjectReader, new: ObjectReader
) -> Iterator[_Version]:
    seen = set()
    while waiting:
        commit_id = waiting.pop()
        if commit_id in seen or old.read(commit_id)[0] or not (commit := new.commit(commit_id)):
            continue
        seen.add(commit_id)
        waiting += commit.parents
        for files in new.files_changed_by(commit):
            versions = ((os.fsencode(path), object_id) for path, object_id in files)
            yield from (each for each in versions if each[0] in names)
