"""A submodule keeps the address that the user gave it."""

import pytest
from support.api import bash, edit
from support.git_work import assert_quiet, sh
from support.submodules import UPDATE, assert_checked_out, repository, work

__all__ = ["repository"]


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


@pytest.mark.parametrize("file", [".git/more", ".git/config.worktree", "~/.gitconfig"])
def test_an_address_counts_in_any_of_the_users_files(repository, file):
    url, key = f"http://{repository.host}", "submodule.vendor/lib.url"
    sh(repository, "git config include.path more; git config extensions.worktreeConfig true")
    sh(repository, f"git config -f {file} {key} {url}/library/.git")
    commands = f"git config {key} {url}/deep/.git", f"git clone -q {url}/deep/.git vendor/lib"
    changed, cloned = work(repository, *commands, code=7)
    assert f"may not change {key}" in changed and "may have no remote but" in cloned


@pytest.mark.parametrize(
    "command",
    [
        r"printf '[x]\na = \0\n' >> .gitmodules",
        "printf '#%01100000d' 0 >> .gitmodules",
        "mv .gitmodules m; ln -s m .gitmodules",
    ],
)
def test_no_entry_can_hide_where_only_git_would_read_it(repository, command):
    sh(repository, "git submodule init")
    (result,) = work(repository, command, code=7)
    assert "another address" in result and sh(repository, "git status -s") == ""


WORKTREE, NO_ENTRY = "git worktree add -q w; cd w", f"{ENTRIES} --remove-section submodule.lib"


@pytest.mark.parametrize(
    ("commands", "options"),
    [
        ([f"{WORKTREE}; {NO_ENTRY}; {OTHER_ENTRY}"], []),
        ([f"{WORKTREE}; {NO_ENTRY}", f"cd w; {OTHER_ENTRY}"], []),
        ([WORKTREE, f"cd w; {NO_ENTRY}; {OTHER_ENTRY}"], ["--draft"]),
    ],
)
def test_a_submodule_keeps_its_name_in_a_new_worktree(repository, commands, options):
    sh(repository, f"{NAMED_LIB}; git submodule init")
    commands = [f"url=http://{repository.host}; {each}" for each in commands]
    results = work(repository, *commands, code=None, options=["--mode", "write", *options])
    assert "another address" in results[-1]


def test_an_edit_does_not_rename_it_in_a_drafts_worktree(repository):
    sh(repository, f"{NAMED_LIB}; git submodule init")
    repository.api.play(bash(WORKTREE), edit("w/.gitmodules", '"lib"', '"other"'), "Done.")
    repository.ask("--mode", "write", "--draft", code=None)
    assert "another address" in repository.api.results[-1]


def test_a_worktree_may_come_from_before_a_named_submodule(repository):
    sh(repository, f"{NAMED_LIB}; git submodule init")
    old = "git worktree add -q --detach w HEAD~2"
    assert_quiet(work(repository, old, "git -C w switch -q --detach main"))


@pytest.mark.parametrize(
    ("set_up", "command"),
    [
        ("", "git clone -q $url/deep/.git vendor/lib"),
        ("", "git worktree add -q w; git clone -q $url/deep/.git w/vendor/lib"),
        (NAMED_LIB, f"{ENTRIES} --remove-section submodule.lib; {OTHER_ENTRY}"),
    ],
)
def test_an_address_given_while_a_draft_waits_holds(repository, set_up, command):
    sh(repository, set_up)
    work(repository, f"url=http://{repository.host}; {command}", options=["--draft"])
    sh(repository, "git submodule init")
    assert "another address" in repository.run("drafts", "apply", code=1).stderr


def test_a_drafts_checkout_with_the_address_given_meanwhile_is_applied(repository):
    work(repository, UPDATE, options=["--draft"])
    sh(repository, "git submodule init")
    repository.run("drafts", "apply")
    assert_checked_out(repository)
