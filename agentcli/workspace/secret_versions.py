"""Which files in a repository's commits are secret, and what to learn from each."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from agentcli.errors import UsageError
from agentcli.workspace.access import Access, Judge
from agentcli.workspace.files import split
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.lesson import Lesson
from agentcli.workspace.masks import rank_of
from agentcli.workspace.secrets.contents import has_place_for_login, holds_secret

Version = tuple[str, bytes]
"""A file's path from the repository's top, and the id of its content."""


class SecretVersions:
    def __init__(self, access: Access, top: Path) -> None:
        self._access, self._top, self._judge = access, os.path.join(top, ""), Judge(access)
        self._learned: set[Version] = set()

    def may_be_secret(self, name: str) -> bool:
        return self._is_hidden(self._top + name) or has_place_for_login(*split("/" + name))

    def _is_hidden(self, path: str) -> bool:
        """As it would be if it were there now."""
        judge, (folder, name) = self._judge, split(path)
        try:
            if judge.secret_folder_around(path) or judge.is_alias(path):
                return True
            return self._access.rules.hide_name(judge.scope_in(folder), folder, name)
        except UsageError:  # an `.agentignore` outside the root that cannot be read
            return True

    def not_learned(self, found: Iterable[Version]) -> list[Version]:
        return [each for each in found if each not in self._learned]

    def learn(
        self, found: Iterable[Version], reader: ObjectReader, lesson: Lesson
    ) -> Iterator[None]:
        """Works while it is iterated over."""
        new = self.not_learned(found)
        for name, object_id in sorted(new, key=lambda each: rank_of("/" + each[0])):
            self._learn(reader, name, object_id, lesson)
            yield

    def _learn(self, reader: ObjectReader, name: str, object_id: bytes, lesson: Lesson) -> None:
        path, from_the_top = self._top + name, "/" + name
        if lesson.has_room_for(from_the_top):
            if (data := reader.file(object_id, lesson.largest_for(from_the_top))) is None:
                return  # a partial clone, or git-lfs, may fetch it yet
            if self._is_hidden(path):
                lesson.add(from_the_top, data)
            elif holds_secret(*split(from_the_top), data) and not self._access.rules.unhide(path):
                lesson.add(from_the_top, data, only_logins=True)
        self._learned.add((name, object_id))
