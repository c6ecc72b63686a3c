"""One root's saved sessions."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agentcli.config.locations import project_folder
from agentcli.errors import UsageError
from agentcli.events import Json
from agentcli.session import Session, log
from agentcli.session.log import Log
from agentcli.storage import one_id

_END_OF_FILE = 512


@dataclass(frozen=True)
class Overview:
    id: str
    title: str
    updated: float
    steps: int
    cost_usd: float | None


class Store:
    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, project_folder(root) / "sessions"

    def new(self) -> Session:
        return Session(self._new_log())

    def open(self, prefix: str | None = None) -> Session:
        return Session(Log(self.find(prefix), self.root))

    def view(self, prefix: str | None = None) -> Session:
        """A copy in memory: it takes no lock, and saves nothing."""
        return Session(records=log.read(self.find(prefix)))

    def fork(self, prefix: str | None = None) -> Session:
        return self.copy_of(log.read(self.find(prefix)))

    def copy_of(self, records: list[Json]) -> Session:
        branch = self._new_log()
        branch.append(*(each for each in records if each["type"] != "session"))
        return Session(branch)

    def remove(self, prefix: str) -> str:
        held = Log(self.find(prefix), self.root)
        held.path.unlink()
        held.close()
        return held.id

    def find(self, prefix: str | None) -> Path:
        """The session whose id starts with `prefix`, or the newest."""
        files = self._newest_first() if prefix is None else self._files()
        ids = [each.name.removesuffix(".jsonl") for each in files]
        return self.folder / f"{one_id(prefix, ids, 'session', self.root)}.jsonl"

    def overviews(self) -> list[Overview]:
        return [_overview(entry) for entry in self._newest_first()]

    def _new_log(self) -> Log:
        return Log(self.folder / f"{os.urandom(6).hex()}.jsonl", self.root)

    def _files(self) -> list[os.DirEntry[str]]:
        entries = os.scandir(self.folder) if self.folder.is_dir() else ()
        return [entry for entry in entries if entry.name.endswith(".jsonl")]

    def _newest_first(self) -> list[os.DirEntry[str]]:
        saved = [entry for entry in self._files() if entry.stat().st_size]
        return sorted(saved, key=lambda entry: entry.stat().st_mtime_ns, reverse=True)


def _overview(entry: os.DirEntry[str]) -> Overview:
    """Reads only the first line and the last, unless the session ended in mid-turn."""
    status = entry.stat()
    with open(entry.path, "rb", buffering=1024) as file:
        header = log.parse([file.readline()])
        file.seek(max(status.st_size - _END_OF_FILE, 0))
        ending = log.parse([file.read().rstrip(b"\n").rpartition(b"\n")[2]])
        if ending and ending[0]["type"] == "end":
            steps, cost = ending[0]["steps"], ending[0]["cost_usd"]
        else:
            file.seek(0)
            steps, cost = 0, None
            with suppress(UsageError):  # opening it says what is wrong
                session = Session(records=log.parse(file))
                steps, cost = session.steps, session.cost_usd
    title = header[0].get("title", "") if header else ""
    return Overview(entry.name.removesuffix(".jsonl"), title, status.st_mtime, steps, cost)
