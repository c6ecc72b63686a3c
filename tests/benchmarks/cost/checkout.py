"""A task's repository, as it was before the commit, with its dependencies installed."""

import shutil
import subprocess


def _run(*command, cwd=None):
    subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def fresh_checkout(task, clones, work):
    """Always at the same path, since a venv cannot move. It is installed only the first time."""
    root = work / task.name / task.repository.partition("/")[2]
    pristine = root.with_name("pristine")
    shutil.rmtree(root, ignore_errors=True)
    if pristine.exists():
        _run("cp", "-a", pristine, root)
        return root
    # Only the parent's own history is fetched, so that the solution is not there to be found.
    clone = clones / root.name
    start = f"{task.commit}~{task.commits}"
    parent = subprocess.check_output(["git", "-C", clone, "rev-parse", start])
    _run("git", "init", "-q", "-b", "main", root)
    _run("git", "pull", "-q", clone, parent.decode().strip(), cwd=root)
    _run("bash", "-c", task.setup, cwd=root)
    _run("cp", "-a", root, pristine)
    return root


def is_solved(task, clones, root):
    if not task.check:
        return True
    if task.tests:
        archive = ["git", "-C", clones / root.name, "archive", task.commit, *task.tests]
        subprocess.run(["tar", "-x"], input=subprocess.check_output(archive), cwd=root, check=True)
    return not subprocess.run(["bash", "-c", task.check], cwd=root, capture_output=True).returncode
