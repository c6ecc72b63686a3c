"""Shows changes: a diff of the project's own files, and counts for what tools made."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from agentcli.text import LARGEST_EDITABLE, count, listed
from agentcli.undo.contents import open_content
from agentcli.undo.history import UndoHistory
from agentcli.undo.proposal import Proposal
from agentcli.undo.restoring import Selection, matters
from agentcli.undo.state import State
from agentcli.workspace import Workspace, diff
from agentcli.workspace.access import Judge
from agentcli.workspace.files import Cursor
from agentcli.workspace.products import Product
from agentcli.workspace.secrets.masking import Mask

_GIT_MODES = {"link": "120000", "file": "100644", "program": "100755"}
_LARGEST_SHOWN = LARGEST_EDITABLE
_MOST_PAIRS_COMPARED = 10_000


@dataclass
class Side:
    path: str
    state: State
    read: Callable[[], bytes | None]

    @cached_property
    def data(self) -> bytes | None:
        """None if there is no file, or it is too large, or there is no copy of it."""
        is_readable = self.state.has_content and self.state.size <= _LARGEST_SHOWN
        return self.read() if is_readable else None

    @property
    def identity(self) -> object:
        return self.data or (self.state.size, self.state.mtime)

    @property
    def git_mode(self) -> str:
        return _GIT_MODES["program" if self.state.mode & 0o100 else self.state.kind]


Difference = tuple[Side, Side, Product]


@dataclass(frozen=True)
class FileDiff:
    name: str
    text: str
    before: bytes | None = None
    after: bytes | None = None
    """Both are None where the content is not to be shown."""


@dataclass(frozen=True)
class Patch:
    files: list[FileDiff]
    counts: list[str]

    def __str__(self) -> str:
        return "".join([*(each.text for each in self.files), *(f"{n}\n" for n in self.counts)])

    def stat(self) -> str:
        width = max((len(each.name) for each in self.files), default=0)
        rows = [f"{each.name:<{width}}  {diff.tally(each.text)}" for each in self.files]
        whole = diff.tally("".join(each.text for each in self.files))
        total = f"{count(len(self.files), 'file')} changed, {whole}"
        return "".join(f"{row}\n" for row in (*rows, *self.counts, total))


def of_proposals(workspace: Workspace, proposals: Sequence[Proposal]) -> Patch:
    with Cursor() as live, Cursor() as drafted:
        differences = [
            (
                Side(p.path, old := State.of(p.old), partial(_read, live, p.path, old)),
                Side(p.path, p.new, partial(_read, drafted, p.source, p.new)),
                p.product,
            )
            for p in proposals
        ]
        return _patch(workspace, differences)


def of_history(history: UndoHistory, selection: Selection, *, newest_only: bool) -> Patch | None:
    with history.opened() as store, Cursor() as live:
        turns = list(filter(selection.has, store.turns()))
        for some in [[turn] for turn in turns] if newest_only else [turns]:
            if not matters(changes := selection.among(store.changes(some, "undone = 0"))):
                continue

            def read(path: str, state: State) -> bytes | None:
                if state.is_moved and State.of(live.status(path)).is_like(state):
                    return _read(live, path, state)
                return store.contents.read(state, _LARGEST_SHOWN)

            differences = [
                (
                    Side(each.path, before, partial(read, each.path, before)),
                    Side(each.path, after, partial(read, each.path, after)),
                    each.product,
                )
                for each in changes
                # The user's own change in between splits a file's diff in two.
                for before, after in (*each.earlier, (each.before, each.after))
            ]
            return _patch(history.workspace, differences)
    return None


def _read(cursor: Cursor, path: str, state: State) -> bytes | None:
    try:
        with open_content(cursor, path, state) as file:
            return file.read()
    except PermissionError:
        return None


def _patch(workspace: Workspace, differences: list[Difference]) -> Patch:
    workspace.access.survey()
    own = [(old, new) for old, new, product in differences if product.role == "source"]
    judge = Judge(workspace.access)
    files = [_file_diff(workspace, judge, *pair) for pair in _with_renames(own)]
    files += _folder_lines(workspace, own)
    return Patch(sorted(files, key=lambda each: each.name), _counts(workspace, differences))


def _with_renames(pairs: list[tuple[Side, Side]]) -> Iterable[tuple[Side, Side]]:
    """A file that went and one that came are one, if they are alike or alone share a name."""
    pairs = [(old, new) for old, new in pairs if old.state.has_content or new.state.has_content]
    times_named = Counter(old.path for old, _ in pairs)
    single = [(old, new) for old, new in pairs if times_named[old.path] == 1]
    gone = {old.path: (old, new) for old, new in single if not new.state.has_content}
    come = {new.path: (old, new) for old, new in single if not old.state.has_content}
    result = [pair for pair in pairs if pair[0].path not in gone and pair[0].path not in come]

    def file_name(side: Side) -> object:
        return os.path.basename(side.path)

    for likeness in (lambda side: side.identity, file_name) if gone and come else ():
        sources = defaultdict(list)
        for old, _ in gone.values():
            sources[old.state.kind, likeness(old)].append(old)
        for _, new in list(come.values()):
            alike = sources[new.state.kind, likeness(new)]
            if alike and (likeness is not file_name or len(alike) == 1):
                result.append((old := alike.pop(0), new))
                del gone[old.path], come[new.path]
    for old, new in _edited_renames(
        [old for old, _ in gone.values()], [n for _, n in come.values()]
    ):
        result.append((old, new))
        del gone[old.path], come[new.path]
    return [*result, *gone.values(), *come.values()]


def _edited_renames(gone: list[Side], come: list[Side]) -> Iterator[tuple[Side, Side]]:
    """As for git, over half of the larger file has to be in both. The best match goes first."""
    if not 0 < len(gone) * len(come) <= _MOST_PAIRS_COMPARED:
        return
    files = [side for side in (*gone, *come) if side.state.kind == "file" and side.data]
    lines = {side.path: Counter((side.data or b"").splitlines(keepends=True)) for side in files}

    def share(old: Side, new: Side) -> float:
        common = lines[old.path] & lines[new.path]
        size = sum(len(line) * times for line, times in common.items())
        return size / max(old.state.size, new.state.size)

    pairs = [(old, new) for old in gone for new in come if old.path in lines and new.path in lines]
    alike = [(part, old, new) for old, new in pairs if (part := share(old, new)) > 0.5]
    taken: set[str] = set()
    for _, old, new in sorted(alike, key=lambda each: -each[0]):
        if taken.isdisjoint((old.path, new.path)):
            taken |= {old.path, new.path}
            yield old, new


def _file_diff(workspace: Workspace, judge: Judge, old: Side, new: Side) -> FileDiff:
    old_name, name = (_quoted(workspace.name(side.path)) for side in (old, new))
    title = name if old_name == name else f"{old_name} => {name}"
    sides = [side for side in (old, new) if side.state.has_content]
    if any(judge.is_secret(side.path) or _holds_a_key(side.data) for side in sides):
        return FileDiff(title, f"Secret file {title} differs\n")
    is_the_same = len(sides) == 2 and old.identity == new.identity
    is_the_same &= old.path != new.path or old.state.mode != new.state.mode
    if not is_the_same and any(side.data is None for side in sides):
        size = max(side.state.size for side in sides)
        why = f"{size:,} bytes" if size > _LARGEST_SHOWN else "there is no copy to compare"
        return FileDiff(title, f"File {title} {_fate(old, new)} ({why})\n")
    header = [f"diff --git a/{old_name} b/{name}", *_mode_lines(old, new)]
    if old_name != name:
        header += [f"rename from {old_name}", f"rename to {name}"]
    body = "" if old.data == new.data else diff.unified(name, old.data, new.data, old_name)
    return FileDiff(title, "".join(f"{line}\n" for line in header) + body, old.data, new.data)


def _holds_a_key(data: bytes | None) -> bool:
    if not data or b"PRIVATE KEY" not in data:
        return False
    text = data.decode(errors="replace")
    return Mask().apply(text) != text


def _mode_lines(old: Side, new: Side) -> list[str]:
    if not old.state.has_content:
        return [f"new file mode {new.git_mode}"]
    if not new.state.has_content:
        return [f"deleted file mode {old.git_mode}"]
    if old.git_mode != new.git_mode:
        return [f"old mode {old.git_mode}", f"new mode {new.git_mode}"]
    if old.state.mode != new.state.mode:
        return [f"old mode 100{old.state.mode:03o}", f"new mode 100{new.state.mode:03o}"]
    return []


def _fate(old: Side, new: Side) -> str:
    if old.state.kind == "absent":
        return "added"
    return "removed" if new.state.kind == "absent" else "changed"


def _folder_lines(workspace: Workspace, pairs: list[tuple[Side, Side]]) -> list[FileDiff]:
    """For the folders that no file's diff speaks for."""
    spoken_for = {os.path.dirname(old.path) for old, _ in pairs}
    lines = []
    for old, new in pairs:
        is_of_a_file = old.state.has_content or new.state.has_content
        has_a_new_mode = old.state.kind == new.state.kind
        if not is_of_a_file and (has_a_new_mode or old.path not in spoken_for):
            name = _quoted(workspace.name(old.path)) + "/"
            fate = f"given mode {new.state.mode:o}" if has_a_new_mode else _fate(old, new)
            lines.append(FileDiff(name, f"Folder {name} {fate}\n"))
    return lines


def _counts(workspace: Workspace, differences: list[Difference]) -> list[str]:
    tallies: defaultdict[Product, Counter[str]] = defaultdict(Counter)
    in_git: defaultdict[Product, list[str]] = defaultdict(list)
    for old, new, product in differences:
        name = old.path.removeprefix(product.path)
        if product.role == "git" and name == old.path:  # the `.git` file of a submodule
            name = workspace.name(old.path)
        is_of_a_file = old.state.has_content or new.state.has_content
        if product.role == "git" and is_of_a_file and not name.startswith(("objects/", "logs/")):
            in_git[product].append(_quoted(name))
        elif product.role != "source" and (is_of_a_file or old.state.kind == "uncovered"):
            key = Product("cache") if product.role == "cache" else product
            tallies[key][_fate(old, new)] += 1
    lines = [f"{workspace.name(p.path)}: {listed(names)}" for p, names in in_git.items()]
    for product, tally in tallies.items():
        name = _quoted(workspace.name(product.path)) or "caches"
        parts = ", ".join(f"{count(number, 'file')} {fate}" for fate, number in tally.items())
        if product not in in_git:
            lines.append(f"{name}: {parts}")
    return lines


def _quoted(name: str) -> str:
    """So that a name cannot pass for more lines of the diff."""
    return name if name.isprintable() else json.dumps(name)
