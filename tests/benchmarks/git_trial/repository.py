"""A repository with its worktrees and submodules, as real git sees them."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from benchmarks.git_trial.scripts import PRELUDE

_CHECKOUTS = ("app", "app/lib", "app/w", "app/w/lib", "away")
_OF_A_CHECKOUT = """
echo HEAD $(git symbolic-ref -q HEAD || echo detached)
echo commit $(git rev-parse -q --verify HEAD)
git ls-files --format='staged:%(stage):%(path) %(objectname)'
ls $(git rev-parse --git-dir) | grep -xE 'MERGE_HEAD|rebase-merge' | sed 's/$/ exists/'
git --no-optional-locks status > /dev/null
# `git gc` deletes the folder of a worktree that is gone, with the submodules' repositories in it.
own=$(git rev-parse --absolute-git-dir)
[[ $own != */worktrees/*/modules/* ]] || ls ${own%/modules/*}/gitdir > /dev/null
"""
_REFS = """
git for-each-ref --format='%(refname) %(objectname)'
git log -g --format='stash:%H exists' --ignore-missing refs/stash --
"""
_HISTORY = """
stashes=$(git log -g --format=%H --ignore-missing refs/stash --)
git log --all -m -p --format='commit-%s' $stashes --
git fsck --no-dangling >&2
"""


@dataclass
class Snapshot:
    state: dict
    """Each ref, staged file and file, by its folder and its name."""
    users_words: set
    """Those that a file, an index, a stash or a ref holds, and the user's commits."""
    damage: str

    def indexes(self):
        """What each checkout has staged, with the commit that it is staged on."""
        found = defaultdict(set)
        for (top, name), value in self.state.items():
            if name == "commit" or name.startswith("staged:"):
                found[top].add((name, value))
        return {(top, frozenset(entries)) for top, entries in found.items()}

    def shared_branches(self):
        """Those that several worktrees are on, which git does not allow."""
        heads = [self.state.get((top, "HEAD"), "") for top in (".", "w", "../away")]
        return {each for each in heads if each.startswith("refs/") and heads.count(each) > 1}


class Repository:
    def __init__(self, root):
        self.root = root
        self._world = root.parent
        """It also holds the worktree outside the root."""

    def run(self, script, folder=None):
        return subprocess.run(
            ["bash", "-c", PRELUDE + script],
            cwd=folder or self.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def twin(self):
        """A copy. It replaces the last one."""
        world = self._world.with_name("twin")
        shutil.rmtree(world, ignore_errors=True)
        shutil.copytree(self._world, world, ignore=shutil.ignore_patterns("*.sample"))
        for pointer in (*world.rglob(".git"), *world.rglob("gitdir")):
            if pointer.is_file():
                pointer.write_text(pointer.read_text().replace(str(self._world), str(world)))
        twin = Repository(world / self.root.name)
        for top in twin._checkouts():
            twin.run("git update-index -q --refresh", top)
        return twin

    def snapshot(self):
        state, texts, damage = self._files(), [], []

        def output(script, folder):
            done = self.run(f"set -e\n{script}", folder)
            if done.returncode:
                damage.append(f"in {self._name(folder)}: {done.stderr}")
            return done.stdout

        def record(script, folder, owner):
            for name, _, value in (
                each.partition(" ") for each in output(script, folder).splitlines()
            ):
                state[self._name(owner), name] = value

        texts += state.values()
        for top in self._checkouts():
            record(_OF_A_CHECKOUT, top, top)
            texts.append(
                self.run("git ls-files --format='%(objectname)' | git cat-file --batch", top).stdout
            )
        in_use = set(map(_common_folder, self._checkouts()))
        for common in (each.parent for each in self._world.rglob("objects")):
            here = "export GIT_DIR=. GIT_WORK_TREE=."  # a submodule's files may be gone
            texts.append(output(here + _HISTORY, common))
            if common in in_use:
                record(here + _REFS, common, common)
        words = re.findall(r"(?m)^\+?((?:commit-)?user\d+)$", "\n".join(texts))
        return Snapshot(state, set(words), "".join(damage))

    def _checkouts(self):
        return [top for name in _CHECKOUTS if ((top := self._world / name) / ".git").exists()]

    def _files(self):
        files = {}
        for folder, folders, names in os.walk(self._world):
            folders[:] = set(folders) - {".git"}
            for path in (Path(folder, name) for name in set(names) - {".git", "lib.bundle"}):
                files[self._name(path), "file"] = path.read_text()
        return files

    def _name(self, path):
        return os.path.relpath(path, self.root)


def _common_folder(top):
    own = top / ".git"
    if own.is_file():
        own = (top / own.read_text().removeprefix("gitdir: ").strip()).resolve()
    return own.parent.parent if own.parent.name == "worktrees" else own


def changes(before, after):
    """Each as (name, old, new)."""
    pairs = ((name, before.get(name), after.get(name)) for name in before | after)
    return {(name, old, new) for name, old, new in pairs if old != new}
