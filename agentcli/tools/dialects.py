"""What other assistants call our tools and their parameters. Models learn those by heart."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from agentcli.errors import ToolError
from agentcli.events import Json
from agentcli.loop.arguments import Understood, fit, folded, parsed, scalar, unwrapped
from agentcli.loop.tool import Tool

_UNLISTED = {"encoding", "literal"}
_EDITORS = ("str_replace_editor", "str_replace_based_edit_tool")
_PATH = "file_path file filename target_file absolute_path relative_path notebook_path"
_FOLDER = "directory dir folder dir_path target_directory relative_workspace_path"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60}
_EXTENSIONS = {"python": "py", "rust": "rs", "ruby": "rb", "markdown": "md", "c": "{c,h}"}
_EXTENSIONS |= dict.fromkeys(("js", "javascript"), "{js,jsx,mjs,cjs}")
_EXTENSIONS |= dict.fromkeys(("ts", "typescript"), "{ts,tsx,mts,cts}")
_EXTENSIONS |= {"cpp": "{cpp,cc,cxx,hpp,hh,h}", "yaml": "{yaml,yml}"}


@dataclass(frozen=True)
class Dialect:
    """Names are separated by spaces. Case, `_` and `-` do not count."""

    names: str
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """For each parameter of ours, its other names."""
    harmless: str = ""
    """Keys that ask for what happens anyway, or for nothing that matters here."""
    translate: Callable[[str, Json], None] = lambda name, arguments: None
    """Rewrites, in place, what differs by more than a name."""
    only_reads: bool = False
    """Then an unknown key can do no harm, and is named in the result."""


def with_dialects(tool: Tool) -> Tool:
    if not (dialect := _DIALECTS.get(tool.name)):
        return tool
    schema = tool.definition["input_schema"]
    synonyms = {
        folded(other): ours for ours, others in dialect.synonyms.items() for other in others.split()
    }
    harmless = set(map(folded, dialect.harmless.split()))

    def understand(name: str, given: Json) -> Understood:
        arguments = fit(unwrapped(given, schema), schema, synonyms)
        if name.endswith(_EDITORS):
            arguments.pop("command", None)  # it chose the tool
        _one_path_of_a_list(arguments)
        dialect.translate(name, arguments)
        arguments = {key: each for key, each in arguments.items() if folded(key) not in harmless}
        arguments = tool.understand(name, fit(arguments, schema, synonyms)).arguments
        unknown = arguments.keys() - schema["properties"].keys() - _UNLISTED
        if not dialect.only_reads:
            return Understood(arguments)
        known = {key: each for key, each in arguments.items() if key not in unknown}
        return Understood(known, tuple(sorted(unknown)))

    aliases = frozenset(map(folded, dialect.names.split()))
    return replace(tool, aliases=aliases, understand=understand)


def _take(arguments: Json, names: str, kind: type | None = None) -> Any:
    """Removes the first key that has one of these names, and gives its value, or None."""
    wanted = set(map(folded, names.split()))
    key = next((each for each in arguments if folded(each) in wanted), None)
    if key is None:
        return None
    value = scalar(arguments.pop(key), kind) if kind else arguments.pop(key)
    if kind and not isinstance(value, (int, float) if kind is float else kind):
        raise ToolError(f"`{key}` cannot be {json.dumps(value)[:50]}.")
    return value


def _put(arguments: Json, name: str, value: Any) -> None:
    if arguments.setdefault(name, value) != value:
        raise ToolError(f"The arguments give `{name}` in two ways that differ. Give it once.")


def _one_path_of_a_list(arguments: Json) -> None:
    for key in ("path", "paths", "files", "file_paths"):
        if isinstance(paths := arguments.get(key), list) and len(paths) == 1:
            _put(arguments, "path", arguments.pop(key)[0])


def _reading(name: str, arguments: Json) -> None:
    if (span := parsed(_take(arguments, "view_range line_range range"))) is not None:
        if not isinstance(span, list) or len(span) != 2:
            raise ToolError("A range is a list of the first line and the last.")
        _put(arguments, "offset", scalar(span[0], int))
        arguments["end_line"] = span[1]
    last = _take(arguments, "end_line line_end end end_line_one_indexed_inclusive", int)
    first = arguments.get("offset") or 1
    if last is not None and last > 0 and isinstance(first, int):  # -1 is the file's end
        _put(arguments, "limit", last - first + 1)
    if _take(arguments, "should_read_entire_file", bool):
        arguments.pop("offset", None)
        arguments.pop("limit", None)


def _globbing(name: str, arguments: Json) -> None:
    def listed(value: Any) -> list[str]:
        value = parsed(value)
        return [str(each) for each in value] if isinstance(value, list) else [str(value)]

    globs = listed(arguments["glob"]) if arguments.get("glob") else []
    if not globs and (kind := _take(arguments, "type file_type", str)):
        globs.append(f"*.{_EXTENSIONS.get(kind, kind)}")
    if unwanted := _take(arguments, "exclude exclude_pattern ignore"):
        globs += [f"!{each}" for each in listed(unwanted)]
    if globs:
        arguments["glob"] = ",".join(globs)


def _listing(name: str, arguments: Json) -> None:
    if arguments.get("type") in ("f", "file"):
        del arguments["type"]
    if "type" not in arguments:  # `find` means folders by it, not a language
        _globbing(name, arguments)


def _searching(name: str, arguments: Json) -> None:
    _globbing(name, arguments)
    if (is_sensitive := _take(arguments, "case_sensitive", bool)) is not None:
        _put(arguments, "ignore_case", not is_sensitive)
    if _take(arguments, "fixed_strings -F", bool):
        _put(arguments, "literal", True)
    if _take(arguments, "is_regex is_regexp", bool) is False:
        _put(arguments, "literal", True)
    sides = [_take(arguments, names, int) for names in ("-A after_context", "-B before_context")]
    if sides != [None, None]:
        arguments.setdefault("context", max(each or 0 for each in sides))


def _editing(name: str, arguments: Json) -> None:
    if _take(arguments, "expected_replacements", int) not in (None, 1):
        raise ToolError("To replace every match, set `all`.")
    if "edits" not in arguments:  # one edit, with its fields beside the path
        fields = [key for key in arguments if key != "path" and key not in _UNLISTED]
        if fields:
            arguments["edits"] = [{key: arguments.pop(key) for key in fields}]
    elif isinstance(edits := arguments["edits"], list):
        everywhere = _take(arguments, "all replace_all", bool)
        for edit in (each for each in edits if isinstance(each, dict)):
            if path := _take(edit, f"path {_PATH}"):
                _put(arguments, "path", path)
            if everywhere:
                edit.setdefault("all", True)


def _writing(name: str, arguments: Json) -> None:
    is_json_file = str(arguments.get("path")).endswith((".json", ".ipynb"))
    if is_json_file and isinstance(content := arguments.get("content"), dict | list):
        arguments["content"] = json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def _running(name: str, arguments: Json) -> None:
    if isinstance(words := arguments.get("command"), list):
        arguments["command"] = _command_from([str(each) for each in words])
    if lines := _take(arguments, "commands", list):
        _put(arguments, "command", " &&\n".join(f"{{ {each}\n}}" for each in lines))
    folder = _take(arguments, "workdir cwd working_directory directory dir_path", str)
    if folder not in (None, "", ".") and isinstance(arguments.get("command"), str):
        arguments["command"] = f"cd -- {shlex.quote(folder)} || exit\n{arguments['command']}"
    timeout = arguments.get("timeout")
    if isinstance(timeout, str) and (given := re.fullmatch(r"(\d{1,9}) ?(ms|s|m|min)", timeout)):
        arguments["timeout"] = int(given[1]) * _SECONDS[given[2]]
    # The tools of these names count milliseconds.
    if name in ("Bash", "shell") and isinstance(timeout, int | float) and timeout >= 1000:
        arguments["timeout"] = timeout / 1000
    if milliseconds := _take(arguments, "timeout_ms timeout_millis timeout_milliseconds", float):
        _put(arguments, "timeout", milliseconds / 1000)
    if _take(arguments, "dangerously_disable_sandbox with_escalated_permissions", bool):
        _put(arguments, "access", "full")


def _command_from(words: list[str]) -> str:
    if len(words) == 1:
        return words[0]
    if len(words) == 3 and words[0].endswith(("bash", "/sh")) and words[1] in ("-c", "-lc"):
        return words[2]
    if not words or " " in words[0]:
        raise ToolError("`command` is one string. Join several commands with && or line breaks.")
    return shlex.join(words)


def _in_editors(command: str) -> str:
    return " ".join(editor + command for editor in _EDITORS)


_DIALECTS = {
    "list_files": Dialect(
        "ls list list_dir list_directory glob find find_files file_search",
        {"path": f"{_PATH} {_FOLDER}", "glob": "pattern glob_pattern file_pattern include"},
        harmless="recursive",
        translate=_listing,
        only_reads=True,
    ),
    "read_file": Dialect(
        f"read view view_file cat open_file notebook_read view_image {_in_editors('view')}",
        {
            "path": _PATH,
            "offset": "start_line line_start start line start_line_one_indexed",
            "limit": "max_lines num_lines line_count",
        },
        translate=_reading,
        only_reads=True,
    ),
    "search": Dialect(
        "grep rg ripgrep grep_search grep_files search_files search_file_content search_code",
        {
            "pattern": "query regex regexp search_pattern",
            "path": f"{_PATH} {_FOLDER}",
            "glob": "include include_pattern file_pattern glob_pattern",
            "context": "-C context_lines",
            "function_context": "-W",
            "ignore_case": "-i case_insensitive",
        },
        harmless="-n line_numbers recursive",
        translate=_searching,
        only_reads=True,
    ),
    "edit_file": Dialect(
        "edit multi_edit replace str_replace search_replace replace_string_in_file "
        + _in_editors("str_replace"),
        {
            "path": _PATH,
            "edits": "edit changes replacements",
            "old": "old_string old_str old_text old_content search find",
            "new": "new_string new_str new_text new_content replace replacement",
            "all": "replace_all",
        },
        translate=_editing,
    ),
    "write_file": Dialect(
        f"write create_file write_to_file {_in_editors('create')}",
        {"path": _PATH, "content": "contents text file_text file_content"},
        harmless="line_count",
        translate=_writing,
    ),
    "bash": Dialect(
        "shell sh terminal run_command run_shell_command run_terminal_cmd run_in_terminal "
        "execute_command execute_bash exec_command shell_command",
        {
            "command": "cmd script",
            "timeout": "timeout_seconds timeout_secs timeout_sec timeout_s",
            "background": "run_in_background is_background",
        },
        harmless="requires_approval",
        translate=_running,
    ),
    "job": Dialect("bash_output", {"id": "job job_id bash_id shell_id", "stop": "kill"}),
    "delegate": Dialect("task agent", {"task": "prompt question query"}, harmless="subagent_type"),
}
