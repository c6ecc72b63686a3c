"""What lands of git's config, and which of the user's settings a command gets."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.api import bash
from support.git_drafts import (
    IDENTITY,
    drafted,
    new_repository,
    own_home,
    picture,
    sh,
    write,
    written,
)

from agentcli.workspace.git import config_format
from agentcli.workspace.git.landing import (
    Refuse,
    Skip,
    rule,
)
from agentcli.workspace.git.personal import personal_settings
from agentcli.workspace.git.repository import Repository


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    return own_home(tmp_path, monkeypatch)


@pytest.fixture
def root(tmp_path):
    return new_repository(tmp_path / "root")


# The config


def test_harmless_settings_land_among_the_real_bytes(root):
    sh(root, "git remote add origin https://ada:canary@example.com/x.git")
    real = (root / ".git/config").read_bytes() + b"# caf\xe9\n[user] name = Old ; why\n"
    write(root, {".git/config": real})
    script = """
    git config user.name 'New "#1"'; git remote add up https://example.com/up.git
    git config branch.main.remote origin; git config core.sshCommand evil
    git remote set-url origin https://example.com/y.git
    """
    reason = drafted(root, script, shown=real.replace(b"ada:canary@", b""))["config"]
    assert "core.sshcommand" in reason and "remote.origin.url" in reason and "canary" not in reason
    landed = (root / ".git/config").read_bytes()
    assert landed.startswith(real.partition(b" name = Old")[0]) and b"evil" not in landed
    keys = "user.name remote.up.url branch.main.remote"
    values = sh(root, f"for key in {keys}; do git config $key; done")
    assert values == 'New "#1"\nhttps://example.com/up.git\norigin'


def test_a_deleted_branch_takes_its_section_along(root):
    before = (root / ".git/config").read_bytes()
    assert drafted(root, "git branch --track x") == drafted(root, "git branch -D x") == {}
    assert (root / ".git/config").read_bytes() == before


@pytest.mark.parametrize(
    "setting",
    [
        *("core.hooksPath x", "core.fsmonitor x", "core.worktree ..", "core.bare true"),
        *("core.pager x", "alias.st '!x'", "include.path x", "includeIf.onbranch:main.path x"),
        *("credential.helper x", "diff.x.textconv x", "merge.x.driver x", "filter.x.clean x"),
        *("remote.o.url ext::x", "remote.o.url ./x", "remote.o.url ssh://-oProxyCommand=x/y"),
        "remote.o.url ssh://a/%40%5B%60x%60%5D/y",
        *("remote.o.url ssh://-F@x/y", "remote.o.url ssh://a@-F/y", "remote.o.url a@-F:y"),
        *("branch.main.remote ext::x", "branch.main.remote https://example.com/x"),
        *("remote.o.fetch +refs/tags/x:refs/tags/x", "remote.o.promisor true"),
        *("remote.o.uploadpack x", "remote.o.fetch +refs/heads/x:refs/replace/x"),
        *("branch.main.remote folder", "branch.main.mergeoptions '-s x'", "pull.twohead x"),
        *("submodule.x.update '!x'", "lfs.customtransfer.x.path x", "url.x.insteadOf y"),
        *("core.repositoryformatversion 1", "--unset core.bare", "core.filemode fal\u017fe"),
    ],
)
def test_a_dangerous_setting_is_refused(root, setting):
    before = picture(root)
    assert list(drafted(root, f"git config {setting}")) == ["config"]
    assert picture(root) == before


def test_a_config_that_git_could_read_otherwise_is_refused():
    assert isinstance(rule("config", written(""), written("[user\nname = x")), Refuse)
    old = "[core]\npager = less \\"
    assert isinstance(rule("config", written(old), written(old + "\n\n[user]\nname = x")), Refuse)
    assert rule("config", written("[a]\nb\n"), written("[a]\nb\n# note\n")) == Skip()


def test_a_nameless_section_is_kept_and_hides_nothing(root):
    with (root / ".git/config").open("a") as file:
        file.write('[ "x"]\nk = v\n[core]\nhooksPath = own\n')
    assert drafted(root, "git config user.name New") == {}
    assert sh(root, "git config user.name; git config -l | grep x.k") == "New\n.x.k=v"
    assert Repository.at(root).hook_folders() == [f"{root}/own"]


PIECES = [
    *("[a]", "[A.b]", '[a "B\\"c"]', "\n", "\r\n", "\nk = ", "\nKey", "=", " ", '"', "\\\n", "\\n"),
    *("\\", "\\\\", "#", ";", "v", "é", "[", "]", '\n[ "x"]', '\n[ ""]', "\n[]", "\n[.]"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_a_config_is_read_as_git_reads_it(pieces):
    data = ("[s]\nk = " + "".join(pieces)).encode()
    done = subprocess.run(["git", "config", "-zlf", "-"], input=data, capture_output=True, cwd="/")
    try:
        settings = list(config_format.parse(data))
    except config_format.BadConfig:
        assert done.returncode != 0
        return
    listing = "".join(f"{k}\0" if v is None else f"{k}\n{v}\0" for k, v, *_ in settings)
    assert (done.returncode, done.stdout.decode()) == (0, listing)
    again = config_format.parse(config_format.render(settings))
    assert [each[:2] for each in again] == [each[:2] for each in settings]


# Personal settings

PERSONAL = """
[includeIf "gitdir:root/"]
    path = work
[alias]
    last = log -1 --format=%ae
    publish = !GH_TOKEN=canary gh release create
    notify = !curl -u ada:canary example.com
    mirror = push https://canary@example.com/x
    odd = !deploy canary0123456789abcdefgh
[commit]
    gpgSign = true
[core]
    attributesFile = ~/attributes
    sshCommand = sshpass -p canary ssh
[credential]
    helper = !echo password=canary
[http "https://example.com"]
    extraHeader = X-Pass: canary
[url "https://ada:canary@example.com/"]
    insteadOf = https://example.com/
[sendemail]
    smtpPass = canary
[sometool]
    pin = canary
[diff "vault"]
    textconv = vault view --password canary
"""


def test_the_sandbox_gets_the_users_settings_less_credentials(root, home, tmp_path):
    write(home, {".gitconfig": IDENTITY + PERSONAL, "work": "[user]\nemail = ada@work.example\n"})
    write(home, {"attributes": "*.txt text", ".config/git/ignore": "*.log".encode("utf-16")})
    secrets = [".env", "src/odd [1]*.pem ", "#key"]
    write(root, dict.fromkeys([*secrets, "x.log", "y.txt", "src/.env"], "x\r\n"))
    files = personal_settings(Repository.at(root), [f"{root}/{each}" for each in secrets])
    assert b"canary" not in b"".join(files.values())
    write(private := tmp_path / "private", files)
    script = "git add -A; git commit -qm x; git last; git show --format= --name-only"
    assert sh(root, script, HOME=str(private)).split() == ["ada@work.example", "src/.env", "y.txt"]
    assert sh(root, "git cat-file -s HEAD:y.txt") == "2"
    assert b"work.example" not in personal_settings(None)[".gitconfig"]


def test_other_places_for_personal_settings_count(tmp_path, monkeypatch):
    write(tmp_path, {"xdg/git/config": "[pull]\nff = only\n", "one": "[user]\nname = Grace\n"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    assert all(each in personal_settings(None)[".gitconfig"] for each in (b"ff = only", b"Ada"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "one"))
    settings = personal_settings(None)[".gitconfig"]
    assert b"Grace" in settings and b"Ada" not in settings


def test_a_project_cannot_have_a_file_copied_into_the_sandbox(root, home):
    write(home, {"notes": "canary"})
    sh(root, "git config core.excludesFile ~/notes; git config core.attributesFile ~/notes")
    assert b"canary" not in b"".join(personal_settings(Repository.at(root)).values())


def test_hooks_count_that_a_command_could_switch_on(root):
    sh(root, "git config -f .git/config.worktree core.hooksPath h")
    assert Repository.at(root).hook_folders() == [f"{root}/h"]


def test_the_worktrees_of_a_bare_repository_are_not_made_bare(root):
    sh(root, "git worktree add -q ../w; git config core.bare true")
    assert drafted(root, "git config extensions.worktreeConfig true")
    assert sh(root, "git -C ../w status -s") == ""


def test_a_sparse_checkout_lands_but_no_address_for_one_worktree(root):
    assert drafted(root, "git sparse-checkout set --sparse-index src") == {}
    assert drafted(root, "git config --worktree submodule.lib.url https://theirs.test/x")


@pytest.mark.parametrize(
    "off", ["--unset extensions.worktreeConfig", "extensions.worktreeConfig 0"]
)
def test_a_worktrees_hooks_are_not_switched_off_to_be_rewritten(project, off):
    project.write({"a": ""})
    project.commit()
    project.git("config", "extensions.worktreeConfig", "true")
    project.git("config", "--worktree", "core.hooksPath", "h")
    hook = "mkdir h; printf '#!/bin/sh\\ntouch ran' > h/pre-commit; chmod +x h/pre-commit"
    for script in (f"git config {off}", hook, "git config extensions.worktreeConfig true"):
        project.calls(bash(script), mode="write", code=None)
    project.git("commit", "--allow-empty", "-m", "mine")
    assert not (project.root / "ran").exists()


def test_a_config_is_not_grown_until_its_hook_folder_goes_unread(project):
    project.write({"a": ""})
    project.commit()
    project.git("config", "core.hooksPath", "h")
    grow = """printf '[branch "x"]\\ndescription = %01100000d\\n' 0 >> .git/config"""
    grown, planted = project.calls(
        bash(grow), bash("mkdir h; echo > h/pre-commit"), mode="write", code=None
    )
    assert "too large" in grown and "protected" in planted
