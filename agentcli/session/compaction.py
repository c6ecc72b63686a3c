"""Shrinks a conversation to its instructions, the user's words, a summary and the newest step."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from agentcli.errors import ApiError, PromptTooLong
from agentcli.events import Compacted, Emit, Json, Notice, Progress
from agentcli.model import Reply
from agentcli.session.blocks import blocks_of
from agentcli.session.compacted_history import CompactedHistory, digest
from agentcli.session.history import History
from agentcli.session.output import without_shown
from agentcli.session.session import Session
from agentcli.session.tokens import BYTES_PER_TOKEN, estimate
from agentcli.text import clip

THRESHOLD = 200_000
"""Tokens. Chosen by the cost simulation in docs/sessions.md."""
_LONGEST_SUMMARY = 8_000
_NOTHING_YET = "No step had been finished yet."
_ASK_FOR_SUMMARY = (
    "The conversation so far is about to be replaced by your summary of it. The project's "
    "instructions and the user's messages are kept, so do not repeat them. Write what you need in "
    "order to carry on: findings with their path:line, changes made, commands and their outcomes, "
    "dead ends, and what remains to do. Reply with the summary alone, and call no tool."
)


def prompt_limit(window: int) -> int:
    """The largest prompt that leaves room for a reply."""
    return window - min(window // 8, 32_000)


def _most_left_alone(window: int, threshold: int) -> int:
    return min(threshold, window * 3 // 4)


def may_be_due(history: History, window: int, threshold: int, more_bytes: int) -> bool:
    return history.size() + more_bytes / BYTES_PER_TOKEN > _most_left_alone(window, threshold)


def is_due(history: History, window: int, threshold: int) -> bool:
    size = history.size()
    if size <= _most_left_alone(window, threshold):
        return False
    # Short of the window, it has to pay: what would be kept must be under half of what there is.
    kept = history.prefix_size() + estimate(CompactedHistory(history).messages())
    return size > prompt_limit(window) or size > 2 * kept * (history.correction() or 1)


async def compact(
    session: Session,
    window: int,
    ask: Callable[[list[Json]], Awaitable[Reply]],
    emit: Emit,
    correction: float,
) -> float:
    """Returns the share of the window that is left for further work.

    `correction` scales our estimate of tokens, unless the API's own count can.
    """
    history, limit = session.history, prompt_limit(window)
    before, correction = history.size(), history.correction() or correction
    room = int(limit / correction) - history.prefix_size()
    CompactedHistory(history).fit(room)  # fails before a summary is paid for
    kept, summary = CompactedHistory(history), ""
    past = kept.past
    size_of_past = before - estimate(history.messages[len(past) :]) * correction
    if len(past) > 1 and size_of_past < limit:
        emit(Progress("compacting the conversation"))
        summary = await _summary_by_model(past, ask)
    longest = min(limit // 6, _LONGEST_SUMMARY) * BYTES_PER_TOKEN
    kept.summary = clip(summary or digest(history.summary, past) or _NOTHING_YET, longest)
    spare = kept.fit(room)
    # Where results were cut, no file counts as read in full any longer.
    partly_read = {
        name: without_shown(state) | {"unread": 1} for name, state in history.seen.items()
    }
    session.append(
        "compaction",
        summary=kept.summary,
        messages=kept.messages(),
        keeps_attachments=kept.keeps_attachments,
        saw=partly_read if kept.cuts_results else {},
    )
    for loss in kept.losses:
        emit(Notice(f"To fit the context window, {loss}."))
    emit(Compacted(before, history.size(), kept.summary))
    return spare * correction / limit


async def _summary_by_model(past: list[Json], ask: Callable[[list[Json]], Awaitable[Reply]]) -> str:
    try:
        reply = await ask([*past, {"role": "user", "content": blocks_of(_ASK_FOR_SUMMARY)}])
    except (ApiError, PromptTooLong):
        return ""
    return reply.answer if reply.stop_reason in ("end_turn", "stop_sequence", "max_tokens") else ""
