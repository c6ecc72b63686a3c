"""A call whose meaning is plain is run, and is judged as what it means."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.api import call
from support.project import write

from agentcli import Agent, tool


def named(name, arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def test_an_edit_runs_in_any_wrapping(project):
    change = {"old": "a", "new": "b"}
    theirs = {"old_string": "a", "new_string": "b"}
    forms = [
        ("edit_file", "path", {"edits": json.dumps([change])}),
        ("edit_file", "path", {"edits": '[{"old": "a\n", "new": "b\n"}]'}),
        ("edit_file", "path", {"edits": change}),
        ("edit_file", "path", {"edits": [json.dumps(change)]}),
        ("edit_file", "file_path", theirs | {"replace_all": "true", "explanation": "why"}),
        ("MultiEdit", "file_path", {"edits": [theirs]}),
        ("edit", "filePath", {"oldText": "a", "newText": "b"}),
        ("str_replace_editor", "path", {"command": "str_replace", "old_str": "a", "new_str": "b"}),
        ("functions.edit_file", "path", {"edits": [change | {"all": None}]}),
    ]
    project.write({str(n): "a\n" for n in range(len(forms))})
    calls = (named(name, {key: str(n)} | rest) for n, (name, key, rest) in enumerate(forms))
    results = project.calls(*calls, mode="write")
    assert [project.read(str(n)) for n in range(len(forms))] == [b"b\n"] * len(forms), results


def test_other_assistants_calls_are_run(project):
    project.write({"a.py": "one\ntwo(\nthree\n", "sub/b.js": "TWO\n"})
    expected = [
        ("Read", {"file_path": "a.py", "offset": "3", "limit": None}, "3|three"),
        ("read_file", {"arguments": '{"path": "sub/b.js"}'}, "1|TWO"),
        ("view", {"path": "a.py", "view_range": [1, -1]}, "1|one\n2|two(\n3|three"),
        ("read_file", {"path": "a.py", "start_line": 2, "end_line": 3}, "2|two(\n3|three"),
        ("list_files", json.dumps('{"glob": "*.py"}'), "a.py"),
        ("Glob", {"pattern": "**/*.js"}, "sub/b.js"),
        ("Grep", {"pattern": "two", "-i": True, "-n": True, "type": "js"}, "sub/b.js:1:TWO"),
        ("grep", {"query": "two(", "literal": "true", "-C": 0}, "a.py:2:two("),
        ("search", {"pattern": "(?i)two", "exclude": ["*.py"]}, "sub/b.js:1:TWO"),
        ("bash", {"command": "echo 1", "description": "Say one", "timeout": "5"}, "1"),
        ("bash", {"commands": ["echo 1", "echo 2"], "timeout": "1m"}, "1\n2"),
        ("read_file", {"paths": ["a.py"], "offset": 2}, "2|two(\n3|three"),
        ("search", {"pattern": r"\<three\>|\u00e9", "context": 0}, "a.py:3:three"),
        ("shell", {"command": ["bash", "-lc", "ls"], "workdir": "sub"}, "b.js"),
        ("Write", {"file_path": "c.json", "content": {"a": 1}}, "Wrote c.json: 3 lines"),
    ]
    results = project.calls(*(named(name, sent) for name, sent, _ in expected), mode="write")
    assert results == [result for _, _, result in expected]


def test_what_is_unclear_changes_nothing_and_says_what_to_send(project):
    project.write({"a": "x", "b": "x"})
    twice, dry, several, unknown, ignored = project.calls(
        call("edit_file", path="a", file_path="b", old="x", new="y"),
        call("edit_file", path="a", old="x", new="y", dry_run=True),
        call("bash", command=["rm a", "rm b"]),
        call("apply_patch", patch="..."),
        call("read_file", path="a", colour=True),
        mode="write",
    )
    assert "twice" in twice and "dry_run" in dry and "one string" in several
    assert all("path, edits: [{old, new, all?}]" in each for each in (twice, dry, unknown))
    assert ignored.startswith("1|x\n[Ignored: colour")
    assert project.read("a") == project.read("b") == b"x"


def test_a_hook_sees_a_call_as_the_tool_would(project):
    seen = project.home / "seen"
    write(project.config, {"config.toml": f'[hooks]\nbefore-tool = ["cat >> {seen}; false"]'})
    results = project.calls(
        named("Bash", {"cmd": "touch x", "timeout": 30000, "run_in_background": "no"}),
        named("bash", {"input": {"command": ["touch", "x"], "timeout_ms": "1500"}}),
        named("Edit", {"file_path": "x", "old_string": "a", "new_string": "b"}),
        mode="write",
        code=None,
    )
    assert all("vetoed" in each for each in results)
    calls = map(json.loads, seen.read_text().splitlines())
    assert [(each["tool"], each["arguments"]) for each in calls] == [
        ("bash", {"command": "touch x", "timeout": 30, "background": False}),
        ("bash", {"command": "touch x", "timeout": 1.5}),
        ("edit_file", {"path": "x", "edits": [{"old": "a", "new": "b"}]}),
    ]


def test_no_spelling_gets_past_the_mode(project):
    project.write({".git/config": ""})
    results = project.calls(
        named("Write", {"file_path": ".git/hooks/x", "content": "x"}),
        named("edit_file", {"edits": [{"file_path": ".git/config", "old": "", "new": "x"}]}),
        named("Bash", {"command": "touch x", "Access": "FULL"}),
        named("Bash", {"command": "touch x", "dangerouslyDisableSandbox": True}),
        mode="write",
        code=7,
    )
    assert all("needs full access" in each for each in results)


def test_a_programs_own_tool_gets_the_same_leeway(in_process, api):
    @tool
    def total(numbers: list[int], label: str | None = "sum") -> str:
        return f"{label} {sum(numbers)}"

    api.play(
        [named("Total", {"numbers": "[1, 2]", "reason": "x"}), call("total", numbers=4, scale=2)],
        "Done.",
    )
    asyncio.run(Agent(tools=[total]).run("Go."))
    assert api.results[0] == "sum 3" and api.results[1].failed


KEYS = "path file_path edits old_string all view_range end_line offset glob type exclude -A command"
JUNK = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.5, 10**400, "", "1", "nan", "a b", "[", "[1]", "{}"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=4,
)


def test_any_arguments_get_a_result(project):
    project.write({"1": "1"})
    junk = []

    @given(
        st.sampled_from(["Read", "Glob", "Grep", "Edit", "Write", "Bash", "job"]),
        st.dictionaries(st.sampled_from([*KEYS.split(), "timeout", "timeout_ms", "cwd"]), JUNK),
    )
    def collect(name, arguments):
        junk.append(named(name, arguments))

    collect()
    assert len(project.calls(*junk, code=None)) == len(junk)


DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
TUPLE = {"a": {"items": [{"type": "string"}]}, "b": {"$ref": "#/properties/a/items/0"}}
INNER = {"$id": "https://example.com/a", "$defs": {"b": {"type": "string"}}, "$ref": "#/$defs/b"}
LETTERS = {"patternProperties": {r"^\p{L}+$": {"pattern": r"^\p{Lu}"}}}
JAVASCRIPT = r"^(?<any>[^])\u{1F600}\k<any>$"
NESTED = {"properties": {"n": {"multipleOf": 0.01}, "next": {"$ref": "#"}}}


@pytest.mark.parametrize(
    ("schema", "wrong", "right"),
    [
        (DRAFT_7 | NESTED, {"n": 19.995}, {"n": 19.99, "next": {"n": 0.07}}),
        (LETTERS | {"additionalProperties": False}, {"1": "É"}, {"größe": "É"}),
        (LETTERS | {"unevaluatedProperties": False}, {"größe": "é"}, {"größe": "É"}),
        (DRAFT_7 | {"properties": TUPLE}, {"b": 1}, {"b": "x"}),
        ({"properties": {"a": {"pattern": JAVASCRIPT}}}, {"a": "ab"}, {"a": "\n😀\n"}),
        ({"patternProperties": {JAVASCRIPT: {"type": "null"}}}, {"a😀a": 1}, {"a😀b": 1}),
        ({"properties": {"a": INNER}}, {"a": 1}, {"a": "x"}),
        ({"properties": {"a": {"const": {"$ref": "x"}}}}, {"a": 1}, {"a": {"$ref": "x"}}),
    ],
)
def test_an_answer_is_checked_as_its_schema_means(project, api, schema, wrong, right):
    project.write({"s.json": json.dumps(schema | {"type": "object"})})
    api.play(json.dumps(wrong), json.dumps(right))
    assert json.loads(project.ask("--schema", "s.json").stdout) == right


def test_a_path_in_a_shells_or_a_urls_form_makes_no_odd_folder(project):
    paths = ["$HOME/a", "${TMPDIR}/a", "$PWD/b", f"file://{project.root}/c%20d", "$userId/e"]
    writes = (call("write_file", path=each, content="") for each in paths)
    results = project.calls(*writes, mode="write")
    assert all("outside" in each for each in results[:2])
    assert sorted(each.name for each in project.root.iterdir()) == ["$userId", "b", "c d"]


def test_a_cited_place_can_be_read_and_an_empty_quote_creates_a_file(project):
    project.write({"a": "one\ntwo\nthree\n", "b:1": "odd\n"})
    line, span, odd, created, kept, numbered = project.calls(
        call("read_file", path="a:3"),
        call("read_file", path="a:1-2"),
        call("read_file", path="b:1"),
        call("Edit", file_path="new", old_string="", new_string="made\n"),
        call("Edit", file_path="a", old_string="", new_string="lost\n"),
        call("Edit", file_path="a", old_string="2: two", new_string="2: TWO"),
        mode="write",
    )
    assert (line, odd) == ("3|three", "1|odd") and span.startswith("1|one\n2|two\n[")
    assert not created.failed and kept.failed and not numbered.failed
    assert (project.read("new"), project.read("a")) == (b"made\n", b"one\nTWO\nthree\n")


def test_a_key_of_a_map_is_not_taken_for_a_line_number(project):
    project.write({"a": "names:\n2: two\n"})
    assert project.calls(call("Edit", path="a", old="1: two", new="1: x"), mode="write")[0].failed


def test_an_invisible_character_is_named_also_after_an_indent(project):
    project.write({"a": "\tso\u00adft\n"})
    (result,) = project.calls(call("Edit", file_path="a", old="soft", new="hard"), mode="write")
    assert "SOFT HYPHEN" in result
