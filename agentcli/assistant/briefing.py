"""What the model is told beside the user's words: its conditions, the project, and any news."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass

from agentcli.assistant import conditions
from agentcli.assistant.shared import Shared
from agentcli.loop.agent import Agent
from agentcli.session.history import History
from agentcli.tools.listing import overview


@dataclass
class Briefing:
    """Gives the facts by subject. The loop sends only those that have changed."""

    shared: Shared
    is_for_a_helper: bool = False

    def __call__(self, agent: Agent, opening: bool) -> dict[str, str]:
        history, resources = agent.session.history, self.shared.resources
        facts = self._about_the_project(history) if opening else {}
        if opening and not self.is_for_a_helper:
            facts |= self._about_the_task(history)
        facts |= self.shared.instructions.facts(history, opening=opening)
        return facts | conditions.of_the_mode(resources, agent)

    def _about_the_project(self, history: History) -> dict[str, str]:
        workspace = self.shared.resources.workspace
        facts = {"date": f"Today is {time.strftime('%Y-%m-%d')}."}
        if "the file tree" not in history.facts:
            facts["the file tree"] = f"<files>\n{overview(workspace) or '(none)'}\n</files>"
        if folders := workspace.added:
            facts["folders"] = f"Also readable: {', '.join(map(str, folders))}"
        return facts | conditions.of_the_root(workspace, history.facts)

    def _about_the_task(self, history: History) -> dict[str, str]:
        shared, facts = self.shared, {}
        settings = shared.configuration.settings
        added = settings.system
        is_news = history.system is not None and not history.system.endswith(added.rstrip())
        if added and (is_news or "system" in history.facts):
            facts["system"] = f"This replaces what the user added to your system prompt:\n{added}"
        if listed := [f"{s.path}: {s.description}" for s in shared.skills.for_the_model()]:
            skills = shared.resources.workspace.mask("\n".join(listed))
            facts["skills"] = f"Skills. Read one first if it fits the task:\n{skills}"
        if servers := shared.toolset.searched_servers:
            facts["mcp"] = f"Search your tools to find those of: {', '.join(servers)}."
        facts |= shared.toolset.mcp.instructions()
        if settings.verify:
            facts["verify"] = (
                f"When you answer, `{settings.verify}` is run for you, and a failure comes back "
                "to you. So do not run it yourself just to check."
            )
        elif "verify" in history.facts:
            facts["verify"] = "No command is run for you when you answer."
        if shared.schema:
            schema = json.dumps(shared.schema.schema, ensure_ascii=False)
            facts["the schema"] = f"Your answer must be JSON alone, valid by this schema: {schema}"
        elif "the schema" in history.facts:
            facts["the schema"] = "Your answer no longer has to be JSON."
        if history.turn and (news := shared.changes.news(since=history.turn["time"])):
            facts["undo"] = f"As of {time.strftime('%H:%M:%S')}: {' '.join(news)}"
        return facts
