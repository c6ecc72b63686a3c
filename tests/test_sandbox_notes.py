"""A note on the sandbox rests on what happened, and never on words that a command printed."""

from support.api import bash

WORDS = "Could not resolve host; Network is unreachable; Read-only file system"
# The address is kept for documentation, and the sandbox's network has no route at all.
PAST_THE_PROXY = "exec 3<>/dev/tcp/192.0.2.1/80"


def test_a_note_needs_more_than_an_errors_words(project):
    only_words = bash(f"echo '{WORDS}'; exit 1")
    before, offline, after, read_only = project.calls(
        only_words, bash(PAST_THE_PROXY), only_words, bash("touch /usr/x"), mode="write"
    )
    assert "Sandbox" not in before + after
    assert "--allow-host" in offline and "only the root" in read_only


def test_a_tool_that_the_sandbox_set_offline_gets_a_note(project):
    like_uv = bash('[ "$UV_OFFLINE" ] && echo Network connectivity is disabled; exit 1')
    assert "--allow-host" in project.calls(like_uv)[0]


def test_a_folder_on_the_path_is_found_by_way_of_one_that_is_out_of_sight(project):
    tools = project.root.parent / "tools"
    (tools / "bin").mkdir(parents=True)
    (tools / "bin/mine").write_text("#!/bin/sh\necho found")
    (tools / "bin/mine").chmod(0o755)
    (project.root.parent / "unseen").mkdir()
    project.env["PATH"] = f"{project.root.parent}/unseen/../tools/bin:{project.env['PATH']}"
    assert project.calls(bash("mine")) == ["found"]
