"""Text cut to fit a size limit."""

from __future__ import annotations

from collections.abc import Iterable

from agentcli.text.escaping import scrub


def clip(text: str, size: int, advice: str = "") -> str:
    """At most about `size` bytes: the head and the tail, with a line that counts the rest."""
    data = scrub(text).encode()
    if len(data) <= size:
        return text
    keep = max(size - len(advice) - 40, 2) // 2
    head, tail = data[:keep].decode(errors="ignore"), data[-keep:].decode(errors="ignore")
    return f"{head}\n[{len(data) - 2 * keep:,} bytes cut. {advice}]\n{tail}"


def lines_that_fit(lines: Iterable[str], room: int) -> tuple[list[str], bool]:
    """The first lines that fit, and whether that is all of them."""
    shown: list[str] = []
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            return shown, False
        shown.append(line)
    return shown, True


def first_line(text: str, width: int = 100) -> str:
    line, _, rest = text.strip().partition("\n")
    return line[: width - 1] + "…" if rest or len(line) > width else line
