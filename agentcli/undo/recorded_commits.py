"""Whether an undo would drop a submodule's commit that a repository around it has recorded.

Git keeps no commit for the sake of another repository. So `git gc` would delete it, and nobody
could check out the outer commit again.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agentcli.undo.overlaid_records import Records, Wanted
from agentcli.workspace.git.files import LARGE, pointed_to, read
from agentcli.workspace.git.index import staged
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.object_reader import Commit, ObjectReader, ids_in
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
        around = _git_folders_around(Path(git_folder + common))
        dropped = (
            _commits_dropped(git_folder + common, git_folder + owner, wanted) if around else {}
        )
        for outer in around if dropped else ():
            if any(each in dropped for each in _recorded_by(outer, wanted, min(dropped.values()))):
                return True
    return False


def _commits_dropped(common: str, owner: str, wanted: Mapping[str, Wanted]) -> dict[bytes, int]:
    """Each with the time when it was made. A repository that goes takes its commits along."""
    now, then = Records(common, {}), Records(common, wanted)
    if not then.has(common + "HEAD"):
        return {}
    with _objects_of(Path(common)) as objects:
        log = now.log_of_head(owner)
        made = _made_as_logged(log) if log else _new_in_history(owner, now, then, objects)
        for commit in _ids([then.log_of_head(owner)]):
            made.pop(commit, None)
        if not made:
            return {}
        # The user may have pushed it since, or have put a branch on it.
        tips = _ids([then.head(owner)[1], *then.tips("refs/heads/", "refs/tags/", "refs/remotes/")])
        kept = _history(tips, min(made.values()), objects)
    return {commit: time for commit, time in made.items() if commit not in kept}


def _made_as_logged(log: str) -> dict[bytes, int]:
    return {
        commit: int(seconds)
        for spelled, seconds, message in re.findall(_LOG_ENTRY, log)
        if re.match(_MAKES_A_COMMIT, message)
        for commit in _ids([spelled])
    }


def _new_in_history(
    owner: str, now: Records, then: Records, objects: ObjectReader
) -> dict[bytes, int]:
    """With no log: those that are no older than the `HEAD` to go back to, and on no remote."""
    start = min((_time_of(each, objects) for each in _ids([then.head(owner)[1]])), default=0)
    fetched = _history(_ids(now.tips("refs/remotes/")), start, objects)
    reached = _history(_ids([now.head(owner)[1], *now.tips("refs/heads/")]), start, objects)
    return {each: _time_of(each, objects) for each in reached if each not in fetched}


def _git_folders_around(inner: Path) -> set[Path]:
    """A submodule's lies in that of its parent, and a plain clone's among the parent's files."""
    repositories = filter(None, map(Repository.at, inner.parents))
    outer = {*inner.parents, *(each.git_folder for each in repositories)} - {inner}
    return {each for each in outer if (each / "HEAD").is_file()}


def _recorded_by(folder: Path, wanted: Mapping[str, Wanted], since: int) -> Iterator[bytes]:
    """The submodules' commits in its index, and those that it has committed since that time."""
    common = pointed_to(folder / "commondir") or folder
    then, hash_size = Records(f"{common}/", wanted), hash_size_of(read(common / "config"))
    with suppress(BadIndex):
        index = parse(then.data(f"{folder}/index"), hash_size, lambda n: read(folder / n, LARGE))
        yield from (
            its for _, mode, its, _, _ in staged(index) if int.from_bytes(mode) == _SUBMODULE
        )
    tips = _ids([then.head(f"{folder}/")[1], *then.tips("refs/")])
    with _objects_of(common) as objects:
        for commit in _history(tips, since, objects).values():
            yield from objects.submodules_changed_by(commit)


def _history(tips: list[bytes], since: int, objects: ObjectReader) -> dict[bytes, Commit]:
    found = {}
    seen = set(tips)
    waiting = list(seen)
    while waiting:
        commit_id = waiting.pop()
        if _time_of(commit_id, objects) >= since and (commit := objects.commit(commit_id)):
            found[commit_id] = commit
            waiting += set(commit.parents) - seen
            seen.update(commit.parents)
    return found


def _time_of(commit_id: bytes, objects: ObjectReader) -> int:
    made = re.search(rb"(?m)^(?:committer|tagger) .*> (\d{1,20}) ", objects.read(commit_id)[1])
    return int(made[1]) if made else 0


def _ids(texts: Iterable[str]) -> list[bytes]:
    return ids_in(" ".join(texts).encode(errors="replace"))


def _objects_of(common: Path) -> ObjectReader:
    return ObjectReader(object_folders(common), hash_size_of(read(common / "config")))
