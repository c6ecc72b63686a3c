"""Lines such as `API_TOKEN=$token` in ordinary files, which only look like a secret file's."""

from __future__ import annotations

from agentcli.threads import is_on_the_loop
from agentcli.workspace.access import Access
from agentcli.workspace.lesson import open_files
from agentcli.workspace.secrets.tokens import as_bytes, compile_search
from agentcli.workspace.survey import Survey

_SETTING = rb"(?m)^[ \t]*(?:export )?[A-Z][A-Z0-9_]*=.*"
_FIRST = [{".example", ".sample", ".template"}, {".sh", ".py"}]
_ROOM = 5_000_000
"""In bytes."""


class OpenSettings:
    def __init__(self, access: Access) -> None:
        self._access, self._lines = access, set[bytes]()
        self._survey: Survey | None = None

    def has(self, setting: str) -> bool:
        """Reads the files only for a line that it does not know, and once for each survey.

        Never on the event loop, which masks live output. A command's result is made in a thread.
        """
        line, survey = as_bytes(setting), self._access.latest
        if line not in self._lines and survey is not self._survey and not is_on_the_loop():
            search = compile_search(_SETTING)
            for _, data in open_files(self._access, survey, _FIRST, _ROOM):
                self._lines.update(found[0].strip() for found in search.finditer(data))
            self._survey = survey
        return line in self._lines
