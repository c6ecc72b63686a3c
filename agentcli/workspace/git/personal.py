"""The user's own git settings, made fit for a sandbox's private home."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from agentcli.text import NotText, plain_text
from agentcli.workspace.git import config
from agentcli.workspace.git.config_format import Setting, render
from agentcli.workspace.git.files import read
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
    binary = _binary_lines(never_print, repository)
    files = {
        _IGNORE: ignored + b"".join(map(_ignore_line, never_add)),
        _ATTRIBUTES: attributes + b"".join(binary.pop(None, ())),
    }
    includes = []
    for number, (git_folder, lines) in enumerate(binary.items()):
        name, pattern = f"{_ATTRIBUTES}-{number}", _literal(str(git_folder))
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


def _ignore_line(path: str) -> bytes:
    return os.fsencode(_pattern_for(path) + "\n")


def _binary_lines(paths: Sequence[str], own: Repository | None) -> dict[Path | None, list[bytes]]:
    """By git folder, or another repository's `/src/` would be the project's too.

    The project's own come under None, for all repositories: a command may clone it anywhere.
    """
    by_top = defaultdict(list)
    for path in paths:
        if top := _top_above(path):  # otherwise no history holds it
            by_top[top].append(_binary_line(path))
    lines: dict[Path | None, list[bytes]] = defaultdict(list)
    for top, its_lines in by_top.items():
        other = Repository.at(top)
        if other and own and other.common_folder == own.common_folder:
            other = None
        lines[other.git_folder if other else None] += its_lines
    return lines


def _binary_line(path: str) -> bytes:
    """Here a blank ends the pattern, a quote may enclose it, and a folder covers nothing."""
    pattern = re.sub(r'\\ |[\t"]', "?", _pattern_for(path))
    return os.fsencode(f"{pattern}{'/**' * path.endswith('/')} -diff\n")


def _pattern_for(path: str) -> str:
    """Outside any repository it goes by name alone, since `git init` may yet run anywhere."""
    top = _top_above(path)
    return _literal(f"/{Path(path).relative_to(top)}" if top else Path(path).name)


def _top_above(path: str) -> Path | None:
    return next((each for each in Path(path).parents if os.path.lexists(each / ".git")), None)


def _literal(name: str) -> str:
    literal = re.sub(r"[\\*?\[ !#]", r"\\\g<0>", name)
    return re.sub(r"[\r\n]", "?", literal)
