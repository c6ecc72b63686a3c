"""Where a batch's results go: stdout, or a file that a rerun goes on from."""

from __future__ import annotations

import fcntl
import mmap
import os
from pathlib import Path
from typing import BinaryIO

from pydantic_core import from_json

from agentcli.errors import UsageError, explain
from agentcli.events import Json, Result, as_json
from agentcli.storage import digest
from agentcli.text import Encoding, NotText, decode_stream
from agentcli.ui.progress import Tally
from agentcli.ui.streams import json_line, write_out

_START = b'{"type": "result"'


class Results:
    def __init__(self, path: Path | None, prompt: str, progress: Tally) -> None:
        self._prompt, self._progress = digest(prompt.encode())[:12], progress
        self._file = _open(path) if path else None
        self._encoding = Encoding()
        self._succeeded: set[int] = set()
        self.batch = self.identity = os.urandom(6).hex()
        if path and self._file and path.is_file():
            self.identity = str(path.resolve())
            self._read(self._file)

    def _read(self, file: BinaryIO) -> None:
        """Also removes the half of a result that a kill left at the end."""
        file.seek(0)
        try:
            self._encoding, chunks = decode_stream(file.read)
        except NotText:
            raise UsageError(f"{file.name} is binary. Name another file.") from None
        lines = (line for chunk in chunks for line in chunk.splitlines(keepends=True))
        is_ended = True
        for number, line in enumerate(lines, 1):
            is_ended = line.endswith((b"\n", b"\r"))
            try:
                if line.strip():
                    self._note(from_json(line))
            except (ValueError, LookupError, TypeError):
                if not is_ended and _START.startswith(line[: len(_START)]):
                    self._remove_last_line(file)
                    return
                raise UsageError(
                    f"{file.name}:{number} is not a batch result. Name another file."
                ) from None
        if not is_ended:
            file.write("\n".encode(self._encoding.name))

    def _remove_last_line(self, file: BinaryIO) -> None:
        endings = [each.encode(self._encoding.name) for each in "\r\n"]
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            last = max(data.rfind(each) for each in endings)
        file.truncate(last + len(endings[0]) if last >= 0 else len(self._encoding.mark))

    def _note(self, result: Json) -> None:
        """A result that names no prompt is not paid for again."""
        is_ok, item = result["status"] == "ok", result["item"]
        if result.get("prompt_hash", self._prompt) == self._prompt:
            self.batch = result.get("batch", self.batch)
            if is_ok:
                self._succeeded.add(hash(item))

    def has_succeeded(self, item: str) -> bool:
        return hash(item) in self._succeeded

    def add(self, item: str, result: Result, *, is_of_an_earlier_run: bool = False) -> None:
        self._progress.erase()
        line = json_line(
            as_json(result) | {"item": item, "batch": self.batch, "prompt_hash": self._prompt}
        )
        if self._file:
            self._file.write(line.encode(self._encoding.name))
            self._file.flush()
            if result.changed and os.path.isfile(self._file.fileno()):
                os.fsync(
                    self._file.fileno()
                )  # or after a crash a rerun would make the change twice
        else:
            write_out(line)
        if is_of_an_earlier_run:
            self._succeeded.add(hash(item))
        else:
            self._progress.add(result)

    def count_repeats(self, number: int) -> None:
        self._progress.read -= number
        self._progress.repeated += number

    def close(self) -> None:
        if self._file:
            self._file.close()


def _open(path: Path) -> BinaryIO:
    try:
        file = open(path, "ab" if path.exists() and not path.is_file() else "a+b")  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"Another batch is writing to {path}.") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {explain(error)}.") from error
    return file
