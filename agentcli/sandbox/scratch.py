"""The folder that holds commands' private home and /tmp, for as long as the process lives."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentcli.threads import in_background
from agentcli.workspace.repository import personal_settings

_PREFIX = "agentcli-scratch-"


@contextmanager
def scratch_folder() -> Iterator[str]:
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        _locked(scratch := Path(folder).resolve()),
    ):
        for name in ("home", "tmp", "probe"):
            (scratch / name).mkdir()
        (scratch / "empty").touch()
        for name, data in personal_settings().items():
            (scratch / "home" / name).write_bytes(data)
        in_background(lambda: _remove_leftovers(scratch.parent))
        yield str(scratch)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove_leftovers(parent: Path) -> None:
    """Those of killed processes. One that has its `empty` file has been locked by its owner."""
    for marker in parent.glob(f"{_PREFIX}*/empty"):
        with suppress(OSError):
            if marker.parent.lstat().st_uid == os.geteuid():
                with _locked(marker.parent):
                    shutil.rmtree(marker.parent)
