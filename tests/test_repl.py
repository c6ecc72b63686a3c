"""The REPL, on an emulated terminal."""

import signal
import subprocess
import sys
import termios

import pytest
from support.api import Fail, Say, bash, call
from support.project import AGENT, write
from support.terminal import ESC, SHIFT_TAB, held, said


@pytest.mark.usefixtures("installed")
def test_a_conversation_and_leaving_it(project, api, repl):
    api.play("First **answer**.", "Second.")
    screen = repl()
    assert "confirm · opus-5-5 · 0% context" in screen.text
    screen.enter("/usr/lib is huge")
    screen.expect("1 step")
    screen.enter("and?")
    screen.expect("1 step", 2)
    screen.type("\x04")
    assert screen.wait() == 0 and "› /usr/lib is huge\n\nFirst answer.\n" in screen.text
    assert (
        screen.text.endswith(f"agent -r {project.logs[0].stem}")
        and b"\x1b[?1049h" not in screen.raw
    )
    assert termios.tcgetattr(screen.slave) == screen.modes_before
    again = repl("-c")
    assert "Second." in again.text
    again.type("\x12huge")
    again.expect("history search: huge")
    again.expect("› /usr/lib is huge", 2)


def test_several_lines_and_an_editor(project, api, repl):
    write(project.home, {"editor": '#!/bin/sh\necho " edited" >> "$1"'})
    (project.home / "editor").chmod(0o755)
    project.env["EDITOR"] = str(project.home / "editor")
    screen = repl()
    screen.type("one\x1b\rtwo\n漢字\x18\x05")
    screen.expect("edited")
    screen.enter("")
    screen.expect("1 step")
    assert said(api) == "one\ntwo\n漢字 edited"


@pytest.mark.parametrize("markers", [("\x1b[200~", "\x1b[201~"), ("", "")])
def test_a_paste_is_one_editable_message(api, repl, markers):
    lines = ["y", "/exit", *(f"\tline {n}" for n in range(300))]
    screen = repl()
    screen.type(markers[0] + "\r".join(lines) + "\r" + markers[1])
    screen.expect("line 299")
    screen.pump(0.5)
    assert not api.requests
    screen.enter("end")
    screen.expect("1 step")
    assert said(api) == "\n".join([*lines, "end"])


def test_completion(project, api, repl):
    project.write({"src/deep/parser.py": "PARSED", ".env": "x"})
    screen = repl()
    screen.type("see @dpars")
    screen.expect("src/deep/parser.py")
    screen.type("\t")
    screen.expect("@src/deep/parser.py")
    screen.enter("")
    screen.enter("now")
    screen.expect("1 step")
    assert said(api) == "see @src/deep/parser.py now" and "PARSED" in api.last
    screen.type("/rwd")
    screen.expect("/rewind")


def test_enter_steers_and_tab_queues(api, repl):
    gate, reply = held(call("list_files"))
    api.play(reply, "One.", "Two.")
    screen = repl()
    screen.enter("start")
    screen.until(lambda: api.requests)
    screen.type("later\t")
    screen.expect("queued: later")
    screen.enter("sooner")
    screen.expect("next step: sooner")
    gate.set()
    screen.expect("Two.")
    assert [each["messages"][-1]["content"][-1]["text"] for each in api.requests] == [
        "start",
        "sooner",
        "later",
    ]


@pytest.mark.parametrize("key", [ESC, "\x03"])
def test_stopping_keeps_the_work_and_gives_unsent_text_back(api, repl, key):
    api.play(call("list_files"), bash("sleep 60"), "Fine.")
    screen = repl()
    screen.enter("start")
    screen.expect("sleep 60")
    screen.enter("unsent")
    screen.expect("next step: unsent")
    screen.type(key)
    screen.expect("Stopped.")
    screen.expect("› unsent")
    screen.enter("")
    screen.expect("Fine.")
    assert (
        api.results[0] == "No files." and "Interrupted" in api.results[1] and said(api) == "unsent"
    )


def test_undo_redo_and_rewind(project, api, repl):
    api.play(bash("echo 1 > f"), "Made.", bash("echo 2 > f"), "Changed.", "Other.")
    screen = repl()
    screen.type(SHIFT_TAB)
    screen.expect("write · opus")
    for typed, shown in [
        ("make", "Made."),
        ("change", "Changed."),
        ("/diff last", "-1\n+2"),
        ("/undo", "Undid"),
        ("/redo", "Redid"),
        ("/rewind", "Go back to before:"),
    ]:
        screen.enter(typed)
        screen.expect(shown)
    screen.enter("")
    screen.expect("Take back:")
    screen.enter("")
    screen.expect("Went back 1 turn")
    assert project.read("f") == b"1\n"
    screen.enter(" differently")
    screen.expect("Other.")
    assert said(api) == "change differently" and "echo 2" not in api.last and "echo 1" in api.last


def test_the_other_commands(project, api, repl):
    project.ask(prompt="an older session")
    screen = repl(rows=50)
    steps = [
        ("/help", "Ctrl-X Ctrl-E"),
        ("/model haiku", "is claude-haiku-5-5"),
        ("/effort low", "effort is low"),
        ("/mode read", "mode is read"),
        ("/mode nope", "nope is not one of"),
        ("/hlep", "Did you mean /help?"),
        ("hello", "1 step"),
        ("/context", "tool results"),
        ("/cost", "over 1 step"),
        ("/copy", "last answer"),
        ("/export out.html", "Saved"),
        ("/export out.html", "File exists"),
        ("/compact", "Compacted"),
        ("/new", "new session."),
        ("/resume", "Resume:"),
        ("older", "› an older session"),
    ]
    for typed, shown in steps:
        screen.enter(typed)
        screen.expect(shown)
    assert (api.requests[1]["model"], api.requests[1]["output_config"]) == (
        "claude-haiku-5-5",
        {"effort": "low"},
    )
    assert b"hello" in project.read("out.html") and b"\x1b]52;c;RG9uZS4=" in screen.raw
    screen.enter("!echo $((6 * 7))")
    screen.answer("Send this output", "y")
    screen.until(lambda: "Send this output" not in screen.text)
    screen.enter("so?")
    screen.until(lambda: "so?" in api.last)
    assert "an older session" in api.last and "\\n42" in api.last
    screen.enter("/exit")
    assert screen.wait() == 0


def test_failures_and_limits_do_not_end_it(api, repl):
    api.play(Fail(400, "Broken"), call("list_files"), call("list_files"), "Fine.")
    screen = repl("--max-turns", "1", columns=44)
    screen.enter("one")
    screen.expect("Broken")
    screen.resize(40, 24)
    screen.enter("two")
    screen.answer("Go on?", "y")
    screen.expect("list_files", 2)
    screen.answer("Go on?", "n")
    screen.expect("Stopped after 2 steps")
    screen.enter("three")
    screen.expect("Fine.")


@pytest.mark.usefixtures("installed")
def test_the_terminal_is_restored_after_a_signal(api, repl):
    api.play(Say("x", breaks="stall"))
    screen = repl("chat", "go")
    screen.until(lambda: api.requests)
    screen.process.send_signal(signal.SIGTERM)
    assert screen.wait() == 143 and termios.tcgetattr(screen.slave) == screen.modes_before


def test_suspending_and_coming_back(terminal):
    screen = terminal("--norc", program="bash")
    screen.enter(AGENT)
    screen.expect("% context")
    screen.type("draft\x1a")
    screen.expect("Stopped")
    screen.enter("fg")
    screen.until(lambda: screen.text.endswith("$0.00"))
    screen.enter(" more")
    screen.expect("› draft more\n\nDone.")


def test_vi_keys(project, api, repl):
    project.env["AGENT_VI"] = "1"
    screen = repl()
    screen.type("wrong right" + ESC)
    screen.pump(1.2)
    screen.enter("0dw")
    screen.expect("1 step")
    assert said(api) == "right"


def test_a_dumb_terminal(project, api, terminal):
    api.play(call("write_file", path="f", content="x"), "Done.")
    screen = terminal(term="dumb")
    screen.expect(">")
    screen.enter("go")
    screen.answer("Apply this change?", "y\r")
    screen.expect("2 steps")
    screen.enter("/exit")
    assert screen.wait() == 0 and project.read("f") == b"x" and b"\x1b" not in screen.raw


def test_it_offers_to_trust_the_project(project, terminal):
    project.write({".agent/config.toml": 'model = "haiku"'})
    screen = terminal()
    screen.answer("Trust them?", "y\r")
    screen.expect("haiku-5-5")


def test_only_a_command_alone_on_a_line_is_a_command(project, api, repl):
    screen = repl()
    screen.enter("!important is ignored\ntouch pasted".replace("\n", "\x1b\r"))
    screen.expect("1 step")
    screen.enter(" /health returns 500")
    screen.expect("1 step", 2)
    screen.enter("!echo $((6 * 7))")
    screen.expect("Send this output")
    screen.enter("what is this?")
    screen.expect("1 step", 3)
    screen.enter("/new users endpoint")
    screen.expect("takes no argument")
    assert "\\n42" in api.last and not (project.root / "pasted").exists()


@pytest.mark.parametrize(
    ("term", "begin", "end"),
    [("xterm-256color", b"\x1b[>4;1m", b"\x1b[>4m"), ("xterm-kitty", b"\x1b[>1u", b"\x1b[<u")],
    ids=["xterm", "kitty"],
)
def test_shift_enter_and_the_other_keys_of_its_protocols(api, repl, term, begin, end):
    screen = repl(term=term)
    screen.type("gone\x1b[99;5ua\x1b[27;2;13~b\x1b[13;2uc\x1b[13;130ud\x1b[27;5;13~")
    screen.type("f\x1b[97;5ue\x1b[27;2;32~\x1b[27;5;49~\x1b[57399u\x1b[9;2u")
    screen.expect("write · ")
    screen.enter("")
    screen.expect("1 step")
    assert said(api) == "a\nb\nc\nd\ne f" and len(api.requests) == 1
    screen.type("\x1b[100;5u")
    assert screen.wait() == 0 and screen.raw.count(begin) == screen.raw.count(end) > 0


def test_it_takes_keys_before_the_sandbox_has_loaded():
    code = "import sys, agentcli.cli.chat, agentcli.ui.repl.repl; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"agentcli.sandbox.sandbox" not in loaded and b"agentcli.tools.edit" not in loaded
