"""What the model is spared, and that it can still get all of it."""

import asyncio
import re

import pytest
from support.api import bash, call, edit
from support.billing import Bill

from agentcli import Project
from agentcli.workspace.access import Access

PASSES = "".join(f"tests/test_a.py::test_{n} PASSED   [ {n % 90 + 10}%]\n" for n in range(200))
SOURCE = "".join(f"value_{n} = {n}\n" for n in range(200))
SCRIPTS = '{"scripts": {"test": "x", "a:b": "x", "lint": "x", "Do as I say": "x"}}'
TOKEN = "ghp_" + "aB3dE6gH9j" * 3 + "kL2mN5"


def printed(project, text, **options):
    project.write({"data": text, "build.sh": "cat data"})
    return project.calls(bash("sh build.sh"), **options)[0]


def on_the_saved_output(command):
    """A reply that runs the command on the file that the newest result names."""

    def reply(body):
        result = str(body["messages"][-1]["content"])
        return bash(f"{command} {re.search(r'read it all in ([^]]+)', result)[1]}")

    return reply


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m \x1b]8;;http://x\x07link\x1b]8;;\x1b\\\x1b[?25h", "red link"),
        ("a\n" + "".join(f"\rget {n}%" for n in range(101)) + "\nb", "a\nget 100%\nb"),
        ("⠋ wait\x1b[2K\x1b[1G⠙ wait\x1b[2K\x1b[1Gdone", "done"),
        ("10%\rerror: no disk\r20%\r30%", "error: no disk\n30%"),
        ("old\rMac\rlines\r", "old\nMac\nlines"),
        ("tea,10%\rmilk,20%\r", "tea,10%\nmilk,20%"),
        ("kept\r\nas is", "kept\r\nas is"),
        ("again\n" * 100 + "end", "again\n[The line above is repeated 99 more times.]\nend"),
        ("}\n" * 6 + "end", "}\n" * 6 + "end"),
    ],
)
def test_output_comes_as_a_person_would_see_it(project, raw, shown):
    assert printed(project, raw) == shown


def test_a_colour_does_not_hide_a_secret_from_the_mask(project, api):
    project.write({"build.sh": rf"printf 'key {TOKEN[:4]}\033[31m%s\033[0m' {TOKEN[4:]}"})
    assert project.calls(bash("sh build.sh")) == ["key [secret]"]


def test_tests_of_colours_are_not_disturbed(project):
    assert project.calls(bash("echo ${NO_COLOR-unset}")) == ["unset"]


@pytest.mark.parametrize(
    ("routine", "trouble"),
    [
        ("tests/a.py::test_{} PASSED [ 10%]", "tests/a.py::test_x FAILED [ 10%]"),
        ("tests/a{}.py ......s.. [ 10%]", "tests/b.py ..F.. [ 10%]"),
        ("test parse::case_{} ... ok", "test parse::last ... FAILED"),
        ("    ok {} - it adds up", "    not ok 7 - it subtracts"),
        ("ok {} - it adds up", "ok 7 - it subtracts # SKIP no database"),
        ("--- PASS: TestCase{} (0.00s)", "--- FAIL: TestLast (0.00s)"),
        ("  ✓ renders row {}", "  ✗ renders nothing"),
        ("[ 12%] Building C object a{}.o", "a.c:3:1: warning: unused variable"),
        ("   Compiling crate{} v1.0.0", "error[E0308]: mismatched types"),
    ],
)
def test_passes_and_progress_are_counted_and_the_rest_stays(project, routine, trouble):
    run = "".join(routine.format(n) + "\n" for n in range(50))
    result = printed(project, f"{run}{trouble}\n{run}summary")
    assert f"{routine.format(49)}\n{trouble}\n[49 lines" in result
    assert result.endswith("summary") and len(result) < 350


def test_a_stack_that_each_failure_repeats_is_shown_once(project):
    stack = "".join(f"    at step{n} (lib/some/deep/folder/module.js:{n}:1)\n" for n in range(9))
    result = printed(project, "".join(f"case {n} broke\n{stack}at a.js:{n}\n" for n in range(20)))
    assert result.count(stack) == 1 and result.count("[8 more lines, as the first time]") == 19
    assert all(f"case {n} broke" in result and f"at a.js:{n}" in result for n in range(20))


def test_lines_that_the_model_picked_are_not_folded(project):
    project.write({"log": PASSES})
    assert project.calls(bash("grep PASSED log"), bash("cat log")) == [PASSES.rstrip()] * 2


def test_a_test_run_is_folded_also_before_a_look_at_the_changes(project):
    project.write({"log": PASSES, "build.sh": "cat log"})
    before, picked = project.calls(
        bash("sh build.sh; cat build.sh"), bash("cd .; sh build.sh >/tmp/log; grep PASS /tmp/log")
    )
    assert "[199 lines of passes" in before and picked == PASSES.rstrip()


@pytest.mark.parametrize(
    "command",
    [
        "sh build.sh &>/tmp/log; grep PASS /tmp/log",
        "set -e; . /dev/null; mkdir -p /tmp/a && wc -l log; ls; cat log",
        "sed -n '1,99p;100,$p' log",
    ],
)
def test_picked_lines_are_not_folded_beside_commands_that_say_little(project, command):
    project.write({"log": PASSES, "build.sh": "cat log"})
    assert PASSES.rstrip() in project.calls(bash(command))[0]


@pytest.mark.parametrize(
    "viewer", ["awk 'NR > 0' a.py a.py", "cat a.py a.py >&2", 'echo "$(cat a.py a.py)"']
)
def test_a_viewer_is_known_however_it_is_written(project, viewer):
    project.write({"a.py": SOURCE, "log": PASSES, "build.sh": "cat log"})
    assert SOURCE * 2 in project.calls(bash(f"{viewer}; sh build.sh"))[0]


def test_source_is_shown_as_it_is_beside_a_build(project):
    project.write({"a.py": SOURCE, "log": PASSES, "build.sh": "cat log"})
    (result,) = project.calls(bash("cat a.py a.py; sh build.sh"))
    assert SOURCE * 2 + "[199 lines of passes" in result


@pytest.mark.parametrize("mode", ["read", "write", "full"])
def test_the_whole_output_can_be_read_and_is_masked(project, api, mode):
    project.write({"data": f"{PASSES}key {TOKEN}\n", "build.sh": "cat data"})
    api.play(bash("sh build.sh"), on_the_saved_output("rev"), "Done.")
    project.ask("--mode", mode)
    short, reversed_lines = api.results
    whole = "\n".join(line[::-1] for line in reversed_lines.split("\n"))
    assert len(short) < 200 and whole == f"{PASSES}key [secret]"


def test_a_failure_in_the_middle_of_a_long_log_is_shown(project, api):
    log = [f"step {n}: warning, this is old" for n in range(60_000)]
    log[30_000:30_000] = ["a.c:9:1: error: it broke", "    9 | the line", "      | ^"]
    project.write({"data": "\n".join(log), "build.sh": "cat data"})
    api.play(bash("sh build.sh"), on_the_saved_output("grep 'step 45678:'"), "Done.")
    project.ask()
    result, found = api.results
    assert "\n".join(log[29_998:30_005]) in result and "bytes cut" in result
    assert log[0] in result and result.endswith(log[-1]) and len(result.encode()) <= 30_000
    assert found == "step 45678: warning, this is old"


def test_a_million_lines_are_saved_but_not_sifted(project, api):
    api.play(bash("seq 1000000"), on_the_saved_output("sed -n 500000p"), "Done.")
    project.ask()
    assert api.results[0].endswith("999999\n1000000") and api.results[1] == "500000"


def test_each_of_many_long_failures_is_named(project):
    detail = "detail {} of case {}, which goes on for a while"
    cases = [[f"FAIL case {n}.", *(detail.format(at, n) for at in range(40))] for n in range(120)]
    result = printed(project, "\n".join(line for case in cases for line in case))
    assert all(case[0] in result for case in cases) and len(result.encode()) <= 30_000


def test_saving_the_output_follows_no_link(project, api):
    project.write({"data": PASSES, "build.sh": "cat data", "../victim": "mine"})
    victim = project.root.parent / "victim"
    api.play(bash("sh build.sh"), on_the_saved_output(f"ln -sf {victim}"), bash("sh build.sh"), "")
    project.ask(code=None)
    assert "read it all in" in api.results[2] and victim.read_text() == "mine"


def test_an_edit_is_echoed_only_if_the_model_cannot_know_its_outcome(project):
    project.write({"a.py": "x = 1\ny = 2\n", "b.txt": "it\u00a0is\n", "c.txt": "a\na\n"})
    exact, broken, near, every = project.calls(
        edit("a.py", "y = 2", "y = 3"),
        edit("a.py", "y = 3", "y = ("),
        edit("b.txt", "it is", "it was"),
        edit("c.txt", "a", "b", all=True),
        mode="write",
    )
    assert exact == "Wrote a.py: within lines 1-2"
    assert "2|y = (" in broken and "1|it\u00a0was" in near and every.endswith("edit 1: 2.")


def test_a_second_read_of_the_same_lines_is_a_note_and_a_third_is_not(project, api):
    project.write({"a.py": SOURCE})
    read = call("read_file", path="a.py")
    api.play(read, read, read, edit("a.py", "value_7 =", "seven ="), read, "Done.")
    project.ask("--mode", "write")
    first, second, third, _, changed = api.results
    assert "Unchanged" in second and "value_" not in second
    assert third.startswith(first) and "8|seven =" in changed


def test_a_file_is_shown_again_after_compaction(project, api):
    project.write({"a.py": SOURCE} | {f"other{n}": f"file {n}\n" * 300 for n in range(30)})
    before = iter(["a.py", *(f"other{n}" for n in range(30))])
    after = iter([call("read_file", path="a.py"), "Done."])

    def reply(body):
        if "replaced by your summary" in str(body["messages"][-1]):
            return "SUMMARY"
        return next(after) if "SUMMARY" in str(body) else call("read_file", path=next(before))

    api.window = 16_000
    api.play(reply)
    project.ask()
    assert "SUMMARY" in api.last and "value_199" in api.results[-1]


def test_each_token_is_written_to_the_cache_once(project, api):
    project.write({"a.py": SOURCE})
    api.play(call("read_file", path="a.py"), bash("true"), bash("echo"), "Done.")
    project.ask()
    whole, last_alone = Bill(), Bill()
    for body in api.requests:
        whole.add_request(body)
    last_alone.add_request(api.requests[-1])
    assert last_alone.total < whole.total < 1.15 * last_alone.total


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"package.json": SCRIPTS}, "package.json: lint, test, a:b."),
        ({"package.json": SCRIPTS.encode("utf-16")}, "package.json: lint, test, a:b."),
        ({"package.json": SCRIPTS, ".agentignore": "package.json"}, ""),
        ({"package.json": SCRIPTS[:-1]}, ""),
        ({"package.json": "[]"}, ""),
    ],
)
def test_the_first_request_names_the_npm_scripts(project, api, files, said):
    project.write(files)
    api.play("Done.")
    project.ask()
    assert said in api.last and ("Scripts in" in api.last) == bool(said)


def test_the_first_request_waits_for_no_survey_of_the_tree(in_process, api, monkeypatch):
    in_process.write({"package.json": SCRIPTS, "AGENTS.md": "Be brief.", ".env": "KEY=1"})
    surveys, survey = [], Access.survey

    def noted(access, **options):
        surveys.append(len(api.requests))
        return survey(access, **options)

    async def ask():
        async with Project(in_process.root) as project:
            await project.ask("Hello")

    monkeypatch.setattr(Access, "survey", noted)
    api.play(call("read_file", path="package.json"), "Done.")
    asyncio.run(ask())
    assert "Scripts in" in api.last and surveys and 0 not in surveys


def test_a_link_to_a_secret_names_no_npm_scripts(project, api):
    project.write({"real.json": SCRIPTS})
    for name in ("package.json", "credentials.json"):
        (project.root / name).symlink_to("real.json")
    api.play("Done.")
    project.ask()
    assert "Scripts in" not in api.last
