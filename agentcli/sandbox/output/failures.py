"""Shortens the stacks and quoted source in reports of failures. Names and messages all stay."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

_FAILURES_IN_FULL = 2
_PYTEST_HEADING = re.compile(r"_{3,} [^_].* _{3,}$|_ [^_ ].* _$")
_HEADING = re.compile(
    rf"{_PYTEST_HEADING.pattern}|(?:FAIL|ERROR): \w+ \(|\s*● |\s*not ok \d|\s*FAIL .* > |  \d+\) "
)
_END_OF_PYTEST_SOURCE = re.compile(r"={3,} |-{3,} Captured ")
_SOURCE_BEFORE_THE_FAULT = 8
_FRAME = re.compile(
    r"\s+(?:at|❯) .*(?::\d+|<anonymous>)\)?$"  # JavaScript, Java
    r"|\s+(?:async )?(?:new )?[\w.<>#]+(?: \[as \w+\])? \(\S+:\d+:\d+\)$"  # in TAP
)
_NOT_THE_PROJECTS = re.compile(r"node_modules/|node:|<anonymous>\)|\bat (?:java|jdk|org\.junit)\.")
_NUMBERED_SOURCE = re.compile(r"\s*(?:> +)?\d+ ?\|")
_IN_A_GUTTER = re.compile(r"\s*(?:> +)?(?:\d+ ?)?\|")
_POINTER = re.compile(r"\s*\|[ ~^]*$")
_BEFORE_A_PLACE = (
    r"",  # compilers, pytest
    r"(?:In file included| ++)(?: ?from| ?-->) ",  # gcc, rustc
    r'[ |]*+File "',  # Python
    r" ++(?:at |location: '|❯ (?:[\w.<>]++ )?|[\w.<>#\[\] ]++\()",  # JavaScript
)


def fold_failures(text: str) -> str:
    """The first few keep the source around the fault, and the rest only its line."""
    lines: list[str] = []
    for number, report in enumerate(_reports(text.split("\n"))):
        is_brief = number > _FAILURES_IN_FULL
        if _PYTEST_HEADING.match(report[0]):
            report = _with_less_pytest_source(report, 0 if is_brief else _SOURCE_BEFORE_THE_FAULT)
        elif is_brief:
            report = _with_only_the_faulty_line(report)
        lines += _with_shorter_stacks(report, is_brief=is_brief)
    return "\n".join(lines)


def with_relative_places(text: str, top: str) -> str:
    """Only where tools name a place: elsewhere the whole path may be what a test is about."""
    before, after = "|".join(_BEFORE_A_PLACE), r'[\w./@+-]+(?::\d|", line \d|\(\d+,\d+\))'
    return re.sub(rf"(?m)^({before}){re.escape(top)}(?={after})", r"\1", text)


def _reports(lines: list[str]) -> Iterator[list[str]]:
    """What comes before the first failure, and then each with all that follows it."""
    starts = [at for at, line in enumerate(lines) if at and _HEADING.match(line, 0, 500)]
    for start, end in zip([0, *starts], [*starts, len(lines)], strict=True):
        yield lines[start:end]


def _with_less_pytest_source(report: list[str], most: int) -> list[str]:
    """pytest quotes each function of a stack from its start, down to a line marked with `>`."""
    if not any(line.startswith("E ") for line in report):
        return report  # a message with no stack
    kept: list[str] = []
    source: list[str] = []
    for at, line in enumerate(report):
        if _END_OF_PYTEST_SOURCE.match(line):
            return kept + source + report[at:]
        if line.startswith("    "):
            source.append(line)
        elif line.strip():
            kept += source[max(len(source) - most, 0) :] if line.startswith("> ") else source
            kept.append("_ _ _" if line.startswith("_ _ _") else line)
            source = []
    return kept + source


def _with_only_the_faulty_line(report: list[str]) -> list[str]:
    """Numbered lines are source only if one is pointed at. A value may hold a table, too."""
    kept: list[str] = []
    for _, group in groupby(report, lambda line: bool(_IN_A_GUTTER.match(line))):
        run = list(group)
        faulty = {line for line, following in pairwise(run) if _is_pointed_at(line, following)}
        if faulty:
            run = [line for line in run if line in faulty or _is_a_label(line)]
        kept += run
    return kept


def _is_pointed_at(line: str, following: str) -> bool:
    is_source = bool(_NUMBERED_SOURCE.match(line))
    return is_source and "^" in following and not _NUMBERED_SOURCE.match(following)


def _is_a_label(line: str) -> bool:
    return not _NUMBERED_SOURCE.match(line) and not _POINTER.match(line)


def _with_shorter_stacks(report: list[str], *, is_brief: bool) -> Iterator[str]:
    for is_stack, group in groupby(report, lambda line: len(line) < 500 and _is_frame(line)):
        run = list(group)
        if not is_stack:
            yield from run
            continue
        kept = [line for line in run if not _NOT_THE_PROJECTS.search(line)]
        if is_brief:
            kept[1:-1] = []
        if _NOT_THE_PROJECTS.search(run[0]):
            kept.insert(0, run[0])
        if len(run) - len(kept) < 2:
            yield from run
        else:
            yield from (*kept, f"[and {len(run) - len(kept)} other frames]")


def _is_frame(line: str) -> bool:
    return bool(_FRAME.match(line))
