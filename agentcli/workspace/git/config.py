"""Which config files git reads, and what they include."""

from __future__ import annotations

import errno
import os
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from agentcli.errors import UsageError
from agentcli.storage import read_regular
from agentcli.workspace import ignore
from agentcli.workspace.git.config_format import (
    BadConfig,
    Setting,
    is_true,
    last_value,
    parse,
    readable_part,
)
from agentcli.workspace.git.files import LARGEST_CONFIG

HOOK_NAMES = (
    "applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist",
    "p4-pre-submit", "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit",
    "post-index-change", "post-merge", "post-receive", "post-rewrite", "post-update",
    "pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit", "pre-push", "pre-rebase",
    "pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
    "reference-transaction", "sendemail-validate", "update",
)  # fmt: skip
# Git runs what each of these variables names, in place of that setting's value.
_COMMAND_VARIABLES = {
    "GIT_EDITOR": "core.editor", "VISUAL": "core.editor", "EDITOR": "core.editor",
    "GIT_PAGER": "core.pager", "PAGER": "core.pager",
    "GIT_ASKPASS": "core.askpass", "SSH_ASKPASS": "core.askpass",
    "GIT_SSH_COMMAND": "core.sshcommand", "GIT_SSH": "core.sshcommand",
    "GIT_SEQUENCE_EDITOR": "sequence.editor", "GIT_EXTERNAL_DIFF": "diff.external",
    "GIT_PROXY_COMMAND": "core.gitproxy",
}  # fmt: skip
_DEEPEST_INCLUDE = 10  # git's own limit
_MOST_INCLUDES = 1000
_TOO_LARGE = f"git's settings are over {LARGEST_CONFIG >> 20} MiB in all"


def personal_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"


def system_files() -> list[Path]:
    if is_true(os.environ.get("GIT_CONFIG_NOSYSTEM")):
        return []
    return [Path(os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"))]


def personal_files() -> list[Path]:
    if "GIT_CONFIG_GLOBAL" in os.environ:
        return [Path(os.environ["GIT_CONFIG_GLOBAL"])]
    return [personal_folder() / "config", Path.home() / ".gitconfig"]


def from_environment() -> list[Setting]:
    """Those that the user's shell gives to each git that it starts."""
    numbered = [
        Setting(key.lower(), os.environ.get(name.replace("KEY", "VALUE")))
        for name, key in os.environ.items()
        if name.startswith("GIT_CONFIG_KEY_")
    ]
    commands = {name: os.environ[name] for name in _COMMAND_VARIABLES if name in os.environ}
    if "GIT_SSH" in commands:  # unlike its setting, this is a plain path
        commands["GIT_SSH"] = shlex.quote(commands["GIT_SSH"])
    return numbered + [Setting(_COMMAND_VARIABLES[name], each) for name, each in commands.items()]


def as_path(value: str) -> Path:
    return Path(os.path.expanduser(value.removeprefix(":(optional)")))


def hook_folders_in(settings: Iterable[Setting]) -> list[Path]:
    return [as_path(each.value) for each in settings if each.key == "core.hookspath" and each.value]


def personal_file(settings: Iterable[Setting], key: str, default_name: str) -> Path:
    """Where the global ignore or attributes file is."""
    given = last_value(settings, key)
    return personal_folder() / default_name if given is None else as_path(given)


class Conditions:
    """What an `[includeIf]` can ask about a repository."""

    def __init__(self, git_folder: Path, branch: str | None, remote_urls: list[str]) -> None:
        self._git_folder = str(git_folder)
        self._branch = branch
        self._remote_urls = remote_urls

    def hold(self, condition: str, file: Path) -> bool:
        kind, _, pattern = condition.partition(":")
        if kind == "hasconfig" and pattern.startswith("remote.*.url:"):
            return any(_matches(pattern.partition(":")[2], url) for url in self._remote_urls)
        if pattern.endswith("/"):
            pattern += "**"
        if kind == "onbranch":
            return self._branch is not None and _matches(pattern, self._branch)
        if kind == "gitdir":
            return _matches(_folder_pattern(pattern, file), self._git_folder)
        if kind == "gitdir/i":
            return _matches(_folder_pattern(pattern, file).lower(), self._git_folder.lower())
        return False


def _folder_pattern(pattern: str, file: Path) -> str:
    if pattern.startswith("./"):
        pattern = os.path.join(os.path.dirname(os.path.realpath(file)), pattern[2:])
    pattern = os.path.expanduser(pattern)
    # The git folder's path holds no links, so the pattern's must go too.
    return os.path.realpath(pattern) if os.path.isabs(pattern) else f"**/{pattern}"


def _matches(pattern: str, text: str) -> bool:
    """These patterns work as an anchored line of a `.gitignore` does."""
    rules = ignore.Patterns(["/" + pattern.replace("//", "/").lstrip("/")])
    return bool(rules.verdict(text.replace("//", "/").lstrip("/")))


def _read_if_git_can(file: Path) -> bytes:
    """Raises OSError where git may find settings that we cannot."""
    try:
        return read_regular(file, LARGEST_CONFIG, follow=True)
    except PermissionError:
        nearest = next(filter(os.path.exists, (file, *file.parents)))
        if nearest.stat().st_uid == os.getuid():
            raise
    except OSError:
        if os.path.isfile(file) or (os.path.exists(file) and file.is_fifo()):
            raise
    return b""  # it is missing, `/dev/null`, or another user's


class Config:
    """The settings of some files, in git's order. Without `conditions`, no condition holds."""

    def __init__(
        self,
        files: Iterable[Path],
        conditions: Conditions | None,
        read_file: Callable[[Path], bytes] = _read_if_git_can,
    ) -> None:
        self.files = list(files)
        self.settings: list[Setting] = []
        self.dormant: list[Setting] = []
        """Those that do not apply now, but may on another branch or once a typo is mended."""
        self.included: list[Path] = []
        """Present or not, and dormant or not."""
        self.gap = ""
        """Why git may have settings that are not among these. "" if it has none."""
        self._conditions, self._read = conditions, read_file
        self._room = LARGEST_CONFIG
        for file in self.files:
            self._add(file, includers=(), applies=True)

    def add_dormant(self, other: Config) -> None:
        self.dormant += other.settings + other.dormant
        self.included += other.included
        self.gap = self.gap or other.gap

    def require_whole(self) -> None:
        """To pass a part by would leave the hooks that it names unprotected."""
        if self.gap:
            raise UsageError(f"{self.gap}, so git's hooks cannot be found and protected.")

    def _add(self, file: Path, includers: tuple[Path, ...], applies: bool) -> None:
        for setting, is_sound in _settings_in(self._content(file)):
            kind, _, condition = setting.section.partition(".")
            if kind not in ("include", "includeif"):
                (self.settings if applies and is_sound else self.dormant).append(setting)
            elif setting.value and setting.key.endswith(".path"):
                if len(self.included) >= _MOST_INCLUDES:
                    self.gap = f"{file}: git's settings include over {_MOST_INCLUDES:,} files"
                    return
                self.included.append(target := file.parent / as_path(setting.value))
                holds = setting.key == "include.path" or self._holds(condition, file)
                if len(includers) < _DEEPEST_INCLUDE and target not in (*includers, file):
                    self._add(target, (*includers, file), applies and is_sound and holds)

    def _content(self, file: Path) -> bytes:
        try:
            data = self._read(file)
        except OSError as error:
            why = _TOO_LARGE if error.errno == errno.EFBIG else error.strerror
        else:
            self._room -= len(data)
            if self._room >= 0 and b"\0" not in data:  # at a NUL, git cuts a name or value short
                return data
            why = _TOO_LARGE if self._room < 0 else "it holds a NUL byte"
        self.gap = self.gap or f"{file}: {why}"
        return b""

    def _holds(self, condition: str, file: Path) -> bool:
        return self._conditions is not None and self._conditions.hold(condition, file)


def _settings_in(data: bytes) -> list[tuple[Setting, bool]]:
    """Each with whether it precedes all damage."""
    try:
        return [(each, True) for each in parse(data)]
    except BadConfig:
        sound = len(readable_part(data))
        return [(each, at < sound) for at, each in enumerate(parse(data, skip_damage=True))]
