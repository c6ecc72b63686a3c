"""Keeps a new repository in a submodule's folder to the address that the user has for it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from agentcli.workspace.git.config_format import readable_part
from agentcli.workspace.git.config_rules import rule_config
from agentcli.workspace.git.files import SMALL, read
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.git.rulings import Land, Rewrite

# After a backslash, such a line is the rest of a value.
_CONFLICT_MARKER = re.compile(rb"(?m)(?<!\\\n)(?<!\\\r\n)^[<|=>]{7}.*")
_OTHER_ADDRESS = "could give a submodule another address, so it needs full access"


def addresses_for_folder(top: Path) -> set[str]:
    """What the real repositories above it have for a submodule there.

    All of them count, and all names for it, since a command can add either.
    """
    found = set()
    for around in filter(None, map(Repository.at, top.parents)):
        path = str(top.relative_to(around.top))
        names = [name for name, its in _entries(read(around.top / ".gitmodules")) if its == path]
        # The path is its usual name, whatever became of `.gitmodules`.
        found |= _addresses(around, [*names, path])
    return found


def objection_to(gitmodules: Path, old: bytes, new: bytes | None) -> str:
    """Why neither a command nor an edit may make this change. "" if they may.

    Git finds the address of a submodule that is not checked out by its name in this file.
    One that is only ever named by its path may come and go, as it does between branches.
    `new` is None for what is there but could not be read, such as a link.
    """
    if new is None or b"\0" in new or len(new) > SMALL:  # git would read more of it than we do
        return _OTHER_ADDRESS
    before, after = _entries(old), _entries(new)
    changed = {path for _, path in before ^ after}
    renamed = changed & {path for name, path in before | after if name != path}
    folders = (gitmodules.parent / path for path in renamed)
    if any(addresses_for_folder(each) for each in folders if not os.path.lexists(each / ".git")):
        return _OTHER_ADDRESS
    return ""


def objection_in_worktree(original: Path, old: bytes, new: bytes) -> str:
    """The same for a worktree's `.gitmodules`, which may be new, or lack the user's entries by now.

    So its new names are held against `original`, in the checkout that the worktree came from.
    """
    known = _entries(read(original))
    added = _entries(new) - _entries(old) - known
    named = {path for name, path in known | added if name != path}
    folders = (original.parent / path for _, path in added if path in named)
    return _OTHER_ADDRESS if any(map(addresses_for_folder, folders)) else ""


def _entries(gitmodules: bytes) -> set[tuple[str, str]]:
    """The name and path of each, on both sides of a merge conflict."""
    return {
        (each.key.removeprefix("submodule.").removesuffix(".path"), each.value)
        for each in readable_part(_CONFLICT_MARKER.sub(b"", gitmodules))
        if each.key.startswith("submodule.") and each.key.endswith(".path") and each.value
    }


def addresses_for_git_folder(own: str) -> set[str]:
    """`git submodule update` takes the one in `modules/NAME/` as it finds it."""
    found = set()
    for place in re.finditer(r"(/worktrees/[^/]+)?/modules(?=/)", own):
        common = Path(own[: place.start()])
        around = Repository(common.parent, Path(f"{common}{place[1] or ''}"), common)
        found |= _addresses(around, [own[place.end() :].strip("/")])
    return found


def _addresses(around: Repository, names: list[str]) -> set[str]:
    return {url for name in names if (url := around.setting(f"submodule.{name}.url"))}


def addresses_in(config: bytes, *, is_new: bool) -> set[str | None]:
    """Those of its remotes. Of a new config, only what would land counts."""
    if is_new:
        ruling = rule_config(b"", b"", config, "new repository")
        if isinstance(ruling, Rewrite):
            config = ruling.data
        elif not isinstance(ruling, Land):
            return set()
    remotes = (each for each in readable_part(config) if each.key.startswith("remote."))
    return {each.value for each in remotes if each.key.endswith(".url")}
