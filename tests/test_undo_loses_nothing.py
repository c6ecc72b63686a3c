"""Undo of files of any size and kind, and what it does when it has no copy."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support.api import bash, call, edit
from support.project import is_running, picture, until
from support.work import Work

from agentcli.undo import comparison

both_ways = pytest.mark.parametrize("mode", ["write", "full"])
LARGE = os.urandom(1000) * 10_001


def undoes_and_redoes(work, *script, mode="write"):
    before = picture(work.root)
    told = work.turn(*script, mode=mode)
    after = picture(work.root)
    assert after != before, told
    for step, expected in [(work.undo, before), (work.redo, after), (work.undo, before)]:
        assert step().conflicts == []
        assert picture(work.root) == expected


@both_ways
def test_large_files_and_ignored_folders_come_back(project, work, mode):
    project.write({"dump": LARGE, "vendor/a/b.c": "mine", ".gitignore": "vendor/\nlib/\n"})
    project.commit()
    for command in ("gzip -1 dump", "echo >> dump", "mv vendor lib", "rm -rf vendor/*"):
        undoes_and_redoes(work, bash(command), mode=mode)


def test_a_large_file_is_followed_through_both_kinds_of_turn(project, work):
    work.turn(bash("head -c 11000000 /dev/zero > big"))
    work.turn(bash("echo >> big"), mode="full")
    work.turn(bash("echo >> big"))
    assert [work.undo().conflicts for _ in range(3)] == [[]] * 3 and picture(project.root) == {}
    assert [work.redo().conflicts for _ in range(3)] == [[]] * 3
    assert len(project.read("big")) == 11_000_002


INSTALL = """
rm -r node_modules/old; mkdir -p node_modules/{new,.bin} .venv/lib/site-packages/p
echo 2 > node_modules/new/i.js; ln -s ../new/i.js node_modules/.bin/new
echo 1.0.1 > node_modules/kept/version; touch -d 1985-10-26 node_modules/kept/version
touch .venv/pyvenv.cfg; echo 2 > .venv/lib/site-packages/p/m.py; echo 2 > lock
"""


def test_an_installation_is_undone_as_a_whole(project, work, kind_of_draft):
    project.write({"node_modules/old/i.js": "1", "node_modules/kept/version": "1.0.0\n"})
    work.shell("touch -d 1985-10-26 node_modules/kept/version")
    before = picture(project.root)
    undoes_and_redoes(work, bash(INSTALL))
    work.redo()
    project.write({".venv/lib/site-packages/p/__pycache__/m.pyc": "made by running it"})
    assert work.undo().restored == [".venv/", "lock", "node_modules/"]
    assert picture(project.root) == before
    work.redo()
    project.write({"node_modules/new/i.js": "patched"})
    (conflict,) = work.undo().conflicts
    assert conflict.startswith("node_modules: left alone, because of node_modules/new/i.js")
    assert project.read("node_modules/kept/version") == b"1.0.1\n"


def test_a_first_installation_with_no_sandbox_is_undone(work):
    undoes_and_redoes(work, bash("mkdir -p node_modules/a; echo > node_modules/a/b"), mode="full")


def test_a_command_cannot_take_a_folder_out_of_undo(project, work):
    project.write({"target/n": "good"})
    project.commit()
    project.git("rm", "-r", "--cached", "target")
    undoes_and_redoes(work, bash("echo target/ > .gitignore; echo bad > target/n"), mode="full")


@pytest.fixture
def too_large_to_copy(project, monkeypatch):
    monkeypatch.setattr(comparison, "LARGEST_COPY", 1000)
    project.write({"data/big": "x" * 2000, "small": "1"})


@pytest.mark.parametrize("command", ["mv data store", "mv data/big small", "chmod +x data/big"])
def test_an_uncopied_file_that_was_only_moved_is_moved_back(work, too_large_to_copy, command):
    undoes_and_redoes(work, bash(command), mode="full")


@pytest.mark.parametrize(
    "command", ["gzip -c data/big > made; rm data/big", "cp data/big made; : > data/big"]
)
def test_what_may_be_the_last_copy_stays(project, work, too_large_to_copy, command):
    project.write({"other": "y" * 3000})
    told = work.turn(bash(f"{command}; echo 2 > small; mv other moved"), mode="full")
    assert "no copy of these, which the command changed: data/big" in told
    assert "made: left alone, it may be all that is left" in "\n".join(work.undo().conflicts)
    assert project.read("made") and project.read("small") == b"1" and project.read("other")


def test_a_moved_folder_that_undo_did_not_look_into_stays(project, work):
    project.write({"node_modules/a": "only"})
    assert "no copy" in work.turn(bash("mv node_modules lib"), mode="full")
    assert work.undo().conflicts and project.read("lib/a") == b"only"


@pytest.mark.parametrize(
    "command",
    [
        "mkdir data; mv ../downloads/only data/",
        "mv ../downloads data",
        "mkdir data; mv node_modules/only data/",
        "mv ../downloads data; printf ly >> data/only; truncate -s 4 data/only",
    ],
)
def test_a_file_moved_in_from_where_undo_does_not_look_stays(project, work, command):
    project.write({"../downloads/only": "only", "node_modules/only": "only"})
    told = work.turn(bash(f"{command}; echo > made"), mode="full")
    assert "Undo will leave these" in told and "data/only" in told
    assert work.undo().restored == ["made"] and project.read("data/only") == b"only"


@pytest.mark.parametrize(
    "command", ["cp -p ../outside new", "ln ../outside new", "mv a new; echo >> new; echo > a"]
)
def test_an_old_file_that_has_another_copy_is_undone(project, work, command):
    project.write({"../outside": "1", "a": "22"})
    undoes_and_redoes(work, bash(command), mode="full")


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_text("x")])
def test_a_lost_copy_never_means_that_the_file_did_not_exist(project, work, damage):
    project.write({"a": "1"})
    work.turn(bash("echo 2 > a"))
    for path in project.state.glob("projects/*/kept/*"):
        damage(path)
    assert "no copy" in work.undo().conflicts[0] and project.read("a") == b"2\n"


@both_ways
def test_what_the_user_does_after_a_crash_is_theirs(project, api, work, mode):
    project.write({"a": "1", "notes": "1", "obsolete": "1"})
    marker = f"sleep 600.{os.getpid()}"
    api.play(bash(f"rm a; echo ours > b; sleep $((600)).{os.getpid()}"), "Done.")
    with project.start("ask", "--mode", mode, "Go") as agent:
        until(lambda: is_running(marker))
        agent.kill()
    until(lambda: not is_running(marker) and not list(project.state.glob("projects/*/running/*")))
    project.write({"notes": "mine", "new": "mine"})
    (project.root / "obsolete").unlink()
    project.run("undo", code=0 if mode == "full" else 1)
    contents = {name: content for name, (_, content) in picture(project.root).items()}
    assert contents == {"a": b"1", "notes": b"mine", "new": b"mine"}


def test_the_same_holds_if_nothing_could_note_the_crash(project, api, work):
    project.write({"a": "1", "notes": "1"})
    work.turn(bash("true"), mode="full")
    marker = comparison.leave_marker(next(project.state.glob("projects/*")), "lost", None)
    work.shell("rm a; echo ours > b")
    marker.touch()  # the last sign of life
    until(lambda: project.write({"notes": "mine"}) or ctime(project.root / "notes") > ctime(marker))
    project.write({"new": "mine"})
    assert work.undo().restored == ["a", "b"]
    assert project.read("notes") == project.read("new") == b"mine"


def ctime(path):
    return path.stat().st_ctime


def test_a_save_during_an_unconfined_command_can_be_had_back(project, work):
    project.write({"notes": "1"})
    work.turn(bash("echo mine > notes"), mode="full")
    work.undo()
    work.turn(bash("echo later > other"), mode="full")
    work.redo("notes")
    assert project.read("notes") == b"mine\n"


OWNER = """
import sqlite3, sys
database = sqlite3.connect("app.db", isolation_level=None)
database.execute(sys.argv[1]).fetchall()
print(flush=True)
input()
"""
DELETE = """python3 -c 'import sqlite3; c = sqlite3.connect("app.db"); c.execute("delete from t")
c.commit(); c.close()'; echo 2 > other"""


@pytest.fixture
def database(project):
    with closing(sqlite3.connect(project.root / "app.db")) as opened:
        opened.executescript("pragma journal_mode=wal; create table t (x); insert into t values(1)")
    owners = []

    def open_it(query="select * from t"):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        owner = subprocess.Popen([sys.executable, "-c", OWNER, query], cwd=project.root, **pipes)
        owners.append(owner)
        owner.stdout.readline()
        return owner

    yield open_it
    for owner in owners:
        with owner:
            owner.kill()


def rows(project):
    with closing(sqlite3.connect(project.root / "app.db")) as opened:
        return [x for (x,) in opened.execute("select * from t")]


@both_ways
def test_an_open_database_is_undone_only_once_it_is_closed(project, work, database, mode):
    work.turn(bash(DELETE), mode=mode)
    owner = database()
    outcome = work.undo()
    assert not outcome.restored and "another process has it locked" in outcome.conflicts[0]
    owner.communicate(b"\n")
    assert rows(project) == []
    assert not work.undo().conflicts and rows(project) == [1]


def test_nothing_lands_on_an_open_database(project, work, database):
    database()
    told = work.turn(bash(DELETE))
    assert "app.db" in told and "locked" in told
    assert rows(project) == [1] and not (project.root / "other").exists()


def test_a_database_is_not_put_under_a_newer_log(project, work, database):
    work.turn(bash(DELETE))
    (owner := database("insert into t values (2)")).kill()
    owner.wait()
    assert "app.db: left alone" in work.undo().conflicts[0] and rows(project) == [2]


@pytest.mark.parametrize("is_far", [False, True])
def test_hard_links_stay_linked(in_process, another_file_system, monkeypatch, is_far):
    if is_far:
        monkeypatch.setenv("XDG_STATE_HOME", str(another_file_system))
    in_process.write({"a": "one two\n", "dump": LARGE, "node_modules/a": "1"})
    a, b = in_process.root / "a", in_process.root / "b"
    b.hardlink_to(a)
    with Work(in_process.root) as work:
        work.turn(edit("a", "one", "1"), edit("b", "two", "2"))
        assert a.read_text() == "1 2\n" and a.samefile(b)
        work.undo()
        assert a.read_text() == "one two\n" and a.samefile(b)
        undoes_and_redoes(work, bash("rm -r a b node_modules; gzip -1 dump; ln -s dump l"))
        assert a.samefile(b)


@both_ways
def test_undo_does_not_write_through_a_hard_link(project, work, mode):
    project.write({"a": "A", "b": "B", "cur": "C", "../outside": "O"})
    (project.root / "new").hardlink_to(project.root / "../outside")
    undoes_and_redoes(work, bash("ln -f a b; mv new cur"), mode=mode)
    assert project.read("../outside") == b"O"


def test_an_edit_keeps_owner_group_mode_and_attributes(project, work):
    project.write({"shared/a": "1"})
    is_root, path = os.geteuid() == 0, project.root / "shared/a"
    user, group = (4321, 4322) if is_root else (os.geteuid(), max([os.getegid(), *os.getgroups()]))
    for each in (path, path.parent):
        os.chown(each, user, group)
        each.chmod(0o2775)
    os.setxattr(path, "user.note", b"kept")
    work.turn(edit("shared/a", "1", "2"), edit("shared/a", "2", "3"))
    for step in (work.diff, work.undo, work.redo):
        step()
        status = path.stat()
        assert (status.st_uid, status.st_gid, status.st_mode) == (user, group, 0o102775)
        assert os.getxattr(path, "user.note") == b"kept"
    assert path.read_text() == "3"
    work.turn(call("write_file", path="shared/d/new", content="1"))
    assert (path.parent / "d/new").stat().st_gid == group


@both_ways
def test_closed_files_and_folders_are_undone(project, work, mode):
    project.write({"closed/a": "1", "b": "1"})
    (project.root / "closed").chmod(0o555)
    command = "chmod u+w closed; rm closed/a; mkdir n; echo > n/c; chmod 555 closed n; chmod 400 b"
    undoes_and_redoes(work, bash(command), mode=mode)


@both_ways
def test_folders_1500_deep_are_undone(project, work, mode):
    deep = "d/" * 1500
    try:
        work.turn(bash(f"mkdir -p {deep} && echo 1 > {deep}f"), mode=mode)
        assert not work.undo().conflicts and os.listdir(project.root) == []
        assert not work.redo().conflicts and project.read(deep + "f") == b"1\n"
    finally:
        work.shell("rm -rf d")
