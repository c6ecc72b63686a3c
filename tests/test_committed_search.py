"""The search of git's history: who waits for it, what is saved of it, and where it ends."""

import shutil
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest
from support.api import bash
from support.git_history import commit, learned, long_history

from agentcli.workspace import Workspace, access, committed, repository_history
from agentcli.workspace.git import versions
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.secret_versions import SecretVersions


def test_a_long_history_is_searched_to_its_end_and_no_value_is_stored(project, api):
    long_history(project, 2500)
    for _ in range(2):
        assert project.calls(bash("git archive main~2501 | tar -xO")) == ["DB_HOST=[secret]"]
    (saved,) = project.state.glob("projects/*/searched/*")
    assert b"canary" not in saved.read_bytes()
    saved.write_bytes(b"damaged")
    assert project.calls(bash("git archive main~2501 | tar -xO")) == ["DB_HOST=[secret]"]


def test_one_wrong_letter_in_the_saved_search_hides_no_secret_from_it(in_process):
    long_history(in_process, 300)
    learned(in_process)
    (saved,) = in_process.state.glob("projects/*/searched/*")
    whole = saved.read_bytes()
    assert b"a/b/.env" in whole
    saved.write_bytes(whole.replace(b"a/b/.env", b"a/b/.enw"))
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


@pytest.mark.parametrize(
    "command",
    [
        "git log -U0 | grep DB_",
        "git show -9000 | grep DB_",
        "echo main~2501 | xargs 'git' show | grep DB_",
        "grep DB_ <(git diff main~2501 main)",
    ],
)
def test_any_call_of_git_waits_for_a_long_search(project, api, command):
    long_history(project, 2500)
    (result,) = project.calls(bash(command))
    assert "[secret]" in result and "canary" not in api.sent


@pytest.mark.parametrize(
    "command", ["sh old", "ls && ./old | cat", "echo $(./old)", "cat <(./old)"]
)
def test_so_does_a_script_which_may_call_it(project, api, command):
    long_history(project, 4000)
    project.write({"old": "git archive main~4001 | tar -xO"})
    (project.root / "old").chmod(0o755)
    (result,) = project.calls(bash(command))
    assert "[secret]" in result and "canary" not in api.sent


def still_searching(project, monkeypatch):
    """After a command that did not wait. The search goes on only once it is waited for."""
    is_awaited, wait, in_background = threading.Event(), committed.wait, committed.in_background

    def held_back(work, stopped):
        return in_background(lambda: is_awaited.wait(60) and work(), stopped)

    monkeypatch.setattr(committed, "in_background", held_back)
    monkeypatch.setattr(committed, "wait", lambda *given: is_awaited.set() or wait(*given))
    long_history(project, 300)
    workspace = Workspace(project.root)
    workspace.survey()
    workspace.committed.catch_up("cd src && ls -l 2>&1 | head")
    assert not is_awaited.is_set()
    return workspace


def test_time_before_the_first_call_of_git_does_not_use_up_its_wait(in_process, monkeypatch):
    workspace = still_searching(in_process, monkeypatch)
    later = SimpleNamespace(monotonic=lambda: time.monotonic() + 60, thread_time=time.thread_time)
    monkeypatch.setattr(committed, "time", later)
    workspace.committed.catch_up("git archive")
    assert workspace.mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


def test_a_repository_that_came_during_the_search_is_waited_for_too(in_process, monkeypatch):
    workspace = still_searching(in_process, monkeypatch)
    in_process.write({"new/.env": "DB_USER=canary.other\n"})
    commit_it = "-c user.name=a -c user.email=a@b commit -qm x"
    for arguments in ("init -q", "add -f .env", commit_it, "rm -q .env"):
        in_process.git("-C", "new", *arguments.split())
    workspace.survey()
    workspace.committed.catch_up("git archive")
    assert workspace.mask("DB_USER=canary.other") == "DB_USER=[secret]"


def test_many_short_histories_are_not_searched_again_in_each_run(in_process, monkeypatch):
    long_history(in_process, 50)
    for number in range(9):
        shutil.copytree(in_process.root / ".git", in_process.root / f"{number}/.git")
    learned(in_process)
    searched = []
    monkeypatch.setattr(ObjectReader, "commit", lambda _, commit_id: searched.append(commit_id))
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"
    assert set(searched) <= {bytes(20)}  # a reflog begins with an id of no commit


@pytest.mark.parametrize(("seconds_each", "run_ends_after"), [(0.02, None), (1, 10)])
def test_nor_are_a_few_commits_that_take_long_as_in_a_huge_folder(
    in_process, monkeypatch, seconds_each, run_ends_after
):
    long_history(in_process, 10)
    newest = bytes.fromhex(in_process.git("rev-parse", "main").decode())
    searched, read_commit = [], ObjectReader.commit

    def commit(reader, commit_id):
        searched.append(commit_id)
        if len(searched) == run_ends_after:
            raise SystemExit
        return read_commit(reader, commit_id)

    clock = SimpleNamespace(monotonic=lambda: len(searched) * seconds_each, thread_time=lambda: 0)
    monkeypatch.setattr(ObjectReader, "commit", commit)
    for module in (committed, repository_history):
        monkeypatch.setattr(module, "time", clock)
    with suppress(SystemExit):
        learned(in_process)
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"
    assert searched.count(newest) == 1


def test_the_search_ends_at_its_limit_even_within_a_round(in_process, monkeypatch):
    monkeypatch.setattr(versions, "MOST_COMMITS", 10)
    long_history(in_process, 20)
    in_process.git("repack", "-qad")  # loose commits are all searched
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=canary.corp"


def test_a_file_from_beyond_the_limit_is_found_if_a_newer_commit_still_held_it(
    in_process, monkeypatch
):
    monkeypatch.setattr(versions, "MOST_COMMITS", 5)
    in_process.write({".env": "DB_HOST=canary.corp\n"})
    in_process.commit()
    for number in range(8):
        commit(in_process, {"own": str(number)})
    in_process.git("rm", "-q", ".env")
    commit(in_process)
    in_process.git("repack", "-qad")
    shutil.rmtree(in_process.root / ".git/logs")
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


@pytest.mark.parametrize("commits", [6, 7, 20])
def test_commits_that_come_later_are_searched_however_near_the_limit(
    in_process, monkeypatch, commits
):
    monkeypatch.setattr(versions, "MOST_COMMITS", 10)
    monkeypatch.setattr(repository_history, "_STEPS_WORTH_SAVING", 0)
    long_history(in_process, commits)
    learned(in_process)
    commit(in_process, {".env": "DB_USER=canary.later\n"})
    for number in range(3):
        commit(in_process, {".env": f"PORT={number}\n"})
    in_process.git("repack", "-qad")
    shutil.rmtree(in_process.root / ".git/logs")  # as after a pull, only the newest has a name
    assert learned(in_process).mask("DB_USER=canary.later") == "DB_USER=[secret]"


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given[1:]) or original(*given))
    return calls


@pytest.mark.parametrize("folder", ["node_modules/p", "beyond/the/room/for/file/tools"])
def test_a_list_that_only_commands_come_across_does_not_restart_the_search(
    in_process, monkeypatch, folder
):
    for module in (access, committed) if folder.startswith("beyond") else ():
        monkeypatch.setattr(module, "MOST_ENTRIES_FOR_FILE_TOOLS", 15)
    long_history(in_process, 300, "DB_PASSWORD=canary-Tr0ub\n")
    in_process.write({f"{folder}/.agentignore": "x"})
    searched = count_calls(monkeypatch, ObjectReader, "files_changed_by")
    for _ in range(2):
        searched.clear()
        workspace = learned(in_process)
        workspace.access.survey(whole=True)
        workspace.committed.catch_up("make")
    assert not searched and workspace.mask("canary-Tr0ub") == "[secret]"


def test_what_a_sparse_checkout_leaves_out_is_judged_in_one_run_only(in_process, monkeypatch):
    in_process.write({"own/a": "", **{f"far/{n}": "" for n in range(300)}})
    in_process.commit()
    for host in ("canary.first", "canary.second"):
        in_process.git("sparse-checkout", "disable")
        in_process.write({"far/.env": f"DB_HOST={host}\n"})
        in_process.git("add", "far/.env")
        in_process.git("sparse-checkout", "set", "own")
        assert not (in_process.root / "far").exists()
        judged = count_calls(monkeypatch, SecretVersions, "may_be_secret")
        assert learned(in_process).mask(f"DB_HOST={host}") == "DB_HOST=[secret]"
    assert len(judged) < 10
