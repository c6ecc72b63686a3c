"""`edit_file`, `write_file` and the modes."""

import json
import os
import re
import subprocess

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.api import call, edit

from agentcli.config.modes import decide
from agentcli.errors import ToolError
from agentcli.tools.edit.splicing import Edit, apply_edits
from agentcli.workspace.diff import unified


def write(path, content):
    return call("write_file", path=path, content=content)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"n=1\n# \xe9t\xe9\n", "n=1", "n=2", b"n=2\n# \xe9t\xe9\n"),
        (b"\xef\xbb\xbfx=1\n", "x=1", "x=2", b"\xef\xbb\xbfx=2\n"),
        (b"a\r\nb\r\nc", "a\nb", "1\n2\n3", b"1\r\n2\r\n3\r\nc"),
        (b"a\nb\r\nc\n", "b", "1\n2", b"a\n1\r\n2\r\nc\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", b"a\r\nB\nc\r\n"),
        (
            "–  \nsay “hi”  \nx\n".encode(),
            'say "hi"\nx',
            'say "hi"\ny',
            "–  \nsay “hi”  \ny\n".encode(),
        ),
        (b"x\n", "x", r"$& $$ \1 \g<0> C:\new", rb"$& $$ \1 \g<0> C:\new" + b"\n"),
        (b"\xfe\xff\0a\0\n", "a", "b", b"\xfe\xff\0b\0\n"),
        (b"a\nb\nc\n", "b\n", "", b"a\nc\n"),
        ("Prix\xa0: 5 – net".encode(), "Prix : 5 -", "Prix : 6 -", "Prix\xa0: 6 – net".encode()),
        (b"a\n  b\n", "1|a\n2|  b", "1|a\n2|  c\n3|d", b"a\n  c\nd\n"),
        (b"a\n  b\n", "     2\t  b", "  c", b"a\n  c\n"),
        (b"1|a\na\n", "1|a", "2|a", b"2|a\na\n"),
    ],
)
def test_only_the_span_changes(before, old, new, after):
    assert apply_edits(before, [Edit(old, new)]) == after


@pytest.mark.parametrize(
    ("before", "old", "new", "said"),
    [
        (b"x x", "x", "y", "more than once"),
        (b"aaa", "aa", "b", "more than once"),
        (b"x", "", "y", "empty"),
        (b'if a:\n    "    b"\n', "if a:\n    b", "y", "Line 2 has '\"' where `old` has 'b'"),
        ("total\u200b = 1".encode(), "total = 1", "y", "U+200B ZERO WIDTH SPACE"),
        ("le cafe\u0301 noir".encode(), "le café noir", "y", "COMBINING ACUTE"),
        (b"all:\n\tcc a.c\n", "all:\n    cc a.c", "y", "2|→cc a.c"),
        (b"total = price * 2\n", "total = prize * 2", "y", "1|total = price"),
        ("café très chaud, déjà".encode("cp1252"), "chaud", "熱", "has no '熱'"),
    ],
)
def test_a_bad_edit_says_why(before, old, new, said):
    with pytest.raises(ToolError, match=re.escape(said)):
        apply_edits(before, [Edit(old, new)])


LINES = st.lists(st.text("ab é'\t", max_size=6), min_size=1, max_size=4)


@settings(max_examples=400)
@given(
    around=st.tuples(*[st.text("ab é \t\r\n", max_size=30)] * 2),
    old=LINES,
    new=LINES,
    ending=st.sampled_from(["\n", "\r\n"]),
    form=st.sampled_from(
        [
            (b"", "utf-8"),
            (b"\xef\xbb\xbf", "utf-8"),
            (b"\xff\xfe", "utf-16-le"),
            (b"\xfe\xff", "utf-16-be"),
            (b"\xff\xfe\0\0", "utf-32-le"),
        ]
    ),
)
def test_random_edits_change_only_their_span(around, old, new, ending, form):
    assume(old != new)

    def file(lines):
        return form[0] + f"{around[0]}<{ending.join(lines)}>{ending}{around[1]}".encode(form[1])

    change = Edit("<" + "\n".join(old) + ">", "<" + "\n".join(new) + ">")
    assert apply_edits(file(old), [change]) == file(new)


@given(st.binary(max_size=40), st.binary(max_size=40))
def test_an_edit_keeps_any_bytes_around_it_or_is_refused(head, tail):
    try:
        after = apply_edits(head + b" n=1 " + tail, [Edit("n=1", "n=2")])
    except ToolError:
        return
    assert after == head + b" n=2 " + tail


@settings(max_examples=40)
@given(
    *[
        st.lists(
            st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "z" * 3, "x\n" * 600]),
            min_size=1,
            max_size=12,
        )
    ]
    * 2
)
def test_a_diff_is_a_patch_that_git_applies(tmp_path, old, new):
    before, after = "".join(old).encode(), "".join(new).encode()
    assume(before != after)
    (tmp_path / "f").write_bytes(before)
    patch = unified("f", before, after).encode()
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn", "--unidiff-zero"],
        input=patch,
        cwd=tmp_path,
        check=True,
    )
    assert (tmp_path / "f").read_bytes() == after


def test_edits_are_all_or_nothing_and_report_back(project):
    project.write({"a.py": "x = 1\ny = 1\n", "b.json": "{}"})
    both = call(
        "edit_file", path="a.py", edits=[{"old": "x = 1", "new": "x = 2"}, {"old": "z", "new": "w"}]
    )
    failed, every, broken = project.calls(
        both, edit("a.py", "1", "3", all=True), edit("b.json", "}", ""), mode="write"
    )
    assert failed.failed and "Edit 2" in failed
    assert "Matches of edit 1: 2." in every and project.read("a.py") == b"x = 3\ny = 3\n"
    assert "syntax error" in broken and "syntax error" not in every


def test_a_hard_link_does_not_carry_an_edit_out_of_the_root(project):
    project.write({"../store": "1"})
    os.link(project.root / "../store", project.root / "shared")
    project.calls(edit("shared", "1", "2"), mode="write")
    assert (project.read("shared"), project.read("../store")) == (b"2", b"1")


def test_an_edit_names_the_same_lines_whatever_the_line_ending(project):
    results = set()
    for ending in ("\n", "\r\n", "\r"):
        project.write({"f": ending.join("abcdefgh")})
        results.update(project.calls(edit("f", "h", "x"), mode="write"))
    assert results == {"Wrote f: within lines 5-8"}


def test_modes_and_links_survive_a_write(project):
    project.write({"run.sh": "1 a", "solo.sh": "1"})
    root = project.root
    for name in ("run.sh", "solo.sh"):
        (root / name).chmod(0o755)
    os.link(root / "run.sh", root / "hard")
    (root / "soft").symlink_to("run.sh")
    project.calls(
        edit("hard", "1", "2"),
        edit("soft", "a", "b"),
        edit("solo.sh", "1", "2"),
        write("new/f", "x"),
        mode="write",
    )
    assert project.read("run.sh") == project.read("hard") == b"2 b" and (root / "soft").is_symlink()
    (root / "control").touch()
    assert [(root / name).stat().st_mode for name in ("run.sh", "solo.sh", "new/f")] == [
        0o100755,
        0o100755,
        (root / "control").stat().st_mode,
    ]


def test_a_file_is_replaced_only_when_all_of_its_present_content_was_read(project, api):
    project.write({"f": "1\r\n2\r\n"})
    unread, _, partly = project.calls(
        write("f", "x"), call("read_file", path="f", limit=1), write("f", "y"), mode="write"
    )
    assert unread.failed and partly.failed
    project.calls(call("read_file", path="f", offset=2), options=["-c"])
    (project.root / "f").touch()
    assert not project.calls(write("f", "a\nb\n"), mode="write", options=["-c"])[0].failed
    assert project.read("f") == b"a\r\nb\r\n"
    project.write({"f": "a\r\nmine\r\n"})
    stale = project.calls(write("f", "z"), edit("f", "a", "z"), mode="write", options=["-c"])
    assert all("changed since" in each for each in stale) and b"mine" in project.read("f")


def test_protected_paths_need_full_access(project):
    project.write({".git/config": "", "conf/servers.json": "{}"})
    (project.root / "hooks").symlink_to(".git/hooks")
    (project.root / ".mcp.json").symlink_to("conf/servers.json")
    paths = [
        ".git/hooks/pre-commit",
        "hooks/x",
        "sub/.agent/config.toml",
        ".agentignore",
        "a/.mcp.json",
    ]
    results = project.calls(
        *(write(path, "x") for path in paths),
        edit("conf/servers.json", "{", "["),
        mode="write",
        code=7,
    )
    assert all("needs full access" in each for each in results)
    assert not project.calls(write(".agentignore", "x"), mode="full")[0].failed


def test_the_table_of_modes():
    table = {
        mode: [decide(effect, mode) for effect in ("read", "write", "full")]
        for mode in ("read", "confirm", "write", "full")
    }
    assert table == {
        "read": ["allow", "refuse", "refuse"],
        "confirm": ["allow", "ask", "ask"],
        "write": ["allow", "allow", "ask"],
        "full": ["allow", "allow", "allow"],
    }


def test_a_read_counts_from_the_next_reply_on(project, api):
    project.write({"f": "old"})
    replace, make = (call("write_file", path=name, content="new") for name in "fg")
    again = call("write_file", path="g", content="newer")
    results = project.calls(call("read_file", path="f"), replace, make, again, mode="write")
    assert [each.failed for each in results] == [False, True, False, False]
    api.play([call("read_file", path="f"), edit("f", "old", "edited")], replace, "Done.")
    project.ask("--mode", "write")
    assert project.read("f") == b"new"


def test_a_read_that_compaction_cut_does_not_count(project, api):
    project.write(dict.fromkeys("abcdef", "some words\n" * 300))
    reads = [call("read_file", path=name) for name in "abcdef"]
    api.play(reads, call("write_file", path="a", content="new"), "Done.")
    project.ask("--mode", "write", "--context-window", "8000")
    assert project.read("a") == b"some words\n" * 300


def test_a_failed_write_is_a_result_and_leaves_undo_as_it_was(project):
    project.write({"f": "1"})
    project.calls(edit("f", "1", "2"), mode="write")
    project.run("undo")
    paths = ("f/sub/x", "a" * 300 + "/x", "new/" + "a" * 300)
    writes = (call("write_file", path=path, content="") for path in paths)
    assert all(each.failed for each in project.calls(*writes, mode="write"))
    project.run("undo", code=1)
    project.run("redo")
    assert project.read("f") == b"2" and os.listdir(project.root) == ["f"]


def test_a_line_that_was_cut_does_not_count_as_read(project):
    project.write({"f": "x" * 3000})
    assert project.calls(call("read_file", path="f"), write("f", "y"), mode="write")[1].failed


def notebook(*sources):
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["hello\n"]},
        {"output_type": "display_data", "metadata": {}, "data": {"image/png": "iVBOR" * 2000}},
    ]
    cell = {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": outputs}
    cells = [cell | {"source": each.splitlines(keepends=True)} for each in sources]
    content = {"cells": cells, "metadata": {"kernel": "py"}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def test_a_notebook_is_read_and_searched_as_cells(project):
    project.write({"n.ipynb": notebook(*(f'x = {n}\nprint("é")' for n in range(25)))})
    shown, found, image = project.calls(
        call("read_file", path="n.ipynb"),
        call("search", pattern="^x = 1$", context=0),
        call("search", pattern="iVBOR"),
    )
    assert shown.startswith(
        '1|[cell 1: code]\n2|x = 0\n3|print("é")\n4|[out] hello\n5|[out] (image'
    )
    assert "x = 24" in shown and len(shown) < 4000
    assert found == "n.ipynb:7:x = 1" and "No matches" in image


def test_an_edit_of_a_cell_changes_nothing_else(project):
    project.write({"n.ipynb": notebook('x = "é"\nprint("hello")', "y = 2\n")})
    changes = edit("n.ipynb", "hello", 'a\\b")\nprint("c'), edit("n.ipynb", '"py"', '"r"')
    echo, _ = project.calls(*changes, mode="write")
    expected = notebook('x = "é"\nprint("a\\b")\nprint("c")', "y = 2\n").replace('"py"', '"r"')
    assert project.read("n.ipynb").decode() == expected and '4|print("c")' in echo


def test_cells_are_added_and_removed_and_the_json_is_never_broken(project):
    project.write({"n.ipynb": notebook("a = 1", "b = 2", "c = 3")})
    outputs = "[out] hello\n[out] (image/png, not shown)\n"
    broken, *fine = project.calls(
        edit("n.ipynb", '"nbformat": 4,', '"nbformat": 4'),
        edit("n.ipynb", f"[cell 1: code]\na = 1\n{outputs}", ""),
        edit("n.ipynb", "[cell 2: code]", "[new cell: markdown]\n# Title\n[cell 2: code]"),
        write("new.ipynb", "[new cell: code]\nz = 1\n"),
        mode="write",
    )
    assert broken.failed and "JSON" in broken and not any(each.failed for each in fine)
    first, added, last = json.loads(project.read("n.ipynb"))["cells"]
    assert [first, last] == json.loads(notebook("b = 2", "c = 3"))["cells"]
    assert added == {"cell_type": "markdown", "metadata": {}, "source": ["# Title"]}
    assert json.loads(project.read("new.ipynb"))["cells"][0]["source"] == ["z = 1"]
