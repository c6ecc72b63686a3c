"""A change to one path in a git folder, and what may become of it."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, Literal

from agentcli.workspace.git.files import LARGE


@dataclass(frozen=True)
class Version:
    """A path as it really is (old), or as a command left it (new)."""

    kind: Literal["absent", "file", "link", "folder"]
    open: Callable[[], BinaryIO]
    """Called only for a file."""
    open_other: Callable[[str], BinaryIO | None]
    """Another file on the same side, named as the path itself is; None if it is no regular file.

    A split index needs its shared part, and a pack's index its pack. On the new side it is
    enough to find the files that the command wrote.
    """
    names_in: Callable[[str], list[str]] = lambda folder: []
    """Those in a folder, which is named likewise. Only the old side needs them."""

    def read(self) -> bytes:
        """Not for objects, which can be of any size."""
        return _whole(self.open())

    def read_other(self, name: str) -> bytes | None:
        return _whole(file) if (file := self.open_other(name)) else None

    def content(self) -> bytes:
        return self.read() if self.kind == "file" else b""


def _whole(file: BinaryIO) -> bytes:
    with file:
        if file.seek(0, os.SEEK_END) > LARGE:
            raise OSError(errno.EFBIG, "A file in the git folder is too large to be checked")
        file.seek(0)
        return file.read()


@dataclass(frozen=True)
class Land:
    """A deleted folder goes only if it is empty once each path in it has had its own ruling."""


@dataclass(frozen=True)
class Skip:
    """Does not land, and nobody would miss it."""


@dataclass(frozen=True)
class Refuse:
    """Does not land, and is named to the user."""

    reason: str


@dataclass(frozen=True)
class Rewrite:
    """These bytes land instead. A reason says what was left out, and is for the user."""

    data: bytes
    reason: str = ""


Ruling = Land | Skip | Refuse | Rewrite
