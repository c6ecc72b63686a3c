"""Someone else uses git while a command does."""

import pytest
from support.git_work import repository, sh
from support.meddling import while_it_runs

__all__ = ["repository"]
SET_UP = "git branch old; echo n > n; git add n; git commit -qm n"
STATE = "git show-ref; git worktree list; git status -sb"


@pytest.mark.parametrize(
    ("command", "mine"),
    [
        ("git branch -qD old", "git switch -q old"),
        ("git branch -f old main", "git switch -q old"),
        ("git switch -q old", "git branch -qD old"),
        ("git switch -q old", "git branch -f old main"),
        ("git worktree add -q w old", "git switch -q old"),
        ("git tag t old", "git tag t; git pack-refs"),
        ("git tag t/one", "git tag t; git pack-refs"),
    ],
)
def test_the_command_gives_way_on_the_same_ref(repository, command, mine):
    sh(repository, SET_UP)
    left = []
    result = while_it_runs(
        repository, command, lambda: left.append(sh(repository, f"{mine}; {STATE}"))
    )
    assert "changed while the command ran" in result and [sh(repository, STATE)] == left


@pytest.mark.parametrize(
    ("command", "mine"),
    [
        ("git switch -q old", "git branch other"),
        ("git worktree add -q w old", "git switch -qc other"),
        ("git commit -q --allow-empty -m more; git tag t", "git branch -qD old"),
    ],
)
def test_other_refs_are_no_obstacle(repository, command, mine):
    sh(repository, f"{SET_UP}; git pack-refs --all")
    assert "land" not in while_it_runs(repository, command, lambda: sh(repository, mine))
