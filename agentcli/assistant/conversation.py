"""One conversation in a project: its turns, its mode and model, its approvals and its past."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, get_args

from agentcli.assistant import prompts
from agentcli.assistant.approvals import Approvals, Ask
from agentcli.assistant.briefing import Briefing
from agentcli.assistant.changes import Changes, Paths
from agentcli.assistant.commands import Commands
from agentcli.assistant.message import all_named_in, from_anywhere, masked, recall_masks
from agentcli.assistant.shared import Shared
from agentcli.config.modes import Mode
from agentcli.errors import AgentError, Paused, UsageError
from agentcli.events import Emit, Event, Json, Prompt, Result, ignore
from agentcli.loop.agent import Agent, Check
from agentcli.loop.tool import result_room
from agentcli.model import Model, switched
from agentcli.session import Session, compaction
from agentcli.session.accounts import Accounts
from agentcli.session.output import Output
from agentcli.session.replay import replay
from agentcli.undo.restoration import Restoration
from agentcli.workspace import citations
from agentcli.workspace.secrets.tokens import MASK

if TYPE_CHECKING:
    from agentcli.assistant.verify import Verifier
    from agentcli.undo.lasting.draft import LastingDraft


class PastTurn(NamedTuple):
    id: str
    prompt: str


class Conversation:
    """Get one from `Project.conversation`. It takes one turn at a time."""

    def __init__(self, shared: Shared, model: Model, approve: Ask | None, *, save: bool) -> None:
        settings = shared.configuration.settings
        self._shared, self._is_saved = shared, save and not settings.no_session
        self._approvals = Approvals(approve, shared.permissions) if approve else None
        self._agent = Agent(
            model=model,
            system=f"{prompts.SYSTEM}\n\n{settings.system}".strip(),
            mode=settings.mode,
            approve=self._approvals,
            max_steps=settings.max_turns,
            timeout=settings.timeout,
            budget=shared.budget,
            compact_at=settings.compact_at or compaction.THRESHOLD,
            brief=Briefing(shared),
        )
        self.is_busy = self.is_in_a_draft = False
        self._before_a_resumed_draft: tuple[Shared, Mode] | None = None
        self.clear()

    # Turns

    async def ask(
        self,
        prompt: str,
        emit: Emit = ignore,
        attachments: Sequence[Output] = (),
        *,
        mentions: Sequence[str] | None = None,
    ) -> Result:
        """Takes one turn. `mentions` are the paths to attach; by default, each `@path` in it."""
        async with self._at_work(emit):
            await recall_masks(self._agent.session.history, self._shared)
            room = result_room(self.model.spec.window)
            attached = [
                *await masked(attachments, self._shared, emit),
                *await all_named_in(prompt, mentions, self._shared, room, emit),
            ]
            return await self._take_turn(lambda to: self._agent.run(prompt, to, attached), emit)

    async def carry_on(self, state: Json, emit: Emit = ignore) -> Result:
        """Goes on with a turn that the model has paused, from its `Paused.state`."""
        self._switch_to(Session(records=state["records"]))
        async with self._at_work(emit):
            return await self._take_turn(partial(self._agent.carry_on, state["turn"]), emit)

    @asynccontextmanager
    async def _at_work(self, emit: Emit) -> AsyncIterator[None]:
        """Its draft is claimed only meanwhile, so that it can be applied between turns."""
        if self.is_busy:
            raise UsageError("This conversation is still at work. Steer it, or start another.")
        self.is_busy = True
        try:
            await self._shared.start(self.model, self.mode, emit)
            draft = self._shared.resources.draft
            if self.is_in_a_draft and (not draft or draft.is_removed):
                self._work_in(draft := self._shared.drafts.new())
                await self._shared.start(self.model, self.mode, emit)
            with draft.claimed() if draft and self.is_in_a_draft else nullcontext():
                yield
        finally:
            self.is_busy = False

    async def attach(self, named: Sequence[str], emit: Emit = ignore) -> list[Output]:
        """From anywhere, so only for `attachments.paths_in` words that the user has typed."""
        return await from_anywhere(named, self._shared, result_room(self.model.spec.window), emit)

    async def _take_turn(self, run: Callable[[Emit], Awaitable[Result]], emit: Emit) -> Result:
        """The result is held back until the hooks have run, since it is always the last event."""
        verifier, result = self._equip(), None

        def pass_on(event: Event) -> None:
            nonlocal result
            if isinstance(event, Result):
                result = self._completed(event)
                return
            if verifier:
                verifier.observe(event)
            if isinstance(event, Prompt) and (draft := self._shared.resources.draft):
                draft.note_turn(self.turn_id or "", event.text, self.id)
            emit(event)

        try:
            await run(pass_on)
            assert result
            if hooks := self._shared.toolset.hooks:
                await hooks.end_of_turn(result, self.turn_id or "", emit)
            return result
        except Paused as paused:
            paused.state = {"turn": paused.state, "records": self._agent.session.records()}
            raise
        finally:
            if result:
                emit(result)

    def _equip(self) -> Verifier | None:
        shared, agent, verifier = self._shared, self._agent, None
        settings, checks = shared.configuration.settings, list[Check]()
        if settings.verify:
            from agentcli.assistant.verify import Verifier

            verifier = Verifier(settings.verify, shared.resources, agent, shared.verify_scripts)
            checks.append(verifier)
        if shared.schema:
            checks.append(shared.schema.check)
            agent.answer_schema = shared.schema.for_the_api
        web_tools = self.model.spec.web_tools if settings.web else ()
        agent.tools, agent.checks = shared.toolset.tools, checks
        agent.server_tools = [*web_tools, *shared.toolset.server_tools]
        return verifier

    def _completed(self, result: Result) -> Result:
        shared = self._shared
        result = replace(
            result, changed=shared.changes.of_turn(self.turn_id or ""), draft=self.draft
        )
        if shared.schema and result.answer is not None and result.status != "unverified":
            data = shared.schema.parse(result.answer)
            result = replace(result, data=data, answer=json.dumps(data, ensure_ascii=False))
        cited = citations.in_answer(shared.resources.workspace, result.answer or "")
        return replace(result, citations=cited)

    def steer(self, message: str) -> None:
        """The model gets it at its next step, which may be the first of the next turn."""
        self._agent.inbox.append(message)

    @property
    def unsent(self) -> list[str]:
        """The steering messages that the model has not got yet."""
        return list(self._agent.inbox)

    def take_back_unsent(self) -> list[str]:
        unsent = self.unsent
        self._agent.inbox.clear()
        return unsent

    def at_the_step_limit(self, go_on: Callable[[], Awaitable[bool]]) -> None:
        """Has `go_on` asked each time that `max_turns` steps have been taken."""
        self._agent.go_on = go_on

    async def compact(self, emit: Emit = ignore) -> str:
        """Gives the summary that stands for the conversation from now on."""
        if not self.turn_id:
            raise AgentError("There is nothing to compact yet.")
        await self._agent.compact(emit)
        return self._agent.session.history.summary

    # Mode and model

    @property
    def mode(self) -> Mode:
        return self._agent.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        if mode not in get_args(Mode):
            raise UsageError(f"{mode} is not one of {', '.join(get_args(Mode))}.")
        if mode == "full" and self.is_in_a_draft:
            raise UsageError("A draft keeps the real files untouched, so it has no full mode.")
        self._agent.mode = mode

    def forget_approvals(self) -> None:
        if self._approvals:
            self._approvals.forget()

    @property
    def model(self) -> Model:
        return self._agent.model

    @model.setter
    def model(self, model: Model | str) -> None:
        self._agent.model = switched(self.model, name=model) if isinstance(model, str) else model

    def set_effort(self, effort: str) -> None:
        self._agent.model = switched(self.model, effort=effort)

    # A lasting draft

    def work_in_a_draft(self) -> None:
        """From now on, in `write` mode. The draft itself is made at the next turn."""
        self._shared.drafts.require_support()
        self.is_in_a_draft, self.mode = True, "write"

    @property
    def draft(self) -> str | None:
        """The id of the one that it works in."""
        draft = self._shared.resources.draft
        return draft.id if draft else None

    def _work_in(self, draft: LastingDraft) -> None:
        self._shared = self._shared.apart(draft)
        self._agent.brief = Briefing(self._shared)

    def _follow_session_to(self, draft: LastingDraft | None) -> None:
        """A resumed session goes on where it was, unless a draft was asked for anyway."""
        if draft:
            if not self.is_in_a_draft:
                self._before_a_resumed_draft = self._shared, self.mode
            self.is_in_a_draft, self.mode = True, "write"
            self._work_in(draft)
        elif self._before_a_resumed_draft:
            self.is_in_a_draft = False
            self._shared, self.mode = self._before_a_resumed_draft
            self._agent.brief, self._before_a_resumed_draft = Briefing(self._shared), None

    @property
    def changes(self) -> Changes:
        return self._shared.changes

    @property
    def commands(self) -> Commands:
        return Commands(self._shared.resources)

    # The past

    @property
    def id(self) -> str | None:
        """That of its saved session. None if it is not saved."""
        return self._agent.session.id

    @property
    def turn_id(self) -> str | None:
        """That of the newest turn."""
        return self._agent.session.history.turn.get("id")

    @property
    def accounts(self) -> Accounts:
        return Accounts(self._agent.session)

    def turns(self) -> list[PastTurn]:
        records = self._agent.session.records()
        return [PastTurn(each["id"], each["words"]) for each in records if each["type"] == "turn"]

    def replay(self, last_turns: int = 0) -> Iterator[Event]:
        return replay(self._agent.session, last_turns)

    async def undo(self, paths: Paths = ()) -> Restoration:
        """Takes back this conversation's newest change, whatever others have done since."""
        return await self._shared.changes.undo(paths, [turn.id for turn in self.turns()])

    async def redo(self, paths: Paths = ()) -> Restoration:
        return await self._shared.changes.redo(paths, [turn.id for turn in self.turns()])

    async def diff(self, paths: Paths = (), *, whole: bool = False, stat: bool = False) -> str:
        """Of its newest change, or of the `whole` conversation."""
        turns = [turn.id for turn in self.turns()]
        return await self._shared.changes.diff(paths, turns, newest_only=not whole, stat=stat)

    async def rewind(
        self, turn_id: str, *, files: bool = True, messages: bool = True
    ) -> list[Restoration]:
        """Goes back to just before that turn: in the files, in the conversation, or in both."""
        ids = [turn.id for turn in self.turns()]
        if turn_id not in ids:
            raise UsageError(f"This conversation has no turn {turn_id}.")

        def finish() -> None:
            if messages:
                self._agent.session.rewind(turn_id)

        if files:
            return await self.changes.rewind(ids[ids.index(turn_id) :], finish)
        finish()
        return []

    def resume(self, session_id: str | None = None, *, fork: bool = False) -> None:
        """Switches to a saved session: the one whose id starts so, or the newest."""
        sessions = self._shared.sessions
        if (found := sessions.find(session_id).stem) == self.id and not fork:
            raise AgentError("That is this session.")
        if draft := self._shared.drafts.of_session(found):
            self._shared.drafts.require_support()
        if not self._is_saved:
            self._switch_to(sessions.view(found))
        else:
            self._switch_to(sessions.fork(found) if fork else sessions.open(found))
        self._follow_session_to(draft)

    def save(self) -> str | None:
        """Stores one that was not to be saved, and gives its id."""
        if self._shared.configuration.settings.no_session:
            return None
        with closing(self._shared.sessions.copy_of(self._agent.session.records())) as saved:
            return saved.id

    def clear(self) -> None:
        """Starts a new session. The old one stays saved."""
        self._switch_to(self._shared.sessions.new() if self._is_saved else Session())

    def _switch_to(self, session: Session) -> None:
        self.close()
        self._agent.session = session
        if any(MASK in str(each) for each in session.history.messages):
            self._shared.resources.workspace.has_masked = True  # so that no edit writes one
        self._shared.open_sessions.add(session)
        self.forget_approvals()

    def close(self) -> None:
        """Lets another process go on with its session."""
        self._agent.session.close()
