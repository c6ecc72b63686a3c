"""Draws the README's picture from the real REPL and a scripted model: `OUT.svg [light]`."""

import io
import re
import sys
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import DEFAULT_TERMINAL_THEME, MONOKAI
from rich.text import Text
from support.api import Say, bash, call, edit
from support.terminal import Terminal

from benchmarks import fresh_project

COLUMNS = 88
FILES = {
    "cart.py": "def total(prices, discount=0):\n    return sum(prices) * discount\n",
    "test_cart.py": "from cart import *\ndef test_total():\n  assert total([10, 30], 0.25) == 30\n",
}
TESTS = bash("pytest -q --tb=no -p no:cacheprovider")
ANSWER = (
    "`total` returned the discount itself. It now takes it off, at cart.py:2, and the test passes."
)


def as_text(screen):
    text = Text()
    for y in range(2, screen.cursor.y + 2):  # the first line holds a temporary path
        for cell in (screen.buffer[y][x] for x in range(COLUMNS)):
            # `Terminal` keeps faint text as blinking text.
            marks = {
                "bold": cell.bold,
                "dim": cell.blink,
                "italic": cell.italics,
                "underline": cell.underscore,
            }
            text.append(cell.data, " ".join([cell.fg, *(name for name, on in marks.items() if on)]))
        text.append("\n")
    text.rstrip()
    return text


if __name__ == "__main__":
    with fresh_project(strict=True) as project:
        project.write(FILES)
        thought = {"type": "thinking", "thinking": "I will run the test, and read what it calls."}
        project.api.play(
            Say(thought, TESTS, call("read_file", path="cart.py")),
            edit("cart.py", "* discount", "* (1 - discount)"),
            TESTS,
            ANSWER,
        )
        terminal = Terminal(project, columns=COLUMNS, rows=40)
        terminal.expect("context")
        terminal.enter("Why does test_total fail? Fix it.")
        terminal.answer("Apply this change?", "y")
        terminal.expect("4 steps")
        terminal.pump(0.3)
        terminal.close()
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(as_text(terminal.screen))
    theme = DEFAULT_TERMINAL_THEME if sys.argv[2:] == ["light"] else MONOKAI
    drawing = console.export_svg(title="agent", theme=theme)
    Path(sys.argv[1]).write_text(re.sub(r"@font-face {.*?}", "", drawing, flags=re.DOTALL))
