"""Imports the protocol's library in under half the usual time.

It declares hundreds of pydantic models, of which a session uses a few. By default each is built
at once, and has its source parsed for descriptions that only a JSON schema would show.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, module_from_spec

from pydantic import RootModel


def load_library() -> None:
    """Call it before anything imports `acp`."""
    if "acp" in sys.modules or not (spec := find_spec("acp")) or not spec.loader:
        return
    # The package's `__init__` declares the models, so it runs only after their base is set up.
    package = sys.modules["acp"] = module_from_spec(spec)
    with suppress(ImportError, AttributeError):  # a version with another layout is only slower
        base = import_module("acp._schema_base").BaseModel
        base.model_config.update(defer_build=True, use_attribute_docstrings=False)
    usual = RootModel.model_config
    RootModel.model_config = usual | {"defer_build": True}  # these would build all that they hold
    try:
        spec.loader.exec_module(package)
    finally:
        RootModel.model_config = usual
