"""A secret file is masked in commits that only a draft, or a clone in the sandbox, holds."""

import asyncio

import pytest
from support.api import bash, call
from support.git_history import commit
from support.git_work import sh

from agentcli import Project
from agentcli.events import ToolOutput
from agentcli.sandbox import private_clones, sandbox
from agentcli.workspace import committed

FETCH = "git fetch -q b HEAD; git archive FETCH_HEAD~ .env private | tar -xO"
MASKED = "DB_HOST=[secret]\n[secret]"


@pytest.fixture(autouse=True)
def bundle(project):
    """`b` has two commits more than the root, the first of them with secret files."""
    project.write({".agentignore": "/private"})
    project.commit()
    project.git("switch", "-qc", "other")
    commit(project, {".env": "DB_HOST=canary.corp\n", "private": "The canary sings.\n"})
    project.git("rm", "-q", ".env", "private")
    commit(project)
    project.git("bundle", "create", "b", "HEAD")
    for step in ("switch -q -", "branch -qD other", "reflog expire --expire=all --all"):
        project.git(*step.split())
    project.git("gc", "-q", "--prune=now")


def cloned_to(place):
    return f"git clone -q b {place} 2>&-; git -C {place} archive HEAD~ .env private | tar -xO"


@pytest.mark.parametrize(
    "command",
    [
        FETCH,
        f"git clone -q b /tmp/c 2>&-; {FETCH.replace(' b ', ' /tmp/c ')}; rm -rf /tmp/c",
        cloned_to("/tmp/a/c"),
        cloned_to("~/c"),
        f"{cloned_to('/tmp/c')}; cd /tmp/c; touch $(seq 5000)",
        f"{cloned_to('/tmp/c')}; ln -s /tmp /tmp/c/.git/objects/link",
    ],
    ids=["packed", "loose", "tmp", "home", "wide", "link"],
)
def test_what_is_fetched_in_read_mode_is_masked(project, command):
    assert project.calls(bash(command))[0].startswith(MASKED)


@pytest.mark.parametrize(
    "command",
    [
        cloned_to("/tmp/work/repos/theirs/c"),
        cloned_to("~/.cache/c"),
        cloned_to("'/tmp/my work/old repos/c'"),
        f"mkdir /tmp/t{{1..150}}; {cloned_to('/tmp/t77/c')}",
        f"d=$(mktemp -d); {cloned_to('$d/src/c')}",
    ],
    ids=["deep", "dot", "blank", "crowded", "mktemp"],
)
def test_so_is_a_clone_in_any_folder_that_the_command_names(project, command):
    assert project.calls(bash(command)) == [MASKED]


def test_so_is_a_submodule_of_a_clone(project):
    add = "git -c protocol.file.allow=always submodule -q add /tmp/c lib/c"
    command = f"{cloned_to('/tmp/c')}; git init -q /tmp/p; cd /tmp/p; {add}; rm -rf /tmp/c"
    assert project.calls(bash(command)) == [MASKED]


def test_so_is_a_clone_in_the_root_that_is_dropped(project, kind_of_draft):
    assert project.calls(bash(cloned_to("c")))[0].startswith("DB_HOST=[secret]\n")


def test_so_is_what_a_command_printed_before_its_time_was_up(project):
    assert project.calls(bash(f"{FETCH}; sleep 60", timeout=2))[0].startswith(MASKED)


async def ask(root):
    async with Project(root) as project:
        await project.conversation().ask("Go.")


@pytest.mark.parametrize("kind_of_draft", ["copy"], indirect=True)
def test_so_is_a_clone_beside_a_tree_too_large_to_copy(in_process, kind_of_draft, api, monkeypatch):
    monkeypatch.setattr(sandbox, "MOST_ENTRIES_COPIED_FOR_A_LOOK", 0)
    api.play(bash(cloned_to("/tmp/c")), "Done.")
    asyncio.run(ask(in_process.root))
    assert api.results == [MASKED]


def test_so_is_a_clone_that_grows_within_one_tick_of_the_clock(in_process, api, monkeypatch):
    monkeypatch.setattr(private_clones, "stamp_of", lambda status: ())
    monkeypatch.setattr(private_clones, "is_settled", lambda status: False)
    api.play(bash("git init -q /tmp/c"), bash(f"export GIT_DIR=/tmp/c/.git; {FETCH}"), "Done.")
    asyncio.run(ask(in_process.root))
    assert api.results[-1] == MASKED


def test_so_is_a_content_that_comes_after_its_commit(project):
    commit(project, {".env": "DB_HOST=later.corp\n"})
    blob = "$(git rev-parse HEAD~:.env)"
    set_apart = f"""git rm -q .env; git -c user.name=a -c user.email=a@b commit -qm gone
    echo {blob} | git pack-objects -q --stdout > p
    rm .git/objects/$(echo {blob} | sed 's|..|&/|')"""
    sh(project, set_apart)  # as in a partial clone
    command = "git unpack-objects -q < p; git archive HEAD~ .env | tar -xO"
    assert project.calls(bash(command))[0].startswith("DB_HOST=[secret]")


def test_no_mask_tells_what_a_linked_pack_outside_the_sandbox_holds(project):
    sh(project, f"git clone -q b {project.home}/other")
    packs = " ".join(map(str, project.home.glob("other/.git/objects/pack/*")))
    link = f"git init -q /tmp/c; ln -s {packs} /tmp/c/.git/objects/pack"
    assert project.calls(bash(f"{link}; echo DB_HOST=canary.corp")) == ["DB_HOST=canary.corp"]


async def interrupt_and_go_on(root):
    async with Project(root) as project:
        conversation = project.conversation()
        turn = asyncio.create_task(
            conversation.ask("Go.", lambda event: isinstance(event, ToolOutput) and turn.cancel())
        )
        await asyncio.wait([turn])
        await conversation.ask("Go on.")


def test_or_before_it_was_interrupted(in_process, api):
    api.play(bash(f"{FETCH}; sleep 60"), "Done.")
    asyncio.run(interrupt_and_go_on(in_process.root))
    assert MASKED in api.results[0]


def test_a_search_that_was_interrupted_goes_on_after_the_next_command(in_process, api, monkeypatch):
    monkeypatch.setattr(committed, "_SECONDS_IN_A_HURRY", 0)
    clone, show = cloned_to("/tmp/c").split("; ")
    api.play(bash(f"{clone}; sleep 0.1; echo cloned; sleep 60"), bash(show), "Done.")
    asyncio.run(interrupt_and_go_on(in_process.root))
    assert api.results[-1] == MASKED


def test_a_clone_is_searched_again_when_more_is_hidden(project, api):
    def hide(_):
        project.write({".agentignore": "/private"})
        return bash(show)

    project.write({".agentignore": ""})
    clone, show = cloned_to("/tmp/c").split("; ")
    api.play(bash(f"{clone}; sleep 0.1"), hide, "Done.")
    project.ask()
    assert api.results[-1] == MASKED


@pytest.mark.parametrize("place", ["/tmp/t", "t"])
def test_what_a_script_of_the_project_commits_stays_readable_in_it(project, api, place):
    script = (
        f"git init -q {place}; cd {place}; git config user.name a; git config user.email a@b\n"
        "echo API_TOKEN=made-up-t0ken > .env; echo PIN=4711 >> .env\n"
        "echo DB_PASSWORD=canary-$(echo Tr0ub) >> .env; git add .env; git commit -qm x; cat .env"
    )
    project.write({"test.sh": script})
    api.play(bash("sh test.sh"), call("read_file", path="test.sh"), "Done.")
    project.ask()
    assert "DB_PASSWORD=[secret]" in api.results[0] and "[secret]" not in api.results[1]


def test_so_is_what_a_lasting_draft_holds_also_in_a_later_run(project):
    assert project.calls(bash(f"{FETCH} | tee copy"), mode="write", options=["--draft"]) == [MASKED]
    (copy,) = project.calls(call("read_file", path="copy"), mode="write", options=["-c"])
    assert copy.count("[secret]") == 2


def test_a_stand_in_that_a_draft_commits_teaches_no_mask(project):
    project.write({".env": "DB_PASSWORD=canary-Tr0ub\n"})
    command = "git add -f .env; git -c user.name=a -c user.email=a@b commit -qm x; cat .env"
    assert project.calls(bash(command))[0].startswith("DB_PASSWORD=withheld-by-agent-sandbox\n")


def test_a_copy_that_the_command_itself_has_made_keeps_nothing_readable(project):
    project.write({"notes.md": ""})
    command = f"{cloned_to('/tmp/c')} | tee notes.md"
    assert project.calls(bash(command), mode="write") == [MASKED]


@pytest.mark.parametrize("place", ["/tmp/c", "c"])
def test_the_trees_that_a_partial_clone_fetches_later_are_searched(project, place):
    project.write({".agentignore": "private"})
    sh(project, "git clone -q --bare b u; git -C u config uploadpack.allowFilter true")
    sh(project, "tar -cf u.tar u")
    clone = f"git clone -q --filter=tree:0 file://$PWD/u {place}"
    if place == "c":
        sh(project, f"{clone}; git -C c remote set-url origin file:///tmp/u")
    sh(project, "rm -rf u")
    first = clone.replace("$PWD", "/tmp") if place != "c" else "git status"
    show = f"git -C {place} archive HEAD~ .env private | tar -xO"
    commands = (f"tar -xf u.tar -C /tmp; {each}; rm -rf /tmp/u" for each in (first, show))
    project.api.play(*map(bash, commands), "Done.")
    project.ask()
    assert project.api.results[1].startswith(MASKED)
