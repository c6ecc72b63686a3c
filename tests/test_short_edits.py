"""An edit need not quote all that it replaces, nor follow a new read of the model's own work."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.api import bash, call, edit

from agentcli.errors import ToolError
from agentcli.tools.edit.splicing import Edit, apply_edits

SOURCE = "int a() {\n  if (x) {\n    y();\n  }\n  return 1;\n}\n\nint b() {\n  return 2;\n}\n"


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_gap_stands_for_the_lines_up_to_the_next_that_is_quoted(project, encoding, ending):
    def saved(text):
        return text.replace("\n", ending).encode(encoding)

    project.write({"gone.c": saved(SOURCE), "kept.c": saved(SOURCE)})
    gone, _ = project.calls(
        edit("gone.c", "int a() {\n[...]\n}\n\n", ""),
        edit("kept.c", "int a() {\n  [...]\n}\n", "long a() {\n  [...]\n} // a\n"),
        mode="write",
    )
    assert project.read("gone.c") == saved("int b() {\n  return 2;\n}\n")
    assert gone == (
        "Wrote gone.c: within lines 1-3\nLines that edit 1 replaced: 7.\n1|int b() {\n2|  return 2;"
    )
    kept = SOURCE.replace("int a", "long a").replace("}\n\n", "} // a\n\n")
    assert project.read("kept.c") == saved(kept)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("() {\n[...]\n}", "", "more than once (lines 1, 8)"),
        ("int c() {\n[...]\n}", "", "not found"),
        ("int a() {\n[...]\nreturn 1;", "", "with its indentation"),
        ("int b() {\n[...]\nint a", "", "No later line"),
        ("int a() {\n[...]", "", "on each side"),
        ("[...]\nint b", "", "between lines"),
        ("int b() {\n  return 2;\n}", "long b() {\n[...]\n}", "only if `old` has it too"),
        ("int a\n[...]\n}", "int a\n  // why\n[...]\n}", "to its end"),
        ("int a\n[...]\n}", "[...]\n}", "to its end"),
        ("int a\n[...]\n}", "long a\n[...]\n}", "to its end"),
        ("int a\n[...]\n}", "int a\n\n[...]\n} // a", "to its end"),
        ("int a(\n[...]\n}", "int a(int x) {\n[...]\n}", "to its end"),
        ("\nint b\n[...]\n}", "int b\n  // as b\n[...]\n}", "to its end"),
        ("int a() {\n[...]\n}", "x\n[...]\ny\n[...]\nz", "as many"),
    ],
)
def test_a_gap_that_is_not_plain_changes_nothing(project, old, new, cause):
    project.write({"a.c": SOURCE})
    (result,) = project.calls(edit("a.c", old, new), mode="write")
    assert result.failed and cause in result and project.read("a.c") == SOURCE.encode()


@pytest.mark.parametrize(
    ("end", "quoted"), [("};\n", "}\n"), ("} // a\n", "}\n"), ("}\n", "}\n\n"), ("});\r\n", "}\n")]
)
def test_a_gap_does_not_run_on_past_an_end_that_was_misquoted(end, quoted):
    before = f"a {{\n  x;\n{end}b {{\n  y;\n}}\n\nrest\n".encode()
    with pytest.raises(ToolError, match="Line 3 starts with '}'"):
        apply_edits(before, [Edit(f"a {{\n[...]\n{quoted}", "")])


@pytest.mark.parametrize(
    ("gone", "quoted"),
    [
        ("} \n", "}\n"),
        ("say \u2018hi\u2019\n", "say 'hi'\n"),
        ("  }\n}\n}\n", "}\n}\n"),
        ("}) {\n} else {\n}\n", "}\n"),
        ("ending = 1\nend\n", "end\n"),
        ("};\nb {\n}\nc\n", "}\nc\n"),
    ],
)
def test_a_gap_ends_at_the_nearest_place_that_fits(gone, quoted):
    before = f"a {{\n{gone}kept\n{quoted}".encode()
    assert apply_edits(before, [Edit(f"a {{\n[...]\n{quoted}", "")]) == f"kept\n{quoted}".encode()


def test_a_file_that_has_the_mark_itself_is_edited_to_the_letter(project):
    project.write({"a.md": "one\n[...]\ntwo\n"})
    project.calls(edit("a.md", "one\n[...]\ntwo", "1\n[...]\n[...]\n2"), mode="write")
    assert project.read("a.md") == b"1\n[...]\n[...]\n2\n"


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.text("ab \té", max_size=4), st.sampled_from(["\n", "\r\n"]))))
def test_a_kept_gap_keeps_its_bytes(lines):
    gap = "".join(text + ending for text, ending in lines)
    before = f"x\nSTART\n{gap}END\ny\n".encode()
    kept = apply_edits(before, [Edit("START\n[...]\nEND", "FIRST\n[...]\nLAST")])
    assert kept == f"x\nFIRST\n{gap}LAST\ny\n".encode()
    assert apply_edits(before, [Edit("START\n[...]\nEND", "z")]) == b"x\nz\ny\n"


def test_only_where_a_gap_ended_is_echoed(project):
    project.write({"a.c": SOURCE})
    new = "int a() {\n" + "".join(f"  step{n}();\n" for n in range(50)) + "}"
    edits = [{"old": "int a() {\n[...]\n}", "new": new}, {"old": "int a", "new": "// a\nint a"}]
    (result,) = project.calls(call("edit_file", path="a.c", edits=edits), mode="write")
    assert result.endswith("replaced: 6.\n51|  step48();\n52|  step49();\n53|}\n54|")


def test_all_is_answered_with_a_count_and_with_matches_inside_words(project):
    project.write({"a": "id\n" * 9 + "width\n"})
    (result,) = project.calls(edit("a", "id", "key", all=True), mode="write")
    assert result.endswith("Matches of edit 1: 10.\n8|key\n9|key\n10|wkeyth")


@pytest.mark.parametrize(
    ("before", "old", "after"),
    [
        (b"a\r\r\nb\r\n", "a\n\nb", b"c\r\n"),
        ("ééé \ufffd ".encode() + b"\xff", "\ufffd", "ééé c ".encode() + b"\xff"),
    ],
)
def test_the_report_finds_an_edit_where_it_was_made(project, before, old, after):
    project.write({"a": before})
    (result,) = project.calls(edit("a", old, "c"), mode="write")
    assert not result.failed and project.read("a") == after


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_the_echo_is_the_same_whatever_the_line_endings(project, ending):
    project.write({"a.c": SOURCE.replace("\n", ending).encode()})
    edits = [{"old": "a() {\n  if", "new": "z() {\n  if"}, {"old": "int b\n[...]\n}", "new": "b"}]
    (result,) = project.calls(call("edit_file", path="a.c", edits=edits), mode="write")
    assert result.endswith("replaced: 3.\n6|}\n7|\n8|b")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_are_counted_as_a_read_counts_them(project, ending):
    project.write({"a.c": SOURCE.replace("y();", "\f").replace("\n", ending).encode()})
    calls = edit("a.c", "() {", ""), edit("a.c", "int a() {\n[...]\n}\n", "")
    twice, gone = project.calls(*calls, mode="write")
    assert "(lines 1, 8)" in twice and "replaced: 6." in gone


def test_an_edit_that_changes_nothing_does_not_stop_the_others(project):
    project.write({"a": "one two"})
    same, other = {"old": "one", "new": "one"}, {"old": "two", "new": "2"}
    alone, both = project.calls(
        call("edit_file", path="a", edits=[same]),
        call("edit_file", path="a", edits=[same, other]),
        mode="write",
    )
    assert "changes nothing" in alone and not both.failed and project.read("a") == b"one 2"


def test_the_line_before_a_gap_that_goes_may_be_quoted_in_part(project):
    project.write({"a.c": SOURCE})
    project.calls(edit("a.c", "int a\n[...]\n}\n\n", ""), mode="write")
    assert project.read("a.c") == b"int b() {\n  return 2;\n}\n"


@pytest.mark.parametrize("options", [[], ["--draft"]])
def test_the_models_own_command_does_not_force_a_new_read(project, api, options):
    project.write({"a": "one\ntwo\n"})
    api.play(
        call("read_file", path="a"),
        bash("sed -i s/one/1/ a"),
        [call("write_file", path="a", content="lost"), edit("a", "two", "2"), bash("cat a")],
        "Done.",
    )
    project.ask("--mode", "write", *options)
    replaced, edited, content = api.results[-3:]
    assert replaced.failed and not edited.failed and content == "1\n2"


def test_a_command_does_not_hide_the_users_change(project, api):
    def after_the_user_saved(body):
        project.write({"a": "one\ntwo\nmine\n"})
        return bash("sed -i s/one/1/ a")

    project.write({"a": "one\ntwo\n"})
    api.play(call("read_file", path="a"), after_the_user_saved, edit("a", "two", "2"), "Done.")
    project.ask("--mode", "write")
    assert "changed since" in api.results[-1]
