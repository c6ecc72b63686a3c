"""Judges each change in a command's draft: whether it may land, and whether it still can.

It runs outside the sandbox on names that a command chose, so it follows no link.
"""

from __future__ import annotations

import stat
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from agentcli.undo.differences import Differences
from agentcli.undo.drafted import Drafted
from agentcli.undo.git_gate import GitGate
from agentcli.undo.git_records import GitRecords
from agentcli.undo.proposal import Proposal
from agentcli.undo.secret_gate import SecretGate
from agentcli.undo.stashes import Stashes
from agentcli.undo.state import ABSENT, State
from agentcli.undo.tree_pointers import LinkedTree
from agentcli.workspace import Workspace
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, is_folder, parent_of
from agentcli.workspace.layer import walking_cursor_for
from agentcli.workspace.products import Product
from agentcli.workspace.rules import VALID_HEAD, has_valid_head

SECRET, PROTECTED = "it is secret", "it is protected, and needs full access"
_COPY = "it is a copy of a secret, under a name that does not hide it"
_BARE = "a repository whose folder is not named .git, such as a bare one, needs full access"
_NO_PLACE = "it may have been moved to a place that is refused. No other file was changed either"
_NO_OBJECTS = "it would record commits or files that git lacks. No other file was changed either"
_HALF = "git and your files would no longer agree. No other file was changed either"


@dataclass
class Review:
    proposals: list[Proposal] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """The paths whose changes never land, and why."""
    conflicts: dict[str, Product] = field(default_factory=dict)
    """The paths that someone else has changed too. With any, nothing may land."""
    touched: dict[str, int] = field(default_factory=dict)
    """Files whose time alone is new."""
    products: set[Product] = field(default_factory=set)
    """All that the command wrote to, even if to no effect."""
    overtaken: Callable[[], dict[str, Product]] = dict
    """Finds the records of git's that someone else has changed by now, and these do not fit."""

    def new_trees(self) -> list[str]:
        """The folders of new worktrees and submodules."""
        files = (each.path for each in self.proposals if each.new.kind == "file")
        return [parent_of(path) for path in files if path.endswith("/.git")]

    def leave_out_collided(self, can_do_without: Callable[[Product], bool]) -> set[Product]:
        """Gives up such a product as a whole if it has a conflict, so that the rest can land."""
        left_out = set(filter(can_do_without, set(self.conflicts.values())))
        for top in self.new_trees():  # each lands whole or not at all
            left_out = {its for its in left_out if its.role == "git" or not _overlaps(its, top)}
        self.conflicts = {path: its for path, its in self.conflicts.items() if its not in left_out}
        # Git's objects collide with nothing, and hold what was staged.
        self.proposals = [
            each for each in self.proposals if each.product not in left_out or not each.is_undoable
        ]
        return left_out


def review(workspace: Workspace, draft: Drafted) -> Review:
    with walking_cursor_for(workspace.layer) as live, Cursor() as drafted:
        return _Gate(workspace, draft, live, drafted).review()


def _overlaps(product: Product, folder: str) -> bool:
    return product.path.startswith(folder) or folder.startswith(product.path)


def _could_hold_entries(proposal: Proposal) -> bool:
    return proposal.new.kind in ("folder", "link") or is_folder(proposal.old)


class _Gate:
    def __init__(self, workspace: Workspace, draft: Drafted, live: Cursor, drafted: Cursor) -> None:
        self._draft, self._live, self._drafted = draft, live, drafted
        self._rules, self._layer = workspace.access.rules, workspace.layer
        self._judge = Judge(workspace.access, draft.survey, draft.git_folders)
        self._differences = Differences(workspace, draft, self._judge, live, drafted)
        self._git = GitGate(workspace, draft, self._judge, live, drafted)
        self._records = GitRecords(workspace, draft, self._git, live, drafted)
        self._stashes = Stashes(draft, live, drafted)
        self._review = Review()
        self._closed: set[str] = set()
        """New folders that do not land, and so nothing in them can."""
        self._staying: set[str] = set()
        """Real folders with something in them that stays."""
        self._bare: set[str] = set()
        """Folders that would become bare repositories. Nothing new lands in them."""
        self._refused: list[Proposal] = []
        """With what lies in a refused folder."""
        self._secrets = SecretGate(workspace, draft, self._judge, live, drafted)

    def review(self) -> Review:
        candidates = self._differences.find()
        self._review.touched = self._differences.touched
        self._review.products = self._differences.written_to
        self._git.look_for_wreckage(candidates)
        if self._git.trees.reasons_to_land_nothing:  # it may be part of a switch or merge
            return Review(refused=self._git.trees.reasons_to_land_nothing)
        self._bare = {parent_of(e.path) for e in candidates if self._starts_a_bare_repository(e)}
        allowed = list(filter(self._allows, self._secrets.without_moved_secrets(candidates)))
        allowed = self._without_half_trees(allowed)
        if self._git.stops_everything:
            return Review(refused=self._review.refused)
        work = self._records.work_among(self._refused)
        if work and (git_folder := self._records.left_at_odds(allowed)):
            return Review(refused=self._review.refused | {git_folder[:-1]: _HALF})
        if git_folder := self._records.left_without_objects(allowed, candidates):
            return Review(refused=self._review.refused | {git_folder[:-1]: _NO_OBJECTS})
        self._records.keep_where_history_ends(allowed)
        repository = self._records.moved_to_no_place(allowed, candidates)
        if path := repository or self._left_with_no_place(allowed, work):
            return Review(refused=self._review.refused | {path: _NO_PLACE})
        allowed = self._without_half_products(allowed)
        self._closed.clear()
        unopposed = [each for each in allowed if not self._is_in_conflict(each)]
        self._review.overtaken = self._records.watch(unopposed)
        self._review.conflicts = self._review.conflicts or self._review.overtaken()
        self._review.proposals = [each for each in unopposed if self._is_possible(each)]
        return self._review

    def _allows(self, proposal: Proposal) -> bool:
        path = proposal.path
        if parent_of(path) in self._closed:
            self._closed.add(path + "/")
            self._refused.append(proposal)
            return False
        if proposal.new.kind == "folder":
            # What a closed folder holds would go unseen, such as the config that names git's hooks.
            needed = 0o700 if self._git.folder_of(proposal) else 0o500
            proposal.new = proposal.new._replace(mode=proposal.new.mode | needed)
        if self._rules.always_protect(path + "/" * _could_hold_entries(proposal)):
            is_allowed, reason = False, PROTECTED
        elif git_folder := self._git.folder_of(proposal):
            is_allowed, reason = self._git.judge(proposal, git_folder)
        else:
            reason = self._objection_to(proposal)
            is_allowed = not reason and State.of(proposal.old).kind != "special"
        if reason:
            self._review.refused[self._git.name_to_blame(path)] = reason
            self._refused.append(proposal)
        if not is_allowed:
            self._leave(proposal)
        return is_allowed

    def _left_with_no_place(self, allowed: list[Proposal], work: list[Proposal]) -> str:
        """A source that may have been moved or packed into a refused file. "" if none."""
        by_size = defaultdict(list)
        for each in self._refused:
            if each.new.kind == "file" and each.new.size:
                by_size[each.new.size].append(each.source)
        could_hold_any = any(each.new.has_content for each in work)
        for each in filter(Proposal.takes_from_a_source, allowed if self._refused else ()):
            old = State.of(each.old)
            if could_hold_any and old.has_content and each.new == ABSENT:
                return each.path
            alike = by_size.get(old.size, ()) if old.kind == "file" else ()
            with suppress(PermissionError):
                if any(self._differences.are_equal(each.path, source) for source in alike):
                    return each.path
        return ""

    def _without_half_trees(self, allowed: list[Proposal]) -> list[Proposal]:
        """A worktree or submodule lands whole or not at all. Inner ones are judged first."""
        refused = self._review.refused
        for tree in sorted(self._git.trees.changed, key=lambda each: each.top, reverse=True):
            if not (reason := tree.objection or self._what_is_missing(tree, allowed)):
                continue
            for path in list(filter(tree.holds, refused)):
                del refused[path]
            refused[tree.top[:-1]] = reason
            if self._may_hold_work(tree, allowed):
                refused[tree.top[:-1]] += ". No other file was changed either"
                self._git.stops_everything = True
            for each in allowed:
                if tree.holds(each.path):
                    self._leave(each)
            allowed = [each for each in allowed if not tree.holds(each.path)]
        return allowed

    def _may_hold_work(self, tree: LinkedTree, allowed: list[Proposal]) -> bool:
        if tree.is_worktree and self._stashes.loses_one(allowed):
            return True  # it may have been popped there
        if not any(each.takes_from_a_source() for each in allowed):
            return False
        if tree.top != tree.own_folder:  # it lies in the root
            return True
        # One in /tmp often serves only for a comparison, and edits beside that should land.
        return tree.is_worktree and self._stashes.may_have_made_one(allowed, tree.git_folder)

    def _what_is_missing(self, tree: LinkedTree, allowed: list[Proposal]) -> str:
        for path, reason in self._review.refused.items():
            if path.startswith(tree.top):
                return f"it would be incomplete without {path.removeprefix(tree.top)}: {reason}"
        landing = {each.path for each in allowed}
        is_whole = all(path in landing or self._live.status(path) for path in tree.vital_files())
        return "" if is_whole else "git could not use it afterwards"

    def _without_half_products(self, allowed: list[Proposal]) -> list[Proposal]:
        """A protected program, such as `build/index.js`, would not work among another build."""
        held_back, refused = set(), self._review.refused
        for path in filter(self._judge.is_on_a_way, refused):
            product = self._differences.products.of(path)
            if refused[path] != SECRET and not product.is_precious:
                held_back.add(product)
                folder = product.path.removeprefix(self._rules.root)
                refused[path] += f", so all of {folder} stays as it was"
        if not held_back:
            return allowed
        for each in allowed:
            if each.product in held_back:
                self._leave(each)
        return [each for each in allowed if each.product not in held_back]

    def _objection_to(self, proposal: Proposal) -> str:
        path, old, new, judge = proposal.path, State.of(proposal.old), proposal.new, self._judge
        if self._secrets.keeps(proposal):
            return SECRET
        if self._git.goes_with_its_worktree(proposal):
            return ""
        if judge.is_protected_whatever_it_holds(path) or self._git.would_redirect_large_files(path):
            return PROTECTED
        if proposal.old is None and {path + "/", parent_of(path)} & self._bare:
            return _BARE
        if self._could_start_a_repository(proposal) or self._git.programs.would_be_run(proposal):
            return PROTECTED
        if new.kind == "link" and judge.would_supply_settings(path):
            return PROTECTED
        is_checked_out = any(tree.holds(path) for tree in self._git.trees.changed)
        if self._secrets.is_a_copy_from_git(proposal, is_checked_out=is_checked_out):
            return _COPY
        original = self._git.trees.pointers.original_of(path)
        if self._secrets.is_a_checkout_of(original, proposal, is_checked_out=is_checked_out):
            return _COPY
        if self._secrets.is_a_misleading_link(proposal):
            return "a link with a secret's name may not lead there"
        if old.kind == "special" and new != ABSENT:
            return "a pipe, socket or device is in its place"
        if judge.is_on_a_way(path) and (old.has_content or new.has_content):
            return "something secret or protected is reached through it"
        return ""

    def _starts_a_bare_repository(self, head: Proposal) -> bool:
        """It cannot land. Without it, git in that folder would work on the repository around it."""
        if not head.path.endswith("/HEAD") or head.old or self._git.folder_of(head):
            return False
        beside = (parent_of(head.path) + name for name in ("objects", "refs"))
        return all(map(self._draft.changes.get, beside)) and self._could_start_a_repository(head)

    def _could_start_a_repository(self, proposal: Proposal) -> bool:
        """Git takes a folder with a valid `HEAD` for a repository, and runs its settings."""
        if proposal.path.endswith(("/objects", "/refs", "/commondir")) and proposal.old is None:
            return has_valid_head(parent_of(proposal.path))
        if not proposal.path.endswith("/HEAD") or not proposal.new.has_content:
            return False
        if proposal.new.kind == "link" or not proposal.new.mode & stat.S_IRUSR:
            return True
        with self._drafted.open(proposal.source) as file:
            return bool(VALID_HEAD.match(file.read(40)))

    def _leave(self, proposal: Proposal) -> None:
        if proposal.new.kind == "folder" and not is_folder(proposal.old):
            self._closed.add(proposal.path + "/")
        folder = parent_of(proposal.path)
        while proposal.old and folder != "/" and folder not in self._staying:
            self._staying.add(folder)
            folder = parent_of(folder)

    def _is_possible(self, proposal: Proposal) -> bool:
        """What stays keeps the folders around it."""
        path, new = proposal.path, proposal.new
        if path + "/" in self._staying and new.kind != "folder":
            if new != ABSENT:
                self._review.refused[path] = "something in it has to stay"
            return False
        return True

    def _is_in_conflict(self, proposal: Proposal) -> bool:
        """A cache is not worth giving up the rest for: it alone is left as it is."""
        path = proposal.path
        if parent_of(path) in self._closed or self._has_changed_meanwhile(proposal):
            if proposal.product.role != "cache" and parent_of(path) not in self._closed:
                self._review.conflicts[path] = proposal.product
            self._leave(proposal)
            return True
        return False

    def _has_changed_meanwhile(self, proposal: Proposal) -> bool:
        path, old = proposal.path, proposal.old
        if path in self._layer:  # the lasting draft sees to that
            return False
        folder = parent_of(path)
        name, found = path[len(folder) :], self._draft.survey.folders.get(folder)
        if old is None:
            if path in self._draft.git_at_start.logs:  # its branch or stash has gone
                return True
            return found is not None and (name in found.names or name + "/" in found.names)
        if not is_folder(old):
            is_new = found is not None and name not in found.names
            is_changed = is_new or old.st_ctime_ns > self._draft.began_ns
            return is_changed and not self._records.replaces_only_upkeep(proposal)
        return found is not None and name + "/" not in found.names
