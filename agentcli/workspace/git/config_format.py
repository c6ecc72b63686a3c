"""The syntax of git's config files.

No library is used, because a change must keep the file's other bytes and so needs positions,
and because the file is read on the way to the first request.
"""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

_GAP = re.compile(rb"(?>(?:[ \t\r\n]++|[#;][^\n]*+)*)")
# A section needs no name if it has a subsection, as in `[ "x"]`.
_HEADER = re.compile(rb'\[(?!\])([A-Za-z0-9.-]*+)(?:[ \t\r]++"((?>(?:[^"\\\n\0]|\\[^\n\0])*))")?\]')
_NAME = re.compile(rb"([A-Za-z][A-Za-z0-9-]*+)[ \t]*+(=|\r?\n|\Z)")
_PIECE = re.compile(rb'\\\r\n|\\.?|\r\n|[^\\"#; \t\r\n\0]+|.|\Z', re.DOTALL)
_LAST_NEWLINE = re.compile(rb"(?<!\\)(?<!\\\r)\n")
_ESCAPES = {b"n": b"\n", b"t": b"\t", b"b": b"\b", b"\\": b"\\", b'"': b'"'}
_LINE_ENDS = (b"\n", b"\r\n", b"")

Values = dict[str, list[str | None]]
"""By their key."""


class BadConfig(ValueError):
    pass


class Setting(NamedTuple):
    key: str
    """As `git config --list` spells it: lower case, but for the subsection."""
    value: str | None
    """None for a name that stands alone, which means true."""
    span: tuple[int, int] = (0, 0)
    """From the name to the end of its line."""
    header_span: tuple[int, int] = (0, 0)

    @property
    def section(self) -> str:
        """With the subsection."""
        return self.key.rpartition(".")[0]


def parse(data: bytes, *, skip_damage: bool = False) -> Iterator[Setting]:
    at = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    section, header_span = "", (0, 0)
    while (gap := _GAP.match(data, at)) and (at := gap.end()) < len(data):
        if header := _HEADER.match(data, at):
            section, header_span, at = header[1].decode().lower(), header.span(), header.end()
            if header[2] is not None:
                section += "." + os.fsdecode(re.sub(rb"\\(.)", rb"\1", header[2]))
            continue
        try:
            key, value, end = _setting(data, at)
        except BadConfig:
            if not skip_damage:
                raise
            at = _end_of_line(data, at)
        else:
            yield Setting(f"{section}.{key}" if section else key, value, (at, end), header_span)
            at = end


def _setting(data: bytes, start: int) -> tuple[str, str | None, int]:
    if not (name := _NAME.match(data, start)):
        raise BadConfig("a line is neither a section nor a setting")
    value, end = _value(data, name.end()) if name[2] == b"=" else (None, name.end())
    return name[1].decode().lower(), value, end


def _end_of_line(data: bytes, start: int) -> int:
    """With the lines that continue it."""
    found = _LAST_NEWLINE.search(data, start)
    return found.end() if found else len(data)


def readable_part(data: bytes) -> list[Setting]:
    """The settings that precede any damage."""
    settings = []
    with suppress(BadConfig):
        for setting in parse(data):
            settings.append(setting)
    return settings


def _value(data: bytes, start: int) -> tuple[str, int]:
    value, spaces, is_quoted, is_comment = bytearray(), 0, False, False
    for found in _PIECE.finditer(data, start):
        piece = found[0]
        if piece in _LINE_ENDS or (is_comment and piece.endswith(b"\n")):
            break
        if is_comment or (piece in (b"#", b";") and not is_quoted):
            is_comment = True
        elif piece in (b" ", b"\t", b"\r") and not is_quoted:
            spaces += bool(value)
        else:
            value += b" " * spaces + _meaning(piece)
            spaces, is_quoted = 0, is_quoted != (piece == b'"')
    if is_quoted:
        raise BadConfig("a quote is not closed")
    return os.fsdecode(bytes(value)), found.end()


def _meaning(piece: bytes) -> bytes:
    if piece == b"\0":
        raise BadConfig("a value holds a NUL")
    if not piece.startswith(b"\\"):
        return b"" if piece == b'"' else piece
    if piece[1:] in _LINE_ENDS:
        return b""
    if piece[1:] not in _ESCAPES:
        raise BadConfig("a value holds an unknown escape")
    return _ESCAPES[piece[1:]]


def last_value(settings: Iterable[Setting], key: str) -> str | None:
    values = [each.value for each in settings if each.key == key]
    if not values:
        return None
    return "true" if values[-1] is None else values[-1]


def is_true(value: str | None) -> bool:
    return value is not None and value.lower() not in ("false", "no", "off", "0", "")


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def setting_line(setting: Setting) -> bytes:
    name = setting.key.rpartition(".")[2]
    if setting.value is None:
        return os.fsencode(f"{name}\n")
    value = _escaped(setting.value).replace("\n", "\\n").replace("\t", "\\t")
    if value != value.strip() or any(each in value for each in "#;\r"):
        value = f'"{value}"'
    return os.fsencode(f"{name} = {value}\n")


def render(settings: Iterable[Setting]) -> bytes:
    lines, current = [], None
    for setting in settings:
        if setting.section != current:
            current = setting.section
            name, dot, subsection = current.partition(".")
            header = f'[{name} "{_escaped(subsection)}"]\n' if dot else f"[{name}]\n"
            lines.append(os.fsencode(header))
        lines.append(b"\t" + setting_line(setting))
    return b"".join(lines)
