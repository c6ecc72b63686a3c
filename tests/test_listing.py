"""`list_files`, the first tree, and what is ignored."""

import re
import shutil

from hypothesis import given, settings
from hypothesis import strategies as st
from support.api import call, read, search
from support.project import write

from agentcli.workspace import Workspace


def test_ignored_is_not_secret(project):
    project.write({".gitignore": "*.log\nout/\n", "run.log": "MARKER", "out/x": "MARKER"})
    missed, named, folder, shown = project.calls(
        search("MARKER"),
        search("MARKER", path="run.log"),
        search("MARKER", path="out"),
        read("run.log"),
    )
    assert "No matches" in missed and "2 ignored" in missed
    assert (named, folder, shown) == ("run.log:1:MARKER", "out/x:1:MARKER", "1|MARKER")


def test_rules_that_would_hide_the_whole_root_are_set_aside(project):
    project.write({".gitignore": "*", "work/a.py": ""})
    assert project.calls(call("list_files")) == [".gitignore\nwork/a.py"]
    project.git("init", "-q")
    assert project.calls(call("list_files"), options=["-C", "work"]) == ["a.py"]


def test_a_big_tree_is_folded_into_counts(project, api):
    project.write(
        {f"data/{n}/file-with-a-long-name-{m}.txt": "" for n in range(3) for m in range(700)}
        | {"top.py": ""}
    )
    everything, one = project.calls(call("list_files"), call("list_files", path="data/1"))
    assert "data/1/ (700 files)" in everything and "top.py" in everything
    assert "data/1/file-with-a-long-name-0.txt" in one and "more; narrow" in one
    assert "<files>\ndata/\ntop.py\n" in api.requests[0]["messages"][0]["content"][0]["text"]


NAMES = st.sampled_from(["a", "b", "out", "k.txt", "x.tmp", "é", "s p"])

GLOBS = st.sampled_from(
    ["a", "b", "out", "*", "**", "*.tmp", "k.*", "?", "[ab]", "[!a]", "é", "s p"]
)

PATTERNS = st.tuples(
    st.sampled_from(["", "", "!"]),
    st.sampled_from(["", "/"]),
    st.lists(GLOBS, min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "/"]),
).map("".join)


@settings(max_examples=150)
@given(
    paths=st.lists(st.lists(NAMES, min_size=1, max_size=4).map("/".join), min_size=3, max_size=14),
    rules=st.dictionaries(
        st.sampled_from([".gitignore", "a/.gitignore", "a/b/.gitignore", ".git/info/exclude"]),
        st.lists(PATTERNS, min_size=1, max_size=4).map("\n".join),
        min_size=1,
    ),
    version=st.sampled_from("234"),
)
def test_listing_agrees_with_git(in_process, paths, rules, version):
    project = in_process
    shutil.rmtree(project.root)
    (project.root / "a/b").mkdir(parents=True)
    project.git("init", "-q")
    files = [p for p in paths if not any(q.startswith(p + "/") for q in (*paths, "a/b/"))]
    write(project.root, dict.fromkeys(files, "") | rules)
    project.git("update-index", "--index-version", version, "--add", *files[:2])
    for root in (project.root, project.root / "a"):
        listed = (
            project.git("ls-files", "-coz", "--exclude-standard", cwd=root)
            .decode()
            .split("\0")[:-1]
        )
        workspace = Workspace(root)
        if not listed and root != project.root:
            continue  # an ignored root is listed all the same
        assert sorted(
            map(workspace.name, workspace.tree.listing(workspace.tree.top).files)
        ) == sorted(listed)


def test_a_glob_may_name_a_folder_or_hold_brackets(project):
    project.write({"src/x/a.py": "", "app/[id]/page.tsx": ""})
    lists = project.calls(
        *(call("list_files", glob=glob) for glob in ("src", "src/*", "app/[id]/*"))
    )
    assert lists == ["src/x/a.py", "src/x/a.py", "app/[id]/page.tsx"]


def test_globs_can_be_negated_and_combined(project):
    project.write(dict.fromkeys(("a.py", "b.js", "test_a.py", "tests/c.py"), "x"))
    globs = ("!test*", "*.py,!tests/", "*.py !test*", "*.js, tests/**", "!*.{py,md}")
    *lists, found = project.calls(
        *(call("list_files", glob=glob) for glob in globs), search("x", glob="!test*")
    )
    assert lists == ["a.py\nb.js", "a.py\ntest_a.py", "a.py", "b.js\ntests/c.py", "b.js"]
    assert re.findall(r"(.+):1:", found) == ["a.py", "b.js"]


def test_the_first_tree_shows_source_first(project, api):
    folders = ("src/click", "tests", "docs")
    project.write({f"{each}/module_number_{n}.py": "" for each in folders for n in range(18)})
    project.ask()
    assert "src/click/module_number_17.py" in api.last and "tests/ (18 files)" in api.last
