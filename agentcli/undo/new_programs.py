"""The hooks and scripts that git would run in repositories too new for a survey to know."""

from __future__ import annotations

import os
from pathlib import Path

from agentcli.undo.drafted import Drafted
from agentcli.undo.proposal import Proposal
from agentcli.undo.state import State
from agentcli.undo.waiting_scripts import objection_to_scripts, scripts_among_files, supplies
from agentcli.workspace import Workspace
from agentcli.workspace.files import Cursor, parent_of
from agentcli.workspace.git.repository import Repository
from agentcli.workspace.layer_repositories import new_repositories_in

_HAS_HOOKS = "git would run files that are there already as its hooks (core.hooksPath)"


def _repository_made_by(head: str) -> Repository | None:
    """The user's settings hold in a repository as soon as its `HEAD` lands."""
    if not head.endswith("/.git/HEAD") or os.path.lexists(head):
        return None
    folder = Path(head).parent
    return Repository(folder.parent, folder, folder)


def hook_folders_among_files(repository: Repository, root: str) -> list[str]:
    named = repository.hook_folders() if repository.has_relative_hook_folder() else []
    own = f"{repository.git_folder}/"
    return [each for each in named if each.startswith(root) and not each.startswith(own)]


def could_hold_hooks(live: Cursor, hooks: str) -> bool:
    way = (live.status(str(each)) for each in Path(hooks).parents)
    return bool(live.status(hooks)) or any(State.of(each).kind == "link" for each in way)


class NewPrograms:
    def __init__(self, workspace: Workspace, draft: Drafted, live: Cursor) -> None:
        self._rules, self._layer = workspace.access.rules, workspace.layer
        self._draft, self._live = draft, live
        self._hook_folders: list[str] = []
        self._scripts: list[str] = []
        self._objections: dict[str, str] = {}

    def look(self) -> dict[str, str]:
        """The new git folders that would run a file that is there already, each with the reason."""
        self._look_for_hook_folders()
        self._look_for_scripts()
        return self._objections

    def _look_for_hook_folders(self) -> None:
        for head in (*self._draft.changes, *self._layer):
            repository = _repository_made_by(head)
            for hooks in (
                hook_folders_among_files(repository, self._rules.root) if repository else ()
            ):
                self._hook_folders.append(hooks + "/")
                if head not in self._layer and could_hold_hooks(self._live, hooks):
                    self._objections[parent_of(head)] = _HAS_HOOKS

    def _look_for_scripts(self) -> None:
        """`LinkedTrees` sees to this command's worktrees and submodules."""

        def kind_of(path: str) -> str:
            return State.of(self._live.status(path)).kind

        heads = (path for path, change in self._draft.changes.items() if change)
        made = list(filter(None, map(_repository_made_by, heads)))
        for repository in (*made, *new_repositories_in(self._layer)):
            self._scripts += scripts_among_files(repository, self._rules)
        for repository in made:
            folder = f"{repository.git_folder}/"
            is_new = folder + "HEAD" not in self._layer
            if is_new and (why := objection_to_scripts(repository, self._rules, kind_of)):
                self._objections[folder] = why

    def would_be_run(self, proposal: Proposal) -> bool:
        """As a hook or a script, in a repository that no survey knows."""
        if any(supplies(each, proposal.path, proposal.new.kind) for each in self._scripts):
            return True
        path, is_a_link = proposal.path + "/", proposal.new.kind == "link"
        return any(
            path.startswith(hooks) or (is_a_link and hooks.startswith(path))
            for hooks in self._hook_folders
        )
