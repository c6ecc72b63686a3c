"""`agent acp`, driven by the protocol's own client over stdio."""

import asyncio
import base64
import io
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema
from PIL import Image
from support.api import Fail, Say, bash, call, edit


class Editor:
    def __init__(self, choice="allow_once"):
        self.updates, self.questions, self.choice = [], [], choice

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append(tool_call)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(option_id=self.choice)
        )

    @property
    def finished(self):
        return [each for each in self.updates if getattr(each, "status", "") == "completed"]

    def said(self, kind):
        return "".join(each.content.text for each in self.updates if isinstance(each, kind))


@asynccontextmanager
async def connected(project, editor):
    process = project.start("acp", stdin=subprocess.PIPE, stderr=sys.__stderr__, cwd=project.home)
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol
    reading, _ = await loop.connect_read_pipe(lambda: protocol(reader), process.stdout)
    writing = await loop.connect_write_pipe(lambda: protocol(None), process.stdin)
    writer = asyncio.StreamWriter(*writing, None, loop)
    agent = acp.connect_to_agent(editor, writer, reader)
    try:
        assert (await agent.initialize(acp.PROTOCOL_VERSION)).agent_capabilities.load_session
        yield agent
    finally:
        await agent.close()
        writer.close()
        await asyncio.to_thread(process.wait, 30)
        reading.close()


def in_a_session(project, editor, work):
    """Gives what `work(agent, session)` gives."""

    async def run():
        async with connected(project, editor) as agent:
            return await work(agent, (await agent.new_session(str(project.root))).session_id)

    return asyncio.run(asyncio.wait_for(run(), 90))


def diffs(content):
    return [(each.old_text, each.new_text) for each in content if each.type == "diff"]


def texts(content):
    return "".join(each.content.text for each in content if each.type == "content")


def prompt(agent, session, words="Go."):
    return agent.prompt(session_id=session, prompt=[schema.TextContentBlock(text=words)])


def test_streaming_diffs_permissions_modes_and_loading(project, api):
    project.write({"a": "1\n"})
    editor, later = Editor(), Editor("reject_once")

    async def work():
        async with connected(project, editor) as agent:
            session = (await agent.new_session(str(project.root))).session_id
            api.play(edit("a", "1", "2"), Say("All done now.", piece=4))
            assert (await prompt(agent, session, "Change it.")).stop_reason == "end_turn"
        async with connected(project, later) as agent:
            await agent.load_session(str(project.root), session)
            api.play(edit("a", "2", "3"), "Refused.", edit("a", "2", "4"), "Done.")
            await prompt(agent, session)
            await agent.set_session_mode(session, "write")
            await prompt(agent, session)

    asyncio.run(work())
    (change,) = editor.questions[0].content
    assert (change.path, change.old_text, change.new_text) == (
        str(project.root / "a"),
        "1\n",
        "2\n",
    )
    assert editor.said(schema.AgentMessageChunk) == "All done now."
    assert [each.status for each in editor.updates if hasattr(each, "status")] == [
        "in_progress",
        "completed",
    ]
    assert later.said(schema.UserMessageChunk) == "Change it."
    assert len(later.questions) == 1 and project.read("a") == b"4\n"


def test_cancelling_and_failures_leave_the_session_usable(project, api):
    async def work():
        async with connected(project, editor := Editor()) as agent:
            session = (await agent.new_session(str(project.root))).session_id
            api.play(Say("x", breaks="stall"), Fail(400, "Broken"), "Fine.")
            turn = asyncio.create_task(prompt(agent, session))
            while not editor.said(schema.AgentMessageChunk):
                await asyncio.sleep(0.01)
            await agent.cancel(session)
            assert (await turn).stop_reason == "cancelled"
            with pytest.raises(acp.RequestError, match="Broken"):
                await prompt(agent, session)
            assert (await prompt(agent, session)).stop_reason == "end_turn"

    asyncio.run(asyncio.wait_for(work(), 60))


def test_a_cut_off_reply_is_told_from_other_limits(project, api):
    async def work():
        async with connected(project, Editor()) as agent:
            session = (await agent.new_session(str(project.root))).session_id
            api.play(Say("Cut", stop="max_tokens"), Say(stop="model_context_window_exceeded"))
            return [(await prompt(agent, session)).stop_reason for _ in range(2)]

    assert asyncio.run(work()) == ["max_tokens", "max_turn_requests"]


def test_a_finished_edit_shows_whole_texts_and_a_loaded_one_its_patch(project, api):
    old = "".join(f"line {n}\n" for n in range(40))
    project.write({"a": old})
    api.play([edit("a", "line 20", "new"), call("write_file", path="b", content="b\n")], "Done.")

    async def work(agent, session):
        await agent.set_session_mode(session, "write")
        await prompt(agent, session)
        await agent.load_session(str(project.root), session)

    in_a_session(project, editor := Editor(), work)
    edited, created, loaded, _ = (each.content for each in editor.finished)
    assert diffs(edited) == [(old, old.replace("line 20", "new"))]
    assert diffs(created) == [(None, "b\n")]
    assert not diffs(loaded) and "-line 20\n+new" in texts(loaded)


@pytest.mark.parametrize(("choice", "left"), [("allow_once", b"2\n"), ("reject_once", b"1\n")])
def test_confirm_shows_the_diff_of_a_commands_changes(project, api, choice, left):
    project.write({"a": "1\n", "gone": "```\n"})
    api.play(bash("true"), bash("echo 2 > a; rm gone; echo new > b"), "Done.")
    in_a_session(project, editor := Editor(choice), prompt)
    (question,) = editor.questions
    changes = {("1\n", "2\n"), (None, "new\n"), ("```\n", "")}
    assert set(diffs(question.content)) == changes and project.read("a") == left
    assert texts(question.content).startswith("````diff\n")
    shown = {change for each in editor.finished for change in diffs(each.content)}
    assert shown == (changes if choice == "allow_once" else set())


def test_model_effort_and_mode_can_be_chosen(project, api):
    async def work(agent, session):
        for option, value in (("model", "sonnet"), ("effort", "low"), ("mode", "read")):
            answer = await agent.set_config_option(option, session, value)
        for option in ("effort", "mode", "colour"):
            with pytest.raises(acp.RequestError, match=r"nonsense|colour"):
                await agent.set_config_option(option, session, "nonsense")
        await prompt(agent, session)
        return {each.id: each for each in answer.config_options}

    options = in_a_session(project, Editor(), work)
    assert [each.current_value for each in options.values()] == ["read", "sonnet", "low"]
    assert [each.value for each in options["model"].options] == ["opus", "sonnet", "haiku"]
    assert api.requests[0]["model"] == "claude-sonnet-5-5" and '"effort": "low"' in api.last


@pytest.mark.parametrize(
    ("chosen", "setting", "resumed"),
    [("write", "confirm", "write"), ("full", "confirm", "confirm"), ("write", "read", "read")],
)
def test_a_choice_outlasts_the_process_but_widens_no_setting(project, chosen, setting, resumed):
    async def choose(agent, session):
        await prompt(agent, session)
        await agent.set_session_mode(session, chosen)
        return session

    saved = in_a_session(project, Editor(), choose)
    project.env["AGENT_MODE"] = setting
    answer = in_a_session(
        project, Editor(), lambda a, _: a.resume_session(saved, str(project.root))
    )
    assert answer.modes.current_mode_id == resumed


def test_commands_are_run_here_and_an_unknown_one_is_not_sent(project, api):
    project.write({"a": "1\n", ".claude/commands/fix.md": "FIX $ARGUMENTS"})
    api.play(edit("a", "1", "2"), "Done.")

    async def work(agent, session):
        for words in ("/fix 12", "/diff", "/undo", "/undo", "/cost", "/fax 12"):
            assert (await prompt(agent, session, words)).stop_reason == "end_turn"

    in_a_session(project, editor := Editor(), work)
    said = editor.said(schema.AgentMessageChunk)
    assert len(api.requests) == 2 and "FIX 12" in api.last and project.read("a") == b"1\n"
    assert "-1\n+2" in said and "2 steps" in said and "Did you mean /fix?" in said


@pytest.mark.usefixtures("installed")
def test_commands_are_announced_after_the_sessions_id(project):
    project.write({".claude/commands/fix.md": "---\nargument-hint: [issue]\n---\nFix it"})
    opening = {"cwd": str(project.root), "mcpServers": []}
    with project.start("acp", stdin=subprocess.PIPE) as process:
        for method, params in (("initialize", {"protocolVersion": 1}), ("session/new", opening)):
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == method
        commands = json.loads(process.stdout.readline())["params"]["update"]["availableCommands"]
    assert {"name": "fix", "description": "Fix it", "input": {"hint": "[issue]"}} in commands


def test_sessions_are_listed_resumed_and_closed(project, api):
    project.ask(prompt="Earlier words")

    async def work(agent, _):
        (saved,) = (await agent.list_sessions(cwd=str(project.root))).sessions
        assert (saved.title, saved.cwd) == ("Earlier words", str(project.root))
        assert saved in (await agent.list_sessions()).sessions
        await agent.resume_session(session_id=saved.session_id, cwd=saved.cwd)
        await prompt(agent, saved.session_id)
        await agent.close_session(saved.session_id)
        project.ask("-r", saved.session_id)
        with pytest.raises(acp.RequestError) as missing:
            await agent.resume_session(session_id="nothing", cwd=saved.cwd)
        assert missing.value.code == -32002

    in_a_session(project, editor := Editor(), work)
    assert "Earlier words" in json.dumps(api.requests[1])
    assert not editor.said(schema.UserMessageChunk)


def test_blobs_are_attached_by_their_content(project, api):
    Image.new("RGB", (2, 2)).save(picture := io.BytesIO(), "png")
    blobs = {"a.png": picture.getvalue(), "b.txt": "Grüße".encode("utf-16"), "c.zip": b"PK\0\0"}
    blocks = [
        schema.EmbeddedResourceContentBlock(
            resource=schema.BlobResourceContents(
                uri=f"file:///{name}", blob=base64.b64encode(data).decode()
            )
        )
        for name, data in blobs.items()
    ]

    async def work(agent, session):
        return await agent.prompt(session_id=session, prompt=blocks)

    assert in_a_session(project, editor := Editor(), work).stop_reason == "end_turn"
    assert "image/png" in api.last and "Grüße" in api.last
    assert "c.zip is binary" in editor.said(schema.AgentMessageChunk)


def test_missing_credentials_come_with_the_fix(project):
    async def work(agent, session):
        (method,) = (await agent.initialize(acp.PROTOCOL_VERSION)).auth_methods
        await agent.authenticate(method.id)

    in_a_session(project, Editor(), work)
    del project.env["ANTHROPIC_API_KEY"]
    for each in (work, prompt):
        with pytest.raises(acp.RequestError, match="ANTHROPIC_API_KEY") as refusal:
            in_a_session(project, Editor(), each)
        assert refusal.value.code == -32000
