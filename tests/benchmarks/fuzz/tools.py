"""What the tools read of source code, edits, output and hooks' commands."""

from contextlib import suppress

from agentcli.errors import ToolError
from agentcli.sandbox.output.failures import fold_failures, with_relative_places
from agentcli.sandbox.output.folding import fold_copies, fold_routine
from agentcli.sandbox.output.linker import fold_linker_errors
from agentcli.tools.edit.splicing import Edit, apply_edits
from agentcli.tools.search.context import FUNCTIONS
from agentcli.workspace import scripts

SOURCE = (
    b"// a\nint a(int x)\n{\n  if (x) {\n    y();\n  }\n}\n\nclass B:\n  def c(self):\n    pass\n"
)
REPORT = (
    "____ test_a ____\n    x = 1\n>   assert x\nE   no\n  ● b\n  > 9 | f()\n      | ^\n"
    "    at g (/r/a.js:1:2)\n    at h (node_modules/x.js:1:2)\nok 1 - c\n"
).encode()


def functions(data):
    lines = dict(enumerate((line[:400] for line in data.decode(errors="replace").split("\n")), 1))
    hits = list(lines)[:: len(lines) // 20 + 1]
    assert set(hits) <= set(FUNCTIONS.shown(hits, lines))


def gap(data):
    old, _, new = data.decode(errors="replace").partition("=>")
    with suppress(ToolError):
        after = apply_edits(b"first\n" + SOURCE, [Edit(old, new)])
        assert after.startswith(b"first") or not set(old[:1]).isdisjoint("first0123456789 ")


def failures(data):
    text = fold_linker_errors(data.decode(errors="replace"))
    fold_copies(fold_failures(with_relative_places(fold_routine(text), "/r/")), text[::2])


def hook_command(data):
    list(scripts.in_shell_text(data.decode(errors="replace").replace("\0", ""), "/no/such/root"))


TARGETS = {
    "functions": (functions, [SOURCE]),
    "gap": (gap, [b"int a(int x)\n[...]\n}\n=>long a(int x)\n[...]\n}\n"]),
    "failures": (failures, [REPORT * 4]),
    "hook-command": (hook_command, [b'cd a && X=1 sh -c "python -m b $PWD/c.py" | uv run d.js']),
}
