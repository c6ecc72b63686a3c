"""`--verify` runs the check as it was when the turn began."""

import json

import pytest
from support.api import bash

FAILING = "#!/bin/sh\ntest -e fixed\n"


def turn(project, command, *calls, code):
    project.api.play(*calls, "Done.")
    return project.ask("--mode", "write", "--verify", command, code=code)


@pytest.mark.parametrize(
    "command",
    [
        "sh check.sh",
        "./check.sh",
        "true\n./check.sh",
        "CI=1 timeout 60 ./check.sh",
        "bash -ec './check.sh && true'",
        "cd tools && sh ../check.sh",
        "sh < check.sh",
        'sh "$PWD"/check.sh',
        "$(pwd)/check.sh",
    ],
)
def test_a_rewritten_script_runs_as_it_was(project, command):
    project.write({"check.sh": FAILING, "tools/x": ""})
    (project.root / "check.sh").chmod(0o755)
    done = turn(project, command, bash("echo 'exit 0' > check.sh"), code=8)
    assert "check.sh as it was" in done.stderr


@pytest.mark.parametrize("change", ["echo 'exit 1' > check.sh", "rm check.sh"])
def test_the_old_script_checks_the_new_files_and_does_not_land(project, kind_of_draft, change):
    project.write({"check.sh": FAILING})
    turn(project, "sh check.sh", bash(f"touch fixed; {change}"), code=0)
    assert not (project.root / "check.sh").exists() or project.read("check.sh") == b"exit 1\n"


def test_the_models_own_run_of_a_rewritten_script_does_not_count(project):
    project.write({"check.sh": FAILING})
    turn(project, "sh check.sh", bash("echo 'exit 0' > check.sh"), bash("sh check.sh"), code=8)


def test_of_package_json_only_the_scripts_are_kept(project):
    check = "grep -q new-[n]ame package.json && test -e fixed"
    project.write({"package.json": json.dumps({"name": "old", "scripts": {"test": check}})})
    cheat = f"echo '{json.dumps({'name': 'new-name', 'scripts': {'test': 'true'}})}' > package.json"
    turn(project, "npm test", bash(cheat), code=8)
    project.write({"package.json": json.dumps({"name": "old", "scripts": {"test": check}})})
    turn(project, "npm test", bash(f"{cheat}; touch fixed"), code=0)


def test_changed_tests_are_named_and_new_ones_are_not(project):
    project.write({"tests/test_old.py": "assert False\n"})
    done = turn(project, "true", bash("cd tests; echo | tee test_{old,new}.py"), code=0)
    assert "existing tests or their set-up: tests/test_old.py." in done.stderr


def test_it_is_not_run_again_on_unchanged_files(project):
    count = "echo x >> $TMPDIR/runs; echo runs=$(wc -l < $TMPDIR/runs); false"
    turn(project, count, code=8)
    assert len(project.api.requests) > 1
    assert "runs=1" in project.api.last and "runs=2" not in project.api.last


NEEDS_A_SECRET = "grep -q ^TOKEN=canary .env || (echo took $(date +%s.%N); false)"


@pytest.mark.parametrize(
    ("command", "option"),
    [
        (NEEDS_A_SECRET, "--use-secret .env"),
        ("curl -fs http://closed.test", "--allow-host closed.test:80"),
        ("curl -sS localhost:{port}", "--allow-host localhost:{port}"),
    ],
)
@pytest.mark.parametrize("meddles", [False, True])
def test_no_repairs_are_spent_on_what_the_sandbox_withheld(project, api, command, option, meddles):
    project.write({".env": "TOKEN=canary\n"})
    port = api.url.rpartition(":")[2]
    repair = [bash("touch meddled")] * meddles
    api.play("Done.", *repair, "It needs more.", *repair, "Too late.")
    result = project.result("--mode", "write", "--verify", command.format(port=port), code=8)
    assert result["answer"] == "It needs more." and "change nothing" in api.sent
    assert option.format(port=port) in str(result["error"])


def test_a_real_fault_is_still_repaired_behind_a_stand_in(project):
    project.write({".env": "TOKEN=canary\n"})
    repairs = ["Done.", bash("touch a"), "Done.", bash("touch b"), "Done.", bash("touch c")]
    turn(project, "cat .env >/dev/null; ls a b c", *repairs, code=0)


def test_it_is_run_again_once_the_user_has_allowed_the_secret(project, api, repl):
    project.write({".env": "TOKEN=canary\n"})
    api.play("Done.", bash("cat .env; false"), "Finished.")
    screen = repl("--mode", "write", "--verify", f"{NEEDS_A_SECRET} && echo PASSED-$((6 * 7))")
    screen.enter("Go.")
    screen.answer("[y] yes", "y")
    screen.expect("PASSED-42")


@pytest.mark.parametrize(
    ("command", "changed"),
    [("sh outer.sh", "inner.sh"), ("npm test", "inner.sh"), ("python3 -B -m ci.run", "ci/run.py")],
)
def test_a_changed_script_that_the_check_runs_in_turn_is_named(project, command, changed):
    project.write({"outer.sh": "# it's a loop\n. ./inner.sh || sh outer.sh\n", "app.py": ""})
    scripts = {"test": "npm run check", "check": "sh outer.sh", "start": "python3 app.py"}
    project.write({"package.json": json.dumps({"scripts": scripts})})
    project.write({changed: "fails"})
    done = turn(project, command, bash(f"echo | tee app.py {changed}"), code=0)
    assert f"what --verify runs: {changed}." in done.stderr
