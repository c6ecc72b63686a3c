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
# Without a mark, search and edits rely on ASCII being ASCII. The last two alter `\` and `%`.
_UNLIKE_ASCII = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("shift_jis_2004", "cp864"),
)
# A few accents fit these as well as they fit the common ones.
_RARE = ("iso8859-3", "iso8859-4", "iso8859-10", "iso8859-14", "iso8859-16", "mac-iceland")
_UTF16_RUN = rb"(?:[^\0]\0){8,}"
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
    is_weak: bool = False
    """Whether the right one may well be none of `guesses`."""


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
    if data.isascii():
        return Encoding()
    valid = data.decode(errors="ignore")
    stray_bytes = len(data) - len(valid.encode())
    if not stray_bytes:
        return Encoding()
    # `cut -c` and `head -c` split characters, and no detector takes what is left for UTF-8.
    characters = len(valid) - len(valid.encode("ascii", "ignore"))
    if characters >= stray_bytes:
        return Encoding(guesses=("utf-8",), is_weak=characters < 3 * stray_bytes)
    return _guess(data)


def _guess(data: bytes) -> Encoding:
    import chardet
    from chardet import EncodingEra

    # The detector knows prose. It would take a program with one Chinese comment for English.
    sample = b"".join(
        line
        for line in data.splitlines(keepends=True)
        if not line.isascii() or b"coding" in line or b"charset" in line
    )
    ranked = chardet.detect_all(
        sample,
        max_bytes=len(sample),
        encoding_era=EncodingEra.ALL & ~EncodingEra.MAINFRAME & ~EncodingEra.LEGACY_REGIONAL,
        exclude_encodings=_UNLIKE_ASCII + _RARE,
        ignore_threshold=True,
        prefer_superset=True,
        compat_names=False,
    )
    scores = {each["encoding"] or "utf-8": each["confidence"] for each in ranked}
    best = max(scores.values())
    likely = [name for name, score in scores.items() if score > best - _ALMOST_AS_LIKELY]
    return Encoding(likely[0], guesses=tuple(likely), is_weak=best < chardet.MINIMUM_THRESHOLD)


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
    if is_binary(data):
        # Part of a UTF-16 file, as from `tail`, has no mark. Its zeros would defeat masking.
        narrow = re.sub(_UTF16_RUN, lambda run: run[0].decode("utf-16-le").encode(), data)
        return narrow.decode(errors="replace")
    encoding = encoding_of(data)
    return data.removeprefix(encoding.mark).decode(encoding.name, "replace")
