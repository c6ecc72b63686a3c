"""`list_files`, and the small tree that opens a conversation."""

from __future__ import annotations

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable

from agentcli.errors import ToolError
from agentcli.loop.tool import Call, Tool, tool
from agentcli.session.output import Output
from agentcli.text import count, lines_that_fit
from agentcli.workspace import Place, Workspace
from agentcli.workspace.files import Cursor
from agentcli.workspace.ignore import Patterns

LISTING_BYTES = 12_000
OVERVIEW_BYTES = 900
_OVERVIEW_ENTRIES = 1_000
_DEAR_TO_READ = 12_000
_MOST_GLOBS = 100
_BESIDE_THE_SOURCE = re.compile(
    r"(?i)(?:^|/)(?:\.[^/]*|_*tests?_*|test_?data|testing|specs?|e2e|fixtures|docs?|documentation"
    r"|examples?|samples?|demos?|bench(?:es|marks?)?|vendor|third_party|assets|static|locales?)/"
)
# A comma outside braces, or a space before a `!`.
_BETWEEN_GLOBS = re.compile(r",\s*(?![^{}]*\})|\s+(?=!)")


def list_files_tool(workspace: Workspace) -> Tool:
    @tool
    def list_files(call: Call, path: str = "", glob: str | None = None) -> Output:
        """List files recursively, less git-ignored ones. List a folded folder to open it."""
        return listing_of(workspace, workspace.existing(path), glob, call.room)

    return list_files


def listing_of(workspace: Workspace, place: Place, glob: str | None, room: int) -> Output:
    paths, ignored = files_under(workspace, place, glob, links=True)
    names = [workspace.name(each) for each in paths]
    text = fold(names, min(room, LISTING_BYTES)) or "No files."
    return Output(text + ignored_note(ignored), count(len(names), "file"))


def files_under(
    workspace: Workspace, place: Place, glob: str | None, *, links: bool = False
) -> tuple[list[str], int]:
    """Absolute paths, and how many entries git's rules left out."""
    if not place.is_folder:
        return [str(place.path)], 0
    start = str(place.path).rstrip("/") + "/"
    listing = place.tree.listing(start)
    paths = listing.files + listing.links if links else listing.files
    if glob:
        is_wanted = _filter(glob.replace(workspace.top, "/"))
        paths = [p for p in paths if is_wanted(p[len(start) :], workspace.name(p))]
    return paths, listing.ignored


def ignored_note(ignored: int) -> str:
    entries = count(ignored, "ignored file or folder", "ignored files or folders")
    return f"\n[Left out {entries}; name one in `path` to include it.]" if ignored else ""


def _filter(glob: str) -> Callable[[str, str], bool]:
    """It takes a file's path from the folder that is listed, and its path from the root."""
    globs = [each for each in _BETWEEN_GLOBS.split(glob) if each]
    wanted = [each for each in globs if not each.startswith("!")]
    unwanted = [each[1:] for each in globs if each.startswith("!")]
    includes, excludes = _rules(wanted), _rules(unwanted)

    def is_wanted(*forms: str) -> bool:
        if unwanted and any(map(excludes.verdict, forms)):
            return False
        return not wanted or any(map(includes.verdict, forms))

    return is_wanted


def _rules(globs: list[str]) -> Patterns:
    patterns = [each.removeprefix("./") for glob in globs for each in _without_braces(glob)]
    patterns += [each.replace("[", "\\[") for each in patterns]  # as in `app/[id]/page.tsx`
    folders = [each if "/" in each.rstrip("/") else f"**/{each}" for each in patterns]
    return Patterns([*patterns, *(f"{each.rstrip('/')}/**" for each in folders)])


def _without_braces(glob: str) -> list[str]:
    done, waiting = [], [glob]
    while waiting:
        each = waiting.pop()
        if not (braces := re.search(r"\{([^{}]*)\}", each)):
            done.append(each)
            continue
        before, after = each[: braces.start()], each[braces.end() :]
        waiting += [before + choice + after for choice in braces[1].split(",")]
        if len(done) + len(waiting) > _MOST_GLOBS:
            raise ToolError(f"`glob` has over {_MOST_GLOBS} alternatives. Use fewer braces.")
    return done


def fold(names: list[str], room: int) -> str:
    """One path a line. Folders are opened while there is room: source, shallow and small first."""
    files: defaultdict[str, list[str]] = defaultdict(list)
    for name in names:
        files[name[: name.rfind("/") + 1]].append(name)
    totals: Counter[str] = Counter()
    children: defaultdict[str, set[str]] = defaultdict(set)
    for folder, inside in list(files.items()):
        while folder:
            totals[folder] += len(inside)
            parent = folder[: folder.rfind("/", 0, -1) + 1]
            children[parent].add(folder)
            folder = parent

    def line(folder: str) -> str:
        return f"{folder} ({count(totals[folder], 'file')})"

    lines: set[str] = set()
    waiting = [(False, 0, 0, "")]
    while waiting:
        _, depth, _, folder = heapq.heappop(waiting)
        inside = [*map(line, sorted(children[folder])), *files[folder]]
        cost = sum(len(each.encode()) + 1 for each in inside) - (len(line(folder)) if folder else 0)
        if totals[folder] == len(names) or not folder:
            if cost > room:
                return _first_that_fit(inside, room)
        elif cost > room:
            continue
        room -= cost
        lines.discard(line(folder))
        lines.update(inside)
        for child in children[folder]:
            heapq.heappush(waiting, (_is_secondary(child), depth + 1, totals[child], child))
    return "\n".join(sorted(lines))


def _is_secondary(folder: str) -> bool:
    return bool(_BESIDE_THE_SOURCE.search(folder))


def _first_that_fit(lines: list[str], room: int) -> str:
    shown, _ = lines_that_fit(lines, room)
    more = len(lines) - len(shown)
    return "\n".join(shown) + (f"\n[{more:,} more; narrow with `glob`.]" if more else "")


def overview(workspace: Workspace) -> str:
    """Never waits for a whole walk: of a large project, only the top is shown."""
    listing = workspace.tree.listing(workspace.tree.top, most=_OVERVIEW_ENTRIES)
    if listing.complete:
        tree = fold(list(map(workspace.name, listing.files + listing.links)), OVERVIEW_BYTES)
        with workspace.cursor() as cursor:
            return "\n".join(
                line + _size(cursor, workspace.top + line) for line in tree.split("\n")
            )
    names = workspace.tree.top_names()
    names.sort(key=lambda name: (not name.endswith("/"), _is_secondary(name)))
    return _first_that_fit([workspace.name(each) for each in names], OVERVIEW_BYTES)


def _size(cursor: Cursor, path: str) -> str:
    """Of a file that is dear to read whole, so that the model can choose to search it."""
    try:
        status = cursor.status(path)
    except OSError:
        return ""
    return f" ({status.st_size // 1000:,} KB)" if status and status.st_size >= _DEAR_TO_READ else ""
