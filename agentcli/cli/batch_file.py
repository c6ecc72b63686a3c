"""The file that a batch appends its results to, and that a rerun goes on from."""

from __future__ import annotations

import fcntl
import os
from pathlib import Path
from typing import BinaryIO

from pydantic_core import from_json

from agentcli.errors import UsageError, explain


def open_results(path: Path) -> BinaryIO:
    try:
        file = open(path, "ab" if path.exists() and not path.is_file() else "a+b")  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"Another batch is writing to {path}.") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {explain(error)}.") from error
    return file


def succeeded_in(file: BinaryIO) -> set[int]:
    """Also removes the half of a result that a kill left at the end."""
    succeeded, start = set[int](), b'{"type": "result"'
    if not os.path.isfile(file.name):
        return succeeded
    file.seek(0)
    for number, line in enumerate(file, 1):
        if not line.endswith(b"\n") and start.startswith(line[: len(start)]):
            file.truncate(file.tell() - len(line))
            break
        try:
            if line.strip() and (result := from_json(line))["status"] == "ok":
                succeeded.add(hash(result["item"]))
        except (ValueError, LookupError, TypeError):
            raise UsageError(
                f"{file.name}:{number} is not a batch result. Name another file."
            ) from None
    return succeeded


def append(file: BinaryIO, line: str) -> None:
    file.write(line.encode())
    file.flush()
