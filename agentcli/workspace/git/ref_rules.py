"""Which changes to refs and their logs land."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from itertools import pairwise

from agentcli.workspace.git.reftable import has_readable_logs, is_whole_table
from agentcli.workspace.git.rulings import Land, Refuse, Rewrite, Ruling

TOP_REFS = (
    r"HEAD|(ORIG|MERGE|CHERRY_PICK|REVERT|REBASE|BISECT)_HEAD"
    r"|AUTO_MERGE|MERGE_AUTOSTASH|BISECT_EXPECTED_REV"
)
TABLE = r"0x[0-9a-f]+-0x[0-9a-f]+-[0-9A-Za-z]+\.(ref|log)"
REPLACEMENT = "a replacement ref makes git show one object in place of another"
HEAD_BESIDE_A_REFTABLE = b"ref: refs/heads/.invalid\n"

_ID_OR_NONE = rb"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_ID = rb"(?!0{40})" + _ID_OR_NONE
# As `git check-ref-format` has it.
_PART_OF_A_NAME = rb"(?!\.)(?>(?:[^\x00-\x20\x7f~^:?*\[\\/.@]+|\.(?!\.)|@(?!\{))+)(?<!\.lock)"
_REF_NAME = rb"refs(?>(?:/%b)+)(?<!\.)" % _PART_OF_A_NAME
_FOR_ANY_REF = rb"%b\n?" % _ID
# Only a HEAD names another ref, and never a HEAD, so that no names go round in a circle.
_POINTS_INTO = rb"%b|ref: (?=refs/%%b/)%b(?<!/HEAD)\n?" % (_FOR_ANY_REF, _REF_NAME)
_PACKED_REF = rb"%b %b\n(?:\^%b\n)?" % (_ID, _REF_NAME, _ID)
_CONTENTS = {
    "HEAD": _POINTS_INTO % b"heads" + b"|" + re.escape(HEAD_BESIDE_A_REFTABLE),
    "refs/remotes/.+/HEAD": _POINTS_INTO % b"(?:heads|remotes)",
    "MERGE_HEAD": rb"(?>(?:%b\n?)*)" % _ID,
    "FETCH_HEAD": rb"(?>(?:%b\t.*+\n)*)" % _ID,
    "packed-refs": rb"(?:# pack-refs with: .*+\n)?(?>(?:%b)*)" % _PACKED_REF,
    "logs/.+": rb"(?>(?:%b %b .*+\n)*)" % (_ID_OR_NONE, _ID_OR_NONE),
    r"reftable/tables\.list": rb"(?>(?:%b\n)*)" % TABLE.encode(),
}


def is_well_formed(name: str, data: bytes) -> bool:
    """A ref's name is free, so its content must be of no use as any other file of git's."""
    fitting = (content for names, content in _CONTENTS.items() if re.fullmatch(names, name))
    if not re.fullmatch(next(fitting, _FOR_ANY_REF), data):
        return False
    if name == "packed-refs":
        return _is_as_sorted_as_it_says(data)
    ref = os.fsencode(name).removeprefix(b"logs/")
    return not ref.startswith(b"refs/") or bool(re.fullmatch(_REF_NAME, ref))


def _is_as_sorted_as_it_says(packed: bytes) -> bool:
    names = re.findall(rb"(?m)^[0-9a-f]+ (.+)", packed)
    return not re.match(rb"#.* sorted", packed) or all(a < b for a, b in pairwise(names))


def rule_shallow(data: bytes, hash_size: int) -> Ruling:
    """Undo may have to leave this file, and git stops at an id of another length."""
    is_readable = re.fullmatch(rb"(?>(?:[0-9a-f]{%d}\n)*)" % (2 * hash_size), data)
    return Land() if is_readable else Refuse("git could not read it")


def is_replacement(name: str) -> bool:
    return name.lower().startswith("refs/replace/")


def rule_packed_refs(old: bytes, new: bytes) -> Ruling:
    """A loose replacement that `git gc` packed loses nothing here, since its file stays."""
    existing = set(old.split(b"\n"))

    def unless_planted(found: re.Match[bytes]) -> bytes:
        return found[0] if found[1] in existing else b""

    kept = re.sub(rb"(?im)^([0-9a-f]+ refs/replace/.*)\n(?:\^.*\n)?", unless_planted, new)
    return Land() if kept == new else Rewrite(kept, REPLACEMENT)


def rule_table(data: bytes) -> Ruling:
    """Its refs count only once a list names it."""
    is_readable = is_whole_table(data) and has_readable_logs(data)
    return Land() if is_readable else Refuse("git could not read it")


def may_change_in_tables(before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    """The rules for loose refs. Those that git only moves to another table are not judged."""
    changed = (name for name in {*before, *after} if before.get(name, "") != after.get(name, ""))
    return all(_may_become(name, os.fsencode(after.get(name, ""))) for name in changed)


def _may_become(name: str, value: bytes) -> bool:
    if is_replacement(name):
        return False
    if not value:
        return name != "HEAD"
    is_a_ref = bool(re.fullmatch(r"[A-Z_]+|refs/.+", name))
    return is_a_ref and b"\n" not in value and is_well_formed(name, value)
