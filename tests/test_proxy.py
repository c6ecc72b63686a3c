"""The proxy: real clients in the sandbox, against servers on loopback."""

import asyncio
import base64
import hashlib
import sys

import pytest
from support.hosts import (
    FAR,
    LARGE,
    in_loop,
    network_of,
    new_certificate,
    own_resolver,
    run,
    send,
    web_servers,
)

from agentcli.config.hosts import Target, parse_target
from agentcli.sandbox.network import certificates, connections
from agentcli.sandbox.network.upstream import upstream_for


@pytest.fixture(autouse=True)
def lookups(monkeypatch, tmp_path):
    return own_resolver(monkeypatch, tmp_path)


@pytest.fixture
def serve():
    with web_servers() as start:
        yield start


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return new_certificate(tmp_path_factory.mktemp("tls"))


@in_loop
async def test_an_allowed_host_is_reached_under_the_users_authority(
    serve, certificate, monkeypatch, lookups
):
    plain, secure = serve(), serve(tls=certificate)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("PIP_CERT", "/absent.pem")
    assert certificates() == ({"SSL_CERT_FILE": str(certificate)}, [str(certificate)])
    digest = hashlib.sha256(LARGE).hexdigest()
    async with network_of("a.test", FAR) as network:
        for url in (f"http://a.test:{plain.port}", f"https://a.test:{secure.port}"):
            fetch = f"curl -sS {url}/large"
            assert await run(network, f"{fetch} | sha256sum") == (f"{digest}  -\n", {})
            assert await run(network, f"{fetch} | curl -sS --data-binary @- {url}") == (digest, {})
            assert await run(network, f"{fetch} | curl -sS -X POST -T - {url}") == (digest, {})
            python = f"import urllib.request as r; print(r.urlopen('{url}').read())"
            assert await run(network, f'{sys.executable} -c "{python}"') == ("b'served'\n", {})
        assert lookups == ["a.test"] * 8  # one for each command: the address judged is used
        assert await run(network, f"curl -sS -x $YARN_HTTPS_PROXY {url}") == ("served", {})
        around = f"curl -s --noproxy '*' {FAR}:{plain.port}; echo $?"
        assert await run(network, around) == ("7\n", {})


@in_loop
async def test_a_refusal_is_told_to_its_own_command_and_needs_no_lookup(lookups):
    async with network_of("a.test:1") as network:
        plain, tunnel, innocent = await asyncio.gather(
            run(network, "curl -s http://a.test"),
            run(network, "curl -s https://b.test; echo $?"),
            run(network, "echo ModuleNotFoundError ENOTFOUND"),
        )
    assert "--allow-host a.test:80" in plain[0] and plain[1] == {"a.test:80": plain[0].strip()}
    assert tunnel[0] == "56\n" and list(tunnel[1]) == ["b.test:443"]
    assert innocent[1] == {} and lookups == []


@pytest.mark.parametrize("host", ["home.test", "zero.test", "mapped.test", "127.0.0.1", "0.0.0.0"])
@in_loop
async def test_an_allowed_name_does_not_lead_to_the_users_machine(serve, host):
    server = serve("127.0.0.1")
    async with network_of("*", "home.test") as network:
        for way in ("", "--proxytunnel"):
            _, refused = await run(network, f"curl -s --noproxy '' {way} {host}:{server.port}")
            (reason,) = refused.values()
            assert "this machine" in reason and server.seen == []
        network.hosts.append(f"localhost:{server.port}")
        assert await run(network, f"curl -s home.test:{server.port}") == ("served", {})


@in_loop
async def test_the_user_is_asked_once_for_each_host_while_the_command_waits(serve, lookups):
    port, questions = serve().port, []

    async def ask(host):
        questions.append(host)
        await asyncio.sleep(0.05)
        return host.startswith("a.")

    fetch = f"for n in a b a b a b; do curl -sf $n.test:{port} & done; wait"
    async with network_of(FAR) as network:
        output, refused = await run(network, fetch, ask)
        assert output == "served" * 3 and "declined" in refused[f"b.test:{port}"]
        assert sorted(questions) == [f"a.test:{port}", f"b.test:{port}"]
        assert "b.test" not in lookups
        assert len((await run(network, fetch))[1]) == 2


@in_loop
async def test_a_question_ends_with_its_command():
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def ask(host):
        asked.set()
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    async with network_of(bwrap=None) as network:
        async with network.watch(ask) as visit:
            waiting = asyncio.create_task(send(visit, "CONNECT a.test:1 HTTP/1.0\r\n\r\n"))
            await asked.wait()
        await withdrawn.wait()
        assert await waiting == b"" and "not said yet" in visit.refused["a.test:1"]


@in_loop
async def test_one_connection_carries_one_request_to_one_host(serve, monkeypatch):
    upstream = serve("127.0.0.1")
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{upstream.port}")
    second = "GET http://b.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n"
    two_lengths = "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\nContent-Length: 4\r\n"
    two_lengths += f"Transfer-Encoding: chunked\r\n\r\n{len(second):x}\r\n{second}\r\n0\r\n\r\n"
    async with network_of("a.test", FAR, bwrap=None) as network, network.watch() as visit:
        answer = await send(visit, "GET http://a.test HTTP/1.1\r\nHost: b.test\r\n\r\n" + second)
        assert answer.count(b"served") == 1 and b"Connection: close" in answer
        assert hashlib.sha256(second.encode()).hexdigest().encode() in await send(
            visit, two_lengths
        )
    seen = [(path, headers["Host"]) for _, path, headers in upstream.seen]
    assert seen == [("http://a.test/", "a.test")] * 2


@in_loop
async def test_a_login_in_the_url_as_wget_sends_it_has_no_say_in_the_host(serve, monkeypatch):
    upstream = serve("127.0.0.1")
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{upstream.port}")
    async with network_of("a.test", FAR, bwrap=None) as network, network.watch() as visit:
        assert b"served" in await send(visit, "GET http://me:pw@a.test/x@y HTTP/1.0\r\n\r\n")
        assert b" 403 " in await send(visit, "GET http://a.test:80@b.test/ HTTP/1.0\r\n\r\n")
    assert list(visit.refused) == ["b.test:80"]
    assert [(path, each["Host"]) for _, path, each in upstream.seen] == [
        ("http://a.test/x@y", "a.test")
    ]


@in_loop
async def test_a_query_that_is_not_ascii_is_escaped_and_the_body_is_not(serve):
    server, word = serve(), "é".encode().decode("latin-1")
    request = f"POST http://a.test:{server.port}/?q={word}%20 HTTP/1.0\r\n"
    async with network_of("a.test", FAR, bwrap=None) as network, network.watch() as visit:
        answer = await send(visit, f"{request}Content-Length: 2\r\n\r\n{word}")
    assert answer.endswith(hashlib.sha256("é".encode()).hexdigest().encode())
    assert [path for _, path, _ in server.seen] == ["/?q=%C3%A9%20"]


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ("\x16\x03\x01\x02\x00\r\n\r\n", 400),
        ("GET / HTTP/1.0\r\n\r\n", 400),
        ("GET ftp://a.test/ HTTP/1.0\r\n\r\n", 400),
        ("GET http://a.test@/ HTTP/1.0\r\n\r\n", 400),
        ("CONNECT a.test@b.test:1 HTTP/1.0\r\n\r\n", 400),
        ("CONNECT a.test HTTP/1.0\r\n\r\n", 400),
        ("CONNECT *.test:1 HTTP/1.0\r\n\r\n", 400),
        ("CONNECT 2130706433:1 HTTP/1.0\r\n\r\n", 400),
        pytest.param(f"GET http://c.test/ HTTP/1.0\r\nX: {'x' * 100_000}\r\n\r\n", 400, id="long"),
        ("TRACE http://c.test/ HTTP/1.0\r\n\r\n", 405),
        ("CONNECT c.test:1 HTTP/1.0\r\n\r\n", 502),
    ],
)
@in_loop
async def test_a_request_that_cannot_be_served_gets_an_answer(sent, status):
    async with network_of("*", bwrap=None) as network, network.watch() as visit:
        assert (await send(visit, sent)).startswith(b"HTTP/1.1 %d " % status)
    assert visit.refused == {}


@in_loop
async def test_connections_past_the_limit_wait_their_turn(monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 3)
    async with network_of(bwrap=None) as network, network.watch() as visit:
        idle = [await asyncio.open_connection("127.0.0.1", visit.port) for _ in range(3)]
        waiting = asyncio.create_task(send(visit, "CONNECT a.test:1 HTTP/1.0\r\n\r\n"))
        assert not (await asyncio.wait([waiting], timeout=0.3))[0]
        for _, writer in idle:
            writer.close()
        assert b" 403 " in await waiting


@pytest.mark.parametrize("scheme", ["http", "https"])
@in_loop
async def test_the_users_proxy_is_used_and_its_password_stays_outside(
    serve, certificate, monkeypatch, scheme
):
    upstream, secure = serve(tls=scheme == "https" and certificate), serve(tls=certificate)
    upstream.behind = secure.server_address
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    for name in ("HTTP_PROXY", "https_proxy"):
        monkeypatch.setenv(name, f"{scheme}://me:hunter%402@b.test:{upstream.port}")
    async with network_of("*.test", FAR) as network:
        fetch = "curl -sS http://unknown-here.test; curl -sS https://a.test/large | wc -c"
        assert await run(network, fetch) == (f"served{len(LARGE)}\n", {})
        token = base64.b64encode(b"me:hunter@2").decode()
        assert [(path, each["Proxy-Authorization"]) for _, path, each in upstream.seen] == [
            ("http://unknown-here.test/", f"Basic {token}"),
            ("a.test:443", f"Basic {token}"),
        ]
        _, refused = await run(network, "curl -s https://home.test https://other.example")
        assert len(refused) == len(upstream.seen) == 2
        upstream.status = 407
        output, _ = await run(network, "env; curl -sv http://a.test https://a.test")
        assert output.count("< HTTP/1.1 502 The user's proxy answered 407") == 2
        assert "hunter" not in output and token not in output
        monkeypatch.setenv("NO_PROXY", "a.test")
        assert await run(network, f"curl -sS https://a.test:{secure.port}") == ("served", {})


def test_no_proxy_takes_domains_ports_and_ranges(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", ".a.test, B.test:8443,*.c.test,10.0.0.0/8,::1,<local>")
    direct = ["a.test:1", "x.a.test:1", "b.test:8443", "x.c.test:1", "10.1.1.1:1", "localhost:1"]
    assert not any(upstream_for(parse_target(each), "https") for each in direct)
    assert all(upstream_for(parse_target(each), "https") for each in ("xa.test:1", "b.test:443"))
    for wrong in ("socks5://me:hunter2@proxy.test", "http://me:hunter2/x@proxy.test"):
        monkeypatch.setenv("ALL_PROXY", wrong)
        with pytest.raises(ValueError, match="user's proxy") as error:
            upstream_for(Target("d.test", 443), "https")
        assert "hunter2" not in str(error.value)


@in_loop
async def test_a_burst_of_connections_shares_a_lookup_unless_it_failed(serve, lookups):
    port = serve().port
    async with network_of("*.test", FAR, bwrap=None) as network, network.watch() as visit:
        request = f"GET http://a.test:{port}/ HTTP/1.0\r\n\r\n"
        answers = await asyncio.gather(*(send(visit, request) for _ in range(4)))
        assert all(each.endswith(b"served") for each in answers)
        for _ in range(2):
            assert b"not known" in await send(visit, "CONNECT c.test:1 HTTP/1.0\r\n\r\n")
    assert lookups == ["a.test", "c.test", "c.test"]
