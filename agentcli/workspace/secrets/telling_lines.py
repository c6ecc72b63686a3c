"""Which lines of a secret file are worth masking whole, wherever they turn up."""

from __future__ import annotations

import re

from agentcli.text import NotText, plain_text
from agentcli.workspace.secrets import dotenv
from agentcli.workspace.secrets.diffs import masked_if_a_login, masked_line
from agentcli.workspace.secrets.masking import LONGEST_MASKED, pieces_of
from agentcli.workspace.secrets.names import SOURCE_EXTENSIONS, fold, is_dotenv_name, word_set
from agentcli.workspace.secrets.stand_ins import stand_in
from agentcli.workspace.secrets.tokens import MASK

_SHORTEST_SETTING, _SHORTEST_LINE, _SHORTEST_CODE = 6, 8, 24
_CODE_EXTENSIONS = SOURCE_EXTENSIONS - word_set("md mdx rst adoc tex")
_COMMON_WORD = r"\W*[A-Z]?[a-z]{1,11}\W*"
# These are hidden for their bulk, and packages and tools repeat their lines.
_MADE_BY_TOOLS = (".lock", "-lock.json", "-lock.yaml", ".sum", ".min.js", ".map", ".svg", ".log")


def telling_lines(path: str, data: bytes, *, only_logins: bool = False) -> dict[str, str]:
    """Each line without its indent, and what to show in its place."""
    name = fold(path.rpartition("/")[2])
    try:
        text = "" if name.endswith(_MADE_BY_TOOLS) else plain_text(data)
    except NotText:
        return {}
    lines = _lines_of(text)
    shortest = _SHORTEST_CODE if name.rpartition(".")[2] in _CODE_EXTENSIONS else _SHORTEST_LINE
    if is_dotenv_name(name):
        shortest = _SHORTEST_SETTING
        entries = (each for each in dotenv.entries(text) if each.name and "\n" not in each.value)
        lines |= {f"{each.name}={each.value}" for each in entries}  # as `env` prints them
    lines -= _lines_of(stand_in(path, data).data.decode(errors="replace"))
    found: dict[str, str] = {}
    for line in lines:
        if len(line) < shortest or len(set(line)) < 4 or re.fullmatch(_COMMON_WORD, line):
            continue
        masked = masked_if_a_login(line) if only_logins else masked_line(line)
        if masked != line and len(line) > LONGEST_MASKED:
            found |= dict.fromkeys(pieces_of(line), MASK)
        elif masked != line:
            found[line] = masked
    return found


def _lines_of(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n")}
