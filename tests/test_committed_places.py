"""A secret file is found wherever git keeps it, and whenever it came there."""

import asyncio
import subprocess
from pathlib import Path

import pytest
from support.api import bash
from support.git_history import SECRETS, commit, learned

from agentcli.workspace import Workspace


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


@pytest.mark.parametrize(
    "keep",
    [
        "git add .env",
        "git add .env; git stash -q",
        "git add .env; git stash -q; git stash drop -q",
        "git add .env; git stash -q; git stash drop -q; git gc -q --cruft",
        "git add .env; git stash -q; git gc -q; git stash drop -q",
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
    (result,) = project.calls(bash("git grep --cached --text -h ."))
    assert "[secret]" in result and "canary" not in api.sent


def test_where_a_staged_link_leads_is_no_line_of_a_secret(project):
    (project.root / ".env").symlink_to("../shared/settings")
    project.commit()
    assert project.calls(bash("readlink .env")) == ["../shared/settings"]


def bundle_with_an_old_secret(project):
    project.write({"own": ""})
    project.commit()
    project.git("clone", "-q", ".", "../other")
    (project.root / "../other/.env").write_text("DB_HOST=canary.corp\nDB_PASSWORD=canary-Tr0ub\n")
    steps = "add .env", "commit -qm x", "rm -q .env", "commit -qm y", "bundle create ../app/b HEAD"
    for arguments in steps:
        project.git(*arguments.split(), cwd=project.root / "../other")


def test_what_a_command_has_just_cloned_is_masked(project, api):
    bundle_with_an_old_secret(project)
    clone = bash("git clone -q b x 2>/dev/null; git -C x archive HEAD~ .env | tar -xO")
    (result,) = project.calls(clone, mode="write")
    assert "DB_HOST=[secret]" in result and "canary" not in api.sent


def masked_without_a_search(project, show):
    """As if the search had not reached the fetched commits."""
    bundle_with_an_old_secret(project)
    workspace, command = Workspace(project.root), f"git fetch -q b HEAD; {show}"
    workspace.survey()
    run = ["bash", "-c", f"exec 2>&1; {command}"]
    output = subprocess.check_output(run, cwd=project.root, env=project.env, text=True)
    return workspace.mask(output, command)


@pytest.mark.parametrize(
    "show",
    [
        "git -P show FETCH_HEAD~:.env",
        "git --git-dir .git --work-tree . show FETCH_HEAD~:.env",
        'git -C "$(pwd -P)" -c user.name="A B" show FETCH_HEAD~:.env',
        "git show \\\n FETCH_HEAD~:.env",
        "git grep -z DB_ FETCH_HEAD~",
        "git grep -E 'HOST|PASSWORD' FETCH_HEAD~",
        "for each in FETCH_HEAD~; do git grep DB_ $each; done",
        "echo FETCH_HEAD~ | xargs git grep DB_",
        "git show $(git rev-list FETCH_HEAD -- .env | tail -1):.env",
        'echo "`git show FETCH_HEAD~:.env`"',
        'git log -1 --format="format:$(git show FETCH_HEAD~:.env)"',
        "git show 'FETCH_HEAD~':'.env'",
        "git 2>&1 show FETCH_HEAD~:.env>old; cat old",
        "git status -s # it's new\ngit show 'FETCH_HEAD~:.env'",
        'sh -c "git status -s" && git show "FETCH_HEAD~:.env"',
        "git grep DB_ FETCH_HEAD~1>&2",
        'echo "=== git log ==="; git show FETCH_HEAD~:.env; echo "done"',
        "echo 'From git log: ' && git show FETCH_HEAD~:.env\necho 'done'",
        'echo "== git log =="  # the history\ngit show FETCH_HEAD~:.env; echo "done"',
        "echo 'git log: ' $(git log -1 --format=%h); git show FETCH_HEAD~:.env; echo 'done'",
        "git grep -n -- DB_ FETCH_HEAD~",
        "git grep -A 1 -- DB_ FETCH_HEAD~ -- .env",
        "git grep DB_ FETCH_HEAD~:.env",
        "sh -c 'git show FETCH_HEAD~:.env'",
        'old=$(git show FETCH_HEAD~:.env); echo "$old"',
        "git grep don\\'t; git show FETCH_HEAD~:.env; echo 'done'",
        "mkdir git; git -C git show FETCH_HEAD~:.env",
        "cat <<EOF\nit's\nEOF\ngit show 'FETCH_HEAD~:.env'",
    ],
)
def test_a_file_that_git_names_is_masked_however_the_call_is_written(in_process, show):
    result = masked_without_a_search(in_process, show)
    assert "DB_HOST=[secret]" in result and "canary" not in result


@pytest.mark.parametrize(
    "show",
    [
        "git archive FETCH_HEAD~ .env | tar -xO",
        "git grep -h PASSWORD FETCH_HEAD~",
        "git grep -hn --column PASSWORD FETCH_HEAD~",
        "git archive FETCH_HEAD~ .env | tar -xO | cat -n",
        "git fast-export FETCH_HEAD~ | grep PASS",
        "git diff-tree -p FETCH_HEAD | grep PASS",
        "git format-patch --stdout -1 FETCH_HEAD | grep PASS",
    ],
)
def test_a_named_password_is_masked_however_git_prints_it(in_process, show):
    result = masked_without_a_search(in_process, show)
    assert "DB_PASSWORD=[secret]" in result and "Tr0ub" not in result


@pytest.mark.parametrize("show", ["git show", "git grep -h =", "git log -1; cat ci.sh lex.py"])
def test_source_code_that_sets_a_token_stays_readable_beside_git(project, show):
    files = {"ci.sh": 'export API_TOKEN="$token"\n', "lex.py": 'EOS_TOKEN="<|endoftext|>"\r\n'}
    project.write(files)
    project.commit()
    (result,) = project.calls(bash(show))
    assert all(text.strip() in result for text in files.values())


def test_so_does_a_line_that_the_command_itself_has_written(project):
    project.write({"ci.sh": "true\n"})
    project.commit()
    (result,) = project.calls(bash("echo 'API_TOKEN=$token' >> ci.sh; git diff"), mode="write")
    assert "+API_TOKEN=$token" in result


def test_a_patch_makes_no_named_password_readable(in_process):
    in_process.write({"a.patch": "+++ b/.env\n@@ -1 +1 @@\n DB_PASSWORD=canary-Tr0ub\n"})
    result = masked_without_a_search(in_process, "git grep -h PASSWORD FETCH_HEAD~")
    assert "DB_PASSWORD=[secret]" in result and "Tr0ub" not in result


@pytest.mark.parametrize("pattern", ["app", "'env$'"])
def test_a_hit_that_only_mentions_a_secret_file_stays_readable(project, pattern):
    project.write({"compose.yml": "- ./.env:/app/.env\n"})
    project.commit()
    (result,) = project.calls(bash(f"git grep -e {pattern} -- compose.yml"))
    assert result == "compose.yml:- ./.env:/app/.env"


def test_a_named_password_has_only_a_little_of_a_large_root_read(in_process):
    def bytes_read():
        return int(Path("/proc/thread-self/io").read_text().split()[1])

    in_process.write({f"{number}.c": "x" * 900_000 for number in range(20)})
    in_process.write({"z/ci.sh": "API_TOKEN=$token\n"})
    workspace = Workspace(in_process.root)
    workspace.survey()
    before = bytes_read()
    masked = workspace.mask("API_TOKEN=$token\nDB_PASSWORD=canary-Tr0ub", "git show")
    assert masked == "API_TOKEN=$token\nDB_PASSWORD=[secret]"
    assert bytes_read() - before < 8_000_000


def test_and_none_of_it_on_the_event_loop(in_process):
    async def masked_on_the_loop():
        return workspace.mask("API_TOKEN=$token", "git show")

    in_process.write({"ci.sh": "API_TOKEN=$token\n"})
    workspace = Workspace(in_process.root)
    workspace.survey()
    assert asyncio.run(masked_on_the_loop()) == "API_TOKEN=[secret]"
    assert workspace.mask("API_TOKEN=$token", "git show") == "API_TOKEN=$token"


@pytest.mark.parametrize(
    "command",
    [
        "git commit -qn --dry-run -m 'Explain git blame for .env' >/dev/null; cat notes.md",
        "git commit -q --dry-run -m 'Tidy' -m 'See git blame for .env' >/dev/null; cat notes.md",
        "git commit -q --dry-run -m \"$(cat <<'EOF'\nNo git show HEAD:.env\nEOF\n)\"; cat notes.md",
        "git grep -h 'git show HEAD:.env'",
        "git blame notes.md # and not .env",
    ],
)
def test_a_message_a_pattern_or_a_comment_names_no_file(project, command):
    project.write({"notes.md": (text := "Never run git show HEAD:.env here")})
    project.commit()
    assert text in project.calls(bash(command))[0]


def test_an_example_stays_readable_among_very_many_scripts(project):
    project.write({f"{number}.py": "" for number in range(1100)} | {"z/.env.example": ""})
    project.commit()
    project.write({"z/.env.example": "DB_PASSWORD=example-pw-123\n"})
    assert "+DB_PASSWORD=example-pw-123" in project.calls(bash("git diff"))[0]


def test_a_file_that_a_substitution_names_is_masked_in_a_blame(in_process):
    result = masked_without_a_search(in_process, "git blame FETCH_HEAD~ -- $(echo .env)")
    assert result == "[secret]\n[secret]\n"


@pytest.mark.parametrize("each", ["$(git show HEAD:{}) ", "git log ", "git grep x{}; "])
def test_the_longest_command_of_calls_is_masked_often_without_a_hang(in_process, each):
    calls = "".join(map(each.format, range(100_000 // len(each))))
    workspace = Workspace(in_process.root)
    workspace.survey()
    for _ in range(3):
        masked = workspace.mask("DB_HOST=canary.corp\n" * 1000, f"{calls}; git show HEAD:.env")
        assert masked == "DB_HOST=[secret]\n" * 1000


def test_a_call_with_very_many_blanks_is_masked_without_a_hang(in_process):
    workspace = Workspace(in_process.root)
    workspace.survey()
    command = f"git log{' ' * 400_000}-1; git show HEAD:.env"
    assert workspace.mask("DB_HOST=canary.corp", command) == "DB_HOST=[secret]"


@pytest.mark.parametrize(
    ("command", "hit", "shown"),
    [
        ("git grep = main --", "main:.env:A=b", "main:.env:A=[secret]"),
        ("git grep = $branch -- .", "main:.env:A=b", "main:.env:A=[secret]"),
        ("git grep env -- main", "main:.env:a", "main:.env:a"),
        ("git -C /tmp/c grep app", "compose.yml:- ./.env:/app", "compose.yml:- ./.env:/app"),
    ],
)
def test_a_revision_in_a_hit_is_told_from_a_file(in_process, command, hit, shown):
    in_process.write({"main": ""})
    assert Workspace(in_process.root).mask(hit, command) == shown
