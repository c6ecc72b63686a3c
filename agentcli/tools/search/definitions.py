"""Finds the function or class that a line is in, by layout alone, so that it suits most languages.

A wrong answer only shows the model more or fewer lines, each with its number.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

Lines = Mapping[int, str]
"""Some of a file's lines, by number."""

_MODIFIERS = (
    r"export|default|declare|pub(?:\(\w+\))?|public|private|protected|internal|static|abstract"
    r"|final|async|const|unsafe|extern|inline|override|open|data|local|typedef|type \w+"
)
_BY_KEYWORD = re.compile(
    rf"(?:(?:{_MODIFIERS}) )*(?:(?:def|class|function|fn|func|fun|sub|interface|impl|trait)[ *(<]"
    r"|(?:struct|enum|union)(?: \w+)?(?: ?[{:<].*)?$)"  # not a variable of such a type
)
_GROUP = re.compile(r"[\w() ]*\b(?:class|impl|trait|interface|describe|suite)\b")
_SIGNATURE = re.compile(
    r"(?!(?:if|else|for|foreach|while|do|switch|case|catch|try|match|return|await|new)\b)"
    r"(?:[\w~][\w:<>*&~\[\], ]*\("  # a method, or a function of C
    r"|[\w. ]+(?::[^=]*)? ?[=:] (?:async )?(?:function\b|[(<]|\w+ =>))"  # a function as a value
)
_OPENS_A_BODY = re.compile(r"(?:\)[^(){};=]*|=> )\{$")
_ABOUT_THE_NEXT = ("@", "#[", "# ", "//", "/*", "* ", "*/")
_LONGEST_SIGNATURE = 20
_LONGEST_PREFACE = 40


def starting_at(lines: Lines, number: int) -> range | None:
    """The definition whose head is this line, with the comments and decorators above it."""
    head = lines[number].strip()
    is_named = bool(_BY_KEYWORD.match(head))
    if not (is_named or _SIGNATURE.match(head)):
        return None
    opening = _opening_brace(lines, number)
    if opening:
        last = _closing_brace(lines, opening, _depth(lines[number]))
    elif is_named:
        last = _end_of_indented(lines, number)
    else:
        return None
    return range(_start_of_preface(lines, number), last + 1) if last and last > number else None


def around(lines: Lines, number: int, longest: int) -> range | None:
    """The outermost function that holds this line and is no longer, or else such a class."""
    chosen, deepest = None, _depth(lines[number])
    for head in range(number, number - longest, -1):
        if not lines.get(head, "").strip() or _depth(lines[head]) > deepest:
            continue
        found = starting_at(lines, head)
        if found and number in found:
            if len(found) > longest or (chosen and _GROUP.match(lines[head])):
                break
            chosen, deepest = found, _depth(lines[head]) - 1
    return chosen


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _opening_brace(lines: Lines, head: int) -> int | None:
    is_named = bool(_BY_KEYWORD.match(lines[head].strip()))
    for number in range(head, head + _LONGEST_SIGNATURE):
        line = lines.get(number, "").strip()
        is_level = _depth(lines.get(number, "")) <= _depth(lines[head])
        if is_level and (line == "{" or _OPENS_A_BODY.search(line)):
            return number if number == head or line[0] in "{)>]" else None
        if line.endswith("{") and (is_named or _OPENS_A_BODY.search(line)):
            return number if number == head or lines[number - 1].endswith((",", "(")) else None
        if not line or line.endswith((";", ":", "}", "{")):
            return None
    return None


def _closing_brace(lines: Lines, opening: int, depth: int) -> int | None:
    number = opening + 1
    while number in lines:
        if _depth(lines[number]) <= depth and lines[number].lstrip().startswith("}"):
            return number
        number += 1
    return None


def _end_of_indented(lines: Lines, head: int) -> int:
    last, number, depth = head, head + 1, _depth(lines[head])
    while number in lines:
        line = lines[number].strip()
        if line and _depth(lines[number]) <= depth and line[0] not in ")]":
            return number if line == "end" else last
        last = number if line else last
        number += 1
    return last


def _start_of_preface(lines: Lines, head: int) -> int:
    first = head
    while head - first < _LONGEST_PREFACE:
        if not f"{lines.get(first - 1, '').strip()} ".startswith(_ABOUT_THE_NEXT):
            break
        first -= 1
    return first
