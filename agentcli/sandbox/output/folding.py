"""Replaces a run of lines that say little with one line that counts them."""

from __future__ import annotations

import re
from itertools import groupby, pairwise

_SHORTEST_RUN = 4
_LONGEST_ROUTINE_LINE = 500
_LEAST_SAVED_BY_REPEATS = 200
# Each form is exact and starts at the line's start, so that no warning or failure can match.
_PASSED = (
    r"(?:\S+ )?[.sx]+ *\[ *\d+%\]$",  # pytest
    r"\S+::.* PASSED(?: +\[ *\d+%\])?$",
    r"test.* \.\.\. ok$",  # unittest, cargo
    r"(?:=== (?:RUN|PAUSE|CONT)|--- PASS:) ",  # go
    r"ok \d+(?: (?!.*# (?:SKIP|TODO))|$)",  # TAP
    r"# Subtest: |(?:---|\.\.\.|1\.\.\d+|duration_ms: [\d.]+|type: '(?:test|suite)')$",
    r"(?:[✓✔√▶]|PASS:?|\[(?:pass|PASS)\]) ",  # jest, vitest, mocha, node, automake
    r"Start +\d+: \S+$|\d+/\d+ Test +#\d+: \S+ \.* +Passed ",  # ctest
    r"\S+:\d+:\w+:PASS$",  # Unity
    r"\[ (?:RUN     |      OK) \] ",  # GoogleTest
)
_PROGRESS = (
    r"\[ *\d+(?:%|/\d+)\] (?:Building|Built target|Linking|Compiling|Generating) ",  # cmake, ninja
    r"-- (?:Detecting|Check for working|Looking for|Performing Test) |-- \w+ing done",
    r"-- The \w+ compiler identification is |-- Build files have been written to: ",
    r"Internal ctest changing into directory: |Test project /|Consolidate compiler generated ",
    r"g?make(?:\[\d+\])?: (?:Entering|Leaving) directory ",
    r"(?:CC|CXX|AR|LD|CCLD)(?: \[M\])? {2,}\S+$",
    r"(?:Compiling|Checking|Downloading|Downloaded|Fresh) \S+ v\d",  # cargo
    r"go: downloading ",
    r"(?:Collecting|Downloading|Using cached|Requirement already satisfied:) \S+",  # pip
    r"Progress: resolved \d",  # pnpm
    r"(?:Downloading|Downloaded) from \S+: http",  # maven
)
_ROUTINE = "|".join((*_PASSED, *_PROGRESS))
_TOTALS = re.compile(r"\b\d+ (?:tests? )?(?:passed|failed|passing|failing)\b")
_COPY = re.compile(r"\[[\d,]+ more lines, as ")


def fold_repeats(text: str) -> str:
    """Nothing is lost: the line stays once, with its count."""
    lines: list[str] = []
    for line, run in groupby(text.split("\n")):
        more = sum(1 for _ in run) - 1
        if more + 1 >= _SHORTEST_RUN and more * (len(line) + 1) >= _LEAST_SAVED_BY_REPEATS:
            lines += [line, f"[The line above is repeated {more:,} more times.]"]
        else:
            lines += [line] * (more + 1)
    return "\n".join(lines)


def fold_routine(text: str) -> str:
    """Folds passing tests and build progress. A run's last line stays, to say what came next."""
    pattern = re.compile(_ROUTINE)

    def is_routine(line: str) -> bool:
        return len(line) <= _LONGEST_ROUTINE_LINE and bool(pattern.match(line.strip()))

    lines: list[str] = []
    for says_little, group in groupby(text.split("\n"), is_routine):
        run = list(group)
        if says_little and len(run) >= _SHORTEST_RUN:
            lines += [f"[{len(run) - 1:,} lines of passes or progress]", run[-1]]
        else:
            lines += run
    return "\n".join(lines)


def fold_copies(text: str, earlier: str = "") -> str:
    """Folds what was printed before, such as the same stack under each failing test.

    A copy's first line stays, and the rest is what followed that line where it first appeared
    here, or else where it last appeared in the `earlier` results.
    """
    lines, before, shown = text.split("\n"), earlier.split("\n"), []
    in_earlier = {
        line: at for at, (line, then) in enumerate(pairwise(before)) if not _COPY.match(then)
    }
    first_seen: dict[str, int] = {}
    at = 0
    while at < len(lines):
        shown.append(line := lines[at])
        original = first_seen.setdefault(line, at)
        copy, where = [], ""
        if line.strip():
            copy, where = _same_after(lines, original, at, lines, at), "the first time"
            if line in in_earlier:
                old = _same_after(before, in_earlier[line], len(before), lines, at)
                copy, where = (
                    (old, "in an earlier result") if len(old) > len(copy) else (copy, where)
                )
        if len(copy) + 1 >= _SHORTEST_RUN and sum(map(len, copy)) >= _LEAST_SAVED_BY_REPEATS:
            shown.append(f"[{len(copy):,} more lines, as {where}]")
        else:
            shown += copy
        at += 1 + len(copy)
    return "\n".join(shown)


def _same_after(old: list[str], start: int, end: int, lines: list[str], at: int) -> list[str]:
    """The lines after `at` that are the same as the old ones between `start` and `end`.

    They stop at a test run's totals, which the model should not have to look up.
    """
    length, longest = 0, min(end - start, len(lines) - at) - 1
    while length < longest and old[start + 1 + length] == (line := lines[at + 1 + length]):
        if _TOTALS.search(line):
            break
        length += 1
    return lines[at + 1 : at + 1 + length]
