"""Sets a lasting draft against the real files: what is to land, and what conflicts."""

from __future__ import annotations

import filecmp
import os
import re
from collections import defaultdict

from agentcli.undo.gate import Review
from agentcli.undo.lasting.draft import Entry, LastingDraft
from agentcli.undo.lasting.line_merge import merged
from agentcli.undo.lasting.staging import Staging
from agentcli.undo.moved_on import moves_head_as_logged, obstacle_in_git, superseded
from agentcli.undo.new_repositories import LAST_COMMANDS_NOTES
from agentcli.undo.overlaid_records import Wanted
from agentcli.undo.proposal import LARGEST_COPIED, Proposal
from agentcli.undo.state import ABSENT, State
from agentcli.workspace import files
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.layout import is_object, locate
from agentcli.workspace.products import Product

# The index, and the traces of a reset, a commit that failed or a stash that was popped again.
# A branch's log is one too, since a branch that has moved is a record of its own.
_DISPENSABLE_RECORDS = "|".join(("index", "logs/HEAD", "logs/refs/heads/.+", *LAST_COMMANDS_NOTES))


def is_gits(path: str, product: Product) -> bool:
    """Then the gate has judged it by git's rules. A clone in `.venv` or `dist` has their role."""
    if product.is_precious:
        return product.role == "git"
    return ".git" in path.removeprefix(product.path).split("/")


def _is_a_list_of_ends(path: str, entry: Entry) -> bool:
    """Of a shallow history. The user may have fetched all of that history since."""
    is_in_git = entry.product.role == "git" and "file" in (entry.base.kind, entry.new.kind)
    return is_in_git and locate(path.removeprefix(entry.product.path)).role == "shallow"


class Merge:
    def __init__(self, draft: LastingDraft, live: Cursor, judge: Judge, staging: Staging) -> None:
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
        is_allowed = is_gits(path, product) or not self._has_become_off_limits(proposal)
        if is_allowed and (self._holds(path, now, base) or now.kind == base.kind == "folder"):
            if new.has_content:
                proposal.source = self._staging.stage(path, new, product)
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
