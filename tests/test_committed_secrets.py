"""A secret file that git holds reaches the model by no route, and ordinary text is left alone."""

import pytest
from support.api import bash, call
from support.git_history import SECRETS, commit, long_history, version

ALL = " ".join(SECRETS)


ROUTES = [
    "git ls-tree -r $old | while read _ _ id _; do git cat-file -p $id; done",
    "git cat-file --batch-all-objects --batch | tr -cd '[:print:]\\n'",
    "git grep -h . $old",
    "git archive $old | tar -xO",
    f"git clone -q . /tmp/c && cd /tmp/c && git checkout -q $old && cat -n {ALL}",
    "grep -r 'can.ry' /tmp/c",
    "set -a; . /tmp/c/.env; env | grep DB_",
    f"git worktree add -q /tmp/w $old && cd /tmp/w && cat {ALL}",
    "git checkout -q $old -- .env; cat .env",
    "git log -p --format= | grep '^[+-]' | grep -v '^[+-][+-]'",
]


@pytest.mark.parametrize("fate", ["tracked", "changed", "deleted", "packed"])
def test_no_route_through_git_shows_a_committed_secret(project, api, fate):
    project.write(version(1) | {".agentignore": "/private", "own": "in sight\n"})
    project.commit()
    old = project.git("rev-parse", "HEAD").decode().strip()
    if fate != "tracked":
        commit(project, version(2))
    if fate in ("deleted", "packed"):
        project.git("rm", "-q", *SECRETS)
        commit(project)
    if fate == "packed":
        project.git("gc", "-q")
    api.play(*(bash(each.replace("$old", old)) for each in ROUTES), "Done.")
    project.ask(code=None)
    assert all("[secret]" in each for each in api.results), api.results
    assert all("in sight" in each and "PORT=8080" in each for each in api.results[:4])
    assert "canary" not in api.sent


@pytest.mark.parametrize("command", ["git reset -q --hard", "echo > own; git stash -q", "./tidy"])
def test_a_tracked_file_that_git_writes_over_its_stand_in_is_masked(project, api, command):
    project.write({".env": SECRETS[".env"].format(1), "own": "1", "tidy": "git checkout -q ."})
    (project.root / "tidy").chmod(0o755)
    project.commit()
    project.calls(bash(f"{command}; cat .env"), mode="write")
    assert "DB_HOST=" in api.results[0] and "canary" not in api.sent


def test_a_whole_copy_lands_only_under_a_secret_name_and_a_part_is_masked(project, api):
    project.write(version(1) | dict.fromkeys(("LICENSE", "hidden"), "Anyone may use it.\n"))
    project.write({".agentignore": "hidden"})
    project.commit()
    copy = "git show HEAD:deploy/secrets.yaml | tee old.yaml secrets.yaml | tail -1 > part"
    looks = call("read_file", path="part"), call("search", pattern="user")
    api.play(bash(f"{copy}; cp LICENSE COPYING"), *looks, "Done.")
    project.ask("--mode", "write")
    assert "old.yaml did not land: it is a copy of a secret" in api.results[0]
    assert (project.root / "secrets.yaml").exists() and (project.root / "COPYING").exists()
    assert "user: [secret]" in api.results[1] and "canary1" not in api.sent


def test_nor_does_a_copy_land_over_a_file_or_as_an_example_with_credentials(project, api):
    project.write(version(1) | {"notes": "own", "web/.env": "DB_HOST=db.corp\n"})
    project.commit()
    copies = "git show HEAD:.env | tee notes > .env.example; git show HEAD:web/.env > .env.sample"
    project.calls(bash(copies), mode="write", code=7)
    assert project.read("notes") == b"own" and not (project.root / ".env.example").exists()
    assert project.read(".env.sample") == b"DB_HOST=db.corp\n"


@pytest.mark.parametrize("password", ["canary-Tr0ub", "canary-in-words"])
def test_a_password_that_a_command_copied_is_masked_in_later_runs(project, api, password):
    long_history(project, 150, f"DB_PASSWORD={password}\nPORT=1\n")
    copy = "git show main~151:a/b/.env | grep DB_ | tee notes.md | cut -d= -f2 > bare.txt"
    project.calls(
        bash(f"{copy}; sed 's/DB_PASSWORD=/db_password: /' notes.md > a.py"), mode="write"
    )
    assert password.encode() in project.read("bare.txt")
    looks = call("read_file", path="notes.md"), call("search", pattern="."), bash("cat *.*")
    for look in looks:
        assert "DB_PASSWORD=[secret]" in project.calls(look)[0]
    api.play("Done.")
    project.ask(prompt="Read @bare.txt")
    api.play("Done.")
    project.ask("-f", "bare.txt")
    assert "[secret]" in api.sent and password not in api.sent


def test_what_the_first_call_of_a_later_run_writes_stays_readable(project, api):
    project.write(version(1) | {"secrets.yaml": "kind: Secret\n"})
    project.commit()
    project.calls(bash("true"))
    write = call("write_file", path="new.yaml", content="kind: Secret\n")
    api.play(write, call("read_file", path="new.yaml"), "Done.")
    project.ask("--mode", "write")
    assert "kind: Secret" in api.results[-1]


@pytest.mark.parametrize("name", [".env", "web/id_rsa", "private.md"])
def test_a_tracked_secret_that_stops_git_is_named_as_the_cause(project, api, name):
    (project.home / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
    project.write({name: "A_TOKEN=canary-1\n", ".agentignore": "/private.md", "own": "1"})
    project.commit()
    project.git("switch", "-qc", "harmless")
    commit(project, {"own": "2"})
    project.git("switch", "-qc", "other")
    commit(project, {name: "A_TOKEN=canary-22\n"})
    project.git("switch", "-qc", "here", "HEAD~2")
    commit(project, {"new": ""})
    verbs = "switch", "merge", "rebase", "reset --hard"
    stopped = [bash(f"git {verb} other; git status -s") for verb in verbs]
    others = bash("echo > own; git switch harmless"), bash(f"git rm -q --cached {name}; git status")
    api.play(*stopped, *others, "Done.")
    said = project.ask("--mode", "write").stderr
    cause = f"Git has to change {name}, and no command may change a secret"
    assert [cause in each for each in api.results] == [True] * 4 + [False] * 2, api.results
    assert "--use-secret" not in api.results[0] and str(said).count(cause) == 1


def test_a_saved_patch_does_not_make_a_secret_line_ordinary(project, api):
    project.write({"own": ""})
    project.commit()
    commit(project, {".env": "DB_HOST=canary.corp\n"})
    project.git("format-patch", "-1")
    looks = bash("git archive HEAD | tar -xO"), bash("grep DB_ *.patch")
    assert project.calls(*looks) == ["DB_HOST=[secret]", "+DB_HOST=[secret]"]


def test_an_old_password_that_is_a_name_in_the_code_is_masked_only_on_its_line(project, api):
    code = "import my_shop\nlogin('canary-Tr0ub')\n"
    project.write({".env": "DB_PASSWORD=my_shop\nA_TOKEN=canary-Tr0ub\nB_TOKEN=canary-in-a-log\n"})
    project.write({"a.py": code, "a.txt": "canary-in-a-log\n"})
    project.commit()
    project.git("rm", "-q", ".env")
    commit(project)
    files, old = project.calls(bash("cat a.*"), bash("git archive HEAD~ .env | tar -xO"))
    assert files == "import my_shop\nlogin('[secret]')\n[secret]"
    assert old.startswith("DB_PASSWORD=[secret]\n") and "canary" not in api.sent


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("TOKEN=access_token", "token = reply.json()\nprint(reply['access_token'])"),
        ("SECRET=client_secret", "login(client_secret)"),
        ("PASSWORD=password_reset", "import password_reset"),
    ],
)
def test_so_is_one_that_holds_the_name_of_its_setting(project, line, code):
    project.write({".env": line, "a.py": code})
    project.commit()
    project.git("rm", "-q", ".env")
    commit(project)
    files, old = project.calls(bash("cat a.py"), bash("git archive HEAD~ .env | tar -xO"))
    assert files == code and old.endswith("=[secret]")


def test_a_copied_password_is_no_name_wherever_it_stood_in_its_line(project, api):
    files = {
        "credentials.json": '{"user": "bob", "password": "canary-in-json"}\n',
        ".netrc": "machine h login me password canary-in-netrc\n",
        ".env": "DB_URL=postgres://me:canary-in-a-url@db/shop\n",
        "db.key": "canary-all-alone\n",
    }
    project.write(files | {"own": ""})
    project.commit()
    project.git("rm", "-q", *files)
    commit(project)
    copy = "git archive HEAD~ | tar -xO | grep -oE '(password|postgres|canary).*' > notes.md"
    project.calls(bash(copy), mode="write")
    assert project.read("notes.md").count(b"canary") == 4
    assert project.calls(call("read_file", path="notes.md"))[0].count("[secret]") == 4


def test_lines_that_the_model_can_read_or_has_written_are_left_alone(project, api):
    shared = "REDIS_URL=redis://cache:6379"
    code = "from __future__ import annotations"
    project.write({".env": f"{shared}\nSETTINGS=config.settings.local\n", ".env.example": shared})
    project.write({"secrets.yaml": "kind: Secret\n", "hidden.py": f"{code}\nreturn None\n"})
    project.write(
        {"a.py": f"{code}\nx = 'config.settings.local'", "package-lock.json": '"a": "MIT"'}
    )
    project.write({".agentignore": "hidden.py\npackage-lock.json"})
    project.commit()
    project.write({"node_modules/p/a": '"a": "MIT"\nreturn None\n'})
    write = call("write_file", path="new.yaml", content="kind: Secret\n")
    api.play(bash("git show; true"), write, bash("cat .env.example *.py new.yaml node*/p/a"), "Ok.")
    project.ask("--mode", "write")
    assert "[secret]" not in api.results[2] and "kind: Secret" in api.results[2]


def test_asking_git_about_a_secret_file_masks_nothing(project):
    project.write(version(1))
    project.commit()
    asks = "git cat-file -e HEAD:.env && echo it is tracked", "git cat-file -t HEAD:.env"
    assert project.calls(*map(bash, asks)) == ["it is tracked", "blob"]


def test_a_count_of_hits_is_not_masked_but_a_hit_that_is_a_number_is(project):
    project.write({"pin.key": "4711\n"})
    project.commit()
    commands = "git grep -ric 7 HEAD", "git grep -c 7 HEAD; git grep 7 HEAD"
    count, both = project.calls(*map(bash, commands))
    assert "pin.key:1" in count and "pin.key:[secret]" in both and "4711" not in both


def test_a_hit_in_a_folder_of_a_revision_is_masked(project):
    project.write({".agentignore": "/data/pin", "data/pin": "4711\n", "data/open": "1700\n"})
    project.commit()
    (hits,) = project.calls(bash("git grep 7 HEAD:data"))
    assert hits == "HEAD:data:open:1700\nHEAD:data:pin:[secret]"


def test_a_line_around_a_hit_that_names_a_secret_file_is_not_taken_for_its_hit(project):
    project.write({"web/compose.yml": "volumes:\n  - ./.env:/app/.env:ro\n"})
    project.commit()
    options = ["-A1 volumes", "-nA1 volumes HEAD", "-A1 volumes HEAD:web", "-h app"]
    results = project.calls(*(bash(f"git grep {each}") for each in options))
    assert all(each.endswith("- ./.env:/app/.env:ro") for each in results)
