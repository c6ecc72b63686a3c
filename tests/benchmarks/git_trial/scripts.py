"""Random scripts of ordinary git and file steps. Many steps fail, as they would in life."""

FILES = ("a", "b", "src/c", "src/d")
BRANCHES = ("main", "side", "fix", "fix/one")
TAGS = ("v1", "v2")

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


def script(random, steps, word):
    """`word` is found in no other script, so what this one wrote can be looked for."""
    chosen = random.choices(list(steps), list(steps.values()), k=random.randint(1, 4))
    return "; ".join(
        step.format(
            word=word,
            file=random.choice(FILES),
            other_file=random.choice(FILES),
            branch=random.choice(BRANCHES),
            tag=random.choice(TAGS),
        )
        for step in chosen
    )
