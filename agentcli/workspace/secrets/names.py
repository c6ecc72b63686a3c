"""Which files and folders are secret by their name alone."""

from __future__ import annotations

import re
import unicodedata
from functools import cache


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


SOURCE_EXTENSIONS = word_set(
    "c h cc cpp cxx hh hpp s asm m mm rs go py pyi pyc pyx js jsx mjs cjs ts tsx mts cts vue svelte"
    " astro java kt kts scala groovy clj cs fs rb php pl pm lua r jl swift dart zig ex exs erl hs"
    " ml el sql proto dts dtsi html css scss less md mdx rst adoc tex"
)
_SETTINGS_EXTENSIONS = word_set("json jsonc json5 yaml yml toml ini cfg conf properties xml txt")
_KEY_EXTENSIONS = word_set("key p12 pfx p8 ppk jks keystore kdbx keytab keychain keychain-db")
_OTHER_SECRET_EXTENSIONS = word_set("tfstate tfvars secret secrets ovpn kubeconfig")
_BACKUP_EXTENSIONS = word_set("bak backup old orig save swp tmp new rej gz bz2 xz zst")
_MARK_OF_A_COPY = r"( -)? (copy( \d+)?|\((copy|\d+)\))(?=\.|$)"
# As people, editors and merge tools mark one: `a.json.1`, `a.json-2024-01-02`, `a_LOCAL_7.json`.
_MARK_OF_A_VERSION = (
    r"(?<=[a-z])(?:[._-](?:19|20)\d\d[\d._-]{2,}|[_-](?:bak|backup|checkpoint|copy|old|orig)\d*"
    r"|_(?:backup|base|local|remote)_\d+)(?=(?:\.[a-z]+)?$)"
)
_NUMBER_AFTER_AN_EXTENSION = r"(\.[a-z]+)\.\d+$"
_EXAMPLE = r"(^|[._-])(example|sample|template|tmpl|tpl|dist|schema)"
_EXAMPLE_NAME = _EXAMPLE + r"(\.(env|json|ya?ml|toml|tfvars|auto\.tfvars))?$"

_SSH_KEY_STARTS = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_LOGIN_FILES = word_set(".netrc _netrc .pypirc .pgpass .git-credentials .s3cfg .boto .vault-token")
_SECRET_FILES = word_set(
    ".npmrc .credentials credentials credentials.json .credentials.json credentials.toml"
    " .credentials.toml credentials.yml credentials.yaml credentials.csv credentials.tfrc.json"
    " .credentials.tfrc.json application_default_credentials.json kubeconfig kubeconfig.yaml"
    " kubeconfig.yml .terraformrc terraform.rc .htpasswd .my.cnf .mylogin.cnf .pg_service.conf"
    " .dockercfg .dockerconfigjson .authinfo .msmtprc .fetchmailrc .smbcredentials .passwd-s3fs"
    " .databrickscfg .sentryclirc .vault_pass .vault_pass.txt .vault-password .vault_password"
    " .claude.json .xauthority rclone.conf key.properties keystore.properties local.settings.json"
    " wallet.dat .history .histfile .zhistory .rhistory fish_history .lesshst .viminfo"
    " consolehost_history.txt logins.json key3.db key4.db cookies.sqlite .gitcookies"
) | {"login data", "login data for account", "web data"}
_SECRET_FOLDERS = word_set(
    ".ssh/ .gnupg/ .aws/ .azure/ .kube/ .oci/ .secrets/ .password-store/ .mozilla/ .thunderbird/"
    " .pki/ .zsh_sessions/ .bash_sessions/ .mcp-auth/ .sfdx/"
)
# Names that are ordinary anywhere but below these folders.
_SECRET_BELOW = {
    "/.config/": (
        *("gcloud/", "gh/", "hub", "glab-cli/", "anthropic/", "github-copilot/", "doctl/", "op/"),
        *("hcloud/", "rclone/", "sops/", "stripe/", "netlify/", "configstore/", "ngrok/"),
        *(".wrangler/", "containers/auth.json", "composer/auth.json", "pypoetry/auth.toml"),
        *("helm/registry/", "google-chrome/", "google-chrome-beta/", "chromium/", "opera/"),
        *("bravesoftware/", "microsoft-edge/", "vivaldi/", "mozilla/", "slack/", "discord/"),
        *("signal/", "1password/", "bitwarden/", "bitwarden cli/", "filezilla/"),
    ),
    "/.local/share/": (
        *("keyrings/", "kwalletd/", "python_keyring/", "atuin/", "com.vercel.cli/"),
        *("uv/credentials/", "opencode/auth.json"),
    ),
    "/library/": ("keychains/", "cookies/", "safari/"),
    "/library/application support/": (
        *("google/chrome/", "chromium/", "firefox/", "bravesoftware/", "microsoft edge/", "arc/"),
        *("slack/", "com.vercel.cli/", "pypoetry/auth.toml"),
    ),
    "/": (
        *(".docker/config.json", ".composer/auth.json", ".codex/auth.json", ".fly/config.yml"),
        *(".gemini/oauth_creds.json", ".kaggle/kaggle.json", ".m2/settings-security.xml"),
        *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".huggingface/token"),
        *(
            ".subversion/auth/",
            ".cloudflared/cert.pem",
            ".railway/config.json",
            ".dbt/profiles.yml",
        ),
        *(".ipython/profile_default/history.sqlite", "snap/chromium/", ".wrangler/config/"),
    ),
}
_SECRET_PATHS = tuple(top + rest for top, rests in _SECRET_BELOW.items() for rest in rests)
# So that only a few names need their folder looked at.
_ENDS_OF_SECRET_PATHS = frozenset(path[path.rindex("/", 0, -1) + 1 :] for path in _SECRET_PATHS)
# A package may be named `secrets`, and nothing builds if these look empty.
_BUILD_FILES = word_set(
    "cargo.toml pyproject.toml requirements.txt package-lock.json tsconfig.json tsconfig.build.json"
    " pom.xml cmakelists.txt dockerfile"
)
_KEY_DOWNLOADS = ("serviceaccount", "service-account", "service_account", "client_secret")
_IGNORED_BY_MACS = "[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]"


def fold(text: str) -> str:
    """The same for all spellings that a Mac takes for one name."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFD", re.sub(_IGNORED_BY_MACS, "", text))
    return unicodedata.normalize("NFC", decomposed.casefold())


def is_secret_name(folder: str, name: str) -> bool:
    """`folder` is absolute and ends in a slash. `name` ends in one if it is a folder's."""
    name = fold(name)
    extension = name.rpartition(".")[2]
    if extension in SOURCE_EXTENSIONS and name[0] != ".":
        return False
    if name in _ENDS_OF_SECRET_PATHS and (fold(folder) + name).endswith(_SECRET_PATHS):
        return True
    if name.endswith("/"):
        return name in _SECRET_FOLDERS
    name = without_backup_mark(name)
    if _is_secret_anywhere(name):
        return True
    # A package's own data files have such names too, and it needs them.
    folder = fold(folder)
    return _is_secret_in_a_project(folder, name) and not is_in_package(folder)


def is_in_package(folder: str) -> bool:
    return "/node_modules/" in folder or "/site-packages/" in folder or "/dist-packages/" in folder


def without_backup_mark(name: str) -> str:
    name = name.rstrip("~").strip("#")  # as Emacs saves it
    if " " in name:
        name = re.sub(_MARK_OF_A_COPY, "", name)
    stem, _, extension = name.rpartition(".")
    name = stem if stem and extension in _BACKUP_EXTENSIONS else name
    if name[-1:].isdigit():
        name = re.sub(_NUMBER_AFTER_AN_EXTENSION, r"\1", name)
    return _version_marks().sub("", name)


@cache
def _version_marks() -> re.Pattern[str]:
    return re.compile(_MARK_OF_A_VERSION)


def is_dotenv_name(name: str) -> bool:
    """`name` is folded. Examples count too."""
    if name.endswith((".env", ".envrc", ".flaskenv")):
        return True
    if name.startswith((".env.", ".env-", ".env_", ".envrc.", ".dev.vars")):
        return True
    if name.startswith("env."):
        return name[4:] in ("local", "dev", "development", "staging", "prod", "production")
    return ".env." in name and name.rpartition(".")[2] in ("local", "dev", "prod", "production")


def _is_secret_anywhere(name: str) -> bool:
    _, dot, extension = name.rpartition(".")
    if name in _LOGIN_FILES or name == ".env" or (dot and extension in _KEY_EXTENSIONS):
        return True
    if name.startswith(".env."):
        return not is_example(name) and not name.endswith(".d.ts")
    return not dot and name.startswith(_SSH_KEY_STARTS) and not is_example(name)


def _is_secret_in_a_project(folder: str, name: str) -> bool:
    if name in _SECRET_FILES:
        return True
    if name in _BUILD_FILES:
        return False
    stem, dot, extension = name.rpartition(".")
    if not dot:
        is_secret = folder.endswith("/secrets/") and name not in ("makefile", "readme", "license")
    elif extension in _SETTINGS_EXTENSIONS:
        is_secret = _is_secret_settings_file(folder, stem, extension)
    else:
        is_secret = (
            extension in _OTHER_SECRET_EXTENSIONS
            or ".tfstate." in name
            or (not stem and extension.endswith(("_history", "-history")))
            or name.endswith(("accesskeys.csv", "_credentials.csv"))
            or (is_dotenv_name(name) and not name.endswith(".d.ts"))
        )
    return is_secret and not is_example(name)


def _is_secret_settings_file(folder: str, stem: str, extension: str) -> bool:
    if folder.endswith(("/templates/", "/.github/workflows/")):
        return False  # these only refer to secrets
    if folder.endswith("/secrets/") and stem not in ("package", "kustomization", "readme"):
        return True
    if stem.startswith(("secrets.", ".secrets.", ".env-", ".env_")):
        return True
    if stem.endswith((".tfvars", ".env", "-secrets", "_secrets", ".secrets", ".secret")):
        return True
    if extension == "json" and stem.startswith(_KEY_DOWNLOADS):
        return True
    return stem in ("secret", "secrets")


def is_example(name: str) -> bool:
    return bool(re.search(_EXAMPLE_NAME, name))
