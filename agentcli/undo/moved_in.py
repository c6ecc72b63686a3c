"""Finds the files that a command with no draft moved in from where no comparison looks.

To a comparison they look new. But undo cannot move them back, and they may be the only copy.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from agentcli.storage import birth_time, folders_on
from agentcli.undo.state import ABSENT, Record


def files_moved_in(records: list[Record], marker: Path) -> list[str]:
    """`marker` is named for when the command began. The clock of files may lag behind that."""
    if not (began := min(int(marker.stem) / 1e9, _born(marker))):
        return []
    replaced = {(r.before.size, r.before.mtime) for r in records if r.before.kind == "file"}

    def may_be_from_the_tree(record: Record) -> bool:
        was_edited = record.after.mtime / 1e9 >= began
        return bool(replaced) if was_edited else (record.after.size, record.after.mtime) in replaced

    new = (r for r in records if r.before == ABSENT and r.product.role == "source")
    sole = (r for r in new if r.after.kind == "file" and not r.after.shared_inode)
    return [r.path for r in sole if not may_be_from_the_tree(r) and 0 < _born(Path(r.path)) < began]


def without(records: list[Record], files: list[str]) -> list[Record]:
    """Also without the new folders that hold them."""
    staying = {*files, *(folder for path in files for folder in folders_on(path, "/"))}
    return [each for each in records if each.before != ABSENT or each.path not in staying]


def _born(path: Path) -> float:
    """Zero if that is not known."""
    with suppress(OSError):
        return float(birth_time(path) or 0)
    return 0
