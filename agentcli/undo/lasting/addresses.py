"""Whether applying a draft would give a submodule another address than the user has for it.

The gate found none, but the user may have initialised the submodule since.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from agentcli.undo.proposal import Proposal
from agentcli.workspace.files import parent_of
from agentcli.workspace.git import submodules
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.layer import Layer
from agentcli.workspace.layer_repositories import new_repositories_in


def with_another_address(proposals: Iterable[Proposal], layer: Layer, root: str) -> str:
    """The path of such a repository, or of a `.gitmodules` that renames one. "" if none."""
    new = list(new_repositories_in(layer))
    for repository in new:
        given = {
            address
            for top in _with_its_likes(repository.top, new, Path(root))
            for address in submodules.addresses_for_folder(top)
        }
        if _has_others_than(given, f"{repository.common_folder}/config", layer):
            return str(repository.top)
    new_tops = {f"{each.top}/" for each in new}
    for each in proposals:
        folder = parent_of(each.path)
        if each.path.endswith("/.gitmodules") and folder not in new_tops:
            text = each.data or (read(Path(each.source), LARGE) if each.source else b"")
            if submodules.objection_to(Path(each.path), read(Path(each.path), LARGE), text):
                return each.path
        elif each.path.endswith("/config") and each.old is None:
            given = submodules.addresses_for_git_folder(folder)
            if _has_others_than(given, each.path, layer):
                return folder[:-1]
    return ""


def _with_its_likes(top: Path, new: list[Repository], root: Path) -> Iterator[Path]:
    """In a new worktree, the addresses are those of the checkout that it came from."""
    yield top
    for each in new:
        if each.git_folder != each.common_folder and each.top in top.parents:
            source = each.common_folder.parent
            yield (source if source.is_relative_to(root) else root) / top.relative_to(each.top)


def _has_others_than(given: set[str], config: str, layer: Layer) -> bool:
    if not given:
        return False
    found = submodules.addresses_in(read(Path(layer.get(config) or config), LARGE), is_new=False)
    return any(found != {address} for address in given)
