"""A search's result: every hit if there is room, and otherwise a count for each file."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from agentcli.text import count, lines_that_fit, listed
from agentcli.threads import stop_if_abandoned
from agentcli.tools.search.context import NONE, OF_FEW_HITS, Context
from agentcli.tools.search.scanning import MOST_COUNTED, Found, line_ends_in, text_of
from agentcli.workspace import Workspace

_LINE_WINDOW = 400
_FEW_HITS = 10
_MOST_HITS_IN_FUNCTIONS = 100
_SAMPLE_BYTES, _COUNTS_BYTES = 2000, 8000
_MOST_FILES_IN_NOTE = 5


def report(
    workspace: Workspace, found: list[Found], context: Context | None, room: int
) -> tuple[str, str]:
    """The text for the model, and the summary for the screen."""
    total = sum(each.hits for each in found)
    summary = ("at least " if total >= MOST_COUNTED else "") + count(total, "hit")
    lines = _Lines(workspace)
    has_every_place = total == sum(len(each.places) for each in found)
    around = context if context is not None else OF_FEW_HITS if total <= _FEW_HITS else NONE
    if total > _MOST_HITS_IN_FUNCTIONS:
        around = Context(around.lines)
    for attempt in dict.fromkeys((around, Context(around.lines), NONE)) if has_every_place else ():
        shown, is_all = lines_that_fit(lines.of(found, attempt), room)
        if is_all:
            if context and attempt != context:
                lacking = "whole functions" if attempt else "context"
                shown.append(f"[{summary}. There was no room for {lacking}.]")
            return "\n".join(shown) + lines.note(), summary
    heading = f"[{summary} in {count(len(found), 'file')}: too many to show. The first:]"
    counts = _counts(workspace, found, min(_COUNTS_BYTES, room * 2 // 3))
    # Within one file there is no narrower path to ask for, so it gets all the room.
    sample_room = room - len(counts[0]) if len(found) == 1 else min(_SAMPLE_BYTES, room // 3)
    sample, _ = lines_that_fit(lines.of(found, NONE), sample_room)
    advice = "[Hits by file. Narrow the pattern, `path` or `glob` to see more hits.]"
    return "\n".join([heading, *sample, advice, *counts]) + lines.note(), summary


def _counts(workspace: Workspace, found: list[Found], room: int) -> list[str]:
    most_first = sorted(found, key=lambda each: -each.hits)
    shown, _ = lines_that_fit((f"{workspace.name(e.path)}: {e.hits}" for e in most_first), room)
    if rest := most_first[len(shown) :]:
        hits = sum(each.hits for each in rest)
        shown.append(f"[and {count(hits, 'hit')} in {count(len(rest), 'other file')}]")
    return shown


class _Lines:
    """Reads the lines of hits from their files."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._guessed: dict[str, str] = {}

    def of(self, found: list[Found], context: Context) -> Iterator[str]:
        last = None
        for each in found:
            name, columns = self._workspace.name(each.path), dict(each.places)
            lines = dict(self._read(each.path, context.needed(columns), columns))
            for number in context.shown(columns, lines):
                if context and last not in (None, (name, number - 1)):
                    yield "--"
                last, text = (name, number), lines[number]
                yield f"{name}:{number}:{text}" if number in columns else f"{number}-{text}"

    def _read(
        self, path: str, numbers: set[int], columns: dict[int, int]
    ) -> Iterator[tuple[int, str]]:
        with self._workspace.cursor() as cursor, cursor.open(path) as file:
            encoding, chunks = text_of(path, file)
            if encoding.guesses:
                self._guessed[self._workspace.name(path)] = encoding.name
            for number, line, masked in _picked(chunks, numbers, self._workspace.mask):
                yield number, self._window(line, masked, columns.get(number, 0))

    def _window(self, line: bytes, masked: str, column: int) -> str:
        """Cut from the masked line, since half a secret would no longer be recognised."""
        if len(masked) <= _LINE_WINDOW:
            return masked
        before = line[:column].decode(errors="ignore")
        if not masked.startswith(before):
            before = self._workspace.mask(before)
        start = max(min(len(before), len(masked)) - _LINE_WINDOW // 2, 0)
        shown = ("…" if start else "") + masked[start : start + _LINE_WINDOW]
        return f"{shown}… [cut from a line of {len(line):,} bytes]"

    def note(self) -> str:
        guesses = [f"{encoding} for {name}" for name, encoding in self._guessed.items()]
        return f"\n[Encoding guessed: {listed(guesses, _MOST_FILES_IN_NOTE)}.]" if guesses else ""


def _picked(
    chunks: Iterable[bytes], numbers: set[int], mask: Callable[[str], str]
) -> Iterator[tuple[int, bytes, str]]:
    """Each line as it is and masked. Its neighbours show whether it is part of a private key."""
    wanted, first = deque(sorted(numbers)), 1
    for chunk in chunks:
        stop_if_abandoned()
        if not wanted:
            return
        following = first + line_ends_in(chunk)
        end = following if chunk.endswith(b"\n") else following + 1
        if wanted[0] < end:
            lines, masked = chunk.split(b"\n"), mask(chunk.decode(errors="replace")).split("\n")
            while wanted and wanted[0] < end:
                number = wanted.popleft()
                yield number, lines[number - first], masked[number - first]
        first = following
