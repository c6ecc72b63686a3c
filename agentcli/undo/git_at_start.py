"""The root's repository as a command found it, which an overlay keeps no copy of."""

from __future__ import annotations

import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from agentcli.workspace.files import Cursor
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.repository import Repository


class GitAtStart:
    def __init__(self) -> None:
        self.logs: set[str] = set()
        """Those of the branches and the stash."""
        self._repository: Repository | None = None
        self._index: BinaryIO | None = None
        self._head, self._holding = b"", ExitStack()

    def note(self, root: Path, began_ns: int) -> None:
        self._repository = repository = Repository.around(root)
        if not repository:
            return
        logs = f"{repository.common_folder}/logs/refs"
        self.logs = {f"{at}/{name}" for at, _, names in os.walk(f"{logs}/heads") for name in names}
        self.logs |= set(filter(os.path.exists, [f"{logs}/stash"]))
        self._head = _head_of(repository)
        # Git replaces its index and never writes in it, so the open file stays as it is.
        with suppress(OSError), Cursor() as live:
            index = self._holding.enter_context(live.open(f"{repository.git_folder}/index"))
            if os.fstat(index.fileno()).st_ctime_ns <= began_ns:
                self._index = index

    def still_stages_the_same(self, path: str) -> bool:
        """Whether the index there was at most refreshed, as by `git status`."""
        from agentcli.workspace.git.index import same_entries

        repository = self._repository
        if not (repository and self._index and path == f"{repository.git_folder}/index"):
            return False
        self._index.seek(0)
        is_same = same_entries(self._index.read(LARGE), read(Path(path), LARGE), path)
        return is_same and _head_of(repository) == self._head

    def close(self) -> None:
        self._holding.close()


def _head_of(repository: Repository) -> bytes:
    from agentcli.workspace.git.records import value_of_head

    owner, common = f"{repository.git_folder}/", f"{repository.common_folder}/"
    return value_of_head(owner, common, lambda path: read(Path(path), LARGE)).strip()
