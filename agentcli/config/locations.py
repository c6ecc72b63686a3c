"""Where the user's settings and state are kept. A root's state follows it when it is moved."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agentcli.storage import birth_time, digest, make_private, write_private

_SIGNATURE, _PARKED = "root", "parked-"
TRUST, TRUST_BEFORE_A_MOVE = "trust.json", "trust-before-a-move.json"
_MOST_FOLDERS_SEARCHED, _NEVER_MOVED_TO = 20_000, (".git", "node_modules", "site-packages")


def _xdg(variable: str, default: str) -> Path:
    given = os.environ.get(variable, "")
    return (Path(given) if os.path.isabs(given) else Path.home() / default) / "agentcli"


def config_folder() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def state_folder() -> Path:
    return _xdg("XDG_STATE_HOME", ".local/state")


def own_folders() -> list[str]:
    """Also where a run without the XDG variables would look."""
    usual = (Path.home() / each / "agentcli" for each in (".config", ".local/state"))
    return list(dict.fromkeys(map(str, (config_folder(), state_folder(), *usual))))


def project_folder(root: Path) -> Path:
    """Holds one root's sessions, undo history, trust and typed history. It may not exist yet."""
    folder = state_folder() / "projects" / digest(os.fsencode(root))[:16]
    with suppress(OSError):  # whoever needs the folder will meet the fault, and name it
        identity = _identity(root) if folder.parent.is_dir() else b""
        if identity and (signature := _signature_in(folder)) != (identity, root):
            if signature and _lives_on_near(root, signature[0]):
                _park(folder)
            _adopt_from_an_earlier_path(folder, identity)
            if folder.is_dir():
                _sign(folder, identity, root)
    return folder


def make_project_folder(root: Path) -> Path:
    folder = project_folder(root)
    if not folder.is_dir():
        make_private(folder)
        _sign(folder, _identity(root), root)
    return folder


def _sign(folder: Path, identity: bytes, root: Path) -> None:
    write_private(folder / _SIGNATURE, identity + b"\0" + os.fsencode(root))


def _signature_in(folder: Path) -> tuple[bytes, Path] | None:
    """The identity of the root that it belongs to, and where that was last seen."""
    try:
        identity, _, path = (folder / _SIGNATURE).read_bytes().partition(b"\0")
    except (FileNotFoundError, NotADirectoryError):
        return None
    return identity, Path(os.fsdecode(path))


def _adopt_from_an_earlier_path(folder: Path, identity: bytes) -> None:
    for other in folder.parent.iterdir():
        signature = _signature_in(other)
        if not signature or signature[0] != identity or other == folder:
            continue
        is_parked = other.name.startswith(_PARKED)
        if not is_parked and _identity(signature[1]) == identity:
            continue  # it is still there too, as with a bind mount or a snapshot
        (other / "permissions.json").unlink(missing_ok=True)  # they were granted to a place
        with suppress(FileNotFoundError):  # so was trust, but what it forbade still holds
            (other / TRUST).replace(other / TRUST_BEFORE_A_MOVE)
        if folder.exists():
            _park(folder)
        other.rename(folder)
        return


def _park(folder: Path) -> None:
    """It is that of a root which was here before, and waits for that to turn up elsewhere."""
    folder.rename(folder.with_name(_PARKED + os.urandom(8).hex()))


def _lives_on_near(path: Path, identity: bytes) -> bool:
    """Tells a root that was moved from one that was deleted and made again, as by a new clone.

    Only the superuser may open a file by its inode, so this searches outwards from the old path.
    """
    inode, status = identity.partition(b" ")[0], path.stat()
    if inode == b"%d" % status.st_ino:  # a number is given anew only after a deletion
        return False
    waiting, met = deque([str(path.parent)]), {str(path.parent)}
    while waiting and len(met) < _MOST_FOLDERS_SEARCHED:
        for folder, its_status in _folders_next_to(waiting.popleft()):
            if folder not in met and its_status.st_dev == status.st_dev:
                if b"%d" % its_status.st_ino == inode and _identity(Path(folder)) == identity:
                    return True
                met.add(folder)
                waiting.append(folder)
    return False


def _folders_next_to(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """The one around it, and those in it."""
    with suppress(OSError):  # we may not look, or it has just gone
        yield (around := os.path.dirname(folder)), os.stat(around)
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NEVER_MOVED_TO:
                    yield entry.path, entry.stat(follow_symlinks=False)


def _identity(root: Path) -> bytes:
    """What a rename keeps. An inode's number alone will not do: a new folder may be given it."""
    if os.path.realpath(root) != str(root) or not root.is_dir():
        return b""
    born = birth_time(root)
    return f"{root.stat().st_ino} {born}".encode() if born else b""
