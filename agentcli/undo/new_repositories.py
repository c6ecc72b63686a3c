"""What undo takes away with a repository that the turn made, though no turn has recorded it.

Objects are never taken out of a repository that stays. So the history has these changes only
while the repository is undone, and each undo looks for them afresh.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from agentcli.undo.state import ABSENT, Change, State
from agentcli.workspace.files import Cursor, is_folder

_SWEPT = ("objects", "lfs", "modules", "FETCH_HEAD")


def with_whole_repositories(changes: list[Change]) -> list[Change]:
    by_path = {each.path: each for each in changes}
    with Cursor() as live:
        for repository in _repositories_made_by(changes):
            for path, state in _found_in(repository.path, live):
                rows = by_path[path].rows if path in by_path else []
                by_path[path] = Change(path, repository.product, [ABSENT, state], rows)
    return sorted(by_path.values(), key=lambda each: each.path)


def swept_along(changes: Sequence[Change]) -> list[Change]:
    tops = tuple(f"{e.path}/{name}/" for e in _repositories_made_by(changes) for name in _SWEPT)
    return [each for each in changes if f"{each.path}/".startswith(tops)]


def _repositories_made_by(changes: Sequence[Change]) -> Iterator[Change]:
    for each in changes:
        is_new = each.before == ABSENT and each.after.kind == "folder"
        if is_new and each.path.endswith("/.git") and each.product.role != "cache":
            yield each


def _found_in(git_folder: str, live: Cursor) -> Iterator[tuple[str, State]]:
    for top in (f"{git_folder}/{name}" for name in _SWEPT):
        if status := live.status(top):
            inside = live.walk(top + "/") if is_folder(status) else ()
            for path, its_status in ((top, status), *inside):
                state = State.of(its_status)
                yield path, state.to_be_moved() if state.has_content else state
