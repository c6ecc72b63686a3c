"""Tells the model where the sandbox stood in a command's way. Each note is checked to be true."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator

from agentcli.loop.tool import Call
from agentcli.sandbox import environment, ports
from agentcli.sandbox.drafts.supply import Fate
from agentcli.sandbox.policy import Policy
from agentcli.sandbox.sandbox import Sandbox
from agentcli.text import listed

_LOOKED_AT = 4000
_MISSING = re.compile(r"(?m)^.{0,300}(No such file|not found|ENOENT).{0,300}")
_OUTSIDE = re.compile(r"""(?:^|[\s'"=:])((?:/|~/|\.\./)[^\s'":]*)""")
# What programs say where there is no route and no name server.
_NO_ROUTE = re.compile(
    r"Network is unreachable|Could not resolve host|Temporary failure in name resolution"
    r"|\b(ENOTFOUND|EAI_AGAIN|ENETUNREACH)\b"
)
# With no host open, the sandbox's variables switch these package managers to offline.
_OFFLINE = re.compile(
    r"[Nn]etwork (connectivity )?(is|was) disabled|--offline was specified|offline mode"
)
_READ_ONLY = re.compile("Read-only file system|EROFS")
_REFUSED = re.compile(r"(?i)connection refused|ECONNREFUSED|(couldn't|failed to) connect")
# What only the sandbox makes programs say: Node of our proxy, and git in a subfolder.
_NODE_WARNING = re.compile(
    r"\(node:\d+\) \[UNDICI-EHPA\] Warning: .*\n\(Use `node --trace-warnings .*\n?"
)
_GIT_USAGE = re.compile(r"usage: git diff --no-index.*\n(?:(?: .*|[A-Z].* options|)\n)*")
# How git names a file that it will not overwrite: in a list, or in a sentence when it is forced.
_IN_GITS_WAY = re.compile(r"(?m)^error: (?:.*:((?:\n\t.+)+)|Entry '(.+)' not uptodate)")


def fate_of(call: Call) -> Fate:
    if call.effect == "read" or call.mode == "read":
        return "drop"
    if call.mode == "confirm":
        return "ask" if call.approve else "drop"
    return "land"


def about_stand_ins(names: list[str]) -> str:
    options = " ".join(f"--use-secret {shlex.quote(name)}" for name in names[:3])
    return (
        f"The command opened {listed(names, 5)}, and got a stand-in without the secrets. "
        f"If it needs them, that takes {options}, not a change to the code."
    )


def secrets_in_gits_way(tracked: set[bytes], output: str) -> list[str]:
    lists = (found[1] or found[2] for found in _IN_GITS_WAY.finditer(output))
    named = {name for each in lists for name in each.split("\n\t")}
    return sorted(named.intersection(map(os.fsdecode, tracked)))


def about_secrets_in_gits_way(names: list[str]) -> str:
    return (
        f"Git has to change {listed(names, 5)}, and no command may change a secret. What git took "
        "for local changes is the sandbox's stand-in, so a commit, a stash or force will not help. "
        "That takes --mode full, or the user can run it."
    )


def about_denied(names: list[str]) -> str:
    return (
        f"The command opened {listed(names, 5)}, which a deny rule hides. "
        "If it needs that, the user has to remove the rule. `agent doctor` lists the rules."
    )


def about_private_installs(environments: list[str]) -> str:
    return (
        f"The install into {listed(environments, 3)} is outside the root, so it is private: "
        "later commands find it until agent ends. To have it for good, the user must repeat it."
    )


def without_noise(output: str) -> str:
    if "Not a git repository. Use --no-index" in output:
        output = _GIT_USAGE.sub("", output)
    return _NODE_WARNING.sub("", output)


def about_a_failure(sandbox: Sandbox, policy: Policy, command: str, output: str) -> Iterator[str]:
    said = output[-_LOOKED_AT:]
    if _names_a_read_only_place(policy, said):
        yield "only the root, the home folder and /tmp can be written, less huge data folders."
    if unseen := list(dict.fromkeys(_unseen_paths(sandbox, policy, said))):
        yield f"out of reach, outside the root: {listed(unseen, 3)}. The user can pass --add-dir."
    if "not a git repository" in output.lower() and (top := sandbox.workspace.top_out_of_reach()):
        yield f"the repository's top is out of reach. That takes `agent -C {top}`."
    if "fatal: hardlink different from source" in said:  # an overlay copies a file to link to it
        yield "git cannot clone with hard links. Add --no-hardlinks, or use a file:// address."
    if not policy.reach.shell:
        yield "there is no bash, so the command ran in sh."
    if not sandbox.shares_network and sandbox.network.problem:
        if _NO_ROUTE.search(said) or _OFFLINE.search(said) or _REFUSED.search(said):
            yield f"no host or job can be reached, except with --network: {sandbox.network.problem}"
    elif not sandbox.shares_network:
        was_told_offline = not sandbox.is_online and _OFFLINE.search(said)
        if was_told_offline or (_NO_ROUTE.search(said) and sandbox.network.was_bypassed()):
            yield "only hosts that the user opens with --allow-host can be reached, by HTTP proxy."
        for port in _closed_services(f"{command} {said}") if _REFUSED.search(said) else ():
            if not sandbox.network.passes_on(port):
                yield f"the user's own port {port} takes --allow-host localhost:{port}."
    words = set(re.findall(r"\w+", f"{command} {said}"))
    passed = sandbox.surroundings.environment(policy, online=True, layers=True)
    withheld = words & (environment.without_credentials().keys() - passed.keys())
    if unset := sorted(name for name in withheld if "_" in name.strip("_")):  # others are words
        yield f"{listed(unset, 5)} is not passed in; the user can list it in `pass-env`."


def _names_a_read_only_place(policy: Policy, said: str) -> bool:
    """All that lies directly in the root can be written."""
    lines = (line for line in said.split("\n") if _READ_ONLY.search(line))
    named = (each for line in lines for each in re.findall(r"[\w.~-]*/[\w./-]+", line))
    paths = (os.path.normpath(os.path.join(policy.root, each)) for each in named)
    return any(os.path.dirname(path) != policy.root for path in paths)


def _unseen_paths(sandbox: Sandbox, policy: Policy, said: str) -> Iterator[str]:
    workspace = sandbox.workspace
    for line in _MISSING.finditer(said):
        for named in _OUTSIDE.findall(line[0]):
            path = os.path.normpath(os.path.join(workspace.top, os.path.expanduser(named)))
            is_in_sight = workspace.access.top_of(path) or policy.reach.shows(path)
            is_above = workspace.top.startswith(os.path.join(path, ""))
            if not is_in_sight and not is_above and os.path.exists(path):
                yield named


def _closed_services(text: str) -> list[int]:
    """The ports named in it that something on the user's own machine listens on."""
    listening = set(ports.in_network().values())
    named = re.findall(r"(?:port |[\w\]]:|/|, )(\d{2,5})\b", text)
    return sorted(listening.intersection(map(int, named)))
