"""One root's lasting drafts."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agentcli.config.locations import make_project_folder, project_folder
from agentcli.storage import one_id
from agentcli.undo.lasting.draft import LOG, LastingDraft

_FOLDER = "drafts"


@dataclass(frozen=True)
class DraftOverview:
    id: str
    title: str
    updated: float
    files: int


class Shelf:
    def __init__(self, root: Path) -> None:
        self._root, self._top = root, os.path.join(root, "")

    def new(self) -> LastingDraft:
        return LastingDraft.create(make_project_folder(self._root) / _FOLDER, self._top)

    def _place(self) -> Path:
        return (project_folder(self._root) / _FOLDER).resolve()

    def _logs(self) -> list[Path]:
        """Newest first."""
        times = {}
        for log in self._place().glob(f"*/{LOG}"):
            with suppress(FileNotFoundError):  # a running batch has just applied it
                times[log] = log.stat().st_mtime_ns
        return sorted(times, key=times.__getitem__, reverse=True)

    def all(self) -> Iterator[LastingDraft]:
        """Newest first, and one at a time: a queued batch has one for each item."""
        for log in self._logs():
            if draft := self.open(log.parent.name):
                yield draft

    def open(self, draft_id: str) -> LastingDraft | None:
        try:
            return LastingDraft(self._place() / draft_id, self._top)
        except FileNotFoundError:
            return None

    def find(self, prefix: str | None) -> LastingDraft:
        """The draft whose id starts with `prefix`, or the newest."""
        ids = [log.parent.name for log in self._logs()]
        return LastingDraft(self._place() / one_id(prefix, ids, "draft", self._root), self._top)

    def of_session(self, session_id: str) -> LastingDraft | None:
        for draft in self.all():
            if any(record.get("session") == session_id for record in draft.records):
                return draft
        return None

    def overviews(self) -> list[DraftOverview]:
        return [_overview(draft) for draft in self.all()]


def _overview(draft: LastingDraft) -> DraftOverview:
    turns = [each for each in draft.records if each["type"] == "turn"]
    own = (entry for entry in draft.entries.values() if entry.product.role == "source")
    return DraftOverview(
        id=draft.id,
        title=turns[0]["title"] if turns else "",
        updated=max((each.get("time", 0) for each in draft.records), default=0),
        files=sum(entry.base.has_content or entry.new.has_content for entry in own),
    )
