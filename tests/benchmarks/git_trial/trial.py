"""The moves of the user and the model, and what must hold after each."""

import re
from collections import deque

from agentcli import Project
from agentcli.errors import AgentError
from agentcli.events import Notice, ToolResult
from agentcli.testing import ScriptedModel, call
from benchmarks.git_trial.repository import Repository, changes
from benchmarks.git_trial.scripts import PRELUDE, Scripts

# Most faults need the user to act between a change and its undo, redo or apply.
_EPISODES = (
    "user command",
    "command user undo",
    "command user undo redo",
    "command undo user redo",
    "command command user undo undo",
    "draft user apply",
    "draft command apply user undo",
    "draft apply undo user redo",
    "user item undo",
)


class Fault(Exception):
    pass


class BrokenByGit(Exception):
    """Git damages the repository by itself, so the seed can show no more."""


def require(is_true, complaint):
    if not is_true:
        raise Fault(complaint)


def _reversed(turn):
    return {(name, new, old) for name, old, new in turn}


def _in_git(turn):
    return {each for each in turn if each[0][1] != "file"}


def _moves_of_head_alone(turn):
    restaged = {name[0] for name, _, _ in turn if name[1].startswith("staged:")}
    return {each for each in turn if each[0][1] == "commit" and each[0][0] not in restaged}


def _without_whole_submodules(turn):
    """A submodule's repository outlasts its checkout, and the user's work in it does too."""
    heads = ((name, old, new) for name, old, new in turn if name[1] == "HEAD")
    if not any(name[0].endswith("lib") and None in values for name, *values in heads):
        return turn
    return turn - {each for each in _in_git(turn) if each[0][0].endswith("lib")}


def _listed(turn):
    return "".join(f"\n  {' '.join(name)}: {old!r} -> {new!r}" for name, old, new in sorted(turn))


class _Results:
    """Takes the results of a batch."""

    def __init__(self, name):
        self.identity = self.batch = name

    def has_succeeded(self, item):
        return False

    def add(self, item, result, **_):
        require(result.status in ("ok", "denied"), f"the item failed: {result}")

    def count_repeats(self, number):
        pass


class Trial:
    def __init__(self, root, random, layout):
        self.random, self.log, self.steps = random, [str(layout)], 0
        self._scripts = Scripts(random, layout, root)
        root.mkdir(parents=True)
        self.here = Repository(root)
        self.here.run(layout.set_up()).check_returncode()
        self._now = self.here.snapshot()
        self._replies, self._said, self._output = deque(), [], ""
        model = ScriptedModel(iter(self._replies.popleft, None))
        self.project = Project(root, model=model, mode="write")
        self._landed, self._undone = [], []
        """The changes of each turn, and those of them that each undo took back."""
        self._indexes = set()
        """All that git has made, here or in a twin."""
        self._soft_resets = set()
        """The moves from one commit to another that left the index to whoever staged last."""
        self._planned = []
        self._drafts = []
        """The id of each that waits, and what its command changed in the twin."""

    async def check_git(self):
        """The comparisons mean nothing if the sandbox has another git than the twin."""
        self._replies.extend([call("bash", command="git --version"), "Done."])
        await self.project.ask("Go.", self._hear)
        version = self.here.run("git --version").stdout.strip()
        require(version in self._output, f"the sandbox has no {version}: {self._output}")

    async def step(self):
        if not self._planned:
            self._planned += self.random.choice(_EPISODES).split()
        move = getattr(self, self._planned.pop(0))
        if move == self.user:
            await move(self._scripts.of_the_user(f"user{self.steps}"))
        elif move in (self.command, self.item, self.draft):
            await move(self._scripts.of_the_model(f"model{self.steps}"))
        else:
            await move()
        self.steps += 1

    async def user(self, script):
        self.log.append(f"user: {script}")
        # Git logs whole seconds, and a person does not act within the second of a turn.
        self.here.run(f"GIT_COMMITTER_DATE=$(date -d '1 second' +%FT%T%z); {script}")
        self._look()

    async def command(self, script):
        before, twin = self._now, self._next_command("command", script)
        await self.project.ask("Go.", self._hear)
        self._landed.append(landed := self._look())
        if landed or not self._said:
            unlike = changes(twin.state, self._now.state)
            if self._said:
                unlike = _without_whole_submodules(unlike)
            unnamed = {each for each in unlike if not self._is_refused(each[0], before)}
            require(not unnamed, f"unlike the twin: {_listed(unnamed)}\n{self._output}")
            self._require_held(twin.users_words)

    async def item(self, script):
        before, twin = self._now, self._next_command("item", script)
        batch = self.project.batch("{}", _Results(f"batch{self.steps}"), self._hear, [])
        await batch.run(iter([["Go."]]))
        self._landed.append(landed := self._look())
        require(not _in_git(landed), f"git changed: {_listed(landed)}")
        self._require_held(before.users_words & twin.users_words)

    async def draft(self, script):
        before, twin = self._now, self._next_command("draft", script)
        conversation = self.project.conversation(draft=True)
        result = await conversation.ask("Go.", self._hear)
        conversation.close()
        require(not self._look(), "a draft changed the real files")
        if result.draft and not self._said:
            given_up = before.users_words - twin.users_words
            self._drafts.append((result.draft, changes(before.state, twin.state), given_up))

    async def apply(self):
        if not self._drafts:
            return
        draft, drafted, given_up = self._drafts.pop()
        before = self._now
        self.log.append("apply")
        try:
            await self.project.drafts.apply(draft)
        except AgentError as error:
            self.log.append(f"  {error}")
            require(not self._look(), "a refused draft changed something")
            return
        self._landed.append(landed := self._look())
        merged = {name for name, _, _ in drafted - _in_git(drafted)}
        wrong = {each for each in landed - drafted if each[0] not in merged}
        require(not wrong, f"the draft did not make these changes: {_listed(wrong)}")
        seen = {folder for folder, _ in self._now.state}  # not a submodule that has no checkout
        refs = {each for each in drafted if each[0][0] in seen and each[0][1].startswith("refs/")}
        missing = {each for each in refs if self._now.state.get(each[0]) != each[2]}
        require(not missing, f"these changes of the draft did not land: {_listed(missing)}")
        self._require_held(before.users_words - given_up)
        self._require_coherent(before)

    async def undo(self):
        before = self._now
        made = await self._restore("undo", map(_reversed, self._landed + self._undone))
        self._undone.append(_reversed(made))
        if lost := before.users_words - self._now.users_words:
            self.log.append(f"  that took away {sorted(lost)}")
            await self._restore("redo", self._undone)
            self._require_held(before.users_words)

    async def redo(self):
        before = self._now
        await self._restore("redo", self._landed + self._undone)
        if lost := before.users_words - self._now.users_words:
            self.log.append(f"  that took away {sorted(lost)}")
            await self._restore("undo", map(_reversed, self._landed + self._undone))
            self._require_held(before.users_words)

    async def _restore(self, verb, turns):
        """It makes only changes of one turn, and in git all of them or none."""
        before = self._now
        self.log.append(verb)
        try:
            outcome = await getattr(self.project, verb)()
        except AgentError as error:
            self.log.append(f"  {error}")
            require(not self._look(), f"a refused {verb} changed something")
            return set()
        self.log.append(f"  {outcome} {outcome.conflicts}")
        made, after = self._look(), self._now.state
        made = _without_whole_submodules(made)
        fitting = [turn for turn in map(_without_whole_submodules, turns) if made <= turn]
        require(fitting, f"no turn made these changes: {_listed(made)}")
        if _in_git(made):
            is_whole = any(all(after.get(n) == new for n, _, new in _in_git(t)) for t in fitting)
            require(is_whole, f"only a part of git's records was restored: {_listed(made)}")
        self._require_coherent(before)
        return made

    def _look(self):
        """Gives the changes since the last look."""
        before, self._now = self._now, self.here.snapshot()
        self._indexes |= before.indexes()
        require(not self._now.damage, f"git finds damage {self._now.damage}")
        return changes(before.state, self._now.state)

    def _next_command(self, kind, script):
        """Has the model run the script next, and gives what it makes of a twin."""
        self.log.append(f"{kind}: {script}")
        self._said.clear()
        self._replies.extend([call("bash", command=PRELUDE + script), "Done."])
        twin = self.here.twin()
        twin.run(script)
        if (snapshot := twin.snapshot()).damage:
            raise BrokenByGit(snapshot.damage)
        self._indexes |= snapshot.indexes()
        if "reset --soft" in script:
            moves = _moves_of_head_alone(changes(self._now.state, snapshot.state))
            self._soft_resets |= moves | _reversed(moves)
        return snapshot

    def _hear(self, event):
        if isinstance(event, Notice):
            self._said.append(event.text)
            self.log.append(f"  {event.text}")
        elif isinstance(event, ToolResult):
            self._output = event.text

    def _is_refused(self, name, before):
        """Whether it is as before, in a folder that a notice names, or whose `.git` it names."""
        named = re.findall(r"changes? to (.+?) did not land", " ".join(self._said))
        folders = (each.rstrip("/") + "/" for paths in named for each in paths.split(", "))
        path = f"{name[0]}/" if name[1] == "file" or name[0] == "." else f"{name[0]}/.git/"
        is_named = path.startswith(tuple(folders))
        return is_named and self._now.state.get(name) == before.state.get(name)

    def _require_coherent(self, before):
        shared = self._now.shared_branches() - before.shared_branches()
        require(not shared, f"two worktrees are on one branch: {shared}")
        soft = _moves_of_head_alone(changes(before.state, self._now.state)) & self._soft_resets
        astray = {top for top, _ in self._now.indexes() - self._indexes}
        astray -= {name[0] for name, _, _ in soft}
        require(not astray, f"an index was made for another commit: {astray}")

    def _require_held(self, words):
        lost = words - self._now.users_words
        require(not lost, f"work of the user's is lost: {lost}")
