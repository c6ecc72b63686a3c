"""The stored history: its bounds, a root that moves, and what earlier releases wrote."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.api import bash, call
from support.project import REPOSITORY, picture

from agentcli.config.locations import make_project_folder
from agentcli.errors import AgentError
from agentcli.undo import history, store

FIXTURES = REPOSITORY / "tests/fixtures"


def write_file(path, content="new"):
    return call("write_file", path=path, content=content)


def bytes_kept(project):
    return sum(path.stat().st_size for path in project.state.glob("projects/*/kept/*"))


def undo_all(work):
    undone = []
    with pytest.raises(AgentError, match="Nothing to undo"):
        while True:
            undone += work.undo().restored
    return undone


def test_old_turns_and_their_copies_are_dropped(project, work, monkeypatch):
    monkeypatch.setattr(store, "MOST_TURNS", 3)
    for number in range(9):
        work.turn(write_file(f"f{number}", str(number) * 1000))
    assert bytes_kept(project) <= 4000
    assert undo_all(work) in (["f8", "f7", "f6"], ["f8", "f7", "f6", "f5"])


def test_turns_that_left_only_caches_push_out_no_other(project, work, monkeypatch):
    monkeypatch.setattr(store, "MOST_TURNS", 4)
    work.turn(write_file("a"))
    for number in range(7):
        work.turn(bash(f"mkdir -p __pycache__; echo > __pycache__/{number}.pyc"))
    assert undo_all(work) == ["a"]


def test_build_products_go_before_any_turn(project, work, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 1000)
    project.write({"node_modules/big": "x" * 5000})
    work.turn(write_file("first"))
    work.turn(bash("rm -r node_modules; echo > second"))
    work.turn(write_file("third"))
    assert bytes_kept(project) > 5000
    work.turn(write_file("fourth"))
    assert bytes_kept(project) < 1000
    work.undo(), work.undo()
    assert "build products were dropped" in work.undo().remarks[0]
    assert undo_all(work) == ["first"] and picture(project.root) == {}


def test_what_undo_took_out_counts_towards_the_bound(project, work, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 1000)
    work.turn(bash("mkdir node_modules; head -c 5000 /dev/zero > node_modules/big"))
    work.undo()
    work.turn(write_file("a"))
    work.turn(write_file("b"))
    assert bytes_kept(project) < 1000


def test_copies_made_for_a_comparison_do_not_pile_up(project, work, monkeypatch):
    monkeypatch.setattr(history, "_MOST_OUTDATED_BYTES", 500)
    for number in range(3):
        project.write({"data": str(number) * 1000})
        work.turn(bash("true"), mode="full")
    assert bytes_kept(project) == 1000


def test_sessions_and_undo_follow_a_moved_root_but_trust_does_not(project, api):
    project.write({".agent/config.toml": "max-turns = 9\n"})
    project.run("trust", "--yes")
    api.play(write_file("a"), "Done.")
    assert "agent trust" not in project.ask("--mode", "write", prompt="First words.").stderr
    project.root = project.root.rename(project.home / "elsewhere")
    assert "agent trust" in project.ask("-c").stderr
    assert "First words." in json.dumps(api.requests[-1])
    project.run("undo")
    assert not (project.root / "a").exists()


@pytest.mark.parametrize("new_place", ["beside", "home/some/way/off"])
def test_a_new_folder_at_a_moved_roots_path_starts_afresh(project, new_place):
    project.calls(write_file("a"), mode="write")
    (moved := project.root.parent / new_place).parent.mkdir(parents=True, exist_ok=True)
    shutil.copytree(project.root.rename(moved), old_place := project.root)
    assert "Nothing to undo" in project.run("undo", code=1).stderr
    project.ask("-c", code=2)
    project.calls(write_file("b"), mode="write")
    for project.root, name in ((moved, "a"), (old_place, "b")):
        assert len(json.loads(project.run("sessions", "list", "--json").stdout)) == 1
        assert project.run("undo").stdout.endswith(f": {name}\n")


def test_a_root_that_is_deleted_and_made_again_keeps_its_sessions(project):
    session = project.result()["session_id"]
    (clone := project.home / "clone").mkdir()
    project.root.rmdir()
    clone.rename(project.root)
    assert project.result("-c")["session_id"] == session


def test_two_roots_can_change_places(project):
    one, other = project.root, project.home / "other"
    other.mkdir()
    for project.root, name in ((one, "a"), (other, "b")):
        project.calls(write_file(name), mode="write")
    between = one.rename(project.home / "between")
    other.rename(one), between.rename(other)
    for project.root, name in ((one, "b"), (other, "a")):
        assert project.run("undo").stdout.endswith(f": {name}\n")


def test_an_agent_that_is_still_open_does_not_lose_track_of_its_moved_root(project, work):
    work.turn(write_file("a"))
    project.root = project.root.rename(project.home / "elsewhere")
    work.diff()
    project.run("undo")


def test_a_copy_or_a_new_folder_with_the_same_inode_adopts_nothing(project, work):
    work.turn(write_file("a"))
    copy = shutil.copytree(project.root, project.home / "copy")
    signature = next(project.state.glob("projects/*/root"))
    shutil.rmtree(project.root)
    born = signature.read_bytes().partition(b" ")[2]
    signature.write_bytes(b"%d %s" % (copy.stat().st_ino, born))
    project.root = copy
    assert "Nothing to undo" in project.run("undo", code=1).stderr


def install(project, name):
    folder = make_project_folder(project.root)
    with closing(sqlite3.connect(folder / "undo.sqlite")) as database:
        database.executescript((FIXTURES / name).read_text())
    return folder


def test_version_1_still_opens(project, work):
    install(project, "undo-1.sql")
    work.shell("umask 022; echo new > a.txt")
    project.run("undo")
    assert project.read("a.txt") == b"old\n"


# Each of these histories holds: a turn of edits; one of a command; `mv data store` with no
# sandbox; and a turn that was undone. Version 1 had no copy of `big`, nor of `node_modules`.
AS_THE_TURNS_LEFT_IT = """umask 022; mkdir -p new/deep store __pycache__; ln -s new link
echo edited > a.txt; chmod +x a.txt; echo c > new/deep/c; echo K=1 > .env
truncate -s {size} store/big; touch -d @1700000000 store/big"""


def undo_and_redo_the_four_turns(project, work):
    assert work.redo().restored == ["d.txt"] and project.read("d.txt") == b"undone\n"
    newest = picture(project.root)
    assert [work.undo().conflicts for _ in range(4)] == [[]] * 4
    assert (project.read("a.txt"), project.read("gone/b")) == (b"old\n", b"b\n")
    assert project.read("link") == b"old\n" and project.read("data/big")
    assert project.read("node_modules/p/i.js") == b"p\n" and not (project.root / "new").exists()
    assert [work.redo().conflicts for _ in range(4)] == [[]] * 4
    assert picture(project.root) == newest


def test_turns_of_version_1_are_undone_and_redone(project, work):
    install(project, "undo-1-turns.sql")
    work.shell(AS_THE_TURNS_LEFT_IT.format(size=10_000_001))
    project.write({"node_modules/p/i.js": "p\n"})
    undo_and_redo_the_four_turns(project, work)


def test_turns_of_version_2_are_undone_and_redone(project, work):
    kept = install(project, "undo-2/undo.sql") / "kept"
    shutil.copytree(FIXTURES / "undo-2/kept", kept)
    (moved,) = kept.glob("moved-*")  # git has not kept its time
    mtime = int(
        re.search(rf"{moved.name}:\d+:(\d+)", (FIXTURES / "undo-2/undo.sql").read_text())[1]
    )
    os.utime(moved, ns=(mtime, mtime))
    work.shell(AS_THE_TURNS_LEFT_IT.format(size=5))
    undo_and_redo_the_four_turns(project, work)


def test_a_command_that_version_1_lost_in_a_crash_is_undone(project, work):
    folder = install(project, "undo-1-crashed.sql")
    work.shell(AS_THE_TURNS_LEFT_IT.format(size=10_000_001))
    project.write({"node_modules/p/i.js": "p\n"})
    with closing(sqlite3.connect(folder / "undo.sqlite")) as database:
        (uncopied,) = database.execute("SELECT state FROM tree WHERE path = ?", [b".env"])
    if "?" in uncopied[0]:
        work.shell(f"touch -d @{uncopied[0][-19:-9]}.{uncopied[0][-9:]} .env")
    before = picture(project.root)
    work.shell("echo crash > a.txt; rm new/deep/c; touch e")
    (folder / "command.json").write_text('{"turn": "09b720584cce", "protected": []}')
    assert work.undo().restored == ["a.txt", "e", "new/deep/c"]
    assert picture(project.root) == before


def test_a_newer_version_is_refused_and_left_as_it_is(project, work):
    work.turn(write_file("a"))
    with closing(sqlite3.connect(next(project.state.glob("projects/**/undo.sqlite")))) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer release" in project.run("undo", code=1).stderr and project.read("a")
