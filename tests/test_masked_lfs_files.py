"""Git holds only a pointer to a file that git-lfs keeps. The masks come from its content."""

import pytest
from support.api import bash, call
from support.git_work import repository, sh

from agentcli.workspace import Workspace, committed

__all__ = ["repository"]

SHOW = "git archive HEAD~ private | tar -xO"


@pytest.fixture(autouse=True)
def history(repository):
    repository.write({".agentignore": "/private", "private": "The canary sings.\n", "a.bin": "a"})
    sh(repository, "git lfs install; git lfs track private a.bin; git add .; git commit -qm add")
    sh(repository, "git rm -q private; git commit -qm remove")


def test_its_content_is_masked_and_another_files_pointer_is_not(project):
    shown, pointer = project.calls(bash(SHOW), bash("git show HEAD:a.bin"))
    assert shown.startswith("[secret]") and pointer.startswith("version https://")


@pytest.mark.parametrize(
    ("place", "mode"), [(".", "read"), (".", "write"), ("/tmp/c", "read")], ids=str
)
def test_so_is_content_that_a_command_fetches(project, place, mode):
    sh(project, "tar -czf lfs.tgz -C .git lfs; rm -r .git/lfs/objects/*")
    clone = "GIT_LFS_SKIP_SMUDGE=1 git clone -q . /tmp/c"
    fetch = f"tar -xmf lfs.tgz -C {place}/.git lfs/objects; cd {place}; {SHOW}"
    project.api.play(bash(clone), bash(fetch), "Done.")
    project.ask("--mode", mode)
    assert project.api.results[-1].startswith("[secret]") and "canary" not in project.api.sent


def test_a_search_does_not_show_a_copy_that_no_commit_names(project):
    project.write({"private": "A second canary.\nThe canary below it.\n"})
    sh(project, "git add private; git reset -q")
    copy = sh(project, "grep -rl second .git/lfs").strip()
    by_tool, read, *by_commands, count = project.calls(
        call("search", pattern="A second", path=".git", context=1),
        call("read_file", path=copy),
        bash("grep -rn second ."),
        bash("grep -r second $PWD"),
        bash("grep -rZ second ."),
        bash("grep -r second . | cat -n"),
        bash("cd .git/lfs/objects; grep -r second"),
        bash("cp -r .git 'my copy'; grep -r second my*"),
        bash("grep -rc second .; cat $(grep -rl second . | sed s/^./x/)"),
    )
    assert by_tool.startswith("No matches") and all("[secret]" in each for each in by_commands)
    assert "No such file" in count
    assert "git-lfs's copy" in read and f"{copy}:1" in count and "canary" not in project.api.sent


def test_grep_waits_for_the_search_since_old_versions_lie_there_as_plain_text(
    in_process, monkeypatch
):
    monkeypatch.setattr(committed, "_COMMITS_BEFORE_A_COMMAND", 0)
    workspace = Workspace(in_process.root)
    workspace.survey()
    workspace.committed.catch_up("grep -rh sings .")
    assert workspace.mask("The canary sings.") == "[secret]"


def test_large_files_do_not_use_up_the_room_for_a_small_one(project):
    project.write({".agentignore": "/private\n*.bin"})
    sh(project, "git lfs track '*.bin'")
    sh(project, "head -c 3900000 /dev/zero | tee {1..9}.bin > /dev/null; git add .")
    sh(project, "git commit -q --amend -m large")
    (shown,) = project.calls(bash(SHOW))
    assert shown.startswith("[secret]")
