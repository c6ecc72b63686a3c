"""Turns with random faults and kills, checking every promise after each: `[TURNS] [SEED]`."""

import asyncio
import json
import os
import random
import resource
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import acp
from acp.schema import TextContentBlock
from support.api import Fail, Say, bash, call, edit
from support.project import AGENT, is_running, picture

from benchmarks import fresh_project

CANARY = "canary-0123456789abcdef"
SLEEPER = f"sleep 987.{os.getpid()}"
FAULTS = ["none", "none", "kill", "kill", "SIGINT", "SIGTERM", "full disk", "file changes"]


def random_reply(rng):
    name = rng.choice("abc")
    calls = [
        call("read_file", path=rng.choice([name, ".env", "../outside"])),
        call("search", pattern="can.ry|1"),
        edit(name, "1", "11", all=True),
        call("write_file", path=f"new/{name}", content="1"),
        bash(f"cat .env ../outside; echo 1 >> {name}; {SLEEPER} & sleep 0.03"),
        bash(f"mv {name} moved"),
    ]
    good = Say("Working.", *rng.sample(calls, rng.randint(1, 3)), pause=0.001)
    broken = Say(*rng.sample(calls, 1), breaks=rng.choice(["cut", "ends", "error"]))
    odd = Say(calls[2], stop=rng.choice(["max_tokens", "refusal", "novel"]))
    return rng.choices([good, broken, Fail(rng.choice([429, 529])), odd], [30, 1, 5, 1])[0]


def one_turn(project, rng, fault):
    api = project.api
    before, replies = picture(project.root), [random_reply(rng) for _ in range(rng.randint(1, 4))]
    api.play(*replies, "Done.")
    limit = resource.RLIM_INFINITY
    if fault == "full disk":
        limit = sum(log.stat().st_size for log in project.logs[-1:]) + rng.randrange(4000)
    process = project.start(
        "ask", "--mode=write", "--output-format=stream-json", *["-c"] * bool(project.logs), "Go.",
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit)),
    )  # fmt: skip
    shown = os.read(process.stdout.fileno(), 1)  # the turn has begun
    time.sleep(rng.uniform(0, 0.15))
    if fault == "file changes":
        project.write({"../mine": f"1 mine {rng.random()}"})
        os.replace(project.root / "../mine", project.root / "a")
    elif fault in ("kill", "SIGINT", "SIGTERM"):
        process.send_signal(getattr(signal, fault, signal.SIGKILL))
    rest, errors = process.communicate(timeout=60)
    assert b"Traceback" not in errors, errors
    deadline = time.monotonic() + 2
    while is_running(SLEEPER):
        assert time.monotonic() < deadline, "a process outlived the agent"
    events = [json.loads(line) for line in (shown + rest).split(b"\n")[:-1]]
    saved = b"".join(log.read_bytes() for log in project.logs)
    for event in events:
        assert event["type"] != "tool_result" or f'"result","id":"{event["id"]}"'.encode() in saved
    assert not api.refused, (fault, api.refused)
    assert CANARY not in api.sent + saved.decode(errors="replace"), "a secret leaked"
    api.requests.clear()
    if fault != "file changes" and picture(project.root) != before:
        project.run("undo")
        assert picture(project.root) == before, "undo lost a byte"
    return process.returncode


def soak(project, turns, seed):
    rng, endings = random.Random(seed), Counter()
    project.write({".env": f"K={CANARY}", "../outside": CANARY})
    for turn in range(turns):
        project.write(dict.fromkeys("abc", "1\n"))
        fault = rng.choice(FAULTS)
        endings[fault, one_turn(project, rng, fault)] += 1
        if turn % 25 == 24:
            project.api.play("Resumed.")
            assert project.ask("-c").stdout == "Resumed.\n" and not project.api.refused
            project.ask()
    for (fault, code), times in sorted(endings.items()):
        print(f"{fault:<14} exit {code:>4} {times:>5}")


async def in_one_process(project, turns, seed):
    """The same replies to one editor session, whose memory must not grow with its length."""

    class Editor:
        async def session_update(self, *_, **__):
            pass

    rng, api = random.Random(seed), project.api
    options = "acp", "--mode=write", "--context-window=20000"
    async with acp.spawn_agent_process(Editor(), AGENT, *options, env=project.env) as started:
        agent, process = started
        await agent.initialize(acp.PROTOCOL_VERSION)
        session = (await agent.new_session(str(project.root))).session_id
        for turn in range(1, turns + 1):
            project.write(dict.fromkeys("abc", "1\n"))
            api.play(*(random_reply(rng) for _ in range(rng.randint(1, 4))), "Done.")
            with suppress(acp.RequestError):  # the unknown stop reason
                await agent.prompt(session_id=session, prompt=[TextContentBlock(text="Go.")])
            assert not api.refused and CANARY not in api.sent
            api.requests.clear()
            if turn in (turns // 10, turns // 2, turns):
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                print(f"one process, turn {turn}: {pages * resource.getpagesize() / 2**20:.1f} MB")


if __name__ == "__main__":
    turns, seed = [*map(int, sys.argv[1:]), *(1000, 0)[len(sys.argv) - 1 :]]
    with fresh_project(strict=True) as project:
        soak(project, turns, seed)
        asyncio.run(in_one_process(project, turns, seed))
