"""Gives the model a command's output without its noise, and saves the whole where it can look."""

from __future__ import annotations

import re
import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from agentcli.sandbox.capture import Capture
from agentcli.sandbox.output.excerpt import excerpt
from agentcli.sandbox.output.failures import fold_failures, with_relative_places
from agentcli.sandbox.output.folding import fold_copies, fold_repeats, fold_routine
from agentcli.sandbox.output.linker import fold_linker_errors
from agentcli.sandbox.sandbox import Sandbox
from agentcli.storage import digest
from agentcli.workspace.files import Cursor

_LEAST_WORTH_FOLDING = 250
"""Bytes saved. Below that, the note would eat much of the gain."""
_ROOM_FOR_THE_NOTE = 200
_MOST_SAVED = 20
_MOST_LINES_SIFTED = 300_000
"""More would take seconds, and hundreds of megabytes."""
# What these print was picked by the model, or is a file's own text.
_VIEWERS = {"cat", "nl", "grep", "egrep", "fgrep", "rg", "sed", "awk", "jq", "diff", "git"}
_MAY_SHOW_SOURCE = {*_VIEWERS, "head", "tail"}
_SAYS_LITTLE = re.compile(
    r"(?:do |then |else )?"
    r"(?:cd|pwd|ls|wc|mkdir|export|set|source|\.|sleep|true|echo|printf|for|done|fi|if \[+)(?:\s|$)"
    r"|[^|]* &?>(?!&)|$"
)
_QUOTED = re.compile(r"'[^'\n]*'|\"[^\"\n]*\"")
_SAVED_NAME = r"/out-[0-9a-f]{6}\.log"


@dataclass
class Shortener:
    sandbox: Sandbox
    _saved: deque[str] = field(default_factory=deque)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def shorten(
        self, command: str, capture: Capture, earlier: Callable[[], str], *, is_confined: bool
    ) -> str:
        """`earlier` gives what the model still has of other commands' output.

        `is_confined` says whether its next command would run in the sandbox.
        """
        whole = capture.whole()
        if whole is None:
            return capture.text
        if whole.count("\n") > _MOST_LINES_SIFTED:
            return f"{self._save(whole, is_confined=is_confined)}\n{capture.text}"
        room = capture.room - _ROOM_FOR_THE_NOTE
        text = fold_repeats(whole)
        if len(text.encode()) > capture.room:
            folded = self._folded(text, earlier)
        else:
            folded = self._folded_as_far_as_is_safe(command, text, earlier)
            if len(text) - len(folded) < _LEAST_WORTH_FOLDING:
                return text
        if len(folded.encode()) > room:
            folded = excerpt(folded, room)
        return f"{self._save(whole, is_confined=is_confined)}\n{folded}"

    def _folded(self, text: str, earlier: Callable[[], str]) -> str:
        text = with_relative_places(fold_routine(text), self.sandbox.workspace.top)
        return fold_copies(fold_failures(fold_linker_errors(text)), earlier())

    def _folded_as_far_as_is_safe(self, command: str, text: str, earlier: Callable[[], str]) -> str:
        """A wrong guess here loses nothing, since the whole is saved."""
        if len(text) < _LEAST_WORTH_FOLDING or re.search(_SAVED_NAME, command):
            return text
        parts = _parts_that_print(command)
        if all(_words(part) & _VIEWERS for part in parts):
            return text
        # Source code repeats itself too, and has to be seen as it is to be edited.
        sources = (re.sub(r"\|\s*(?:head|tail)\b", "", part) for part in parts)
        if any(_words(part) & _MAY_SHOW_SOURCE for part in sources):
            return fold_routine(text)
        return self._folded(text, earlier)

    def _save(self, whole: str, *, is_confined: bool) -> str:
        """Gives the note that says where."""
        if is_confined and self.sandbox.workspace.access.top_of("/tmp/out"):
            return "[Shortened. To see it all, redirect it to a file.]"  # /tmp is the user's own
        # Named by its content, so that a resumed conversation never finds another's by that name.
        data = whole.encode()
        name = f"out-{digest(data)[:6]}.log"
        path = f"{self.sandbox.surroundings.scratch}/tmp/{name}"
        try:
            self._write(path, data)
        except OSError as error:
            return f"[Shortened. The whole could not be saved: {error.strerror}.]"
        if is_confined and sys.platform != "darwin":
            path = f"/tmp/{name}"
        return f"[Shortened. bash can read it all in {path}]"

    def _write(self, path: str, data: bytes) -> None:
        """Commands can write in that folder too, so no link is followed."""
        with self._lock, Cursor() as cursor:
            if path in self._saved:
                self._saved.remove(path)
            self._saved.append(path)
            if len(self._saved) > _MOST_SAVED:
                cursor.remove_all(self._saved.popleft())
            cursor.remove_all(path)
            with cursor.create(path) as file:
                file.write(data)


def _parts_that_print(command: str) -> list[str]:
    """In quotes, a `;` ends nothing and a `>` redirects nothing."""
    bare = _QUOTED.sub(lambda quoted: re.sub(r"[;&>]", " ", quoted[0]), command)
    parts = (part.strip() for part in re.split(r"[;\n]|&&", bare))
    return [part for part in parts if _feeds_a_viewer(part) or not _SAYS_LITTLE.match(part)]


def _feeds_a_viewer(part: str) -> bool:
    """As in `ls | xargs cat` and `echo "$(cat a)"`."""
    return ("|" in part or "$(" in part) and bool(_words(part) & _MAY_SHOW_SOURCE)


def _words(command: str) -> set[str]:
    return set(re.findall(r"[\w./-]+", command))
