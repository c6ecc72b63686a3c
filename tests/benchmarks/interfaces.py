"""The same work through each front end, and how the REPL feels."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import acp
from support.api import Say, call
from support.project import AGENT
from support.terminal import Terminal

from benchmarks import fresh_project
from benchmarks.features import SOURCE
from benchmarks.measuring import gaps

AGENT_PROGRAM = '''
import asyncio
from agentcli import Agent, tool

@tool
def read_file(path: str) -> str:
    """Reads."""
    return open(path).read()

asyncio.run(Agent([read_file], max_steps=999).run("Go"))
'''
PROJECT_PROGRAM = """
import asyncio
from agentcli import Project

async def main():
    async with Project(max_turns=999) as project:
        assert (await project.ask("Go")).status == "ok"

asyncio.run(main())
"""
LIMIT = ("--max-turns", "999")


def _repl(project):
    screen = Terminal(project, "chat", "Go", *LIMIT)
    screen.until(lambda: b"Done." in screen.raw[-5000:], 300)
    screen.close()


def _acp(project):
    class Editor:
        async def session_update(self, *_, **__):
            pass

    async def work():
        async with acp.spawn_agent_process(Editor(), AGENT, "acp", *LIMIT, env=project.env) as (
            agent,
            _,
        ):
            await agent.initialize(acp.PROTOCOL_VERSION)
            session = (await agent.new_session(str(project.root))).session_id
            await agent.prompt(session_id=session, prompt=[acp.schema.TextContentBlock(text="Go")])

    asyncio.run(work())


def _python(program):
    return lambda project: subprocess.run(
        [sys.executable, "-c", program], cwd=project.root, env=project.env, check=True
    )


FRONT_ENDS = {
    "ask": lambda project: project.ask(*LIMIT),
    "REPL": _repl,
    "batch": lambda project: project.run("batch", "{}", *LIMIT, stdin="Go"),
    "ACP": _acp,
    "library's Project": _python(PROJECT_PROGRAM),
    "library's Agent": _python(AGENT_PROGRAM),
}


def steps():
    for name, drive in FRONT_ENDS.items():
        for count in (40, 400):
            with fresh_project() as project:
                project.write({f"f{n}": SOURCE[:4000] for n in range(count)})
                project.api.play(*(call("read_file", path=f"f{n}") for n in range(count)), "Done.")
                began = time.monotonic()
                drive(project)
                yield f"{name}: first request", (project.api.times[0][0] - began) * 1e3, "ms"
                yield f"{name}: between steps, {count} steps", median(gaps(project.api)), "ms"


def until_shown(screen, keys, marker):
    seen, began = len(screen.raw), time.monotonic()
    screen.type(keys)
    while marker.encode() not in screen.raw[seen:]:
        assert time.monotonic() - began < 60, screen.text
        screen.pump(0.0005)
    return (time.monotonic() - began) * 1e3


def _processor_ticks(screen):
    fields = Path(f"/proc/{screen.process.pid}/stat").read_text().split()
    return int(fields[13]) + int(fields[14])


def repl():
    with fresh_project() as project:
        ready = []
        for _ in range(7):
            screen = Terminal(project)
            ready.append(until_shown(screen, "", "context"))
            screen.close()
        yield "REPL: ready for keys", median(ready), "ms"
        project.api.play(Say("Some **words** that keep on coming.\n" * 300, piece=12, pause=0.005))
        screen = Terminal(project, "chat", "Go")
        until_shown(screen, "", "coming")
        echoes = []
        for key in "¡¢£¤¥¦§¨©ª«¬®¯°±²³´µ¶¸¹º»¼½¾¿×":
            echoes.append(until_shown(screen, key, key))
            screen.pump(0.06)
        yield "REPL: key echo while streaming, median", median(echoes), "ms"
        yield "REPL: key echo while streaming, worst", max(echoes), "ms"
        screen.expect("1 step")
        screen.pump(1)
        before = _processor_ticks(screen)
        screen.pump(5)
        yield (
            "REPL: processor time in 5 idle seconds",
            (_processor_ticks(screen) - before) * 10,
            "ms",
        )
        screen.close()


ALL = [steps, repl]
