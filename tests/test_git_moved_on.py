"""Undo, redo and `drafts apply` leave git's records alone once the user's own work has moved on."""

import pytest
from support.api import bash
from support.git_work import LATE, reftable, reftable_log, repository, sh, work

__all__ = ["repository"]

RECORDS = "git fsck --no-dangling; git show-ref; cat .git/HEAD; git ls-files -s"
PACK, FORGET = "git pack-refs --all", "git reflog expire --expire=all --all; git gc -q --prune=now"
SIDE = "git switch -qc side; echo side > a.txt; git commit -qam side; git switch -q main"
NO_LOGS = "git config core.logAllRefUpdates false; rm -r .git/logs"
OURS = "git merge -q -s ours --no-commit side"
COMMIT = "git commit -q --allow-empty -m next"
REMOVABLE = f"{NO_LOGS}; git worktree add -q w -b tree; cd w; {COMMIT}"
ORPHAN = "git worktree add -q w; cd w; sleep 0.02; git switch -q --orphan pages"

AT_ODDS = [
    ("", "git tag v1", f"git tag -am mine v1; {PACK}"),
    (PACK, f"git tag v1; {PACK}", "git tag -am mine v1"),
    (f"git tag v1; {PACK}", "git tag -d v1", "git tag -fam mine v1"),
    (f"{SIDE}; git tag v1; {PACK}", "git tag -d v1", "git tag -f v1 side; git tag -f v1 main"),
    ("", "git branch fix", f"git branch fix/one; {PACK}"),
    ("", "git tag v1/rc", f"git tag v1; {PACK}"),
    ("git tag v1", "git gc -q", "git tag -d v1"),
    ("git tag v1", "git tag -d v1", f"{PACK} --no-prune"),
    (SIDE, "git switch -qc new", OURS),
    (f"{SIDE}; {NO_LOGS}", "git worktree add -q w side", "git branch -D side"),
    (f"{SIDE}; {NO_LOGS}", "git worktree add -q w side", "git branch -f side main"),
    (SIDE, "git worktree add -q w side", "git branch -D side"),
    ("git worktree add -q w", "git worktree remove w", "git worktree lock w"),
    (SIDE, "git switch -q side", "git branch -D side"),
    (SIDE, "git switch -q side", "git branch -f side main"),
    (f"{SIDE}; {NO_LOGS}", "git switch -q side", "git branch -D side"),
    (f"{SIDE}; {NO_LOGS}", "git switch -q side", "git branch -f side main"),
    (SIDE, "git tag -am notes v1 side", f"git branch -D side; {FORGET}"),
    (SIDE, "git branch copy side", f"git branch -D side; {FORGET}"),
]
IN_HARMONY = [
    (f"git tag v1; {PACK}", "git tag -fam again v1", "git branch mine"),
    (PACK, "git commit -q --allow-empty -m next", f"git tag mine; {PACK}"),
    ("git branch fix; git gc -q", "git branch -m fix fix/one", "git tag mine"),
    (SIDE, "git switch -q side", f"git tag mine; {PACK}"),
    (SIDE, "git switch -q side; git checkout -q --orphan new", "git tag mine"),
    ("", ORPHAN, "git tag mine"),
    (NO_LOGS, ORPHAN, "git tag mine"),
    (SIDE, "git merge -q --no-ff --no-edit side; git tag -am notes v1", "git tag mine"),
]


def put_off(repository, command, way):
    """Gives the arguments that make the command's changes land."""
    if way == "redo":
        work(repository, command)
        repository.run("undo")
        return ["redo"]
    repository.api.play(bash(command), "Done.")
    repository.ask("--draft")
    return ["drafts", "apply"]


@pytest.mark.parametrize("way", ["redo", "apply"])
@pytest.mark.parametrize(("set_up", "command", "users"), AT_ODDS)
def test_no_record_lands_against_what_the_user_did_since(repository, set_up, command, users, way):
    sh(repository, set_up)
    land = put_off(repository, command, way)
    sh(repository, users)
    before = sh(repository, RECORDS)
    repository.run(*land, code=1)
    assert sh(repository, RECORDS) == before


@pytest.mark.parametrize("way", ["redo", "apply"])
@pytest.mark.parametrize(("set_up", "command", "users"), IN_HARMONY)
def test_records_land_beside_other_work_of_the_users(repository, set_up, command, users, way):
    sh(repository, set_up)
    land = put_off(repository, command, way)
    sh(repository, users)
    before = sh(repository, RECORDS)
    repository.run(*land)
    assert sh(repository, RECORDS) != before


@pytest.mark.parametrize("command", ["git branch -D side", "git branch -f side main"])
def test_a_draft_does_not_change_a_branch_that_the_user_has_switched_to(repository, command):
    sh(repository, SIDE)
    land = put_off(repository, command, "apply")
    sh(repository, "git switch -q side")
    repository.run(*land, code=1)
    assert sh(repository, "git status --short") == ""


@pytest.mark.parametrize(
    ("set_up", "command"),
    [
        ("", "git switch -qc side"),
        (FORGET, "git switch -qc side"),
        ("", "git checkout -q --orphan side; git commit -qm first"),
    ],
)
def test_undo_does_not_switch_back_to_a_branch_that_is_gone(repository, set_up, command):
    sh(repository, set_up)
    work(repository, command)
    sh(repository, "git branch -D main")
    repository.run("undo", code=1)
    assert sh(repository, "git log --format=%s%d") == "first (HEAD -> side)\n"


def test_undo_goes_back_to_a_branch_with_no_commit(repository):
    sh(repository, "git checkout -q --orphan new")
    work(repository, "git commit -qm new; git switch -q main")
    repository.run("undo")
    assert sh(repository, "git branch --show-current") == "new\n"


def test_turns_are_undone_and_redone_one_after_another_with_no_logs(repository):
    before = sh(repository, f"{SIDE}; {NO_LOGS}; {RECORDS}")
    work(repository, "git switch -q side")
    work(repository, "git branch -f main side")
    for verb in ("undo", "undo", "redo", "redo", "undo", "undo"):
        repository.run(verb)
    assert sh(repository, RECORDS) == before


def test_a_drafts_commit_is_not_staged_on_another_branch_with_no_logs(repository):
    sh(repository, NO_LOGS)
    land = put_off(repository, "echo draft > a.txt; git commit -qam draft", "apply")
    sh(repository, "git switch -qc mine")
    repository.run(*land, code=1)
    assert sh(repository, "git status --short") == ""


@pytest.mark.parametrize(
    ("users", "code", "status"),
    [("git commit -qm mine", 1, ""), ("git switch -qc other; git switch -q main", 0, " M a.txt\n")],
)
def test_undo_unstages_nothing_that_the_user_has_committed(repository, users, code, status):
    repository.write({"a.txt": "mine\n"})
    work(repository, "git add a.txt")
    sh(repository, f"export GIT_COMMITTER_DATE=2090-01-01T00:00:00; {users}")
    repository.run("undo", code=code)
    assert sh(repository, "git status --short") == status


@pytest.mark.parametrize(
    ("set_up", "command", "users", "code"),
    [
        (PACK, COMMIT, f"{PACK} --no-prune", 1),
        (f"git tag v1; {PACK}", f"{COMMIT}; git reset -q HEAD~", "git tag -d v1", 0),
        (SIDE, "git switch -qc new", OURS, 1),
        (f"{SIDE}; {OURS}", "touch new; git add new", "", 0),
        (REMOVABLE, "git worktree remove w", "git branch -f tree main", 1),
        (REMOVABLE, "git worktree remove w", COMMIT, 0),
        (
            "echo mine > a.txt",
            "git add a.txt",
            'GIT_COMMITTER_DATE="$(stat -c %Y .git/index) +0000" git commit -qm same-second',
            1,
        ),
    ],
)
def test_undo_goes_by_what_the_user_did_since(repository, set_up, command, users, code):
    sh(repository, set_up)
    work(repository, command)
    before = sh(repository, f"{users}\n{RECORDS}")
    repository.run("undo", code=code)
    assert not code or sh(repository, RECORDS) == before


def test_undo_unstages_nothing_that_was_committed_by_a_reftables_log(repository):
    first = sh(repository, f"{NO_LOGS}; git rev-parse HEAD").strip()
    sh(repository, reftable(1, {"HEAD": "refs/heads/main"}))
    work(repository, "echo mine > a.txt; git add a.txt")
    sh(repository, reftable_log(2, first, b"HEAD", time=LATE))
    repository.run("undo", code=1)


def test_undo_removes_no_repository_that_the_user_has_committed_in(repository):
    work(repository, "git init -q new")
    sh(repository, "git -C new commit -q --allow-empty -m mine")
    repository.run("undo", code=1)
    assert sh(repository, "git -C new log --format=%s") == "mine\n"


def test_gits_records_stay_whole_beside_a_file_that_cannot_be_put_back(repository):
    work(repository, "git mv a.txt new.txt; git commit -qm moved; git tag v1")
    before = sh(repository, f"echo mine > a.txt; {RECORDS}")
    repository.run("undo", code=1)
    assert sh(repository, RECORDS) == before


@pytest.mark.parametrize("way", ["redo", "apply"])
@pytest.mark.parametrize(
    "command", ["git branch -D side", "git branch -f side main", "git switch -q side"]
)
def test_a_branch_that_another_worktree_is_on_is_left_to_it(repository, command, way):
    sh(repository, SIDE)
    land = put_off(repository, command, way)
    before = sh(repository, f"git worktree add -q ../other side; {RECORDS}")
    repository.run(*land, code=1)
    assert sh(repository, RECORDS) == before


@pytest.mark.parametrize(("branch", "code"), [("new", 1), ("side", 0)])
def test_undo_removes_a_branch_unless_a_worktree_is_on_it(repository, branch, code):
    sh(repository, SIDE)
    work(repository, "git branch new")
    sh(repository, f"git worktree add -q ../other {branch}")
    repository.run("undo", code=code)
    assert sh(repository, "git -C ../other status --short") == ""


def test_undo_removes_no_branch_in_a_reftable_that_a_worktree_is_on(repository):
    sh(repository, reftable(1, {"HEAD": "refs/heads/main"}))
    work(repository, reftable(2, {"refs/heads/new": sh(repository, "git rev-parse HEAD").strip()}))
    head = reftable(1, {"HEAD": "refs/heads/new"}).replace(".git/", ".git/worktrees/other/")
    sh(repository, f"git worktree add -q --detach ../other; {head}")
    repository.run("undo", code=1)


def test_redo_does_not_switch_to_a_branch_that_has_moved_by_a_reftables_log(repository):
    side = sh(repository, f"{SIDE}; rm .git/logs/HEAD; git rev-parse side").strip()
    sh(repository, reftable(1, {"HEAD": "refs/heads/main"}))
    switch = reftable(2, {"HEAD": "refs/heads/side"})
    work(repository, f"{switch}; {reftable_log(3, side, b'HEAD')}")
    for verb in ("undo", "redo", "undo"):
        repository.run(verb)
    sh(repository, "git branch -f side main")
    repository.run("redo", code=1)


def test_redo_switches_branch_again_in_a_reftable(repository):
    sh(repository, "echo 'ref: refs/heads/.invalid' > .git/HEAD")
    sh(repository, reftable(1, {"HEAD": "refs/heads/main"}))
    work(repository, reftable(2, {"HEAD": "refs/heads/side"}))
    repository.run("undo")
    repository.run("redo")
    assert len(repository.read(".git/reftable/tables.list").split()) == 2


@pytest.mark.parametrize("command", ["git commit -qam next", "git switch -qc new"])
def test_undo_needs_no_log_entry_that_has_expired(repository, command):
    amend = "git commit -q --allow-empty -m second; git commit -q --allow-empty --amend -m better"
    before = sh(repository, f"{amend}; git reflog expire --expire-unreachable=now --all; {RECORDS}")
    work(repository, f"echo next > a.txt; {command}")
    repository.run("undo")
    assert sh(repository, RECORDS) == before


@pytest.mark.parametrize("command", ["git stash -q; git stash pop -q", "git add -A; git reset -q"])
def test_a_draft_that_ends_with_no_commit_applies_after_one_of_the_users(repository, command):
    land = put_off(repository, f"echo draft > a.txt; {command}", "apply")
    before = sh(repository, f"echo mine > src/b.txt; git commit -qam mine; {RECORDS}")
    repository.run(*land)
    assert sh(repository, RECORDS) == before and repository.read("a.txt") == b"draft\n"


def test_a_drafts_stash_is_not_left_out(repository):
    land = put_off(repository, "echo draft > a.txt; git stash -q; touch new", "apply")
    sh(repository, "echo mine > src/b.txt; git commit -qam mine")
    repository.run(*land, code=1)


@pytest.fixture
def linked(repository):
    """The root is a worktree on `feat`. The main one is `../top`."""
    sh(repository, f"{SIDE}; cd ..; mv app top; git -C top worktree add -q ../app -b feat")
    return repository


@pytest.mark.parametrize("way", ["redo", "apply"])
def test_no_switch_lands_to_the_main_worktrees_branch(linked, way):
    land = put_off(linked, "git switch -q side", way)
    sh(linked, "git -C ../top switch -q side")
    linked.run(*land, code=1)
    assert sh(linked, "git branch --show-current") == "feat\n"


@pytest.mark.parametrize(
    ("users", "branch"),
    [("", "feat"), ("git switch -q feat", "new"), ("git switch -q feat; {bare}", "feat")],
)
def test_undo_switches_back_unless_the_main_worktree_has_the_branch(linked, users, branch):
    work(linked, "git switch -qc new")
    sh(linked, "cd ../top; " + users.format(bare="git config core.bare true"))
    linked.run("undo", code=int(branch == "new"))
    assert sh(linked, "git branch --show-current") == f"{branch}\n"


def test_no_new_worktree_lands_on_the_branch_that_the_user_has_switched_to(repository):
    sh(repository, SIDE)
    land = put_off(repository, "git worktree add -q w side", "apply")
    sh(repository, "git switch -q side")
    repository.run(*land, code=1)
    assert not (repository.root / "w").exists()


@pytest.mark.parametrize(
    "command", ["git branch -D side", "git branch -f side main", "git switch -q side"]
)
def test_a_branch_that_is_being_rebased_is_left_to_its_worktree(repository, command):
    sh(repository, SIDE)
    land = put_off(repository, command, "apply")
    sh(repository, "git worktree add -q ../other side; git -C ../other rebase -x false main || :")
    repository.run(*land, code=1)
    sh(repository, "git -C ../other commit -q --amend -m mine; git -C ../other rebase --continue")


def test_undo_goes_back_into_a_rebase_that_the_turn_finished(repository):
    sh(repository, f"{SIDE}; git rebase -x false main side || :")
    before = sh(repository, RECORDS)
    work(repository, "git commit -q --amend -m better; git rebase --continue")
    repository.run("undo")
    assert sh(repository, RECORDS) == before


@pytest.mark.parametrize(
    ("command", "users", "last_step"),
    [
        ("git branch -m side new", "git bisect start; git switch -q --detach", "git bisect reset"),
        (
            "git branch -f side main",
            "git switch -qc upper; git rebase --update-refs -x false main || :",
            "git rebase --continue",
        ),
    ],
)
def test_a_branch_that_git_will_come_back_to_is_left_alone(repository, command, users, last_step):
    sh(repository, SIDE)
    land = put_off(repository, command, "apply")
    sh(repository, f"git worktree add -q ../other side; cd ../other; {users}")
    repository.run(*land, code=1)
    sh(repository, f"cd ../other; {last_step}")


def test_undo_goes_back_into_a_rebase_of_stacked_branches(repository):
    sh(repository, f"{SIDE}; git switch -qc upper side; git commit -q --allow-empty -m upper")
    sh(repository, "GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -i --update-refs main")
    before = sh(repository, RECORDS)
    work(repository, "git commit -q --amend -m better; git rebase --continue")
    assert sh(repository, "git log -1 --format=%s side") == "better\n"
    repository.run("undo")
    assert sh(repository, RECORDS) == before


@pytest.mark.parametrize("way", ["redo", "apply"])
def test_a_commit_lands_on_the_branch_that_a_bare_repository_names(linked, way):
    sh(linked, "git -C ../top config core.bare true; git switch -q main")
    linked.run(*put_off(linked, "git commit -q --allow-empty -m next", way))
    assert sh(linked, "git log -1 --format=%s") == "next\n"


def test_undo_removes_no_branch_that_the_main_worktree_is_bisecting(linked):
    work(linked, "git branch new")
    sh(linked, "cd ../top; git switch -q new; git bisect start; git switch -q --detach")
    linked.run("undo", code=1)
    sh(linked, "git -C ../top bisect reset")
