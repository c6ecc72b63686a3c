"""The secret files near the root, for text that is sent before any survey. Quick in any tree."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import islice

from agentcli.workspace.access import Access
from agentcli.workspace.files import Cursor
from agentcli.workspace.products import DEPENDENCIES
from agentcli.workspace.survey import Survey, find_secrets

_MOST_ENTRIES, _MOST_ENTRIES_OF_A_FOLDER = 1000, 200


def glance(access: Access, folders: Iterable[str]) -> Survey:
    """At these folders, among them the root, and at the root's shallowest small ones."""
    found, room = Survey({}, {}), _MOST_ENTRIES
    with Cursor() as cursor:
        for path in folders:
            found.folders[path] = access.folders.get(path, access.scope_above_top(path), cursor)
        waiting = deque([found.folders[access.root]])
        while waiting:
            outer = waiting.popleft()
            for name in outer.folders if not outer.scope.git_folder else ():
                path = outer.path + name
                if room <= 0 or name in DEPENDENCIES or access.is_ours(path):
                    continue
                size = _count_entries(path, cursor)
                room -= size + 1
                if size <= _MOST_ENTRIES_OF_A_FOLDER:
                    is_hidden = name in outer.secrets or outer.path in found.secret_folders
                    scope = outer.outer if outer.path in found.secret_folders else outer.scope
                    folder = access.folders.get(path, scope, cursor)
                    (found.secret_folders if is_hidden else found.folders)[path] = folder
                    waiting.append(folder)
    return find_secrets(found, access.rules)


def _count_entries(path: str, cursor: Cursor) -> int:
    """Only as far as it takes to tell that there are too many."""
    try:
        return len(list(islice(cursor.entries(path), _MOST_ENTRIES_OF_A_FOLDER + 1)))
    except OSError:
        return 0
