"""The user's own files that name package registries. They are protected, and say what is opened."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

Format = Literal["pip", "toml", "lines", "yaml", "maven"]

# Each has its usual place, and perhaps a variable that names another.
_FILES: tuple[tuple[str, Format, str], ...] = (
    ("~/.pip/pip.conf", "pip", "PIP_CONFIG_FILE"),
    ("~/.config/pip/pip.conf", "pip", ""),
    ("~/Library/Application Support/pip/pip.conf", "pip", ""),
    ("/etc/pip.conf", "pip", ""),
    ("/etc/xdg/pip/pip.conf", "pip", ""),
    ("~/.config/uv/uv.toml", "toml", "UV_CONFIG_FILE"),
    ("/etc/uv/uv.toml", "toml", ""),
    ("~/.npmrc", "lines", "NPM_CONFIG_USERCONFIG"),
    ("~/.config/pnpm/rc", "lines", ""),
    ("~/.yarnrc", "lines", ""),
    ("~/.yarnrc.yml", "yaml", ""),
    ("~/.bunfig.toml", "toml", ""),
    ("~/.cargo/config.toml", "toml", ""),
    ("~/.cargo/config", "toml", ""),
    ("~/.config/go/env", "lines", "GOENV"),
    ("~/Library/Application Support/go/env", "lines", ""),
    ("~/.m2/settings.xml", "maven", ""),
    ("~/.condarc", "yaml", "CONDARC"),
    ("~/.config/conda/.condarc", "yaml", ""),
    ("~/.mambarc", "yaml", ""),
    ("~/.gemrc", "yaml", ""),
    ("~/.bundle/config", "yaml", ""),
)
_MOVABLE_FOLDERS = {"~/.config/": "XDG_CONFIG_HOME", "~/.cargo/": "CARGO_HOME"}


def files_in_use() -> Iterator[tuple[Path, Format]]:
    for usual, format, variable in _FILES:
        yield _named_by(variable) or _in_a_moved_folder(usual) or _in_home(usual), format


def files_to_protect() -> set[Path]:
    """Also where a run without the variables would look."""
    usual = {_in_home(each) for each, _, _ in _FILES}
    return usual | {path for path, _ in files_in_use()}


def _in_home(usual: str) -> Path:
    return Path(os.path.expanduser(usual))  # the method would parse three paths


def _in_a_moved_folder(usual: str) -> Path | None:
    for folder, variable in _MOVABLE_FOLDERS.items():
        if usual.startswith(folder) and (moved := _named_by(variable)):
            return moved / usual.removeprefix(folder)
    return None


def _named_by(variable: str) -> Path | None:
    given = os.environ.get(variable) or os.environ.get(variable.lower(), "")
    return Path(given) if os.path.isabs(given) else None  # a relative one lies in the project
