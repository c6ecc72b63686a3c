"""Whether an undo would drop a submodule's commit that a repository around it has recorded.

Git keeps no commit for the sake of another repository. So `git gc` would delete it, and nobody
could check out the outer commit again.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agentcli.undo.overlaid_records import Records, Wanted
from agentcli.workspace.git.files import LARGE, pointed_to, read
from agentcli.workspace.git.index import staged
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.object_reader import ObjectReader, ids_in
from agentcli.workspace.git.ownership import object_folders
from agentcli.workspace.git.repository import Repository

_SUBMODULE = 0o160000
_LOG_ENTRY = r"(?m)^\w+ (\w+) [^>\n]*> (\d+) (?:[+-]\d+\t)?(.*)$"
# The others only go to a commit that was there, and that can be fetched again.
_MAKES_A_COMMIT = (
    r"commit|cherry-pick|revert|am:|(merge|pull|rebase)"
    r"(?!.*(Fast-forward$|\((start|finish|abort)\):))"
)


def drops_a_recorded_commit(git_folder: str, wanted: Mapping[str, Wanted]) -> bool:
    """`wanted` has the records of all git folders that go back, since the outer one may too."""
    names = (path.removeprefix(git_folder) for path in wanted if path.startswith(git_folder))
    for common, owner in {(each.common, each.owner) for each in map(locate, names)}:
        if dropped := _commits_dropped(git_folder + common, git_folder + owner, wanted):
            for outer in _git_folders_around(Path(git_folder + common)):
                if any(each in dropped for each in _recorded_by(outer, wanted, dropped)):
                    return True
    return False


def _commits_dropped(common: str, owner: str, wanted: Mapping[str, Wanted]) -> dict[bytes, int]:
    """Each with the time when it was made. A repository that goes takes its commits along."""
    now, then = Records(common, {}), Records(common, wanted)
    if not then.has(common + "HEAD"):
        return {}
    kept = set(ids_in(then.log_of_head(owner).encode(errors="replace")))
    made = {
        commit: int(seconds)
        for spelled, seconds, message in re.findall(_LOG_ENTRY, now.log_of_head(owner))
        if re.match(_MAKES_A_COMMIT, message)
        for commit in ids_in(spelled.encode())
    }
    return {commit: time for commit, time in made.items() if commit not in kept}


def _git_folders_around(inner: Path) -> set[Path]:
    """A submodule's lies in that of its parent, and a plain clone's among the parent's files."""
    repositories = filter(None, map(Repository.at, inner.parents))
    outer = {*inner.parents, *(each.git_folder for each in repositories)} - {inner}
    return {each for each in outer if (each / "HEAD").is_file()}


def _recorded_by(
    folder: Path, wanted: Mapping[str, Wanted], dropped: Mapping[bytes, int]
) -> Iterator[bytes]:
    """The submodules' commits in its index, and in those of its commits that are new enough."""
    common = pointed_to(folder / "commondir") or folder
    then, hash_size = Records(f"{common}/", wanted), hash_size_of(read(common / "config"))
    submodules = list(_submodules_in(folder, then, hash_size))
    if not submodules:
        return
    yield from (commit for _, commit in submodules)
    tips = " ".join((then.head(f"{folder}/")[1], *then.tips())).encode(errors="replace")
    with ObjectReader(object_folders(common), hash_size) as objects:
        for tree in _trees_since(min(dropped.values()), ids_in(tips), objects):
            yield from (_id_at(path, tree, objects) for path, _ in submodules)


def _submodules_in(folder: Path, then: Records, hash_size: int) -> Iterator[tuple[bytes, bytes]]:
    """The path and commit of each in the index."""
    with suppress(BadIndex):
        index = parse(then.data(f"{folder}/index"), hash_size, lambda n: read(folder / n, LARGE))
        for path, mode, commit, _, _ in staged(index):
            if int.from_bytes(mode) == _SUBMODULE:
                yield path, commit


def _trees_since(seconds: int, tips: list[bytes], objects: ObjectReader) -> Iterator[bytes]:
    seen = set(tips)
    waiting = list(seen)
    while waiting:
        commit_id = waiting.pop()
        made = re.search(rb"(?m)^(?:committer|tagger) .*> (\d{1,20}) ", objects.read(commit_id)[1])
        if made and int(made[1]) >= seconds and (commit := objects.commit(commit_id)):
            yield commit.tree
            waiting += set(commit.parents) - seen
            seen.update(commit.parents)


def _id_at(path: bytes, tree: bytes, objects: ObjectReader) -> bytes:
    """Empty if the tree has no folder or submodule there."""
    for name in path.split(b"/"):
        entry = rb"(?s)(?:40000|160000) %b\0(.{%d})" % (re.escape(name), len(tree))
        found = re.search(entry, objects.read(tree)[1]) if tree else None
        tree = found[1] if found else b""
    return tree
