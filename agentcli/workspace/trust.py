"""Whether the user has accepted a project's own settings, exactly as they are now."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from agentcli.errors import UsageError
from agentcli.storage import (
    LARGEST_SETTINGS_FILE,
    digest,
    make_private,
    project_folder,
    read_regular,
    replace_file,
    resolved,
)
from agentcli.workspace.protection import PROTECTED
from agentcli.workspace.tree import Tree

VERSION = 1
_AT_THE_TOP = sorted(PROTECTED - {".git"})


def _content(path: Path) -> bytes:
    if os.path.isdir(path) and path.is_symlink():
        return os.fsencode(f"(a link to the folder {os.readlink(path)})")
    try:
        return read_regular(path, LARGEST_SETTINGS_FILE, follow=True)
    except OSError as error:
        size = path.stat().st_size if os.path.exists(path) else 0
        return f"({error.strerror}; {size} bytes)".encode()


def _files(root: Path, entries: list[str]) -> dict[str, bytes]:
    paths = [root / each for each in entries if os.path.lexists(root / each)]
    files = sorted({file for each in paths for file in _below(each, root, {str(root)})})
    return {str(each.relative_to(root)): _content(each) for each in files}


def _below(path: Path, root: Path, met: set[str]) -> Iterator[Path]:
    """Its files, and its links to folders, which are followed within the root."""
    if not os.path.isdir(path):
        yield path
    for top, folders, files in os.walk(path):
        yield from (Path(top, name) for name in files)
        for link in filter(os.path.islink, (Path(top, name) for name in folders)):
            yield link
            if (real := resolved(link)) and real not in met and Path(real).is_relative_to(root):
                met.add(real)
                yield from _below(link, root, met)


def _fingerprints(files: dict[str, bytes]) -> dict[str, str]:
    return {name: digest(data) for name, data in files.items()}


def project_files(root: Path) -> dict[str, bytes]:
    """All that trust covers, at any depth."""
    found = Tree(root).survey().protected
    entries = [each for each in found if Path(each).name != ".git"]
    return _files(root, entries)


def asks_for_trust(root: Path) -> bool:
    """Whether the project has anything that takes effect only once trusted."""
    if any(os.path.lexists(root / each) for each in (".agent/config.toml", ".mcp.json")):
        return True
    return bool(re.search(rb"(?m)^(\xef\xbb\xbf)?!", _content(root / ".agentignore")))


def is_trusted(root: Path) -> bool:
    """Needs no walk: a file that appears below the top is never acted on."""
    path = project_folder(root) / "trust.json"
    try:
        saved = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return False
    if saved["version"] != VERSION:
        raise UsageError(f"{path} was written by a newer release. Upgrade to open it.")
    nested = [name for name in saved["files"] if not name.startswith(".agent/")]
    return bool(saved["files"] == _fingerprints(_files(root, [*_AT_THE_TOP, *nested])))


def accept(root: Path, files: dict[str, bytes]) -> None:
    saved = {"version": VERSION, "files": _fingerprints(files)}
    path = make_private(project_folder(root)) / "trust.json"
    replace_file(path, json.dumps(saved).encode(), 0o600)
