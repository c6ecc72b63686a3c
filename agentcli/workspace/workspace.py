"""The root and the added folders, and the way from a path that was asked for to a file in them."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from agentcli.errors import Denied, ToolError
from agentcli.storage import existing_folder, resolved, within
from agentcli.text import LARGEST_EDITABLE, nearest, scrub
from agentcli.workspace import ignore
from agentcli.workspace.access import Access, Judge
from agentcli.workspace.committed import CommittedSecrets
from agentcli.workspace.files import Cursor
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.layer import Layer, cursor_for, on_disk, resolve
from agentcli.workspace.layer_secrets import LayerSecrets
from agentcli.workspace.listing import Tree
from agentcli.workspace.masks import GitPaths, Masks
from agentcli.workspace.open_settings import OpenSettings
from agentcli.workspace.rules import Rules
from agentcli.workspace.secrets.lfs_store import is_in_lfs_store, mask_hits_in_lfs_store
from agentcli.workspace.secrets.masking import Mask
from agentcli.workspace.survey import way_to

_AS_IN_A_SHELL = {"$HOME": "~", "$PWD": ".", "$TMPDIR": "/tmp"}


@dataclass(frozen=True)
class Place:
    """A path that is not hidden."""

    path: Path
    """Absolute, with every link resolved."""
    name: str
    tree: Tree

    @property
    def source(self) -> str:
        """Where it lies on disk, which a lasting draft can change. Empty if it has gone."""
        return on_disk(self.tree.layer(), str(self.path)) or ""

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.source)

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.source)

    def open(self) -> BinaryIO:
        with cursor_for(self.tree.layer()) as cursor:
            return cursor.open(str(self.path))

    def read(self, limit: int = LARGEST_EDITABLE) -> bytes:
        with cursor_for(self.tree.layer()) as cursor:
            return cursor.read(str(self.path), limit)


class Workspace:
    def __init__(
        self,
        root: Path,
        added: Sequence[Path] = (),
        *,
        trusted: bool = False,
        hidden_patterns: Sequence[str] = (),
        read_only_patterns: Sequence[str] = (),
        never_edited_patterns: Sequence[str] = (),
    ) -> None:
        """The patterns are in gitignore syntax, over absolute paths. Nothing lifts them."""
        self.root = existing_folder(root)
        self.top = os.path.join(self.root, "")
        """The root's path, with a slash at its end."""
        hiding = ignore.load_hiding(self.top + ".agentignore") if trusted else None
        unhidden = hiding.everywhere if hiding else None
        self.access = Access(Rules(self.top, unhidden, hidden_patterns, read_only_patterns))
        self.tree = Tree(self.top, self.access)
        self._never_edited = (
            ignore.AbsolutePatterns(never_edited_patterns) if never_edited_patterns else None
        )
        """What the file tools refuse to change even with `full` access."""
        self.added: list[Path] = []
        self.added_as: dict[str, str] = {}
        """The real path of each added folder, by the path that it was given as."""
        self.has_masked = False
        """Whether the model has been shown a mask, which it might then write into a file."""
        self._added_trees: dict[str, Tree] = {}
        self.masks = Masks()
        self.committed = CommittedSecrets(self.access, self.masks)
        self._open_settings = OpenSettings(self.access)
        self.layer_secrets = LayerSecrets(self.access, self.masks)
        for folder in added:
            self.add_folder(folder)

    def add_folder(self, folder: Path) -> None:
        top = os.path.join(existing_folder(folder), "")
        if Path(top) not in self.added:
            self.added.append(Path(top))
        self.added_as = self.added_as | {os.path.abspath(folder): str(Path(top))}
        if not within(top, self.top) and top not in self._added_trees:
            self.access.tops.append(top)
            self._added_trees[top] = Tree(top, self.access)

    def under(self, layer: Callable[[], Layer]) -> Workspace:
        """The same folders and verdicts, with a lasting draft's changes laid over the root."""
        layered = copy(self)
        layered.tree = copy(self.tree)
        layered.tree.layer = layer
        layered.layer_secrets = LayerSecrets(self.access, self.masks)
        return layered

    @property
    def layer(self) -> Layer:
        return self.tree.layer()

    def cursor(self) -> Cursor:
        return cursor_for(self.layer)

    def top_out_of_reach(self) -> Path | None:
        """That of the repository, if the root lies below it and no added folder holds it."""
        repository = Repository.around(self.root)
        is_out = repository and not self.access.top_of(str(repository.top))
        return repository.top if repository and is_out else None

    def name(self, path: str | Path) -> str:
        is_root = str(path) == str(self.root)
        return "." if is_root else scrub(str(path).removeprefix(self.top))

    def locate(self, given: str) -> Place:
        """Both the links on the way and the path that they lead to have to pass."""
        if "\0" in given:
            raise ToolError("A path cannot hold a NUL character.")
        joined = self._absolute(given)
        if not (real := resolve(self.layer, joined) if self.layer else resolved(joined)):
            raise ToolError(f"{given} leads into a loop of links.")
        if not (top := self.access.top_of(real)):
            raise Denied(
                f"{given} leads outside the working root, so it is out of reach. "
                "The user can make another folder readable with --add-dir."
            )
        if self._is_hidden(joined, real):
            raise Denied(f"{given} is a secret, kept from you. Ask the user what you need.")
        return Place(Path(real), self.name(real), self._added_trees.get(top, self.tree))

    def _is_hidden(self, given: str, real: str) -> bool:
        judge, is_folder = Judge(self.access), os.path.isdir(on_disk(self.layer, real) or "")
        if judge.verdict(os.path.join(real, "") if is_folder else real) == "hidden":
            return True
        links = filter(os.path.islink, way_to(given)) if given.rstrip("/") != real else ()
        return any(self.access.top_of(link) and judge.bars_link(link) for link in links)

    def _absolute(self, given: str) -> str:
        """`~` and `$HOME` are as in a shell, unless the root has an entry of that name."""
        first, slash, rest = given.partition("/")
        if first.startswith(("~", "$", "file:")) and not os.path.lexists(self.top + first):
            if given.startswith("file:///"):
                return unquote(given.removeprefix("file://"))
            variable = first.replace("{", "").replace("}", "")
            given = os.path.expanduser(_AS_IN_A_SHELL.get(variable, first) + slash + rest)
        return os.path.join(self.top, given)

    def existing(self, given: str) -> Place:
        self.survey()
        place = self.locate(given)
        if is_in_lfs_store(str(place.path)):
            raise Denied(f"{given} is git-lfs's copy of a file that may be secret. Read that file.")
        if "\ufffd" in given and not place.exists:  # a name that is not UTF-8
            listed = place.tree.listing(place.tree.top).files
            if len(found := [each for each in listed if self.name(each) == place.name]) == 1:
                place = self.locate(found[0])
        if not place.exists:
            raise ToolError(f"{given} does not exist.{self._suggestion(place)}")
        return place

    def writable(self, place: Place) -> Place:
        if place.tree is not self.tree:
            raise Denied(f"{place.name} is outside the working root, so it can only be read.")
        if self._never_edited and self._never_edited.covers(str(place.path)):
            raise Denied(f"A deny rule of the user's forbids changing {place.name}.")
        return place

    def is_protected(self, given: str) -> bool:
        """Whether changing this needs `full` access, as of the newest survey."""
        judge, path = Judge(self.access), self._absolute(given)
        forms = {os.path.abspath(path), os.path.realpath(path)}
        return any(judge.is_protected(each) for each in forms if each.startswith(self.top))

    def mask(self, text: str, command: str = "") -> str:
        """The text without the secrets that are known from the newest survey or by their form.

        `command` is the one that printed it, if any.
        """
        paths = GitPaths(self.access, command)
        masked = mask_hits_in_lfs_store(self.current_mask().apply(text, paths.is_listed))
        if "git" in command:
            from agentcli.workspace.secrets.git_output import mask_git_output

            masked = mask_git_output(masked, command, paths, self._open_settings.has)
        self.has_masked |= masked != text
        return masked

    def current_mask(self) -> Mask:
        return self.masks.as_of(self.access.latest)

    def survey(self) -> None:
        """Looks at what has changed, and learns the secrets in it. It may block for long."""
        self.masks.as_of(survey := self.access.survey())
        self.layer_secrets.among(self.layer, survey)
        self.committed.recall()
        self.committed.search_unlanded(self.layer)

    def _suggestion(self, place: Place) -> str:
        listed = place.tree.listing(place.tree.top, most=20_000).files
        namesakes = [self.name(each) for each in listed if each.endswith(f"/{place.path.name}")]
        if namesakes:
            return f" Did you mean {' or '.join(namesakes[:3])}?"
        if len(listed) >= 2000:
            listed = [each for each in listed if each.startswith(f"{place.path.parent}/")]
        near = [self.name(each) for each in listed[:2000]]
        return nearest(place.name, near) or " Look for it with list_files."
