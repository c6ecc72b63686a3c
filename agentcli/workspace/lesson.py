"""Masks for secret files that a command can really read: their credentials, and their lines."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import Any

from agentcli.storage import digest
from agentcli.workspace.access import Access
from agentcli.workspace.files import Cursor
from agentcli.workspace.listing import Tree
from agentcli.workspace.masks import DOTENV, OTHER, SECRET_NAME, Masks, rank_of
from agentcli.workspace.products import Products, is_in_dependencies
from agentcli.workspace.secrets.masking import MASK, LineMask, Mask
from agentcli.workspace.secrets.names import SOURCE_EXTENSIONS
from agentcli.workspace.secrets.tokens import as_bytes, compile_search
from agentcli.workspace.survey import Survey

_ROOM = {DOTENV: 500_000, SECRET_NAME: 1_000_000, OTHER: 300_000}
"""In bytes, of which the lines that an earlier version had take none."""
_TEST_EXTENSIONS = SOURCE_EXTENSIONS | {"sh", "bash", "bats"}
_COST_OF_A_VERSION = 100
_LARGEST_LEARNED_AGAIN = 20_000
_ROOM_FOR_OPEN_FILES, _LARGEST_OPEN_FILE, _COST_OF_OPENING = 100_000_000, 1_000_000, 5000


class Lesson:
    """Gathers files, and then teaches the masks all of them at once."""

    def __init__(self, *, may_be_test_data: bool = False) -> None:
        """A test may commit a `.env` that its source spells out, and that has to stay readable."""
        self._room, self._may_be_test_data = dict(_ROOM), may_be_test_data
        self._seen: defaultdict[str, set[bytes]] = defaultdict(set)
        """The lines of all versions of each path."""
        self._digests: defaultdict[int, set[str]] = defaultdict(set)
        self._credentials, self._lines, self._extensions = Mask(), dict[str, str](), set[str]()

    def has_room_for(self, path: str) -> bool:
        return self._room[rank_of(path)] > 0

    def largest_for(self, path: str) -> int:
        """To read a larger file would only use up the room of those that can be learned."""
        return _ROOM[rank_of(path)]

    def has_credentials(self) -> bool:
        return self._credentials.has_credentials()

    def add(self, path: str, data: bytes, *, only_logins: bool = False) -> None:
        from agentcli.workspace.secrets.telling_lines import telling_lines  # most roots have none

        if is_in_dependencies(path):
            return  # a package's key for its tests is public
        rank = rank_of(path)
        self._digests[len(data)].add(digest(data))
        self._room[rank] -= _COST_OF_A_VERSION + len(data) // 100  # reading it takes time too
        new = [line for line in data.split(b"\n") if line not in self._seen[path]]
        size = sum(map(len, new))
        if not new or size > self._room[rank]:
            return
        self._room[rank] -= size
        self._seen[path].update(new)
        if len(data) > _LARGEST_LEARNED_AGAIN and b"\0" not in data:  # UTF-16 cannot be cut so
            data = b"\n".join(new)
        self._credentials.learn(path, data)
        self._lines |= telling_lines(path, data, only_logins=only_logins)
        self._extensions.add(os.path.splitext(path)[1])

    def teach(
        self, masks: Masks, access: Access, survey: Survey, changed: Container[str] = ()
    ) -> Iterator[None]:
        """Works while it is iterated over. What a command has just `changed` may be a copy."""
        if self._may_be_test_data:
            words, doubted = {}, self._credentials.credentials()
        else:  # an old password such as `my_shop` may also be the name of a module
            words, doubted = dict.fromkeys(self._credentials.take_out(_could_be_a_name), MASK), []
        if self._lines or words or doubted:
            lines, names = LineMask(self._lines), LineMask(words)
            not_in_source = LineMask(dict.fromkeys(doubted, MASK))
            settings = _settings_of(words, self._lines)
            for name, data in open_files(access, survey, [self._extensions], but=changed):
                lines.leave_those_in(data)
                if (extension := name.rpartition(".")[2]) in _TEST_EXTENSIONS:
                    not_in_source.leave_those_in(data)
                if names and extension in SOURCE_EXTENSIONS:
                    # After its setting's name, as in a copy, it is the password itself.
                    names.leave_those_in(settings.sub(lambda found: found[1] or b"", data))
                yield
            self._credentials.forget({each for each in doubted if each not in not_in_source})
            self._credentials.lines += filter(None, (lines, names))
        masks.add(self._credentials)
        for size, digests in self._digests.items():
            masks.digests_by_size.setdefault(size, set()).update(digests)
        self._credentials, self._lines, self._extensions = Mask(), {}, set()


def _could_be_a_name(credential: str) -> bool:
    return bool(re.fullmatch(r"[a-z]+([_.-][a-z]+)*|[A-Z]+(_[A-Z]+)+", credential))


def _settings_of(passwords: dict[str, str], lines: Iterable[str]) -> Any:
    """Finds one of these after its setting's name, which is group 1, or a line that has no name."""
    mask, names, nameless = LineMask(passwords), set[str](), set[str]()
    for line in lines if passwords else ():
        if (masked := mask.apply(line)) != line:
            # A line may have several settings, and a URL's name stands far from its password.
            first = re.findall(r"(\w+)\W*[=:]", masked)[:1]
            nearest = re.findall(r"(\w+)\W+" + re.escape(MASK), masked)
            names.update(first, nearest)
            if not first and not nearest:
                nameless.add(line)
    choices = _any_of(names), _any_of(passwords), _any_of(nameless)
    return compile_search(b"((?i)%b).*(?:%b)|%b" % choices)


def _any_of(texts: Iterable[str]) -> bytes:
    nothing = rb"[^\x00-\xff]"
    return b"|".join(re.escape(as_bytes(each)) for each in sorted(texts)) or nothing


def _is_a_patch(data: bytes) -> bool:
    """The model cannot read a secret file's lines in one."""
    return b"\n@@ -" in data


def open_files(
    access: Access,
    survey: Survey,
    first: list[set[str]],
    room: int = _ROOM_FOR_OPEN_FILES,
    but: Container[str] = (),
) -> Iterator[tuple[str, bytes]]:
    """As many as there is room for, beginning with each set of extensions in turn."""
    turns = {extension: turn for turn, extensions in enumerate(first) for extension in extensions}

    def turn_of(name: str) -> int:
        return turns.get(os.path.splitext(name)[1], len(first))

    products = Products(access.root, Tree(access.root, access))
    folders = [
        folder
        for folder in survey.folders.values()
        if not folder.scope.git_folder and not is_in_dependencies(folder.path)
    ]
    with Cursor() as cursor:
        for turn in range(len(first) + 1):
            for folder in folders:
                names = [name for name in folder.files if turn_of(name) == turn]
                if not names or not products.of(folder.path).is_precious:
                    continue  # a secret's copy may land in a build folder
                for name in names:
                    if (path := folder.path + name) in survey.hidden or path in but:
                        continue
                    if (room := room - _COST_OF_OPENING) < 0:
                        return
                    with suppress(OSError):  # its lines then stay masked
                        data = cursor.read(path, _LARGEST_OPEN_FILE)
                        room -= len(data)
                        if not _is_a_patch(data):
                            yield name, data
