"""A credential of a secret file is masked in instructions and skills too."""

import pytest
from support.api import call
from support.project import write

PASSWORD = "canary-Tr0ub"
TEXT, MASKED = f"Log in with {PASSWORD}.", "Log in with [secret]."
DOTENV = f"DB_PASSWORD={PASSWORD}\n"


@pytest.mark.parametrize("place", [".env", "web/api/.env", "../.env"])
def test_the_first_request_has_no_password_that_a_secret_file_holds(project, api, place):
    project.git("init", "-q", "..")
    project.write({place: DOTENV, "AGENTS.md": TEXT, ".claude/rules/a.md": TEXT})
    project.write({".agents/skills/go/SKILL.md": f"---\ndescription: {TEXT}\n---\n{TEXT}"})
    write(project.config, {"AGENTS.md": TEXT})
    project.ask(prompt="/go")
    assert api.last.count(MASKED) == 5 and PASSWORD not in api.sent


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
