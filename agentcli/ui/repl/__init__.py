"""The REPL: takes a message, runs it as a turn or a command, and goes on whatever happens."""

from __future__ import annotations

import asyncio
import logging
import signal
import sys
from collections.abc import Coroutine
from typing import Any

from agentcli import __version__
from agentcli.assistant import Assistant, attachments
from agentcli.errors import AgentError, explain
from agentcli.events import Event, Prompt, Result, Usage
from agentcli.model.prices import dollars
from agentcli.text import printable
from agentcli.threads import in_thread
from agentcli.tool import Approval, Mode, Output
from agentcli.ui.paint import Painter, safe
from agentcli.ui.pipe import log_event
from agentcli.ui.repl import approvals, commands
from agentcli.ui.repl.terminal import Controls, PlainTerminal, Terminal
from agentcli.ui.transcript import Transcript

_NEXT_MODE: dict[Mode, Mode] = {"read": "confirm", "confirm": "write"}
log = logging.getLogger(__name__)


class Repl:
    def __init__(self, assistant: Assistant, attached: list[Output]) -> None:
        self.assistant, self.agent, self.attached = assistant, assistant.agent, attached
        self.agent.approve, self.agent.go_on = self._approve, self._go_on
        self.always: set[tuple[str, ...]] = set()
        self.is_leaving = False
        self.queued: list[str] = []
        self._work: asyncio.Task[None] | None = None
        self._is_steerable = False
        self._usage: tuple[str, ...] = ()
        painter = Painter(sys.stdout)
        self.transcript = Transcript(
            painter,
            lambda text: self.terminal.write(text),
            assistant.workspace,
            shows_prompts=painter.is_fancy,
        )
        controls = Controls(
            self._tail, self._status, self._is_busy, self._send_later, self.stop, self._cycle_mode
        )
        self.terminal: Terminal = PlainTerminal()
        if painter.is_fancy:
            from agentcli.ui.repl.screen import Screen

            self.terminal = Screen(controls, assistant, commands.described(assistant))

    async def run(self, first_message: str, warnings: list[str]) -> None:
        loop = asyncio.get_running_loop()
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(self.stop))
        try:
            async with self.terminal.open():
                where = f"agent {__version__} in {self.assistant.workspace.root}"
                self.transcript.say(f"{where} · /help lists keys and commands", "dim")
                for warning in warnings:
                    self.transcript.warning(warning)
                self.show_session()
                self._warming = asyncio.create_task(self._warm_up())
                self.queued += [first_message] if first_message.strip() else []
                while not self.is_leaving:
                    message = self.queued.pop(0) if self.queued else await self.terminal.message()
                    if message is None:
                        break
                    await self._do(self._handle(message))
        finally:
            await self.assistant.close()
        if self.agent.session.id and self.agent.session.history.turn:
            print(f"\nResume with: agent -r {self.agent.session.id}")

    async def _warm_up(self) -> None:
        """Loads the SDK while the user types."""
        await asyncio.sleep(0.05)
        try:
            await in_thread(self.assistant.preload)
        except AgentError as error:
            self.transcript.warning(str(error))

    async def _do(self, work: Coroutine[Any, Any, None]) -> None:
        self._work = task = asyncio.create_task(work)
        self.terminal.refresh()
        try:
            await asyncio.wait([task])
        finally:
            if not task.done():  # the process is ending, and the turn has its own cleaning to do
                task.cancel()
                await asyncio.wait([task])
        self.transcript.finish()
        if task.cancelled():
            self.transcript.say("Stopped.", "dim")
            self.give_back_unsent()
        elif error := task.exception():
            log.debug("the REPL's work failed", exc_info=error)
            self.transcript.warning(explain(error))
            self.give_back_unsent()
        self.queued[:0] = self.agent.inbox  # sent too late to steer
        self.agent.inbox.clear()
        self.terminal.refresh()

    def give_back_unsent(self) -> None:
        self.terminal.give_back("\n".join([*self.agent.inbox, *self.queued]))
        self.agent.inbox.clear()
        self.queued.clear()

    async def _handle(self, message: str) -> None:
        if command := commands.find(self.assistant, message):
            self.transcript(Prompt(message))
            return await command(self)
        self.transcript.begin()
        turn = self.agent.session.history.turn
        try:
            attachments.fitting_text("The message", message.encode(), self.agent.model.spec)
            await asyncio.wait([self._warming])
            self._is_steerable = True
            result = await self.assistant.run(message, self.emit, self.attached)
        finally:
            self._is_steerable = False
            if self.agent.session.history.turn is turn:  # it never reached the conversation
                self.queued.insert(0, message)
            else:
                self.attached = []
        if result.error:
            refusal = "A change was refused. Shift-Tab changes the mode."
            self.transcript.warning(refusal if result.status == "denied" else result.error)
            self.give_back_unsent()
        return None

    def emit(self, event: Event) -> None:
        log_event(event)
        self.transcript(event)
        if isinstance(event, Usage | Result):
            self.measure()

    def measure(self) -> None:
        session = self.agent.session
        used = session.history.size() / self.agent.model.spec.window if session.history.turn else 0
        self._usage = f"{used:.0%} context", dollars(session.cost_usd)

    def show_session(self) -> None:
        if self.agent.session.history.turn:
            self.transcript.replay(self.agent.session, last_turns=2)
        self.measure()

    def stop(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()

    def _is_busy(self) -> bool:
        return self._work is not None and not self._work.done()

    def _send_later(self, message: str, steer: bool) -> None:
        command = commands.find(self.assistant, message)
        if command and steer and commands.AT_ONCE.fullmatch(message):
            self._aside = asyncio.ensure_future(command(self))
        elif steer and self._is_steerable and not command:
            self.agent.inbox.append(message)
        else:
            self.queued.append(message)

    def _cycle_mode(self) -> None:
        self.agent.mode = _NEXT_MODE.get(self.agent.mode, "read")

    def _tail(self) -> list[str]:
        waiting = [f"next step: {each}" for each in self.agent.inbox]
        waiting += [f"queued: {each}" for each in self.queued]
        crop = self.transcript.painter.cropped
        rows = [crop(safe(each.partition("\n")[0], "dim")) for each in waiting[-3:]]
        return [*(self.transcript.tail() if self.transcript.activity else ()), *rows]

    def _status(self) -> list[str]:
        """Most important first, since a narrow window cuts the end."""
        model = self.agent.model.spec.id.removeprefix("claude-")
        return [self.agent.mode, self.transcript.status(), printable(model), *self._usage]

    async def _approve(self, approval: Approval) -> bool | str:
        if approval.scope in self.always:
            return True
        question, rows = approvals.present(approval, self.transcript.painter)
        self.transcript.rows(rows, "question")
        self.transcript.previewed = approval.call_id
        scope = "edits" if approval.scope == ("edits",) else "this"
        answer = await self.ask(question, always=scope)
        if answer == "a":
            self.always.add(approval.scope)
            self.transcript.say(f"Allowed {scope} until this session ends, or /mode is set.", "dim")
        return answer != "n" or await self.terminal.line("Why not? (Enter to skip) ")

    async def _go_on(self) -> bool:
        return await self.ask(f"{self.agent.max_steps} steps taken. Go on?") == "y"

    async def ask(self, question: str, always: str = "", default: str = "") -> str:
        """Gives `y` or `n`; or `a`, if there is something that "always" can cover."""
        choices = {"y": "yes", "n": "no"} | ({"a": f"always ({always})"} if always else {})
        activity, self.transcript.activity = self.transcript.activity, ""
        try:
            return await self.terminal.choose(question, choices, default)
        finally:
            self.transcript.activity = activity
