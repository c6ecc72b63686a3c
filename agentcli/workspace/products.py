"""Tells a project's own files from what tools make: caches, build output and dependencies.

A folder's path or name ends in a slash.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from agentcli.workspace.files import parent_of

Role = Literal["source", "cache", "intermediate", "build", "dependency", "git"]
"""`intermediate` is a build folder that running the tests fills too, such as cargo's."""

_PYTHON_CACHES = frozenset({"__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"})
DEPENDENCIES = _PYTHON_CACHES | {"node_modules/", ".tox/", ".nox/", "site-packages/"}
_IN_DEPENDENCIES = re.compile("/(?:" + "|".join(map(re.escape, sorted(DEPENDENCIES))) + ")")
_CACHES = _PYTHON_CACHES | {".hypothesis/", ".nyc_output/", ".turbo/", ".parcel-cache/"}
_CACHES_IN_NODE_MODULES = frozenset({".cache/", ".vite/", ".vite-temp/", ".vitest/", ".tmp/"})
_CACHE_FILES = re.compile(r"\.coverage(\..+)?|\.(eslint|stylelint)cache|.+\.tsbuildinfo")
_ROLES_IF_IGNORED: dict[str, Role] = {
    **dict.fromkeys(("target/", ".gradle/"), "intermediate"),
    **dict.fromkeys(("build/", "dist/", "out/", ".next/", ".nuxt/", ".svelte-kit/"), "build"),
    **dict.fromkeys((".cache/", "htmlcov/", "coverage/"), "cache"),
    **dict.fromkeys((".venv/", "venv/"), "dependency"),
}
_MARKS_OF_VENDORED_PACKAGES = ("modules.txt", "autoload.php", "bundle")


def is_in_dependencies(path: str) -> bool:
    return bool(_IN_DEPENDENCIES.search(path))


class Product(NamedTuple):
    role: Role
    path: str = ""
    """The folder, or the file, that has this role as a whole."""

    @property
    def is_built(self) -> bool:
        """Whether it can be made again from the sources alone."""
        return self.role in ("cache", "intermediate", "build")

    @property
    def is_precious(self) -> bool:
        """Whether no tool can make it again."""
        return self.role in ("source", "git")


SOURCE = Product("source")


class Git(Protocol):
    def is_ignored(self, path: str) -> bool: ...

    def is_tracked(self, path: str) -> bool: ...


class Products:
    """Judges many paths in a row. `exists` may also know of files that have yet to land."""

    def __init__(
        self,
        root: str,
        git: Git,
        exists: Callable[[str], bool] = os.path.lexists,
        git_folders: Sequence[str] = (),
    ) -> None:
        self._git, self._exists = git, exists
        self._folders = {folder: Product("git", folder) for folder in ("/", *git_folders)}
        self._folders[root] = SOURCE

    def of(self, path: str) -> Product:
        if path.endswith("/"):
            return self._of_folder(path)
        folder = parent_of(path)
        product = self._of_folder(folder)
        is_cache = product is SOURCE and _CACHE_FILES.fullmatch(path, len(folder))
        return Product("cache", path) if is_cache and not self._git.is_tracked(path) else product

    def _of_folder(self, folder: str) -> Product:
        unknown = []
        while folder not in self._folders:
            unknown.append(folder)
            folder = parent_of(folder)
        product = self._folders[folder]
        for folder in reversed(unknown):
            if role := self._role_of(folder, product):
                product = Product(role, folder)
            self._folders[folder] = product
        return product

    def _role_of(self, folder: str, around: Product) -> Role | None:
        """None if it is just a part of what lies around it."""
        name = folder[len(parent_of(folder)) :]
        if around.role == "dependency":
            is_tools_own = parent_of(folder) == around.path and name in _CACHES_IN_NODE_MODULES
            return "cache" if is_tools_own or name in _PYTHON_CACHES else None
        if around is not SOURCE:
            return None
        if name == ".git/":
            return "git"
        role = self._role_by_name(folder, name) or self._role_by_marks(folder, name)
        return None if role and self._git.is_tracked(folder) else role

    def _role_by_name(self, folder: str, name: str) -> Role | None:
        if name in _CACHES:
            return "cache"
        if name in DEPENDENCIES:
            return "dependency"
        if name == ".benchmarks/":  # pytest-benchmark makes it in every run, and may save in it
            return "intermediate"
        if name in _ROLES_IF_IGNORED and self._git.is_ignored(folder):
            return _ROLES_IF_IGNORED[name]
        return None

    def _role_by_marks(self, folder: str, name: str) -> Role | None:
        """A mark alone is not enough, or a command could pass any code off as a count."""
        if "env" in name and self._exists(folder + "pyvenv.cfg"):
            return "dependency"
        if name == "vendor/" and any(self._exists(folder + m) for m in _MARKS_OF_VENDORED_PACKAGES):
            return "dependency" if self._git.is_ignored(folder) else None
        if self._exists(folder + "CACHEDIR.TAG"):
            return "intermediate" if name == "target/" or self._git.is_ignored(folder) else None
        return None
