"""Plays a task's recorded replies to a real client, whose tools really run."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.api import KEY, Api, Say, call, results_in
from support.billing import Bill

from benchmarks.cost.checkout import fresh_checkout, is_solved

MODEL = "claude-opus-5-5"
CALLS = Path(__file__).with_name("calls")
_OPTIONS = {
    "agent": ["ask", "-q", "--mode", "write", "-m", MODEL],
    "pi": ["--provider", "anthropic", "--model", MODEL, "-p"],
}


@dataclass
class Outcome:
    bill: Bill
    steps: int
    is_solved: bool
    results: list[str]


def recorded_replies(task, client):
    """A line of the file is a reply: a list of texts and calls."""
    for line in (CALLS / f"{task.name}.{client}.jsonl").read_text().splitlines():
        parts = json.loads(line)
        yield Say(*(p if isinstance(p, str) else call(p.pop("tool"), **p) for p in parts))


def commands(task, client, program):
    start = [program, *_OPTIONS[client]]
    return [[*start, task.prompt], *([*start, "-c", words] for words in task.follow_ups)]


def replay(task, client, program, clones, work):
    root, bill, requests = fresh_checkout(task, clones, work), Bill(), []
    replies = list(recorded_replies(task, client))

    def answer(body):
        reply = replies[len(requests)]
        requests.append(body)
        bill.add_request(body)
        bill.add_reply(reply.parts)
        return reply

    api = Api()
    api.is_strict = False  # its rules know only the parameters that `agent` sends
    api.play(answer)
    try:
        with tempfile.TemporaryDirectory() as home:
            env = _environment(Path(home), api)
            for command in commands(task, client, program):
                quiet = subprocess.DEVNULL
                subprocess.run(command, cwd=root, env=env, stdin=quiet, stdout=quiet, check=True)
    finally:
        api.close()
    assert len(requests) == len(replies), f"{client} stopped early on {task.name}"
    return Outcome(bill, len(replies), is_solved(task, clones, root), results_in(requests[-1]))


def _environment(home, api):
    (home / ".pi/agent").mkdir(parents=True)
    providers = {"providers": {"anthropic": {"baseUrl": api.url}}}
    (home / ".pi/agent/models.json").write_text(json.dumps(providers))
    return {
        "PATH": f"{os.path.dirname(shutil.which('node'))}:/usr/bin:/bin",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": api.url,
        "PI_OFFLINE": "1",
    }
