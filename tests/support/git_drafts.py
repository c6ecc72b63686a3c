"""Real git works on a copy, the rulings are applied to the original, and real git checks that."""

import io
import os
import shutil
import subprocess

from agentcli.workspace.git.index import assuming_unchanged, index_names
from agentcli.workspace.git.landing import (
    Land,
    Refuse,
    Rewrite,
    Version,
    rule,
    wrecks_repository,
)
from agentcli.workspace.git.repository import Repository

IDENTITY = "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n"
ID = "1" * 40
DIVERGE = """
git switch -qc side; echo side > a; git commit -qam side; echo more > c; git add c
git commit -qm more; git switch -q main; echo main > a; git commit -qam main
"""


def sh(folder, script, **env):
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.rstrip()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def own_home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GIT_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_EDITOR", "true")
    write(tmp_path, {"home/.gitconfig": IDENTITY})
    return tmp_path / "home"


def new_repository(folder, options=""):
    write(folder, {"a": "a\n", "src/b": "b\n"})
    sh(folder, f"git init -q {options}; git add .; git commit -qm 'first in {folder.name}'")
    return folder


def version_in(folder, name):
    def open_other(other):
        return (folder / other).open("rb") if (folder / other).is_file() else None

    def names_in(other):
        return [each.name for each in folder.glob(f"{other}/*")]

    path = folder / name
    kind = "folder" if path.is_dir() else "file" if path.exists() else "absent"
    kind = "link" if path.is_symlink() else kind
    return Version(kind, lambda: path.open("rb"), open_other, names_in)


def written(data):
    return Version("file", lambda: io.BytesIO(data.encode()), lambda name: None)


ABSENT = Version("absent", io.BytesIO, lambda name: None)


def picture(folder):
    def content(path):
        if path.is_symlink():
            return path.readlink()
        return path.read_bytes() if path.is_file() else "folder"

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def drafted(root, script, *, secrets=(), shown=None):
    """Runs the script in a copy at the same path, and lands it. Returns the reasons by name."""
    real, draft = root.with_name("real"), root.with_name("draft")
    planted, assumed = {}, ()
    if secrets:
        repository, paths = Repository.at(root), [f"{root}/{each}" for each in secrets]
        planted = dict.fromkeys(secrets, "stand-in\n")
        planted[".git/index"] = assuming_unchanged(repository, paths)
        assumed = index_names(repository, paths)
    if shown:
        planted[".git/config"] = shown
    root.rename(real)
    shutil.copytree(real, root, symlinks=True)
    write(root, planted)
    before = picture(root)
    sh(root, script)
    after = picture(root)
    root.rename(draft)
    real.rename(root)

    changed = sorted(name for name in before | after if before.get(name) != after.get(name))
    rulings = dict.fromkeys(changed, Land())
    inside = {name: name[5:] for name in changed if f"{name}/".startswith(".git/")}
    is_wrecked = any(
        wrecks_repository(name, version_in(root / ".git", name), version_in(draft / ".git", name))
        for name in inside.values()
    )
    for path, name in inside.items():
        old, new = version_in(root / ".git", name), version_in(draft / ".git", name)
        saw = shown if name == "config" else None
        ruling = rule(name, old, new, assumed=assumed, shown=saw)
        rulings[path] = Refuse("wrecked") if is_wrecked else ruling
    landing = [name for name in changed if isinstance(rulings[name], Land | Rewrite)]
    for path in (root / name for name in reversed(landing)):
        if path.is_file():
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    for name in landing:
        if after.get(name) == "folder":
            (root / name).mkdir(exist_ok=True)
        elif name in after:
            (root / name).write_bytes(getattr(rulings[name], "data", after[name]))
    shutil.rmtree(draft)
    reasons = {name: getattr(rulings[path], "reason", "") for path, name in inside.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def subjects(root):
    sh(root, "git fsck --full --strict")
    return sh(root, "git log --format=%s").split("\n")


def status(root):
    return sh(root, "git status --porcelain")
