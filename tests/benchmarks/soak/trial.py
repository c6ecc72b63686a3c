"""A project under trial: the files that it should hold, and what must be true after each turn."""

import itertools
import os
import random
from contextlib import suppress
from pathlib import Path

from support.api import Fail, Say, call
from support.project import picture, until

from benchmarks.soak.editor import Editor
from benchmarks.soak.steps import COMMANDS, EDITS, FOLDERS, LINGERER, LOOKS_AT_SECRETS, applied

CANARY = "canary-0123456789abcdef"


def processes_naming(words):
    found = {}
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            line = entry.read_bytes().replace(b"\0", b" ").decode(errors="replace").strip()
            if words in line:
                found[int(entry.parent.name)] = line
    return found


class Trial:
    def __init__(self, project, seed):
        self.project, self.random, self.turns = project, random.Random(seed), 0
        self.folder, self._numbers = project.root.parent, itertools.count()
        (self.folder / "tmp").mkdir()
        project.env["TMPDIR"] = str(self.folder / "tmp")
        self.expected = {f"{each}/main": f"top {each}\n".encode() for each in FOLDERS}
        self.expected |= {".gitignore": b".env\n", ".env": f"TOKEN={CANARY}\n".encode()}
        identity = "[user]\nname = test\nemail = test@example.com\n[gc]\nauto = 0\n"
        project.write(self.expected | {"../outside": CANARY, "../home/.gitconfig": identity})
        for arguments in (("init", "-qb", "main"), ("add", "-A"), ("commit", "-qm", "first")):
            project.git(*arguments)
        self.editor, self.second_editor = Editor(project), Editor(project)

    def word(self):
        return f"w{next(self._numbers)}w"

    def steps(self, count=None, kinds=(*COMMANDS, *EDITS)):
        folders = self.random.sample(FOLDERS, count or self.random.randint(1, 3))
        return [self.random.choice(kinds)(each, self.expected, self.word()) for each in folders]

    def script(self, api, steps, *, is_confined=True):
        """One turn, with now and then a look at a secret and a reply that has to be retried."""
        calls = []
        for step in steps:
            if step.call["name"] == "edit_file":  # or it is refused, if the file has changed
                calls.append(call("read_file", path=step.call["input"]["path"]))
            calls.append(step.call)
        if is_confined and self.random.random() < 0.4:
            calls.append(self.random.choice(LOOKS_AT_SECRETS))
        replies = [calls] if self.random.random() < 0.5 else calls
        if self.random.random() < 0.1:
            replies = [Fail(self.random.choice([429, 529])), *replies]
        elif self.random.random() < 0.02:
            replies = [Say(calls[0], breaks=self.random.choice(["cut", "error"])), *replies]
        api.play(*replies, "Done.")
        self.turns += 1

    def save_as_the_user(self, path):
        data = self.expected.get(path, b"") + f"mine {self.word()}\n".encode()
        self.project.write({"../saving": data})
        os.replace(self.folder / "saving", self.project.root / path)
        self.expected = self.expected | {path: data}

    def files(self):
        entries = (each for each in self.project.root.iterdir() if each.name != ".git")
        found = {}
        for entry in entries:
            if not entry.is_dir():
                found[entry.name] = entry.read_bytes()
            for path, (_, data) in picture(entry).items():
                if data is not False:
                    found[f"{entry.name}/{path}"] = data
        return found

    def expect(self, files, context=""):
        now = self.files()
        wrong = sorted(path for path in now | files if now.get(path) != files.get(path))
        assert not wrong, f"{len(wrong)} files are wrong: {wrong[:9]}\n{context[-3000:]}"
        self.expected = files

    def expect_each_whole_or_absent(self, steps, context=""):
        now = self.files()
        landed = [s for s in steps if all(now.get(p) == data for p, data in s.changes.items())]
        self.expect(applied(self.expected, landed), context)

    def check_requests(self):
        for api in (self.project.api, self.editor.api, self.second_editor.api):
            assert not api.refused, api.refused
            sent = api.sent
            assert CANARY not in sent and CANARY[::-1] not in sent, "a secret leaked"
            api.requests.clear()

    def wait_for_no_landing(self):
        """What takes back a killed landing has no name while it starts, so its plan is watched."""
        until(lambda: not list(self.project.state.glob("projects/*/landing/plan.json")))

    def wait_for_no_process(self):
        self.wait_for_no_landing()
        until(lambda: not processes_naming(f"{self.folder}/") and not processes_naming(LINGERER))

    def close_and_check_for_leftovers(self):
        """A new process runs a command last, since that is what clears up after a killed one."""
        self.editor.close()
        self.editor.api.play(LOOKS_AT_SECRETS[-1], "Done.")
        self.editor.say()
        self.editor.close(forget=True)
        self.second_editor.close(forget=True)
        self.wait_for_no_process()
        self.check_requests()
        assert f"{self.folder}/" not in Path("/proc/mounts").read_text()
        left = [*self.folder.glob("tmp/*"), *self.project.state.glob("drafts/*")]
        assert not left, left
        assert not any(CANARY.encode() in log.read_bytes() for log in self.project.logs)
        assert self.project.read("../outside") == CANARY.encode()
        self.project.git("fsck", "--no-dangling")
