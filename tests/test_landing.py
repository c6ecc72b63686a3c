"""A landing is whole or absent, whatever stops it and whenever."""

import errno
import os
import resource
import signal
import subprocess
import sys

import pytest
from support.api import bash, edit
from support.landings import NEW, Scene, at_step, in_a_child, kill
from support.project import AGENT, picture, until, write

from agentcli.threads import Abandoned
from agentcli.undo import landing, rollback, store
from agentcli.undo.history import UndoHistory
from agentcli.workspace import Workspace

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(params=["near", "far"])
def scene(request, in_process, another_file_system, monkeypatch):
    """The store is in memory, and the root lies beside it or on the disk."""
    root = another_file_system / "root" if request.param == "near" else in_process.root
    monkeypatch.setenv("XDG_STATE_HOME", str(state := another_file_system / "state"))
    for module in (landing, rollback):  # syncing is slow, and only a loss of power needs it
        monkeypatch.setattr(module, "sync", lambda paths: None)
    (made := Scene(root, state)).set_up()
    return made


def fail():
    raise OSError(errno.ENOSPC, "No space left on device")


def cancel():
    raise Abandoned


def before_making(name, mishap):
    return lambda event, arguments: event == "os.mkdir" and arguments[0] == name and mishap()


@pytest.mark.parametrize("mishap", [kill, fail, cancel])
@pytest.mark.parametrize("action", ["land", "undo"])
def test_it_is_whole_or_absent_whichever_step_goes_wrong(scene, action, mishap):
    outcomes = []
    while outcomes.count("whole") < 6:  # the last of those steps only tidy up
        scene.set_up()
        start, end = (scene.old, scene.new) if action == "land" else (scene.new, scene.old)
        if action == "undo":
            scene.land()
        code = in_a_child(getattr(scene, action), at_step(len(outcomes), mishap))
        if mishap is fail:  # what it reports is true at once
            assert picture(scene.root) == (start if code else end)
        scene.history.recover()
        now = picture(scene.root)
        assert now in (start, end), len(outcomes)
        outcomes.append("whole" if now == end else "absent")
        if now == scene.new:
            scene.undo()
            assert picture(scene.root) == scene.old
        elif action == "undo":
            scene.redo()
            assert picture(scene.root) == scene.new
        else:
            assert scene.history.changed_paths("turn") == []
    assert outcomes.count("absent") > 15 and not scene.warnings


@pytest.mark.parametrize("mishap", [kill, fail])
def test_a_rollback_can_itself_go_wrong_at_any_step(scene, mishap):
    for number in range(30):
        scene.set_up()
        in_a_child(scene.land, before_making("was_a_file", kill))
        assert picture(scene.root) not in (scene.old, scene.new)
        in_a_child(scene.history.recover, at_step(number, mishap))
        scene.history.recover()
        contents = {name: content for name, (_, content) in picture(scene.root).items()}
        assert contents == {name: content for name, (_, content) in scene.old.items()}, number


def test_a_killed_landing_is_taken_back_with_no_further_run(scene):
    in_a_child(scene.land, before_making("was_a_file", kill), is_guarded=True)
    until(lambda: not list(scene.state.glob("agentcli/projects/*/landing")))
    assert picture(scene.root) == scene.old


def test_a_single_file_is_taken_back_at_once_too_and_not_by_a_later_run(scene):
    def land_until_the_record():
        store.Store.record = lambda *_: kill()
        scene.history.write("turn", scene.history.workspace.locate("one"), None, b"1")

    assert in_a_child(land_until_the_record, lambda *_: None, is_guarded=True) == -signal.SIGKILL
    until(lambda: picture(scene.root) == scene.old)
    scene.history.recover()  # waits for the guardian, which is still tidying up


def test_a_killed_landing_is_taken_back_in_a_root_that_was_moved(scene):
    in_a_child(scene.land, before_making("was_a_file", kill))
    moved = scene.root.rename(scene.root.with_name("moved"))
    UndoHistory(Workspace(moved), print).recover()
    assert picture(moved) == scene.old and not scene.root.exists()


def test_what_cannot_go_back_is_set_aside_and_the_history_goes_on(scene, project):
    in_a_child(scene.land, before_making("was_a_file", kill))
    write(scene.root, {"a": "the user's own", "../outside/keep": "1"})
    (scene.root / "gone").symlink_to("../outside")
    subprocess.run([sys.executable, "-m", "agentcli.undo.recover", scene.root], check=True)
    scene.history.recover()
    assert (scene.root / "a").read_text() == "the user's own"
    assert os.listdir(scene.root / "../outside") == ["keep"]
    places = [warning.rpartition(" is at ")[2].rstrip(".") for warning in scene.warnings]
    assert [os.path.basename(place) for place in places] == ["a", "b"]
    assert all(scene.root.joinpath(place).read_text() == "old" for place in places)
    scene.history.write("next", scene.history.workspace.locate("next"), None, b"1")
    scene.undo()


def test_a_damaged_plan_does_not_hold_up_the_history(scene):
    in_a_child(scene.land, before_making("was_a_file", kill))
    next(scene.state.rglob("plan.json")).write_bytes(b"")
    scene.history.write("next", scene.history.workspace.locate("next"), None, b"1")
    assert "damaged" in scene.warnings[0] and list(scene.state.rglob("set-aside/*/old-*"))


@pytest.mark.parametrize("name", ["a", "gone/b", "gone/new", "made"])
@pytest.mark.parametrize("is_under_way", [False, True])
def test_a_save_at_the_last_moment_stops_the_landing(scene, name, is_under_way):
    saves = [lambda: write(scene.root, {name: "the user's own"})]

    def save_at_the_first_removal(event, arguments):
        if saves and event == "os.remove" and arguments[0] == "c":
            saves.pop()()

    if not is_under_way:
        saves.pop()()
    assert in_a_child(scene.land, save_at_the_first_removal) == 1
    assert (scene.root / name).read_text() == "the user's own"
    now = picture(scene.root)
    assert {**now, name: None} == {**scene.old, name: None}


def test_a_folder_that_has_become_a_link_is_not_followed(scene):
    outside = (scene.root / "gone").rename(scene.root.with_name("outside"))
    (scene.root / "gone").symlink_to(outside)
    scene.proposals = [each for each in scene.proposals if each.path.endswith("gone/b")]
    with pytest.raises(landing.Conflict):
        scene.land()
    assert (outside / "b").read_text() == "old"


def test_the_draft_keeps_no_name_of_a_landed_file(scene):
    scene.land()
    assert [(scene.root / name).stat().st_nlink for name in NEW] == [1] * len(NEW)


def test_an_edit_that_passes_the_limit_on_file_size_changes_nothing(project, api):
    project.write({"a": "1" + "x" * 400_000})
    (project.root / "b").hardlink_to(project.root / "a")
    before = picture(project.root)
    api.play(edit("a", "1", "2" * 200_000), "Done.")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (550_000, 550_000))

    with project.start("ask", "--mode", "write", "--no-session", "Go", preexec_fn=limit) as agent:
        agent.communicate()
    assert "File too large" in api.results[-1] and picture(project.root) == before
    assert not list(project.state.glob("projects/*/kept/*"))


ON_A_SMALL_DISK = """
mount -t tmpfs -o size=2m none "$1"; mkdir -p "$1"/app; cd "$2"
head -c 900000 /dev/urandom > shrinks; echo 1 > grows; echo 1 > other; ln other twin
cksum * > /dev/stderr; "$0" ask --mode write Go > /dev/null 2>&1; cksum *; ls -A | wc -l
"$0" ask --mode write Again > /dev/null 2>&1; cat other; "$0" undo
"""


@pytest.mark.parametrize("full", ["root", "store", "both"])
def test_a_full_disk_leaves_all_as_it_was_and_room_for_the_next_change(project, api, full):
    small = project.home.with_name("small")
    small.mkdir()
    root = project.root if full == "store" else small / "app"
    env = project.env | ({} if full == "root" else {"XDG_STATE_HOME": f"{small}/state"})
    size = 700_000 if full == "root" else 400_000
    command = f": > shrinks; for f in grows other w x; do head -c {size} /dev/urandom > $f; done"
    api.play(bash(command if full != "both" else command.replace(" w x", "")), "Done.",
             edit("other", "1", "2"), "Done.")  # fmt: skip
    argv = ["unshare", "-rm", "sh", "-ec", ON_A_SMALL_DISK, AGENT, small, root]
    done = subprocess.run(argv, env=env, input="", capture_output=True, text=True, timeout=100)
    assert "No space left" in str(api.requests[1]["messages"][-1])
    assert done.stdout == f"{done.stderr}4\n2\nUndid the changes to 2 paths: other, twin\n"
