"""Takes the credentials out of git's config, and leaves every other byte where it is.

Order matters to git, as a later setting or an include overrides an earlier one. So the text is
edited in place, and not parsed and written anew.
"""

from __future__ import annotations

import re

from agentcli.text import NotText, decode
from agentcli.workspace.secrets import values
from agentcli.workspace.secrets.credentials import has_credential
from agentcli.workspace.secrets.urls import without_url_credentials

_PIECE = r"""(?x)
    \[ (?P<section> [\w.-]*+ ) (?: [ \t]++ " (?>(?: [^"\\\n] | \\. )*) " )? \]
  | (?P<name> [A-Za-z][A-Za-z0-9-]*+ ) [ \t]*+ = [ \t]*+
    (?P<value> (?>(?: \\\r?\n | \\. | " (?>(?: [^"\\\n] | \\\r?\n | \\. )*) " | [^\r\n;#] )*) )
  | [^\s\ufeff] [^\r\n]*+
"""
# Each runs a program that keeps the login elsewhere, unlike a script that is written out in place.
_PLAIN_HELPER = r"!?[\w/.~\\ -]*(--(file|timeout)=[\w/.~-]+)?( \$@)?"
_LISTS_THAT_EMPTY_RESETS = ("extraheader", "helper")
_NAMES_OF_NO_SECRET = (
    *("signingkey", "defaultkeycommand", "askpass", "sslkey", "smtpauth", "proactiveauth"),
    *("emptyauth", "credentialsinurl", "credentialstore", "sslcertpasswordprotected"),
)


def is_git_config(folder: str, name: str) -> bool:
    """Both are folded. `FETCH_HEAD` is left out, since git takes the logins out of its URLs."""
    if name in ("config", "config.worktree"):
        _, found, inside = folder.rpartition(".git/")
        if not found:
            return folder.endswith(("/.config/git/", "/.bare/"))
        is_of_a_branch = "/refs/" in inside
        return not inside or (inside.startswith(("modules/", "worktrees/")) and not is_of_a_branch)
    return name.startswith(".gitconfig") or name.endswith(
        (".gitconfig", ".gitmodules", ".lfsconfig")
    )


def without_credentials(data: bytes) -> bytes:
    """The very same bytes if there are none."""
    try:
        decoded = decode(data)
    except NotText:
        return b""
    text = re.sub(_PIECE, _cleaned_piece, decoded.text)
    return data if text == decoded.text else decoded.encode(text)


def only_the_format(data: bytes) -> bytes:
    """Just what git needs in order to read the repository."""
    lines, is_needed = [], False
    for piece in re.finditer(_PIECE, data.decode(errors="replace")):
        if piece["section"] is not None:
            is_needed = piece[0].lower() in ("[core]", "[extensions]")
        value = (piece["value"] or "").strip()
        is_plain = piece["section"] or values.is_flag(value) or value in ("sha256", "reftable")
        if is_needed and is_plain:
            lines.append(f"{piece[0]}\n")
    return "".join(lines).encode()


def _cleaned_piece(piece: re.Match[str]) -> str:
    if piece["section"] is not None:
        return without_url_credentials(piece[0])
    if not piece["name"]:  # a comment, a flag without a value, or a mistake
        return "#" if _is_secret_comment(piece[0]) else piece[0]
    name = piece["name"].lower()
    start = piece[0].removesuffix(piece["value"])
    written = re.sub(r"\\\r?\n", "", piece["value"])
    cleaned = without_url_credentials(written)
    if _is_secret(piece["name"], re.sub(r'\\(")|"', r"\1", cleaned).strip()):
        return start + ('""' if name in _LISTS_THAT_EMPTY_RESETS else values.PLACEHOLDER)
    return piece[0] if cleaned == written else start + cleaned


def _is_secret_comment(comment: str) -> bool:
    return has_credential(comment) or bool(re.search(r"(?i)extraheader\s*=", comment))


def _is_secret(name: str, value: str) -> bool:
    lower = name.lower()
    if not value or lower in _NAMES_OF_NO_SECRET:
        return False
    if lower == "extraheader":
        return True
    if lower == "helper":
        return has_credential(value) or not re.fullmatch(_PLAIN_HELPER, value)
    if values.names_credential(name) or lower.endswith(("pass", "key")):
        return value.lower() not in ("true", "false")
    if lower.endswith("proxy") and "@" in value:  # which may come without a scheme
        return True
    if lower in ("merge", "fetch", "push"):  # a branch may have any name
        return False
    return has_credential(value)
