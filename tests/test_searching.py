"""`search`."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from support.api import read, search
from support.project import is_running, until

from agentcli.text import CHUNK
from agentcli.tools.search.pattern import Pattern


def test_a_huge_line_is_cut_around_the_hit(project):
    project.write({"min.js": "a" * 3_000_000 + "NEEDLE" + "b" * 3_000_000})
    found, shown = project.calls(search("NEEDLE"), read("min.js"))
    assert "aNEEDLEb" in found and "6,000,006 bytes" in found and len(found) < 1000
    assert "over a million more characters" in shown and len(shown) < 3000


def test_search_numbers_lines_and_context_across_chunks(project):
    lines = [f"line {n:07}" for n in range(1, 250_000)]
    project.write({"log": "\n".join(lines)})
    edge = CHUNK // 13 + 1
    (found,) = project.calls(search(f"{edge - 1:07}|{edge + 2:07}|0249999", context=2))
    expected = [*range(edge - 3, edge + 5), *range(249_997, 250_000)]
    assert re.findall(r"(?m)^(?:log:)?(\d+)[:-]line 0*(\d+)", found) == [
        (str(n), str(n)) for n in expected
    ]


def test_search_is_linear_bounded_and_filtered(project):
    project.write({"a.py": "a" * 100_000 + "!\n", "b.js": "Hit\n" * 50_000, "sub/c.ts": "hit\n"})
    slow, many, some, blank = project.calls(
        search("^(a+)+$"),
        search("Hit"),
        search("HIT", ignore_case=True, glob="*.{ts,py}"),
        search("^$"),
    )
    assert "No matches" in slow and "No matches" in blank
    assert "50,000 hits" in many and len(many) < 50_000 and some == "sub/c.ts:1:hit"


def test_a_search_of_many_files_misses_none(project):
    files = {f"d/{n:05}": "hay\n" for n in range(6100)}
    needles = {"d/00007": "né\n", "d/03000": "né\r\n".encode("utf-16"), "d/06099": "x\nné"}
    project.write(files | needles | {"re2.py": "raise SystemExit(0)", "d/04000": b"\0n\xc3\xa9"})
    found = project.calls(search("^NÉ$", ignore_case=True, context=0))
    assert found == ["d/00007:1:né\nd/03000:1:né\nd/06099:2:né"]


def test_a_long_search_takes_each_file_once(project):
    project.write({"text": "word 1234 word\n" * 3000 + "a 1 zzz\n"})
    for number in range(6100):
        (project.root / f"{number:04}").hardlink_to(project.root / "text")
    (found,) = project.calls(search(r"\w+\s+\d+ [zy]{3}"))
    assert found.startswith("[6,101 hits in 6,101 files")
    assert found.split("\n")[1:3] == ["0000:3001:a 1 zzz", "0001:3001:a 1 zzz"]


def test_search_workers_end_with_the_turn(project, api):
    project.write({f"a/{n}": "" for n in range(2000)} | {"z/big": "word 1234 word\n" * 600_000})
    for number in range(4100):
        (project.root / f"z/{number}").hardlink_to(project.root / "z/big")
    api.play(search(r"\w+\s+\d+ [zy]{3}"))
    project.ask("--timeout", "3", code=5)
    until(lambda: not is_running("agentcli.tools.search.workers"), seconds=10)


def test_context_lines_do_not_repeat_the_path(project):
    project.write({"a": "1\nhit\n3\n4\n5\nhit\n", "b": "x\nhit"})
    assert project.calls(search("hit", context=1)) == [
        "1-1\na:2:hit\n3-3\n--\n5-5\na:6:hit\n--\n1-x\nb:2:hit"
    ]


def test_too_many_hits_give_a_total_and_a_count_for_each_file(project):
    line = "def get_queryset(self, request):\n"
    project.write({f"app/m{n}.py": line * n for n in range(1, 41)} | {"z": "zz\n" * 250_000})
    many, endless, wide = project.calls(
        search("get_queryset"), search("zz"), search("get_q", glob="m1?.py", context=50)
    )
    assert "820 hits in 40 files" in many and "app/m1.py:1:def" in many and len(many) < 4000
    assert all(f"app/m{n}.py: {n}\n" in many + "\n" for n in range(1, 41))
    assert "at least 200,000 hits" in endless and wide.count(":def") == 145


def test_words_are_words_in_any_script(project):
    project.write({"a": "def größe(x):\nмир\nмиром\nвесь мир.\nécafé\ncaf\n"})
    patterns = (r"def \w+\(", r"\bмир\b", r"\bcaf\b", r"мир\B", r"^[\w ]+\W$")
    found = project.calls(*(search(each, context=0) for each in patterns))
    numbers = [re.findall(r"a:(\d)", each) for each in found]
    assert numbers == [["1"], ["2", "4"], ["6"], ["3"], ["4"]]


PIECES = ["abc", "é", "я", "b", " ", r"\.", ".", r"\w", r"\W", r"\s", r"\S", r"[\w.]", r"[^\W1]"]

REPEATED = st.tuples(
    st.sampled_from([*PIECES, "(abc|я)", r"(?:\bb)"]),
    st.sampled_from(["", "", "*", "+", "?", "{2}"]),
).map("".join)


@settings(max_examples=300)
@given(
    st.lists(REPEATED | st.sampled_from([r"\b", r"\b", r"\B", "^", "$", "|"]), max_size=4),
    st.lists(st.lists(st.sampled_from(["abc", "AB", *"béÉя _.1—\xa0"]), min_size=1).map("".join)),
    st.booleans(),
)
def test_a_pattern_finds_the_lines_that_python_finds(parts, lines, ignore_case):
    source, chunk = "".join(parts), "".join(f"{line}\n" for line in lines).encode()
    pattern = Pattern(source, ignore_case)
    found = [chunk.count(b"\n", 0, start) for start, _ in pattern.matches_in(chunk)]
    oracle = re.compile(source, re.IGNORECASE if ignore_case else 0)
    assert found == [at for at, line in enumerate(lines) if oracle.search(line)]
    assert not (found and pattern.clues) or pattern.has_clue(chunk)


def test_a_hit_across_two_blocks_of_a_file_is_found(project):
    project.write({"a": "x" * (CHUNK - 2) + "\nneedle\n"})
    assert project.calls(search("needle", context=0)) == ["a:2:needle"]
