"""`edit_file` and `write_file`. Each works out its diff first, and writes only once allowed."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from agentcli.config.modes import Effect, Mode
from agentcli.errors import Denied, ToolError
from agentcli.events import Json
from agentcli.loop.approval import FileChange
from agentcli.loop.calls import refusal_of
from agentcli.loop.tool import Call, Plan, Tool, tool, with_unlisted
from agentcli.session.output import Output
from agentcli.storage import digest
from agentcli.text import LARGEST_EDITABLE, Encoding, clip, count, is_binary, plain_text
from agentcli.threads import to_its_end
from agentcli.tools import encodings
from agentcli.tools.edit import feedback
from agentcli.tools.edit.cells import edit_cells, write_cells
from agentcli.tools.edit.splicing import Edit, apply_edits, rewrite
from agentcli.tools.edit.surprises import Surprises
from agentcli.tools.notebook import SUFFIX, Notebook, is_notebook, is_view, with_outputs_blanked
from agentcli.tools.resources import Resources
from agentcli.workspace import Place, Workspace, diff
from agentcli.workspace.secrets.masking import MASK

_LARGEST_SHOWN_PATCH = 100_000


@dataclass(frozen=True)
class Original:
    """A file as a call finds it."""

    place: Place
    data: bytes | None
    """None if there is no such file yet."""
    encoding: Encoding
    named_encoding: str | None
    notebook: Notebook | None
    seen: Json

    @property
    def text(self) -> str:
        return plain_text(self.data or b"", self.encoding)


def edit_tools(resources: Resources) -> list[Tool]:
    workspace = resources.workspace

    def effect(arguments: dict[str, Any], mode: Mode) -> Effect:
        path = arguments.get("path")
        is_protected = isinstance(path, str) and "\0" not in path and workspace.is_protected(path)
        return "full" if is_protected else "write"

    @tool(effect=effect)
    def edit_file(call: Call, path: str, edits: list[Edit], encoding: str | None = None) -> Plan:
        """Replace text in a file: all edits apply, in order, or none. Each `old` must match
        once, unless `all` is set. Keep it short: in `old`, a line `[...]` (not with `all`) stands
        for the lines up to the first that starts as the next one does."""
        if len(edits) == 1 and not edits[0].old and not workspace.locate(path).exists:
            return write(call, path, edits[0].new, encoding)  # as other assistants create a file
        place = workspace.writable(workspace.existing(path))
        data = place.read()
        old = _original(call, place, data, encoding)
        if not edits:
            raise ToolError("`edits` is empty. Give at least one `old` and `new`.")
        if any(MASK in each.old for each in edits) and MASK not in old.text:
            raise ToolError(f"{MASK} stands for a secret. Quote only text before or after it.")
        surprises = Surprises()
        if old.notebook:
            after = edit_cells(old.notebook, data, edits, workspace.mask)
        else:
            after = apply_edits(data, edits, old.encoding, workspace.mask, surprises.follow)
        if after == data:
            raise ToolError("That changes nothing: line endings and cells' outputs are kept.")
        return _plan(resources, call, old, after, surprises)

    @tool(effect=effect)
    def write_file(call: Call, path: str, content: str, encoding: str | None = None) -> Plan:
        """Create a file and its folders, or replace a file that you have read in full."""
        return write(call, path, content, encoding)

    def write(call: Call, path: str, content: str, encoding: str | None) -> Plan:
        workspace.survey()
        place = workspace.writable(workspace.locate(path))
        if path.endswith("/"):
            raise ToolError(f"{path} names a folder. Give a file's path.")
        data = place.read() if place.exists else None
        old = _original(call, place, data, encoding)
        if data and (old.seen.get("unread", 1) or place.name in call.just_read):
            raise ToolError(
                f"{place.name} exists. Read all of it first, in order and in an earlier reply, "
                "or use edit_file, which a file with very long lines needs."
            )
        if is_notebook(place.name) and is_view(content):
            notebook = old.notebook or Notebook.empty()
            after = write_cells(notebook, data or b"", with_outputs_blanked(content))
        else:
            after = rewrite(data or b"", content, old.encoding)
        return _plan(resources, call, old, after, None)

    return [with_unlisted(each, "encoding") for each in (edit_file, write_file)]


def _original(call: Call, place: Place, data: bytes | None, encoding: str | None) -> Original:
    seen = {} if data is None else call.seen.get(place.name, {})
    if data is not None and seen and seen["hash"] != digest(data):
        raise ToolError(f"{place.name} has changed since you read it. Read it again first.")
    if data and is_binary(data):
        raise ToolError(f"{place.name} is binary. Change it with a command.")
    named = encodings.name_in_force(encoding, seen)
    chosen = encodings.chosen(data or b"", named, is_given=bool(encoding))
    return Original(place, data, chosen, named, Notebook.parse(place.name, data or b""), seen)


def _plan(
    resources: Resources, call: Call, old: Original, after: bytes, surprises: Surprises | None
) -> Plan:
    """`surprises` is None if the whole file is written."""
    workspace, place, before = resources.workspace, old.place, old.data
    if len(after) > LARGEST_EDITABLE:
        raise ToolError(f"The file would pass the limit of {LARGEST_EDITABLE:,} bytes.")
    if before is not None and not os.access(place.source, os.W_OK):
        raise ToolError(f"{place.name} is read-only. Ask the user whether it may be changed.")
    _check_protection(workspace, call, place)
    _check_submodules(workspace, call, old, after)
    _check_for_masks(workspace, old, after)
    patch = diff.unified(place.name, before, after, encoding=old.encoding)
    text = _report(workspace, old, after, patch, surprises)
    state: Json = {"hash": digest(after), "unread": 0}
    if surprises is not None:
        state["unread"] = min(old.seen.get("unread", 1), 1)
    if old.named_encoding:
        state["encoding"] = old.named_encoding
    is_long = len(patch.encode(errors="replace")) > _LARGEST_SHOWN_PATCH
    shown = clip(workspace.mask(patch), _LARGEST_SHOWN_PATCH) if is_long else patch

    async def apply() -> Output:
        await to_its_end(lambda: resources.history.write(call.turn, place, before, after))
        return Output(text, diff.tally(patch), shown, saw={place.name: state})

    if is_binary(after):
        return Plan(patch, apply, is_diff=True)
    texts = (diff.as_text(each, old.encoding) for each in (before, after))
    return Plan(patch, apply, is_diff=True, files=(FileChange(place.name, *texts),))


def _report(
    workspace: Workspace, old: Original, after: bytes, patch: str, surprises: Surprises | None
) -> str:
    name = old.place.name
    if is_binary(after) and not old.notebook:
        return f"Wrote {name}: {count(len(after), 'byte')}"
    text = plain_text(after, old.encoding)
    warning = feedback.new_syntax_error(old.place.path.suffix, old.text, text)
    if old.notebook:
        if not (changed := Notebook.parse(name, after)):
            fault = feedback.syntax_error(SUFFIX, text) or "its cells are malformed"
            raise ToolError(
                f"Nothing was changed: that would break the notebook's JSON with a syntax error "
                f"({fault}). Edit its cells as read_file shows them."
            )
        text = changed.view()
        patch = diff.unified(name, old.notebook.view().encode(), text.encode())
    if surprises is None:
        said = count(len(text.splitlines()), "line")
    elif warning or old.notebook:
        said = "\n" + feedback.numbered(text, diff.changed_ranges(patch), workspace.mask)
    else:
        said = feedback.of_edits(surprises, text, patch, workspace.mask)
    return f"Wrote {name}: {said}{warning}{encodings.note(old.encoding)}"


def _check_protection(workspace: Workspace, call: Call, place: Place) -> None:
    """The call's effect was judged before the newest survey, which may have found a link."""
    if call.effect == "full" or call.mode == "full":
        return
    if workspace.access.latest.leaves_out_folders:  # a hook's link or config may lie in those
        workspace.access.survey(whole=True)
    if not workspace.is_protected(str(place.path)):
        return
    if not call.approve:
        raise refusal_of("full", call.mode)
    raise ToolError(f"{place.name} is protected. Send the call again to ask for full access.")


def _check_submodules(workspace: Workspace, call: Call, old: Original, after: bytes) -> None:
    if old.place.path.name == ".gitmodules" and call.mode != "full":
        from agentcli.workspace.git.submodules import objection_in_worktree, objection_to
        from agentcli.workspace.layer_repositories import checkout_behind

        path, before = old.place.path, old.data or b""
        objection = objection_to(path, before, after)
        if checkout := checkout_behind(path.parent, workspace.layer, workspace.root):
            objection = objection or objection_in_worktree(checkout / path.name, before, after)
        if objection:
            raise Denied(f"That {objection}.")


def _check_for_masks(workspace: Workspace, old: Original, after: bytes) -> None:
    # UTF-16 has zeros between the letters.
    masks = after.replace(b"\0", b"").count(MASK.encode())
    if not masks:
        return
    workspace.mask(old.text)  # a resumed conversation may have seen it masked
    if workspace.has_masked and masks > old.text.count(MASK):
        raise ToolError(
            f"That would write {MASK} in place of a secret. Edit around it, and leave it as it is."
        )
