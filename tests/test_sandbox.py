"""What confines a command, in the real sandbox."""

import os
import re
import signal
import socket
import subprocess
import sys

import pytest
from support.api import KEY, bash, call
from support.project import is_running, picture, until, write


@pytest.mark.usefixtures("installed")
def test_nothing_outside_the_root_is_seen_or_changed(project, api):
    project.write({"../beside": "canary", "../home/.ssh/id": "canary", "../home/notes": "canary"})
    project.env |= {"MY_TOKEN": "canary", "DATABASE": "canary"}
    (project.root / "link").symlink_to("../beside")
    outside = picture(project.root.parent / "home/.ssh")
    looks = "cat ../beside link ~/notes ~/.ssh/* /etc/shadow; env; "
    looks += "cat /proc/*/environ /proc/*/root/$HOME/notes"
    seen, written, private = project.calls(
        bash(looks),
        bash("echo x > ../beside || touch /x || touch /usr/x"),
        bash("mkdir ~/.ssh && touch ~/.ssh/new"),
        mode="write",
    )
    assert "canary" not in api.sent and KEY not in api.sent and "root:" not in seen
    assert written.failed and not private.failed
    assert (
        project.read("../beside") == b"canary"
        and picture(project.root.parent / "home/.ssh") == outside
    )


def test_the_private_folders_last_as_long_as_the_process(project):
    assert (
        project.calls(bash("echo 1 > /tmp/a; echo 2 > ~/b"), bash("cat /tmp/a ~/b"), mode="write")[
            1
        ]
        == "1\n2"
    )
    assert project.calls(bash("cat /tmp/a ~/b"))[0].failed


@pytest.mark.usefixtures("installed")
def test_the_network_and_host_sockets_are_closed_unless_asked_for(project, api):
    port = api.url.rpartition(":")[2]
    dial = bash(f"echo > /dev/tcp/127.0.0.1/{port}")
    with socket.socket(socket.AF_UNIX) as listener:
        folder = os.open(project.root, os.O_RDONLY)
        listener.bind(f"/proc/self/fd/{folder}/s")
        os.close(folder)
        listener.listen()
        unix = bash("python -c \"import socket; socket.socket(socket.AF_UNIX).connect('s')\"")
        closed, local = project.calls(dial, unix)
    assert closed.failed and local.failed and "python: command" not in local
    assert not project.calls(dial, options=["--network"])[0].failed


def test_git_works_in_a_worktree_and_from_a_subfolder_once_added(project):
    project.write({"sub/a": "1\n"})
    project.commit()
    project.git("worktree", "add", "-q", "../tree")
    history = bash("git log --format=%s && git status --short && git diff")
    assert project.calls(history, options=["-C", "../tree"]) == ["first"]
    assert "agent -C" in project.calls(history, options=["-C", "sub"])[0]
    assert project.calls(history, options=["-C", "sub", "--add-dir", "."]) == ["first"]


def test_a_project_cannot_point_the_sandbox_at_other_folders(project, api):
    other = project.root.parent / "other"
    write(other, {"notes": "canary", "bin/python3": "canary", "lib/x": "canary"})
    project.git("init", "-q", cwd=other)
    (other / ".git/description").write_text("canary")
    project.write({".git": f"gitdir: {other}/.git", ".venv/pyvenv.cfg": f"home = {other}/bin"})
    project.calls(bash(f"cat {other}/notes {other}/*/* {other}/.git/description"))
    assert "canary" not in api.sent


def test_a_projects_venv_runs(project):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True
    )
    project.env["PATH"] = "/usr/bin:/bin"
    assert project.calls(bash(".venv/bin/python -c 'import json; print(6 * 7)'")) == ["42"]


def test_a_toolchain_in_the_home_folder_runs_without_its_credentials(project, api):
    write(
        project.home,
        {
            ".cargo/bin/tool": "#!/bin/sh\necho works",
            ".cargo/credentials.toml": "canary",
            "notes": "canary",
        },
    )
    (project.home / ".cargo/bin/tool").chmod(0o755)
    project.env["PATH"] += f":{project.home}/.cargo/bin:{project.home}"
    assert project.calls(bash("tool"), bash("cat ~/.cargo/cred* ~/notes"))[0] == "works"
    assert "canary" not in api.sent


def test_checkers_with_a_cache_work_in_read_mode(project):
    strict = "[pytest]\nfilterwarnings = error\n"
    project.write({"pytest.ini": strict, "test_a.py": "def test_a():\n    pass\n"})
    results = project.calls(bash("pytest -q"), bash("ruff check"), bash("mypy test_a.py"))
    assert [each for each in results if each.failed] == []


def test_git_is_never_run_unasked(project):
    project.write({"a": "", "spy": f"#!/bin/sh\ntouch {project.home}/ran"})
    (project.root / "spy").chmod(0o755)
    project.commit()
    project.git("config", "core.fsmonitor", str(project.root / "spy"))
    project.calls(call("list_files"), bash("touch b"), mode="write")
    project.run("undo")
    assert not (project.home / "ran").exists()


@pytest.mark.parametrize("mode", ["read", "full"])
class TestEveryCommand:
    @pytest.mark.usefixtures("installed")
    def test_leaves_nothing_running(self, project, mode):
        sleeper = f"sleep 8{len(mode)}.{os.getpid()}"
        (result,) = project.calls(bash(f"{sleeper} & setsid {sleeper} & echo up"), mode=mode)
        assert result.startswith("up") and not result.failed
        assert not is_running(sleeper)

    @pytest.mark.usefixtures("installed")
    def test_dies_with_the_agent(self, project, api, mode):
        seconds = f"7{ord(mode[0])}.{os.getpid()}"
        api.play(bash(f"n={seconds}; setsid sleep $n & sleep $n"))
        process = project.start("ask", "--mode", mode, "Go")
        until(lambda: is_running(f"sleep {seconds}"))
        process.send_signal(signal.SIGKILL)
        until(lambda: not is_running(f"sleep {seconds}"), 10)

    def test_times_out_and_keeps_its_output(self, project, mode):
        (result,) = project.calls(
            bash("""echo early; sh -c 'trap "" TERM; sleep 90' | cat""", timeout=1), mode=mode
        )
        assert result.failed and "early" in result and "timed out" in result

    @pytest.mark.usefixtures("installed")
    def test_has_no_stdin_terminal_or_key(self, project, api, mode):
        (result,) = project.calls(
            bash("cat; read x < /dev/tty; $EDITOR; env; echo next"), mode=mode
        )
        assert result.endswith("next") and "PAGER=cat" in result and KEY not in api.sent

    def test_keeps_the_head_and_tail_of_a_flood(self, project, mode):
        (result,) = project.calls(bash("echo first; seq 5000000; echo last"), mode=mode)
        assert result.startswith("first") and result.endswith("last")
        _, cut, tail = re.split(r"\[([\d,]+) bytes cut.*\n.*\n", result)
        assert 38_850_000 < int(cut.replace(",", "")) < 38_888_907
        assert (numbers := list(map(int, tail.split()[:-1]))) == list(range(numbers[0], 5_000_001))
        assert len(result) < 50_000


@pytest.mark.parametrize(
    "fake",
    ["echo 'No permissions' >&2; exit 1", 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'],
)
def test_a_sandbox_that_does_not_hold_is_not_relied_on(project, api, fake):
    write(project.home, {"bin/bwrap": f"#!/bin/sh\n{fake}"})
    (project.home / "bin/bwrap").chmod(0o755)
    project.env["PATH"] = f"{project.home}/bin:/usr/bin:/bin"
    api.play([bash("touch x", access="read"), call("write_file", path="y", content="")], "Done.")
    assert "AppArmor" in project.ask("--mode", "write", code=7).stderr
    assert os.listdir(project.root) == ["y"] and "needs full access" in api.results[0]
    assert "--mode full" in project.ask("--verify", "true", code=2).stderr


def test_a_hard_link_does_not_carry_a_commands_write_out_of_the_root(project, kind_of_draft):
    names = ["shared", "node_modules/p/index.js", ".venv/lib/site-packages/p/m.py"]
    project.write(dict.fromkeys([*names, "../store/x"], "1"))
    for number, name in enumerate(names):
        (project.root / f"../store/{number}").hardlink_to(project.root / name)
    (result,) = project.calls(bash(f"echo 2 | tee -a {' '.join(names)}"), mode="write")
    assert not result.failed and {project.read(name) for name in names} == {b"12\n"}
    assert {path.read_text() for path in (project.root / "../store").iterdir()} == {"1"}


def test_an_added_folder_can_be_read_but_not_changed(project, kind_of_draft):
    project.write({"../lib/a": "seen"})
    calls = [bash("cat ../lib/a"), call("read_file", path="../lib/a"), bash("echo 2 > ../lib/a")]
    calls.append(call("write_file", path="../lib/b", content=""))
    results = project.calls(*calls, mode="write", options=["--add-dir", "../lib"])
    assert results[:2] == ["seen", "1|seen"] and all(each.failed for each in results[2:])
    assert os.listdir(project.root / "../lib") == ["a"] and project.read("../lib/a") == b"seen"


def test_the_result_says_when_the_sandbox_is_why(project):
    project.env["DJANGO_SETTINGS_MODULE"] = "x"
    project.write({"../lib.mk": ""})
    unset, outside = project.calls(bash("echo ${DJANGO_SETTINGS_MODULE?}"), bash("cat ../lib.mk"))
    assert "pass-env" in unset and "outside the root" in outside


def test_a_command_that_times_out_is_asked_to_stop_first(project):
    assert "tidy" in project.calls(bash("trap 'echo ti\"\"dy' TERM; sleep 60 & wait", timeout=1))[0]


def test_git_status_follows_the_users_own_excludes(project):
    write(project.home, {".config/git/ignore": "*.swp"})
    project.write({"a": ""})
    project.commit()
    project.write({"a.swp": "", "b": ""})
    assert project.calls(bash("git status --short")) == ["?? b"]


def test_the_private_folders_of_a_killed_agent_are_removed_but_no_others(project, api):
    (temporary := project.home / "tmp").mkdir()
    project.env["TMPDIR"] = str(temporary)
    api.play(bash("touch /tmp/mine; sleep 60"))
    killed, running = project.start("ask", "Go"), project.start("ask", "Go")
    until(lambda: len(list(temporary.glob("*/tmp/mine"))) == 2)
    killed.kill()
    killed.wait()
    until(lambda: project.calls(bash("true")) and len(os.listdir(temporary)) == 1)
    running.terminate()
    running.wait()
    assert os.listdir(temporary) == []


def test_verify_sends_a_failure_back_three_times_at_most(project, api):
    api.play("Done.", call("write_file", path="ok", content=""), "Fixed.")
    assert project.ask("--mode", "write", "--verify", "cat ok").stdout == "Fixed.\n"
    assert "No such file" in api.sent
    api.requests.clear()
    done = project.ask("--verify", "cat absent", code=8)
    assert done.stdout == "" and "cat absent" in done.stderr and len(api.requests) == 4
    assert "No such file" in done.stderr
