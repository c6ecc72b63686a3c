"""Accepting connections, and making them."""

from __future__ import annotations

import asyncio
import errno
import socket
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from agentcli.sandbox.network.streams import Stream, relay

LOOPBACKS = ("127.0.0.1", "::1")
# Each takes two descriptors, of the 1,024 that a process usually has. More wait their turn.
MOST_CONNECTIONS = 256


Serve = Callable[[Stream], Awaitable[None]]
NewSocket = Callable[[int], Awaitable[socket.socket]]


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


async def real_socket(family: int) -> socket.socket:
    """One in the user's own network."""
    return socket.socket(family)


async def connect(addresses: Sequence[str], port: int) -> Stream:
    """To the first that answers. Nothing is looked up again."""
    from aiohappyeyeballs import start_connection

    choices = [(family_of(each), socket.SOCK_STREAM, 0, "", (each, port)) for each in addresses]
    return Stream(await start_connection(choices, happy_eyeballs_delay=0.25))


async def forward(new_socket: NewSocket, port: int, client: Stream) -> None:
    """Joins the client to a loopback port of the network that `new_socket` belongs to."""
    for address in LOOPBACKS:
        with await new_socket(family_of(address)) as attempt:
            attempt.setblocking(False)
            try:
                await asyncio.get_running_loop().sock_connect(attempt, (address, port))
            except ConnectionRefusedError:
                continue
            await relay(client, Stream(attempt))
            return
    client.reset_on_close()  # the nearest to a refusal, once it has been accepted


class Listeners:
    """All listening sockets and their connections, under one limit."""

    def __init__(self) -> None:
        self._serve: dict[socket.socket, Serve] = {}
        self._connections: dict[asyncio.Task[None], socket.socket] = {}
        self._is_paused = False

    async def open(
        self, new_socket: NewSocket, address: str, port: int, serve: Serve
    ) -> socket.socket:
        self._loop = asyncio.get_running_loop()
        listener = await new_socket(family_of(address))
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, port))
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        listener.setblocking(False)
        self._serve[listener] = serve
        if not self._is_paused:
            self._loop.add_reader(listener, self._accept, listener)
        return listener

    def close(self, listener: socket.socket) -> None:
        """Ends its connections too."""
        if self._serve.pop(listener, None):
            self._loop.remove_reader(listener)
            listener.close()
        for task, source in self._connections.items():
            if source is listener:
                task.cancel()

    def close_all(self) -> None:
        for listener in list(self._serve):
            self.close(listener)

    def _accept(self, listener: socket.socket) -> None:
        try:
            accepted, _ = listener.accept()
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                self._pause()
                self._loop.call_later(0.1, self._resume)
            return  # or else the client has left already
        task = self._loop.create_task(self._run(self._serve[listener], accepted))
        self._connections[task] = listener
        task.add_done_callback(partial(self._forget, accepted))
        if len(self._connections) >= MOST_CONNECTIONS:
            self._pause()

    async def _run(self, serve: Serve, accepted: socket.socket) -> None:
        client = Stream(accepted)
        try:
            await serve(client)
        except OSError:  # either side may hang up at any moment
            client.reset_on_close()

    def _forget(self, accepted: socket.socket, task: asyncio.Task[None]) -> None:
        accepted.close()  # here, since a task that is cancelled before it begins does nothing
        del self._connections[task]
        self._resume()

    def _pause(self) -> None:
        self._is_paused = True
        for listener in self._serve:
            self._loop.remove_reader(listener)

    def _resume(self) -> None:
        if self._is_paused and len(self._connections) < MOST_CONNECTIONS:
            self._is_paused = False
            for listener in self._serve:
                self._loop.add_reader(listener, self._accept, listener)
