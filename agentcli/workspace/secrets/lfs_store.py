"""Git-lfs keeps plain copies of files in `.git/lfs`, where a `grep -r` comes across them.

Their names do not tell which are copies of a secret file, and some are in no commit.
"""

from __future__ import annotations

import errno
import os
import re

from agentcli.workspace.secrets.diffs import masked_line

_COUNT = r"\d{1,3}$"
"""As `grep -c` prints it."""
_END_OF_A_COPY = r"/(?P<second>[0-9a-f]{2})/[0-9a-f]{2}(?P=second)[0-9a-f]{60}"
"""A search that starts inside the store prints no more of the path."""
_HIT = rf"(?m)(?P<place>{_END_OF_A_COPY}[:\0-](?!{_COUNT})(?:\d+[:-])?)(?P<line>.*)"
_MESSAGES = {"binary file matches", *(os.strerror(each).lower() for each in errno.errorcode)}


def is_in_lfs_store(path: str) -> bool:
    return "/lfs/objects/" in path and bool(re.search(rf"{_END_OF_A_COPY}\Z", path))


def mask_hits_in_lfs_store(text: str) -> str:
    """Nothing is lost: a search finds an ordinary file's lines in that file too."""
    return re.sub(_HIT, _masked, text)


def _masked(hit: re.Match[str]) -> str:
    is_a_message = hit["line"].strip().lower() in _MESSAGES
    return hit[0] if is_a_message else hit["place"] + masked_line(hit["line"])
