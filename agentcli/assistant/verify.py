"""`--verify`: a command that has to pass when the model finishes, and that it cannot rewrite."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from agentcli.config.modes import unasked_effect
from agentcli.config.permissions import Permission
from agentcli.errors import ToolError, UnverifiedError
from agentcli.events import Emit, Event, Notice, ToolCall, ToolResult
from agentcli.loop.agent import Agent
from agentcli.loop.tool import Call, result_room
from agentcli.sandbox.support import HAS_DRAFTS
from agentcli.session.output import Output
from agentcli.text import first_line, listed, plain_text
from agentcli.threads import in_thread
from agentcli.tools.resources import Resources
from agentcli.workspace import Workspace
from agentcli.workspace.files import parent_of
from agentcli.workspace.scripts import in_shell_text

TIMEOUT = 1800
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_PART_OF_THE_CHECK = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata)/"
    r"|(^|/)(test_[^/]*|conftest\.py|[^/]*[._-](test|spec)s?\.\w+|[^/]*Tests?\.\w+)$"
    r"|(^|/)((GNU)?[Mm]akefile|[Jj]ustfile|tox\.ini|pytest\.ini|noxfile\.py|(vitest|jest)\.config\.\w+)$"
)
_DIFFERS_EACH_TIME = re.compile(r"\d+([.:]\d+)+|\d+ ?m?s\b|0x[0-9a-f]+")
_MAY_BE_THE_SANDBOX = (
    "If it fails for what the sandbox withheld, the code is not at fault: change nothing, and tell "
    "the user what it takes. Otherwise:"
)


class _Outcome(NamedTuple):
    """Of a run, and what tells whether the files are still as they were then."""

    output: Output
    landings: int
    time_ns: int
    granted: list[Permission]
    """What the user allows meanwhile can change the outcome too."""


class Verifier:
    """Made when a turn begins."""

    def __init__(
        self,
        command: str,
        resources: Resources,
        agent: Agent,
        scripts: dict[str, bytes] | None = None,
    ) -> None:
        self._command, self._resources, self._agent = command, resources, agent
        if scripts is None:
            scripts = dict(_scripts_named_in(command, resources.workspace))
        self.scripts = scripts
        self._last: _Outcome | None = None
        self._last_obstructed: str | None = None
        """What the last failure printed, if the sandbox stood in its way."""
        self._models_own_run: str | None = None
        self._named: set[str] = set()
        self._landings_before = 0

    def observe(self, event: Event) -> None:
        """If the model runs the very command and it passes, that counts."""
        match event:
            case ToolCall(call_id, "bash", _, arguments) if (
                arguments.get("command") == self._command
            ):
                is_alike = arguments.keys() <= {"command", "timeout"}
                self._models_own_run = call_id if is_alike else None
                self._landings_before = self._resources.history.landings
            case ToolResult(call_id, "ok", summary, text) if call_id == self._models_own_run:
                has_changed_nothing = self._resources.history.landings == self._landings_before
                if has_changed_nothing and not self._originals():
                    self._remember(Output(text, summary))

    async def __call__(self, answer: str, emit: Emit) -> str | None:
        call_id = f"verify_{os.urandom(4).hex()}"
        emit(ToolCall(call_id, "verify", self._command, {"command": self._command}))
        is_unchanged = await in_thread(self._is_unchanged)
        if self._last and is_unchanged:
            output, summary = self._last.output, f"{self._last.output.summary} (files unchanged)"
        else:
            output = await self._run(call_id, emit)
            summary = output.summary
            self._remember(output)
        emit(ToolResult(call_id, "error" if output.is_error else "ok", summary, output.text))
        await self._name_changed_tests(emit)
        return self._fault_in(output) if output.is_error else None

    def _fault_in(self, output: Output) -> str:
        """A test may open `.env` and yet fail for a real fault, so the model has one look."""
        printed = (line for line in reversed(output.text.split("\n")) if line[:1] not in ("", "["))
        reason = f"{output.summary}. {first_line(next(printed, ''), 200)}".rstrip()
        heading = f"Verification failed: `{' '.join(self._command.split())}`: {reason}"
        if not output.obstacles:
            self._last_obstructed = None
            return f"{heading}\n{output.text}"
        if (failure := _DIFFERS_EACH_TIME.sub("", output.text)) == self._last_obstructed:
            raise UnverifiedError("\n".join([heading, *output.obstacles]))
        self._last_obstructed = failure
        return f"{heading}\n{output.text}\n{_MAY_BE_THE_SANDBOX}"

    async def _run(self, call_id: str, emit: Emit) -> Output:
        agent, originals = self._agent, self._originals()
        effect = unasked_effect(agent.mode)
        names = listed([self._resources.workspace.name(path) for path in originals])
        if originals and (effect == "full" or not HAS_DRAFTS):
            text = f"The check itself has been changed in this turn: {names}. Put it back."
            return Output(text, "not run", is_error=True)
        if originals:
            emit(Notice(note := f"--verify runs {names} as it was before this turn changed it."))
        call = Call(
            id=call_id,
            turn=agent.session.history.turn.get("id", ""),
            mode=agent.mode,
            model=agent.model,
            emit=emit,
            room=result_room(agent.model.spec.window),
            seen={},
            effect=effect,
        )
        output = await self._resources.shell.run(self._command, TIMEOUT, call, pinned=originals)
        return replace(output, text=f"{output.text}\n[{note}]") if originals else output

    def _originals(self) -> dict[str, bytes]:
        """The scripts that have changed, as the check is to find them."""
        originals = {}
        for path, before in self.scripts.items():
            now = _content(self._resources.workspace, path)
            if path.endswith("/package.json") and now not in (None, before):
                before = _with_scripts_of(before, now or b"")
            if now != before:
                originals[path] = before
        return originals

    def _remember(self, output: Output) -> None:
        landings, granted = self._resources.history.landings, list(self._resources.granted)
        self._last = _Outcome(output, landings, time.time_ns(), granted)

    def _is_unchanged(self) -> bool:
        if not self._last or self._resources.history.landings != self._last.landings:
            return False
        if self._resources.granted != self._last.granted:
            return False
        tree = self._resources.main.workspace.tree
        files = tree.listing(tree.top).files
        try:
            paths = (tree.top, *files, *set(map(parent_of, files)))
            return all(os.lstat(path).st_ctime_ns <= self._last.time_ns for path in paths)
        except FileNotFoundError:
            return False

    async def _name_changed_tests(self, emit: Emit) -> None:
        turn = self._agent.session.history.turn.get("id", "")
        if turn not in self._resources.changing_turns:
            return
        changed = await in_thread(lambda: self._resources.history.changed_paths(turn, new=False))
        changed = [name for name in changed if name not in self._named]
        self._named.update(changed)
        if tests := list(filter(_PART_OF_THE_CHECK.search, changed)):
            emit(Notice(f"This turn changed existing tests or their set-up: {listed(tests, 30)}."))
        others = await in_thread(self._other_scripts)
        if scripts := [name for name in changed if name in others and name not in tests]:
            emit(Notice(f"This turn changed what --verify runs: {listed(scripts, 30)}."))

    def _other_scripts(self) -> set[str]:
        """The names of the modules that the check runs, and of the scripts that its own call."""
        workspace, commands = self._resources.workspace, [self._command]
        paths = set[str]()
        for command in commands:  # which grows meanwhile
            for named in in_shell_text(command, workspace.top):
                if named.kind == "python module":
                    path = os.path.normpath(os.path.join(named.folder, *named.name.split(".")))
                    paths |= {f"{path}.py", f"{path}/__main__.py"}
            for path, content in _scripts_named_in(command, workspace):
                paths.add(path)
                inner = _commands_in(path, self.scripts.get(path, content), command)
                commands += [each for each in inner if each not in commands]
        return {workspace.name(path) for path in paths - self.scripts.keys()}


def _scripts_named_in(command: str, workspace: Workspace) -> Iterator[tuple[str, bytes]]:
    for path in _script_paths(command, workspace.top):
        with suppress(ToolError, OSError):  # it is a program from elsewhere
            place = workspace.writable(workspace.locate(path))
            if not workspace.tree.is_ignored(str(place.path)):
                yield str(place.path), place.read()


def _script_paths(command: str, root: str) -> Iterator[str]:
    for named in in_shell_text(command, root):
        if named.kind in ("file", "python script"):
            yield named.path
        elif named.kind == "program on PATH" and named.name in _PACKAGE_MANAGERS:
            yield os.path.join(named.folder, "package.json")


def _commands_in(path: str, content: bytes, caller: str) -> list[str]:
    with suppress(ValueError, AttributeError, ToolError):  # a damaged file runs nothing
        if path.endswith("/package.json"):
            scripts = json.loads(plain_text(content)).get("scripts", {})
            return [str(text) for name, text in scripts.items() if name in caller.split()]
        if path.endswith((".sh", ".bash")) or re.match(rb"#!.*sh\b", content):
            return [plain_text(content)]
    return []


def _content(workspace: Workspace, path: str) -> bytes | None:
    try:
        return workspace.locate(path).read()
    except (ToolError, OSError):
        return None


def _with_scripts_of(before: bytes, now: bytes) -> bytes:
    """Of `package.json` only the scripts are the check. The task may well change the rest."""
    try:
        old, new = json.loads(plain_text(before)), json.loads(plain_text(now))
        scripts = new.get("scripts", {}) | old.get("scripts", {})
    except (ValueError, AttributeError, TypeError, ToolError):
        return before
    if scripts == new.get("scripts", {}):
        return now
    return json.dumps(new | {"scripts": scripts}, indent=2).encode()
