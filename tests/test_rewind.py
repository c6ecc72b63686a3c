"""A rewind that is stopped between two turns puts back what it had undone, or says so."""

import asyncio
import errno
import itertools
import shutil
import threading

import pytest
from support.api import bash
from support.project import picture, until

from agentcli import Project
from agentcli.errors import AgentError
from agentcli.session.session import Session
from agentcli.threads import Abandoned, in_background, stop_if_abandoned
from agentcli.undo import restoring
from agentcli.undo.history import UndoHistory
from agentcli.undo.landing import Landing
from agentcli.undo.lasting.draft import LastingDraft
from agentcli.undo.restoring import Rewind, Selection
from agentcli.workspace import Workspace

TURNS = ["first", "second"]


@pytest.fixture
def history(in_process):
    in_process.write({"a": "0", "b": "0"})
    history = UndoHistory(Workspace(in_process.root), print)
    change(history, "first", "a", b"0", b"1")
    change(history, "second", "b", b"0", b"2")
    return history


def change(history, turn, name, old, new):
    history.write(turn, history.workspace.locate(name), old, new)


def before_landings(monkeypatch, mishaps):
    """The second turn's undo is number 1, the first's is 2, and putting back is 3."""
    numbers, land = itertools.count(1), Landing.land

    def land_after_a_mishap(*arguments):
        mishaps.get(next(numbers), lambda: None)()
        land(*arguments)

    monkeypatch.setattr(Landing, "land", land_after_a_mishap)


def full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def cancel():
    raise Abandoned


def test_it_says_what_stays_undone_if_the_disk_stays_full(in_process, history, monkeypatch):
    before_landings(monkeypatch, {2: full, 3: full})
    with pytest.raises(AgentError, match=r"halfway: No space left on device\. .* 1 turn "):
        Rewind(history, TURNS).run()
    assert in_process.read("b") == b"0"
    in_process.run("redo")
    assert in_process.read("a") + in_process.read("b") == b"12"


def test_it_says_so_if_a_file_was_saved_meanwhile(in_process, history, monkeypatch):
    before_landings(monkeypatch, {2: lambda: (in_process.write({"b": "mine"}), full())})
    with pytest.raises(AgentError, match="halfway"):
        Rewind(history, TURNS).run()
    assert in_process.read("b") == b"mine"


@pytest.mark.parametrize(("mishap", "error"), [(full, AgentError), (cancel, Abandoned)])
def test_all_is_put_back(in_process, history, monkeypatch, mishap, error):
    before = picture(in_process.root)
    before_landings(monkeypatch, {2: mishap})
    with pytest.raises(error) as raised:
        Rewind(history, TURNS).run()
    assert picture(in_process.root) == before and "halfway" not in str(raised.value)


def test_a_cancellation_does_not_stop_the_putting_back(in_process, history, monkeypatch):
    cancelled = threading.Event()
    before_landings(monkeypatch, {2: full, 3: cancelled.set})
    rewind = in_background(lambda: Rewind(history, TURNS).run(), cancelled)
    assert rewind.exception(timeout=60) and in_process.read("b") == b"2"


def test_a_folder_that_the_user_removed_does_not_come_back(in_process, api, monkeypatch):
    in_process.write({"gone/deep/file": "0"})
    api.play(bash("touch a"), "Done.", bash("rm gone/deep/file"), "Done.")

    async def rewind():
        async with Project(in_process.root, mode="write") as project:
            conversation = project.conversation()
            await conversation.ask("Go.")
            await conversation.ask("Go.")
            shutil.rmtree(in_process.root / "gone")
            before_landings(monkeypatch, {2: full})
            with pytest.raises(AgentError, match="Nothing was changed"):
                await conversation.rewind(conversation.turns()[0].id)

    asyncio.run(rewind())
    assert list(picture(in_process.root)) == ["a"]


def test_it_takes_back_all_of_a_turn_that_was_undone_as_it_ran_and_redone(in_process, history):
    restoring.undo(history, Selection())
    change(history, "second", "c", None, b"3")
    restoring.redo(history, Selection())
    Rewind(history, ["second"]).run()
    assert in_process.read("b") == b"0" and not (in_process.root / "c").exists()


def test_a_part_of_a_turn_that_has_to_stay_does_not_keep_the_other(in_process, history):
    restoring.undo(history, Selection())
    change(history, "second", "c", None, b"3")
    restoring.redo(history, Selection())
    in_process.write({"b": "mine"})
    Rewind(history, ["second"]).run()
    assert in_process.read("b") == b"mine" and not (in_process.root / "c").exists()


def is_abandoned():
    try:
        stop_if_abandoned()
    except Abandoned:
        return True
    return False


def cancel_a_rewind(project, api, arrange):
    """`arrange` is given what cancels it, to be called from its thread."""
    api.play(bash("touch a"), "Done.", bash("touch b"), "Done.")

    async def rewind():
        async with Project(project.root, mode="write") as opened:
            conversation, loop = opened.conversation(), asyncio.get_running_loop()
            await conversation.ask("Go.")
            await conversation.ask("Go.")
            task = asyncio.create_task(conversation.rewind(conversation.turns()[0].id))
            arrange(lambda: (loop.call_soon_threadsafe(task.cancel), until(is_abandoned)))
            await asyncio.wait([task])
            assert len(conversation.turns()) == 2
            return task

    return asyncio.run(rewind())


def test_a_cancelled_one_says_what_stays_undone(in_process, api, monkeypatch):
    def arrange(stop):
        before_landings(monkeypatch, {2: stop, 3: full})

    task = cancel_a_rewind(in_process, api, arrange)
    assert not task.cancelled() and list(picture(in_process.root)) == ["a"]
    assert "halfway: it was cancelled. What it undid of 1 turn " in str(task.exception())


def test_one_that_is_cancelled_as_its_last_turn_lands_is_put_back(in_process, api, monkeypatch):
    numbers, land = itertools.count(1), Landing.land

    def arrange(stop):
        def land_and_stop(*arguments):
            land(*arguments)
            if next(numbers) == 2:
                stop()

        monkeypatch.setattr(Landing, "land", land_and_stop)

    assert cancel_a_rewind(in_process, api, arrange).cancelled()
    assert sorted(picture(in_process.root)) == ["a", "b"]


def test_one_that_is_cancelled_again_and_again_is_put_back(in_process, api, monkeypatch):
    numbers, land, put_back = itertools.count(1), Landing.land, Rewind.put_back
    is_wanted_back = threading.Event()

    def note_and_put_back(*arguments):
        is_wanted_back.set()
        put_back(*arguments)

    def arrange(stop):
        def land_and_stop(*arguments):
            land(*arguments)
            if next(numbers) == 2:
                until(lambda: stop() and is_wanted_back.is_set())
                stop()
                stop()

        monkeypatch.setattr(Landing, "land", land_and_stop)
        monkeypatch.setattr(Rewind, "put_back", note_and_put_back)

    assert cancel_a_rewind(in_process, api, arrange).cancelled()
    assert sorted(picture(in_process.root)) == ["a", "b"]


def fail_a_rewind(project, api, monkeypatch, failing, *, in_a_draft):
    """Gives the error, and the files that the conversation's turns have still changed."""
    api.play(bash("touch a"), "Done.", bash("touch b"), "Done.")

    async def rewind():
        async with Project(project.root, mode="write") as opened:
            conversation = opened.conversation()
            await conversation.ask("Go.")
            if in_a_draft:
                conversation.work_in_a_draft()
            await conversation.ask("Go.")
            for owner, name in failing:
                monkeypatch.setattr(owner, name, full)
            ids = [turn.id for turn in conversation.turns()]
            with pytest.raises((AgentError, OSError)) as raised:
                await conversation.rewind(ids[0])
            assert len(conversation.turns()) == 2
            shown = await conversation.changes.diff((), ids, newest_only=False)
            return str(raised.value), [name for name in "ab" if f"b/{name}" in shown]

    return asyncio.run(rewind())


@pytest.mark.parametrize(
    ("log", "in_a_draft"), [(Session, False), (Session, True), (LastingDraft, True)]
)
def test_one_that_cannot_be_logged_is_put_back(in_process, api, monkeypatch, log, in_a_draft):
    failing = [(log, "rewind" if log is Session else "append")]
    error, changed = fail_a_rewind(in_process, api, monkeypatch, failing, in_a_draft=in_a_draft)
    assert changed == ["a", "b"] and "halfway" not in error


def test_it_counts_what_stays_undone_in_a_draft_too(in_process, api, monkeypatch):
    before_landings(monkeypatch, {3: full})  # the first turn, its undo, and putting that back
    failing = [(Session, "rewind"), (LastingDraft, "go_forward")]
    error, changed = fail_a_rewind(in_process, api, monkeypatch, failing, in_a_draft=True)
    assert not changed and "No space left on device. What it undid of 2 turns " in error


def test_in_a_draft_it_says_how_to_redo_a_turn_from_before_it(in_process, api, monkeypatch):
    before_landings(monkeypatch, {3: full})
    failing = [(Session, "rewind")]
    error, changed = fail_a_rewind(in_process, api, monkeypatch, failing, in_a_draft=True)
    assert changed == ["b"] and "`agent redo`" in error
    in_process.run("redo")
    assert list(picture(in_process.root)) == ["a"]
