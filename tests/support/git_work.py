"""Real git: run as the user, or through the command."""

import subprocess
import zlib

import pytest

from support.api import bash
from support.project import write

SETTINGS = "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n"
LATE = b"\x8f\xff\xff\xff\x7f"  # a time after 2100, as a reftable spells it


def sh(project, script, cwd=None):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=cwd or project.root, env=project.env, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def work(project, *commands, code=0, options=()):
    project.api.play(*map(bash, commands), "Done.")
    project.ask("--mode", "write", *options, code=code)
    return project.api.results


def assert_quiet(results):
    assert [each for each in results if each.failed or "did not land" in each] == []


@pytest.fixture
def repository(project):
    write(project.home, {".gitconfig": SETTINGS})
    project.write({"a.txt": "a\n", "src/b.txt": "b\n"})
    sh(project, "git init -q; git add .; git commit -qm first")
    return project


def reftable(number, refs):
    """A script that adds a table, as git does from 2.45 on. An empty value deletes a ref."""
    records = b""
    for name, value in sorted(refs.items()):
        if value.startswith("refs/"):
            kind, data = 3, bytes([len(value)]) + value.encode()
        else:
            kind, data = int(bool(value)), bytes.fromhex(value)
        assert len(name) < 16  # so that this fits in one byte:
        records += bytes([0, len(name) * 8 + kind]) + name.encode() + b"\0" + data
    return _adding(number, b"r" + (len(records) + 30).to_bytes(3) + records + b"\0\0")


def reftable_log(number, commit, ref=b"stash", time=b"\0"):
    """The same for one entry of a log. With no commit, it is deleted."""
    key = (ref + b"\0").ljust(14, b"\xff")
    value = bytes(20) + bytes.fromhex(commit) + b"\1A\1a%b\0\0\1m" % time if commit else b""
    records = bytes([0, len(key) * 8 + bool(commit)]) + key + value + b"\0\0"
    return _adding(number, b"g" + (len(records) + 28).to_bytes(3) + zlib.compress(records))


def _adding(number, block):
    header = b"REFT\1".ljust(24, b"\0")
    footer = header + bytes(40)
    table = header + block + footer + zlib.crc32(footer).to_bytes(4)
    name, escaped = f"0x{number}-0x{number}-a.ref", "".join(f"\\x{each:02x}" for each in table)
    return f"""mkdir -p .git/reftable; printf '{escaped}' > .git/reftable/{name}; \
    echo {name} >> .git/reftable/tables.list"""
