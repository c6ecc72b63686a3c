"""Finds which of many files hold a match, on every core. A worker is this module, run alone."""

from __future__ import annotations

import heapq
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from subprocess import DEVNULL, PIPE
from typing import Any

import re2

from agentcli.text import NotText, utf8_chunks

_FILES_PER_WORKER = 2000
_MOST_WORKERS = 8


def compile_pattern(pattern: str, ignore_case: bool) -> Any:
    options = re2.Options()
    options.case_sensitive, options.log_errors = not ignore_case, False
    options.never_nl = options.never_capture = True
    return re2.compile(f"(?m){pattern}".encode(), options)


def candidates(paths: list[str], pattern: str, ignore_case: bool) -> Iterator[str]:
    """In order, every file that may match. Threads would only take turns, so it uses processes."""
    first, rest = paths[:_FILES_PER_WORKER], paths[_FILES_PER_WORKER:]
    yield from first  # a common pattern fills the result here, and no worker starts
    count = min(len(rest) // _FILES_PER_WORKER, os.cpu_count() or 1, _MOST_WORKERS)
    if count < 2:
        yield from rest
        return
    argv = [sys.executable, "-P", "-m", __name__, str(os.getpid()), str(ignore_case)]
    with ExitStack() as stack:
        workers = []
        for _ in range(count):
            worker = subprocess.Popen(
                argv, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
            )
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
        shares = [_share(worker, pattern, rest, at, count) for at, worker in enumerate(workers)]
        yield from (rest[index] for index in heapq.merge(*shares))


def _share(
    worker: subprocess.Popen[bytes], pattern: str, paths: list[str], start: int, step: int
) -> Iterator[int]:
    assert worker.stdin and worker.stdout
    mine, found = range(start, len(paths), step), worker.stdout
    with worker.stdin:
        worker.stdin.write(os.fsencode("\0".join([*paths[start::step], pattern.encode().hex()])))

    def indexes() -> Iterator[int]:
        last = -1
        for line in found:
            yield mine[last := int(line)]
        if worker.wait():  # it died, so nothing after its last find has been ruled out
            yield from mine[last + 1 :]

    return indexes()


def _work(parent: int, ignore_case: bool) -> None:
    *paths, pattern = sys.stdin.buffer.read().split(b"\0")
    search = compile_pattern(bytes.fromhex(pattern.decode()).decode(), ignore_case).search
    for number, path in enumerate(paths):
        if number % 256 == 0 and os.getppid() != parent:
            return
        try:
            file = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            try:
                if any(map(search, utf8_chunks(partial(os.read, file)))):
                    print(number, flush=True)
            finally:
                os.close(file)
        except (OSError, NotText):
            continue


if __name__ == "__main__":
    _work(int(sys.argv[1]), sys.argv[2] == "True")
