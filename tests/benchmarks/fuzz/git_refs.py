"""Git's refs and their logs: loose, packed, and in reftables."""

import os
import zlib
from contextlib import suppress

from agentcli.workspace.git import records, ref_rules, reftable

ID = b"1" * 40
HEADER = b"REFT\1" + bytes(19)
REFS = b"\0\x23HEAD\0\x0frefs/heads/main" + b"\0\x79refs/heads/main\0" + b"\1" * 20
REFS += b"\0\0\x1c\0\1"  # one entry point, at the first record
TABLE = HEADER + b"r" + (28 + len(REFS)).to_bytes(3) + REFS
LOG = b"\0\x69HEAD\0" + b"\xff" * 8 + bytes(20) + b"\1" * 20 + b"\1A\1a\0\0\0\1m\0\0"
PACKED = b"# pack-refs with: peeled sorted \n%b refs/heads/a\n%b refs/replace/b\n^%b\n" % (
    3 * (ID,)
)


def _with_a_footer(data):
    """With the right checksum, or nothing after that check would be reached."""
    footer = data[: 28 if data.startswith(b"REFT\2") else 24] + data[-40:]
    return data[:-40] + footer + zlib.crc32(footer).to_bytes(4)


def _read_as_a_stack(data):
    def read_file(name):
        return b"table" if name.endswith("tables.list") else data

    for read_ids in (records.ids_named_by, records.tips_named_by):
        read_ids("/reftable/tables.list", "reftable/tables.list", read_file, 20)
    records.value_of_head("/", "/", read_file)
    reftable.log_of_head(read_file)


def table(data):
    for each in (data, _with_a_footer(data)):
        reftable.is_whole_table(each)
        with suppress(reftable.BadTable):
            ref_rules.may_change_in_tables({}, reftable.refs_in_table(each))
        _read_as_a_stack(each)


def log_in_a_table(data):
    _read_as_a_stack(_with_a_footer(HEADER + b"g\0\0\0" + zlib.compress(data) + bytes(40)))


def ref(data):
    """The first line is a file's name, and the rest is its content."""
    line, _, content = data.partition(b"\n")
    name = os.fsdecode(line)
    for read_ids in (records.ids_named_by, records.tips_named_by):
        read_ids(f"/{name}", name, lambda _: content, 20)
    records.value_of_head("/", "/", lambda path: content if path == f"/{name}" else b"")
    if ref_rules.is_well_formed(name, content) and name.startswith("refs/"):
        assert ".." not in name and all(name.split("/")) and b".." not in content
    if ref_rules.is_well_formed("packed-refs", content):
        kept = getattr(ref_rules.rule_packed_refs(b"", content), "data", content)
        assert ref_rules.is_well_formed("packed-refs", kept)
        assert not any(b" refs/replace/" in each for each in kept.split(b"\n") if each[:1] != b"#")


assert reftable.is_whole_table(_with_a_footer(TABLE + bytes(40)))

REF_FILES = [
    b"packed-refs\n" + PACKED,
    b"HEAD\nref: refs/heads/a.b/c@d\n",
    b"refs/remotes/a/HEAD\nref: refs/remotes/a/b\n",
    b"refs/heads/a\n%b\n" % ID,
    b"logs/refs/heads/a\n%b %b A <a> 1 +0000\tb\n" % (ID, ID),
]
TARGETS = {
    "git-reftable": (table, [TABLE + bytes(40)]),
    "git-reftable-log": (log_in_a_table, [LOG]),
    "git-refs": (ref, REF_FILES),
}
