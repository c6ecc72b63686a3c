"""Finds what `git gc` has since made impossible to undo: it prunes objects, and packs refs."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from agentcli.undo.step import Step
from agentcli.workspace.files import Cursor
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index import objects_needed_by
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse
from agentcli.workspace.git.layout import locate
from agentcli.workspace.git.objects import has_all

# Git itself lets the others, such as `ORIG_HEAD`, outlive their objects.
_RECORDS = r"index|HEAD|MERGE_HEAD|packed-refs|(refs|logs)/.+"
_ID = rb"[0-9a-f]{40}(?:[0-9a-f]{24})?"


def was_packed(step: Step) -> bool:
    """A ref whose file is gone, as is wanted, but which lives on in `packed-refs`."""
    folder = step.change.product.path
    place = locate(step.change.path.removeprefix(folder))
    if not step.is_done or step.wanted.kind != "absent" or not place.name.startswith("refs/"):
        return False
    packed = read(Path(folder, place.common, "packed-refs"), LARGE)
    return b" %b\n" % os.fsencode(place.name) in packed


def needs_pruned_objects(step: Step, live: Cursor, staging: Cursor) -> bool:
    folder, path = step.change.product.path, step.change.path
    place = locate(path.removeprefix(folder))
    if step.wanted.kind != "file" or not re.fullmatch(_RECORDS, place.name):
        return False
    common = Path(folder, place.common)
    hash_size = hash_size_of(read(common / "config"))
    ids = _ids_in(place.name, staging.read(step.source, LARGE), hash_size)
    if step.now.kind == "file":
        ids -= _ids_in(place.name, live.read(path, LARGE), hash_size)
    return bool(ids) and not has_all(common / "objects", ids)


def _ids_in(name: str, data: bytes, hash_size: int) -> set[bytes]:
    if name == "index":
        with suppress(BadIndex):
            return objects_needed_by(parse(data, hash_size))
        return set()
    # Further on in a line, a message or a branch's name could spell out any id.
    starts = re.findall(rb"(?m)^(%b)(?: (%b))?\b" % (_ID, _ID), data)
    return {bytes.fromhex(each.decode()) for start in starts for each in start if each.strip(b"0")}
