"""Scripts that git's config names by a relative path, in what a command has just made."""

import pytest
from support.git_work import assert_quiet, repository, sh, work

__all__ = ["repository"]

STRIP = "git config --global filter.n.clean 'python3 -m nbstripout'"
ADD = "git worktree add -q w"


@pytest.mark.parametrize(
    ("setting", "planting"),
    [
        ("sh c.sh", "echo cat > w/c.sh"),
        ("$(git rev-parse --show-toplevel)/c.sh", "echo cat > w/c.sh"),
        ("sh tools/c.sh", "ln -s src w/tools"),
        ("perl tidy", "echo 1 > w/tidy"),
        ("sh dev-env/bin/c", "mkdir -p w/dev-env/bin; echo cat > w/dev-env/bin/c"),
    ],
)
def test_a_worktree_does_not_land_with_a_script(repository, setting, planting):
    sh(repository, f"mkdir -p dev-env/bin; touch tidy; git config filter.c.clean '{setting}'")
    [result] = work(repository, f"{ADD}; {planting}", code=None)
    assert "which its config names" in result
    assert not (repository.root / "w").exists()


@pytest.mark.parametrize(
    ("commands", "missing"),
    [
        (["git init -q w; touch w/nbstripout.py"], "w/nbstripout.py"),
        (["mkdir w; touch w/nbstripout.py", "git init -q w"], "w/.git"),
        ([ADD, "touch w/nbstripout.py"], "w/nbstripout.py"),
    ],
)
@pytest.mark.parametrize("options", [[], ["--draft"]])
def test_a_script_and_a_new_repository_never_meet(repository, commands, missing, options):
    sh(repository, STRIP)
    work(repository, *commands, options=options, code=None)
    if options:
        repository.run("drafts", "apply")
    assert (repository.root / "w").exists()
    assert not (repository.root / missing).exists()


def test_a_draft_is_not_applied_once_its_file_has_become_a_script(repository):
    work(repository, f"{ADD}; touch w/nbstripout.py", options=["--draft"])
    sh(repository, STRIP)
    assert "w/nbstripout.py" in repository.run("drafts", "apply", code=1).stderr
    assert not (repository.root / "w").exists()


def test_worktrees_and_repositories_land_where_no_such_script_is(repository):
    others = "git config --global diff.a.textconv $PWD/a.txt; git config diff.b.textconv 'node ./'"
    sh(repository, f"{STRIP}; {others}")
    assert_quiet(work(repository, f"{ADD}; git init -q r; touch r/a.txt"))
    assert sh(repository, "git -C w status -s; git -C r status -s") == "?? a.txt\n"


@pytest.mark.parametrize("setting", ["sh dev-env/bin/c", "perl tidy"])
@pytest.mark.parametrize("options", [[], ["--draft"]])
def test_no_later_command_gives_a_worktree_the_script(repository, setting, options):
    script = setting.split()[1]
    repository.write({script: ""})
    repository.git("config", "filter.c.clean", setting)
    work(repository, ADD, f"mkdir -p w/dev-env/bin; touch w/{script}", options=options, code=None)
    if options:
        repository.run("drafts", "apply")
    assert (repository.root / "w/a.txt").exists()
    assert not (repository.root / "w" / script).exists()


@pytest.mark.parametrize(
    "set_up", ["git worktree add -q ../mine", "ln -s .. .venv; ln -s app ../mine"]
)
def test_a_worktree_gets_its_installs_wherever_the_originals_lie(repository, set_up):
    programs = [".venv/bin/c", "myenv/bin/c", "node_modules/.bin/c"]
    for each in programs:
        repository.git("config", "--add", "filter.c.clean", each)
    sh(repository, set_up)
    repository.root = repository.root.with_name("mine").resolve()
    install = "; ".join(f"mkdir -p $(dirname {each}); touch {each}" for each in programs)
    assert_quiet(work(repository, f"{ADD}; cd w; {install}"))
    assert all((repository.root / "w" / each).exists() for each in programs)
