r"""A search pattern. RE2 keeps it linear, but knows `\w` and `\b` for ASCII only.

So text that is not ASCII is searched with a rewritten pattern.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import re2
import stringzilla

from agentcli.errors import ToolError

_ESCAPE = r"\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\[0-7]{1,3}|\\."
_TOKEN = re.compile(
    rf"(?P<set>\[\^?\]?(?>(?:\[:\^?[a-z]+:\]|{_ESCAPE}|[^\]])*)\])"
    r"|(?P<flags>\(\?[a-zA-Z-]*\))"
    r"|(?P<open>\((?:\?[a-zA-Z-]*:|\?P?<\w+>)?)"
    r"|(?P<close>\))"
    r"|(?P<repeat>[*+?]\??|\{\d+(?:,\d*)?\}\??)"
    r"|(?P<either>\|)"
    r"|(?P<boundary>\\[bB])"
    r"|(?P<anchor>[$^]|\\[Az])"
    r"|(?P<literal>\\[ -/:-@\[-`{-~]|[^\\.])"
    rf"|(?P<other>{_ESCAPE}|\.)",
    re.ASCII,
)
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|$)|\\.")
_OTHER_TOOLS = re.compile(r"\\Q.*?(?:\\E|$)|\\<(?P<word>\w+)\\>|\\u(?P<code>[0-9a-fA-F]{4})|\\.")
_UNICODE_SETS = {
    r"\w": r"\pL\pM\pN\p{Pc}",
    r"\W": r"\pS\pZ\pC\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}",
    r"\s": r"\t\f\r\pZ",
}
_SHORTEST_CLUE, _MOST_CLUES = 2, 10
_LOWER_CASE = bytes(range(256)).lower()
_OTHER_CASES = ("\u212a".encode(), "\u017f".encode())  # of k and s: the Kelvin sign, the long s
_MOST_MEMORY = 1 << 28


class Pattern:
    def __init__(self, source: str, ignore_case: bool) -> None:
        self.source, self.ignore_case = source, ignore_case
        if "\\n" in source.replace("\\\\", "").replace("^\\n", "") or "\n" in source:
            raise ToolError("A pattern cannot span lines. Search for one line, with `context`.")
        source = _OTHER_TOOLS.sub(_for_re2, source)
        self._for_ascii = self._compile(source)
        unquoted = _QUOTED.sub(lambda m: m[0] if m[1] is None else escaped(m[1]), source)
        self._tokens = [(str(each.lastgroup), each[0]) for each in _TOKEN.finditer(unquoted)]
        self._has_boundary = any(kind == "boundary" for kind, _ in self._tokens)

    def matches_in(self, chunk: bytes) -> Iterator[tuple[int, int]]:
        """For each line that matches: where it starts, and a place within its first match."""
        is_ascii = chunk.isascii()
        search = (self._for_ascii if is_ascii else self._without_boundaries).search
        at = 0
        while (at := self._next_likely_line(chunk, at)) < len(chunk):
            # With a clue, only its line is searched, since the next clue is quicker to find.
            end = _end_of_line(chunk, at) if self._only_clue else len(chunk)
            if not (match := search(chunk, at, end)):
                at = end + 1
                continue
            found: int | None = match.start()
            assert found is not None
            if found == len(chunk) and chunk.endswith(b"\n"):
                return  # no line starts here
            start = chunk.rfind(b"\n", 0, found) + 1
            at = _end_of_line(chunk, found) + 1
            if self._has_boundary and not is_ascii:
                column = self._column_with_boundaries(chunk[start : at - 1])
                found = None if column is None else start + column
            if found is not None:
                yield start, found

    def _next_likely_line(self, chunk: bytes, at: int) -> int:
        if not self._only_clue or at >= len(chunk):
            return at
        clue: int = stringzilla.find(chunk, self._only_clue, at)
        return len(chunk) if clue == -1 else chunk.rfind(b"\n", 0, clue) + 1

    @cached_property
    def _only_clue(self) -> bytes:
        return self.clues[0] if len(self.clues) == 1 and not self.ignore_case else b""

    @cached_property
    def clues(self) -> list[bytes]:
        """ASCII texts, one of which is in every match. Empty if the pattern gives none away."""
        if any(kind == "flags" for kind, _ in self._tokens):
            return []
        branches, depth = [[""]], 0  # of each branch, its runs of literal characters
        for kind, text in self._tokens:
            depth += (kind == "open") - (kind == "close")
            runs = branches[-1]
            if depth == 0 and kind == "literal" and text.isascii():
                runs[-1] += text[-1]
            elif depth == 0 and kind == "either":
                branches.append([""])
            else:
                if kind == "repeat":
                    runs[-1] = runs[-1][:-1]
                runs.append("")
        clues = [max(runs, key=len).encode() for runs in branches]
        are_useful = len(clues) <= _MOST_CLUES and min(map(len, clues)) >= _SHORTEST_CLUE
        if not are_useful:
            return []
        return [*map(bytes.lower, clues), *_OTHER_CASES] if self.ignore_case else clues

    def has_clue(self, block: bytes) -> bool:
        """Far quicker than a search, and it needs no decoding."""
        if self.ignore_case:
            block = stringzilla.translate(block, _LOWER_CASE)
        return any(stringzilla.contains(block, clue) for clue in self.clues)

    @cached_property
    def _without_boundaries(self) -> Any:
        """Matches every line that the pattern does, and perhaps more."""
        parts = ("(?:)" if kind == "boundary" else _widened(text) for kind, text in self._tokens)
        return self._compile("".join(parts))

    def _column_with_boundaries(self, line: bytes) -> int | None:
        if line.isascii():
            match = self._for_ascii.search(line)
            return match.start() if match else None
        text = line.decode(errors="replace")
        padded = "".join(map(_padded, text)).encode()
        if not (match := self._for_padded.search(padded)):
            return None
        return len(text[: len(padded[: match.end()].decode(errors="ignore")) // 3].encode())

    @cached_property
    def _for_padded(self) -> Any:
        """For a line in which each character has become three: see `_padded`."""
        parts = (
            f"(?:.{_widened(text)}.)" if kind in ("set", "literal", "other") else text
            for kind, text in self._tokens
        )
        return self._compile(f"^(?:...)*?(?:{''.join(parts)})")

    def _compile(self, source: str) -> Any:
        options = re2.Options()
        options.case_sensitive, options.log_errors = not self.ignore_case, False
        options.never_nl = options.never_capture = True
        options.max_mem = _MOST_MEMORY
        try:
            return re2.compile(f"(?m){source}".encode(), options)
        except re2.error as error:
            reason = error.args[0].decode(errors="replace").replace("(?m)", "")[:200]
            raise ToolError(
                f"Not a valid RE2 pattern ({reason}). RE2 has no look-around or back-references. "
                f"To find this very text, search for: {escaped(self.source)}"
            ) from None


def _for_re2(piece: re.Match[str]) -> str:
    r"""To grep, `\<div\>` is a whole word, and to others a tag. The word is found in both."""
    if piece["word"]:
        return rf"\b{piece['word']}\b"
    return rf"\x{{{piece['code']}}}" if piece["code"] else piece[0]


def _end_of_line(chunk: bytes, at: int) -> int:
    end = chunk.find(b"\n", at)
    return len(chunk) if end == -1 else end


def escaped(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _widened(token: str) -> str:
    if token == r"\S":
        return r"[^\t\f\r\pZ]"
    if token in _UNICODE_SETS:
        return f"[{_UNICODE_SETS[token]}]"
    if token.startswith("["):
        return re.sub(r"\\.", lambda escape: _UNICODE_SETS.get(escape[0], escape[0]), token)
    return token


@cache
def _padded(character: str) -> str:
    r"""Between two ASCII characters that tell RE2's `\b` whether it belongs to a word."""
    is_word = re2.fullmatch(_widened(r"\w"), character)
    return f"a{character}a" if is_word else f" {character} "
