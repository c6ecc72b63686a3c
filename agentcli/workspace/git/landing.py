"""What lands of a sandboxed command's changes to a git folder: only what is known to be safe."""

from __future__ import annotations

import io
import re
from collections.abc import Collection
from pathlib import Path

from agentcli.workspace.git import index_format, objects, packs, ref_rules, reftable
from agentcli.workspace.git.config import Config
from agentcli.workspace.git.config_format import Setting, readable_part
from agentcli.workspace.git.config_rules import Kind, rule_config
from agentcli.workspace.git.files import SMALL, read
from agentcli.workspace.git.index import (
    corrects_a_size,
    names_in,
    same_entries,
    stage_the_same,
    without_marks,
    without_skips,
)
from agentcli.workspace.git.layout import (
    MISLEADING,
    Place,
    is_object,
    is_ref,
    locate,
    looks_like_git_folder,
)
from agentcli.workspace.git.rulings import Land, Refuse, Rewrite, Ruling, Skip, Version
from agentcli.workspace.git.state_rules import is_in_work_tree, rule_state

__all__ = [
    "Land",
    "Refuse",
    "Rewrite",
    "Ruling",
    "Skip",
    "Version",
    "is_object",
    "is_ref",
    "leaves_a_gap",
    "looks_like_git_folder",
    "repairs_an_object",
    "rule",
    "wrecks_repository",
]

# Git never deletes these, and cannot do without them, or loses history with them.
_VITAL_FILES = ("HEAD", "config", "packed-refs", "logs/HEAD", "reftable/tables.list")
_VITAL_FOLDERS = ("", "objects", "refs", "refs/heads", "reftable")
_REFTABLE_NOTE = b"this repository uses the reftable format\n"
_WRECKED = Refuse("git could not use the repository afterwards")
_NOT_AS_NAMED = Refuse("its content does not match its name")


def rule(
    name: str,
    old: Version,
    new: Version,
    *,
    assumed: Collection[bytes] = (),
    shown: bytes | None = None,
    work_tree: str = "",
) -> Ruling:
    """Judges one path. Each path in a new or deleted folder needs a ruling of its own.

    `name` lies inside the folder that has the objects. `assumed` are the names that we marked in
    this index, and `shown` is what the command saw of this index or config file. `work_tree` is
    the one `core.worktree` that this config may get.
    """
    if "link" in (old.kind, new.kind):
        return Refuse("a link could lead git to another folder")
    if wrecks_repository(name, old, new):
        return _WRECKED
    before = locate(name, is_folder=old.kind == "folder")
    if _lies_in_another_git_folder(before, old, new):
        return _refuse_unknown(name)
    if new.kind == "absent":
        return _rule_deletion(before, old, shown)
    place = locate(name, is_folder=new.kind == "folder")
    if place.role == "needless":
        return Skip()
    if place.role == "unknown":
        return _refuse_unknown(name)
    if old.kind not in ("absent", new.kind):  # as when branch `a/b` takes the place of `a`
        removal = _rule_deletion(before, old, shown)
        if not isinstance(removal, Land):
            return removal
    if place.role == "config" and new.kind == "file":
        return _rule_config(place, old, new.read(), shown, work_tree)
    return Land() if new.kind == "folder" else _rule_file(place, old, new, assumed, shown)


def wrecks_repository(name: str, old: Version, new: Version) -> bool:
    """If so, no change in this git folder may land. The folder's own name is the empty one."""
    file, folder = locate(name), locate(name, is_folder=True)
    if file.name in _VITAL_FILES and file.role != "unknown":
        return new.kind != "file" or _is_damaged(file, old, new)
    if file.role == "table" and new.kind != "file":
        listing = f"{file.owner}reftable/tables.list"
        tables = new.read_other(listing) or old.read_other(listing) or b""
        return file.name.removeprefix("reftable/").encode() in tables.split()
    if file.role == "needless":
        return False
    if folder.owner and not folder.name:
        return False  # if that was a git folder, its HEAD tells
    if folder.name == "refs/heads" and new.kind == "file":
        return new.read() != _REFTABLE_NOTE
    return folder.name in _VITAL_FOLDERS and new.kind != "folder"


def repairs_an_object(name: str, old: Version, new: Version) -> bool:
    """The damaged file would stay, though the command's commits may need what it should hold."""
    if (old.kind, new.kind) != ("file", "file") or locate(name).role != "loose object":
        return False
    with old.open() as existing:
        return not objects.loose_object_matches("".join(name.split("/")[-2:]), existing)


def leaves_a_gap(name: str, old: Version, new: Version) -> bool:
    """A shallow or filtered fetch into a whole repository, whose git would miss the rest."""
    if (old.kind, new.kind) != ("absent", "file") or not name.endswith(("shallow", ".promisor")):
        return False
    place = locate(name)
    if place.role not in ("shallow", "pack") or _is_new_repository(place, old):
        return False
    if place.role == "shallow":
        return _may_have_history(place, old)
    if _fetches_on_demand(place, old):
        return False
    # A local clone of a partial one has such packs without the setting, and `git gc` renews them.
    has_such = any(
        each.endswith(".promisor") for each in old.names_in(f"{place.common}objects/pack")
    )
    return _fetches_on_demand(place, new) or not has_such


def _may_have_history(place: Place, old: Version) -> bool:
    """Right after `git init`, it has only two empty folders for objects."""
    folder = f"{place.common}objects"
    others = set(old.names_in(folder)) - {"info", "pack"}
    return bool(others or old.names_in(f"{folder}/info") or old.names_in(f"{folder}/pack"))


def _fetches_on_demand(place: Place, version: Version) -> bool:
    settings = readable_part((version.read_other(f"{place.common}config") or b"")[:SMALL])
    return any(each.key.endswith((".promisor", ".partialclone")) for each in settings)


def _lies_in_another_git_folder(place: Place, old: Version, new: Version) -> bool:
    """`modules/x/hooks/` may be the submodule `x/hooks`, but only if there is no submodule `x`."""
    parts = place.owner.split("/")
    for length, part in enumerate(parts):
        if length > 1 and part.lower() in MISLEADING and place.name:
            around = ("/".join(parts[:each]) for each in range(2, length + 1))
            others = (each for each in around if not place.owner.startswith(f"{each}/modules/"))
            if any(_as_landed(f"{each}/HEAD", old, new) for each in others):
                return True
    return False


def _is_damaged(place: Place, old: Version, new: Version) -> bool:
    if place.role != "ref":
        return False
    if not ref_rules.is_well_formed(place.name, data := new.read()):
        return True
    if place.name == "HEAD" and old.kind == "file":  # the way that refs are kept cannot change
        return [old.read(), data].count(ref_rules.HEAD_BESIDE_A_REFTABLE) == 1
    return place.name == "reftable/tables.list" and not _may_list(data, place, old, new)


def _may_list(listing: bytes, place: Place, old: Version, new: Version) -> bool:
    """A list that named a table which does not land would leave no ref readable."""
    folder, names = f"{place.owner}reftable/", listing.decode().split()
    files = {name: _as_landed(folder + name, old, new) for name in set(names)}
    if len(files) < len(names) or not all(map(reftable.is_whole_table, files.values())):
        return False
    added = (files[name] for name in files.keys() - set(old.names_in(folder)))
    if not all(map(reftable.has_readable_logs, added)):
        return False
    hash_size = _hash_size(place, old, new)
    if any(reftable.hash_size_of(table) != hash_size for table in files.values()):
        return False
    before = reftable.refs_in_stack(lambda name: old.read_other(folder + name) or b"")
    after = reftable.refs_in_stack(lambda name: files.get(name, listing))
    return ref_rules.may_change_in_tables(before, after)


def _refuse_unknown(name: str) -> Refuse:
    if "hooks" in name.split("/"):
        return Refuse("git would run a hook later, outside the sandbox")
    if re.search(r"(^|/)(commondir|gitdir|(http-)?alternates)$", name):
        return Refuse("it could lead git to another folder")
    if name.endswith("info/attributes"):
        return Refuse("attributes could make git run a program later")
    return Refuse("it is not among the files of git's that are known to be safe")


def _rule_deletion(place: Place, old: Version, shown: bytes | None) -> Ruling:
    if place.role in ("needless", "loose object", "pack", "lfs object", "object folder"):
        return Skip()
    if place.role == "unknown":
        return _refuse_unknown(place.owner + place.name)
    if place.role == "config":
        return _rule_config(place, old, b"", shown)
    if place.role == "ref" and ref_rules.is_replacement(place.name):
        return Refuse(ref_rules.REPLACEMENT)
    return Land()


def _rule_file(
    place: Place, old: Version, new: Version, assumed: Collection[bytes], shown: bytes | None
) -> Ruling:
    match place.role:
        case "loose object" | "pack" | "lfs object":
            return _rule_object(place, old, new) if old.kind == "absent" else Skip()
        case "ref" | "log":
            return _rule_ref(place, old, new, shown)
        case "shallow" if leaves_a_gap(place.owner + place.name, old, new):
            return Refuse("it cuts history off, which git would later delete")
        case "shallow":
            return ref_rules.rule_shallow(new.read(), _hash_size(place, old, new))
        case "table":
            return ref_rules.rule_table(new.read()) if old.kind == "absent" else Skip()
        case "index":
            return _rule_index(place, old, new, assumed, shown)
        case "state":
            return rule_state(place.name, old.content(), new.read())
        case "data":
            return Land()
    return _refuse_unknown(place.name)


def _rule_object(place: Place, old: Version, new: Version) -> Ruling:
    """Git trusts an object's name, so a false one could stand in for a real object."""
    *_, folder, file = place.name.split("/")
    stem, _, extension = file.partition(".")
    hash_size = len(stem.partition("-")[2]) // 2
    with new.open() as written:
        if place.role == "loose object":
            matches = objects.loose_object_matches(folder + file, written)
        elif place.role == "lfs object":
            matches = objects.lfs_object_matches(file, written)
        elif extension == "pack":
            matches = packs.is_whole(written, hash_size)
        elif extension == "idx":
            name = f"{place.owner}objects/pack/{stem}.pack"
            with old.open_other(name) or new.open_other(name) or io.BytesIO() as pack:
                matches = packs.index_matches(written, pack, hash_size)
        else:
            matches = True
    return Land() if matches else _NOT_AS_NAMED


def _as_landed(name: str, old: Version, new: Version) -> bytes:
    """For what a command can create but never change."""
    existing = old.read_other(name)
    return existing if existing is not None else new.read_other(name) or b""


def _hash_size(place: Place, old: Version, new: Version) -> int:
    name = f"{place.common}config"  # a new one can be of any size, and then does not land
    return index_format.hash_size_of(old.read_other(name) or (new.read_other(name) or b"")[:SMALL])


def _is_new_repository(place: Place, old: Version) -> bool:
    return old.read_other(f"{place.common}config") is None


def _rule_ref(place: Place, old: Version, new: Version, shown: bytes | None) -> Ruling:
    data = new.read()
    if ref_rules.is_replacement(place.name):
        return Refuse(ref_rules.REPLACEMENT)
    if place.name == "refs/heads" and data == _REFTABLE_NOTE:
        return Land() if old.kind == "absent" else _WRECKED
    if not ref_rules.is_well_formed(place.name, data):
        # The index of a submodule such as `docs/refs` passes for a ref, and `git diff` writes it.
        is_only_refreshed = same_entries(shown or old.content(), data)
        return Skip() if is_only_refreshed else Refuse("git could not read it")
    if place.name == "packed-refs":
        return ref_rules.rule_packed_refs(old.content(), data)
    return Land()


def _rule_config(
    place: Place, old: Version, new: bytes, shown: bytes | None, work_tree: str = ""
) -> Ruling:
    real = old.content()
    shown = real if shown is None else shown
    if place.name != "config":
        return rule_config(real, shown, new, "worktree")
    is_new = old.kind == "absent" and _is_new_repository(place, old)
    kind: Kind = "new repository" if is_new else "repository"
    return rule_config(real, shown, new, kind, work_tree, _settings_elsewhere(place, old))


def _settings_elsewhere(place: Place, old: Version) -> list[Setting]:
    """Those of worktrees and included files, also where they are off, since that can change."""

    def read_file(file: Path) -> bytes:
        return read(file) if file.is_absolute() else old.read_other(str(file)) or b""

    linked = (f"worktrees/{each}/" for each in old.names_in(f"{place.common}worktrees"))
    files = [Path(f"{place.common}{each}config.worktree") for each in ("", *linked)]
    included = Config([Path(f"{place.common}config"), *files], None, read_file).included
    return [setting for file in files + included for setting in readable_part(read_file(file))]


def _rule_index(
    place: Place, old: Version, new: Version, assumed: Collection[bytes], shown: bytes | None
) -> Ruling:
    """It lands as we write it: in one file, and with nothing that we have not read."""
    hash_size = _hash_size(place, old, new)

    def parse(data: bytes) -> index_format.Index | None:
        try:
            return index_format.parse(
                data, hash_size, lambda shared: _as_landed(place.owner + shared, old, new)
            )
        except index_format.BadIndex:
            return None

    before, after = parse(old.content()), parse(written := new.read())
    if after is None:
        return Refuse("git could not read it")
    after = without_marks(after, assumed, before)
    if before and shown and (marked := parse(shown)):
        after = without_skips(after, marked, before)
    if before and stage_the_same(before, after) and not corrects_a_size(before, after):
        return Skip()
    new_names = set(names_in(after)).difference(names_in(before) if before else ())
    if not all(map(is_in_work_tree, new_names)):
        return Refuse("it names a path outside the work tree")
    data = index_format.serialize(after)
    return Land() if data == written else Rewrite(data)
