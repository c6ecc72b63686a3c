"""The secrets that lie only in a lasting draft. A survey of the real files does not find them."""

from __future__ import annotations

import threading
from contextlib import suppress

from agentcli.storage import LARGEST_SETTINGS_FILE
from agentcli.workspace.access import Access, Judge
from agentcli.workspace.files import Cursor, is_folder, parent_of, split
from agentcli.workspace.layer import Layer, cursor_for
from agentcli.workspace.masks import Masks
from agentcli.workspace.secrets.masking import Mask
from agentcli.workspace.survey import Survey


class LayerSecrets:
    def __init__(self, access: Access, masks: Masks) -> None:
        self._access, self._masks, self._looking = access, masks, threading.Lock()
        self._lists: object = None
        self._verdicts: dict[tuple[str, str], str] = {}
        """For a path and its source, which never changes: the outermost hidden path, or ""."""

    def among(self, layer: Layer, survey: Survey) -> set[str]:
        """The outermost ones, whose masks it learns too. A folder's path ends in a slash."""
        if not layer:
            return set()
        listing = (self._access.root, *map(parent_of, survey.paths_named(".agentignore")))
        lists = [survey.folders[each].scope for each in listing]
        judge, found = Judge(self._access, survey), Mask()
        with self._looking, cursor_for(layer) as cursor:
            if lists != self._lists:
                self._lists, self._verdicts = lists, {}
            entries = [(path, source) for path, source in layer.items() if source]
            for path, source in (each for each in entries if each not in self._verdicts):
                self._verdicts[path, source] = self._hidden_around(path, judge, cursor)
                if self._verdicts[path, source]:
                    with suppress(OSError):  # a folder, or too large for a credential
                        found.learn(path, cursor.read(path, LARGEST_SETTINGS_FILE))
            self._masks.add(found)
            return {self._verdicts[each] for each in entries} - {""}

    def _hidden_around(self, path: str, judge: Judge, cursor: Cursor) -> str:
        rules, (folder, name) = self._access.rules, split(path)
        scope = judge.scope_in(folder)
        if scope.git_folder or rules.is_in_dependencies(path):  # a package's own keys are public
            return ""
        if around := judge.secret_folder_around(path):
            return around
        if is_folder(cursor.status(path)):
            return path + "/" if rules.hide_name(scope, folder, name + "/") else ""
        is_secret = rules.hide_name(scope, folder, name) or (
            rules.depend_on_content(scope, folder, name)
            and rules.hide_content(scope, folder, name, cursor)
        )
        return path if is_secret else ""
