"""Secrets that the user makes, replaces or hides while a command or a job is running.

An overlay shows a new real file at once. So it gets its stand-in as soon as it is noticed, and its
lines are masked, in case it has been read before that.
"""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from agentcli.errors import UsageError
from agentcli.sandbox.drafts import stand_ins
from agentcli.sandbox.drafts.draft import ReadOnly
from agentcli.sandbox.drafts.overlay import Overlay
from agentcli.sandbox.drafts.stage import Stage
from agentcli.sandbox.policy import Shown, View
from agentcli.storage import LARGEST_SETTINGS_FILE
from agentcli.threads import to_its_end
from agentcli.workspace import Workspace
from agentcli.workspace.files import Cursor, is_folder
from agentcli.workspace.lesson import Lesson

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 0.5
_PAUSE_PER_SECOND_OF_LOOKING = 50


class LateSecrets:
    def __init__(
        self,
        stage: Stage,
        view_now: Callable[[], View],
        workspace: Workspace,
        has_just_landed: Callable[[str], bool],
        *,
        is_job: bool,
    ) -> None:
        """What another command has just made is the model's own, and its lines stay readable."""
        self._stage, self._view_now, self._workspace = stage, view_now, workspace
        self._has_just_landed, self._is_job = has_just_landed, is_job
        self._view, self._looking = stage.setting.view, threading.Lock()
        self._lesson = Lesson()

    @asynccontextmanager
    async def looked_for(self) -> AsyncIterator[None]:
        """While the body runs, and once more after it."""
        # A job's relay says when to look, and a copy shows no new file.
        all_the_while = isinstance(self._stage.draft, Overlay) and not self._is_job
        task = asyncio.create_task(self._keep_looking()) if all_the_while else None
        try:
            yield
        finally:
            if task:
                task.cancel()
                await asyncio.wait([task])
        await to_its_end(lambda: self.look(is_running=False))

    async def _keep_looking(self) -> None:
        took = 0.0
        while True:
            pause = took * _PAUSE_PER_SECOND_OF_LOOKING
            await asyncio.sleep(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE))
            took = await to_its_end(self._timed_look)

    def _timed_look(self) -> float:
        began = time.thread_time()
        with suppress(UsageError, OSError):  # if it lasts, the look at the end reports it
            self.look()
        return time.thread_time() - began

    def look(self, *, is_running: bool = True) -> View:
        with self._looking:
            before, now = self._view, self._view_now()
            self._view = now
            if now.shown is not before.shown:
                bared = [path for path in now.shown if self._is_bared(path, before, now)]
                for path in bared if is_running else ():
                    self._cover(path, now.shown[path])
                if unknown := [path for path in bared if not self._has_just_landed(path)]:
                    self._learn(unknown, now)
            return now

    def _is_bared(self, path: str, before: View, now: View) -> bool:
        """Whether the real one may have been in sight with something new in it."""
        shown, is_added = now.shown[path], path.startswith(now.read_only)
        is_late = path not in self._stage.setting.view.shown
        if shown == before.shown.get(path):  # which says nothing of what is in a folder
            return is_late and is_added and shown.data is None
        # A stand-in that is mounted on its secret goes when the secret is replaced.
        may_be_mounted = is_added or isinstance(self._stage.draft, ReadOnly)
        return shown.lacks_something and (is_late or may_be_mounted)

    def _cover(self, path: str, shown: Shown) -> None:
        """An added folder cannot be written, so there only the masks help."""
        stage = self._stage
        with suppress(OSError), Cursor() as live, Cursor(stage.launch.inside("/")) as inside:
            seen, real = inside.status(path), live.status(path)
            if not seen or not real:
                return
            times = real.st_mtime_ns, stage.stand_ins.late.get(path, shown).mtime
            if not (self._is_job or is_folder(seen) or seen.st_mtime_ns in times):
                return  # the command's own version, which the gate will refuse
            inside.remove_all(path)
            stand_ins.put(inside, path, shown)
            stage.stand_ins.add_late(path, shown, stage.launch.inside(path))

    def _learn(self, paths: list[str], view: View) -> None:
        starts = tuple(path + "/" for path in paths)
        with Cursor() as cursor:
            for path, named_by in view.survey.secret_files.items():
                if f"{path}/".startswith(starts) and self._lesson.has_room_for(named_by):
                    with suppress(OSError):  # it has gone again, or is too large for settings
                        self._lesson.add(named_by, cursor.read(path, LARGEST_SETTINGS_FILE))
        for _ in self._lesson.teach(self._workspace.masks, self._workspace.access, view.survey):
            pass
