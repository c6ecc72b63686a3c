"""A secret file is masked in commits that only a draft, or a clone in the sandbox, holds."""

import asyncio

import pytest
from support.api import bash, call
from support.git_history import commit

from agentcli import Project
from agentcli.events import ToolOutput

FETCH = "git fetch -q b HEAD; git archive FETCH_HEAD~ .env private | tar -xO"
MASKED = "DB_HOST=[secret]\n[secret]"


@pytest.fixture(autouse=True)
def bundle(project):
    """`b` has two commits more than the root, the first of them with secret files."""
    project.write({".agentignore": "/private"})
    project.commit()
    project.git("switch", "-qc", "other")
    commit(project, {".env": "DB_HOST=canary.corp\n", "private": "The canary sings.\n"})
    project.git("rm", "-q", ".env", "private")
    commit(project)
    project.git("bundle", "create", "b", "HEAD")
    for step in ("switch -q -", "branch -qD other", "reflog expire --expire=all --all"):
        project.git(*step.split())
    project.git("gc", "-q", "--prune=now")


def cloned_to(place):
    return f"git clone -q b {place} 2>&-; git -C {place} archive HEAD~ .env private | tar -xO"


@pytest.mark.parametrize(
    "command",
    [
        FETCH,
        f"git clone -q b /tmp/c 2>&-; {FETCH.replace(' b ', ' /tmp/c ')}; rm -rf /tmp/c",
        cloned_to("/tmp/a/c"),
        cloned_to("~/c"),
    ],
    ids=["packed", "loose", "tmp", "home"],
)
def test_what_is_fetched_in_read_mode_is_masked(project, command):
    assert project.calls(bash(command))[0].startswith(MASKED)


def test_so_is_a_clone_in_the_root_that_is_dropped(project, kind_of_draft):
    assert project.calls(bash(cloned_to("c")))[0].startswith("DB_HOST=[secret]\n")


def test_so_is_what_a_command_printed_before_its_time_was_up(project):
    assert project.calls(bash(f"{FETCH}; sleep 60", timeout=2))[0].startswith(MASKED)


def test_or_before_it_was_interrupted(in_process, api):
    async def interrupt_and_go_on():
        async with Project(in_process.root) as project:
            conversation = project.conversation()
            turn = asyncio.create_task(
                conversation.ask(
                    "Go.", lambda event: isinstance(event, ToolOutput) and turn.cancel()
                )
            )
            await asyncio.wait([turn])
            await conversation.ask("Go on.")

    api.play(bash(f"{FETCH}; sleep 60"), "Done.")
    asyncio.run(interrupt_and_go_on())
    assert MASKED in api.results[0]


def test_so_is_what_a_lasting_draft_holds_also_in_a_later_run(project):
    assert project.calls(bash(f"{FETCH} | tee copy"), mode="write", options=["--draft"]) == [MASKED]
    (copy,) = project.calls(call("read_file", path="copy"), mode="write", options=["-c"])
    assert copy.count("[secret]") == 2


def test_a_stand_in_that_a_draft_commits_teaches_no_mask(project):
    project.write({".env": "DB_PASSWORD=canary-Tr0ub\n"})
    command = "git add -f .env; git -c user.name=a -c user.email=a@b commit -qm x; cat .env"
    assert project.calls(bash(command))[0].startswith("DB_PASSWORD=withheld-by-agent-sandbox\n")
