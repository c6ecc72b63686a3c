"""A repository with submodules, which a loopback server offers."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.api import bash
from support.git_work import SETTINGS, sh
from support.project import write

UPDATE = "git submodule update -q --init --recursive"
COMMIT = "git commit -q --allow-empty -m"
ORIGINS = """
git init -q deep; cd deep; echo deep > file; git add .; git commit -qm deep
git update-server-info; cd ..
git init -q library; cd library; echo library > file; git submodule add -q $url/deep/.git deep
git add .; git commit -qm library; git update-server-info
"""
SET_UP = """
git init -q; git add .; git commit -qm first
git submodule add -q $url/library/.git vendor/lib; git commit -qm submodule
git submodule deinit -q -f --all; rm -rf .git/modules
"""


@pytest.fixture
def repository(project, tmp_path):
    """Its submodule, which has one of its own, is served on loopback and not checked out."""
    (origins := tmp_path / "origins").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=origins)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            project.host = f"localhost:{server.server_port}"
            write(project.home, {".gitconfig": SETTINGS})
            project.write({"a": "a\n", ".gitignore": "/w\n"})
            sh(project, f"url=http://{project.host}; {ORIGINS}", origins)
            sh(project, f"url=http://{project.host}; {SET_UP}")
            yield project
        finally:
            server.shutdown()


def work(project, *commands, code=0, options=("--mode", "write")):
    project.api.play(*map(bash, commands), "Done.")
    project.ask("--allow-host", project.host, *options, code=code)
    return project.api.results


def assert_checked_out(project):
    assert sh(project, "git status --short; cat vendor/lib/deep/file") == "deep\n"
    sh(project, f"cd vendor/lib/deep; git fsck; {COMMIT} mine")
    assert sh(project, "git log -1 --format=%s") == "submodule\n"
