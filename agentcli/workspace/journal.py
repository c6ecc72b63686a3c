"""Makes changes to the root, having first recorded how to undo them."""

from __future__ import annotations

import asyncio
import fcntl
import json
import math
import os
import sqlite3
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

from agentcli.errors import AgentError, ToolError, explain
from agentcli.events import Json
from agentcli.storage import digest, private_file, project_folder, replace_file, resolved
from agentcli.text import LARGEST_EDITABLE, listed
from agentcli.threads import in_thread
from agentcli.workspace import PENDING, Place, Workspace, guard, links
from agentcli.workspace.copies import ABSENT, Copies, State, matters, observe
from agentcli.workspace.folders import CACHES
from agentcli.workspace.snapshot import Snapshot

_HEARTBEAT = 0.5
Report = Callable[[str], None]


class Busy(AgentError):
    pass


class Journal:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.folder = workspace, project_folder(workspace.root)
        self._one_thread = threading.RLock()

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.folder)

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self.workspace, self.copies)

    @contextmanager
    def transaction(self) -> Iterator[Copies]:
        with self._one_thread:
            try:
                with self.copies.db:
                    yield self.copies
            except BaseException as error:
                self.__dict__.pop("_snapshot", None)  # it may know more than was committed
                if isinstance(error, sqlite3.Error | OSError):
                    problem = f"Cannot use the undo history in {self.folder}: {explain(error)}."
                    raise AgentError(problem) from error
                raise

    @contextmanager
    def exclusive(self, warn: Report) -> Iterator[None]:
        """One process at a time changes a root, so that each change has one author."""
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(private_file(self.folder / "lock").open("wb"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Busy("Another agent is changing this root. Wait for it to finish.") from None
            except OSError as error:
                raise AgentError(f"Cannot keep an undo history: {explain(error)}.") from error
            self._settle(warn)
            yield

    def recover(self, warn: Report) -> None:
        """Deals with a command that a crash cut short, unless it is in fact still running."""
        with suppress(Busy), self.exclusive(warn):
            pass

    @asynccontextmanager
    async def _in_turn(self, warn: Report, progress: Report) -> AsyncIterator[None]:
        with ExitStack() as stack:
            while True:
                try:
                    stack.enter_context(self.exclusive(warn))
                    break
                except Busy:
                    progress("waiting for another agent in this root")
                    await asyncio.sleep(0.1)
            yield

    async def write(
        self, turn: str, place: Place, expected: bytes | None, data: bytes, warn: Report
    ) -> None:
        """Nothing is awaited between the check and the write, so no cancellation splits them."""
        async with self._in_turn(warn, _untold):
            path, top = place.path, self.workspace.tree.top
            before, held = ABSENT, None
            if os.path.lexists(path):
                before, held = observe(str(path), path.lstat(), LARGEST_EDITABLE)
            if (
                held != expected
                or (held is None and before != ABSENT)
                or resolved(path) != str(path)
            ):
                raise ToolError(f"{place.name} has just changed. Read it again, then edit it.")
            allowed = ~_umask()
            after = State("file", before.mode or 0o666 & allowed, digest(data), before.shared_inode)
            folder = State("folder", 0o777 & allowed)
            missing = [each for each in path.parents if not each.exists()]
            changes = [(str(each).removeprefix(top), ABSENT, folder) for each in missing]
            paths = links.names_of(self.workspace, str(path)).paths
            names = [each.removeprefix(top) for each in paths]
            changes += [(name, before, after) for name in names]
            with self.transaction() as copies:
                copies.prune()
                copies.keep(before, held)
                copies.keep(after, data)
                copies.record(turn, changes)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                replace_file(path, data)
            except OSError:
                for each in missing:
                    with suppress(OSError):
                        each.rmdir()
                with self.transaction() as copies:
                    copies.record(turn, [(name, new, old) for name, old, new in changes])
                raise
            with self.transaction() as copies:
                copies.forget_undone()

    @asynccontextmanager
    async def watching(
        self, turn: str, warn: Report, progress: Report, *, confined: bool
    ) -> AsyncIterator[None]:
        """Records whatever changes in the root while the body runs."""
        async with self._in_turn(warn, progress):
            soon = asyncio.get_running_loop().call_soon_threadsafe

            def before() -> Json:
                with self.transaction() as copies:
                    copies.prune()
                    self._snapshot.refresh(lambda text: soon(progress, text), secrets=not confined)
                return guard.take_stock(self.workspace) if confined else {"protected": None}

            pending = {"turn": turn, **await in_thread(before)}
            replace_file(self.folder / PENDING, json.dumps(pending).encode(), 0o600)
            heartbeat = asyncio.create_task(_keep_touching(self.folder / PENDING))
            warnings: list[str] = []
            settle = partial(self._settle, warnings.append, is_fresh=True)
            try:
                yield
            finally:
                heartbeat.cancel()
                try:
                    await in_thread(settle)
                except asyncio.CancelledError:
                    settle()
                    raise
                finally:
                    for warning in warnings:
                        warn(warning)

    def _settle(self, warn: Report, *, is_fresh: bool = False) -> None:
        """Closes the books on the last command, whether it has just ended or crashed long ago."""
        with self._one_thread:
            if not (marker := self.folder / PENDING).exists():
                return
            pending = json.loads(marker.read_bytes())
            if confined := pending["protected"] is not None:
                until = math.inf if is_fresh else marker.stat().st_mtime + 2 * _HEARTBEAT
                guard.sweep(self.workspace, pending, until, warn)
            with self.transaction() as copies:
                found = self._snapshot.refresh(_untold, secrets=not confined, after_command=True)
                copies.record(pending["turn"], found)
                if any(matters(before, after) for _, before, after in found):
                    copies.forget_undone()
            marker.unlink()
        moved = {after for _, before, after in found if before == ABSENT and after.content}
        lost = [
            path
            for path, before, _ in found
            if before.is_uncopied
            and before not in moved
            and f"{os.path.basename(path)}/" not in CACHES
        ]
        if lost:
            warn(f"Undo has no copy of these, which the command changed: {listed(sorted(lost))}.")


async def _keep_touching(marker: Path) -> None:
    """After a crash, the marker's time tells when the command stopped."""
    while True:
        await asyncio.sleep(_HEARTBEAT)
        marker.touch()


def _untold(progress: str) -> None:
    pass


def _umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask
