"""Works out what of a turn can be put back without harming anything that has happened since."""

from __future__ import annotations

import os
import shlex
from collections import defaultdict
from dataclasses import replace

from agentcli.undo import locks
from agentcli.undo.contents import Contents
from agentcli.undo.git_steps import (
    MARKED_SINCE,
    NOT_REDONE,
    PRUNED,
    RECORDED_SINCE,
    STAGED_SINCE,
    as_named,
    judge_records,
    keep_recorded_commits,
    record_no_missing_commits,
    release_indexes,
    remedy_for,
)
from agentcli.undo.landing import Landing
from agentcli.undo.new_repositories import git_folders_made_by
from agentcli.undo.plan import Move
from agentcli.undo.proposal import LARGEST_COPIED
from agentcli.undo.state import ABSENT, Change, State
from agentcli.undo.step import CHANGED_SINCE, NO_COPY, NOT_COVERED, Step, step_for
from agentcli.workspace import Workspace
from agentcli.workspace.files import Cursor, is_folder, parent_of
from agentcli.workspace.products import SOURCE, Products

_MOVED_ON = "the repository has moved on since"
_MAY_BE_THE_LAST = "it may be all that is left of something that cannot be put back"
_OF_A_CHECKOUT = "a checkout goes only together with its .git"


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
        self._is_redo, self._landed_at = is_redo, 0 if is_redo else landed_at
        self._extra_moves: dict[str, Move] = {}
        self._checkout_of: dict[str, str] = {}
        with Cursor() as self._live, Cursor() as self._staging:
            self._steps = {
                change.path: step_for(change, self._live, contents, is_redo=is_redo)
                for change in changes
            }
            release_indexes(self._steps.values(), self._live, contents)
            self._keep_what_is_superseded()
            self._keep_databases_whole()
            self._stage_copies()
            self._find_moved_files()
            self._provide_folders()
            self._keep_trees_tied()
            self._keep_where_history_ends()
            self._keep_history_whole()
            self._keep_together()
            self._keep_what_may_be_the_last()
            self._keep_checkouts_whole()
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
            for s in self._pending()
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
            if checkout := self._checkout_of.get(change.path):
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

    def _pending(self) -> list[Step]:
        return [step for step in self._steps.values() if not step.obstacle and not step.is_done]

    def _keep_what_is_superseded(self) -> None:
        """An editor may fetch at any time, or a commit fail. That holds nothing up."""
        in_git = {path: s for path, s in self._steps.items() if s.change.product.role == "git"}
        if hindered := {p: s.change.product.path for p, s in in_git.items() if s.obstacle}:
            from agentcli.undo.moved_on import superseded

            for path in superseded(hindered, in_git) & in_git.keys():
                in_git[path].pass_over()

    def _keep_databases_whole(self) -> None:
        """A database's log holds rows too. Under a log of another age, the database is corrupt."""
        hindered = {locks.database_of(s.change.path) for s in self._steps.values() if s.obstacle}
        for step in self._pending():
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
        leaving = {step.now.key for step in self._pending()}
        for step in self._pending():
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
        for step in self._pending():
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
        is_source = step.change.product.role == "source"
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
        for step in self._pending():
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

    def _keep_trees_tied(self) -> None:
        """What stays of a worktree or submodule would fall to the repository around it."""
        products = Products(self._workspace.top, self._workspace.tree)
        for step in self._pending():
            path = step.change.path
            if path.endswith("/.git") and step.now.kind == "file" and step.wanted == ABSENT:
                files = (
                    p for p, status in self._live.walk(parent_of(path)) if not is_folder(status)
                )
                if any(not self._goes(p) and products.of(p).role != "cache" for p in files):
                    step.obstacle = CHANGED_SINCE

    def _keep_where_history_ends(self) -> None:
        for step in self._pending():
            path = step.change.path
            is_of_git = step.change.product.role == "git"
            if is_of_git and path.endswith("/shallow") and not self._goes(parent_of(path) + "HEAD"):
                from agentcli.undo.shallow import would_not_fit

                if would_not_fit(step, self._live, self._staging):
                    step.pass_over()

    def _keep_history_whole(self) -> None:
        changes = [step.change for step in self._steps.values()]
        going = {} if self._is_redo else git_folders_made_by(changes)
        by_folder = defaultdict(list)
        for path, step in self._steps.items():
            if step.change.product.role == "git":
                by_folder[step.change.product.path].append(step)
            elif (folder := "".join(path.partition("/.git/")[:2])) in going:  # a dependency's
                by_folder[folder].append(step)
        for folder, steps in by_folder.items():
            judge_records(folder, steps, self._contents, self._landed_at)
        if self._is_redo:
            record_no_missing_commits(by_folder, self._contents)
        elif by_folder:
            keep_recorded_commits(by_folder, self._contents)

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
                    why = self._why_records_stay(step)
                blocked.setdefault(product.path, why)
        for step in steps:
            product = step.change.product
            if product.path in blocked and step.obstacle != NOT_COVERED:
                step.obstacle = blocked[product.path]
            elif locked and not step.obstacle:
                step.obstacle = f"{self._workspace.name(locked[0])} has to be closed first"

    def _why_records_stay(self, step: Step) -> str:
        if step.obstacle not in (STAGED_SINCE, MARKED_SINCE):
            speaks_for_itself = step.obstacle in (PRUNED, RECORDED_SINCE, NOT_REDONE)
            return step.obstacle if speaks_for_itself else _MOVED_ON
        folder = self._workspace.name(as_named(step.change.product.path[:-1], self._workspace.top))
        again = f"agent {'redo' if self._is_redo else 'undo'} {shlex.quote(folder)}"
        return f"{step.obstacle}; {remedy_for(step)}, then run `{again}`"

    def _keep_what_may_be_the_last(self) -> None:
        """What the turn made may be what it moved or packed, as after `mv` or `gzip`."""
        if not any(map(self._stays_lost, self._steps.values())):
            return
        moving_back = {step.wanted.key for step in self._pending() if step.wanted.is_moved}
        for step in self._pending():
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

    def _keep_checkouts_whole(self) -> None:
        """Git would take the files that go from a checkout that stays for the user's deletions."""
        for path, link in self._steps.items():
            top = parent_of(path)
            stays = link.obstacle not in ("", NOT_COVERED) and link.now != ABSENT
            if not (stays and path.endswith("/.git")) or top == self._workspace.top:
                continue
            inside = [step for each, step in self._steps.items() if each.startswith(top)]
            if any(step.wanted != ABSENT for step in inside):
                continue  # the folder is more than a checkout that comes and goes
            for step in inside:
                if not step.obstacle and not step.is_done:
                    step.obstacle = _OF_A_CHECKOUT
                    self._checkout_of[step.change.path] = self._workspace.name(top[:-1])
            if link.now.kind == "file" and b"/modules/" in self._live.read(path, 1 << 16):
                self._keep_lists_of_submodules_above(top)
        # A checkout inside one that stays may have its records elsewhere, and others with it.
        kept = {self._steps[path].change.product for path in self._checkout_of}
        pending = (step for step in self._pending() if step.change.product.role == "git")
        if records := [step for step in pending if step.change.product in kept]:
            for step in records:
                step.obstacle = "it has the records of a checkout that stays"
            self._keep_checkouts_whole()

    def _keep_lists_of_submodules_above(self, top: str) -> None:
        for step in self._pending():
            path = step.change.path
            if path.endswith("/.gitmodules") and top.startswith(parent_of(path)):
                step.obstacle = "it names a submodule that stays"

    def _keep_folders_in_use(self) -> None:
        """From the inside out, since a folder that stays keeps those around it."""
        products = Products(self._workspace.top, self._workspace.tree)
        for step in reversed(self._pending()):
            if step.now.kind != "folder" or step.wanted.kind == "folder":
                continue
            folder = step.change.path + "/"
            try:
                entries = self._live.entries(folder)
                inside = [(folder + e.name, e.is_dir(follow_symlinks=False)) for e in entries]
            except PermissionError:
                step.obstacle = "it cannot be read"
                continue
            staying = [(path, is_dir) for path, is_dir in inside if not self._goes(path)]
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

    def _goes(self, path: str) -> bool:
        step = self._steps.get(path)
        return bool(step and step.wanted == ABSENT and not step.obstacle and not step.is_done)

    def _remove_cache(self, top: str) -> None:
        """A `__pycache__` that stayed behind would keep a removed package importable."""
        status = self._live.status(top)
        inside = self._live.walk(top + "/") if State.of(status).kind == "folder" else ()
        for path, its_status in ((top, status), *inside):
            if not self._goes(path):
                state = State.of(its_status)
                state = state.to_be_moved() if state.has_content else state
                self._extra_moves[path] = Move(path, state, ABSENT)
