"""`search`: a regular expression over the listed files."""

from __future__ import annotations

from dataclasses import replace

from agentcli.errors import ToolError
from agentcli.loop.tool import Call, Tool, tool, with_unlisted
from agentcli.session.output import Output
from agentcli.text import NotText, count
from agentcli.tools.listing import files_under, ignored_note
from agentcli.workspace import Workspace
from agentcli.workspace.secrets.lfs_store import is_in_lfs_store

MOST_BYTES = 20_000
MOST_CONTEXT = 50
_ROOM_FOR_NOTES = 400


def search_tool(workspace: Workspace) -> Tool:
    @tool
    def search(
        call: Call,
        pattern: str,
        path: str = "",
        glob: str | None = None,
        context: int | None = None,
        function_context: bool = False,
        ignore_case: bool = False,
        literal: bool = False,
    ) -> Output:
        """Search files by line with an RE2 regex (no look-around). Gives `path:line:text`, with
        `context` lines around each hit, or with `function_context` its whole function."""
        from agentcli.tools.search.context import FUNCTIONS, Context
        from agentcli.tools.search.pattern import Pattern, escaped
        from agentcli.tools.search.report import report
        from agentcli.tools.search.scanning import scan
        from agentcli.tools.search.workers import scan_in_shares

        wanted = Pattern(escaped(pattern) if literal else pattern, ignore_case)
        place = workspace.existing(path)
        paths, ignored = files_under(workspace, place, glob)
        paths = [each for each in paths if not is_in_lfs_store(each)]
        layer = workspace.layer
        try:
            if place.is_folder:
                found = scan_in_shares([p for p in paths if p not in layer], wanted)
                found += scan([p for p in paths if p in layer], wanted, layer)
            else:
                found = scan(paths, wanted, layer, skips_unreadable=False)
        except NotText:
            raise ToolError(f"{place.name} is binary. Search it with `grep -a`.") from None
        if not found:
            hint = " `\\|` is a literal bar; `|` means or." if "\\|" in pattern else ""
            nothing = f"No matches in {count(len(paths), 'file')}.{hint}"
            return Output(nothing + ignored_note(ignored), "0 hits")
        around = None if context is None else Context(min(max(context, 0), MOST_CONTEXT))
        if function_context:
            around = replace(FUNCTIONS, lines=around.lines) if around else FUNCTIONS
        room = min(call.room, MOST_BYTES) - _ROOM_FOR_NOTES
        text, summary = report(workspace, found, around, room)
        return Output(text + ignored_note(ignored), summary)

    return with_unlisted(search, "literal")
