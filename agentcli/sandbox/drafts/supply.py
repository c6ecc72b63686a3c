"""Gives each command a sandbox with the best draft that can be had here, and takes it back."""

from __future__ import annotations

import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from itertools import chain, count, islice
from pathlib import Path
from typing import Literal, NamedTuple

from agentcli.config.locations import make_project_folder, state_folder
from agentcli.errors import ToolError, explain
from agentcli.sandbox.drafts.copy import Copy
from agentcli.sandbox.drafts.draft import Draft, ReadOnly
from agentcli.sandbox.drafts.overlay import Overlay
from agentcli.sandbox.drafts.stage import Setting, Stage
from agentcli.sandbox.launch import LaunchFailed
from agentcli.sandbox.scratch import scratch_folder
from agentcli.storage import make_private
from agentcli.threads import in_background, regardless
from agentcli.workspace import Workspace
from agentcli.workspace.files import parent_of
from agentcli.workspace.products import is_in_dependencies
from agentcli.workspace.survey import Survey

Fate = Literal["drop", "ask", "land", "job"]
"""What becomes of a command's changes. A job's are dropped, and serve no later command."""
_MOST_FILES_CHECKED_FOR_OWNERS = 20_000


class Method(NamedTuple):
    place: str
    has_layers: bool
    why_a_copy: str = ""
    """Empty if the root gets an overlay."""


class _Warm(NamedTuple):
    """A draft with build products that did not land, for later commands of the same fate."""

    draft: Draft
    folders: tuple[str, ...]
    survey: Survey


class Drafts:
    """Its methods block, and may be called from several threads."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._cleanup = workspace, ExitStack()
        self._lock, self._numbers = threading.RLock(), count()
        self.known_method: Method | None = None
        self._spare: Future[Stage] | None = None
        self._warm: dict[Fate, _Warm] = {}
        self._idle_copies: list[Draft] = []

    def method(self, setting: Setting) -> Method:
        """Found by trying. The sandbox that worked is kept for the first command."""
        with self._lock:
            self.known_method = self.known_method or self._find_method(setting)
            return self.known_method

    def _find_method(self, setting: Setting) -> Method:
        why = _foreign_file(self._workspace, setting.view.survey)
        places = self._places(setting)
        if not (first := next(places, None)):
            raise ToolError("There is no place outside the root for a draft. Set XDG_STATE_HOME.")
        for place in () if why else chain([first], places):
            for has_layers in (True, False):
                try:
                    stage = self._new_stage(setting, self._new_overlay(place), place, has_layers)
                except (LaunchFailed, OSError) as error:
                    why = explain(error).removeprefix("The sandbox did not start: ")
                else:
                    self._spare = Future()
                    self._spare.set_result(stage)
                    return Method(place, has_layers)
        try:
            self._new_stage(setting, ReadOnly(), first, has_layers=True).close()
        except (ToolError, OSError):
            return Method(first, False, why)
        return Method(first, True, why)

    def _places(self, setting: Setting) -> Iterator[str]:
        """Best is the state folder's file system, which is most often the root's too."""
        in_sight = (*setting.view.tops, *setting.view.read_only)
        for parent in (state_folder() / "drafts", Path(tempfile.gettempdir()), Path("/var/tmp")):
            with suppress(OSError):
                if not f"{parent.resolve()}/".startswith(in_sight):
                    yield self._cleanup.enter_context(scratch_folder(str(make_private(parent))))

    def _new_overlay(self, place: str) -> Overlay:
        return Overlay(f"{place}/upper-{next(self._numbers)}")

    def _new_stage(self, setting: Setting, draft: Draft, place: str, has_layers: bool) -> Stage:
        stage = Stage(setting, draft, place, has_layers=has_layers)
        try:
            stage.launch.wait_until_ready()
        except BaseException:
            stage.close()
            raise
        return stage

    def take(
        self, setting: Setting, fate: Fate, progress: Callable[[str], object]
    ) -> tuple[Stage, tuple[str, ...]]:
        """A sandbox that is ready, and the folders in which it has earlier build products."""
        method = self.method(setting)
        with self._lock:
            warm = None if setting.view.layer else self._take_warm(fate, setting.view.survey)
            draft = warm.draft if warm else self._take_copy() if method.why_a_copy else None
            spare, self._spare = (None, self._spare) if draft else (self._spare, None)
        stage = self._if_it_fits(spare, setting) if spare else None
        if not stage:
            draft = draft or self._new_overlay(method.place)
            if isinstance(draft, Copy):
                draft.progress = progress
            try:
                stage = self._new_stage(setting, draft, method.place, method.has_layers)
            except BaseException:
                draft.close()
                raise
        stage.begin(setting)
        return stage, warm.folders if warm else ()

    def read_only(self, setting: Setting) -> Stage:
        method = self.method(setting)
        return self._new_stage(setting, ReadOnly(), method.place, method.has_layers)

    def start_one_ahead(self, setting: Setting) -> None:
        """Mounting an overlay looks at nothing in it, so it still shows later changes."""
        method = self.known_method
        if method and not method.why_a_copy and not self._spare:
            draft = self._new_overlay(method.place)
            with regardless():
                self._spare = in_background(
                    lambda: self._new_stage(setting, draft, method.place, method.has_layers)
                )

    def _if_it_fits(self, spare: Future[Stage], setting: Setting) -> Stage | None:
        try:
            stage = spare.result()
        except (ToolError, OSError):
            return None
        with suppress(LaunchFailed, OSError):
            if stage.setting == setting:
                stage.launch.wait_until_ready()
                # An overlay is read-only if the disk was full for the moment of its mount.
                if not os.statvfs(stage.launch.inside(setting.policy.root)).f_flag & os.ST_RDONLY:
                    return stage
        stage.close()
        stage.draft.close()
        return None

    def _take_warm(self, fate: Fate, survey: Survey) -> _Warm | None:
        warm = self._warm.pop(fate, None)
        if warm and not _are_as_they_were(warm.folders, warm.survey, survey):
            self._discard(warm.draft)
            return None
        return warm

    def _take_copy(self) -> Draft:
        if not self._idle_copies and self._warm:  # a second copy would cost more than a rebuild
            self._discard(self._warm.popitem()[1].draft)
        if self._idle_copies:
            return self._idle_copies.pop(0)
        return Copy(self._workspace, make_project_folder(self._workspace.root) / "copies")

    def give_back(self, stage: Stage, fate: Fate, keep: Sequence[str] = ()) -> None:
        """`keep` are the folders whose changes should serve the next command of this fate."""
        stage.close()
        with self._lock, regardless():
            if keep and fate not in self._warm:
                stage.draft.keep_only(keep)
                self._warm[fate] = _Warm(stage.draft, tuple(keep), stage.setting.view.survey)
            else:
                self._discard(stage.draft)

    def _discard(self, draft: Draft) -> None:
        if isinstance(draft, Copy):
            draft.keep_only(())
            self._idle_copies.append(draft)
        else:
            draft.close()

    def close(self) -> None:
        with self._lock, self._cleanup:
            if self._spare and not self._spare.exception():
                self._spare.result().close()
            for draft in (*self._idle_copies, *(warm.draft for warm in self._warm.values())):
                draft.close()
            self._spare, self.known_method, self._idle_copies, self._warm = None, None, [], {}


def _are_as_they_were(folders: tuple[str, ...], then: Survey, now: Survey) -> bool:
    """Whether the real files have not changed beneath kept products."""
    if not all(parent_of(folder) in now.folders for folder in folders):
        return False
    return then is now or all(
        then.folders.get(path) is now.folders.get(path)
        for path in then.folders.keys() | now.folders.keys()
        if path.startswith(folders)
    )


def _foreign_file(workspace: Workspace, survey: Survey) -> str:
    """In an overlay, what has another owner or group cannot be changed, as it could outside."""
    ours = os.geteuid(), os.getegid()
    folders = [each for path, each in survey.folders.items() if path.startswith(workspace.top)]
    own_files = (
        f.path + name for f in folders if not is_in_dependencies(f.path) for name in f.files
    )
    statuses = {folder.path: folder.status for folder in folders if folder.status}
    for path in islice(own_files, _MOST_FILES_CHECKED_FOR_OWNERS):
        with suppress(OSError):
            statuses[path] = os.lstat(path)
    for path, status in statuses.items():
        if (status.st_uid, status.st_gid) != ours and os.access(path, os.W_OK):
            return f"{workspace.name(path) or 'the root'} has another owner or group"
    return ""
