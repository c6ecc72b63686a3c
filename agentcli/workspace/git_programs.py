"""The files besides a repository's hook folder that git's settings have it run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from agentcli.workspace import scripts
from agentcli.workspace.git import config
from agentcli.workspace.git.config_format import Setting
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
    paths += map(Path, scripts_in(settings, Path(), rules))
    return [each for each in paths if each.is_absolute()]


def _templates(settings: Iterable[Setting]) -> list[Path]:
    """Git copies these into each new repository, and a clone runs its hooks at once."""
    values = [each.value for each in settings if each.key == "init.templatedir"]
    folders = map(config.as_path, filter(None, [*values, os.environ.get("GIT_TEMPLATE_DIR")]))
    return [folder / name for folder in folders for name in ("hooks", "config")]


def scripts_in(settings: Iterable[Setting], top: Path, rules: Rules) -> Iterator[str]:
    """`PATH` is not searched: a pager such as `less` says nothing about a project's files."""
    for setting in settings:
        for named in _named_in(setting, str(top)):
            yield from _files_of(named, rules)


def relative_scripts_in(
    settings: Iterable[Setting], top: Path, original: Path, rules: Rules
) -> Iterator[str]:
    """`top` need not exist yet.

    Then only `original` shows that `tidy` in `perl tidy` is a file, or that `dev-env` is no venv.
    """
    for setting in settings:
        for start in {top, original}:
            for named in _named_in(setting, str(start)):
                if not os.path.isabs(named.name) and Path(named.folder).is_relative_to(start):
                    files = _files_of(named, rules)
                    yield from (str(top / os.path.relpath(each, start)) for each in files)


def _files_of(named: scripts.Named, rules: Rules) -> Iterator[str]:
    if not _AN_ENVIRONMENTS_PYTHON.fullmatch(named.name):
        yield from files_to_protect(named, [], rules)


def _named_in(setting: Setting, top: str) -> Iterator[scripts.Named]:
    if setting.value and _NAMES_A_COMMAND.fullmatch(setting.key):
        text = scripts.TOP_OF_THE_REPOSITORY.sub(".", setting.value)  # which may have no `.git` yet
        yield from scripts.in_shell_text(text.removeprefix("!"), top)
    elif setting.value and _NAMES_A_PROGRAM.fullmatch(setting.key):
        yield from scripts.in_words([os.path.expanduser(setting.value)], top)
