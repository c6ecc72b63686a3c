"""The sandbox's own network: real bubblewrap and real clients, against servers on loopback."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from support.hosts import (
    BWRAP,
    FAR,
    LARGE,
    free_port,
    in_loop,
    job,
    network_of,
    own_resolver,
    run,
    web_servers,
)
from support.project import until

from agentcli.errors import ToolError
from agentcli.sandbox.network import Network, shortcut


@pytest.fixture(autouse=True)
def lookups(monkeypatch, tmp_path):
    return own_resolver(monkeypatch, tmp_path)


@pytest.fixture
def serve():
    with web_servers() as start:
        yield start


@in_loop
async def test_a_command_keeps_its_user_and_has_no_power_over_the_network():
    async with network_of() as network:
        looks = "id -u; id -g; grep CapEff /proc/self/status; readlink /proc/self/ns/net; "
        looks += "ls /proc/self/fd | wc -l; test -w /proc/sys/net/ipv4/ip_forward || echo fixed"
        (first, _), (second, _) = await run(network, looks), await run(network, looks)
        user, group, _, capabilities, namespace, descriptors, settings = first.split()
        assert (int(user), int(group)) == (os.getuid(), os.getgid())
        assert (int(capabilities, 16), descriptors, settings) == (0, "4", "fixed")
        assert first == second and namespace != os.readlink("/proc/self/ns/net")


@in_loop
async def test_only_the_allowed_port_of_the_users_machine_is_reached(serve):
    allowed, other = serve("127.0.0.1"), serve("127.0.0.1")
    async with network_of(f"localhost:{allowed.port}", "localhost:80") as network:
        for host in ("127.0.0.1", "[::1]", "localhost"):
            assert await run(network, f"curl -s http://{host}:{allowed.port}") == ("served", {})
        assert await run(network, f"curl -s localhost:{other.port}; echo $?") == ("7\n", {})
        _, refused = await run(network, f"curl -s --noproxy '' localhost:{other.port}")
        assert list(refused) == [f"localhost:{other.port}"] and other.seen == []
        network.hosts.append(f"localhost:{other.port}")
        network.hosts.remove(f"localhost:{allowed.port}")
        both = f"curl -s localhost:{other.port} localhost:{allowed.port}; echo $?"
        assert await run(network, both) == ("served7\n", {})


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
@in_loop
async def test_a_jobs_port_serves_commands_and_on_request_the_user(address):
    async def talk(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            writer.write(LARGE)
            writer.write_eof()
            return await reader.read()

    port = free_port()
    knock = f"exec 3<>/dev/tcp/{address}/{port} && echo open"
    async with network_of() as network, network_of() as other, job(network, address, port):
        assert (await run(network, knock))[0] == "open\n"
        assert "refused" in (await run(other, knock))[0]
        with socket.create_server(("127.0.0.1", port)):
            moved = await network.publish(port)
            assert moved != port
            assert await talk(moved) == b"job:" + LARGE
        network.unpublish(port)
        with pytest.raises(ConnectionRefusedError):
            await talk(moved)
        assert await network.publish(port) == await network.publish(port) == port
        assert await talk(port) == b"job:" + LARGE


@in_loop
async def test_a_service_waits_for_the_job_that_has_its_port(serve):
    service = serve("127.0.0.1")
    async with network_of() as network:
        async with job(network, "::1", service.port):
            network.hosts.append(f"localhost:{service.port}")
            assert await run(network, "true") == ("", {})
        assert await run(network, f"curl -s localhost:{service.port}") == ("served", {})
        with pytest.raises(ToolError, match="not a job's"):
            await network.publish(service.port)


@in_loop
async def test_without_a_namespace_there_is_a_problem_and_no_prefix(monkeypatch):
    async def problem_with(bwrap):
        with closing(Network(list, bwrap=bwrap)) as network:
            await network.start()
            with pytest.raises(ToolError):
                _ = network.prefix
            with pytest.raises(ToolError):
                await run(network, "true")
            return network.problem

    assert "made no network" in await problem_with(shutil.which("false"))
    assert "No such file" in await problem_with("/absent/bwrap")
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    assert "nsenter is not installed" in await problem_with(BWRAP)


@in_loop
async def test_npms_registry_has_a_shortcut_only_while_it_is_allowed(serve, monkeypatch):
    proxy, behind = serve(), serve()
    proxy.behind = FAR, behind.port
    monkeypatch.setenv("HTTPS_PROXY", f"http://{FAR}:{proxy.port}")
    fetch = f"curl -s --noproxy '*' http://{shortcut.ADDRESS}:443 || echo refused"
    async with network_of() as network:
        assert (await run(network, fetch))[0] == "refused\n"
        network.hosts.append("registries")
        assert (await run(network, fetch))[0] == "served"
        assert [path for _, path, _ in proxy.seen] == ["registry.npmjs.org:443"]
        network.hosts.clear()
        assert (await run(network, fetch))[0] == "refused\n"


def members_of(namespace):
    found = []
    for link in Path("/proc").glob("[0-9]*/ns/net"):
        with suppress(OSError):
            found += [int(link.parts[2])] * (os.readlink(link) == namespace)
    return found


def namespace_of(network):
    return os.readlink(network.prefix[2].removeprefix("--net="))


def test_nothing_outlives_a_killed_agent():
    code = f"""if True:
        import asyncio, os, sys
        from agentcli.sandbox.network import Network
        async def main():
            network = Network(list, bwrap="{BWRAP}")
            async with network.watch():
                print(os.readlink(network.prefix[2].removeprefix("--net=")), flush=True)
                sys.stdin.read()
        asyncio.run(main())
    """
    with subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1, text=True) as agent:
        (holder,) = members_of(agent.stdout.readline().strip())
        agent.kill()
    until(lambda: not os.path.exists(f"/proc/{holder}/ns/net"))


@in_loop
async def test_closing_leaves_nothing_and_a_lost_holder_is_an_error(serve):
    server = serve()
    before = set(os.listdir("/proc/self/fd"))
    async with network_of(FAR, f"localhost:{server.port}") as network:
        await run(network, f"curl -s {FAR}:{server.port}; curl -sp {FAR}:{server.port}")
        await network.publish(free_port())
        (holder,) = members_of(namespace_of(network))
    await asyncio.to_thread(until, lambda: len(os.listdir("/proc/self/fd")) <= len(before))
    until(lambda: not os.path.exists(f"/proc/{holder}/ns/net"))
    async with network_of() as network:
        os.kill(*members_of(namespace_of(network)), signal.SIGKILL)
        with pytest.raises(ToolError, match="has ended"):
            while True:
                await run(network, "true")
