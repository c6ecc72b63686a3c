"""Finds what `git gc` has since made impossible to undo: it prunes objects, and packs refs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from agentcli.undo.state import ABSENT
from agentcli.undo.step import Step
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index import objects_needed_by
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.objects import has_all
from agentcli.workspace.git.reftable import logged_in_stack, refs_in_stack

# Git itself lets the others, such as `ORIG_HEAD`, outlive their objects.
_RECORDS = r"index|HEAD|MERGE_HEAD|packed-refs|(refs|logs)/.+|reftable/tables\.list"
_ID = rb"[0-9a-f]{40}(?:[0-9a-f]{24})?"


def was_packed(step: Step, steps: Mapping[str, Step], staging: Cursor) -> bool:
    """A ref whose file is gone, as the turn or its undo would leave it, but which lives on."""
    folder = step.change.product.path
    place = locate(step.change.path.removeprefix(folder))
    if step.now != ABSENT or not place.name.startswith("refs/"):
        return False
    packed_refs = f"{folder}{place.common}packed-refs"
    is_put_back = step.wanted.kind == "file" and step.change.after == ABSENT
    if not step.is_done and (not is_put_back or packed_refs in steps):
        return False
    before, found, _ = read(Path(packed_refs), LARGE).partition(b" %b\n" % os.fsencode(place.name))
    if not found or step.is_done:
        return bool(found)
    return not before.endswith(staging.read(step.source, LARGE).strip())


def needs_pruned_objects(
    step: Step, steps: Mapping[str, Step], live: Cursor, staging: Cursor
) -> bool:
    def as_now(path: str) -> bytes:
        with suppress(OSError):
            return live.read(path, LARGE)
        return b""

    def as_wanted(path: str) -> bytes:
        its = steps.get(path)
        with suppress(OSError):
            return staging.read(its.source, LARGE) if its and its.source else as_now(path)
        return b""

    folder, path = step.change.product.path, step.change.path
    place = locate(path.removeprefix(folder))
    if step.wanted.kind != "file" or not re.fullmatch(_RECORDS, place.name):
        return False
    common = Path(folder, place.common)
    hash_size = hash_size_of(read(common / "config"))
    ids = _ids_in(path, place.name, as_wanted, hash_size)
    ids -= _ids_in(path, place.name, as_now, hash_size)
    return bool(ids) and not has_all(common / "objects", ids)


def _ids_in(path: str, name: str, read_file: Callable[[str], bytes], hash_size: int) -> set[bytes]:
    if name == "reftable/tables.list":

        def read_table(table: str) -> bytes:
            return read_file(parent_of(path) + table)

        refs = refs_in_stack(read_table)
        values = [value for ref, value in refs.items() if re.fullmatch(_RECORDS, ref)]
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
