"""Whether changes to git's records, made earlier, still mean what they meant then.

Each file that they change may be as it was, and yet a ref be another: git also keeps refs in
`packed-refs`, `HEAD` leans on a branch, and the index on `HEAD`. Where no log tells what such a
file held, it has to be older than the changes.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agentcli.undo.new_repositories import LAST_COMMANDS_NOTES
from agentcli.undo.overlaid_records import Records, Wanted
from agentcli.workspace.git.connectivity import lacks_objects
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse
from agentcli.workspace.git.index_tree import tree_of
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.git.ownership import object_folders

_NO_COMMIT = "0" * 40
_STOPPED_AM = "rebase-apply/applying"
# Git writes one of these when it starts an operation that it may stop in.
_OPERATIONS = (
    "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_START",
    "rebase-merge/onto", "rebase-apply/last", "sequencer/head",
)  # fmt: skip


def obstacle_in_git(git_folder: str, wanted: Mapping[str, Wanted]) -> str:
    """The path of a record that should not land, or of `objects` if some are gone. "" if neither.

    `wanted` has the records that are done, too.
    """
    if lacks_objects(git_folder, {path: its.source for path, its in wanted.items()}):
        return git_folder + "objects"
    if any(_lacks_its_shared_part(git_folder, path, its.source) for path, its in wanted.items()):
        return git_folder + "objects"
    return _record_at_odds(git_folder, wanted)


def superseded(changed: Mapping[str, str], among: Container[str]) -> set[str]:
    """Those whose newer version holds nothing up.

    That is what only a fetch or a push writes, each ref together with its log, and git's notes
    of its last command. `changed` has the paths `among` the changes that someone else has changed
    too, each with its git folder.
    """
    paths = set()
    for path, git_folder in changed.items():
        place = locate(path.removeprefix(git_folder))
        owner, ref = git_folder + place.owner, place.name.removeprefix("logs/")
        if ref == "ORIG_HEAD" and owner + _STOPPED_AM in among:
            continue  # `git am --abort` goes back to it
        if ref in LAST_COMMANDS_NOTES or ref.startswith("refs/remotes/"):
            paths |= {owner + name for name in (ref, f"logs/{ref}")}
    return paths


def moves_head_as_logged(
    git_folder: str, wanted: Mapping[str, Wanted], path: str, expected: bytes
) -> bool:
    """Whether `HEAD` would go between the same two commits as when its log, at `path`, was written.

    Then it is no matter where it has been since. `expected` is the log that the changes start from.
    """
    place = locate(path.removeprefix(git_folder))
    common, owner = git_folder + place.common, git_folder + place.owner
    now, then = Records(common, {}), Records(common, wanted)
    sides = [(os.fsdecode(expected).strip(), now.head(owner)), (then.text(path), then.head(owner))]
    (older, (_, start)), (newer, (_, end)) = sorted(sides)
    if place.name != "logs/HEAD" or not (start and end and newer.startswith(older)):
        return False
    return newer.removeprefix(older).lstrip().startswith(start) and _last_in(newer) == end


def stages_nothing(git_folder: str, path: str) -> bool:
    """Whether the index at `path` holds just what `HEAD`'s commit does."""
    place = locate(path.removeprefix(git_folder))
    common = git_folder + place.common
    hash_size = hash_size_of(read(Path(common, "config")))
    _, head = Records(common, {}).head(git_folder + place.owner)
    # A damaged index or `HEAD`, or folders nested beyond reason.
    with suppress(ValueError, RecursionError):
        index = parse(
            read(Path(path), LARGE), hash_size, lambda name: read(Path(path).with_name(name), LARGE)
        )
        with ObjectReader(object_folders(Path(common)), hash_size) as objects:
            commit = objects.commit(bytes.fromhex(head)) if head else None
        return commit is not None and commit.tree == tree_of(index)
    return False


def _lacks_its_shared_part(git_folder: str, path: str, source: str) -> bool:
    """A split index builds on another file, which git removes once it has long gone unused."""
    place = locate(path.removeprefix(git_folder))
    if place.name != "index" or not source:
        return False
    hash_size = hash_size_of(read(Path(git_folder + place.common, "config")))
    with suppress(BadIndex):
        link = parse(read(Path(source), LARGE), hash_size).extensions.get(b"link", b"")[:hash_size]
        return any(link) and not Path(path).with_name(f"sharedindex.{link.hex()}").exists()
    return False


def _record_at_odds(git_folder: str, wanted: Mapping[str, Wanted]) -> str:
    owners = defaultdict(set)
    for path in wanted:
        place = locate(path.removeprefix(git_folder))
        owners[git_folder + place.common].add(git_folder + place.owner)
    for common, its_owners in owners.items():
        if os.path.exists(common + "HEAD"):
            now, then = Records(common, {}), Records(common, wanted)
            for find in (_in_another_format, _overridden, _shadowed, clashing):
                for name in find(now, then):
                    return common + name
            for owner in sorted(its_owners):
                if _strands_records(owner, then):
                    return owner + "HEAD"
                if _misleads_an_abort(owner, now, then):
                    return owner + "ORIG_HEAD"
            if now.is_bare():  # its `HEAD` only names the default branch
                its_owners.discard(common)
            for owner in sorted(its_owners):
                if _leaves_head_astray(owner, now, then):
                    return owner + "HEAD"
            for worktree in _disturbed_worktrees(its_owners, now, then):
                return worktree + "HEAD"
    return ""


def _in_another_format(now: Records, then: Records) -> Iterator[str]:
    """The records that git no longer reads, after `git refs migrate`."""
    has_tables = any(its.has(its.common + "reftable/tables.list") for its in (now, then))
    unread = r"logs/.+|packed-refs|refs/(?!heads$).+" if has_tables else r"reftable/.+"
    for name in then.changed:
        place = locate(name)
        if not place.common and re.fullmatch(unread, place.name):
            yield name


def _overridden(now: Records, then: Records) -> Iterator[str]:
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


def _is_vouched_for(name: str, then: Records) -> bool:
    """Whether a packed ref is known to be as the change found it."""
    if "packed-refs" in then.changed or f"logs/{name}" in then.changed:
        return True  # the caller has compared that file
    with suppress(OSError):
        return os.stat(then.common + "packed-refs").st_mtime_ns <= then.changed[name].written_at
    return False


def _shadowed(now: Records, then: Records) -> Iterator[str]:
    """The refs that would be packed to no effect, since the user has given them a file since."""
    if "packed-refs" not in then.changed:
        return
    for name in sorted(now.packed.keys() | then.packed.keys()):
        old, new = now.packed.get(name), then.packed.get(name)
        if old == new or name in then.changed or (loose := now.loose(name)) in ("", new):
            continue
        if loose != old or then.is_newer(then.common + name):
            yield name


def clashing(now: Records, then: Records) -> Iterator[str]:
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


def _strands_records(owner: str, then: Records) -> bool:
    """Whether a repository or worktree would go, though the user has since put work in it."""
    if then.text(owner + "HEAD"):
        return False
    names = ("index", "packed-refs", "refs/**/*", "worktrees/*/HEAD", "modules/**/*", "locked")
    return any(then.has(str(each)) for name in names for each in Path(owner).glob(name))


def _misleads_an_abort(owner: str, now: Records, then: Records) -> bool:
    """Whether a stopped `git am` would come back, to be aborted to the user's newer `ORIG_HEAD`."""
    comes = then.has(owner + _STOPPED_AM) and not now.has(owner + _STOPPED_AM)
    return comes and then.is_newer(owner + "ORIG_HEAD")


def _leaves_head_astray(owner: str, now: Records, then: Records) -> bool:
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
    if not now.text(owner + "HEAD") and not then.has_left_its_log(owner):
        return bool(_last_in(log).strip("0"))  # `git worktree add` logs no branch's name
    name = re.escape(branch.removeprefix("refs/heads/"))
    return bool(re.search(rf"(?m)moving from ({name} to \S+|\S+ to {name})$", log))


def _last_in(log: str) -> str:
    return "".join(log.rpartition("\n")[2].split(" ")[1:2])


def _files_of(branch: str, owner: str, then: Records) -> list[str]:
    """Those that may hold the branch's commit, or with no branch that of `HEAD`."""
    if not branch:
        return [owner + "HEAD", owner + "reftable/tables.list"]
    names = [branch] if then.loose(branch) else ["packed-refs", "reftable/tables.list"]
    return [then.common + name for name in names]


def _first_left_after(time_ns: int, log: str) -> str:
    """The commit that `HEAD` was on at that time. "" if the log has no later entry."""
    entries = re.findall(r"(?m)^(\w+) \w+ [^>\n]*> (\d+) ", log)
    return next((old for old, seconds in entries if int(seconds) * 10**9 > time_ns), "")


def _may_have_moved(owner: str, now: Records, then: Records) -> bool:
    """For a `HEAD` with no log, by the times of the files that say where it is."""
    branch, commit = then.head(owner)
    paths = _files_of("", owner, then)
    if branch and not then.sets(branch):
        is_unborn_now = now.text(owner + "HEAD") and not now.head(owner)[1]
        if not commit and not is_unborn_now and then.tracks_files(owner):
            return True  # the branch may have been deleted
        paths += _files_of(branch, owner, then)
    return any(map(then.is_newer, paths))


def _disturbed_worktrees(owners: set[str], now: Records, then: Records) -> Iterator[str]:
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
