"""Git's commands that do not look at the files again find the index in step with what landed."""

import pytest
from support.git_work import assert_quiet, repository, sh, work

__all__ = ["repository"]
COMMIT = "echo new > a.txt; ln -s a.txt link; git add .; git commit -qm second"
# Git mostly compares times to the second. Another inode shows however quick the test is.
WITH_OTHER_INODES = "; for f in a.txt link; do cp -a $f copy; mv copy $f; done"


def stale(project, folder="."):
    return sh(project, f"git -C {folder} diff-files --name-only")


@pytest.mark.parametrize("options", [[], ["--draft"]])
def test_a_commit_leaves_no_file_looking_changed(repository, kind_of_draft, options):
    assert_quiet(work(repository, COMMIT + WITH_OTHER_INODES, options=options))
    if options:
        repository.run("drafts", "apply")
    assert stale(repository) == ""
    for command in ("undo", "redo"):
        repository.run(command)
        assert stale(repository) == sh(repository, "git fsck --no-dangling; git status -s") == ""
    assert sh(repository, "git log -1 --format=%s") == "second\n"


def test_the_user_can_abort_a_merge_that_a_command_began(repository):
    sh(repository, f"git switch -qc side; {COMMIT}; git switch -q main")
    assert_quiet(work(repository, "git merge --no-ff --no-commit side" + WITH_OTHER_INODES))
    sh(repository, "git merge --abort")
    assert repository.read("a.txt") == b"a\n"


def test_a_worktrees_index_is_refreshed_too(repository):
    sh(repository, "git worktree add -q w")
    assert_quiet(work(repository, f"cd w; {COMMIT}{WITH_OTHER_INODES}"))
    assert stale(repository, "w") == ""


def test_a_file_that_differs_from_its_entry_still_shows(repository):
    old = "touch -d 2020-01-01 a.txt"
    work(repository, f"echo new > a.txt; {old}; git add .; echo bad > b; mv b a.txt; {old}")
    assert stale(repository) == "a.txt\n"


def test_a_file_that_git_wrote_again_to_no_effect_is_in_step(repository, kind_of_draft):
    sh(repository, "touch -d 2020-01-01 a.txt; git status")
    assert_quiet(work(repository, "rm a.txt; git checkout -q a.txt; echo c > c; git add c"))
    assert stale(repository) == ""


def test_the_index_does_not_confirm_a_guess_at_a_secret(repository):
    repository.write({".agentignore": "private/\n", "private/pin": "1234\n"})
    guess = "$(echo 1234 | git hash-object -w --stdin)"
    assert_quiet(work(repository, f"git update-index --add --cacheinfo 100644,{guess},private/pin"))
    assert "size: 0" in sh(repository, "git ls-files --debug private")
    for command in ("undo", "redo"):
        repository.run(command)
    assert "size: 0" in sh(repository, "git ls-files --debug private")
