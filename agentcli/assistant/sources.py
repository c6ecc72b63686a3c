"""Where instructions and skills may come from: the repository, or the user. Never a secret."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from agentcli.assistant import claude_settings
from agentcli.config.locations import config_folder
from agentcli.errors import Denied, ToolError, explain
from agentcli.storage import LARGEST_SETTINGS_FILE, read_regular, within
from agentcli.text import plain_text
from agentcli.workspace import Workspace
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.glance import glance

_DEEPEST = 5
_SEEMS_TO_GIVE_A_PASSWORD = (
    r"://[^\s/:]*+:[^\s/@$<\[]++@"
    r"""|PASS(?:WORD)?=["']?\w"""
    r"|(?<!\[)(?i:passw|secret|token|api.?key|_key|credential|log ?in)"
    r".{0,60}?(?=[\w!#%&*+@-]{8})[A-Za-z_!#%&*+@-]{0,40}+[0-9]"
)


class Source(NamedTuple):
    path: Path
    is_the_users: bool = False

    @property
    def real(self) -> Path:
        return Path(os.path.realpath(self.path))


class Sources:
    def __init__(
        self, workspace: Workspace, hidden: list[str], warn: Callable[[str], None]
    ) -> None:
        """`hidden` are the patterns of the deny rules."""
        self.workspace, self._hidden, self.warn = workspace, hidden, warn
        self.knows_the_secrets = False
        """Whether the masks have been learned since the turn began."""

    @cached_property
    def folders(self) -> list[Path]:
        """From the repository's top down to the root."""
        root = self.workspace.root
        top = repository_top_above(root) or root
        return [each for each in (*reversed(root.parents), root) if each.is_relative_to(top)]

    def name(self, path: Path) -> str:
        is_in_the_repository = path.is_relative_to(self.folders[0])
        name = os.path.relpath(path, self.workspace.root) if is_in_the_repository else path
        return self.workspace.name(name)

    def may_enter(self, folder: Path) -> bool:
        """Whether a link of the project's may lead there."""
        real = os.path.realpath(folder)
        if self.workspace.access.top_of(real) or within(real, str(self.folders[0])):
            return True
        self.warn(f"{self.name(folder)} is left out: it leads outside the repository.")
        return False

    def read(self, source: Source, *, importer: Source | None = None) -> str | None:
        """Its text with secrets masked. None, and a warning, if it cannot or may not be read."""
        try:
            if not self.knows_the_secrets:
                self.learn_the_secrets()
            if source.is_the_users:
                return self.workspace.mask(plain_text(self._of_the_user(source, importer)))
            return self._of_the_project(source, is_imported=importer is not None)
        except (OSError, ToolError) as error:
            imported = f", which {self.name(importer.path)} imports," if importer else ""
            self.warn(f"{self.name(source.path)}{imported} is left out: {explain(error)}")
            return None

    def learn_the_secrets(self) -> None:
        """No survey comes before the first request, since that of a large tree takes too long."""
        folders = (os.path.join(each, "") for each in self.folders)
        self.workspace.masks.learn_at_a_glance(glance(self.workspace.access, folders))
        self.knows_the_secrets = True

    def masked_for_sending(self, text: str) -> str:
        """By all that is known by now. Only a text that seems to need a survey waits for one."""
        if re.search(_SEEMS_TO_GIVE_A_PASSWORD, text):
            self.workspace.survey()
        return self.workspace.mask(text)

    def imported(self, path: Path, importer: Source) -> Source:
        """A file in the repository is the project's, whoever imports it."""
        top = self.folders[0]
        is_the_projects = within(os.path.realpath(path), str(top)) and top != Path.home().resolve()
        return Source(path, importer.is_the_users and not is_the_projects)

    def _of_the_project(self, source: Source, *, is_imported: bool) -> str:
        workspace, real = self.workspace, source.real
        if not workspace.access.top_of(str(real)):
            if not real.is_relative_to(self.folders[0]):
                raise Denied("it lies outside the repository.")
            workspace = self._repository
        if is_imported or real != source.path:
            workspace.access.survey()  # another link may make it a secret
        data = _unless_secret(workspace, source.path)
        return self.workspace.mask(workspace.mask(plain_text(data)))

    def _of_the_user(self, source: Source, importer: Source | None) -> bytes:
        real = source.real
        # The rest of our own folder is hidden, since it holds tokens.
        is_our_note = real.suffix == ".md" and real.is_relative_to(config_folder().resolve())
        if not importer or is_our_note:
            return read_regular(real, LARGEST_SETTINGS_FILE)
        theirs = (Path.home(), claude_settings.user_folder(), importer.real.parent)
        if not any(real.is_relative_to(each.resolve()) for each in theirs):
            raise Denied("it lies outside your home folder.")
        return _unless_secret(self._everywhere, source.path)

    @cached_property
    def _repository(self) -> Workspace:
        return Workspace(self.folders[0], hidden_patterns=self._hidden)

    @cached_property
    def _everywhere(self) -> Workspace:
        """It only judges single paths, and is never surveyed."""
        return Workspace(Path("/"), hidden_patterns=self._hidden)


def _unless_secret(workspace: Workspace, path: Path) -> bytes:
    try:
        place = workspace.locate(str(path))
    except Denied:
        raise Denied("it is a secret, or a deny rule names it.") from None
    return place.read(LARGEST_SETTINGS_FILE)


def repository_top_above(folder: Path) -> Path | None:
    """Not the home folder, which people keep under git for its settings."""
    repository = Repository.around(folder)
    is_above = repository and repository.top not in (folder, Path.home().resolve())
    return repository.top if repository and is_above else None


def markdown_under(
    top: Path, may_enter: Callable[[Path], bool] | None = None, *, only: str | None = None
) -> Iterator[Path]:
    """Links are followed. With `only`, the files of that name, and nothing beside or below one."""
    waiting, met = [top] if os.path.isdir(top) else [], set()
    for folder in waiting:
        real = os.path.realpath(folder)
        if real in met or (may_enter and not may_enter(folder)):
            continue
        met.add(real)
        spellings = (folder / only, folder / only.lower()) if only else ()
        if found := next(filter(os.path.lexists, spellings), None):
            yield found
        elif os.access(folder, os.R_OK | os.X_OK):
            for path in sorted(folder.iterdir()):
                if path.name.startswith(".") or path.name == "node_modules":
                    continue
                if os.path.isdir(path):
                    waiting += [path] if len(path.relative_to(top).parts) <= _DEEPEST else []
                elif not only and path.suffix.lower() == ".md":
                    yield path
