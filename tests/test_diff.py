"""`agent diff`."""

import subprocess

import pytest
from support.api import bash, edit
from support.project import picture

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.mark.parametrize("mode", ["write", "full"])
def test_it_is_a_patch_that_git_applies(project, work, mode):
    project.write({"a": "1\n", "old": LINES, "d/moved": LINES + "x\n", "gone": "no end"})
    command = "echo 2 > a; chmod +x a; mv old new; mv d/moved .; echo y >> moved; rm gone; : > d/e"
    work.turn(bash(command + "; ln -s a link"), mode=mode)
    patch, after = project.run("diff").stdout, picture(project.root)
    assert "rename from old\nrename to new\n" in patch and "rename from d/moved\n" in patch
    assert "-line" not in patch
    work.undo()
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=project.root, check=True)
    assert picture(project.root) == after


def test_stat_counts_lines_and_sums_up_dependencies(project, work):
    project.write({"a": "1\n", "old": LINES})
    work.turn(bash("seq 2 3 > a; mv old new; mkdir node_modules; echo canary > node_modules/x"))
    assert project.run("diff", "--stat").stdout.splitlines() == [
        "a           +2 -1",
        "old => new  +0 -0",
        "node_modules/: 1 file added",
        "2 files changed, +2 -1",
    ]
    assert "canary" not in work.diff() and "rename" not in project.run("diff", "a").stdout


def test_a_file_that_was_renamed_and_edited_is_shown_as_one(project, work):
    project.write({"a": LINES, "b": LINES.upper(), "gone": "}\n\n" * 9 + "the rest of it\n" * 3})
    renames = "mv a z; echo more >> z; sed 1d b > y; rm b"
    work.turn(bash(f"{renames}; head -18 gone > other; seq 100 120 >> other; rm gone"))
    assert project.run("diff", "--stat").stdout.splitlines()[:-1] == [
        "a => z  +1 -0",
        "b => y  +0 -1",
        "gone    +0 -21",
        "other   +39 -0",
    ]


def test_session_shows_all_its_turns_and_nothing_of_the_users(project, work):
    project.write({"a": "one\n", "b": "one\n" + LINES})
    work.turn(bash("echo > earlier"), conversation=work.project.conversation())
    session = work.project.conversation()
    work.turn(edit("a", "one", "two"), edit("b", "one", "first"), conversation=session)
    project.write({"b": "first\n" + LINES + "mine\n"})
    work.turn(edit("a", "two", "three"), bash("sed -i 7asecond b"), conversation=session)
    whole = project.run("diff", "--session").stdout
    assert "-one\n+three\n" in whole and "+first" in whole and "+second" in whole
    assert "earlier" not in whole and "mine" not in whole
    assert "-two\n+three\n" in project.run("diff").stdout


def test_secrets_are_copied_only_for_unconfined_commands_and_never_shown(project, work):
    project.write({".env": "K=canary"})
    work.turn(bash("touch a"))
    assert not any(
        b"canary" in path.read_bytes() for path in project.state.glob("projects/**/kept/*")
    )
    work.turn(bash("echo K=other > .env"), mode="full")
    assert project.run("diff").stdout == "Secret file .env differs\n"
    work.undo()
    assert project.read(".env") == b"K=canary"


def test_a_large_file_is_named_but_not_shown(project, work):
    work.turn(bash("head -c 11000000 /dev/zero > big"))
    assert work.diff() == "File big added (11,000,000 bytes)\n"
    work.turn(bash("mv big moved"))
    assert "rename from big" in work.diff()
