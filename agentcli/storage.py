"""Where the user's settings and state are kept, and how any file is opened and replaced."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from agentcli.errors import UsageError, explain
from agentcli.text import NotText, plain_text

LARGEST_SETTINGS_FILE = 1_000_000


def _xdg(variable: str, default: str) -> Path:
    given = os.environ.get(variable, "")
    return (Path(given) if os.path.isabs(given) else Path.home() / default) / "agentcli"


def config_folder() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def state_folder() -> Path:
    return _xdg("XDG_STATE_HOME", ".local/state")


def project_folder(root: Path) -> Path:
    """Holds one root's sessions, undo history, trust and typed history."""
    return state_folder() / "projects" / digest(os.fsencode(root))[:16]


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


def open_regular(path: str | Path, *, follow: bool = False) -> BinaryIO:
    """Opens for reading, and never blocks: a FIFO or a device is refused."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW))
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISREG(mode):
        os.close(descriptor)
        kind = "Is a folder" if stat.S_ISDIR(mode) else "Not a regular file"
        raise OSError(errno.EINVAL, kind, str(path))
    return open(descriptor, "rb", buffering=0)


def read_regular(path: str | Path, limit: int, *, follow: bool = False) -> bytes:
    with open_regular(path, follow=follow) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise OSError(errno.EFBIG, f"Larger than the limit of {limit:,} bytes", str(path))
        return file.read()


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


def replace_file(
    path: Path, data: bytes, mode: int | None = None, *, keep_links: bool = True
) -> None:
    """Writes atomically. The mode, owner and hard links stay; a new file follows the umask."""
    old = path.lstat() if os.path.lexists(path) else None
    if old and not stat.S_ISREG(old.st_mode):
        old = None
    if old and old.st_nlink > 1 and keep_links:
        # A rename would split the links, so this one case is written in place.
        if mode is not None:
            path.chmod(mode | stat.S_IWUSR)
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()
        if mode is not None:
            path.chmod(mode)
        return
    if mode is None and old:
        mode = stat.S_IMODE(old.st_mode)
    draft = path.with_name(f".agent-{os.urandom(6).hex()}.tmp")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        with open(os.open(draft, flags, 0o666 if mode is None else 0o600), "wb") as file:
            file.write(data)
        if old and os.geteuid() == 0:
            os.chown(draft, old.st_uid, old.st_gid)
        elif old and old.st_gid in os.getgroups():
            os.chown(draft, -1, old.st_gid)
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
