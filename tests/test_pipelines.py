"""Stdin, attachments, output formats, exit codes and signals."""

import io
import json
import os
import signal
import subprocess

import pytest
from PIL import Image
from support.api import Fail, Say, bash, call
from support.project import is_running, until

FIELDS = {
    *("type", "status", "exit_code", "answer", "data", "error", "session_id", "model", "steps"),
    *("usage", "cost_usd", "duration_s", "changed", "draft", "denied", "citations"),
}


@pytest.mark.usefixtures("installed")
def test_stdin_is_context_or_else_the_instruction(project, api):
    project.write({"a.txt": "FROM-FILE"})
    project.ask(prompt="Sum up", stdin="see @a.txt")
    assert "see @a.txt" in api.last and "FROM-FILE" not in api.last
    project.run("ask", stdin="Only this\n")
    assert api.requests[-1]["messages"][0]["content"][-1]["text"] == "Only this"
    assert "Nothing to do" in project.run("ask", code=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.usefixtures("installed")
def test_stdin_may_be_in_any_encoding(project, api, encoding):
    project.ask(stdin="Le café est très chaud, déjà prêt.\r\nVoilà".encode(encoding))
    assert "\\nLe café est très chaud, déjà prêt.\\nVoilà" in api.last


@pytest.mark.usefixtures("installed")
def test_slow_stdin_is_waited_for_with_a_notice(project, api):
    process = project.start("ask", "Sum up", stdin=subprocess.PIPE)
    assert b"--no-stdin" in process.stderr.readline()
    assert process.communicate(b"late data")[0] == b"Done.\n" and "late data" in api.last
    assert project.start("ask", "--no-stdin", "Hi", stdin=subprocess.PIPE).wait(30) == 0


@pytest.mark.parametrize(
    ("source", "said"), [(["cat", "/dev/zero"], "binary"), (["yes"], "too large")]
)
@pytest.mark.usefixtures("installed")
def test_endless_or_binary_stdin_is_refused_before_its_end(project, api, source, said):
    with subprocess.Popen(source, stdout=subprocess.PIPE) as producer:
        process = project.start("ask", "Go", stdin=producer.stdout)
        assert said in process.communicate(timeout=30)[1].decode()
    assert process.returncode == 2 and not api.requests


@pytest.mark.usefixtures("installed")
def test_undecodable_arguments_and_names_do_not_break_a_request(project, api):
    (project.root / os.fsdecode(b"x\xff.txt")).write_text("kiwi")
    api.play([call("list_files"), call("search", pattern="kiwi")], "Done.")
    project.run("ask", b"caf\xff", "-s", b"\xfe")
    assert api.results == ["x\ufffd.txt", "x\ufffd.txt:1:kiwi"]


def test_files_are_attached_from_anywhere(project, api):
    Image.new("RGB", (4, 4)).save(image := io.BytesIO(), "png")
    files = {"n.txt": b"NOTES", "i.dat": image.getvalue(), "d.pdf": b"%PDF-1.4\n%%EOF\n"}
    for name, data in files.items():
        (project.home / name).write_bytes(data)
    project.ask(*(word for name in files for word in ("-f", str(project.home / name))))
    assert all(each in api.last for each in ("NOTES", "image/png", "application/pdf"))
    os.mkfifo(project.root / "pipe")
    for bad in ("missing", "pipe", "."):
        assert bad in project.ask("-f", bad, code=2).stderr


def test_mentions_follow_the_rules_of_read_file(project, api):
    project.write({"a.txt": "ALPHA", "b c.txt": "BETA", ".env": "K=canary", "../out.txt": "canary"})
    done = project.ask(prompt='Compare @a.txt, @"b c.txt", @.env and @../out.txt for @nobody')
    assert "ALPHA" in api.last and "BETA" in api.last and "canary" not in api.sent
    assert done.stderr.count("was not attached") == 2 and "@nobody" in api.last


def test_the_json_result(project, api):
    project.write({"a.py": "1\n2\n"})
    usage = {
        "input_tokens": 1000,
        "cache_creation_input_tokens": 2000,
        "cache_read_input_tokens": 3000,
        "output_tokens": 400,
    }
    answer = "See a.py:2, a.py:3 and b.py:1, at 12:30 on http://example.com:80."
    api.play(Say(call("read_file", path="../x"), usage=usage), Say(answer, usage=usage))
    result = project.result()
    assert set(result) == FIELDS and (result["status"], result["steps"]) == ("ok", 2)
    assert result["usage"] == {key: 2 * value for key, value in usage.items()}
    assert result["cost_usd"] == pytest.approx(
        2 * (1000 * 4 + 2000 * 5 + 3000 * 0.2 + 400 * 20) / 1e6
    )
    assert [tuple(each.values()) for each in result["citations"]] == [
        ("a.py", 2, True),
        ("a.py", 3, False),
        ("b.py", 1, False),
    ]
    assert [each["subject"] for each in result["denied"]] == ["../x"]


@pytest.mark.parametrize(
    ("options", "status", "code"),
    [
        ([], "auth", 3),
        (["-r", "nope"], "usage", 2),
        (["--nope"], "usage", 2),
        (["--max-turns", "0"], "usage", 2),
    ],
)
def test_a_failure_is_json_too(project, api, options, status, code):
    api.play(Fail(401))
    result = project.result(*options, code=code)
    assert set(result) == FIELDS and result["error"]
    assert (result["status"], result["exit_code"]) == (status, code)


@pytest.mark.usefixtures("installed")
def test_stream_json_gives_each_event_and_the_result_last(project, api):
    api.play(Fail(529), call("list_files"), "One\u2028two")
    events = [
        json.loads(line)
        for line in project.ask("--output-format", "stream-json").stdout.splitlines()
    ]
    assert [each["type"] for each in events] == [
        *(
            "prompt",
            "step",
            "retry",
            "usage",
            "tool_call",
            "tool_result",
            "step",
            "text",
            "usage",
            "result",
        )
    ]
    assert events[-1]["answer"] == "One\u2028two"


def test_a_refused_change_prints_the_answer_and_names_the_option(project, api):
    api.play(call("write_file", path="x", content="1"), "I could not.")
    done = project.ask(code=7)
    assert done.stdout == "I could not.\n" and "--mode write" in done.stderr
    api.play(bash("true", access="full"), "Nor that.")
    assert len(project.result("--mode", "write", code=7)["denied"]) == 1


def start_with_hangups(project, handling, *arguments):
    """A child inherits an ignored SIGHUP, and the tests may themselves run under nohup."""
    before = signal.signal(signal.SIGHUP, handling)
    try:
        return project.start("ask", "--output-format", "stream-json", *arguments)
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.usefixtures("installed")
def test_a_run_under_nohup_outlives_a_hangup(project, api):
    api.play([bash("echo begun; until [ -e go ]; do sleep 0.05; done; echo ended")], "Done.")
    process = start_with_hangups(project, signal.SIG_IGN, "--mode", "full", "Go")
    until(lambda: b"tool_output" in process.stdout.readline())
    process.send_signal(signal.SIGHUP)
    (project.root / "go").touch()
    process.communicate(timeout=30)
    assert process.returncode == 0 and "ended" in api.results[0]


@pytest.mark.parametrize("mode", ["read", "write", "full"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.usefixtures("installed")
def test_a_signal_ends_the_children_and_leaves_a_truthful_session(project, api, number, mode):
    sleeper = f"sleep 9{number}{len(mode)}.{os.getpid()}"
    api.play(
        [bash(f"echo begun; trap '' TERM; {sleeper} | cat"), bash("true", access=mode)], "Again."
    )
    process = start_with_hangups(project, signal.SIG_DFL, "--mode", mode, "Go")
    until(lambda: b"tool_output" in process.stdout.readline())
    process.send_signal(number)
    last = json.loads(process.communicate(timeout=30)[0].splitlines()[-1])
    assert (
        process.returncode == last["exit_code"] == 128 + number and last["status"] == "interrupted"
    )
    until(lambda: not is_running(sleeper), 5)
    project.forks = True
    project.ask("-c")
    assert "Interrupted while running" in api.results[0] and "begun" in api.results[0]
    assert mode == "read" or "never ran" in api.results[1]


@pytest.mark.usefixtures("installed")
def test_a_closed_stdout_stops_the_request_quietly(project, api):
    api.play(Say("x", breaks="stall"), "Fine.")
    process = project.start("ask", "Go")
    until(lambda: api.requests)
    process.stdout.close()
    assert (process.wait(30), process.stderr.read()) == (141, b"")
    project.ask("-c")


@pytest.mark.usefixtures("installed")
def test_a_full_stdout_is_an_error(project):
    with open("/dev/full", "w") as full:
        process = project.start("ask", "Go", stdout=full)
    assert process.wait(30) == 1 and b"No space left" in process.stderr.read()


@pytest.mark.usefixtures("installed")
def test_the_repl_points_scripts_to_ask(project):
    assert "agent ask" in project.run(code=2).stderr


def test_a_command_after_an_option_is_not_taken_for_a_prompt(project):
    assert "agent undo --help" in project.run("-C", ".", "undo", code=2).stderr
    assert "needs a terminal" in project.run("chat", "undo", code=2).stderr


@pytest.mark.usefixtures("installed")
def test_the_demo_needs_no_key_and_reads_the_real_folder(project, api):
    del project.env["ANTHROPIC_API_KEY"]
    project.write({"m.py": "\ndef unique_name(): pass\n"})
    shown = project.run("demo").stdout
    assert "scripted" in shown and "m.py:2" in shown and "unique_name" in shown and not api.requests


@pytest.mark.parametrize(
    ("closed", "code", "shown"), [("<&-", 0, b"Done.\n"), ("2>&-", 0, b"Done.\n"), (">&-", 1, b"")]
)
def test_a_closed_stream(project, closed, code, shown):
    done = subprocess.run(
        f"agent ask hi {closed}",
        shell=True,
        cwd=project.root,
        env=project.env,
        input=b"",
        capture_output=True,
    )
    assert (done.returncode, done.stdout) == (code, shown) and b"Done.\n" not in project.logs[
        0
    ].read_bytes()


@pytest.mark.parametrize("form", ["json", "stream-json"])
@pytest.mark.usefixtures("installed")
def test_a_signal_is_heard_while_the_reader_stalls(project, api, form):
    api.play(Say("x" * 500_000, piece=100_000))
    process = project.start("ask", "--output-format", form, "Go")
    until(lambda: b"xxx" in process.stdout.read(4096))
    process.terminate()
    assert process.wait(30) == 143


@pytest.mark.usefixtures("installed")
def test_a_batch_reads_names_as_git_prints_them(project, api):
    project.write({"café ü.py": "INSIDE"})
    api.play("Done.")
    line = r'"caf\303\251 \303\274.py"'
    assert (
        json.loads(project.run("batch", "Review @{}", stdin=line.encode()).stdout)["item"] == line
    )
    assert "INSIDE" in api.last


def test_a_batch_sends_no_unknown_command(project, api):
    done = project.run("batch", "/fix-issue {}", stdin=b"1\n2\n", code=2)
    assert "no command /fix-issue" in done.stderr and not api.requests


def test_an_attached_notebook_is_sent_as_its_cells(project, api):
    plot = {"output_type": "display_data", "data": {"image/png": "QUJD" * 1000}}
    cell = {"cell_type": "code", "source": ["plot(sales)"], "outputs": [plot]}
    project.write({"n.ipynb": json.dumps({"cells": [cell]})})
    api.play("Done.")
    project.ask("-f", "n.ipynb")
    assert "plot(sales)" in api.last and "QUJD" not in api.last
