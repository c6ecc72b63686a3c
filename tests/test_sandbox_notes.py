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
