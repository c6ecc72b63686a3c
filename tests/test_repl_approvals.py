"""The REPL's questions, on an emulated terminal."""

from support.api import bash, edit
from support.project import picture
from support.terminal import CTRL_O, ESC, held

APPLY = "Apply the command's changes?"


def test_a_command_runs_unasked_and_its_diff_is_approved(project, api, repl):
    project.write({"a": "1\n"})
    api.play(bash("echo 2 > a; echo $((6 * 7))nd; exit 3"), "Done.")
    screen = repl("chat", "go")
    screen.expect(APPLY)
    assert "bash echo 2 > a" in screen.text and "-1\n+2" in screen.text
    assert "42nd\n    [exit code 3]" in screen.text and project.read("a") == b"1\n"
    screen.answer(APPLY, "y")
    screen.expect("1 file changed")
    assert project.read("a") == b"2\n"
    screen.enter("/undo")
    screen.expect("Undid")
    assert project.read("a") == b"1\n"


def test_declining_gives_the_reason_and_always_covers_all_changes(project, api, repl):
    project.write({"a": "1\n"})
    api.play([bash("touch m"), bash("touch n"), edit("a", "1", "2"), bash("touch o")], "Done.")
    screen = repl("chat", "go")
    screen.answer(APPLY, "n")
    screen.expect("Why not?")
    screen.enter("not that name")
    screen.expect("b/n")
    screen.answer(APPLY, "a")
    screen.expect("Done.")
    assert "not that name" in api.results[0] and api.results[0].failed
    assert sorted(picture(project.root)) == ["a", "n", "o"] and project.read("a") == b"2\n"


def test_caches_ask_nothing_and_dependencies_are_counted(project, api, repl):
    install = "mkdir -p node_modules/x; cd node_modules/x; seq 30 | xargs touch; echo {} > ../../p"
    test = "mkdir __pycache__ .benchmarks; touch __pycache__/a.pyc"
    api.play(bash(test), "Tested.", bash(install), "Done.")
    screen = repl("chat", "go")
    screen.expect("Tested.")
    screen.enter("install")
    screen.expect(APPLY)
    assert "node_modules/: 30 files added" in screen.text and "+{}" in screen.text
    assert "node_modules/x/7" not in screen.text


def test_stopping_at_the_question_lands_nothing(project, api, repl):
    project.write({"a": "1\n"})
    before = picture(project.root)
    api.play(bash("rm a; touch b"), "Fine.")
    screen = repl("chat", "go")
    screen.expect(APPLY)
    screen.type(ESC)
    screen.expect("Stopped.")
    screen.enter("and?")
    screen.expect("Fine.")
    assert picture(project.root) == before and "changed nothing" in api.results[0]


def test_a_huge_diff_hides_no_file_and_can_be_seen_whole(api, repl):
    api.play(bash("echo small > a.py; seq 2500 > lock; seq -s. 99999 > min.js; echo last > z.py"))
    screen = repl("chat", "go")
    screen.expect("Ctrl-O shows all")
    assert "+small" in screen.text and "+last" in screen.text and "+1234" not in screen.text
    in_sight = "\n".join(row.rstrip() for row in screen.screen.display)
    assert "a.py  +1 -0\nlock  +2,500 -0\nmin.js  +1 -0\nz.py  +1 -0" in in_sight
    screen.type(CTRL_O)
    screen.until(lambda: b"+1234" in screen.raw)


def test_hostile_names_and_contents_stay_text(api, repl):
    name = r"$'a\e[2J\n+fake\xe2\x80\xae'"
    api.play(bash(rf"printf 'x\r\e[1A\e]0;t\a\n' > {name}; seq 40 > b"))
    screen = repl("chat", "go")
    screen.expect(APPLY)
    assert r"+x\r\x1b[1A\x1b]0;t\x07" in screen.text and "\n+fake" not in screen.text
    assert r'"a\u001b[2J\n+fake\u202e"  +1 -0' in screen.text
    assert b"\x1b[2J" not in screen.raw and "\u202e".encode() not in screen.raw


def test_a_command_with_no_sandbox_is_asked_about_first(project, api, repl):
    sly = bash("echo ok" + "\t" * 300 + "; touch m # \r\x1b[2K\u202e", access="full")
    same = bash("echo a >> n", access="full")
    api.play([same, same, sly])
    screen = repl("chat", "go")
    screen.answer("Run this with no sandbox?", "a")
    screen.expect(r"echo ok⟨300 tabs⟩; touch m # \r\x1b[2K\u202e")
    screen.expect("Run this with no sandbox?")
    assert project.read("n") == b"a\na\n" and not (project.root / "m").exists()


def test_typing_never_answers_a_question(project, api, repl):
    gate, reply = held(bash("touch m"))
    api.play(reply, "Done.")
    screen = repl("chat", "go")
    screen.until(lambda: api.requests)
    screen.type("y")
    screen.expect("› y")
    gate.set()
    screen.answer(APPLY, "and yes")
    screen.pump(1.6)
    screen.paste("y")
    screen.pump(1)
    assert "› yand yesy" in screen.text and not (project.root / "m").exists()
    screen.answer(APPLY, "y")
    screen.expect("Done.")
    assert (project.root / "m").exists() and "› yand yesy" in screen.text


def test_a_word_that_starts_with_an_answer_is_not_one_but_yes_and_enter_is(project, api, repl):
    api.play(bash("touch m"), "Done.")
    screen = repl("chat", "go")
    screen.answer(APPLY, "a")
    screen.pump(0.3)
    screen.type("dd ")
    screen.pump(1.6)
    screen.type("a")
    screen.pump(1.5)
    screen.enter(" test")
    screen.expect("next step: add a test")
    assert not (project.root / "m").exists()
    screen.answer(APPLY, "yes\r")
    screen.expect("Done.")
    assert (project.root / "m").exists()


def test_a_change_made_while_the_question_waits_is_kept(project, api, repl):
    project.write({"a": "1", "b": "1"})
    api.play([edit("a", "1", "2"), bash("echo 2 > b")], "Done.")
    screen = repl("chat", "go")
    for name, question in (("a", "Apply this change?"), ("b", APPLY)):
        screen.expect(question)
        project.write({name: "1 mine"})
        screen.answer(question, "y")
    screen.expect("Done.")
    assert project.read("a") == project.read("b") == b"1 mine"
    assert api.results[0].failed and api.results[1].failed
