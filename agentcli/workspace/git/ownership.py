"""Whether a folder that a project points at is its own.

Such a folder gets mounted in the sandbox. A project from a stranger can hold any pointer, so
the proof must be something that its author could not write or know.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from agentcli.storage import resolved
from agentcli.workspace.git import index_format
from agentcli.workspace.git.config_format import is_true, last_value, readable_part
from agentcli.workspace.git.files import LARGE, pointed_to, read
from agentcli.workspace.git.reftable import refs_in_folder

_ONE_COMMAND_NS = 10**9
_MOST_SAMPLES = 200
_DEEPEST_ALTERNATE = 5  # git's own limit


def common_folder_for(top: Path, folder: Path) -> Path | None:
    """Where the objects are, if `folder` is proven to be the git folder of the tree at `top`."""
    common = _claimed_common_folder(top, folder)
    # An archive can spill git's files into the folder where it is unpacked.
    if common and common in top.parents and not _holds_only_git_and_worktrees(common):
        return None
    return common


def _holds_only_git_and_worktrees(folder: Path) -> bool:
    from agentcli.workspace.git.layout import locate

    def belongs(entry: Path) -> bool:
        if not os.path.isdir(entry):
            return locate(entry.name).role != "unknown"
        markers = chain([entry / ".git"], entry.glob("*/.git"))
        is_gits = locate(entry.name, is_folder=True).role != "unknown"
        return is_gits or any(map(os.path.isfile, markers))

    return folder.name.endswith(".git") or all(map(belongs, folder.glob("*")))


def _claimed_common_folder(top: Path, folder: Path) -> Path | None:
    if not os.path.isfile(folder / "HEAD"):
        return None
    if folder.parent.name == "worktrees" and pointed_to(folder / "gitdir") == top / ".git":
        common = folder.parent.parent
        return common if os.path.isdir(common / "objects") else None
    if not os.path.isdir(folder / "objects"):
        return None
    settings = readable_part(read(folder / "config"))
    settings += readable_part(read(folder / "config.worktree"))
    if worktree := last_value(settings, "core.worktree"):  # as in a submodule
        return folder if resolved(folder / worktree) == str(top) else None
    # What `--separate-git-dir` makes does not point back.
    belongs_elsewhere = folder.name == ".git" or is_true(last_value(settings, "core.bare"))
    is_proven = _made_together(top / ".git", folder) and not belongs_elsewhere
    return folder if is_proven or _index_describes(top, folder) else None


def _made_together(marker: Path, folder: Path) -> bool:
    """Git writes the pointer and then fills the folder. No archive can set a change time."""
    try:
        delay = (folder / "description").lstat().st_ctime_ns - marker.lstat().st_ctime_ns
    except OSError:
        return False
    return 0 <= delay < _ONE_COMMAND_NS


def _index_describes(top: Path, folder: Path) -> bool:
    """Whether the index holds the inode number and the change time of a file in this tree."""
    try:
        index = read_index(folder, folder)
    except index_format.BadIndex:
        return False
    for name, fields in index.entries[:_MOST_SAMPLES]:
        path = os.path.join(top, os.fsdecode(name))
        try:
            status = os.lstat(path)
        except OSError:
            continue
        seconds, nanoseconds, inode = struct.unpack_from(">II12xI", fields)
        is_same = inode == status.st_ino & 0xFFFFFFFF
        is_same = is_same and (seconds, nanoseconds) == divmod(status.st_ctime_ns, 10**9)
        # Through a link, the file would be another tree's.
        if is_same and status.st_nlink == 1 and resolved(path) == path:
            return True
    return False


def read_index(git_folder: Path, common_folder: Path) -> index_format.Index:
    hash_size = index_format.hash_size_of(read(common_folder / "config"))
    if not (data := read(git_folder / "index", LARGE)):
        return index_format.Index(2, hash_size, [], {})
    return index_format.parse(data, hash_size, lambda name: read(git_folder / name, LARGE))


def proven_lenders(common_folder: Path) -> list[Path]:
    """The object folders that `alternates` names, directly or through another one.

    A lender keeps no record of its borrowers. So the file must have been written on this machine,
    and the lender must hold a commit of the borrower's history.
    """
    from agentcli.workspace.git.objects import shares_a_commit

    hash_size = index_format.hash_size_of(read(common_folder / "config"))
    borrowers = [common_folder / "objects"]
    found: list[Path] = []
    for _ in range(_DEEPEST_ALTERNATE):
        lenders = []
        for borrower in borrowers:
            for lender in islice(_named_lenders(borrower), _MOST_SAMPLES):
                tips = _tips(borrower.parent)
                if lender not in found and shares_a_commit(borrower, lender, tips, hash_size):
                    found.append(lender)
                    lenders.append(lender)
        borrowers = lenders
    return found


def object_folders(common_folder: Path) -> list[str]:
    """All in which the user's git looks. With no proof, they only tell whether an object exists."""
    found = [str(common_folder / "objects")]
    for _ in range(_DEEPEST_ALTERNATE):
        named = (lender for each in found for lender in _alternates_of(Path(each)))
        found = list(dict.fromkeys([*found, *islice(named, _MOST_SAMPLES)]))
    return found


def _alternates_of(objects: Path) -> Iterator[str]:
    for line in os.fsdecode(read(objects / "info/alternates")).split("\n"):
        if real := line and "\0" not in line and resolved(objects / line):
            yield real


def _named_lenders(objects: Path) -> Iterator[Path]:
    try:
        status = (objects / "info/alternates").lstat()
    except OSError:
        return
    # Git writes the file and then renames it. Unpacking restores only the time of the write.
    if not 0 <= status.st_ctime_ns - status.st_mtime_ns < _ONE_COMMAND_NS:
        return
    for real in _alternates_of(objects):
        if real.endswith("/objects") and os.path.isfile(f"{real}/../HEAD"):
            yield Path(real)


def _tips(git_folder: Path) -> Iterator[bytes]:
    loose = islice((git_folder / "refs").rglob("*"), _MOST_SAMPLES)
    for file in (git_folder / "logs/HEAD", git_folder / "packed-refs", git_folder / "HEAD", *loose):
        yield from re.findall(rb"\b[0-9a-f]{40,64}\b", read(file, LARGE))[:_MOST_SAMPLES]
    yield from map(os.fsencode, islice(refs_in_folder(git_folder).values(), _MOST_SAMPLES))
