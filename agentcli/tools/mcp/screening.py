"""Takes flawed items out of a reply before the library sees it, since that would reject it all."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcp import types
from pydantic import BaseModel, TypeAdapter, ValidationError

from agentcli.events import Json
from agentcli.text import first_line

_LISTINGS: dict[str, tuple[str, type[BaseModel]]] = {
    "tools/list": ("tools", types.Tool),
    "prompts/list": ("prompts", types.Prompt),
    "resources/list": ("resources", types.Resource),
    "resources/templates/list": ("resourceTemplates", types.ResourceTemplate),
}
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def qualified(server: str, name: object) -> str:
    """What we call a server's tool or prompt."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{name}")


@dataclass
class Screening:
    """A middleware for the library's client."""

    server: str
    warn: Callable[[str], None]

    async def __call__(self, message: Any, send: Any) -> Json:
        result: Json = await send(message)
        if message.method in _LISTINGS:
            key, shape = _LISTINGS[message.method]
            result[key] = [each for each in result.get(key) or () if self._is_sound(each, shape)]
        elif message.method == "tools/call" and "structuredContent" in result:
            result["content"] = result.get("content") or []
        if message.method == "tools/call" and isinstance(result.get("content"), list):
            result["content"] = [_block_or_note(each) for each in result["content"]]
        return result

    def _is_sound(self, item: object, shape: type[BaseModel]) -> bool:
        if not isinstance(item, dict):
            return False
        flaw = _flaw_in_tool(item) if shape is types.Tool else None
        try:
            shape.model_validate(item)
        except ValidationError as error:
            fault = error.errors()[0]
            flaw = flaw or f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."
        if flaw:
            name = first_line(qualified(self.server, item.get("name")), 80)
            self.warn(f"MCP {shape.__name__.lower()} {name} is left out: {flaw}")
        return not flaw


def _flaw_in_tool(tool: Json) -> str | None:
    """Also mends what does not matter to us."""
    tool.pop("outputSchema", None)
    if not isinstance(schema := tool.get("inputSchema"), dict):
        return "it has no schema."
    if schema.setdefault("type", "object") != "object":
        return "the API takes only an object as a tool's schema."
    for key, kind in (("properties", dict), ("required", list)):
        if not isinstance(schema.get(key), kind):
            schema.pop(key, None)
    return None


def _block_or_note(block: object) -> object:
    try:
        _BLOCK.validate_python(block)
    except ValidationError:
        kind = block.get("type") if isinstance(block, dict) else None
        return {"type": "text", "text": f"[A part of type {kind!r:.40} could not be read.]"}
    return block
