"""Episodes with lasting drafts: `--draft` and `drafts apply`, `--attempts`, and batches."""

import json
import subprocess

from support.api import bash, obey, results_in

from benchmarks.soak.episodes import at_a_bad_moment, fill_the_disk, undo_and_maybe_redo
from benchmarks.soak.steps import COMMANDS, FOLDERS, append, applied, replace_a_line

_BATCH = ("batch", "Run: {}", "--mode", "write")


def _kept(trial):
    return [each["id"] for each in json.loads(trial.project.run("drafts", "list", "--json").stdout)]


def _draft_of(trial, steps):
    trial.script(trial.project.api, steps)
    draft = trial.project.result("--draft")["draft"]
    trial.expect(trial.expected)
    return draft


def _command_of(step):
    return step.call["input"]["command"]


def _changing_steps(trial, count):
    """Commands that each leave something to land."""
    while True:
        steps = trial.steps(count, COMMANDS)
        if all(applied(trial.expected, [step]) != trial.expected for step in steps):
            return steps


def lasting_draft(trial):
    steps = [*_changing_steps(trial, 1), *trial.steps(1, [replace_a_line])]
    steps = steps[:1] if steps[0].changes.keys() & steps[1].changes.keys() else steps
    _draft_of(trial, steps)
    trial.save_as_the_user("notes")
    before = trial.expected
    trial.expect(applied(before, steps), trial.project.run("drafts", "apply").stdout)
    assert not _kept(trial)
    undo_and_maybe_redo(trial, before)


def draft_meets_a_later_save(trial):
    """The user adds a last line. A new first line merges with that; another last line does not."""
    folder = trial.random.choice(FOLDERS)
    for _ in range(2):  # so that the first line and the last are not adjacent
        trial.save_as_the_user(f"{folder}/main")
    kind, word = trial.random.choice([append, replace_a_line]), trial.word()
    draft = _draft_of(trial, [kind(folder, trial.expected, word)])
    trial.save_as_the_user(f"{folder}/main")
    before = trial.expected
    if kind is append:
        trial.expect(before, trial.project.run("drafts", "apply", code=1).stderr)
        trial.project.run("drafts", "rm", draft)
    else:
        trial.project.run("drafts", "apply")
        trial.expect(applied(before, [kind(folder, before, word)]))
        undo_and_maybe_redo(trial, before)


def apply_is_killed(trial):
    def apply_and_kill():
        process = trial.project.start("drafts", "apply")
        at_a_bad_moment(trial, patience=3)
        process.kill()
        process.communicate()
        trial.wait_for_no_landing()

    _apply_after_a_mishap(trial, apply_and_kill)


def apply_on_a_full_disk(trial):
    def apply_with_no_room():
        filler = fill_the_disk(trial)
        trial.project.run("drafts", "apply", code=None)
        filler.unlink()

    _apply_after_a_mishap(trial, apply_with_no_room)


def _apply_after_a_mishap(trial, mishap):
    """It has landed whole, or not at all and can still be applied."""
    before, steps = trial.expected, _changing_steps(trial, 3)
    _draft_of(trial, steps)
    mishap()
    after = applied(before, steps)
    assert trial.files() in (before, after)
    if _kept(trial):
        trial.project.run("drafts", "apply")
    trial.expect(after)
    undo_and_maybe_redo(trial, before)


def attempts(trial):
    """Each attempt does something else, and at most one of them what the check wants."""
    before, (good, *others) = trial.expected, _changing_steps(trial, 3)
    passes = trial.random.random() < 0.8
    commands = [f"touch /tmp/good; {_command_of(good)}", *map(_command_of, others)]
    waiting = iter(trial.random.sample(commands, 3))
    trial.project.api.play(lambda request: "Done." if results_in(request) else bash(next(waiting)))
    check = "test -e /tmp/good" if passes else "false"
    result = trial.project.result(
        "--mode", "write", "--attempts", "3", "--verify", check, code=0 if passes else 8
    )
    trial.turns += 1
    trial.expect(applied(before, [good]) if passes else before, str(result))
    if not passes:
        trial.project.run("drafts", "rm", result["draft"])
    assert not _kept(trial)
    undo_and_maybe_redo(trial, before)


def batch(trial):
    """Now and then it is killed and run again. No item may be lost, or done twice."""
    before, steps = trial.expected, _changing_steps(trial, trial.random.randint(2, 5))
    items, results = "\n".join(map(_command_of, steps)), trial.folder / f"{trial.word()}.jsonl"
    trial.project.api.play(obey)
    if trial.random.random() < 0.4:
        process = trial.project.start(*_BATCH, "-o", results, stdin=subprocess.PIPE)
        process.stdin.write(f"{items}\n".encode())
        process.stdin.flush()
        at_a_bad_moment(trial, patience=10)
        process.kill()
        process.communicate()
        trial.wait_for_no_landing()
        trial.expect_each_whole_or_absent(steps)
    said = trial.project.run(*_BATCH, "-o", results, stdin=items).stderr
    trial.turns += len(steps)
    trial.expect(applied(before, steps), said)
    assert not _kept(trial)
    undo_and_maybe_redo(trial, before)


WEIGHTS = {
    lasting_draft: 3,
    draft_meets_a_later_save: 3,
    apply_is_killed: 2,
    attempts: 3,
    batch: 4,
}
