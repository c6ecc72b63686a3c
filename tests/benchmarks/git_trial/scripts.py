"""Random scripts of ordinary git and file steps. Many steps fail, as they would in life."""

FILES = ("a", "b", "src/c", "src/d")
BRANCHES = ("main", "side", "w", "fix", "fix/one")
TAGS = ("v1", "v2")
LIBRARY = "https://library.invalid/lib.bundle"

# With a fixed time, a commit gets the same id in the twin. The library's address stands for a
# file in the root, since a folder as an address would not land.
PRELUDE = """export GIT_AUTHOR_DATE=$(date +%F)T00:00:00Z GIT_COMMITTER_DATE=$(date +%F)T00:00:00Z
export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1
export GIT_CONFIG_KEY_0=url.$PWD/.insteadOf GIT_CONFIG_VALUE_0=https://library.invalid/
at() { test -e $1/.git && cd $1 || exit; }
"""

STEPS = {
    "mkdir -p src; echo {word} >> {file}": 8,
    "echo {word} >> {file}; git commit -qam {word}": 4,
    "git add {file}": 2,
    "git add -A": 2,
    "git add -A; git commit -qm {word}": 3,
    "git commit -qa --amend -m {word}": 2,
    "git branch {branch}": 3,
    "git branch -f {branch} HEAD~": 1,
    "git branch -D {branch}": 2,
    "git branch -m {branch}": 1,
    "git switch {branch}": 3,
    "git switch -c {branch}": 2,
    "git switch --detach": 0.3,
    "git tag {tag}": 2,
    "git tag -fam {word} {tag}": 2,
    "git tag -d {tag}": 2,
    "git stash": 2,
    "git stash -u": 1,
    "git stash pop": 2,
    "git stash drop": 1,
    "git merge --no-edit {branch}": 2,
    "git rebase {branch}": 1,
    "git rebase {branch} || git rebase --abort": 1,
    "git merge --abort || git rebase --abort": 2,
    "git reset": 1,
    "git reset --soft HEAD~": 1,
    "git reset --hard {branch}": 1,
    "git rm -f {file}": 1,
    "git mv {file} {other_file}": 1,
    "git gc -q": 2,
}
HOUSEKEEPING = {
    "git gc -q --prune=now": 2,
    "git pack-refs --all": 3,
    "git reflog expire --expire=all --all": 1,
}
_MEDDLING = {
    "git branch -D {branch}": 3,
    "git branch -f {branch} HEAD~": 2,
    "git switch {branch}": 2,
}
_WRITING = {
    "mkdir -p src; echo {word} >> {file}": 3,
    "echo {word} >> a; git commit -qam {word}": 3,
}
_WHILE_ABSENT = {
    "w": {
        "git worktree add w": 3,
        "git worktree add w {branch}": 1,
        "git worktree add -b {branch} w": 1,
        "git worktree add --detach w": 1,
        "git merge --no-edit w": 0.5,
    },
    "lib": {
        f"git submodule add --force {LIBRARY} lib": 2,
        f"git submodule add {LIBRARY} lib && git commit -qm {{word}}": 2,
        f"git submodule update --init lib || git submodule add {LIBRARY} lib": 3,
    },
}
_WHILE_THERE = {
    "w": {
        "git worktree remove w": 2,
        "git worktree remove --force w": 1,
        "git worktree remove w && git worktree add w {branch}": 0.5,
        "rm -rf w; git worktree prune": 0.5,
        "git worktree prune": 0.5,
        "git merge --no-edit w": 1,
        "(at w; git submodule update --init)": 2,
    },
    "lib": {
        "git add lib; git commit -qm {word}": 3,
        "git submodule update --init": 2,
        "git submodule deinit -f lib": 0.7,
        "git rm -f lib": 0.7,
    },
}


class Scripts:
    """Takes only a few kinds of step, so that the user's often meet the model's."""

    def __init__(self, random, layout, root):
        self._random, self._root = random, root
        self._kinds = _WRITING | dict(random.sample(list(STEPS.items()), 8))
        self._branches = ["side", *random.sample(BRANCHES, 2)]
        nested = {"w": layout.worktree, "lib": layout.submodule}
        self._nested = [place for place, when in nested.items() if when != "never"]
        self._outside = [] if layout.root == "alone" else ["../away"]

    def of_the_user(self, word):
        """`word` is found in no other script, so what this one wrote can be looked for."""
        return self._script(self._kinds | HOUSEKEEPING | _MEDDLING, self._outside, word)

    def of_the_model(self, word):
        return self._script(self._kinds, [], word)

    def _script(self, kinds, outside, word):
        random, steps = self._random, []
        there = [each for each in (*self._nested, "w/lib") if (self._root / each / ".git").exists()]
        for _ in range(random.choice([1, 1, 2, 2, 3, 4])):
            place = random.choice([".", *self._nested, *outside, *there])
            if place in self._nested and place not in there:
                steps.append(self._one_of(_WHILE_ABSENT[place], word))
                there.append(place)
            elif place in self._nested and random.random() < 0.4:
                steps.append(self._one_of(_WHILE_THERE[place], word))
            else:
                step = self._one_of(kinds, word)
                steps.append(step if place == "." else f"(at {place}; {step})")
        return "; ".join(steps)

    def _one_of(self, steps, word):
        (step,) = self._random.choices(list(steps), list(steps.values()))
        return step.format(
            word=word,
            file=self._random.choice(FILES),
            other_file=self._random.choice(FILES),
            branch=self._random.choice(self._branches),
            tag=self._random.choice(TAGS),
        )
