"""The gate to the user's files. Confinement, secrecy and staleness are decided here, once."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from agentcli.errors import Denied, ToolError, UsageError
from agentcli.storage import (
    config_folder,
    open_regular,
    read_regular,
    resolved,
    state_folder,
    within,
)
from agentcli.text import LARGEST_EDITABLE, nearest, scrub
from agentcli.workspace import ignore
from agentcli.workspace.protection import PROTECTED, Protection, links_on
from agentcli.workspace.tree import Survey, Tree

if TYPE_CHECKING:
    from agentcli.workspace.journal import Journal

PENDING = "command.json"
"""A file that exists while a command may be changing the root, and so after a crash in one."""


@dataclass(frozen=True)
class Place:
    """A path that has passed the gate."""

    path: Path
    """Absolute, with every link resolved."""
    name: str
    tree: Tree

    def open(self) -> BinaryIO:
        return open_regular(self.path)

    def read(self, limit: int = LARGEST_EDITABLE) -> bytes:
        return read_regular(self.path, limit)


class Workspace:
    def __init__(self, root: Path, added: Sequence[Path] = (), *, trusted: bool = False) -> None:
        self.root = existing_folder(root)
        self.added = [existing_folder(each) for each in added]
        unhidden = ignore.load_hiding(str(self.root / ".agentignore")) if trusted else None
        # These matter when the root is the home folder, or above it.
        self.private = tuple(f"{each.resolve()}/" for each in (state_folder(), config_folder()))
        self.aliased: set[str] = set()
        self.tree = Tree(self.root, unhidden, self.private, self.aliased)
        others = (Tree(each, None, self.private, self.aliased) for each in self.added)
        self.trees = [self.tree, *others]

    @cached_property
    def journal(self) -> Journal:
        from agentcli.workspace.journal import Journal

        return Journal(self)

    @property
    def may_have_changed(self) -> bool:
        return "journal" in vars(self)

    def name(self, path: str | Path) -> str:
        is_root = str(path) == str(self.root)
        return "." if is_root else scrub(str(path).removeprefix(self.tree.top))

    def locate(self, given: str) -> Place:
        """Both the path as given and the path that it leads to have to pass."""
        if "\0" in given:
            raise ToolError("A path cannot hold a NUL character.")
        if not (real := resolved(joined := os.path.join(self.root, given))):
            raise ToolError(f"{given} leads into a loop of links.")
        if not (tree := self._tree_of(real)):
            raise Denied(
                f"{given} leads outside the working root, so it is out of reach. "
                "The user can make another folder readable with --add-dir."
            )
        slash = "/" if os.path.isdir(real) else ""
        for path in {os.path.normpath(joined), real}:
            if (its_tree := self._tree_of(path)) and its_tree.is_secret(path + slash):
                raise Denied(f"{given} is a secret, kept from you. Ask the user what you need.")
        return Place(Path(real), self.name(real), tree)

    def _tree_of(self, path: str) -> Tree | None:
        return next((each for each in self.trees if within(path, each.top)), None)

    def _follow_hidden_links(self) -> None:
        for tree in self.trees:
            tree.follow_hidden_links()

    def surveys(self) -> list[Survey]:
        self._follow_hidden_links()
        aliases, surveys = len(self.aliased), [tree.survey() for tree in self.trees]
        return surveys if aliases == len(self.aliased) else self.surveys()

    def existing(self, given: str) -> Place:
        self._follow_hidden_links()
        place = self.locate(given)
        if "\ufffd" in given and not os.path.exists(place.path):  # a name that is not UTF-8
            files = place.tree.listing(place.tree.top).files
            if len(found := [each for each in files if self.name(each) == place.name]) == 1:
                place = self.locate(found[0])
        if not os.path.exists(place.path):
            raise ToolError(f"{given} does not exist.{self._suggestion(place)}")
        return place

    def writable(self, place: Place) -> Place:
        if place.tree is not self.tree:
            raise Denied(f"{place.name} is outside the working root, so it can only be read.")
        return place

    def protection(self, survey: Survey | None = None) -> Protection:
        """Given a survey, its links include those by which something is secret."""
        self._follow_hidden_links()
        at_the_top = (self.tree.top + name for name in PROTECTED)
        paths = filter(os.path.lexists, self.tree.protected.union(at_the_top))
        found = Protection(self.tree.top).add(paths)
        for link in survey.links if survey else ():
            links_on(link, found.links)
        found.links = {at: text for at, text in found.links.items() if at.startswith(self.tree.top)}
        return found

    def is_protected(self, given: str) -> bool:
        """Whether changing this needs `full` access."""
        path = self.root / given
        return any(map(self.protection().covers, (os.path.abspath(path), os.path.realpath(path))))

    def _suggestion(self, place: Place) -> str:
        files = place.tree.listing(place.tree.top, most=20_000).files
        namesakes = [self.name(each) for each in files if each.endswith(f"/{place.path.name}")]
        if namesakes:
            return f" Did you mean {' or '.join(namesakes[:3])}?"
        folder = f"{place.path.parent}/"
        near = [self.name(each) for each in files if len(files) < 2000 or each.startswith(folder)]
        return nearest(place.name, near[:2000]) or " Look for it with list_files."


def existing_folder(path: Path) -> Path:
    real = Path(os.path.realpath(path.expanduser()))
    if not real.is_dir():
        raise UsageError(f"{path} is not a folder.")
    return real
