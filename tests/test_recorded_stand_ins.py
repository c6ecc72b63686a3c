"""Git never records a stand-in, which it would later write over the user's secret."""

import pytest
from support.api import bash
from support.git_work import sh
from support.project import picture, write

SECRETS = {"web/.env": "TOKEN=real\n", "tls.key": "real"}
COMMIT = "git add -f {0}; git commit -qm bad"
LONG_AGO = "2020-01-01T00:00Z"
CLONE = "(git clone -q --no-hardlinks . /tmp/c; cp tls.key /tmp/c; cd /tmp/c; {0})"
FETCH_FROM_A_CLONE = f"{CLONE.format(COMMIT.format('tls.key'))}; git fetch -q /tmp/c HEAD:copy"
UNSTAGED = "git add -f web/.env; git commit -qm bad; git rm -q --cached web/.env"


@pytest.fixture(autouse=True)
def repository(project):
    write(project.home, {".gitconfig": "[user]\nname = A\nemail = a@b\n"})
    project.write({"a": "1"})
    project.commit()
    project.write(SECRETS)


@pytest.mark.parametrize("name", SECRETS)
@pytest.mark.parametrize(
    "script",
    [
        f"{COMMIT}; git rm -q --cached {{0}}",
        f"{COMMIT}; git rm -q --cached {{0}}; git commit -qm later; git gc -q",
        f"{COMMIT}; git tag -am x v1; git reset -q HEAD~",
        f"{COMMIT}; git reset -q HEAD~",  # the next command could take it from the log
        "echo MORE=1 >> {0}; git add -f {0}",
        f"echo MORE=1 >> {{0}}; {COMMIT}; git rm -q --cached {{0}}",
        "git add -f {0}; git stash -q",
        "git stash -qa",
    ],
)
def test_nothing_in_git_changes(project, script, name):
    before = picture(project.root)
    (result,) = project.calls(bash(script.format(name)), mode="write", code=None)
    assert "recorded a stand-in" in result and picture(project.root) == before


@pytest.mark.parametrize("options", [[], ["--draft"]])
def test_a_tracked_secret_is_not_replaced_by_one(project, kind_of_draft, options):
    project.commit()
    script = f"git rm -q --cached web/.env; {COMMIT.format('web/.env')}; git reset -q HEAD~ web"
    project.api.play(bash(script), bash("git log --format=%s"), "Done.")
    project.ask(*options or ["--mode", "write"])
    assert "recorded a stand-in for web/.env" in project.api.results[0]
    assert project.api.results[1] == "first\nfirst"


@pytest.mark.parametrize("put_away", ["git stash -qa", "git switch -qc b; git commit -qam x"])
def test_work_that_went_into_git_with_it_is_not_lost(project, put_away):
    project.write({"a": "the user's"})
    script = f"git add -f tls.key; {put_away}; git switch -q master"
    project.calls(bash(script), mode="write", code=None)
    assert project.read("a") == b"the user's"


def test_a_commit_that_only_carries_a_secret_along_lands(project):
    project.write({".env": "", "old.key": ""})
    project.git("add", "-f", ".env", "old.key")
    project.git("commit", "-qm", "empty secrets")
    project.write({".env": "TOKEN=real", "old.key": "real"})
    (result,) = project.calls(bash("echo 2 > a; git commit -qa --amend -m good"), mode="write")
    assert "not land" not in result
    assert project.git("show", "--format=%s", "--name-only") == b"good\n\n.env\na\nold.key\n"


def is_refused(project, *scripts):
    results = [project.calls(bash(each), mode="write", code=None)[0] for each in scripts]
    return "recorded a stand-in" in results[-1]


@pytest.mark.parametrize(
    "scripts",
    [
        ["git add -f tls.key"],
        ["git fetch -q .; git add -f tls.key"],
        [UNSTAGED],
        [f"git fetch -q .; {UNSTAGED}; git fetch -q ."],
        [FETCH_FROM_A_CLONE],
        ["git add -f web/.env; git rm -q --cached web/.env", UNSTAGED],
        ["git add -f web/.env; git rm -q --cached web/.env", "git add -f web/.env"],
    ],
)
def test_a_filter_does_not_disguise_one(project, scripts):
    project.write({".gitattributes": "*.key filter=seal\n.env filter=seal\n"})
    project.git("config", "filter.seal.clean", "echo sealed; base64")
    assert is_refused(project, *scripts)


def test_a_split_index_does_not_hide_one(project):
    project.git("config", "core.splitIndex", "true")
    assert is_refused(project, "git add -f web/.env")


def test_an_older_stash_does_not_hide_one(project):
    stash = "git stash store $(git stash create)"
    assert is_refused(project, f"git add -f web; {stash}; git reset -q; echo 2 > a; {stash}")


def test_an_earlier_commit_in_a_clone_does_not_bring_one_in(project):
    assert is_refused(project, f"export GIT_COMMITTER_DATE={LONG_AGO}; {FETCH_FROM_A_CLONE}")


def test_an_edited_one_in_an_earlier_commit_is_not_brought_in(project):
    edited = CLONE.format(f"cp -r $OLDPWD/web .; echo MORE=1 >> web/.env; {COMMIT.format('web')}")
    script = f"export GIT_COMMITTER_DATE={LONG_AGO}; {edited}; git fetch -q /tmp/c HEAD:copy"
    assert is_refused(project, script)


def test_a_key_that_the_user_only_announced_excuses_none(project):
    project.git("add", "--intent-to-add", "tls.key")
    assert not is_refused(project, "echo 2 > a; git commit -qam good")
    assert is_refused(project, f"git reset -q; {COMMIT.format('tls.key')}")


def test_a_secret_is_not_announced_as_an_empty_file(project):
    assert is_refused(project, "git add -f --intent-to-add web/.env")


def test_another_persons_version_of_a_secret_is_fetched_and_staged(project):
    project.env["GIT_COMMITTER_DATE"] = LONG_AGO
    project.commit()
    project.git("clone", "-q", ".", "../theirs")
    write(project.root.with_name("theirs"), {"tls.key": "newer"})
    project.git("-C", "../theirs", "commit", "-qam", "theirs")
    project.git("-C", "../theirs", "bundle", "create", "-q", f"{project.root}/b", "HEAD")
    (result,) = project.calls(bash("git fetch -q b; git reset -q FETCH_HEAD"), mode="write")
    assert "not land" not in result and project.git("show", ":tls.key") == b"newer"


def test_an_older_version_in_a_folder_is_staged_again(project):
    for number in range(3):
        project.write({"web/api/.env": f"TOKEN=real{number}\n"})
        project.commit()
    project.calls(bash("git reset -q HEAD~2 web"), mode="write")
    assert project.git("show", ":web/api/.env") == b"TOKEN=real0\n"


def test_a_secret_that_the_user_staged_is_unstaged(project):
    project.write({".env": ""})
    project.commit()
    project.write({".env": "TOKEN=real\n"})
    project.git("add", ".env")
    project.calls(bash("git reset -q"), mode="write")
    assert project.git("show", ":.env") == b"" and project.read(".env") == b"TOKEN=real\n"


def test_a_version_that_the_user_staged_or_committed_is_committed_anew(project):
    project.commit()
    project.write({"tls.key": "newer"})
    project.git("add", "tls.key")
    script = "git commit -qm key; git checkout -q --orphan new; git commit -qm squashed"
    (result,) = project.calls(bash(script), mode="write")
    assert "not land" not in result and project.git("show", "new:tls.key") == b"newer"


@pytest.mark.parametrize(
    "script",
    [
        "git show >/dev/null; git reset -q HEAD~",
        "git fetch -q origin side:one; git fetch -q origin master:two",
    ],
)
def test_a_partial_clone_fetches_other_versions_of_a_secret(project, script):
    project.env["GIT_COMMITTER_DATE"] = LONG_AGO
    commit = "git add -f tls.key; git commit -qm key"
    sh(
        project,
        f"""{commit}; echo 2 > tls.key; {commit}; git config uploadpack.allowFilter true
        cd ..; mv app theirs; git clone -q --filter=blob:none file://$PWD/theirs app
        cd theirs; git switch -qc side; echo 3 > tls.key; {commit}; git switch -q master
        cd ../app; mv ../theirs .; git remote set-url origin file://$PWD/theirs""",
    )
    (result,) = project.calls(bash(f"set -e; {script}"), mode="write")
    assert "not land" not in result and not result.failed


@pytest.fixture
def once_empty(project):
    """The last commit fills in a key that the one before has as an empty file."""
    commit = "git add -f tls.key; git commit -qm key"
    sh(project, f"mv tls.key k; touch tls.key; {commit}; mv k tls.key; {commit}")


@pytest.mark.usefixtures("once_empty")
@pytest.mark.parametrize(
    "script", ["git reset -q HEAD~; git pack-refs --all", "git worktree add -q w HEAD~"]
)
def test_git_goes_back_to_a_commit_with_an_empty_key(project, script):
    (result,) = project.calls(bash(f"set -e; {script}"), mode="write")
    assert "not land" not in result and not result.failed and project.read("tls.key") == b"real"


@pytest.mark.usefixtures("once_empty")
def test_an_empty_key_in_history_or_in_a_worktree_excuses_no_stand_in(project):
    project.git("worktree", "add", "-q", "../w", "HEAD~")
    assert is_refused(project, f"git rm -q --cached --sparse tls.key; {COMMIT.format('tls.key')}")


@pytest.mark.usefixtures("once_empty")
def test_a_commit_that_nothing_named_does_not_bring_one_back(project):
    staged = "git rm -q --cached --sparse tls.key; echo 2 > a; git add -f a tls.key"
    dangling = f"{staged}; git stash create > id; git reset -q"
    assert is_refused(project, dangling, "git stash store $(cat id)")


def test_an_empty_key_is_fetched_from_the_users_remote(project):
    project.env["GIT_COMMITTER_DATE"] = LONG_AGO
    sh(
        project,
        f"""git clone -q . theirs; git remote add origin $PWD/theirs/.git
        cd theirs; touch tls.key; {COMMIT.format("tls.key")}""",
    )
    (result,) = project.calls(bash("git fetch -q"), mode="write")
    assert "not land" not in result and project.git("show", "origin/master:tls.key") == b""


@pytest.mark.parametrize("checkout", ["worktree add -q w side", "submodule -q update --init w"])
def test_a_checkout_that_lies_only_in_a_draft_records_none(project, checkout):
    commit = "git add -f old.key; git commit -qm key"
    sh(project, f"git switch -qc side; echo real > old.key; {commit}; git switch -q master")
    if "submodule" in checkout:
        add = "git -c protocol.file.allow=always submodule -q add -b side ./ w"
        sh(project, f"{add}; git commit -qm sub; git submodule -q deinit w")
    good = "cd w; echo 2 > a; git commit -qam good; git show --format= --name-only"
    bad = f"cd w; git rm -q --cached --sparse old.key; {COMMIT.format('old.key')}"
    project.api.play(*map(bash, (f"git {checkout}", good, bad)), "Done.")
    project.ask("--draft")
    assert project.api.results[1] == "a"
    assert "recorded a stand-in for old.key" in project.api.results[2]
