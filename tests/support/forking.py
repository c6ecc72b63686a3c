"""Runs the command's own `main` in a fork of a process that is warmed up: see fork_server.py.

Starting is most of a short run. Tests of how the process starts, or of what it inherits, run the
installed script instead.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

from support.api import KEY, Api, Fail, edit, read, search

_in_use = threading.Lock()


def is_possible(env):
    """Not if the interpreter or a library would act on the environment as it loads."""
    return env.get("LANG") == "C.UTF-8" and not any(
        name.startswith(("PYTHON", "LC_", "SSL")) or name.endswith("_LOG") for name in env
    )


def run(argv, *, cwd, env, input, timeout):
    """Like `subprocess.run`, with the output captured."""
    with ExitStack() as stack:
        stdin, stdout, stderr = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        stdin.write(input)
        stdin.seek(0)
        process = Fork(argv, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
        stack.callback(process.kill)
        code = process.wait(timeout)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(argv, code, stdout.read(), stderr.read())


class Fork:
    """Like `subprocess.Popen`. With `on_a_terminal`, stdin becomes its controlling terminal."""

    def __init__(self, argv, *, cwd, env, stdin, stdout, stderr, on_a_terminal=False):
        self.args, self.returncode = argv, None
        with ExitStack() as stack:
            self.stdin, its_stdin = _ends(stdin, "wb", stack)
            self.stdout, its_stdout = _ends(stdout, "rb", stack)
            self.stderr, its_stderr = _ends(stderr, "rb", stack)
            order = {"argv": argv, "cwd": cwd, "env": env, "on_a_terminal": on_a_terminal}
            self.pid = _ask(order, [its_stdin, its_stdout, its_stderr])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            pipe.close()
        self.wait()

    def poll(self):
        return self._code_within(0)

    def wait(self, timeout=100):
        if self._code_within(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _code_within(self, seconds):
        if self.returncode is None:  # the number is still its own: it is reaped only when we ask
            with open(os.pidfd_open(self.pid), "rb", buffering=0) as ending:
                if select.select([ending], [], [], seconds)[0]:
                    self.returncode = _ask({"reap": self.pid})
        return self.returncode

    def communicate(self, timeout=100):
        if self.stdin:
            self.stdin.close()
        with ThreadPoolExecutor() as pool:
            outputs = [pool.submit(_drain, pipe) for pipe in (self.stdout, self.stderr)]
            try:
                self.wait(timeout)
            finally:
                self.kill()
        return tuple(each.result() for each in outputs)

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _ends(stream, our_mode, stack):
    """Our end, if it is a pipe, and the descriptor for the fork."""
    if stream == subprocess.DEVNULL:
        return None, stack.enter_context(open(os.devnull, "r+b")).fileno()
    if stream != subprocess.PIPE:
        return None, stream if isinstance(stream, int) else stream.fileno()
    ours, its = os.pipe() if our_mode == "rb" else reversed(os.pipe())
    stack.callback(os.close, its)
    return open(ours, our_mode), its


def _drain(pipe):
    if not pipe:
        return None
    with pipe:
        return pipe.read()


def _ask(order, descriptors=()):
    with _in_use:
        socket.send_fds(_server(), [json.dumps(order, default=os.fspath).encode()], descriptors)
        return int(_server().recv(16))


@cache
def _server():
    ours, its = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with closing(Api()) as api, tempfile.TemporaryDirectory() as home:
        api.play(Fail(529), [read("a"), search("one"), edit("a", "one", "two")], "Done.")
        env = {"LANG": "C.UTF-8", "HOME": home, "PATH": os.defpath}
        env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": api.url}
        with its:
            script = Path(__file__).with_name("fork_server.py")
            subprocess.Popen([sys.executable, "-P", script], stdin=its, env=env)
        assert ours.recv(16) == b"ready", "The fork server did not start."
    return ours
