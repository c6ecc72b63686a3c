"""Files in gitignore syntax: pathspec reads each pattern, and RE2 matches them all in one pass."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from agentcli.storage import LARGEST_SETTINGS_FILE, folders_on, read_regular, read_settings_file
from agentcli.text import plain_text
from agentcli.workspace.files import parent_of
from agentcli.workspace.secrets.names import fold

_FOLDER = "(?P<ps_d>/)"
_ANY_NAME = "\0" * 256
"""No file can have it, so only a pattern for every name matches it."""


class Patterns:
    def __init__(self, lines: Iterable[str]) -> None:
        import re2

        options = re2.Options()
        options.encoding, options.dot_nl = options.Encoding.LATIN1, True
        options.log_errors, options.max_mem = False, 1 << 27
        self._patterns = re2.Set.SearchSet(options)
        self._verdicts: list[bool] = []
        for line in lines:
            try:
                if translated := _translate(line):
                    self._patterns.Add(translated[0].encode())
                    self._verdicts.append(translated[1])
            except (ValueError, re2.error):
                continue  # git, too, takes a malformed pattern to match nothing
        self._patterns.Compile()

    def verdict(self, path: str) -> bool | None:
        """True if listed, False if a `!` line takes it back. A folder's path ends in a slash."""
        found = self._patterns.Match(os.fsencode(path))
        return self._verdicts[max(found)] if found else None


def _translate(line: str) -> tuple[str, bool] | None:
    """pathspec's patterns match what is inside a folder too. Git judges each entry by itself."""
    if not line or line.startswith("#"):  # all that `git init` writes, and pathspec is slow to load
        return None
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    regex, listed = GitIgnoreSpecPattern.pattern_to_regex(line)
    if regex is None or listed is None:
        return None
    regex = regex.replace(f"(?:{_FOLDER}|$)", "/?$")
    only_below = line.rstrip().endswith("/**/") and regex != _FOLDER
    regex = regex.replace(_FOLDER, "/.+/$" if only_below else "/$")
    return regex + "." if regex.endswith("/") else regex, listed


class AbsolutePatterns:
    """Patterns over absolute paths. They cover all that lies in a folder, and `!` lifts nothing."""

    def __init__(self, lines: Iterable[str]) -> None:
        lines = [line for line in lines if not line.startswith("!")]
        self._lines = [*lines, *map(_with_links_resolved, lines)]
        self._covers_folder = lru_cache(maxsize=16_384)(self._is_folder_covered)

    @cached_property
    def _patterns(self) -> Patterns:
        """Its libraries are slow to load, and the REPL's first screen needs no verdict."""
        return Patterns(map(fold, self._lines))

    def covers(self, path: str) -> bool:
        if path.endswith("/"):
            return self._covers_folder(path)
        return self._lists(path) or self._covers_folder(parent_of(path))

    def _is_folder_covered(self, folder: str) -> bool:
        """A pattern that lists whatever it may hold, such as `private/**`, covers it too."""
        steps = ["/", *(each + "/" for each in folders_on(folder, "/"))]
        return any(self._lists(step) or self._lists(step + _ANY_NAME) for step in steps)

    def _lists(self, path: str) -> bool:
        return bool(self._patterns.verdict(fold(path[1:])))


def escape(path: str) -> str:
    """The pattern that matches just this text."""
    return re.sub(r"[*?[\\]", r"\\\g<0>", path)


def _with_links_resolved(pattern: str) -> str:
    """Verdicts are given on real paths, and a pattern's folders may be links."""
    if not (plain := re.match(r"(/[^/*?[\\]+)+(?=/)", pattern)):
        return pattern
    return escape(os.path.realpath(plain[0]).rstrip("/")) + pattern[plain.end() :]


def load(path: str, *, follow: bool = False) -> Patterns | None:
    """The same object for as long as the file stays the same, so that it can key a cache."""
    try:
        data = read_regular(path, LARGEST_SETTINGS_FILE, follow=follow)
    except OSError:
        return None
    return _parse(data) if data else None


class Hiding(NamedTuple):
    """An `.agentignore`. It matches folded paths, since a Mac opens a file by any spelling."""

    everywhere: Patterns
    for_git: Patterns | None


def load_hiding(path: str) -> Hiding | None:
    """An `.agentignore` that cannot be read would hide nothing, so that is an error."""
    return _parse_hiding(read_settings_file(Path(path))) if os.path.isfile(path) else None


@lru_cache(maxsize=4096)
def _parse_hiding(text: str) -> Hiding:
    # To git, `./data` matches nothing. Here that would show what the user meant to hide.
    lines = re.sub(r"(?m)^(!?)\./", r"\1/", fold(text)).split("\n")
    for_git = [line for line in lines if ".git/" in line + "/"]
    return Hiding(Patterns(lines), Patterns(for_git) if for_git else None)


@lru_cache(maxsize=4096)
def _parse(data: bytes) -> Patterns:
    text = plain_text(data.replace(b"\0", b"") if data[:1].isascii() else data)
    return Patterns(text.split("\n"))


Chain = tuple[tuple[int, Patterns], ...]
"""Outermost first. Each number is the length of the absolute path that the rules start from."""


def extend(chain: Chain, folder: str, rules: Patterns | None) -> Chain:
    return (*chain, (len(folder), rules)) if rules else chain


def lists(chain: Chain, path: str) -> bool:
    for start, rules in reversed(chain):
        if (verdict := rules.verdict(path[start:])) is not None:
            return verdict
    return False


def any_lists(chain: Chain, path: str) -> bool:
    """Unlike in `lists`, a `!` line takes back only what its own file has listed."""
    return any(rules.verdict(path[start:]) for start, rules in chain)
