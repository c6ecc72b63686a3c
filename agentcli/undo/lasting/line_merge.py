"""Merges two changed versions of a text file."""

from __future__ import annotations

from agentcli.text import encoding_of, is_binary


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Line by line. None if both changed the same lines, or it is not text."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    if any(map(is_binary, (base, ours, theirs))):
        return None
    from merge3 import Merge3

    merge = Merge3(base.splitlines(True), ours.splitlines(True), theirs.splitlines(True))
    lines: list[bytes] = []
    for kind, *parts in merge.merge_groups():
        if kind == "conflict":
            return None
        lines += parts[0]
    result = b"".join(lines)
    return None if _mixes_encodings(result, ours, theirs) else result


def _mixes_encodings(result: bytes, *sides: bytes) -> bool:
    """As when one side was converted to UTF-8, and the other added a line in Latin-1."""
    in_utf8 = [each for each in sides if not each.isascii() and not encoding_of(each).guesses]
    return bool(in_utf8 and encoding_of(result).guesses)
