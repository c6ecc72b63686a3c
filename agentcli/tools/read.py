"""`read_file`: numbered lines, a notebook's cells, images and PDFs."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO

from agentcli.errors import ToolError
from agentcli.events import Json
from agentcli.loop.tool import Call, Tool, tool, with_unlisted
from agentcli.session.output import Output
from agentcli.storage import digest
from agentcli.text import LARGEST_EDITABLE, Encoding, NotText, count, decode_stream
from agentcli.tools import encodings, media, notebook
from agentcli.tools.listing import listing_of
from agentcli.tools.rereading import unless_already_shown
from agentcli.workspace import Place, Workspace

LONGEST_SHOWN_LINE = 2000
_CUT = "more characters on this line; search shows any part"
_ENOUGH_TO_TELL_THE_KIND = 4096
_LINES_BEFORE_AN_OUTLINE = 60
_CITED = re.compile(r"(?P<path>.+?):(?P<first>\d{1,9})(?:-(?P<last>\d{1,9})|:\d+)?")
_ON_NOTEBOOKS = "\n[A notebook's cells. Edit them as shown; a line `[new cell: code]` starts one.]"


def read_file_tool(workspace: Workspace) -> Tool:
    @tool
    def read_file(
        call: Call,
        path: str,
        offset: int | None = None,
        limit: int | None = None,
        encoding: str | None = None,
    ) -> Output:
        """Read a file as `number|text` lines (`limit` of them, from line `offset`), or view an
        image or PDF."""
        if limit is not None and limit < 1:
            raise ToolError("`limit` must be at least 1. Leave it out to read to the end.")
        if offset is not None and offset < 0:
            raise ToolError("`offset` counts from 1. For a file's end, run `tail` with bash.")
        if (cited := _CITED.fullmatch(path)) and not workspace.locate(path).exists:
            path, offset = cited["path"], offset or int(cited["first"])
            limit = limit or (max(int(cited["last"]) - offset + 1, 1) if cited["last"] else None)
        place = workspace.existing(path)
        if place.is_folder:
            listing = listing_of(workspace, place, None, call.room)
            return replace(listing, text=f"{place.name} is a folder. list_files:\n{listing.text}")
        is_a_glance = offset is None and limit is None
        reading = Reading(workspace, place, call.room, offset or 1, limit, encoding, is_a_glance)
        earlier = call.seen.get(place.name, {})
        return unless_already_shown(reading.output(call.seen), place.name, earlier)

    return with_unlisted(read_file, "encoding")


@dataclass(frozen=True)
class Reading:
    workspace: Workspace
    place: Place
    room: int
    offset: int = 1
    limit: int | None = None
    encoding: str | None = None
    is_a_glance: bool = False
    """Then of a source file that does not fit, the outline is worth more than the first part."""

    def output(self, seen: Mapping[str, Json]) -> Output:
        name = self.place.name
        with self.place.open() as file:
            size = os.fstat(file.fileno()).st_size
            largest = notebook.LARGEST if notebook.is_notebook(name) else LARGEST_EDITABLE
            is_whole = size <= largest
            data = os.pread(file.fileno(), size if is_whole else _ENOUGH_TO_TELL_THE_KIND, 0)
            if media.is_media(data):
                return media.view(name, self.place.read(media.LARGEST_FILE))
            named = encodings.name_in_force(self.encoding, seen.get(name, {}))
            try:
                text = self._text(data, None if is_whole else file, named)
            except NotText:
                raise ToolError(
                    f"{name} is binary: {media.kind_of(data)}, {size:,} bytes. "
                    "It holds NUL bytes, so look into it with a command."
                ) from None
        saw = {}
        if is_whole:
            saw[name] = self._state(seen.get(name, {}), digest(data), text)
            saw[name] |= {"encoding": named} if named else {}
        if text.following or self.offset > 1:
            summary = f"lines {self.offset}-{self.offset + text.lines - 1}"
        else:
            summary = count(text.lines, "line")
        return Output((text.shown or "The file is empty.") + text.notes, summary, saw=saw)

    def _text(self, data: bytes, large: BinaryIO | None, named: str | None) -> _Text:
        """`large` is the open file, if `data` is only its start."""
        name, mask = self.place.name, self.workspace.mask
        encoding = encodings.chosen(data, named, is_given=bool(self.encoding)) if named else None
        if cells := notebook.Notebook.parse(name, data):
            data, encoding = cells.view().encode(), Encoding()
        encoding, chunks = decode_stream((large or io.BytesIO(data)).read, encoding=encoding)
        is_first_look = self.offset == 1 and self.limit is None
        outline_room = self.room // 8 if is_first_look else 0
        lines, has_more = self._numbered(map(self._without_keys, chunks), self.room - outline_room)
        rest = ""
        if has_more and is_first_look and not large and not cells:
            from agentcli.tools.outline import outline

            start = lines[:_LINES_BEFORE_AN_OUTLINE] if self.is_a_glance else lines
            if rest := outline(name, data, len(start) + 1, outline_room, mask):
                lines = start
        following = self.offset + len(lines) if has_more else 0
        notes = encodings.note(encoding) + (_ON_NOTEBOOKS if cells and is_first_look else "")
        if has_more:
            notes += f"\n[There is more: continue with offset={following}.]"
        return _Text("\n".join(lines), len(lines), following, notes + rest)

    def _without_keys(self, chunk: bytes) -> bytes:
        """Before lines are picked, since a key is known by the lines around it."""
        return self.workspace.mask(chunk.decode()).encode() if b"PRIVATE KEY" in chunk else chunk

    def _state(self, earlier: Json, now: str, text: _Text) -> Json:
        """`unread` is the first line that the model has not seen, or 0 if there is none."""
        unread = earlier["unread"] if earlier.get("hash") == now else 1
        if self.offset <= unread and _CUT not in text.shown:
            unread = max(unread, text.following) if text.following else 0
        return {"hash": now, "unread": unread}

    def _numbered(self, chunks: Iterable[bytes], room: int) -> tuple[list[str], bool]:
        """The lines that fit, which is always one at least, and whether more follow."""
        shown: list[str] = []
        for lines in _lines_from(chunks, self.offset):
            for line in lines:
                if len(shown) == self.limit:
                    return shown, True
                if len(line) > LONGEST_SHOWN_LINE:
                    line = _shortened(self.workspace.mask(line))
                line = f"{self.offset + len(shown)}|{line}"
                room -= len(line.encode()) + 1
                if room < 0 and shown:
                    return shown, True
                shown.append(line)
        return shown, False


@dataclass(frozen=True)
class _Text:
    shown: str
    lines: int
    following: int
    """The number of the next line, or 0 at the file's end."""
    notes: str


def _shortened(line: str) -> str:
    if (cut := len(line) - LONGEST_SHOWN_LINE) <= 0:
        return line
    # Of a huge line only the first chunk is at hand, so its length is unknown.
    rest = f"{cut:,}" if cut <= 10**6 else "over a million"
    return f"{line[:LONGEST_SHOWN_LINE]} [{rest} {_CUT}]"


def _lines_from(chunks: Iterable[bytes], offset: int) -> Iterator[list[str]]:
    passed, in_mid_line = 0, False
    for piece in chunks:
        chunk = piece.partition(b"\n")[2] if in_mid_line else piece  # the rest of a huge line
        in_mid_line = not piece.endswith(b"\n")
        lines = chunk.count(b"\n") + (in_mid_line and bool(chunk))
        if passed + lines >= offset:
            yield chunk.decode().split("\n")[max(offset - 1 - passed, 0) : lines]
        passed += lines
    if offset > max(passed, 1):
        raise ToolError(f"`offset` is past the end: the file has {count(passed, 'line')}.")
