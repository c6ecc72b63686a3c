"""`.lfsconfig` in a worktree or repository that a command has just made."""

import pytest
from support.git_work import assert_quiet, repository, sh, work

__all__ = ["repository"]
WORKTREE, CLONE = (
    "git worktree add -q w",
    "git clone -q --no-hardlinks . w; git -C w remote rm origin",
)
REDIRECT = "git config -f w/.lfsconfig lfs.url https://theirs.example"
TRACK = "git config -f .lfsconfig lfs.url https://ours.example; git add .; git commit -qm lfs"


def apply(project, commands):
    results = work(project, *commands, options=["--draft"], code=None)
    project.run("drafts", "apply", code=None)
    return results


@pytest.mark.parametrize(
    "commands",
    [
        [f"{WORKTREE}; {REDIRECT}"],
        [f"{WORKTREE}; {REDIRECT}; git -C w add ."],
        [f"{WORKTREE}; {REDIRECT}; mv w/.lfsconfig w/x; ln -s x w/.lfsconfig"],
        [f"{CLONE}; {REDIRECT}"],
        [WORKTREE, REDIRECT],
        ["git init -q w", REDIRECT],
    ],
)
def test_a_commands_own_does_not_land(repository, commands):
    sh(repository, TRACK)
    assert "it is protected" in apply(repository, commands)[-1]
    assert "theirs" not in sh(repository, "cat w/.lfsconfig || true")


@pytest.mark.parametrize("command", [WORKTREE, CLONE, f"{CLONE}; git -C w worktree add -q v"])
def test_a_checked_out_one_lands(repository, command):
    sh(repository, f"{TRACK}; echo '# not staged' >> .lfsconfig")
    assert_quiet(apply(repository, [command]))
    assert b"ours" in repository.read("w/.lfsconfig")


def test_one_in_an_ordinary_folder_is_an_ordinary_file(repository):
    assert_quiet(work(repository, f"mkdir w; {REDIRECT}"))


@pytest.mark.parametrize("run", [lambda project, commands: work(project, *commands), apply])
def test_a_checked_out_one_goes_with_its_worktree(repository, run):
    sh(repository, f"{TRACK}; {WORKTREE}")
    assert_quiet(run(repository, ["git worktree remove w"]))
    assert not (repository.root / "w").exists()
    repository.run("undo")
    assert sh(repository, "git -C w status -sb") == "## w\n"
    repository.run("redo")
    assert not (repository.root / "w").exists()


@pytest.mark.parametrize(
    ("mine", "command"),
    [
        ("echo '# mine' >> w/.lfsconfig", "git worktree remove -f w"),
        (":", "rm w/.lfsconfig"),
        (":", "rm -r w .git/HEAD"),
    ],
)
def test_any_other_stays(repository, mine, command):
    sh(repository, f"{TRACK}; {WORKTREE}; {mine}")
    work(repository, command, code=None)
    assert b"ours" in repository.read("w/.lfsconfig")
