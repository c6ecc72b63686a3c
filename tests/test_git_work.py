"""A day's work with git through the installed command: real git inside, checked by git outside."""

import pytest
from support.api import bash
from support.git_work import SETTINGS, assert_quiet, reftable, repository, sh, work
from support.project import picture, write

__all__ = ["repository"]

HOOK = "#!/bin/sh\nsed -i 's/ *$//' a.txt; git add a.txt\n"
DAY = (
    "git switch -qc side && echo 'side  ' > a.txt && git commit -qam side",
    "git mv src lib && git commit -qm renamed && git tag -am one v1",
    "git switch -qc other v1~2 && echo other > a.txt && git commit -qam other",
    "git merge -q side; git status --short | grep UU",
    "echo both > a.txt && git commit -qam merged",
    "git switch -qc late v1~2 && echo c > c.txt && git add . && git commit -qm late",
    "git rebase -q other && echo more >> c.txt && git stash -q",
)
OUTCOME = """git fsck --strict --no-dangling; git status --porcelain -b
git log --format='%s %an %T' | sort; git stash show -p; git show v1:a.txt; ls lib"""


@pytest.mark.parametrize("layout", ["plain", "worktree", "lfs"])
def test_a_day_ends_as_it_does_outside(repository, kind_of_draft, layout):
    project = repository
    project.write({".git/hooks/pre-commit": HOOK})
    sh(project, "chmod +x .git/hooks/pre-commit")
    if layout == "lfs":
        sh(project, "git lfs install; git lfs track c.txt; git add .; git commit -qm lfs")
    sh(project, "cp -a . ../twin")
    if layout == "worktree":
        sh(project, "git worktree add -q ../tree")
        project.root = project.root.with_name("tree")
    assert_quiet(work(project, *DAY))
    twin = project.root.with_name("twin")
    for command in DAY:
        sh(project, f"set +e; {command}", twin)
    assert sh(project, OUTCOME) == sh(project, OUTCOME, twin)


@pytest.mark.parametrize(
    "set_up",
    [
        "git init -q --separate-git-dir ../elsewhere.git",
        "mv ../app ../lender; git clone -q --shared ../lender ../app",
        "git update-index --split-index; git switch -qc fix-sha256",
    ],
)
def test_other_layouts_show_no_false_change_and_take_a_commit(repository, set_up):
    sh(repository, set_up)
    status, commit = work(repository, "git status --short", "date > a.txt; git commit -qam next")
    assert status == "[exit code 0]"
    assert_quiet([commit])
    assert sh(repository, "git status --short; git log --format=%s") == "next\nfirst\n"


def test_undo_takes_a_commit_back_unless_the_branch_has_moved_on(repository, kind_of_draft):
    state = "git fsck --no-dangling; git status --short; git log --format=%s"
    work(repository, "echo new > a.txt; git commit -qam second")
    repository.run("undo")
    assert sh(repository, state) == "first\n"
    work(repository, "echo new > a.txt; git commit -qam second")
    sh(repository, "echo mine > mine; git add mine; git commit -qm mine")
    repository.run("undo", code=None)
    assert sh(repository, "git fsck --no-dangling; git log --format=%s") == "mine\nsecond\nfirst\n"


def test_git_init_lands_and_a_commit_without_a_message_ends(project, kind_of_draft):
    write(project.home, {".gitconfig": SETTINGS + "[core]\neditor = sleep 600\n"})
    project.write({"a": "a"})
    _, aborted, _ = work(project, "git init -q; git add .", "git commit", "git commit -qm first")
    assert "empty commit message" in aborted
    assert sh(project, "git log --format='%s %an'") == "first Ada\n"


def test_a_repository_that_was_made_anew_stays_as_it_was(repository, kind_of_draft):
    sh(repository, "git branch precious; git tag v1")
    before = picture(repository.root / ".git")
    (result,) = work(repository, "rm -rf .git; git init -q; git add .; git commit -qm anew")
    assert "removing a repository" in result and picture(repository.root / ".git") == before


def test_gc_and_a_change_of_all_modes_are_not_taken_for_that(repository, kind_of_draft):
    commit = "date +%N >> a.txt; git commit -qam next"
    assert_quiet(work(repository, f"chmod -R u+r .; {commit}", f"{commit}; git gc -q --prune=now"))
    assert sh(repository, "git fsck; git rev-list --count HEAD") == "3\n"


def test_nothing_executable_lands_in_a_git_folder(repository):
    work(repository, "cd .git; echo 'echo hi' | tee description info/exclude; chmod +x d* info/*")
    assert repository.read(".git/description") == b"echo hi\n"
    assert sh(repository, "find .git -type f -perm /111 -not -name '*.sample'") == ""


def test_no_folder_is_closed_to_its_owner(repository):
    work(repository, "git commit -q --allow-empty -m b; chmod 500 .git/objects/*; chmod 0 src .git")
    assert sh(repository, "find .git -type d -not -perm -700; stat -c %a src") == "500\n"


def test_a_rewritten_index_keeps_its_time(repository):
    """With a later time, git would trust it about a file that changed in the same instant."""
    sh(repository, "git config core.splitIndex true")
    work(repository, "echo b > a.txt; git add a.txt; touch -d @1500000000 .git/index")
    assert sh(repository, "stat -c %Y .git/index; git status -s") == "1500000000\nM  a.txt\n"


def test_a_submodule_may_be_named_like_a_hook_folder(repository):
    add = "git -c protocol.file.allow=always submodule add -q ../library"
    sh(repository, f"git clone -q . ../library; {add} web/hooks/use; {add} lib; git commit -qm add")
    inner = "cd web/hooks/use; git switch -qc fix/hooks/a/b; date > a.txt; git commit -qam inner"
    planted = "cd .git/modules/lib/hooks; mkdir pre-commit.d; echo x > pre-commit.d/description"
    committed, refused = work(repository, inner, planted)
    assert_quiet([committed])
    assert sh(repository, "git -C web/hooks/use log -1 --format=%s") == "inner\n"
    assert "did not land" in refused
    assert sh(repository, "find .git/modules/lib/hooks -name description") == ""


@pytest.mark.parametrize("excludes", ["tools/patterns", "~/.gitignore_work"])
def test_a_stand_in_is_not_committed_whatever_the_repository_excludes(repository, excludes):
    repository.write({".env": "TOKEN=canary-123456\n", "notes.log": "", "new": ""})
    sh(repository, f"mkdir tools; printf '*.log\ntools' > {excludes}")
    sh(repository, f"git config core.excludesFile '{excludes}'")
    work(repository, "git add -A; git commit -qm all")
    assert sh(repository, "git show --name-only --format=") == "new\n"


@pytest.mark.parametrize("excludes", [".env", "~/diary"])
def test_a_repository_cannot_have_any_file_brought_in_as_its_excludes(repository, excludes):
    sh(repository, f"echo TOKEN=canary-1 > {excludes}; git config core.excludesFile '{excludes}'")
    (result,) = work(repository, "rev ~/.config/git/ignore; echo read")
    assert "read" in result and "yranac" not in result


@pytest.mark.usefixtures("installed")
def test_a_large_pack_lands_without_being_held_in_memory(repository):
    make = """head -c 300M /dev/zero > /tmp/big; git config core.bigFileThreshold 1m
    git tag big $(git -c core.compression=1 hash-object -w /tmp/big); git gc -q"""
    repository.api.play(bash(make), peak := Peak(), "Done.")
    peak.process = repository.start("ask", "--mode", "write", "Go.")
    peak.process.communicate()
    assert peak.kilobytes < 200_000
    assert sh(repository, "git cat-file -s big") == f"{300 << 20}\n"


class Peak:
    def __call__(self, _):
        with open(f"/proc/{self.process.pid}/status") as status:
            self.kilobytes = next(int(row.split()[1]) for row in status if "VmHWM" in row)
        return "Done."


def test_a_subfolder_is_told_of_the_top_and_reads_its_instructions(repository):
    repository.write({"AGENTS.md": "Rule of the top.", "src/AGENTS.md": "Rule of the part."})
    top, repository.root = repository.root, repository.root / "src"
    (result,) = work(repository, "git diff")
    sent = repository.api.sent
    assert sent.index("Rule of the top.") < sent.index("Rule of the part.")
    assert f"agent -C {top}" in result and len(result.splitlines()) < 5


def test_a_hidden_git_folder_is_not_taken_for_an_empty_one(project, kind_of_draft):
    project.write({".agentignore": ".git/"})
    project.commit()
    project.git("remote", "add", "origin", "https://example.com/a.git")
    before = picture(project.root / ".git")
    script = "git init -qb new; git -c user.name=A -c user.email=a@b commit --allow-empty -qm x"
    work(project, script, code=None)
    assert picture(project.root / ".git") == before


@pytest.mark.parametrize("adding", ["git add -f .env", "git add -f new.key", "git add -A"])
def test_no_stand_in_is_committed(project, adding):
    project.write({"a": "1", "tls.key": "real"})
    project.commit()
    project.write({"new.key": "real"})
    project.write({".env": "TOKEN=real\n", ".npmrc": "fund=false\n", ".gitignore": "!.env"})
    commit = "git -c user.name=A -c user.email=a@b commit -qm"
    commands = f"{adding} && {commit} bad", f"git add -f .npmrc && {commit} good"
    results = work(project, *commands, code=None)
    assert "recorded a stand-in" in results[0] and "did not land" not in results[1]
    assert sh(project, "git log --format=%s; git show HEAD:tls.key") == "good\nfirst\nreal"


def test_git_passes_over_a_key_that_a_package_ships(project):
    project.write({"node_modules/p/tls.key": "real", "node_modules/p/a": ""})
    assert_quiet(work(project, "git init -q && git add -A"))
    assert sh(project, "git ls-files") == "node_modules/p/a\n"


def test_adding_all_anew_drops_no_tracked_secret(project):
    project.write({"a": "1", ".npmrc": "fund=false\n"})
    project.commit()
    assert_quiet(work(project, "git rm -qr --cached . && git add ."))
    assert sh(project, "git status --short") == ""


def test_stashing_neither_bares_nor_touches_tracked_secrets(project, kind_of_draft):
    write(project.home, {".gitconfig": SETTINGS})
    secrets = {"private/plan": "canary\n", "secrets.yaml": "a: canary\n", "own.key": "canary\n"}
    project.write(secrets | {".agentignore": "private/", ".env": "TOKEN=canary-12\n", "a": "1\n"})
    project.commit()
    (project.root / ".env").chmod(0o600)
    project.git("update-index", "--skip-worktree", "own.key")
    look = "cat .env secrets.yaml private/* 2>&1"
    commands = f"echo 2 > a; git stash -q; {look}; git stash pop -q", "git commit -qam two"
    commands += ("git switch -qc b HEAD~ && git commit -qm b --allow-empty && git rebase -q -",)
    commands += (f"git reset -q --hard; git checkout -q .; {look}; git rm -q --cached .env",)
    assert_quiet(work(project, *commands))
    assert "canary" not in project.api.sent
    marks = "H .agentignore\nH a\nS own.key\nH private/plan\nH secrets.yaml\n"
    assert sh(project, "git ls-files -v; git status --short") == marks + "D  .env\n?? .env\n"


def test_a_command_cannot_aim_a_remote_elsewhere(project):
    project.git("init", "-q")
    project.git("remote", "add", "origin", "https://example.com/a.git")
    command = bash("git remote set-url origin https://example.org/b.git")
    (result,) = project.calls(command, mode="write")
    assert "may not change remote.origin.url" in result
    assert project.git("remote", "get-url", "origin") == b"https://example.com/a.git\n"


def test_an_interactive_rebase_takes_the_steps_that_it_is_given(repository):
    commits = "git commit -qm one --allow-empty; echo b > a.txt; git commit -qa --fixup HEAD"
    squash = "git rebase -qi --autosquash HEAD~2; git log -1 --format=%s"
    drop = "git -c sequence.editor='sed -i s/^pick/drop/' rebase -qi HEAD~; cat a.txt"
    assert work(repository, f"{commits}; {squash}", drop) == ["one", "a"]


def test_an_identity_in_variables_is_used(repository):
    repository.env |= {"GIT_AUTHOR_NAME": "Bot", "GIT_COMMITTER_EMAIL": "bot@example.com"}
    command = "git commit -qm x --allow-empty; git log -1 --format='%an %ce'"
    assert work(repository, command) == ["Bot bot@example.com"]


def test_the_users_hooks_for_all_repositories_run(repository):
    hooks = {"pre-commit": "#!/bin/sh\necho VETO; cat ~/hooks/.env; false", ".env": "CANARY"}
    write(repository.home / "hooks", hooks)
    sh(repository, "chmod +x ~/hooks/pre-commit; git config --global core.hooksPath '~/hooks'")
    (result,) = work(repository, "git commit -qm x --allow-empty")
    assert result.failed and "VETO" in result and "CANARY" not in result


PLANT = "mkdir -p new/.ci/hooks; cp veto new/.ci/hooks/pre-commit"


@pytest.mark.parametrize("options", [["--mode", "write"], ["--draft"]])
@pytest.mark.parametrize(
    "commands",
    [
        [f"git init -q new; {PLANT}"],
        ["git init -q new", PLANT],
        [PLANT, "git init -q new"],
        ["mkdir hooks; cp veto hooks/pre-commit; git init -q new; ln -s .. new/.ci"],
        ["mkdir new; ln -s .. new/.ci", "git init -q new; mkdir hooks; cp veto hooks/pre-commit"],
    ],
)
def test_a_new_repository_gets_no_hook_by_the_users_relative_path(project, commands, options):
    write(project.home, {".gitconfig": SETTINGS + "[core]\nhooksPath = .ci/hooks\n"})
    project.write({"veto": "#!/bin/sh\ntouch ~/ran\n"})
    (project.root / "veto").chmod(0o755)
    project.api.play(*map(bash, commands), "Done.")
    project.ask(*options, code=None)
    if "--draft" in options:
        project.run("drafts", "apply")
    sh(project, "git -C new commit -qm mine --allow-empty || true")
    assert "did not land" in project.api.sent and not (project.home / "ran").exists()


def test_a_drafted_repository_gets_no_hook_that_has_landed_since(project):
    write(project.home, {".gitconfig": SETTINGS + "[core]\nhooksPath = .ci/hooks\n"})
    project.write({"veto": "#!/bin/sh\n"})
    project.api.play(bash("git init -q new"), "Done.")
    project.ask("--draft")
    project.calls(bash(PLANT), mode="write")
    assert "new/.ci/hooks" in project.run("drafts", "apply", code=1).stderr
    assert not (project.root / "new/.git").exists()


@pytest.mark.parametrize(
    "command",
    [
        "git config core.autocrlf lf",
        "git config core.safecrlf input",
        "git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/main'",
        "git remote set-branches origin feature/",
        "git remote set-branches origin '*/*'",
        "git remote set-branches origin 'main@{1}'",
        "git config remote.a..b.fetch '+refs/heads/*:refs/remotes/a..b/*'",
    ],
)
def test_a_value_that_would_stop_git_does_not_land(repository, command):
    sh(repository, "git remote add origin https://ours.test/x.git")
    before = repository.read(".git/config")
    (result,) = work(repository, command, code=None)
    assert repository.read(".git/config") == before
    assert "did not land" in result


def test_line_endings_and_fetched_branches_can_be_set(repository):
    sh(repository, "git remote add origin https://ours.test/x.git")
    endings = "git config core.autocrlf input; git config core.safecrlf warn"
    branches = "git remote set-branches origin 'release/*' v1.2-rc"
    assert_quiet(work(repository, f"{endings}; git config core.eol lf; {branches}"))
    assert sh(repository, "git config --get-all remote.origin.fetch | wc -l") == "2\n"


@pytest.mark.parametrize("branch", ["fix(ui)/a=b,c", "r&d/100%", "it's-done!", "🐛/crash"])
def test_any_branch_can_be_among_the_fetched(repository, branch):
    sh(repository, "git remote add origin https://ours.test/x.git")
    assert_quiet(work(repository, f'git remote set-branches origin "{branch}"'))
    assert sh(repository, "git remote; git config remote.origin.fetch").endswith(f"/{branch}\n")


def test_the_user_goes_on_with_a_bisection_of_some_files(repository):
    sh(repository, "for n in 1 2 3 4; do echo $n > a.txt; git commit -qam $n; done")
    assert_quiet(work(repository, "git bisect start HEAD HEAD~4 -- '*.txt' 'my docs'"))
    assert sh(repository, "git bisect good > /dev/null; cat a.txt") == "3\n"


def test_a_rebases_comments_are_not_taken_for_commands(repository):
    sh(repository, "git config core.commentChar ';'; git switch -qc side; echo side > a.txt")
    sh(repository, "git commit -qam side; git switch -q main; date > a.txt; git commit -qam main")
    assert_quiet(work(repository, "git rebase -i main side; git status --short | grep UU"))


@pytest.mark.parametrize(
    ("set_up", "command"),
    [
        (
            "git lfs install; git lfs track a.txt; git add --renormalize .; git add .; "
            "git commit -qm lfs; rm a.txt; GIT_LFS_SKIP_SMUDGE=1 git checkout -q a.txt",
            "git lfs checkout",
        ),
        ("git config core.autocrlf true", "rm a.txt; git checkout -q a.txt"),
    ],
)
def test_a_file_that_a_filter_wrote_anew_is_not_modified(repository, set_up, command):
    sh(repository, set_up)
    assert_quiet(work(repository, command))
    assert repository.read("a.txt").strip() == b"a"
    assert sh(repository, "git status --short") == ""
    repository.run("undo")
    assert sh(repository, "git status --short") == ""


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_a_pack_lands_with_an_index_of_version_1(repository, ids):
    sh(
        repository,
        f"rm -rf .git; git init -q --object-format={ids}; git add .; git commit -qm first",
    )
    sh(repository, "git config pack.indexVersion 1")
    assert_quiet(work(repository, "git commit -q --allow-empty -m second; git gc -q"))
    assert sh(repository, "git fsck; git log --format=%s") == "second\nfirst\n"


def test_a_migration_to_reftables_is_refused_as_such(repository):
    head = "echo 'ref: refs/heads/.invalid' > .git/HEAD; git config -f .git/config a.b c"
    [result] = work(repository, f"{reftable(1, {'HEAD': 'refs/heads/main'})}; {head}", code=None)
    assert "(git refs migrate) needs full access" in result


def test_a_pull_that_ended_a_clones_shallowness_can_be_undone(repository):
    commit = "git commit -q --allow-empty -m"
    sh(repository, f"{commit} second; git clone -q --depth 1 file://$PWD c; {commit} third")
    assert_quiet(work(repository, "git -C c pull -q --unshallow file://$PWD main"))
    repository.run("undo")
    assert sh(repository, "git -C c log -1 --format=%s") == "second\n"
