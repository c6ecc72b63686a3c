"""`edit_file` and `write_file`. Each works out its diff first, and writes only once allowed."""

from __future__ import annotations

import ast
import json
import os
import tomllib
import warnings
from collections.abc import Callable
from typing import Any

from agentcli.errors import Denied, ToolError
from agentcli.events import Json, Notice
from agentcli.storage import digest
from agentcli.text import LARGEST_EDITABLE, clip, count, plain_text
from agentcli.tool import Call, Effect, Mode, Output, Plan, Tool, tool
from agentcli.workspace import Place, Workspace, diff, links
from agentcli.workspace.edits import Edit, apply_edits, rewrite

_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": ast.parse,
    ".json": json.loads,
    ".toml": tomllib.loads,
}
_ECHO_BYTES = 4000


def edit_tools(workspace: Workspace, turn: Callable[[], str]) -> list[Tool]:
    def effect(arguments: dict[str, Any], mode: Mode) -> Effect:
        path = arguments.get("path")
        is_protected = isinstance(path, str) and "\0" not in path and workspace.is_protected(path)
        return "full" if is_protected else "write"

    @tool(effect=effect)
    def edit_file(call: Call, path: str, edits: list[Edit]) -> Plan:
        """Replace text in a file: all edits apply, in order, or none. Each `old` must match
        exactly once, unless `all` is set. Returns the changed lines."""
        place = workspace.writable(workspace.existing(path))
        before = place.read()
        seen = _unchanged(call, place, before)
        if not edits:
            raise ToolError("`edits` is empty.")
        return plan(call, place, before, apply_edits(before, edits), seen)

    @tool(effect=effect)
    def write_file(call: Call, path: str, content: str) -> Plan:
        """Create a file and its folders, or replace a file that you have read in full."""
        place = workspace.writable(workspace.locate(path))
        if path.endswith("/"):
            raise ToolError(f"{path} names a folder. Give a file's path.")
        if not os.path.lexists(place.path):
            return plan(call, place, None, content.encode(), {"unread": 0})
        before = place.read()
        seen = _unchanged(call, place, before)
        if before and (not seen or seen["unread"] or place.name in call.just_read):
            raise ToolError(
                f"{place.name} exists. Read all of it first, in order and in an earlier reply, "
                "or use edit_file, which a file with very long lines needs."
            )
        return plan(call, place, before, rewrite(before, content), {"unread": 0})

    def plan(call: Call, place: Place, before: bytes | None, after: bytes, seen: Json) -> Plan:
        is_edit = "hash" in seen or not seen
        if len(after) > LARGEST_EDITABLE:
            raise ToolError(f"The file would pass the limit of {LARGEST_EDITABLE:,} bytes.")
        if before is not None and not os.access(place.path, os.W_OK):
            raise ToolError(f"{place.name} is read-only.")
        if call.mode != "full" and links.names_of(workspace, str(place.path)).is_shared:
            raise Denied(
                f"{place.name} has a hard link that is secret, protected or outside the root, "
                "which would change with it. That needs --mode full."
            )
        if after == before and is_edit:
            raise ToolError("That changes nothing: an edit keeps the file's line endings.")
        patch = diff.unified(place.name, before, after)
        report = _lines_around(after, patch) if is_edit else count(len(after.splitlines()), "line")
        text = f"Wrote {place.name}: " + "\n" * is_edit + report + _new_fault(place, before, after)
        saw = {place.name: {"hash": digest(after), "unread": min(seen.get("unread", 1), 1)}}

        async def apply() -> Output:
            await workspace.journal.write(
                turn(), place, before, after, lambda warning: call.emit(Notice(warning))
            )
            return Output(text, diff.tally(patch), clip(patch, 100_000), saw=saw)

        return Plan(patch, apply, is_diff=True)

    return [edit_file, write_file]


def _unchanged(call: Call, place: Place, data: bytes) -> Json:
    seen = call.seen.get(place.name, {})
    if seen and seen["hash"] != digest(data):
        raise ToolError(f"{place.name} has changed since you read it. Read it again first.")
    return seen


def _lines_around(data: bytes, patch: str) -> str:
    lines = plain_text(data).split("\n")
    hunks = (
        "\n".join(f"{at}|{lines[at - 1][:300]}" for at in numbers if at <= len(lines))
        for numbers in diff.changed_ranges(patch)
    )
    return clip("\n--\n".join(hunks), _ECHO_BYTES)


def _new_fault(place: Place, before: bytes | None, after: bytes) -> str:
    def fault(data: bytes) -> str:
        try:
            with warnings.catch_warnings(action="ignore"):
                _PARSERS[place.path.suffix](plain_text(data))
        except SyntaxError as error:
            return f"{error.msg} (line {error.lineno})"
        except (ValueError, RecursionError, MemoryError) as error:
            return str(error)
        return ""

    if place.path.suffix not in _PARSERS or len(after) > 1_000_000 or not (found := fault(after)):
        return ""
    return "" if before and fault(before) else f"\nThis introduced a syntax error: {found}"
