"""What the model is told beside the user's words: its mode, the project, and what has changed."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from agentcli.agent import Agent
from agentcli.assistant import prompts
from agentcli.assistant.skills import Skill
from agentcli.errors import ToolError, explain
from agentcli.events import Json
from agentcli.session.history import History
from agentcli.storage import (
    LARGEST_SETTINGS_FILE,
    config_folder,
    folders_on,
    project_folder,
    read_regular,
)
from agentcli.text import plain_text
from agentcli.tools.listing import overview
from agentcli.workspace import Workspace

_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
_INSTRUCTIONS = "the instructions (AGENTS.md) for "
_USER = "every project"


@dataclass
class Briefing:
    workspace: Workspace
    extra_system: str
    skills: list[Skill]
    warn: Callable[[str], None]
    schema: Json | None = None
    mcp_servers: tuple[str, ...] = ()
    """Those whose tools have to be searched for."""

    def __call__(self, agent: Agent, opening: bool) -> dict[str, str]:
        history = agent.session.history
        facts = self._at_opening(history) if opening else {}
        reached = map(self.workspace.name, self._reached(history))
        folders = [each for each in reached if _INSTRUCTIONS + each not in history.facts]
        if opening:
            told = (key for key in history.facts if key.startswith(_INSTRUCTIONS))
            folders = [_USER, "./", *(key.removeprefix(_INSTRUCTIONS) for key in told), *folders]
        for folder in dict.fromkeys(folders):
            if text := self._instructions(folder):
                facts[_INSTRUCTIONS + folder] = text
            elif _INSTRUCTIONS + folder in history.facts:
                facts[_INSTRUCTIONS + folder] = f"The instructions for {folder} have been removed."
        return facts | {"mode": prompts.MODES[agent.mode]}

    def _at_opening(self, history: History) -> dict[str, str]:
        facts = {"date": f"Today is {time.strftime('%Y-%m-%d')}."}
        if "the file tree" not in history.facts:
            facts["the file tree"] = f"<files>\n{overview(self.workspace) or '(none)'}\n</files>"
        if folders := self.workspace.added:
            facts["folders"] = f"Also readable: {', '.join(map(str, folders))}"
        added = self.extra_system
        is_news = history.system is not None and not history.system.endswith(added.rstrip())
        if added and (is_news or "system" in history.facts):
            facts["system"] = f"This replaces what the user added to your system prompt:\n{added}"
        if listed := [f"{each.path}: {each.description}" for each in self.skills if each.is_listed]:
            facts["skills"] = "Skills. Read one first if it fits the task:\n" + "\n".join(listed)
        if self.mcp_servers:
            facts["mcp"] = f"Search your tools to find those of: {', '.join(self.mcp_servers)}."
        if self.schema is not None:
            schema = json.dumps(self.schema, ensure_ascii=False)
            facts["the schema"] = f"Your answer must be JSON alone, valid by this schema: {schema}"
        elif "the schema" in history.facts:
            facts["the schema"] = "Your answer no longer has to be JSON."
        if history.turn and (project_folder(self.workspace.root) / "undo.sqlite").exists():
            with self.workspace.journal.transaction() as copies:
                if news := copies.news(since=history.turn["time"]):
                    facts["undo"] = f"As of {time.strftime('%H:%M:%S')}: {' '.join(news)}"
        return facts

    def _reached(self, history: History) -> Iterator[str]:
        """The folders below the root that the newest calls and attachments were about."""
        blocks = (block for message in history.messages[-2:] for block in message["content"])
        paths = [block["input"].get("path") for block in blocks if block["type"] == "tool_use"]
        top = self.workspace.tree.top
        for path in (*paths, *history.turn.get("saw", ())):
            if isinstance(path, str) and "\0" not in path:
                folder = os.path.normpath(os.path.join(top, path)) + "/"
                if folder.startswith(top):
                    yield from (f"{f}/" for f in folders_on(folder, top) if os.path.isdir(f))

    def _instructions(self, folder: str) -> str:
        base = config_folder() if folder == _USER else self.workspace.root / folder
        paths = (f"{base}/{name}" for name in _INSTRUCTION_FILES)
        if not (path := next(filter(os.path.lexists, paths), None)):
            return ""
        name = self.workspace.name(path)
        try:
            real = Path(path).resolve() if folder == _USER else self.workspace.locate(name).path
            text = plain_text(read_regular(real, LARGEST_SETTINGS_FILE)).strip()
        except (OSError, ToolError) as error:
            self.warn(f"The instructions in {name} are left out: {explain(error)}")
            return ""
        source = "the user" if folder == _USER else name
        return text and f'<instructions from="{source}">\n{text}\n</instructions>'
