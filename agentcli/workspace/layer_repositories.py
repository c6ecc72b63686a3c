"""The repositories that a command finds, with those that lie only in a lasting draft."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from agentcli.workspace.git.config_format import last_value, readable_part
from agentcli.workspace.git.files import read, read_line
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.layer import Layer
from agentcli.workspace.survey import Survey


def repositories_in(survey: Survey, layer: Layer) -> Iterator[Repository]:
    """Each with the index that the draft has."""
    found = [*new_repositories_in(layer), *survey.repositories]
    for index, repository in sorted({f"{each.git_folder}/index": each for each in found}.items()):
        if index not in layer:
            yield repository
        elif source := layer[index]:
            config = f"{repository.common_folder}/config"
            drafted_config = Path(layer.get(config) or config)
            yield replace(repository, drafted_index=Path(source), drafted_config=drafted_config)


def new_repositories_in(layer: Layer) -> Iterator[Repository]:
    """The gate lets a `.git` file in only together with the git folder that it names."""
    for path, source in layer.items():
        if path.endswith("/.git/HEAD") and source and not os.path.lexists(path):
            folder = Path(path).parent
            yield Repository(folder.parent, folder, folder)
        elif path.endswith("/.git") and source and os.path.isfile(source):
            top, named = Path(path).parent, read_line(Path(source)).removeprefix("gitdir: ")
            folder = Path(os.path.normpath(top / named))
            is_a_worktree = layer.get(f"{folder}/commondir") is not None
            yield Repository(top, folder, folder.parent.parent if is_a_worktree else folder)


def checkout_behind(top: Path, layer: Layer, root: Path) -> Path | None:
    """The one that the worktree at `top` came from. None if no worktree is there."""
    found = next((each for each in new_repositories_in(layer) if each.top == top), None)
    found = found or Repository.at(top)
    if not found or found.git_folder == found.common_folder:
        return None
    common = found.common_folder
    named = last_value(readable_part(read(common / "config")), "core.worktree")
    source = Path(os.path.normpath(common / (named or "..")))
    return source if source.is_relative_to(root) else root
