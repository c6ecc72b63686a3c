"""Input of any size, as whole lines of UTF-8."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from agentcli.text.decoding import Encoding, NotText, encoding_of, is_binary

CHUNK = 120_000  # below the size at which each read would map fresh memory
LARGEST_EDITABLE = 10_000_000
LONGEST_LINE = 16_000_000
_RETURN = ord("\r")  # `in` finds a number far sooner than it finds bytes


def utf8_chunks(read: Callable[[int], bytes], ahead: int = LARGEST_EDITABLE) -> Iterator[bytes]:
    return decode_stream(read, ahead)[1]


def decode_stream(
    read: Callable[[int], bytes], ahead: int = LARGEST_EDITABLE, encoding: Encoding | None = None
) -> tuple[Encoding, Iterator[bytes]]:
    """Input of any size as pieces of UTF-8 that end in LF, but for the last or a huge line.

    The first `ahead` bytes decide encoding and line ending, so an edit sees the same text.
    """
    blocks = iter(partial(read, CHUNK), b"")
    if is_binary(first := next(blocks, b"")):
        raise NotText("it is binary, not text")
    head = [first, *islice(blocks, ahead // CHUNK + bool(ahead))]
    is_whole = len(head) * CHUNK <= ahead
    if is_whole and all(map(_needs_no_decoding, head)):  # as in most files
        chunks = _whole_lines(iter(head), b"\n") if len(head) > 1 else filter(None, head)
        return encoding or Encoding(), chunks
    sample = b"".join(head)
    whole_lines = sample if is_whole else sample[: sample.rfind(b"\n") + 1 or None]
    encoding = encoding or encoding_of(whole_lines)
    head[0] = first.removeprefix(encoding.mark)
    recoded = _as_utf8(chain(head, blocks), encoding.name)
    ending = b"\r" if b"\r" in sample and b"\n" not in sample else b"\r\n"
    return encoding, _whole_lines((block.replace(b"\0", b" ") for block in recoded), ending)


def _as_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    for block in blocks:
        is_in_a_character = bool(decoder.getstate()[0])
        if encoding == "utf-8" and block.isascii() and not is_in_a_character:
            yield block
        else:
            yield decoder.decode(block).encode()
    yield decoder.decode(b"", final=True).encode()


def _needs_no_decoding(block: bytes) -> bool:
    return block.isascii() and _RETURN not in block and 0 not in block


def _whole_lines(blocks: Iterator[bytes], ending: bytes) -> Iterator[bytes]:
    unfinished = bytearray()
    for block in blocks:
        end = block.rfind(ending[-1:]) + 1 or len(block) * (len(unfinished) > LONGEST_LINE)
        if end:
            lines = b"".join((unfinished, memoryview(block)[:end]))
            yield lines.replace(ending, b"\n") if _RETURN in lines else lines
            unfinished.clear()
        unfinished += block[end:]
    if unfinished:
        yield bytes(unfinished)
