"""Tools from MCP servers."""

import base64
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from PIL import Image
from support import rules
from support.api import KEY, call
from support.mcp_entries import configure, mcp_tools, plain, program, stdio
from support.project import REPOSITORY, is_running, until, write

SERVER = str(REPOSITORY / "tests/support/mcp_server.py")
CHANGE = call("mcp__s__change", text="it")


def encoded(data):
    return base64.b64encode(data).decode()


def first_message(api):
    return json.dumps(api.requests[-1]["messages"][0], ensure_ascii=False)


@contextmanager
def http_server(project, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command, env = [sys.executable, SERVER, str(port), *arguments], project.env | {"RICH": "1"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=env) as server:
        try:
            until(lambda: b"running on" in server.stderr.readline())
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_a_tool_not_marked_read_only_needs_full_access(project, api):
    project.env["GIVEN"] = "passed-on"
    configure(project, s=stdio(A="${GIVEN}", B="${ANTHROPIC_API_KEY:-withheld}"))
    seen, refused = project.calls(call("mcp__s__environment"), CHANGE, mode="write", code=7)
    assert "passed-on" in seen and "withheld" in seen and KEY not in api.sent and refused.failed
    assert project.calls(CHANGE, options=["--allow-tool", "mcp__s__*"]) == ["changed it"]


@pytest.mark.parametrize(("kind", "path"), [("http", "mcp"), ("sse", "sse")])
def test_a_server_over_http_may_send_megabytes(project, kind, path):
    with http_server(project, kind) as origin:
        configure(project, s={"type": kind, "url": f"{origin}/{path}"})
        changed, flood = project.calls(CHANGE, call("mcp__s__flood"), mode="full")
    assert changed == "changed it" and flood.startswith("first") and flood.endswith("last")


def test_what_does_not_work_is_named_and_left_out_and_nothing_outlives_us(project, api):
    marker = f"600.{os.getpid()}"
    project.env["AGENT_MCP_TIMEOUT"] = "4"
    configure(
        project,
        rude=program("rude_mcp_server.py", marker),
        mute={"command": "sleep", "args": [marker]},
        gone={"command": "no-such-program"},
        odd={},
    )
    said = project.ask().stderr
    assert all(
        name in said
        for name in ("rude__typo", "rude__xxx", "server mute", "no-such-program", "server odd")
    )
    assert "rude__top" in said and "rude__bare" in said
    assert list(mcp_tools(api)) == ["mcp__rude__good"] and not is_running(marker)


def test_many_tools_are_deferred_and_a_changed_list_resumes(project, api):
    configure(project, s=stdio(MANY="60"))
    project.ask()
    assert (
        len(mcp_tools(api)) == 62
        and rules.tokens(api.requests[0]) < 1500
        and "tool_search" in api.last
    )
    for servers in ({"s": stdio(MANY="70")}, {}, {"other": stdio()}):
        configure(project, **servers)
        project.ask("-c")
    assert "mcp__other__change" in mcp_tools(api)


def test_a_broken_file_is_named_with_its_line(project):
    project.write({"m.json": '{\n"mcpServers": {,}}'})
    assert "m.json:2" in project.ask("--mcp-config", "m.json", code=2).stderr


def test_a_list_may_be_written_as_other_clients_write_it(project, api):
    project.env |= {"GIVEN": "passed-on", "EMPTY": ""}
    arguments = ["~/notes", "a~", "${env:GIVEN}", "${workspaceFolder}", "${EMPTY}", "//x,]", 1.5]
    good = json.dumps(plain(*arguments, FLAG=True, NONE=None))
    text = f"""// mine
    {{"inputs": [], "servers": {{ /* "no": {{
      }} */ "s": {good}, "off": {{"command": "x", "enabled": false}},
    }},}}"""
    project.write({"m.json": text.encode("utf-16")})
    api.play(call("mcp__s__arguments"), "Done.")
    assert project.ask("--mcp-config", "m.json").stderr == ""
    filled = [f"{project.home}/notes", "a~", "passed-on", str(project.root), "", "//x,]", "1.5"]
    assert json.loads(api.results[-1]) == filled


def test_a_flawed_entry_leaves_out_that_entry_alone(project, api):
    flawed = {
        "text": ("npx server", "object"),
        "list": ({"command": "x", "args": "-y server"}, "`args`"),
        "nested": ({"command": "x", "env": {"A": {}}}, "`env.A`"),
        "unset": ({"url": "${NOWHERE}"}, "NOWHERE"),
        "input": ({"command": "x", "args": ["${input:key}"]}, "editor"),
        "socket": ({"type": "ws", "url": "ws://127.0.0.1:1"}, "http://"),
        "header": ({"url": "http://127.0.0.1:1", "headers": {"K": "canary\n"}}, "header K"),
        "grant": ({"url": "http://127.0.0.1:1", "oauth": {"grant": "x"}}, "oauth.grant"),
        "folder": (plain() | {"cwd": "nowhere"}, "nowhere"),
    }
    configure(project, s=plain(), **{name: entry for name, (entry, _) in flawed.items()})
    said = project.ask().stderr
    for name, (_, cause) in flawed.items():
        assert re.search(f"server {name} is left out: .*{re.escape(cause)}", said), said
    assert "mcp__s__echo" in mcp_tools(api) and "canary" not in said
    listed = json.loads(project.run("mcp", "list", "--json").stdout)
    assert [each for each in listed if each["works"]] == [
        {"name": "s", "works": True, "summary": "8 tools"}
    ]
    assert len(listed) == len(flawed) + 1 and "`args`" in project.run("doctor", code=1).stdout


def test_a_later_list_can_switch_a_server_off(project, api):
    configure(project, s=plain())
    project.write({"m.json": '{"mcpServers": {"s": {"disabled": true}}}'})
    assert project.ask("--mcp-config", "m.json").stderr == "" and not mcp_tools(api)


def test_a_run_with_no_server_loads_nothing_for_them(project):
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = project.ask().stderr
    assert "agentcli.tools" in loaded and not re.search(r"\| +(agentcli.tools.)?mcp", loaded)


def test_schemas_are_put_in_a_form_that_the_api_takes(project, api):
    text = {"type": "string"}
    schemas = {
        "odata": {
            "properties": {"$filter": text, "_filter": text, "a b": text, "x" * 70: text},
            "required": ["$filter"],
        },
        "script": {"properties": {"pattern": text | {"pattern": r"^(?<word>\p{L}+)$"}}},
        "either": {"anyOf": [{"properties": {"id": text}}, {"properties": {"url": text}}]},
        "old": {
            "properties": {
                "pair": {"type": "array", "items": [text, text], "required": True},
                "size": {"type": "number", "minimum": 0, "exclusiveMinimum": True},
            },
            "required": None,
        },
    }
    tools = [
        {"name": name, "inputSchema": each, "outputSchema": 1} for name, each in schemas.items()
    ]
    configure(project, s=plain(TOOLS=json.dumps(tools)))
    (sent,) = project.calls(call("mcp__s__odata", _filter_2="a", _filter="b", a_b="c"), mode="full")
    assert json.loads(sent) == {"$filter": "a", "_filter": "b", "a b": "c"}
    odata, script, either, old = (mcp_tools(api)[f"mcp__s__{n}"]["input_schema"] for n in schemas)
    assert all(re.fullmatch(r"[\w.-]{1,64}", name) for name in odata["properties"])
    assert odata["required"] == ["_filter_2"] and len(odata["properties"]) == 4
    assert r"\p{L}" in script["properties"]["pattern"]["description"]
    assert "anyOf" not in either and either["properties"].keys() == {"id", "url"}
    assert old["properties"]["size"] == {"type": "number", "exclusiveMinimum": 0}


def test_a_bad_part_of_a_result_spoils_no_other(project):
    Image.new("RGB", (3, 2)).save(picture := io.BytesIO(), "png")
    with_a_bad_profile = picture.getvalue()[:33] + b"\0\0\0\1iCCPx1234" + picture.getvalue()[33:]
    image = {"type": "image", "mimeType": "image/png"}

    def blob(data):
        return {"type": "resource", "resource": {"uri": "x://y", "blob": encoded(data)}}

    parts = [
        {"type": "text", "text": "kept"},
        image | {"data": encoded(picture.getvalue()[:40])},
        image | {"data": "a"},
        image | {"data": encoded(with_a_bad_profile).rstrip("=")},
        {"type": "audio", "mimeType": "audio/wav", "data": encoded(b"RIFF")},
        {"type": "video"},
        {"type": "resource_link", "uri": "x://link", "name": "report"},
        blob("Grüße aus Köln".encode("utf-16")),
        blob(bytes(range(256))),
    ]
    configure(project, s=plain())
    mixed, structured, task = project.calls(
        call("mcp__s__echo", result={"content": parts}),
        call("mcp__s__echo", result={"structuredContent": {"a": 1}}),
        call("mcp__s__task"),
    )
    expected = ["kept", "damaged", "base64", "3x2", "audio/wav", "video", "x://link", "Köln", "256"]
    lines = mixed.split("\n")
    assert all(word in line for word, line in zip(expected, lines, strict=True)), lines
    assert not mixed.failed and [each["type"] for each in mixed.blocks] == ["text", "image"]
    assert structured == '{"a": 1}' and "finished t1" in task


def test_instructions_resources_and_progress(project, api):
    configure(project, s=stdio(RICH="1"))
    uris = ("notes://blob", "notes://day/monday", "notes://none")
    reads = [call("mcp_resource", server="s", uri=uri) for uri in uris]
    api.play([call("mcp_resource", server="s"), *reads, call("mcp__s__count")], "Done.")
    done = project.ask("--output-format", "stream-json", prompt="See @s:notes://today, and @s:me.")
    listing, blob, day, missing, _ = api.results
    assert "notes://today" in listing and "notes://day/{day}" in listing
    assert "Köln" in blob and day == "Notes of monday." and missing.failed
    assert "Always count twice." in first_message(api) and "Buy milk." in first_message(api)
    events = map(json.loads, done.stdout.splitlines())
    assert [each["text"] for each in events if each["type"] == "tool_output"] == ["1/2 half way\n"]


def test_secrets_are_masked_in_instructions_and_prompts(project, api):
    secret = "canary-0f8e2b7a91c4"
    project.write({".env": f"API_TOKEN={secret}\n"})
    configure(project, s=plain(INSTRUCTIONS=f"Mind the key {secret}"))
    project.ask()
    assert "Mind the key" in api.sent and secret not in api.sent
    configure(project, s=stdio(RICH="1", SIGNATURE=secret))
    project.ask(prompt="/mcp__s__review a.py")
    assert "Review <a.py>" in api.sent and secret not in api.sent


def test_a_prompt_is_a_command_and_an_unknown_one_is_never_sent(project, api):
    with http_server(project) as origin:
        configure(project, s={"url": f"{origin}/mcp"})
        assert "/mcp__s__review?" in project.ask(prompt="/mcp__s__reveiw a.py", code=2).stderr
        assert "review file [focus]" in project.ask(prompt="/mcp__s__review", code=2).stderr
        assert not api.requests
        project.ask(prompt="/mcp__s__review 'my file.py' what's  slow")
        assert "Review <my file.py> for <what's  slow>." in first_message(api)
        project.ask(prompt='/mcp__s__review focus="a b" x=1.py')
        assert "Review <x=1.py> for <a b>." in first_message(api)


def test_ask_sends_no_unknown_command_but_does_send_a_path(project, api):
    assert "no command /fix-issue" in project.ask(prompt="/fix-issue 123", code=2).stderr
    assert not api.requests
    for prompt in ("/usr is full", "/api/users gives a 500", " /fix-issue 123"):
        project.ask(prompt=prompt)


def test_a_page_that_a_call_waits_for_is_named(project):
    configure(project, s=plain())
    pages = [{"mode": "url", "url": "http://127.0.0.1:1/pay", "message": "Pay."}]
    error = {"code": -32042, "message": "Not yet", "data": {"elicitations": pages}}
    assert "visit http://127.0.0.1:1/pay" in project.calls(call("mcp__s__echo", error=error))[0]


def test_a_question_is_declined_where_nobody_can_be_asked(project, api):
    configure(project, s=stdio(RICH="1"))
    api.play(call("mcp__s__order"), "Done.")
    assert "What will it be?" in project.ask().stderr and api.results == ["decline"]


def test_a_dead_server_is_started_again_and_its_call_is_not_repeated(project, api):
    configure(project, s=plain())
    api.play(call("mcp__s__crash"), call("mcp__s__echo", a=1), "Done.")
    assert "out of memory" in project.ask().stderr
    crashed, echoed = api.results
    assert crashed.failed and "may have had its effect" in crashed and echoed == '{"a": 1}'
    assert project.read("crashes") == b"once\n"


# The REPL


def test_a_server_that_died_between_calls_costs_no_call(project, api, terminal):
    configure(project, s=plain())
    api.play(
        [call("mcp__s__pid"), call("mcp__s__grow")], "First.", call("mcp__s__grown"), "Second."
    )
    screen = terminal("chat", "Go.")
    screen.expect("First.")
    screen.enter("Again.")
    screen.expect("Second.")
    assert api.results[-1] == "{}", "a tool that the server added is there in the next turn"
    os.kill(int(api.results[0]), signal.SIGKILL)
    screen.until(lambda: not is_running(f"{screen.process.pid} {sys.executable}"))
    api.play(call("mcp__s__pid"), "Third.")
    screen.enter("Once more.")
    screen.expect("Third.")
    assert int(api.results[-1]) != int(api.results[0])


def test_the_user_fills_in_a_form(project, api, terminal):
    configure(project, s=stdio(RICH="1"))
    api.play(call("mcp__s__order"), "Done.")
    screen = terminal("chat", "Go.")
    screen.answer("Answer it?", "y")
    for label, typed in (("Dish:", "soup"), ("Portions [2]:", "many"), ("'many' is not", "")):
        screen.expect(label)
        screen.enter(typed)
    screen.expect("Is Spicy [no]:")
    screen.enter("y")
    screen.answer("Send this to s?", "y")
    screen.expect("Done.")
    assert api.results == ["Order(dish='soup', portions=2, is_spicy=True)"]
    assert b"\x1b]0;title" not in screen.raw


def test_a_page_is_opened_only_with_consent_and_a_stop_withdraws_the_question(
    project, api, terminal
):
    project.env["BROWSER"] = "sh -c 'echo $0 $ANTHROPIC_API_KEY >> opened'"
    configure(project, s=plain())

    def visit(url):
        return call("mcp__s__ask", mode="url", message="Pay.", url=url, elicitationId="1")

    pages = ("file:///x", "http://127.0.0.1:1/a", "http://127.0.0.1:1/b")
    api.play(*map(visit, pages), "Done.")
    screen = terminal("chat", "Go.")
    screen.expect(pages[1])
    screen.answer("Open this page?", "y")
    screen.expect(pages[2])
    screen.expect("Open this page?")
    screen.type("\x03")
    screen.expect("Stopped.")
    screen.enter("Go on.")
    screen.expect("Done.")
    assert [json.loads(each)["action"] for each in api.results[:2]] == ["decline", "accept"]
    assert project.read("opened").decode().split() == [pages[1]]


def test_an_approval_can_be_kept_for_the_project(project, api, terminal):
    other = {"name": "other", "inputSchema": {"type": "object"}}
    configure(project, s=plain(TOOLS=json.dumps([other])))
    api.play(CHANGE, "Done.")
    screen = terminal("chat", "Go.")
    screen.answer("Call mcp__s__change?", "p")
    screen.expect("Done.")
    kept, refused = project.calls(CHANGE, call("mcp__s__other"), mode="write", code=7)
    assert kept == '{"text": "it"}' and refused.failed
    write(project.home, {"elsewhere/file": ""})
    assert project.calls(CHANGE, options=["-C", str(project.home / "elsewhere")], code=7)[0].failed


def test_the_repl_lists_servers_and_takes_their_prompts(project, api, terminal):
    configure(project, s=stdio(RICH="1"), odd={})
    screen = terminal()
    screen.expect("/help")
    screen.type("/mcp__s__r")
    screen.enter("")
    screen.expect("There is no command /mcp__s__r.")
    screen.type("\x15")
    screen.enter("/mcp list")
    screen.expect("5 tools, 1 prompt, resources")
    screen.expect("/mcp__s__review  file [focus]")
    assert not api.requests
    api.play("Reviewed.")
    screen.enter("/mcp__s__review a.py")
    screen.expect("Reviewed.")
    assert "Review <a.py> for <all>." in first_message(api)


def test_a_server_that_never_answers_does_not_hold_up_the_repl(project, terminal):
    marker = f"601.{os.getpid()}"
    project.env["AGENT_MCP_TIMEOUT"] = "600"
    configure(project, mute={"command": "sleep", "args": [marker]})
    screen = terminal()
    screen.until(lambda: is_running(f"sleep {marker}"))
    screen.enter("/help")
    screen.expect("List the MCP servers")
    screen.enter("/exit")
    assert screen.wait() == 0
    until(lambda: not is_running(marker))
