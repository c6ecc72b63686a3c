"""Lands or drops what a command did to its draft, as the mode and the user say."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from agentcli.errors import AgentError, explain
from agentcli.loop.approval import Approval, FileChange
from agentcli.loop.tool import Call
from agentcli.sandbox.command import Run
from agentcli.sandbox.drafts.supply import Fate
from agentcli.text import NotText, count, listed
from agentcli.threads import to_its_end
from agentcli.tools.shell import own_changes
from agentcli.tools.shell.report import Report
from agentcli.undo import patch
from agentcli.undo.drafted import Drafted
from agentcli.undo.gate import Review
from agentcli.undo.history import UndoHistory
from agentcli.undo.landing import Conflict
from agentcli.undo.proposal import Proposal
from agentcli.workspace import diff
from agentcli.workspace.files import is_folder


@dataclass
class Settling:
    history: UndoHistory
    call: Call
    run: Run
    report: Report
    insists: bool
    """The model asked for `write` access in so many words."""

    async def settle(self, drafted: Drafted, fate: Fate) -> str | None:
        """If someone else's change stood in the way, gives that, which it has not reported."""
        review = await to_its_end(lambda: self.history.review(drafted))
        if fate == "drop" or (fate == "ask" and not self._is_worth_a_question(review)):
            self._keep_products(review, drafted)
            await to_its_end(lambda: self._report_dropped(review, drafted, fate))
            return None
        await to_its_end(lambda: self._find_refusal(review.refused, "full"))
        self._name_refused(review)
        conflicts = review.conflicts
        if not conflicts and fate != "land":
            if not await self._is_approved(review):
                return None
            # The user may have used git before answering. A landing compares only its own files.
            conflicts = await to_its_end(review.overtaken)
        if conflicts:
            return f"{self._names(list(conflicts))} changed while the command ran"
        return await self._land(review)

    def _is_worth_a_question(self, review: Review) -> bool:
        by_products = ("cache",) if self.insists else ("cache", "intermediate")
        return any(each.product.role not in by_products for each in review.proposals)

    async def _is_approved(self, review: Review) -> bool:
        assert self.call.approve
        workspace = self.history.workspace
        shown = await to_its_end(lambda: patch.of_proposals(workspace, review.proposals))
        files = tuple(filter(None, map(_whole_texts, shown.files)))
        answer = await self.call.approve(
            Approval(self.call.id, "bash", "write", str(shown), True, files)
        )
        if answer is not True:
            self.report.was_declined = True
            self.report.tell_model(f"The user declined its changes. {answer or ''}".strip())
        return answer is True

    async def _land(self, review: Review) -> str | None:
        def land() -> None:
            if review.proposals:
                workspace, paths = self.history.workspace, (each.path for each in review.proposals)
                known = own_changes.still_as_read(workspace, paths, self.call.seen)
                self.history.land(self.call.turn, review.proposals, review.touched)
                self.report.saw |= own_changes.states_now(workspace, known, self.call.seen)
            else:
                self.history.touch(review.touched)

        try:
            await to_its_end(land)
        except Conflict as conflict:
            return f"{self._names([conflict.path])}: {conflict.reason}"
        except (AgentError, OSError) as error:
            self.report.nothing_landed(explain(error).rstrip("."))
        return None

    def _name_refused(self, review: Review) -> None:
        by_reason = defaultdict(list)
        for path, reason in review.refused.items():
            by_reason[reason].append(path)
        for reason, paths in by_reason.items():
            self.report.tell_both(f"The change to {self._names(paths)} did not land: {reason}.")

    def _keep_products(self, review: Review, drafted: Drafted) -> None:
        """Only if they were built from the real sources, and replace no folder as a whole."""
        written = {each for each in review.products if each.role != "git"}
        if all(each.is_built for each in written):
            folders = (each.path for each in written if each.path.endswith("/"))
            self.run.keep = [path for path in folders if drafted.changes.get(path[:-1], True)]

    def _report_dropped(self, review: Review, drafted: Drafted, fate: Fate) -> None:
        """It says nothing of caches, nor again of products that an earlier command left."""
        news = [
            each
            for each in review.proposals
            if each.product.role != "cache" and each.product.path not in self.run.carried
        ]
        if fate == "ask":
            self._find_refusal(review.refused, "full")
            self._name_refused(review)
            if news:
                self.report.tell_model(
                    f"{self._summary(news)} did not land, but later commands find it there. "
                    'To land it, give access="write".'
                )
            return
        others = self._names([*review.refused, *review.conflicts])
        if what := ", ".join(filter(None, (self._summary(news), others))):
            kept = (
                " The build products are kept aside for later commands."
                if self.run.keep and news
                else ""
            )
            self.report.tell_model(f"Dropped its changes to: {what}.{kept}")
        if self.call.mode in ("read", "confirm") and (
            self.call.mode == "read" or self.call.effect == "write"
        ):
            changed = [each.path for each in news if each.old and not is_folder(each.old)]
            self._find_refusal([*changed, *review.refused, *review.conflicts], "write")
            if (self.insists or self.call.mode == "confirm") and what and not self.report.refusal:
                self.report.refusal = f"its changes to {what} were dropped (--mode write)"

    def _find_refusal(self, paths: Iterable[str], mode: str) -> None:
        """A change to a file of the project's own that does not land means a task not done."""
        tree = self.history.workspace.tree
        with self.history.workspace.cursor() as cursor:
            own = [
                path
                for path in paths
                if path.startswith(tree.top)
                and "/.git/" not in path + "/"
                and cursor.status(path)
                and not tree.is_ignored(path)
            ]
        if own:
            names = ", ".join(map(self.history.workspace.name, own))
            self.report.refusal = f"its changes to {names} were dropped (--mode {mode})"

    def _summary(self, proposals: list[Proposal]) -> str:
        parents = {each.path.rpartition("/")[0] for each in proposals}
        own = [p.path for p in proposals if p.product.role == "source" and p.path not in parents]
        sizes = Counter(p.product.path for p in proposals if p.product.role != "source")
        name = self.history.workspace.name
        products = [
            f"{name(path)} ({count(size, 'entry', 'entries')})" for path, size in sizes.items()
        ]
        return ", ".join(filter(None, [self._names(own), *products]))

    def _names(self, paths: list[str]) -> str:
        return listed([self.history.workspace.name(path) for path in paths])


def _whole_texts(file: patch.FileDiff) -> FileChange | None:
    if file.before == file.after or " => " in file.name:
        return None
    try:
        return FileChange(file.name, diff.as_text(file.before), diff.as_text(file.after))
    except NotText:
        return None
