"""Paths, and how our own files and the user's settings are opened and replaced."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import stat
import struct
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from agentcli.errors import UsageError, explain
from agentcli.text import NotText, listed, plain_text

LARGEST_SETTINGS_FILE = 1_000_000
_AT_FDCWD, _STATX_BTIME, _BTIME_OFFSET = -100, 0x800, 80


def make_private(folder: Path) -> Path:
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
    return folder


def private_file(path: Path) -> Path:
    """Makes it, empty, unless it exists."""
    make_private(path.parent)
    path.touch(0o600)
    return path


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def folders_on(path: str, top: str) -> Iterator[str]:
    """Those between `top`, which ends in a slash, and the path's last slash, outermost first."""
    end = len(top)
    while (end := path.find("/", end + 1)) != -1:
        yield path[:end]


def resolved(path: str | Path) -> str | None:
    """With no link left in it; None for a loop of links. The path need not exist."""
    try:
        return os.path.realpath(path, strict=True)
    except OSError:
        real = Path(os.path.realpath(path))  # past a loop, this leaves the links as they are
        return None if any(map(os.path.islink, (real, *real.parents))) else str(real)


def open_regular(path: str | Path, *, follow: bool = False, folder: int | None = None) -> BinaryIO:
    """Opens for reading, and never blocks: a FIFO or a device is refused."""
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW)
    descriptor = os.open(path, flags, dir_fd=folder)
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISREG(mode):
        os.close(descriptor)
        kind = "Is a folder" if stat.S_ISDIR(mode) else "Not a regular file"
        raise OSError(errno.EINVAL, kind, str(path))
    return open(descriptor, "rb", buffering=0)


def read_at_most(file: BinaryIO, limit: int, path: str | Path) -> bytes:
    if os.fstat(file.fileno()).st_size > limit:
        raise OSError(errno.EFBIG, f"Larger than the limit of {limit:,} bytes", str(path))
    return file.read()


def read_regular(path: str | Path, limit: int, *, follow: bool = False) -> bytes:
    with open_regular(path, follow=follow) as file:
        return read_at_most(file, limit, path)


def read_settings_file(path: Path) -> str:
    try:
        return plain_text(read_regular(path, LARGEST_SETTINGS_FILE, follow=True))
    except OSError as error:
        raise UsageError(explain(error)) from error
    except NotText as error:
        raise UsageError(f"{path}: {error}.") from error


def read_json_file(path: Path) -> Any:
    try:
        return json.loads(read_settings_file(path))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.") from error


def write_private(path: str | Path, data: bytes, *, sync: bool = True) -> None:
    """Replaces a file of our own, whole or not at all. Without `sync`, a crash may empty it."""
    unfinished = Path(f"{path}.{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        unfinished.replace(path)
    except BaseException:
        unfinished.unlink(missing_ok=True)
        raise


def one_id(prefix: str | None, ids: Sequence[str], noun: str, root: Path) -> str:
    """The id of a session or a draft that starts with `prefix`. Without one, the first."""
    found = ids[:1] if prefix is None else [i for i in ids if prefix and i.startswith(prefix)]
    if not found:
        which = noun if prefix is None else f"{noun} {prefix!r}"
        raise UsageError(f"There is no {which} for {root}. See `agent {noun}s list`.")
    if len(found) > 1:
        raise UsageError(f"{prefix!r} matches several {noun}s: {listed(sorted(found))}.")
    return found[0]


def existing_folder(path: Path) -> Path:
    real = Path(os.path.realpath(path.expanduser()))
    if not real.is_dir():
        raise UsageError(f"{path} is not a folder.")
    return real


def birth_time(path: Path) -> str:
    """When it was made, in seconds, which a rename keeps. Empty if that is not known."""
    if sys.platform != "linux":
        return str(getattr(path.stat(), "st_birthtime", ""))
    import ctypes  # Python's own `stat` has no birth time on Linux

    statx, result = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(256)
    if not statx or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, result) != 0:
        return ""
    (known,) = struct.unpack_from("I", result)
    seconds, nanoseconds = struct.unpack_from("qI", result, _BTIME_OFFSET)
    return f"{seconds}.{nanoseconds:09}" if known & _STATX_BTIME else ""
