"""`agent undo` and `redo`: which turn they take, and what they leave to the user."""

import asyncio
import os
import shutil

import pytest
from support.api import bash, call, edit
from support.project import is_running, picture, until

from agentcli.errors import AgentError

both_ways = pytest.mark.parametrize("mode", ["write", "full"])


def write_file(path, content="new"):
    return call("write_file", path=path, content=content)


@both_ways
def test_edits_and_commands_are_shown_undone_and_redone(project, api, mode):
    project.write({"a": "1\n", "gone/b": "2\n", "x.log": "log\n", ".gitignore": "*.log\n"})
    before = picture(project.root)
    command = bash("rm -r gone x.log; mkdir -p n/e; echo new > n/c; chmod +x a")
    api.play([edit("a", "1", "one"), command], "Done.")
    assert project.result("--mode", mode)["changed"] == ["a", "gone/b", "n/c", "x.log"]
    after = picture(project.root)
    project.ask()
    shown = project.run("diff").stdout
    assert "-1\n+one\n" in shown and "+++ b/n/c" in shown and "-log" in shown
    project.run("undo")
    assert picture(project.root) == before
    project.run("undo", code=1)
    project.ask("-c")
    assert "The user undid your changes to: a, gone/b" in api.last
    project.run("redo")
    assert picture(project.root) == after
    project.run("redo", code=1)


def test_undo_goes_further_back_each_time(project, work):
    for number in "123":
        work.turn(bash(f"echo {number} >> n"))
    for step, content in [(work.undo, b"1\n2\n"), (work.undo, b"1\n"), (work.redo, b"1\n2\n")]:
        step()
        assert project.read("n") == content


def test_a_turn_that_left_only_caches_is_passed_over(project, work):
    work.turn(write_file("a"))
    work.turn(bash("mkdir __pycache__; touch __pycache__/a.pyc"))
    assert work.undo().restored == ["a"]


@both_ways
def test_redo_works_after_later_turns(project, work, mode):
    work.turn(bash("echo 1 > a; head -c 11000000 /dev/urandom > big"), mode=mode)
    after = picture(project.root)
    work.undo()
    work.turn(write_file("b"))
    work.redo()
    assert picture(project.root).items() > after.items()
    assert work.undo().restored == ["a", "big"]


def test_named_paths_alone_are_undone(project, work):
    project.write({"a": "1", "d/b": "1", "d/c": "1"})
    work.turn(bash("echo 2 | tee a d/b d/c"))
    work.turn(write_file("later"))
    project.run("undo", "d")
    assert [project.read(name) for name in ("a", "d/b", "later")] == [b"2\n", b"1", b"new"]
    project.run("redo", "d/c")
    assert [project.read(name) for name in ("d/b", "d/c")] == [b"1", b"2\n"]
    assert "Nothing to undo in nothing" in project.run("undo", "nothing", code=1).stderr
    assert "outside the root" in project.run("undo", "../home", code=2).stderr


def test_what_the_user_changed_since_is_left_alone(project, work):
    project.write({"a": "1", "c": "1"})
    work.turn(edit("a", "1", "2"), edit("c", "1", "2"), bash("mkdir d"))
    project.write({"a": "3", "b": "mine", "d/e": "mine"})
    said = project.run("undo", code=1).stderr
    assert [project.read(name) for name in ("a", "b", "c", "d/e")] == [b"3", b"mine", b"1", b"mine"]
    assert "a: left alone" in said and project.read(said.split()[-1]) == b"1"
    project.write({"a": "2"})
    assert work.undo("a").restored == ["a"] and project.read("a") == b"1"


def test_an_undo_that_restores_nothing_uses_up_no_turn(project, work):
    work.turn(write_file("first"))
    work.turn(write_file("d/a"))
    project.write({"d/a": "mine"})
    assert project.run("undo", code=1).stdout == "Undid nothing.\n"
    project.write({"d/a": "new"})
    assert work.undo().restored == ["d/a"] and list(picture(project.root)) == ["first"]


def test_what_the_user_changed_in_mid_turn_is_kept(project, work):
    def meddle():
        project.write({"a": "agent\nmine\n", "d/mine": "mine"})
        return bash("echo again >> a; rm d/mine")

    work.turn(bash("echo agent > a; mkdir d"), meddle)
    assert work.undo().conflicts == ["a: undone only back to your own change"]
    assert (project.read("a"), project.read("d/mine")) == (b"agent\nmine\n", b"mine")


def test_a_turn_that_is_undone_in_its_middle_can_be_undone_again(project, work):
    def undo_then_write():
        project.run("undo")
        return write_file("b")

    work.turn(write_file("a"), undo_then_write)
    work.undo()
    assert picture(project.root) == {}
    assert [work.redo().restored, work.redo().restored] == [["b"], ["a"]]


@both_ways
def test_a_link_that_leads_to_itself_is_undone(project, mode):
    project.write({".gitignore": "*\n"})
    before = picture(project.root)
    project.calls(bash("mkdir f; ln -s x f/x; ln -s y y"), mode=mode)
    assert not project.calls(call("list_files"))[0].failed
    project.run("undo")
    assert picture(project.root) == before


def test_undo_never_writes_through_a_link(project, work):
    project.write({"d/a": "1", "d/b": "1", "../other/a": "2"})
    work.turn(edit("d/a", "1", "2"), bash("rm d/b"))
    shutil.rmtree(project.root / "d")
    (project.root / "d").symlink_to("../other")
    assert len(work.undo().conflicts) == 2
    assert project.read("../other/a") == b"2" and not (project.root / "../other/b").exists()


def test_a_folder_that_the_user_removed_is_made_again(project, work):
    project.write({"d/e/a": "1"})
    work.turn(bash("rm d/e/a"))
    shutil.rmtree(project.root / "d")
    assert not work.undo().conflicts and project.read("d/e/a") == b"1"


def test_undo_and_redo_on_another_branch_are_refused(project, work):
    project.write({"a": "1"})
    project.commit()
    project.git("branch", "-M", "trunk")
    work.turn(edit("a", "1", "2"))
    for command, content in [("undo", b"2"), ("redo", b"1")]:
        project.git("switch", "-C", "other")
        assert "branch trunk" in project.run(command, code=1).stderr
        assert project.read("a") == content
        project.git("switch", "trunk")
        project.run(command)


@both_ways
def test_a_turn_that_made_a_branch_is_undone_and_redone(project, work, mode):
    project.write({"a": "1"})
    project.commit()
    work.turn(bash("git switch -c new && echo 2 > a"), mode=mode)
    assert not work.undo().conflicts and project.read("a") == b"1"
    assert not work.redo().conflicts and project.read("a") == b"2\n"
    assert project.git("branch", "--show-current") == b"new\n"


def test_a_conversation_undoes_its_own_turn(project, work):
    first, second = work.project.conversation(), work.project.conversation()
    work.turn(write_file("first"), conversation=first)
    work.turn(write_file("second"), conversation=second)
    assert work.wait(first.undo()).restored == ["first"]
    with pytest.raises(AgentError, match="Nothing to undo"):
        work.wait(first.undo())
    with pytest.raises(AgentError, match="Nothing to redo"):
        work.wait(second.redo())
    assert list(picture(project.root)) == ["second"]


@both_ways
def test_two_agents_do_not_wait_for_each_other(project, api, work, mode):
    marker = f"sleep 600.{os.getpid()}"
    api.play(bash(f"echo 1 > slow; sleep $((600)).{os.getpid()}"), "Done.")
    with project.start("ask", "--mode", mode, "Go") as slow:
        try:
            until(lambda: is_running(marker))
            work.turn(bash("echo 2 > quick"), write_file("edited"))
            work.turn(write_file("undone"))
            assert work.undo().restored == ["undone"]
        finally:
            slow.terminate()
    if mode == "full":
        assert work.undo().restored == ["slow"]
    assert work.undo().restored == ["edited", "quick"] and picture(project.root) == {}


def test_turns_that_land_together_are_undone_apart(project, work):
    async def together():
        await asyncio.gather(*(work.take_turn(bash(f"echo > {n}1; echo > {n}2")) for n in "abc"))

    work.wait(together())
    undone = sorted(work.undo().restored for _ in "abc")
    assert undone == [["a1", "a2"], ["b1", "b2"], ["c1", "c2"]]


@both_ways
def test_nothing_changes_when_it_cannot_be_recorded(project, work, mode):
    work.turn(write_file("a", "1"))
    next(project.state.glob("projects/**/undo.sqlite")).write_bytes(b"not a database" * 100)
    told = work.turn(edit("a", "1", "2"), bash("rm a"), mode=mode)
    assert told.count("undo history") == 2 and project.read("a") == b"1"
