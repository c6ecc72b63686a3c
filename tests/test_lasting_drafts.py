"""`--draft` and `agent drafts`."""

import asyncio
import json
import os
import resource
import shutil
import stat
import subprocess
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.api import bash, call, edit
from support.project import picture, until, write

from agentcli import Project
from agentcli.undo.lasting.line_merge import merged

LINES = "".join(f"line {number}\n" for number in range(20))
UPHEAVAL = (
    "rm -r gone; mv old new; rm file; mkdir file; echo in > file/x; rm -r dir; echo f > dir; "
    "ln -s new/a link; chmod +x run; printf '\\0\\1' > 'bin ary'; printf 'caf\\351\\r\\n' >> latin"
)
BEFORE_IT = {
    "gone/deep/a": "1",
    "old/a": "2\n",
    "file": "3",
    "dir/b": "4",
    "run": "",
    "latin": b"\xe9\r\n",
}


def drafted(project, *replies, options=(), code=0):
    project.api.play(*replies, "Done.")
    return project.result("--draft", *options, code=code)["draft"]


def listed(project):
    return json.loads(project.run("drafts", "list", "--json").stdout)


def test_tools_and_commands_all_see_the_draft_and_the_real_files_stay(project, api, kind_of_draft):
    project.write({"a.py": "old\n", "b.py": "needle\n", ".gitignore": "*.log\n"})
    before = picture(project.root)
    drafted(
        project,
        [edit("a.py", "old", "needle"), call("write_file", path="d/c.py", content="needle\n")],
        bash("cat a.py d/c.py; rm b.py; echo more >> d/c.py; echo needle > x.log; ln -s d l"),
        [call("list_files"), call("search", pattern="needle", context=0)],
        [call("read_file", path="l/c.py"), call("read_file", path="b.py"), bash("ls . d")],
    )
    *_, cat, listing, found, read, gone, ls = api.results
    assert cat == "needle\nneedle" and "2|more" in read and "does not exist" in gone
    assert listing.split() == [".gitignore", "a.py", "d/c.py", "l"]
    assert found.split("\n")[:2] == ["a.py:1:needle", "d/c.py:1:needle"] and "b.py" not in found
    assert ls.split() == [".:", "a.py", "d", "l", "x.log", "d:", "c.py"]
    assert picture(project.root) == before


def test_applying_gives_what_the_commands_would_have_and_is_undone(
    project, kind_of_draft, tmp_path
):
    commands = [
        UPHEAVAL,
        "mkdir gone; echo back > gone/z; rm -r file; mv new newer",
        "ls -R > tree",
    ]
    for folder in (project.root, expected := tmp_path / "expected"):
        write(folder, BEFORE_IT)
    before = picture(project.root)
    subprocess.run(["bash", "-c", "\n".join(commands)], cwd=expected, env=project.env, check=True)
    draft = drafted(project, *map(bash, commands))
    assert picture(project.root) == before and [each["id"] for each in listed(project)] == [draft]
    assert draft in project.run("drafts", "apply").stdout
    assert picture(project.root) == picture(expected) and listed(project) == []
    project.run("undo")
    assert picture(project.root) == before


def test_git_takes_the_patch(project, tmp_path):
    project.write(BEFORE_IT)
    shutil.copytree(project.root, patched := tmp_path / "patched")
    drafted(project, bash(UPHEAVAL))
    (tmp_path / "patch").write_bytes(project.start("drafts", "show").communicate()[0])
    project.git("apply", tmp_path / "patch", cwd=patched)
    project.run("drafts", "apply")
    assert picture(patched) == picture(project.root)


def test_applying_merges_with_later_changes_or_else_changes_nothing(project):
    project.write({"a": LINES, "b": "1\n"})
    first = drafted(project, edit("a", "line 2\n", "two\n"))
    second = drafted(project, [edit("a", "line 2\n", "deux\n"), edit("b", "1", "2")])
    project.write({"a": LINES.replace("line 15", "mine")})
    project.run("drafts", "apply", first[:4])
    assert project.read("a").decode() == LINES.replace("line 15", "mine").replace(
        "line 2\n", "two\n"
    )
    before = picture(project.root)
    assert "later changes to a." in project.run("drafts", "apply", code=1).stderr
    assert picture(project.root) == before and len(listed(project)) == 1
    project.run("drafts", "rm", second)
    assert "no draft" in project.run("drafts", "show", code=2).stderr


@given(st.sets(st.integers(0, 19)), st.sets(st.integers(0, 19)), st.sampled_from([b"\n", b"\r\n"]))
def test_a_merge_has_both_sides_changes_or_fails(ours, theirs, ending):
    def version(by_us=(), by_them=()):
        marks = (b"us" * (n in by_us) + b"them" * (n in by_them) for n in range(20))
        return b"".join(b"%d%s%s" % (n, mark, ending) for n, mark in enumerate(marks))

    result = merged(version(), version(by_us=ours), version(by_them=theirs))
    if ours & theirs:
        assert result is None
    elif result is None:
        assert any(abs(one - other) == 1 for one in ours for other in theirs)
    else:
        assert result == version(ours, theirs)


def test_a_session_goes_on_in_its_draft_until_that_is_applied(project, api):
    draft = drafted(project, bash("echo 1 > a"))
    api.play(bash("echo 2 >> a; cat a"), "Done.")
    result = project.result("-c")
    assert (result["draft"], result["changed"], api.results[-1]) == (draft, ["a"], "1\n2")
    assert not (project.root / "a").exists()
    project.run("drafts", "apply")
    assert project.read("a") == b"1\n2\n" and project.result("-c")["draft"] is None


def test_commits_last_in_a_draft_and_land_with_it(project, api):
    project.write({"a": "1\n"})
    project.commit()
    commit = "echo 2 > a; git -c user.name=t -c user.email=t@example.com commit -qam second"
    drafted(project, bash(commit), bash("git status -s; git log --format=%s"))
    assert api.results[-1] == "second\nfirst" and project.git("log", "--format=%s") == b"first\n"
    project.run("drafts", "apply")
    assert project.git("log", "--format=%s") == b"second\nfirst\n"
    assert project.git("status", "-s") == b"" and project.git("fsck") == b""


def test_a_draft_that_changes_only_git_does_not_pass_for_an_empty_one(project, api):
    project.write({"a": "1\n"})
    project.commit()
    api.play(bash("git branch kept"), "Done.", "Done.")
    assert "The changes are in a draft" in project.ask("--draft").stderr
    assert project.run("drafts", "show").stdout == "# .git/: refs/heads/kept\n"
    assert "to git's records." in project.run("drafts", "apply").stdout
    assert "Nothing is in the draft" in project.ask("--draft").stderr


def test_a_folders_name_adds_no_line_to_a_drafts_patch(project):
    drafted(project, bash(r"git init -q $'a\n--- b'"))
    (line,) = project.run("drafts", "show").stdout.splitlines()
    assert line.startswith(r"# a\n--- b/.git")


def test_a_worktree_in_a_links_place_takes_in_no_file_from_behind_it(project):
    project.write({"real/a": "1"})
    project.commit()
    (project.root / "link").symlink_to("real")
    drafted(project, bash("rm link; mkdir link"), bash("git worktree add -q link"))
    project.run("drafts", "apply")
    assert project.git("-C", "link", "status", "-sb") == b"## link\n"


def test_a_draft_opens_no_way_to_secrets_or_the_real_files(project, api):
    project.write({".env": "TOKEN=hunter2hunter2\n", "a": "1"})
    write(project.home, {"outside": "private"})
    before = picture(project.root)
    drafted(
        project,
        bash(f"ln -s .env l; ln -s {project.home} out; mkdir .agent; touch .agent/x; cat .env"),
        [call("read_file", path="l"), call("read_file", path="out/outside")],
        [bash("touch real", access="full"), call("write_file", path=".agent/y", content="")],
        code=7,
    )
    assert all(each.failed for each in api.results[1:]) and picture(project.root) == before
    assert "hunter2" not in api.sent and "private" not in "".join(api.results)
    assert ".agent" not in project.run("drafts", "show").stdout
    assert "no full mode" in project.ask("--draft", "--mode", "full", code=2).stderr


def test_a_formatting_hook_works_on_the_draft(project):
    project.write({"a": "old\n"})
    write(
        project.config,
        {"config.toml": "[hooks]\nafter-change = ['grep -q edit_ && sed -i s/n/N/ a']"},
    )
    drafted(project, edit("a", "old", "new"))
    assert project.read("a") == b"old\n" and "+New" in project.run("drafts", "show").stdout


def test_a_job_sees_later_changes_to_the_draft(project, api, kind_of_draft):
    project.write({"a": "old\n"})
    job = bash(
        "echo up; until grep -q new a; do sleep 0.02; done; cat a b", background=True, timeout=0.3
    )
    drafted(project, bash("echo b > b"), job, edit("a", "old", "new"), call("job", id=1, wait=20))
    assert "new\nb" in api.results[-1]


def test_a_killed_run_leaves_a_sound_and_private_draft(project, api):
    api.play(bash("echo 1 > a"), bash("echo 2 > b; sleep 60"))
    process = project.start("ask", "--draft", "Go.")
    until(lambda: len(api.requests) == 2)
    assert "in use" in project.run("drafts", "apply", code=2).stderr
    process.kill()
    process.communicate()
    (log,) = project.state.glob("projects/**/log.jsonl")
    with log.open("ab") as file:
        file.write(b'{"type": "landing", "changes": [["b", ')
    assert stat.S_IMODE(log.stat().st_mode) == 0o600 and not log.parent.stat().st_mode & 0o077
    api.play(bash("echo 3 > c"), "Done.")
    project.ask("-c")
    project.run("drafts", "apply")
    assert sorted(picture(project.root)) == ["a", "c"]


@pytest.mark.parametrize("damage", [('"file:', '"file::'), ('"changes": ', '"changes" ')])
def test_a_damaged_draft_is_never_applied_in_part_and_holds_up_nothing(project, damage):
    draft = drafted(project, *(call("write_file", path=name, content="1") for name in "ab"))
    (log,) = project.state.glob("projects/**/log.jsonl")
    log.write_text(log.read_text().replace(*damage, 1))
    for command in (["drafts", "show"], ["drafts", "apply"], ["ask", "-c", "Go."]):
        assert "damaged" in project.run(*command, code=2).stderr
    assert [each["id"] for each in listed(project)] == [draft] and not picture(project.root)
    project.run("drafts", "rm", draft)


def test_a_draft_of_a_newer_release_is_left_alone(project):
    drafted(project, bash("touch a"))
    (log,) = project.state.glob("projects/**/log.jsonl")
    log.write_text(log.read_text().replace('"version": 1', '"version": 2'))
    assert "newer release" in project.run("drafts", "apply", code=2).stderr and log.exists()


def test_the_repl_shows_and_undoes_a_drafts_changes(project, api, repl):
    api.play(bash("echo one > a"), "First.", bash("echo two > b"), "Second.")
    screen = repl("--draft")
    screen.expect("write · draft")
    for times in (1, 2):
        screen.enter("Go.")
        screen.expect("in draft", times)
    screen.enter("/undo")
    screen.expect("Undid the changes to 1 path: b")
    screen.enter("/diff")
    screen.expect("+one")
    project.run("drafts", "apply")
    assert list(picture(project.root)) == ["a"]


@pytest.mark.parametrize("options", [["--draft"], ["--mode", "write", "--attempts", "2"]])
def test_without_a_sandbox_there_are_no_lasting_drafts(project, options):
    project.env["PATH"] = project.env["PATH"].partition(":")[0]
    assert "need the sandbox" in project.ask(*options, "--verify", "true", code=2).stderr


def test_a_removed_folder_goes_with_its_caches(project):
    project.write({"old/a.py": "", "old/__pycache__/a.pyc": "1"})
    drafted(project, bash("mv old new"))
    project.run("drafts", "apply")
    assert sorted(picture(project.root)) == ["new", "new/a.py"]


def test_what_was_only_staged_does_not_keep_a_draft_from_landing(project):
    project.write({"a": "1\n", "b": "1\n"})
    project.commit()
    staging = drafted(project, bash("git mv a c"))
    commit = "echo 1 > d; git add d; git -c user.name=t -c user.email=t@example.com commit -qm d"
    committing = drafted(project, bash(commit))
    project.write({"b": "2\n"})
    project.git("commit", "-qam", "mine")
    project.run("drafts", "apply", committing, code=1)
    assert "stage it again" in project.run("drafts", "apply", staging).stderr
    assert project.git("status", "-s") == b" D a\n?? c\n"


def test_a_file_that_was_changed_back_is_no_conflict(project):
    project.write({"a": "1\n"})
    drafted(project, bash("echo 2 > a"), bash("echo 1 > a; touch b"))
    (project.root / "a").unlink()
    project.run("drafts", "apply")
    assert list(picture(project.root)) == ["b"]


def test_packages_can_be_installed_anew_with_their_test_keys(project, api):
    project.write({"node_modules/p/t/a.js": "1", "node_modules/p/t/test.key": "1"})
    install = "rm -r node_modules; mkdir -p node_modules/q; touch node_modules/q/{i.js,other.key}"
    drafted(project, bash(install), bash(install + "; echo 1 > HEAD"), call("list_files"))
    assert api.results[-1].split() == ["HEAD", "node_modules/q/i.js"]
    project.run("drafts", "apply")
    assert os.listdir(project.root / "node_modules") == ["q"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("drafts", [1, 2])
def test_two_links_do_not_make_a_way_from_a_secrets_name_out_of_the_root(project, order, drafts):
    links = [bash("ln -s x .env"), bash(f"ln -s {project.home}/private x")][::order]
    if drafts == 2:
        first = drafted(project, links.pop())
    last = drafted(project, *links)
    if drafts == 2:
        project.run("drafts", "apply", first)
    project.run("drafts", "apply", last, code=1)
    assert len(picture(project.root)) == drafts - 1


def test_git_takes_the_patch_of_a_root_below_the_repositorys_top(project, tmp_path):
    project.write({"sub/a": "1\n"})
    project.commit()
    project.root /= "sub"
    drafted(project, edit("a", "1", "2"))
    (tmp_path / "patch").write_text(project.run("drafts", "show").stdout)
    project.git("apply", tmp_path / "patch")
    assert project.read("a") == b"2\n"


def test_a_file_that_only_the_draft_has_can_be_mentioned(project, api):
    drafted(project, bash("mkdir d; echo $((6 * 7))nd > d/new"))
    project.ask("-c", prompt="See @d/new.")
    assert "42nd" in api.sent


def test_undo_in_a_draft_passes_over_a_test_run_and_can_be_redone(project, api, repl):
    api.play(bash("touch a"), "First.", bash("mkdir __pycache__; touch __pycache__/x"), "Second.")
    screen = repl("--draft")
    for times in (1, 2):
        screen.enter("Go.")
        screen.expect("in draft", times)
    screen.enter("/undo")
    screen.expect("Undid the changes to 1 path: a")
    screen.enter("/redo")
    screen.expect("Redid the changes to 1 path: a")
    project.run("drafts", "apply")
    assert list(picture(project.root)) == ["a"]


def test_a_resumed_session_goes_on_in_its_own_draft_or_in_none(in_process, api):
    plain = in_process.result()["session_id"]
    api.play(bash("touch a"), "Done.")
    first = in_process.result("--draft")

    async def switch():
        async with Project(in_process.root, mode="read") as project:
            conversation = project.conversation(first["session_id"])
            assert (conversation.draft, conversation.mode) == (first["draft"], "write")
            conversation.resume(plain)
            assert (await conversation.ask("Go.")).draft is None and conversation.mode == "read"

    asyncio.run(switch())


def test_a_drafts_build_does_not_seem_newer_than_a_later_edit(project):
    project.write({".gitignore": "build/\n", "a.c": "1"})
    project.commit()
    drafted(project, bash("mkdir build; cp a.c build/a.o"))
    project.write({"a.c": "2"})
    project.run("drafts", "apply")
    assert (project.root / "build/a.o").stat().st_mtime < (project.root / "a.c").stat().st_mtime


def test_a_draft_that_finds_no_room_leaves_nothing_behind(project):
    good = drafted(project, bash("touch a"))
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (30, 30))
    process = project.start("ask", "--draft", "--no-session", "Go.", preexec_fn=limit)
    process.communicate()
    assert process.returncode == 1 and [each["id"] for each in listed(project)] == [good]


def test_the_file_tools_go_by_the_drafts_gitignore_files(project, api):
    files = dict.fromkeys(["a.log", "b.tmp", "old/c", "kept/d"], "needle\n")
    project.write(files | {".gitignore": "*.log\n", "old/.gitignore": "c\n"})
    changes = (
        "echo '*.tmp' > .gitignore; rm old/.gitignore; echo d > kept/.gitignore; "
        "mkdir new; echo e > new/.gitignore; echo needle | tee new/e new/f"
    )
    search = call("search", pattern="needle", context=0)
    drafted(project, search, bash(changes), search)
    before, _, after = ([line.split(":")[0] for line in each.split("\n")] for each in api.results)
    assert sorted(before[:2]) == ["b.tmp", "kept/d"]
    assert sorted(after[:3]) == ["a.log", "new/f", "old/c"] and len(after) == 4
