"""The user's own git settings, made fit for a sandbox's private home."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from agentcli.text import NotText, plain_text
from agentcli.workspace.git import config
from agentcli.workspace.git.config_format import Setting, render
from agentcli.workspace.git.files import read
from agentcli.workspace.git.patterns import binary_lines, ignore_line, literal
from agentcli.workspace.git.repository import Repository

SANDBOX_OVERRIDES = {
    # The keys and their agents are out of reach.
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "tag.forcesignannotated": "false",
    # Nothing outlives a command.
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # Other worktrees are out of sight, so git would take them for deleted.
    "gc.worktreepruneexpire": "never",
}
_IGNORE, _ATTRIBUTES = ".config/git/ignore", ".config/git/attributes"
_BY_REPOSITORY = ".config/git/by-repository"
OUR_EXCLUDES = {"core.excludesfile": f"~/{_IGNORE}"}

# Any tool may keep a token under a section of its own, so only known sections pass.
_IDENTITY = r"(user|author|committer)\.(name|email|useconfigonly)"
_PASSED = r"""(?x)
    (add|advice|alias|am|apply|blame|branch|checkout|clean|color|column|commit|diff|feature|fetch
    |filter|format|grep|i18n|index|log|merge|notes|pack|pretty|pull|push|rebase|rerere|revert|safe
    |stash|status|tag|versionsort)\..+
  | core\.(abbrev|autocrlf|checkstat|commentchar|commentstring|eol|filemode|hookspath|ignorecase
    |precomposeunicode|quotepath|safecrlf|symlinks|trustctime|whitespace)
  | init\.default(branch|objectformat|refformat)
  | lfs\.(fetchinclude|fetchexclude|skipdownloaderrors)
  | submodule\.recurse
"""
_UNWORKABLE = r"""(?x)
    commit\.template | diff\.(external|orderfile) | log\.showsignature | merge\.verifysignatures
  | push\.(gpgsign|pushoption) | format\.(headers|signaturefile)
"""
_CREDENTIAL = r"""(?ix)
    token | secret | passw | passphrase | credential | bearer | auth(?!or\b|ordate) | cookie | key
  | ://[^/\s]*@ | \b(curl|wget|https?|sshpass)\b | (?-i:\b(?!GIT_)[A-Z][A-Z_]+=)
  | (?<![\w+/-])(?=[\w+/-]*\d)[\w+/-]{20}
"""
_LONGEST_VALUE = 2000


def personal_settings(
    repository: Repository | None,
    never_add: Sequence[str] = (),
    own_excludes: bytes | None = None,
    never_print: Sequence[str] = (),
) -> dict[str, bytes]:
    """Files by their path in the home folder.

    Git will ignore the absolute paths `never_add`, and take those of `never_print` for binary.
    The repository's own config has no say here, or it could have any file copied in.
    `own_excludes` is what the caller has read of the ignore file that it names.
    """
    conditions = repository.conditions() if repository else None
    found = config.Config(config.personal_files(), conditions).settings
    ours = SANDBOX_OVERRIDES | OUR_EXCLUDES | {"core.attributesfile": f"~/{_ATTRIBUTES}"}
    settings = [each for each in found if _passes(each) and each.key not in ours]
    settings += [Setting(key, value) for key, value in ours.items()]
    ignored = _lines(config.personal_file(found, "core.excludesfile", "ignore"))
    ignored = ignored if own_excludes is None else own_excludes + b"\n"
    attributes = _lines(config.personal_file(found, "core.attributesfile", "attributes"))
    binary = binary_lines(never_print, repository)
    files = {
        _IGNORE: ignored + b"".join(map(ignore_line, never_add)),
        _ATTRIBUTES: attributes + b"".join(binary.pop(None, ())),
    }
    includes = []
    for number, (git_folder, lines) in enumerate(binary.items()):
        name, pattern = f"{_ATTRIBUTES}-{number}", literal(str(git_folder))
        files[name] = attributes + b"".join(lines)
        files[f"{name}.config"] = render([Setting("core.attributesfile", f"~/{name}")])
        includes.append(Setting(f"includeif.gitdir:{pattern}.path", f"~/{name}.config"))
    # These come and go, and a new `.gitconfig` would drop what commands have set in it.
    settings.append(Setting("include.path", f"~/{_BY_REPOSITORY}"))
    return {".gitconfig": render(settings), _BY_REPOSITORY: render(includes), **files}


def personal_hooks(repository: Repository | None) -> list[str]:
    """The folder of hooks that the user has for all repositories, if there is one."""
    conditions = repository.conditions() if repository else None
    folders = config.hook_folders_in(config.Config(config.personal_files(), conditions).settings)
    absolute = (each for each in folders[-1:] if each.is_absolute())
    return [os.path.normpath(each) for each in absolute if os.path.isdir(each)]  # not /dev/null


def _passes(setting: Setting) -> bool:
    if re.fullmatch(_IDENTITY, setting.key):
        return True
    if not re.fullmatch(_PASSED, setting.key) or re.fullmatch(_UNWORKABLE, setting.key):
        return False
    text = f"{setting.key} {setting.value}"
    return len(text) < _LONGEST_VALUE and not re.search(_CREDENTIAL, text)


def _lines(file: Path) -> bytes:
    """A relative path would lead into the project, where it could be a link to anything."""
    try:
        return f"{plain_text(read(file))}\n".encode() if file.is_absolute() else b""
    except NotText:
        return b""
