"""Skills, which the model reads when they fit, and commands, which only the user calls."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from agentcli.assistant import claude_settings, front_matter
from agentcli.assistant.imports import Gathering
from agentcli.assistant.sources import Source, Sources, markdown_under
from agentcli.config.locations import config_folder
from agentcli.session.output import Output

_FILE = "SKILL.md"
_LONGEST_DESCRIPTION = 1024
_PLACEHOLDER = r"\$ARGUMENTS(?:\[\d+\])?|\$\{\w+\}|\$\d+|\$[A-Za-z_]\w*"
_COUNTS_FROM_ZERO = r"\$0(?![.,]?\d)|\$ARGUMENTS\["
_SHELL_LINE = r"(?m)(?<!\S)!`[^`\n]+`|^```!"
_NOT_RUN = "Its commands marked with ! have not been run. Run those whose output you need."


class SkillFile(NamedTuple):
    source: Source
    default_name: str
    is_claudes: bool = False
    """It lies in a `.claude` folder, where `$1` and `@path` have a meaning."""
    is_command: bool = False


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: str
    file: SkillFile = field(repr=False)
    document: front_matter.Document = field(repr=False)
    sources: Sources = field(repr=False)

    @property
    def argument_hint(self) -> str:
        return self.document.text("argument-hint")

    def attachment(self, arguments: str) -> Output:
        self.sources.learn_the_secrets()  # it may have been read many turns ago
        body = self.sources.masked_for_sending(self.document.body)
        mentioned = Gathering(self.sources)
        if self.file.is_claudes:
            values = self._placeholders(arguments)
            body = re.sub(_PLACEHOLDER, lambda found: values.get(found[0], found[0]), body)
            mentioned.add_imports(self.file.source, body, self.sources.workspace.root, 1)
        else:
            body = body.replace("$ARGUMENTS", arguments)
        parts = [f'The user invokes this skill:\n<skill path="{self.path}">\n{body}\n</skill>']
        if re.search(_SHELL_LINE, body):
            parts.append(_NOT_RUN)
        for source, text in mentioned.texts.items():
            parts.append(f'<input from="{self.sources.name(source.path)}">\n{text}\n</input>')
        return Output("\n".join(parts))

    def _placeholders(self, arguments: str) -> dict[str, str]:
        try:
            words = shlex.split(arguments.replace("\\", "\\\\"))
        except ValueError:  # an apostrophe, most likely
            words = arguments.split()
        names = " ".join(self.document.items("arguments")).split()
        # Claude Code once counted from `$1` and now counts from `$0`. Files of both kinds abound.
        first = 0 if re.search(_COUNTS_FROM_ZERO, self.document.body) else 1
        return {
            "$ARGUMENTS": arguments,
            "${CLAUDE_SKILL_DIR}": str(self.file.source.real.parent),
            "${CLAUDE_PROJECT_DIR}": str(self.sources.workspace.root),
            **{f"$ARGUMENTS[{at}]": word for at, word in enumerate(words)},
            **{f"${at}": word for at, word in enumerate(words, first)},
            **{f"${name}": word for name, word in zip(names, words, strict=False)},
        }


class Skills:
    """Iterating gives those that the user can call. No file is read before the first use."""

    def __init__(self, sources: Sources, of_the_user: list[SkillFile]) -> None:
        self._sources, self._of_the_user = sources, of_the_user

    def __iter__(self) -> Iterator[Skill]:
        skills = [each for each in self._all if each.document.flag("user-invocable", default=True)]
        yield from skills
        yield from _under_short_names(skills)

    def for_the_model(self) -> list[Skill]:
        """Those that it may choose, and is able to read."""
        if self._all:
            self._sources.learn_the_secrets()  # they may have been read many turns ago
        return [
            replace(each, description=self._sources.masked_for_sending(each.description))
            for each in self._all
            if not each.file.is_command
            and not each.document.flag("disable-model-invocation", default=False)
            and self._sources.workspace.access.top_of(str(each.file.source.real))
        ]

    @cached_property
    def _all(self) -> list[Skill]:
        """Of two with one name, the later wins."""
        skills = filter(None, map(self._load, [*self._of_the_project(), *self._of_the_user]))
        return list({each.name: each for each in skills}.values())

    def _of_the_project(self) -> Iterator[SkillFile]:
        for folder in self._sources.folders:
            yield from _files_in(folder / ".claude", [folder / ".agents/skills"], self._sources)

    def _load(self, file: SkillFile) -> Skill | None:
        if (text := self._sources.read(file.source)) is None:
            return None
        document = front_matter.parse(text)
        name = file.default_name if file.is_command else document.word("name") or file.default_name
        about = document.text("description") or document.body.partition("\n")[0].lstrip("# ")
        about = f"{about} {document.text('when_to_use')}".strip()[:_LONGEST_DESCRIPTION]
        path = self._sources.name(file.source.real)
        return Skill("-".join(name.split()), about, path, file, document, self._sources)


def _under_short_names(skills: list[Skill]) -> Iterator[Skill]:
    """`/git:sync` is also `/sync`, and a skill goes by its folder's name, if that is free."""
    theirs = [each for each in skills if each.file.is_claudes]
    shorts = ["-".join(each.file.default_name.rpartition(":")[2].split()) for each in theirs]
    uses = Counter([*shorts, *(each.name for each in skills)])
    for skill, short in zip(theirs, shorts, strict=True):
        if uses[short] == 1:
            yield replace(skill, name=short, description=f"The same as /{skill.name}")


def of_the_user() -> list[SkillFile]:
    ours = [Path.home() / ".agents/skills", config_folder() / "skills"]
    return list(_files_in(claude_settings.user_folder(), ours, None))


def _files_in(claudes: Path, ours: list[Path], project: Sources | None) -> Iterator[SkillFile]:
    may_enter, is_the_users = project.may_enter if project else None, project is None
    for path in markdown_under(claudes / "commands", may_enter):
        name = ":".join(path.relative_to(claudes / "commands").with_suffix("").parts)
        yield SkillFile(Source(path, is_the_users), name, is_claudes=True, is_command=True)
    for home in (claudes / "skills", *ours):
        for path in markdown_under(home, may_enter, only=_FILE):
            yield SkillFile(Source(path, is_the_users), path.parent.name, home not in ours)


def folders_to_read(files: list[SkillFile]) -> list[Path]:
    """The user's own skills are made readable, since a skill may bring scripts and notes."""
    folders = set()
    for source in (each.source for each in files if not each.is_command):
        folder = source.path.parent
        # One folder for all that lie side by side: each costs a mount, and words in the prompt.
        has_neighbours = source.path.parents[1].name == "skills"
        is_linked = source.path.parent.is_symlink()
        folders.add(folder.parent if has_neighbours and not is_linked else folder)
        if source.path.is_symlink() and source.real.name == _FILE and source.real.is_file():
            folders.add(source.real.parent)
    return sorted(folders)
