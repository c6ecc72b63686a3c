"""Decides which entries of a tree are secret: by name, by content, by rule, or through a link."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import partial

from agentcli.storage import resolved
from agentcli.workspace import ignore, secrecy
from agentcli.workspace.folders import DEPENDENCIES, Folder
from agentcli.workspace.ignore import Chain, Rules


@dataclass
class Hiding:
    top: str
    unhidden: Rules | None
    """A trusted `.agentignore`, whose `!` lines can lift a default."""
    private: tuple[str, ...]
    aliased: set[str]
    """What the hidden links that have been met lead to, in this tree or another."""

    def hides(self, folder: str, name: str, rules: Chain, *, look_inside: bool = True) -> bool:
        path = folder + name
        if path in self.private or (rules and ignore.lists(rules, path)):
            return True
        by_default = (
            secrecy.is_secret_name(folder, name)
            or path in self.aliased
            or (look_inside and name[-1] != "/" and secrecy.holds_private_key(folder, name))
        )
        lifts = self.unhidden
        return by_default and not (lifts and lifts.verdict(path[len(self.top) :]) is False)

    def _is_ours(self, folder: Folder) -> bool:
        return not any(f"/{each}" in folder.path[len(self.top) - 1 :] for each in DEPENDENCIES)

    def follow_links(self, folder: Folder, rules: Chain) -> None:
        for name in folder.links if folder.links and self._is_ours(folder) else ():
            slash = "/" * os.path.isdir(folder.path + name)
            if self.hides(folder.path, name + slash, rules, look_inside=False):
                target = resolved(folder.path + name)
                if target and not folder.path.startswith(target + slash):
                    self.aliased.add(target + slash)

    def names_in(self, folder: Folder, rules: Chain) -> frozenset[str]:
        self.follow_links(folder, rules)
        # Writing a key into a file that exists does not change its folder's stamp.
        keys = [secrecy.holds_private_key(folder.path, name) for name in folder.pem_files]
        if folder.secrets[0] != (basis := (rules, len(self.aliased), keys)):
            hides = partial(self.hides, folder.path, rules=rules, look_inside=self._is_ours(folder))
            folder.secrets = basis, frozenset(filter(hides, folder.names))
        return folder.secrets[1]
