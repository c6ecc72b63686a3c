"""The stand-in of each format, tried against the programs that read it."""

import io
import json
import subprocess
import sys

import pytest
from dotenv import dotenv_values
from support.secret_samples import SAVED_AS, made_up, make_keys, runner_in

from agentcli.workspace.secrets.contents import holds_secret
from agentcli.workspace.secrets.stand_ins import PLACEHOLDER, StandIn, stand_in

keys = pytest.fixture(make_keys, scope="module", name="keys")
run = pytest.fixture(runner_in, name="run")


DOTENV = """\
# the old password was canary
DEBUG=true # canary
export PORT = 3000
API='http://localhost:8000/v1'
NODE_ENV=development
EMPTY=
VITE_API_URL="https://api.example.com"
VITE_TITLE=My shop
NEXTAUTH_URL=http://127.0.0.1:3000

#OLD=canary
DB_PASSWORD=12345
PIN=1234
HOST=canary.example.com
DATABASE_URL=postgres://me:canary@localhost/db
HOOK=http://localhost/a?token=canary
LOOKALIKE=http://localhost.canary.com
VITE_SECRET=canary
VITE_DB=https://me:canary@example.com
VITE_TWO=a TOKEN=canary
HASHED=true#canary
QUOTED="a \\" canary
canary=1
"
SINGLE='canary # b'
"""


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("name", [".env", "PROD.ENV", ".envrc", ".dev.vars"])
def test_a_dotenv_stand_in_has_the_keys_and_the_harmless_values(name, saved):
    made = stand_in(f"/a/{name}", saved(DOTENV))
    real = dotenv_values(stream=io.StringIO(DOTENV))
    kept = list(real)[:8]
    expected = {key: value if key in kept else PLACEHOLDER for key, value in real.items()}
    assert dotenv_values(stream=io.StringIO(made.data.decode())) == expected
    assert made.lacks_something and b"canary" not in made.data


def test_a_stand_in_with_every_value_lacks_nothing():
    assert stand_in("/a/.env", b"# note\nPORT=80\nA=${B}") == StandIn(
        b"#\nPORT=80\nA=${B}\n", False
    )
    assert stand_in("/a/id_rsa", b"PORT=80") == StandIn(b"", True)
    assert stand_in("/a/id_rsa", b"") == StandIn(b"", False)
    assert stand_in("/a/.env", b"\0canary") == StandIn(b"", True)


def test_no_line_of_a_key_passes_for_a_name(keys):
    for text in (f"KEY={keys['ec']}", f'KEY="{keys["ec"]}', keys["pkcs8"] + "x7Qa=\nab==\n"):
        lines = stand_in("/a/.env", f"{text}PORT=1".encode()).data.decode().split()
        assert set(lines) <= {"#", f"KEY={PLACEHOLDER}", "PORT=1"} and "PORT=1" in lines


def test_a_shell_can_source_the_stand_in_of_envrc(tmp_path, run):
    text = 'if true; then\n export A="$(echo canary)"\nfi\nlogin canary\nB=a\\\ncanary=1\nC=1\n'
    (tmp_path / "envrc").write_bytes(data := stand_in("/a/.envrc", text.encode()).data)
    assert run("sh", "-ec", ". ./envrc; echo $A $B $C") == f"{PLACEHOLDER} {PLACEHOLDER} 1\n"
    assert b"canary" not in data
    assert stand_in("/a/.envrc", b"use flake\n") == StandIn(b"use flake\n", False)


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_the_stand_in_of_npmrc_keeps_what_changes_an_install(saved):
    kept = "legacy-peer-deps=true\nsave-prefix=~\npublic-hoist-pattern[]=*lint*\nsave-exact\n"
    assert stand_in("/a/.npmrc", saved(kept)) == StandIn(kept.encode(), False)
    made = stand_in(
        "/a/.npmrc",
        saved(
            "; canary\nregistry=https://me:canary@example.com/npm/\n"
            f"@a:registry=https://example.com/{made_up(20)}/a/\n"
            "//example.com/:_authToken=canary\n_auth=canary==\nproxy=http://canary:80\n"
        ),
    )
    assert made.lacks_something and made.data.decode().split() == [
        "#",
        "registry=https://example.com/npm/",
        f"@a:registry=https://example.com/{PLACEHOLDER}/a/",
        f"//example.com/:_authToken={PLACEHOLDER}",
        f"_auth={PLACEHOLDER}",
        f"proxy=http://{PLACEHOLDER}.invalid/",
    ]


GIT_CONFIG = r"""# by hand
[core]
	repositoryformatversion = 0
	bare
	filemode = true ; a flag
	sshCommand = ssh -i ~/.ssh/work -o IdentitiesOnly=yes
[remote "origin"]
	url = git@github.com:me/token-service.git
	pushurl = ssh://git@example.com:22/a.git
	fetch = +refs/heads/*:refs/remotes/origin/*
[remote "named"] url = https://alice@bitbucket.org/a.git
[remote "alias"] url = git@auth:team/a1.git
[branch "fix/password"]
	merge = refs/heads/fix/password
[user]
	name = Zoë
	signingKey = 3AA5C34371567BD2
[credential]
	helper = !/usr/bin/gh auth git-credential
	helper = cache --timeout=300
[alias]
	two = "!git status; \
git log"
"""
GIT_SECRETS = [
    '[remote "a"]\nurl = https://me:canary@example.com/a.git',
    '[remote "a"]\nurl = "https://me@work.com:canary@canary@example.com/a.git"',
    '[remote "a"]\nurl = https://me:canary/canary@example.com/a.git',
    '[remote "a"]\nurl = https://canary0canary0canary0@example.com/a.git',
    '[remote "a"]\nurl = https://me:\\\ncanary@example.com/a.git',
    '[remote "a"]\nurl = https://example.com/a.git?private_token=canary',
    '[http "https://example.com/"]\nextraHeader = AUTHORIZATION: basic canary',
    "[http]\nproxy = me:canary@example.com:80",
    '[url "https://oauth2:canary@example.com/"]\ninsteadOf = https://example.com/',
    '[credential]\nhelper = "!f() { echo password=canary; }; f"',
    "[github] token = canary",
    "[sendemail]\nsmtppass = canary",
    "# url = https://me:canary@example.com",
    "[a]\nb = c ; password = canary",
    "[alias]\nup = !curl -H 'Authorization: Bearer canary123'",
]


@pytest.mark.parametrize("secret", GIT_SECRETS)
def test_git_reads_its_stand_in_and_finds_no_credential(tmp_path, run, secret):
    def settings(data):
        (tmp_path / "config").write_bytes(data)
        return run("git", "config", "--file", "config", "--list").splitlines()

    data = f"{GIT_CONFIG}{secret}\n[last]\nkept = 1\n".encode()
    made = stand_in("/a/.git/config", data)
    assert holds_secret("/a/.git/", "config", data) and made.lacks_something
    assert b"canary" not in made.data and made.data.startswith(GIT_CONFIG.encode())
    real, shown = settings(data), settings(made.data)
    assert len(shown) == len(real) and shown[-1] == "last.kept=1"
    if secret.startswith("[remote"):
        assert shown[-2].startswith("remote.a.url=https://example.com/a.git")


def test_an_ordinary_git_config_is_cleared_without_a_library():
    program = (
        "import sys; from agentcli.workspace.secrets.contents import holds_secret\n"
        "assert not holds_secret('/a/.git/', 'config', sys.stdin.buffer.read())\n"
        "assert not {'re2', 'chardet', 'dulwich'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], input=GIT_CONFIG.encode(), check=True)


PLAIN_SERVER = {
    "command": "npx",
    "args": ["-y", "@modelcontextprotocol/server-filesystem@1.2.0", "-p", "80", "/home/me/src"],
    "env": {"DEBUG": "1", "API_KEY": "${API_KEY}"},
    "headers": {"Authorization": "Bearer ${TOKEN}"},
    "url": "https://mcp.example.com/v1/sse",
}


@pytest.mark.parametrize(
    "secret",
    [
        {"env": {"ANYTHING": "canary"}},
        {"env": {"A": "${A:-canary}"}},
        {"headers": {"X-Mine": "canary"}},
        {"args": ["--api-key", "canary"]},
        {"args": ["--token=canary"]},
        {"args": ["-e", "MINE=canary"]},
        {"args": ["postgres://me:canary@localhost/db"]},
        {"args": ["--header", "Authorization: Bearer canary"]},
        {"command": "serve --password canary"},
        {"url": "https://example.com/mcp?key=canary"},
        {"url": f"https://example.com/s/canary{made_up(30)}/mcp"},
        {"oauth": {"clientSecret": "canary"}},
    ],
)
def test_the_stand_in_of_mcp_json_keeps_the_servers(secret):
    servers = {"plain": PLAIN_SERVER}
    assert not holds_secret("/a/", ".mcp.json", json.dumps({"mcpServers": servers}).encode())
    data = json.dumps({"mcpServers": servers | {"auth": secret}}).encode()
    made = stand_in("/a/.mcp.json", data)
    assert holds_secret("/a/", ".mcp.json", data) and made.lacks_something
    shown = json.loads(made.data)["mcpServers"]
    assert shown["plain"] == PLAIN_SERVER and shown["auth"].keys() == secret.keys()
    assert b"canary" not in made.data


def test_mcp_json_may_have_comments_or_be_broken():
    assert not holds_secret("/a/", "mcp.json", b'{"url": "http://a/b", // mine\n}')
    for data in (b'{} // "token": "canary"', b'{"env": {"A": "canary"', b"[" * 100_000):
        assert stand_in("/a/.vscode/mcp.json", data) == StandIn(b"{}\n", True)
