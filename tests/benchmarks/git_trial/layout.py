"""The kind of repository that a seed starts with."""

import subprocess
from dataclasses import dataclass
from functools import cache

from support.git_work import SETTINGS

from benchmarks.git_trial.scripts import LIBRARY

_START = """
begin() {
    git init -q $1; cd $1; test $has_logs = True || git config core.logAllRefUpdates false
    mkdir src; for f in a b src/c; do seq 3 > $f; done; git add .; git commit -qm "$1"
    git branch side; echo 4 >> a; git commit -qam second
}
(begin ../../library)
"""
_ROOTS = {
    "alone": "begin .",
    "main": "begin .; git worktree add -qb away ../away",
    "linked": "(begin ../away; git switch -qc away; git worktree add -q ../app main)",
}


@cache
def _has_reftables():
    return b"ref-format" in subprocess.run(["git", "init", "-h"], capture_output=True).stdout


@dataclass(frozen=True)
class Layout:
    root: str
    """Whether it is the main or the linked one of two worktrees. The other is `../away`."""
    worktree: str
    """Whether `w` is there "at first", may come "later", or "never" does."""
    submodule: str
    """The same for `lib`."""
    has_reftable: bool
    has_logs: bool

    @classmethod
    def pick(cls, random):
        return cls(
            root=random.choice(["alone", "alone", "main", "linked"]),
            worktree=random.choice(["at first", "later", "never"]),
            submodule=random.choice(["at first", "later", "never"]),
            has_reftable=random.random() < 0.7 and _has_reftables(),
            has_logs=random.random() < 0.7,
        )

    def global_settings(self):
        # Maintenance runs in the background, where it would race with the comparisons.
        return (
            f"{SETTINGS}defaultRefFormat = {'reftable' if self.has_reftable else 'files'}\n"
            f"[core]\nlogAllRefUpdates = {self.has_logs}\nfsync = none\n"
            "[maintenance]\nauto = false\n"
        )

    def set_up(self):
        """A script to run in the empty root."""
        lines = [f"set -e; has_logs={self.has_logs}", _START, _ROOTS[self.root]]
        lines.append("git -C ../../library bundle create -q $PWD/lib.bundle --all")
        lines.append(r"printf '/lib.bundle\n/w/\n' >> $(git rev-parse --git-path info/exclude)")
        if self.submodule == "at first":
            lines.append(f"git submodule -q add {LIBRARY} lib; git commit -qm lib")
        if self.worktree == "at first":
            lines.append("git worktree add -q w")
        return "\n".join(lines)
