"""What a command gets when a host, the user's proxy or the command itself breaks off."""

import asyncio
import socket
import struct
from contextlib import asynccontextmanager, closing, suppress

import pytest
from support.hosts import (
    FAR,
    LARGE,
    in_loop,
    network_of,
    own_resolver,
    run,
    send,
    spawn,
    web_servers,
)

from agentcli.sandbox.network import connections, proxy


@pytest.fixture(autouse=True)
def lookups(monkeypatch, tmp_path):
    return own_resolver(monkeypatch, tmp_path)


@pytest.fixture
def serve():
    with web_servers() as start:
        yield start


GET = "GET http://a.test:{}/ HTTP/1.0\r\n\r\n"


@asynccontextmanager
async def scripted(act):
    """A server that reads a request's head, and then does as it is told."""

    async def answer(reader, writer):
        with closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            await act(reader, writer)

    async with await asyncio.start_server(answer, sock=socket.create_server((FAR, 0))) as server:
        yield server.sockets[0].getsockname()[1]


async def reset(reader, writer):
    at_once = struct.pack("ii", 1, 0)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)


@pytest.mark.parametrize("sent", [GET, "CONNECT a.test:{} HTTP/1.0\r\n\r\n"])
@in_loop
async def test_a_connection_that_is_reset_gets_an_answer(monkeypatch, sent):
    async with scripted(reset) as port, network_of("a.test", FAR, bwrap=None) as network:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{FAR}:{port}")
        async with network.watch() as visit:
            assert (await send(visit, sent.format(port))).startswith(b"HTTP/1.1 502 ")


@pytest.mark.parametrize(
    ("said", "told"), [(b"", b"hung up without an answer"), (b"SSH-2.0\r\n", b"is not HTTP")]
)
@in_loop
async def test_a_host_that_hangs_up_is_told_from_one_that_speaks_no_http(said, told):
    async def say(reader, writer):
        writer.write(said)

    async with (
        scripted(say) as port,
        network_of("a.test", FAR, bwrap=None) as network,
        network.watch() as visit,
    ):
        assert told in await send(visit, GET.format(port))


@in_loop
async def test_a_host_that_stays_silent_is_said_to(monkeypatch):
    async def run_out_of_time(addresses, port):
        async with asyncio.timeout(0):
            await asyncio.Future()

    monkeypatch.setattr(proxy, "connect", run_out_of_time)
    async with network_of("a.test", FAR, bwrap=None) as network, network.watch() as visit:
        answer = await send(visit, GET.format(80))
    assert answer.endswith(b"a.test:80 is allowed, but cannot be reached: it timed out\n")


@pytest.mark.parametrize("way", ["", "--proxytunnel"])
@in_loop
async def test_a_download_that_breaks_off_is_no_success(way):
    async def break_off(reader, writer):
        writer.write(b"HTTP/1.0 200 OK\r\n\r\nhalf")
        await has_arrived.wait()
        await reset(reader, writer)

    has_arrived = asyncio.Event()
    async with scripted(break_off) as port, network_of("a.test", FAR) as network:
        async with network.watch() as visit:
            curl = await spawn(network, visit, f"curl -sN {way} http://a.test:{port}")
            assert await curl.stdout.readexactly(4) == b"half"
            has_arrived.set()
            await curl.communicate()
        assert curl.returncode != 0


@pytest.mark.parametrize("way", ["", "--proxytunnel"])
@in_loop
async def test_a_host_learns_that_its_client_has_left(way):
    async def never_answer(reader, writer):
        has_asked.set()
        with suppress(ConnectionError):
            await reader.read()
        has_left.set()

    has_asked, has_left = asyncio.Event(), asyncio.Event()
    async with (
        scripted(never_answer) as port,
        network_of("a.test", FAR) as network,
        network.watch() as visit,  # as a job's, which lasts
    ):
        curl = await spawn(network, visit, f"curl {way} a.test:{port} & read; kill $!")
        await has_asked.wait()
        await curl.communicate(b"\n")
        await has_left.wait()


@pytest.mark.parametrize(
    "head", ["POST http://a.test:{}/", "CONNECT a.test:{} HTTP/1.0\r\n\r\nPOST /"]
)
@in_loop
async def test_a_host_that_turns_an_upload_down_is_heard(head):
    async def turn_down(reader, writer):
        writer.write(b"HTTP/1.1 413 No\r\nContent-Length: 7\r\n\r\ntoo big")

    def upload(proxy_port, port):
        heard = b""
        with socket.socket() as client:
            client.connect(("127.0.0.1", proxy_port))
            with suppress(ConnectionError):
                client.sendall(f"{head.format(port)} HTTP/1.0\r\n".encode())
                client.sendall(b"Content-Length: %d\r\n\r\n%b" % (len(LARGE), LARGE))
            with suppress(ConnectionError):
                while data := client.recv(1000):
                    heard += data
        return heard

    async with (
        scripted(turn_down) as port,
        network_of("a.test", FAR, bwrap=None) as network,
        network.watch() as visit,
    ):
        for _ in range(5):
            assert (await asyncio.to_thread(upload, visit.port, port)).endswith(b"too big")


@in_loop
async def test_yarn_is_refused_in_a_way_that_it_does_not_retry():
    async with network_of() as network:
        output, refused = await run(network, "curl -sS -x $YARN_HTTPS_PROXY https://a.test")
    assert "access denied" in output and list(refused) == ["a.test:443"]


@in_loop
async def test_an_error_page_of_the_users_proxy_is_not_passed_on(monkeypatch):
    async def quote_the_request(reader, writer):
        writer.write(b"HTTP/1.1 503 No\r\nX-Squid-Error: ERR_DNS_FAIL 0\r\n\r\nBasic canary")

    async with scripted(quote_the_request) as port, network_of("a.test", FAR) as network:
        monkeypatch.setenv("HTTP_PROXY", f"http://me:hunter2@{FAR}:{port}")
        output, _ = await run(network, "curl -s http://a.test")
    assert "503" in output and "canary" not in output


@in_loop
async def test_a_name_below_localhost_is_not_left_to_the_users_proxy(serve, monkeypatch):
    upstream = serve()
    monkeypatch.setenv("HTTP_PROXY", f"http://{FAR}:{upstream.port}")
    async with network_of("*") as network:
        _, refused = await run(network, "curl -s --noproxy '' http://app.localhost:1")
    assert "this machine" in refused["app.localhost:1"] and upstream.seen == []


@in_loop
async def test_nobody_is_asked_about_a_host_named_registries():
    """An answer of "always" would be kept as a pattern that no later command could read."""
    questions = []

    async def ask(host):
        questions.append(host)

    async with network_of(bwrap=None) as network, network.watch(ask) as visit:
        assert (await send(visit, "CONNECT registries:443 HTTP/1.0\r\n\r\n")).startswith(
            b"HTTP/1.1 400"
        )
    assert questions == []


@in_loop
async def test_a_running_job_loses_a_service_that_is_withdrawn(serve):
    service = serve("127.0.0.1")
    async with network_of(f"localhost:{service.port}") as network, network.watch() as visit:
        curl = await spawn(network, visit, f"read; curl -s localhost:{service.port}")
        network.hosts.clear()
        assert (await curl.communicate(b"\n"))[0] == b"" and service.seen == []


@asynccontextmanager
async def asking(way, act):
    """A client that has sent its request, and has finished sending."""
    async with (
        scripted(act) as port,
        network_of("a.test", FAR, bwrap=None) as network,
        network.watch() as visit,
    ):
        reader, writer = await asyncio.open_connection("127.0.0.1", visit.port)
        if way == "tunnel":
            writer.write(f"CONNECT a.test:{port} HTTP/1.0\r\n\r\n".encode())
            await reader.readuntil(b"\r\n\r\n")
        writer.write(GET.format(port).encode())
        writer.write_eof()
        with closing(writer):
            yield visit, reader, writer


@pytest.mark.parametrize("way", ["plain", "tunnel"])
@in_loop
async def test_a_host_that_never_closes_keeps_no_place_for_a_client_that_left(monkeypatch, way):
    async def stay(reader, writer):
        await reader.read()
        has_read.set()
        await is_over.wait()

    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 1)
    has_read, is_over = asyncio.Event(), asyncio.Event()
    async with asking(way, stay) as (visit, _, writer):
        await has_read.wait()
        # The system would take a minute to forget the closed socket.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_LINGER2, 1)
        writer.close()
        async with asyncio.timeout(30):
            assert b" 403 " in await send(visit, "CONNECT b.test:1 HTTP/1.0\r\n\r\n")
        is_over.set()


@pytest.mark.parametrize("way", ["plain", "tunnel"])
@in_loop
async def test_a_client_that_has_only_finished_sending_gets_a_late_answer(way):
    async def answer_after_a_probe(reader, writer):
        await reader.read()
        await asyncio.sleep(2.2)
        writer.write(b"HTTP/1.0 200 OK\r\n\r\nlate")

    async with asking(way, answer_after_a_probe) as (_, reader, _):
        assert (await reader.read()).endswith(b"late")
