"""Unified diffs of real bytes."""

from __future__ import annotations

import re
from difflib import Match, SequenceMatcher

from agentcli.text import Encoding, NotText, decode, scrub

CONTEXT = 3
_WINDOW = 1_000
_HUNK = re.compile(r"^@@ -\d+,\d+ \+(\d+),(\d+) @@$", re.MULTILINE)
_HUNK_BODY = re.compile(r"^@@ .*\n((?>(?:[-+ \\].*\n)*))", re.MULTILINE)


def unified(
    name: str,
    before: bytes | None,
    after: bytes | None,
    old_name: str = "",
    encoding: Encoding | None = None,
) -> str:
    """None stands for no file."""
    try:
        old, new = _lines(before, encoding), _lines(after, encoding)
    except NotText:
        return f"Binary file {name} differs\n"
    return (
        f"--- {'/dev/null' if before is None else 'a/' + (old_name or name)}\n"
        f"+++ {'/dev/null' if after is None else 'b/' + name}\n{hunks(old, new)}"
    )


def hunks(old: list[str], new: list[str]) -> str:
    parts = []
    for hunk in _Matcher(old, new).get_grouped_opcodes(CONTEXT):
        _, old_start, _, new_start, _ = hunk[0]
        _, _, old_end, _, new_end = hunk[-1]
        parts.append(f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@\n")
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag == "equal":
                parts += [" " + line for line in old[old_start:old_end]]
            else:
                parts += ["-" + line for line in old[old_start:old_end]]
                parts += ["+" + line for line in new[new_start:new_end]]
    no_newline = "\n\\ No newline at end of file\n"
    return "".join(part if part.endswith("\n") else part + no_newline for part in parts)


def _span(start: int, end: int) -> str:
    """An empty span is named by the line before it."""
    return f"{start + 1 if end > start else start},{end - start}"


def _lines(data: bytes | None, encoding: Encoding | None) -> list[str]:
    text = as_text(data, encoding) or ""
    return re.findall(r"[^\n]*\n|[^\n]+", text if "\n" in text else text.replace("\r", "\r\n"))


class _Matcher(SequenceMatcher[str]):
    """difflib is quadratic at worst, so it is given a window of lines at a time."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new, i, j = self._old, self._new, 0, 0
        blocks = []
        while i < len(old) and j < len(new):
            most = min(len(old) - i, len(new) - j)
            if size := next((at for at in range(most) if old[i + at] != new[j + at]), most):
                blocks.append(Match(i, j, size))
                i, j = i + size, j + size
                continue
            window = SequenceMatcher(None, old[i : i + _WINDOW], new[j : j + _WINDOW])
            *found, end = window.get_matching_blocks()
            blocks += [Match(i + a, j + b, size) for a, b, size in found[:-1]]
            resume = found[-1] if found else end
            i, j = i + resume.a, j + resume.b
        return [*blocks, Match(len(old), len(new), 0)]


def changed_ranges(diff: str) -> list[range]:
    """The line numbers that each hunk covers in the new file."""
    return [range(int(at), int(at) + int(size)) for at, size in _HUNK.findall(diff)]


def tally(diff: str) -> str:
    marks = [line[:1] for hunk in _HUNK_BODY.findall(diff) for line in hunk.split("\n")]
    return f"+{marks.count('+')} -{marks.count('-')}"


def as_text(data: bytes | None, encoding: Encoding | None = None) -> str | None:
    return None if data is None else scrub(decode(data, encoding).text)
