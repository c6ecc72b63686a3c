"""Waits until files are on the disk, where a loss of power cannot empty them."""

from __future__ import annotations

import errno
import fcntl
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from agentcli.threads import in_background
from agentcli.workspace.files import Cursor, is_folder, parent_of

_MOST_ONE_BY_ONE = 64
"""Syncing a whole file system is quicker for many, though it waits for others' writes too."""
_AT_ONCE = 10
"""Syncs that wait together share one flush of the disk."""
_NOTHING_TO_SYNC = (
    *(errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG),
    *(errno.EINVAL, errno.ENOTSUP),
)


def sync(paths: Iterable[str]) -> None:
    """Each one's content, and its name or its absence in its folder. No link is followed."""
    entries = set(paths)
    folders = {parent_of(path) for path in entries}
    is_many = len(entries) + len(folders) > _MOST_ONE_BY_ONE
    if not is_many or sys.platform != "linux":
        everything = [*sorted(entries), *(folder + "." for folder in folders)]
        shares = (everything[start::_AT_ONCE] for start in range(min(_AT_ONCE, len(everything))))
        for outcome in [in_background(partial(_sync_each, share)) for share in shares]:
            outcome.result()
    if is_many or sys.platform != "linux":
        with Cursor() as cursor:
            for path in _one_on_each_device(cursor, folders):
                _with_descriptor(cursor, path, _sync_device)


def _sync_each(paths: list[str]) -> None:
    with Cursor() as cursor:
        for path in paths:
            _with_descriptor(cursor, path, os.fsync)


def _one_on_each_device(cursor: Cursor, folders: set[str]) -> Iterable[str]:
    found: dict[int, str] = {}
    for folder in sorted(folders):
        with suppress(PermissionError):  # then one around it stands for it
            if (status := cursor.status(folder[:-1] or "/.")) and is_folder(status):
                found.setdefault(status.st_dev, folder + ".")
    return found.values()


def _with_descriptor(cursor: Cursor, path: str, action: Callable[[int], object]) -> None:
    try:
        folder, name = cursor.at(path)
        descriptor = os.open(name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder)
        try:
            action(descriptor)
        finally:
            os.close(descriptor)
    except PermissionError:  # we may move it, but not open it
        os.sync()
    except OSError as error:
        if error.errno not in _NOTHING_TO_SYNC:
            raise


def _sync_device(descriptor: int) -> None:
    if sys.platform == "darwin":  # its `fsync` leaves the data in the drive's own cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        return
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) != 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
