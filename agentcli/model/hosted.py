"""What the models behind an API have in common: a connection, and how one reply is read."""

from __future__ import annotations

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self, TypeVar

from agentcli.errors import AgentError, HistoryRejected, Parameter, ParameterRejected
from agentcli.events import Emit, Json, Notice, Usage
from agentcli.model import ollama
from agentcli.model.catalog import DEFAULT_MODEL, Spec, spec_of
from agentcli.model.connection import Connection
from agentcli.model.folding import BaseFold
from agentcli.model.prices import load_while_waiting
from agentcli.model.protocol import Reply, Request
from agentcli.model.retries import Pace

T = TypeVar("T")
Refusals = Counter[Parameter]
_WAIT_FOR_USAGE, _WAIT_FOR_CLOSE = 10, 1
_LOSSES: dict[Parameter, str] = {
    "effort": "{} does not take that effort, so it is asked for less, or for none.",
    "reasoning with tools": "{} cannot reason and use tools in this API, so reasoning is off.",
    "pdf": "{} takes no PDFs, so a note stands for each.",
}
log = logging.getLogger(__name__)


def first_not_refused(forms: Sequence[T], refused: int) -> T:
    """Takes a parameter's forms, best first. The last one stays when all have been refused."""
    return forms[min(refused, len(forms) - 1)]


@dataclass(frozen=True)
class HostedModel(ABC):
    name: str = DEFAULT_MODEL
    effort: str | None = None
    context_window: int | None = None
    stall_timeout: float | None = None
    connection: Connection = field(default_factory=Connection)
    long_cache: bool = False
    """Keeps the prompt cached for an hour, which pays where a person pauses between turns."""
    path: ClassVar[str]

    @abstractmethod
    def body(self, request: Request, refusals: Refusals) -> Json: ...

    @abstractmethod
    def fold(self, request: Request, emit: Emit) -> BaseFold: ...

    @cached_property
    def spec(self) -> Spec:
        connection = self.connection
        return spec_of(self.name, self.context_window, connection.provider, connection.host)

    @property
    def pace(self) -> Pace:
        return self.connection.pace

    @property
    def endpoint(self) -> str:
        url = self.connection.connect().base_url
        return f"{url.scheme}://{url.netloc.decode()}{url.path}"

    def warm_up(self) -> None:
        self.connection.connect()

    def switched(self, name: str | None = None, effort: str | None = None) -> Self:
        return replace(self, name=name or self.name, effort=effort or self.effort)

    def helper(self, name: str | None = None) -> Self:
        helper = replace(self, long_cache=False)  # it never waits for a person
        if not name and self.connection.is_custom:
            return helper
        return replace(helper, name=name or "haiku", effort=None)

    async def served_window(self) -> int | None:
        """The window of a local server that would cut a longer prompt, unless the user gave it."""
        if self.context_window or self.spec.known or not self.endpoint.startswith("http:"):
            return None
        windows = self.connection.served_windows
        if self.spec.id not in windows:
            windows[self.spec.id] = await ollama.served_window(self.connection, self.spec.id)
        return windows[self.spec.id]

    def cache_marker(self, refusals: Refusals) -> Json:
        """What to add to a block to have the prompt cached up to it."""
        forms: list[Json] = [{"cache_control": {"type": "ephemeral"}}, {}]
        if self.long_cache:
            forms.insert(0, {"cache_control": {"type": "ephemeral", "ttl": "1h"}})
        return first_not_refused(forms, refusals["cache"])

    async def reply(self, request: Request, emit: Emit) -> Reply:
        """A host that refuses a parameter charges nothing, and is asked again in another form."""
        load_while_waiting()
        asked = self.spec.id, self.effort
        refusals = self.connection.refusals[asked].copy()
        body = self.body(request, refusals)
        while True:
            try:
                reply = await self._send(body, self.fold(request, emit), refusals, emit)
            except (ParameterRejected, HistoryRejected) as error:
                if not (parameter := _parameter_behind(error)):
                    raise
                refusals[parameter] += 1
                refused, body = body, self.body(request, refusals)
                if body == refused:
                    raise
                if parameter in _LOSSES:
                    emit(Notice(_LOSSES[parameter].format(self.spec.id)))
            else:
                self.connection.refusals[asked] = refusals
                return reply

    async def _send(self, body: Json, fold: BaseFold, refusals: Refusals, emit: Emit) -> Reply:
        log.debug("request: %s, %d messages", body["model"], len(body["messages"]))
        # A local server may say nothing for minutes while it reads the prompt.
        stall = self.stall_timeout or (120 if self.spec.known else 900)
        try:
            async with aclosing(self.connection.events(self.path, body, stall)) as events:
                await _read(events, fold)
        except (AgentError, TimeoutError):
            if not fold.is_complete:  # a whole reply is kept, whatever comes after it
                raise
        finally:
            if usage := fold.usage():
                emit(self._charge(usage, refusals))
        return fold.reply()

    def _charge(self, usage: Json, refusals: Refusals) -> Usage:
        written = usage.get("cache_creation_input_tokens")
        is_for_an_hour = "ttl" in self.cache_marker(refusals).get("cache_control", {})
        if written and is_for_an_hour:  # a gateway may not say which kind it wrote
            usage.setdefault("cache_creation", {"ephemeral_1h_input_tokens": written})
        if self.spec.host:
            usage["host"] = self.spec.host
        return Usage(self.spec.id, self.spec.provider, usage)


def _parameter_behind(error: ParameterRejected | HistoryRejected) -> Parameter | None:
    if isinstance(error, ParameterRejected):
        return error.parameter
    return "pdf" if error.part == "media" else None  # many hosts take images, but no PDFs


async def _read(events: AsyncIterator[Json], fold: BaseFold) -> None:
    """Reads to the end, so that the connection can be used again, but does not wait long for it."""
    async with asyncio.timeout(None) as patience:
        async for event in events:
            if fold.has_ended:
                continue
            fold.add(event)
            if fold.is_complete:
                wait = _WAIT_FOR_CLOSE if fold.has_ended else _WAIT_FOR_USAGE
                patience.reschedule(asyncio.get_running_loop().time() + wait)
