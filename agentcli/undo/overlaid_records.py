"""Reads git's records as they are, or as they would be after some changes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from agentcli.workspace.git.config_format import is_true, last_value, readable_part
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.reftable import log_of_head, refs_in_stack


class Wanted(NamedTuple):
    source: str
    """Where the file's content waits. Empty if there is to be no file."""
    written_at: int
    """When git first wrote that content."""


class Records:
    """A repository's, with `wanted` laid over them."""

    def __init__(self, common: str, wanted: Mapping[str, Wanted]) -> None:
        self.common = common
        self._wanted = wanted
        self.changed = {
            p.removeprefix(common): w for p, w in wanted.items() if p.startswith(common)
        }
        self.changed_refs = [name for name in self.changed if name.startswith("refs/")]

    def _source(self, path: str) -> str:
        return self._wanted[path].source if path in self._wanted else path

    def data(self, path: str) -> bytes:
        return read(Path(source), LARGE) if (source := self._source(path)) else b""

    def has(self, path: str) -> bool:
        return os.path.isfile(self._source(path))

    def text(self, path: str) -> str:
        return os.fsdecode(self.data(path)).strip()

    def written_at(self, path: str) -> int:
        """When the changes wrote it. 0 if they did not."""
        return self._wanted[path].written_at if path in self._wanted else 0

    def is_newer(self, path: str) -> bool:
        """Whether it is no part of the changes, and someone has written it since."""
        with suppress(OSError):
            latest = max(each.written_at for each in self._wanted.values())
            return path not in self._wanted and os.stat(path).st_mtime_ns > latest
        return False

    def sets(self, branch: str) -> bool:
        """Whether the changes themselves say what it is, so that the caller has compared it."""
        return branch in self.changed or "reftable/tables.list" in self.changed

    def _in_reftable(self, owner: str) -> dict[str, str]:
        return refs_in_stack(self._reader_of_tables(owner))

    def _reader_of_tables(self, owner: str) -> Callable[[str], bytes]:
        return lambda name: self.data(f"{owner}reftable/{name}")

    @cached_property
    def packed(self) -> dict[str, str]:
        lines = re.findall(r"(?m)^(\w+) (refs/.+)$", self.text(self.common + "packed-refs"))
        return {name: value for value, name in lines}

    def loose(self, name: str) -> str:
        return self.text(self.common + name)

    def value(self, name: str) -> str:
        return self.loose(name) or self.packed.get(name, "")

    def head(self, owner: str) -> tuple[str, str]:
        """Its branch, which is "" if it is detached, and its commit."""
        head = self._in_reftable(owner).get("HEAD") or self.text(owner + "HEAD")
        if (branch := head.removeprefix("ref: ")) == head:
            return "", head
        return branch, self.tip(branch)

    def log_of_head(self, owner: str) -> str:
        return log_of_head(self._reader_of_tables(owner)) or self.text(owner + "logs/HEAD")

    def has_left_its_log(self, owner: str) -> bool:
        """Whether `HEAD` was written after its log, as by `git checkout --orphan`."""
        with suppress(OSError):
            head, log = (os.stat(self._source(owner + name)) for name in ("HEAD", "logs/HEAD"))
            return head.st_mtime_ns > log.st_mtime_ns
        return False

    def tracks_files(self, owner: str) -> bool:
        index = self.data(owner + "index")
        return any(index[8:12]) or b"link" in index  # their number, or a second file with them

    def tip(self, branch: str) -> str:
        return self._in_reftable(self.common).get(branch) or self.value(branch)

    def tips(self, *prefixes: str) -> list[str]:
        """The values of all refs whose names start with one of these."""
        files = (each for each in Path(self.common).glob("refs/**/*") if each.is_file())
        loose = (str(each).removeprefix(self.common) for each in files)
        names = {*loose, *self.changed_refs, *self.packed}
        refs = {name: self.value(name) for name in names} | self._in_reftable(self.common)
        return [value for name, value in refs.items() if name.startswith(prefixes)]

    def _of_rebase(self, owner: str, name: str) -> str:
        return self.text(f"{owner}rebase-merge/{name}") or self.text(f"{owner}rebase-apply/{name}")

    def being_rebased(self, owner: str) -> list[tuple[str, str]]:
        """The branches that its rebase will move, each with the commit that git expects to find."""
        branch, commit, stacked = (
            self._of_rebase(owner, name) for name in ("head-name", "orig-head", "update-refs")
        )
        return re.findall(r"(?m)^(refs/.+)\n(\w+)", f"{branch}\n{commit}\n{stacked}")

    def branch_in_use(self, owner: str) -> str:
        """The one that it is on, or goes back to after a rebase or a bisect."""
        branch = self.head(owner)[0] or self._of_rebase(owner, "head-name")
        if branch.startswith("refs/"):
            return branch
        bisected = self.text(owner + "BISECT_START")  # a commit, if it started on no branch
        return "" if re.fullmatch("([0-9a-f]{40,})?", bisected) else f"refs/heads/{bisected}"

    def is_bare(self) -> bool:
        settings = b"\n".join(self.data(self.common + n) for n in ("config", "config.worktree"))
        return is_true(last_value(readable_part(settings), "core.bare"))
