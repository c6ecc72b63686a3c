"""Shrinks a conversation to its instructions, the user's words, a summary and the newest step."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable

from agentcli.errors import ApiError, LimitError, PromptTooLong
from agentcli.events import Compacted, Emit, Json, Notice, Progress
from agentcli.model import Reply
from agentcli.session import Session
from agentcli.session.history import (
    BYTES_PER_TOKEN,
    History,
    blocks_of,
    estimate,
    without_thinking,
)
from agentcli.text import clip, first_line

THRESHOLD = 200_000
"""Tokens. Chosen by the cost simulation in docs/sessions.md."""
_LONGEST_SUMMARY = 8_000
_ASK_FOR_SUMMARY = (
    "The conversation so far is about to be replaced by your summary of it. The project's "
    "instructions and the user's messages are kept, so do not repeat them. Write what you need in "
    "order to carry on: findings with their path:line, changes made, commands and their outcomes, "
    "dead ends, and what remains to do. Reply with the summary alone, and call no tool."
)


def prompt_limit(window: int) -> int:
    """The largest prompt that leaves room for a reply."""
    return window - min(window // 8, 32_000)


def is_due(history: History, window: int, threshold: int) -> bool:
    size = history.size()
    if size <= min(threshold, window * 3 // 4):
        return False
    # Short of the window, it has to pay: what would be kept must be under half of what there is.
    _, step = _split(history)
    kept = [_opening(history, "", history.turn["attachments"], history.words), *step]
    return size > prompt_limit(window) or size > 2 * (history.prefix_size() + estimate(kept))


async def compact(
    session: Session, window: int, ask: Callable[[list[Json]], Awaitable[Reply]], emit: Emit
) -> None:
    history, limit = session.history, prompt_limit(window)
    before, (past, step) = history.size(), _split(history)
    has_past = any(message["role"] == "assistant" for message in past)
    room = min(limit // 6, _LONGEST_SUMMARY) * BYTES_PER_TOKEN
    summary = ""
    if has_past and before - estimate(history.messages[len(past) :]) < limit:
        emit(Progress("compacting the conversation"))
        summary = await _summary_by_model(past, ask)
    summary = clip(summary or _digest(history.summary, past), room)
    messages = _fit(history, summary, step, limit - history.prefix_size(), emit)
    session.append("compaction", summary=summary, messages=messages)
    emit(Compacted(before, session.history.size(), summary))


def largest_part(history: History) -> str:
    parts = {
        "the system prompt and the tools": history.prefix_size(),
        "the attached input": estimate(history.turn["attachments"]),
        "your messages": estimate(history.words),
        **{subject: estimate(text) for subject, text in history.facts.items()},
    }
    name = max(parts, key=parts.__getitem__)
    return f"The largest part that has to stay is {name}, at about {parts[name]:,} tokens."


def _split(history: History) -> tuple[list[Json], list[Json]]:
    """What can be summarised, and the newest step if the model has yet to see its results."""
    messages = history.messages
    replies = [at for at, each in enumerate(messages) if each["role"] == "assistant"]
    if not replies:
        return [], []
    last = replies[-1]
    if any(block["type"] == "tool_use" for block in messages[last]["content"]):
        return messages[:last], messages[last : last + 2]
    if not history.takes_text:
        return messages[:last], []
    return messages[: last + 1], []


async def _summary_by_model(past: list[Json], ask: Callable[[list[Json]], Awaitable[Reply]]) -> str:
    try:
        reply = await ask([*past, {"role": "user", "content": blocks_of(_ASK_FOR_SUMMARY)}])
    except (ApiError, PromptTooLong):
        return ""
    return reply.answer if reply.stop_reason in ("end_turn", "max_tokens") else ""


def _digest(earlier: str, past: list[Json]) -> str:
    """The fallback that needs no model: what was said and called, without the results."""
    lines = [earlier] if earlier else []
    for message in past:
        for block in message["content"]:
            if block["type"] == "tool_use":
                arguments = json.dumps(block["input"], ensure_ascii=False)
                lines.append(f"You called {block['name']} {first_line(arguments, 160)}")
            elif block["type"] == "tool_result" and block.get("is_error"):
                lines.append(f"That failed: {first_line(str(block['content']), 120)}")
            elif block["type"] == "text" and message["role"] == "assistant":
                lines.append(f"You said: {clip(block['text'], 1000)}")
    return "\n".join(lines)


def _opening(history: History, summary: str, attachments: list[Json], words: list[str]) -> Json:
    intro = (
        "Earlier work was dropped to save space; read files again as needed.\n"
        f"<summary>\n{summary}\n</summary>\nThe user's messages follow, oldest first."
    )
    facts = blocks_of("\n\n".join(history.facts.values()))
    return {"role": "user", "content": [*facts, *attachments, *blocks_of(intro, *words)]}


def _fit(history: History, summary: str, step: list[Json], room: int, emit: Emit) -> list[Json]:
    """Gives up as little as it can, least valuable first."""
    attachments, words = history.turn["attachments"], list(history.words)
    least = 300 * len(step)

    def spare() -> int:
        return room - estimate(_opening(history, summary, attachments, words))

    if spare() < least:
        summary = clip(summary, 300)
    if spare() < least and step and attachments:
        attachments = blocks_of("[The attached input has been dropped to save space.]")
        emit(Notice("The attached input no longer fits the context window, and was dropped."))
    cut = 0
    while spare() < least and cut < len(words) - 1:
        words[cut], cut = clip(words[cut], 200), cut + 1
    if spare() < 0:
        raise LimitError(
            f"The conversation cannot be made to fit the context window. {largest_part(history)}"
        )
    if words != history.words:
        emit(Notice("Your oldest messages no longer fit the context window, and were shortened."))
    opening = _opening(history, summary, attachments, words)
    return [opening, *_shrunk(without_thinking(step), spare() * 2 // 3)]


def _shrunk(step: list[Json], room: int) -> list[Json]:
    if estimate(step) <= room:
        return step
    call, results = step
    share = (room - estimate(call)) // len(results["content"]) - 60
    if share < 30:
        text = f"<summary>\n{_digest('', step)}\n(Those results did not fit.)\n</summary>"
        return [{"role": "user", "content": blocks_of(clip(text, max(room, 0) * 2))}]
    shortened = [
        each | {"content": clip(_text_of(each["content"]), share * 2, "Ask for less at a time.")}
        if estimate(each) > share
        else each
        for each in results["content"]
    ]
    return [call, results | {"content": shortened}]


def _text_of(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(each.get("text", f"[{each['type']} dropped]") for each in content)
