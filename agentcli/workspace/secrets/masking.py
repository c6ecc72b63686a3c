"""Blanks the credentials out of a tool's result. It stops accidents, not a determined model."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from agentcli.text import NotText, plain_text
from agentcli.workspace.secrets.diffs import mask_secret_files_in_diffs
from agentcli.workspace.secrets.private_keys import mask_private_keys
from agentcli.workspace.secrets.tokens import (
    MASK,
    as_bytes,
    compile_search,
    mask_tokens,
    with_masks,
)

__all__ = ["LONGEST_MASKED", "MASK", "LineMask", "Mask"]

LONGEST_MASKED = 256
"""A longer value is masked piece by piece, so a cut leaves less than this of one unmasked."""


class LineMask:
    """Whole lines of secret files, whatever stands before or after them."""

    def __init__(self, lines: Mapping[str, str]) -> None:
        """`lines` gives for each what to show in its place."""
        self._shown = {as_bytes(line): as_bytes(shown) for line, shown in lines.items()}
        self._search = compile_search(b"|".join(map(re.escape, sorted(self._shown))))

    def __bool__(self) -> bool:
        return bool(self._shown)

    def __contains__(self, line: str) -> bool:
        return as_bytes(line) in self._shown

    def leave_those_in(self, data: bytes) -> None:
        """A line that the model can read or has written anyway is no secret."""
        for found in self._search.finditer(data) if self._shown else ():
            self._shown.pop(found[0], None)

    def apply(self, text: str) -> str:
        data = self._search.sub(lambda found: self._shown.get(found[0], found[0]), as_bytes(text))
        return str(data.decode(errors="surrogatepass"))


class Mask:
    def __init__(self, files: Iterable[tuple[str, bytes]] = ()) -> None:
        """`files` are the paths and the contents of the secret files."""
        self._pieces: set[str] = set()
        self._settings: dict[str, str] = {}
        """Passwords that are too common to mask anywhere but after their names."""
        self.lines: list[LineMask] = []
        for path, data in files:
            self.learn(path, data)

    def learn(self, path: str, data: bytes) -> None:
        from agentcli.workspace.secrets import credentials  # most roots never need it

        try:
            text = plain_text(data)
        except NotText:
            return  # a keystore or a database, whose values are not there to be read
        for value in credentials.credentials_in(path, text):
            for spelling in _spellings(value):
                self._pieces.update(pieces_of(spelling))
        self._settings.update(credentials.weak_credentials_in(path, text))

    def has_credentials(self) -> bool:
        return bool(self._pieces or self._settings)

    def credentials(self) -> list[str]:
        return [*self._pieces, *self._settings]

    def forget(self, credentials: set[str]) -> None:
        self._pieces -= credentials
        self._settings = {key: s for key, s in self._settings.items() if key not in credentials}

    def take_out(self, is_wanted: Callable[[str], bool]) -> set[str]:
        """Gives these credentials, and masks them no more."""
        taken = set(filter(is_wanted, self._pieces))
        self._pieces -= taken
        return taken

    def joined(self, more: Mask) -> Mask:
        """This very one, if `more` has nothing new."""
        both = Mask()
        both._pieces, both._settings = self._pieces | more._pieces, self._settings | more._settings
        both.lines = self.lines + more.lines
        is_the_same = (both._pieces, both._settings) == (self._pieces, self._settings)
        return self if is_the_same and not more.lines else both

    def apply(self, text: str, is_listed: Callable[[str], bool] | None = None) -> str:
        """The result has as many lines as `text`."""
        text = mask_secret_files_in_diffs(text, is_listed)
        text = mask_private_keys(text)
        for lines in self.lines:
            text = lines.apply(text)
        if self._pieces:
            data = as_bytes(text)
            text = with_masks(data, (found.span() for found in self._search.finditer(data)))
        for setting, start in self._settings.items():
            if setting in text:
                text = re.sub(re.escape(setting) + r"(?!\w)", start + MASK, text)
        return mask_tokens(text)

    @cached_property
    def _search(self) -> Any:
        escaped = (re.escape(as_bytes(piece)) for piece in sorted(self._pieces))
        return compile_search(b"(?:" + b"|".join(escaped) + b")+")


def _spellings(value: str) -> set[str]:
    """As it is in the file, and as it would be in a URL or in JSON."""
    spellings = {value, unquote(value), quote(value, safe=""), json.dumps(value)[1:-1]}
    return {each for each in spellings if each == value or (len(each) > 5 and each.isprintable())}


def pieces_of(value: str) -> Iterator[str]:
    """Of even length, so that none is short enough to turn up by chance."""
    count = math.ceil(len(value) / LONGEST_MASKED)
    for number in range(count):
        yield value[len(value) * number // count : len(value) * (number + 1) // count]
