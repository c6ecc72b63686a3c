"""`.lfsconfig` in a repository or worktree that is too new for a survey to have protected it.

It can name the server that the user's push uploads to, so only a checkout may bring one.
"""

from __future__ import annotations

import os

from agentcli.undo.before_and_after import BeforeAndAfter
from agentcli.undo.clones import index_in
from agentcli.workspace.files import parent_of
from agentcli.workspace.git.index import versions_staged
from agentcli.workspace.git.index_format import Index, possible_blob_ids

_NAME = b".lfsconfig"


def is_a_commands_own(path: str, original: str, files: BeforeAndAfter) -> bool:
    """`original` is its like in the checkout that a worktree came from, or else `path` itself."""
    if not files.status_after(parent_of(path) + ".git") or not files.status_after(path):
        return False
    if files.kind_after(path) != "file":
        return True
    content = files.after(path)
    if not content:  # or too large to read
        return bool((status := files.status_after(path)) and status.st_size)
    if content == files.before(original):
        return False
    # A worktree pushes to the user's remotes, so what a command has staged there proves nothing.
    top = parent_of(original)
    is_the_users = os.path.lexists(top + ".git")
    read = files.before if is_the_users else files.after
    return not _is_staged(content, index_in(files.git_folder_of(top), read))


def is_as_checked_out(path: str, files: BeforeAndAfter) -> bool:
    """Before the command. Then nothing is lost if it goes with its worktree."""
    index = index_in(files.git_folder_of(parent_of(path)), files.before)
    return _is_staged(files.before(path), index)


def _is_staged(content: str, index: Index | None) -> bool:
    if not index:
        return False
    ids = possible_blob_ids(os.fsencode(content), index.hash_size)
    return any(each in ids for _, each in versions_staged(index, {_NAME}))
