"""One connection, and passing bytes between two so that each end sees what it would directly."""

from __future__ import annotations

import asyncio
import socket
import struct
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from agentcli.threads import task_group

if TYPE_CHECKING:
    import ssl

BLOCK = 1 << 18
_SECONDS_FOR_LAST_WORDS = 1
_SECONDS_BETWEEN_PROBES = 1
_KEEP_IDLE = getattr(socket, "TCP_KEEPALIVE" if sys.platform == "darwin" else "TCP_KEEPIDLE")


class Stream:
    """Not asyncio's, which after a failed write drops all that the peer had sent before leaving."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(False)
        with suppress(OSError):  # on macOS, if the peer has left already
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connected
        self._has_failed = False

    async def receive(self, most: int = BLOCK) -> bytes:
        """Empty once the peer has finished sending."""
        await asyncio.sleep(0)  # or a fast peer would keep the event loop to itself
        data = await asyncio.get_running_loop().sock_recv(self._socket, most)
        if not data and self._has_failed:  # the system reports a reset only once
            raise ConnectionResetError("The connection was reset")
        return data

    async def send(self, data: bytes) -> None:
        try:
            await asyncio.get_running_loop().sock_sendall(self._socket, data)
        except OSError:
            self._has_failed = True
            raise

    def finish_sending(self) -> None:
        with suppress(OSError):  # it has left, but what it sent may still be on its way
            self._socket.shutdown(socket.SHUT_WR)

    async def until_gone(self) -> None:
        """For a peer that has finished sending, and may or may not be waiting for an answer.

        Only a probe tells. Its system answers for a closed socket too, for about a minute.
        """
        with suppress(OSError):  # on macOS, if it has gone already
            for wait in (_KEEP_IDLE, socket.TCP_KEEPINTVL):
                self._socket.setsockopt(socket.IPPROTO_TCP, wait, _SECONDS_BETWEEN_PROBES)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            while self._socket.getpeername():  # which fails once a probe has met a reset
                await asyncio.sleep(_SECONDS_BETWEEN_PROBES)

    def reset_on_close(self) -> None:
        """So that the peer cannot take a part for the whole."""
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def close(self) -> None:
        self._socket.close()

    async def with_tls(self, context: ssl.SSLContext, host: str) -> Stream:
        reader, writer = await asyncio.open_connection(
            sock=self._socket, ssl=context, server_hostname=host, limit=BLOCK
        )
        return _TlsStream(self._socket, reader, writer)


class _TlsStream(Stream):
    def __init__(
        self, connected: socket.socket, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        super().__init__(connected)
        self._reader, self._writer = reader, writer

    async def receive(self, most: int = BLOCK) -> bytes:
        return await self._reader.read(most)

    async def send(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    def finish_sending(self) -> None:
        self._writer.close()  # TLS cannot close one direction alone

    def close(self) -> None:
        with suppress(AttributeError):  # early Python 3.11, if it has closed already
            self._writer.transport.abort()


async def relay(client: Stream, server: Stream) -> None:
    """Until both have finished sending, or the client has gone."""
    try:
        async with task_group() as group:
            answer = group.create_task(_copy(server, client))
            await _copy(client, server)
            watch = group.create_task(client.until_gone())
            await asyncio.wait([answer, watch], return_when=asyncio.FIRST_COMPLETED)
            answer.cancel()
            watch.cancel()
    except OSError:
        client.reset_on_close()
        server.reset_on_close()
        raise


async def _copy(source: Stream, sink: Stream) -> None:
    while data := await source.receive():
        try:
            await sink.send(data)
        except OSError:
            # It may have said why it left. The other direction passes that on, and then ends both.
            await asyncio.sleep(_SECONDS_FOR_LAST_WORDS)
            raise
    sink.finish_sending()
