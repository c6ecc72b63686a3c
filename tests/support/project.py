"""A temporary project, and the installed command run in it with a clean environment."""

import json
import os
import shutil
import stat
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from support import forking
from support.api import KEY

AGENT = str(Path(sys.executable).with_name("agent"))
REPOSITORY = Path(__file__).parents[2]
_WITHOUT_OVERLAYS = f"""#!/bin/sh
for word; do
    [ "$word" = --overlay-src ] && echo "bwrap: Unknown option $word" >&2 && exit 1
done
exec {shutil.which("bwrap")} "$@"
"""


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def command_lines():
    """Each process's number, and its words with a NUL after each."""
    for number in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{number}/cmdline", "rb", buffering=0) as file:
            yield int(number), file.read()


def is_running(marker):
    return any(marker.encode() in line.replace(b"\0", b" ") for _, line in command_lines())


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def picture(folder):
    """Every entry's kind, mode and content."""
    entries = {}
    for path in folder.rglob("*"):
        mode = path.lstat().st_mode
        content = (
            os.readlink(path) if path.is_symlink() else stat.S_ISREG(mode) and path.read_bytes()
        )
        entries[str(path.relative_to(folder))] = oct(mode), content
    return entries


class Project:
    forks = False
    """Whether the command may save itself the start-up."""

    def __init__(self, folder, api):
        self.api, self.root, self.home = api, folder / "app", folder / "home"
        self.root.mkdir(exist_ok=True)
        self.home.mkdir(exist_ok=True)
        self.config, self.state = (
            self.home / ".config/agentcli",
            self.home / ".local/state/agentcli",
        )
        self.env = {
            "PATH": f"{Path(AGENT).parent}:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": api.url,
        }

    def refuse_overlays(self):
        wrapper = self.home.parent / "old-bubblewrap/bwrap"
        write(wrapper.parent, {"bwrap": _WITHOUT_OVERLAYS})
        wrapper.chmod(0o755)
        self.env["PATH"] = f"{wrapper.parent}:{self.env['PATH']}"

    def write(self, files):
        write(self.root, files)

    def read(self, name):
        return (self.root / name).read_bytes()

    @property
    def will_fork(self):
        return self.forks and forking.is_possible(self.env)

    def start(self, *arguments, **options):
        usual = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        usual |= {"cwd": self.root, "env": self.env}
        forks = self.will_fork and options.keys() <= usual.keys()
        return (forking.Fork if forks else subprocess.Popen)([AGENT, *arguments], **usual | options)

    def run(self, *arguments, stdin=b"", code=0):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        run = forking.run if self.will_fork else partial(subprocess.run, capture_output=True)
        done = run([AGENT, *arguments], cwd=self.root, env=self.env, input=data, timeout=100)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert code in (None, done.returncode), done.stderr
        assert "Traceback" not in done.stderr or "-v" in arguments
        return done

    def ask(self, *options, prompt="Go.", **more):
        return self.run("ask", *options, prompt, **more)

    def result(self, *options, **more):
        return json.loads(self.ask("--output-format", "json", *options, **more).stdout)

    def calls(self, *calls, mode="read", options=(), code=0):
        """Has the model make these calls in one reply, and gives their results."""
        self.api.play(list(calls), "Done.")
        self.ask("--mode", mode, *options, code=code)
        return self.api.results[-len(calls) :]

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.run(
            ["git", *identity, *arguments],
            cwd=cwd or self.root,
            env=self.env,
            check=True,
            capture_output=True,
        ).stdout

    def commit(self):
        for arguments in (("init", "-q"), ("add", "-Af"), ("commit", "-qm", "first")):
            self.git(*arguments)

    @property
    def logs(self):
        return sorted(
            self.state.glob("projects/**/*.jsonl"), key=lambda path: path.stat().st_mtime_ns
        )
