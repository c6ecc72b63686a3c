"""A command to run, and how it ended."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from agentcli.sandbox.capture import Capture
from agentcli.sandbox.drafts.late_secrets import LateSecrets
from agentcli.sandbox.drafts.stage import Stage
from agentcli.sandbox.network import Ask
from agentcli.sandbox.policy import Policy
from agentcli.undo.drafted import Drafted


@dataclass
class Command:
    text: str
    timeout: float | None
    capture: Capture
    ask_host: Ask | None = None
    progress: Callable[[str], object] = len
    pinned: Mapping[str, bytes] = field(default_factory=dict)
    """Files that it finds with this content, whatever they hold now."""
    before_start: Callable[[Stage, Run], Awaitable[None]] | None = None


@dataclass
class Run:
    """How a sandboxed command ended, and what the sandbox saw of it."""

    policy: Policy
    code: int | None = None
    """None after a timeout."""
    drafted: Drafted | None = None
    """None if there is nothing that could land."""
    full_disk: str = ""
    """The place of its draft, if that ran out of room. Its files may then be cut short."""
    opened_secrets: list[str] = field(default_factory=list)
    tracked_secrets: set[bytes] = field(default_factory=set)
    """Those for which git found a stand-in, as it spells them."""
    private_installs: list[str] = field(default_factory=list)
    """The environments outside the root that it installed into."""
    refused_hosts: dict[str, str] = field(default_factory=dict)
    carried: tuple[str, ...] = ()
    """The folders that began with an earlier command's build products in them."""
    late_secrets: LateSecrets | None = None
    keep: list[str] = field(default_factory=list)
    """The caller names here the folders whose changes should serve later commands."""
