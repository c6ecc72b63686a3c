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
from agentcli.workspace.files import NOT_THERE, Cursor, is_folder, parent_of

_MOST_ONE_BY_ONE = 64
"""Syncing a whole file system is quicker for many, though it waits for others' writes too."""
_AT_ONCE = 10
"""Syncs that wait together share one flush of the disk."""
_NOTHING_TO_SYNC = (*NOT_THERE, errno.EINVAL, errno.ENOTSUP, errno.ENXIO)


def sync(paths: Iterable[str]) -> None:
    """Each one's content, and its name or its absence in its folder. No link is followed."""
    entries = set(paths)
    folders = {parent_of(path) for path in entries}
    is_many = len(entries) + len(folders) > _MOST_ONE_BY_ONE
    with Cursor() as cursor:
        if not is_many or sys.platform != "linux":
            everything = sorted([*entries, *(folder + "." for folder in folders)])
            for start in range(0, len(everything), _AT_ONCE):
                _sync_together(cursor, everything[start : start + _AT_ONCE], os.fsync)
        if is_many or sys.platform != "linux":
            _sync_together(cursor, _one_on_each_device(cursor, folders), _sync_device)


def _sync_together(cursor: Cursor, paths: Iterable[str], action: Callable[[int], None]) -> None:
    outcomes, is_one_closed_to_us = [], False
    for path in paths:
        try:
            folder, name = cursor.at(path)
            descriptor = os.open(name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder)
        except OSError as error:  # we may move a file that we cannot open
            is_one_closed_to_us |= error.errno not in _NOTHING_TO_SYNC
        else:
            outcomes.append(in_background(partial(_sync_and_close, descriptor, action)))
    if is_one_closed_to_us:
        os.sync()
    for outcome in outcomes:
        outcome.result()


def _sync_and_close(descriptor: int, action: Callable[[int], None]) -> None:
    try:
        action(descriptor)
    except OSError as error:
        if error.errno not in _NOTHING_TO_SYNC:
            raise
    finally:
        os.close(descriptor)


def _one_on_each_device(cursor: Cursor, folders: set[str]) -> Iterable[str]:
    found: dict[int, str] = {}
    for folder in sorted(folders):
        with suppress(PermissionError):  # then one around it stands for it
            if (status := cursor.status(folder[:-1] or "/.")) and is_folder(status):
                found.setdefault(status.st_dev, folder + ".")
    return found.values()


def _sync_device(descriptor: int) -> None:
    if sys.platform == "darwin":  # its `fsync` leaves the data in the drive's own cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        return
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) != 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
