"""Learns what to mask from a workspace's secret files, and reads each again only after a change."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from agentcli.storage import digest
from agentcli.text import output_text
from agentcli.workspace.access import Access, Judge
from agentcli.workspace.files import Cursor, Stamp, is_settled, parent_of, split, stamp_of
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.secrets.contents import has_place_for_login
from agentcli.workspace.secrets.masking import Mask
from agentcli.workspace.secrets.names import is_secret_name
from agentcli.workspace.secrets.tokens import as_bytes
from agentcli.workspace.secrets.urls import credentials_in_urls
from agentcli.workspace.secrets.values import names_credential
from agentcli.workspace.survey import Survey

_ROOM_FOR_SECRET_NAMES, _ROOM_FOR_OTHERS = 3_000_000, 300_000
"""In bytes. The others may be a hidden folder of data, which would take seconds to go through."""
_SHARE_AT_A_GLANCE = 0.03
_LARGEST_FILE, _COST_OF_OPENING = 1_000_000, 1000
DOTENV, SECRET_NAME, OTHER = range(3)
_FOLDER_ENTERED = r"""(?:\bcd|\bgit -C) +["']?([\w./@+-]+)"""


def rank_of(path: str) -> int:
    """How surely a hidden file holds credentials. The surest get the room first."""
    if is_secret_name(*split(path)) or has_place_for_login(*split(path)):
        return DOTENV if ".env" in path else SECRET_NAME
    return OTHER


class Masks:
    """A value stays masked after its file has changed or gone: a log may still hold it."""

    def __init__(self) -> None:
        self._mask, self._learning = Mask(), threading.Lock()
        self._survey: Survey | None = None
        self._stamps: dict[tuple[str, str], Stamp] = {}
        self.digests_by_size: dict[int, set[str]] = {}
        """Of the files whose lines are masked."""

    def as_of(self, survey: Survey) -> Mask:
        with self._learning:
            if survey is not self._survey:
                self._mask = self._mask.joined(Mask(self._changed_files(survey)))
                self._survey = survey
            return self._mask

    def learn_at_a_glance(self, glance: Survey) -> None:
        """From only as many files as the first request can wait for."""
        with self._learning:
            self._mask = self._mask.joined(Mask(self._changed_files(glance, _SHARE_AT_A_GLANCE)))

    def add(self, more: Mask) -> None:
        with self._learning:
            self._mask = self._mask.joined(more)

    def is_a_copy(self, data: bytes) -> bool:
        """Of one of those, with a line that no ordinary file has."""
        if digest(data) not in self.digests_by_size.get(len(data), ()):
            return False
        text = output_text(data)
        return any(lines.apply(text) != text for lines in self._mask.lines)

    def learn_variables(self, variables: Mapping[str, str]) -> None:
        """The user's own, for commands that get them. `PWD` is named like a password."""
        lines = (
            f"{name}='{value}'\n"
            for name, value in variables.items()
            if (names_credential(name) or credentials_in_urls(value)) and not os.path.isabs(value)
        )
        if text := "".join(lines):
            self.add(Mask([("/.env", as_bytes(text))]))

    def leave_lines_in(self, arguments: object) -> None:
        """Those of a call. What the model writes, it has to be able to read again."""
        if isinstance(arguments, str):
            for lines in self._mask.lines:
                lines.leave_those_in(as_bytes(arguments))
        elif isinstance(arguments, (dict, list)):
            for each in arguments.values() if isinstance(arguments, dict) else arguments:
                self.leave_lines_in(each)

    def _changed_files(self, survey: Survey, share: float = 1) -> Iterator[tuple[str, bytes]]:
        named: list[tuple[str, str]] = []
        others: list[tuple[str, str]] = []
        for path, named_by in survey.secret_files.items():
            (others if rank_of(named_by) == OTHER else named).append((path, named_by))
        named.sort(key=lambda each: rank_of(each[1]))
        yield from self._changed_among(named, int(_ROOM_FOR_SECRET_NAMES * share))
        yield from self._changed_among(others, int(_ROOM_FOR_OTHERS * share))

    def _changed_among(
        self, files: list[tuple[str, str]], room: int
    ) -> Iterator[tuple[str, bytes]]:
        with Cursor() as cursor:
            for path, named_by in files:
                room -= _COST_OF_OPENING
                if room < 0:
                    return
                with suppress(OSError):  # what we may not read, no tool can print
                    status = cursor.status(path)
                    if not status or status.st_size > min(room, _LARGEST_FILE):
                        continue
                    room -= status.st_size
                    if self._stamps.get((path, named_by)) != stamp_of(status):
                        yield named_by, cursor.read(path, _LARGEST_FILE)
                    if is_settled(status):
                        self._stamps[path, named_by] = stamp_of(status)


class GitPaths:
    """The paths in one output of git's. They start from where it ran, or from the top above."""

    def __init__(self, access: Access, command: str) -> None:
        self._access, self._command = access, command

    @cached_property
    def _starts(self) -> set[Path]:
        names = ["", *re.findall(_FOLDER_ENTERED, self._command)]
        entered = (os.path.normpath(os.path.join(self._access.root, name)) for name in names)
        folders = [Path(each) for each in entered if self._access.top_of(each)]
        return {*folders, *(each.top for each in map(Repository.around, folders) if each)}

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self._access)

    def is_a_file(self, name: str) -> bool:
        return any(os.path.isfile(os.path.join(start, name)) for start in self._starts)

    def is_listed(self, name: str) -> bool:
        """Whether it is hidden, though its name need not say so."""
        for start in self._starts:
            path = os.path.normpath(os.path.join(start, name.replace("\0", "")))
            is_inside = self._access.top_of(parent_of(path)) and path + "/" not in self._access.tops
            if is_inside and (self._judge.is_listed(path) or self._judge.is_alias(path)):
                return True
        return False
