"""Reports of failures lose their bulk, and keep every name, message and place."""

import re
import subprocess
import sys

import pytest
from support.api import Say, bash, read
from support.project import write

FRAMES = "".join(f"      at step{n} (lib/deep/module.js:{n}:1)\n" for n in range(6))
FOREIGN = "".join(f"      at run{n} (node_modules/runner/run.js:{n}:1)\n" for n in range(6))
WARNINGS = "".join(f"src/a.c:{n}:1: warning: unused variable number_{n}\n" for n in range(40))


def jest_failure(n):
    return (
        f"  ● adds {n}\n\n    Expected: {n}\n    Received: 0\n\n"
        f"      8 |   const before_{n} = 1;\n    > 9 |   expect(add({n})).toBe({n});\n"
        f"        |                  ^\n     10 |   const after_{n} = 1;\n\n"
        f"{FRAMES}      at Object.<anonymous> (tests/a.test.js:{n}:5)\n{FOREIGN}\n"
    )


def build(project, text):
    project.write({"data": text, "build.sh": "cat data"})
    return bash("sh build.sh 2>&1 | tail -n 5000")


def test_later_failures_keep_only_the_line_and_the_ends_of_the_stack(project):
    report = "FAIL a.test.js\n" + "".join(map(jest_failure, range(10))) + "Tests: 10 failed"
    (result,) = project.calls(build(project, report))
    for n in range(10):
        needed = (f"● adds {n}", f"Expected: {n}", f"expect(add({n}))", f"a.test.js:{n}:5")
        assert all(each in result for each in needed)
        assert (f"before_{n}" in result) == (n < 2)
    assert FRAMES in result and "node_modules" not in result and result.endswith("10 failed")


def test_pytest_quotes_only_the_source_near_a_fault(project):
    steps = "".join(f"    step_{n} = {n}\n" for n in range(40))
    tests = (
        f"def test_{n}():\n{steps}    print('    said {n}')\n    assert {n} < 0\n" for n in range(4)
    )
    project.write({"test_a.py": "".join(tests)})
    report = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=project.root, capture_output=True, text=True
    ).stdout
    (result,) = project.calls(build(project, report))
    for n in range(4):
        needed = (f"E       assert {n} < 0", f"test_a.py:{43 * (n + 1)}:", f"\n    said {n}\n")
        assert all(each in result for each in needed)
    assert "step_39" in result and "step_20" not in result and len(result) < len(report) / 2


def test_a_place_in_the_root_is_relative_but_a_value_is_not(project):
    places = WARNINGS.replace("src/", f"{project.root}/src/")
    (result,) = project.calls(build(project, f"{places}expected {project.root}/a.txt"))
    assert result.endswith(f"{WARNINGS}expected {project.root}/a.txt")


def test_a_path_with_a_line_stays_whole_in_a_value(project):
    place = f"{project.root}/a.py:3"
    values = f"E   assert '{place}' == 'a.py:3'\n- {place}\n  actual: |-\n    {place}\n"
    frames = f'  File "{project.root}/a.py", line 3\n    at f ({place}:1)\n    at {place}:1'
    places = WARNINGS.replace("src/", f"{project.root}/src/")
    (result,) = project.calls(build(project, places + values + frames))
    assert result.endswith(values + frames.replace(f"{project.root}/", ""))


def test_later_failures_keep_their_values_and_the_projects_line_that_threw(project):
    value = "  actual: |-\n    1|ann\n\n    2 | bob\n    |\n"
    thrown = f"      at open (node:fs:573:18)\n{FRAMES}      at test (a.test.js:9:1)\n{FOREIGN}"
    report = "".join(map(jest_failure, range(4))) + f"not ok 5 - rows\n{value}{thrown}"
    (result,) = project.calls(build(project, report))
    last = result.partition("not ok 5")[2]
    assert value in last and "step1" not in last
    assert all(each in last for each in ("node:fs:573", "module.js:0:1", "a.test.js:9:1"))


def test_a_message_of_pytests_with_no_stack_is_not_taken_for_source(project):
    message = "wanted:\n    one\n\n> got two"
    others = "".join(map(jest_failure, range(4)))
    (result,) = project.calls(build(project, f"{others}____ test_a ____\n{message}"))
    assert result.startswith("[Shortened") and result.endswith(message)


def test_a_build_that_is_run_again_shows_what_is_new(project, api):
    def with_an_error(body):
        return build(project, f"{WARNINGS}src/b.c:1:1: error: new")

    again = bash("sh build.sh")
    api.play(build(project, WARNINGS), with_an_error, again, bash("cat data"), "Done.")
    project.ask()
    first, second, third, viewed = api.results
    assert first == WARNINGS.rstrip() and viewed.startswith(WARNINGS)
    news = "number_0\n[39 more lines, as in an earlier result]\nsrc/b.c:1:1: error: new"
    assert second.endswith(news) and third.endswith(news)


@pytest.mark.parametrize(
    ("files", "error"), [("main.c", "undefined reference to"), ("main.c a.c a.c", "definition of")]
)
def test_a_linkers_errors_name_each_symbol_once(project, files, error):
    names = [f"symbol_{number}" for number in range(30)]
    calls = "".join(f"int {name}(void); {name}(); {name}();\n" for name in names)
    defined = "".join(f"int {name}(void) {{ return 0; }}\n" for name in names)
    project.write({"main.c": f"int main(void) {{\n{calls}}}\n", "a.c": defined})
    [result] = project.calls(bash(f"cc {files}"))
    assert result.count(error) == 4 and "ld returned 1" in result and len(result) < 1500
    assert set(re.findall(r"symbol_\d+", result)) == set(names)


def test_a_resumed_conversation_still_has_the_earlier_output(project, api):
    api.play(build(project, WARNINGS), "One.", bash("sh build.sh"), "Two.")
    project.ask()
    project.ask("-c")
    assert api.results[-1].endswith("number_0\n[39 more lines, as in an earlier result]")


def test_the_totals_of_a_test_run_are_never_left_to_an_earlier_result(project, api):
    run = build(project, f"{WARNINGS}Tests: 3 failed, 80 passed\n{WARNINGS.upper()}")
    api.play(run, run, "Done.")
    project.ask()
    assert "earlier result]\nTests: 3 failed, 80 passed\n[40 more lines" in api.results[-1]


def test_a_later_call_that_ends_sooner_does_not_count_as_earlier(project, api):
    build(project, WARNINGS)
    slow, quick = project.calls(bash("sleep 0.5; sh build.sh"), bash("sh build.sh"))
    assert "number_20" in slow and "number_0" in quick


def test_only_what_this_conversation_holds_counts_as_earlier(project, api, repl):
    run = build(project, WARNINGS)
    api.play(run, "One.", run, "Two.")
    screen = repl()
    screen.enter("Build")
    screen.expect("One.")
    screen.enter("/clear")
    screen.enter("Build")
    screen.expect("Two.")
    assert api.results == [WARNINGS.rstrip()]


@pytest.mark.parametrize("again", [bash("sh build.sh"), read("data")])
def test_the_result_that_outlives_a_compaction_stands_alone(project, api, again):
    build(project, WARNINGS)
    write(project.config, {"config.toml": "compact-at = 10000"})
    api.play(
        Say("Some words. " * 2200, again), Say("More words. " * 600, again), "SUMMARY", "Done."
    )
    project.ask()
    assert "SUMMARY" in api.last and len(api.results) == 1
    assert "number_20" in api.results[-1]
