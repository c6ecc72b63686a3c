"""What learning the secrets in git's history costs, in CPU time."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from agentcli.workspace import Workspace
from agentcli.workspace.committed import CommittedSecrets


def make_history(root, commits):
    """One in a hundred commits changes a secret."""
    stream = []
    for number in range(commits):
        name = f"src/{number % 20}/m{number % 500}.py" if number % 100 else ".env"
        text = f"DB_PASSWORD=Tr0ub4dor-{number}\nDB_HOST=db{number}.corp\n"
        stream.append("commit refs/heads/main\ncommitter a <a@b> 1 +0000\ndata 0\n")
        stream.append(f"M 644 inline {name}\ndata {len(text)}\n{text}\n")
    subprocess.run(["git", "init", "-qb", "main", root], check=True)
    data = "".join(stream).encode()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=root, input=data, check=True)
    subprocess.run(["git", "repack", "-qadf"], cwd=root, check=True)


def milliseconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return (time.process_time() - began) * 1e3


def secrets_in_a_history():
    for commits in (100, 20_000):
        with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, XDG_STATE_HOME=name):
            make_history(root := Path(name, "app"), commits)
            for run in ("the first run", "a later run"):
                workspace = Workspace(root)
                workspace.survey()
                learn = CommittedSecrets(workspace.access, workspace.masks).catch_up
                yield f"{commits:,} commits, {run}", milliseconds(learn, "git archive"), "ms"
            yield f"{commits:,} commits, a later command", milliseconds(learn, "ls"), "ms"
            yield "masking 30 KB", milliseconds(workspace.mask, "DB_HOST=localhost\n" * 1700), "ms"


ALL = [secrets_in_a_history]
