"""The environment of child processes that run with no sandbox."""

from __future__ import annotations

import os
import re

OUR_CREDENTIALS = re.compile(r"(ANTHROPIC|OPENAI)_\w+|AWS_BEARER_TOKEN_BEDROCK")
UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL"), "false"),
    "GIT_EDITOR": "true",  # so that a rebase keeps the message or the steps that it offers
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
}


def without_credentials() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not OUR_CREDENTIALS.fullmatch(key)}


def unconfined() -> dict[str, str]:
    return without_credentials() | UNATTENDED
