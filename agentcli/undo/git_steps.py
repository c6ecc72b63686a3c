"""Whether an undo or a redo may change one git folder's records, taken together."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from agentcli.text import LARGEST_EDITABLE
from agentcli.undo.contents import Contents
from agentcli.undo.lfs_spares import is_spare
from agentcli.undo.state import ABSENT
from agentcli.undo.step import CHANGED_SINCE, Step
from agentcli.workspace.files import Cursor, read_file
from agentcli.workspace.git.index import marked_otherwise, parse_both, same_entries

if TYPE_CHECKING:
    from agentcli.undo.overlaid_records import Wanted

PRUNED = "git has since pruned commits or files that this would need"
RECORDED_SINCE = "this would drop a submodule's commit that the repository around it records"
NOT_REDONE = "it would record a commit of a repository inside it, which is left alone"
STAGED_SINCE = "git's index has changed since"
MARKED_SINCE = "you have since used --skip-worktree, --assume-unchanged or a sparse checkout"


def as_named(path: str, top: str) -> str:
    """The git folder of a worktree or submodule lies outside it. The user names it as `.git`."""
    return path if path.startswith(top) else top + ".git"


def remedy_for(index: Step) -> str:
    """What the user can do about `STAGED_SINCE` or `MARKED_SINCE`."""
    remedy = "take that back" if index.obstacle == MARKED_SINCE else "unstage what you have staged"
    path, start = index.change.path.removesuffix("/index"), len(index.change.product.path) - 1
    # One may lie in another, and a name may itself hold `modules/`.
    found = re.compile("/(module|worktree)s(?=/)").finditer(path, start)
    if not (levels := [each for each in found if os.path.isfile(path[: each.start()] + "/HEAD")]):
        return remedy
    ends = [*(each.start() for each in levels[1:]), len(path)]
    name = "".join(path[each.end() : end] for each, end in zip(levels, ends, strict=True))
    kind = "submodule" if levels[-1][1] == "module" else "worktree"
    return f"{remedy} in the {kind} {name[1:]}"


def release_indexes(steps: Iterable[Step], live: Cursor, contents: Contents) -> None:
    """One that holds no work of the user's is no obstacle, as after their own `git reset`."""
    for index in filter(_is_staged_in_since, steps):
        from agentcli.undo.moved_on import stages_nothing

        path, folder = index.change.path, index.change.product.path
        if _has_the_wanted_entries(index, contents):
            index.obstacle, index.is_done = "", True
        elif _is_marked_since(index, contents):
            continue
        elif stages_nothing(folder, path) and (status := live.status(path)):
            index.obstacle = ""
            index.now = index.match = contents.keep_copy(live, path, status)


def judge_records(folder: str, steps: list[Step], contents: Contents, landed_at: int) -> None:
    """Leaves an obstacle on some step, unless all may go ahead.

    A log of `HEAD` that has grown, as by a switch to another branch and back, stays as it is.
    An index gets `STAGED_SINCE` or `MARKED_SINCE` only if nothing else is in the way.
    """
    from agentcli.undo.moved_on import moves_head_as_logged, obstacle_in_git

    indexes = [step for step in steps if _is_staged_in_since(step)]
    logs = [step for step in steps if step.obstacle and step not in indexes]
    if not all(each.change.path.endswith("/logs/HEAD") for each in logs):
        return
    wanted = _wanted_by_all(steps, contents, landed_at)
    for log in logs:
        change = log.change
        state = change.after if log.wanted == change.before else change.before
        expected = b"" if state == ABSENT else contents.read(state, LARGEST_EDITABLE)
        if change.earlier or expected is None:
            return
        if not moves_head_as_logged(folder, wanted, change.path, expected):
            return
        log.pass_over()
    if path := obstacle_in_git(folder, wanted):
        steps[0].obstacle = PRUNED if path == folder + "objects" else CHANGED_SINCE
        return
    for index in indexes:
        index.obstacle = MARKED_SINCE if _is_marked_since(index, contents) else STAGED_SINCE


def keep_recorded_commits(by_folder: Mapping[str, list[Step]], contents: Contents) -> None:
    """For an undo, once the records are judged. Outer folders come first, since one may stay."""
    from agentcli.undo.recorded_commits import drops_a_recorded_commit

    wanted: dict[str, Wanted] = {}
    for folder, steps in sorted(by_folder.items(), key=lambda each: each[0].count("/")):
        if not any(step.obstacle for step in steps):
            # A log that stays would keep a commit only until its entry expires.
            logs = (s.change for s in steps if s.is_done and s.change.path.endswith("/logs/HEAD"))
            as_before = (Step(log, log.before) for log in logs)
            with_its_own = wanted | _wanted_by_all([*steps, *as_before], contents, 0)
            if drops_a_recorded_commit(folder, with_its_own):
                steps[0].obstacle = RECORDED_SINCE
            else:
                wanted = with_its_own


def record_no_missing_commits(by_folder: Mapping[str, list[Step]], contents: Contents) -> None:
    """For a redo, once the records are judged. Inner folders come first, since one may stay."""
    staying: dict[str, dict[str, Wanted]] = {}
    for folder, steps in sorted(by_folder.items(), key=lambda each: -each[0].count("/")):
        wanted = _wanted_by_all(steps, contents, 0)
        if staying and not any(step.obstacle for step in steps):
            from agentcli.undo.recorded_commits import records_a_commit_left_out

            if records_a_commit_left_out(folder, wanted, staying):
                steps[0].obstacle = NOT_REDONE
        if any(step.obstacle for step in steps):
            staying[folder] = wanted


def _is_staged_in_since(step: Step) -> bool:
    change = step.change
    if step.obstacle != CHANGED_SINCE or change.earlier or change.product.role != "git":
        return False
    from agentcli.workspace.git.layout import locate

    is_an_index = locate(change.path.removeprefix(change.product.path)).name == "index"
    return is_an_index and change.before.kind == change.after.kind == step.now.kind == "file"


def _has_the_wanted_entries(index: Step, contents: Contents) -> bool:
    path, wanted = index.change.path, contents.read(index.wanted, LARGEST_EDITABLE)
    return wanted is not None and same_entries(wanted, read_file(path, 1 << 30), path)


def _is_marked_since(index: Step, contents: Contents) -> bool:
    """Whether its marks on files are those of neither version, so that they would be lost."""
    now = read_file(index.change.path, 1 << 30)
    kept = (contents.read(each, LARGEST_EDITABLE) for each in index.change.states)
    pairs = (parse_both(each or b"", now, index.change.path) for each in kept)
    verdicts = [bool(marked_otherwise(*both)) for both in pairs if both]
    return bool(verdicts) and all(verdicts)


def _wanted_by_all(steps: list[Step], contents: Contents, landed_at: int) -> dict[str, Wanted]:
    files = (step for step in steps if step.change.is_of_a_file and not is_spare(step.change))
    return {step.change.path: _wanted_by(step, contents, landed_at) for step in files}


def _wanted_by(step: Step, contents: Contents, landed_at: int) -> Wanted:
    from agentcli.undo.overlaid_records import Wanted

    change = step.change
    written_at = max(state.mtime for state in change.states)
    if change.path.endswith("/HEAD") and change.after == ABSENT:  # a removal leaves no time
        written_at = max(written_at, landed_at)
    if step.wanted.kind != "file":
        return Wanted("", written_at)
    source = change.path if step.is_done else step.source or contents.path_of(step.wanted)
    return Wanted(source, written_at)
