"""Finds the repositories of new submodules in a landing, which undo does not take back."""

from __future__ import annotations

from collections.abc import Sequence

from agentcli.undo.proposal import Proposal
from agentcli.workspace.files import parent_of


def in_new_submodules(proposals: Sequence[Proposal]) -> set[str]:
    """Undo leaves these as `git submodule deinit` does: objects alone would block a new clone."""
    folders = tuple(
        parent_of(each.path)
        for each in proposals
        if each.product.role == "git" and each.old is None and each.path.endswith("/objects")
        if each.new.kind == "folder" and _is_a_submodules_objects(each)
    )
    return {each.path for each in proposals if f"{each.path}/".startswith(folders)}


def _is_a_submodules_objects(proposal: Proposal) -> bool:
    from agentcli.workspace.git.layout import locate

    place = locate(proposal.path.removeprefix(proposal.product.path), is_folder=True)
    return bool(place.owner) and place.name == "objects"
