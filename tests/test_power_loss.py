"""A loss of power empties each file that was not synced, whenever it comes."""

import fcntl
import itertools
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from support.api import bash
from support.landings import Scene, at_step, in_a_child, kill
from support.project import picture

from agentcli.testing import call

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Disk:
    """Knows which files have been synced. SQLite looks after its own."""

    def __init__(self, monkeypatch, *folders):
        self.folders, self.synced, self.waits = folders, set(), []
        monkeypatch.setattr(os, "fsync", self._fsync)

    def _fsync(self, descriptor):
        self.synced.add(_version(os.fstat(descriptor)))
        self.waits.append(descriptor)

    def settle(self, folder):
        self.synced |= {_version(path.lstat()) for path in _files_in(folder)}

    def lose_power(self):
        for path in (path for folder in self.folders for path in _files_in(folder)):
            status = path.lstat()
            if path.is_file() and "sqlite" not in path.name and _version(status) not in self.synced:
                os.truncate(path, 0)
                os.utime(path, ns=(status.st_mtime_ns,) * 2)


def _files_in(top):
    """Scratch folders are left out: they come and go in the background, and need not last."""
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if not name.startswith("agentcli-scratch-")]
        yield from (Path(folder, name) for name in names)


def _version(status):
    return status.st_dev, status.st_ino, status.st_size


def own_files(entries):
    return {name: entry for name, entry in entries.items() if "built" not in name}


@pytest.mark.parametrize("is_far", [False, True])
@pytest.mark.parametrize("action", ["land", "undo"])
def test_a_landing_is_whole_or_absent(in_process, another_file_system, monkeypatch, is_far, action):
    root = in_process.root if is_far else another_file_system / "root"
    monkeypatch.setenv("XDG_STATE_HOME", str(state := another_file_system / "state"))
    scene, disk = Scene(root, state), Disk(monkeypatch, root, state)
    for step in itertools.count():
        disk.synced.clear()
        scene.set_up()
        scene.proposals = [each for each in scene.proposals if "built" not in each.path]
        disk.settle(root)
        if action == "undo":
            scene.land()

        def crash():
            disk.lose_power()
            kill()

        def work_and_crash():
            getattr(scene, action)()
            disk.lose_power()

        has_ended = in_a_child(work_and_crash, at_step(step, crash)) == 0
        scene.history.recover()
        now = own_files(picture(root))
        if now == own_files(scene.new):
            assert not (has_ended and action == "undo")
            scene.undo()
        else:
            assert not (has_ended and action == "land")
        assert picture(root) == scene.old and not scene.warnings, step
        if has_ended:
            break
    assert step > 20


@pytest.fixture
def disk(in_process, monkeypatch):
    in_process.write({"a": "old\n"})
    (made := Disk(monkeypatch, in_process.root, in_process.state)).settle(in_process.root)
    return made


def test_the_copy_for_a_command_with_no_sandbox_lasts(project, disk, work):
    work.turn(call("bash", command="rm a"), mode="full")
    disk.lose_power()
    work.undo()
    assert project.read("a") == b"old\n"


def test_a_lasting_draft_lasts(project, disk, work):
    conversation = work.project.conversation(draft=True, save=False)
    work.turn(call("bash", command="echo new | tee b >> a"), conversation=conversation)
    disk.lose_power()
    work.wait(work.project.drafts.apply())
    assert project.read("a") + project.read("b") == b"old\nnew\nnew\n"


def test_only_the_projects_own_files_wait_for_the_disk(disk, work):
    def waits_of(command):
        disk.waits.clear()
        work.turn(call("bash", command=command))
        return len(disk.waits)

    waits_of("touch b")
    assert waits_of("cat a") == 0
    assert waits_of("mkdir node_modules; cd node_modules; touch $(seq 20)") < 10
    assert waits_of("touch $(seq 200)") < 10 < waits_of("touch x{1..8}")


def killed_before_it_replaces_a(project):
    (scene := Scene(project.root, project.state)).set_up()
    in_a_child(scene.land, lambda event, _: event == "os.rmdir" and kill())
    return scene


def test_a_socket_in_a_files_place_does_not_close_the_history(in_process, monkeypatch):
    scene = killed_before_it_replaces_a(in_process)
    monkeypatch.chdir(scene.root)
    os.unlink("a")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("a")
    scene.history.recover()
    assert in_process.read("gone/b") == b"old" and "set-aside" in scene.warnings[0]


def test_nor_does_a_file_that_cannot_be_opened(in_process, monkeypatch):
    scene, synced = killed_before_it_replaces_a(in_process), []
    monkeypatch.setattr(os, "sync", lambda: synced.append("everything"))
    with (scene.root / "a").open("r+") as file:  # a file server holds it so
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        scene.history.recover()
    assert picture(scene.root) == scene.old and synced


def test_deep_files_are_synced_with_few_descriptors(project, api):
    deep = "d/" * 40
    project.write({deep + "a": ""})
    api.play(bash(f"cd {deep}; touch $(seq 20)"), "Done.")
    script = "ulimit -n 256; agent ask --mode write Go; agent undo"
    subprocess.run(["sh", "-ec", script], cwd=project.root, env=project.env, input=b"", check=True)
    assert os.listdir(project.root / deep) == ["a"]
