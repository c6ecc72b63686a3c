"""A rewind across drafts, branches and forks takes back all of its turns, or none."""

import asyncio
from functools import partial

import pytest
from support.api import bash
from support.project import picture

from agentcli import Project
from agentcli.errors import AgentError


def test_a_rewind_in_a_draft_shows_and_takes_back_only_the_later_turns(in_process, api):
    api.play(bash("echo 1 | tee a b"), "First.", bash("echo 2 > b; touch c"), "Second.")

    async def rewind():
        async with Project(in_process.root) as project:
            conversation = project.conversation(draft=True)
            await conversation.ask("One.")
            await conversation.ask("Two.")
            diff = partial(
                conversation.changes.diff, turns=[conversation.turn_id], newest_only=False
            )
            assert await diff(stat=True) == "b\nc\n" and (await diff(["b"])).endswith("-1\n+2\n")
            await conversation.rewind(conversation.turn_id)
            await project.drafts.apply()

    asyncio.run(rewind())
    assert sorted(picture(in_process.root)) == ["a", "b"] and in_process.read("b") == b"1\n"


def test_a_rewind_in_a_draft_reaches_the_turns_before_it(in_process, api):
    api.play(*(line for name in "abcd" for line in (bash(f"touch {name}"), "Done.")), "Seen.")

    async def rewind():
        async with Project(in_process.root, mode="write") as project:
            conversation = project.conversation()
            for number in range(4):
                if number == 2:
                    conversation.work_in_a_draft()
                await conversation.ask("Go.")
            later = [turn.id for turn in conversation.turns()[1:]]
            shown = await conversation.changes.diff((), later, newest_only=False)
            assert [f"b/{name}" in shown for name in "abcd"] == [False, True, True, True]
            undone = await conversation.rewind(later[0], messages=False)
            assert [each.restored for each in undone] == [["d"], ["c"], ["b"]]
            await conversation.ask("And now?")
            await project.drafts.apply()

    asyncio.run(rewind())
    assert list(picture(in_process.root)) == ["a"] and "your changes to: b" in api.sent


def test_a_rewind_that_is_refused_changes_nothing(in_process, api):
    in_process.write({"old": ""})
    in_process.commit()
    api.play(*(line for name in "abc" for line in (bash(f"touch {name}"), "Done.")))

    async def rewind():
        async with Project(in_process.root, mode="write") as project:
            conversation = project.conversation()
            await conversation.ask("Go.")
            in_process.git("switch", "-c", "other")
            await conversation.ask("Go.")
            conversation.work_in_a_draft()
            await conversation.ask("Go.")
            with pytest.raises(AgentError, match="you are on other"):
                await conversation.rewind(conversation.turns()[0].id)
            assert await conversation.diff(stat=True) == "c\n"

    asyncio.run(rewind())
    assert in_process.read("a") == in_process.read("b") == b""


def test_a_rewind_changes_nothing_if_a_switch_of_branch_has_to_stay(in_process, api):
    in_process.write({"old": ""})
    in_process.commit()
    commands = "touch a", "git switch -c other; echo 1 > b", "echo 2 > b"
    api.play(*(line for command in commands for line in (bash(command), "Done.")))

    async def rewind():
        async with Project(in_process.root, mode="write") as project:
            conversation = project.conversation()
            for _ in commands:
                await conversation.ask("Go.")
            in_process.git("commit", "--allow-empty", "-m", "Mine")
            with pytest.raises(AgentError, match="you are on other"):
                await conversation.rewind(conversation.turns()[0].id)

    asyncio.run(rewind())
    assert in_process.read("a") == b"" and in_process.read("b") == b"2\n"


def test_a_rewind_that_is_refused_leaves_the_users_own_changes_and_the_order_of_turns(
    in_process, api
):
    in_process.write({"reverted": "0", "halfway": "0", "moved": "0"})
    in_process.commit()
    turns = [
        [bash("touch a")],
        [bash("git switch -c other")],
        [bash("touch deleted; echo 1 | tee reverted halfway; mv moved new"), bash("ls > halfway")],
        [bash("touch of-another-conversation")],
    ]
    api.play(*(line for calls in turns for line in (*calls, "Done.")))

    async def rewind():
        async with Project(in_process.root, mode="write") as project:
            conversation, another = project.conversation(), project.conversation()
            for each in (conversation, conversation, conversation, another):
                await each.ask("Go.")
            in_process.git("commit", "--allow-empty", "-m", "Mine")
            in_process.write({"reverted": "0", "halfway": "1\n"})
            (in_process.root / "deleted").unlink()
            (in_process.root / "new").rename(in_process.root / "moved")
            before = picture(in_process.root)
            with pytest.raises(AgentError, match="you are on other"):
                await conversation.rewind(conversation.turns()[0].id)
            assert picture(in_process.root) == before

    asyncio.run(rewind())
    assert "of-another-conversation" in in_process.run("undo").stdout
    in_process.run("undo")
    assert in_process.read("halfway") == b"0"


def test_a_rewind_follows_the_turns_own_switches_of_branch(in_process, api):
    in_process.write({"old": ""})
    in_process.commit()
    api.play(bash("touch a"), "Done.", bash("git switch -c other; touch b"), "Done.")

    async def rewind():
        async with Project(in_process.root, mode="write") as project:
            conversation = project.conversation()
            await conversation.ask("Go.")
            await conversation.ask("Go.")
            await conversation.rewind(conversation.turns()[0].id)

    asyncio.run(rewind())
    assert sorted(each.name for each in in_process.root.iterdir()) == [".git", "old"]


def test_a_rewind_does_not_pass_over_what_lies_under_a_forks_work(in_process, api):
    api.play(bash("touch a"), "Done.", bash("touch b"), "Done.")
    session = in_process.result("--draft")["session_id"]
    in_process.ask("-c", "--fork")

    async def rewind():
        async with Project(in_process.root) as project:
            conversation = project.conversation(session)
            with pytest.raises(AgentError, match="changed the draft since"):
                await conversation.rewind(conversation.turn_id)
            with pytest.raises(AgentError, match="Nothing to undo"):
                await conversation.undo()

    asyncio.run(rewind())
