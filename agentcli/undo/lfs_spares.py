"""Spares of git-lfs's files, for the commits and staged files that an undo takes back.

Undo leaves those files in the repository, where other commits may need them. But `git lfs prune`
removes one that nothing names, and a redo would then bring back a commit without its content.
So the history has a spare for as long as the turn is undone.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from agentcli.undo.contents import Contents
from agentcli.undo.plan import Move
from agentcli.undo.state import ABSENT, Change, State
from agentcli.undo.syncing import sync
from agentcli.workspace.files import Cursor, link_or_copy
from agentcli.workspace.products import Product


def is_spare(change: Change) -> bool:
    is_in_lfs = re.search(r"/lfs/objects/../../[0-9a-f]{64}$", change.path)
    return change.product.role == "git" and bool(is_in_lfs)


def idle_spares(changes: Sequence[Change], contents: Contents) -> list[Change]:
    """Those that a redo does without, since the repository still has the file."""
    spares = filter(is_spare, changes)
    return [each for each in spares if os.path.lexists(each.path) or not contents.has(each.after)]


def spares_for(restored: Sequence[Change], moves: Sequence[Move]) -> list[Change]:
    """What to keep before an undo makes these moves."""
    products = {each.path: each.product for each in restored if each.product.role == "git"}
    records: dict[Product, dict[str, str]] = defaultdict(dict)
    for move in (each for each in moves if each.path in products):
        records[products[move.path]][move.path] = move.source if move.after.kind == "file" else ""
    # A new repository goes into the history with its files.
    return [each for each in _spares_in(records) if each.path not in products]


def _spares_in(records: dict[Product, dict[str, str]]) -> Iterator[Change]:
    with Cursor() as live:
        for product, files in records.items():
            from agentcli.workspace.git.lfs import files_no_longer_named

            for path in sorted(files_no_longer_named(product.path, files)):
                with suppress(OSError):
                    if (state := State.of(live.status(path))).kind == "file":
                        yield Change(path, product, [ABSENT, state.to_be_moved()])


def keep(spares: Sequence[Change], contents: Contents) -> None:
    """Git-lfs never changes such a file, so a second name will do. No room is no reason to fail."""
    with Cursor() as live, Cursor() as kept:
        for each in spares:
            try:
                link_or_copy(live, each.path, kept, contents.path_of(each.after))
                sync([contents.path_of(each.after)])
            except OSError:
                discard([each], contents)


def discard(spares: Sequence[Change], contents: Contents) -> None:
    for each in spares:
        with suppress(OSError):
            os.unlink(contents.path_of(each.after))
