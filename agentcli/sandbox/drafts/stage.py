"""One sandbox with its draft, from its set-up to its removal."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agentcli.sandbox import bubblewrap, scratch
from agentcli.sandbox.bubblewrap import Mount
from agentcli.sandbox.drafts.copy import Copy
from agentcli.sandbox.drafts.draft import Draft
from agentcli.sandbox.drafts.overlay import Overlay
from agentcli.sandbox.drafts.renames import renames
from agentcli.sandbox.drafts.stand_ins import StandIns
from agentcli.sandbox.launch import Launch
from agentcli.sandbox.policy import Policy, View
from agentcli.storage import digest
from agentcli.threads import in_background, regardless
from agentcli.undo.drafted import Drafted
from agentcli.undo.git_at_start import GitAtStart


@dataclass(frozen=True)
class Setting:
    """All that a sandbox depends on. One started ahead is used only for an equal setting."""

    policy: Policy
    view: View
    launcher: tuple[str, ...]
    """Bubblewrap, after what puts it in the sandbox's own network."""
    keeps_network: bool
    """Whether it stays in the network that it is started in."""
    covered: tuple[object, ...]
    """The stamps of the files that a mount hides, since replacing one would uncover it."""


class Stage:
    def __init__(self, setting: Setting, draft: Draft, place: str, *, has_layers: bool) -> None:
        """`place` holds its files. Without layers, toolchains' caches are read-only or empty."""
        self.setting, self.draft, self._place = setting, draft, place
        self.has_layers, self.began_ns = has_layers, time.time_ns()
        self.stand_ins = StandIns(setting.view, tempfile.mkdtemp(dir=place))
        self.layers: dict[str, str] = {}
        """For each toolchain's folder, where the writes to it go."""
        self._device: int | None = None
        self._git = GitAtStart()
        try:
            mounts = [
                *self._caches(has_layers),
                *self._added_folders(has_layers),
                *draft.mounts(setting.view, self.stand_ins),
            ]
            arguments = bubblewrap.arguments(setting.policy, mounts)
            self.launch = self._start(arguments)
        except BaseException:
            self.stand_ins.close()
            scratch.remove(self.stand_ins.folder)
            raise

    def _start(self, arguments: list[str]) -> Launch:
        if self.setting.keeps_network:
            arguments = [*arguments, "--share-net"]
        if isinstance(self.draft, Overlay):
            return Launch(self.setting.launcher, arguments, renames().spawn)
        return Launch(self.setting.launcher, arguments, lambda start: start())

    def _caches(self, has_layers: bool) -> Iterator[Mount]:
        for number, layer in enumerate(self.setting.policy.reach.layered):
            if has_layers:
                upper = f"{self._place}/layer-{digest(os.fsencode(layer.path))[:16]}"
                os.makedirs(upper, exist_ok=True)
                self.layers[layer.path] = upper
                os.mkdir(work := f"{self.stand_ins.folder}/layer-work-{number}")
                yield "--overlay-src", layer.path, "--overlay", upper, work, layer.path
            elif layer.readable_without_overlay:
                yield "--ro-bind-try", layer.path, layer.path

    def _added_folders(self, has_layers: bool) -> Iterator[Mount]:
        # With nothing to lay over, the trial for layers passed without trying one.
        is_tried = has_layers and bool(self.layers or isinstance(self.draft, Overlay))
        for top in self.setting.view.read_only:
            if is_tried and self.stand_ins.lie_in(top):
                layer = self.stand_ins.as_layer(top)
                yield "--overlay-src", top, "--overlay-src", layer, "--ro-overlay", top[:-1]
            else:
                yield from self.stand_ins.read_only(top)

    def begin(self, setting: Setting) -> None:
        """Just before its command. An overlay shows the files as they are from now on."""
        self.launch.wait_until_ready()
        self.setting = setting
        if isinstance(self.draft, Overlay):
            self.began_ns = time.time_ns()
            self._device = os.stat(self.launch.inside(setting.policy.root)).st_dev
            renames().drafts.add(self._device)
        self._git.note(Path(setting.policy.root), self.began_ns)

    @property
    def disk(self) -> str:
        """A folder on the one that the command's writes go to."""
        return self.draft.place if isinstance(self.draft, Copy) else os.path.dirname(self._place)

    def may_have_changes(self) -> bool:
        return not (isinstance(self.draft, Overlay) and self.draft.is_untouched())

    def drafted(self) -> Drafted:
        view = self.setting.view
        stand_ins = {**view.shown, **self.stand_ins.late}
        shown = {path: each.data for path, each in stand_ins.items() if each.data is not None}
        changes = self.stand_ins.without_late_ones(self.draft.changes(view))
        return Drafted(
            changes, view.survey, self.began_ns, view.tops[1:], shown, view.assumed, self._git
        )

    def close(self) -> None:
        """The draft itself may serve again."""
        if self._device is not None:
            renames().drafts.discard(self._device)
        self._git.close()
        self.launch.close()
        self.stand_ins.close()
        with regardless():
            in_background(self._clear_away)

    def _clear_away(self) -> None:
        self.launch.wait_until_gone()
        scratch.remove(self.stand_ins.folder)
