"""A new worktree or clone bares no secret."""

import pytest
from support.git_work import assert_quiet, sh
from support.submodules import repository, work

__all__ = ["repository"]


FIGURE = "The quarterly figure is 8812734"


@pytest.fixture
def with_a_committed_secret(repository):
    repository.write({"notes.txt": FIGURE + "\n", ".gitignore": "/build\n"})
    sh(repository, "git add .; git commit -qm notes; echo /notes.txt > .agentignore")


def test_a_worktree_in_a_build_folder_bares_no_secret(repository, with_a_committed_secret):
    (result,) = work(repository, "git worktree add -q build/w")
    assert "a copy of a secret" in result and not (repository.root / "build/w").exists()


def test_a_secret_checked_out_in_a_build_folder_stays_masked(repository, with_a_committed_secret):
    sh(repository, "git worktree add -q build/w")
    (result,) = work(repository, "cat build/w/notes.txt")
    assert "[secret]" in result and FIGURE not in repository.api.sent


CRLF = "echo '*.txt text eol=crlf' > .gitattributes"


@pytest.mark.parametrize(
    ("set_up", "commands"),
    [
        (CRLF, ["git worktree add -q w"]),
        ("git lfs install; git lfs track notes.txt", ["git worktree add -q w"]),
        ("seq 900000 >> notes.txt", ["git worktree add -q w"]),
        (CRLF, ["git worktree add -q --no-checkout w", "git -C w reset -q --hard"]),
        (CRLF, ["git clone -q --no-hardlinks . w"]),
    ],
)
def test_a_checkout_bares_no_hidden_file_whatever_its_bytes(repository, set_up, commands):
    repository.write({"notes.txt": FIGURE + "\n"})
    sh(repository, f"{set_up}; git add .; git commit -qm notes; echo /notes.txt > .agentignore")
    results = work(repository, *commands)
    assert "a copy of a secret" in results[-1] and not (repository.root / "w/notes.txt").exists()


def test_another_projects_clone_may_have_a_hidden_files_name(repository):
    repository.write({"file": FIGURE, ".agentignore": "/file\n"})
    assert_quiet(work(repository, f"git clone -q http://{repository.host}/deep/.git w"))
    assert repository.read("w/file") == b"deep\n"


def test_a_worktree_may_get_its_own_file_where_a_hidden_one_is_untracked(repository):
    repository.write({"data/.gitkeep": ""})
    sh(repository, "git add .; git commit -qm data; echo /data/ > .agentignore")
    assert_quiet(work(repository, "git worktree add -q w", "echo own > w/data/out"))
    assert repository.read("w/data/out") == b"own\n"


@pytest.mark.parametrize("clone", [". w", "-n . w", "-o up file://$PWD/.git w"])
def test_a_clone_that_would_not_hide_a_file_does_not_land(repository, clone):
    repository.write({"notes.txt": FIGURE + "\n"})
    sh(repository, f"{CRLF}; git add .; git commit -qm notes; echo /notes.txt > .agentignore")
    results = work(repository, f"git clone -q --no-hardlinks {clone}", "git -C w reset -q --hard")
    assert not (repository.root / "w/notes.txt").exists()
    assert "copy of a secret" in results[0] and not (repository.root / "w").exists()


def test_a_clone_lands_if_the_file_is_hidden_there_too(repository, with_a_committed_secret):
    repository.write({"data/.gitkeep": "", ".agentignore": "notes.txt\n/data/\n"})
    sh(repository, "git add data; git commit -q --amend --no-edit")
    work(repository, "git clone -q --no-hardlinks . w")
    assert sh(repository, "git -C w status -s; git -C w log -1 --format=%s") == "notes\n"
