"""The user's work stays where it was if git's copy of it cannot land."""

import pytest
from support.git_work import sh
from support.submodules import COMMIT, UPDATE, repository, work

__all__ = ["repository"]


@pytest.mark.parametrize(
    "put_away",
    [
        "git stash -q",
        "git commit -qam mine; git switch -q --detach HEAD~",
        "git switch -qc side; git commit -qam mine; git switch -q main",
        "git commit -qam mine; git revert --no-edit HEAD",
        "git stash push -q a; git pack-refs --all",
    ],
)
@pytest.mark.parametrize("damage", ["rm .git/logs/HEAD", "rm -rf .git/modules"])
def test_work_stays_in_the_files_if_gits_copy_cannot_land(repository, put_away, damage):
    sh(repository, f"{UPDATE}; echo mine > a")
    (result,) = work(repository, f"{put_away}; {damage}", code=None)
    assert repository.read("a") == b"mine\n" and "No file was changed" in result


@pytest.mark.parametrize(
    "put_away", ["git commit -qam mine; git rm -q a", "git add a; git restore --source=HEAD a"]
)
def test_work_stays_in_the_files_if_git_recorded_a_stand_in_too(repository, put_away):
    sh(repository, "echo KEY=abcdefgh12345678 > .env; echo mine > a")
    (result,) = work(repository, f"{put_away}; git add -f .env", code=None)
    assert repository.read("a") == b"mine\n" and "No file was changed" in result


TO_TMP = "git worktree add -q /tmp/w; git -C /tmp/w stash pop -q"
CRLF = r"git config core.autocrlf true; printf 'mine\r\n' > a"
ANEW = "git init -q; git add a; git commit -qm all; git rm -q a"


@pytest.mark.parametrize(
    ("before", "command"),
    [
        (CRLF, "git commit -qam mine; git rm -q a; git add -f .env"),
        ("", "git commit -qam mine; git rm -q a; git repack -qd; git add -f .env"),
        ("git add a; git reset -q", "git add a; git restore -s HEAD a; rm .git/logs/HEAD"),
        ("", f"rm -rf .git; {ANEW}"),
        ("rm -rf .git; git config --global core.hooksPath h; mkdir h; touch h/x", ANEW),
        (CRLF, f"git stash -q; {TO_TMP}"),
        ("git add a", f"git stash push -q a; {TO_TMP}"),
        ("", f"git stash -q; git repack -qd; {TO_TMP}"),
    ],
)
def test_work_stays_in_the_files_in_whatever_form_git_held_it(repository, before, command):
    sh(repository, f"echo KEY=abcdefgh12345678 > .env; echo mine > a; {before}")
    (result,) = work(repository, command, code=None)
    assert sh(repository, "cat a").strip() == "mine" and "file was changed either" in result


def test_an_edit_lands_beside_a_dependency_that_is_cloned_anew(repository):
    clone = f"git clone -q http://{repository.host}/deep/.git w/deep"
    sh(repository, f"{clone}; cd w/deep; {COMMIT} old")
    work(repository, f"rm -rf w; {clone}; echo more >> a", code=None)
    assert repository.read("a") == b"a\nmore\n"


def test_an_edit_lands_beside_a_worktree_outside_the_root(repository):
    sh(repository, "echo mine > a")
    work(repository, "git worktree add -q /tmp/w; echo more >> a; git commit -qam a", code=None)
    assert repository.read("a") == b"mine\nmore\n"


@pytest.mark.parametrize("top", ["w", "/tmp/w"])
def test_work_stays_in_the_files_if_the_worktree_it_went_to_cannot_land(repository, top):
    sh(repository, "git config core.hooksPath .husky; echo mine > a")
    move = f"git stash -q; git worktree add -q {top}; git -C {top} stash pop -q"
    (result,) = work(repository, move, code=None)
    assert repository.read("a") == b"mine\n" and "No other file was changed" in result


@pytest.mark.parametrize("branch", ["hooks/fix", "attributes"])
@pytest.mark.parametrize("then", ["true", "git switch -q main"])
def test_a_submodules_branch_that_cannot_land_takes_no_work_along(repository, branch, then):
    sh(repository, f"{UPDATE}; echo mine > vendor/lib/file")
    commit = f"cd vendor/lib; git switch -qc {branch}; git commit -qam mine; {then}"
    (result,) = work(repository, commit, code=None)
    assert sh(repository, "cd vendor/lib; git status -s; cat file") == " M file\nmine\n"
    assert "needs full access" in result


@pytest.mark.parametrize("top", ["w", "/tmp/w"])
@pytest.mark.parametrize("older", ["", "echo older > a; git stash -q;"])
def test_a_stash_stays_if_the_worktree_it_went_to_cannot_land(repository, older, top):
    sh(repository, f"git config core.hooksPath .husky; {older} echo mine > a; git stash -q")
    move = f"git worktree add -q {top}; git -C {top} stash pop -q"
    (result,) = work(repository, move, code=None)
    assert sh(repository, "git stash pop -q; cat a") == "mine\n"
    assert "No other file was changed" in result


def test_a_submodules_stash_stays_if_the_worktree_it_went_to_cannot_land(repository):
    sh(repository, f"{UPDATE}; cd vendor/lib; echo mine > file; git stash -q")
    work(repository, f"cd vendor/lib; {TO_TMP}", code=None)
    assert sh(repository, "cd vendor/lib; git stash pop -q; cat file") == "mine\n"


@pytest.mark.parametrize("path", [".mcp.json", ".husky/pre-commit"])
def test_a_stash_stays_if_a_protected_file_in_it_cannot_land(repository, path):
    sh(repository, "git config core.hooksPath .husky; echo older > a; git stash -q")
    sh(repository, f"mkdir .husky; echo mine | tee a {path}; git stash -qu")
    (result,) = work(repository, "git stash pop -q", code=None)
    assert sh(repository, f"git stash pop -q; cat a {path}") == "mine\nmine\n"
    assert "No other file was changed" in result


def test_stashing_lands_beside_a_refusal_that_loses_no_work(repository):
    sh(repository, "echo mine > a; git stash -q")
    work(repository, "git stash pop -q; git config core.pager less")
    assert sh(repository, "git stash list; cat a") == "mine\n"
