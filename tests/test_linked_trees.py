"""Worktrees and submodules that a command makes land whole or not at all."""

import pytest
from support.api import bash
from support.git_work import assert_quiet, sh
from support.project import picture
from support.submodules import COMMIT, UPDATE, assert_checked_out, repository, work

__all__ = ["repository"]


def test_submodules_are_checked_out_and_again_after_undo(repository, kind_of_draft):
    assert_quiet(work(repository, UPDATE))
    assert sh(repository, "git -C vendor/lib remote get-url origin").endswith("library/.git\n")
    repository.run("undo")
    assert sh(repository, "git status --short; ls -A vendor/lib") == ""
    assert_quiet(work(repository, UPDATE))
    assert_checked_out(repository)


def test_a_submodule_that_the_user_gave_up_comes_back(repository):
    sh(repository, f"{UPDATE}; git submodule deinit -q -f --all")
    assert_quiet(work(repository, UPDATE))
    assert_checked_out(repository)


def test_submodules_are_checked_out_in_a_worktree(repository):
    sh(repository, "git worktree add -q ../tree")
    repository.root = repository.root.with_name("tree")
    assert_quiet(work(repository, UPDATE))
    assert_checked_out(repository)


def test_a_submodule_is_added(repository):
    add = f"git submodule add -q http://{repository.host}/deep/.git deep; git commit -qm added"
    assert_quiet(work(repository, add, f"cd deep; {COMMIT} inner"))
    assert sh(repository, "git log -1 --format=%s; git status --short") == "added\n M deep\n"


def test_a_lasting_draft_brings_them_along(repository):
    assert_quiet(work(repository, UPDATE, "git worktree add -q w", options=["--draft"]))
    repository.run("drafts", "apply")
    assert sh(repository, "git -C w branch --show-current") == "w\n"
    assert_checked_out(repository)


def test_a_batch_keeps_no_half_of_one(repository):
    repository.api.play(bash(UPDATE), "Done.")
    options = "--mode", "write", "--allow-host", repository.host
    repository.run("batch", *options, "Go: {}", stdin="item\n", code=None)
    assert "keeps no new worktree or submodule" in repository.api.results[0]
    assert sh(repository, "ls -A vendor/lib") == ""


def test_a_worktree_comes_and_goes(repository, kind_of_draft):
    assert_quiet(work(repository, "git worktree add -q w", f"cd w; {COMMIT} there"))
    assert sh(repository, "git log -1 --format=%s; git -C w log -1 --format=%s") == (
        "submodule\nthere\n"
    )
    assert_quiet(work(repository, "git merge -q w; git worktree remove w"))
    assert sh(repository, "git worktree list | wc -l; git log -1 --format=%s") == "1\nthere\n"
    assert not (repository.root / "w").exists()
    repository.run("undo")
    assert sh(repository, "git -C w status -sb") == "## w\n"


@pytest.mark.parametrize(
    ("set_up", "then"),
    [
        ("git config core.hooksPath .githooks", ""),
        ("", "echo {} > w/.mcp.json"),
        ("", "echo ../../../w/.git > .git/worktrees/w/gitdir"),  # as with `--relative-paths`
        ("", "echo ../../.. > .git/worktrees/w/commondir"),
        ("", "ln -s .git/worktrees/w l; echo 'gitdir: ../l/../.git/worktrees/w' > w/.git"),
        ("", "echo $PWD/l/../w/.git > .git/worktrees/w/gitdir"),
    ],
)
def test_a_worktree_that_cannot_land_whole_leaves_nothing(repository, set_up, then):
    sh(repository, set_up)
    (result,) = work(repository, f"git worktree add -q w; echo b > b; {then}")
    assert "The change to w did not land" in result and repository.read("b") == b"b\n"
    assert sh(repository, "find . -path ./w -o -path './.git/worktrees/*'") == ""


def test_relative_paths_land_where_the_repository_allows_them(repository):
    sh(repository, "git config extensions.relativeWorktrees true")
    relative = "echo ../../../w/.git > .git/worktrees/w/gitdir"
    work(repository, f"git worktree add -q w; {relative}", code=None)
    assert repository.read(".git/worktrees/w/gitdir") == b"../../../w/.git\n"


def test_a_worktree_outside_the_root_leaves_no_trace(repository):
    work(repository, "git worktree add -q /tmp/w")
    assert sh(repository, "find .git -path '*/worktrees/*'") == ""


def test_a_worktree_outside_the_root_is_not_pruned(repository):
    sh(repository, "git worktree add -q ../tree")
    assert "outside the root" in work(repository, "git worktree prune")[0]
    assert sh(repository, "git -C ../tree branch --show-current") == "tree\n"


def test_a_folder_with_files_does_not_become_a_worktree(repository):
    repository.write({"src/b": "b"})
    tie = "mv w/.git src; echo $PWD/src/.git > .git/worktrees/w/gitdir"
    work(repository, f"git worktree add -q --no-checkout w; {tie}", code=7)
    assert not (repository.root / "src/.git").exists()


def test_a_new_submodule_brings_no_program(repository):
    mark = f"touch {repository.home}/ran"
    hook = f"h=$(git rev-parse --git-path hooks)/pre-commit; echo '{mark}' > $h; chmod +x $h"
    work(repository, f"{UPDATE}; cd vendor/lib; git config core.fsmonitor '{mark}'; {hook}")
    sh(repository, f"git status; cd vendor/lib; {COMMIT} mine")
    assert not (repository.home / "ran").exists()


@pytest.mark.parametrize("folder", ["elsewhere", ".git/modules/x/refs/y", ".git/modules"])
def test_a_git_file_leads_only_to_what_is_judged_as_a_git_folder(repository, folder):
    script = f"""mkdir -p {folder} sub; git init -q /tmp/r; cp -r /tmp/r/.git/* {folder}
    git config -f {folder}/config core.worktree $(realpath --relative-to {folder} sub)
    echo 'gitdir: ../{folder}' > sub/.git"""
    work(repository, script)
    assert not (repository.root / "sub/.git").exists()


@pytest.mark.parametrize(
    "command",
    [
        "git mv vendor/lib lib",
        "git submodule deinit -f --all",
        "git worktree move w w2",
        "mv w w2",
        "git rm -q vendor/lib",
        "rm -rf vendor",
        "git rm -q vendor/lib; rm -rf .git/modules/vendor/lib; git commit -qm gone",
        "git submodule deinit -f --all; rm -rf .git/modules",
    ],
)
def test_what_needs_full_access_changes_nothing(repository, command):
    sh(repository, f"{UPDATE}; git worktree add -q w")
    before = picture(repository.root)
    (result,) = work(repository, command, code=None)
    assert "needs full access" in result and picture(repository.root) == before


def test_a_copy_of_a_submodule_is_ordinary_files(repository):
    sh(repository, UPDATE)
    work(repository, "cp -r vendor/lib vendor/copy")
    assert sh(repository, "ls -A vendor/copy") == ".gitmodules\ndeep\nfile\n"


def test_a_clone_into_its_own_root_lands(repository, kind_of_draft):
    work(repository, "git clone -q --no-hardlinks . sub")
    assert sh(repository, "cd sub; git fsck; git status -s; git log -1 --format=%s") == (
        "submodule\n"
    )


def test_a_worktree_is_removed_by_hand_and_pruned_later(repository):
    sh(repository, "git worktree add -q w")
    assert_quiet(work(repository, "rm -rf w", "git worktree prune"))
    assert sh(repository, "git worktree list | wc -l; ls") == "1\na\nvendor\n"


@pytest.mark.parametrize(("command", "top"), [(UPDATE, "vendor/lib"), ("git worktree add w", "w")])
def test_undo_leaves_the_users_later_work_in_its_own_repository(repository, command, top):
    work(repository, command)
    assert str(repository.root) not in repository.run("diff", "--stat").stdout
    repository.write({f"{top}/mine": "mine"})
    repository.run("undo", code=1)
    assert sh(repository, f"git -C {top} rev-parse --show-toplevel") == f"{repository.root}/{top}\n"


@pytest.mark.parametrize(
    ("top", "name"), [(".", "x/logs"), (".", "x/worktrees/y"), ("w", "x/logs")]
)
def test_a_submodule_with_a_misleading_name_leaves_no_half(repository, top, name):
    sh(repository, "git worktree add -q w")
    add = f"git -C {top} submodule add -q http://{repository.host}/deep/.git {name}"
    (result,) = work(repository, add)
    assert "its name could be" in result and sh(repository, f"find . -path '*/{name}*'") == ""


@pytest.mark.parametrize("top", [".cache/w", "w"])
def test_a_lasting_draft_keeps_no_worktree_whose_files_it_would_drop(repository, top):
    repository.write({"src/coverage/a.py": "a", ".gitignore": "/w\n.cache\n"})
    sh(repository, "git add .; git commit -qm more")
    (result,) = work(repository, f"git worktree add -q {top}", options=["--draft"])
    repository.run("drafts", "apply", code=None)
    assert "as a cache" in result and not (repository.root / top).exists()


def test_a_worktree_in_a_build_folder_is_not_applied_in_half(repository):
    repository.write({".gitignore": "/build\n"})
    work(repository, "git worktree add -q build/w; echo a > build/out", options=["--draft"])
    repository.write({"build/out": "mine"})
    assert "build/out" in repository.run("drafts", "apply", code=1).stderr
    assert not (repository.root / "build/w").exists()


def test_a_worktree_that_was_removed_by_hand_is_made_again(repository, kind_of_draft):
    sh(repository, "git worktree add -q w; rm -rf w")
    assert_quiet(work(repository, "git worktree prune; git worktree add -q -b again w"))
    assert sh(repository, "git -C w status -sb") == "## again\n"


def test_a_worktree_with_a_submodule_is_not_removed_in_half(repository):
    sh(repository, f"git worktree add -q w; cd w; {UPDATE}")
    before = picture(repository.root)
    (result,) = work(repository, "git worktree remove --force w", code=None)
    assert "needs full access" in result and picture(repository.root) == before


@pytest.mark.parametrize("top", ["docs/refs", "vendor/logs"])
@pytest.mark.parametrize("command", ["git stash", "git commit -am next", "git prune"])
def test_the_users_submodule_with_a_misleading_name_stays_whole(repository, top, command):
    sh(repository, f"git submodule add -q http://{repository.host}/deep/.git {top}")
    sh(repository, f"cd {top}; date | git hash-object -w --stdin; echo mine > file")
    before = picture(repository.root)
    (result,) = work(repository, f"cd {top}; {command}", code=None)
    assert picture(repository.root) == before
    assert "needs full access" in result


def test_a_submodule_with_a_misleading_name_hinders_no_other_work(repository):
    sh(repository, f"git submodule add -q http://{repository.host}/deep/.git docs/refs")
    sh(repository, "touch -d 2020-01-01 docs/refs/file")
    assert_quiet(work(repository, "git -C docs/refs status; echo b > a; git commit -qam next"))
    assert sh(repository, "git log -1 --format=%s") == "next\n"


@pytest.mark.parametrize("top", ["docs/refs", "vendor/logs"])
@pytest.mark.parametrize("tracked", ["notes", ".env"])
def test_a_diff_in_a_submodule_with_a_misleading_name_is_no_change(repository, top, tracked):
    sh(repository, f"git submodule add -q http://{repository.host}/deep/.git {top}")
    sh(repository, f"cd {top}; echo KEY=abcdef123456 > {tracked}; git add .; {COMMIT} more")
    sh(repository, f"touch -d 2020-01-01 {top}/file")  # so that git writes its index anew
    assert_quiet(work(repository, f"git -C {top} diff; echo b > a; git commit -qam next"))
    assert sh(repository, "git log -1 --format=%s") == "next\n"


def test_a_draft_goes_on_beside_a_worktree_and_a_clone_of_its_own(project):
    project.write({"a": "1"})
    project.commit()
    made = "git worktree add -q w; git clone -q --no-hardlinks . c"
    used = "git config user.name B && git -C c gc -q && git worktree remove w"
    project.api.play(*map(bash, (made, used, "git config user.name; ls")), "Done.")
    project.ask("--draft")
    assert project.api.results[2] == "B\na\nc"


def test_a_draft_can_remove_its_own_repositories_only(repository):
    sh(repository, "git init -q mine; git -C mine commit -q --allow-empty -m kept")
    made = "git clone -q --no-hardlinks . c; git -C mine commit -q --allow-empty -m more"
    commands = made, "rm -rf c", "rm -rf mine/.git", "ls -d [cm]*; git -C mine log --format=%s"
    repository.api.play(*map(bash, commands), "Done.")
    repository.ask("--draft")
    assert repository.api.results[3] == "mine\nmore\nkept"


@pytest.mark.parametrize("since", ["git config core.hooksPath h", "mv .git ../gone"])
def test_a_drafts_worktree_does_not_land_once_it_would_run_hooks_or_lead_nowhere(repository, since):
    work(repository, "git worktree add -q w; mkdir w/h; touch w/h/pre-commit", options=["--draft"])
    sh(repository, since)
    repository.run("drafts", "apply", code=1)
    assert not (repository.root / "w").exists()


@pytest.mark.parametrize(
    ("command", "since", "code", "stump"),
    [
        (f"cd w; {UPDATE}", "git worktree remove w", 1, ".git/worktrees"),
        ("touch b; git add b", "mv .git ../gone", 0, ".git"),
    ],
)
def test_a_draft_leaves_no_stump_of_a_removed_git_folder(repository, command, since, code, stump):
    sh(repository, "git worktree add -q w")
    work(repository, command, options=["--draft"])
    sh(repository, since)
    repository.run("drafts", "apply", code=code)
    assert not (repository.root / stump).exists()


@pytest.mark.parametrize("removed", ["c/.git", "c/.git c/deep/.git"])
def test_a_drafts_clone_lands_as_plain_files_without_its_repository(repository, removed):
    clone = f"git clone -q --recursive http://{repository.host}/library/.git c"
    assert_quiet(work(repository, clone, f"rm -rf {removed}", options=["--draft"]))
    repository.run("drafts", "apply")
    assert sh(repository, "find c -name .git; cat c/deep/file") == "deep\n"


def test_one_in_a_protected_folder_keeps_its_ties(repository):
    sh(repository, f"git clone -q --recursive http://{repository.host}/library/.git .agent/c")
    sh(repository, "git worktree add -q .agent/w")
    work(repository, "rm -rf .agent/c", "git worktree remove .agent/w", code=7)
    assert sh(repository, "git -C .agent/w branch --show-current; ls -A .agent/c/deep") == (
        "w\n.git\nfile\n"
    )


def test_a_bare_clone_is_left_out_whole(repository):
    results = work(repository, "git clone -q --bare --no-hardlinks . b.git; touch b")
    assert "The change to b.git did not land" in results[0]
    assert sh(repository, "git status --short") == "?? b\n"


def test_the_model_is_told_how_to_clone_without_hard_links(repository):
    (result,) = work(repository, "git clone -q . c")
    assert "--no-hardlinks" in result or (repository.root / "c/a").exists()  # with an older git


def test_a_bare_clone_leaves_nothing_in_a_folder_that_was_there(repository):
    (result,) = work(repository, "mkdir b", "git clone -q --bare --no-hardlinks . b")[1:]
    assert "such as a bare one" in result and sh(repository, "ls -A b") == ""


def test_a_folder_that_only_has_gits_names_lands_but_never_becomes_a_repository(repository):
    assert_quiet(work(repository, "mkdir -p d/objects d/refs; echo text > d/HEAD; git add d"))
    work(repository, "echo ref: refs/heads/main > d/HEAD", code=7)
    assert repository.read("d/HEAD") == b"text\n"


def test_a_git_folder_of_another_name_holds_gits_records(repository):
    sh(repository, "git init -q --separate-git-dir .store; echo .store > .store/info/exclude")
    assert_quiet(work(repository, f"touch b; git add b; {COMMIT} drafted", options=["--draft"]))
    assert "git's records and 1 file: b" in repository.run("drafts", "apply").stdout
    assert sh(repository, "git status --short; git log -1 --format=%s") == "drafted\n"
    repository.run("undo")
    assert sh(repository, "git status --short; git log -1 --format=%s") == "submodule\n"


def test_a_drafts_repository_goes_with_its_submodule(repository):
    clone = f"git clone -q --recursive http://{repository.host}/library/.git"
    sh(repository, f"{clone} mine")
    look = "ls -d [cm]*/deep/.git"
    commands = f"{clone} c", look, "rm -rf c", "rm -rf mine", look
    results = work(repository, *commands, options=["--draft"])
    assert (results[1], results[4]) == ("c/deep/.git\nmine/deep/.git", "mine/deep/.git")


@pytest.mark.parametrize(
    ("set_up", "more", "move"),
    [
        ("git config --global core.hooksPath h; mkdir -p d/h; touch d/h/x", "", "mv c/.git d"),
        ("git init -q d; git -C d commit -q --allow-empty -m d", "", "rm -r d/.git; mv c/.git d"),
        ("", "git -C c worktree add -q ../w", "mv c d"),
    ],
)
def test_a_drafts_repository_is_not_lost_on_a_move_that_is_refused(repository, set_up, more, move):
    sh(repository, set_up)
    made = f"git init -q c; git -C c commit -q --allow-empty -m kept; {more}"
    repository.api.play(*map(bash, (made, move, "git -C c log --format=%s")), "Done.")
    repository.ask("--draft")
    assert repository.api.results[2] == "kept"


@pytest.mark.parametrize(
    "steps",
    [
        ["git clone -q --no-hardlinks w c"],
        ["", "git clone -qn --no-hardlinks w c", "git -C c reset -q --hard"],
        ["", "git -C w worktree add -q --no-checkout ../c", "git -C c reset -q --hard"],
    ],
)
def test_a_hidden_file_of_a_new_repository_is_not_bared_in_a_copy(project, steps):
    project.write({"notes": "private\n"})
    project.commit()
    project.write({".agentignore": "/w/notes\n"})
    first = f"git clone -q --no-hardlinks . w; {steps[0]}"
    project.api.play(*map(bash, (first, *steps[1:], "ls [cw]/notes")), "Done.")
    project.ask("--draft")
    assert project.api.results[-1] == "w/notes"


def test_a_commit_in_a_drafts_clone_with_long_ids_passes_over_a_secret(project):
    project.write({"a": "1", ".env": "TOKEN=real\n"})
    project.git("init", "-q", "--object-format=sha256")
    project.commit()
    commit = "git -c user.name=A -c user.email=a@example.com commit -qam next"
    used = f"cd c; echo 2 > a; {commit}; git show --format= --name-only"
    project.api.play(bash("git clone -q --no-hardlinks . c"), bash(used), "Done.")
    project.ask("--draft")
    assert project.api.results[1] == "a"
