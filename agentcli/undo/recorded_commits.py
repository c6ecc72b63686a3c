"""Whether an undo or a redo would leave a submodule without a commit that is recorded around it.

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
    for common, owner in _places(git_folder, wanted):
        around = _git_folders_around(Path(common))
        if around and _records_any(around, wanted, _only_in({}, wanted, common, owner)):
            return True
    return False


def records_a_commit_left_out(
    git_folder: str, wanted: Mapping[str, Wanted], staying: Mapping[str, Mapping[str, Wanted]]
) -> bool:
    """For a redo. `staying` has each git folder that is left alone, with what it would have got."""
    for inner, left_out in staying.items():
        for common, owner in _places(inner, left_out):
            around = _git_folders_around(Path(common))
            own = {each for each in around if each.is_relative_to(git_folder)}
            if own and _records_any(own, wanted, _only_in(left_out, {}, common, owner)):
                return True
    return False


def _places(git_folder: str, paths: Iterable[str]) -> set[tuple[str, str]]:
    """The folder of each repository that they lie in, with that of the checkout."""
    names = (path.removeprefix(git_folder) for path in paths if path.startswith(git_folder))
    return {(git_folder + each.common, git_folder + each.owner) for each in map(locate, names)}


def _records_any(
    folders: Iterable[Path], wanted: Mapping[str, Wanted], commits: Mapping[bytes, int]
) -> bool:
    return bool(commits) and any(
        each in commits
        for folder in folders
        for each in _recorded_by(folder, wanted, since=min(commits.values()))
    )


def _only_in(
    one: Mapping[str, Wanted], other: Mapping[str, Wanted], common: str, owner: str
) -> dict[bytes, int]:
    """The commits that were made in a checkout, and that the other records would not keep.

    Each comes with the time when it was made. A repository that goes takes its commits along.
    """
    now, then = Records(common, one), Records(common, other)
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
    """The submodules' commits in its indexes, and those that it has committed since that time."""
    common = pointed_to(folder / "commondir") or folder
    then = Records(f"{common}/", wanted)
    checkouts = [common, *common.glob("worktrees/*")]
    for each in checkouts:
        yield from _staged_submodules(each, then)
    heads = (then.head(f"{each}/")[1] for each in checkouts)
    tips = _ids([*heads, *then.tips("refs/"), then.text(f"{common}/logs/refs/stash")])
    with _objects_of(common) as objects:
        for commit in _history(tips, since, objects).values():
            yield from objects.submodules_changed_by(commit)


def _staged_submodules(folder: Path, records: Records) -> Iterator[bytes]:
    hash_size = hash_size_of(read(Path(records.common, "config")))
    with suppress(BadIndex):
        index = parse(records.data(f"{folder}/index"), hash_size, lambda n: read(folder / n, LARGE))
        for _, mode, commit, _, _ in staged(index):
            if int.from_bytes(mode) == _SUBMODULE:
                yield commit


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
