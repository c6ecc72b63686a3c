"""What is wrong with a repository that a command has cloned, or has given another's objects."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from agentcli.undo.before_and_after import BeforeAndAfter, folder_named
from agentcli.undo.proposal import Proposal
from agentcli.workspace.access import Judge
from agentcli.workspace.git.files import LARGE
from agentcli.workspace.git.index_format import BadIndex, Index, hash_size_of, parse
from agentcli.workspace.git.repository import Repository, enclosing_tops

_ALTERNATES = "objects/info/alternates"


def starts_to_borrow(own: str, files: BeforeAndAfter) -> bool:
    """That file never lands, and without it the refs would lead to missing commits."""
    is_new = not files.before(own + "HEAD")
    return is_new and bool(files.after(own + _ALTERNATES))


def that_borrows_by(proposal: Proposal, files: BeforeAndAfter, judge: Judge) -> str:
    """The git folder that gains a lender by this change. "" if none."""
    path, is_a_link = proposal.path, proposal.new.kind == "link"
    if "/objects/" not in path or not (is_a_link or path.endswith("/" + _ALTERNATES)):
        return ""
    own = path.rpartition("/objects/")[0] + "/"
    if not judge.scope_in(own).git_folder:
        return ""
    lenders = set(files.after(path).splitlines()) - set(files.before(path).splitlines())
    return own if is_a_link or lenders else ""


def takes_over_the_root(proposal: Proposal, root: str) -> bool:
    """The user's git would take a new repository there, with its remote, for their own."""
    if proposal.path != root + ".git" or proposal.old is not None:
        return False
    around = filter(None, map(Repository.at, enclosing_tops(Path(root))))
    return any(each.tracks(root) for each in around)


def would_bare_a_file(clone: str, root: str, files: BeforeAndAfter, judge: Judge) -> bool:
    """A folder does not land as an address, so later nothing tells where the clone is from."""
    from agentcli.workspace.git import submodules

    def is_hidden_with_content(path: str) -> bool:
        if not judge.is_listed(path):
            return False
        status = files.live.status(path)
        return not status or status.st_size > 0

    config = os.fsencode(files.after(clone + ".git/config"))
    for address in filter(None, submodules.addresses_in(config, is_new=False)):
        source = folder_named(clone, address.removeprefix("file://")).removesuffix(".git/")
        if source.startswith(root):
            names = _staged_in(source, files) | _staged_in(clone, files)
            hidden = (name for name in names if is_hidden_with_content(source + name))
            if any(not judge.is_secret(clone + name) for name in hidden):
                return True
    return False


def _staged_in(top: str, files: BeforeAndAfter) -> set[str]:
    """Before the command or after it."""
    own = files.git_folder_of(top)
    indexes = filter(None, (index_in(own, files.before), index_in(own, files.after)))
    return {os.fsdecode(name) for index in indexes for name, _ in index.entries}


def index_in(own: str, read_text: Callable[[str, int], str]) -> Index | None:
    def read(name: str) -> bytes:
        return os.fsencode(read_text(os.path.normpath(own + name), LARGE))

    with suppress(BadIndex, OSError, ValueError):  # git cannot use it either
        config = read("../../config" if read("commondir") else "config")
        return parse(read("index"), hash_size_of(config), read)
    return None
