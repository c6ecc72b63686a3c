"""Works out each command's policy, view and environment, and keeps its private home in step."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from agentcli.config.locations import own_folders
from agentcli.errors import ToolError
from agentcli.sandbox import reach
from agentcli.sandbox.network import shortcut
from agentcli.sandbox.network.environment import certificates
from agentcli.sandbox.policy import Policy, View
from agentcli.sandbox.scratch import scratch_folder
from agentcli.sandbox.viewing import view_of
from agentcli.storage import folders_on, read_regular, within
from agentcli.workspace import Workspace
from agentcli.workspace.files import Cursor, is_folder, parent_of
from agentcli.workspace.git.personal import (
    OUR_EXCLUDES,
    SANDBOX_OVERRIDES,
    personal_hooks,
    personal_settings,
)
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.masks import OTHER, rank_of
from agentcli.workspace.survey import Survey

if sys.platform == "darwin":
    from agentcli.sandbox import seatbelt as platform
else:
    from agentcli.sandbox import bubblewrap as platform

# A draft's files have other inodes than the index records, and git would hash them all again.
_GIT_IN_A_DRAFT = {"core.checkstat": "minimal", "core.trustctime": "false"}
_LARGEST_EXCLUDES = 1_000_000
# `git grep` tries each against every file, and a set of data may have very many.
_MOST_UNTRACKED_DATA = 1000


class Surroundings:
    def __init__(self, workspace: Workspace, pass_env: Sequence[str], *, network: bool) -> None:
        self._workspace, self._pass_env, self._network = workspace, pass_env, network
        self._home = os.path.realpath(Path.home())
        self._cleanup, self._lock = ExitStack(), threading.Lock()
        self._view: tuple[object, View] | None = None
        self._known: tuple[View, bool, Policy] | None = None
        self._reach: tuple[object, reach.Reach] | None = None
        self._home_files: dict[str, bytes] = {}
        self._git_overrides = _GIT_IN_A_DRAFT
        self._environments: dict[tuple[bool, bool], dict[str, str]] = {}

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def scratch(self) -> str:
        folder = self._cleanup.enter_context(scratch_folder())
        for name in ("home", "tmp", "probe"):
            os.mkdir(f"{folder}/{name}")
        return folder

    def bare_policy(self) -> Policy:
        """For trying the sandbox out: the system's folders, and an empty root."""
        system = reach.Reach(system=tuple(reach.system_paths()))
        return Policy(f"{self.scratch}/probe", self._home, self.scratch, system)

    def view(self, usable_secrets: Sequence[str]) -> View:
        with self._lock:
            survey = self._workspace.access.survey(whole=True)
            indexes = [repository.index_stamp() for repository in survey.repositories]
            basis = survey, indexes, list(usable_secrets), self._workspace.layer
            if not self._view or self._view[0] != basis:
                self._view = basis, view_of(self._workspace, survey, usable_secrets)
            return self._view[1]

    def now(self, usable_secrets: Sequence[str], *, online: bool) -> tuple[Policy, View]:
        view = self.view(usable_secrets)
        with self._lock:
            if not self._known or self._known[0] is not view or self._known[1] != online:
                self._known = view, online, self._policy(view, online)
                self._furnish_home(self._known[2], view)
            return self._known[2], view

    def _policy(self, view: View, online: bool) -> Policy:
        survey, top = view.survey, self._workspace.top
        venvs = [
            parent_of(path) for path in survey.paths_named("pyvenv.cfg") if path.startswith(top)
        ]
        above = self._dependencies_above()
        venvs += [each + "/" for each in above if each.endswith("/.venv")]
        tops = [each.rstrip("/") or "/" for each in (top, *view.read_only, *view.tops[1:])]
        if not self._reach or self._reach[0] != (venvs, tops, online):
            off_limits = [*own_folders(), self.scratch]
            hooks = personal_hooks(Repository.around(self._workspace.root))
            found = reach.survey_reach(
                self._home, tops, off_limits, venvs, os.environ, online=online, scripts=hooks
            )
            self._reach = (venvs, tops, online), found
        found = self._reach[1]
        needed = [path for each in survey.repositories for path in each.borrowed_objects()]
        needed += certificates()[1] if online else []
        needed += above
        outside = (path for path in needed if not any(within(path, each) for each in tops))
        found = replace(
            found,
            readable=(*found.readable, *(path for path in outside if not found.shows(path))),
            hidden=(*found.hidden, *_secrets_among(found, survey, tops)),
        )
        has_proxy = online and not self._network and sys.platform != "darwin"
        hosts = self._hosts_file if has_proxy and found.shows(shortcut.HOSTS_FILE) else ""
        return Policy(tops[0], self._home, self.scratch, found, self._network, hosts)

    @cached_property
    def _hosts_file(self) -> str:
        if (content := shortcut.hosts_file()) is None:
            return ""
        Path(path := f"{self.scratch}/hosts").write_bytes(content)
        return path

    def _folders_above(self) -> list[Path]:
        """From the root's parent up to the repository's top, if the root is a subfolder."""
        top = self._workspace.top_out_of_reach()
        return [each for each in self._workspace.root.parents if top and each.is_relative_to(top)]

    def _dependencies_above(self) -> list[str]:
        """A monorepo installs the packages of all its parts at its top."""
        paths = (f / name for f in self._folders_above() for name in (".venv", "node_modules"))
        return [str(each) for each in paths if each.is_dir() and not each.is_symlink()]

    def _uv_workspace(self) -> dict[str, str]:
        """uv cannot see that the root is a member, and would give it a venv and lock of its own."""
        if not (self._workspace.root / "uv.lock").exists():
            for folder in self._folders_above():
                if (folder / "uv.lock").exists():
                    return {"UV_PROJECT_ENVIRONMENT": f"{folder}/.venv", "UV_NO_SYNC": "1"}
        return {}

    def _furnish_home(self, policy: Policy, view: View) -> None:
        """Writes only what is new, so that what a command has changed there stays."""
        repository = Repository.around(self._workspace.root)
        known = {*view.survey.hidden, *view.survey.secret_files, *view.survey.secret_links}
        known |= self._workspace.layer_secrets.among(view.layer, view.survey)
        for each in view.survey.repositories:  # or adding everything anew would drop tracked ones
            tracked = view.assumed.get(f"{each.git_folder}/index", ())
            known -= {os.path.join(each.top, os.fsdecode(name)) for name in tracked}
        secrets = [path for path in view.shown if path in known]
        own_file = repository and repository.own_excludes_file()
        own_excludes = self._read_excludes(own_file) if own_file else None
        wanted = personal_settings(repository, secrets, own_excludes, _hidden_data(view, known))
        self._git_overrides = _GIT_IN_A_DRAFT | (OUR_EXCLUDES if own_file else {})
        for path, data in policy.reach.home_files.items():
            wanted[os.path.relpath(path, self._home)] = data
        with Cursor() as cursor:
            for name, data in wanted.items():
                if self._home_files.get(name) != data:
                    with cursor.create(self._clear_place(cursor, name)) as file:
                        file.write(data)
            self._link_added_folders(cursor, policy.reach)
        self._home_files = wanted

    def _link_added_folders(self, cursor: Cursor, found: reach.Reach) -> None:
        """A skill names its scripts as in `~/.claude/skills/x/run`, though that may be a link."""
        mounts = [*found.readable, *found.private, *(each.path for each in found.layered)]
        given = self._workspace.added_as
        for path, real in given.items():
            name = os.path.relpath(path, Path.home())
            is_in_another = any(within(path, other) for other in given if other != path)
            is_taken = any(within(each, f"{self._home}/{name}") for each in mounts)
            is_in_home = name.split("/")[0] not in (".", "..")
            is_linked = real != f"{self._home}/{name}"
            if is_in_home and is_linked and not (is_in_another or is_taken):
                cursor.make_link(self._clear_place(cursor, name), real)

    def _clear_place(self, cursor: Cursor, name: str) -> str:
        """Gives its path in the private home. A command may have left anything in the way."""
        home = f"{self.scratch}/home/"
        for folder in folders_on(home + name, home):
            if not is_folder(cursor.status(folder)):
                cursor.remove_all(folder)
                cursor.make_folder(folder)
        cursor.remove_all(home + name)
        return home + name

    def _read_excludes(self, file: Path) -> bytes:
        """A repository may name any file, so one outside the root has to be named like its kind."""
        real = os.path.realpath(file)
        with suppress(ToolError, OSError):  # git does without one that it cannot read
            if within(real, self._workspace.top[:-1]):
                return self._workspace.locate(real).read()
            if re.search("ignore|exclude", os.path.basename(real)):
                return read_regular(real, _LARGEST_EXCLUDES)
        return b""

    def environment(self, policy: Policy, *, online: bool, layers: bool) -> dict[str, str]:
        """`layers` says that the toolchains' caches can be written."""
        if (online, layers) not in self._environments:
            home, temporary = platform.home_of(policy), platform.temporary_folder(policy)
            env = reach.environment(
                home, temporary, self._pass_env, os.environ, online=online, overlays=layers
            )
            env = self._uv_workspace() | env
            env |= certificates()[0] if online else {}
            env |= _proxy_variables() if self._network else {}
            self._environments[online, layers] = env
        git = _as_git_variables(SANDBOX_OVERRIDES | self._git_overrides)
        return self._environments[online, layers] | git


def _secrets_among(found: reach.Reach, survey: Survey, tops: list[str]) -> list[str]:
    """What a secret's link leads to among the system's files. A program is no secret."""
    return [
        path
        for path in survey.hidden
        if not any(within(path, top) for top in tops)
        and found.shows(path)
        and os.path.isfile(path)
        and not os.access(path, os.X_OK)
    ]


def _hidden_data(view: View, untracked: set[str]) -> list[str]:
    """Unlike settings and keys, it may be too large for its lines to be masked."""
    paths = (path + "/" * (shown.data is None) for path, shown in view.shown.items())
    data = [path for path in paths if path in view.survey.hidden and rank_of(path) == OTHER]
    others = sorted((path for path in data if path in untracked), key=lambda path: path.count("/"))
    return [path for path in data if path not in untracked] + others[:_MOST_UNTRACKED_DATA]


def _as_git_variables(settings: dict[str, str]) -> dict[str, str]:
    """These outrank the repository's own settings."""
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _proxy_variables() -> dict[str, str]:
    names = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
    return {k: v for k, v in os.environ.items() if k.lower() in names and "@" not in v}
