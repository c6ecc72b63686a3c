"""Does one item of a batch. In `write` mode it works in a draft, which lands if all ends well."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from agentcli.assistant import attachments
from agentcli.assistant.conversation import Conversation
from agentcli.assistant.shared import Shared
from agentcli.errors import AgentError, AuthError, LimitError, MergeConflict, Paused, explain
from agentcli.events import Emit, Json, Result, as_json, with_spending_of
from agentcli.model import Model
from agentcli.session.output import Output
from agentcli.storage import digest
from agentcli.threads import to_its_end

if TYPE_CHECKING:
    from agentcli.undo.lasting.draft import LastingDraft

_KEPT_OF_A_RESULT = ("answer", "data", "model", "steps", "usage", "cost_usd", "duration_s")


class Outlet(Protocol):
    """Where a batch's results go."""

    identity: str
    """The same in each run that writes to the same place."""
    batch: str
    """The turn as which all items land. A run that goes on from earlier results keeps it."""

    def has_succeeded(self, item: str) -> bool: ...

    def add(self, item: str, result: Result, *, is_of_an_earlier_run: bool = False) -> None: ...

    def count_repeats(self, number: int) -> None: ...


@dataclass
class Items:
    shared: Shared
    prompt: str
    attached: Sequence[Output]
    outlet: Outlet
    emit: Emit
    cut_short: dict[str, list[str]] = field(default_factory=dict)
    """For each item, the drafts that earlier runs left. They go once the item has landed."""

    @property
    def writes(self) -> bool:
        return self.shared.configuration.settings.mode == "write"

    @property
    def key(self) -> str:
        """By this a later run finds what a kill has left."""
        root = os.path.join(self.shared.configuration.root, "")  # it may have been moved since
        return self.key_of(self.outlet.identity.removeprefix(root))

    def key_of(self, item: str) -> str:
        return digest(f"{self.prompt}\0{item}".encode(errors="surrogatepass"))[:32]

    async def take_steps(self, item: str, model: Model, state: Json | None) -> Json | None:
        """Reports the result; or gives the state from which to start the item afresh.

        If the model pauses the turn, `Paused.state` is what to pass here to go on.
        """
        state = state or {}
        draft = self._draft_for(item, state) if self.writes else None
        try:
            result = await self._converse(item, model, draft, state)
            if earlier := state.get("collided"):
                result = with_spending_of(result, [Result("error", **earlier)])
            if not draft:
                self.report(item, result)
                return None
            return await self._settle(item, result, draft, may_try_again=not earlier)
        except Paused as paused:
            paused.state = {"collided": state.get("collided"), "conversation": paused.state}
            if draft and draft.has_changes:
                paused.state |= {"draft": draft.id, "landings": len(draft.landings())}
            raise
        finally:
            if draft and not draft.is_removed and not draft.has_changes:
                draft.remove()
            elif draft:
                draft.close()

    def _draft_for(self, item: str, state: Json) -> LastingDraft:
        drafts = self.shared.drafts
        if "draft" in state and (draft := drafts.shelf.open(state["draft"])):
            draft.claim()
            draft.go_back_to(state["landings"])  # a kill may have come after a later step's calls
            return draft
        if "draft" in state:  # the user has removed it, so the conversation no longer holds
            del state["conversation"]
        (draft := drafts.new()).append({"type": "batch", "key": self.key, "item": item})
        return draft

    async def _converse(
        self, item: str, model: Model, draft: LastingDraft | None, state: Json
    ) -> Result:
        shared = self.shared.apart(draft, is_one_of_many=True)
        conversation = Conversation(shared, model, None, save=False)
        template = self.prompt if "{}" in self.prompt else self.prompt + "\n\n{}"
        item = _without_gits_quotes(item)
        mentions = [each.replace("{}", item) for each in attachments.mentions_in(self.prompt)]
        prompt = template.replace("{}", item)
        try:
            if "conversation" in state:
                if draft and not draft.newest("turn"):  # it was made after the turn began
                    draft.note_turn(os.urandom(6).hex(), prompt, None)
                return await conversation.carry_on(state["conversation"], self.emit)
            return await conversation.ask(prompt, self.emit, self.attached, mentions=mentions)
        except LimitError as error:
            return Result("limit").failed("limit", str(error))
        finally:
            await shared.resources.close()

    async def _settle(
        self, item: str, result: Result, draft: LastingDraft, *, may_try_again: bool
    ) -> Json | None:
        if result.status == "ok":
            fields = {
                key: value for key, value in as_json(result).items() if key in _KEPT_OF_A_RESULT
            }
            draft.append({"type": "passed", "result": fields, "turn": self.outlet.batch})
            try:
                changed = await self.shared.drafts.land(draft, self.outlet.batch)
            except MergeConflict as conflict:
                if may_try_again:
                    await to_its_end(draft.remove)
                    return {"collided": fields}
                result = result.failed("error", str(conflict))
            except (AgentError, OSError) as error:
                result = result.failed("error", explain(error))
            else:  # the draft goes last, so that a later run can finish what a kill cuts short
                self.report(item, replace(result, changed=tuple(changed), draft=None))
                await to_its_end(draft.remove)
                for draft_id in self.cut_short.pop(item, ()):
                    if outdated := self.shared.drafts.shelf.open(draft_id):
                        await to_its_end(outdated.remove)
                return None
        draft.append({"type": "kept"})
        kept = draft.id if draft.has_changes else None
        self.report(item, replace(result, changed=(), draft=kept))
        return None

    async def finish_what_a_kill_left(self) -> None:
        """An item that had passed is landed, not done again."""
        for draft in self.shared.drafts.shelf.all():
            batch = draft.newest("batch")
            if not batch or batch["key"] != self.key or draft.newest("kept"):
                continue
            item, passed = batch["item"], draft.newest("passed")
            with draft.claimed():
                if passed and not self.outlet.has_succeeded(item):
                    self.outlet.batch = passed["turn"]
                    with suppress(MergeConflict):  # then it is done again
                        changed = tuple(await self.shared.drafts.land(draft, self.outlet.batch))
                        result = Result("ok", **passed["result"], changed=changed)
                        self.outlet.add(item, result, is_of_an_earlier_run=True)
                if self.outlet.has_succeeded(item) or not draft.landings():
                    await to_its_end(draft.remove)
                else:
                    self.cut_short.setdefault(item, []).append(draft.id)

    def report(self, item: str, result: Result) -> None:
        self.outlet.add(item, result)
        if result.status == "auth":
            raise AuthError(result.error)


def _without_gits_quotes(item: str) -> str:
    r"""`git ls-files` prints café.py as "caf\303\251.py", which names no file."""
    if item.isascii() and re.fullmatch(r'"(?:[^"\\]*\\[23][0-7]{2})+[^"\\]*"', item):
        name = item[1:-1].encode().decode("unicode_escape").encode("latin-1")
        return name.decode(errors="replace")
    return item
