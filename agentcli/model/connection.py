"""The SDK's client, built on first use and shared by every request of the process."""

from __future__ import annotations

import asyncio
import json
import os
import re
import threading
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agentcli.errors import ApiError, Parameter, TransientError
from agentcli.events import Json
from agentcli.model.clients import OPENAI_URL, PROVIDERS, build_client
from agentcli.model.deferred import load_sdk
from agentcli.model.failures import classify_body, classify_exception
from agentcli.model.protocol import Message
from agentcli.model.retries import Pace
from agentcli.text import to_json
from agentcli.threads import in_thread

if TYPE_CHECKING:
    import httpx2

END: Json = {"type": "message_stop"}
"""The last event of a stream, in either API."""
_SIGN_OF_LIFE = re.compile(r"(?i)\W?\s*(keep.?alive|heartbeat|ping)\W*|\s*")


class Connection:
    def __init__(self, provider: str = "anthropic", **client_options: Any) -> None:
        self.provider = provider
        self.pace = Pace()
        self.refusals: dict[tuple[str, str | None], Counter[Parameter]] = defaultdict(Counter)
        """By model and effort, how many forms of each parameter the host has turned down."""
        self.served_windows: dict[str, int | None] = {}
        """By model, what the server has answered when asked."""
        self._options = client_options
        self._client: Any = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._building = threading.Lock()

    def connect(self) -> Any:
        """The SDK's client. Fails if there are no credentials. Sends nothing."""
        with self._building:
            self._client = self._client or build_client(self.provider, self._options)
            return self._client

    @property
    def _given_url(self) -> str:
        variable = PROVIDERS[self.provider].url_variable
        return str(self._options.get("base_url") or os.environ.get(variable, ""))

    @property
    def is_custom(self) -> bool:
        """Whether the endpoint may lack some of the models and features of Anthropic's."""
        return self.provider != "anthropic" or bool(self._given_url)

    @property
    def host(self) -> str:
        """The host's name as far as it is known without loading the SDK, or nothing."""
        default = OPENAI_URL if self.provider == "openai" else ""
        try:
            return urlsplit(self._given_url or default).hostname or ""
        except ValueError:  # `connect` says what is wrong with it
            return ""

    async def events(self, path: str, body: Json, stall: float) -> AsyncGenerator[Json]:
        """Sends one request. It fails once the server has been silent for `stall` seconds."""
        import httpx2

        client = await self.client_for_this_loop()
        sdk, endpoint = load_sdk(PROVIDERS[self.provider].sdk), client.base_url.netloc.decode()
        is_rewritten = self.provider not in ("anthropic", "openai")  # as each cloud's client does
        payload = {"body": body} if is_rewritten else {"content": _serialised(body)}
        options = {"timeout": httpx2.Timeout(stall, connect=10)}
        try:
            response = await client.post(
                path, cast_to=httpx2.Response, options=options, stream=True, **payload
            )
            try:
                async for name, data in _frames(response, client):
                    if event := _event(name, data):
                        yield event
            finally:
                await response.aclose()
        except Exception as error:
            if failure := classify_exception(error, sdk, endpoint):
                raise failure from error
            raise

    async def client_for_this_loop(self) -> Any:
        loop = asyncio.get_running_loop()
        if self._loop not in (None, loop):
            self._client = None  # its pooled sockets belong to an event loop that has ended
        self._loop = loop
        return self._client or await in_thread(self.connect)

    async def close(self) -> None:
        """Closes its pooled sockets. A later request builds a new client."""
        if self._client and self._loop is asyncio.get_running_loop():
            client, self._client = self._client, None
            await client.close()


async def _frames(response: httpx2.Response, client: Any) -> AsyncIterator[tuple[str, str]]:
    """Each server-sent event's name and data. The SDK's own stream skips those with no name."""
    chunks = response.aiter_bytes()
    start = b""
    async for chunk in chunks:  # by the first bytes, since gateways get the content type wrong
        if start := chunk.removeprefix(b"\xef\xbb\xbf").lstrip():
            break
    if start.startswith(b"<"):
        raise ApiError(f"{response.url.host} answered with a web page. Check the base URL.")
    if start.startswith(b"{"):  # the server has ignored `stream`
        yield "whole", b"".join([start, *[chunk async for chunk in chunks]]).decode()
        return

    async def whole_stream() -> AsyncIterator[bytes]:
        yield start
        async for chunk in chunks:
            yield chunk
        yield b"\n\n"  # which some servers leave out after the last event

    # The client's own decoder, because Bedrock's frames are binary.
    async for frame in client._make_sse_decoder().aiter_bytes(whole_stream()):
        yield frame.event or "", frame.data


def _event(name: str, data: str) -> Json | None:
    """Raises the error that a frame reports, if it does."""
    if name == "error":
        raise classify_body(200, data)
    if name == "ping" or _SIGN_OF_LIFE.fullmatch(data):
        return None
    if data.strip() == "[DONE]":
        return END
    event = json.loads(data)
    if not isinstance(event, dict):
        raise TransientError("the stream held malformed data")
    if event.get("error") or "error" in (event.get("type"), event.get("object")):
        raise classify_body(200, data)
    event.setdefault("type", name)
    return event


def _serialised(body: Json) -> bytes:
    messages = [
        each.serialised if isinstance(each, Message) else to_json(each) for each in body["messages"]
    ]
    rest = to_json(body, exclude={"messages"}).removeprefix(b"{")
    return b"".join([b'{"messages":[', b",".join(messages), b"],", rest])
