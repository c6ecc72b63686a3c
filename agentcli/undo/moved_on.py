"""Whether changes to git's records, made earlier, still mean what they meant then.

Each file that they change may be as it was, and yet a ref be another: git also keeps refs in
`packed-refs`, `HEAD` leans on a branch, and the index on `HEAD`. Where no log tells what such a
file held, it has to be older than the changes.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from agentcli.workspace.git.config_format import is_true, last_value, readable_part
from agentcli.workspace.git.connectivity import lacks_objects
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.reftable import log_of_head, refs_in_stack

_NO_COMMIT = "0" * 40
# Git writes one of these when it starts an operation that it may stop in.
_OPERATIONS = (
    "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_START",
    "rebase-merge/onto", "rebase-apply/last", "sequencer/head",
)  # fmt: skip


class Wanted(NamedTuple):
    source: str
    """Where the file's content waits. Empty if there is to be no file."""
    written_at: int
    """When git first wrote that content."""


def obstacle_in_git(git_folder: str, wanted: Mapping[str, Wanted]) -> str:
    """The path of a record that should not land, or of `objects` if some are gone. "" if neither.

    `wanted` has the records that are done, too.
    """
    if lacks_objects(git_folder, {path: its.source for path, its in wanted.items()}):
        return git_folder + "objects"
    return _record_at_odds(git_folder, wanted)


def fetched_since(changed: Mapping[str, str]) -> set[str]:
    """Those that only a fetch or a push writes, each ref together with its log.

    `changed` has the paths that someone else has changed, each with its git folder.
    """
    fetched = set()
    for path, git_folder in changed.items():
        place = locate(path.removeprefix(git_folder))
        ref = place.name.removeprefix("logs/")
        if ref == "FETCH_HEAD" or ref.startswith("refs/remotes/"):
            fetched |= {git_folder + place.owner + name for name in (ref, f"logs/{ref}")}
    return fetched


def _record_at_odds(git_folder: str, wanted: Mapping[str, Wanted]) -> str:
    owners = defaultdict(set)
    for path in wanted:
        place = locate(path.removeprefix(git_folder))
        owners[git_folder + place.common].add(git_folder + place.owner)
    for common, its_owners in owners.items():
        if os.path.exists(common + "HEAD"):
            now, then = _Records(common, {}), _Records(common, wanted)
            for name in (*_overridden(now, then), *_shadowed(now, then), *_clashing(now, then)):
                return common + name
            for owner in sorted(its_owners):
                if _strands_records(owner, then):
                    return owner + "HEAD"
            if now.is_bare():  # its `HEAD` only names the default branch
                its_owners.discard(common)
            for owner in sorted(its_owners):
                if _leaves_head_astray(owner, now, then):
                    return owner + "HEAD"
            for worktree in _disturbed_worktrees(its_owners, now, then):
                return worktree + "HEAD"
    return ""


class _Records:
    """A repository's, with `wanted` laid over them."""

    def __init__(self, common: str, wanted: Mapping[str, Wanted]) -> None:
        self.common = common
        self._wanted = wanted
        self.changed = {
            p.removeprefix(common): w for p, w in wanted.items() if p.startswith(common)
        }
        self.changed_refs = [name for name in self.changed if name.startswith("refs/")]

    def _data(self, path: str) -> bytes:
        source = self._wanted[path].source if path in self._wanted else path
        return read(Path(source), LARGE) if source else b""

    def text(self, path: str) -> str:
        return os.fsdecode(self._data(path)).strip()

    def written_at(self, path: str) -> int:
        """When the changes wrote it. 0 if they did not."""
        return self._wanted[path].written_at if path in self._wanted else 0

    def is_newer(self, path: str) -> bool:
        """Whether it is no part of the changes, and someone has written it since."""
        with suppress(OSError):
            latest = max(each.written_at for each in self._wanted.values())
            return path not in self._wanted and os.stat(path).st_mtime_ns > latest
        return False

    def sets(self, branch: str) -> bool:
        """Whether the changes themselves say what it is, so that the caller has compared it."""
        return branch in self.changed or "reftable/tables.list" in self.changed

    def _in_reftable(self, owner: str) -> dict[str, str]:
        return refs_in_stack(self._reader_of_tables(owner))

    def _reader_of_tables(self, owner: str) -> Callable[[str], bytes]:
        return lambda name: self._data(f"{owner}reftable/{name}")

    @cached_property
    def packed(self) -> dict[str, str]:
        lines = re.findall(r"(?m)^(\w+) (refs/.+)$", self.text(self.common + "packed-refs"))
        return {name: value for value, name in lines}

    def loose(self, name: str) -> str:
        return self.text(self.common + name)

    def value(self, name: str) -> str:
        return self.loose(name) or self.packed.get(name, "")

    def head(self, owner: str) -> tuple[str, str]:
        """Its branch, which is "" if it is detached, and its commit."""
        head = self._in_reftable(owner).get("HEAD") or self.text(owner + "HEAD")
        if (branch := head.removeprefix("ref: ")) == head:
            return "", head
        return branch, self.tip(branch)

    def log_of_head(self, owner: str) -> str:
        return log_of_head(self._reader_of_tables(owner)) or self.text(owner + "logs/HEAD")

    def tip(self, branch: str) -> str:
        return self._in_reftable(self.common).get(branch) or self.value(branch)

    def _of_rebase(self, owner: str, name: str) -> str:
        return self.text(f"{owner}rebase-merge/{name}") or self.text(f"{owner}rebase-apply/{name}")

    def being_rebased(self, owner: str) -> list[tuple[str, str]]:
        """The branches that its rebase will move, each with the commit that git expects to find."""
        branch, commit, stacked = (
            self._of_rebase(owner, name) for name in ("head-name", "orig-head", "update-refs")
        )
        return re.findall(r"(?m)^(refs/.+)\n(\w+)", f"{branch}\n{commit}\n{stacked}")

    def branch_in_use(self, owner: str) -> str:
        """The one that it is on, or goes back to after a rebase or a bisect."""
        branch = self.head(owner)[0] or self._of_rebase(owner, "head-name")
        if branch.startswith("refs/"):
            return branch
        bisected = self.text(owner + "BISECT_START")  # a commit, if it started on no branch
        return "" if re.fullmatch("([0-9a-f]{40,})?", bisected) else f"refs/heads/{bisected}"

    def is_bare(self) -> bool:
        settings = b"\n".join(self._data(self.common + n) for n in ("config", "config.worktree"))
        return is_true(last_value(readable_part(settings), "core.bare"))


def _overridden(now: _Records, then: _Records) -> Iterator[str]:
    """The refs that have or will have no file, and that the user has packed or deleted since."""
    for name in then.changed_refs:
        if loose := now.loose(name):
            stays_packed = not then.loose(name) and then.packed.get(name) == loose
            is_logged = _last_in(then.text(f"{then.common}logs/{name}")) == loose
            if stays_packed and not is_logged and then.is_newer(then.common + "packed-refs"):
                yield name
        elif not then.loose(name):  # someone else has removed its file
            if name in then.packed or name in now.packed:
                yield name
        elif now.value(name) not in ("", then.value(name)) and not _is_vouched_for(name, then):
            yield name


def _is_vouched_for(name: str, then: _Records) -> bool:
    """Whether a packed ref is known to be as the change found it."""
    if "packed-refs" in then.changed or f"logs/{name}" in then.changed:
        return True  # the caller has compared that file
    with suppress(OSError):
        return os.stat(then.common + "packed-refs").st_mtime_ns <= then.changed[name].written_at
    return False


def _shadowed(now: _Records, then: _Records) -> Iterator[str]:
    """The refs that would be packed to no effect, since the user has given them a file since."""
    if "packed-refs" not in then.changed:
        return
    for name in sorted(now.packed.keys() | then.packed.keys()):
        old, new = now.packed.get(name), then.packed.get(name)
        if old == new or name in then.changed or (loose := now.loose(name)) in ("", new):
            continue
        if loose != old or then.is_newer(then.common + name):
            yield name


def _clashing(now: _Records, then: _Records) -> Iterator[str]:
    """New refs such as `fix` beside `fix/one`, which git does not allow."""
    names = [*then.changed_refs, *(then.packed.keys() - now.packed.keys())]
    if not (new := [name for name in names if then.value(name) and not now.value(name)]):
        return
    folders = {folder for name in then.packed for folder in _folders_of(name)}
    for name in new:
        inside = (str(each) for each in Path(then.common, name).rglob("*"))
        if (
            name in folders
            or any(map(then.text, inside))
            or any(map(then.value, _folders_of(name)))
        ):
            yield name


def _folders_of(name: str) -> Iterator[str]:
    while "/" in (name := name.rpartition("/")[0]):
        yield name


def _strands_records(owner: str, then: _Records) -> bool:
    """Whether a repository or worktree would go, though the user has since put work in it."""
    if then.text(owner + "HEAD"):
        return False
    names = ("index", "packed-refs", "refs/**/*", "worktrees/*/HEAD")
    return any(then.text(str(each)) for name in names for each in Path(owner).glob(name))


def _leaves_head_astray(owner: str, now: _Records, then: _Records) -> bool:
    """Whether `HEAD` would not fit the index, or either would change under a newer operation."""
    stays = then.head(owner) == now.head(owner)
    staged_at = then.written_at(owner + "index")
    if not then.text(owner + "HEAD") or (stays and not staged_at):
        return False
    if any(then.is_newer(owner + name) for name in _OPERATIONS):
        return True
    branch, commit = then.head(owner)
    log, log_now = then.log_of_head(owner), now.log_of_head(owner)
    if stays and (log or log_now):
        if any(map(then.is_newer, _files_of(branch, owner, then))):
            staged_at -= 10**9  # a log has whole seconds
        return log == log_now and _first_left_after(staged_at, log) not in ("", commit)
    # A log's last entries may have expired. The one that an undo removes says where `HEAD` was.
    is_undone = log_now.startswith(log) and log_now != log
    found = log_now.removeprefix(log).split()[0] if is_undone else ""
    if not log:
        return not found.startswith(commit or _NO_COMMIT) and _may_have_moved(owner, now, then)
    if commit:
        return found != commit and _last_in(log) != commit
    # Only a new branch should have no commit, before its first.
    if is_undone:
        return not then.sets(branch)
    name = re.escape(branch.removeprefix("refs/heads/"))
    return bool(re.search(rf"(?m)moving from ({name} to \S+|\S+ to {name})$", log))


def _last_in(log: str) -> str:
    return "".join(log.rpartition("\n")[2].split(" ")[1:2])


def _files_of(branch: str, owner: str, then: _Records) -> list[str]:
    """Those that may hold the branch's commit, or with no branch that of `HEAD`."""
    if not branch:
        return [owner + "HEAD", owner + "reftable/tables.list"]
    names = [branch] if then.loose(branch) else ["packed-refs", "reftable/tables.list"]
    return [then.common + name for name in names]


def _first_left_after(time_ns: int, log: str) -> str:
    """The commit that `HEAD` was on at that time. "" if the log has no later entry."""
    entries = re.findall(r"(?m)^(\w+) \w+ [^>\n]*> (\d+) ", log)
    return next((old for old, seconds in entries if int(seconds) * 10**9 > time_ns), "")


def _may_have_moved(owner: str, now: _Records, then: _Records) -> bool:
    """For a `HEAD` with no log, by the times of the files that say where it is."""
    branch, commit = then.head(owner)
    paths = _files_of("", owner, then)
    if branch and not then.sets(branch):
        is_unborn_now = now.text(owner + "HEAD") and not now.head(owner)[1]
        if not commit and not is_unborn_now and then.text(owner + "index"):
            return True  # the branch may have been deleted
        paths += _files_of(branch, owner, then)
    return any(map(then.is_newer, paths))


def _disturbed_worktrees(owners: set[str], now: _Records, then: _Records) -> Iterator[str]:
    """Those whose branch would be checked out a second time, or moved or deleted under them."""
    linked = {f"{each.parent}/" for each in Path(now.common).glob("worktrees/*/HEAD")}
    worktrees = {now.common, *linked, *owners} - ({now.common} if now.is_bare() else set())
    before, after = ({each: its.branch_in_use(each) for each in worktrees} for its in (now, then))
    staying = {each for each in worktrees if before[each] == after[each]}
    taken = {after[each] for each in worktrees - staying}
    held = {before[each] for each in worktrees & owners if now.head(each) != then.head(each)}
    for worktree in sorted(worktrees):
        if worktree in staying and (branch := before[worktree]):
            is_moved = branch not in held and then.tip(branch) != now.tip(branch)
            if is_moved or branch in taken:
                yield worktree
        for branch, expected in then.being_rebased(worktree):
            if then.tip(branch) not in (now.tip(branch), expected):
                yield worktree
