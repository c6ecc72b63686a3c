"""Imports the SDK's modules on first use: `import anthropic` alone loads 4,000 of them.

Two kinds of import wait until their name is looked up: a package's re-exports, and the client's
error classes and tracing. Nothing is replaced: each name gives the SDK's own object.
"""

from __future__ import annotations

import builtins
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, cast

_REEXPORT = re.compile(r"^from (\.[\w.]+) import (\([^)]*\)|.+)", re.MULTILINE)
_SELDOM_USED = ("anthropic._error_classes", "anthropic.lib._tracing")


def defer_sdk_imports() -> None:
    # ANTHROPIC_LOG is acted on by the package's own `__init__`, so that has to run.
    if "anthropic" not in sys.modules and not os.environ.get("ANTHROPIC_LOG"):
        sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, _: object = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "anthropic":
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            if spec.submodule_search_locations:
                spec.loader = _PackageLoader(name, spec.origin)
            elif name == "anthropic._base_client":
                spec.loader = _PostponingLoader(name, spec.origin)
        return spec


class _PackageLoader(SourceFileLoader):
    """Imports a re-exported name from its source; runs `__init__` only for any other name."""

    def exec_module(self, module: ModuleType) -> None:
        statements = _REEXPORT.findall(self.get_data(self.path).decode())

        def attribute(name: str) -> Any:
            for source, names in statements:
                if name in names and (found := re.search(rf"(\w+ as )?\b{name}\b(?! as)", names)):
                    value = getattr(import_module(source, self.name), found[0].split()[0])
                    setattr(module, name, value)
                    return value
            if PathFinder.find_spec(name, module.__path__):
                return import_module(f".{name}", self.name)
            del module.__getattr__
            SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        module.__getattr__ = attribute  # type: ignore[method-assign]


class _PostponingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        names = vars(module)["__builtins__"] = _Builtins(module)
        exec(self.get_code(self.name) or "", vars(module), cast(Any, _TopLevel(names)))


class _Postponed(NamedTuple):
    source: str
    name: str


class _Builtins(dict[str, Any]):
    """The last place where Python looks for a global name, so postponed ones load here."""

    def __init__(self, module: ModuleType) -> None:
        super().__init__(vars(builtins), __import__=self._import)
        self.module = module
        self.postponed: dict[str, _Postponed] = {}

    def __missing__(self, alias: str) -> Any:
        source, name = self.postponed[alias]
        self[alias] = getattr(import_module(source), name)
        return self[alias]

    def _import(self, name: str, scope: Any, local: Any, names: Sequence[str], level: int) -> Any:
        source = resolve_name("." * level + name, self.module.__package__)
        if isinstance(local, _TopLevel) and source in _SELDOM_USED:
            return SimpleNamespace(**{each: _Postponed(source, each) for each in names})
        return __import__(name, scope, local, names, level)


class _TopLevel:
    """Takes a module's top-level assignments, and keeps postponed names out of its globals."""

    def __init__(self, names: _Builtins) -> None:
        self._postponed, self._globals = names.postponed, vars(names.module)

    def __setitem__(self, name: str, value: Any) -> None:
        (self._postponed if isinstance(value, _Postponed) else self._globals)[name] = value

    def __getitem__(self, name: str) -> Any:
        return self._globals[name]
