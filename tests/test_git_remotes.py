"""No command, and no row of commands, sends the user's next plain `git push` elsewhere."""

import pytest
from support.api import bash
from support.git_drafts import drafted, new_repository, own_home, sh

OURS, THEIRS = "https://ours.test/x.git", "https://theirs.test/x.git"
ADD = f"git remote add other {THEIRS}; git update-ref refs/remotes/other/main HEAD"
AIM = f"remote.origin.url {THEIRS}"
PER_WORKTREE = "git config extensions.worktreeConfig true"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    return own_home(tmp_path, monkeypatch)


@pytest.fixture
def root(tmp_path):
    """Both addresses stand for folders, so that a real push shows where it goes."""
    for name in ("ours", "theirs"):
        sh(tmp_path, f"git init -q --bare {name}.git")
        sh(tmp_path, f"git config --global url.$PWD/{name}.git.insteadOf https://{name}.test/x.git")
    sh(tmp_path, "git config --global push.default current")
    root = new_repository(tmp_path / "root")
    sh(root, f"git remote add origin {OURS}; git push -qu origin main")
    return root


def receivers_of_a_push(root):
    commit = sh(root, "git commit -qm private --allow-empty; git push -q; git rev-parse HEAD")
    names = ("ours", "theirs")
    return [each for each in names if commit in sh(root, f"git -C ../{each}.git for-each-ref")]


@pytest.mark.parametrize("in_one_command", [False, True])
@pytest.mark.parametrize(
    "steps",
    [
        [ADD, "git branch -u other/main"],
        [ADD, "git config branch.main.pushRemote other"],
        [ADD, "git config remote.pushDefault other"],
        [ADD, "git switch -c x other/main"],
        [ADD, "git config --unset remote.other.addedinsandbox || :", "git branch -u other/main"],
        [f"git remote set-url origin {THEIRS}"],
        [f"git remote set-url --add origin {THEIRS}"],
        [f"git remote set-url --push origin {THEIRS}"],
        ["git remote remove origin", f"git config {AIM}"],
        [
            "git branch --unset-upstream",
            "git remote rename origin old",
            f"git config remote.origin.url {THEIRS}",
        ],
        [
            PER_WORKTREE,
            f"git config --worktree {AIM}",
        ],
        [
            ADD,
            PER_WORKTREE,
            "git config --worktree branch.main.remote other",
        ],
    ],
)
def test_a_push_goes_where_it_went(root, steps, in_one_command):
    scripts = ["; ".join(steps)] if in_one_command else steps
    reasons = [drafted(root, each) for each in scripts]
    assert any(reasons)
    assert receivers_of_a_push(root) == ["ours"]


@pytest.mark.parametrize("file", ["~/.gitconfig", ".git/more", ".git/config.worktree"])
def test_a_remote_that_another_file_defines_gets_no_second_address(root, file):
    sh(root, f"git remote remove origin; git config -f {file} remote.origin.url {OURS}")
    sh(root, "test ! -e .git/more || git config include.path more")
    sh(root, f"test ! -e .git/config.worktree || {PER_WORKTREE}")
    assert drafted(root, f"git config remote.origin.url {THEIRS}")
    assert receivers_of_a_push(root) == ["ours"]


@pytest.mark.parametrize(
    ("setting", "lands"),
    [
        ("user.name Ada", True),
        (f"remote.other.url {OURS}", False),
        ("branch.w.pushRemote other", False),
        ("include.path more", False),
    ],
)
def test_a_sparse_checkout_gets_a_remote_unless_a_worktree_may_use_it(project, setting, lands):
    project.write({"src/a": ""})
    project.commit()
    project.git("sparse-checkout", "set", "src")
    project.git("worktree", "add", "../w")
    project.git("-C", "../w", "config", "--worktree", *setting.split())
    project.calls(bash(ADD), mode="write", code=None)
    assert (b"other" in project.git("remote")) == lands


def test_a_new_remote_cannot_take_a_name_that_git_would_choose(root):
    sh(root, "git remote rename origin own; git config --global remote.pushDefault fork")
    for name in ("origin", "fork"):
        assert drafted(root, f"git remote add {name} {THEIRS}")
    assert sh(root, "git remote") == "own"


@pytest.mark.parametrize(("line", "lands"), [("all", False), ("all=1", False), ("all=no", True)])
def test_no_remote_is_added_where_a_plain_pull_would_fetch_from_it(root, line, lands):
    sh(root, f"echo '[fetch] {line}' >> ~/.gitconfig")
    drafted(root, ADD)
    assert ("other" in sh(root, "git remote")) == lands


def test_a_worktrees_config_counts_if_it_is_a_link(project):
    project.write({"a": ""})
    project.commit()
    project.git("config", "-f", "../linked", "branch.main.pushRemote", "other")
    (project.root / ".git/config.worktree").symlink_to("../../linked")
    project.calls(bash(ADD), mode="write", code=None)
    assert project.git("remote") == b""


def test_countless_remotes_are_refused_unchecked(root):
    script = f"seq -f '[remote \"r%g\"] url = {THEIRS}' 5000 >> .git/config"
    assert "too many" in drafted(root, script)["config"]


def test_a_new_remote_cannot_claim_the_refs_of_another(root):
    drafted(root, ADD)
    assert drafted(root, "git config remote.other.fetch '+refs/heads/*:refs/remotes/origin/*'")


def test_a_remote_with_no_address_does_not_land_since_git_takes_it_for_a_folder(root):
    assert drafted(root, "git config remote.folder.fetch '+refs/heads/*:refs/remotes/folder/*'")
    assert sh(root, "git remote") == "origin"
    drafted(root, ADD)
    assert drafted(root, "git config --unset remote.other.url")
    assert sh(root, "git config remote.other.url") == THEIRS


def test_no_branch_follows_a_remote_that_only_other_repositories_have(root):
    sh(root, "git config --global includeIf.gitdir:/elsewhere/.path work")
    sh(root, f"git config -f ~/work remote.folder.url {OURS}")
    assert drafted(root, "git config branch.main.remote folder")
    assert receivers_of_a_push(root) == ["ours"]


@pytest.mark.parametrize("script", ["git remote remove origin", "git switch -c x other/main"])
def test_nothing_is_left_half_done(root, script):
    drafted(root, ADD)
    before = (root / ".git/config").read_bytes()
    assert drafted(root, script) and (root / ".git/config").read_bytes() == before


def test_branches_follow_the_users_remotes(root):
    sh(root, ADD)
    assert drafted(root, "git switch -c x origin/main; git switch -c y other/main") == {}
    assert sh(root, "git rev-parse --abbrev-ref x@{u} y@{u}") == "origin/main\nother/main"


def test_a_commands_remote_can_be_removed_until_the_user_adopts_it(root):
    before = (root / ".git/config").read_bytes()
    assert drafted(root, ADD) == drafted(root, "git remote remove other") == {}
    assert (root / ".git/config").read_bytes() == before
    drafted(root, ADD)
    sh(root, "git branch -u other/main")
    assert drafted(root, "git switch -c x other/main") == {}
    assert drafted(root, "git remote remove other")


def test_a_clone_and_a_first_remote_land(root, tmp_path):
    (clone := tmp_path / "clone").mkdir()
    assert drafted(clone, f"git clone -q {OURS} .") == {}
    assert receivers_of_a_push(clone) == ["ours"]
    assert drafted(new_repository(tmp_path / "new"), f"git remote add origin {OURS}") == {}


def test_the_command_adds_a_remote_and_is_told_what_was_left_out(project, kind_of_draft):
    project.write({"a": ""})
    project.commit()
    project.git("remote", "add", "origin", OURS)
    assert "did not land" not in project.calls(bash(ADD), mode="write")[0]
    (result,) = project.calls(bash("git branch -u other/main"), mode="write", code=None)
    assert "may not change branch." in result and b"[branch" not in project.read(".git/config")
    assert project.git("remote", "get-url", "other").decode().strip() == THEIRS


@pytest.mark.parametrize(
    "address",
    ["http://h.test:81/x", "ssh://git@h.test:22/x.git", "https://me@h.test/x", "me@h.test:x.git"],
)
def test_a_remote_may_have_any_usual_address(root, address):
    assert drafted(root, f"git remote add other {address}") == {}
    assert sh(root, "git remote get-url other") == address


@pytest.mark.parametrize("remote", [THEIRS, "my/fork"])
def test_a_branch_keeps_its_settings_under_a_new_name_and_takes_them_along(root, remote):
    sh(root, f"git remote add my/fork {THEIRS}")
    before = (root / ".git/config").read_bytes()
    sh(root, f"git switch -qc x; git push -qu {remote} x")
    sh(root, "git config branch.x.vscode-merge-base origin/main")
    assert drafted(root, "git branch -m y") == {}
    assert receivers_of_a_push(root) == ["theirs"]
    assert drafted(root, "git switch -q main; git branch -D y") == {}
    assert (root / ".git/config").read_bytes() == before


def test_a_submodules_address_is_not_replaced(root):
    assert drafted(root, f"git config submodule.lib.url {OURS}") == {}
    assert drafted(root, f"git config submodule.lib.url {THEIRS}")
    assert drafted(root, "git config --unset submodule.lib.url")
    assert sh(root, "git config submodule.lib.url") == OURS
    sh(root, f"git config --global submodule.own.url {OURS}")
    assert drafted(root, f"git config submodule.own.url {THEIRS}")


@pytest.mark.parametrize("name", ["helper::x", "./a:b", "folder", THEIRS])
def test_a_new_repositorys_branch_follows_nothing_but_a_remote(tmp_path, name):
    (new := tmp_path / "new").mkdir()
    assert drafted(new, f"git init -q; git config branch.main.remote {name}")
    assert name not in (new / ".git/config").read_text()


@pytest.mark.parametrize("options", ["--filter=blob:none", "--single-branch --branch v1"])
def test_a_clone_of_a_part_lands_whole(root, tmp_path, options):
    sh(root, "git tag v1; git push -q --tags")
    (clone := tmp_path / "clone").mkdir()
    assert drafted(clone, f"git clone -q {options} {OURS} .") == {}
    sh(clone, "git fetch origin; git fsck")


@pytest.mark.parametrize("is_a_link", [False, True])
def test_large_files_get_no_other_server(project, is_a_link):
    project.write({"settings": ""})
    if is_a_link:
        (project.root / ".lfsconfig").symlink_to("settings")
    project.commit()
    project.git("remote", "add", "origin", OURS)
    script = f"git config -f .lfsconfig lfs.url {THEIRS}"
    project.calls(bash(script), mode="write", code=None)
    assert f"Endpoint={OURS}".encode() in project.git("lfs", "env")


def test_no_new_repository_takes_the_place_of_the_one_around_the_root(project):
    project.write({"package/a": ""})
    project.commit()
    project.git("remote", "add", "origin", OURS)
    project.root /= "package"
    project.calls(bash(f"git init -q; git remote add origin {THEIRS}"), mode="write", code=None)
    assert project.git("remote", "get-url", "origin").decode().strip() == OURS
