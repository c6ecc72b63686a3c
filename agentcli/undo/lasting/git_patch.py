"""A lasting draft as a patch that `git apply` takes, exact to the byte."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import string
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from agentcli.text import count, listed, printable
from agentcli.undo.lasting.draft import Entry, LastingDraft
from agentcli.undo.state import ABSENT, State
from agentcli.workspace import Workspace, diff
from agentcli.workspace.access import Judge
from agentcli.workspace.git.repository import Repository

_BINARY_LINE = 52
_NEEDS_QUOTING = re.compile(rb'["\\\x00-\x1f\x7f]')
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


def patch_of(
    workspace: Workspace, draft: LastingDraft, entries: dict[str, Entry]
) -> Iterator[bytes]:
    """What is no part of the patch comes first, on lines that git passes over."""
    draft.require_whole()
    judge = Judge(workspace.access)
    own, products, in_git = {}, Counter[str](), defaultdict(list)
    # Git reads a patch's paths from the repository's top, wherever it is run.
    repository = Repository.around(workspace.root)
    top = os.path.join(repository.top, "") if repository else workspace.top
    for path, (base, new, product) in sorted(entries.items()):
        name = _on_one_line(workspace.name(path))
        if not (base.has_content or new.has_content) or product.role == "cache":
            continue
        if product.role == "git":
            if not (record := path.removeprefix(product.path)).startswith(("objects/", "logs/")):
                in_git[workspace.name(product.path)].append(name if record == path else record)
        elif product.role != "source":
            products[_on_one_line(workspace.name(product.path))] += 1
        elif judge.is_secret(path):
            yield f"# Secret file {name} differs\n".encode()
        elif base.has_content and not base.key:
            yield f"# File {name} differs, and is too large to show\n".encode()
        else:
            own[os.fsencode(path.removeprefix(top))] = base, new
    for name, records in in_git.items():
        yield f"# {_on_one_line(f'{name}: {listed(records, 30)}')}\n".encode()
    for name, number in products.items():
        yield f"# {name}: {count(number, 'file')} changed\n".encode()
    for raw_name, (base, new) in own.items():
        base, new = (state if state.has_content else ABSENT for state in (base, new))
        # Git shows a file that becomes a link as one that goes and one that comes.
        changes_kind = base.kind != new.kind and ABSENT not in (base, new)
        for old, now in [(base, ABSENT), (ABSENT, new)] if changes_kind else [(base, new)]:
            yield _file_patch(draft, raw_name, old, now)


def _on_one_line(name: str) -> str:
    return printable(name).replace("\n", "\\n")


def _file_patch(draft: LastingDraft, name: bytes, base: State, new: State) -> bytes:
    before, after = _content(draft, base), _content(draft, new)
    old_name, new_name = _quoted(b"a/" + name), _quoted(b"b/" + name)
    header = [b"diff --git %s %s" % (old_name, new_name)]
    if base == ABSENT:
        header.append(b"new file mode " + _git_mode(new))
    elif new == ABSENT:
        header.append(b"deleted file mode " + _git_mode(base))
    elif _git_mode(base) != _git_mode(new):
        header += [b"old mode " + _git_mode(base), b"new mode " + _git_mode(new)]
    elif before == after:
        return b""
    if (before or b"") == (after or b""):
        return b"\n".join([*header, b""])
    if 0 in (before or b"") + (after or b""):
        header += [b"index %s..%s" % (_blob_id(before), _blob_id(after)), b"GIT binary patch"]
        return b"\n".join([*header, *_literal(after or b""), b"", b""])
    end = b"\t" if b" " in name else b""
    header.append(b"--- /dev/null" if before is None else b"--- " + old_name + end)
    header.append(b"+++ /dev/null" if after is None else b"+++ " + new_name + end)
    # Latin-1 gives each byte a character of its own, so any encoding passes through unchanged.
    old, now = (
        [line.decode("latin-1") for line in _LINE.findall(each or b"")] for each in (before, after)
    )
    return b"\n".join([*header, diff.hunks(old, now).encode("latin-1")])


def _content(draft: LastingDraft, state: State) -> bytes | None:
    if state == ABSENT:
        return None
    path = draft.path_of(state)
    return os.fsencode(os.readlink(path)) if state.kind == "link" else Path(path).read_bytes()


def _git_mode(state: State) -> bytes:
    if state.kind == "link":
        return b"120000"
    return b"100755" if state.mode & 0o100 else b"100644"


def _quoted(name: bytes) -> bytes:
    escaped = _NEEDS_QUOTING.sub(lambda found: b"\\%03o" % found[0][0], name)
    return name if escaped == name else b'"' + escaped + b'"'


def _blob_id(data: bytes | None) -> bytes:
    if data is None:
        return b"0" * 40
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest().encode()


def _literal(data: bytes) -> Iterator[bytes]:
    """Each line starts with a letter that gives its length."""
    lengths = (string.ascii_uppercase + string.ascii_lowercase).encode()
    packed = zlib.compress(data)
    yield b"literal %d" % len(data)
    for start in range(0, len(packed), _BINARY_LINE):
        piece = packed[start : start + _BINARY_LINE]
        yield lengths[len(piece) - 1 : len(piece)] + base64.b85encode(piece, pad=True)
