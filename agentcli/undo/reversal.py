"""Works out what of a turn can be put back without harming anything that has happened since."""

from __future__ import annotations

import os
from dataclasses import replace

from agentcli.undo import locks
from agentcli.undo.compiled import is_compiled_here
from agentcli.undo.contents import Contents
from agentcli.undo.git_reversal import GitReversal
from agentcli.undo.landing import Landing
from agentcli.undo.plan import Move
from agentcli.undo.proposal import LARGEST_COPIED
from agentcli.undo.state import ABSENT, Change, State
from agentcli.undo.step import CHANGED_SINCE, NO_COPY, NOT_COVERED, Step, Steps, step_for
from agentcli.workspace import Workspace
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.products import SOURCE, Products

_MAY_BE_THE_LAST = "it may be all that is left of something that cannot be put back"


class Reversal:
    def __init__(
        self,
        workspace: Workspace,
        contents: Contents,
        landing: Landing,
        changes: list[Change],
        *,
        is_redo: bool,
        landed_at: int,
    ) -> None:
        self._workspace, self._contents, self._landing = workspace, contents, landing
        self._is_redo = is_redo
        self._extra_moves: dict[str, Move] = {}
        with Cursor() as self._live, Cursor() as self._staging:
            self._steps = Steps(
                (change.path, step_for(change, self._live, contents, is_redo=is_redo))
                for change in changes
            )
            self._git = GitReversal(workspace, contents, self._steps, self._live, is_redo=is_redo)
            self._git.release_indexes()
            self._git.keep_what_is_superseded()
            self._keep_databases_whole()
            self._stage_copies()
            self._find_moved_files()
            self._provide_folders()
            self._git.keep_trees_tied()
            self._git.keep_where_history_ends()
            self._git.keep_history_whole(0 if is_redo else landed_at)
            self._keep_together()
            self._keep_what_may_be_the_last()
            self._git.keep_checkouts_whole()
            # Some of what these two counted on may have to stay after all.
            self._find_moved_files()
            self._provide_folders()
            self._keep_folders_in_use()

    @property
    def restored(self) -> list[Change]:
        return [step.change for step in self._steps.values() if not step.obstacle]

    def as_found(self) -> list[Change]:
        """What an undo restores, with each change ending in the state that its path is in now."""
        steps = (step for step in self._steps.values() if not step.obstacle)
        changes = [replace(step.change, states=[step.change.before, step.found]) for step in steps]
        made = (move for move in self._extra_moves.values() if move.before == ABSENT)
        changes += [Change(folder.path, SOURCE, [folder.after, ABSENT]) for folder in made]
        return sorted(changes, key=lambda change: change.path)

    def remarks(self) -> list[str]:
        left = (step.change for step in self._steps.values() if step.obstacle == NOT_COVERED)
        names = (self._workspace.name(each.path) for each in left if each.product.role != "cache")
        return [f"{name}: left alone, {NOT_COVERED}" for name in names]

    def achieves_something(self) -> bool:
        return any(c.is_of_a_file and c.product.role != "cache" for c in self.restored)

    def moves(self) -> list[Move]:
        moves = [
            Move(s.change.path, s.now, s.wanted, s.source, s.change.product.is_precious)
            for s in self._steps.pending()
        ]
        needed = {folder for move in moves for folder in self._folders_above(move.path)}
        extra = self._extra_moves.values()
        return moves + [move for move in extra if move.after == ABSENT or move.path in needed]

    def conflicts(self) -> list[str]:
        lines: dict[str, str] = {}
        for step in self._steps.values():
            change, name = step.change, self._workspace.name(step.change.path)
            if change.product.role == "cache" or step.obstacle == NOT_COVERED:
                continue
            if checkout := self._git.checkout_of.get(change.path):
                lines[checkout] = f"{checkout}: left alone, {step.obstacle}"
            elif step.obstacle and change.product.role == "source":
                lines[name] = f"{name}: left alone, {step.obstacle}{self._where_kept(step)}"
            elif step.obstacle:
                folder = self._workspace.name(change.product.path).removesuffix("/")
                lines.setdefault(folder, f"{folder}: left alone, {step.obstacle}")
            elif change.earlier and change.product.role == "source" and not self._is_redo:
                lines[name] = f"{name}: undone only back to your own change"
        return list(lines.values())

    def _where_kept(self, step: Step) -> str:
        if step.wanted.kind == "file" and self._contents.has(step.wanted):
            return f"; the other version is at {self._contents.path_of(step.wanted)}"
        return ""

    def _keep_databases_whole(self) -> None:
        """A database's log holds rows too. Under a log of another age, the database is corrupt."""
        hindered = {locks.database_of(s.change.path) for s in self._steps.values() if s.obstacle}
        for step in self._steps.pending():
            path = step.change.path
            if step.change.product.role != "source" or not step.change.is_of_a_file:
                continue
            if locks.database_of(path) in hindered or self._has_a_newer_log(path):
                step.obstacle = CHANGED_SINCE

    def _has_a_newer_log(self, path: str) -> bool:
        logs = [path + "-wal", path + "-journal"]
        others = [log for log in logs if log not in self._steps and os.access(log, os.F_OK)]
        return any(State.of(self._live.status(log)).size for log in others)

    def _find_moved_files(self) -> None:
        """Each lies in the store, or under another name from which it is about to go there."""
        leaving = {step.now.key for step in self._steps.pending()}
        for step in self._steps.pending():
            if step.wanted.is_moved:
                step.source = self._contents.path_of(step.wanted)
                if step.wanted.key in leaving:
                    continue
                if kept := self._staging.status(step.source):
                    step.wanted = step.wanted._replace(size=kept.st_size, mtime=kept.st_mtime_ns)
                else:
                    step.obstacle = NO_COPY

    def _stage_copies(self) -> None:
        staged: dict[tuple[str, int], Step] = {}
        for step in self._steps.pending():
            if step.wanted.group < 0 and step.wanted != ABSENT:  # version 1 kept no owners
                step.wanted = step.wanted._replace(user=step.now.user, group=step.now.group)
            wanted = step.wanted
            if wanted.is_moved:
                continue
            twin = staged.get((wanted.key, wanted.shared_inode)) if wanted.shared_inode else None
            if twin:  # they were hard links to one file
                step.source, step.wanted = twin.source, twin.wanted
            elif wanted.is_hashed and self._stage(step):
                staged[wanted.key, wanted.shared_inode] = step
            elif wanted.kind not in ("absent", "folder"):
                step.obstacle = NO_COPY

    def _stage(self, step: Step) -> bool:
        """A source file gets today's time, so that a build sees that it has changed."""
        step.source = self._landing.staging_path()
        if not self._contents.copy_out(step.wanted, self._staging, step.source):
            return False
        is_source = step.change.product.role == "source" and not is_compiled_here(
            step.change.path, step.source, self._workspace.tree
        )
        if step.wanted.mtime and (step.wanted.size > LARGEST_COPIED or not is_source):
            self._staging.set_time(step.source, step.wanted.mtime)  # other turns go by that
        status = os.lstat(step.source)
        step.wanted = step.wanted._replace(size=status.st_size, mtime=status.st_mtime_ns)
        return True

    def _folders_above(self, path: str) -> list[str]:
        """Those that have to be made for it."""
        folders = []
        while (path := parent_of(path)[:-1]) in self._extra_moves:
            folders.append(path)
        return folders

    def _provide_folders(self) -> None:
        for step in self._steps.pending():
            if step.wanted != ABSENT and (obstacle := self._provide(parent_of(step.change.path))):
                step.obstacle = obstacle

    def _provide(self, folder: str) -> str:
        """Sees to it that a folder will be there, or says why it cannot be."""
        missing = []
        while (path := folder[:-1]) and path not in self._extra_moves:
            step = self._steps.get(path)
            if step and not step.obstacle and step.wanted.kind == "folder":
                break
            if (now := State.of(self._live.status(path))).kind == "folder":
                if step and not step.obstacle:  # it was to go, but has something to hold
                    self._let_stay(step)
                break
            if now != ABSENT:
                return "a folder above it has become a link or a file"
            missing.append(path)
            folder = parent_of(folder)
        for path in missing:
            self._extra_moves[path] = Move(path, ABSENT, State("folder", 0o755))
        return ""

    def _keep_together(self) -> None:
        """Half a database, half an installation or half a commit is worse than none."""
        steps = list(self._steps.values())
        locked = [s.change.path for s in steps if s.obstacle == locks.IN_USE]
        blocked: dict[str, str] = {}
        for step in steps:
            product, name = step.change.product, self._workspace.name(step.change.path)
            if step.obstacle and product.role not in ("source", "cache"):
                is_whole = step.change.path + "/" == product.path
                why = step.obstacle if is_whole else f"because of {name}: {step.obstacle}"
                if product.role == "git":
                    why = self._git.why_records_stay(step)
                blocked.setdefault(product.path, why)
        for step in steps:
            product = step.change.product
            if product.path in blocked and step.obstacle != NOT_COVERED:
                step.obstacle = blocked[product.path]
            elif locked and not step.obstacle:
                step.obstacle = f"{self._workspace.name(locked[0])} has to be closed first"

    def _keep_what_may_be_the_last(self) -> None:
        """What the turn made may be what it moved or packed, as after `mv` or `gzip`."""
        if not any(map(self._stays_lost, self._steps.values())):
            return
        moving_back = {step.wanted.key for step in self._steps.pending() if step.wanted.is_moved}
        for step in self._steps.pending():
            goes = step.wanted == ABSENT and step.now.has_content
            # Git's records stay as a whole, and a commit or a stash may hold it too.
            if step.change.product.role == "git" or (goes and step.now.key not in moving_back):
                step.obstacle = _MAY_BE_THE_LAST

    def _stays_lost(self, step: Step) -> bool:
        change = step.change
        if not step.obstacle or step.wanted == ABSENT or change.product.role in ("cache", "git"):
            return False
        was_removed = (change.before if self._is_redo else change.after) == ABSENT
        return step.wanted.lacks_a_copy or (was_removed and change.product.role == "source")

    def _keep_folders_in_use(self) -> None:
        """From the inside out, since a folder that stays keeps those around it."""
        products = Products(self._workspace.top, self._workspace.tree)
        for step in reversed(self._steps.pending()):
            if step.now.kind != "folder" or step.wanted.kind == "folder":
                continue
            folder = step.change.path + "/"
            try:
                entries = self._live.entries(folder)
                inside = [(folder + e.name, e.is_dir(follow_symlinks=False)) for e in entries]
            except PermissionError:
                step.obstacle = "it cannot be read"
                continue
            staying = [(path, is_dir) for path, is_dir in inside if not self._steps.goes(path)]
            if all(products.of(path + "/" * is_dir).role == "cache" for path, is_dir in staying):
                for path, _ in staying:
                    self._remove_cache(path)
            else:
                self._let_stay(step)

    def _let_stay(self, folder: Step) -> None:
        if folder.wanted == ABSENT:
            folder.is_done = True
        else:
            folder.obstacle = "it holds other files"

    def _remove_cache(self, top: str) -> None:
        """A `__pycache__` that stayed behind would keep a removed package importable."""
        status = self._live.status(top)
        inside = self._live.walk(top + "/") if State.of(status).kind == "folder" else ()
        for path, its_status in ((top, status), *inside):
            if not self._steps.goes(path):
                state = State.of(its_status)
                state = state.to_be_moved() if state.has_content else state
                self._extra_moves[path] = Move(path, state, ABSENT)
