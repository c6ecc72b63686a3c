"""The library loads little of an SDK, and leaves a program's own import of it alone."""

import subprocess
import sys

import pytest
from support.api import Fail

OURS = """
import asyncio
from agentcli import Agent, Claude
assert asyncio.run(Agent(model=Claude()).run("Go.")).answer == "Done."
"""
THEIRS = """
import anthropic, pickle
from anthropic import *
from anthropic.types import TextBlock
assert anthropic.RateLimitError.__module__ == "anthropic" and "__getattr__" not in vars(anthropic)
assert pickle.loads(pickle.dumps(RateLimitError)) is anthropic.RateLimitError
block = TextBlock(type="text", text="x")
assert pickle.loads(pickle.dumps(block)) == block
say = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
try:
    Anthropic(max_retries=0).messages.create(model="theirs", max_tokens=9, messages=say)
except anthropic.RateLimitError as error:
    assert isinstance(error, APIStatusError)
else:
    raise AssertionError("no error")
"""


def python(project, script):
    return subprocess.check_output([sys.executable, "-c", script], env=project.env, text=True)


@pytest.mark.parametrize("order", [(OURS, THEIRS, OURS), (THEIRS, OURS)], ids=["after", "before"])
def test_a_programs_own_import_is_the_ordinary_one(project, api, order):
    api.play(lambda body: Fail(429) if body["model"] == "theirs" else "Done.")
    python(project, "".join(order))


def test_the_librarys_first_request_loads_a_small_private_part(project):
    probe = "import inspect, sys; inspect.stack(); print(*sys.modules)"
    loaded = python(project, OURS + probe).split()
    assert "anthropic" not in loaded
    assert "opentelemetry.trace" not in loaded
    assert 5 < sum(name.startswith("anthropic") for name in loaded) < 100


def test_the_editors_protocol_builds_only_the_models_in_use(project):
    probe = """
from agentcli.acp.loading import load_library
load_library()
from acp import schema
assert not schema.ReadTextFileRequest.__pydantic_complete__
assert not schema.AgentResponse.__pydantic_complete__
print(schema.ReadTextFileRequest(session_id="s", path="p").model_dump(by_alias=True)["sessionId"])
"""
    assert python(project, probe) == "s\n"
