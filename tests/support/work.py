"""A `Project` in this process, driven without `await` by a scripted model."""

import asyncio
import os
import shlex
import signal
import subprocess
from contextlib import suppress

from agentcli import Project
from agentcli.testing import ScriptedModel, call
from support.project import command_lines


class Work:
    def __init__(self, root):
        self.root, self.warnings, self._loop = root, [], asyncio.Runner()
        self.project = Project(root, model=ScriptedModel([]), warn=self.warnings.append)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wait(self.project.close())
        self._loop.close()

    def wait(self, coroutine):
        return self._loop.run(coroutine)

    async def take_turn(self, *script, mode="write", conversation=None):
        """Gives what the model was told of its calls."""
        told = []

        def step(line):
            def reply(results):
                told.extend(results if model.requests[1:] else ())
                return line() if callable(line) else line

            return reply

        model = ScriptedModel([step(line) for line in (*script, "Done.")])
        conversation = conversation or self.project.conversation(save=False)
        conversation.mode, conversation.model = mode, model
        result = await conversation.ask("Go.")
        assert result.answer == "Done.", result
        return "\n".join(told)

    def turn(self, *script, **options):
        """A line of the script may be a function, which stands for the user acting in mid-turn."""
        return self.wait(self.take_turn(*script, **options))

    def undo(self, *paths):
        return self.wait(self.project.undo(*paths))

    def redo(self, *paths):
        return self.wait(self.project.redo(*paths))

    def diff(self):
        return self.wait(self.project.diff())

    def shell(self, command):
        """As the user."""
        subprocess.run(["bash", "-ec", command], cwd=self.root, check=True)

    def interrupted_command(self, command, meanwhile, *, is_stopped):
        """Calls `meanwhile` between the command's work and its end, and then may cancel it."""
        hold = ["sleep", f"600.{os.getpid()}"]

        async def run():
            line = call("bash", command=f"{command}\n{shlex.join(hold)}; true")
            turn = asyncio.create_task(self.take_turn(line))
            while not (holder := _process_of(hold)):
                assert not turn.done(), turn.result()
                await asyncio.sleep(0.005)
            meanwhile()
            if is_stopped:
                turn.cancel()
            else:
                os.kill(holder, signal.SIGTERM)
            with suppress(asyncio.CancelledError):
                await turn

        self.wait(run())


def _process_of(argv):
    wanted = "".join(f"{each}\0" for each in argv).encode()
    return next((number for number, line in command_lines() if line == wanted), None)
