"""The disk that holds a command's draft runs full, while the project's own has room."""

import itertools
import shlex
import subprocess
import sys

import pytest
from support.api import bash
from support.project import AGENT, picture

from agentcli.sandbox import bubblewrap
from agentcli.testing import call

ASK = "agent ask --mode write Go"
FILL = "head -c 5000000 /dev/zero > big"


def with_a_small_state_disk(project, script=ASK, size="size=4m,nr_inodes=400"):
    (small := project.home.with_name("small")).mkdir()
    mount = f'mount -t tmpfs -o {size} none "$XDG_STATE_HOME"; '
    argv = ["unshare", "-rm", "sh", "-ec", mount + script, AGENT]
    env = project.env | {"XDG_STATE_HOME": str(small)}
    return subprocess.run(
        argv, cwd=project.root, env=env, input="", capture_output=True, text=True, timeout=100
    )


@pytest.mark.parametrize(
    "command",
    [
        f"{FILL}; echo new > a; rm big",
        f"exec 2>/dev/null; {FILL}; echo new > a; sleep 1; rm big",
        "exec 2>/dev/null; : > a; touch $(seq 500); sleep 1; rm [0-9]*",
    ],
    ids=["for a moment", "in silence", "of inodes"],
)
def test_a_command_that_ran_out_of_room_lands_nothing(project, api, kind_of_draft, command):
    project.write({"a": "old\n"})
    api.play(bash(command), bash("echo 1 > b"), "Done.")
    done = with_a_small_state_disk(project)
    assert project.read("a") == b"old\n" and sorted(picture(project.root)) == ["a", "b"]
    assert api.results[0].failed and "/small/" in api.results[0] and "ran full" in done.stderr


def test_a_file_that_does_not_fit_in_the_draft_keeps_the_rest_from_landing(project, api):
    project.write({"log": "x" * 5_000_000, "extra": "1"})
    before = picture(project.root)
    api.play(bash("cat extra >> log; rm extra"), "Done.")
    with_a_small_state_disk(project)
    assert picture(project.root) == before and "ran full" in api.results[0]


def test_nothing_cut_short_stays_in_a_lasting_draft(project, api):
    project.write({"a": "old\n"})
    api.play(bash("echo 1 > b"), bash(f"{FILL}; echo new > a; rm big"), "Done.")
    with_a_small_state_disk(project, "agent ask --draft Go; agent drafts apply")
    assert project.read("a") + project.read("b") == b"old\n1\n"


def test_a_build_that_was_cut_short_serves_no_later_command(project, api):
    project.write({".gitignore": "build/\n"})
    api.play(bash(f"mkdir build; cd build; {FILL}; echo 1 > a.o; rm big"), bash("ls"), "Done.")
    with_a_small_state_disk(project, "agent ask Go")
    assert "ran full" in api.results[0] and "build" not in api.results[1]


def test_a_command_that_only_speaks_of_a_full_disk_lands(project):
    project.calls(bash("touch a; echo 1 > /dev/full; echo Disk quota exceeded"), mode="write")
    assert project.read("a") == b""


def test_so_it_does_on_a_disk_with_little_room(project, api):
    line = "echo 'test_saving[No space left on device] PASSED'"
    api.play(bash(f"echo 1 > a; {line}"), "Done.")
    # However long this machine stalls, that is no time to fill the disk.
    slow = "from agentcli.sandbox.drafts import room; room._FASTEST_WRITER = 1"
    code = f"{slow}; import runpy; runpy.run_path({AGENT!r}, run_name='__main__')"
    script = shlex.join([sys.executable, "-c", code, *ASK.split()[1:]])
    with_a_small_state_disk(project, script, size="size=950m")
    assert project.read("a") == b"1\n"


def test_a_file_that_was_emptied_beside_that_message_does_not_land(project, api):
    """So it looks when `fallocate` has filled the disk for too short a time to be seen."""
    project.write({"a": "old\n"})
    api.play(bash(": > a; echo 'write error: No space left on device'"), "Done.")
    with_a_small_state_disk(project, size="size=950m")
    assert project.read("a") == b"old\n"


def test_a_sandbox_that_was_started_while_the_disk_was_full_is_not_used(project, work, monkeypatch):
    arguments, launches = bubblewrap.arguments, itertools.count(1)

    def the_second_is_read_only(*given):
        return [*arguments(*given), *["--remount-ro", str(project.root)] * (next(launches) == 2)]

    monkeypatch.setattr(bubblewrap, "arguments", the_second_is_read_only)
    work.turn(call("bash", command="touch a"), call("bash", command="touch b"))
    assert sorted(picture(project.root)) == ["a", "b"]
