"""Whether one path is still as a turn left it, so that an undo or a redo may change it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from agentcli.text import LARGEST_EDITABLE
from agentcli.undo import locks
from agentcli.undo.contents import Contents, hashed
from agentcli.undo.state import ABSENT, Change, State
from agentcli.workspace.files import Cursor
from agentcli.workspace.git.index import same_entries

CHANGED_SINCE = "it has been changed since"
NO_COPY = "there is no copy of it"
NOT_COVERED = "it was made with no sandbox, and undo did not look into it"


@dataclass
class Step:
    change: Change
    wanted: State
    now: State = ABSENT
    source: str = ""
    obstacle: str = ""
    is_done: bool = False
    """The path is as wanted already, or is a folder that has to stay."""
    match: State | None = None
    """The recorded state that the path is still in."""

    @property
    def found(self) -> State:
        """The state of a path with no obstacle, under the name by which the store knows it."""
        if self.now.kind == "folder":
            return self.now
        return self.match if self.match and not self.is_done else self.wanted

    def pass_over(self) -> None:
        """Leaves the path as it is, and holds nothing up."""
        self.wanted, self.obstacle, self.is_done = self.now, "", True


class Steps(dict[str, Step]):
    """By path."""

    def pending(self) -> list[Step]:
        return [step for step in self.values() if not step.obstacle and not step.is_done]

    def goes(self, path: str) -> bool:
        step = self.get(path)
        return bool(step and step.wanted == ABSENT and not step.obstacle and not step.is_done)


def step_for(change: Change, live: Cursor, contents: Contents, *, is_redo: bool) -> Step:
    *expected, wanted = change.states if is_redo else change.states[::-1]
    step = Step(change, wanted)
    try:
        now = _state_now(change, live)
    except PermissionError:
        step.obstacle = "it cannot be read"
        return step
    match = next((each for each in expected if _is_still(change, now, each, live, contents)), None)
    step.match, step.now = match, now._replace(key=match.key) if match else now
    # What is wanted may only look the same, by its size and time.
    has_a_double = match and wanted.is_moved and contents.has(wanted)
    if "uncovered" in (change.before.kind, change.after.kind):
        _judge_uncovered(step)
    elif change.earlier and change.is_of_a_file and change.product.role == "git":
        step.obstacle = CHANGED_SINCE  # the other records would go back further than this one
    elif now.is_like(wanted) and not has_a_double:
        step.is_done = True
    elif not match and now.kind == wanted.kind == "folder":
        step.is_done = True  # the user has given it another mode
    elif not match and not now.kind == expected[0].kind == "folder":
        step.obstacle = CHANGED_SINCE
    elif change.product.role == "source" and locks.is_in_use(live, change.path):
        step.obstacle = locks.IN_USE
    elif step.now.lacks_a_copy:
        step.obstacle = NO_COPY
    elif step.now.is_hashed and (status := live.status(change.path)):
        contents.keep_copy(live, change.path, status)  # the store's is about to be the only one
    return step


def _state_now(change: Change, live: Cursor) -> State:
    now = State.of(live.status(change.path))
    if now.has_content and any(each.is_hashed and each.size == now.size for each in change.states):
        with suppress(PermissionError):  # then its size and time have to do
            return hashed(live, change.path, now)
    return now


def _is_still(
    change: Change, now: State, recorded: State, live: Cursor, contents: Contents
) -> bool:
    if now.is_like(recorded):
        return True
    if not (change.path.endswith("/index") and change.product.role == "git"):
        return False
    # Git rewrites its index whenever it looks at the files.
    kept = contents.read(recorded, LARGEST_EDITABLE) if now.kind == "file" else None
    return kept is not None and same_entries(kept, live.read(change.path, 1 << 30), change.path)


def _judge_uncovered(step: Step) -> None:
    if (step.now == ABSENT) == (step.wanted == ABSENT):
        step.is_done = True
    else:
        step.obstacle = NOT_COVERED if step.wanted == ABSENT else NO_COPY
