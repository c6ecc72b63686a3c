"""Bytes into text."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass

from agentcli.errors import ToolError
from agentcli.text.escaping import scrub

# An edit must put back the same byte order, so each mark maps to a codec that adds none itself.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_ANY_MARK = tuple(_MARKS)
# Each rare encoding that is added here makes the guess worse for short texts in the common ones.
_GUESSABLE = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("iso8859-1", "iso8859-2", "iso8859-5", "iso8859-6", "iso8859-7", "iso8859-8", "iso8859-9"),
    *("iso8859-15", "koi8-r", "koi8-u", "cp850", "cp852", "cp855", "cp866", "cp874"),
    *("mac-roman", "mac-cyrillic", "gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
)
# Lines of plain ASCII say nothing of the encoding, unless they declare it.
_TELLING_LINE = re.compile(rb"(?m)^.*(?:[\x80-\xff]|coding[:=]|charset=).*\n?")
_ALMOST_AS_LIKELY = 0.05


class NotText(ToolError):
    pass


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    mark: bytes = b""
    """The byte order mark that the file starts with."""
    guesses: tuple[str, ...] = ()
    """If `name` is a guess: it, and the others that are almost as likely."""


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: Encoding

    def encode(self, text: str) -> bytes:
        return self.encoding.mark + text.encode(self.encoding.name, "surrogateescape")


def encoding_of(data: bytes) -> Encoding:
    if data.startswith(_ANY_MARK):
        mark = next(filter(data.startswith, _MARKS))
        return Encoding(_MARKS[mark], mark)
    if data.isascii() or _is_mostly_utf8(data):
        return Encoding()
    import chardet

    ranked = chardet.detect_all(
        b"".join(_TELLING_LINE.findall(data)),
        ignore_threshold=True,
        include_encodings=_GUESSABLE,
        prefer_superset=True,
        compat_names=False,
    )
    least = ranked[0]["confidence"] - _ALMOST_AS_LIKELY
    guesses = tuple(each["encoding"] or "utf-8" for each in ranked if each["confidence"] > least)
    return Encoding(guesses[0], guesses=guesses)


def _is_mostly_utf8(data: bytes) -> bool:
    """A stray byte, as in a log that was cut, must not turn all the rest into a code page."""
    valid = data.decode(errors="ignore")
    stray_bytes = len(data) - len(valid.encode())
    return len(valid) - len(valid.encode("ascii", "ignore")) >= stray_bytes


def is_binary(data: bytes) -> bool:
    return 0 in data and not data.startswith(_ANY_MARK)


def is_wide(data: bytes) -> bool:
    """Whether it starts as UTF-16 or UTF-32 does, in which even ASCII has other bytes."""
    return data.startswith(_ANY_MARK) and not data.startswith(codecs.BOM_UTF8)


def decode(data: bytes, encoding: Encoding | None = None) -> Decoded:
    """The one decoder for files, stdin and settings."""
    if is_binary(data):
        raise NotText("it is binary, not text")
    encoding = encoding or encoding_of(data)
    errors = "replace" if is_wide(data) else "surrogateescape"
    return Decoded(data.removeprefix(encoding.mark).decode(encoding.name, errors), encoding)


def plain_text(data: bytes, encoding: Encoding | None = None) -> str:
    """Decoded, with LF line endings."""
    text = scrub(decode(data, encoding).text)
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def output_text(data: bytes) -> str:
    """What a program printed, which may be anything, and may be cut at either end."""
    encoding = Encoding() if is_binary(data) else encoding_of(data)
    return data.removeprefix(encoding.mark).decode(encoding.name, "replace")
