"""Lands a lasting draft in the real files, merged with what has changed there since."""

from __future__ import annotations

import os
from typing import NamedTuple

from agentcli.errors import MergeConflict
from agentcli.text import listed
from agentcli.undo.history import UndoHistory
from agentcli.undo.landing import Conflict
from agentcli.undo.lasting.addresses import with_another_address
from agentcli.undo.lasting.draft import LastingDraft
from agentcli.undo.lasting.merge import Merge, is_gits
from agentcli.undo.lasting.staging import staging_for
from agentcli.undo.new_programs import could_hold_hooks, hook_folders_among_files
from agentcli.undo.new_repositories import LAST_COMMANDS_NOTES
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.undo.waiting_scripts import waiting_script
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.layer import resolve
from agentcli.workspace.layer_repositories import new_repositories_in
from agentcli.workspace.products import Product
from agentcli.workspace.rules import Rules

_MOST_MERGES = 4
"""A file can change between a merge and its landing."""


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
    with Cursor() as live, staging_for(draft, workspace.tree) as staging:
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
        merge = Merge(draft, live, judge, staging)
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
    for folder in sorted({product.path for path, product in in_builds if is_gits(path, product)}):
        history.warn(
            f"{history.workspace.name(folder)} has changed since, and stays as it is. "
            f"What draft {draft.id} did with git in there is left out."
        )


def _is_of_a_file(proposal: Proposal) -> bool:
    return proposal.new.has_content or State.of(proposal.old).has_content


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
