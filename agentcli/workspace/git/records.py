"""The objects that one of git's records names: a ref, a log, a stack of tables or an index."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress

from agentcli.workspace.files import parent_of
from agentcli.workspace.git.index import objects_needed_by
from agentcli.workspace.git.index_format import BadIndex, parse
from agentcli.workspace.git.reftable import logged_in_stack, refs_in_stack

LASTING_RECORDS = r"index|HEAD|MERGE_HEAD|packed-refs|(refs|logs)/.+|reftable/tables\.list"
"""Git itself lets the others, such as `ORIG_HEAD`, outlive their objects."""
_ID = rb"[0-9a-f]{40}(?:[0-9a-f]{24})?"


def tips_named_by(
    path: str, name: str, read_file: Callable[[str], bytes], hash_size: int
) -> set[bytes]:
    """The ids that have to be commits: those of `HEAD`, the branches and a history's ends."""
    if name == "shallow":
        return ids_named_by(path, name, read_file, hash_size)
    if name == "reftable/tables.list":
        refs = refs_in_stack(lambda table: read_file(parent_of(path) + table))
        lines = os.fsencode("\n".join(f"{value} {ref}" for ref, value in refs.items()))
    elif name == "packed-refs":
        lines = read_file(path)
    elif name == "HEAD" or name.startswith("refs/heads/"):
        lines = read_file(path).rstrip() + b" " + os.fsencode(name)
    else:
        return set()
    tips = re.findall(rb"(?m)^(%b) (?:HEAD$|refs/heads/)" % _ID, lines)
    return {bytes.fromhex(each.decode()) for each in tips}


def ids_named_by(
    path: str, name: str, read_file: Callable[[str], bytes], hash_size: int
) -> set[bytes]:
    """`name` is the end of `path`, from its git folder on."""
    if name == "reftable/tables.list":

        def read_table(table: str) -> bytes:
            return read_file(parent_of(path) + table)

        refs = refs_in_stack(read_table)
        values = [value for ref, value in refs.items() if re.fullmatch(LASTING_RECORDS, ref)]
        data = os.fsencode("\n".join([*values, *map(bytes.hex, logged_in_stack(read_table))]))
    else:
        data = read_file(path)
    if name == "index":
        with suppress(BadIndex):
            return objects_needed_by(parse(data, hash_size))
        return set()
    # Further on in a line, a message or a branch's name could spell out any id.
    starts = re.findall(rb"(?m)^(%b)(?: (%b))?\b" % (_ID, _ID), data)
    return {bytes.fromhex(each.decode()) for start in starts for each in start if each.strip(b"0")}


def value_of_head(owner: str, common: str, read_file: Callable[[str], bytes]) -> bytes:
    """Its commit's id, spelled out. Empty on a branch that has none yet."""
    if refs := refs_in_stack(lambda table: read_file(f"{owner}reftable/{table}")):
        refs = refs_in_stack(lambda table: read_file(f"{common}reftable/{table}")) | refs
    head = refs.get("HEAD") or os.fsdecode(read_file(owner + "HEAD")).strip()
    if (branch := head.removeprefix("ref: ")) == head:
        return os.fsencode(head)
    if not branch.startswith("refs/") or ".." in branch or "\0" in branch:
        return b""
    if value := os.fsencode(refs.get(branch, "")) or read_file(common + branch):
        return value
    line = rb"(?m)^(%b) %b$" % (_ID, re.escape(os.fsencode(branch)))
    packed = re.search(line, read_file(common + "packed-refs"))
    return packed[1] if packed else b""
