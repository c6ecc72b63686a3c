"""Git's records and the files that they describe land together, or not at all."""

import pytest
from support.api import bash
from support.git_work import assert_quiet, reftable, reftable_log, repository, sh, work
from support.project import picture

__all__ = ["repository"]

FILES = {
    ".agent/rules.md": "rules\n",
    ".agentignore": "private/\n",
    "private/plan": "plan\n",
    "src/.env": "TOKEN=canary-123456\n",
    "src/tls.key": "canary\n",
}
DIVERGED = """
git switch -qc side; echo side > a.txt; git commit -qam side
git switch -q main; echo main > a.txt; git commit -qam main; echo mine > .agent/rules.md
"""


@pytest.fixture
def guarded(repository):
    repository.write(FILES)
    sh(repository, "git add -Af; git commit -qm guarded")
    return repository


def branch_changing(path):
    return f"git switch -qc side; echo side | tee a.txt {path}; git commit -qam side; git switch -"


@pytest.mark.parametrize(
    ("set_up", "command"),
    [
        (f"{DIVERGED} ! git merge --autostash side", "git merge --abort"),
        (f"{DIVERGED} ! git rebase --autostash side", "git add a.txt; git rebase --continue"),
        (branch_changing(".agent/rules.md"), "git switch side"),
        (branch_changing("private/plan"), "git merge side"),
        (branch_changing(".agent/rules.md"), "git checkout side .; git reset; git branch -D side"),
        ("echo mine | tee a.txt .agent/rules.md", "git stash"),
        ("echo mine > a.txt", "git mv a.txt .agent"),
        ("", "git mv src lib; git commit -m moved"),
        ("echo A=1 >> src/.env; git stash", "git show stash:src/.env > src/.env; git stash drop"),
        ("", "echo new | tee a.txt .agent/rules.md; git commit -am new"),
    ],
)
def test_nothing_lands_if_git_and_the_files_would_disagree(guarded, set_up, command):
    sh(guarded, set_up)
    before = picture(guarded.root)
    (result,) = work(guarded, command, code=None)
    assert picture(guarded.root) == before
    assert "No other file was changed" in result


def test_a_commit_does_not_take_back_what_a_switch_could_not_change(guarded):
    sh(guarded, branch_changing("src/.env"))
    guarded.api.play(bash("git switch side"), bash("date > a.txt; git commit -am next"), "Done.")
    guarded.ask("--mode", "write", "--use-secret", ".env", code=7)
    assert sh(guarded, "git show side:src/.env") == "side\n"


def test_stashing_works_beside_a_secret_that_the_user_has_changed(guarded):
    sh(guarded, "echo A=1 >> src/.env; echo mine > a.txt")
    results = work(guarded, "git stash -q", "cat a.txt", "git stash pop -q", code=None)
    assert results[1] == "a"
    assert sh(guarded, "git stash list; tail -qn1 a.txt src/.env") == "mine\nA=1\n"


@pytest.mark.parametrize("git", ["git status", "git config user.name Bo", "git init new"])
def test_a_refusal_stops_nothing_else_if_git_recorded_nothing(guarded, git):
    work(guarded, f"echo new | tee a.txt .mcp.json; {git}")
    assert sh(guarded, "cat a.txt; test ! -e .mcp.json") == "new\n"


@pytest.mark.parametrize("secret", ["src/.env", "src/tls.key"])
def test_git_overlooks_no_file_that_took_a_secrets_place_in_the_index(guarded, secret):
    assert_quiet(work(guarded, f"git mv --sparse {secret} sample; cp -p sample {secret}"))
    assert sh(guarded, "git ls-files -v sample") == "H sample\n"


def test_stashing_works_beside_a_changed_secret_whose_line_endings_git_converts(guarded):
    sh(guarded, "git config core.autocrlf true; echo A=1 >> src/.env; echo mine > a.txt")
    results = work(guarded, "git stash -q", "git stash list", code=None)
    assert "WIP on main" in results[1]
    assert sh(guarded, "tail -qn1 a.txt src/.env") == "a\r\nA=1\n"


def test_a_local_clone_of_a_partial_one_is_packed_but_gets_no_gap(repository):
    set_up = """git config uploadpack.allowFilter true
    git clone -q --filter=blob:none file://$PWD a
    git clone -q a new; git -C new remote set-url origin file://$PWD"""
    sh(repository, f"{set_up}; echo 2 > a.txt; git commit -qam 2")
    packed, fetched = work(repository, "git -C new gc -q", "git -C new fetch --filter=blob:none")
    assert_quiet([packed])
    assert "only part of the history" in fetched
    sh(repository, "cd new; git fsck; git log -p --all")


@pytest.mark.parametrize("part", ["--depth 1", "--filter=blob:none"])
def test_a_fetch_of_part_of_the_history_leaves_no_gap_in_a_whole_one(repository, part):
    set_up = """git clone -q . up; git remote add origin file://$PWD/up; cd up
    git config uploadpack.allowFilter true
    for n in 1 2; do echo $n > a.txt; git commit -qam $n; done"""
    sh(repository, set_up)
    (result,) = work(repository, f"git fetch {part} origin")
    sh(repository, "git fsck; git gc -q; git fetch -q; git log -p --all")
    assert "only part of the history" in result
    clone = f"git clone -q {part} file://$PWD/up new; git -C new log -p"
    sh(repository, f"{clone}; cd up; echo 3 > a.txt; git commit -qam 3")
    assert_quiet(work(repository, f"git -C new fetch -q {part} origin"))
    assert sh(repository, "git -C new log -1 --format=%s origin/main") == "3\n"


@pytest.mark.parametrize(
    "command",
    [
        "mv a.txt .agent/a.txt",
        "mv a.txt .mcp.json; echo new > a.txt",
        "mv a.txt src/.env",
        "mv a.txt .git/hooks/pre-commit",
        "mkdir .agent/old; mv a.txt .agent/old",
        "tar czf .agent/old.tgz a.txt; rm a.txt",
    ],
)
def test_a_file_stays_if_its_new_place_is_refused(guarded, command):
    before = picture(guarded.root)
    (result,) = work(guarded, command, code=None)
    assert picture(guarded.root) == before
    assert "The change to a.txt did not land" in result


@pytest.mark.parametrize("refused", ["rm .agent/rules.md", "echo true > .git/hooks/pre-commit"])
def test_a_file_goes_beside_a_refusal_that_cannot_have_held_it(guarded, refused):
    work(guarded, f"rm a.txt; {refused}", code=None)
    assert not (guarded.root / "a.txt").exists()


SIDE = "git switch -qc side; echo side > a.txt; git commit -qam side; git switch -q main"
STASHES = "for n in 1 2; do echo $n > a.txt; git stash -q; done"


@pytest.mark.parametrize(
    ("set_up", "command"),
    [
        (f"{SIDE}; git reflog expire --expire=all HEAD", "git branch -D side"),
        (
            f"{SIDE}; git reflog expire --expire=all --all; git pack-refs --all",
            "git branch -D side",
        ),
        (STASHES, "git stash drop stash@{1}"),
        ("echo 1 > a.txt; git add a.txt; echo 2 > a.txt", "git add a.txt"),
    ],
)
def test_undo_brings_back_no_record_of_what_git_has_pruned(repository, set_up, command):
    sh(repository, set_up)
    work(repository, command)
    repository.run("undo")
    repository.run("redo")
    sh(repository, "git repack -adq; git prune")
    done = repository.run("undo", code=None)
    sh(repository, "git fsck")
    assert "pruned" in done.stdout + done.stderr


@pytest.mark.parametrize("in_a_worktree", [False, True])
def test_redo_brings_back_no_commit_that_git_has_pruned(repository, in_a_worktree):
    if in_a_worktree:
        sh(repository, "git worktree add -q ../tree")
        repository.root = repository.root.with_name("tree")
    work(repository, f"echo new > a.txt; git commit -qam 'like {'ab' * 20}'")
    for step in ("undo", "redo", "undo"):
        repository.run(step)
    sh(repository, "git prune")
    repository.run("redo", code=None)
    assert sh(repository, "git fsck; git log --format=%s; cat a.txt") == "first\nnew\n"


@pytest.mark.parametrize("command", ["git commit -qam next", "git tag v1; git add a.txt"])
def test_undo_takes_back_no_half_of_what_git_has_packed_since(repository, command):
    state = "git log --all --format=%s%d; git reflog; git diff --cached"
    sh(repository, "git gc -q; echo mine > a.txt")
    work(repository, command)
    before = sh(repository, f"git gc -q; {state}")
    done = repository.run("undo", code=None)
    assert sh(repository, state) == before
    assert "left alone" in done.stdout + done.stderr


@pytest.mark.parametrize("fetch", ["--depth 1 origin side:refs/remotes/origin/side", "--deepen 1"])
def test_undoing_a_shallow_fetch_leaves_no_gap_under_a_branch_of_the_users(repository, fetch):
    set_up = """for n in 1 2; do echo $n > a.txt; git commit -qam $n; done; git switch -qc side
    for n in 3 4; do echo $n > a.txt; git commit -qam $n; done; git switch -q main
    git clone -q --depth 1 file://$PWD new"""
    sh(repository, set_up)
    assert_quiet(work(repository, f"git -C new fetch -q {fetch}"))
    sh(repository, "cd new; git branch mine $(cat .git/shallow | grep -v $(git rev-parse HEAD))")
    for step in ("undo", "redo", "undo"):
        repository.run(step)
        sh(repository, "cd new; git fsck; git log mine")
    assert "side" not in sh(repository, "git -C new branch -r")


@pytest.mark.parametrize("file", ["HEAD", "refs/heads/x", "packed-refs"])
def test_no_branch_lands_that_names_a_file_for_a_commit(repository, file):
    name = " refs/heads/x" * (file == "packed-refs")
    work(repository, f'echo "$(git rev-parse HEAD:a.txt){name}" > .git/{file}', code=None)
    assert sh(repository, "git fsck; git branch") == "* main\n"


@pytest.fixture
def tabled(repository):
    sh(repository, "rm -r .git/logs")  # a reftable holds those too
    sh(repository, reftable(1, {"HEAD": "refs/heads/main", "refs/stash": "1" * 40}))
    return repository


def test_redo_brings_back_no_pruned_commit_in_a_reftable(tabled):
    commit = sh(tabled, "git commit-tree -m lost HEAD^{tree}").strip()
    work(tabled, reftable(2, {"refs/heads/main": commit}))
    for step in ("undo", "redo", "undo"):
        tabled.run(step)
    sh(tabled, "git prune")
    assert "pruned" in tabled.run("redo", code=1).stderr


@pytest.mark.parametrize(("ref", "lands"), [("refs/stash", False), ("refs/tags/v1", True)])
def test_a_reftables_stash_is_not_lost_with_a_worktree(tabled, ref, lands):
    work(tabled, f"git worktree add -q /tmp/tree; touch new; {reftable(2, {ref: ''})}", code=None)
    assert (tabled.root / "new").exists() == lands


def test_undo_brings_back_no_deleted_branch_in_a_reftable_whose_commit_is_pruned(tabled):
    commit = sh(tabled, "git commit-tree -m lost HEAD^{tree}").strip()
    sh(tabled, reftable(2, {"refs/heads/side": commit}))
    work(tabled, reftable(3, {"refs/heads/side": ""}))
    sh(tabled, "git prune")
    assert "pruned" in tabled.run("undo", code=1).stderr


def test_undo_does_not_override_a_tag_that_the_user_has_made_anew_and_packed(repository):
    sh(repository, "git gc -q; git tag v1")
    work(repository, "git tag -d v1")
    sh(repository, "git tag -am notes v1; git gc -q")
    repository.run("undo", code=1)
    assert sh(repository, "git cat-file -t v1") == "tag\n"


def test_no_stand_in_is_committed_through_a_filter(repository):
    repository.write({".gitattributes": ".env filter=rot13", ".env": "TOKEN=canary-123456\n"})
    sh(repository, "git config filter.rot13.clean 'tr a-z n-za-m'")
    (result,) = work(repository, "git add -f .env; git commit -qm env", code=None)
    assert "recorded a stand-in for .env" in result
    assert sh(repository, "git log --format=%s; git ls-files .env") == "first\n"


def test_no_file_of_a_switch_lands_if_its_reftable_does_not(tabled):
    switch = f"touch new; {reftable(2, {'HEAD': 'refs/heads/side'})}"
    work(tabled, f"{switch}; rm .git/config", code=None)
    assert not (tabled.root / "new").exists()


def test_undo_brings_back_no_entry_of_a_reftables_log_whose_commit_is_pruned(tabled):
    sh(tabled, reftable_log(2, sh(tabled, "git commit-tree -m lost HEAD^{tree}").strip()))
    work(tabled, reftable_log(3, ""))
    tabled.run("undo")
    tabled.run("redo")
    sh(tabled, "git prune")
    assert "pruned" in tabled.run("undo", code=1).stderr
