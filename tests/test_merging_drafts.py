"""A lasting draft, and what happens to the real files meanwhile."""

import os
import shutil

import pytest
from support.project import picture

from agentcli.errors import MergeConflict, UsageError
from agentcli.testing import call
from agentcli.undo.history import UndoHistory
from agentcli.undo.lasting.history import DraftHistory

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def conversation(work):
    return work.project.conversation(draft=True, save=False)


@pytest.fixture
def in_the_draft(work, conversation):
    return lambda command: work.turn(call("bash", command=command), conversation=conversation)


@pytest.fixture
def apply(work):
    return lambda: work.wait(work.project.drafts.apply())


def just_before(monkeypatch, step, act):
    """Has the user act when a command has ended, and before the draft's history does this."""
    usual = getattr(DraftHistory, step)
    monkeypatch.setattr(DraftHistory, step, lambda *given: (act(), usual(*given))[1])


def test_a_save_between_the_merge_and_its_landing_is_merged_too(
    project, in_the_draft, apply, monkeypatch
):
    project.write({"a": LINES})
    in_the_draft("sed -i 's/line 2$/ours/' a")
    usual, saves = UndoHistory.land, [{"a": LINES + "theirs\n"}, {}]
    monkeypatch.setattr(
        UndoHistory, "land", lambda *given: (project.write(saves.pop(0)), usual(*given))
    )
    apply()
    assert project.read("a").decode() == LINES.replace("line 2\n", "ours\n") + "theirs\n"


def test_a_save_at_the_last_moment_is_not_taken_for_the_drafts_base(
    project, in_the_draft, apply, monkeypatch
):
    project.write({"a": "old\n"})
    just_before(monkeypatch, "land", lambda: project.write({"a": "the user's own\n"}))
    assert "None of the command's changes landed" in in_the_draft("echo new > a")
    apply()
    assert project.read("a") == b"the user's own\n"


@pytest.mark.parametrize(
    "since", ["echo run > .agentignore", "git init -q; git config core.hooksPath run"]
)
def test_what_has_become_off_limits_does_not_land(project, work, in_the_draft, apply, since):
    project.write({"run/pre-commit": "old\n"})
    in_the_draft("echo new > run/pre-commit")
    work.shell(since)
    with pytest.raises(MergeConflict):
        apply()
    assert project.read("run/pre-commit") == b"old\n"


def test_folders_follow_the_files_that_are_left(project, in_the_draft, apply):
    project.write({"stays/a": "", "returns/b": ""})
    in_the_draft("rm -r stays; touch returns/new")
    project.write({"stays/mine": ""})
    shutil.rmtree(project.root / "returns")
    apply()
    assert sorted(picture(project.root)) == ["returns", "returns/new", "stays", "stays/mine"]


def test_a_binary_file_is_never_merged(project, in_the_draft, apply):
    project.write({"a": "\0\1\2\0\0\n" + LINES})
    in_the_draft("echo more >> a")
    project.write({"a": "\0\3\4\0\0\n" + LINES})
    with pytest.raises(MergeConflict):
        apply()


def test_a_merge_keeps_a_mode_that_the_user_has_set(project, in_the_draft, apply):
    project.write({"a": LINES})
    in_the_draft("echo more >> a")
    (project.root / "a").chmod(0o700)
    apply()
    assert picture(project.root) == {"a": ("0o100700", f"{LINES}more\n".encode())}


def test_a_draft_changes_no_real_files_time(project, in_the_draft):
    project.write({"a": ""})
    os.utime(project.root / "a", (1000, 1000))
    in_the_draft("touch a")
    assert (project.root / "a").stat().st_mtime == 1000


BUILD = "mkdir -p build; echo theirs | tee a build/a.o build/b.o"


def test_a_build_made_since_stays_and_the_sources_land(project, in_the_draft, apply):
    project.write({".gitignore": "build/\n"})
    in_the_draft(BUILD)
    project.write({"build/a.o": "mine"})
    apply()
    assert os.listdir(project.root / "build") == ["a.o"] and project.read("build/a.o") == b"mine"
    assert project.read("a") == b"theirs\n"


def test_a_build_made_during_a_command_does_not_cost_its_sources(
    project, in_the_draft, monkeypatch
):
    project.write({".gitignore": "build/\n", "build/old": ""})
    just_before(monkeypatch, "review", lambda: project.write({"build/a.o": "mine"}))
    in_the_draft(BUILD)
    assert in_the_draft("cat a build/*.o") == "theirs\nmine"


def test_undo_in_a_draft_takes_no_paths(work, conversation, in_the_draft):
    in_the_draft("touch a b")
    with pytest.raises(UsageError, match="whole turn"):
        work.wait(conversation.undo("a"))


def test_an_applied_file_shares_nothing_with_the_draft(project, work, in_the_draft):
    """Or its ctime would change when the draft is removed, and git would take it for modified."""
    in_the_draft("echo new > a; ln -s a link")
    drafts = work.project.drafts
    work.wait(drafts.land(drafts.shelf.find(None), "turn"))
    assert [(project.root / name).lstat().st_nlink for name in ("a", "link")] == [1, 1]


def test_an_applied_file_keeps_its_other_names_and_attributes(project, in_the_draft, apply):
    noted = """python -c 'import os; os.setxattr("a", "user.note", b"kept")'"""
    in_the_draft(f"echo new > a; ln a b; {noted}; echo closed > c; chmod 000 c")
    apply()
    assert (project.root / "a").samefile(project.root / "b")
    assert os.getxattr(project.root / "a", "user.note") == b"kept"
    assert (project.root / "c").stat().st_size == len("closed\n")
