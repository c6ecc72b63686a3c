"""Replaces spans of a file. Text is normalised only to find the place; all else keeps its bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from agentcli.errors import ToolError
from agentcli.text import Decoded, Encoding, decode
from agentcli.tools.edit import elision, matching
from agentcli.tools.edit.matching import ENDING, Span
from agentcli.tools.encodings import encode_new

_NEARBY = 2000


@dataclass(frozen=True)
class Edit:
    old: str
    new: str
    all: bool = False


Changes = list[tuple[Span, str]]
"""The spans that an edit replaces, in order, each with its new text."""


@dataclass(frozen=True)
class Applied:
    """One edit, and the text on either side of it, with its own line endings and stray bytes."""

    number: int
    edit: Edit
    changes: Changes
    before: str
    after: str


class NotFound(ToolError):
    pass


def apply_edits(
    data: bytes,
    edits: Iterable[Edit],
    encoding: Encoding | None = None,
    mask: Callable[[str], str] = str,
    follow: Callable[[Applied], None] | None = None,
) -> bytes:
    """Each edit applies to the outcome of the one before it. `mask` is for what an error quotes."""
    decoded = decode(data, encoding)
    for number, edit in enumerate(edits, 1):
        before = decoded.text
        try:
            changes = _changes_of(before, edit, mask)
            data, decoded = _spliced(data, decoded, changes)
        except ToolError as error:
            raise type(error)(f"Nothing was changed. Edit {number}: {error}") from None
        if follow:
            follow(Applied(number, edit, changes, before, decoded.text))
    return data


def rewrite(data: bytes, content: str, encoding: Encoding | None = None) -> bytes:
    """New content in the encoding and line endings of the old."""
    decoded = decode(data, encoding)
    if "\r" not in content:
        content = content.replace("\n", _ending_near(decoded.text, 0))
    mark = decoded.encoding.mark
    return mark + encode_new(decoded, content.removeprefix("\ufeff") if mark else content)


def _changes_of(text: str, edit: Edit, mask: Callable[[str], str]) -> Changes:
    if not edit.old:
        raise ToolError("`old` is empty. Quote the text to replace, or use write_file.")
    if edit.old == edit.new:
        return []  # and the others of its call need not be sent again
    spans = matching.find(text, edit.old)
    if not spans and matching.has_line_numbers(edit.old, text):
        old, new = map(matching.without_line_numbers, (edit.old, edit.new))
        if old.strip():
            edit, spans = replace(edit, old=old, new=new), matching.find(text, old)
    if not spans and len(parts := elision.parts_of(edit.old)) > 1:
        return _changes_with_gaps(text, parts, edit, mask)
    _check_found(text, edit, spans, mask)
    elision.check_not_only_in_new(edit.old, edit.new)
    return [(span, _replacement(text, span, edit)) for span in spans]


def _changes_with_gaps(
    text: str, parts: list[str], edit: Edit, mask: Callable[[str], str]
) -> Changes:
    """The gaps go, unless `new` has them too."""
    new_parts = elision.parts_of(edit.new)
    if edit.all or not parts[0].strip() or len(new_parts) not in (1, len(parts)):
        raise ToolError(
            "`[...]` goes between lines of `old`, and not with `all`. To keep what it stands for, "
            "give `new` as many of them as `old` has."
        )
    parts = [elision.first_part(text, parts[0], is_gap_kept=len(new_parts) > 1), *parts[1:]]
    starts = matching.find(text, parts[0])
    _check_found(text, Edit(parts[0], ""), starts, mask)
    spans = elision.spans_after(text, starts[0], parts[1:])
    if len(new_parts) == 1:
        start, end = spans[0][0], spans[-1][1]
        spans, parts = [(start, end)], [text[start:end]]
    return [
        (span, _replacement(text, span, Edit(old, new)))
        for span, old, new in zip(spans, parts, new_parts, strict=True)
    ]


def _check_found(text: str, edit: Edit, spans: list[Span], mask: Callable[[str], str]) -> None:
    if not spans:
        raise NotFound(f"`old` was not found. {matching.why_not_found(mask(text), edit.old)}")
    if not edit.all and (len(spans) > 1 or _overlaps_itself(text, spans[0])):
        lines = ", ".join(str(matching.line_number(text, start)) for start, _ in spans[:10])
        raise ToolError(
            f"`old` matches more than once (lines {lines}). Quote more around it, or set `all`."
        )


def _overlaps_itself(text: str, span: Span) -> bool:
    start, end = span
    return text.find(text[start:end], start + 1) != -1


def _spliced(data: bytes, decoded: Decoded, changes: Changes) -> tuple[bytes, Decoded]:
    """Bytes are copied, not encoded again: some encodings have two ways to write a character."""
    text, encoding = decoded.text, decoded.encoding
    texts, pieces = [], [encoding.mark]
    done, offset = 0, len(encoding.mark)
    encoded: dict[str, bytes] = {}

    def size(part: str) -> int:
        return len(part.encode(encoding.name, "surrogateescape"))

    for (start, end), new in changes:
        head, tail = _shared_ends(text[start:end], new)
        start, end, new = start + head, end - tail, new[head : len(new) - tail]
        if new not in encoded:
            encoded[new] = encode_new(decoded, new)
        kept = size(text[done:start])
        texts += [text[done:start], new]
        pieces += [data[offset : offset + kept], encoded[new]]
        done, offset = end, offset + kept + size(text[start:end])
    result = b"".join([*pieces, data[offset:]])
    after = Decoded("".join([*texts, text[done:]]), encoding)
    is_exact = encoding.name == "utf-8" or decode(result, encoding).text == after.text
    if not is_exact:
        raise ToolError(f"The file is not clean {encoding.name}, so an edit would damage it.")
    return result, after


def _shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items the two share at their start, and how many more at their end."""
    most = min(len(old), len(new))
    head = next((at for at in range(most) if old[at] != new[at]), most)
    tail = next((at for at in range(most - head) if old[-1 - at] != new[-1 - at]), most - head)
    return head, tail


def _replacement(text: str, span: Span, edit: Edit) -> str:
    """Lines that `old` and `new` share at either end are only context, so they stay as they are."""
    start, end = span
    found, endings = ENDING.split(text[start:end]), ENDING.findall(text[start:end])
    old, new = ENDING.split(edit.old), ENDING.split(edit.new)
    new_endings = []
    if len(new) > 1:
        new_endings = [endings[0] if endings else _ending_near(text, end)] * (len(new) - 1)
    shared = min(len(old), len(new))
    head, tail = _shared_ends(old, new)
    if len(old) == len(new):
        new = list(map(_with_look_alikes_kept, found, old, new))
    for at in (*range(head), *range(-tail, 0)):
        new[at] = found[at]
    for at in (*range(min(head + 1, shared - 1)), *range(-min(tail, shared - 1), 0)):
        new_endings[at] = endings[at]
    return "".join(line + ending for line, ending in zip(new, [*new_endings, ""], strict=True))


def _with_look_alikes_kept(found: str, old: str, new: str) -> str:
    """Around the change, the line keeps the file's own characters, such as a no-break space."""
    if found == old or len(found) != len(old):
        return new
    head, tail = _shared_ends(old, new)
    return found[:head] + new[head : len(new) - tail] + found[len(found) - tail :]


def _ending_near(text: str, position: int) -> str:
    """The next ending, or else the one before. Looks only so far, to stay linear on long lines."""
    first, last = max(position - _NEARBY, 0), position + _NEARBY
    found = ENDING.search(text, position, last) or ENDING.search(text, first, position)
    if not found:
        return "\n"
    # The search may have started or ended between the two characters of one ending.
    at = found.start()
    is_crlf = text.startswith("\r\n", at) or (at > 0 and text.startswith("\r\n", at - 1))
    return "\r\n" if is_crlf else found[0]
