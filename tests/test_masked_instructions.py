"""A credential of a secret file is masked in instructions and skills too."""

import asyncio

import pytest
from support.api import bash, call
from support.git_history import commit
from support.project import write

from agentcli import Project
from agentcli.assistant.sources import Sources
from agentcli.workspace import Workspace
from agentcli.workspace.access import Access

PASSWORD = "canary-Tr0ub"
TEXT, MASKED = f"Enter {PASSWORD} there.", "Enter [secret] there."
DOTENV = f"DB_PASSWORD={PASSWORD}\n"


@pytest.mark.parametrize("place", [".env", "web/api/.env", "../.env"])
def test_the_first_request_has_no_password_that_a_secret_file_holds(project, api, place):
    project.git("init", "-q", "..")
    project.write({place: DOTENV, "AGENTS.md": TEXT, ".claude/rules/a.md": TEXT})
    project.write({".agents/skills/go/SKILL.md": f"---\ndescription: {TEXT}\n---\n{TEXT}"})
    write(project.config, {"AGENTS.md": TEXT})
    project.ask(prompt="/go")
    assert api.last.count(MASKED) == 5 and PASSWORD not in api.sent


@pytest.mark.parametrize(
    "text",
    [f"Log in with {PASSWORD}.", f"Use pg://a:{PASSWORD}@db/a.", f"`PGPASSWORD={PASSWORD} psql`"],
)
@pytest.mark.parametrize("file", ["AGENTS.md", ".agents/skills/go/SKILL.md"])
def test_nor_one_from_far_away_if_it_looks_like_one(project, api, text, file):
    project.write({f"web/{number}.c": "" for number in range(201)})
    project.write({"web/.env": DOTENV, file: f"---\ndescription: Go.\n---\n{text}"})
    project.ask(prompt="/go" if "skills" in file else "Go.")
    assert text.replace(PASSWORD, "[secret]") in api.last and PASSWORD not in api.sent


def test_nor_one_from_far_away_in_a_skills_description(project, api):
    project.write({f"web/{number}.c": "" for number in range(201)})
    skill = f"---\ndescription: Log in with {PASSWORD}.\n---\nGo."
    project.write({"web/.env": DOTENV, ".agents/skills/go/SKILL.md": skill})
    project.ask()
    assert "Log in with [secret]." in api.last and PASSWORD not in api.sent


def test_nor_one_that_an_earlier_run_found_in_the_history(project, api):
    project.write({"a": "a"})
    project.commit()
    commit(project, {".env": DOTENV})
    project.git("rm", "-q", ".env")
    project.calls(bash("git status"))
    project.write({"AGENTS.md": f"Log in with {PASSWORD}."})
    api.play("Done.")
    project.ask()
    assert "Log in with [secret]." in api.last and PASSWORD not in api.sent


def test_instructions_that_only_speak_of_passwords_wait_for_no_survey(in_process, monkeypatch):
    monkeypatch.delattr(Access, "survey")
    sources = Sources(Workspace(in_process.root), [], print)
    text = "Never log a password or token. Tests pass on python3.12 with API_KEY=$KEY or [secret]."
    assert sources.masked_for_sending(text) == text


def test_nor_one_that_a_linked_secret_holds(project, api):
    project.write({"../shared": DOTENV, "AGENTS.md": TEXT})
    (project.root / ".env").symlink_to("../shared")
    project.ask()
    assert MASKED in api.sent and PASSWORD not in api.sent


def test_a_resumed_session_does_not_send_what_only_a_whole_walk_has_masked(project, api):
    project.write({f"web/{number}.c": "" for number in range(201)})
    project.write({"web/.env": DOTENV, "web/AGENTS.md": TEXT, "web/a": ""})
    api.play(call("read_file", path="web/a"), "Done.", "Again.")
    project.ask()
    project.ask("-c")
    assert api.last.count(MASKED) == 1 and PASSWORD not in api.sent


def test_a_rule_that_has_waited_is_masked_by_what_was_found_meanwhile(project, api):
    project.write({f"web/{number}.c": "" for number in range(201)})
    project.write({"web/.env": DOTENV, ".claude/rules/a.md": f"---\npaths: web/**\n---\n{TEXT}"})
    project.calls(call("read_file", path="web/1.c"))
    assert MASKED in api.last and PASSWORD not in api.sent


@pytest.mark.parametrize("prompt", ["/go", "Go."])
def test_so_is_a_skill_that_was_read_before_the_secret_came(in_process, api, prompt):
    async def ask_twice():
        async with Project(in_process.root) as project:
            await project.ask("Hello.")
            in_process.write({".env": DOTENV})
            await project.ask(prompt)

    in_process.write({".agents/skills/go/SKILL.md": f"---\ndescription: {TEXT}\n---\n{TEXT}"})
    api.play("One.", "Two.")
    asyncio.run(ask_twice())
    assert MASKED in api.last and PASSWORD not in api.last
