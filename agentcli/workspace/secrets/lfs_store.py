"""Git-lfs keeps plain copies of files in `.git/lfs`, where a `grep -r` comes across them.

Their names do not tell which are copies of a secret file, and some are in no commit.
"""

from __future__ import annotations

import re

from agentcli.workspace.secrets.diffs import masked_line

_COPY = r"lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64}"
_FOLDERS = r"(?:(?:\.*/[^:\n]{0,500}|[^:\s]{1,500})/)?"
"""Blanks count only in what begins like a path, so that a message about a copy is no hit."""
_COUNT = r"\d{1,3}$"
"""As `grep -c` prints it."""
_HIT = rf"(?m)^({_FOLDERS}{_COPY}[:-](?!{_COUNT})(?:\d+[:-])?)(.*)"


def is_in_lfs_store(path: str) -> bool:
    return bool(re.search(rf"/{_COPY}\Z", path))


def mask_hits_in_lfs_store(text: str) -> str:
    """Nothing is lost: a search finds an ordinary file's lines in that file too."""
    if "lfs/objects/" not in text:
        return text
    return re.sub(_HIT, lambda hit: hit[1] + masked_line(hit[2]), text)
