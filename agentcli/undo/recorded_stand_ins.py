"""Finds the stand-ins that a command has put into git's index or into a commit.

From there, the user's own git would later write one over its secret. A filter, such as git-crypt's,
gives a stand-in an id that we cannot foresee. But a command cannot read the real file, so any
version of it counts as one, unless the user has staged it or someone else has committed it.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from agentcli.undo.drafted import Drafted
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.git.index_format import blob_id
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.new_versions import NewVersions
from agentcli.workspace.layer import Layer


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
            is_a_record = place.role in ("index", "ref", "log")
            if is_a_record and each.new.kind == "file" and each.new.size <= LARGE:
                by_repository[folder + place.common].append(each.path)
        found = (name for each in by_repository.items() for name in self._in_repository(*each))
        return sorted(set(map(os.fsdecode, found)))

    def _in_repository(self, common: str, records: list[str]) -> set[bytes]:
        if not (secrets := dict(self._secrets_of(common))):
            return set()
        kept = {p: source for p, source in self._layer.items() if source and p.startswith(common)}
        written = {
            path: new[0]
            for path, new in self._draft.changes.items()
            if new and path.startswith(common) and State.of(new[1]).kind == "file"
        }
        versions = NewVersions(common, set(secrets.values()), kept, written, self._draft.began_ns)
        shown, size = self._draft.shown, versions.hash_size
        stand_ins = {(name, blob_id(shown[path], size)) for path, name in secrets.items()}
        recorded, made_here = versions.in_records(records)
        return {name for name, _ in made_here | (recorded & stand_ins)}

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
