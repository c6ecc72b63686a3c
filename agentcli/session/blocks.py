"""Which blocks of a conversation can be sent, and what takes the place of the others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import takewhile

from agentcli.events import Json
from agentcli.model import THINKING, Message, Reply, text_block

_MEDIA = ("image", "document")
_KEPT_ON = ("end_turn", "stop_sequence", "tool_use", "pause_turn", "max_tokens")
_RECENT_MESSAGES, _RECENT_CHARACTERS = 100, 100_000


def blocks_of(*texts: str) -> list[Json]:
    return [text_block(text) for text in texts if text.strip()]


def sendable(reply: Reply) -> list[Json]:
    """The part of a reply that can be sent back."""
    blocks = reply.content if reply.stop_reason in _KEPT_ON else []
    if reply.stop_reason != "tool_use":  # its calls did not run, so they have no results
        blocks = list(takewhile(lambda block: block["type"] != "tool_use", blocks))
    return without_final_thinking(filter(_is_accepted, blocks))


def _is_accepted(block: Json) -> bool:
    if block["type"] == "text":
        return bool(block["text"].strip())
    if block["type"] == "thinking":
        return bool(block.get("signature"))
    return True


def without_final_thinking(blocks: Iterable[Json]) -> list[Json]:
    kept = list(blocks)
    while kept and kept[-1]["type"] in THINKING:
        kept.pop()
    return kept


def without_thinking(message: Json) -> Message:
    blocks = [block for block in message["content"] if block["type"] not in THINKING]
    return Message(message, content=blocks)


def without_media(parts: Iterable[Json]) -> list[Json]:
    """Takes messages or blocks. A note stands for each image and PDF."""
    kept = []
    for part in parts:
        holds_blocks = "role" in part or part["type"] == "tool_result"
        if part.get("type") in _MEDIA:
            part = text_block(f"[The API rejected this {part['type']}, so it has been left out.]")
        elif holds_blocks and isinstance(part["content"], list):
            part = part | {"content": without_media(part["content"])}
        kept.append(part)
    return kept


def results_before(messages: Sequence[Json], call_id: str) -> str:
    """The text of the recent results of this call's tool that stand before it, oldest first."""
    blocks = [block for message in messages[-_RECENT_MESSAGES:] for block in message["content"]]
    tools = {each["id"]: each["name"] for each in blocks if each["type"] == "tool_use"}
    results = {each["tool_use_id"]: each for each in blocks if each["type"] == "tool_result"}
    earlier = takewhile(lambda each: each != call_id, tools)
    of_its_tool = (results.get(each, {}) for each in earlier if tools[each] == tools.get(call_id))
    texts = [text for each in of_its_tool if isinstance(text := each.get("content"), str)]
    return "\n".join(texts)[-_RECENT_CHARACTERS:]
