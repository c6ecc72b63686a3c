"""What a path inside a git folder is, by its name."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from agentcli.workspace.git.ref_rules import TABLE, TOP_REFS
from agentcli.workspace.git.state_rules import STATE_NAMES

Role = Literal[
    "needless", "loose object", "pack", "lfs object", "ref", "log", "table", "shallow", "index",
    "config", "state", "data", "folder", "object folder", "unknown",
]  # fmt: skip

# The first match counts.
_FILES: dict[Role, str] = {
    "needless": r".+\.lock|hooks/[\w-]+\.sample|sharedindex\w*\.?\w*|index\.stash\.\d+"
    r"|gc\.(pid|log)|info/refs(_\w+)?|packed-refs\.new|rebase-apply/patch-merge-index"
    r"|BISECT_RUN|ADD_EDIT\.patch|fsmonitor--daemon.*|reftable/[^/]+\.temp\.\w+"
    r"|lfs/(tmp|cache|logs|incomplete|bad)(/.+)?|objects/([^/]+/)?\.?(tmp|incoming)[_-].+"
    r"|rr-cache/[0-9a-f]{40,64}/(pre|post|this)image(\.\d+)?"  # git would write them into files
    # Git trusts these caches, and does well without them. The old ones stay true.
    r"|objects/info/(packs|commit-graph|commit-graphs(/.+)?)|objects/pack/multi-pack-index.*"
    r"|objects/pack/[\w-]+\.(rev|bitmap|mtimes|keep)",
    "loose object": r"objects/[0-9a-f]{2}/[0-9a-f]{38}([0-9a-f]{24})?",
    "pack": r"objects/pack/(pack|loose)-[0-9a-f]{40}([0-9a-f]{24})?\.(pack|idx|promisor)",
    "lfs object": r"lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64}",
    "ref": rf"{TOP_REFS}|FETCH_HEAD|packed-refs|refs/.+|reftable/tables\.list",
    "log": rf"logs/({TOP_REFS}|refs/.+)",
    "table": f"reftable/{TABLE}",
    "shallow": "shallow",
    "index": "index",
    "config": r"config(\.worktree)?",
    "state": STATE_NAMES,
    "data": "description|info/(exclude|sparse-checkout)|locked",
}
_FOLDERS: dict[Role, str] = {
    "needless": r".+\.lock|lfs/(tmp|cache|logs|incomplete|bad)(/.+)?"
    r"|objects/(info/commit-graphs|(tmp|incoming)[_-].+)|rr-cache(/[0-9a-f]{40,64})?",
    "object folder": r"objects(/(info|pack|[0-9a-f]{2}))?|lfs(/objects(/[0-9a-f]{2}){0,2})?",
    "folder": r"(logs/)?refs(/.+)?|logs|info|hooks|branches|reftable|worktrees|modules"
    r"|rebase-(merge|apply)|sequencer|NOTES_MERGE_WORKTREE|",
}
MISLEADING = {"hooks", "commondir", "gitdir", "alternates", "attributes", "grafts"}
_MOST_FOLDERS = 64


class Place(NamedTuple):
    role: Role
    owner: str
    """Empty, or the git folder of a worktree or submodule, such as `modules/lib/`."""
    name: str
    """Inside the owner."""

    @property
    def common(self) -> str:
        """The owner, or for a worktree the git folder that has its config and objects."""
        return re.sub(r"(^|(?<=/))worktrees/[^/]+/$", "", self.owner)


def locate(name: str, *, is_folder: bool = False) -> Place:
    """A submodule's name may hold slashes, so its folder ends where a known name begins."""
    parts = name.split("/")
    if len(parts) > _MOST_FOLDERS or "\n" in name or ".." in parts or ".git" in parts:
        return Place("unknown", "", name)
    if parts[0] not in ("modules", "worktrees") or len(parts) == 1:
        return Place(_role(name, is_folder), "", name)
    for length in range(2, len(parts) + 1):
        owner, inner = "/".join(parts[:length]) + "/", "/".join(parts[length:])
        place = Place(_role(inner, is_folder), owner, inner)
        is_nested = parts[0] == "modules" or "modules" in parts[2:3]
        if place.role != "unknown" or not is_nested:
            break
    # The name might be divided elsewhere, and then be a hook or a pointer.
    *folders, last = place.name.lower().split("/")
    is_misleading = not is_folder and ("hooks" in folders[-1:] or last in MISLEADING)
    if is_nested and is_misleading and place.role != "needless":
        return Place("unknown", "", name)
    return place


def _role(name: str, is_folder: bool) -> Role:
    roles = _FOLDERS if is_folder else _FILES
    return next((role for role, names in roles.items() if re.fullmatch(names, name)), "unknown")


def is_object(name: str) -> bool:
    """Also true of the folders that hold objects."""
    is_file = locate(name).role in ("loose object", "pack", "lfs object")
    return is_file or locate(name, is_folder=True).role == "object folder"


def is_ref(name: str) -> bool:
    """Also true of the files that hold many refs."""
    return locate(name).role in ("ref", "table")


def looks_like_git_folder(names: Collection[str]) -> bool:
    """Whether git, run in a folder with these entries, might take it for a repository."""
    folded = {name.lower() for name in names}
    return "head" in folded and ("commondir" in folded or {"objects", "refs"} <= folded)


def id_of_loose_object(path: str) -> bytes:
    """Its folder's name and its own spell it out."""
    return bytes.fromhex("".join(path.split("/")[-2:]))
