"""Someone else uses git while a command does."""

import asyncio

import pytest
from support.api import bash
from support.git_work import assert_quiet, reftable, repository, sh, work
from support.meddling import while_it_runs

from agentcli import Project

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
        ("git branch -f old main", "git branch -m old older"),
        ("git pack-refs --all", "rm .git/refs/heads/old"),  # as a newer git deletes it
        ("rm .git/refs/heads/old", "git pack-refs --all"),
        ("git rebase -x false --root old", "git worktree add -q ../w old"),
        ("echo 2 > a.txt; git add a.txt", "git rm -q --cached n"),
        ("git commit -q --allow-empty -m x", "git commit -q --allow-empty -m y; git gc -q"),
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


@pytest.mark.parametrize(
    "mine", ["touch n; git status", "git gc -q", "git fetch -q . old:refs/remotes/peer/old"]
)
def test_gits_upkeep_is_no_obstacle(repository, kind_of_draft, mine):
    sh(repository, f"{SET_UP}; git switch -qc fix/one")
    command = "git fetch -q . main old:refs/remotes/peer/old; echo 2 > a.txt; git commit -qam two"
    assert "land" not in while_it_runs(repository, command, lambda: sh(repository, mine))
    assert sh(repository, "git fsck; git status -s; git log --format=%s") == "two\nn\nfirst\n"


def test_a_dropped_stash_does_not_come_back(repository):
    sh(repository, "echo 2 > a.txt; git stash -q")
    while_it_runs(repository, "echo 3 > a.txt; git stash", lambda: sh(repository, "git stash drop"))
    assert sh(repository, "git stash list") == ""


@pytest.mark.parametrize("lock", [".git/index.lock", ".git/refs/heads/main.lock"])
def test_nothing_lands_under_gits_lock(repository, lock):
    command = "echo 2 > a.txt; git commit -qam two"
    result = while_it_runs(repository, command, (repository.root / lock).touch)
    assert f"{lock}: git is at work" in result
    assert sh(repository, f"rm {lock}; git status -s; git log --format=%s") == "first\n"


def test_a_lock_file_of_the_projects_is_no_obstacle(repository):
    repository.write({"Gemfile": "", "Gemfile.lock": "", "index": "", "index.lock": ""})
    assert_quiet(work(repository, "echo 2 | tee Gemfile index"))
    assert sh(repository, "cat Gemfile index") == "2\n2\n"


def test_git_may_be_used_before_an_approval(repository, in_process):
    async def approve(approval):
        sh(repository, "git switch -q old")
        return True

    async def ask():
        async with Project(repository.root, mode="confirm") as project:
            await project.conversation(approve=approve).ask("Go")

    sh(repository, SET_UP)
    repository.api.play(bash("git branch -f old main"), "Ok")
    asyncio.run(ask())
    assert "changed while the command ran" in repository.api.results[-1]
    assert sh(repository, "git status -s") == ""


def test_reftables_that_were_merged_meanwhile_are_named_as_the_cause(repository):
    head = sh(repository, "git rev-parse HEAD").strip()
    first, second, merged = (reftable(n, {"refs/heads/main": head}) for n in (1, 2, 3))
    sh(repository, first)
    result = while_it_runs(
        repository, second, lambda: sh(repository, f"rm .git/reftable/*; {merged}")
    )
    assert "its refs changed while the command ran" in result
