"""Learns masks from the secret files in git's history, so that no way of printing one matters.

Commands can read git's objects. The search begins with the first of them, and goes on beside them.
If it finds a credential, a command may copy that into a file, so later runs search for any tool.
"""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Container, Iterator
from concurrent.futures import Future, wait
from pathlib import Path

from agentcli.config.locations import project_folder
from agentcli.threads import in_background, stop_if_abandoned
from agentcli.workspace.access import MOST_ENTRIES_FOR_FILE_TOOLS, Access
from agentcli.workspace.files import Stamp
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.layer import Layer
from agentcli.workspace.lesson import Lesson
from agentcli.workspace.masks import Masks
from agentcli.workspace.repository_history import (
    RepositoryHistory,
    all_that_decides_secrecy,
    store_quietly,
)
from agentcli.workspace.rules import has_valid_head
from agentcli.workspace.survey import Survey
from agentcli.workspace.unlanded import Known, UnlandedCommits, additions_in

_COMMITS_BEFORE_A_COMMAND, _CPU_SECONDS_BEFORE_A_COMMAND = 100, 0.1
"""Enough for all of a small history, or what is new in a large one."""
_LONGEST_WAIT_IN_SECONDS, _SECONDS_UNTIL_CTRL_C_COUNTS = 15, 0.1
_SECONDS_IN_A_HURRY = 0.3
_COMMITS_IN_A_ROUND = 2000
_MARK = "searched/has-credentials"
_RUNS_NO_OTHER_PROGRAM = r"\s*((cat|cd|echo|grep|head|ls|pwd|tail|true|wc)(\s.*)?)?"


class CommittedSecrets:
    def __init__(self, access: Access, masks: Masks) -> None:
        self._access, self._masks = access, masks
        self._lesson = Lesson()
        self._histories: dict[Path, RepositoryHistory] = {}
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
        self._search(to_its_end=_may_read_history(command) or self._may_read_lfs_store(command))

    def _may_read_lfs_store(self, command: str) -> bool:
        """Old versions lie there as plain text, so it takes no git to print them."""
        stores = (each.common_folder / "lfs/objects" for each in self._access.latest.repositories)
        return bool(re.search("grep|lfs", command)) and any(map(os.path.isdir, stores))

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
            store_quietly(self._access, _MARK, b"")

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

    def _unfinished(self) -> list[RepositoryHistory]:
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
        rules = all_that_decides_secrecy(access, survey)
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
                self._histories[repository.top] = RepositoryHistory(access, repository, rules)


def _is_cut_short(survey: Survey) -> bool:
    entries = (len(each.names) for each in survey.folders.values())
    return survey.leaves_out_folders and sum(entries) >= MOST_ENTRIES_FOR_FILE_TOOLS


def _may_read_history(command: str) -> bool:
    """Any script, test or build may call git, and its name does not tell."""
    parts = re.split(r"[\n;|(`]|(?<!>)&", command)
    return not all(re.fullmatch(_RUNS_NO_OTHER_PROGRAM, each) for each in parts)
