"""Finds the text that an edit quotes, or says why it is not there."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby

ENDING = re.compile(r"\r\n|\r|\n")
Span = tuple[int, int]
_ANY_ENDING = r"(?:\r\n|\r(?!\n)|\n)"
_LINE_START = r"(?:(?<=\n)|(?<=\r)(?!\n))"
# Within each group, a model cannot be relied on to tell one character from another.
_LOOK_ALIKES = ("'‘’‚‛", '"“”„‟', " \u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", "-‐‑‒–—−")
_PATTERN_FOR = {each: f"[{re.escape(group)}]" for group in _LOOK_ALIKES for each in group}
_LINE_NUMBER = re.compile(r"(?m)^ *\d+(?:[|\t→]|: ?)")
_TWO_LETTERS = re.compile(r"\w\w")
_LONGEST_NEAREST_BLOCK, _LONGEST_SHOWN_LINE = 30, 300


def find(text: str, old: str) -> list[Span]:
    """Any line ending matches any other. Failing that, so do look-alikes and trailing space."""
    lines = ENDING.split(old)
    spans = [found.span() for found in re.finditer(_exact_pattern(lines), text)]
    if spans or not old.strip():
        return spans
    return [found.span() for found in re.finditer(_loose_pattern(lines), text)]


def find_at_line_starts(text: str, old: str, start: int) -> Iterator[Span]:
    """In order, whether exact or not: an exact match further on must not win over a nearer one."""
    lines = ENDING.split(old)
    pattern = re.compile(f"{_LINE_START}(?:{_exact_pattern(lines)}|{_loose_pattern(lines)})")
    return (found.span() for found in pattern.finditer(text, start))


def line_number(text: str, position: int) -> int:
    """As a read counts: a lone CR ends a line only in a file that has no other ending."""
    return text.count("\n" if "\n" in text else "\r", 0, position) + 1


def is_within_a_word(text: str, position: int) -> bool:
    return position > 0 and bool(_TWO_LETTERS.match(text, position - 1))


def _exact_pattern(lines: list[str]) -> str:
    return _ANY_ENDING.join(map(re.escape, lines))


def _loose_pattern(lines: list[str]) -> str:
    bare = [line.rstrip(" \t") for line in lines]
    patterns = map(_with_look_alikes, bare)
    # The look-behind keeps a long run of spaces from being scanned again at each of them.
    pattern = rf"(?<![ \t])[ \t]*+{_ANY_ENDING}".join(patterns)
    ends_in_space = bare[-1] and bare[-1] != lines[-1]
    return pattern + r"[ \t]*+(?=[\r\n]|\Z)" if ends_in_space else pattern


def _with_look_alikes(line: str) -> str:
    """A class is slow to compile, so an indentation gets only one."""
    runs = ((_PATTERN_FOR.get(c) or re.escape(c), len(list(run))) for c, run in groupby(line))
    return "".join(f"{each}{{{times}}}" if times > 1 else each for each, times in runs)


def has_line_numbers(quoted: str, text: str) -> bool:
    """`2: two` may as well be an entry of a map, so it has to be the file's line 2."""
    if first := re.match(r" *(\d{1,9}): ?(.*)", quoted):
        line = ENDING.split(text)[max(int(first[1]) - 1, 0) :][:1]
        if line != [first[2].rstrip("\r")]:
            return False
    return all(_LINE_NUMBER.match(line) for line in quoted.removesuffix("\n").split("\n"))


def without_line_numbers(quoted: str) -> str:
    return _LINE_NUMBER.sub("", quoted)


def why_not_found(text: str, old: str) -> str:
    lines, wanted = ENDING.split(text), ENDING.split(old.strip("\r\n"))
    start = _start_of_nearest_block(lines, wanted)
    if start is None:
        return "Nothing like it is in the file; read the file again."
    block = lines[start : start + len(wanted)]
    shown = "\n".join(
        f"{number}|{line[:_LONGEST_SHOWN_LINE]}".replace("\t", "→")
        for number, line in enumerate(block[:_LONGEST_NEAREST_BLOCK], start + 1)
    )
    difference = _first_difference(block, wanted, start + 1)
    return f"{difference}The nearest text, with each tab shown as →:\n{shown}"


def _start_of_nearest_block(lines: list[str], wanted: list[str]) -> int | None:
    offsets = {line.strip(): at for at, line in enumerate(wanted) if line.strip()}
    votes = Counter(
        at - offsets[line.strip()] for at, line in enumerate(lines) if line.strip() in offsets
    )
    if votes:
        return max(votes.most_common(1)[0][0], 0)
    anchor = max(wanted, key=len)
    matcher = SequenceMatcher(b=anchor.strip()[:200])

    def likeness(at: int, *, exact: bool = False) -> float:
        matcher.set_seq1(lines[at].strip()[:200])
        return matcher.ratio() if exact else matcher.quick_ratio()

    likely = sorted(range(min(len(lines), 50_000)), key=likeness)[-20:]
    best = max(likely, key=lambda at: likeness(at, exact=True))
    return max(best - wanted.index(anchor), 0) if likeness(best, exact=True) >= 0.4 else None


def _first_difference(block: list[str], wanted: list[str], first: int) -> str:
    """Names the characters, since the two texts may look the same."""
    for number, (line, quoted) in enumerate(zip(block, wanted, strict=False), first):
        is_part = (number == first and quoted in line) or line.startswith(quoted)
        if is_part or len(line) > _LONGEST_SHOWN_LINE:
            continue
        if number == first:  # a quote may start in mid-line
            starts = (line.find(quoted[:size]) for size in (3, 2, 1))
            line = line[next((at for at in starts if at >= 0), 0) :]
        shorter = min(len(line), len(quoted))
        at = next((at for at in range(shorter) if line[at] != quoted[at]), shorter)
        has, quotes = _named(line[at : at + 2]), _named(quoted[at : at + 2])
        return f"Line {number} has {has} where `old` has {quotes}. "
    return ""


def _named(text: str) -> str:
    """Its first character, with a combining accent if one follows."""
    if not text:
        return "its end"
    shown = text if unicodedata.combining(text[-1]) else text[0]
    return " + ".join(
        repr(each) if each.isascii() else f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip()
        for each in shown
    )
