"""Finds the instructions: the user's, the project's, those of subfolders, and rules for paths."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from agentcli.assistant import claude_settings, front_matter
from agentcli.assistant.globs import without_braces
from agentcli.assistant.imports import Gathering, imports_in
from agentcli.assistant.sources import Source, Sources, markdown_under
from agentcli.config.locations import config_folder
from agentcli.session.history import History
from agentcli.storage import folders_on
from agentcli.workspace import Workspace
from agentcli.workspace.ignore import Patterns

_FOLDER = "the instructions (AGENTS.md) for "
_RULE = "the rule "
_USER = "every project"


class _Rule(NamedTuple):
    """Instructions that wait until the work reaches a path that matches."""

    source: Source
    body: str
    base: Path
    paths: Patterns

    def covers(self, path: str) -> bool:
        top = os.path.join(self.base, "")
        entries = [*(each + "/" for each in folders_on(path, top)), path]
        return path.startswith(top) and any(self.paths.verdict(e[len(top) :]) for e in entries)


@dataclass
class _Found:
    """All that one folder, or the user, has to say."""

    always: Gathering
    rules: list[_Rule] = field(default_factory=list)


class Instructions:
    def __init__(self, sources: Sources, *, of_the_user: bool) -> None:
        self._sources, self._of_the_user = sources, of_the_user
        self._found: dict[str, _Found] = {}

    def facts(self, history: History, *, opening: bool) -> dict[str, str]:
        """The files are read again at the opening of each turn."""
        workspace = self._sources.workspace
        paths = list(_reached(workspace, history))
        folders = [*self._from_the_start(), *_folders_on_the_way(workspace, paths)]
        to_renew = []
        if opening:
            self._found, self._sources.knows_the_secrets = {}, False
            to_renew = [key for key in history.facts if key.startswith((_FOLDER, _RULE))]
            folders += filter(None, map(_folder_of, to_renew))
        # Whatever is not found again below has gone.
        facts = {key: f"Disregard {key}: that has been removed." for key in to_renew}
        for folder in dict.fromkeys(folders):
            found = self._in(folder)
            is_due = opening or _FOLDER + folder not in history.facts
            if is_due and (text := self._tagged(found.always)):
                facts[_FOLDER + folder] = text
            for rule in found.rules:
                subject = _RULE + self._sources.name(rule.source.path)
                is_new = subject not in history.facts and any(map(rule.covers, paths))
                if is_new or subject in to_renew:
                    gathering = Gathering(self._sources)
                    gathering.add(rule.source, rule.body)
                    facts[subject] = self._tagged(gathering)
        return facts

    def names(self) -> Iterator[str]:
        """Of the files that a conversation starts with, and of the rules that wait."""
        for found in map(self._in, self._from_the_start()):
            yield from (self._sources.name(each.path) for each in found.always.texts)
            yield from (f"{self._sources.name(r.source.path)} (for its paths)" for r in found.rules)

    def _from_the_start(self) -> list[str]:
        above = ["../" * level for level in range(len(self._sources.folders) - 1, 0, -1)]
        return [*([_USER] if self._of_the_user else []), *above, "./"]

    def _in(self, folder: str) -> _Found:
        if folder not in self._found:
            found, root = _Found(Gathering(self._sources)), self._sources.workspace.root
            if folder != _USER:
                self._add_the_projects(found, Path(os.path.normpath(root / folder)))
            elif self._of_the_user:
                self._add_the_users(found)
            self._found[folder] = found
        return self._found[folder]

    def _add_the_users(self, found: _Found) -> None:
        ours, theirs = config_folder(), claude_settings.user_folder()
        choices = [ours / "AGENTS.md", ours / "CLAUDE.md", theirs / "CLAUDE.md"]
        for path in list(filter(os.path.lexists, choices))[:1]:
            self._add_file(found, Source(path, is_the_users=True))
        rules = (Source(path, is_the_users=True) for path in markdown_under(theirs / "rules"))
        self._add_rules(found, rules, self._sources.workspace.root)

    def _add_the_projects(self, found: _Found, folder: Path) -> None:
        paths = [folder / name for name in ("AGENTS.md", ".claude/CLAUDE.md", "CLAUDE.local.md")]
        if not is_overshadowed(self._sources, folder):
            paths.insert(1, folder / "CLAUDE.md")
        for path in filter(os.path.lexists, paths):
            self._add_file(found, Source(path))
        rules = markdown_under(folder / ".claude/rules", self._sources.may_enter)
        self._add_rules(found, map(Source, rules), folder)

    def _add_file(self, found: _Found, source: Source) -> None:
        if text := self._sources.read(source):
            found.always.add(source, text)

    def _add_rules(self, found: _Found, files: Iterable[Source], base: Path) -> None:
        for source in files:
            document = front_matter.parse(self._sources.read(source) or "")
            globs = [form for each in document.items("paths") for form in without_braces(each)]
            if document.body and globs:
                paths = Patterns(each[1:] if each.startswith("./") else each for each in globs)
                found.rules.append(_Rule(source, document.body, base, paths))
            elif document.body:
                found.always.add(source, document.body)

    def _tagged(self, gathering: Gathering) -> str:
        parts: list[str] = []
        for source, text in gathering.texts.items():
            name = self._sources.name(source.path)
            if source.is_the_users:
                name = f"the user, in {source.path.name}" if parts else "the user"
            if text := self._sources.masked_for_sending(text):
                parts.append(f'<instructions from="{name}">\n{text}\n</instructions>')
        return "\n".join(parts)


def is_overshadowed(sources: Sources, folder: Path) -> bool:
    """Whether `AGENTS.md` takes the place of a `CLAUDE.md`. One that imports it adds to it."""
    agents, claude = Source(folder / "AGENTS.md"), Source(folder / "CLAUDE.md")
    if not (os.path.lexists(agents.path) and os.path.lexists(claude.path)):
        return False
    if agents.real == claude.real:
        return False
    imported = imports_in(sources.read(claude) or "")
    return not any(each.removeprefix("./").startswith("AGENTS.md") for each in imported)


def _folder_of(subject: str) -> str:
    """Empty for a rule of the root's or the user's, which are read in any case."""
    if subject.startswith(_FOLDER):
        return subject.removeprefix(_FOLDER)
    rule = subject.removeprefix(_RULE)
    return "" if os.path.isabs(rule) else rule.partition(".claude/")[0]


def _reached(workspace: Workspace, history: History) -> Iterator[str]:
    """The paths below the root that the newest calls and attachments were about."""
    blocks = (block for message in history.messages[-2:] for block in message["content"])
    paths = [block["input"].get("path") for block in blocks if block["type"] == "tool_use"]
    for path in (*paths, *history.turn.get("saw", ())):
        if isinstance(path, str) and "\0" not in path:
            absolute = os.path.normpath(os.path.join(workspace.top, path))
            if absolute.startswith(workspace.top):
                yield absolute


def _folders_on_the_way(workspace: Workspace, paths: list[str]) -> Iterator[str]:
    for path in paths:
        for folder in filter(os.path.isdir, folders_on(path + "/", workspace.top)):
            if os.path.basename(folder) != ".claude":  # that belongs to the folder above it
                yield workspace.name(folder + "/")
