"""`Project` and `Conversation` as a program uses them, and the programs in the docs."""

import asyncio
import itertools
import json
import subprocess
import sys

import pytest
from support.api import KEY, bash, call, edit, obey, results_in
from support.docs import DOCS, OLD_DOCS, example_with, examples

from agentcli import Agent, AgentError, Always, Claude, Project, ToolError, tool
from agentcli.errors import MergeConflict
from agentcli.testing import ScriptedModel

PAGE = DOCS / "library.md"


@tool
def ticket(number: int) -> str:
    """Read a ticket."""
    return f"Ticket {number}"


def output_of(program, project, typed=""):
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=project.root,
        env=project.env,
        input=typed,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def within(folder, work, **keywords):
    """Runs `work` on a `Project` that is open for just that long."""

    async def main():
        async with Project(folder.root, **keywords) as project:
            return await work(project)

    return asyncio.run(main())


def test_the_program_that_fixes_a_bug_verifies_and_undoes(project, api):
    program, shown = example_with("Fix ticket 7", PAGE), examples(PAGE, "text")[0]
    assert output_of(program, project) == shown and not api.requests

    wrong = edit("shop.py", "count + price", "count - price")
    api.play(call("ticket", number=7), wrong, "Done.")
    with_claude = output_of(program.replace(", model=model", ""), project)
    assert with_claude.startswith("unverified ('shop.py',)") and "Undid" in with_claude
    assert "2 items at 3 each" in api.sent and "AssertionError" in api.sent


@pytest.mark.parametrize(("typed", "left"), [("y\n", b"2"), ("n\n", b"1")])
def test_the_program_that_asks_before_each_change(project, api, typed, left):
    project.write({"a": "1"})
    api.play("It is 1.", edit("a", "1", "2"), "Done.")
    shown = output_of(example_with("approve=approve", PAGE), project, typed)
    assert "+2" in shown and project.read("a") == left
    project.ask("-r", shown.split()[-1])
    assert "Why does the test fail?" in json.dumps(api.requests[-1])


def test_the_program_with_a_draft_and_attempts(project, api):
    project.write({"a": "Job\n", "check.sh": "grep -q Task a"})

    def reply(request):
        if results_in(request):
            return "Done."
        return bash("echo Task > a" if "Rename" in json.dumps(request) else "echo fast > b")

    api.play(reply)
    shown = output_of(example_with("best_of", PAGE), project)
    assert "-Job\n+Task" in shown and shown.endswith("ok ('b',)\n")
    assert (project.read("a"), project.read("b")) == (b"Task\n", b"fast\n")


@pytest.mark.parametrize("page", [PAGE, OLD_DOCS / "library.md"], ids=["today", "0.2.0"])
def test_the_programs_with_the_loop_alone(project, api, page):
    shown = output_of(example_with("calculator", page), project)
    assert shown == example_with("756", page, "text")
    assert output_of(example_with("B-tree", page), project).count("Done.") == 2
    assert len(api.requests[1]["messages"]) == 3 and KEY not in api.sent


def test_an_agents_tools_approvals_and_failures(in_process, monkeypatch):
    asked, events = [], []

    @tool(effect="write", timeout=120)
    async def save(text: str) -> dict:
        """Save it."""
        if not text:
            raise ToolError("Give a text.")
        return {"saved": text}

    async def approve(approval):
        asked.append((approval.tool, approval.effect))
        return "Not that." if "bad" in approval.preview else True

    calls = [call("save", text=each) for each in ("good", "bad", "")]
    model = ScriptedModel([calls, "|".join])
    agent = Agent([save], model, mode="confirm", approve=approve, max_steps=5, timeout=60)
    result = asyncio.run(agent.run("Go.", events.append))
    good, bad, empty = result.answer.split("|")
    assert json.loads(good) == {"saved": "good"} and "Not that." in bad and "Give a text." in empty
    assert asked == [("save", "write")] * 3 and events[-1] is result

    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert asyncio.run(Agent(model=Claude("haiku", "low", 9000)).run("Go.")).status == "auth"
    with pytest.raises(AgentError, match="ANTHROPIC_API_KEY"):
        within(in_process, lambda project: project.ask("Go."))


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"verfy": "true"}, "`verfy` is not a setting. Did you mean verify?"),
        ({"tool": [ticket]}, "Did you mean tools?"),
        ({"draft": True}, "project.conversation"),
        ({"mode": "rw"}, "`mode`: Input should be 'read'"),
        ({"max_turns": 0}, "`max_turns` must be above 0"),
        ({"tools": ticket}, "takes a list"),
        ({"tools": [len]}, "@tool"),
        ({"tools": [ticket, ticket]}, "already a tool named ticket"),
        ({"model": Claude}, "takes a name or a model"),
        ({"model": 3}, "takes a name or a model"),
        ({"model": Claude(), "effort": "low"}, "`effort` cannot change"),
        ({"schema": {"type": "object"}}, "path of a JSON Schema"),
        ({"mcp_servers": ["tracker"]}, "under its name"),
    ],
)
def test_a_wrong_keyword_is_named_before_anything_is_sent(in_process, api, keywords, said):
    with pytest.raises(AgentError) as raised:
        within(in_process, lambda project: project.ask("Go."), **keywords)
    assert said in str(raised.value) and not api.requests


def test_a_missing_root_is_named(in_process):
    in_process.write({"file": ""})
    for root in (in_process.root / "missing", in_process.root / "file", None):
        with pytest.raises(AgentError, match="folder") as raised:
            Project(root)
        assert str(root) in str(raised.value)
    assert not (in_process.root / "missing").exists()


def test_a_closed_project_takes_no_turn(in_process, api):
    async def work(project):
        conversation = project.conversation(draft=True)
        await conversation.ask("Go.")
        await project.close()
        for ask in (project.ask, conversation.ask):
            with pytest.raises(AgentError, match="closed"):
                await ask("Again.")

    within(in_process, work)
    assert len(api.requests) == 1


def test_the_users_settings_are_read_only_when_asked(in_process, api, monkeypatch):
    in_process.config.mkdir(parents=True)
    (in_process.config / "config.toml").write_text('system = "THE USERS OWN"')
    in_process.write({"AGENTS.md": "THE PROJECTS OWN"})
    monkeypatch.setenv("AGENT_MODEL", "haiku")
    for read_settings in (False, True):
        within(in_process, lambda project: project.ask("Go."), read_settings=read_settings)
        sent = json.dumps(api.requests[-1])
        assert ("THE USERS OWN" in sent, "haiku" in sent) == (read_settings, read_settings)
        assert "THE PROJECTS OWN" in sent


def test_a_schema_a_server_and_a_tool_of_the_programs_own(in_process, api):
    secret = "a-long-password-0123456789"
    in_process.write({".env": f"PASSWORD={secret}", "answer.json": '{"type": "array"}'})

    @tool
    def settings() -> str:
        """Show the settings."""
        return f"It is {secret}."

    api.play(call("settings"), "[1, 2]")
    warnings = []
    result = within(
        in_process,
        lambda project: project.ask("Go."),
        warn=warnings.append,
        tools=[settings],
        schema=in_process.root / "answer.json",
        mcp_servers={"tracker": {"command": "no-such-program"}},
    )
    assert result.data == [1, 2] and "It is " in api.sent and secret not in api.sent
    assert any("tracker" in each for each in warnings)


def test_two_conversations_write_at_once_and_each_undoes_its_own(in_process, api, kind_of_draft):
    api.play(obey)

    def names():
        return sorted(path.name for path in in_process.root.iterdir())

    async def work(project):
        one, two = project.conversation(), project.conversation()
        results = await asyncio.gather(one.ask("Run: echo 1 > one"), two.ask("Run: echo 2 > two"))
        assert [each.changed for each in results] == [("one",), ("two",)]
        assert "+1" in await one.diff() and "+2" not in await one.diff()
        for conversation, left in ((one, ["two"]), (two, ["one"])):
            await conversation.undo()
            assert names() == left
            with pytest.raises(AgentError, match="Nothing to undo"):
                await conversation.undo()
            await conversation.redo()
            assert names() == ["one", "two"]

    within(in_process, work, mode="write")


def test_one_path_is_not_taken_for_a_list_of_letters(in_process, api):
    api.play(bash("echo 1 | tee a b ab"), "Done.")

    async def work(project):
        conversation = project.conversation()
        await conversation.ask("Go.")
        assert (await conversation.diff("ab")).count("+1\n") == 1
        assert (await conversation.undo("ab")).restored == ["ab"]
        assert (await conversation.redo(project.root / "ab")).restored == ["ab"]

    within(in_process, work, mode="write")


def test_steering_rewinding_and_resuming(in_process, api):
    in_process.write({"a": "1"})
    api.play(edit("a", "1", "2"), "Two.", edit("a", "2", "3"), "Three.")
    asked = []

    async def approve(approval):
        asked.append(approval)
        return Always.IN_THIS_CONVERSATION

    async def work(project):
        conversation = project.conversation(approve=approve)
        conversation.steer("STEERED")
        await conversation.ask("First.")
        await conversation.ask("Second.")
        assert in_process.read("a") == b"3" and len(asked) == 1 and "STEERED" in api.sent
        await conversation.rewind(conversation.turns()[1].id)
        assert in_process.read("a") == b"2"
        conversation.close()
        assert [each.prompt for each in project.conversation(conversation.id).turns()] == ["First."]
        assert project.conversation(True, fork=True).id != conversation.id
        assert project.conversation(None).turns() == []  # the id of one that was not saved

    within(in_process, work, mode="confirm")


def test_a_draft_is_shown_applied_undone_or_removed(in_process, api):
    in_process.write({"a": "1\n"})
    api.play(obey)

    async def work(project):
        first = await project.conversation(draft=True).ask("Run: echo 2 > a")
        second = await project.conversation(draft=True).ask("Run: echo 3 > a")
        assert in_process.read("a") == b"1\n"
        assert {each.id for each in project.drafts.overviews()} == {first.draft, second.draft}
        assert b"-1\n+2\n" in await project.drafts.patch(first.draft)
        assert await project.drafts.apply(first.draft) == (first.draft, ["a"])
        with pytest.raises(MergeConflict):
            await project.drafts.apply()
        assert in_process.read("a") == b"2\n"
        project.drafts.remove(second.draft)
        await project.undo()
        assert in_process.read("a") == b"1\n" and project.drafts.overviews() == []

    within(in_process, work)


def test_best_of_lands_only_the_try_that_passes(in_process, api):
    in_process.write({"check.sh": "test -e right"})
    commands = itertools.chain(["touch wrong", "touch right"], itertools.repeat("touch wrong"))
    api.play(lambda request: "Done." if request["messages"][1:] else bash(next(commands)))

    async def work(project):
        result = await project.best_of(2, "Go.")
        assert (result.status, result.changed) == ("ok", ("right",))
        assert (await project.undo()).restored == ["right"]
        assert (await project.best_of(2, "Go.")).status == "unverified"

    within(in_process, work, mode="write", verify="sh check.sh")
    assert [path.name for path in in_process.root.iterdir()] == ["check.sh"]


def test_a_closed_project_leaves_no_socket_open(project, api):
    program = """
import asyncio, glob, os
from agentcli import Project
def sockets():
    return sum("socket:" in os.path.realpath(each) for each in glob.glob("/proc/self/fd/*"))
async def main():
    before = sockets()
    async with Project() as project:
        await project.conversation().ask("Hello")
    await asyncio.sleep(0)
    print(sockets() - before)
asyncio.run(main())
"""
    api.play("Hi.")
    assert output_of(program, project) == "0\n"
