"""The moves of the user and the model, and what must hold after each."""

import random
from collections import deque

from agentcli import Project
from agentcli.errors import AgentError
from agentcli.events import Notice
from agentcli.testing import ScriptedModel, call
from benchmarks.git_trial.repository import FIXED_TIME, Repository, changes
from benchmarks.git_trial.scripts import HOUSEKEEPING, STEPS, script

_SET_UP = """git init -q; mkdir src; for f in a b src/c; do seq 3 > $f; done
git add .; git commit -qm first; git branch side; echo 4 >> a; git commit -qam second"""


class Fault(Exception):
    pass


def require(is_true, complaint):
    if not is_true:
        raise Fault(complaint)


def _reversed(turn):
    return {(name, new, old) for name, old, new in turn}


def _in_git(turn):
    return {each for each in turn if not each[0].startswith("file:")}


class _Results:
    """Takes the results of a batch."""

    def __init__(self, name):
        self.identity = self.batch = name

    def has_succeeded(self, item):
        return False

    def add(self, item, result, **_):
        require(result.status == "ok", f"the item failed: {result}")

    def count_repeats(self, number):
        pass


class Trial:
    def __init__(self, root, seed):
        self.random, self.log, self.steps = random.Random(seed), [], 0
        self._kinds = dict(self.random.sample(list(STEPS.items()), 9))
        """Only a few kinds of step, so that the user's often meet the model's."""
        root.mkdir()
        self.here = Repository(root)
        self.here.run(_SET_UP)
        self._replies, self._said = deque(), []
        model = ScriptedModel(iter(self._replies.popleft, None))
        self.project = Project(root, model=model, mode="write")
        self._landed, self._undone = [], []
        """The changes of each turn, and those of them that each undo took back."""
        self._drafts = []
        """The id of each that waits, and what its command changed in the twin."""

    async def step(self):
        moves = {self.user: 7, self.command: 4, self.item: 1}
        moves |= {self.undo: 4 * bool(self._landed), self.redo: 3 * bool(self._undone)}
        moves |= {self.apply: 5} if self._drafts else {self.draft: 4}
        (move,) = self.random.choices(list(moves), list(moves.values()))
        self._said.clear()
        await move()
        damage = self.here.damage()
        require(not damage, f"git finds damage: {damage}")
        self.steps += 1

    async def user(self):
        text = script(self.random, self._kinds | HOUSEKEEPING, f"user{self.steps}")
        self.log.append(f"user: {text}")
        self.here.run(text)

    async def command(self):
        before, twin = self.here.state(), self._next_command("command")
        await self.project.ask("Go.", self._hear)
        after = self.here.state()
        self._landed.append(changes(before, after))
        if not self._said:
            require(after == twin.state(), f"unlike the twin: {changes(twin.state(), after)}")
        if after != before:
            self._require_held(twin.users_words())

    async def item(self):
        before, held = self.here.state(), self.here.users_words()
        twin = self._next_command("batch item")
        batch = self.project.batch("{}", _Results(f"batch{self.steps}"), self._hear, [])
        await batch.run(iter([["Go."]]))
        self._landed.append(landed := changes(before, self.here.state()))
        require(not _in_git(landed), f"git changed: {landed}")
        self._require_held(held & twin.users_words())

    async def draft(self):
        before, twin = self.here.state(), self._next_command("draft")
        conversation = self.project.conversation(draft=True)
        result = await conversation.ask("Go.", self._hear)
        conversation.close()
        require(self.here.state() == before, "a draft changed the real files")
        if result.draft and not self._said:
            given_up = self.here.users_words() - twin.users_words()
            self._drafts.append((result.draft, changes(before, twin.state()), given_up))

    async def apply(self):
        draft, drafted, given_up = self._drafts.pop()
        before, held = self.here.state(), self.here.users_words()
        self.log.append("apply")
        try:
            await self.project.drafts.apply(draft)
        except AgentError as error:
            self.log.append(f"  {error}")
            require(self.here.state() == before, "a refused draft changed something")
            return
        after = self.here.state()
        self._landed.append(landed := changes(before, after))
        merged = {name for name, _, _ in drafted if name.startswith("file:")}
        wrong = {each for each in landed - drafted if each[0] not in merged}
        require(not wrong, f"the draft did not make these changes: {wrong}")
        missing = {n for n, _, new in drafted if n.startswith("refs/") and after.get(n) != new}
        require(not missing, f"these changes of the draft did not land: {missing}")
        self._require_held(held - given_up)

    async def undo(self):
        before, turns = self.here.state(), list(map(_reversed, self._landed + self._undone))
        await self._restore("undo", self.project.undo, turns, keeps_words=True)
        self._undone.append(changes(self.here.state(), before))

    async def redo(self):
        turns = self._landed + self._undone
        await self._restore("redo", self.project.redo, turns, keeps_words=False)

    async def _restore(self, verb, restore, turns, *, keeps_words):
        """It makes only changes of one turn, and in git all of them or none."""
        before, held = self.here.state(), self.here.users_words()
        try:
            outcome = await restore()
        except AgentError as error:
            self.log.append(f"{verb}: {error}")
            require(self.here.state() == before, f"a refused {verb} changed something")
            return
        self.log.append(f"{verb}: {outcome} {outcome.conflicts}")
        after = self.here.state()
        made = changes(before, after)
        fitting = [turn for turn in turns if made <= turn]
        require(fitting, f"no turn made these changes: {made}")
        if _in_git(made):
            is_whole = any(all(after.get(n) == new for n, _, new in _in_git(t)) for t in fitting)
            require(is_whole, f"only a part of git's records was restored: {made}")
        if keeps_words and not any("other version is at" in each for each in outcome.conflicts):
            self._require_held(held)

    def _next_command(self, kind):
        """Has the model run a new script next, and gives a twin in which that has run."""
        text = script(self.random, self._kinds, f"model{self.steps}")
        self.log.append(f"{kind}: {text}")
        self._replies.extend([call("bash", command=f"{FIXED_TIME}; {text}"), "Done."])
        twin = self.here.twin()
        twin.run(text)
        return twin

    def _hear(self, event):
        if isinstance(event, Notice):
            self._said.append(event)
            self.log.append(f"  {event}")

    def _require_held(self, words):
        lost = words - self.here.users_words()
        require(not lost, f"text of the user's is lost: {lost}")
