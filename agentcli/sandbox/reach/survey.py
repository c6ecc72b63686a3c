"""Puts the system, the installations, the caches and the settings together."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from agentcli.sandbox.reach import covers, environments, system
from agentcli.sandbox.reach.bounds import Bounds
from agentcli.sandbox.reach.caches import Caches
from agentcli.sandbox.reach.installations import base_interpreter, find_bash, installations
from agentcli.sandbox.reach.looking import exists
from agentcli.sandbox.reach.places import Places
from agentcli.sandbox.reach.result import Layer, Reach
from agentcli.sandbox.reach.settings import ToolSettings
from agentcli.storage import within
from agentcli.workspace.secrets.names import is_secret_name


def survey_reach(
    home: str,
    tops: Sequence[str],
    off_limits: Sequence[str],
    venvs: Sequence[str],
    environ: Mapping[str, str],
    *,
    online: bool = False,
    scripts: Sequence[str] = (),
    base: str = "",
) -> Reach:
    """`tops` is the root and then the added folders, and `venvs` are those within the root.

    `off_limits` is never shown. `online` says whether a command may reach any host.
    `scripts` are shown like folders on PATH. The system's own folders are looked for under `base`.
    """
    bounds = Bounds(home, tops, off_limits, environ)
    places = Places(bounds)
    settings = ToolSettings(bounds, places)
    caches = Caches(bounds, places, settings)
    installed = installations(bounds)
    installed.scripts.update(scripts)
    shell = find_bash(bounds)
    own, records = _own_environments(bounds, places, settings, caches)
    hidden, shown_again = system.exceptions(bounds, base)
    hidden += (f"{each}/" for each in (*bounds.off_limits, os.path.realpath(home)))

    hooks = [venv for each in own for venv in environments.hook_environments(each)]
    for venv in (*venvs, *own, *hooks):
        installed.whole.update(base_interpreter(venv, bounds))
    fonts = [f"{places.data}/fonts", f"{home}/.fonts"]
    files = [*settings.in_place, *filter(None, [shell])]
    if online:
        files.append(os.path.realpath(f"{base}/etc/resolv.conf"))

    reach = Reach(
        system=tuple(system.system_paths(base)),
        hidden=_outermost(hidden),
        private=_outermost(_outside_home(caches.written_to(), bounds)),
        shell=shell,
    )
    managers = [*caches.managers(), *own]
    layers = [
        *(Layer(each, True) for each in managers),
        *(Layer(each, not online) for each in caches.needed_offline()),
        *(Layer(each, False) for each in caches.only_writable(online=online)),
    ]
    reach = _with_layers(reach, layers, bounds)
    wanted = [*installed.whole, *installed.scripts, *shown_again, *fonts, *files]
    reach = _with_readable(reach, wanted, bounds)

    for folder in _spellings([*installed.whole, *managers], bounds):
        if not within(folder, "/nix/store"):  # all in it is public, and PATH may name dozens
            hidden += covers.in_installation(folder)
    for folder in _spellings(installed.scripts, bounds):
        hidden += covers.in_scripts(folder)
    hidden = [each for each in hidden if not any(within(each, top) for top in bounds.tops)]
    clones = filter(reach.shows, _spellings(caches.clones(), bounds))

    copies = {path: text.encode() for path, text in settings.copies.items()} | records
    return replace(
        reach,
        hidden=_in_sight(hidden, replace(reach, hidden=())),
        private=(*reach.private, *clones),
        home_files={path: data for path, data in copies.items() if bounds.in_home(path)},
    )


def _own_environments(
    bounds: Bounds, places: Places, settings: ToolSettings, caches: Caches
) -> tuple[list[str], dict[str, bytes]]:
    all_of_poetrys = (
        bounds.variable("POETRY_VIRTUALENVS_PATH")
        or settings.folder("poetry", "path")
        or f"{caches.poetry}/virtualenvs"
    )
    venvs, record = environments.poetry(bounds, all_of_poetrys)
    hooks, index = environments.pre_commit(bounds, places)
    return [*venvs, *hooks, *environments.pipenv(bounds, places)], record | index


def _spellings(paths: Iterable[str], bounds: Bounds) -> list[str]:
    """Those that may be shown, as given and as they really are: a program may use either."""
    found: set[str] = set()
    for path in filter(exists, paths):
        if bounds.allows(path) and (real := bounds.resolve(path)):
            folder, name = os.path.split(real)
            if os.path.isdir(real) or not is_secret_name(f"{folder}/", name):
                found.update((path, real))
    return sorted(found)


def _with_layers(reach: Reach, layers: list[Layer], bounds: Bounds) -> Reach:
    """One layer cannot lie on another, nor on a link that is itself in sight."""
    flags = {
        path: layer.readable_without_overlay
        for layer in layers
        for path in _spellings([layer.path], bounds)
        if os.path.isdir(path) and (path == bounds.resolve(path) or not reach.shows(path))
    }
    return replace(reach, layered=tuple(Layer(path, flags[path]) for path in _outermost(flags)))


def _with_readable(reach: Reach, paths: list[str], bounds: Bounds) -> Reach:
    for path in _spellings(paths, bounds):
        if not reach.shows(path):
            reach = replace(reach, readable=(*reach.readable, path))
    return reach


def _outside_home(folders: Iterable[str], bounds: Bounds) -> Iterator[str]:
    """The private home can be written anyway. Elsewhere, a tool needs a folder made for it."""
    for folder in folders:
        if not bounds.in_home(folder) and bounds.allows(folder):
            yield folder


def _outermost(paths: Iterable[str]) -> tuple[str, ...]:
    kept: list[str] = []
    for path in sorted(set(paths)):
        if not any(within(path.rstrip("/"), each) for each in kept):
            kept.append(path)
    return tuple(kept)


def _in_sight(hidden: list[str], reach: Reach) -> tuple[str, ...]:
    """Only what would show without its cover, since each costs a mount."""
    for path in sorted(set(hidden)):
        bare = path.rstrip("/")
        if os.path.islink(bare):  # a mount would follow it anyway
            bare = os.path.realpath(bare)
        if exists(bare) and reach.shows(bare):
            reach = replace(reach, hidden=(*reach.hidden, bare + "/" * path.endswith("/")))
    return reach.hidden
