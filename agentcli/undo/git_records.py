"""Whether git's records would fit the files and objects that land with them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from agentcli.undo.drafted import Drafted
from agentcli.undo.git_gate import GitGate
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import ABSENT, State
from agentcli.workspace import Workspace
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.products import Product


class GitRecords:
    def __init__(
        self, workspace: Workspace, draft: Drafted, git: GitGate, live: Cursor, drafted: Cursor
    ) -> None:
        self._draft, self._git, self._live, self._drafted = draft, git, live, drafted
        self._root, self._layer = workspace.access.root, workspace.layer

    def work_among(self, refused: Sequence[Proposal]) -> list[Proposal]:
        """The changes to files that hold up others. A worktree or submodule has its own rule."""
        return [
            each
            for each in refused
            if each.product.role not in ("git", "cache")
            if not any(tree.holds(each.path) for tree in self._git.trees.changed)
            if not self._only_replaces_a_stand_in(each)
        ]

    def left_at_odds(self, allowed: Sequence[Proposal]) -> str:
        """A git folder whose records would change, which they may only with all files. "" if none.

        Git may have let go of the only copy of such a file, as of a stash. Or the next commit
        would take the file that stayed for a change.
        """
        return next((self._git.folder_of(each) for each in allowed if self._is_a_record(each)), "")

    def left_without_objects(
        self, allowed: Sequence[Proposal], candidates: Sequence[Proposal]
    ) -> str:
        """A git folder whose records would name objects that do not land. "" if none."""
        changed = {
            self._git.folder_of(each) for each in allowed if self._is_a_record(each, or_new=True)
        }
        dropped = self._objects_left_out(allowed, candidates) if changed else []
        for folder in sorted(changed):
            top = parent_of(folder) if folder.startswith(self._root) else "/"
            if any(path.startswith(top) for path in dropped):
                return folder  # it may have recorded a commit of a submodule that does not land
            # A new one may be a copy of a damaged one, such as a test's.
            if self._live.status(folder + "HEAD") and self._lacks_objects(folder, allowed):
                return folder
        return ""

    def watch(self, allowed: Sequence[Proposal]) -> Callable[[], dict[str, Product]]:
        """Each call finds the records that someone else has changed, and that these do not fit."""
        if self._layer:  # a lasting draft is compared when it is applied
            return dict
        by_product: dict[Product, dict[str, str]] = defaultdict(dict)
        for each in allowed:
            is_a_file = "file" in (each.new.kind, State.of(each.old).kind)
            if each.product.role == "git" and is_a_file and self._is_a_record(each, or_new=True):
                by_product[each.product][each.path] = each.source if each.new.kind == "file" else ""
        for path, change in self._draft.changes.items():
            is_gone_for_both = not change and "/refs/" in path and not self._live.status(path)
            if is_gone_for_both and (folder := self._git.folder_of(Proposal(path, None, ABSENT))):
                by_product[Product("git", folder)][path] = ""
        return partial(self._overtaken, by_product)

    def _overtaken(self, by_product: dict[Product, dict[str, str]]) -> dict[str, Product]:
        found = {}
        for product, sources in by_product.items():
            from agentcli.undo.refs_in_use import changed_meanwhile

            for path in changed_meanwhile(product.path, sources, self._draft.began_ns):
                found[path] = product
        return found

    def replaces_only_upkeep(self, proposal: Proposal) -> bool:
        """Whether someone else's change to it holds no work: that of a status, fetch or gc."""
        from agentcli.workspace.git.layout import locate

        path, folder = proposal.path, self._git.folder_of(proposal)
        if not folder or (State.of(proposal.old).kind, proposal.new.kind) != ("file", "file"):
            return False
        place = locate(path[len(folder) :])
        if place.role == "index":
            return self._draft.git_at_start.still_stages_the_same(path)
        if place.name == "FETCH_HEAD" or place.name.startswith("logs/refs/remotes/"):
            return True  # two fetches that got different commits are in conflict by their refs
        if place.role != "log":
            return False
        with suppress(OSError):
            theirs, ours = self._live.read(path, LARGE), self._drafted.read(proposal.source, LARGE)
            if place.name == "logs/refs/stash":  # an entry that has gone was dropped
                return bool(theirs) and ours.startswith(theirs)
            return bool(theirs) and set(theirs.splitlines()) <= set(ours.splitlines())
        return False

    def moved_to_no_place(self, allowed: Sequence[Proposal], candidates: Sequence[Proposal]) -> str:
        """A draft's own `.git` that would go, though it may have become one that does not land."""
        going = [each.path for each in allowed if self._git.is_discarded(each.path + "/")]
        if not going:
            return ""
        heads = {e.path for e in candidates if e.path.endswith("/HEAD") and e.new.has_content}
        heads -= {each.path for each in allowed}
        return going[0] if heads or self._objects_left_out(allowed, candidates) else ""

    def _objects_left_out(
        self, allowed: Sequence[Proposal], candidates: Sequence[Proposal]
    ) -> list[str]:
        from agentcli.workspace.git.layout import is_object

        landing = {each.path for each in allowed}
        left_out = (each for each in candidates if each.path not in landing)
        new = (each for each in left_out if not each.old and each.new.kind == "file")
        return [e.path for e in new if is_object(e.path.removeprefix(self._git.folder_of(e)))]

    def _lacks_objects(self, folder: str, allowed: Sequence[Proposal]) -> bool:
        from agentcli.workspace.git.connectivity import lacks_objects

        return lacks_objects(folder, self._files_in(folder, allowed), may_be_pruned=False)

    def _files_in(self, folder: str, allowed: Sequence[Proposal]) -> dict[str, str]:
        """Where the content of each that is not yet real lies. Empty for one that goes."""
        files = {path: source or "" for path, source in self._layer.items()}
        files |= {each.path: each.source if each.new.kind == "file" else "" for each in allowed}
        return {path: source for path, source in files.items() if path.startswith(folder)}

    def keep_where_history_ends(self, allowed: Sequence[Proposal]) -> None:
        for each in allowed:
            if each.path.endswith("/shallow") and (folder := self._git.folder_of(each)):
                from agentcli.undo.shallow import keep_ends
                from agentcli.workspace.git.layout import locate

                if locate(each.path[len(folder) :]).role == "shallow":
                    new_files = self._files_in(parent_of(each.path) + "objects/", allowed)
                    keep_ends(each, new_files, self._live, self._drafted)

    def _is_a_record(self, proposal: Proposal, *, or_new: bool = False) -> bool:
        """Of a repository that was there before, and stays."""
        from agentcli.workspace.git.layout import locate

        if proposal.path in self._git.trees.ties or not (folder := self._git.folder_of(proposal)):
            return False
        place = locate(proposal.path[len(folder) :])
        is_old = self._live.status(f"{folder}{place.owner}HEAD") is not None
        roles = ("index", "ref", "log", "table", "state", "shallow")
        return (is_old or or_new) and place.role in roles

    def _only_replaces_a_stand_in(self, proposal: Proposal) -> bool:
        """With what the index has, as any `git stash` does. Git never saw the real file."""
        from agentcli.workspace.git.index import has_staged

        if proposal.path not in self._draft.shown or proposal.new.kind != "file":
            return False
        with suppress(OSError):
            data = self._drafted.read(proposal.source, LARGE)
            repositories = self._draft.survey.repositories
            return any(has_staged(each, proposal.path, data) for each in repositories)
        return False
