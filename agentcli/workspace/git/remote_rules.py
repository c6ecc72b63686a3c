"""Keeps the user's next plain `git push` or `git pull` going to an address that they gave.

A command may add a remote, which is then marked as its own. No branch may be pointed at one with
that mark until the user has done so. The mark has to be stored, since adding a remote and pointing
a branch at it can be two commands, days apart.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from agentcli.workspace.git import config
from agentcli.workspace.git.config_format import Setting, Values, is_true

_MARK = "addedinsandbox"
_DEFAULT = "origin"
"""Where git pushes a branch that names no remote."""
_POINTER = re.compile(r"branch\..+\.(push)?remote|remote\.pushdefault")
_ADDRESS_OF_A_SUBMODULE = re.compile(r"submodule\..+\.url")
_OF_A_REMOTE = re.compile(r"remote\.(?P<name>.+)\.[^.]+")


def misdirecting(
    actual: Values,
    wanted: Values,
    refused: list[str],
    elsewhere: Iterable[Setting],
    *,
    is_new_repository: bool,
) -> list[str]:
    """The keys that may not land, beyond `refused`. What belongs together is left out together."""
    known = actual if is_new_repository else _with_the_users_settings(actual, elsewhere)
    allowed = {key: values for key, values in wanted.items() if key not in refused}
    frozen = {
        name
        for name in filter(None, map(_remote_of, wanted))
        if f"remote.{name}.url" in refused
        or not _may_change(name, known, wanted)
        or _lacks_an_address(name, actual | allowed)
    }
    left_out = {key for key in wanted if _remote_of(key) in frozen}
    # Nor is one removed, since the next command could then give another.
    left_out.update(filter(_ADDRESS_OF_A_SUBMODULE.fullmatch, wanted.keys() & known.keys()))
    if is_new_repository:  # its branches may follow the remotes that it comes with
        known = {key: values for key, values in wanted.items() if key not in left_out}
    own = known if is_new_repository else actual
    for key in filter(_POINTER.fullmatch, wanted):
        names = (name for name in {*wanted[key]} if not _is_a_followed_address(name, actual))
        may_point = all(_may_point_at(name, own, known, wanted) for name in names)
        if not may_point or frozen.intersection(actual.get(key, ())):
            left_out |= {key, key.rpartition(".")[0] + ".merge"}
    return [key for key in wanted if key in left_out and key not in refused]


def marks(changes: Values) -> Values:
    """For the remotes that these changes add or remove."""
    return {
        f"remote.{name}.{_MARK}": ["true"] if urls else []
        for key, urls in changes.items()
        if (name := _remote_of(key)) and key.endswith(".url")
    }


def is_mark(key: str) -> bool:
    """A command's own changes to one count for nothing."""
    return key == f"remote.{_remote_of(key)}.{_MARK}"


def _with_the_users_settings(actual: Values, elsewhere: Iterable[Setting]) -> Values:
    outer = config.Config([*config.system_files(), *config.personal_files()], None)
    known = {key: list(values) for key, values in actual.items()}
    for setting in (*outer.settings, *outer.dormant, *elsewhere):
        known.setdefault(setting.key, []).append(setting.value)
    return known


def _remote_of(key: str) -> str:
    found = _OF_A_REMOTE.fullmatch(key)
    return found["name"] if found else ""


def _may_change(name: str, known: Values, changes: Values) -> bool:
    # Git finds a branch's remote by where its fetched refs lie.
    specs = changes.get(f"remote.{name}.fetch", ())
    places = ((each or "").partition(":")[2] for each in specs)
    if not all(each.startswith((f"refs/remotes/{name}/", "refs/tags/")) for each in places):
        return False
    if (urls := changes.get(f"remote.{name}.url")) is None:
        return True
    if _is_pointed_at(name, known):
        return False
    if not urls:  # the next command could add it again, with another address
        return name != _DEFAULT and _is_marked(name, known)
    existing = _remotes_in(known)
    if name in existing or _bars_new_remotes(known):
        return False  # git pushes to each of a remote's addresses
    return name != _DEFAULT or all(_is_marked(each, known) for each in existing)


def _bars_new_remotes(known: Values) -> bool:
    """An included file may define the same one. With `fetch.all`, a pull goes to every one."""
    fetches_all = any(each is None or is_true(each) for each in known.get("fetch.all", ()))
    return fetches_all or any(key.startswith(("include.", "includeif.")) for key in known)


def _lacks_an_address(name: str, values: Values) -> bool:
    """Git then takes the remote's name for a folder, and a push runs that folder's hooks."""
    keys = {key for key in values if values[key] and _remote_of(key) == name and not is_mark(key)}
    return bool(keys) and f"remote.{name}.url" not in keys


def _may_point_at(name: str | None, own: Values, known: Values, changes: Values) -> bool:
    if name == ".":
        return True
    url = f"remote.{name}.url"  # one in another file may not apply here
    if not (name and own.get(url) and changes.get(url) != []):
        return False
    return not _is_marked(name, known) or _is_pointed_at(name, known)


def _is_a_followed_address(name: str | None, actual: Values) -> bool:
    """`gh pr checkout` writes one in place of a remote's name, and a renamed branch keeps it."""
    return name is not None and ":" in name and _is_pointed_at(name, actual)


def _remotes_in(keys: Iterable[str]) -> set[str]:
    return {_remote_of(key) for key in keys if key.endswith((".url", ".pushurl"))} - {""}


def _is_marked(name: str, values: Values) -> bool:
    return bool(values.get(f"remote.{name}.{_MARK}"))


def _is_pointed_at(name: str, values: Values) -> bool:
    return any(name in names for key, names in values.items() if _POINTER.fullmatch(key))
