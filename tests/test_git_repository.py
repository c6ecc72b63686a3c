"""Finding a repository and reading its index and refs, as git does."""

import os
import shutil
import sys
import tarfile
import time
import zlib
from pathlib import Path

import pytest
from support.git_drafts import (
    ABSENT,
    drafted,
    new_repository,
    own_home,
    picture,
    sh,
    status,
    subjects,
    version_in,
    write,
)

from agentcli.workspace import ignore
from agentcli.workspace.git.index import same_entries
from agentcli.workspace.git.landing import (
    Land,
    Refuse,
    rule,
    wrecks_repository,
)
from agentcli.workspace.git.repository import Repository


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    return own_home(tmp_path, monkeypatch)


@pytest.fixture
def root(tmp_path):
    return new_repository(tmp_path / "root")


# The index

INDEX_FORMS = {
    "plain": "true",
    "compressed": "git update-index --index-version 4",
    "extended": "touch later; git add -N later",
    "split": "git config core.splitIndex true; git config splitIndex.maxPercentChange 100",
    "split anew": "git config core.splitIndex true; git config splitIndex.maxPercentChange 0",
    "with caches": "git config index.threads 2; git config core.untrackedCache true",
    "sparse": "git sparse-checkout set --sparse-index many",
    "misleading": "git switch -qc fix-sha256 --track",
}


@pytest.fixture(params=INDEX_FORMS)
def indexed(request, root):
    write(root, {".env": "secret\n", "src/deep/c": ""} | {f"many/{n}": "" for n in range(200)})
    sh(root, f"git add .; {INDEX_FORMS[request.param]}; git commit -qam many")
    sh(root, "git rm -q many/7; seq 9 | tee many/1?? many/new; git add many; git commit -qm more")
    return root


def test_tracked_files_are_known(indexed):
    repository = Repository.at(indexed)
    tracked = sh(indexed, "git ls-files").split()
    others = ["many/7", "src/no", "src/deep/no/", "many", "zzz"]
    assert [name for name in others + tracked if repository.tracks(f"{indexed}/{name}")] == tracked
    assert Repository.at(indexed).tracks(f"{indexed}/src/deep/")


def test_a_stand_in_is_never_committed_and_no_mark_stays(indexed):
    sh(indexed, "git update-index --assume-unchanged many/1")
    script = 'test -z "$(git status -s)"; echo 2 > a; git stash -q; git stash pop -q'
    assert drafted(indexed, f"{script}; git commit -qam next", secrets=[".env", "many/1"]) == {}
    assert sh(indexed, "git show HEAD:.env HEAD:a; cat .env") == "secret\n2\nsecret"
    assert sh(indexed, "git ls-files -v | grep ^h") == "h many/1"
    assert subjects(indexed)[0] == "next" and status(indexed) == ""


def test_a_look_at_the_status_changes_nothing(indexed):
    before = picture(indexed)
    assert drafted(indexed, "touch a; git status", secrets=[".env"]) == {}
    assert picture(indexed) == before


@pytest.mark.parametrize("options", ["", "--object-format=sha256"])
def test_indexes_are_compared_by_their_entries(tmp_path, options):
    root = new_repository(tmp_path / "root", options)
    old = (index := root / ".git/index").read_bytes()
    assert Repository.at(root).tracks(f"{root}/src/b")
    sh(root, "touch -d 2020-01-01 a; git status")
    assert index.read_bytes() != old and same_entries(old, index.read_bytes())
    sh(root, "git update-index --chmod=+x a")
    assert not same_entries(old, index.read_bytes()) and not same_entries(old, old[:50])


# Finding the repository


def ignored(root):
    chain = Repository.at(root).excludes()
    ours = [name for name in ("x.log", "y.tmp") if ignore.lists(chain, f"{root}/{name}")]
    assert ours == sh(root, "git check-ignore x.log y.tmp || true").split()
    return ours


@pytest.mark.parametrize(
    ("lines", "applies"),
    [
        ("[core]\nexcludesFile = ~/logs # mine", True),
        ('[core] excludesfile = "~/logs" ; mine\r', True),
        ("[other]\nexcludesFile = ~/logs", False),
        ("[include]\npath = more", True),
        ('[includeIf "gitdir:root/"]\npath = ~/more', True),
        ('[includeIf "gitdir:ROOT/"]\npath = more', False),
        ('[includeIf "gitdir/i:ROOT/.git"]\npath = more', True),
        ('[includeIf "gitdir:~/"]\npath = more', False),
        ('[includeIf "onbranch:ma*"]\npath = more', True),
        ('[includeIf "onbranch:other"]\npath = more', False),
        ('[includeIf "hasconfig:remote.*.url:https://example.com/**"]\npath = more', True),
        ('[includeIf "hasconfig:remote.*.url:https://example.com/*"]\npath = more', False),
    ],
)
def test_the_global_ignore_file_is_found_as_git_finds_it(root, home, lines, applies):
    sh(root, "git remote add origin https://example.com/team/x.git")
    write(home, {".gitconfig": lines + "\n", "more": "[core]\nexcludesFile = ~/logs\n"})
    write(home, {"logs": "*.log", ".config/git/ignore": "*.tmp"})
    assert ignored(root) == (["x.log"] if applies else ["y.tmp"])


def test_hook_folders_and_included_files_are_named_present_or_not(root):
    sh(root, "git config core.hooksPath .husky/_; git config include.path ../shared")
    write(root, {"shared": '[includeIf "onbranch:x"]\npath = later\n[include]\npath = absent\n'})
    write(root, {"later": "[core]\nhooksPath = tools/hooks\n"})
    repository = Repository.at(root)
    assert repository.included_files() == [f"{root}/{n}" for n in ("shared", "later", "absent")]
    assert repository.hook_folders() == [
        f"{root}/{n}" for n in (".husky/_", ".husky", "tools/hooks")
    ]


def test_a_config_that_includes_itself_ends(root):
    write(root, {".git/config": "[include]\n" + "path = config\n" * 9})
    assert Repository.at(root).included_files() == [f"{root}/.git/config"]


def test_a_worktree_is_found_and_a_pointer_to_it_is_not(root, tmp_path):
    sh(root, "git worktree add -q ../tree")
    repository = Repository.around(tmp_path / "tree/src")
    assert (repository.common_folder, repository.branch()) == (root / ".git", "tree")
    assert repository.tracks(f"{tmp_path}/tree/a")
    shutil.copytree(tmp_path / "tree", tmp_path / "stranger")
    assert Repository.at(tmp_path / "stranger") is None


def test_a_folder_above_the_tree_counts_only_if_it_holds_nothing_else(root, tmp_path):
    sh(tmp_path, "git clone -q --bare root above; git -C above worktree add -q trees/x")
    assert Repository.at(tmp_path / "above/trees/x").common_folder == tmp_path / "above"
    write(tmp_path, {"above/taxes.pdf": "private"})
    assert Repository.at(tmp_path / "above/trees/x") is None


def test_a_separate_git_folder_is_proven_by_its_birth_or_its_index(tmp_path):
    (root := tmp_path / "root").mkdir()
    sh(root, "git init -q --separate-git-dir ../store")
    assert Repository.at(root).git_folder == tmp_path / "store"
    sh(root, "echo a > a; git add a; rm ../store/description")
    assert Repository.at(root).tracks(f"{root}/a")


@pytest.mark.parametrize("options", ["", "--separate-git-dir ../store"])
@pytest.mark.parametrize("pointer", ["echo gitdir: $GIT > .git", "ln -s $GIT .git"])
def test_a_project_cannot_claim_another_repository(tmp_path, options, pointer):
    private = new_repository(tmp_path / "private", options)
    folder = sh(private, "git rev-parse --absolute-git-dir")
    (stranger := tmp_path / "stranger").mkdir()
    time.sleep(0.02)  # files' clocks tick coarsely
    sh(stranger, f"cp -p ../private/a .; ln -s ../private/src src; {pointer}", GIT=folder)
    assert Repository.at(stranger) is None


def test_borrowed_objects_are_found_through_a_chain(root, tmp_path):
    sh(tmp_path, "git clone -q --shared root one; git clone -q --shared one two")
    found = Repository.at(tmp_path / "two").borrowed_objects()
    assert found == [f"{tmp_path}/one/.git/objects", f"{root}/.git/objects"]
    assert Repository.at(root).borrowed_objects() == []


def test_a_lender_counts_though_the_clock_ticked_before_git_renamed_its_list(root, tmp_path):
    sh(tmp_path, "git clone -q --shared root one")
    os.utime(tmp_path / "one/.git/objects/info/alternates", (time.time() - 0.02,) * 2)
    assert Repository.at(tmp_path / "one").borrowed_objects() == [f"{root}/.git/objects"]


def test_a_lender_may_lag_behind(root, tmp_path):
    sh(tmp_path, "git clone -q root old; git -C old gc -q; git -C root commit -qm x --allow-empty")
    sh(tmp_path, f"git clone -q --reference old file://{root} new")
    assert Repository.at(tmp_path / "new").borrowed_objects() == [f"{tmp_path}/old/.git/objects"]


def test_a_project_cannot_borrow_from_a_stranger(root, tmp_path):
    private = new_repository(tmp_path / "private")
    sh(root, f"echo {private}/.git/objects > .git/objects/info/alternates")
    sh(root, "git rev-parse HEAD:a > .git/refs/tags/a-file-that-both-have")
    assert Repository.at(root).borrowed_objects() == []


def test_an_unpacked_project_borrows_nothing(root, tmp_path):
    sh(tmp_path, "git clone -q --shared root clone; touch -d 2020-01-01 clone/.git/objects/info/*")
    with tarfile.open(tmp_path / "clone.tar", "w") as archive:
        archive.add(tmp_path / "clone", "unpacked")
    sh(tmp_path, "tar xf clone.tar")
    assert Repository.at(tmp_path / "unpacked").borrowed_objects() == []


def test_the_usual_questions_import_nothing_heavy(root):
    script = """if True:
        import pathlib, sys
        from agentcli.workspace.git.repository import Repository
        found = Repository.around(pathlib.Path.cwd())
        found.excludes(), found.hook_folders(), found.borrowed_objects()
        print(found.branch(), found.tracks(f"{found.top}/a"), "dulwich" in sys.modules)
    """
    package = str(Path(__file__).parent.parent)
    assert sh(root, f"{sys.executable} -c '{script}'", PYTHONPATH=package) == "main True False"


# Written by git 2.56, which can keep refs in a reftable.
TABLE_NAME = "0x000000000001-0x000000000004-0a1b2c3d.ref"
TABLE_ON_TOPIC = bytes.fromhex(
    "524546540100100000000000000000010000000000000002720000640023484541440010726566732f6865616473"
    "2f746f706963008001726566732f68656164732f746f70696301ac557b74a3ee968b2457c8ee292051d98a6476a4"
    "00001c00003400025245465401001000000000000000000100000000000000020000000000000000000000000000"
    "000000000000000000000000000000000000000000000000000055f64028"
)
TABLE_WITH_A_REPLACEMENT = bytes.fromhex(
    "524546540100100000000000000000010000000000000003720000ac0023484541440010726566732f6865616473"
    "2f746f706963008001726566732f68656164732f746f70696301ac557b74a3ee968b2457c8ee292051d98a6476a4"
    "0582017265706c6163652f3131313131313131313131313131313131313131313131313131313131313131313131"
    "313131313102ac557b74a3ee968b2457c8ee292051d98a6476a400001c0000340002524546540100100000000000"
    "00000001000000000000000300000000000000000000000000000000000000000000000000000000000000000000"
    "000000000000bde1d089"
)


def test_a_reftable_is_read_and_judged(tmp_path):
    table, folder = f"reftable/{TABLE_NAME}", tmp_path / ".git"
    write(folder, {"HEAD": "ref: refs/heads/.invalid\n", "reftable/tables.list": f"{TABLE_NAME}\n"})
    write(folder, {table: TABLE_ON_TOPIC})
    assert Repository.at(tmp_path).branch() == "topic"
    assert rule(table, ABSENT, version_in(folder, table)) == Land()
    listing = version_in(folder, name := "reftable/tables.list")
    assert not wrecks_repository(name, ABSENT, listing)
    write(folder, {table: TABLE_WITH_A_REPLACEMENT})
    assert wrecks_repository(name, ABSENT, listing)
    assert not wrecks_repository(name, listing, listing)  # the user's own stays


@pytest.mark.parametrize(
    "at", [92, 105, 131, 167], ids=["entry point", "footer", "start of the index", "checksum"]
)
def test_a_damaged_reftable_is_refused(tmp_path, at):
    data, table = bytearray(TABLE_ON_TOPIC), f"reftable/{TABLE_NAME}"
    data[at] += 1
    if at < len(data) - 4:
        data[-4:] = zlib.crc32(data[-68:-4]).to_bytes(4)
    write(tmp_path, {table: bytes(data)})
    assert isinstance(rule(table, ABSENT, version_in(tmp_path, table)), Refuse)
