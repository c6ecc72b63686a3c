"""Sees to it that what lands from a draft neither loses a secret nor bares one."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence

from agentcli.storage import resolved
from agentcli.text import output_text
from agentcli.undo.drafted import Drafted
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import ABSENT, State
from agentcli.workspace import Workspace
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, is_folder, parent_of, split
from agentcli.workspace.secrets.contents import holds_secret
from agentcli.workspace.secrets.names import fold, is_dotenv_name, is_example
from agentcli.workspace.secrets.values import PLACEHOLDER
from agentcli.workspace.survey import way_to

_LARGEST_COMPARED = 100_000_000


class SecretGate:
    def __init__(
        self, workspace: Workspace, draft: Drafted, judge: Judge, live: Cursor, drafted: Cursor
    ) -> None:
        self._draft, self._judge, self._live, self._drafted = draft, judge, live, drafted
        self._rules, self._layer = workspace.access.rules, workspace.layer
        self._masks, self._tree = workspace.masks, workspace.tree
        self._moved: set[str] = set()
        """The secrets that the command tried to move."""

    def without_moved_secrets(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """A secret stays where it is, so what the command saw of it arrives nowhere else."""
        gone: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        for each in proposals:
            if each.new == ABSENT and self._is_secret(each):
                old, shown = State.of(each.old), self._draft.shown.get(each.path)
                likeness = (old.kind, old.size) if shown is None else ("file", len(shown))
                gone[likeness].append(each.path)
        if not gone:
            return list(proposals)
        filled = {parent_of(each.path) for each in proposals}
        kept = []
        for each in proposals:
            is_a_new_leaf = each.path + "/" not in filled and not is_folder(each.old)
            alike = gone[each.new.kind, each.new.size] if is_a_new_leaf else []
            if origins := [path for path in alike if self._came_from(each, path)]:
                self._moved.update(origins)
            else:
                kept.append(each)
        return kept

    def _came_from(self, proposal: Proposal, secret: str) -> bool:
        if proposal.new.kind != "file" or not proposal.new.size:  # only the name can tell
            return os.path.basename(proposal.path) == os.path.basename(secret)
        try:
            seen = self._draft.shown.get(secret) or self._live.read(secret, _LARGEST_COMPARED)
            return self._drafted.read(proposal.source, _LARGEST_COMPARED) == seen
        except OSError:
            return True  # what cannot be compared may be the secret

    def keeps(self, proposal: Proposal) -> bool:
        """Whether the change would touch a real secret."""
        if not proposal.old:
            folder = self._judge.secret_folder_around(proposal.path)
            return bool(folder) and self._live.status(folder[:-1]) is not None
        return self._is_secret(proposal) and not self._goes_with_its_package(proposal)

    def _is_secret(self, proposal: Proposal) -> bool:
        path = proposal.path
        if path in self._layer and not os.path.lexists(path):  # a lasting draft has made it
            if self._rules.is_in_dependencies(path):
                return False
            if path in self._draft.shown and path not in self._draft.assumed:
                return True
        return proposal.old is not None and self._judge.is_secret(
            path + "/" * is_folder(proposal.old)
        )

    def _goes_with_its_package(self, proposal: Proposal) -> bool:
        """A package's own key for its tests, when the package is removed or installed anew."""
        path, judge = proposal.path, self._judge
        is_a_plain_file = State.of(proposal.old).kind == "file" and path not in self._moved
        if not is_a_plain_file or proposal.product.role != "dependency":
            return False
        if judge.is_listed(path) or judge.is_alias(path) or self._holds_its_stand_in(proposal):
            return False
        folder = parent_of(path)
        while self._rules.is_in_package(parent_of(folder)):
            found = self._draft.survey.folders.get(folder)
            if found and (others := set(found.files) - found.secrets):
                return all(folder + name in self._draft.changes for name in others)
            folder = parent_of(folder)
        return False

    def _holds_its_stand_in(self, proposal: Proposal) -> bool:
        """As after `chmod -R` or `sed -i` on the whole package."""
        if proposal.new.kind != "file":
            return False
        try:
            data = self._drafted.read(proposal.source, _LARGEST_COMPARED)
        except OSError:
            return True
        return data == self._draft.shown.get(proposal.path) or PLACEHOLDER.encode() in data

    def is_a_copy_from_git(self, proposal: Proposal, *, is_checked_out: bool) -> bool:
        """As after `git show HEAD:.env > old.txt`. A later run would take it for ordinary."""
        path, new = proposal.path, proposal.new
        if new.kind != "file" or new.size not in self._masks.digests_by_size:
            return False
        if proposal.product.role != "source" and not is_checked_out:
            return False
        try:
            data = self._drafted.read(proposal.source, new.size)
        except OSError:
            return True  # what cannot be compared may be the secret
        if is_example(fold(os.path.basename(path))) and not _has_credentials(path, data):
            return False  # as when a branch has renamed `.env` to `.env.example`
        return self._masks.is_a_copy(data) and not self._is_hidden_once_landed(proposal, data)

    def is_a_checkout_of(self, original: str, proposal: Proposal, *, is_checked_out: bool) -> bool:
        """Content cannot tell: git-lfs and line endings make a checkout differ from the commit."""
        path, new = proposal.path, proposal.new
        if original == path or proposal.old or new.kind != "file" or not new.size:
            return False
        if not self._judge.is_listed(original) or self._judge.is_secret(path):
            return False
        # The real index cannot tell what a lasting draft has checked out.
        return is_checked_out or original in self._layer or self._tree.is_tracked(original)

    def _is_hidden_once_landed(self, proposal: Proposal, data: bytes) -> bool:
        folder, name = split(proposal.path)
        is_inspected = self._rules.depend_on_content(self._judge.scope_in(folder), folder, name)
        return self._judge.is_secret(proposal.path) or (
            is_inspected and holds_secret(folder, name, data)
        )

    def is_a_misleading_link(self, proposal: Proposal) -> bool:
        """`--use-secret .env` opens whatever a link of that name leads to.

        So it may only lead to an ordinary file in the root, or give a dotenv file another name.
        """
        path, judge = proposal.path, self._judge
        if proposal.new.kind != "link" or self._rules.is_in_dependencies(path):
            return False
        has_a_login = self._rules.depend_on_target(judge.scope_in(parent_of(path)), *split(path))
        if not (judge.is_secret(path) or judge.is_secret(path + "/") or has_a_login):
            return False
        aim = os.path.join(parent_of(path), self._drafted.read_link(proposal.source))
        target = resolved(aim)
        if not target or not target.startswith(self._rules.root):
            return True
        if any(map(self._is_a_changed_link, way_to(aim))):
            return True
        if not judge.is_secret(target + "/" * os.path.isdir(target)):
            return False
        are_dotenv = all(is_dotenv_name(fold(os.path.basename(each))) for each in (path, target))
        return not are_dotenv or judge.is_listed(target)

    def _is_a_changed_link(self, path: str) -> bool:
        if path not in self._draft.changes:
            return False
        _, status = self._draft.changes[path] or ("", None)
        return State.of(status).kind == "link" or os.path.islink(path)


def _has_credentials(path: str, data: bytes) -> bool:
    from agentcli.workspace.secrets.credentials import credentials_in  # most roots never need it

    return bool(credentials_in(path, output_text(data)))
