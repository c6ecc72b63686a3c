"""Which changes to a repository's config land."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from agentcli.text import listed
from agentcli.workspace.git import remote_rules
from agentcli.workspace.git.config_format import (
    BadConfig,
    Setting,
    Values,
    parse,
    render,
    setting_line,
)
from agentcli.workspace.git.files import SMALL
from agentcli.workspace.git.rulings import Land, Refuse, Rewrite, Ruling, Skip

_FLAG = r"(?ai:true|false|yes|no|on|off|1|0)"
_TEXT = r"[^\x00-\x1f]*"
_NAME = r"\w[\w.-]*"
_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]*"
_SERVER = rf"({_NAME}@)?{_HOST}(:\d+)?"
# Git decodes an SSH address before it looks for the host, so an escape could hide another one.
_SSH_URL = rf"ssh://{_SERVER}/([\w./~+-]|%20)*|{_NAME}@{_HOST}:\w[\w./~+-]*"
_URL = rf"https?://{_SERVER}/[\w./~%+-]*|{_SSH_URL}"
_WORD = r"[^\x00-\x20\x7f~^:?\[\\./]+"
# What git takes for a ref's name, with one star at the most.
_REFS = rf"(?![^:]*(\*[^:]*\*|@\{{)){_WORD}((\.?/|\.(?!lock[/:])){_WORD})*"
_REMOTE = r"\w[\w-]*(\.(?!lock/)[\w-]+)*"
_FETCHES_BRANCHES = rf"\+?refs/heads/(?P<branches>{_REFS}):refs/remotes/{_REMOTE}/(?P=branches)"
_FETCHES_TAGS = rf"\+refs/tags/(?P<tags>{_REFS}):refs/tags/(?P=tags)"
_REBASE = rf"{_FLAG}|merges"

# Each key's pattern, with that of its values. One that git rejects would stop all its commands.
_ALLOWED = {
    r"user\.(name|email)": _TEXT,
    r"branch\..+\.(remote|pushremote)": _TEXT,  # `remote_rules` says which
    r"branch\..+\.merge": r"refs/\S+",
    r"branch\..+\.rebase|pull\.rebase": _REBASE,
    r"branch\..+\.description": r"(?s:.*)",
    # The notes of VS Code and gh, which go along when a branch is renamed or deleted.
    r"branch\..+\.((vscode|gh)-merge-base|github-pr-(owner-number|base-branch))": r"\w[\w./#+@-]*",
    rf"remote\.{_NAME}\.url|submodule\..+\.url": _URL,
    rf"remote\.{_NAME}\.fetch": _FETCHES_BRANCHES,
    rf"remote\.{_NAME}\.tagopt": r"--(no-)?tags",
    r"submodule\..+\.active": _FLAG,
    r"submodule\.active": r"\.",
    r"core\.(filemode|ignorecase|precomposeunicode|quotepath|sparsecheckout(cone)?)": _FLAG,
    r"core\.autocrlf": rf"{_FLAG}|input",
    r"core\.safecrlf": rf"{_FLAG}|warn",
    r"core\.eol": r"lf|crlf|native",
    r"extensions\.worktreeconfig|index\.sparse|rerere\.(enabled|autoupdate)": _FLAG,
    r"rebase\.(autosquash|autostash)|fetch\.prune": _FLAG,
    r"(pull|merge)\.ff": rf"{_FLAG}|only",
    r"merge\.conflictstyle": r"merge|diff3|zdiff3",
    r"push\.default": r"nothing|simple",  # the others push where a plain push would have stopped
    r"init\.defaultbranch": _NAME,
    r"lfs\.repositoryformatversion": r"0",
    # Exactly what `git lfs install` writes, and no other program.
    r"filter\.lfs\.clean": r"git-lfs clean -- %f",
    r"filter\.lfs\.smudge": r"git-lfs smudge( --skip)? -- %f",
    r"filter\.lfs\.process": r"git-lfs filter-process( --skip)?",
    r"filter\.lfs\.required": _FLAG,
}
# Changing these later would make the repository unreadable, or lose its logs or tags.
_ALLOWED_WHEN_NEW = {
    r"core\.repositoryformatversion": r"0|1",
    r"core\.bare": r"false",
    r"core\.(logallrefupdates|symlinks)": _FLAG,
    r"extensions\.objectformat": r"sha1|sha256",
    r"extensions\.relativeworktrees": _FLAG,
    r"extensions\.refstorage": r"files|reftable",
    # What `git clone` writes for `--branch TAG` and `--filter`.
    rf"remote\.{_NAME}\.fetch": rf"{_FETCHES_BRANCHES}|{_FETCHES_TAGS}",
    rf"remote\.{_NAME}\.promisor": _FLAG,
    rf"remote\.{_NAME}\.partialclonefilter": r"blob:none|blob:limit=\w+|tree:\d+",
}

# Git adds these to the repository's own. In another section, a second address could hide.
_FOR_ONE_WORKTREE = ("core.", "index.", "user.")
_MOST_CHANGES = 2000
"""Each remote is checked against all other settings."""
_LARGEST = SMALL // 2
"""It is parsed often, and one that is much larger gets no stand-in. The user needs room too."""
_TOO_LARGE = Refuse("it would be too large to check")

Kind = Literal["new repository", "repository", "worktree"]
"""Whose config it is."""


def rule_config(
    real: bytes,
    shown: bytes,
    new: bytes,
    kind: Kind,
    work_tree: str = "",
    elsewhere: Sequence[Setting] = (),
) -> Ruling:
    """Applies to `real` the allowed differences between `shown`, its stand-in, and `new`."""
    if len(new) > len(shown) + SMALL:  # even parsing it could take minutes
        return _TOO_LARGE
    try:
        actual, before, after = _values(real), _values(shown), _values(new)
    except BadConfig as error:
        return Refuse(f"git could not read it: {error}")
    keys = (key for key in before | after if before.get(key) != after.get(key))
    wanted = {key: after.get(key, []) for key in keys if not remote_rules.is_mark(key)}
    if len(wanted) > _MOST_CHANGES:
        return Refuse("it changes too many settings at once")
    # A value that the command never saw may be the only copy of a credential.
    unseen = [key for key in wanted if before.get(key) != actual.get(key)]
    fixed = {*unseen, *_fixed_extensions(actual)}
    refused = [key for key in wanted if key in fixed or not _is_allowed(key, wanted[key], kind)]
    if work_tree and wanted.get("core.worktree") == [work_tree]:
        refused.remove("core.worktree")
    is_new = kind == "new repository"
    refused += remote_rules.misdirecting(
        actual, wanted, refused, elsewhere, is_new_repository=is_new
    )
    changes = {key: values for key, values in wanted.items() if key not in refused}
    if not is_new:  # where nobody has pushed yet, no push can go elsewhere
        changes |= remote_rules.marks(changes)
    reason = f"a sandboxed command may not change {listed(refused)}" if refused else ""
    if not changes:
        return Refuse(reason) if refused else Skip()
    data = _edited(real, changes)
    if len(data) > max(len(real), _LARGEST):
        return _TOO_LARGE
    if not _reads_as(data, {key: values for key, values in (actual | changes).items() if values}):
        return Refuse("its layout does not let the change be made safely")
    return Land() if data == new and not refused else Rewrite(data, reason)


def _fixed_extensions(actual: Values) -> set[str]:
    """One that is switched off would take along the hooks that a worktree's config names."""
    fixed = {key for key in actual if key.startswith("extensions.")}
    # With this one, git would apply these two to every worktree.
    if "core.worktree" in actual or actual.get("core.bare", ["false"]) != ["false"]:
        fixed.add("extensions.worktreeconfig")
    return fixed


def _values(data: bytes) -> Values:
    values: Values = {}
    for setting in parse(data):
        values.setdefault(setting.key, []).append(setting.value)
    return values


def _reads_as(data: bytes, expected: Values) -> bool:
    try:
        return _values(data) == expected
    except BadConfig:
        return False


def _is_allowed(key: str, values: list[str | None], kind: Kind) -> bool:
    if kind == "worktree" and not key.startswith(_FOR_ONE_WORKTREE):
        return False
    allowed = _ALLOWED | _ALLOWED_WHEN_NEW if kind == "new repository" else _ALLOWED
    for key_pattern, value_pattern in allowed.items():
        if re.fullmatch(key_pattern, key):
            return all(each is not None and re.fullmatch(value_pattern, each) for each in values)
    return False


def _edited(real: bytes, changes: Values) -> bytes:
    """Changes lines where they stand, and adds new ones to their sections."""
    ending = b"\r\n" if b"\r\n" in real else b"\n"
    if real and not real.endswith(b"\n"):
        real += ending
    settings = list(parse(real))
    last_of_key = {each.key: each for each in settings}
    last_of_section = {each.section: each for each in settings}
    added: dict[Setting | None, list[Setting]] = defaultdict(list)  # by the setting they follow
    for key, values in changes.items():
        for setting in (Setting(key, value) for value in values):
            added[last_of_key.get(key) or last_of_section.get(setting.section)].append(setting)
    in_use = {each.header_span for each in settings if each.key not in changes or each in added}

    parts, at = [], 0
    for setting in settings:
        start, end = setting.span
        if setting.header_span not in in_use and at <= setting.header_span[0] < start:
            parts.append(real[at : setting.header_span[0]])
            at = setting.header_span[1]
            at += len(ending) if real.startswith(ending, at) else 0
        if setting.key not in changes:
            parts.append(real[at:end])
        elif not (lead := real[at:start].rstrip(b" \t")) or lead.endswith(b"\n"):
            parts.append(lead)
        else:  # it stood on its header's line
            parts.append(lead + ending)
        lines = (b"\t" + setting_line(each) for each in added.get(setting, ()))
        parts.append(b"".join(lines).replace(b"\n", ending))
        at = end
    return b"".join([*parts, real[at:], render(added[None]).replace(b"\n", ending)])
