"""Git's files, as a sandboxed command may leave them."""

import hashlib
import io
import zlib
from contextlib import suppress

from agentcli.workspace.git import config_format, index, index_format, packs
from agentcli.workspace.git.config_rules import rule_config
from agentcli.workspace.secrets import git_config

CONFIG = b"""[core]\n\tbare = false ; no\n[remote "origin"]\n\turl = https://me:pw@example.com/a
[branch "main"]\n\tremote = origin\n\tmerge = "refs/heads/ma\\\nin"\n[user]\n\tname = A \\"B\\"\n"""


def config(data):
    git_config.without_credentials(data)
    git_config.only_the_format(data)
    rule_config(CONFIG, git_config.without_credentials(CONFIG), data, "repository")
    rule_config(data, data, data + b'\n[branch "x"]\nrebase = true\n', "new repository")
    readable = config_format.readable_part(data)
    settings = [each for each in readable if each.section.partition(".")[0]]  # with a name
    again = config_format.parse(config_format.render(settings))
    assert [each[:2] for each in again] == [each[:2] for each in settings]


def _index(version, extensions):
    entries = [(name, bytes(62)) for name in (b"a/one", b"a/two")]
    data = index_format.serialize(index_format.Index(version, 20, entries, {}))
    return data[:-20] + extensions + data[-20:]


BITMAP = bytes.fromhex("00000002 00000002 0000000200000000 0000000000000001 00000000")
SPLIT = b"link" + (20 + 2 * len(BITMAP)).to_bytes(4) + b"\1" * 20 + 2 * BITMAP


def index_file(data):
    with suppress(index_format.BadIndex):
        parsed = index_format.parse(data, 20, lambda name: _index(2, b""))
        index.staged(parsed)
        index_format.serialize(index.without_marks(parsed, [b"a/one"], parsed))


BLOB = b"\x35" + zlib.compress(b"hello", 0)
DELTA = bytes([0x66, len(BLOB)]) + zlib.compress(b"\x05\x06\x90\x05\x01!", 0)


def pack(data):
    """With the right checksum, or nothing after that check would be reached."""
    whole = data + hashlib.sha1(data).digest()
    packs.index_matches(io.BytesIO(), io.BytesIO(whole), 20)


TARGETS = {
    "git-config": (config, [CONFIG]),
    "git-index": (index_file, [_index(2, b"TREE\0\0\0\0"), _index(4, b""), _index(2, SPLIT)]),
    "git-pack": (pack, [b"PACK\0\0\0\2\0\0\0\2" + BLOB + DELTA]),
}
