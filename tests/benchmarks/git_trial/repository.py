"""A repository, as real git sees it."""

import re
import shutil
import subprocess

# So that a commit gets the same id in the twin.
FIXED_TIME = "export GIT_AUTHOR_DATE=$(date +%F)T00:00:00Z GIT_COMMITTER_DATE=$(date +%F)T00:00:00Z"
_IS_SOUND = "git fsck --no-dangling && git --no-optional-locks status && git log --all"
_RECORDS = """
git for-each-ref --format='%(refname) %(objectname)'
echo HEAD $(cat .git/HEAD)
echo stashes $(git stash list --format=%H)
git ls-files --format='staged:%(stage):%(path) %(objectname)'
"""
_ALL_TEXT = """
grep -rh --exclude-dir=.git '' .
git ls-files --format='%(objectname)' | git cat-file --batch
git log --all -m -p --format= $(git stash list --format=%H)
"""


class Repository:
    def __init__(self, root):
        self.root = root

    def run(self, script):
        return subprocess.run(
            ["bash", "-c", f"{FIXED_TIME}; {script}"],
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def twin(self):
        """A copy. It replaces the last one."""
        root = self.root.with_name("twin")
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(self.root, root)
        twin = Repository(root)
        twin.run("git update-index -q --refresh")
        return twin

    def damage(self):
        done = self.run(_IS_SOUND)
        return done.stderr or done.stdout if done.returncode else ""

    def state(self):
        """Each ref, staged file and file, by name."""
        records = dict(line.partition(" ")[::2] for line in self.run(_RECORDS).stdout.splitlines())
        paths = (each.relative_to(self.root) for each in self.root.rglob("*") if each.is_file())
        files = (each for each in paths if each.parts[0] != ".git")
        return records | {f"file:{each}": (self.root / each).read_text() for each in files}

    def users_words(self):
        """Those that a file, the index, a stash or a ref holds."""
        return set(re.findall(r"(?m)^\+?(user\d+)$", self.run(_ALL_TEXT).stdout))


def changes(before, after):
    """Each as (name, old, new)."""
    pairs = ((name, before.get(name), after.get(name)) for name in before | after)
    return {(name, old, new) for name, old, new in pairs if old != new}
