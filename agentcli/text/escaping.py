"""Text made safe to send to the API or to write to a terminal."""

from __future__ import annotations

import re

_SURROGATE = re.compile("[\ud800-\udfff]")
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    r"\ud800-\udfff\U000e0000-\U000e007f]"
)


def scrub(text: str) -> str:
    """Replaces the lone surrogates that undecodable names and arguments leave behind."""
    try:
        if not text.isascii():
            text.encode()  # far quicker than the search below
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def printable(text: str) -> str:
    """Spells out control, invisible and bidirectional characters. Keeps tabs and newlines."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
