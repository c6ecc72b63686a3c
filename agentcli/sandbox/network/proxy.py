"""The HTTP proxy. A connection carries one tunnel or one plain request, and so reaches one host."""

from __future__ import annotations

import asyncio
import re
import ssl
from contextlib import ExitStack, closing, suppress
from functools import cache

import h11

from agentcli.config.hosts import REGISTRIES, Target, parse_target
from agentcli.errors import explain
from agentcli.sandbox.network.connections import connect
from agentcli.sandbox.network.environment import REFUSE_IN_TLS
from agentcli.sandbox.network.streams import BLOCK, Stream, relay
from agentcli.sandbox.network.upstream import Upstream, upstream_for
from agentcli.sandbox.network.visit import Refused, Visit
from agentcli.threads import in_thread, task_group

LARGEST_HEAD = 64 * 1024
_HEAD_BLOCK = 8192
_PATIENCE = 30
_FOR_ONE_HOP = {
    *(b"connection", b"keep-alive", b"te", b"upgrade", b"host"),
    *(b"proxy-connection", b"proxy-authorization", b"proxy-authenticate"),
}
_TUNNEL_IS_OPEN = h11.Response(status_code=200, reason=b"OK", headers=[])
_ACCESS_DENIED = bytes.fromhex("15030300020231")  # TLS's fatal alert of that name
Headers = list[tuple[bytes, bytes]]


class Failure(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Peer:
    """A stream on which HTTP is spoken."""

    def __init__(self, stream: Stream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream = stream
        self.http = h11.Connection(role, max_incomplete_event_size=LARGEST_HEAD)

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            is_head = self.http.their_state is not h11.SEND_BODY
            self.http.receive_data(await self.stream.receive(_HEAD_BLOCK if is_head else BLOCK))
        return event

    async def send(self, event: h11.Event) -> None:
        await self.stream.send(self.http.send(event) or b"")

    async def pass_body_to(self, other: Peer) -> None:
        while isinstance(event := await self.receive(), h11.Data):
            await other.send(event)
        await other.send(h11.EndOfMessage())


async def serve(visit: Visit, stream: Stream) -> None:
    client = Peer(stream, h11.SERVER)
    try:
        async with asyncio.timeout(_PATIENCE):
            request = await _receive_request(client)
        if isinstance(request, h11.Request):
            handle = _tunnel if request.method == b"CONNECT" else _pass_request
            await handle(visit, client, request)
    except Refused as refusal:
        await _answer(client, 403, str(refusal))
    except Failure as failure:
        await _answer(client, failure.status, str(failure))
    except h11.ProtocolError:
        if client.http.their_state is h11.ERROR:
            await _answer(client, 400, "The request is not HTTP, or its head is too large.")
        else:
            await _answer(client, 502, "The server's answer is not HTTP.")
    except OSError as error:
        await _answer(client, 502, f"The connection broke off: {_reason(error)}")


async def _receive_request(client: Peer) -> object:
    """curl leaves a query that is not ASCII as it is. Most servers take that, but h11 does not."""
    line, end, rest = (await client.stream.receive(_HEAD_BLOCK)).partition(b"\n")
    line = re.sub(rb"[\x80-\xff]", lambda byte: b"%%%02X" % ord(byte[0]), line)
    client.http.receive_data(line + end + rest)
    return await client.receive()


def _reason(error: OSError | ValueError) -> str:
    if isinstance(error, TimeoutError):  # asyncio's has no text
        return "it timed out"
    return str(error) if isinstance(error, ValueError) else explain(error)


async def _answer(client: Peer, status: int, message: str) -> None:
    if client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
        client.stream.reset_on_close()  # an answer has begun, and can only be broken off
        return
    # Most clients show only the status line of a failed tunnel, so the message goes there too.
    line = " ".join(message.split()).encode("ascii", "replace")
    await client.stream.send(
        b"HTTP/1.1 %d %b\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n"
        b"Connection: close\r\n\r\n%b\n" % (status, line, len(line) + 1, line)
    )
    await _let_it_finish(client.stream)


async def _let_it_finish(client: Stream) -> None:
    """Closing on a client that is still sending would make it lose the answer."""
    client.finish_sending()
    with suppress(TimeoutError):
        async with asyncio.timeout(2):
            while await client.receive():
                pass


def _target(authority: bytes, default_port: int | None = None) -> Target:
    try:
        target = parse_target(authority.decode("ascii"), default_port)
    except ValueError as error:
        raise Failure(400, f"The request names no host: {error}.") from None
    if target.host == REGISTRIES:  # an approval of it could not be kept as a pattern
        raise Failure(400, f"The request names no host: {REGISTRIES} stands for a list of them.")
    return target


async def _reach(visit: Visit, target: Target, scheme: str) -> tuple[Peer, Upstream | None]:
    """A connection to the target, or else to the user's proxy."""
    await visit.admit(target)
    upstream = None
    try:
        async with asyncio.timeout(_PATIENCE):
            if upstream := upstream_for(target, scheme):
                await visit.check_for_upstream(target)
                stream = await _connect_to_upstream(visit, upstream)
            else:
                stream = await connect(await visit.addresses_of(target), target.port)
    except (OSError, ValueError) as error:
        way = " through the user's proxy" if upstream else ""
        reason = _reason(error)
        raise Failure(502, f"{target} is allowed, but cannot be reached{way}: {reason}") from None
    return Peer(stream, h11.CLIENT), upstream


@cache
def _trusted_authorities() -> ssl.SSLContext:
    return ssl.create_default_context()  # which reads SSL_CERT_FILE and SSL_CERT_DIR


async def _connect_to_upstream(visit: Visit, upstream: Upstream) -> Stream:
    host, port = upstream.address
    addresses = await visit.lookups.addresses(host)
    with ExitStack() as on_failure:
        stream = on_failure.enter_context(closing(await connect(addresses, port)))
        if upstream.uses_tls:
            stream = await stream.with_tls(await in_thread(_trusted_authorities), host)
        on_failure.pop_all()
    return stream


async def _tunnel(visit: Visit, client: Peer, request: h11.Request) -> None:
    target = _target(request.target)
    try:
        server, upstream = await _reach(visit, target, "https")
    except Refused:
        if (b"proxy-authorization", REFUSE_IN_TLS) not in request.headers:
            raise
        await _refuse_in_tls(client)
        return
    with closing(server.stream):
        if upstream:
            await _ask_for_tunnel(server, target, upstream)
        await client.send(_TUNNEL_IS_OPEN)
        await client.stream.send(server.http.trailing_data[0])
        await server.stream.send(client.http.trailing_data[0])
        await relay(client.stream, server.stream)


async def _refuse_in_tls(client: Peer) -> None:
    await client.send(_TUNNEL_IS_OPEN)
    await client.stream.receive()
    await client.stream.send(_ACCESS_DENIED)
    await _let_it_finish(client.stream)


async def pass_on(visit: Visit, client: Stream, target: Target) -> None:
    """For a client that takes us for the target itself, and so cannot be told of a failure."""
    with suppress(Refused, Failure, h11.ProtocolError):
        server, upstream = await _reach(visit, target, "https")
        with closing(server.stream):
            if upstream:
                await _ask_for_tunnel(server, target, upstream)
            await relay(client, server.stream)


async def _ask_for_tunnel(proxy: Peer, target: Target, upstream: Upstream) -> None:
    headers = [(b"Host", str(target).encode()), *upstream.headers]
    await proxy.send(h11.Request(method="CONNECT", target=str(target), headers=headers))
    await proxy.send(h11.EndOfMessage())
    async with asyncio.timeout(_PATIENCE):
        response = await _final_response(proxy)
    if not 200 <= response.status_code < 300:
        raise Failure(502, f"The user's proxy answered {response.status_code} for {target}.")


async def _pass_request(visit: Visit, client: Peer, request: h11.Request) -> None:
    if not (url := re.fullmatch(rb"(?i)http://([^/?#]*)(.*)", request.target)):
        raise Failure(400, "This is a proxy: it takes CONNECT, or a whole http:// URL.")
    if request.method.upper() == b"TRACE":  # the user's proxy would echo their credentials
        raise Failure(405, "The sandbox's proxy does not pass TRACE on.")
    target = _target(url[1].rpartition(b"@")[2], 80)  # wget leaves a login in the URL
    host = str(target).removesuffix(":80").encode()
    path = url[2] if url[2].startswith(b"/") else b"/" + url[2]
    headers = [(b"Host", host), *_passed_on(request)]
    server, upstream = await _reach(visit, target, "http")
    with closing(server.stream):
        if upstream:
            path, headers = b"http://" + host + path, headers + upstream.headers
        await server.send(h11.Request(method=request.method, target=path, headers=headers))
        async with task_group() as group:  # a server may answer before it has the whole body
            upload = group.create_task(_pass_upload(client, server))
            await _pass_response(server, client)
            upload.cancel()
    await _let_it_finish(client.stream)


async def _pass_upload(client: Peer, server: Peer) -> None:
    with suppress(ConnectionError):  # the server's answer may say why it hung up
        await client.pass_body_to(server)
    with suppress(ConnectionError):
        while await client.stream.receive():
            pass
    server.stream.finish_sending()  # or it would go on working for a client that has left
    await client.stream.until_gone()
    raise ConnectionResetError("The client has left")


async def _pass_response(server: Peer, client: Peer) -> None:
    if client.http.they_are_waiting_for_100_continue:
        await client.send(h11.InformationalResponse(status_code=100, headers=[]))
    response = await _final_response(server)
    status, reason = response.status_code, response.reason
    await client.send(h11.Response(status_code=status, reason=reason, headers=_passed_on(response)))
    await server.pass_body_to(client)


async def _final_response(server: Peer) -> h11.Response:
    try:
        while isinstance(response := await server.receive(), h11.InformationalResponse):
            pass
    except h11.RemoteProtocolError:
        if server.http.trailing_data != (b"", True):  # to h11, hanging up is such an error too
            raise
        response = None
    if not isinstance(response, h11.Response):
        raise Failure(502, "The server hung up without an answer.")
    if response.status_code == 407:  # its page may quote what it was sent
        raise Failure(502, "The user's proxy answered 407: it wants other credentials.")
    if any(name == b"x-squid-error" for name, _ in response.headers):  # as may each of Squid's
        raise Failure(502, f"A proxy on the way answered {response.status_code}.")
    return response


def _passed_on(message: h11.Request | h11.Response) -> Headers:
    dropped = set(_FOR_ONE_HOP)
    if any(name == b"transfer-encoding" for name, _ in message.headers):
        dropped.add(b"content-length")  # by two lengths, a body could pass for a second request
    kept = [each for each in message.headers.raw_items() if each[0].lower() not in dropped]
    return [*kept, (b"Connection", b"close")]
