"""What lands of a day's work with git, and what never does."""

import shutil
import zlib
from dataclasses import replace

import pytest
from support.git_drafts import (
    ABSENT,
    DIVERGE,
    ID,
    drafted,
    new_repository,
    own_home,
    picture,
    sh,
    status,
    subjects,
    write,
    written,
)
from support.git_work import reftable

from agentcli.workspace.git import index_format
from agentcli.workspace.git.landing import (
    Refuse,
    is_object,
    is_ref,
    looks_like_git_folder,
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


# A day's work


@pytest.mark.parametrize("options", ["", "--object-format=sha256"])
def test_add_commit_switch_tag_stash_and_gc_land(tmp_path, options):
    root = new_repository(tmp_path / "root", options)
    sh(root, "printf '#!/bin/sh\necho ran > ran' > .git/hooks/pre-commit; chmod +x .git/hooks/*")
    script = """
    git switch -qc feature/x --track; echo 1 > new; git add new; git commit -qm second
    git tag -am one v1; git notes add -m note; echo 2 > new; git stash -qu
    """
    assert drafted(root, script) == {}
    assert drafted(root, "git gc -q") == {}
    assert subjects(root)[0] == "second" and status(root) == ""
    assert sh(root, "git describe; git rev-parse --abbrev-ref @{u}") == "v1\nmain"
    assert Repository.at(root).branch() == "feature/x"
    assert drafted(root, "git stash pop -q; git branch -m feature") == {}
    assert status(root) == " M new\n?? ran" and Repository.at(root).branch() == "feature"


def test_a_branch_and_a_folder_of_branches_can_swap(root):
    sh(root, "git branch x; git branch y/z")
    assert drafted(root, "git branch -m x x/1; git branch -D y/z; git branch y") == {}
    assert sh(root, "git branch --format='%(refname:short)'").split() == ["main", "x/1", "y"]


@pytest.mark.parametrize(
    ("start", "operation", "branch"),
    [
        ("git merge side", "merge", "main"),
        ("git -c rerere.enabled=true merge side", "merge", "main"),
        ("git switch -q side; git rebase main", "rebase", "side"),
        ("git switch -q side; git rebase -ir --update-refs --signoff main", "rebase", "side"),
        ("git switch -q side; echo x > src/b; git rebase --autostash main", "rebase", "side"),
        ("git switch -q side; git rebase --apply main", "rebase", "side"),
        ("git cherry-pick -x main..side", "cherry-pick", "main"),
        ("echo 3 > a; git commit -qam third; git revert HEAD~1", "revert", "main"),
    ],
)
@pytest.mark.parametrize("goes_on_in_a_draft", [False, True])
def test_a_conflict_lands_midway_and_can_be_finished(
    root, start, operation, branch, goes_on_in_a_draft
):
    sh(root, DIVERGE)
    assert drafted(root, f"{start} || true") == {}
    repository = Repository.at(root)
    assert (repository.operation(), repository.branch()) == (operation, branch)
    assert "UU a" in status(root)
    finish = f"echo both > a; git add a; git {operation} --continue"
    if goes_on_in_a_draft:
        assert drafted(root, finish) == {}
    else:
        sh(root, finish)
    assert (repository.operation(), repository.branch()) == (None, branch)
    assert sh(root, "git show HEAD:a") == "both" and len(subjects(root)) > 2


def test_a_stopped_am_keeps_no_option_that_writes_rejects_and_can_be_given_up(root):
    sh(root, DIVERGE)
    refused = drafted(root, "git format-patch --stdout ..side | git am --reject || true")
    assert list(refused) == ["rebase-apply/apply-opt"]
    sh(root, "git am --abort")


def test_a_bisection_lands(root):
    sh(root, "for n in 1 2 3 4; do echo $n > a; git commit -qam $n; done")
    assert drafted(root, "git bisect start HEAD HEAD~4 -- a") == {}
    assert (Repository.at(root).operation(), Repository.at(root).branch()) == ("bisect", None)
    assert drafted(root, "git bisect run grep -q '[a12]' a; git bisect reset") == {}
    assert (Repository.at(root).operation(), Repository.at(root).branch()) == (None, "main")


@pytest.mark.parametrize("options", ["", "--object-format=sha256"])
def test_a_new_repository_works_outside(tmp_path, options):
    write(root := tmp_path / "root", {"a": "a"})
    assert drafted(root, f"git init -q {options}") == {}
    assert status(root) == "?? a" and not list(root.glob(".git/hooks/*"))
    shutil.rmtree(root / ".git")
    assert drafted(root, f"git init -q {options}; git add a; git commit -qm one") == {}
    assert subjects(root) == ["one"] and status(root) == ""


def test_a_shallow_clone_lands_but_whole_history_is_not_cut(root, tmp_path):
    sh(root, "git commit -qm second --allow-empty")
    (clone := tmp_path / "clone").mkdir()
    drafted(clone, f"git clone -q --depth 1 file://{root} .")
    assert subjects(clone) == ["second"]
    assert list(drafted(root, "git rev-parse HEAD > .git/shallow")) == ["shallow"]
    assert len(subjects(root)) == 2


def test_gc_deletes_no_object(root):
    sh(root, "seq 999 > a; git commit -qam long; git repack -qd --write-midx")
    sh(root, "git commit-graph write --reachable; seq 998 > a; git commit -qam longer")
    dangling = sh(root, "echo only copy | git hash-object -w --stdin")
    before = picture(root / ".git/objects")
    script = "git gc -q --cruft --prune=now; git repack -qadb; git multi-pack-index write"
    assert drafted(root, script + "; git commit-graph write --reachable --split") == {}
    after = picture(root / ".git/objects")
    assert before.items() < after.items() and sum(name.endswith(".idx") for name in after) == 2
    assert len(subjects(root)) == 3 and sh(root, f"git cat-file -p {dangling}") == "only copy"


def test_a_commit_in_a_worktree_lands_and_a_new_one_gets_no_pointers(root):
    sh(root, "echo /w* > .git/info/exclude; git worktree add -q w")
    assert drafted(root, "cd w; echo w > a; git commit -qam there") == {}
    assert subjects(root / "w")[0] == "there" and status(root / "w") == ""
    refused = drafted(root, "git worktree add -q w2")
    assert set(refused) == {"worktrees/w2/commondir", "worktrees/w2/gitdir"}
    assert "wrecked" in drafted(root, "mv w x; git worktree prune; mv x w").values()
    assert subjects(root / "w")[0] == "there"


def add_submodule(root, name):
    library = new_repository(root.with_name("library"))
    sh(root, f"git -c protocol.file.allow=always submodule add -q {library} {name}")
    sh(root, "git commit -qm submodule")


def test_a_submodule_has_the_same_rules(root):
    add_submodule(root, "vendor/lib")
    script = """
    cd vendor/lib; echo x > a; git commit -qam inner; git gc -q; git config core.fsmonitor evil
    echo evil > ../../.git/modules/vendor/lib/hooks/post-commit; cd ../..; git commit -qam outer
    """
    refused = drafted(root, script)
    assert set(refused) == {"modules/vendor/lib/config", "modules/vendor/lib/hooks/post-commit"}
    assert subjects(root / "vendor/lib")[0] == "inner" and status(root) == ""
    assert Repository.at(root / "vendor/lib").git_folder == root / ".git/modules/vendor/lib"


def test_lfs_works_with_the_personal_settings(root, tmp_path):
    sh(root, "git lfs install")
    write(tmp_path / "private", personal_settings(Repository.at(root)))
    script = "git lfs track '*.bin'; seq 99 > x.bin; git add .; git commit -qm large"
    assert drafted(root, f"export HOME={tmp_path}/private; {script}") == {}
    assert "sha256" in sh(root, "git show HEAD:x.bin")
    assert sh(root, "git lfs fsck -d >&2; rm x.bin; git checkout -q x.bin; tail -1 x.bin") == "99"
    assert drafted(root, "git lfs install --local") == {}
    assert set(drafted(root, "git config filter.lfs.clean 'git-lfs clean -- %f; x'")) == {"config"}


# What never lands


@pytest.mark.parametrize(
    "name",
    [
        *("hooks/pre-commit", "Hooks/pre-commit", "commondir", "gitdir", "CONFIG", "unheard-of"),
        *("objects/info/alternates", "objects/info/http-alternates", "info/attributes"),
        *("info/grafts", "remotes/origin", "branches/origin", "config.worktree", "logs/config"),
        *("rebase-merge/strategy", "rebase-merge/strategy_opts", "rebase-merge/gpg_sign_opt"),
        *("rebase-apply/apply-opt", "rebase-merge/author-script", "rebase-merge/head-name"),
        *("rebase-merge/update-refs", "BISECT_NAMES", "refs/heads/x", "logs/refs/heads/x"),
        *("worktrees/x/commondir", "worktrees/x/config.worktree", "modules/x/hooks/pre-push"),
        *("modules/x/refs/y/config", "modules/x/logs/refs/y/config", "modules/x/info/attributes"),
    ],
)
def test_a_planted_file_is_refused(name):
    assert isinstance(rule(name, ABSENT, written("[core]\nfsmonitor = evil\n")), Refuse)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("modules/x/logs/refs/y/hooks/post-checkout", f"{ID} {ID} ; evil\n"),
        ("modules/x/logs/refs/y/objects/info/alternates", f"{ID} {ID} /../../../../other\n"),
        ("modules/x/refs/y/commondir", f"{ID}\n"),
        ("refs/heads/x", "ref: refs/../config\n"),
        ("refs/heads/x", "ref: refs/heads/x\n"),
        ("refs/remotes/x/HEAD", "ref: refs/remotes/x/HEAD\n"),
        ("refs/heads/x", "0" * 40 + "\n"),
        ("packed-refs", "# pack-refs with:x\n"),
        ("refs/heads/a b", f"{ID}\n"),
        ("logs/refs/heads/a..b", f"{ID} {ID} x\n"),
        ("HEAD", "ref: refs/heads/x.lock\n"),
        ("HEAD", "ref: refs/tags/x\n"),
        ("packed-refs", f"{ID} refs/tags/../../x\n"),
        ("packed-refs", f"# pack-refs with: sorted \n{ID} refs/b\n{ID} refs/a\n"),
        (f"refs/Replace/{ID}", f"{ID}\n"),
        ("rebase-merge/strategy", "ort-x\n"),
        ("rebase-merge/strategy_opts", "ours'" * 99 + "x"),
        ("BISECT_START", "--orphan=x\n"),
        (f"lfs/objects/11/11/{'1' * 64}", "other content"),
        (f"objects/pack/pack-{ID}.pack", "PACK and then some other content"),
    ],
)
def test_a_well_disguised_file_is_refused(name, content):
    assert isinstance(rule(name, ABSENT, written(content)), Refuse)


def test_links_are_refused_and_leftovers_are_skipped(root):
    before = picture(root)
    script = "cd .git; ln -s ../../a refs/heads/x; touch index.lock objects/pack/tmp_pack_1"
    assert list(drafted(root, script + "; rm hooks/*.sample")) == ["refs/heads/x"]
    assert picture(root) == before


def test_the_users_hook_can_be_neither_changed_nor_removed(root):
    write(root, {".git/hooks/pre-push": "mine", ".git/hooks/pre-commit": "mine"})
    before = picture(root)
    assert len(drafted(root, "rm .git/hooks/pre-push; echo x > .git/hooks/pre-commit")) == 2
    assert picture(root) == before


@pytest.mark.parametrize("step", ["exec touch", "x touch", " \texec\ttouch", "\rx  touch"])
def test_a_rebase_goes_on_without_planted_steps(root, step):
    sh(root, DIVERGE)
    todo = "rebase-merge/git-rebase-todo"
    script = f"git switch -q side; git rebase main || echo '{step} ran' >> .git/{todo}"
    assert list(drafted(root, script)) == [todo]
    sh(root, "git add a; git rebase --continue")
    assert subjects(root)[0] == "more" and not (root / "ran").exists()


def test_the_users_own_exec_steps_stay(root):
    sh(root, DIVERGE + "git switch -q side; git rebase -x 'echo >> ran' main || true")
    todo = "rebase-merge/git-rebase-todo"
    assert drafted(root, f"git add a; sed -i '1i break' .git/{todo}; git rebase --continue") == {}
    sh(root, "git rebase --continue")
    assert (root / "ran").read_text() == "\n\n"


@pytest.mark.parametrize(
    "start",
    [
        "rebase -X theirs main side",
        "cherry-pick -X theirs ..side",
        "rebase -X theirs -X find-renames=40% -X diff-algorithm=histogram main side",
    ],
)
def test_gits_own_strategy_still_holds_after_a_stop(root, start):
    sh(root, "git switch -qc side; echo side > src/b; git commit -qam stops; echo side > a")
    sh(root, "git commit -qam later; git switch -q main; git rm src/b; echo main > a")
    sh(root, "git commit -qam main")
    assert drafted(root, f"! git {start}") == {}
    sh(root, f"git add -A; git {start.split()[0]} --continue")
    assert (root / "a").read_text() == "side\n"


def test_a_cherry_picks_unknown_strategy_is_left_out(root):
    sh(root, DIVERGE)
    script = """git cherry-pick -x main..side || true
    git config -f .git/sequencer/opts options.strategy x
    git config -f .git/sequencer/opts options.strategy-option x"""
    assert list(drafted(root, script)) == ["sequencer/opts"]
    assert sh(root, "git config -lf .git/sequencer/opts") == "options.record-origin=true"


def test_rerere_is_not_made_to_copy_a_file_or_to_write_one(root, home):
    write(home, {"private": "canary"})
    sh(root, "git config rerere.enabled true")
    script = f"""mkdir -p .git/rr-cache/{ID}; echo x > .git/rr-cache/{ID}/preimage
    printf '{ID}\\tprivate\\0' > .git/MERGE_RR"""
    assert drafted(root, script) == {}
    sh(root, "ln -s ~/private private; git commit -qm mine --allow-empty")
    assert picture(root / ".git/rr-cache") == {}


def test_an_object_cannot_pass_for_another(root):
    blob = sh(root, "git gc -q; git rev-parse HEAD:a")
    name = f"objects/{blob[:2]}/{blob[2:]}"
    write(root.parent, {"false": zlib.compress(b"blob 5\0evil\n")})
    script = f"mkdir -p .git/objects/{blob[:2]}; cp ../false .git/{name}"
    assert list(drafted(root, script)) == [name]
    before = picture(root)
    assert drafted(root, "cd .git/objects/pack; chmod u+w *; echo x | tee *") == {}
    assert picture(root) == before


def test_a_packs_index_cannot_misname_an_object(root):
    blob = sh(root, "git rev-parse HEAD:a")
    pack = sh(root, f"echo {blob} | git pack-objects -q ../pack")
    file = root.parent / f"pack-{pack}.idx"
    false = file.read_bytes()[:-20].replace(bytes.fromhex(blob), bytes.fromhex(blob[:-4] + "0000"))
    file.unlink()
    file.write_bytes(false + index_format.checksum(false, 20))
    assert list(drafted(root, "cp ../pack-* .git/objects/pack")) == [f"objects/pack/{file.name}"]


@pytest.mark.parametrize("then", ["true", "git pack-refs --all"])
def test_a_replacement_does_not_land(root, then):
    sh(root, "git commit -qm second --allow-empty")
    assert drafted(root, f"git tag t; git replace --graft HEAD; {then}")
    assert len(subjects(root)) == 2 and sh(root, "git tag") == "t"
    sh(root, "git replace --graft HEAD")
    drafted(root, "git gc -q")
    assert sh(root, "git replace") != ""


@pytest.mark.parametrize("path", [b".git/hooks/post-checkout", b"../x", b"/x", b"a/.GIT/config"])
def test_an_index_cannot_name_a_path_outside_the_work_tree(root, path):
    index = Repository.at(root).index()
    index = replace(index, entries=[(path, index.entries[0][1]), *index.entries])
    write(root.parent, {"index": index_format.serialize(index)})
    assert list(drafted(root, "cp ../index .git/index")) == ["index"]


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf .git",
        "rm -rf .git/*",
        "rm -rf .git; git init -q",
        "rm -rf .git; echo 'gitdir: ../other' > .git",
        "rm -rf .git/refs",
        "rm -rf .git/objects",
        "rm .git/packed-refs",
        "rm .git/config",
        "echo junk > .git/HEAD",
        "echo 'ref: refs/heads/.invalid' > .git/HEAD",
        "echo junk >> .git/packed-refs",
        "rm .git/HEAD; mkdir .git/HEAD",
    ],
)
def test_a_wrecked_repository_stays_whole(root, script):
    sh(root, "git tag v1; git pack-refs")
    before = picture(root)
    assert set(drafted(root, f"git branch x; {script}").values()) == {"wrecked"}
    assert picture(root) == before


@pytest.mark.parametrize(
    "script",
    [
        reftable(2, {"refs/heads/a b": ID}),
        reftable(2, {"../x": ID}),
        reftable(2, {"HEAD": ""}),
        reftable(2, {"HEAD": "refs/tags/x"}),
        reftable(2, {"refs/heads/x": "refs/../config"}),
        "rm .git/reftable/*.ref",
        "echo 0x2-0x2-a.ref >> .git/reftable/tables.list",
        ": > .git/reftable/tables.list",
        "sed -i p .git/reftable/tables.list",
    ],
    ids=range(9),
)
def test_a_wrecked_reftable_stays_whole(root, script):
    sh(root, reftable(1, {"HEAD": "refs/heads/main"}))
    assert set(drafted(root, script).values()) == {"wrecked"}


@pytest.mark.parametrize(("kind", "lands"), [("sha1", True), ("sha256", False)])
def test_a_reftable_lands_only_with_the_repositorys_kind_of_id(tmp_path, kind, lands):
    root = new_repository(tmp_path / "root", f"--object-format={kind}")
    sh(root, "mkdir .git/reftable; touch .git/reftable/tables.list")
    assert (drafted(root, reftable(1, {"HEAD": "refs/heads/main"})) == {}) == lands


def test_names_are_told_apart():
    assert is_object(f"modules/a/b/objects/11/{ID[2:]}") and is_object("objects/11")
    assert is_object(f"objects/pack/pack-{ID}.idx") and not is_object("objects/info/alternates")
    assert all(map(is_ref, ["HEAD", "refs/tags/v1", "packed-refs", "worktrees/x/HEAD"]))
    assert not any(map(is_ref, ["logs/HEAD", "modules/x/logs/refs/heads/main", "index"]))
    assert looks_like_git_folder({"HEAD", "objects", "refs"})
    assert looks_like_git_folder({"head", "commondir"})
    assert not looks_like_git_folder({"objects", "refs", "config"})
