"""Finds the records that can no longer land, since `git gc` has pruned what they name."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from agentcli.undo.moved_on import Wanted
from agentcli.workspace.files import parent_of
from agentcli.workspace.git.files import LARGE, read
from agentcli.workspace.git.index import objects_needed_by
from agentcli.workspace.git.index_format import BadIndex, hash_size_of, parse
from agentcli.workspace.git.layout import Place, id_of_loose_object, locate
from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.git.objects import has_all
from agentcli.workspace.git.reftable import logged_in_stack, refs_in_stack

# Git itself lets the others, such as `ORIG_HEAD`, outlive their objects.
_RECORDS = r"index|HEAD|MERGE_HEAD|packed-refs|(refs|logs)/.+|reftable/tables\.list"
_ID = rb"[0-9a-f]{40}(?:[0-9a-f]{24})?"


def needs_pruned_objects(git_folder: str, wanted: Mapping[str, Wanted]) -> bool:
    """`wanted` has a draft's new objects too, which may build on pruned ones."""

    def as_now(path: str) -> bytes:
        return read(Path(path), LARGE)

    def as_wanted(path: str) -> bytes:
        source = wanted[path].source if path in wanted else path
        return as_now(source) if source else b""

    by_repository: dict[str, dict[str, Place]] = defaultdict(dict)
    for path in (path for path, its in wanted.items() if its.source):
        place = locate(path.removeprefix(git_folder))
        by_repository[git_folder + place.common][path] = place
    for common, places in by_repository.items():
        if any(place.role == "pack" for place in places.values()):
            continue  # it may hold anything
        hash_size, ids = hash_size_of(as_wanted(common + "config")), set[bytes]()
        for path, (_, _, name) in places.items():
            if re.fullmatch(_RECORDS, name):
                named = _ids_in(path, name, as_wanted, hash_size)
                ids |= named - _ids_in(path, name, as_now, hash_size)
        new = {path: wanted[path].source for path in places if places[path].role == "loose object"}
        if ids and new:
            ends = _ids_in(common + "shallow", "shallow", as_wanted, hash_size)
            with ObjectReader([common + "objects"], hash_size, new) as objects:
                ids = _needed_besides(new, ids, ends, objects)
        if ids and not has_all(Path(common, "objects"), ids):
            return True
    return False


def _needed_besides(
    paths: Iterable[str], ids: set[bytes], ends: set[bytes], objects: ObjectReader
) -> set[bytes]:
    """What `ids` need besides the loose objects at `paths`. History stops at `ends`."""
    new = {id_of_loose_object(path) for path in paths}
    needed, waiting = set(ids), ids & new
    while waiting:
        object_id = waiting.pop()
        if object_id not in ends and (commit := objects.commit(object_id)):
            files = (its for folder in objects.files_changed_by(commit) for _, its in folder)
            links = {commit.tree, *commit.parents, *files} - {b""} - needed
            needed |= links
            waiting |= links & new
    return needed - new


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
