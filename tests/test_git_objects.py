"""No ref or index lands without the objects that it names."""

import pytest
from support.git_work import assert_quiet, repository, sh, work
from support.project import picture

__all__ = ["repository"]

LENDER = """git clone -q --no-hardlinks . lender; echo lender > .git/info/exclude; cd lender
for n in 1 2; do echo $n > a.txt; git commit -qam $n; done"""
BORROW = "export GIT_ALTERNATE_OBJECT_DIRECTORIES=$PWD/lender/.git/objects"
THEIRS = "$(git -C lender rev-parse HEAD)"


@pytest.mark.parametrize(
    "command",
    [
        f"{BORROW}; git branch theirs {THEIRS}",
        f"{BORROW}; git merge -q {THEIRS}; git commit -q --allow-empty -m next; git repack -qdl",
        f"{BORROW}; git checkout {THEIRS} a.txt",
        f"{BORROW}; git checkout {THEIRS} a.txt; git commit -qm x; git rm -q --cached a.txt",
        "cp -r .git/objects /tmp/o; echo b > a.txt; GIT_OBJECT_DIRECTORY=/tmp/o git stash",
    ],
)
def test_nothing_lands_whose_objects_lie_elsewhere(repository, command):
    sh(repository, LENDER)
    before = picture(repository.root)
    (result,) = work(repository, f"{command}; touch new", code=None)
    assert "commits or files that git lacks" in result
    assert picture(repository.root) == before


def test_packs_behind_a_link_are_not_taken_for_ordinary_files(repository):
    sh(repository, "git gc -q; mv .git/objects/pack packs; ln -s ../../packs .git/objects/pack")
    before = picture(repository.root / "packs")
    work(repository, "rm packs/*", "git commit -q --allow-empty -m next; git gc -q", code=None)
    assert picture(repository.root / "packs") == before
    sh(repository, "git fsck")


def test_a_commit_may_have_the_empty_tree_that_git_knows_without_a_file(repository):
    empty = "$(git hash-object -t tree /dev/null)"
    assert_quiet(work(repository, f"git branch pages $(git commit-tree -m empty {empty})"))
    assert sh(repository, "git log --format=%s pages") == "empty\n"


@pytest.mark.parametrize("how", ["--shared .", "--filter=blob:none file://$PWD"])
def test_a_clone_may_record_what_it_borrows_or_is_promised(repository, how):
    set_up = """git config uploadpack.allowFilter true
    for n in 1 2; do echo $n > a.txt; git commit -qam $n; done"""
    sh(repository, f"{set_up}; git clone -q {how} new")
    assert_quiet(work(repository, "cd new; git reset -q --no-refresh HEAD~; git branch old HEAD~"))
    assert sh(repository, "git -C new log --format=%s old") == "first\n"


@pytest.mark.parametrize(
    ("command", "subjects"),
    [
        ("rm .git/shallow", "2"),
        ("git fetch -q --unshallow", "4 3 2 1 first"),
        ("git fetch -q --deepen 1", "4 3 2 1"),
        ("git fetch -q --depth 1; git reset -q --hard origin/main; git reflog expire "
         "--expire=all --all; git gc -q --prune=now", "4"),
    ],
)  # fmt: skip
def test_a_shallow_history_keeps_each_end_whose_parents_are_missing(repository, command, subjects):
    commits = "for n in {}; do echo $n > a.txt; git commit -qam $n; done"
    sh(repository, f"{commits.format('1 2')}; git clone -q --depth 1 file://$PWD new")
    end = sh(repository, f"git rev-parse HEAD; {commits.format('3 4')}").strip()
    assert_quiet(work(repository, f"cd new; {command}"))
    log = sh(
        repository, f"cd new; git branch mine {end}; git fsck; git log --format=%s origin/main"
    )
    assert log.split() == subjects.split()


@pytest.mark.parametrize(
    "damage",
    ["git rev-parse HEAD:a.txt", f"echo {'1' * 40}"],
    ids=["a file as an end", "an id that is too short"],
)
def test_a_damaged_list_of_ends_does_not_land(repository, damage):
    set_up = """git init -q --object-format=sha256 up; cd up
    for n in 1 2 3; do echo $n > a.txt; git add .; git commit -qm $n; done"""
    sh(repository, f"{set_up}; git clone -q --depth 1 file://$PWD ../new")
    deepen = "cd new; git fetch -q --deepen 1"
    work(repository, deepen, f"cd new; {damage} >> .git/shallow", code=None)
    assert sh(repository, "cd new; git fsck --no-dangling; git log --format=%s") == "3\n2\n"


def test_an_empty_repository_may_fetch_only_the_newest_commit(repository):
    sh(repository, "git commit -q --allow-empty -m second")
    fetch = "cd new; git fetch -q --depth 1 .. main; git checkout -q FETCH_HEAD"
    assert_quiet(work(repository, "git init -q new", fetch))
    assert sh(repository, "cd new; git fsck; git log --format=%s") == "second\n"


def test_no_commit_lands_that_needs_a_damaged_object_replaced(repository):
    damage = """echo q > q; o=$(git hash-object -w q); f=.git/objects/${o:0:2}/${o:2}
    rm -f $f; touch $f"""  # as a crash leaves it
    sh(repository, damage)
    repair = "find .git/objects -type f -empty -delete; git add q; git commit -qm q"
    (result,) = work(repository, repair, code=None)
    assert "replacing a damaged object" in result
    assert sh(repository, "git log --format=%s; git status --short") == "first\n?? q\n"


def test_a_copied_clone_reaches_its_lender_once_the_user_has_touched_the_list(repository):
    sh(repository, "git clone -q --shared . ../new; touch -d 2020-01-01 ../new/.git/objects/info/*")
    repository.root = repository.root.with_name("new")
    assert work(repository, "git log")[-1].failed
    sh(repository, "touch .git/objects/info/alternates")
    assert "first" in work(repository, "git log")[-1]
