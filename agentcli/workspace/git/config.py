"""Which config files git reads, and what they include."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from agentcli.errors import UsageError
from agentcli.workspace import ignore
from agentcli.workspace.git.config_format import Setting, is_true, last_value, readable_part
from agentcli.workspace.git.files import LARGE, LARGEST_CONFIG, read

HOOK_NAMES = (
    "applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist",
    "p4-pre-submit", "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit",
    "post-index-change", "post-merge", "post-receive", "post-rewrite", "post-update",
    "pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit", "pre-push", "pre-rebase",
    "pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
    "reference-transaction", "sendemail-validate", "update",
)  # fmt: skip
_DEEPEST_INCLUDE = 10  # git's own limit
_MOST_INCLUDES = 200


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


def acted_on_everywhere() -> list[Path]:
    """The user's settings, what they include, and their hooks, if those have a fixed place."""
    found = Config(personal_files(), None)
    paths = (*personal_files(), *found.included, *hook_folders_in(found.settings + found.dormant))
    return [each for each in paths if each.is_absolute()]


def hook_folders_in(settings: Iterable[Setting]) -> list[Path]:
    hooks = (each.value for each in settings if each.key == "core.hookspath")
    return [Path(os.path.expanduser(each)) for each in hooks if each]


def personal_file(settings: Iterable[Setting], key: str, default_name: str) -> Path:
    """Where the global ignore or attributes file is."""
    given = last_value(settings, key)
    return personal_folder() / default_name if given is None else Path(os.path.expanduser(given))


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


class Config:
    """The settings of some files, in git's order. Without `conditions`, no condition holds."""

    def __init__(
        self,
        files: Iterable[Path],
        conditions: Conditions | None,
        read_file: Callable[[Path], bytes] = lambda file: read(file, LARGE),
    ) -> None:
        self.settings: list[Setting] = []
        self.dormant: list[Setting] = []
        """Those behind a condition that does not hold now, but may on another branch."""
        self.included: list[Path] = []
        """Present or not, and dormant or not."""
        self._conditions, self._read = conditions, read_file
        self._room = LARGEST_CONFIG
        for file in files:
            self._add(file, depth=0, applies=True)

    def _add(self, file: Path, depth: int, applies: bool) -> None:
        self._room -= len(data := self._read(file))
        if self._room < 0:  # to pass it by would leave the hooks that it names unprotected
            raise UsageError(f"{file}: git's settings are over {LARGEST_CONFIG >> 20} MiB in all.")
        for setting in readable_part(data):
            kind, _, condition = setting.section.partition(".")
            if kind not in ("include", "includeif"):
                (self.settings if applies else self.dormant).append(setting)
            elif setting.value and setting.key.endswith(".path") and self._has_room(depth):
                target = file.parent / os.path.expanduser(setting.value)
                self.included.append(target)
                holds = setting.key == "include.path" or self._holds(condition, file)
                self._add(target, depth + 1, applies and holds)

    def _has_room(self, depth: int) -> bool:
        return depth < _DEEPEST_INCLUDE and len(self.included) < _MOST_INCLUDES

    def _holds(self, condition: str, file: Path) -> bool:
        return self._conditions is not None and self._conditions.hold(condition, file)
