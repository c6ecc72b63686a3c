"""Tells the model when the sandbox is the likely reason for what a command printed."""

from __future__ import annotations

import os
import re

from agentcli.sandbox import Sandbox, environment
from agentcli.text import listed
from agentcli.tool import Effect

_READ_ONLY = re.compile(r"Read-only file system|EROFS|resource busy|Operation not permitted")
_OFFLINE = re.compile(
    r"(?i)network is unreachable|resolve host|name resolution|ENOTFOUND|EAI_AGAIN|offline"
    r"|connection refused|(couldn't|failed to) connect|network (connectivity )?(is|was) disabled"
)
_MISSING = re.compile(r"(?m)^.{0,300}(No such file|not found|ENOENT).{0,300}")
_OUTSIDE = re.compile(r"""(?:^|[\s'"=:])((?:/|~|\.\./)[^\s'":]*)""")
_FULL = 'ask for access="full".'


def explain(
    sandbox: Sandbox, command: str, output: str, access: Effect, *, failed: bool
) -> list[str]:
    if access == "full":
        return []
    workspace, hints = sandbox.workspace, []
    failed = failed or "|" in command  # a pipeline hides the exit code of all but its end
    said = output[-4000:] if failed else ""
    if _READ_ONLY.search(said) and access == "read" and ".git/" not in said:
        hints.append('the root is read-only for this command; ask for access="write".')
    elif _READ_ONLY.search(said):
        hints.append(f".git, secrets, sockets and all outside the root are read-only; {_FULL}")
    if access == "write" and (locked := [each for each in sandbox.shared if each in said]):
        hints.append(f"hard links make these read-only: {listed(locked, 5)}; {_FULL}")
    if re.search("EXDEV|cross-device link", said):
        hints.append("a folder with a secret or protected path in it is a mount; use mv or cp.")
    if "Permission denied" in said and os.geteuid() == 0:
        hints.append(f"root has no special rights here, so other users' files are closed; {_FULL}")
    if not sandbox.network and _OFFLINE.search(said):
        hints.append(f"there is no network without the user's --network; or {_FULL}")
    missing = (path for line in _MISSING.finditer(said) for path in _OUTSIDE.findall(line[0]))
    if "not a git repository" in output.lower() and workspace.tree.repository:
        hints.append(f"the repository's top is outside the root; it needs --add-dir, or {_FULL}")
    elif any(not path.startswith((workspace.tree.top, "/bin/")) for path in missing):
        hints.append(f"little outside the root is visible; if you need more, {_FULL}")
    words = set(re.findall(r"[\w.-]+", f"{command} {said}"))
    named = [each for each in sandbox.hidden if os.path.basename(each.rstrip("/")) in words]
    if empty := named or (sandbox.hidden if failed and re.search(r"SSL|PEM|JSON", said) else []):
        hints.append(f"these are secret, and look empty: {listed(empty, 5)}.")
    if unset := sorted(words & environment.withheld(sandbox.pass_env)):
        hints.append(f"{listed(unset, 5)} is not passed in; the user can list it in `pass-env`.")
    return [f"[Sandbox: {hint}]" for hint in hints]
