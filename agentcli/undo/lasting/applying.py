"""Lands a lasting draft in the real files, merged with what has changed there since."""

from __future__ import annotations

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from agentcli.errors import MergeConflict
from agentcli.text import listed
from agentcli.undo.gate import Review
from agentcli.undo.history import UndoHistory
from agentcli.undo.landing import Conflict
from agentcli.undo.lasting.addresses import with_another_address
from agentcli.undo.lasting.draft import Entry, LastingDraft
from agentcli.undo.lasting.line_merge import merged
from agentcli.undo.moved_on import moves_head_as_logged, obstacle_in_git, superseded
from agentcli.undo.new_programs import could_hold_hooks, hook_folders_among_files
from agentcli.undo.new_repositories import LAST_COMMANDS_NOTES
from agentcli.undo.overlaid_records import Wanted
from agentcli.undo.proposal import LARGEST_COPIED, Proposal
from agentcli.undo.state import ABSENT, State
from agentcli.undo.waiting_scripts import waiting_script
from agentcli.workspace import files
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.layout import is_object, locate
from agentcli.workspace.layer import resolve
from agentcli.workspace.layer_repositories import new_repositories_in
from agentcli.workspace.products import Product
from agentcli.workspace.rules import Rules

# The index, and the traces of a reset, a commit that failed or a stash that was popped again.
# A branch's log is one too, since a branch that has moved is a record of its own.
_DISPENSABLE_RECORDS = "|".join(("index", "logs/HEAD", "logs/refs/heads/.+", *LAST_COMMANDS_NOTES))
_MOST_MERGES = 4
"""A file can change between a merge and its landing. Removing the draft that it came from is
enough: the two share it, so it loses a name."""


class Applied(NamedTuple):
    names: list[str]
    """Of the project's own files that changed."""
    has_changed_git: bool


def apply(history: UndoHistory, draft: LastingDraft, turn: str) -> Applied:
    """On a conflict, nothing changes."""
    draft.claim()
    for _ in range(_MOST_MERGES):
        try:
            return _merge_and_land(history, draft, turn)
        except Conflict as conflict:
            obstacle = f"{history.workspace.name(conflict.path)}: {conflict.reason}"
    raise MergeConflict(f"Draft {draft.id} cannot land. {obstacle}.")


def _merge_and_land(history: UndoHistory, draft: LastingDraft, turn: str) -> Applied:
    workspace = history.workspace
    workspace.access.survey()
    judge = Judge(workspace.access)
    if link := _misleading_link(draft, judge):
        raise MergeConflict(
            f"Draft {draft.id} cannot be applied: {workspace.name(link)} has a secret's name, "
            "and leads through another link."
        )
    with Cursor() as live, _staging(draft) as staging:
        if hooks := _waiting_hooks(draft, live, workspace.top):
            raise MergeConflict(
                f"Draft {draft.id} cannot be applied: its new repository would run "
                f"what is in {workspace.name(hooks)} as hooks (core.hooksPath)."
            )
        if script := _waiting_script(draft, live, workspace.access.rules):
            raise MergeConflict(
                f"Draft {draft.id} cannot be applied: its new repository would run "
                f"{workspace.name(script)}, which git's config names."
            )
        merge = _Merge(draft, live, judge, staging)
        review = merge.review()
        if review.conflicts:
            names = listed([workspace.name(path) for path in review.conflicts])
            raise MergeConflict(f"Draft {draft.id} conflicts with later changes to {names}.")
        if path := with_another_address(review.proposals, draft.layer, workspace.top):
            raise MergeConflict(
                f"Draft {draft.id} cannot be applied: {workspace.name(path)} could give "
                "a submodule another address than the one in git's config."
            )
        if review.proposals:
            history.land(turn, review.proposals)
    _tell_of_gits_work_left_out(history, draft, merge.left_out)
    own = (p for p in review.proposals if p.product.role == "source")
    changed = [workspace.name(each.path) for each in own if _is_of_a_file(each)]
    return Applied(changed, any(map(_changes_a_record, review.proposals)))


def _tell_of_gits_work_left_out(
    history: UndoHistory, draft: LastingDraft, left_out: set[Product]
) -> None:
    indexed = {each.product for path, each in draft.entries.items() if path.endswith("/index")}
    if any(product.role == "git" for product in left_out & indexed):
        history.warn(f"If draft {draft.id} had staged anything, stage it again: the index changed.")
    builds = {product for product in left_out if product.is_built}
    in_builds = ((path, e.product) for path, e in draft.entries.items() if e.product in builds)
    for folder in sorted({product.path for path, product in in_builds if _is_gits(path, product)}):
        history.warn(
            f"{history.workspace.name(folder)} has changed since, and stays as it is. "
            f"What draft {draft.id} did with git in there is left out."
        )


def _is_of_a_file(proposal: Proposal) -> bool:
    return proposal.new.has_content or State.of(proposal.old).has_content


def _is_gits(path: str, product: Product) -> bool:
    """Then the gate has judged it by git's rules. A clone in `.venv` or `dist` has their role."""
    if product.is_precious:
        return product.role == "git"
    return ".git" in path.removeprefix(product.path).split("/")


def _is_a_list_of_ends(path: str, entry: Entry) -> bool:
    """Of a shallow history. The user may have fetched all of that history since."""
    is_in_git = entry.product.role == "git" and "file" in (entry.base.kind, entry.new.kind)
    return is_in_git and locate(path.removeprefix(entry.product.path)).role == "shallow"


def _changes_a_record(proposal: Proposal) -> bool:
    """Objects and git's notes land even if the index or the refs that they go with do not."""
    is_in_git = proposal.product.role == "git" and _is_of_a_file(proposal)
    is_a_note = os.path.basename(proposal.path) in LAST_COMMANDS_NOTES
    return is_in_git and proposal.is_undoable and not is_a_note


def _waiting_hooks(draft: LastingDraft, live: Cursor, root: str) -> str | None:
    """The gate found none, but files may have landed since, or the user may have set the path."""
    for repository in new_repositories_in(draft.layer):
        for hooks in hook_folders_among_files(repository, root):
            is_drafted = any(f"{path}/".startswith(hooks + "/") for path in draft.layer)
            if is_drafted or could_hold_hooks(live, hooks):
                return hooks
    return None


def _waiting_script(draft: LastingDraft, live: Cursor, rules: Rules) -> str:
    """Likewise. What the draft removes counts, since that removal may be left out."""

    def kind_of(path: str) -> str:
        entry = draft.entries.get(path)
        return (entry.new if entry and entry.new.has_content else State.of(live.status(path))).kind

    found = (waiting_script(each, rules, kind_of) for each in new_repositories_in(draft.layer))
    return next(filter(None, found), "")


def _misleading_link(draft: LastingDraft, judge: Judge) -> str | None:
    """`--use-secret` opens whatever a link with a secret's name leads to.

    The gate has judged where each one pointed, but another link may have been put there since.
    """

    def has_a_secrets_name(path: str) -> bool:
        return judge.is_secret(path) or judge.is_secret(path + "/")

    for path, (_, new, product) in draft.entries.items():
        if new.kind == "link" and product.role != "dependency" and has_a_secrets_name(path):
            aim = os.path.join(parent_of(path), os.readlink(draft.path_of(new)))
            target = resolve(draft.layer, aim)
            is_indirect = target != os.path.normpath(aim)
            if is_indirect and (not target or judge.verdict(target) == "hidden"):
                return path
    return None


@contextmanager
def _staging(draft: LastingDraft) -> Iterator[str]:
    """A landing uses up its sources, and the draft has to stay whole until it is removed."""
    folder = f"{draft.folder}/staging"
    with Cursor() as cursor:
        cursor.remove_all(folder)
        cursor.make_folder(folder)
        try:
            yield folder
        finally:
            cursor.remove_all(folder)


class _Merge:
    def __init__(self, draft: LastingDraft, live: Cursor, judge: Judge, staging: str) -> None:
        self._draft, self._live, self._judge, self._staging = draft, live, judge, staging
        self._review = Review()
        self.left_out: set[Product] = set()

    def review(self) -> Review:
        review = self._review
        for path, entry in sorted(self._draft.entries.items()):
            # No cache is brought along, but one that stayed would keep a removed folder in place.
            is_wanted = entry.product.role != "cache" or entry.new == ABSENT
            if is_wanted and (proposal := self._propose(path, entry)):
                review.proposals.append(proposal)
        self._leave_out_stumps()
        self._look_for_records_at_odds(left_out=self._leave_out_what_is_superseded())
        self.left_out = review.leave_out_collided(self._can_do_without)
        review.proposals = self._without_folders_in_use(review.proposals)
        return review

    def _leave_out_stumps(self) -> None:
        """Nothing lands for a git folder that has gone, even a worktree's or a submodule's."""
        review, stumps = self._review, set()
        for each in (each for each in review.proposals if each.product.role == "git"):
            folder = each.product.path
            name = each.path.removeprefix(folder)
            own = folder + locate(name, is_folder=each.new.kind == "folder").owner
            if own[:-1] not in self._draft.entries and not self._live.status(own[:-1]):
                stumps.add(each.path)
                if each.path.startswith(folder):  # a `.git` file alone holds no work
                    review.conflicts[own[:-1]] = each.product
        review.proposals = [each for each in review.proposals if each.path not in stumps]

    def _leave_out_what_is_superseded(self) -> set[str]:
        review = self._review
        changed = {path: its.path for path, its in review.conflicts.items() if its.role == "git"}
        paths = superseded(changed, self._draft.entries)
        review.conflicts = {p: its for p, its in review.conflicts.items() if p not in paths}
        review.proposals = [each for each in review.proposals if each.path not in paths]
        return paths

    def _look_for_records_at_odds(self, left_out: set[str]) -> None:
        draft, conflicts = self._draft, self._review.conflicts
        by_product: dict[Product, dict[str, Wanted]] = defaultdict(dict)
        for path, entry in draft.entries.items():
            base, new, product = entry
            is_record = product.role == "git" and "file" in (base.kind, new.kind)
            # One that was changed back does not land, so the user's is what counts.
            if is_record and path not in left_out and not self._comes_to_nothing(path, entry):
                source = draft.path_of(new) if new.kind == "file" else ""
                by_product[product][path] = Wanted(source, new.mtime)
        for product, wanted in by_product.items():
            for path in [each for each in wanted if each in conflicts]:
                if path.endswith("/logs/HEAD"):
                    self._add_to_log(path, wanted)
            if product in conflicts.values() or not self._live.status(product.path + "HEAD"):
                continue
            if path := obstacle_in_git(product.path, wanted):
                conflicts[path] = product

    def _add_to_log(self, path: str, wanted: dict[str, Wanted]) -> None:
        """If `HEAD` is back where the draft found it, the draft's moves follow the user's."""
        (base, new, product), status = self._draft.entries[path], self._live.status(path)
        if not (base.key and base.kind == new.kind == State.of(status).kind == "file"):
            return
        old, drafted = (files.read_file(self._draft.path_of(s), 1 << 30) for s in (base, new))
        if drafted.startswith(old) and moves_head_as_logged(product.path, wanted, path, old):
            proposal = Proposal(path, status, new._replace(key=""), product=product)
            proposal.data = self._live.read(path, 1 << 30) + drafted.removeprefix(old)
            self._review.proposals.append(proposal)
            del self._review.conflicts[path]

    def _can_do_without(self, product: Product) -> bool:
        """A build can be made again. So can git's index, unless commits or a merge go with it."""
        if product.role != "git":
            return product.is_built
        names = (
            path.removeprefix(product.path)
            for path, entry in self._draft.entries.items()
            if entry.product == product and "folder" not in (entry.base.kind, entry.new.kind)
            if not self._comes_to_nothing(path, entry)
        )
        records = (locate(name).name for name in names if not is_object(name))
        return all(re.fullmatch(_DISPENSABLE_RECORDS, each) for each in records)

    def _propose(self, path: str, entry: Entry) -> Proposal | None:
        status = self._live.status(path)
        now, (base, new, product) = State.of(status), entry
        proposal = Proposal(path, status, new._replace(key=""), product=product)
        if product.role == "git":
            proposal.is_undoable = not is_object(path.removeprefix(product.path))
        if now != ABSENT and not proposal.is_undoable:
            return None
        if self._holds(path, now, new) and not self._corrects_the_index(path, now, entry):
            return None
        if self._comes_to_nothing(path, entry):
            return None
        if now.kind == new.kind == "folder" and not now.is_like(base):
            return None
        if now.kind in ("absent", "file") and _is_a_list_of_ends(path, entry):
            return self._with_merged_ends(proposal, entry, now)
        is_allowed = _is_gits(path, product) or not self._has_become_off_limits(proposal)
        if is_allowed and (self._holds(path, now, base) or now.kind == base.kind == "folder"):
            if new.has_content:
                proposal.source = self._stage(new, product)
            return proposal
        if is_allowed and product.role == "source" and self._merge_into(proposal, entry, now):
            return proposal if self._differs(proposal, now) else None
        self._review.conflicts[path] = product
        return None

    def _with_merged_ends(self, proposal: Proposal, entry: Entry, now: State) -> Proposal | None:
        from agentcli.undo.shallow import merged_ends

        path, draft = proposal.path, self._draft
        new_files = {
            each: draft.path_of(its.new)
            for each, its in draft.entries.items()
            if each.startswith(parent_of(path)) and its.new.kind == "file"
        }
        base, drafted = (
            files.read_file(draft.path_of(each), 1 << 30) if each.key else b""
            for each in (entry.base, entry.new)
        )
        held = self._live.read(path, 1 << 30) if now != ABSENT else b""
        if (ends := merged_ends(path, base, drafted, held, new_files)) == held:
            return None
        mode = entry.new.mode if now == ABSENT else now.mode
        proposal.data, proposal.new = (ends, State("file", mode)) if ends else (None, ABSENT)
        return proposal

    def _has_become_off_limits(self, proposal: Proposal) -> bool:
        path, judge = proposal.path, self._judge
        if judge.is_protected_whatever_it_holds(path) and not self._goes_with_its_worktree(path):
            return True
        if proposal.new.kind == "link" and judge.is_on_a_way(path):
            return True
        if proposal.old is None:
            return False
        if proposal.product.role == "dependency":  # a package's key for its tests goes with it
            return judge.is_listed(path) or judge.is_alias(path)
        return judge.is_secret(path)

    def _goes_with_its_worktree(self, path: str) -> bool:
        """A `.lfsconfig` may, as the gate has found."""
        both = (self._draft.entries.get(each) for each in (path, parent_of(path) + ".git"))
        return path.endswith("/.lfsconfig") and all(each and each.new == ABSENT for each in both)

    def _comes_to_nothing(self, path: str, entry: Entry) -> bool:
        """It was changed back, or is the empty list that git leaves when it deletes a ref."""
        base, new, product = entry
        is_new_in_git = product.role == "git" and base == ABSENT and new.kind == "file"
        # A new repository lands whole.
        if is_new_in_git and path == product.path + "packed-refs" and os.path.isdir(product.path):
            return b" refs/" not in files.read_file(self._draft.path_of(new), 1 << 30)
        if not base.key or (base.kind, base.mode, base.size) != ("file", new.mode, new.size):
            return False
        before, after = self._draft.path_of(base), self._draft.path_of(new)
        return new.kind == "file" and filecmp.cmp(before, after, shallow=False)

    def _holds(self, path: str, now: State, state: State) -> bool:
        if not (now.has_content and state.key and (now.kind, now.mode) == (state.kind, state.mode)):
            return now.is_like(state._replace(key=""))
        kept = self._draft.path_of(state)
        if now.kind == "link":
            return self._live.read_link(path) == os.readlink(kept)
        if path.endswith("/index") and self._draft.entries[path].product.role == "git":
            from agentcli.workspace.git.index import same_entries

            return same_entries(
                files.read_file(kept, 1 << 30), self._live.read(path, 1 << 30), path
            )
        filecmp.clear_cache()
        return now.size == state.size and filecmp.cmp(path, kept, shallow=False)

    def _corrects_the_index(self, path: str, now: State, entry: Entry) -> bool:
        """It stages what the user's does, but has the size of a file that a filter wrote anew."""
        base, new, product = entry
        if not (product.role == "git" and path.endswith("/index") and new.kind == "file"):
            return False
        from agentcli.workspace.git.index import corrects_a_size, parse_both

        drafted = files.read_file(self._draft.path_of(new), 1 << 30)
        both = parse_both(self._live.read(path, 1 << 30), drafted, path)
        return both is not None and self._holds(path, now, base) and corrects_a_size(*both)

    def _stage(self, new: State, product: Product) -> str:
        """A source gets today's time, so that a build sees the change.

        A build product keeps its own, or it would seem to include what was edited since.
        """
        staged = f"{self._staging}/{new.key}"
        with Cursor() as kept, Cursor() as staging:
            files.link_or_copy(kept, self._draft.path_of(new), staging, staged)
        if product.role == "source":
            os.utime(staged, follow_symlinks=False)
        return staged

    def _merge_into(self, proposal: Proposal, entry: Entry, now: State) -> bool:
        base, new, _ = entry
        if not (base.key and base.kind == new.kind == now.kind == "file"):
            return False
        if max(new.size, now.size) > LARGEST_COPIED:
            return False
        old, ours = (files.read_file(self._draft.path_of(s), LARGEST_COPIED) for s in (base, new))
        proposal.data = merged(old, ours, self._live.read(proposal.path, LARGEST_COPIED))
        proposal.new = proposal.new._replace(mode=now.mode if new.mode == base.mode else new.mode)
        return proposal.data is not None

    def _differs(self, proposal: Proposal, now: State) -> bool:
        held = self._live.read(proposal.path, LARGEST_COPIED)
        return (proposal.data, proposal.new.mode) != (held, now.mode)

    def _without_folders_in_use(self, proposals: list[Proposal]) -> list[Proposal]:
        """One that the draft removed stays if others have put files in it since."""
        going = {each.path for each in proposals if each.new == ABSENT}
        for each in reversed(proposals):
            if each.path in going and files.is_folder(each.old):
                names = [entry.name for entry in self._live.entries(each.path + "/")]
                if not going.issuperset(f"{each.path}/{name}" for name in names):
                    going.remove(each.path)
        kept = [each for each in proposals if each.new != ABSENT or each.path in going]
        return [*self._missing_folders(kept), *kept]

    def _missing_folders(self, proposals: list[Proposal]) -> list[Proposal]:
        """Others may have removed the folder of a new file, having emptied it."""
        provided, missing = {each.path for each in proposals}, []
        for each in proposals:
            folder = parent_of(each.path)[:-1]
            while each.new != ABSENT and folder not in provided and not self._live.status(folder):
                provided.add(folder)
                missing.append(Proposal(folder, None, State("folder", 0o755), product=each.product))
                folder = parent_of(folder)[:-1]
        return sorted(missing, key=lambda each: each.path)
