"""A reftable lands only if git's search of it finds the refs that were checked."""

import zlib

import pytest
from support.git_drafts import ABSENT, version_in, write

from agentcli.workspace.git.landing import Land, rule, wrecks_repository
from agentcli.workspace.git.reftable import refs_in_table

NAME, LIST = "reftable/0x1-0x1-a.ref", "reftable/tables.list"
SIZE = 64


def block(kind, *records, header=0):
    """Each record is a name and one byte: a ref that is deleted, or an entry of an index."""
    data, entry_points = b"", b""
    for name, number in records:
        entry_points += (header + 4 + len(data)).to_bytes(3)
        spelled = [number] if number < 128 else [127 + (number >> 7), number & 127]
        data += bytes([0, len(name) * 8, *name, *spelled])
    data += entry_points + len(records).to_bytes(2)
    return kind + (header + 4 + len(data)).to_bytes(3) + data


def refs(*names, header=0):
    return block(b"r", *((name, 0) for name in names), header=header)


def index(**blocks):
    return block(b"i", *((name.encode(), number * SIZE) for name, number in blocks.items()))


def table(first, *others, top_of_index=0, size=SIZE):
    header = (b"REFT\1" + size.to_bytes(3)).ljust(24, b"\0")
    footer = header + (top_of_index * SIZE).to_bytes(8) + bytes(32)
    body = b"".join(each.ljust(size, b"\0") for each in (header + first, *others))
    return body + footer + zlib.crc32(footer).to_bytes(4)


def log(entries):
    data = b"\0\10A" + b"\1\0" * entries + b"\0\0"
    return b"g" + (28 + len(data)).to_bytes(3) + zlib.compress(data)


A, B = refs(b"A", header=24), refs(b"B")
TWO_ENTRY_POINTS = refs(b"B", b"C")
TABLES = {
    "a log": (table(log(1), size=0), True),
    "a log with more entries than bytes": (table(log(200), size=0), True),
    "a log that unpacks to too much": (table(log(100_000), size=0), False),
    "an index": (table(A, B, index(A=0, B=1), top_of_index=2), True),
    "two levels": (table(A, B, index(A=0), index(B=1), index(A=2, B=3), top_of_index=4), True),
    "a name twice": (table(A, refs(b"A")), False),
    "out of order": (table(A, refs(b"C", b"B")), False),
    "a NUL in a name": (table(A, refs(b"A\0")), False),
    "entry points out of order": (table(A, TWO_ENTRY_POINTS[:-8] + b"\0\0\10\0\0\4\0\2"), False),
    "a block that is too long": (table(A, refs(*(bytes([n]) for n in range(66, 76)))), False),
    "an index that skips a block": (table(A, B, index(B=1), top_of_index=2), False),
    "an index with another name": (table(A, B, index(B=0, C=1), top_of_index=2), False),
    "an index out of the way": (table(A, b"x", B, index(B=2), top_of_index=3), False),
}


@pytest.mark.parametrize(("data", "lands"), TABLES.values(), ids=TABLES)
def test_a_table_lands_only_if_it_has_one_reading(tmp_path, data, lands):
    write(tmp_path, {NAME: data, LIST: "0x1-0x1-a.ref\n"})
    assert (rule(NAME, ABSENT, version_in(tmp_path, NAME)) == Land()) == lands
    assert wrecks_repository(LIST, ABSENT, version_in(tmp_path, LIST)) != lands


def test_litter_between_blocks_hides_no_ref():
    assert list(refs_in_table(table(A + b"\0x", B))) == ["A", "B"]
