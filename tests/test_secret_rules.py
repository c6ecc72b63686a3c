"""Which files are secret, by their names and by what they hold."""

import json

import pytest
from support.secret_samples import PRIVATE, SAVED_AS, make_keys

from agentcli.workspace.secrets.contents import holds_secret, may_hold_secret
from agentcli.workspace.secrets.names import fold, is_secret_name

keys = pytest.fixture(make_keys, scope="module", name="keys")


def split(path):
    cut = path.rstrip("/").rfind("/") + 1
    return "/home/me/" + path[:cut], path[cut:]


# Names


@pytest.mark.parametrize(
    "path",
    [
        *(".env", ".ENV", ".env.local", ".env-prod", ".env_old", "prod.env", "PROD.ENV", ".envrc"),
        *(".env~", ".env.bak", "prod.env.bak", "env.production", ".flaskenv", ".dev.vars"),
        *(".dev.vars.staging", ".env.example.com", ".e\u200cnv", ".\u017fsh/", ".env.json"),
        *("terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.17.backup"),
        *("prod.tfvars", "a.auto.tfvars.json", "secrets.yaml", ".streamlit/secrets.toml"),
        *("secrets.prod.json", "app-secrets.yml", ".secrets", "secrets/db_password.txt"),
        *("id_rsa", "id_ed25519_sk", "id_rsa_work", "id_rsa.old", "example.com.key", "example.key"),
        *(".npmrc", ".netrc", ".pgpass", ".git-credentials", "credentials.json", "kubeconfig"),
        *("service-account-1.json", "client_secret_2.json", ".docker/config.json", ".config/gh/"),
        *(".bash_history", ".zsh_history", ".python_history", ".local/share/fish/fish_history"),
        *(".mozilla/", ".config/google-chrome/", "Default/Login Data", ".local/share/keyrings/"),
        *("Library/Keychains/", "Library/Application Support/Google/Chrome/", ".aws/", "a.kdbx"),
        *("secrets.yaml.1", "secrets.yaml.tmp", "secrets.yaml.2024-01-02", "secrets.yaml.gz"),
        *("secrets_backup.yaml", "secrets_LOCAL_123.yaml", "credentials_20240102153000.json"),
        *("credentials-old.json", ".npmrc.20240102.bak", "tls.key.1", ".netrc_old", "a.tfvars.new"),
        *(".ipynb_checkpoints/secrets-checkpoint.yaml", "credentials-checkpoint.json"),
        *("secrets/cargo", "secrets/cargo.txt", "crates/secrets/prod.toml"),
        *(".cache/huggingface/token", "node_modules/a/.env", "node_modules/a/test/server.key"),
    ],
)
def test_secret_names(path):
    assert is_secret_name(*split(path))


@pytest.mark.parametrize(
    "path",
    [
        *(".env.example", ".env.local.sample", ".env-template", "example.env", ".env.dist"),
        *("secrets.example.yaml", "terraform.tfvars.example", "example.tfvars", ".envrc.example"),
        *("secrets.py", "env.ts", "env.d.ts", ".env.d.ts", "credentials.go", "secrets.md", "env"),
        *(
            ".env/",
            "env/",
            "secrets/",
            "secrets/names.py",
            "id_rsa.pub",
            "cert.pem",
            "key",
            "main.tf",
        ),
        *("chart/templates/secrets.yaml", ".github/workflows/secrets.yml", ".secrets.baseline"),
        *("credentials.7", "credentials.7.gz", "secret_2.txt", ".env.example.new", "key_old.txt"),
        *("crates/secrets/Cargo.toml", "secrets/tsconfig.json", "secrets/Dockerfile"),
        *("secrets/pom.xml", "secrets/pyproject.toml", "secrets/CMakeLists.txt"),
        *("config.json", "token", "gh/", "history", "chromium/", "environment.yml", "Makefile"),
        *(
            "node_modules/a/.npmrc",
            "node_modules/a/secrets.json",
            "site-packages/a/credentials.json",
        ),
    ],
)
def test_ordinary_names(path):
    assert not is_secret_name(*split(path))


def test_folding_joins_the_spellings_that_a_mac_joins():
    assert fold("CAFE\u0301.TXT") == fold("caf\xe9.txt") != fold("cafe.txt")
    assert fold("Prod.ENV") == "prod.env" and fold("\u212aey\udcff") == "key\udcff"


# Contents


def test_few_files_are_judged_by_their_content():
    inspected = [
        *("deploy", "tls.pem", "key.txt", "project-1a2b.json", "node_modules/a/key.pem"),
        *(".git/config", ".git/config.worktree", ".git/modules/a/b/config", "bare.git/config"),
        *(".git/worktrees/a/config.worktree", ".gitconfig", ".config/git/config", ".gitmodules"),
        *(".mcp.json", ".cursor/mcp.json", ".yarnrc.yml", "pip.conf", ".cargo/config.toml"),
    ]
    passed_over = [
        *("a.c", "a.S", "a.py", "a.png", "Makefile", "Kconfig.debug", "a.sh", "a.yaml", "src/"),
        *("node_modules/a/package.json", "site-packages/a/METADATA", "target/debug/a"),
        *(".git/HEAD", ".git/objects/ab/cd", ".git/refs/heads/config", ".git/refs/heads/ssh-key"),
        ".git/modules/a/refs/heads/config",
    ]
    assert [path for path in inspected + passed_over if may_hold_secret(*split(path))] == inspected


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_a_private_key_makes_a_file_secret(keys, saved):
    for name, text in keys.items():
        for form in (text, json.dumps({"key": text}), keys["certificate"] + text):
            if form.startswith("{") and name in ("encrypted", "pgp"):
                continue  # left to masking
            assert holds_secret("/a/", "file", saved(form)) == (name in PRIVATE)
    assert not holds_secret("/a/", "notes", saved("It starts with -----BEGIN PRIVATE KEY-----."))


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (".yarnrc.yml", "nodeLinker: node-modules\nnpmAlwaysAuth: true", False),
        (".yarnrc.yml", 'npmAuthToken: "${NPM_TOKEN}"', False),
        (".yarnrc.yml", "npmAuthToken: abcdef", True),
        ("pip.conf", "[global]\nindex-url = https://example.com:8443/simple", False),
        ("pip.conf", "[global]\nindex-url = https://me:pw@example.com/simple", True),
        (".m2/settings.xml", "<password>hunter2</password>", True),
        ("NuGet.Config", '<add key="ClearTextPassword" value="hunter2" />', True),
        ("NuGet.Config", '<add key="nuget.org" value="https://api.nuget.org/v3/a.json" />', False),
        (".bashrc", "export PATH=$HOME/bin:$PATH\nexport A_TOKEN=$(pass show a)", False),
        (".bashrc", "export SERVICE_API_KEY=abc123", True),
    ],
)
def test_a_login_makes_a_tools_settings_secret(path, text, expected):
    assert holds_secret(*split(path), text.encode()) == expected
