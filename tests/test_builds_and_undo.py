"""Builds go by the times of files, and so does undo where it keeps no copy."""

import pytest
from support.project import picture

from agentcli.testing import call

SITE = {".gitignore": "dist/\n", "a": "1", "b": "1"}
# The first build is dated back, so that the second is newer however coarse the clock is.
FIRST_BUILD = "mkdir dist; cp a b dist; touch -d 2020-01-01 dist/*"
OBJECT = "\x7fELF"


def bash(command, **options):
    return call("bash", command=command, **options)


def time_of(path):
    return path.stat().st_mtime


@pytest.mark.parametrize("mode", ["write", "full"])
def test_a_rebuild_holds_up_no_undo_of_the_build_before_it(project, work, mode):
    project.write(SITE)
    before = picture(project.root)
    work.turn(bash(FIRST_BUILD))
    work.turn(bash("echo 2 > a; cp a b dist", access=mode), mode=mode)
    after = picture(project.root)
    assert not work.undo().conflicts and not work.undo().conflicts
    assert picture(project.root) == before
    assert not work.redo().conflicts and not work.redo().conflicts
    assert picture(project.root) == after


def test_nor_does_one_that_changes_nothing(project, work):
    project.write(SITE)
    work.turn(bash(FIRST_BUILD), bash("cp a b dist"))
    assert not work.undo().conflicts and not (project.root / "dist").exists()


def test_a_touch_does_not_make_the_users_change_the_turns(project, work):
    project.write(SITE)
    work.turn(bash(FIRST_BUILD))
    work.shell("printf 2 > dist/b; touch -d 2021-01-01 dist/b")
    work.turn(bash("touch dist/b"))
    assert work.undo().conflicts and project.read("dist/b") == b"2"


def test_an_object_that_comes_back_does_not_pass_for_up_to_date(project, work):
    project.write({"a.c": "1", "a.o": OBJECT, "vendored.o": OBJECT})
    work.shell("git init -q; git add a.c vendored.o; touch -d @1000 *")
    work.turn(bash("echo 2 | tee -a a.c a.o vendored.o"))
    work.undo()
    assert [path.name for path in project.root.glob("*.*") if time_of(path) == 1000] == ["a.o"]


def test_nor_does_one_from_a_draft(project, work):
    build = "echo 1 > a.c; printf '\\177ELF' > a.o; touch -d @1000 a.*"
    conversation = work.project.conversation(draft=True, save=False)
    work.turn(bash(build), conversation=conversation)
    work.wait(work.project.drafts.apply())
    assert time_of(project.root / "a.c") > time_of(project.root / "a.o") == 1000
