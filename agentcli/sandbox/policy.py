"""What one command may touch. Each platform's sandbox is a pure function of this value."""

from __future__ import annotations

from dataclasses import dataclass, replace

from agentcli.errors import ToolError
from agentcli.storage import within


class TooManySecrets(ToolError):
    def __init__(self) -> None:
        super().__init__(
            "There are too many secret files to hide from a command one by one. "
            "The user can list whole folders in .agentignore instead."
        )


@dataclass(frozen=True)
class Policy:
    """Paths are absolute. In `hidden`, a folder's path ends in a slash."""

    root: str
    writable: bool
    network: bool
    added: tuple[str, ...]
    """Folders that the user made readable."""
    toolchains: tuple[str, ...]
    hidden: tuple[str, ...]
    protected: tuple[str, ...]
    substitutes: tuple[tuple[str, str], ...]
    """Each pair is a path, and the file that a command finds there instead."""
    home: str
    """The real home folder."""
    scratch: str
    """Holds the private `home` and `tmp`, and an `empty` file."""
    links: tuple[str, ...] = ()
    """Secret and protected ones. No mount can hold a link, but one can hold its folder."""

    def keeping_masks_whole(self) -> Policy:
        """Without all that lies in a hidden folder: any mount there would uncover a part of it."""
        masks = tuple(p for p in self.hidden if p.endswith("/") and not within(self.root, p))

        def outside(paths: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(each for each in paths if not f"{each}/".startswith(masks))

        return replace(
            self,
            added=outside(self.added),
            hidden=tuple(each for each in self.hidden if not each.rstrip("/").startswith(masks)),
            protected=outside(self.protected),
            substitutes=tuple(each for each in self.substitutes if not each[0].startswith(masks)),
            links=outside(self.links),
        )
