"""What becomes of a command's changes, on an overlay and on a private copy."""

import os
import signal
import sqlite3
import subprocess

import pytest
from support.api import bash, call, edit
from support.meddling import while_it_runs
from support.project import AGENT, is_running, picture, until, write

from agentcli.sandbox import scratch

pytestmark = pytest.mark.usefixtures("kind_of_draft")


def test_doctor_says_which_kind_is_in_use(project, kind_of_draft):
    assert kind_of_draft in project.run("doctor").stdout.partition("drafts: ")[2].split("\n")[0]


def test_in_read_mode_a_command_may_write_and_its_changes_are_dropped(project):
    project.write({"a": "1\n", "m": ""})
    before = picture(project.root)
    made, again = project.calls(bash("mkdir d; sort a > d/n; cat d/n"), bash("ls"))
    assert made == "1\n[Dropped its changes to: d/n.]" and again == "a\nm"
    assert picture(project.root) == before


def test_dropping_a_change_to_a_file_that_git_would_list_gives_exit_code_7(project, api):
    project.write({"a": "1", "b.log": "1", ".gitignore": "*.log"})
    project.calls(bash("echo 2 > b.log; touch a; : >> a"))
    api.play(bash("echo 2 > a"), "Done.")
    done = project.ask("-q", code=7)
    assert done.stdout == "Done.\n" and "bash echo 2 > a: its changes to a were" in done.stderr
    assert project.read("a") == project.read("b.log") == b"1"


def test_stderr_names_every_dropped_change(project, api):
    names = [f"{number}. Chapter.md" for number in range(10, 25)]
    project.write(dict.fromkeys(names, "text"))
    api.play(bash("rm *.md"), "Done.")
    assert f"{', '.join(names)} were dropped (--mode write)\n" in project.ask(code=7).stderr


def test_read_access_drops_them_in_any_mode(project):
    project.write({"a": "1"})
    for mode in ("write", "full"):
        (result,) = project.calls(bash("rm a", access="read"), mode=mode)
        assert "Dropped its changes to: a" in result and project.read("a") == b"1"


def test_a_failed_command_lands_but_one_that_times_out_does_not(project):
    failed, stopped = project.calls(
        bash("touch a; false"), bash("touch b; sleep 60", timeout=1), mode="write"
    )
    assert failed.failed and "changed nothing" in stopped and os.listdir(project.root) == ["a"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_command_that_is_interrupted_or_loses_its_agent_lands_nothing(project, api, number):
    project.write({"a": "1"})
    sleeper = f"sleep 61.{os.getpid()}{number}"
    api.play(bash(f"rm a; touch b; {sleeper}"), "Done.")
    process = project.start("ask", "--mode", "write", "Go")
    until(lambda: is_running(sleeper))
    process.send_signal(number)
    process.communicate()
    until(lambda: not is_running(sleeper))
    assert project.calls(bash("ls"), mode="write") == ["a"] == os.listdir(project.root)


def test_what_the_user_saves_meanwhile_is_theirs(project):
    project.write({"a": "1", "notes": "1"})
    while_it_runs(project, "echo 2 > a", lambda: project.write({"notes": "mine", "new": "mine"}))
    assert project.read("a") == b"2\n"
    project.run("undo")
    assert [project.read(name) for name in ("a", "notes", "new")] == [b"1", b"mine", b"mine"]


@pytest.mark.parametrize(
    ("command", "meddle", "named"),
    [
        ("echo 2 > d/a", lambda root: write(root, {"d/a": "mine"}), "d/a"),
        ("echo 2 > d/a", lambda root: (root / "d/a").unlink(), "d/a"),
        ("echo 2 > d/n", lambda root: write(root, {"d/n": "mine"}), "d/n"),
        ("rm -r d", lambda root: write(root, {"d/n": "mine"}), "d"),
        ("echo 2 > d/a", lambda root: (root / "d").rename(root / "e"), "d"),
    ],
)
def test_a_file_that_both_changed_keeps_everything_from_landing(project, command, meddle, named):
    project.write({"d/a": "1"})
    theirs = {}

    def save():
        meddle(project.root)
        theirs.update(picture(project.root))

    result = while_it_runs(project, f"touch other; {command}", save)
    assert result.failed and f"None of the command's changes landed. {named}" in result
    assert picture(project.root) == theirs


def test_a_dropped_change_gives_exit_code_7_also_if_the_user_changed_that_file(project):
    project.write({"a": "1"})
    while_it_runs(project, "echo 2 > a", lambda: project.write({"a": "mine"}), "read", code=7)
    assert project.read("a") == b"mine"


def test_a_cache_that_both_changed_keeps_nothing_else_from_landing(project):
    project.write({"__pycache__/m.pyc": "1"})
    command = "touch other; echo 2 > __pycache__/m.pyc"
    result = while_it_runs(project, command, lambda: project.write({"__pycache__/m.pyc": "3"}))
    assert not result.failed and project.read("other") == b""
    assert project.read("__pycache__/m.pyc") == b"3"


def test_agents_in_one_root_do_not_wait_for_each_other(project, api):
    from support.api import Api
    from support.project import Project

    other = Project(project.root.parent, Api())
    other.env["PATH"] = project.env["PATH"]
    while_it_runs(project, "touch a", lambda: other.calls(bash("touch b"), mode="write"))
    other.api.close()
    assert sorted(os.listdir(project.root)) == ["a", "b"]


def test_an_open_database_is_not_replaced(project):
    database = sqlite3.connect(project.root / "app.db")
    database.executescript("pragma journal_mode=wal; create table t(x); insert into t values (1)")
    empty = "import sqlite3; sqlite3.connect('app.db').executescript('delete from t')"
    (result,) = project.calls(bash(f'python -c "{empty}"'), mode="write")
    assert result.failed and "app.db" in result and "locked" in result
    assert database.execute("select * from t").fetchall() == [(1,)]
    database.close()


def test_a_folder_can_be_renamed(project):
    project.write({"old/a": "1", "old/deep/b": "2", "lib/c": "3"})
    (project.root / "old/link").symlink_to("a")
    project.commit()
    before = picture(project.root / "old")
    rename = "python -c \"import os; os.rename('lib', 'new/lib')\""
    (result,) = project.calls(bash(f"git mv old new && {rename} && mv new/lib ."), mode="write")
    assert not result.failed and picture(project.root / "new") == before
    assert project.git("status", "--short").count(b"R  old/") == 3


def test_each_command_sees_what_has_landed_or_been_saved_before_it(project, api):
    project.write({"a": "1"})

    def save(request):
        project.write({"../saved": "4", "new": "5"})
        os.replace(project.root / "../saved", project.root / "a")
        return bash("cat a new")

    look = bash("cat a; ls")
    api.play(look, edit("a", "1", "2"), look, bash("rm a; echo 3 > a"), look, save, "Done.")
    project.ask("--mode", "write")
    assert [api.results[at] for at in (0, 2, 4, 5)] == ["1a", "2a", "3\na", "45"]


BUILD = bash(
    "mkdir -p target; [ target/out -nt src ] && echo fresh || { sleep .02; cp src target/out; }"
)


def test_dropped_build_products_serve_later_commands(project, api):
    project.write({"src": "1", ".gitignore": "target"})
    api.play(BUILD, BUILD, "Done.")
    project.ask()
    assert "target/" in api.results[0] and api.results[1] == "fresh"
    assert not (project.root / "target").exists()


def test_products_of_dropped_sources_are_not_kept_and_dropped_ones_never_land(project, api):
    project.write({"src": "1", ".gitignore": "target"})
    tainted = bash("echo 2 > src; mkdir target; cp src target/out", access="read")
    dropped = BUILD | {"input": BUILD["input"] | {"access": "read"}}
    api.play(tainted, bash("ls", access="read"), dropped, bash("ls; touch b"), "Done.")
    project.ask("--mode", "write")
    assert api.results[1] == api.results[3] == "src"
    assert not (project.root / "target").exists()


def test_kept_products_give_way_to_the_users_own_build(project, api):
    project.write({"src": "1", ".gitignore": "target"})

    def build_outside(request):
        project.write({"target/out": "mine"})
        return bash("cat target/out")

    api.play(BUILD, build_outside, "Done.")
    project.ask()
    assert api.results[1] == "mine"


def test_touching_a_file_lands_its_time_and_is_no_turn_to_undo(project):
    project.write({"a": "1"})
    os.utime(project.root / "a", (1, 1))
    project.calls(bash("touch a"), mode="write")
    assert (project.root / "a").stat().st_mtime > 1
    project.run("undo", code=1)


def test_a_killed_agents_draft_does_not_show_in_the_next_run(project, api):
    project.write({"a": "1", "d/b": "2"})
    sleeper = f"sleep 62.{os.getpid()}"
    api.play(bash(f"echo 3 > a; rm -r d; chmod 500 .; {sleeper}"))
    process = project.start("ask", "--mode", "write", "Go")
    until(lambda: is_running(sleeper))
    process.kill()
    process.communicate()
    until(lambda: not is_running(sleeper))
    assert project.calls(bash("cat a d/b; touch c"), call("list_files"), mode="write")[0] == "12"
    assert project.read("c") == b""


def test_a_scratch_folder_goes_though_another_thread_is_removing_its_files(tmp_path, monkeypatch):
    remove = scratch.Cursor.remove

    def just_after_the_other_thread(cursor, path):
        remove(cursor, path)
        remove(cursor, path)

    monkeypatch.setattr(scratch.Cursor, "remove", just_after_the_other_thread)
    with scratch.scratch_folder(str(tmp_path)) as folder:
        write(tmp_path / folder, dict.fromkeys("abcdef", ""))
    assert not (tmp_path / folder).exists()


def test_a_file_that_cannot_replace_a_pipe_is_named(project):
    os.mkfifo(project.root / "events")
    (told,) = project.calls(bash("rm events; echo 1 | tee events > b"), mode="write", code=None)
    assert "events" in told and "a pipe" in told and project.read("b") == b"1\n"


@pytest.mark.parametrize("command", ["rm -r run", "mv run old", "rm -r run; touch run"])
def test_a_pipe_in_a_removed_folder_costs_no_other_change(project, kind_of_draft, command):
    project.write({"run/deep/log": "1"})
    os.mkfifo(project.root / "run/deep/events")
    calls = bash(f"{command}; echo 1 > b"), bash("echo 2 > run/deep/c")
    project.calls(*calls, mode="write", code=None)
    assert sorted(os.listdir(project.root / "run/deep")) == ["c", "events"]
    assert project.read("b") == b"1\n"


def test_an_unreadable_file_that_keeps_a_copy_from_landing_is_the_reason_given(project, api):
    project.refuse_overlays()
    project.write({"run/closed": "1", "run/log": "2"})
    (project.root / "run/closed").chmod(0)
    api.play(bash("rm -r run; touch b"), "Done.")
    not_as_root = ["unshare", "--map-user=1000", "--map-group=1000"]
    argv = [*not_as_root, AGENT, "ask", "--mode", "write", "Go"]
    subprocess.run(argv, cwd=project.root, env=project.env, input=b"", capture_output=True)
    assert "unreadable" in api.results[-1] and not (project.root / "b").exists()
    assert sorted(os.listdir(project.root / "run")) == ["closed", "log"]
