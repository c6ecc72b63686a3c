"""What may happen in a day's work. Each episode takes a turn or two, and checks the outcome."""

import os
import signal
import time
from contextlib import suppress

from support.api import bash, call
from support.project import until

from benchmarks.soak.steps import COMMANDS, FOLDERS, LINGERER, Step, append, applied, new_file
from benchmarks.soak.trial import processes_naming

HOLD = f"sleep 986.{os.getpid()}"


def _take_turn(trial, steps):
    trial.script(trial.editor.api, steps)
    said = trial.editor.say()
    trial.expect(applied(trial.expected, steps), said)


def undo_and_maybe_redo(trial, before, editor=None):
    """Without an editor, from the command line."""

    def order(word):
        return editor.say(f"/{word}") if editor else trial.project.run(word).stdout

    if (after := trial.expected) != before:
        trial.expect(before, order("undo"))
        if trial.random.random() < 0.6:
            trial.expect(after, order("redo"))


def plain_work(trial):
    before = trial.expected
    _take_turn(trial, trial.steps())
    assert not processes_naming(LINGERER), "a process outlived its command"
    if trial.random.random() < 0.5:
        undo_and_maybe_redo(trial, before, trial.editor)


def three_turns_undone(trial):
    earlier = []
    for _ in range(3):
        before = trial.expected
        _take_turn(trial, trial.steps())
        earlier += [before] if before != trial.expected else []
    for files in reversed(earlier):
        trial.expect(files, trial.editor.say("/undo"))


def commit(trial):
    def newest():
        return trial.project.git("log", "-1", "--format=%s").decode().strip()

    before, parent, word = trial.expected, newest(), trial.word()
    (change,) = trial.steps(1, [append])
    command = f"{change.call['input']['command']}; git add -A && git commit -qm {word}"
    _take_turn(trial, [Step(bash(command), change.changes)])
    assert newest() == word and not trial.project.git("--no-optional-locks", "status", "-s")
    undo_and_maybe_redo(trial, before, trial.editor)
    assert newest() == (parent if trial.expected == before else word)


def job(trial):
    """Its own writes never land, and it sees those that do."""
    (change,) = trial.steps(1, [new_file])
    (path,) = change.changes
    command = f"echo x > job.log; until cat {path} 2>/dev/null; do sleep 0.05; done; echo seen"
    api = trial.editor.api
    _take_turn(trial, [Step(bash(command, background=True), {})])
    started = next(each for each in reversed(api.results) if "job " in each)
    number = int(started.partition("job ")[2].partition(":")[0])
    _take_turn(trial, [change, Step(call("job", id=number, wait=60), {})])
    assert any("seen" in each for each in api.results[-2:]), api.results[-2:]


def user_saves_during_a_command(trial):
    folder, other = trial.random.sample(FOLDERS, 2)
    change = append(folder, trial.expected, trial.word())
    held = Step(bash(f"{change.call['input']['command']}; {HOLD}; true"), change.changes)
    trial.script(trial.editor.api, [held])
    trial.editor.begin()
    (holder,) = until(lambda: [n for n, line in processes_naming(HOLD).items() if line == HOLD], 99)
    is_clash = trial.random.random() < 0.5
    trial.save_as_the_user(f"{folder if is_clash else other}/main")
    os.kill(holder, signal.SIGTERM)
    before, said = trial.expected, "".join(trial.editor.finish())
    trial.expect(before if is_clash else applied(before, [held]), said)
    undo_and_maybe_redo(trial, before, trial.editor)


def user_saves_before_undo(trial):
    folder = trial.random.choice(FOLDERS)
    before = trial.expected
    _take_turn(trial, [append(folder, before, trial.word())])
    trial.save_as_the_user(f"{folder}/main")
    put_back = Step({}, {f"{folder}/last": before.get(f"{folder}/last")})
    trial.expect(applied(trial.expected, [put_back]), trial.editor.say("/undo"))


def user_switches_branches(trial):
    git = trial.project.git
    _take_turn(trial, trial.steps(1, [append]))
    on_main = trial.expected
    git("add", "-A")
    git("commit", "-qm", "mine", "--allow-empty")
    git("switch", "-qC", "side")
    trial.expect(on_main, said := trial.editor.say("/undo"))
    assert "main" in said, said
    trial.save_as_the_user("one/main")
    _take_turn(trial, trial.steps())
    git("add", "-A")
    git("commit", "-qm", "aside")
    git("switch", "-q", "main")
    trial.expect(on_main)


def two_agents(trial):
    before, steps = trial.expected, trial.steps(4)
    shares = {trial.editor: steps[:2], trial.second_editor: steps[2:]}
    for editor, share in shares.items():
        trial.script(editor.api, share)
        editor.begin()
    said = "".join(line for editor in shares for line in editor.finish())
    trial.expect(applied(before, steps), said)
    undo_and_maybe_redo(trial, applied(before, steps[2:]), trial.editor)


def two_agents_on_one_file(trial):
    """A line is there unless its agent was told that it did not land."""
    words = {trial.editor: trial.word(), trial.second_editor: trial.word()}
    for editor, word in words.items():
        editor.api.play(bash(f"echo {word} >> one/main"), "Done.")
        editor.begin()
    for editor in words:
        editor.finish()
        trial.turns += 1
    data = trial.project.read("one/main")
    added = data.removeprefix(trial.expected["one/main"]).decode().split()
    landed = [word for editor, word in words.items() if "one/main" not in editor.api.results[-1]]
    assert landed and sorted(added) == sorted(landed), (added, landed)
    trial.expect(trial.expected | {"one/main": data})


def without_a_sandbox(trial):
    """What these change is found by comparison."""
    before, steps = trial.expected, trial.steps()
    trial.script(trial.project.api, [_with_full_access(each) for each in steps], is_confined=False)
    said = trial.project.ask("--mode", "full").stderr
    trial.expect(applied(before, steps), said)
    assert not processes_naming(LINGERER), "a process outlived its command"
    undo_and_maybe_redo(trial, before)


def _with_full_access(step):
    if step.call["name"] != "bash":
        return step
    return Step(bash(step.call["input"]["command"], access="full"), step.changes)


def at_a_bad_moment(trial, patience=1.5):
    """At random, or else as soon as the first file has changed."""

    def stamps():
        return [os.stat(trial.project.root / each).st_mtime_ns for each in FOLDERS]

    if trial.random.random() < 0.4:
        return time.sleep(trial.random.uniform(0, patience / 5))
    first, deadline = stamps(), time.monotonic() + patience
    while stamps() == first and time.monotonic() < deadline:
        time.sleep(0.0002)
    return None


def cancel(trial):
    before, steps = trial.expected, trial.steps()
    trial.script(trial.editor.api, steps)
    trial.editor.begin()
    at_a_bad_moment(trial)
    trial.editor.cancel()
    trial.expect_each_whole_or_absent(steps, "".join(trial.editor.finish()))
    undo_and_maybe_redo(trial, before, trial.editor)


def kill(trial):
    _take_turn(trial, trial.steps(1))  # so that there is a session to resume
    trial.second_editor.close()
    before, steps = trial.expected, trial.steps(kinds=COMMANDS)
    trial.script(trial.editor.api, steps)
    trial.editor.begin()
    at_a_bad_moment(trial)
    trial.editor.process.send_signal(trial.random.choice([signal.SIGKILL] * 3 + [signal.SIGTERM]))
    trial.editor.close()
    trial.wait_for_no_process()
    trial.expect_each_whole_or_absent(steps)
    undo_and_maybe_redo(trial, before, trial.editor)


def compaction(trial):
    _take_turn(trial, trial.steps(1))
    trial.check_requests()
    trial.editor.api.play("A summary.")
    trial.editor.say("/compact")


def fill_the_disk(trial):
    """With more than a few MB spared, a command's draft gets as far as the landing."""
    filler = trial.folder / "filler"
    disk = os.statvfs(trial.folder)
    spared = trial.random.choice([0, 2, 5, 10, 20, 40, 80, 160, 1000, 1100]) * 4096
    with filler.open("wb") as file, suppress(OSError):
        os.posix_fallocate(file.fileno(), 0, disk.f_bavail * disk.f_frsize - spared)
    return filler


def full_disk(trial):
    _take_turn(trial, trial.steps(1))
    before, steps = trial.expected, trial.steps()
    trial.script(trial.editor.api, steps)
    filler = fill_the_disk(trial)
    said = trial.editor.say()
    filler.unlink()
    trial.expect_each_whole_or_absent(steps, said)
    if (after := trial.expected) != before:
        filler = fill_the_disk(trial)
        said = trial.editor.say("/undo")
        filler.unlink()
        if trial.files() == after:
            said += trial.editor.say("/undo")
        trial.expect(before, said)


WEIGHTS = {
    plain_work: 30,
    three_turns_undone: 6,
    commit: 8,
    job: 3,
    user_saves_during_a_command: 8,
    user_saves_before_undo: 4,
    user_switches_branches: 4,
    two_agents: 5,
    two_agents_on_one_file: 3,
    without_a_sandbox: 6,
    cancel: 5,
    kill: 5,
    compaction: 1,
}
