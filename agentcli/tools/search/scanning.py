"""Finds and counts the matching lines of files, in memory that does not grow with their size."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import stringzilla

from agentcli.text import CHUNK, Encoding, NotText, decode_stream, is_wide
from agentcli.threads import stop_if_abandoned
from agentcli.tools import notebook
from agentcli.tools.search.pattern import Pattern
from agentcli.workspace.files import Cursor
from agentcli.workspace.layer import Layer, cursor_for

MOST_COUNTED = 200_000
"""Counting stops here, so that a pattern that matches everything does not take minutes."""
_MOST_PLACED = 2500  # more hits than any result has room for
_ONE_FOR_LINE_END = bytes(byte == ord("\n") for byte in range(256))
_TO_LOOK = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW


class Found(NamedTuple):
    path: str
    hits: int
    places: list[tuple[int, int]]
    """The line number and the byte in that line, for the first hits."""


def scan(
    paths: Iterable[str],
    pattern: Pattern,
    layer: Layer | None = None,
    *,
    skips_unreadable: bool = True,
) -> list[Found]:
    found, total = [], 0
    with cursor_for(layer or {}) as cursor:
        for path in paths:
            try:
                if skips_unreadable and _is_ruled_out(path, cursor, pattern):
                    continue
                with cursor.open(path) as file:
                    hits, places = _hits_in(text_of(path, file)[1], pattern, total)
            except (NotText, OSError):
                if skips_unreadable:
                    continue
                raise
            if hits:
                found.append(Found(path, hits, places))
            if (total := total + hits) >= MOST_COUNTED:
                break
    return found


def text_of(path: str, file: BinaryIO) -> tuple[Encoding, Iterator[bytes]]:
    """The lines that `read_file` shows, in chunks."""
    file.seek(0)
    if notebook.is_notebook(path) and os.fstat(file.fileno()).st_size <= notebook.LARGEST:
        if cells := notebook.Notebook.parse(path, file.read()):
            return Encoding(), iter([cells.view().encode()])
        file.seek(0)
    return decode_stream(file.read)


def line_ends_in(chunk: bytes) -> int:
    """Several times quicker than `bytes.count`, which would take half the time of a search."""
    return int(stringzilla.bytesum(stringzilla.translate(chunk, _ONE_FOR_LINE_END)))


def _is_ruled_out(path: str, cursor: Cursor, pattern: Pattern) -> bool:
    """By its bytes alone: every encoding but the wide ones writes ASCII as ASCII."""
    if not pattern.clues or notebook.is_notebook(path):
        return False
    size, offset = CHUNK + len(pattern.source) + 2, 0  # blocks overlap by more than any clue
    folder, name = cursor.at(path)
    descriptor = os.open(name, _TO_LOOK, dir_fd=folder)  # most files get no further than this
    try:
        while True:
            stop_if_abandoned()
            block = os.pread(descriptor, size, offset)
            if pattern.has_clue(block) or is_wide(block):
                return False
            if len(block) < size:
                return True
            offset += CHUNK
    finally:
        os.close(descriptor)


def _hits_in(
    chunks: Iterable[bytes], pattern: Pattern, earlier: int
) -> tuple[int, list[tuple[int, int]]]:
    """`earlier` is the number of hits in the files before this one."""
    hits, places = 0, []
    number, uncounted = 1, b""
    for chunk in chunks:
        stop_if_abandoned()
        # Counting lines waits until there is a next chunk or a hit: most files have neither.
        number, counted = number + line_ends_in(uncounted), 0
        for start, at in pattern.matches_in(chunk):
            hits += 1
            if earlier + hits <= _MOST_PLACED:
                number, counted = number + chunk.count(b"\n", counted, start), start
                places.append((number, at - start))
            elif earlier + hits >= MOST_COUNTED:
                return hits, places
        uncounted = chunk[counted:]
    return hits, places
