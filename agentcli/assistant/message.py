"""Fetches what a user's message names: files, a skill, an MCP server's prompt or resources."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from agentcli.assistant import attachments
from agentcli.assistant.shared import Shared
from agentcli.events import Emit, Event, Notice
from agentcli.sandbox.output.terminal import without_escape_codes
from agentcli.session.history import History
from agentcli.session.output import Output
from agentcli.threads import in_thread
from agentcli.workspace import Workspace
from agentcli.workspace.secrets.masking import MASK


class _Masked(Output):
    """It needs no more masking, however many tasks it is given to."""


async def all_named_in(
    prompt: str, mentions: Sequence[str] | None, shared: Shared, room: int, emit: Emit
) -> list[Output]:
    attached = []
    if mentions := attachments.mentions_in(prompt) if mentions is None else mentions:
        read = partial(attachments.from_mentions, shared.resources.workspace, mentions, room)
        attached += await _off_the_loop(read, emit)
    attached += await shared.toolset.mcp.named_in(prompt, room)
    name, arguments = [*prompt.split(maxsplit=1), "", ""][:2]
    called = (each for each in shared.skills if f"/{each.name}" == name)
    mask = shared.resources.workspace.mask  # it may know more than when the skill was read
    return attached + [Output(mask(skill.attachment(arguments).text)) for skill in called]


async def recall_masks(history: History, shared: Shared) -> None:
    """Or a resumed session would take what an earlier run masked for a change, and send it."""
    if any(MASK in fact for fact in history.facts.values()):
        await in_thread(shared.resources.workspace.survey)


async def masked(given: Sequence[Output], shared: Shared, emit: Emit) -> list[Output]:
    """What comes with a message, such as a piped log. Without any, nothing is waited for."""
    workspace = shared.resources.workspace

    def mask(tell: Emit) -> list[Output]:
        workspace.survey()
        shown: list[Output] = []
        for each in given:
            if (text := _masked_input(each.text, workspace)) != each.text:
                tell(Notice(f"Secrets in {_name_of(each)} were masked: the model sees {MASK}."))
            shown.append(_Masked(**vars(replace(each, text=text))))
        return shown

    is_done = all(isinstance(each, _Masked) for each in given)
    return list(given) if is_done else await _off_the_loop(mask, emit)


def _name_of(given: Output) -> str:
    tag = re.match(r'<input from="(.*)">\n', given.text)
    return tag[1] if tag else "an attachment"


def _masked_input(text: str, workspace: Workspace) -> str:
    body = text.removesuffix("\n</input>")  # a diff that is cut off would take it for a line
    plain = without_escape_codes(body)  # a colour may split a secret
    shown = workspace.mask(plain)
    if shown == plain != body:
        shown = workspace.mask(body)
    return shown + text[len(body) :]


async def from_anywhere(
    named: Sequence[str], shared: Shared, room: int, emit: Emit
) -> list[Output]:
    read = partial(attachments.from_paths, shared.resources.workspace, named, room, anywhere=True)
    return await _off_the_loop(read, emit)


async def _off_the_loop(read: Callable[[Emit], list[Output]], emit: Emit) -> list[Output]:
    """Its notices wait, since `emit` belongs to the loop's thread."""
    notices = list[Event]()
    attached = await in_thread(lambda: read(notices.append))
    for notice in notices:
        emit(notice)
    return attached
