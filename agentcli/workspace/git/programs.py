"""The files besides a repository's hook folder that git's settings have it run."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from agentcli.workspace.git import config
from agentcli.workspace.git.config_format import Setting

# Not an alias, since the user calls that by its name.
_NAMES_A_COMMAND = re.compile(
    r"hook\..+\.command|filter\..+\.(clean|smudge|process)|merge\..+\.driver"
    r"|diff\.(external|.+\.(command|textconv))|core\.(fsmonitor|sshcommand|askpass|editor|pager)"
    r"|sequence\.editor|pager\..+|interactive\.difffilter|credential\.(.+\.)?helper"
    r"|gpg\.(.+\.)?program"
)
# Protecting such a one would break the next install.
_COMES_WITH_AN_INSTALL = re.compile(
    r"(^|/)(node_modules|site-packages|(\.?v?env[^/]*|vendor)/bin)/"
)
_SCRIPT_ENDS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php")


def acted_on_everywhere() -> list[Path]:
    """The user's settings, what they include, and what they run, if that has a fixed place."""
    files = [*config.system_files(), *config.personal_files()]
    found = config.Config(files, None)
    found.require_whole()
    settings = found.settings + found.dormant + config.from_environment()
    paths = [*files, *found.included, *config.hook_folders_in(settings), *_templates(settings)]
    return [each for each in (*paths, *scripts_in(settings, Path())) if each.is_absolute()]


def _templates(settings: Iterable[Setting]) -> list[Path]:
    """Git copies these into each new repository, and a clone runs its hooks at once."""
    values = [each.value for each in settings if each.key == "init.templatedir"]
    folders = map(config.as_path, filter(None, [*values, os.environ.get("GIT_TEMPLATE_DIR")]))
    return [folder / name for folder in folders for name in ("hooks", "config")]


def scripts_in(settings: Iterable[Setting], top: Path) -> Iterator[Path]:
    """Of each command: a program that is given by its path, and the first file like a script."""
    for setting in settings:
        if setting.value and _NAMES_A_COMMAND.fullmatch(setting.key):
            words = _words(setting.value.removeprefix("!"))
            programs = [each for each in words[:1] if "/" in each]
            scripts = [each for each in words if each.endswith(_SCRIPT_ENDS)]
            for word in programs + scripts[:1]:
                path = config.as_path(os.path.expandvars(word))
                if not _COMES_WITH_AN_INSTALL.search(str(path)) and not os.path.isdir(top / path):
                    yield top / path


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:  # some of these settings are a plain path
        return [command]
