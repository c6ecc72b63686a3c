"""Shows what is to be approved: all of it, with nothing that could hide a part."""

from __future__ import annotations

import re

from agentcli.text import first_line, printable
from agentcli.tool import Approval
from agentcli.ui.paint import Painter, safe

_MOST_ROWS_IN_SIGHT = 10


def present(approval: Approval, painter: Painter) -> tuple[str, list[str]]:
    """The question, and the rows to print above it."""
    if approval.is_diff:
        is_protected = approval.effect == "full"
        question = "Change this protected file?" if is_protected else "Apply this change?"
        return question, painter.diff(approval.preview)
    where = "with no sandbox" if approval.effect == "full" else "and let it change files"
    question = f"Run this {where}?" if approval.tool == "bash" else f"Call {approval.tool}?"
    lines = _squeezed(approval.preview).split("\n")
    if (height := sum(len(each) // painter.width + 1 for each in lines)) > _MOST_ROWS_IN_SIGHT:
        question += f" It takes {height:,} rows, from: {printable(first_line(lines[0], 40))}"
    return question, [painter.line(safe(line, "bold")) for line in lines]


def _squeezed(text: str) -> str:
    """Spells out tabs and long runs of space, which could push part of a command out of sight."""
    text = re.sub(
        r"\n(?:[ \t]*\n){3,}", lambda run: f"\n⟨{run[0].count(chr(10)) - 1} blank lines⟩\n", text
    )
    text = re.sub(r"\t{4,}", lambda run: f"⟨{len(run[0])} tabs⟩", text).replace("\t", "\\t")
    return re.sub(r"[^\S\n\r]{24,}", lambda run: f"⟨{len(run[0])} spaces⟩", text)
