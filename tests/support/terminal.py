"""The command on a pseudo-terminal, seen through a terminal emulator."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import threading
import time

import pyte

from support.forking import Fork
from support.project import AGENT

ESC, SHIFT_TAB, CTRL_O = "\x1b", "\x1b[Z", "\x0f"


def said(api):
    """The user's words in the newest request."""
    return api.requests[-1]["messages"][-1]["content"][-1]["text"]


def held(line):
    """A reply that waits for the returned event."""
    gate = threading.Event()
    return gate, lambda body: gate.wait(60) and line


class Terminal:
    def __init__(self, project, *arguments, columns=80, rows=24, term="xterm-256color", **streams):
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self._emulator, self.raw = pyte.ByteStream(self.screen), b""
        self._master, self.slave = os.openpty()
        self.resize(columns, rows)
        self.modes_before = termios.tcgetattr(self.slave)
        argv = [streams.pop("program", AGENT), *arguments]
        options = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave) | streams
        options |= {"cwd": project.root, "env": project.env | {"TERM": term}}
        if project.will_fork and argv[0] == AGENT:
            self.process = Fork(argv, on_a_terminal=True, **options)
        else:
            self.process = subprocess.Popen(["setsid", "--ctty", *argv], **options)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self.slave)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def pump(self, seconds=0.02):
        deadline = time.monotonic() + seconds
        while select.select([self._master], [], [], max(deadline - time.monotonic(), 0))[0]:
            # The emulator has no faint attribute, so faint text is kept as blinking text.
            self.raw += (data := os.read(self._master, 1 << 16))
            self._emulator.feed(re.sub(rb"(\x1b\[(?:0;)?(?:1;)?)2(?=[;m])", rb"\g<1>5", data))
            if time.monotonic() > deadline + 1:
                break

    @property
    def text(self):
        """The scrollback and the screen."""
        rows = [
            *self.screen.history.top,
            *(self.screen.buffer[y] for y in range(self.screen.lines)),
        ]
        lines = ("".join(row[x].data for x in range(self.screen.columns)).rstrip() for row in rows)
        return "\n".join(lines).rstrip()

    def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain, with this on screen:\n{self.text}"
            self.pump()

    def expect(self, text, times=1):
        """Also across a wrapped row: where a message wraps can depend on the folder's name."""

        def is_shown():
            shown = self.text
            unwrapped = (re.sub(r"\n +", joint, shown) for joint in (" ", ""))
            return any(each.count(text) >= times for each in (shown, *unwrapped))

        self.until(is_shown)

    def type(self, keys):
        data = keys.encode()
        while data:
            data = data[os.write(self._master, data[:512]) :]
            self.pump(0.001 if data else 0)

    def enter(self, text):
        self.pump(0.15)
        self.type(text + "\r")

    def answer(self, question, key):
        """As a person would: having read the question."""
        self.expect(question)
        self.pump(1.6)
        self.type(key)

    def paste(self, text):
        self.type(f"\x1b[200~{text}\x1b[201~")

    def wait(self):
        self.until(lambda: self.process.poll() is not None)
        self.pump()
        return self.process.returncode
