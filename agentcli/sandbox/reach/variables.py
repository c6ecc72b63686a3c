"""The environment variables that a sandboxed command gets."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from agentcli.sandbox.environment import OUR_CREDENTIALS, UNATTENDED
from agentcli.sandbox.reach.cleaning import clean_value, mentions_a_credential
from agentcli.storage import within

# Lists of what is known to be harmless: no list of secret names is ever complete.
_PLACES = (
    r"PATH|(LD_LIBRARY|LIBRARY|PKG_CONFIG|CMAKE_PREFIX|PYTHON|NODE|GEM|CLASS|C)_?PATH"
    r"|VIRTUAL_ENV|CONDA_(PREFIX|EXE|DEFAULT_ENV)|MAMBA_ROOT_PREFIX|(JAVA|MAVEN|RUSTUP|GEM)_HOME"
    r"|GOROOT|(PYENV|RBENV)_ROOT|NVM_DIR|VOLTA_HOME|(ASDF|MISE)_DATA_DIR|UV_PYTHON_INSTALL_DIR"
    r"|PLAYWRIGHT_BROWSERS_PATH|PUPPETEER_(CACHE_DIR|EXECUTABLE_PATH)|CYPRESS_CACHE_FOLDER"
    r"|CHROME_BIN|HOMEBREW_(PREFIX|CELLAR|REPOSITORY)|SDKROOT|DEVELOPER_DIR|UV_PROJECT_ENVIRONMENT"
    r"|LOCALE_ARCHIVE|TZDIR|FONTCONFIG_FILE|NIX_LD(_LIBRARY_PATH)?|USER|LOGNAME"
    r"|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|EMAIL"
)
_CACHES = (
    r"XDG_(CACHE|DATA)_HOME|(CARGO|GRADLE_USER|PNPM|COREPACK|WORKON)_HOME|GOPATH|GOMODCACHE"
    r"|(UV|PIP|POETRY)_CACHE_DIR|POETRY_VIRTUALENVS_PATH|YARN_CACHE_FOLDER"
    r"|npm_config_cache|NPM_CONFIG_CACHE|p?npm_config_store_dir"
)
_OPTIONS = (
    r"LANG|LANGUAGE|LC_\w+|TZ|CI|CC|CXX|AR|(C|CXX|CPP|LD|RUST|GO|MAKE)FLAGS|NODE_(ENV|OPTIONS)"
    r"|(PYENV|RBENV|(ASDF|MISE)_[A-Z0-9]+)_VERSION|MISE_ENV|RUSTUP_TOOLCHAIN|RUST_BACKTRACE"
    r"|GO(TOOLCHAIN|PROXY|PRIVATE|NOPROXY|NOSUMDB|SUMDB|OS|ARCH)|CGO_(ENABLED|[A-Z]+FLAGS)"
    r"|(MAVEN|GRADLE|JAVA)_OPTS|POETRY_VIRTUALENVS_(IN_PROJECT|CREATE)|UV_(PYTHON|NATIVE_TLS)"
    r"|(PIP|UV)_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX|PIP_TRUSTED_HOST"
    r"|npm_config_registry|NPM_CONFIG_REGISTRY|COREPACK_(NPM_REGISTRY|ENABLE_[A-Z_]+)"
    r"|COREPACK_INTEGRITY_KEYS|NIX_(CC|BINTOOLS|CFLAGS|LDFLAGS|PKG_CONFIG)\w*"
)
_IN_A_SANDBOX = {
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "npm_config_update_notifier": "false",  # or the user is asked for a host that no task needs
    # A hard link cannot cross mounts, and a symbolic one would lead into a cache that is private.
    "UV_LINK_MODE": "copy",
    # mise's record of trust names other projects, and a command can run the project's code anyway.
    "MISE_TRUSTED_CONFIG_PATHS": "/",
}
# Told so, these tools use their caches. Otherwise they would first ask whether those are fresh.
_OFFLINE = {
    "CARGO_NET_OFFLINE": "true",
    "UV_OFFLINE": "1",
    "MISE_OFFLINE": "1",
    "npm_config_prefer_offline": "true",
    "npm_config_audit": "false",
    # Each retry waits longer, over a minute in all.
    "npm_config_fetch_retries": "0",
    "pnpm_config_fetch_retries": "0",
}


def environment(
    home: str,
    temporary: str,
    passed: Sequence[str],
    environ: Mapping[str, str],
    *,
    online: bool,
    overlays: bool = True,
) -> dict[str, str]:
    """`home` is where the private home stands. `passed` are globs of further names to let in."""
    kept: dict[str, str] = {}
    for name, value in environ.items():
        if OUR_CREDENTIALS.fullmatch(name):
            continue
        if any(fnmatchcase(name, pattern) for pattern in passed) or re.fullmatch(_PLACES, name):
            kept[name] = value
        elif re.fullmatch(_CACHES, name):
            kept[name] = _in_private_home(value, environ.get("HOME", home), home)
        elif re.fullmatch(_OPTIONS, name) and not mentions_a_credential(value):
            kept[name] = _with_clean_urls(value)
    if "/../" in kept.get("PATH", ""):  # the folder before the dots may be out of sight
        folders = kept["PATH"].split(":")
        kept["PATH"] = ":".join(os.path.normpath(f) if os.path.isabs(f) else f for f in folders)
    ours = {"HOME": home, "TMPDIR": temporary, "PRE_COMMIT_HOME": f"{home}/.cache/pre-commit"}
    defaults = UNATTENDED | _IN_A_SANDBOX
    # Some versions of Node print a warning about that variable, so it is set only if it can help.
    defaults |= {"NODE_USE_ENV_PROXY": "1"} if online else _OFFLINE
    if not online and not overlays:
        defaults["UV_NO_SYNC"] = "1"  # without its cache, uv cannot build the project again
    return defaults | kept | ours


def _in_private_home(path: str, real_home: str, home: str) -> str:
    real_home = real_home.rstrip("/")
    return home + path.removeprefix(real_home) if real_home and within(path, real_home) else path


def _with_clean_urls(value: str) -> str:
    return " ".join(clean_value(word) if "://" in word else word for word in value.split(" "))
