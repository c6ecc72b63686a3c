"""Scans many files on every core. A worker is this module, run alone."""

from __future__ import annotations

import json
import math
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

from agentcli.threads import stop_if_abandoned
from agentcli.tools.search.pattern import Pattern
from agentcli.tools.search.scanning import Found, scan

_FILES_PER_PROCESS = 3000
_MOST_PROCESSES = 8
_SHARES = 256  # so that a share's number is one byte
_PATIENCE = 0.1


def scan_in_shares(paths: list[str], pattern: Pattern) -> list[Found]:
    """In the order of `paths`. Threads would only take turns, so it uses processes."""
    count = min(len(paths) // _FILES_PER_PROCESS, os.cpu_count() or 1, _MOST_PROCESSES)
    if count < 2:
        return scan(paths, pattern)
    with ExitStack() as stack:
        # Each process takes its next share from this pipe, so none waits for a slow one.
        tickets, supply = os.pipe()
        stack.callback(os.close, tickets)
        os.write(supply, bytes(range(_SHARES)))
        os.close(supply)
        job = json.dumps([paths, pattern.source, pattern.ignore_case]).encode()
        workers = [_start(stack, job, tickets) for _ in range(count - 1)]
        ours: list[int] = []
        found = scan(_files_of_shares(paths, tickets, ours), pattern)
        if len(ours) == _SHARES:  # done before any worker had started
            return found
        for worker in workers:
            if (finds := _finds(worker)) is None:
                return scan(paths, pattern)
            found += finds
    by_path = {each.path: each for each in found}
    return [by_path[path] for path in paths if path in by_path] if found else []


def _files_of_shares(paths: list[str], tickets: int, taken: list[int]) -> Iterator[str]:
    """Takes a share whenever the last is used up, and adds its number to `taken`."""
    size = math.ceil(len(paths) / _SHARES)
    while ticket := os.read(tickets, 1):
        taken.append(ticket[0])
        start = ticket[0] * size
        yield from paths[start : start + size]


def _start(stack: ExitStack, job: bytes, tickets: int) -> Popen[bytes]:
    argv = [sys.executable, "-P", "-m", __name__, str(os.getpid()), str(tickets)]
    with tempfile.TemporaryFile() as file:
        file.write(job)
        file.seek(0)
        worker = Popen(
            argv,
            stdin=file,
            stdout=PIPE,
            stderr=DEVNULL,
            pass_fds=[tickets],
            start_new_session=True,
        )
    stack.enter_context(worker)
    stack.callback(worker.kill)
    return worker


def _finds(worker: Popen[bytes]) -> list[Found] | None:
    """None if it died, with shares that nobody else knows of."""
    while True:
        stop_if_abandoned()
        try:
            answer, _ = worker.communicate(timeout=_PATIENCE)
        except TimeoutExpired:
            continue
        return None if worker.returncode else [Found(*each) for each in json.loads(answer)]


def _work(parent: int, tickets: int) -> None:
    def end_if_orphaned(*_: object) -> None:
        if os.getppid() != parent:
            os._exit(1)

    signal.signal(signal.SIGALRM, end_if_orphaned)
    signal.setitimer(signal.ITIMER_REAL, _PATIENCE, _PATIENCE)
    paths, source, ignore_case = json.load(sys.stdin)
    found = scan(_files_of_shares(paths, tickets, []), Pattern(source, ignore_case))
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(json.dumps(found), flush=True)
    os._exit(0)  # tearing down the modules would only keep the search waiting


if __name__ == "__main__":
    _work(*map(int, sys.argv[1:]))
