"""Real git: run as the user, or through the command."""

import subprocess

import pytest

from support.api import bash
from support.project import write

SETTINGS = "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n"


def sh(project, script, cwd=None):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=cwd or project.root, env=project.env, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def work(project, *commands, code=0):
    project.api.play(*map(bash, commands), "Done.")
    project.ask("--mode", "write", code=code)
    return project.api.results


def assert_quiet(results):
    assert [each for each in results if each.failed or "did not land" in each] == []


@pytest.fixture
def repository(project):
    write(project.home, {".gitconfig": SETTINGS})
    project.write({"a.txt": "a\n", "src/b.txt": "b\n"})
    sh(project, "git init -q; git add .; git commit -qm first")
    return project
