"""A lasting draft that uses git in a dependency or build folder, as pip and deploy scripts do."""

import pytest
from support.git_work import assert_quiet, repository, sh, work

__all__ = ["repository"]
COMMIT = "echo {0} > {0}; git add {0}; git commit -qm {0}"


@pytest.fixture(autouse=True)
def ignored_folders(repository):
    sh(repository, "printf '.venv/\\ndist/\\n' > .gitignore; git add .; git commit -qm ignore")


def draft(project, command):
    assert_quiet(work(project, f"echo new > a.txt; {command}", options=["--draft"]))


def subjects(project, folder):
    return sh(project, "git fsck --strict 2>&1; git log --format=%s", cwd=project.root / folder)


@pytest.mark.parametrize("folder", [".venv/src/d", "node_modules/d", "dist"])
def test_a_new_repository_is_applied(repository, folder):
    draft(repository, f"git init -q {folder}; cd {folder}; {COMMIT.format('one')}")
    repository.run("drafts", "apply")
    assert repository.read("a.txt") == b"new\n" and subjects(repository, folder) == "one\n"
    repository.run("undo")
    assert not (repository.root / folder).exists()


@pytest.mark.parametrize("folder", [".venv/src/d", "dist"])
def test_a_commit_in_an_existing_one_is_applied(repository, folder):
    sh(repository, f"git init -q {folder}; cd {folder}; {COMMIT.format('one')}")
    draft(repository, f"cd {folder}; {COMMIT.format('two')}")
    repository.run("drafts", "apply")
    assert subjects(repository, folder) == "two\none\n"
    repository.run("undo")
    assert subjects(repository, folder) == "one\n"


def test_a_new_worktree_is_applied(repository):
    draft(repository, f"git worktree add -q -b pages dist; cd dist; {COMMIT.format('one')}")
    repository.run("drafts", "apply")
    assert sh(repository, "git -C dist status -sb") == "## pages\n"


def test_the_user_is_told_of_a_commit_that_their_own_build_displaces(repository):
    sh(repository, f"git init -q dist; cd dist; {COMMIT.format('one')}")
    draft(repository, f"cd dist; {COMMIT.format('two')}")
    sh(repository, f"cd dist; {COMMIT.format('mine')}")
    assert "with git in there is left out" in repository.run("drafts", "apply").stderr
    assert repository.read("a.txt") == b"new\n" and subjects(repository, "dist") == "mine\none\n"


def test_a_hook_is_still_left_out(repository):
    work(repository, "git init -q dist; echo x > dist/.git/hooks/pre-commit", options=["--draft"])
    repository.run("drafts", "apply")
    assert (repository.root / "dist/.git/HEAD").exists()
    assert not (repository.root / "dist/.git/hooks/pre-commit").exists()
