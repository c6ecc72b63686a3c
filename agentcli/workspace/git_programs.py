"""The files besides a repository's hook folder that git's settings have it run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from agentcli.workspace import scripts
from agentcli.workspace.git import config
from agentcli.workspace.git.config_format import Setting
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.rules import Rules
from agentcli.workspace.script_files import files_to_protect

# Not an alias, since the user calls that by its name.
_NAMES_A_COMMAND = re.compile(
    r"hook\..+\.command|filter\..+\.(clean|smudge|process)|merge\..+\.driver"
    r"|diff\.(external|.+\.(command|textconv))|core\.(fsmonitor|sshcommand|editor|pager)"
    r"|sequence\.editor|pager\..+|interactive\.difffilter|credential\.(.+\.)?helper"
    r"|(difftool|mergetool|trailer)\..+\.cmd|(trailer|tar)\..+\.command|submodule\..+\.update"
    r"|remote\..+\.(upload|receive)pack|gpg\.ssh\.defaultkeycommand|core\.alternaterefscommand"
    r"|sendemail\.(.+\.)?(to|cc|header|sendmail)cmd|lfs\.extension\..+\.(clean|smudge)"
    r"|core\.gitproxy|imap\.tunnel|gc\.recentobjectshook|uploadpack\.packobjectshook"
)
# These are a plain path, which no shell reads.
_NAMES_A_PROGRAM = re.compile(
    r"core\.askpass|gpg\.(.+\.)?program|(diff|merge)tool\..+\.path|lfs\.customtransfer\..+\.path"
)
# `nbstripout --install` names the one that ran it. Its environment must stay free to come and go.
_AN_ENVIRONMENTS_PYTHON = re.compile(r".+/bin/(python|pypy)[\d.]*")


def acted_on_everywhere(rules: Rules) -> list[Path]:
    """The user's settings, what they include, and what they run, if that has a fixed place."""
    files = [*config.system_files(), *config.personal_files()]
    found = config.Config(files, None)
    found.require_whole()
    settings = found.settings + found.dormant + config.from_environment()
    paths = [*files, *found.included, *config.hook_folders_in(settings), *_templates(settings)]
    for named in (each for setting in settings for each in _named_in(setting, ".")):
        paths += map(Path, _files_of(named, rules))
    return [each for each in paths if each.is_absolute()]


def _templates(settings: Iterable[Setting]) -> list[Path]:
    """Git copies these into each new repository, and a clone runs its hooks at once."""
    values = [each.value for each in settings if each.key == "init.templatedir"]
    folders = map(config.as_path, filter(None, [*values, os.environ.get("GIT_TEMPLATE_DIR")]))
    return [folder / name for folder in folders for name in ("hooks", "config")]


def scripts_of(repository: Repository, settings: list[Setting], rules: Rules) -> Iterator[str]:
    """Those with a relative path, and the others."""
    yield from relative_scripts_of(repository, settings, rules)
    for setting in settings:
        for named in _named_in(setting, str(repository.top)):
            if not _is_relative(named, repository.top):
                yield from _files_of(named, rules)


def relative_scripts_of(
    repository: Repository, settings: list[Setting], rules: Rules
) -> Iterator[str]:
    """A linked worktree may lack them, or not exist yet.

    Then only the main one shows that `tidy` in `perl tidy` is a file, or that `dev-env` is no venv.
    """
    top, is_linked = repository.top, repository.git_folder != repository.common_folder
    original = repository.common_folder.parent if is_linked else top
    for setting in settings:
        for start in {top, original}:
            for named in _named_in(setting, str(start)):
                if _is_relative(named, start):
                    below = Path(named.folder).relative_to(start)
                    here = named._replace(folder=str(top / below))
                    yield from _files_of(here, rules, str(original / below) if is_linked else "")


def _is_relative(named: scripts.Named, top: Path) -> bool:
    return not os.path.isabs(named.name) and Path(named.folder).is_relative_to(top)


def _files_of(named: scripts.Named, rules: Rules, original_folder: str = "") -> Iterator[str]:
    """`PATH` is not searched: a pager such as `less` says nothing about a project's files."""
    if not _AN_ENVIRONMENTS_PYTHON.fullmatch(named.name):
        yield from files_to_protect(named, [], rules, original_folder)


def _named_in(setting: Setting, top: str) -> Iterator[scripts.Named]:
    if setting.value and _NAMES_A_COMMAND.fullmatch(setting.key):
        text = scripts.TOP_OF_THE_REPOSITORY.sub(".", setting.value)  # which may have no `.git` yet
        yield from scripts.in_shell_text(text.removeprefix("!"), top)
    elif setting.value and _NAMES_A_PROGRAM.fullmatch(setting.key):
        yield from scripts.in_words([os.path.expanduser(setting.value)], top)
