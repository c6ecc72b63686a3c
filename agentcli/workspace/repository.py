"""What we need from git's own files. Git is not run: a repository's config can make it run code."""

from __future__ import annotations

import hashlib
import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agentcli.storage import read_regular, resolved
from agentcli.workspace import ignore

_LARGEST_INDEX = 1 << 29
_ASSUME_UNCHANGED, _EXTENDED = 0x80, 0x40


def _read(path: Path, limit: int = 1 << 20) -> bytes:
    try:
        return read_regular(path, limit, follow=True)
    except OSError:
        return b""


def _pointed_to(file: Path) -> Path | None:
    target = os.fsdecode(_read(file)).removeprefix("gitdir:").strip()
    real = target and "\0" not in target and resolved(file.parent / target)
    return Path(real) if real else None


def _setting(name: str, *more: Path) -> str | None:
    values = (
        found[1]
        for file in (_personal_folder() / "config", Path.home() / ".gitconfig", *more)
        for found in re.finditer(rf'(?im)^\s*{name}\s*=\s*"?([^"\r\n]+)', os.fsdecode(_read(file)))
    )
    return next((each.strip() for each in reversed(list(values))), None)


def _personal_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"


def _excludes_file(*more: Path) -> str:
    return os.path.expanduser(_setting("excludesfile", *more) or _personal_folder() / "ignore")


def personal_settings() -> dict[str, bytes]:
    """Files for a private home, with just those settings that decide what `git status` shows."""
    given = {name: value for name in ("autocrlf", "eol") if (value := _setting(name))}
    lines = "".join(f"{k} = {v}\n" for k, v in (given | {"excludesFile": "~/.gitignore"}).items())
    return {
        ".gitconfig": os.fsencode(f"[core]\n{lines}"),
        ".gitignore": _read(Path(_excludes_file())),
    }


@dataclass(eq=False)
class Repository:
    top: Path
    git_folder: Path
    common_folder: Path
    """Holds the objects and refs, which worktrees share."""
    _index: tuple[tuple[int, ...], list[str]] = field(default=((), []))

    @classmethod
    def at(cls, top: Path) -> Repository | None:
        """A `.git` file may point anywhere, so its target counts only if it points back."""
        marker = top / ".git"
        if marker.is_dir() and not marker.is_symlink():
            return cls(top, marker, marker)
        folder = _pointed_to(marker)
        if not folder or not (folder / "HEAD").is_file():
            return None
        if _pointed_to(folder / "gitdir") == marker and folder.parent.name == "worktrees":
            common = folder.parent.parent
            return cls(top, folder, common) if (common / "objects").is_dir() else None
        worktree = re.search(rb"(?m)^\s*worktree\s*=\s*(.+)$", _read(folder / "config"))
        is_submodule = worktree and resolved(folder / os.fsdecode(worktree[1])) == str(top)
        return cls(top, folder, folder) if is_submodule and (folder / "objects").is_dir() else None

    @classmethod
    def around(cls, folder: Path) -> Repository | None:
        tops = (each for each in (folder, *folder.parents) if os.path.lexists(each / ".git"))
        top = next(tops, None)
        return cls.at(top) if top else None

    def excludes(self) -> ignore.Chain:
        """The rules that rank below every `.gitignore`."""
        personal = str(self.top / _excludes_file(self.common_folder / "config"))
        chain: ignore.Chain = ()
        for path in (personal, str(self.common_folder / "info/exclude")):
            chain = ignore.extend(chain, os.path.join(self.top, ""), ignore.load(path, follow=True))
        return chain

    def index_stamp(self) -> tuple[int, ...]:
        try:
            status = (self.git_folder / "index").stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def tracks(self, path: str) -> bool:
        """`path` is absolute. If it ends in a slash: whether anything below it is tracked."""
        if (stamp := self.index_stamp()) != self._index[0]:
            names = b"\0".join(name for name, _ in _entries(*self._read_index()))
            self._index = stamp, sorted(os.fsdecode(names).split("\0"))
        tracked, wanted = self._index[1], path[len(os.path.join(self.top, "")) :]
        at = bisect_left(tracked, wanted)
        found = tracked[at] if at < len(tracked) else ""
        return found.startswith(wanted) if wanted.endswith("/") else found == wanted

    def _read_index(self) -> tuple[bytes, int]:
        hash_size = 32 if b"sha256" in _read(self.common_folder / "config") else 20
        return _read(self.git_folder / "index", _LARGEST_INDEX), hash_size

    def index_assuming_unchanged(self, paths: Sequence[str]) -> bytes:
        """A copy of the index with which git does not look at these files and folders."""
        index, hash_size = self._read_index()
        names = {os.fsencode(path[len(os.path.join(self.top, "")) :]) for path in paths}
        folders = tuple(name for name in names if name.endswith(b"/"))
        copy = bytearray(index[:-hash_size])
        for name, flags in _entries(index, hash_size):
            if name in names or name.startswith(folders):
                copy[flags] |= _ASSUME_UNCHANGED
        return bytes(copy) + hashlib.new("sha1" if hash_size == 20 else "sha256", copy).digest()


def _entries(index: bytes, hash_size: int) -> Iterator[tuple[bytes, int]]:
    """Each name and where its flags are, in versions 2 to 4 of gitformat-index(5)."""
    is_compressed, at, name = index[7:8] == b"\4", 12, b""
    with suppress(IndexError, ValueError):  # a damaged index gives what precedes the damage
        for _ in range(int.from_bytes(index[8:12])):
            flags = at + 40 + hash_size
            start = flags + (4 if index[flags] & _EXTENDED else 2)
            if is_compressed:
                drop, more = -1, True
                while more:
                    drop, more = (drop + 1) << 7 | index[start] & 0x7F, index[start] > 0x7F
                    start += 1
                at = index.index(0, start) + 1
                name = name[: len(name) - drop] + index[start : at - 1]
            else:
                end = index.index(0, start)
                name, at = index[start:end], at + (end - at + 8) // 8 * 8
            yield name, flags
