"""A draft's files, made ready to land. A landing uses them up, and the draft has to stay whole."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agentcli.undo.compiled import is_compiled_here
from agentcli.undo.lasting.draft import LastingDraft
from agentcli.undo.proposal import LARGEST_COPIED
from agentcli.undo.state import State
from agentcli.workspace import files
from agentcli.workspace.files import Cursor
from agentcli.workspace.products import Git, Product


class Staging:
    def __init__(self, draft: LastingDraft, folder: str, git: Git) -> None:
        self._draft, self._folder, self._git = draft, folder, git
        self._copies: dict[int, str] = {}
        """By the original's inode, so that the names of one file stay linked."""

    def stage(self, path: str, new: State, product: Product) -> str:
        """A source gets today's time, so that a build sees the change.

        A build product keeps its own, or it would seem to include what was edited since.
        """
        original, staged = self._draft.path_of(new), f"{self._folder}/{new.key}"
        is_source = product.role == "source"
        if not (is_source and new.size <= LARGEST_COPIED and self._copied(original, staged)):
            _link(original, staged)
        if is_source and not is_compiled_here(path, staged, self._git):
            os.utime(staged, follow_symlinks=False)
        return staged

    def _copied(self, original: str, staged: str) -> bool:
        """A mere second name would get a new ctime when the draft goes, and git would see that."""
        inode = os.lstat(original).st_ino
        if twin := self._copies.get(inode):
            _link(twin, staged)
        else:
            with suppress(PermissionError):  # a file that we may not read can still be linked
                self._copies[inode] = shutil.copy2(original, staged, follow_symlinks=False)
        return inode in self._copies


def _link(path: str, new_path: str) -> None:
    with Cursor() as source, Cursor() as target:
        files.link_or_copy(source, path, target, new_path)


@contextmanager
def staging_for(draft: LastingDraft, git: Git) -> Iterator[Staging]:
    folder = f"{draft.folder}/staging"
    with Cursor() as cursor:
        cursor.remove_all(folder)
        cursor.make_folder(folder)
        try:
            yield Staging(draft, folder, git)
        finally:
            cursor.remove_all(folder)
