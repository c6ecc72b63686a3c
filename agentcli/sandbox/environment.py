"""The environment variables that child processes get."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

# A list of what is known to be harmless: no list of secret names is ever complete.
_HARMLESS = re.compile(
    r"PATH|LANG|LANGUAGE|LC_\w+|TZ|USER|LOGNAME|CI|CC|CXX|(C|CXX|CPP|LD|RUST|GO)FLAGS|MAKEFLAGS"
    r"|(LD_LIBRARY|PKG_CONFIG|PYTHON|NODE_|GO|GEM_|CLASS)_?PATH|VIRTUAL_ENV|CONDA_PREFIX|NODE_ENV"
    r"|(JAVA|CARGO|RUSTUP|GEM)_HOME|GOROOT|RUSTUP_TOOLCHAIN|(PYENV|RBENV)_(ROOT|VERSION)"
)
_FOR_THE_NETWORK = re.compile(r"(?i)(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)")
_OUR_CREDENTIALS = re.compile(r"ANTHROPIC_\w+|AWS_BEARER_TOKEN_BEDROCK")
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}
# With its cache out of sight, uv cannot sync, and `uv run` would try after any change of settings.
_OFFLINE = {"CARGO_NET_OFFLINE": "true", "UV_OFFLINE": "1", "UV_NO_SYNC": "1"}


def without_credentials() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not _OUR_CREDENTIALS.fullmatch(key)}


def unconfined() -> dict[str, str]:
    return without_credentials() | _UNATTENDED


def withheld(passed: Sequence[str]) -> set[str]:
    names = without_credentials().keys() - confined("", "", passed, network=False).keys()
    return {name for name in names if "_" in name.strip("_")}  # the rest pass for ordinary words


def caches_in(temporary: str) -> dict[str, str]:
    """These checkers fail where they cannot write a cache. pytest keeps its own in tox's folder."""
    names = ("MYPY_CACHE_DIR", "RUFF_CACHE_DIR", "TOX_ENV_DIR")
    return {name: f"{temporary}/.cache/{name.lower()}" for name in names}


def confined(home: str, temporary: str, passed: Sequence[str], *, network: bool) -> dict[str, str]:
    kept = {
        key: value
        for key, value in without_credentials().items()
        if _HARMLESS.fullmatch(key)
        or any(fnmatchcase(key, pattern) for pattern in passed)
        or (network and _FOR_THE_NETWORK.fullmatch(key) and "@" not in value)
    }
    ours = {
        "HOME": home,
        "TMPDIR": temporary,
        "XDG_CACHE_HOME": f"{temporary}/.cache",
        "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
        "GIT_OPTIONAL_LOCKS": "0",
    }
    offline = {} if network else _OFFLINE
    return _UNATTENDED | offline | kept | ours
