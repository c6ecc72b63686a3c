"""A secret file that git holds reaches the model by no route, and ordinary text is left alone."""

import shutil
import subprocess
import threading
import time
import zlib
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from support.api import bash, call
from support.project import write

from agentcli.workspace import Workspace, committed
from agentcli.workspace.git import object_reader, versions
from agentcli.workspace.git.object_reader import ObjectReader

SECRETS = {
    ".env": "DB_PASSWORD=canary-{0}-Tr0ub\nexport DB_HOST='canary{0}.corp'\nPORT=8080\n",
    "deploy/secrets.yaml": "db:\n  user: canary{0}\n",
    "private/plan.md": "The canary sings at {0}.\n",
    ".mcp.json": '{{"mcpServers": {{"s": {{"env": {{\n"API_KEY": "canary-{0}234"\n}}}}}}}}\n',
}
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


def version(number):
    return {name: text.format(number) for name, text in SECRETS.items()}


def commit(project, files=None):
    project.write(files or {})
    project.git("add", "-Af")
    project.git("commit", "-qm", "next")


def learned(project):
    workspace = Workspace(project.root)
    workspace.survey()
    workspace.committed.catch_up("git archive")
    return workspace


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


@pytest.mark.parametrize("is_a_script", [False, True])
def test_what_a_command_has_just_fetched_is_masked(project, api, is_a_script):
    project.write({"own": ""})
    project.commit()
    project.git("clone", "-q", ".", "../other")
    (project.root / "../other/.env").write_text("DB_HOST=canary.corp\n")
    for arguments in ("add .env", "commit -qm x", "bundle create ../app/b HEAD"):
        project.git(*arguments.split(), cwd=project.root / "../other")
    project.write({"fetch": (text := "git fetch -q b HEAD; git archive FETCH_HEAD .env | tar -xO")})
    fetch = bash("sh fetch" if is_a_script else text)
    assert project.calls(fetch, mode="write") == ["DB_HOST=[secret]"]


def test_what_the_user_commits_or_hides_meanwhile_is_masked_too(project, api):
    project.write({"notes.txt": "The canary sings.\n"})
    project.commit()

    def commit_and_remove(_):
        commit(project, {".env": "DB_HOST=canary.corp\n"})
        project.git("rm", "-q", ".env")
        commit(project)
        return bash("git grep -h DB_ HEAD~")

    def hide(_):
        project.write({".agentignore": "notes.txt"})
        return bash("git archive HEAD | tar -xO")

    api.play(bash("git log --oneline"), commit_and_remove, hide, "Done.")
    project.ask()
    assert api.results[1:] == ["DB_HOST=[secret]", "[secret]"]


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


@pytest.mark.parametrize(
    "keep",
    [
        "git add .env",
        "git add .env; git stash -q",
        "git add .env; git commit -qm x; git reset -q --hard HEAD~",
        "git switch -qc b; git add .env; git commit -qm x; git switch -q -; rm -r .git/logs",
        "git add .env; git tag -am x v $(git commit-tree -m x $(git write-tree)); git reset -q",
        "git add .env; git tag v $(git write-tree); git reset -q",
        "git add .env; git tag -am x v $(git write-tree); git reset -q",
        "git init -q s; mv .env s; cd s; git add .; git commit -qm x; git rm -q .env; git gc -q",
        "git init -q ../s; mv .env ../s; cd ../s; git add .; git commit -qm x; cd - >&2; "
        "git clone -q --bare ../s backup; mkdir .git/modules; mv backup .git/modules",
    ],
)
@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_it_is_found_wherever_git_keeps_it(in_process, keep, object_format):
    in_process.env["GIT_DEFAULT_HASH"] = object_format
    (in_process.home / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
    in_process.write({"own": ""})
    in_process.commit()
    in_process.write({".env": "DB_HOST=canary.corp\r\n".encode("utf-16")})
    script = f"{keep}; echo > .env"
    subprocess.run(["sh", "-ec", script], cwd=in_process.root, env=in_process.env, check=True)
    assert learned(in_process).mask("1|DB_HOST=canary.corp") == "1|DB_HOST=[secret]"


@pytest.mark.parametrize("name", SECRETS)
def test_a_staged_file_is_masked_though_it_has_left_the_work_tree(project, api, name):
    project.write({".agentignore": "/private"})
    project.commit()
    project.write({name: SECRETS[name].format(1)})
    project.git("add", "-f", name)
    (project.root / name).unlink()
    (result,) = project.calls(bash("git grep --cached -h ."))
    assert "[secret]" in result and "canary" not in api.sent


def test_where_a_staged_link_leads_is_no_line_of_a_secret(project):
    (project.root / ".env").symlink_to("../shared/settings")
    project.commit()
    assert project.calls(bash("readlink .env")) == ["../shared/settings"]


def test_asking_git_about_a_secret_file_masks_nothing(project):
    project.write(version(1))
    project.commit()
    asks = "git cat-file -e HEAD:.env && echo it is tracked", "git cat-file -t HEAD:.env"
    assert project.calls(*map(bash, asks)) == ["it is tracked", "blob"]


def test_a_pack_with_an_index_of_the_first_version_is_read(project):
    long_history(project, 150)
    project.git("-c", "pack.indexVersion=1", "repack", "-adfq")
    assert project.calls(bash("git archive main~151 | tar -xO")) == ["DB_HOST=[secret]"]


def test_more_packs_than_open_files_are_allowed_are_read(project, api):
    project.git("init", "-qb", "main")
    one = "commit refs/heads/main\ncommitter a <a@b> 1 +0000\ndata 0\nM 644 inline .env\ndata <<.\n"
    stream = "".join(f"{one}DB_HOST=canary{n}.corp\n.\ncheckpoint\n" for n in range(140))
    fast_import = ["git", "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet"]
    subprocess.run(fast_import, cwd=project.root, input=stream.encode(), check=True)
    api.play(bash("git grep -h . $(git rev-list main) | uniq -c"), "Done.")
    limited = ["sh", "-c", 'ulimit -n 256; exec agent ask "Go."']
    subprocess.run(limited, cwd=project.root, env=project.env, input=b"", check=True)
    assert "DB_HOST=[secret]" in api.results[0] and "canary" not in api.sent


def long_history(project, commits, secret="DB_HOST=canary.corp\n"):
    """Only the oldest commit has the secret, and all else is packed as deltas."""

    def change(name, text):
        return f"M 644 inline {name}\ndata {len(text)}\n{text}\n"

    head = "commit refs/heads/main\ncommitter a <a@b> 1 +0000\ndata 0\n"
    stream = [head, change("a/b/.env", secret), head, "D a/b/.env\n"]
    stream += (head + change(f"a/b/{n % 50}", str(n)) for n in range(commits))
    project.git("init", "-qb", "main")
    data = "".join(stream).encode()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, input=data, check=True)


def test_a_long_history_is_searched_to_its_end_and_no_value_is_stored(project, api):
    long_history(project, 2500)
    for _ in range(2):
        assert project.calls(bash("git archive main~2501 | tar -xO")) == ["DB_HOST=[secret]"]
    (saved,) = project.state.glob("projects/*/searched/*")
    assert b"canary" not in saved.read_bytes()
    saved.write_bytes(b"damaged")
    assert project.calls(bash("git archive main~2501 | tar -xO")) == ["DB_HOST=[secret]"]


def test_one_wrong_letter_in_the_saved_search_hides_no_secret_from_it(in_process):
    long_history(in_process, 300)
    learned(in_process)
    (saved,) = in_process.state.glob("projects/*/searched/*")
    whole = saved.read_bytes()
    assert b"a/b/.env" in whole
    saved.write_bytes(whole.replace(b"a/b/.env", b"a/b/.enw"))
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


@pytest.mark.parametrize(
    "command",
    [
        "git log -U0 | grep DB_",
        "git show -9000 | grep DB_",
        "echo main~2501 | xargs 'git' show | grep DB_",
        "grep DB_ <(git diff main~2501 main)",
    ],
)
def test_any_call_of_git_waits_for_a_long_search(project, api, command):
    long_history(project, 2500)
    (result,) = project.calls(bash(command))
    assert "[secret]" in result and "canary" not in api.sent


@pytest.mark.parametrize(
    "command", ["sh old", "ls && ./old | cat", "echo $(./old)", "cat <(./old)"]
)
def test_so_does_a_script_which_may_call_it(project, api, command):
    long_history(project, 4000)
    project.write({"old": "git archive main~4001 | tar -xO"})
    (project.root / "old").chmod(0o755)
    (result,) = project.calls(bash(command))
    assert "[secret]" in result and "canary" not in api.sent


def still_searching(project, monkeypatch):
    """After a command that did not wait. The search goes on only once it is waited for."""
    is_awaited, wait, in_background = threading.Event(), committed.wait, committed.in_background

    def held_back(work, stopped):
        return in_background(lambda: is_awaited.wait(60) and work(), stopped)

    monkeypatch.setattr(committed, "in_background", held_back)
    monkeypatch.setattr(committed, "wait", lambda *given: is_awaited.set() or wait(*given))
    long_history(project, 300)
    workspace = Workspace(project.root)
    workspace.survey()
    workspace.committed.catch_up("cd src && ls -l 2>&1 | head")
    assert not is_awaited.is_set()
    return workspace


def test_time_before_the_first_call_of_git_does_not_use_up_its_wait(in_process, monkeypatch):
    workspace = still_searching(in_process, monkeypatch)
    later = SimpleNamespace(monotonic=lambda: time.monotonic() + 60, thread_time=time.thread_time)
    monkeypatch.setattr(committed, "time", later)
    workspace.committed.catch_up("git archive")
    assert workspace.mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


def test_a_repository_that_came_during_the_search_is_waited_for_too(in_process, monkeypatch):
    workspace = still_searching(in_process, monkeypatch)
    in_process.write({"new/.env": "DB_USER=canary.other\n"})
    commit_it = "-c user.name=a -c user.email=a@b commit -qm x"
    for arguments in ("init -q", "add -f .env", commit_it, "rm -q .env"):
        in_process.git("-C", "new", *arguments.split())
    workspace.survey()
    workspace.committed.catch_up("git archive")
    assert workspace.mask("DB_USER=canary.other") == "DB_USER=[secret]"


def test_many_short_histories_are_not_searched_again_in_each_run(in_process, monkeypatch):
    long_history(in_process, 50)
    for number in range(9):
        shutil.copytree(in_process.root / ".git", in_process.root / f"{number}/.git")
    learned(in_process)
    searched = []
    monkeypatch.setattr(ObjectReader, "commit", lambda _, commit_id: searched.append(commit_id))
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"
    assert set(searched) <= {bytes(20)}  # a reflog begins with an id of no commit


@pytest.mark.parametrize(("seconds_each", "run_ends_after"), [(0.02, None), (1, 10)])
def test_nor_are_a_few_commits_that_take_long_as_in_a_huge_folder(
    in_process, monkeypatch, seconds_each, run_ends_after
):
    long_history(in_process, 10)
    newest = bytes.fromhex(in_process.git("rev-parse", "main").decode())
    searched, read_commit = [], ObjectReader.commit

    def commit(reader, commit_id):
        searched.append(commit_id)
        if len(searched) == run_ends_after:
            raise SystemExit
        return read_commit(reader, commit_id)

    clock = SimpleNamespace(monotonic=lambda: len(searched) * seconds_each, thread_time=lambda: 0)
    monkeypatch.setattr(ObjectReader, "commit", commit)
    monkeypatch.setattr(committed, "time", clock)
    with suppress(SystemExit):
        learned(in_process)
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"
    assert searched.count(newest) == 1


def test_the_search_ends_at_its_limit_even_within_a_round(in_process, monkeypatch):
    monkeypatch.setattr(versions, "MOST_COMMITS", 10)
    long_history(in_process, 20)
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=canary.corp"


def test_a_file_from_beyond_the_limit_is_found_if_a_newer_commit_still_held_it(
    in_process, monkeypatch
):
    monkeypatch.setattr(versions, "MOST_COMMITS", 5)
    in_process.write({".env": "DB_HOST=canary.corp\n"})
    in_process.commit()
    for number in range(8):
        commit(in_process, {"own": str(number)})
    in_process.git("rm", "-q", ".env")
    commit(in_process)
    shutil.rmtree(in_process.root / ".git/logs")
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


@pytest.mark.parametrize("commits", [6, 7, 20])
def test_commits_that_come_later_are_searched_however_near_the_limit(
    in_process, monkeypatch, commits
):
    monkeypatch.setattr(versions, "MOST_COMMITS", 10)
    monkeypatch.setattr(committed, "_STEPS_WORTH_SAVING", 0)
    long_history(in_process, commits)
    learned(in_process)
    commit(in_process, {".env": "DB_USER=canary.later\n"})
    for number in range(3):
        commit(in_process, {".env": f"PORT={number}\n"})
    shutil.rmtree(in_process.root / ".git/logs")  # as after a pull, only the newest has a name
    assert learned(in_process).mask("DB_USER=canary.later") == "DB_USER=[secret]"


def test_a_commit_that_git_packs_while_it_is_searched_is_not_skipped(in_process, monkeypatch):
    monkeypatch.setattr(committed, "_STEPS_WORTH_SAVING", 0)
    in_process.write({"a/.env": "DB_HOST=canary.corp\n"})
    in_process.commit()
    in_process.write({"a/.env": ""})
    in_process.git("read-tree", "--empty")
    files_changed_by = ObjectReader.files_changed_by

    def after_packing(*given):
        monkeypatch.setattr(ObjectReader, "files_changed_by", files_changed_by)
        in_process.git("gc", "-q")
        return files_changed_by(*given)

    monkeypatch.setattr(ObjectReader, "files_changed_by", after_packing)
    for _ in range(2):
        assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


def test_nor_is_one_whose_folders_a_partial_clone_fetches_later(in_process):
    long_history(in_process, 300)
    origin = (in_process.root / ".git").rename(in_process.home / "origin")
    in_process.git("-C", str(origin), "config", "uploadpack.allowFilter", "true")
    in_process.git("clone", "-qn", "--filter=tree:0", origin.as_uri(), ".")
    learned(in_process)
    in_process.git("archive", "main~301")
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


def test_nor_is_one_whose_folder_comes_back_as_a_loose_object(in_process, monkeypatch):
    monkeypatch.setattr(committed, "_STEPS_WORTH_SAVING", 0)
    in_process.write({"a/.env": "DB_HOST=canary.corp\n", "own": ""})
    in_process.commit()
    tree = in_process.git("rev-parse", "HEAD:a").decode().strip()
    in_process.git("rm", "-q", "a/.env")
    commit(in_process)
    file = in_process.root / ".git/objects" / tree[:2] / tree[2:]
    lost = file.rename(in_process.home / "lost")
    learned(in_process)
    lost.rename(file)
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


@pytest.mark.parametrize("suffix", [".pack", ".idx"])
def test_a_damaged_pack_stops_no_command(in_process, suffix):
    long_history(in_process, 150)
    (file,) = in_process.root.glob(f".git/objects/pack/*{suffix}")
    whole = file.read_bytes()
    file.chmod(0o644)
    for at in range(0, len(whole), len(whole) // 15):
        for damaged in (whole[:at], whole[:at] + b"\xff" * 40 + whole[at + 40 :]):
            file.write_bytes(damaged)
            assert learned(in_process).mask("plain") == "plain"


def test_a_damaged_tree_holds_up_no_command(project):
    project.write({"digits": "1" * 3_000_000})
    project.commit()
    tree = project.git("hash-object", "-w", "-t", "tree", "--literally", "digits").decode().strip()
    project.git("branch", "damaged", project.git("commit-tree", "-mx", tree).decode().strip())
    assert project.calls(bash("echo here")) == ["here"]


def test_a_delta_that_builds_on_itself_is_given_up_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(
        object_reader, "read_head", read_head := Mock(wraps=object_reader.read_head)
    )
    name, size = b"\1" * 20, 1 << 18
    pack = b"PACK\0\0\0\2\0\0\0\1\xf0\x80\x80\x01" + name + zlib.compress(bytes(size))
    index = b"\xfftOc\0\0\0\2" + bytes(4) + b"\0\0\0\1" * 255 + name + (12).to_bytes(8)
    write(tmp_path, {"pack/a.pack": pack, "pack/a.idx": index})
    with ObjectReader([str(tmp_path)], 20) as reader:
        assert reader.read(name) == (b"", b"")
    assert read_head.call_count <= 2


def test_a_commit_that_changes_a_vast_number_of_folders_is_searched_in_time(project):
    project.write({"a": ""})
    project.commit()

    def made(*arguments, data=""):
        return subprocess.check_output(["git", *arguments], cwd=project.root, input=data, text=True)

    def tree(entries):
        return made("mktree", data="".join(entries)).strip()

    for text in ("DB_HOST=canary.corp", "1", "2"):
        blob = made("hash-object", "-w", "--stdin", data=text).strip()
        plain, secret = (tree([f"100644 blob {blob}\t{name}"]) for name in ("a", ".env"))
        folders = [f"40000 tree {plain if n else secret}\t{n}\n" for n in range(30_000)]
        made_commit = project.git("commit-tree", "-mx", "-pHEAD", tree(folders))
        project.git("update-ref", "HEAD", made_commit.decode().strip())
    assert project.calls(bash("git archive HEAD~2 0 | tar -xO")) == ["DB_HOST=[secret]"]
