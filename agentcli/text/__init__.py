"""Bytes into text, and text made fit for the API, a terminal or a size limit."""

from agentcli.text.decoding import (
    Decoded,
    Encoding,
    NotText,
    decode,
    encoding_of,
    is_binary,
    is_wide,
    output_text,
    plain_text,
)
from agentcli.text.escaping import printable, scrub
from agentcli.text.fitting import clip, first_line, lines_that_fit
from agentcli.text.safe_json import parse_json, scrub_json, to_json
from agentcli.text.streams import CHUNK, LARGEST_EDITABLE, LONGEST_LINE, decode_stream, utf8_chunks
from agentcli.text.wording import count, dollars, listed, nearest

__all__ = [
    "CHUNK",
    "LARGEST_EDITABLE",
    "LONGEST_LINE",
    "Decoded",
    "Encoding",
    "NotText",
    "clip",
    "count",
    "decode",
    "decode_stream",
    "dollars",
    "encoding_of",
    "first_line",
    "is_binary",
    "is_wide",
    "lines_that_fit",
    "listed",
    "nearest",
    "output_text",
    "parse_json",
    "plain_text",
    "printable",
    "scrub",
    "scrub_json",
    "to_json",
    "utf8_chunks",
]
