"""What a protected name covers once its links, and the links inside it, have been followed."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from agentcli.storage import resolved, within

PROTECTED = frozenset({".git", ".agent", ".agentignore", ".mcp.json"})
GITS_BULK = frozenset({"objects/", "refs/", "logs/", "lfs/", "annex/", "rr-cache/"})
"""Too large to walk, and free of hooks, settings and sockets."""


def links_on(path: str, found: dict[str, str]) -> None:
    """Adds each link that the path passes through, with its text."""
    here: str | None = "/"
    for name in path.split("/"):
        if not here:
            return
        if (step := os.path.join(here, name)) not in found and os.path.islink(step):
            found[step] = os.readlink(step)
            links_on(os.path.join(here, found[step]), found)
        here = resolved(step)


@dataclass
class Protection:
    top: str
    targets: set[str] = field(default_factory=set)
    """Real paths in the root. One may not exist yet."""
    links: dict[str, str] = field(default_factory=dict)

    def add(self, paths: Iterable[str]) -> "Protection":
        waiting = list(paths)
        while waiting:
            if os.path.islink(path := waiting.pop().rstrip("/")):
                links_on(path, self.links)
            real = resolved(path)
            if real and real not in self.targets and within(real, self.top):
                self.targets.add(real)
                for folder, folders, files in os.walk(real):
                    waiting += filter(os.path.islink, (f"{folder}/{n}" for n in folders + files))
                    if "/.git/" in f"{folder}/":
                        folders[:] = [name for name in folders if f"{name}/" not in GITS_BULK]
        return self

    def covers(self, path: str) -> bool:
        is_named = not PROTECTED.isdisjoint(path.removeprefix(self.top).lower().split("/"))
        is_led_to = any(within(path, each) for each in self.targets)
        return is_led_to or (is_named and path.startswith(self.top))
