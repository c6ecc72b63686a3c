"""macOS: a Seatbelt profile that denies by default. The last rule that matches wins."""

from __future__ import annotations

import json
import os

from agentcli.sandbox.policy import Policy
from agentcli.storage import within

PROGRAM = "sandbox-exec"
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/private/etc", "/private/var/select", "/private/var/db/timezone"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
    *("/Library/Developer", "/Library/Frameworks", "/Applications/Xcode.app", "/nix/store"),
)
NEEDS_LIFELINE = False
_BASE = """(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero")
  (subpath "/dev/fd"))"""
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd"))"""


def advice(said: str) -> str:
    return "Seatbelt cannot be nested: run the agent outside other sandboxes."


def home_of(policy: Policy) -> str:
    return f"{policy.scratch}/home"


def temporary_folder(policy: Policy) -> str:
    return f"{policy.scratch}/tmp"


def prepare(policy: Policy) -> None:
    """Nothing is mounted here, so toolchains in the real home are linked into the private one."""
    for path in policy.toolchains:
        link = home_of(policy) + path.removeprefix(policy.home)
        is_clear = os.path.realpath(link) == link and not os.path.lexists(link)
        if within(path, policy.home) and is_clear:
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(path, link)


def arguments(policy: Policy, command: str) -> list[str]:
    def rule(start: str, paths: tuple[str, ...], kind: str = "subpath") -> str:
        quoted = (json.dumps(path.rstrip("/") or "/", ensure_ascii=False) for path in paths)
        return f"({start} {' '.join(f'({kind} {each})' for each in quoted)})" if paths else ""

    private = home_of(policy), temporary_folder(policy)
    guarded = (path.rstrip("/") for path in (*policy.hidden, *policy.protected, *policy.links))
    parents = {path[:at] for path in guarded for at, letter in enumerate(path) if letter == "/"}
    rules = [
        _BASE,
        _NETWORK if policy.network else "",
        rule(
            "allow file-read*", (*SYSTEM, *policy.toolchains, *policy.added, policy.root, *private)
        ),
        rule("allow file-write*", (*private, policy.root) if policy.writable else private),
        rule("deny file-write*", policy.protected),
        rule("deny file-read-data file-write* file-link", policy.hidden),
        rule("deny file-write-unlink", tuple(sorted(parents - {""})), "literal"),
    ]
    return ["-p", "\n".join(filter(None, rules)), "/bin/bash", "-c", command]
