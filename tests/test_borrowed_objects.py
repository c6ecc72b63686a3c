"""Nothing lands that needs another repository's objects, or those of a dropped one."""

import pytest
from support.git_work import assert_quiet, sh
from support.submodules import COMMIT, UPDATE, repository, work

__all__ = ["repository"]


@pytest.mark.parametrize(
    "command",
    ["git clone -q --shared . copy", "git submodule update -q --init --reference lender"],
)
def test_a_new_repository_that_borrows_its_objects_leaves_no_half(repository, command):
    sh(repository, f"git clone -q http://{repository.host}/library/.git lender")
    (result,) = work(repository, command, code=None)
    assert sh(repository, "git status --short; ls -A vendor/lib") == "?? lender/\n"
    assert "borrows" in result


@pytest.mark.parametrize(
    "command",
    [
        "echo $PWD/lender/.git/objects > .git/objects/info/alternates; git fetch lender main:x",
        "git submodule update --init --reference lender; git submodule deinit -f --all",
        "echo $PWD/lender/.git/objects > list; ln -s $PWD/list .git/objects/info/alternates;"
        "git fetch lender main:x",
        "git -C lender gc -q; ln -s $PWD/lender/.git/objects/pack/* .git/objects/pack;"
        "git fetch lender main:x",
    ],
)
def test_no_ref_lands_that_leads_to_borrowed_objects(repository, command):
    sh(repository, f"git clone -q http://{repository.host}/library/.git lender")
    (result,) = work(repository, command, code=None)
    sh(repository, f"git fsck; {UPDATE}")
    assert "borrows" in result


def test_moving_a_submodules_own_git_folder_leaves_no_half(repository):
    url = f"http://{repository.host}/deep/.git"
    sh(repository, f"git clone -q {url} d; git submodule add -q {url} d; git commit -qm d")
    (result,) = work(repository, "git submodule absorbgitdirs", code=None)
    assert sh(repository, "git status --short; cat d/file") == "deep\n"
    sh(repository, "git rm d")  # which moves that folder first
    assert "needs full access" in result


def test_no_commit_lands_that_needs_one_in_a_moved_git_folder(repository):
    url = f"http://{repository.host}/deep/.git"
    sh(repository, f"git clone -q {url} d; git submodule add -q {url} d; git commit -qm d")
    commits = f"(cd d; {COMMIT} inner); git commit -qam outer"
    (result,) = work(repository, f"git submodule absorbgitdirs; {commits}", code=None)
    assert sh(repository, "git submodule update -q; git log -1 --format=%s") == "d\n"
    assert "No other file was changed" in result


def test_a_link_lands_in_any_other_folder_named_objects(repository):
    (above := repository.root.with_name("objects")).mkdir()
    repository.root = repository.root.rename(above / "app")
    assert_quiet(work(repository, "ln -s a b; mkdir objects; ln -s ../a objects/c"))
    assert sh(repository, "cat b objects/c") == "a\na\n"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("git submodule update -q --init --reference lender; cd vendor/lib", "borrows"),
        ("cd d; git add -f .env", "stand-in"),
    ],
)
def test_no_commit_lands_that_records_a_dropped_one_of_a_submodule(repository, command, reason):
    url = f"http://{repository.host}/deep/.git"
    sh(repository, f"git clone -q http://{repository.host}/library/.git lender")
    sh(repository, f"git clone -q {url} d; git submodule add -q {url} d; git commit -qm d")
    repository.write({"d/.env": "KEY=abcdef123456\n"})
    (result,) = work(repository, f"({command}; {COMMIT} inner); git commit -qam outer", code=None)
    assert sh(repository, f"{UPDATE}; git log -1 --format=%s") == "d\n"
    assert reason in result
