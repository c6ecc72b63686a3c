"""`agent drafts`."""

from __future__ import annotations

import sys

from agentcli.cli.exits import run_until_signalled
from agentcli.cli.opening import Options, bare_project
from agentcli.text import count, listed, plain_text, printable
from agentcli.ui.streams import complain, json_line, write_bytes, write_out
from agentcli.ui.tables import age_of


def list_drafts(options: Options, *, as_json: bool) -> int:
    overviews = bare_project(options).drafts.overviews()
    if as_json:
        write_out(json_line([vars(each) for each in overviews]))
    elif overviews:
        write_out(f"{'ID':<8}  {'AGE':>5}  {'FILES':>5}  FIRST WORDS\n")
        for each in overviews:
            age, title = age_of(each.updated), printable(each.title)
            write_out(f"{each.id:<8}  {age:>5}  {each.files:>5}  {title}\n")
    else:
        complain("No drafts for this root.")
    return 0


def show(draft_id: str | None, options: Options) -> int:
    drafts = bare_project(options).drafts
    if not (patch := run_until_signalled(lambda stop: drafts.patch(draft_id))):
        complain("That draft changes nothing.")
    elif sys.stdout.isatty():
        from agentcli.ui.paint import Painter

        write_out("\n".join(Painter(sys.stdout).diff(plain_text(patch))) + "\n")
    else:
        write_bytes(patch)
    return 0


def apply(draft_id: str | None, options: Options) -> int:
    drafts = bare_project(options).drafts
    draft = drafts.shelf.find(draft_id)
    names, has_changed_git = run_until_signalled(lambda stop: drafts.land_and_remove(draft))
    what = f"{count(len(names), 'file')}: {listed(names)}" if names else "0 files."
    if has_changed_git:
        what = f"git's records and {what}" if names else "git's records."
    write_out(printable(f"Applied draft {draft.id} to {what}\n"))
    return 0


def remove(draft_id: str, options: Options) -> int:
    write_out(f"Removed draft {bare_project(options).drafts.remove(draft_id)}.\n")
    return 0
