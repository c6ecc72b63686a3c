"""One sandbox's network: its namespace, its proxy, and the ports that lead in and out."""

from __future__ import annotations

import asyncio
import errno
import shutil
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial

from agentcli.config.hosts import LOCALHOST, REGISTRIES, HostPattern, parse_host
from agentcli.errors import ToolError
from agentcli.sandbox.network import shortcut
from agentcli.sandbox.network.connections import (
    LOOPBACKS,
    Listeners,
    NewSocket,
    forward,
    real_socket,
)
from agentcli.sandbox.network.namespace import Namespace, NamespaceError
from agentcli.sandbox.network.streams import Stream
from agentcli.sandbox.network.visit import Ask, Visit
from agentcli.threads import in_thread

# Not PATH, which may lead into the project: nsenter runs outside the sandbox.
_SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin:/run/current-system/sw/bin"
_NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)


class Network:
    """With no `bwrap` there is no namespace, and the proxy listens on the real loopback."""

    def __init__(
        self, allowed: Callable[[], Sequence[str]], *, bwrap: str | None, nsenter: str | None = None
    ) -> None:
        self.problem: str | None = None
        """After `start`: why there is no namespace. Commands must then get no network at all."""
        self._allowed = allowed
        self._registries: list[HostPattern] | None = None
        self._bwrap, self._nsenter = bwrap, nsenter
        self._namespace = Namespace() if bwrap else None
        self._new_socket: NewSocket = self._namespace.new_socket if self._namespace else real_socket
        self._starting: asyncio.Task[None] | None = None
        self._listeners = Listeners()
        self._proxy_ports: set[int] = set()
        self._services: dict[int, list[socket.socket]] = {}
        self._opening_services = asyncio.Lock()
        self._shortcut: socket.socket | None = None
        self._published: dict[int, socket.socket] = {}
        self._dead_ends = 0

    async def start(self) -> None:
        """May be called ahead of time, and again by each command."""
        self._starting = self._starting or asyncio.create_task(self._start())
        await asyncio.shield(self._starting)

    async def _start(self) -> None:
        if not (self._namespace and self._bwrap):
            return
        if not (nsenter := self._nsenter or shutil.which("nsenter", path=_SYSTEM_PATH)):
            self.problem = "nsenter is not installed. It comes with util-linux."
            return
        try:
            await self._namespace.start(self._bwrap, nsenter)
        except NamespaceError as error:
            self.problem = f"{error}."
            self._namespace.close()

    def close(self) -> None:
        self.problem = "It is closed."
        if self._starting:
            self._starting.cancel()
        self._listeners.close_all()
        if self._namespace:
            self._namespace.close()

    @property
    def prefix(self) -> list[str]:
        """Goes before `bwrap --share-net`, which without it would share the user's own network."""
        if self._namespace and (self.problem or not self._namespace.prefix):
            raise ToolError(f"The sandbox has no network. {self.problem or 'It has not started.'}")
        return list(self._namespace.prefix) if self._namespace else []

    def was_bypassed(self) -> bool:
        """Whether a command has tried to get out without the proxy, since this was last asked."""
        if not self._namespace:
            return True  # there is nothing to count by
        before, self._dead_ends = self._dead_ends, self._namespace.dead_ends()
        return self._dead_ends > before

    async def _patterns(self) -> list[HostPattern]:
        allowed = [parse_host(text) for text in self._allowed()]
        if HostPattern(REGISTRIES) not in allowed:
            return allowed
        if self._registries is None:
            self._registries = await in_thread(_read_registries)
        return [each for each in allowed if each.host != REGISTRIES] + self._registries

    async def service_ports(self) -> set[int]:
        """The allowed ports of the user's own machine."""
        return {
            each.port for each in await self._patterns() if each.host == LOCALHOST and each.port
        }

    def passes_on(self, port: int) -> bool:
        """Whether that port of the user's machine was open to the newest command."""
        return port in self._services

    async def open_ports(self) -> set[int]:
        """Where there is no namespace: the ports of localhost that a command may connect to."""
        return self._proxy_ports | await self.service_ports()

    @asynccontextmanager
    async def watch(self, ask: Ask | None = None) -> AsyncIterator[Visit]:
        """The proxy for one command or job. Leaving ends its connections and its open question."""
        await self.start()
        if self.problem:
            raise ToolError(f"The sandbox has no network. {self.problem}")
        await self._open_services()
        visit = Visit(self._patterns, ask)
        visit.has_shortcut = await self._open_shortcut()
        serve = partial(_serve_as_proxy, visit)
        listener = await self._listeners.open(self._new_socket, LOOPBACKS[0], 0, serve)
        visit.port = listener.getsockname()[1]
        self._proxy_ports.add(visit.port)
        try:
            yield visit
        finally:
            self._proxy_ports.discard(visit.port)
            self._listeners.close(listener)

    async def _open_shortcut(self) -> bool:
        """Whether npm's registry is allowed, and can be reached without speaking to the proxy."""
        is_allowed = any(each.matches(shortcut.TARGET) for each in await self._patterns())
        if not (self._namespace and is_allowed):
            return False
        async with self._opening_services:
            if not self._shortcut:
                serve = partial(_serve_shortcut, Visit(self._patterns, None))
                with suppress(PermissionError):  # the proxy is slower, but works
                    self._shortcut = await self._listeners.open(
                        self._new_socket, shortcut.ADDRESS, shortcut.TARGET.port, serve
                    )
        return bool(self._shortcut)

    async def _open_services(self) -> None:
        if not self._namespace:
            return
        async with self._opening_services:
            wanted = await self.service_ports()
            for port in self._services.keys() - wanted:
                self._close_service(port)
            for port in wanted - self._services.keys():
                await self._open_service(port)

    async def _open_service(self, port: int) -> None:
        serve = partial(self._serve_service, port)
        with ExitStack() as on_failure:
            opened = self._services[port] = []
            on_failure.callback(self._close_service, port)
            for address in LOOPBACKS:
                try:
                    opened.append(
                        await self._listeners.open(self._new_socket, address, port, serve)
                    )
                except OSError as error:
                    if error.errno == errno.EADDRINUSE:
                        return  # a job has the port, and keeps it until it ends
                    if error.errno not in _NO_IPV6:
                        raise
            on_failure.pop_all()

    async def _serve_service(self, port: int, client: Stream) -> None:
        if port in await self.service_ports():  # the user may have withdrawn it while a job runs
            await forward(real_socket, port, client)

    def _close_service(self, port: int) -> None:
        for listener in self._services.pop(port):
            self._listeners.close(listener)

    async def publish(self, port: int) -> int:
        """Opens a job's port on the user's 127.0.0.1, and gives the number that it has there."""
        if not self._namespace:
            return port
        if self.problem:
            raise ToolError(f"No port can be opened: {self.problem}")
        if port in self._proxy_ports or port in self._services:
            raise ToolError(f"Port {port} is not a job's.")
        if port not in self._published:
            serve = partial(forward, self._new_socket, port)
            listen_on = partial(self._listeners.open, real_socket, LOOPBACKS[0])
            try:
                self._published[port] = await listen_on(port, serve)
            except OSError:  # taken, or reserved for root
                self._published[port] = await listen_on(0, serve)
        return int(self._published[port].getsockname()[1])

    def unpublish(self, port: int) -> None:
        """Takes the job's own number."""
        if listener := self._published.pop(port, None):
            self._listeners.close(listener)


# Most commands need none of these, so their imports wait.


def _read_registries() -> list[HostPattern]:
    from agentcli.sandbox.network.registries import registries

    return registries()


async def _serve_as_proxy(visit: Visit, client: Stream) -> None:
    from agentcli.sandbox.network.proxy import serve

    await serve(visit, client)


async def _serve_shortcut(visit: Visit, client: Stream) -> None:
    from agentcli.sandbox.network.proxy import pass_on

    await pass_on(visit, client, shortcut.TARGET)
