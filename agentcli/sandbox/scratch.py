"""Private folders that last as long as the process. The next one removes a killed one's."""

from __future__ import annotations

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentcli.threads import in_background, regardless
from agentcli.workspace.files import Cursor

_PREFIX = "agentcli-scratch-"
_MOST_TRIES = 1000


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[str]:
    """It holds one file, `empty`."""
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
    with locked(scratch):
        (scratch / "empty").touch()
        with regardless():
            in_background(lambda: _remove_leftovers(scratch.parent))
        try:
            yield str(scratch)
        finally:
            remove(str(scratch))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Raises `BlockingIOError` if it is in use."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def remove(path: str) -> None:
    """Other threads may be removing parts of it, and so make one try after another fail."""
    for tries in range(1, _MOST_TRIES):
        try:
            with regardless(), Cursor() as cursor:
                return cursor.remove_all(path)
        except OSError as error:
            if tries >= 3 and not isinstance(error, FileNotFoundError):
                break
    return None


def _remove_leftovers(parent: Path) -> None:
    """One that has its `empty` file has been locked by its owner."""
    for marker in parent.glob(f"{_PREFIX}*/empty"):
        with suppress(OSError):
            if marker.parent.lstat().st_uid == os.geteuid():
                with locked(marker.parent):
                    # The marker goes last: this process may end first, and another go on.
                    for entry in set(marker.parent.iterdir()) - {marker}:
                        remove(str(entry))
                    remove(str(marker.parent))
