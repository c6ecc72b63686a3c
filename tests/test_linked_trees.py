"""Worktrees and submodules that a command makes land whole or not at all."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.api import bash, edit
from support.git_work import SETTINGS, assert_quiet, sh
from support.project import picture, write

UPDATE = "git submodule update -q --init --recursive"
COMMIT = "git commit -q --allow-empty -m"
ORIGINS = """
git init -q deep; cd deep; echo deep > file; git add .; git commit -qm deep
git update-server-info; cd ..
git init -q library; cd library; echo library > file; git submodule add -q $url/deep/.git deep
git add .; git commit -qm library; git update-server-info
"""
SET_UP = """
git init -q; git add .; git commit -qm first
git submodule add -q $url/library/.git vendor/lib; git commit -qm submodule
git submodule deinit -q -f --all; rm -rf .git/modules
"""


@pytest.fixture
def repository(project, tmp_path):
    """Its submodule, which has one of its own, is served on loopback and not checked out."""
    (origins := tmp_path / "origins").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=origins)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            project.host = f"localhost:{server.server_port}"
            write(project.home, {".gitconfig": SETTINGS})
            project.write({"a": "a\n", ".gitignore": "/w\n"})
            sh(project, f"url=http://{project.host}; {ORIGINS}", origins)
            sh(project, f"url=http://{project.host}; {SET_UP}")
            yield project
        finally:
            server.shutdown()


def work(project, *commands, code=0, options=("--mode", "write")):
    project.api.play(*map(bash, commands), "Done.")
    project.ask("--allow-host", project.host, *options, code=code)
    return project.api.results


def assert_checked_out(project):
    assert sh(project, "git status --short; cat vendor/lib/deep/file") == "deep\n"
    sh(project, f"cd vendor/lib/deep; git fsck; {COMMIT} mine")
    assert sh(project, "git log -1 --format=%s") == "submodule\n"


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


def test_a_worktree_outside_the_root_leaves_no_trace(repository):
    work(repository, "git worktree add -q /tmp/w")
    assert sh(repository, "find .git -path '*/worktrees/*'") == ""


def test_a_worktree_outside_the_root_is_not_pruned(repository):
    sh(repository, "git worktree add -q ../tree")
    work(repository, "git worktree prune")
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


ELSEWHERE = "https://example.invalid/x"
IN_IT = f"{UPDATE}; cd vendor/lib;"
ANOTHER = """git submodule add -q --name other $url/deep/.git x; rm -rf x
git config -f .git/modules/other/config core.worktree ../../../vendor/lib
echo 'gitdir: ../../.git/modules/other' > vendor/lib/.git"""
SECOND_NAME = """git config -f .gitmodules --rename-section submodule.vendor/lib submodule.other
git config submodule.other.url $url/deep/.git"""


@pytest.mark.parametrize(
    "commands",
    [
        [f"{IN_IT} git remote set-url origin {ELSEWHERE}"],
        [f"{IN_IT} git remote add other {ELSEWHERE}"],
        [f"{IN_IT} git config remote.origin.fetch '+refs/heads/*:refs/remotes/other/*'"],
        [ANOTHER],
        ["git clone -q $url/deep/.git vendor/lib"],
        ["rm .gitmodules", "git clone -q $url/deep/.git vendor/lib"],
        ["git clone -q $url/deep/.git x; git -C x worktree add -q ../vendor/lib"],
        ["git init -q vendor", "git clone -q $url/deep/.git vendor/lib"],
        [SECOND_NAME, "git clone -q $url/deep/.git vendor/lib"],
    ],
)
def test_a_submodule_is_checked_out_only_with_the_users_address(repository, commands):
    sh(repository, "git submodule init")
    commands = [f"url=http://{repository.host}; {each}" for each in commands]
    results = work(repository, *commands, code=7)
    assert "may have no remote but" in results[-1] and sh(repository, "ls -A vendor/lib") == ""


@pytest.mark.parametrize("files", ["/tmp/x", "x"])
def test_no_other_repository_waits_under_a_submodules_name(repository, files):
    sh(repository, "git submodule init")
    own = ".git/modules/vendor/lib"
    script = f"""mkdir -p .git/modules/vendor
    git clone -q --separate-git-dir {own} http://{repository.host}/deep/.git {files}
    git config -f {own}/config core.worktree ../../../../x"""
    (result,) = work(repository, script)
    assert "may have no remote but" in result
    sh(repository, UPDATE)
    assert_checked_out(repository)


@pytest.mark.parametrize(
    "command",
    [
        f"{IN_IT} git remote set-url origin {ELSEWHERE}",
        "git clone -q $url/deep/.git vendor/lib",
    ],
)
def test_the_users_address_holds_in_a_new_worktree(repository, command):
    sh(repository, "git submodule init")
    work(repository, f"url=http://{repository.host}; git worktree add -q w; cd w; {command}")
    assert not (repository.root / "w/vendor/lib/.git").exists()


def test_a_new_worktree_lands_with_its_submodules(repository):
    sh(repository, "git submodule init")
    assert_quiet(work(repository, f"git worktree add -q w; cd w; {UPDATE}"))
    assert sh(repository, "cd w; git status -s; cat vendor/lib/deep/file") == "deep\n"


def test_a_submodule_that_the_user_initialised_is_checked_out(repository):
    sh(repository, "git submodule init")
    assert_quiet(work(repository, UPDATE))
    assert_checked_out(repository)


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


ENTRIES = "git config -f .gitmodules"
NAMED_LIB = f"{ENTRIES} --rename-section submodule.vendor/lib submodule.lib; git commit -qam lib"
OTHER_ENTRY = f"""{ENTRIES} submodule.other.path vendor/lib
{ENTRIES} submodule.other.url $url/deep/.git"""


@pytest.mark.parametrize(
    ("set_up", "commands"),
    [
        (NAMED_LIB, ["rm .gitmodules", "git clone -q $url/deep/.git vendor/lib"]),
        (NAMED_LIB, [f"{ENTRIES} --remove-section submodule.lib; {OTHER_ENTRY}", UPDATE]),
        (NAMED_LIB, [OTHER_ENTRY]),
        ("", [SECOND_NAME]),
    ],
)
def test_an_initialised_submodule_keeps_its_name(repository, set_up, commands):
    sh(repository, f"{set_up}\ngit submodule init")
    commands = [f"url=http://{repository.host}; {each}" for each in commands]
    results = work(repository, *commands, code=None)
    address = sh(repository, f"{UPDATE}; git -C vendor/lib remote get-url origin")
    assert address.endswith("library/.git\n") and "another address" in results[0]


def test_an_edit_does_not_rename_an_initialised_submodule(repository):
    sh(repository, f"{NAMED_LIB}; git submodule init")
    repository.api.play(edit(".gitmodules", '"lib"', '"other"'), "Done.")
    repository.ask("--mode", "write", code=None)
    assert "another address" in repository.api.results[0] and sh(repository, "git status -s") == ""


def test_a_submodule_with_a_name_of_its_own_hinders_no_other_work(repository):
    sh(repository, f"{NAMED_LIB}; git submodule init")
    add = f"git submodule add -q --name d http://{repository.host}/deep/.git deep"
    assert_quiet(work(repository, "git worktree add -q w", "git worktree remove w", add, UPDATE))
    assert_quiet(work(repository, "git commit -qm d; git switch -q --detach HEAD~3 2>/dev/null"))


def test_a_switch_may_drop_a_submodule_that_is_not_checked_out(repository):
    sh(repository, "git submodule init")
    assert_quiet(work(repository, "git switch -q --detach HEAD~", "git switch -q -"))


def test_a_worktree_with_a_submodule_is_not_removed_in_half(repository):
    sh(repository, f"git worktree add -q w; cd w; {UPDATE}")
    before = picture(repository.root)
    (result,) = work(repository, "git worktree remove --force w", code=None)
    assert "needs full access" in result and picture(repository.root) == before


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


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_a_conflict_above_a_submodules_entry_is_no_renaming(repository, style):
    note = 'sed -i "1i # $(git branch --show-current)" .gitmodules; git commit -qam note'
    sh(repository, f"{NAMED_LIB}; git submodule init; git config merge.conflictstyle {style}")
    sh(repository, f"git switch -qc side; {note}; git switch -q main; {note}")
    resolve = "sed -i '/^[<|=>]/d' .gitmodules; git commit -qam both"
    assert_quiet(work(repository, "git merge side | grep CONFLICT", resolve))
    assert sh(repository, "git status -s; git log -1 --format=%s") == "both\n"


def test_a_value_that_looks_like_a_conflict_hides_no_entry(repository):
    sh(repository, f"{NAMED_LIB}; git submodule init")
    value = r"""printf '%s\n' 'note = "a\' '======="' >> .gitmodules"""
    (result,) = work(repository, f"{value}; {OTHER_ENTRY}", code=7)
    assert "another address" in result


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


@pytest.mark.parametrize(
    "command",
    ["git clone -q --shared . copy", "git submodule update -q --init --reference lender"],
)
def test_a_new_repository_that_borrows_its_objects_leaves_no_half(repository, command):
    sh(repository, f"git clone -q http://{repository.host}/library/.git lender")
    (result,) = work(repository, command, code=None)
    assert sh(repository, "git status --short; ls -A vendor/lib") == "?? lender/\n"
    assert "borrows" in result


@pytest.mark.parametrize("top", ["docs/refs", "vendor/logs"])
@pytest.mark.parametrize("tracked", ["notes", ".env"])
def test_a_diff_in_a_submodule_with_a_misleading_name_is_no_change(repository, top, tracked):
    sh(repository, f"git submodule add -q http://{repository.host}/deep/.git {top}")
    sh(repository, f"cd {top}; echo KEY=abcdef123456 > {tracked}; git add .; {COMMIT} more")
    sh(repository, f"touch -d 2020-01-01 {top}/file")  # so that git writes its index anew
    assert_quiet(work(repository, f"git -C {top} diff; echo b > a; git commit -qam next"))
    assert sh(repository, "git log -1 --format=%s") == "next\n"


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
