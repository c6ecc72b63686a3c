"""Markdown within one line. Where Markdown would swallow what looks like code, the code wins."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from rich.text import Text

from agentcli.ui.paint import safe

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_HAS_MARKUP = re.compile(r"[*_`\[~]")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_LONGEST_PARSED = 20_000


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
    return parser.disable(["escape", "entity", "image"])


def inline(source: str, style: str = "") -> Text:
    if len(source) > _LONGEST_PARSED or not _HAS_MARKUP.search(source):
        return safe(source, style)
    text, styles, address = Text(style=style, end=""), list[str](), ""
    tokens = _parser().parseInline(source)[0].children or []
    literal = _literal_marks(tokens)
    for at, token in enumerate(tokens):
        if at in literal:
            text.append(token.markup, " ".join(styles))
        elif token.nesting == 1:
            styles.append(_STYLES[token.type.removesuffix("_open")])
            address = str(token.attrs.get("href", address))
        elif token.nesting == -1:
            styles.pop()
            if token.type == "link_close" and not text.plain.endswith(address):
                text.append_text(safe(f" ({address})", "dim"))
        else:
            own = ["cyan"] if token.type == "code_inline" else []
            text.append_text(safe(token.content, " ".join([*styles, *own])))
    return text


def _literal_marks(tokens: list[Token]) -> set[int]:
    """Emphasis that is far more likely `__init__`, `2*3*4` or `f(*a, **k)`."""
    opened, literal = [], set()
    for at, token in enumerate(tokens):
        if token.nesting == 1:
            opened.append(at)
        elif token.nesting == -1:
            start = opened.pop()
            before = tokens[start - 1].content[-1:] if start else ""
            after = tokens[at + 1].content[:1] if at + 1 < len(tokens) else ""
            touches_code = re.search(r"[A-Za-z0-9*\\/]", before + after)
            if token.markup == "__" or (token.markup in ("*", "_") and touches_code):
                literal |= {start, at}
    return literal
