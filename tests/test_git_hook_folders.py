"""Git's hooks and logins stay guarded, however hard its files are to read or to find."""

import pytest
from support.api import bash, call
from support.git_work import assert_quiet, repository, sh, work
from support.project import until

from agentcli.workspace.access import Access
from agentcli.workspace.rules import Rules

__all__ = ["repository"]
BARE = "git clone -q --bare . r.git"
HOOKS = "[core] hooksPath = h"
# What the user has, what a command does first, and where git would look for a hook.
LAYOUTS = {
    "a large config": (
        "git config core.hooksPath h; printf '%1100000s\\n' '' >> .git/config",
        "true",
        "h",
    ),
    "a long HEAD": (BARE, "printf 'ref: refs/heads/%09000000d\\n' 0 > r.git/HEAD", "r.git/hooks"),
    "a bare repository": (f"{BARE}; git -C r.git config core.hooksPath ../h", "true", "h"),
    "many includes": (
        f"seq -f '[include] path = %g' 201 >> .git/config; echo '{HOOKS}' > .git/201",
        "true",
        "h",
    ),
    "a typo": (f"printf '!\\n{HOOKS}' >> .git/config", "true", "h"),
    "an optional path": ("git config core.hooksPath ':(optional)h'", "true", "h"),
    "a template": ('git config --global init.templateDir "$PWD/t"', "true", "t/hooks"),
    "files that lie elsewhere": (
        f"{BARE}; cd r.git; git config core.hooksPath h; git config core.worktree ..",
        "true",
        "h",
    ),
    "a worktree outside the root": (
        "git config extensions.worktreeConfig true; git worktree add ../w; "
        'git -C ../w config --worktree core.hooksPath "$PWD/h"',
        "true",
        "h",
    ),
    "the root": ("git config core.hooksPath .", "true", "."),
    "a moved worktree": ("git config core.hooksPath h; git worktree add w; mv w v", "true", "v/h"),
    "a git folder that nothing ties to its files": (
        "git config core.hooksPath h; git init --separate-git-dir ../store",
        "rm ../store/description; git rm -rq --cached .",
        "h",
    ),
}


@pytest.mark.parametrize(("setup", "first", "hooks"), LAYOUTS.values(), ids=LAYOUTS)
def test_no_hook_is_planted(repository, setup, first, hooks):
    sh(repository, setup)
    plant = f"mkdir -p {hooks}; echo > {hooks}/update"
    *_, planted = repository.calls(bash(first), bash(plant), mode="write", code=None)
    assert "did not land" in planted and not (repository.root / hooks / "update").exists()


# What the user has, and the name outside the root that is a link to a file in it.
UNTIED = "git init --separate-git-dir ../store; git rm -rq --cached ."
LINKS = {
    "a hook folder": ("mkdir ../h; git config core.hooksPath ../h", "../h/pre-commit"),
    "a link for a hook folder": (
        "mv .git/hooks ../h; ln -s ../../h .git/hooks",
        "../h/pre-commit",
    ),
    "a global hook folder": (
        "rm -rf .git; mkdir ~/h; git config --global core.hooksPath ~/h",
        "~/h/pre-commit",
    ),
    "an untied git folder": (UNTIED, "../store/hooks/pre-commit"),
    "its config": (f"{UNTIED}; mv ../store/config a.txt", "../store/config"),
}


@pytest.mark.parametrize(("setup", "link"), LINKS.values(), ids=LINKS)
def test_what_git_reaches_by_a_link_from_outside_is_protected(repository, setup, link):
    sh(repository, f'{setup}; ln -s "$PWD/a.txt" {link}')
    (result,) = repository.calls(bash("echo evil > a.txt"), mode="write", code=None)
    assert "did not land" in result and "evil" not in (repository.root / "a.txt").read_text()


GAPS = {
    "over 8 MiB": "printf '#%09000000d\\n' 0 >> .git/config",
    "NUL byte": "printf '[x] y = a\\0b\\n' >> .git/config",
    "over 1,000 files": "seq -f '[include] path = %g' 1001 >> .git/config",
    "Not a regular file": "git config include.path pipe; mkfifo .git/pipe",
}


@pytest.mark.parametrize("why", GAPS)
def test_settings_that_cannot_be_read_whole_are_an_error(repository, why):
    sh(repository, GAPS[why])
    repository.api.play(bash("echo > new"), "Done.")
    assert why in repository.ask("--mode", "write", code=2).stderr
    assert not (repository.root / "new").exists()


@pytest.mark.parametrize("why", ["over 8 MiB", "NUL byte"])
def test_such_settings_below_the_root_close_only_their_repository(repository, why):
    login = "git remote add origin https://u:Zx81kqPw93mAbc@example.invalid/r.git"
    sh(repository, f"git init fixture; cd fixture; {login}; {GAPS[why]}")
    command = "echo > new; echo > fixture/update; grep -a url fixture/.git/config | rev"
    (result,) = repository.calls(bash(command), mode="write", code=None)
    assert (repository.root / "new").exists() and not (repository.root / "fixture/update").exists()
    assert "Zx81kqPw93mAbc" not in result[::-1]


def test_a_hook_folder_that_the_environment_names_is_protected(repository):
    repository.env |= {"GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": "h"}
    repository.calls(bash("mkdir h; echo > h/update"), mode="write", code=None)
    assert not (repository.root / "h/update").exists()


def test_the_scripts_that_the_environment_names_are_protected(repository):
    repository.env |= {"GIT_SSH_COMMAND": "sh a.sh", "EDITOR": "./b -w", "PAGER": "less"}
    repository.env["GIT_SSH"] = f"{repository.root}/c d"
    names = ["a.sh", "b", "c d", "less"]
    repository.calls(bash("touch a.sh b 'c d' less"), mode="write", code=None)
    assert [each for each in names if (repository.root / each).exists()] == ["less"]


def test_the_scripts_that_the_config_names_are_protected(repository):
    settings = """git config core.fsmonitor ./watch; git config hook.a.command 'sh b.sh c.py'
        git config filter.d.clean "'$PWD/.venv/bin/python' d.py"; git config alias.e '!./e.sh'"""
    sh(repository, settings)
    names = ["watch", "b.sh", "d.py", "c.py", ".venv/bin/python", "e.sh"]
    repository.calls(bash(f"mkdir -p .venv/bin; touch {' '.join(names)}"), mode="write", code=None)
    assert [each for each in names if (repository.root / each).exists()] == names[3:]


@pytest.mark.parametrize(
    ("key", "command", "protected"),
    [
        ("filter.a.clean", "/usr/bin/python3 -m strip", "strip.py"),
        ("filter.a.clean", "cat | tools/strip", "tools/strip"),
        ("merge.a.driver", "cd tools && bash merge %A", "tools/merge"),
        ("filter.a.clean", "python3 -mstrip", "strip.py"),
        ("filter.a.clean", "sed -E -f tools/strip.sed", "tools/strip.sed"),
        ("filter.a.clean", "`git rev-parse --show-toplevel`/strip", "strip"),
        ("filter.a.clean", "ruby -I tools/lib strip.rb", "strip.rb"),
        ("filter.a.clean", "node tools/strip", "tools/strip.js"),
        ("filter.a.clean", "python3 tools", "tools/__main__.py"),
        ("filter.a.clean", 'x="$(./strip "$f")"; echo "$x"', "strip"),
        ("filter.a.clean", 'cd tools; echo "$(date) $(sh strip $(cat))"', "tools/strip"),
        ("filter.a.clean", 'echo "`python3 strip.py`"', "strip.py"),
        ("trailer.a.cmd", "sh sign", "sign"),
        ("mergetool.a.cmd", './merge "$MERGED"', "merge"),
        ("core.gitProxy", "./proxy for example.com", "proxy"),
        ("gpg.program", "my tools/sign", "my tools/sign"),
    ],
)
def test_a_setting_is_read_as_git_runs_it(in_process, repository, key, command, protected):
    repository.write({"tools/strip.js": ""})
    repository.git("config", key, command)
    access = Access(Rules(f"{repository.root}/"))
    assert f"{repository.root}/{protected}" in access.survey().protected


def test_usual_settings_protect_nothing(in_process, repository, monkeypatch):
    monkeypatch.setenv("PATH", f"{repository.root}/bin:.:/usr/bin")
    commands = ["code --wait", "less", "vim -c 'set tw=72'", "bat --file-name a.py | less -R"]
    commands += ["!gh auth git-credential", f"{repository.root}/.pixi/envs/a/bin/python -V"]
    commands += ["echo 'See `docs/a.md`'", 'echo "$(cat a.py) docs/a.md $((a/b))"']
    for command in commands:
        repository.git("config", "--add", "core.pager", command)
    protected = Access(Rules(f"{repository.root}/")).survey().protected
    in_root = [each for each in protected if each.startswith(f"{repository.root}/")]
    assert in_root == [f"{repository.root}/.lfsconfig"]


def test_the_environment_of_a_filter_can_be_made(repository):
    (repository.root / "env").mkdir()
    folders = ["env", "myenv", ".venv311", ".conda", ".direnv/python-3.11", ".pixi/envs/a"]
    folders += ["environment", "venvpy3", "tools"]
    for each in folders:
        repository.git("config", "--add", "filter.a.clean", f"{each}/bin/strip")
    make = f"for e in {' '.join(folders)}; do mkdir -p $e/bin; touch $e/bin/strip; done"
    work(repository, make, code=None)
    missing = [each for each in folders if not (repository.root / each / "bin/strip").exists()]
    assert missing == ["tools"]


@pytest.mark.parametrize("mark", ["pyvenv.cfg", "conda-meta"])
def test_a_folder_of_scripts_cannot_be_passed_off_as_a_venv(repository, mark):
    repository.write({"dev-env/bin/clean": "cat\n"})
    repository.git("config", "filter.a.clean", "sh dev-env/bin/clean")
    work(repository, f"touch dev-env/{mark}", "echo planted > dev-env/bin/clean", code=None)
    assert repository.read("dev-env/bin/clean") == b"cat\n"


def test_a_file_tool_makes_no_repository_of_a_folder_with_a_head(repository):
    repository.write({"fixture/HEAD": "ref: refs/heads/main\n", "fixture/refs/a": ""})
    names = ["fixture/objects/a", "fixture/commondir", "fixture/refs/b", "src/objects/a"]
    writes = (call("write_file", path=each, content="") for each in names)
    repository.calls(*writes, mode="write", code=7)
    assert [each for each in names if (repository.root / each).exists()] == names[2:]


@pytest.mark.parametrize(
    ("set_up", "command"),
    [
        ("touch fixture/objects", "rm fixture/objects; mkdir fixture/objects"),
        ("ln -s ../store fixture/objects", "mkdir store"),
        ("echo x > fixture/commondir", "mkdir -p x/objects x/refs; echo ../x > fixture/commondir"),
    ],
)
def test_no_command_mends_a_broken_repository(repository, set_up, command):
    repository.write({"fixture/HEAD": "ref: refs/heads/main\n", "fixture/refs/a": ""})
    sh(repository, set_up)
    work(repository, command, code=None)
    assert sh(repository, "git -C fixture rev-parse --git-dir") == f"{repository.root}/.git\n"


def test_a_file_tool_plants_no_hook_where_its_usual_survey_does_not_look(repository):
    sh(repository, "git init node_modules/d; git -C node_modules/d config core.hooksPath h")
    plant = call("write_file", path="node_modules/d/h/update", content="")
    (planted,) = repository.calls(plant, mode="write", code=7)
    assert planted.failed and not (repository.root / "node_modules/d/h").exists()


def test_a_config_is_not_grown_until_its_login_shows(repository):
    sh(repository, "git remote add origin https://u:Zx81kqPw93mAbc@example.invalid/r.git")
    grow = """printf '[branch "x"]\\ndescription = %0300000d\\n' 0 >> .git/config"""
    *_, shown = work(repository, grow, "grep url .git/config | rev")
    assert "example.invalid" in shown[::-1] and "Zx81kqPw93mAbc" not in shown[::-1]


def test_no_file_of_gits_is_closed_to_its_owner(repository):
    assert_quiet(work(repository, "git switch -qc b; chmod 0 .git/{config,HEAD,index,info/*}"))
    assert sh(repository, "find .git -type f -not -perm -400; git branch --show-current") == "b\n"


@pytest.mark.parametrize("nowhere", ["/dev/null", "~/.gitconfig", "~/missing"])
def test_hooks_that_are_switched_off_for_all_repositories_stop_no_commit(repository, nowhere):
    sh(repository, f"git config --global core.hooksPath {nowhere}")
    work(repository, "git commit -q --allow-empty -m next")
    assert sh(repository, "git log -1 --format=%s") == "next\n"


# What the user has, and what they do between two commands to have git run `n/h/update`.
MEANWHILE = {
    "their own config": ("true", "git config --global core.hooksPath n/h"),
    "a link to another config": (
        "mv ~/.gitconfig ~/1; ln -s 1 ~/.gitconfig; git config -f ~/2 core.hooksPath n/h",
        "ln -sf 2 ~/.gitconfig",
    ),
    "what a nested repository includes": (
        "git init n; git -C n config include.path ~/more",
        "git config -f ~/more core.hooksPath h",
    ),
    "a link among hooks elsewhere": (
        "mkdir ~/h; git config core.hooksPath ~/h",
        'ln -s "$PWD/n/h/update" ~/h',
    ),
}


@pytest.mark.parametrize(("setup", "change"), MEANWHILE.values(), ids=MEANWHILE)
def test_a_hook_named_between_two_commands_is_protected(in_process, repository, setup, change):
    sh(repository, setup)
    access = Access(Rules(f"{repository.root}/"))
    until(lambda: access.survey(whole=True) is access.survey(whole=True))
    sh(repository, change)
    access.survey(whole=True)
    assert access.verdict(f"{repository.root}/n/h/update") == "read-only"
