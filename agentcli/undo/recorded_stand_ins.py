"""Finds the stand-ins that a command has put into git's index or into a commit.

From there, the user's own git would later write one over its secret.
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
from agentcli.workspace.git.index import newly_staged, staged_from_files
from agentcli.workspace.git.index_format import blob_id, hash_size_of
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.object_reader import ObjectReader, ids_in
from agentcli.workspace.git.reftable import BadTable, refs_in_table
from agentcli.workspace.layer import Layer
from agentcli.workspace.secrets.values import PLACEHOLDER

_LARGEST_CHANGED = 10_000_000
_Ids = dict[bytes, set[bytes]]
"""For each secret's name in git, the ids of the contents that must not be recorded for it."""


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
            # ORIG_HEAD is like a log: it may name a commit that has been mended since.
            is_a_record = place.role in ("index", "ref", "table") and place.name != "ORIG_HEAD"
            if is_a_record and each.new.kind == "file" and each.new.size <= LARGE:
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
        with ObjectReader(folders, size, kept) as old, ObjectReader(folders, size, written) as new:
            ids: _Ids = defaultdict(set)
            for path, name in secrets.items():
                ids[name].update(self._ids_of_stand_in(path, old, size))
            for name, its_id in self._staged_as_shown(records, secrets, size):
                if not old.read(its_id)[0]:
                    ids[name].add(its_id)
            for record in records:
                data = self._drafted.read(record.source, LARGE)
                if locate(record.path[len(common) :]).role == "index":
                    was_a_file = State.of(record.old).kind == "file"
                    before = self._live.read(record.path, LARGE) if was_a_file else b""
                    yield from newly_staged(before, data, ids)
                else:
                    yield from _newly_committed(_tips_in(data), ids, old, new)

    def _staged_as_shown(
        self, records: list[Proposal], secrets: dict[str, bytes], hash_size: int
    ) -> Iterator[tuple[bytes, bytes]]:
        """A filter, such as git-crypt's, gives a stand-in an id that only the index can tell."""
        shown = self._draft.shown
        sizes = {name: len(shown[path]) for path, name in secrets.items() if shown[path]}
        for record in records if sizes else ():
            if record.path.endswith("/index"):
                data = self._drafted.read(record.source, LARGE)
                yield from staged_from_files(data, sizes, hash_size)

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

    def _ids_of_stand_in(self, path: str, old: ObjectReader, hash_size: int) -> Iterator[bytes]:
        """As it was shown, and as the command has changed it."""
        shown = self._draft.shown[path]
        yield blob_id(shown, hash_size)
        source, status = self._draft.changes.get(path) or ("", None)
        if State.of(status).kind != "file":
            return
        with suppress(OSError):  # it is too large, or git could not have read it either
            changed = self._drafted.read(source, _LARGEST_CHANGED)
            is_from_a_checkout = old.read(changed_id := blob_id(changed, hash_size))[0]
            if not is_from_a_checkout and (shown in changed or PLACEHOLDER.encode() in changed):
                yield changed_id


def _tips_in(data: bytes) -> list[bytes]:
    with suppress(BadTable):
        data = os.fsencode(" ".join(refs_in_table(data).values()))
    return ids_in(data)


def _newly_committed(
    waiting: list[bytes], ids: _Ids, old: ObjectReader, new: ObjectReader
) -> Iterator[bytes]:
    seen = set()
    while waiting:
        commit_id = waiting.pop()
        if commit_id in seen or old.read(commit_id)[0] or not (commit := new.commit(commit_id)):
            continue
        seen.add(commit_id)
        waiting += commit.parents
        for files in new.files_changed_by(commit):
            names = ((os.fsencode(path), object_id) for path, object_id in files)
            yield from (name for name, object_id in names if object_id in ids.get(name, ()))
