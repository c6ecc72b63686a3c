"""`agent batch --queue`."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest
from support.api import Fail, bash, obey
from support.project import is_running, until


@pytest.fixture
def queue(project, api, tmp_path):
    out, items = tmp_path / "out.jsonl", tmp_path / "items"
    api.play(obey)

    class Queue:
        arguments = ("batch", "Run: {}", "--queue", "-o", out)

        def run(self, lines, *options, code=0):
            project.run(*self.arguments, *options, stdin="\n".join(lines), code=code)
            return {each["item"]: each for each in map(json.loads, out.read_text().splitlines())}

        def kill_in_round(self, number, lines, *options):
            items.write_text("\n".join(lines))

            def holding(request):
                api.batches.are_held = len(api.batches.made) == number - 1
                return obey(request)

            api.play(holding)
            with items.open() as stdin:
                process = project.start(*self.arguments, *options, stdin=stdin)
            until(lambda: len(api.batches.made) == number)
            process.kill()
            process.communicate()
            api.play(obey)

        def interrupt(self, lines):
            """Presses Ctrl-C while it waits for its first batch, and gives its stderr."""
            items.write_text("\n".join(lines))
            with items.open() as stdin:
                process = project.start(*self.arguments, stdin=stdin)
            until(lambda: api.batches.looks)
            process.send_signal(signal.SIGINT)
            return process.communicate()[1].decode()

    return Queue()


def test_steps_go_in_rounds_at_half_the_price(project, api, queue):
    direct = json.loads(project.run("batch", "Run: {}", stdin="echo a").stdout)
    results = queue.run(["echo a", "echo b", "echo a"])
    assert api.batches.sizes == [2, 2] and results["echo a"]["steps"] == 2
    assert 0.4 < results["echo a"]["cost_usd"] / direct["cost_usd"] <= 0.5
    assert not list(project.state.glob("projects/**/queues/*"))


def test_a_killed_run_pays_for_nothing_twice(project, api, queue):
    items = ["echo 1 >> a", "echo 2 >> b"]
    options = ("--mode", "write", "--verify", "true")
    queue.kill_in_round(2, items, *options)
    assert os.listdir(project.root) == []
    api.batches.are_held = False
    assert {each["status"] for each in queue.run(items, *options).values()} == {"ok"}
    assert api.batches.sizes == [2, 2] and project.read("a") + project.read("b") == b"1\n2\n"
    project.run("undo")
    assert os.listdir(project.root) == []


def test_a_batch_that_arrived_despite_an_error_is_not_sent_again(api, queue):
    api.batches.loses_next_answer = True
    assert queue.run(["true"])["true"]["status"] == "ok" and api.batches.sizes == [1, 1]


def test_what_errored_or_expired_is_sent_again_unless_it_is_invalid(api, queue):
    api.batches.fates = ["expired"]
    api.play(
        Fail(529, "Overloaded", "overloaded_error"),
        "Fine.",
        Fail(400, "No.", "invalid_request_error"),
    )
    results = queue.run(["a", "b"], code=1)
    assert api.batches.sizes == [2, 2] and results["a"]["answer"] == "Fine."
    assert results["b"]["status"] == "api"


def test_the_budget_is_kept_before_submitting(api, queue):
    api.play("Done.")
    items = list(map(str, range(40)))
    results = queue.run(items, "--max-budget-usd", "0.02", code=1)
    assert sum(each["cost_usd"] or 0 for each in results.values()) < 0.025
    assert {each["status"] for each in results.values()} == {"ok", "limit"}
    assert {each["status"] for each in queue.run(items).values()} == {"ok"}
    assert sum(api.batches.sizes) == 40


def test_a_queued_batch_can_be_cancelled(project, api, queue):
    queue.kill_in_round(1, ["true"])
    assert "Cancelled 1 batch" in project.run(*queue.arguments, "--cancel").stderr
    assert api.batches.cancelled == {"msgbatch_0"}
    api.batches.are_held = False
    assert queue.run(["true"])["true"]["status"] == "ok" and api.batches.sizes == [1, 1, 1]


def test_a_batch_that_has_vanished_can_be_given_up(project, api, queue):
    api.batches.are_held = True
    assert "--cancel" in queue.interrupt(["true"])
    api.batches.deleted, api.batches.are_held = {"msgbatch_0"}, False
    assert "--cancel" in project.run(*queue.arguments, stdin="true", code=None).stderr
    project.run(*queue.arguments, "--cancel")
    assert queue.run(["true"])["true"]["status"] == "ok"


def test_a_root_that_is_moved_with_its_results_pays_for_nothing_twice(project, api, queue):
    queue.arguments = ("batch", "Run: {}", "--queue", "-o", "out.jsonl")
    api.batches.are_held = True
    queue.interrupt(["true"])
    project.root, api.batches.are_held = project.root.rename(project.root.with_name("b")), False
    project.run(*queue.arguments, stdin="true")
    assert api.batches.sizes == [1, 1]


def test_it_needs_a_file_and_a_provider_with_batches(project, chat, queue):
    assert "-o FILE" in project.run("batch", "{}", "--queue", stdin="a", code=2).stderr
    assert "Batches API" in project.run(*queue.arguments, stdin="a", code=2).stderr


def test_a_kept_draft_is_listed_by_its_prompt_and_one_of_caches_alone_is_not_kept(project, queue):
    items = ["touch a", "mkdir __pycache__; touch __pycache__/a"]
    queue.run(items, "--mode", "write", "--verify", "false", code=1)
    listed = json.loads(project.run("drafts", "list", "--json").stdout)
    assert [each["title"] for each in listed] == ["Run: touch a"]


def test_nothing_is_kept_of_an_item_whose_result_was_written(project, api, queue, tmp_path):
    queue.run(map(str, range(20)), "--max-budget-usd", "0.005", code=1)
    out = tmp_path / "out.jsonl"
    out.write_text(out.read_text().replace('"status": "limit"', '"status": "ok"'))
    queue.run([])
    assert not list(project.state.glob("projects/**/queues/*"))


def test_a_kill_in_mid_step_has_no_command_take_effect_twice(project, api, queue, tmp_path):
    hold = f"sleep 61.{os.getpid()}"
    project.write({"wait": ""})
    api.play(bash("echo 1 >> a"), [bash("echo 2 >> a"), bash(f"! test -e wait || {hold}")], "Done.")
    (tmp_path / "items").write_text("item")
    with (tmp_path / "items").open() as stdin:
        process = project.start(*queue.arguments, "--mode", "write", stdin=stdin)
    until(lambda: is_running(hold))
    process.kill()
    process.communicate()
    (project.root / "wait").unlink()
    queue.run(["item"], "--mode", "write")
    assert project.read("a") == b"1\n2\n"


def test_an_item_whose_draft_was_removed_starts_afresh(project, api, queue):
    queue.kill_in_round(2, ["touch a"], "--mode", "write")
    (draft,) = json.loads(project.run("drafts", "list", "--json").stdout)
    project.run("drafts", "rm", draft["id"])
    api.batches.are_held = False
    assert queue.run(["touch a"], "--mode", "write")["touch a"]["changed"] == ["a"]


def test_a_request_is_not_sent_again_for_ever(api, queue):
    api.batches.fates = ["expired"] * 15
    assert queue.run(["true"], code=1)["true"]["status"] == "api" and api.batches.fates


def test_the_ledger_of_a_newer_release_is_left_alone(project, queue):
    queue.kill_in_round(1, ["true"])
    (ledger,) = project.state.glob("projects/*/queues/*.sqlite")
    with closing(sqlite3.connect(ledger)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "newer release" in project.run(*queue.arguments, "--cancel", code=2).stderr
