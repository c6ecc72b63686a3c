"""Measurements and long trials. None of this runs in CI. See docs/performance.md."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.api import Api
from support.project import Project


@contextmanager
def fresh_project(*, strict=False, root=None):
    api = Api()
    api.is_strict = strict
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), api)
        project.root = root or project.root
        try:
            yield project
        finally:
            api.close()
