"""Secret files: their stand-ins, the values learned from them, and the masking of any text."""

from types import SimpleNamespace

import re2

from agentcli.workspace.secrets.contents import holds_secret
from agentcli.workspace.secrets.git_output import mask_git_output
from agentcli.workspace.secrets.masking import Mask
from agentcli.workspace.secrets.stand_ins import stand_in

KEY_LINE = b"MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7notArealKey0\n"
PEM = b"-----BEGIN PRIVATE KEY-----\n" + 2 * KEY_LINE + b"-----END PRIVATE KEY-----\n"
DOTENV = b"""export A=1 # c\nTOKEN="x\\"y\nz9"\nURL=postgres://me:pw@localhost:5432/a?key=b\nB='${A}'\n"""
NPMRC = (
    b"registry=https://me:pw@example.com/\n//example.com/:_authToken=abc123\n; c\n@a:registry=x\n"
)
MCP = b'{"mcpServers": {"a": {"command": "x", "args": ["--token", "abc"], "env": {"K": "v"}}}}'
DIFF = b"diff --git a/.env b/.env\n--- a/.env\n+++ b/.env\n@@ -1 +1,2 @@\n-A=1\n+A=2\n+B=3\n"
CALLS = [
    b"""git -C a show "HEAD:.env" 2>&1 | sh -c 'git blame $(ls)' # c\n=>A=1\n""",
    b"""git commit -m "$(cat <<'E'\ngit\nE\n)"; git grep \\\n"`git log`" v1 -- a=>v1:.env:A=1""",
    b"git cat-file -p 1234abc=>  export TOKEN=abc123xyz789\n",
]
OTHERS = {
    "/.netrc": b"machine example.com login me password hunter22\n",
    "/.pgpass": b"localhost:5432:db:me:hunter22\n",
    "/credentials.json": b'{"private_key": "abc", "auths": {"a": {"auth": "bWU6cHc="}}}',
    "/secrets.yaml": b"kind: Secret\ndata:\n  password: aHVudGVyMjI=\n",
    "/.m2/settings.xml": b"<server><password>hunter22</password></server>",
    "/.pypirc": b"[pypi]\npassword = hunter22\n",
}


def _as_the_file(path, data):
    folder, _, name = f"/app{path}".rpartition("/")
    holds_secret(f"{folder}/", name, data)
    stand_in(f"/app{path}", data)
    _mask(Mask([(f"/app{path}", data)]), data)


def _mask(mask, data):
    text = data.decode(errors="replace")
    assert mask.apply(text).count("\n") == text.count("\n")
    re2.purge()  # or its cache would hold the searches of a hundred earlier inputs


def dotenv(data):
    _as_the_file("/.env", data)


def npmrc(data):
    _as_the_file("/.npmrc", data)


def other_secrets(data):
    for path in (*OTHERS, "/.mcp.json"):
        _as_the_file(path, data)


def private_keys(data):
    holds_secret("/app/", "server.pem", data)
    _mask(Mask(), data)


def git_calls(data):
    """A command, which is only read, and its output."""
    command, _, output = data.decode(errors="replace").partition("=>")
    paths = SimpleNamespace(is_listed=lambda name: False, is_a_file=lambda name: name == "a")
    masked = mask_git_output(output, command, paths, lambda setting: False)
    assert masked.count("\n") == output.count("\n")


TARGETS = {
    "dotenv": (dotenv, [DOTENV]),
    "npmrc": (npmrc, [NPMRC]),
    "secrets": (other_secrets, [*OTHERS.values(), MCP]),
    "keys": (private_keys, [PEM, PEM.replace(b"\n", b"\\n"), DIFF]),
    "git-calls": (git_calls, CALLS),
}
