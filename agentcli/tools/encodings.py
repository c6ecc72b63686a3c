"""What the file tools say and refuse when a file's encoding is only a guess."""

from __future__ import annotations

import codecs

from agentcli.errors import ToolError
from agentcli.events import Json
from agentcli.text import Decoded, Encoding, encoding_of

_ASCII = bytes(range(128))
_HOW_TO_NAME = 'Name the right one with the extra argument `encoding`, such as "cp1252" or "gbk".'


def name_in_force(given: str | None, seen: Json) -> str | None:
    """The encoding that this call names, or else the one that an earlier call named."""
    if not given:
        return seen.get("encoding")
    try:
        return codecs.lookup(given).name
    except (LookupError, ValueError):
        raise ToolError(f"There is no encoding {given!r}. {_HOW_TO_NAME}") from None


def chosen(data: bytes, name: str | None, *, is_given: bool) -> Encoding:
    """A byte order mark overrules any name, and valid UTF-8 one that is only remembered."""
    found = encoding_of(data)
    is_certain = not found.guesses and not data.isascii()
    if not name or found.mark or (is_certain and not is_given):
        return found
    if name == "utf-8-sig":  # only a new file gets the mark
        return Encoding(mark=b"" if data else codecs.BOM_UTF8)
    if name == "utf-16" and not data:
        return Encoding("utf-16-le", codecs.BOM_UTF16_LE)
    try:
        keeps_ascii = _ASCII.decode(name, "replace") == _ASCII.decode()
    except (LookupError, UnicodeError):
        keeps_ascii = False
    if not keeps_ascii:
        raise ToolError(f"A file without a byte order mark cannot be taken as {name}.")
    return Encoding(name)


def note(encoding: Encoding) -> str:
    if not encoding.guesses:
        return ""
    return f"\n[Encoding guessed: {encoding.name}. If it reads wrong, pass `encoding`.]"


def encode_new(decoded: Decoded, new: str) -> bytes:
    """Text that is to go into this file. No likely encoding may read it as something else."""
    encoding = decoded.encoding
    try:
        encoded = new.encode(encoding.name, "surrogateescape")
    except UnicodeEncodeError as error:
        lack = f"The file is in {encoding.name}, which has no {error.object[error.start]!r}."
        advice = f"That is a guess. {_HOW_TO_NAME}" if encoding.guesses else "Use an escape."
        raise ToolError(f"{lack} {advice}") from None
    if encoding.guesses and not new.isascii():
        for character in sorted(set(new) - set(decoded.text)):
            if _is_in_doubt(character, encoding):
                raise ToolError(
                    f"The file is not valid UTF-8, and the guess at its encoding "
                    f"({encoding.name}) is too weak to write {character!r} by. {_HOW_TO_NAME}"
                )
    return encoded


def _is_in_doubt(character: str, encoding: Encoding) -> bool:
    if character.isascii():
        return False
    spellings = {character.encode(each, "ignore") for each in encoding.guesses}
    return encoding.is_weak or len(spellings) > 1
