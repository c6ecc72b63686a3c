import gc
import os

import pytest
from hypothesis import HealthCheck, settings
from support.api import Api
from support.chat_api import CHAT_KEY, ChatApi
from support.project import Project
from support.terminal import Terminal

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# These depend on how the process starts, or on what it inherits. See support/forking.py.
ON_THE_INSTALLED_SCRIPT = ("packaging", "sdk_loading", "upgrade")


def pytest_collection_finish():
    """What is loaded by now stays, so the collector need not go through it again and again."""
    gc.freeze()
    gc.set_threshold(5_000, 10, 5)


@pytest.fixture
def api():
    server = Api()
    yield server
    server.close()
    assert server.refused == []


@pytest.fixture
def project(tmp_path, api, request):
    project = Project(tmp_path, api)
    project.forks = request.path.stem.removeprefix("test_") not in ON_THE_INSTALLED_SCRIPT
    return project


@pytest.fixture
def installed(project):
    """Puts a single test on the installed script."""
    project.forks = False


@pytest.fixture
def chat(project):
    """Gives the project a Chat Completions server too, and makes that its provider."""
    server = ChatApi()
    project.env |= {
        "OPENAI_API_KEY": CHAT_KEY,
        "OPENAI_BASE_URL": server.url,
        "AGENT_PROVIDER": "openai",
        "AGENT_MODEL": "gpt-5",
    }
    yield server
    server.close()
    assert server.refused == []


@pytest.fixture(params=["overlay", "copy"])
def kind_of_draft(request, project, monkeypatch):
    """Runs a test twice: the second time with a bubblewrap that has no overlays, like 0.8."""
    if request.param == "copy":
        project.refuse_overlays()
        if "in_process" in request.fixturenames:
            monkeypatch.setenv("PATH", project.env["PATH"])
    return request.param


@pytest.fixture
def in_process(project, monkeypatch):
    """Gives this process the project's environment, for tests that use the library."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "XDG_", "AGENT_")) or name.lower().endswith(
            "_proxy"
        ):
            monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return project


@pytest.fixture
def terminal(project):
    opened = []

    def open_terminal(*arguments, **options):
        opened.append(Terminal(project, *arguments, **options))
        return opened[-1]

    yield open_terminal
    for each in opened:
        each.close()


@pytest.fixture
def repl(terminal):
    def start(*arguments, **options):
        screen = terminal(*arguments, **options)
        screen.expect("% context")
        return screen

    return start


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", "A test may not be skipped."
    return report


@pytest.fixture
def work(in_process):
    from support.work import Work

    with Work(in_process.root) as opened:
        yield opened


@pytest.fixture
def another_file_system():
    import shutil
    import tempfile
    from pathlib import Path

    folder = Path(tempfile.mkdtemp(dir="/dev/shm"))
    yield folder
    shutil.rmtree(folder)
