"""Runs commands in the operating system's sandbox, under the same rules as the file tools."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from agentcli.errors import ToolError
from agentcli.sandbox import environment, process, reaper, toolchains
from agentcli.sandbox.policy import Policy, TooManySecrets
from agentcli.sandbox.scratch import scratch_folder
from agentcli.storage import digest, replace_file, within
from agentcli.text import first_line
from agentcli.threads import in_thread
from agentcli.tool import Effect
from agentcli.workspace import Workspace, links, secrecy
from agentcli.workspace.repository import Repository
from agentcli.workspace.tree import Survey

if sys.platform == "darwin":
    from agentcli.sandbox import seatbelt as platform
else:
    from agentcli.sandbox import bubblewrap as platform

MOST_HIDDEN = 1500
_TOO_MANY_SHARED = (
    "Too many files are hard-linked outside the root to keep a command from changing each. "
    'Use access="read", or ask for "full".'
)


class Sandbox:
    def __init__(
        self, workspace: Workspace, *, network: bool = False, pass_env: Sequence[str] = ()
    ) -> None:
        self.workspace, self.network, self.pass_env = workspace, network, pass_env
        self._home = os.path.realpath(Path.home())
        self._tops = [str(each) for each in (workspace.root, *workspace.added)]
        self._cleanup = ExitStack()
        self.hidden: list[str] = []
        """The secret paths that the newest command could not read."""
        self.shared: list[str] = []
        """The paths that hard links kept the newest `write` command from changing."""
        self._interpreters: dict[str, list[str]] = {}

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _scratch(self) -> str:
        return self._cleanup.enter_context(scratch_folder())

    def _find(self, program: str) -> str | None:
        """Never one of the project's own, which PATH may lead to."""
        folders = (each for each in os.get_exec_path() if os.path.isabs(each))
        outside = (each for each in folders if not within(os.path.realpath(each), self._tops[0]))
        return shutil.which(program, path=":".join(outside) or os.devnull)

    @cached_property
    def _launcher(self) -> list[str]:
        program = self._find(platform.PROGRAM) or ""
        return reaper.command_line(program) if sys.platform == "darwin" else [program]

    @cached_property
    def problem(self) -> str | None:
        """Why there is no sandbox, and the fix. None once a probe has shown that it holds."""
        if not self._launcher[-1]:
            return f"{platform.PROGRAM} is not installed. {platform.advice('')}"
        scratch = self._scratch
        policy = Policy(f"{scratch}/probe", False, False, (), (), (), (), (), self._home, scratch)
        test = f"cat '{scratch}/empty' || touch written || echo holds"
        argv = [*self._launcher, *platform.arguments(policy, test)]
        try:
            done = subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=10,
                cwd=policy.root, env={"PATH": os.environ.get("PATH", "") + ":" + os.defpath},
            )  # fmt: skip
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"{platform.PROGRAM} does not start ({error})."
        if done.stdout == b"holds\n":
            return None
        said = first_line(done.stderr.decode(errors="replace"), 200) or "it confined nothing"
        return f"{platform.PROGRAM} does not work here ({said}). {platform.advice(said)}"

    async def run(
        self,
        command: str,
        access: Effect,
        timeout: float,
        capture: process.Capture,
        stdin: int = subprocess.DEVNULL,
    ) -> int | None:
        """The exit code, or None after a timeout."""

        def prepare() -> tuple[list[str], dict[str, str]]:
            surveys = self.workspace.surveys()
            capture.secrets = secrecy.values_in(each for s in surveys for each in s.secrets)
            if access == "full":
                bash = self._find("bash") or "/bin/bash"
                return reaper.command_line(bash, "-c", command), environment.unconfined()
            policy = self._policy(surveys, writable=access == "write")
            platform.prepare(policy)
            folders = platform.home_of(policy), platform.temporary_folder(policy)
            env = environment.confined(*folders, self.pass_env, network=self.network)
            env |= {} if policy.writable else environment.caches_in(folders[1])
            return [*self._launcher, *platform.arguments(policy, command)], env

        argv, env = await in_thread(prepare)
        root, lifeline = self._tops[0], access != "full" and platform.NEEDS_LIFELINE
        return await process.run(
            argv, capture, cwd=root, env=env, timeout=timeout, stdin=stdin, lifeline=lifeline
        )

    @cached_property
    def _base_policy(self) -> Policy:
        installed = toolchains.installed(self._home, self._tops, network=self.network)
        tools = self._outermost(installed)
        settings = os.path.realpath("/etc")
        hidden = {*toolchains.credentials_in([*tools, settings]), *toolchains.private_in(settings)}
        root, *added = self._tops
        return Policy(
            root, False, self.network, tuple(added), tools, tuple(sorted(hidden)), (), (),
            self._home, self._scratch,
        )  # fmt: skip

    def _outermost(self, paths: set[str]) -> tuple[str, ...]:
        """Drops what is readable already, and what would bring the home folder or a root along."""
        covered = [*platform.SYSTEM, *self._tops]
        off_limits = (self._home, "/tmp", self._scratch, *self._tops, *self.workspace.private)
        kept: list[str] = []
        for path in sorted({*map(os.path.normpath, paths), *map(os.path.realpath, paths)}):
            real = os.path.realpath(path)
            is_covered = any(within(path, each) for each in (*covered, *kept))
            if not is_covered and not any(within(each, real) for each in off_limits):
                kept.append(path)
        return tuple(kept)

    def _hidden(self, surveys: list[Survey]) -> set[str]:
        base = self._base_policy
        found = {each for s in surveys for each in (*s.secrets, *s.specials, *s.closed)}
        for target in filter(os.path.isfile, self.workspace.aliased):
            is_in_sight = any(within(target, each) for each in (*platform.SYSTEM, *base.toolchains))
            if is_in_sight and not os.access(target, os.X_OK):  # a program is no secret
                found.add(target)
        found.discard(self.workspace.tree.top)  # an added folder's rules may list it
        if len(found) > MOST_HIDDEN:
            raise TooManySecrets
        # A mount would follow a link. Its target, if secret, is listed under its own name.
        return {each for each in (*base.hidden, *found) if not os.path.islink(each)}

    def _for_writing(self, policy: Policy, survey: Survey) -> Policy:
        if len(shared := links.shared_paths(self.workspace)) > MOST_HIDDEN:
            raise ToolError(_TOO_MANY_SHARED)
        self.shared = [self.workspace.name(each) for each in shared]
        protection = self.workspace.protection(survey)
        protected = tuple(sorted({*shared, *filter(os.path.exists, protection.targets)}))
        return replace(policy, writable=True, protected=protected, links=tuple(protection.links))

    def _policy(self, surveys: list[Survey], *, writable: bool) -> Policy:
        base, root = self._base_policy, self._tops[0]
        secrets = sorted({each for survey in surveys for each in survey.secrets})
        self.hidden = [self.workspace.name(each) for each in secrets]
        repositories = self._repositories(surveys)
        needed = {str(each.common_folder) for each in repositories}
        for venv in surveys[0].venvs:
            if venv not in self._interpreters:
                self._interpreters[venv] = list(toolchains.base_interpreter(venv))
            needed.update(self._interpreters[venv])
        needed = {each for each in needed if not within(each, root)}
        policy = replace(
            base,
            added=tuple(each for each in base.added if not within(each, root)),
            toolchains=self._outermost({*base.toolchains, *needed}) if needed else base.toolchains,
            hidden=tuple(sorted(self._hidden(surveys))),
            substitutes=tuple(filter(None, (self._index(each, secrets) for each in repositories))),
        )
        return (self._for_writing(policy, surveys[0]) if writable else policy).keeping_masks_whole()

    def _repositories(self, surveys: list[Survey]) -> list[Repository]:
        found = (
            tree.repository_at(path.rstrip("/").removesuffix(".git"))
            for tree, survey in zip(self.workspace.trees, surveys, strict=True)
            for path in survey.protected
            if path.endswith(("/.git", "/.git/"))
        )
        return list({each.top: each for each in found if each}.values())

    def _index(self, repository: Repository, secrets: list[str]) -> tuple[str, str] | None:
        """A tracked secret looks empty, so `git diff` would print it as deleted lines."""
        inside = (each for each in secrets if within(each, str(repository.top)))
        if not (tracked := list(filter(repository.tracks, inside))):
            return None
        index, stamp = repository.git_folder / "index", repository.index_stamp()
        copy = Path(self._scratch, digest(repr((index, stamp, tracked)).encode()))
        if not copy.exists():
            replace_file(copy, repository.index_assuming_unchanged(tracked))
            os.utime(copy, ns=(stamp[1], stamp[1]))  # git compares files' times with the index's
        return None if index.is_symlink() else (str(index), str(copy))
