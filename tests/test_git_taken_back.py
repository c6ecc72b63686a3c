"""Undo takes a new repository whole, and an editor's `git status` or fetch is no obstacle."""

import pytest
from support.api import bash
from support.git_work import reftable, repository, sh, work
from support.project import picture

__all__ = ["repository"]

SECOND = "git commit -q --allow-empty -m second"
PULL = "git pull -q --ff-only origin main"
UPSTREAM = "git -C up commit -q --allow-empty -m upstream"
SUBMODULE = "git -c protocol.file.allow=always submodule -q"
ADD_LIB = f"{SUBMODULE} add file://$(dirname $PWD) lib"


@pytest.mark.parametrize(
    ("top", "commands"),
    [
        ("d", ["git clone -q --depth 1 file://$PWD d"]),
        ("d", ["git init -q d", "cd d; touch a; git add a; git commit -qm second"]),
        ("d", [f"git init -q d; cd d; {ADD_LIB}; git commit -qm second"]),
        ("node_modules/d", ["git clone -q file://$PWD node_modules/d"]),
    ],
)
def test_a_new_repository_goes_into_the_history_whole(repository, top, commands):
    sh(repository, SECOND)
    before = picture(repository.root)
    work(repository, *commands)
    for _ in range(2):
        sh(repository, f"cd {top}; git fetch -q; find .git/objects -exec touch {{}} +")
        repository.run("undo")
        assert picture(repository.root) == before
        repository.run("redo")
        assert sh(repository, f"cd {top}; git fsck; git log -1 --format=%s") == "second\n"


@pytest.mark.parametrize(
    ("command", "top", "users"),
    [
        ("mkdir -p d/.git", "d", f"git init -q; {SECOND}"),
        ("git clone -q file://$PWD node_modules/d", "node_modules/d", "git tag mine"),
        (f"git init -q d; cd d; {ADD_LIB}", "d/.git/modules/lib", SECOND),
    ],
)
def test_no_repository_goes_that_the_user_has_worked_in(repository, command, top, users):
    work(repository, command)
    sh(repository, f"cd {top}; {users}")
    objects = "find . -path '*/objects/*' | sort"
    before = sh(repository, objects)
    repository.run("undo", code=None)
    assert sh(repository, objects) == before


@pytest.mark.parametrize(
    "command",
    ["git worktree add -q w", "git clone -q file://$PWD w", f"{SUBMODULE} add file://$PWD w"],
)
def test_a_checkout_that_stays_keeps_its_files(repository, command):
    work(repository, f"{command}; touch other")
    sh(repository, "cd w; echo mine > a.txt; git commit -qam mine")
    status = "git status -s -- . ':!other'; git -C w status -s"
    before = sh(repository, status)
    assert "w: left alone" in repository.run("undo", code=1).stderr
    assert sh(repository, status) == before and not (repository.root / "other").exists()


def test_a_worktree_inside_a_checkout_that_stays_keeps_its_records(repository):
    work(repository, "git init -q d; git worktree add -q d/w; git worktree add -q v; touch other")
    sh(repository, f"cd d; {SECOND}")
    repository.run("undo", code=1)
    assert sh(repository, "git -C d/w status -sb; git -C v status -sb") == "## w\n## v\n"


def test_named_paths_do_not_part_a_worktree_from_its_records(repository):
    work(repository, "git worktree add -q w")
    for verb in ("undo", "redo"):
        for path in ("w", ".git"):
            assert "no path: .git, w." in repository.run(verb, path, code=1).stderr
        repository.run(verb, "w", ".git")
    assert sh(repository, "git -C w status -sb") == "## w\n"


def test_a_commit_is_undone_and_redone_after_a_switch_and_back(repository):
    sh(repository, "git branch side")
    work(repository, "echo 2 > a.txt; git commit -qam two")
    for verb, subject in (("undo", "first"), ("redo", "two"), ("undo", "first")):
        sh(repository, f"git switch -q side; {SECOND}; git switch -q main")
        log = repository.read(".git/logs/HEAD")
        repository.run(verb)
        assert sh(repository, "git status -s; git log -1 --format=%s") == f"{subject}\n"
        assert repository.read(".git/logs/HEAD") == log


def test_a_merge_comes_and_goes_after_a_stash_that_was_popped(repository):
    sh(repository, f"git switch -qc side; {SECOND}; git switch -q main")
    repository.api.play(bash("git merge -q --no-ff -m merged side"), "Done.")
    repository.ask("--draft")
    for verb, subject in (("drafts apply", "merged"), ("undo", "first"), ("redo", "merged")):
        sh(repository, "echo mine >> a.txt; git stash -q; git stash pop -q")
        repository.run(*verb.split())
        assert sh(repository, "git status -s; git log -1 --format=%s") == f" M a.txt\n{subject}\n"


def test_a_drafts_commit_lands_once_the_user_is_back_on_its_branch(repository):
    repository.api.play(bash(SECOND), "Done.")
    repository.ask("--draft")
    sh(repository, "git switch -qc side")
    repository.run("drafts", "apply", code=1)
    sh(repository, "git commit -q --allow-empty -m mine; git switch -q main")
    repository.run("drafts", "apply")
    assert sh(repository, "git log -g -3 --format=%s") == "second\nfirst\nmine\n"


def test_a_draft_that_switched_away_and_back_stages_nothing_on_another_branch(repository):
    away = "git switch -qc work; echo 2 > a.txt; git commit -qam two"
    repository.api.play(bash(away), bash("git switch -q main; git merge -q work"), "Done.")
    repository.ask("--draft")
    sh(repository, "git switch -qc mine")
    repository.run("drafts", "apply", code=1)
    sh(repository, "git switch -q main")
    repository.run("drafts", "apply")
    assert sh(repository, "git status -s; git log -1 --format=%s") == "two\n"


@pytest.mark.parametrize("root", [".", "w", "lib"])
def test_a_file_staged_since_is_named_with_the_way_out(repository, root):
    sh(repository, f"git worktree add -q w; {SUBMODULE} add file://$PWD lib; git commit -qm lib")
    repository.root /= root
    first = sh(repository, "git log -1 --format=%s").strip()
    work(repository, "echo 2 > a.txt; git commit -qam two")
    for verb, subject in (("undo", first), ("redo", "two")):
        sh(repository, "touch mine; git add mine")
        where = " in the worktree w" * (root == "w")
        way_out = f"has changed since; unstage what you have staged{where}, then run `agent {verb}"
        assert f"{way_out} .git`" in repository.run(verb, code=1).stderr
        sh(repository, "git restore --staged mine")
        repository.run(verb, ".git")
        assert sh(repository, "git log -1 --format=%s") == f"{subject}\n"


def test_a_soft_reset_is_undone_beside_what_the_user_has_staged(repository):
    sh(repository, "echo 2 > a.txt; git commit -qam two")
    work(repository, "git reset -q --soft HEAD~")
    sh(repository, "touch mine; git add mine")
    repository.run("undo")
    assert sh(repository, "git status -s; git log -1 --format=%s") == "A  mine\ntwo\n"


def test_an_index_that_the_user_has_put_back_holds_nothing_up(repository):
    work(repository, "echo 2 > a.txt; git add a.txt; git branch new")
    sh(repository, "git reset -q")
    repository.run("undo")
    assert sh(repository, "git status -s; git branch") == "* main\n"
    repository.run("redo")
    assert sh(repository, "git status -s") == "M  a.txt\n"


@pytest.mark.parametrize(
    ("command", "users"),
    [
        ("git rm -q --cached src/b.txt", "git restore --staged src"),
        ("git merge side || true", "git merge --abort"),
    ],
)
def test_an_index_with_nothing_staged_holds_nothing_up(repository, command, users):
    sh(repository, "touch src-x src0; ln -s a.txt link; chmod +x src0; git add .; git commit -qm 1")
    sh(repository, "git switch -qc side; echo s > new; git add .; git commit -qm s; git switch -")
    work(repository, f"echo 2 > new; git add new; git commit -qm two; {command}")
    sh(repository, f"{users}; rm new")
    repository.run("undo")
    assert sh(repository, "git fsck --no-dangling; git status -s; git log -1 --format=%s") == "1\n"


def test_a_branch_is_not_taken_for_the_index(repository):
    move = "git update-ref refs/heads/fix/index $(git commit-tree -m {} HEAD:)"
    sh(repository, "git config core.logAllRefUpdates false; git branch fix/index")
    work(repository, move.format("models"))
    sh(repository, move.format("mine"))
    assert "moved on" in repository.run("undo", code=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        "git switch -qc try; git switch -q main; git branch -d try",
        "git commit -q --allow-empty -m try; git reset -q --soft HEAD~",
    ],
)
def test_what_a_draft_tried_in_git_and_took_back_is_no_conflict(repository, command):
    repository.api.play(bash(f"{command}; echo 2 > a.txt"), "Done.")
    repository.ask("--draft")
    sh(repository, "touch mine; git add mine; git commit -qm mine")
    assert "stage" not in repository.run("drafts", "apply").stderr
    assert sh(repository, "git status -s; git log -1 --format=%s") == " M a.txt\nmine\n"


def test_unstaging_is_not_advised_once_the_user_has_committed(repository):
    work(repository, "echo 2 > a.txt; git add a.txt")
    sh(repository, "touch mine; git add mine; git commit -qm mine")
    assert "has moved on since" in repository.run("undo", code=1).stderr


@pytest.mark.parametrize("before", ["true", "git reset -q"])  # which leaves `am` nothing to note
def test_a_stopped_git_am_does_not_come_back_to_another_starting_point(repository, before):
    sh(repository, f"echo 2 > a.txt; git commit -qam two; {before}")
    work(repository, "git format-patch -1 --stdout | git am || true")
    repository.run("undo")
    sh(repository, "git update-ref ORIG_HEAD HEAD~")
    repository.run("redo", code=1)


def test_a_clone_goes_whole_after_a_pull_that_brought_nothing(repository):
    work(repository, "git clone -q file://$PWD d")
    sh(repository, "git -C d pull -q --ff-only .. main")
    repository.run("undo")
    assert not (repository.root / "d").exists()


def test_a_commit_stays_if_its_worktree_has_gone_to_another_branch(repository):
    sh(repository, "git worktree add -q w")
    work(repository, f"cd w; {SECOND}")
    sh(repository, "git -C w switch -qc other")
    repository.run("undo", code=1)


def test_a_commit_that_failed_holds_nothing_up(repository):
    repository.api.play(bash(SECOND), "Done.")
    repository.ask("--draft")
    for verb, subject in ((["drafts", "apply"], "second"), (["undo"], "first")):
        sh(repository, "git commit -qm nothing || true")
        repository.run(*verb)
        assert sh(repository, "git log -1 --format=%s") == f"{subject}\n"
    work(repository, SECOND)
    sh(repository, "git commit -qm nothing || true")
    repository.run("undo")


def test_a_new_repository_takes_its_hooks_along(repository):
    before = picture(repository.root)
    work(repository, "git init -q d")
    sh(repository, "install /dev/null d/.git/hooks/pre-push")  # as git-lfs does, unasked
    repository.run("undo")
    assert picture(repository.root) == before
    repository.run("redo")
    sh(repository, "test -x d/.git/hooks/pre-push")


def test_no_ref_lands_in_a_format_that_git_has_left(repository):
    repository.api.play(bash("git tag drafted"), "Done.")
    repository.ask("--draft")
    work(repository, "git tag made")
    refs = {"HEAD": "refs/heads/main", "refs/tags/made": sh(repository, "git rev-parse @").strip()}
    sh(repository, f"rm -r .git/refs/tags .git/logs; {reftable(1, refs)}")  # `git refs migrate`
    repository.run("drafts", "apply", code=1)
    repository.run("undo", code=1)


def test_files_go_from_a_repository_that_was_made_with_no_sandbox(repository):
    repository.calls(bash("git init -q d; touch d/new"), mode="full")
    repository.run("undo")
    assert sh(repository, "ls -A d") == ".git\n"


@pytest.mark.parametrize("command", ["rm -r w", "git sparse-checkout set docs"])
def test_an_item_clears_no_checkout_behind_gits_back(repository, command):
    sh(repository, "git worktree add -q w")
    before = picture(repository.root)
    repository.api.play(bash(command), "Done.")
    repository.run("batch", "--mode", "write", "Do {}", stdin="it\n")
    assert picture(repository.root) == before and "did not land" in repository.api.results[0]


def test_a_new_worktree_takes_a_later_turns_submodule_along(repository):
    work(repository, "git worktree add -q w")
    work(repository, f"cd w; {ADD_LIB}")
    for verb in ("undo", "undo", "redo", "redo"):
        repository.run(verb)
        sh(repository, "git worktree prune")
    assert sh(repository, "cd w/lib; git fsck; git log --format=%s") == "first\n"


def test_a_new_worktree_stays_for_the_users_own_submodule(repository):
    work(repository, "git worktree add -q w")
    sh(repository, f"cd w; {ADD_LIB}; git rm -qf lib .gitmodules")
    work(repository, "touch later")
    repository.run("undo")
    repository.run("undo", code=1)


def test_a_draft_removes_no_worktree_that_has_been_given_a_submodule(repository):
    sh(repository, f"git worktree add -q w; cd w; {ADD_LIB}; git commit -qm lib")
    sh(repository, "git worktree remove -f w; git worktree add -q w w")
    repository.api.play(bash("git worktree remove w"), "Done.")
    repository.ask("--draft")
    sh(repository, f"cd w; {SUBMODULE} update --init")
    repository.run("drafts", "apply", code=1)


@pytest.mark.parametrize(
    ("users", "code", "left"),
    [
        ("touch -d yesterday src/b.txt; git status", 0, "first\n"),
        ("touch mine; git add mine", 1, " M a.txt\ntwo\n"),
    ],
)
def test_git_goes_back_whole_or_not_at_all_past_the_users_work_in_a_turn(
    repository, users, code, left
):
    def meanwhile(request):
        sh(repository, users)
        return bash("echo 2 > a.txt; git commit -qam two")

    repository.api.play(bash("echo 1 > a.txt; git commit -qam one"), meanwhile, "Done.")
    repository.ask("--mode", "write")
    repository.run("undo", code=code)
    assert sh(repository, "git status -s; git log -1 --format=%s") == left


@pytest.fixture
def behind(repository):
    sh(repository, "git clone -q . up; echo up > .git/info/exclude; git remote add origin up")
    sh(repository, f"git -C up branch other; git fetch -q; {UPSTREAM}")
    return repository


def test_a_pull_is_undone_and_redone_between_fetches(behind):
    work(behind, PULL)
    for verb, subject in (("undo", "first"), ("redo", "upstream"), ("undo", "first")):
        sh(behind, f"{UPSTREAM}; git fetch -q")
        behind.run(verb)
        assert sh(behind, "git fsck; git log -1 --format=%s") == f"{subject}\n"
        assert sh(behind, "git rev-parse origin/main") == sh(behind, "git -C up rev-parse main")


def test_a_drafts_pull_is_applied_after_a_fetch(behind):
    behind.api.play(bash(PULL), "Done.")
    behind.ask("--draft")
    sh(behind, f"{UPSTREAM}; git fetch -q")
    behind.run("drafts", "apply")
    assert sh(behind, "git fsck; git rev-list --count main main..origin/main") == "1\n"
    assert sh(behind, "git log -1 --format=%s") == "upstream\n"


@pytest.mark.parametrize(
    ("command", "users", "said"),
    [
        ("git add a.txt", "true", "git's records and 1 file: a.txt"),
        ("git add a.txt", "touch mine; git add mine", "1 file: a.txt"),
        ("git add a.txt; git commit -m ''", "touch mine; git add mine", "1 file: a.txt"),
        ("git fetch -q", f"{UPSTREAM}; git fetch -q", "1 file: a.txt"),
    ],
)
def test_applying_names_gits_records_only_if_they_landed(behind, command, users, said):
    behind.api.play(bash(f"echo 2 > a.txt; {command}"), "Done.")
    behind.ask("--draft")
    sh(behind, users)
    assert behind.run("drafts", "apply").stdout.endswith(f" to {said}\n")


def test_redo_brings_back_what_git_lfs_has_pruned(repository):
    sh(repository, "git lfs install; git lfs track '*.bin'; git add .; git commit -qm lfs")
    commits = "for n in 1 2; do echo $n > x.bin; git add .; git commit -qm $n; done"
    work(repository, f"{commits}; echo 3 > y.bin; git stash -qu; echo 4 > z.bin; git add .")
    contents = "cat $(find .git/lfs/objects -type f) </dev/null | sort | xargs"
    for users, left in (("true", "1 2 3 4\n"), ("git lfs prune", "\n")):
        repository.run("undo")
        sh(repository, users)
        assert sh(repository, contents) == left
        repository.run("redo")
        assert sh(repository, contents) == "1 2 3 4\n"
        assert "Nothing to redo" in repository.run("redo", code=1).stderr


def test_a_drafts_file_that_a_filter_wrote_anew_is_not_modified(repository):
    sh(repository, "git config core.autocrlf true")
    work(repository, "rm a.txt; git checkout -q a.txt", options=["--draft"])
    for command, content in ((["drafts", "apply"], b"a\r\n"), (["undo"], b"a\n")):
        repository.run(*command)
        assert (repository.read("a.txt"), sh(repository, "git status -s")) == (content, "")


@pytest.mark.parametrize("mark", ["skip-worktree", "assume-unchanged"])
def test_a_new_mark_on_a_file_is_not_taken_for_staging(repository, mark):
    work(repository, "echo 2 > a.txt; git commit -qam two")
    sh(repository, f"git update-index --{mark} src/b.txt")
    told = repository.run("undo", code=1).stderr
    assert f"--{mark}" in told and "unstage" not in told
    sh(repository, f"git update-index --no-{mark} src/b.txt")
    repository.run("undo", ".git")
    assert sh(repository, "git status -s; git log --format=%s") == "first\n"


@pytest.mark.parametrize(
    "marking", ["update-index --assume-unchanged src/b.txt", "sparse-checkout set --sparse-index x"]
)
def test_an_old_mark_on_a_file_is_not_taken_for_staging(repository, marking):
    sh(repository, f"git {marking}")
    marks = sh(repository, "git ls-files -v")
    work(repository, "echo 2 > a.txt; git commit -qam two; git rm -q --cached a.txt")
    sh(repository, "git restore --staged a.txt")
    repository.run("undo")
    assert sh(repository, "git status -s; git ls-files -v") == marks


FETCH_ONE = "cd new; git fetch -q --depth 1 .. main"


@pytest.mark.parametrize("fetched", ["main", "old"])
def test_a_drafts_shallow_fetch_cuts_off_no_history_fetched_since(repository, fetched):
    sh(repository, f"git branch old; {SECOND}; git init -q new")
    work(repository, f"{FETCH_ONE}:theirs", options=["--draft"])
    sh(repository, f"cd new; git fetch -q .. {fetched}:mine")
    repository.run("drafts", "apply")
    assert sh(repository, "cd new; git fsck; git log --format=%s theirs") == "second\nfirst\n"


def test_a_redone_shallow_fetch_cuts_off_no_history_fetched_since(repository):
    sh(repository, f"{SECOND}; git init -q new")
    work(repository, f"{FETCH_ONE}:theirs")
    repository.run("undo")
    sh(repository, "cd new; git fetch -q --unshallow .. main:mine")
    repository.run("redo")
    assert sh(repository, "cd new; git fsck; git log --format=%s theirs") == "second\nfirst\n"


@pytest.mark.parametrize(
    ("options", "turns", "users", "history"),
    [
        ([], "--deepen 1", "--unshallow", "4 3 2 1 first"),
        ([], "--deepen 1", "--deepen 1", "4 3 2"),
        (["--draft"], "--deepen 1", "--unshallow", "4 3 2 1 first"),
        (["--draft"], "--deepen 1", "--deepen 2", "4 3 2"),
        (["--draft"], "--unshallow", "--deepen 1", "4 3"),
        (["--draft"], "--unshallow", "", "4 3 2 1 first"),
        (["--draft"], "--deepen 1", "", "4 3"),
    ],
)
def test_a_history_deepened_since_holds_nothing_up(repository, options, turns, users, history):
    sh(repository, "for n in 1 2 3 4; do git commit -q --allow-empty -m $n; done")
    sh(repository, "git clone -q --depth 1 file://$PWD c")
    work(repository, f"cd c; git fetch -q {turns}; {SECOND}", options=options)
    sh(repository, f"git -C c fetch -q {users}")
    if options:
        repository.run("drafts", "apply")
    for verb, newest in (("undo", ""), ("redo", "second ")):
        repository.run(verb)
        log = sh(repository, "cd c; git fsck --no-dangling; git log --format=%s")
        assert log.split() == f"{newest}{history}".split()


@pytest.mark.parametrize("options", [[], ["--draft"]])
def test_a_split_index_that_git_has_only_refreshed_holds_nothing_up(repository, options):
    refresh = "touch -d 2020-01-01 a.txt src/b.txt; git status"
    sh(repository, "git config core.splitIndex true; git update-index --split-index")
    work(repository, f"{SECOND}; touch new; git add new", options=options)
    if options:
        sh(repository, refresh)
        repository.run("drafts", "apply")
    assert sh(repository, "git status -s") == "A  new\n"
    sh(repository, refresh)
    repository.run("undo")
    assert sh(repository, "git status -s; git log --format=%s") == "first\n"


@pytest.mark.parametrize("inner", ["lib", "lib/src/modules/x"])
def test_the_advice_to_unstage_names_the_submodule(repository, inner):
    add = f"{SUBMODULE} add file://{repository.root}"
    sh(repository, f"{add} lib; cd lib; {add} src/modules/x")
    work(repository, f"cd {inner}; echo 2 > a.txt; git commit -qam two")
    sh(repository, f"cd {inner}; touch mine; git add mine")
    assert f"staged in the submodule {inner}, then" in repository.run("undo", code=1).stderr


def test_no_split_index_comes_back_whose_shared_part_has_expired(repository):
    sh(repository, "git config core.splitIndex true; git update-index --split-index")
    work(repository, "echo 2 > a.txt; git commit -qam two")
    sh(repository, "git -c splitIndex.sharedIndexExpire=now update-index --split-index")
    assert "pruned" in repository.run("undo", code=1).stderr
    assert sh(repository, "git status -s") == " M a.txt\n"


IN_LIB = "git -C lib commit -q --allow-empty -m two"


@pytest.mark.parametrize(
    ("making", "recording"),
    [
        (f"{SUBMODULE} add file://$PWD", "git add lib"),
        (f"{SUBMODULE} add file://$PWD", "git switch -qc x; git commit -qam x; git switch -q -"),
        ("git clone -q .", "git commit -qam mine"),
        ("git clone -q .", "git commit -qam x; git worktree add -qd ../w; git reset -q HEAD~"),
        ("git clone -q .", "git add lib; for n in 1 2; do echo $n > a.txt; git stash -q; done"),
    ],
)
def test_a_submodules_commit_stays_while_the_user_has_it_recorded(repository, making, recording):
    sh(repository, f"{making} lib; git add lib; git commit -qm lib")
    work(repository, IN_LIB)
    sh(repository, recording)
    assert "would drop a submodule's commit" in repository.run("undo", code=1).stderr
    assert sh(repository, "git -C lib log -1 --format=%s") == "two\n"


NO_LOGS = "git -C lib config core.logAllRefUpdates false; rm -r .git/modules/lib/logs"


@pytest.mark.parametrize(
    ("before", "recording"),
    [
        (NO_LOGS, "git commit -qam bump"),
        (":", "git commit -qam bump; git rm -q --cached lib"),
    ],
)
def test_a_recorded_commit_stays_with_no_log_or_index_entry(repository, before, recording):
    sh(repository, f"{SUBMODULE} add file://$PWD lib; git commit -qm lib; {before}")
    work(repository, IN_LIB)
    sh(repository, recording)
    assert "drop a submodule's commit" in repository.run("undo", code=1).stderr


@pytest.mark.parametrize("keeping", ["branch mine", "push -q origin HEAD:pushed"])
def test_a_recorded_commit_that_another_ref_keeps_is_undone(repository, keeping):
    sh(repository, f"{SUBMODULE} add file://$PWD lib; git commit -qm lib")
    work(repository, IN_LIB)
    sh(repository, f"git commit -qam bump; git -C lib {keeping}")
    repository.run("undo")
    assert sh(repository, "git -C lib log --format=%s") == "first\n"


def test_redo_records_no_commit_that_it_cannot_bring_back(repository):
    sh(repository, "git clone -q . lib; git add lib; git commit -qm lib")
    work(repository, f"{IN_LIB}; git commit -qam bump")
    repository.run("undo")
    sh(repository, "git -C lib commit -q --allow-empty -m mine")
    assert "would record a commit" in repository.run("redo", code=1).stderr
    assert sh(repository, "git log -1 --format=%s") == "lib\n"


def test_a_submodules_commit_goes_together_with_the_turns_record_of_it(repository):
    sh(repository, f"{SUBMODULE} add file://$PWD lib; git commit -qm lib")
    work(repository, f"{IN_LIB}; git commit -qam bump")
    sh(repository, "for d in . lib; do git -C $d switch -qd; git -C $d switch -q main; done")
    repository.run("undo")
    assert sh(repository, "git status -s; git -C lib log --format=%s") == "first\n"


@pytest.mark.parametrize("logs", [":", NO_LOGS])
def test_a_submodules_update_to_the_recorded_commit_is_undone(repository, logs):
    fetch = "git -C lib fetch -q; git update-index --cacheinfo 160000,$(git rev-parse HEAD),lib"
    sh(repository, f"{SUBMODULE} add file://$PWD lib; git commit -qm lib; {logs}; {fetch}")
    work(repository, "git submodule -q update --merge --no-fetch")
    repository.run("undo")
    assert sh(repository, "git -C lib log --format=%s") == "first\n"


@pytest.mark.parametrize(("afterwards", "lands"), [("true", True), ("git switch -qd side", False)])
def test_a_batch_keeps_files_that_are_committed_on_no_branch(repository, afterwards, lands):
    sh(repository, f"git branch side; {SECOND}; git switch -qd")
    command = f"touch new; echo 2 > a.txt; git commit -qam two; {afterwards}"
    repository.api.play(bash(command), "Done.")
    assert "no commits" in repository.run("batch", "--mode", "write", "{}", stdin="x").stderr
    assert sh(repository, "git status -s") == " M a.txt\n?? new\n" * lands
