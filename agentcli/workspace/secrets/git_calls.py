"""Finds the calls of git in a command, by its words. It is no shell, and can be wrong both ways."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_JOINED_LINE = r"\\\n"
_JOINED_STREAMS = r"(?:(?<=\s)[0-9])?>&[0-9]"
_LONG_MESSAGE = r"""m "\$\(cat <<'(\w+)'\n(?s:.{0,10000}?)\n\1\n\)\""""
_ESCAPED = r"\\."
_QUOTED = rf""""(?>(?:{_ESCAPED}|[^"\n])*)"|'[^'\n]*+'"""
"""On one line, or an apostrophe in a here-document would swallow the calls after it."""
_SUBSTITUTION = r"\$\([^()]*+\)"
_COMMENT_OR_SEPARATOR = r"#.*|[;&|()`\n]"
_WORD = rf"(?>(?:{_ESCAPED}|{_QUOTED}|{_SUBSTITUTION}|[^\s;&|()`<>])+)"
_TOKEN = rf"{_COMMENT_OR_SEPARATOR}|(?P<word>{_WORD})"
_SUBSTITUTED_CALL = r"(?:\$\(|`)(git [^()`]*)"
_TAKES_TEXT = ("commit", "tag", "grep", "log")
"""A message or a pattern, which may only mention a call."""
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")


class GitCall(NamedTuple):
    verb: str
    arguments: list[str]


def git_calls_in(command: str) -> Iterator[GitCall]:
    plain = re.sub(f"{_JOINED_LINE}|{_JOINED_STREAMS}|{_LONG_MESSAGE}", "", command)
    for words in _parts_of(plain.replace("\t", " ")):
        call = _call_of([_unquoted(word) for word in words[1:]]) if _is_git(words[0]) else None
        if call:
            yield call
        for word in (each for each in words if "git " in each):
            if call and call.verb in _TAKES_TEXT:
                yield from git_calls_in(";".join(re.findall(_SUBSTITUTED_CALL, word)))
            elif (inner := _unquoted(word).replace("$(", " (")) != word:  # as after `sh -c`
                yield from git_calls_in(inner)


def _parts_of(command: str) -> list[list[str]]:
    """The words of each simple command. A `git` begins a new part, as it does after `xargs`."""
    parts: list[list[str]] = [[]]
    previous = ""
    for token in re.finditer(_TOKEN, command):
        word = token["word"] or ""
        if not word or (_is_git(word) and previous not in _OPTIONS_WITH_A_VALUE):
            parts.append([])
        if word:
            parts[-1].append(word)
        previous = word
    return [part for part in parts if part]


def _is_git(word: str) -> bool:
    return _unquoted(word).rpartition("/")[2] == "git"


def _unquoted(word: str) -> str:
    return re.sub("[\"']", "", word)


def _call_of(words: list[str]) -> GitCall | None:
    """From those after `git`."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in _OPTIONS_WITH_A_VALUE else 1
    return GitCall(words[at], words[at + 1 :]) if at < len(words) else None
