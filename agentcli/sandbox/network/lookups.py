"""Names into addresses."""

from __future__ import annotations

import asyncio
import socket
import time
from concurrent.futures import Future

from agentcli.config.hosts import LOCALHOST
from agentcli.sandbox.network.connections import LOOPBACKS
from agentcli.threads import in_background

_SECONDS_KEPT = 30


class Lookups:
    """Connections share an answer.

    pnpm and Yarn open one for each request, and a resolver drops some of such a burst, which costs
    five seconds each time.
    """

    def __init__(self) -> None:
        self._recent: dict[str, Future[list[str]]] = {}
        self._expiry = 0.0

    async def addresses(self, host: str) -> list[str]:
        if f".{host}".endswith(f".{LOCALHOST}"):  # whether or not this resolver knows it
            return list(LOOPBACKS)
        if time.monotonic() > self._expiry:
            self._recent, self._expiry = {}, time.monotonic() + _SECONDS_KEPT
        lookup = self._recent.get(host)
        if lookup is None or (lookup.done() and lookup.exception()):
            lookup = self._recent[host] = in_background(lambda: _look_up(host))
        return await asyncio.shield(asyncio.wrap_future(lookup))


def _look_up(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))
