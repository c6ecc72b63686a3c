"""Git never records a stand-in, which it would later write over the user's secret."""

import pytest
from support.api import bash
from support.project import picture, write

SECRETS = {"web/.env": "TOKEN=real\n", "tls.key": "real"}
COMMIT = "git add -f {0}; git commit -qm bad"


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


def test_a_commit_that_was_mended_or_only_carries_a_secret_along_lands(project):
    project.write({".env": "", "old.key": ""})
    project.git("add", "-f", ".env", "old.key")
    project.git("commit", "-qm", "empty secrets")
    project.write({".env": "TOKEN=real", "old.key": "real"})
    script = f"echo 2 > a; git add a; {COMMIT.format('tls.key')}; git rm -q --cached tls.key"
    (result,) = project.calls(bash(f"{script}; git commit -q --amend -m good"), mode="write")
    assert "not land" not in result
    assert project.git("show", "--format=%s", "--name-only") == b"good\n\na\n"


def is_refused(project, *scripts):
    results = [project.calls(bash(each), mode="write", code=None)[0] for each in scripts]
    return "recorded a stand-in" in results[-1]


@pytest.mark.parametrize(
    "scripts",
    [
        ["git add -f tls.key"],
        ["git fetch -q .; git add -f tls.key"],
        [f"{COMMIT.format('web/.env')}; git rm -q --cached web/.env"],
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


def test_a_secret_is_not_announced_as_an_empty_file(project):
    assert is_refused(project, "git add -f --intent-to-add web/.env")


def test_another_persons_version_of_a_secret_is_fetched_and_staged(project):
    project.commit()
    project.git("clone", "-q", ".", "../theirs")
    write(project.root.with_name("theirs"), {"tls.key": "newer"})
    project.git("-C", "../theirs", "commit", "-qam", "theirs")
    project.git("-C", "../theirs", "bundle", "create", "-q", f"{project.root}/b", "HEAD")
    (result,) = project.calls(bash("git fetch -q b; git reset -q FETCH_HEAD"), mode="write")
    assert "not land" not in result and project.git("show", ":tls.key") == b"newer"


def test_a_secret_that_the_user_staged_is_unstaged(project):
    project.write({".env": ""})
    project.commit()
    project.write({".env": "TOKEN=real\n"})
    project.git("add", ".env")
    project.calls(bash("git reset -q"), mode="write")
    assert project.git("show", ":.env") == b"" and project.read(".env") == b"TOKEN=real\n"
