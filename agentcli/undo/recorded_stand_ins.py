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
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.new_versions import NewVersions
from agentcli.workspace.layer import Layer
from agentcli.workspace.layer_repositories import repositories_in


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
        stand_ins = {
            index: dict(self._stand_ins_in(top, common)) for index, top in self._work_trees(common)
        }
        if not any(stand_ins.values()):
            return set()
        kept = {p: source for p, source in self._layer.items() if source and p.startswith(common)}
        changes = {
            path: new for path, new in self._draft.changes.items() if path.startswith(common)
        }
        written = {
            path: new[0] for path, new in changes.items() if new and State.of(new[1]).kind == "file"
        }
        # A branch's old file would outweigh what `git gc` has packed.
        written |= {p: "" for p, new in changes.items() if not new and "/refs/heads/" in p}
        versions = NewVersions(common, stand_ins, kept, written, self._draft.began_ns)
        return {name for name, _ in versions.made_in(records)}

    def _work_trees(self, common: str) -> list[tuple[str, str]]:
        """The index and the top of each."""
        return [
            (f"{each.git_folder}/index", os.path.join(each.top, ""))
            for each in repositories_in(self._draft.survey, self._layer)
            if f"{each.common_folder}/" == common
        ] or [(common + "index", parent_of(common))]

    def _stand_ins_in(self, top: str, common: str) -> Iterator[tuple[bytes, bytes]]:
        """Each one's name in git, and its content."""
        for path, shown in self._draft.shown.items():
            is_inside = path.startswith(top) and not path.startswith(common)
            if is_inside and not self._is_like_its_stand_in(path) and self._is_secret(path):
                yield os.fsencode(path.removeprefix(top)), shown

    def _is_secret(self, path: str) -> bool:
        """The script of `--verify` is shown in a file's place too."""
        return path in self._layer or self._judge.is_secret(path)

    def _is_like_its_stand_in(self, path: str) -> bool:
        """As an `.npmrc` with no token is."""
        shown, real = self._draft.shown[path], State.of(self._live.status(path))
        if real.kind != "file" or real.size != len(shown):
            return False
        return not shown or self._live.read(path, real.size) == shown
