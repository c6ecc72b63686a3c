"""The secret files in one repository's commits and index. How far the search has come is saved."""

from __future__ import annotations

import marshal
import os
import stat
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from pathlib import Path

from agentcli.config.locations import make_project_folder, project_folder
from agentcli.storage import digest, make_private, write_private
from agentcli.workspace.access import Access
from agentcli.workspace.files import split, stamp_at
from agentcli.workspace.git.files import read
from agentcli.workspace.git.index_format import MODE, STAT_SIZE, BadIndex, Entry, Index, is_skipped
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.git.versions import Progress, VersionSearch
from agentcli.workspace.lesson import Lesson
from agentcli.workspace.secret_versions import SecretVersions, Version
from agentcli.workspace.secrets.contents import has_place_for_login
from agentcli.workspace.survey import Survey
from agentcli.workspace.unlanded import Known

_STEPS_WORTH_SAVING, _SECONDS_WORTH_SAVING = 200, 0.1
"""In all repositories together, since a later run repeats what is not saved."""
_SECONDS_BETWEEN_SAVES = 1
"""A run may end long before a slow round does."""
_DIGEST_LENGTH = 64
_ENTRIES_IN_A_STEP = 1000


class RepositoryHistory:
    def __init__(self, access: Access, repository: Repository, rules: str) -> None:
        self._access, self.repository, self.rules = access, repository, rules
        self._top = os.path.join(repository.top, "")
        self._versions = SecretVersions(access, repository.top)
        self._name = f"searched/{digest(os.fsencode(self._top))[:16]}"
        self.search = VersionSearch(repository, cache(self._versions.may_be_secret), self._load())
        self._staged: list[Version] = []
        self._index_stamp: tuple[int, ...] = ()
        self._entries_seen: set[int] = set()

    def known(self) -> Known:
        progress = self.search.progress
        wanted = self._versions.not_learned(list(progress.found))
        return Known(self.repository, progress.searched, wanted, list(progress.incomplete))

    def search_a_round(
        self, survey: Survey, lesson: Lesson, commits: int, share: float
    ) -> Iterator[None]:
        with self.search.reader() as reader:
            steps = 0
            began = saved_at = time.monotonic()
            for _ in self.search.steps(reader, commits):
                steps += 1
                if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    self._save()
                    saved_at = time.monotonic()
                yield
            seconds = time.monotonic() - began if steps else 0  # a huge folder is only one step
            if steps > _STEPS_WORTH_SAVING * share or seconds > _SECONDS_WORTH_SAVING * share:
                self._save()
            yield from self._search_the_index(survey)
            found = [*self._staged, *self.search.progress.found]
            yield from self._versions.learn(found, reader, lesson)

    def _search_the_index(self, survey: Survey) -> Iterator[None]:
        """It may hold a version that no commit does, even of a file that has been removed."""
        if (stamp := self.repository.index_stamp()) == self._index_stamp:
            return
        with suppress(BadIndex):
            index = self.repository.index()
            entries = yield from self._worth_a_look(index)
            new = [each for each in entries if hash(each) not in self._entries_seen]
            for number, (entry, fields) in enumerate(new):
                name = os.fsdecode(entry)
                is_in_doubt = not _is_plainly_open(self._top + name, survey)
                is_a_file = is_in_doubt and stat.S_ISREG(int.from_bytes(fields[MODE]))
                if is_a_file and self._versions.may_be_secret(name):
                    self._staged.append((name, fields[STAT_SIZE : index.flags_at]))
                if number % _ENTRIES_IN_A_STEP == 0:
                    yield
            self._entries_seen = set(map(hash, entries))
        self._index_stamp = stamp

    def _worth_a_look(self, index: Index) -> Generator[None, None, Sequence[Entry]]:
        """No survey has seen what a sparse checkout leaves out, so the verdicts on it are saved."""
        progress, flags_at = self.search.progress, index.flags_at
        left_out = [name for name, fields in index.entries if is_skipped(fields, flags_at)]
        if len(left_out) < _STEPS_WORTH_SAVING:
            return index.entries
        if (seal := digest(b"\0".join(left_out))) != progress.left_out[0]:
            secret = []
            for name in map(os.fsdecode, left_out):
                if self._versions.may_be_secret(name):
                    secret.append(name)
                yield
            progress.left_out = seal, secret
            self._save()
        plain = set(left_out).difference(map(os.fsencode, progress.left_out[1]))
        return [each for each in index.entries if each[0] not in plain]

    def _load(self) -> Progress:
        file = project_folder(Path(self._access.root)) / self._name
        with suppress(OSError, ValueError):  # it only saves time, and may be a newer Python's
            stored = file.read_bytes()
            seal, data = stored[:_DIGEST_LENGTH], stored[_DIGEST_LENGTH:]
            if seal == self._seal_of(data):
                fields = marshal.loads(data)
                return Progress(**fields | {"waiting": deque(fields["waiting"])})
        return Progress()

    def _seal_of(self, data: bytes) -> bytes:
        """It fits neither under other rules, nor after damage, which could lose a secret's name."""
        return digest(self.rules.encode() + data).encode()

    def _save(self) -> None:
        now = self.search.progress
        data = marshal.dumps(vars(now) | {"waiting": list(now.waiting)})
        store_quietly(self._access, self._name, self._seal_of(data) + data)


def all_that_decides_secrecy(access: Access, survey: Survey) -> str:
    """A search has to begin again when this changes."""
    above = (each / ".agentignore" for each in Path(access.root).parents)
    # Only some surveys enter dependency folders, and no masks are learned from those.
    own = filterfalse(access.rules.is_in_dependencies, survey.paths_named(".agentignore"))
    lists = [*map(Path, sorted(own)), *above]
    texts = [(str(each), read(each)) for each in lists]
    release = stamp_at(__file__)  # each may add to the secret names
    return digest(ascii((release, access.rules.given, texts, sorted(survey.aliases))).encode())


def store_quietly(access: Access, name: str, data: bytes) -> None:
    with suppress(OSError):  # this run's masks do not depend on it
        file = make_project_folder(Path(access.root)) / name
        make_private(file.parent)
        write_private(file, data)


def _is_plainly_open(path: str, survey: Survey) -> bool:
    """Much quicker than to judge the path anew, and true of most."""
    folder, name = split(path)
    found = survey.folders.get(folder)
    is_seen = found is not None and name in found.names and path not in survey.hidden
    return is_seen and not has_place_for_login(folder, name)
