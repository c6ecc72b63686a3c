"""Secret files that come after a command has begun, or that lie only in a lasting draft."""

import pytest
from support.api import bash, call
from support.keys import private_key
from support.project import until, write

NEW = {
    "web/.env": "DB_HOST=canary.corp\n",
    "secrets.yaml": "user: canary\n",
    ".aws/config": "region = canary\n",
}
COMMIT = "git -c user.name=t -c user.email=t@example.com commit -q"


def waiting_for(condition):
    return f"until {condition}; do sleep 0.01; done"


def while_it_runs(project, command, change, *options, before=""):
    """The command starts, the user makes the change, and the command goes on."""
    (temporary := project.home / "tmp").mkdir()
    project.env["TMPDIR"] = str(temporary)
    script = f"{before} touch /tmp/began; {waiting_for('[ -e /tmp/go ]')}; {command}"
    project.api.play(bash(script), "Done.")
    process = project.start("ask", "--mode", "write", *options, "Go")
    (began,) = until(lambda: list(temporary.glob("*/tmp/began")))
    change()
    began.with_name("go").touch()
    process.communicate(timeout=60)
    assert process.returncode == 0
    return project.api.results[0]


def test_a_running_command_gets_a_stand_in_which_does_not_land(project, api):
    project.write({"notes": "canary"})
    files = NEW | {".agentignore": "notes"}
    are_covered = "grep -qs withheld web/.env && [ -e .agentignore ] && ! grep -qr can.ry ."
    command = f"{waiting_for(are_covered)}; cat web/.env; echo 1 > web/own"
    result = while_it_runs(project, f"timeout 20 sh -c '{command}'", lambda: project.write(files))
    assert "DB_HOST=withheld" in result and "--use-secret" in result and "not land" not in result
    assert {name: project.read(name).decode() for name in files} == files
    assert (project.read("web/own"), project.read("notes")) == (b"1\n", b"canary")


def test_so_does_one_that_was_empty_at_first(project, api):
    def create_and_fill():
        project.write({".env": "", "first.env": "A=canary"})
        until(lambda: list(project.home.glob("tmp/*/tmp/looked")))
        project.write({".env": "B=canary"})

    first, second = (waiting_for(f"grep -qs withheld {name}") for name in ("first.env", ".env"))
    # An overlay remembers that a name was missing, so it is not opened before it is listed.
    watching = f"({waiting_for('ls | grep -q first')}; {first}; touch /tmp/looked) &"
    command = f"timeout 20 sh -c '{second}'; rev .env"
    assert "dlehhtiw=B" in while_it_runs(project, command, create_and_fill, before=watching)


@pytest.mark.parametrize("folder", [".", "../lib"])
def test_what_it_read_before_that_is_masked(project, api, folder):
    project.write({"../lib/own": ""})
    command = f"cd {folder}; {waiting_for('grep DB_HOST= web/.env')}; cat {' '.join(NEW)}"
    change = lambda: write(project.root / folder, NEW)  # noqa: E731
    assert "DB_HOST=" in while_it_runs(project, command, change, "--add-dir", "../lib")
    assert "canary" not in api.sent


def test_a_job_loses_sight_of_what_the_user_hides_or_adds(project, api, kind_of_draft):
    project.write({"notes": "canary", "../lib/own": ""})
    answer = "(rev notes secrets.yaml; cat ../lib/secrets.yaml) > /tmp/a; mv /tmp/a /tmp/answer"

    def as_the_user(_):
        project.write(NEW | {".agentignore": "notes", "../lib/secrets.yaml": "lib: canary\n"})
        return bash(f"touch /tmp/go; {waiting_for('[ -e /tmp/answer ]')}; cat /tmp/answer")

    job = bash(f"echo up; {waiting_for('[ -e /tmp/go ]')}; {answer}; sleep 60", background=True)
    api.play(job, as_the_user, "Done.")
    project.ask("--add-dir", "../lib")
    assert api.results[1] == "lib: [secret]"


def test_what_a_command_writes_to_a_hidden_file_stays_readable_beside_a_job(project, api):
    project.write({".agentignore": "*.out"})
    test = bash("echo $((20 + 2)) tests have passed | tee last.out")
    api.play(bash("echo up; sleep 60", background=True), test, bash("sleep 0.1; true"), test, "Ok.")
    project.ask("--mode", "write", code=None)
    assert all(each.startswith("22 tests have passed") for each in api.results[1::2])


def test_a_secret_made_in_a_draft_is_as_any_other(project, api, kind_of_draft):
    project.write({"a": "1", "key.txt": private_key().replace("PRIVATE", "PUBLIC")})
    project.commit()
    make = "mkdir -p web/new .ssh; echo TOKEN=canary-$((11 * 11)) | tee web/new/.env .ssh/id; "
    make += "sed s/PUBLIC/PRIVATE/ key.txt > server"
    look = bash("rev web/new/.env; cat server; ls .ssh")
    changes = bash("sed -i s/T/X/ web/new/.env"), bash(f"echo 2 > a; git add -A; {COMMIT} -m two")
    api.play(bash(make), look, *changes, call("read_file", path="web/new/.env"), "Done.")
    project.ask("--draft", code=7)
    made, seen, changed, committed, read = api.results
    assert made == "TOKEN=[secret]" and "it is secret" in changed and "is a secret" in read
    assert seen.startswith("xobdnas-tnega-yb-dlehhtiw=NEKOT\n[") and "not land" not in committed
    project.run("drafts", "apply")
    assert project.read("web/new/.env") == project.read(".ssh/id") == b"TOKEN=canary-121\n"
    assert project.git("show", "--format=%s", "--name-only") == b"two\n\na\n"


def test_commits_last_in_a_draft_that_tracks_a_secret(project, api, kind_of_draft):
    secrets = {".env": "TOKEN=canary-12\n", "own.key": "canary"}
    project.write(secrets | {"a": "1"})
    project.commit()
    project.git("remote", "add", "origin", "https://me:canary@example.com/r.git")
    steps = [f"echo 2 > a; {COMMIT} -am two", "echo 3 > b; git add -A; git config user.name N"]
    steps += [f"{COMMIT} -m three", "git status -s; git log --format=%s; git config user.name"]
    api.play(*map(bash, steps), "Done.")
    project.ask("--draft")
    assert api.results[-1].startswith("three\ntwo\nfirst\nN") and "not land" not in api.sent
    project.run("drafts", "apply")
    assert project.git("status", "-sb", "--no-branch") == b"" and "canary" not in api.sent
    assert project.git("ls-files", "-v") == b"H .env\nH a\nH b\nH own.key\n"
    assert project.git("show", "HEAD:.env", "HEAD:own.key") == "".join(secrets.values()).encode()
    assert b"me:canary@" in project.read(".git/config")


def test_so_they_do_in_a_repository_that_the_draft_has_made(project, api):
    first = f"git init -q; echo TOKEN=a1 > .env; echo 1 > a; git add .; {COMMIT} -m one"
    api.play(bash(first), bash(f"echo 2 > a; {COMMIT} -am two"), "Done.")
    project.ask("--draft")
    project.run("drafts", "apply")
    assert project.git("show", "HEAD:a", "HEAD:.env") == b"2\nTOKEN=a1\n"
