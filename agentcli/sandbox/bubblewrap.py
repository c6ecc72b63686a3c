"""Linux: the command gets new namespaces, in which only what is allowed is mounted."""

from __future__ import annotations

import os

from agentcli.sandbox.policy import Policy, TooManySecrets
from agentcli.sandbox.reaper import SURVIVORS
from agentcli.storage import within

PROGRAM = "bwrap"
SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# This shell is process 1 of its namespace, so the kernel ends all others when it exits.
_SHELL = (
    # `--die-with-parent` misses a death during the set-up. The write to the lifeline shows it.
    'echo >&0 || exit; exec </dev/null; trap : TERM; bash -c "$0"; s=$?; '
    # Signal 0 is never sent: it asks whether anything is still running.
    f'kill -0 -1 2>/dev/null && echo "{SURVIVORS}"; exit $s'
)
NEEDS_LIFELINE = True
_MOST_ARGUMENTS = 8950  # bwrap takes 9,000


def advice(said: str) -> str:
    if not said:
        return "Install bubblewrap, for example with `sudo apt install bubblewrap`."
    return (
        "On Ubuntu 24.04 and later, give bwrap an AppArmor profile that allows `userns`; in a "
        "container, allow user namespaces and mounting /proc. See docs/security.md."
    )


def home_of(policy: Policy) -> str:
    """The private home stands where the real one is, so that toolchains are found as usual."""
    taken = any(within(policy.home, each) for each in (policy.root, *policy.added, *SYSTEM))
    return "/tmp/home" if taken or policy.home in ("/", "/tmp") else policy.home


def temporary_folder(policy: Policy) -> str:
    return "/tmp"


def arguments(policy: Policy, command: str) -> list[str]:
    private = {"/tmp": f"{policy.scratch}/tmp", home_of(policy): f"{policy.scratch}/home"}
    shown = (*policy.toolchains, *policy.added, policy.root)
    bind_root = "--bind" if policy.writable else "--ro-bind"
    mounts = [["--dev", "/dev"], ["--proc", "/proc"]]
    for path in filter(os.path.exists, SYSTEM):
        target = os.path.islink(path) and os.readlink(path)
        mounts.append(["--symlink", target, path] if target else ["--ro-bind", path, path])
    # Mount points are made in fresh folders: in a private one, a command could plant a link.
    fresh = sorted(first_steps(policy) - {*shown, *private})
    mounts += [["--tmpfs", path] for path in fresh]
    mounts += [["--bind", source, path] for path, source in private.items()]
    mounts += [["--ro-bind-try", path, path] for path in (*policy.toolchains, *policy.added)]
    mounts.append([bind_root, policy.root, policy.root])
    if policy.writable:
        mounts += [["--bind", path, path] for path in _parents_to_pin(policy)]
        mounts += [["--ro-bind", path, path] for path in policy.protected]
    mounts += [["--ro-bind", source, path] for path, source in policy.substitutes]
    tops = (*policy.added, policy.root)
    sealed = [path for path in fresh if any(within(each, path) for each in tops)]
    for path in policy.hidden:
        if path.endswith("/"):
            mounts.append(["--tmpfs", path[:-1]])
            sealed.append(path[:-1])
        else:
            mounts.append(["--ro-bind", f"{policy.scratch}/empty", path])
    mounts.sort(key=lambda mount: mount[-1].rstrip("/").count("/"))
    if sum(map(len, mounts)) + 2 * len(sealed) > _MOST_ARGUMENTS:
        raise TooManySecrets
    return [
        *("--unshare-all", "--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *(["--share-net"] if policy.network else []),
        *(word for mount in mounts for word in mount),
        *(word for path in (*sealed, "/") for word in ("--remount-ro", path)),
        *("--chdir", policy.root, "--", "/bin/sh", "-c", _SHELL, command),
    ]


def first_steps(policy: Policy) -> set[str]:
    """The entries of the private folders on the way to a mount point."""
    home = home_of(policy)
    return {
        f"{folder}/{path[len(folder) + 1 :].partition('/')[0]}"
        for path in (*policy.toolchains, *policy.added, policy.root, home)
        for folder in ("/tmp", home)
        if within(path, folder) and path != folder
    }


def prepare(policy: Policy) -> None:
    """Removes a link that an earlier command left where a mount point is about to be made."""
    for path in first_steps(policy):
        parent, name = os.path.split(path)
        entry = f"{policy.scratch}/{'tmp' if parent == '/tmp' else 'home'}/{name}"
        if os.path.islink(entry):
            os.unlink(entry)


def _parents_to_pin(policy: Policy) -> list[str]:
    """Renaming a folder would carry a path away from its rule, and a mount point cannot move."""
    parents = set()
    for path in (*policy.hidden, *policy.protected, *policy.links):
        parent = os.path.dirname(path.rstrip("/"))
        while within(parent, policy.root) and parent != policy.root:
            parents.add(parent)
            parent = os.path.dirname(parent)
    return sorted(each for each in parents if not any(within(each, p) for p in policy.protected))
