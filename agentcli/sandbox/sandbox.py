"""Runs one command: on a draft in the sandbox, in the sandbox alone (macOS), or with neither."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
from collections.abc import AsyncIterator, Callable, Container, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property

from agentcli.sandbox import environment, process, seatbelt
from agentcli.sandbox.command import Command, Run
from agentcli.sandbox.drafts.late_secrets import LateSecrets
from agentcli.sandbox.drafts.layer_folder import LayerFolder
from agentcli.sandbox.drafts.room import Room
from agentcli.sandbox.drafts.stage import Setting, Stage
from agentcli.sandbox.drafts.supply import Drafts, Fate
from agentcli.sandbox.installs import PrivateInstalls
from agentcli.sandbox.network import Ask, Network, shortcut
from agentcli.sandbox.network.environment import without_proxy
from agentcli.sandbox.policy import View
from agentcli.sandbox.private_clones import PrivateClones
from agentcli.sandbox.probe import PROGRAM, find_outside, why_no_sandbox
from agentcli.sandbox.support import HAS_DRAFTS
from agentcli.sandbox.surroundings import Surroundings
from agentcli.sandbox.viewing import with_pinned_files
from agentcli.threads import in_thread, to_its_end
from agentcli.workspace import Workspace
from agentcli.workspace.files import stamp_at

MOST_ENTRIES_COPIED_FOR_A_LOOK = 5_000
_MOST_COPIES = 4


class Sandbox:
    def __init__(
        self,
        workspace: Workspace,
        *,
        network: bool = False,
        hosts: Callable[[], Sequence[str]] = list,
        secrets: Callable[[], Sequence[str]] = list,
        pass_env: Sequence[str] = (),
        main: Sandbox | None = None,
    ) -> None:
        """`hosts` and `secrets` give what commands may reach and read, which can change.

        Those with one `main` share its copies and its cores, but no ports or temporary files.
        """
        self.workspace, self.shares_network = workspace, network
        self.hosts, self.secrets = hosts, secrets
        self.surroundings = Surroundings(workspace, pass_env, network=network)
        self._program = find_outside(workspace.root, PROGRAM) or ""
        self.network = Network(hosts, bwrap=self._program if HAS_DRAFTS else None)
        self._main, self._layer_folder = main, LayerFolder()
        self._drafts: Drafts = main._drafts if main else Drafts(workspace)
        self._copies: asyncio.Semaphore = main._copies if main else asyncio.Semaphore(_MOST_COPIES)
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)
        self._needs_its_copy = False
        self._installs = PrivateInstalls()
        self._last_changes: Container[str] = ()
        if pass_env:
            workspace.masks.learn_variables(environment.without_credentials())

    @property
    def is_online(self) -> bool:
        return self.shares_network or bool(self.hosts())

    def close(self) -> None:
        self._layer_folder.close()
        if not self._main:
            self.workspace.committed.stop()
            self._drafts.close()
        self.network.close()
        self.surroundings.close()

    @cached_property
    def problem(self) -> str | None:
        """Why there is no sandbox, and the fix. None once a probe has shown that it holds."""
        return (
            self._main.problem if self._main else why_no_sandbox(self._program, self.surroundings)
        )

    def view(self) -> View:
        return self._with_the_layer(self.surroundings.view(self.secrets()))

    def _with_the_layer(self, view: View) -> View:
        return replace(view, layer_as_a_folder=self._layer_folder.for_top) if view.layer else view

    def describe_drafts(self) -> str:
        """For `agent doctor`. It copies nothing."""
        if not HAS_DRAFTS:
            return "none on macOS: commands change the real files, which are compared afterwards"
        why = self._drafts.method(self._setting((), {}, online=False)).why_a_copy
        return f"a private copy, since no overlay can be had ({why})" if why else "an overlay"

    async def _learn_from_git(self, command: Command) -> None:
        """Git's objects get no stand-ins, so the secrets in them have to be masked."""
        await in_thread(lambda: self.workspace.committed.catch_up(command.text))

    @asynccontextmanager
    async def _learning_what_git_adds(
        self, command: Command, stage: Stage | None, run: Run
    ) -> AsyncIterator[None]:
        """Once the body has landed what it may. A cancelled command's output is sent too."""
        try:
            yield
            await to_its_end(lambda: self._search_unlanded(command, stage, run, in_a_hurry=False))
        except BaseException:
            await to_its_end(lambda: self._search_unlanded(command, stage, run, in_a_hurry=True))
            raise

    def _search_unlanded(
        self, command: Command, stage: Stage | None, run: Run, *, in_a_hurry: bool
    ) -> None:
        workspace, changes = self.workspace, run.drafted.changes if run.drafted else {}
        if stage and not run.drafted and stage.may_have_changes():
            with suppress(OSError):  # nothing of it lands, so there is nothing else to report
                changes = stage.draft.changes(stage.setting.view)
        drafted = {path: new[0] for path, new in changes.items() if new}
        clones = PrivateClones(searched := workspace.committed.searched_clones)
        cloned = clones.new_objects(self.surroundings.scratch, workspace.root, command.text)
        for files in ({**drafted, **workspace.layer}, cloned):
            workspace.committed.search_unlanded(files, changes, in_a_hurry=in_a_hurry)
        if not in_a_hurry:
            searched.update(clones.stamps)

    async def unconfined(self, command: Command, stdin: int = subprocess.DEVNULL) -> int | None:
        await in_thread(self.workspace.survey)  # for the masks
        self.workspace.masks.learn_variables(environment.without_credentials())
        await self._learn_from_git(command)
        bash = find_outside(self.workspace.root, "bash") or shutil.which("/bin/bash")
        argv = [bash or "/bin/sh", "-c", command.text]
        code = await process.run(
            argv,
            command.capture,
            cwd=self.workspace.top,
            env=environment.unconfined(),
            timeout=command.timeout,
            stdin=stdin,
        )
        await self._learn_from_git(command)  # it may have fetched more
        return code

    async def without_a_draft(self, command: Command, *, writable: bool) -> Run:
        """macOS: in the sandbox, but on the real files."""
        online = self.is_online or command.ask_host is not None
        policy, view = await in_thread(lambda: self.surroundings.now(self.secrets(), online=online))
        run, env = Run(policy), self.surroundings.environment(policy, online=online, layers=False)
        await in_thread(lambda: seatbelt.prepare(policy))
        await self._learn_from_git(command)
        deadline = asyncio.timeout(command.timeout)
        ask = command.ask_host and _with_the_clock_stopped(command.ask_host, deadline)
        async with AsyncExitStack() as stack:
            env = await self._with_the_proxy(stack, seatbelt.environment(policy, env), ask, run)
            await stack.enter_async_context(self._learning_what_git_adds(command, None, run))
            ports = await self.network.open_ports()
            profile = await in_thread(
                lambda: seatbelt.arguments(policy, view, ports, writable=writable)
            )
            argv = [self._program, *profile, policy.reach.shell or "/bin/sh", "-c", command.text]
            with suppress(TimeoutError):
                async with deadline:
                    run.code = await process.run(
                        argv, command.capture, cwd=policy.root, env=env, timeout=None
                    )
        await self._learn_from_git(command)  # it may have fetched more
        return run

    @asynccontextmanager
    async def on_a_draft(self, command: Command, fate: Fate) -> AsyncIterator[Run]:
        """Runs the command. Its draft lasts while the body runs, which may land it."""
        if not self.shares_network:
            await self.network.start()
        has_own_network = not self.shares_network and not self.network.problem
        prefix = self.network.prefix if has_own_network else []
        online = self.is_online or command.ask_host is not None
        async with AsyncExitStack() as stack:
            if self._main and fate != "job":
                await stack.enter_async_context(self._main._cores)
            setting = await in_thread(lambda: self._setting(prefix, command.pinned, online=online))
            await self._learn_from_git(command)
            if await self._uses_copies(setting):
                if fate == "drop" and (run := await self._try_without_a_copy(command, setting)):
                    yield run
                    return
                if fate != "job":
                    await stack.enter_async_context(self._copies)
            run = Run(setting.policy)

            def take() -> Stage:
                stage, run.carried = self._drafts.take(setting, fate, command.progress)
                stack.push_async_callback(self._give_back, stage, fate, run)
                return stage

            stage = await to_its_end(take)
            if not self._main:
                self._drafts.start_one_ahead(setting)
            if fate != "job":
                await stack.enter_async_context(self._learning_what_git_adds(command, stage, run))
            room = Room(stage.disk)
            with nullcontext() if fate == "job" else room:
                await self._run(command, stage, run, online=online)
            if fate != "job" and run.code is not None and stage.may_have_changes():
                run.drafted = await to_its_end(stage.drafted)
                self._last_changes = changes = run.drafted.changes
                ran_out = await in_thread(lambda: room.ran_out(command.capture.text, changes))
                if ran_out and changes:
                    run.drafted, run.full_disk = None, stage.disk
            yield run
        if run.drafted:  # it may have fetched more
            await self._learn_from_git(command)

    def _setting(
        self, prefix: Sequence[str], pinned: Mapping[str, bytes], *, online: bool
    ) -> Setting:
        policy, view = self.surroundings.now(self.secrets(), online=online)
        view = self._with_the_layer(with_pinned_files(view, pinned) if pinned else view)
        covered = tuple(stamp_at(path) for path in policy.reach.hidden if path[-1] != "/")
        keeps_network = self.shares_network or bool(prefix)
        return Setting(policy, view, (*prefix, self._program), keeps_network, covered)

    async def _uses_copies(self, setting: Setting) -> bool:
        method = self._drafts.known_method or await to_its_end(lambda: self._drafts.method(setting))
        return bool(method.why_a_copy)

    async def _try_without_a_copy(self, command: Command, setting: Setting) -> Run | None:
        """A look at a large tree waits for no copy. If it fails, it is run again on one."""
        entries = sum(len(folder.names) for folder in setting.view.survey.folders.values())
        needs_a_copy = self._needs_its_copy or self.is_online or setting.view.layer
        if entries <= MOST_ENTRIES_COPIED_FOR_A_LOOK or needs_a_copy:
            return None
        run, online = Run(setting.policy), command.ask_host is not None
        async with AsyncExitStack() as stack:

            def take() -> Stage:
                stack.callback((stage := self._drafts.read_only(setting)).close)
                return stage

            await stack.enter_async_context(self._learning_what_git_adds(command, None, run))
            await self._run(command, await to_its_end(take), run, online=online)
        output = command.capture.text
        tried_to_write = "read-only file system" in output.lower()
        if not tried_to_write and not (run.code and output):
            return run
        self._needs_its_copy = tried_to_write
        command.capture.clear()
        return None

    async def _run(self, command: Command, stage: Stage, run: Run, *, online: bool) -> None:
        policy, deadline = stage.setting.policy, asyncio.timeout(command.timeout)
        async with AsyncExitStack() as stack:
            env = self.surroundings.environment(policy, online=online, layers=stage.has_layers)
            ask = command.ask_host and _with_the_clock_stopped(command.ask_host, deadline)
            env = await self._with_the_proxy(stack, env, ask, run)
            run.late_secrets = LateSecrets(
                stage,
                self.view,
                self.workspace,
                lambda path: path in self._last_changes,
                is_job=command.before_start is not None,
            )
            await stack.enter_async_context(run.late_secrets.looked_for())
            if command.before_start:
                await command.before_start(stage, run)
            with suppress(TimeoutError):
                async with deadline:
                    shell = policy.reach.shell or "/bin/sh"
                    run.code = await stage.launch.run(shell, command.text, env, command.capture)
        run.opened_secrets = stage.stand_ins.opened()
        run.tracked_secrets = set[bytes]().union(*stage.setting.view.assumed.values())
        run.private_installs = self._installs.news(policy, stage.layers)

    async def _with_the_proxy(
        self, stack: AsyncExitStack, env: dict[str, str], ask: Ask | None, run: Run
    ) -> dict[str, str]:
        if self.shares_network or self.network.problem:
            return env
        visit = await stack.enter_async_context(self.network.watch(ask))
        run.refused_hosts, added = visit.refused, visit.environment
        if visit.has_shortcut and run.policy.hosts_file:
            added = without_proxy(added, shortcut.TARGET.host)
        for name in ("MAVEN_OPTS", "GRADLE_OPTS"):
            added[name] = f"{env.get(name, '')} {added[name]}".lstrip()
        return env | added

    async def _give_back(self, stage: Stage, fate: Fate, run: Run) -> None:
        keep = () if stage.setting.view.layer else run.keep  # built from one draft, for no other
        if stage.may_have_changes():
            await to_its_end(lambda: self._drafts.give_back(stage, fate, keep))
        else:
            self._drafts.give_back(stage, fate)


def _with_the_clock_stopped(ask: Ask, deadline: asyncio.Timeout) -> Ask:
    """The time that the user takes to answer is not the command's."""

    async def asking(host: str) -> bool | None:
        now, due = asyncio.get_running_loop().time, deadline.when()
        if due is None or deadline.expired():
            return await ask(host)
        left = due - now()
        deadline.reschedule(None)
        answer = await ask(host)
        with suppress(RuntimeError):  # the command has ended meanwhile
            deadline.reschedule(now() + left)
        return answer

    return asking
