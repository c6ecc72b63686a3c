"""Loads only the part of an SDK that a request needs: `import anthropic` loads 4,000 modules.

The SDK's own files are run, but under a private package name. So a program that imports the SDK
itself, before or after us, gets the ordinary one, which nothing here touches.

Two kinds of import wait until their name is looked up: a package's re-exports, and those in
`_SELDOM_USED`. This leans on the SDK's layout, so pyproject.toml requires one minor version.
"""

from __future__ import annotations

import builtins
import os
import re
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name, spec_from_file_location
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, cast

_PRIVATE = "_for_agentcli"
_REEXPORT = re.compile(r"^from (\.[\w.]+) import (\([^)]*\)|.+)", re.MULTILINE)
_COMMENT = re.compile("#.*")
_TRACING = [f"opentelemetry{part}" for part in ("", ".context", ".trace", ".util.types")]
_SELDOM_USED = {
    f"anthropic{_PRIVATE}._base_client": ["._error_classes", ".lib._tracing", *_TRACING],
    f"anthropic{_PRIVATE}._tracing": _TRACING,
}
"""For a module, the imports at its top that an ordinary request does not need."""


@cache
def load_sdk(name: str) -> Any:
    """The package, to be used as if it had been imported."""
    # ANTHROPIC_LOG and its like are acted on by the package's own `__init__`, so that has to run.
    if name in sys.modules or os.environ.get(f"{name.upper()}_LOG"):
        return import_module(name)
    spec = find_spec(name)
    if not spec or not spec.origin or type(spec.loader) is not SourceFileLoader:
        return import_module(name)  # it is missing, zipped or frozen
    sys.meta_path.insert(0, _Finder(name + _PRIVATE, spec.origin))
    return import_module(name + _PRIVATE)


class _Finder:
    def __init__(self, package: str, init_file: str) -> None:
        self._package, self._init_file = package, init_file

    def find_spec(
        self, name: str, path: Sequence[str] | None, _: object = None
    ) -> ModuleSpec | None:
        if name == self._package:
            spec = spec_from_file_location(name, self._init_file)
        elif name.startswith(f"{self._package}."):
            spec = PathFinder.find_spec(name, path)
        else:
            return None
        if spec and spec.origin:
            is_package = spec.submodule_search_locations is not None
            spec.loader = (_PackageLoader if is_package else _ModuleLoader)(name, spec.origin)
        return spec


class _ModuleLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        names = vars(module)
        if self.name not in _SELDOM_USED:
            names["__builtins__"] = vars(builtins) | {"__import__": _import_privately}
            super().exec_module(module)
            return
        names["__builtins__"] = postponing = _PostponingBuiltins(module)
        exec(self.get_code(self.name) or "", names, cast(Any, _TopLevel(names, postponing)))


def _import_privately(
    name: str, scope: Any = None, local: Any = None, names: Sequence[str] = (), level: int = 0
) -> Any:
    """Where the SDK imports itself by its public name, it has to get the private one."""
    package, dot, rest = name.partition(".")
    if not level and scope and scope["__name__"].partition(".")[0] == package + _PRIVATE:
        name = package + _PRIVATE + dot + rest
    return __import__(name, scope, local, names, level)


class _PackageLoader(_ModuleLoader):
    """Imports a re-exported name from its source, and runs `__init__` only for any other name."""

    def exec_module(self, module: ModuleType) -> None:
        reexports = _REEXPORT.findall(_COMMENT.sub("", self.get_data(self.path).decode()))

        def look_up(name: str) -> Any:
            if found := _source_of(name, reexports):
                value = getattr(import_module(found.module, self.name), found.name)
                setattr(module, name, value)
                return value
            if PathFinder.find_spec(name, module.__path__):
                return import_module(f".{name}", self.name)
            if name.startswith("__") and name not in ("__all__", "__version__"):
                raise AttributeError(name)  # `inspect` and `warnings` probe every loaded module
            del module.__getattr__
            _ModuleLoader.exec_module(self, module)
            return getattr(module, name)

        module.__getattr__ = look_up  # type: ignore[method-assign]


class _Source(NamedTuple):
    module: str
    name: str


def _source_of(name: str, reexports: list[tuple[str, str]]) -> _Source | None:
    """Finds `name` or `other as name` among the names of `from .module import ...` lines."""
    for module, names in reexports:
        for entry in names.strip("()").split(",") if name in names else ():
            if (words := entry.split()) and words[-1] == name:
                return _Source(module, words[0])
    return None


class _PostponingBuiltins(dict[str, Any]):
    """The last place where Python looks for a global name, so postponed ones load here."""

    def __init__(self, module: ModuleType) -> None:
        super().__init__(vars(builtins), __import__=self._import)
        self.postponed: dict[str, _Source] = {}
        self._module = module

    def __missing__(self, alias: str) -> Any:
        source = self.postponed[alias]
        self[alias] = getattr(__import__(source.module, fromlist=[source.name]), source.name)
        return self[alias]

    def _import(self, name: str, scope: Any, local: Any, names: Sequence[str], level: int) -> Any:
        written = "." * level + name
        if isinstance(local, _TopLevel) and written in _SELDOM_USED[self._module.__name__]:
            module = resolve_name(written, self._module.__package__)
            return SimpleNamespace(**{each: _Source(module, each) for each in names})
        return _import_privately(name, scope, local, names, level)


class _TopLevel:
    """Takes a module's top-level assignments, and keeps postponed names out of its globals."""

    def __init__(self, names: dict[str, Any], fallback: _PostponingBuiltins) -> None:
        self._globals, self._postponed = names, fallback.postponed

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, _Source):
            self._postponed[name] = value
        else:
            self._globals[name] = value

    def __getitem__(self, name: str) -> Any:
        return self._globals[name]
