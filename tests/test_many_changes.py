"""`--attempts` and `agent batch --mode write`."""

import fcntl
import itertools
import json
import os
import threading

import pytest
from support.api import Fail, bash, obey, results_in
from support.git_work import SETTINGS, reftable, sh
from support.project import is_running, picture, until, write

LINES = "".join(f"line {number}\n" for number in range(30))
ROT13 = '[filter "rot13"]\nclean = tr a-z n-za-m\nsmudge = tr a-z n-za-m\n'
WRITE = ("batch", "Run: {}", "--mode", "write")


def batch(project, items, *options, code=0):
    project.api.play(obey)
    done = project.run(*WRITE, *options, stdin="\n".join(items), code=code)
    return {each["item"]: each for each in map(json.loads, done.stdout.splitlines())}


def drafts(project):
    return [each["id"] for each in json.loads(project.run("drafts", "list", "--json").stdout)]


def attempt(project, commands, verify, code=0):
    waiting = iter(commands)
    project.api.play(lambda request: "Done." if results_in(request) else bash(next(waiting)))
    return project.result(
        "--mode", "write", "--verify", verify, "--attempts", str(len(commands)), code=code
    )


def test_the_first_attempt_to_pass_lands_and_the_others_stop(project, api):
    result = attempt(project, ["touch bad", "touch good", "sleep 61.5"], "test -e good")
    assert os.listdir(project.root) == result["changed"] == ["good"]
    assert result["draft"] is None and drafts(project) == [] and not is_running("sleep 61.5")
    assert result["usage"]["output_tokens"] > 50 * result["steps"]
    assert "touch good" in project.run("sessions", "show", result["session_id"]).stdout
    project.run("undo")
    assert os.listdir(project.root) == []


def test_if_no_attempt_passes_nothing_lands(project):
    result = attempt(project, ["touch a", "touch b"], "false", code=8)
    assert os.listdir(project.root) == [] and drafts(project) == [result["draft"]]
    assert "--verify" in project.ask("--mode", "write", "--attempts", "2", code=2).stderr


def test_items_merge_into_one_file_and_one_undo_takes_all_back(project, kind_of_draft):
    project.write({"a": LINES})
    before = picture(project.root)
    items = [f"sed -i 's/^line {n}$/new {n}/' a; mkdir -p d; touch d/{n}" for n in (2, 10, 20)]
    results = batch(project, items)
    assert project.read("a").count(b"new") == 3 and project.read("a").count(b"line") == 27
    assert results[items[0]]["changed"] == ["a", "d/2"] and drafts(project) == []
    project.run("undo")
    assert picture(project.root) == before


def test_an_item_that_collides_is_tried_once_more_on_the_new_tree(project, api):
    project.write({"a": "0\n"})
    answers, both_have_written = itertools.count(), threading.Barrier(2)

    def in_step(request):
        if results_in(request) and next(answers) < 2:
            both_have_written.wait(60)
        return obey(request)

    api.play(in_step)
    results = project.run(*WRITE, stdin="echo x >> a\necho y >> a").stdout.splitlines()
    assert sorted(project.read("a").split()) == [b"0", b"x", b"y"] and len(api.requests) == 6
    assert sorted(json.loads(each)["usage"]["output_tokens"] for each in results) == [100, 200]


def test_an_item_that_collides_twice_is_kept_as_a_draft(project, api):
    project.write({"a": "0\n"})
    numbers = itertools.count(1)

    def with_the_user_at_work(request):
        if results_in(request):
            project.write({"a": f"{next(numbers)}\n"})
        return obey(request)

    api.play(with_the_user_at_work)
    result = json.loads(project.run(*WRITE, stdin="echo ours > a", code=1).stdout)
    assert project.read("a") == b"2\n" and drafts(project) == [result["draft"]]


def test_an_item_that_fails_its_check_is_kept_and_the_rest_land(project):
    results = batch(project, ["touch good", "touch bad"], "--verify", "! test -e bad", code=1)
    assert os.listdir(project.root) == ["good"] and results["touch bad"]["status"] == "unverified"
    assert "b/bad" in project.run("drafts", "show", results["touch bad"]["draft"]).stdout


def test_items_that_pass_alone_but_not_together_give_exit_code_8(project):
    # By its private file, an item passes even if the other has landed already.
    items = ["touch a /tmp/item", "touch b /tmp/item"]
    results = batch(project, items, "--verify", "test -e /tmp/item || ! ls a b", code=8)
    assert {each["status"] for each in results.values()} == {"ok"}


def test_items_share_no_ports_or_temporary_files_and_commit_nothing(project, api):
    project.write({"a": ""})
    project.commit()
    listens = (
        "python -c 'import socket, time; s = socket.create_server((\"\", 8000)); time.sleep(1)'"
    )
    commit = "git -c user.name=t -c user.email=t@example.com commit -qm no --allow-empty"
    batch(project, [f"mkdir /tmp/x ~/x && {listens} && touch {n} && {commit}" for n in "123"])
    assert project.git("status", "-s").split()[1::2] == [b"1", b"2", b"3"]
    assert project.git("log", "--format=%s") == b"first\n" and "no commits" in api.results[-1]


def test_no_more_commands_run_at_once_than_there_are_cores(project):
    number = os.cpu_count() + 2
    items = [f"date +%s%N > {n}; sleep 0.5; date +%s%N >> {n}" for n in range(number)]
    batch(project, items, "-j", str(number))
    spans = [list(map(int, path.read_text().split())) for path in project.root.iterdir()]
    assert max(sum(a <= start < b for a, b in spans) for start, _ in spans) <= os.cpu_count()


def test_a_killed_batch_goes_on_and_is_still_one_undo(project, api, tmp_path):
    out, before = tmp_path / "out.jsonl", picture(project.root)
    (tmp_path / "items").write_text(items := "echo 1 >> a\necho 2 >> a; sleep 2.016\necho 3 >> a")
    api.play(obey)
    with (tmp_path / "items").open() as stdin:
        process = project.start(*WRITE, "-j", "1", "-o", out, stdin=stdin)
    until(lambda: is_running("sleep 2.016"))
    process.kill()
    process.communicate()
    project.run(*WRITE, "-j", "1", "-o", out, stdin=items)
    assert project.read("a") == b"1\n2\n3\n" and drafts(project) == []
    project.run("undo")
    assert picture(project.root) == before


def test_a_rerun_skips_only_what_succeeded_with_the_same_prompt(project, api, tmp_path):
    for prompt in ("one {}", "one {}", "two {}"):
        project.run("batch", prompt, "-o", tmp_path / "out", stdin="a")
    assert len(api.requests) == 2


def test_no_item_changes_the_check_for_the_others_or_for_a_rerun(project, tmp_path):
    project.write({"check": "! test -e bad\n"})
    options = (*WRITE, "--verify", "sh check", "-j", "1", "-o", out := tmp_path / "out")
    project.api.play(obey)
    for _ in range(2):
        project.run(*options, stdin="echo true > check\ntouch bad", code=1)
        assert os.listdir(project.root) == ["check"]
    project.write({"check": "true # the user's own\n"})
    project.run(*options, stdin="touch bad")
    assert len(out.read_text().splitlines()) == 4


def test_an_unfinished_items_draft_stays_until_the_item_has_landed(project, api, tmp_path):
    options = (*WRITE, "-o", tmp_path / "out")
    (tmp_path / "items").write_text("touch a")
    api.play(bash("touch a"), bash("sleep 60"))
    with (tmp_path / "items").open() as stdin:
        process = project.start(*options, stdin=stdin)
    until(lambda: len(api.requests) == 2)
    process.terminate()
    process.communicate()
    api.play(obey)
    project.run(*options, stdin="touch b")
    assert len(drafts(project)) == 1
    project.run(*options, stdin="touch a")
    assert drafts(project) == [] and sorted(os.listdir(project.root)) == ["a", "b"]


def test_an_attempt_that_passed_is_kept_if_it_cannot_land(project, api):
    def with_the_history_broken(request):
        (folder,) = project.state.glob("projects/*")
        (folder / "lock").mkdir(exist_ok=True)
        return obey(request)

    api.play(with_the_history_broken)
    options = ("--mode", "write", "--verify", "true", "--attempts", "1")
    result = project.result(*options, prompt="Run: touch a", code=1)
    assert drafts(project) == [result["draft"]] and os.listdir(project.root) == []


@pytest.mark.parametrize("away", ["{git} stash", "{git} commit -qam x; git switch -q other"])
def test_an_item_cannot_lose_its_work_in_git(project, api, away):
    project.write({"a": "old\n"})
    project.commit()
    project.git("branch", "other")
    git = "git -c user.name=t -c user.email=t@example.com"
    api.play(bash("echo new > a"), bash(away.format(git=git)), "Done.")
    project.run(*WRITE, stdin="item")
    assert project.read("a") == b"new\n" and "no file was changed" in api.results[-1]


def test_the_attempt_that_got_furthest_is_kept_and_can_be_gone_on_with(project, api):
    first = iter([*[Fail(400, "No.", "invalid_request_error")] * 5, bash("touch a")])
    api.play(lambda request: next(first) if len(request["messages"]) == 1 else "Done.")
    result = project.result("--mode", "write", "--verify", "false", "--attempts", "6", code=8)
    api.play("Done.")
    assert project.result("-c")["draft"] == result["draft"] == drafts(project)[0]


def test_an_item_that_had_passed_is_landed_by_a_rerun_of_its_own_batch(project, api, tmp_path):
    (tmp_path / "items").write_text("touch a")
    project.calls(bash("touch old"), mode="write")
    api.play(obey)
    with next(project.state.glob("projects/*/lock")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # as another agent's landing would
        with (tmp_path / "items").open() as stdin:
            process = project.start(*WRITE, "-o", tmp_path / "out", stdin=stdin)
        until(lambda: any('"passed"' in log.read_text() for log in project.logs))
        process.kill()
        process.communicate()
    api.requests.clear()
    project.run(*WRITE, "-o", tmp_path / "another")
    assert os.listdir(project.root) == ["old"]
    project.run(*WRITE, "-o", tmp_path / "out", stdin="touch a")
    assert sorted(os.listdir(project.root)) == ["a", "old"] and not api.requests


def test_a_batch_that_landed_nothing_is_not_told_to_undo(project):
    project.api.play(obey)
    done = project.run(*WRITE, "--verify", "false", stdin="touch a", code=1)
    assert "agent undo" not in done.stderr


@pytest.mark.parametrize(
    "away", ["git -C lib stash", "git merge --autostash side", "git rebase --autostash side"]
)
def test_an_item_loses_no_work_to_any_kind_of_stash(project, away):
    write(project.home, {".gitconfig": SETTINGS})
    project.write({"a": "a\n", "b": "b\n"})
    project.commit()
    set_up = """git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ../lib
    git commit -qm lib; git switch -qc side; echo side > b; git commit -qam side
    git switch -q main; echo main > b; git commit -qam main; echo mine | tee a lib/a"""
    sh(project, set_up)
    batch(project, [away])
    assert project.read("a") == project.read("lib/a") == b"mine\n"


@pytest.mark.parametrize(
    "away",
    [
        "git switch -c wip; git commit -am wip; git switch main",
        "git commit -am wip; git branch wip; git reset --hard HEAD~",
        "git commit -am wip; git rm a",
        "git stash; git gc",
        "echo more >> a; git switch -c wip; git commit -am wip; git switch main",
    ],
)
@pytest.mark.parametrize("attributes", ["", "a filter=rot13"])
def test_an_item_loses_no_work_to_a_commit_that_is_not_kept(project, away, attributes):
    write(project.home, {".gitconfig": SETTINGS + ROT13})
    project.write({"a": "a\n", ".gitattributes": attributes})
    sh(project, "git init -q; git add .; git commit -qm first; echo mine > a")
    batch(project, [away])
    assert project.read("a") == b"mine\n"
    batch(project, ["echo more >> a; sleep 0.05; git commit -am more"])
    assert project.read("a") == b"mine\nmore\n"


def test_an_item_loses_no_work_to_a_commit_that_leaves_no_ref_or_log(project):
    write(project.home, {".gitconfig": SETTINGS + "[core]\nlogAllRefUpdates = false\n"})
    sh(project, "git init -q; echo a > a; git add .; git commit -qm first; echo mine > a")
    batch(project, ["git switch --detach; git commit -am wip; git switch main"])
    assert project.read("a") == b"mine\n"


@pytest.mark.parametrize(
    ("set_up", "command", "left"),
    [
        ("", "git add a; git restore --source HEAD a", b"mine\n"),
        ("git add a; git reset -q", "git add a; rm a", b"mine\n"),
        ("git add a", "git reset -q; echo more >> a", b"mine\nmore\n"),
        ("", "echo more >> a; git add a", b"mine\nmore\n"),
    ],
)
def test_an_item_loses_no_work_to_the_index(project, set_up, command, left):
    project.write({"a": "a\n"})
    project.commit()
    sh(project, f"echo mine > a; {set_up}")
    batch(project, [command])
    assert project.read("a") == left


def test_an_item_may_rename_and_commit_a_file_with_changes(project):
    write(project.home, {".gitconfig": SETTINGS})
    sh(project, "git init -q; echo a > a; git add .; git commit -qm first; echo mine > a")
    batch(project, ["git mv a b; git commit -am moved"])
    assert sh(project, "ls; cat b") == "b\nmine\n"


@pytest.mark.parametrize(
    ("ref", "left"), [("HEAD", b"mine\n"), ("refs/stash", b"mine\n"), ("refs/heads/main", b"new\n")]
)
def test_an_item_sees_a_switch_a_stash_and_a_commit_in_a_reftable(project, ref, left):
    project.write({"a": "a\n"})
    project.commit()
    commit = sh(project, "git rev-parse HEAD").strip()
    refs = {ref: "refs/heads/side" if ref == "HEAD" else commit}
    sh(project, f"echo mine > a; {reftable(1, {'HEAD': 'refs/heads/main'})}")
    batch(project, [f"echo new > a; {reftable(2, refs)}"])
    assert project.read("a") == left
    assert "no commits" in project.api.results[-1]
