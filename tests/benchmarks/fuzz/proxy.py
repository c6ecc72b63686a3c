"""Requests to the sandbox's proxy. They stay in memory, and no host is allowed."""

import asyncio
from types import SimpleNamespace

from agentcli.sandbox.network import proxy
from agentcli.sandbox.network.visit import Visit

SAMPLES = [
    b"CONNECT a.invalid:443 HTTP/1.1\r\nHost: a\r\n\r\n",
    b"CONNECT [::1]:1 HTTP/1.0\r\n\r\n",
    b"POST http://xn--bcher-kva.invalid:80/a?b HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nx",
]
_LOOP = asyncio.Runner()


async def _nothing():
    return []


async def _answer_to(data):
    reader, answer = asyncio.StreamReader(), bytearray()
    reader.feed_data(data)
    reader.feed_eof()

    async def send(sent):
        answer.extend(sent)

    client = SimpleNamespace(receive=lambda most=-1: reader.read(most), send=send)
    client.finish_sending = client.reset_on_close = lambda: None
    await proxy.serve(Visit(_nothing, None), client)
    return answer


def request(data):
    answer = _LOOP.run(_answer_to(data))
    assert not answer or (answer.startswith(b"HTTP/1.1 4") and answer.count(b"\r\n") == 5)


TARGETS = {"proxy": (request, SAMPLES)}
