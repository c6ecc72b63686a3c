"""Highlights code one line at a time, at a constant cost for each."""

from __future__ import annotations

from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import (
    Comment,
    Generic,
    Keyword,
    Name,
    Number,
    String,
    _TokenType,
    is_token_subtype,
)
from pygments.util import ClassNotFound
from rich.text import Text

from agentcli.ui.paint import safe

_STYLES = {
    Comment.Preproc: "magenta",
    Comment: "dim",
    Keyword: "magenta",
    String: "green",
    Number: "cyan",
    Name.Builtin: "cyan",
    Name.Tag: "cyan",
    Name.Function: "bold",
    Name.Class: "bold",
    Generic.Inserted: "green",
    Generic.Deleted: "red",
    Generic.Subheading: "cyan",
}
_LONGEST_HIGHLIGHTED = 1000


@lru_cache(maxsize=32)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language) if language else None
    except ClassNotFound:
        return None


@lru_cache(maxsize=256)
def _style(kind: _TokenType) -> str:
    return next((style for family, style in _STYLES.items() if is_token_subtype(kind, family)), "")


@lru_cache(maxsize=256)
def _may_span_lines(kind: _TokenType) -> bool:
    return is_token_subtype(kind, String) or is_token_subtype(kind, Comment.Multiline)


class Highlighter:
    def __init__(self, language: str) -> None:
        self._lexer = _lexer(language)
        self._opener = ""
        """The line that began a string or comment which is still open."""

    def line(self, line: str) -> Text:
        text = safe(line)
        if not self._lexer or len(text) > _LONGEST_HIGHLIGHTED:
            return text
        source, skipped, is_open = f"{self._opener}{text.plain}\n", len(self._opener), False
        for at, kind, value in self._lexer.get_tokens_unprocessed(source):
            if (style := _style(kind)) and at + len(value) > skipped:
                text.stylize(style, max(at - skipped, 0), at + len(value) - skipped)
            is_open = _may_span_lines(kind) if value else is_open
        self._opener = (self._opener or source) if is_open else ""
        return text
