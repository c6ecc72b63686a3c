"""Ollama cuts a prompt that is too long, and does not say so. So it is asked for its window."""

from __future__ import annotations

from typing import Any

from agentcli.model.clients import PROVIDERS, sdk_error
from agentcli.model.connection import Connection
from agentcli.model.deferred import load_sdk

_PATIENCE = 5


async def served_window(connection: Connection, model: str) -> int | None:
    """None from any other server. Ollama lists only a model that has just been used."""
    import httpx2

    client = await connection.client_for_this_loop()
    url = str(client.base_url.join("../api/ps" if connection.provider == "openai" else "api/ps"))
    failure = sdk_error(load_sdk(PROVIDERS[connection.provider].sdk))
    try:
        response = await client.get(url, cast_to=httpx2.Response, options={"timeout": _PATIENCE})
        loaded: list[dict[str, Any]] = response.json()["models"]
        windows = {each["name"].lower(): int(each["context_length"]) for each in loaded}
    except (failure, ValueError, LookupError, TypeError, AttributeError):
        return None
    return windows.get(model.lower()) or windows.get(f"{model.lower()}:latest")
