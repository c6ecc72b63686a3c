"""The transcript of `agent ask`, on an emulated terminal."""

import io
import re
import subprocess
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.api import Say, bash, call, edit

from agentcli.ui.live import END_UPDATE
from agentcli.ui.markdown import MarkdownStream
from agentcli.ui.paint import Painter

ANSWER = """# Title

Some **bold** and `code` in __init__.py, at a.py:1 but not a.py:9.

- one
- two

| k | v |
|---|---|
| a | 1 |

```python
def f():
    return "x"
```
"""


def test_the_transcript(project, api, terminal):
    project.write({"a.py": "x = 1\n"})
    thought = {"type": "thinking", "thinking": "Pondering."}
    api.play(
        [thought, call("read_file", path="a.py"), edit("a.py", "1", "2"), bash("echo oops; false")],
        ANSWER,
    )
    screen = terminal("ask", "--mode", "write", "Go")
    assert screen.wait() == 0
    shown, closing = screen.text.rsplit("\n", 1)
    assert shown.split("\n") == [
        *("Pondering.", "", "✓ read_file a.py · 1 line", "✓ edit_file a.py · +1 -1"),
        *(
            "@@ -1,1 +1,1 @@",
            "-x = 1",
            "+x = 2",
            "✗ bash echo oops; false · exit code 1",
            "    oops",
        ),
        *(
            "",
            "Title",
            "",
            "Some bold and code in __init__.py, at a.py:1 but not a.py:9 (not found).",
            "",
        ),
        *("• one", "• two", "", "k   v", "─────", "a   1", ""),
        *("```python", "def f():", '    return "x"', "```", ""),
    ]
    assert re.fullmatch(r"2 steps · \S+ in · 100 out · \S+s · \$0\.\d+ · 1 file changed", closing)
    assert f"file://{project.root}/a.py#1".encode() in screen.raw and b"\x1b[35mdef" in screen.raw


def test_long_output_only_ever_appends(api, terminal):
    lines = [f"line {n}" for n in range(300)]
    api.play(Say("\n".join(lines), piece=30, pause=0.005))
    screen = terminal("ask", "Go", rows=20)
    screen.expect("line 100")
    screen.resize(60, 20)
    screen.wait()
    assert screen.text.split("\n")[:300] == lines
    assert not re.search(rb"\x1b\[(2J|3J|\?1049h|H)", screen.raw)


def appended(raw):
    """All that was written to stay: each frame, less the rows that the next one erases."""
    kept = ""
    for frame in raw.decode().split(END_UPDATE):
        text, rows = re.fullmatch(r"(?s)(.*?)(?:\x1b\[(\d+)A)?", frame).groups("0")
        lines = re.findall(r".*\n", re.sub(r"\x1b\[[?\d;]*[a-zA-Z]|\r", "", text))
        kept += "".join(lines[: len(lines) - int(rows)])
    return kept


@pytest.mark.parametrize("pause", [0, 0.03])
def test_code_copies_cleanly(api, terminal, pause):
    code = "curl " + "x" * 175 + "\ncat <<EOF\n\tindented  \nEOF"
    answer = f"1. Run:\n   ```sh\n   {code.replace(chr(10), chr(10) + '   ')}\n   ```"
    api.play(Say(answer, piece=30, pause=pause))
    screen = terminal("ask", "Go", columns=60)
    screen.wait()
    assert f"\n{code}\n" in appended(screen.raw)


def test_outside_text_stays_text_in_a_narrow_window(project, api, terminal):
    project.env["NO_COLOR"] = "1"
    api.play(
        call("search", pattern="漢" * 50 + "🙂\t[red]"),
        "[bold]x\x1b]0;t\x07\u202e &#27;[2J\n```py\nif 1: pass\n```",
    )
    screen = terminal("ask", "Go", columns=12)
    assert screen.wait() == 0
    assert (
        b"\x1b]0" not in screen.raw
        and b"\x1b[2J" not in screen.raw
        and "\u202e".encode() not in screen.raw
    )
    assert not re.search(rb"\x1b\[(\d+;)*3\dm", screen.raw) and "[bold]x" in screen.text
    assert screen.text.startswith("✓ search")


def test_in_a_pipe_the_transcript_goes_to_a_terminal_on_stderr(api, terminal):
    api.play(["Narration.", call("list_files")], "**Answer**")
    screen = terminal("ask", "Go", stdout=subprocess.PIPE)
    screen.wait()
    assert screen.process.stdout.read() == b"**Answer**\n" and "Narration." in screen.text


def test_a_commands_output_is_shown_while_it_runs(api, terminal):
    api.play(bash("echo $((6 * 7))nd; sleep 60"))
    screen = terminal("ask", "Go")
    screen.expect("42nd")
    screen.type("\x03")
    assert screen.wait() == 130 and "interrupted" in screen.text


def test_a_dumb_terminal_gets_no_escapes(api, terminal):
    api.play(ANSWER)
    screen = terminal("ask", "Go", term="dumb")
    assert screen.wait() == 0 and b"\x1b" not in screen.raw and "Title" in screen.text


PIECES = [
    "```",
    "py",
    "\n",
    "\n",
    "\r\n",
    "| a ",
    "|",
    "-",
    "- ",
    "# ",
    "> ",
    "**",
    "`",
    "word ",
    "    ",
    "漢",
    '"""',
    "[a](b)",
    "~~",
    "\x1b",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.sets(st.integers(0, 120)))
def test_any_chunking_gives_the_same_lines(text, cuts):
    def render(chunks):
        lines = []
        stream = MarkdownStream(Painter(io.StringIO()), lines.extend)
        for chunk in chunks:
            stream.feed(chunk)
            stream.tail()
        stream.close()
        return lines

    whole = render([text])
    assert render(text[a:b] for a, b in pairwise([0, *sorted(cuts), None])) == whole
    assert "\x1b" not in "".join(whole)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        *(
            (same, same)
            for same in ("2*3*4", "*args and **kwargs, f(*a, **k)", r"C:\dir\_x\*.py", "a &amp; b")
        ),
        ("> ```\n> x = a *b* c\n> ```", "```\nx = a *b* c\n```"),
        ("> ```\n> *a*\n\n**b**", "```\n*a*\n\nb"),
        ("> > ```\n> > *a*\n> **b**", "```\n*a*\n│ b"),
        ("- ```\n  *a*\n- **b**", "```\n*a*\n• b"),
        ("1. x\n   ```\n   *a*\n\n   *b*\n\n**c**", "1. x\n```\n*a*\n\n*b*\n\nc"),
        ("1. x\n   ```\n*a*\n*b*\n   ```\n**c**", "1. x\n```\n*a*\n*b*\n```\nc"),
        ("- x\n  ```\n  *a*\n```\n**c**", "• x\n```\n*a*\n```\nc"),
        ("  ```\n  *a*\n*b*\n  ```", "```\n*a*\n*b*\n```"),
        ('```py title="a"', '```py title="a"'),
        ("*Very* [good](http://localhost)", "Very good (http://localhost)"),
    ],
)
def test_markdown_swallows_no_code(source, shown):
    lines = []
    MarkdownStream(Painter(io.StringIO()), lines.extend).feed(source + "\n")
    assert "\n".join(lines) == shown


def test_the_screen_is_utf_8_in_any_locale(project, api, terminal):
    project.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    api.play("- déjà vu")
    screen = terminal("ask", "Go")
    assert screen.wait() == 0 and "• déjà vu" in screen.text
