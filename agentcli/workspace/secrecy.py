"""Which files are secret by default, and masking of what the secret ones hold."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from agentcli.storage import read_regular
from agentcli.text import NotText, plain_text

SHORTEST_MASKED, LONGEST_MASKED = 16, 256
MASK = "[secret]"
_SECRET_FOLDERS = frozenset({".ssh", ".gnupg", ".aws", ".azure", ".kube"})
_SECRET_NAME = re.compile(
    r"\.env(\..*)?"
    r"|[._]netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials|\.s3cfg|\.boto|\.vault-token"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*\.(key|p12|pfx|p8|ppk|jks|keystore)"
    r"|\.?credentials(\.json|\.toml|\.tfrc\.json)?|application_default_credentials\.json"
    r"|(service[-_]?account|client_secret).*\.json|kubeconfig",
    re.DOTALL,
)
_EXAMPLES = (".example", ".sample", ".template")
_SECRET_PATHS = ("/.docker/config.json", "/.config/gcloud/", "/.config/gh/", "/.config/anthropic/")
_SOURCE_OR_MEDIA = (
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".S", ".rs", ".go", ".py", ".pyc", ".js", ".jsx", ".ts"),
    *(".tsx", ".java", ".kt", ".cs", ".rb", ".php", ".swift", ".dts", ".dtsi", ".o", ".html"),
    *(".css", ".md", ".rst", ".yaml", ".yml", ".png", ".jpg", ".svg", ".csv"),
)
_KEY_HEADER = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
_HOLDS_KEY = re.compile(rf'(?m)(^[\ufeff \t]*|"private_key": ?"){_KEY_HEADER}')
_KEY_BLOCK = re.compile(rf"({_KEY_HEADER}\r?\n)(?:[ \t+-]*[A-Za-z0-9+/=]{{16,}}\r?\n)+")
_LARGEST_KEY_FILE = 32_000
_MOST_BYTES_READ = 2_000_000


def is_secret_name(folder: str, name: str) -> bool:
    """`name` ends in a slash if it is a folder's."""
    lower = name.lower()  # macOS opens `.ENV` as `.env`
    if (folder + lower).endswith(_SECRET_PATHS):
        return True
    if lower == ".npmrc" and "/node_modules/" in folder:
        return False  # it came in a published package, and hiding it would pin the folder
    if lower.endswith("/"):
        return lower[:-1] in _SECRET_FOLDERS
    return bool(_SECRET_NAME.fullmatch(lower)) and not lower.endswith(_EXAMPLES)


def holds_private_key(folder: str, name: str) -> bool:
    if name.endswith(_SOURCE_OR_MEDIA):
        return False
    try:
        data = read_regular(folder + name, _LARGEST_KEY_FILE)
    except OSError:
        return False
    return is_private_key(data)


def is_private_key(data: bytes) -> bool:
    return b"PRIVATE KEY" in data and bool(_HOLDS_KEY.search(data.decode(errors="replace")))


def values_in(paths: Iterable[str]) -> list[str]:
    """The long values in these files, and in the files of these folders, longest first."""
    values: set[str] = set()
    left = _MOST_BYTES_READ
    for path in sorted(paths, key=lambda each: (each.endswith("/"), ".env" not in each)):
        walked = (f"{top}/{name}" for top, _, names in os.walk(path) for name in names)
        for file in walked if path.endswith("/") else [path]:
            if file.endswith(_SOURCE_OR_MEDIA) and not file.endswith((".yaml", ".yml", ".csv")):
                continue  # its lines are not values, and would blank out other source
            try:
                text = plain_text(read_regular(file, min(left, _MOST_BYTES_READ // 20)))
            except (OSError, NotText):
                text = ""
            values.update(value for line in text.split("\n") for value in _values_on(line.strip()))
            if (left := left - len(text) - 1000) <= 0:
                break
    pieces = {
        value[min(at, max(len(value) - LONGEST_MASKED, 0)) :][:LONGEST_MASKED]
        for value in values
        for at in range(0, len(value), LONGEST_MASKED)
    }
    return sorted((each for each in pieces if len(each) >= SHORTEST_MASKED), key=len, reverse=True)


def _values_on(line: str) -> list[str]:
    if line.startswith(("-----", "[")):
        return []
    if re.fullmatch(r"[A-Za-z0-9+/]+=*", line):
        return [line]
    setting = re.match(r"""[#\s]*(?:export\s+)?["']?[\w.@/:-]+?["']?\s*(?:=|:\s|:")\s*(.*)""", line)
    if not setting:
        return [] if line.startswith("#") else [line, *re.split(r"[\s,]+", line)]
    value = setting[1]
    quoted = re.findall(r"""["']([^"']*)["']""", value)
    passwords = re.findall(r"://[^:/@\s]*:([^@\s]+)@", value)
    return [value.partition(" #")[0].strip(" \"',"), *quoted, *passwords]


def mask(text: str, values: list[str]) -> str:
    for value in values:
        text = text.replace(value, MASK)
    return _KEY_BLOCK.sub(rf"\1{MASK}\n", text)
