"""In a large tree, a survey trusts the kernel's reports, and finds all that a new one does."""

import os
import random
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support.keys import private_key
from support.project import write

from agentcli.errors import Denied
from agentcli.workspace import Workspace, folders, watcher

FILES = {
    "a/b/c/notes.txt": "plain",
    "a/b/c/code.py": "",
    "a/b/.agentignore": "nothing",
    "empty/.keep": "",
    "web/.env": "A=1",
    "linked/code.py": "",
    "../spare/b/c/.env": "A=1",
    "../listed": "nothing",
}


@pytest.fixture
def root(in_process, another_file_system):
    """On tmpfs, which can be watched wherever the tests run."""
    root = another_file_system / "above/app"
    write(root, FILES)
    for number in range(watcher.FEWEST_WORTH_WATCHING):
        (root / f"many/{number}").mkdir(parents=True)
    (root / "empty/.keep").unlink()
    (root / "linked/.agentignore").symlink_to("../../listed")
    os.link(root / "a/b/c/notes.txt", root.parent / "twin")
    return root


@pytest.fixture
def looked_at(monkeypatch):
    paths, stamp_at = [], folders.stamp_at
    monkeypatch.setattr(folders, "stamp_at", lambda path: paths.append(path) or stamp_at(path))
    return paths


def settled(root):
    """A workspace that has had the chance to watch all of its folders."""
    newest = max(path.lstat().st_ctime_ns for path in root.parent.rglob("*"))
    while time.time_ns() - newest < 30_000_000:  # timestamps tick coarsely
        time.sleep(0.005)
    workspace = Workspace(root)
    for whole in (False, False, True, True):
        workspace.access.survey(whole=whole)
    return workspace


def findings(workspace):
    surveys = [workspace.access.survey(whole=whole) for whole in (False, True)]
    return [(each.hidden, {p: f.names for p, f in each.folders.items()}) for each in surveys]


def swap_a_folder(root):
    (root / "a").rename(root.parent / "old")
    (root.parent / "spare").rename(root / "a")


def swap_what_lies_above(root):
    root.parent.rename(root.parent.with_name("old"))
    write(root, {"a/b/c/.env": "A=1"})


def replace_a_folder_in_use(root):
    held = os.open(root / "empty", os.O_RDONLY)
    (root / "empty").rmdir()
    write(root, {"empty/.env": "A=1"})
    return held


def flood_the_reports(root):
    most = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    for _ in range(most // 2 + 1):
        (root / "flood").mkdir()
        (root / "flood").rmdir()
    write(root, {"a/b/c/.env": "A=1"})


def write_a_key_and_keep_it_open(root):
    held = os.open(root / "a/b/c/notes.txt", os.O_WRONLY)
    os.write(held, private_key().encode())
    return held


CHANGES = {
    "a new secret": lambda root: write(root, {"a/b/c/.env": "A=1"}),
    "in a new folder": lambda root: write(root, {"a/b/new/deep/.env": "A=1"}),
    "in a package": lambda root: write(root, {"a/node_modules/p/.env": "A=1"}),
    "a rename": lambda root: (root / "a/b/c/code.py").rename(root / "a/b/c/id_rsa"),
    "a new line in a list": lambda root: (root / "a/b/.agentignore").write_text("code.py"),
    "the same behind a link": lambda root: (root.parent / "listed").write_text("code.py"),
    "a key by another name": lambda root: (root.parent / "twin").write_text(private_key()),
    "a link to a file": lambda root: (root / "a/.env").symlink_to("b/c/code.py"),
    "a hard link": lambda root: os.link(root / "web/.env", root / "a/b/c/other.py"),
    "a key in an open file": write_a_key_and_keep_it_open,
    "a swapped folder": swap_a_folder,
    "a swapped root": swap_what_lies_above,
    "a folder in use": replace_a_folder_in_use,
    "too many reports": flood_the_reports,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_secret_that_comes_between_calls_is_found(root, change):
    workspace = settled(root)
    before = findings(workspace)
    held = CHANGES[change](root)
    after = findings(workspace)
    if change in ("a key in an open file", "a folder in use"):
        os.close(held)
    assert after == findings(Workspace(root))
    assert after[1][0] != before[1][0]


def change_at_random(top, chance):
    """Inside the root or beside it, so that things also move in and out."""
    tops = [top / "app/a", top / "spare"]
    entries = sorted(path for each in tops for path in each.rglob("*"))
    old = chance.choice(entries or [top / "listed"])
    folder = chance.choice([*tops, *(each for each in entries if each.is_dir())])
    new = folder / chance.choice(["b", "x.txt", ".env", ".agentignore", ".ssh", "node_modules"])
    text = chance.choice([private_key(), "plain", "x.txt\nb/"])
    changes = [
        lambda: new.write_text(text),
        lambda: old.write_text(text),
        lambda: old.rename(new),
        lambda: new.hardlink_to(old),
        lambda: new.symlink_to(old),
        new.mkdir,
        old.unlink,
    ]
    with suppress(OSError):  # such as a folder that is to move into itself
        chance.choice(changes)()


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_it_finds_what_a_first_look_does(root, seed):
    chance, workspaces = random.Random(seed), [settled(root), settled(root)]
    for _ in range(15):
        for _ in range(3):
            change_at_random(root.parent, chance)
        expected = findings(Workspace(root))
        assert findings(chance.choice(workspaces)) == expected


def test_only_what_has_changed_is_looked_at(root, looked_at):
    workspace = settled(root)
    first = workspace.access.survey()
    looked_at.clear()
    assert workspace.access.survey() is first
    write(root, {"a/b/c/.env": "A=1"})
    with pytest.raises(Denied):
        workspace.existing("a/b/c/.env")
    assert f"{root}/web/.env" in looked_at  # a write through memory would not be reported
    assert not [path for path in looked_at if "/many/" in path]


@pytest.mark.parametrize("why", ["few watches", "NFS", "NFS below", "NFS later"])
def test_where_reports_cannot_be_had_every_folder_is_looked_at(root, looked_at, monkeypatch, why):
    limit, mounts = root.parent / "limit", root.parent / "mounts"
    monkeypatch.setattr(watcher, "LIMIT_FILE", str(limit))
    monkeypatch.setattr(watcher, "MOUNTS_FILE", str(mounts))
    limit.write_text("400" if why == "few watches" else "400000")
    local = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
    remote = f"2 1 0:50 / {root.parent if why == 'NFS' else root / 'a'} rw - nfs4 host:/ rw\n"
    mounts.write_text(local + remote if why in ("NFS", "NFS below") else local)
    workspace = settled(root)
    if why == "NFS later":
        mounts.write_text(local + remote)
    for _ in range(2):
        looked_at.clear()
        workspace.survey()
        assert f"{root}/many/0/" in looked_at


def test_a_forked_process_takes_no_reports_away(root):
    workspace = settled(root)
    write(root, {"a/b/c/.env": "A=1"})
    if not (child := os.fork()):
        try:
            workspace.survey()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert f"{root}/a/b/c/.env" in workspace.access.survey().hidden
