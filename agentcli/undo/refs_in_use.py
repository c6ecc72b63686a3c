"""Whether someone else has used the same branch or tag while a command ran.

The two may write different files, so that neither is in conflict alone. Together they would leave a
worktree on a branch that has gone or moved, two worktrees on one branch, or a packed ref hidden.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agentcli.undo.moved_on import clashing
from agentcli.undo.overlaid_records import Records, Wanted
from agentcli.workspace.git.layout import locate


def changed_meanwhile(git_folder: str, sources: Mapping[str, str], began_ns: int) -> Iterator[str]:
    """The other side's records. `sources` has the command's, with "" for one that goes."""

    def is_newer(path: str) -> bool:
        with suppress(OSError):
            return os.stat(path).st_ctime_ns > began_ns
        return False

    wanted = {path: Wanted(source, 0) for path, source in sources.items()}
    places = [locate(path.removeprefix(git_folder)) for path in sources]
    for common in {each.common for each in places}:
        owners = {git_folder + each.owner for each in places if each.common == common}
        now, then = Records(git_folder + common, {}), Records(git_folder + common, wanted)
        yield from _checked_out(owners, now, then, is_newer)
        for name in then.changed_refs:
            if then.value(name) and not (now.loose(name) or then.loose(name)):
                yield now.common + name  # one side deleted it, and the other packed it
        if is_newer(now.common + "packed-refs") and (
            any(_hidden(now, then)) or any(clashing(now, then))
        ):
            yield now.common + "packed-refs"


def _hidden(now: Records, then: Records) -> Iterator[str]:
    """The packed refs that a new file would replace. One with a log is in conflict by that."""
    for name in then.changed_refs:
        is_only_packed = name in now.packed and not now.loose(name)
        if (
            is_only_packed
            and f"logs/{name}" not in then.changed
            and then.value(name) != now.value(name)
        ):
            yield name


def _checked_out(
    owners: set[str], now: Records, then: Records, is_newer: Callable[[str], bool]
) -> Iterator[str]:
    switched = {e for e in owners if then.branch_in_use(e) not in ("", now.branch_in_use(e))}
    taken = set(map(then.branch_in_use, switched))
    linked = {f"{each.parent}/" for each in Path(now.common).glob("worktrees/*/HEAD")}
    for other in sorted({now.common, *linked} - switched):
        is_switched = is_newer(other + "HEAD") or is_newer(other + "reftable/tables.list")
        branch = now.branch_in_use(other) if is_switched else ""
        if branch and (branch in taken or then.tip(branch) != now.tip(branch)):
            yield other + "HEAD"
    for owner in sorted(switched):
        branch, commit = then.head(owner)
        last_move = then.log_of_head(owner).rpartition("\n")[2].split(" ")
        if not branch or then.sets(branch) or last_move[1:2] in ([], [commit]):
            continue
        # Only its folder shows that a branch has gone. After `--orphan`, the log differs too.
        files = (
            branch,
            *map(str, Path(branch).parents[:-1]),
            "packed-refs",
            "reftable/tables.list",
        )
        if any(is_newer(now.common + each) for each in files):
            yield now.common + branch
