"""Git's objects, loose and packed, as the search for old secret files reads them."""

import hashlib
import itertools
import struct
import tempfile
import zlib
from pathlib import Path

from agentcli.workspace.git.object_reader import ObjectReader
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.git.versions import Progress, VersionSearch

BETWEEN = b"\n--\n"
LOOSE, COMMIT, TREE, BLOB, TAG, DELTA_BY_OFFSET, DELTA_BY_NAME = 0, 1, 2, 3, 4, 6, 7
MOST_STEPS = 2000
"""Trees that name each other take many steps, which is no fault: the search can be left at each."""
MOST_ROUNDS = 4
"""One for the refs and one for the nameless commits. Both again, if a tree was missing."""


def _id(number):
    return bytes([number]) * 20


def _hex(number):
    return _id(number).hex().encode()


def _head(kind, size):
    head, size = [kind << 4 | size & 15], size >> 4
    while size:
        head[-1] |= 0x80
        head.append(size & 0x7F)
        size >>= 7
    return bytes(head)


def _files_of(data):
    """Each part is an object, whose first byte gives its kind. A delta's second gives its base."""
    files, pack, offsets = {}, b"PACK\0\0\0\2\0\0\0\0", {}
    for number, part in enumerate(filter(None, data.split(BETWEEN)[:30]), 1):
        kind, content, base = part[0] & 7, part[1:], b""
        if kind == LOOSE:
            name = _id(number).hex()
            files[f"{name[:2]}/{name[2:]}"] = zlib.compress(content)
            continue
        if kind in (DELTA_BY_OFFSET, DELTA_BY_NAME):
            base, content = content[:1] * (20 if kind == DELTA_BY_NAME else 1), content[1:]
        offsets[number] = len(pack)
        pack += _head(kind, len(content)) + base + zlib.compress(content)
    counts = (sum(number <= first for number in offsets) for first in range(256))
    index = b"\xfftOc\0\0\0\2" + struct.pack(">256I", *counts) + b"".join(map(_id, offsets))
    index += bytes(4 * len(offsets)) + b"".join(each.to_bytes(4) for each in offsets.values())
    return files | {"pack/a.idx": index, "pack/a.pack": pack + hashlib.sha1(pack).digest()}


def _write(files, folder):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def _search(files):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "packed-refs").write_bytes(b"\n".join(map(_hex, (1, 2))))
        _write(files, folder / "objects")
        repository = Repository(folder, folder, folder)
        search = VersionSearch(repository, lambda path: path.endswith(".env"), Progress())
        for _ in range(MOST_ROUNDS):
            with search.reader() as reader:
                steps = list(itertools.islice(search.steps(reader, 100_000), MOST_STEPS))
                found = {reader.read(object_id) for _, object_id in search.progress.found}
            if len(steps) == MOST_STEPS or not search.has_work():
                return found
        raise AssertionError("the search does not end")


def history(data):
    _search(_files_of(data))


def packed_history(data):
    """The index and the pack as they lie on the disk."""
    index, _, pack = data.partition(BETWEEN)
    _search({"pack/a.idx": index, "pack/a.pack": pack})


def _commits_in(files):
    with tempfile.TemporaryDirectory() as folder:
        _write(files, Path(folder))
        with ObjectReader([folder], 20) as reader:
            listed = {each for path in files for each in reader.commits_in(f"{folder}/{path}")}
            return {each for each in listed if each and reader.commit(each)}


def listed_commits(data):
    index, _, pack = data.partition(BETWEEN)
    _commits_in({"pack/a.idx": index, "pack/a.pack": pack})
    _commits_in(_files_of(data))


OBJECTS = [
    (TAG, b"object " + _hex(2) + b"\ntype commit\n"),
    (COMMIT, b"tree " + _hex(4) + b"\nparent " + _hex(3) + b"\n\n"),
    (LOOSE, b"commit 46\0tree " + _hex(5) + b"\n"),
    (TREE, b"40000 a\0" + _id(5) + b"100644 .env\0" + _id(7)),
    (TREE, b"100644 .env\0" + _id(8)),
    (BLOB, b"A=1"),
    (DELTA_BY_OFFSET, b"\x0c\x03\x04\x90\x03\x012"),
    (DELTA_BY_NAME, b"\x07\x04\x05\x90\x04\x013"),
]
SAMPLE = BETWEEN.join(bytes([kind]) + content for kind, content in OBJECTS)
FILES = _files_of(SAMPLE)
assert _search(FILES) == {(b"blob", b"A=12"), (b"blob", b"A=123")}
assert _commits_in(FILES) == {_id(2), _id(3)}
PACKED = FILES["pack/a.idx"] + BETWEEN + FILES["pack/a.pack"]

TARGETS = {
    "git-history": (history, [SAMPLE]),
    "git-packed-history": (packed_history, [PACKED]),
    "git-commits": (listed_commits, [SAMPLE, PACKED]),
}
