"""A repository as its own files describe it."""

from __future__ import annotations

import os
from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path

from agentcli.storage import resolved
from agentcli.workspace import ignore
from agentcli.workspace.git import config, ownership
from agentcli.workspace.git.config_format import is_true, last_value, readable_part
from agentcli.workspace.git.files import LARGE, pointed_to, read, read_line
from agentcli.workspace.git.index_format import STAT_SIZE, BadIndex, Index, hash_size_of, parse
from agentcli.workspace.git.reftable import refs_in_folder


@dataclass(eq=False)
class Repository:
    top: Path
    git_folder: Path
    common_folder: Path
    """Holds the objects and refs, which worktrees share."""
    drafted_index: Path | None = None
    """Where a lasting draft keeps its own, which is never split."""
    drafted_config: Path | None = None
    """Likewise. It tells how long the ids in that index are."""
    _stamp: tuple[int, ...] = field(default=(), init=False, repr=False)
    _tracked: list[str] = field(default_factory=list, init=False, repr=False)
    _sparse_folders: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)
    """Those for which a sparse index has only a tree's id."""

    @classmethod
    def at(cls, top: Path) -> Repository | None:
        """`top` holds no links. A `.git` that points elsewhere counts only with proof."""
        marker = top / ".git"
        if not os.path.isdir(marker):
            folder = pointed_to(marker)
        elif marker.is_symlink():
            folder = marker.resolve()
        else:
            return cls(top, marker, marker)
        common = folder and ownership.common_folder_for(top, folder)
        return cls(top, folder, common) if folder and common else None

    @classmethod
    def unproven(cls, top: Path) -> Repository | None:
        """As the user's git finds it. Only for what to protect, since a command can spoil a proof.

        `top` has a `.git`, or is a bare repository.
        """
        marker = top / ".git"
        if os.path.isdir(marker):
            folder: Path | None = marker.resolve()
        else:
            folder = pointed_to(marker) if os.path.lexists(marker) else top
        return cls(top, folder, pointed_to(folder / "commondir") or folder) if folder else None

    @classmethod
    def around(cls, folder: Path) -> Repository | None:
        top = nearest_top(folder)
        return cls.at(top) if top else None

    def branch(self) -> str | None:
        """None if HEAD is detached. During a rebase, the branch that is being rebased."""
        for state in ("rebase-merge", "rebase-apply"):
            if name := _branch_name(read_line(self.git_folder / state / "head-name")):
                return name
        return self._checked_out()

    def _checked_out(self) -> str | None:
        return _branch_name(self._ref("HEAD").removeprefix("ref:").strip())

    def _ref(self, name: str) -> str:
        """One of those that are never packed."""
        if os.path.isdir(self.git_folder / "reftable"):
            return refs_in_folder(self.git_folder).get(name, "")
        return read_line(self.git_folder / name)

    def operation(self) -> str | None:
        """What is in progress: merge, rebase, cherry-pick, revert or bisect."""
        folder = self.git_folder
        if any(os.path.exists(folder / each) for each in ("rebase-merge", "rebase-apply/rebasing")):
            return "rebase"
        if os.path.exists(folder / "MERGE_HEAD"):
            return "merge"
        # Between two commits of a series, only the list is left.
        next_step = read_line(folder / "sequencer/todo")
        if self._ref("CHERRY_PICK_HEAD") or next_step.startswith("pick "):
            return "cherry-pick"
        if self._ref("REVERT_HEAD") or next_step.startswith("revert "):
            return "revert"
        return "bisect" if os.path.exists(folder / "BISECT_LOG") else None

    def conditions(self) -> config.Conditions:
        own = readable_part(read(self.common_folder / "config"))
        remotes = (each for each in own if each.key.startswith("remote."))
        urls = [each.value for each in remotes if each.value and each.key.endswith(".url")]
        return config.Conditions(self.git_folder, self._checked_out(), urls)

    def read_config(self) -> config.Config:
        own = self.common_folder / "config"
        files = [*config.system_files(), *config.personal_files(), own]
        for_worktree = [self.git_folder / "config.worktree"]
        if is_true(last_value(readable_part(read(own)), "extensions.worktreeconfig")):
            found = config.Config(files + for_worktree, self.conditions())
        else:
            found = config.Config(files, self.conditions())
            found.add_dormant(config.Config(for_worktree, None))  # a command can switch it on
        found.dormant += config.from_environment()
        return found

    def setting(self, key: str) -> str | None:
        """Its value now, or else under another condition."""
        found = self.read_config()
        return last_value(found.dormant + found.settings, key)

    def excludes(self) -> ignore.Chain:
        """The rules that rank below every `.gitignore`."""
        personal = config.personal_file(self.read_config().settings, "core.excludesfile", "ignore")
        chain: ignore.Chain = ()
        for path in (self.top / personal, self.common_folder / "info/exclude"):
            rules = ignore.load(str(path), follow=True)
            chain = ignore.extend(chain, os.path.join(self.top, ""), rules)
        return chain

    def own_excludes_file(self) -> Path | None:
        """The one that its own config names in place of the user's."""
        personal = config.Config(config.personal_files(), self.conditions()).settings
        named = last_value(self.read_config().settings, "core.excludesfile")
        if named is None or named == last_value(personal, "core.excludesfile"):
            return None
        return self.top / config.as_path(named)

    def hook_folders(self) -> list[str]:
        """What `core.hooksPath` names, now or under another condition. They need not exist."""
        found = self.read_config()
        tops = [self.top]
        if self.git_folder == self.common_folder:  # as for dotfiles, the files may lie elsewhere
            tops.append(self.git_folder / (last_value(found.settings, "core.worktree") or self.top))
        named = config.hook_folders_in(found.settings + found.dormant)
        folders = []
        for folder in (top / each for each in named for top in tops):
            # Husky's generated hooks in `.husky/_` run the scripts one level up.
            folders += [folder, folder.parent] if folder.name == "_" else [folder]
        return _named_and_real(folders)

    def has_relative_hook_folder(self) -> bool:
        """If so, each work tree has hooks of its own among its files."""
        found = self.read_config()
        folders = config.hook_folders_in(found.settings + found.dormant)
        relative = (each for each in folders if not each.is_absolute())
        return bool(found.gap) or any(each.parts[:1] != (".git",) for each in relative)

    def worktrees_with_settings(self) -> list[Repository]:
        """Those that have a config of their own, wherever they lie."""
        folders = (each.parent for each in self.common_folder.glob("worktrees/*/config.worktree"))
        markers = ((folder, pointed_to(folder / "gitdir")) for folder in folders)
        return [Repository(at.parent, folder, self.common_folder) for folder, at in markers if at]

    def included_files(self) -> list[str]:
        """What the config includes, now or under another condition. They need not exist."""
        return _named_and_real(self.read_config().included)

    def borrowed_objects(self) -> list[str]:
        """The object folders of other repositories that this one is proven to draw on."""
        return [str(each) for each in ownership.proven_lenders(self.common_folder)]

    def index(self) -> Index:
        """Raises BadIndex."""
        if self.drafted_index:
            hash_size = hash_size_of(read(self.drafted_config or self.common_folder / "config"))
            return parse(read(self.drafted_index, LARGE), hash_size)
        return ownership.read_index(self.git_folder, self.common_folder)

    def index_stamp(self) -> tuple[int, ...]:
        try:
            status = (self.drafted_index or self.git_folder / "index").stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def tracks(self, path: str) -> bool:
        """`path` is absolute. If it ends in a slash: whether anything below it is tracked."""
        if (stamp := self.index_stamp()) != self._stamp:
            self._load_tracked()
            self._stamp = stamp
        wanted = path[len(os.path.join(self.top, "")) :]
        if self._sparse_folders:
            self._expand_folder_above(wanted)
        tracked = self._tracked
        at = bisect_left(tracked, wanted)
        if at == len(tracked):
            return False
        return tracked[at].startswith(wanted) if path.endswith("/") else tracked[at] == wanted

    def _load_tracked(self) -> None:
        try:
            index = self.index()
        except BadIndex:  # git cannot use it either
            self._tracked, self._sparse_folders = [], {}
            return
        names = b"\0".join([name for name, _ in index.entries])
        self._tracked = sorted(os.fsdecode(names).split("\0")) if names else []
        self._sparse_folders = {
            os.fsdecode(name): fields[STAT_SIZE : index.flags_at]
            for name, fields in (index.entries if b"sdir" in index.extensions else ())
            if name.endswith(b"/")
        }

    def _expand_folder_above(self, wanted: str) -> None:
        from agentcli.workspace.git.objects import names_in_tree

        at = bisect_left(self._tracked, wanted)
        folder = self._tracked[at - 1] if at else ""
        if wanted.startswith(folder) and (tree_id := self._sparse_folders.pop(folder, None)):
            names = names_in_tree(self.common_folder / "objects", tree_id)
            self._tracked = sorted(self._tracked + [folder + os.fsdecode(each) for each in names])


def nearest_top(folder: Path) -> Path | None:
    """It, or the nearest folder above it, that has a `.git`."""
    tops = (each for each in (folder, *folder.parents) if os.path.lexists(each / ".git"))
    return next(tops, None)


def enclosing_tops(folder: Path) -> list[Path]:
    """Those of all repositories above it, outermost first. A `git init` below them sheds none."""
    tops = []
    for each in (folder, *folder.parents):
        if os.path.lexists(each / ".git"):
            tops.append(each)
            repository = Repository.at(each)
            if repository and repository.git_folder != repository.common_folder:
                break  # a worktree has its own copy of the files around it
    return [top for top in reversed(tops) if top != folder]


def _branch_name(ref: str) -> str | None:
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None


def _named_and_real(paths: list[Path]) -> list[str]:
    """Replacing a link on the way has the same effect as changing its target."""
    both = (each for path in paths for each in (os.path.abspath(path), resolved(path)))
    return list(dict.fromkeys(filter(None, both)))
