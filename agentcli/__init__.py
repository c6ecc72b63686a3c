"""A coding assistant, and the agent loop inside it, as a library."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentcli.assistant import Always, Conversation, Project
    from agentcli.errors import AgentError, ToolError
    from agentcli.events import Event, Result
    from agentcli.loop.agent import Agent
    from agentcli.loop.approval import Approval
    from agentcli.loop.tool import Tool, tool
    from agentcli.model import Model
    from agentcli.model.chat import ChatCompletions
    from agentcli.model.claude import Claude

__version__ = "0.4.1"
__all__ = [
    "Agent",
    "AgentError",
    "Always",
    "Approval",
    "ChatCompletions",
    "Claude",
    "Conversation",
    "Event",
    "Model",
    "Project",
    "Result",
    "Tool",
    "ToolError",
    "tool",
]

# Loaded on first use, so that `agent --help` does not pay for the loop.
_HOMES = {
    "Agent": "loop.agent",
    "AgentError": "errors",
    "Always": "assistant",
    "Approval": "loop.approval",
    "ChatCompletions": "model.chat",
    "Claude": "model.claude",
    "Conversation": "assistant",
    "Event": "events",
    "Model": "model",
    "Project": "assistant",
    "Result": "events",
    "Tool": "loop.tool",
    "ToolError": "errors",
    "tool": "loop.tool",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'agentcli' has no attribute {name!r}")
    return getattr(import_module(f"agentcli.{_HOMES[name]}"), name)
