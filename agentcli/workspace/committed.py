"""Learns masks from the secret files in git's history, so that no way of printing one matters.

Commands can read git's objects. The search begins with the first of them, and goes on beside them.
If it finds a credential, a command may copy that into a file, so later runs search for any tool.
"""

from __future__ import annotations

import marshal
import os
import re
import stat
import threading
import time
from collections import deque
from collections.abc import Container, Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from pathlib import Path

from agentcli.config.locations import make_project_folder, project_folder
from agentcli.storage import digest, make_private, write_private
from agentcli.threads import in_background, stop_if_abandoned
from agentcli.workspace.access import MOST_ENTRIES_FOR_FILE_TOOLS, Access
from agentcli.workspace.files import Stamp, split, stamp_at
from agentcli.workspace.git.files import read
from agentcli.workspace.git.index_format import MODE, STAT_SIZE, BadIndex, Entry, Index, is_skipped
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.git.versions import Progress, VersionSearch
from agentcli.workspace.layer import Layer
from agentcli.workspace.lesson import Lesson
from agentcli.workspace.masks import Masks
from agentcli.workspace.rules import has_valid_head
from agentcli.workspace.secret_versions import SecretVersions, Version
from agentcli.workspace.secrets.contents import has_place_for_login
from agentcli.workspace.survey import Survey
from agentcli.workspace.unlanded import Known, UnlandedCommits, additions_in

_COMMITS_BEFORE_A_COMMAND, _CPU_SECONDS_BEFORE_A_COMMAND = 100, 0.1
"""Enough for all of a small history, or what is new in a large one."""
_LONGEST_WAIT_IN_SECONDS, _SECONDS_UNTIL_CTRL_C_COUNTS = 15, 0.1
_SECONDS_IN_A_HURRY = 0.3
_COMMITS_IN_A_ROUND = 2000
_STEPS_WORTH_SAVING, _SECONDS_WORTH_SAVING = 200, 0.1
"""In all repositories together, since a later run repeats what is not saved."""
_SECONDS_BETWEEN_SAVES = 1
"""A run may end long before a slow round does."""
_DIGEST_LENGTH = 64
_MARK = "searched/has-credentials"
_ENTRIES_IN_A_STEP = 1000
_RUNS_NO_OTHER_PROGRAM = r"\s*((cat|cd|echo|grep|head|ls|pwd|tail|true|wc)(\s.*)?)?"


class CommittedSecrets:
    def __init__(self, access: Access, masks: Masks) -> None:
        self._access, self._masks = access, masks
        self._lesson = Lesson()
        self._histories: dict[Path, _History] = {}
        self._unlanded, self._rules = UnlandedCommits(access, masks), ""
        self.searched_clones: dict[str, list[Stamp]] = {}
        """Those in the sandbox, as they were when they were searched under the present rules."""
        self._survey: Survey | None = None
        self._starting, self._stopped = threading.Lock(), threading.Event()
        self._rest: Future[None] | None = None
        self._waiting, self._seconds_left_to_wait = threading.Lock(), 0.0
        self._recalling, self._has_recalled, self._has_marked = threading.Lock(), False, False

    def catch_up(self, command: str) -> None:
        """Before a command, and after a survey. It blocks."""
        self._search(to_its_end=_may_read_history(command))

    def search_unlanded(
        self, files: Layer, changed: Container[str] = (), *, in_a_hurry: bool = False
    ) -> None:
        """Git's objects among the files of a draft. It blocks, if there are new ones.

        `changed` are the paths that the command has written.
        """
        if additions := additions_in(files):
            seconds = _SECONDS_IN_A_HURRY if in_a_hurry else _LONGEST_WAIT_IN_SECONDS
            self._unlanded.search(additions, self._known, changed, seconds, may_go_on=in_a_hurry)

    def _known(self, objects: str) -> Known:
        """Of the repository with this object folder, which may be one that only a draft has."""
        folder = Path(objects).parent
        for history in list(self._histories.values()):
            if history.repository.common_folder == folder:
                return history.known()
        real = (Repository.around(Path(self._access.root)), *self._access.latest.repositories)
        new = Repository(folder.parent if folder.name == ".git" else folder, folder, folder)
        return Known(next((each for each in real if each and each.common_folder == folder), new))

    def recall(self) -> None:
        """After a survey. It blocks.

        Learns again, once, the credentials that an earlier run has found. Once the search has
        begun, it also learns those of a new repository, as one that a command has just cloned.
        """
        with self._recalling:
            is_due = not self._has_recalled and os.path.exists(self._mark())
            if is_due or self._has_a_new_repository():
                self._search(to_its_end=True)
            self._has_recalled = True

    def _has_a_new_repository(self) -> bool:
        found = self._access.latest.repositories if self._survey else ()
        return any(each.top not in self._histories for each in found)

    def _mark(self) -> Path:
        return project_folder(Path(self._access.root)) / _MARK

    def _leave_a_mark(self) -> None:
        self._has_marked = True
        if not os.path.exists(self._mark()):
            self._has_recalled = True  # no earlier run has found any
            _store(self._access, _MARK, b"")

    def _search(self, *, to_its_end: bool) -> None:
        if to_its_end:
            self._wait()  # a search under way knows of no repository or rule that came since
        with self._starting:
            if not self._rest or self._rest.done():
                self._start()
        if to_its_end:
            self._wait()

    def _wait(self) -> None:
        while self._rest and not self._rest.done() and self._seconds_left_to_wait > 0:
            with self._waiting:  # so that commands side by side count each second once
                began = time.monotonic()
                wait([self._rest], _SECONDS_UNTIL_CTRL_C_COUNTS)
                self._seconds_left_to_wait -= time.monotonic() - began
            stop_if_abandoned()

    def stop(self) -> None:
        self._stopped.set()

    def _start(self) -> None:
        survey = self._access.latest
        if _is_cut_short(survey):  # it may lack a list, and other rules would restart the search
            survey = self._access.survey(whole=True)
        began = time.thread_time()
        if survey is not self._survey:
            self._find_histories(survey)
            self._survey = survey
        steps = self._round(survey, _COMMITS_BEFORE_A_COMMAND)
        is_cut_short = any(
            time.thread_time() - began > _CPU_SECONDS_BEFORE_A_COMMAND for _ in steps
        )
        if is_cut_short or self._unfinished():
            self._seconds_left_to_wait = _LONGEST_WAIT_IN_SECONDS
            self._rest = in_background(lambda: self._finish(survey, steps), self._stopped)

    def _finish(self, survey: Survey, steps: Iterator[None]) -> None:
        while True:
            for _ in steps:
                stop_if_abandoned()
            if not self._unfinished():
                return
            steps = self._round(survey, _COMMITS_IN_A_ROUND)

    def _unfinished(self) -> list[_History]:
        return [each for each in self._histories.values() if each.search.has_work()]

    def _round(self, survey: Survey, commits: int) -> Iterator[None]:
        if unfinished := self._unfinished():
            share = 1 / len(self._histories)
            for history in unfinished:
                yield from history.search_a_round(survey, self._lesson, commits, share)
            if self._lesson.has_credentials() and not self._has_marked:
                self._leave_a_mark()
            yield from self._lesson.teach(self._masks, self._access, survey)

    def _find_histories(self, survey: Survey) -> None:
        access = self._access
        around = Repository.around(Path(access.root))
        rules = _all_that_decides_secrecy(access, survey)
        if rules != self._rules:
            self._unlanded, self._rules = UnlandedCommits(access, self._masks), rules
            self.searched_clones = {}
        git_folders = (Path(each).parent for each in survey.paths_named("objects/"))
        usual = {each.common_folder for each in survey.repositories}
        # Bare ones, and submodules that are not checked out.
        others = (each for each in git_folders if each not in usual and has_valid_head(str(each)))
        bare = [Repository(each, each, each) for each in others]
        for repository in filter(None, (around, *survey.repositories, *bare)):
            known = self._histories.get(repository.top)
            if not known or known.rules != rules:
                self._histories[repository.top] = _History(access, repository, rules)


def _is_cut_short(survey: Survey) -> bool:
    entries = (len(each.names) for each in survey.folders.values())
    return survey.leaves_out_folders and sum(entries) >= MOST_ENTRIES_FOR_FILE_TOOLS


def _may_read_history(command: str) -> bool:
    """Any script, test or build may call git, and its name does not tell."""
    parts = re.split(r"[\n;|(`]|(?<!>)&", command)
    return not all(re.fullmatch(_RUNS_NO_OTHER_PROGRAM, each) for each in parts)


def _store(access: Access, name: str, data: bytes) -> None:
    with suppress(OSError):  # this run's masks do not depend on it
        file = make_project_folder(Path(access.root)) / name
        make_private(file.parent)
        write_private(file, data)


def _all_that_decides_secrecy(access: Access, survey: Survey) -> str:
    """A search has to begin again when this changes."""
    above = (each / ".agentignore" for each in Path(access.root).parents)
    # Only some surveys enter dependency folders, and no masks are learned from those.
    own = filterfalse(access.rules.is_in_dependencies, survey.paths_named(".agentignore"))
    lists = [*map(Path, sorted(own)), *above]
    texts = [(str(each), read(each)) for each in lists]
    release = stamp_at(__file__)  # each may add to the secret names
    return digest(ascii((release, access.rules.given, texts, sorted(survey.aliases))).encode())


def _is_plainly_open(path: str, survey: Survey) -> bool:
    """Much quicker than to judge the path anew, and true of most."""
    folder, name = split(path)
    found = survey.folders.get(folder)
    is_seen = found is not None and name in found.names and path not in survey.hidden
    return is_seen and not has_place_for_login(folder, name)


class _History:
    """That of one repository."""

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
        _store(self._access, self._name, self._seal_of(data) + data)
