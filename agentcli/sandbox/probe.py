"""Finds the sandbox's program, and tries whether it really confines a command."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from agentcli.sandbox import bubblewrap, seatbelt
from agentcli.sandbox.support import HAS_DRAFTS
from agentcli.sandbox.surroundings import Surroundings
from agentcli.storage import within
from agentcli.text import first_line

PROGRAM = bubblewrap.PROGRAM if HAS_DRAFTS else seatbelt.PROGRAM


def find_outside(root: Path, program: str) -> str | None:
    """Never one of the project's own, which PATH may lead to."""
    folders = (each for each in os.get_exec_path() if os.path.isabs(each))
    outside = (each for each in folders if not within(os.path.realpath(each), str(root)))
    return shutil.which(program, path=":".join(outside) or os.devnull)


def why_no_sandbox(program: str, surroundings: Surroundings) -> str | None:
    """With the fix. `program` is the path of `PROGRAM`, or empty if it was not found."""
    advice = bubblewrap.advice if HAS_DRAFTS else seatbelt.advice
    if not program:
        return f"{PROGRAM} is not installed. {advice('')}"
    policy = surroundings.bare_policy()
    test = f"[ -r '{policy.scratch}/empty' ] || (echo >written) || echo holds"
    if HAS_DRAFTS:
        arguments = [
            *bubblewrap.arguments(policy, [("--ro-bind", policy.root, policy.root)]),
            "--",
        ]
    else:
        arguments = seatbelt.probe_arguments(policy)
    argv = [program, *arguments, "/bin/sh", "-c", test]
    try:
        done = subprocess.run(
            argv,
            input=b"",
            capture_output=True,
            timeout=10,
            cwd=policy.root,
            env={"PATH": os.defpath},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{PROGRAM} does not start ({error})."
    if done.stdout == b"holds\n":
        return None
    said = first_line(done.stderr.decode(errors="replace"), 200) or "it confined nothing"
    return f"{PROGRAM} does not work here ({said}). {advice(said)}"
