"""Start-up, help, completions, and the examples in the docs."""

import json
import re
import subprocess
import sys
from dataclasses import fields
from typing import get_args

import pytest
import typer
from support.docs import DOCS, OLD_DOCS, examples
from support.project import REPOSITORY

from agentcli import Event, __version__
from agentcli.cli.app import app
from agentcli.config.settings import KEYS
from agentcli.errors import EXIT_CODES

COMMANDS = [
    "ask",
    "chat",
    "batch",
    "drafts",
    "drafts list",
    "drafts show",
    "drafts apply",
    "drafts rm",
    "diff",
    "undo",
    "redo",
    "trust",
    "doctor",
    "demo",
    "acp",
    "sessions",
    "mcp",
    "mcp list",
    "mcp login",
    "mcp logout",
]
SCRIPTS = {"bash": "agent.bash", "zsh": "_agent", "fish": "agent.fish"}


def imported(project, *arguments):
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    return set(re.findall(r"(?m)\| +([\w.]+)$", project.run(*arguments).stderr))


def test_help_version_and_completion_load_no_sdk(project):
    assert project.run("--version").stdout == f"agent {__version__}\n"
    loaded = imported(project, "--version") | imported(project, "ask", "--help")
    project.env |= {"_AGENT_COMPLETE": "complete_bash", "COMP_WORDS": "agent a", "COMP_CWORD": "1"}
    loaded |= imported(project)
    assert not {name.split(".")[0] for name in loaded} & {"anthropic", "rich", "httpx2", "asyncio"}


def test_a_plain_task_loads_only_what_it_needs(project):
    loaded = imported(project, "ask", "Go")
    assert not loaded & {
        "mcp",
        "acp",
        "prompt_toolkit",
        "rich",
        "jsonschema",
        "PIL",
        "sqlite3",
        "chardet",
        "yaml",
    }
    assert 5 < sum(name.startswith("anthropic") for name in loaded) < 100


def test_the_repls_first_screen_waits_for_no_library_of_the_api(project):
    script = "import sys, agentcli.cli.chat, agentcli.ui.repl.screen; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], env=project.env, text=True)
    assert not {"anthropic", "httpx2", "pydantic_core", "typer"} & set(loaded.split())


@pytest.mark.parametrize(
    "command", ["", *COMMANDS, *(f"sessions {each}" for each in ("list", "show", "export", "rm"))]
)
def test_every_help_has_an_example(project, command):
    project.forks = bool(command)
    assert re.search(r"Example:\n.*agent", project.run(*command.split(), "--help").stdout)


@pytest.mark.parametrize("shell", SCRIPTS)
def test_completions_are_current_and_work_in_the_real_shell(project, terminal, shell):
    script = REPOSITORY / "completions" / SCRIPTS[shell]
    project.env["_AGENT_COMPLETE"] = f"source_{shell}"
    assert project.run().stdout == script.read_text()
    del project.env["_AGENT_COMPLETE"]
    options = {"bash": ["--norc"], "zsh": ["-f"], "fish": ["--no-config"]}[shell]
    screen = terminal(
        *options, program=shell, columns=200, term="dumb" if shell == "fish" else "xterm"
    )
    screen.enter(
        "autoload -U compinit; compinit -u; " * (shell == "zsh") + f"source {script}; echo rea''dy"
    )
    screen.expect("ready")
    screen.enter("agent sess\texp\t--hel\t")
    screen.expect("Print a session as Markdown")


@pytest.mark.parametrize("docs", [DOCS, OLD_DOCS], ids=["today", "0.2.0"])
def test_the_recipes_in_the_docs(project, api, docs):
    project.write({"a.py": "x = 1\n", "build.log": "LOG-LINE", "test_a.py": "def test_a(): pass\n"})
    project.commit()
    project.git("config", "user.name", "test")
    project.git("config", "user.email", "test@example.com")
    project.write({"a.py": "x = 2\n"})
    api.play(
        lambda body: '{"ok": true, "problems": []}' if "output_config" in body else "Set x to 2"
    )
    for recipe in examples(docs / "pipelines.md", "sh"):
        subprocess.run(
            ["bash", "-eo", "pipefail", "-c", recipe],
            cwd=project.root,
            env=project.env,
            check=True,
            stdin=subprocess.DEVNULL,
        )
    assert "+x = 2" in api.sent and "LOG-LINE" in api.sent and b"Set x to 2" in project.git("log")


def test_the_docs_list_every_event_field_and_exit_code(project):
    page = (DOCS / "pipelines.md").read_text()
    names = set(json.loads(project.run("batch", "Go.", stdin="one\n").stdout))
    for event in get_args(Event):
        names |= {event.type, *(each.name for each in fields(event))}
    names -= {"trace", "error_type", "files"}  # these are for the library alone
    assert [name for name in names if f"`{name}`" not in page] == []
    for status, code in EXIT_CODES.items():
        assert re.search(rf"(?m)^\|[^|]* {code}\b[^|]*\| `{status}` ", page)


def options_of(command):
    for parameter in command.params:
        yield from (each for each in parameter.opts if each.startswith("-"))
    for below in getattr(command, "commands", {}).values():
        yield from options_of(below)


def test_the_docs_list_every_setting_and_option():
    page = (DOCS / "settings.md").read_text()
    keys = [key.replace("_", "-") for key in KEYS]
    assert [key for key in keys if f"| `{key}`" not in page and f", `{key}`" not in page] == []
    options = set(options_of(typer.main.get_command(app))) - {f"--{key}" for key in keys}
    assert [each for each in options if not re.search(rf"[` ]{each}[`, ]", page)] == []


def test_every_file_that_the_architecture_names_exists():
    named = re.findall(r"`(\w+/[\w./]*)`", (DOCS / "architecture.md").read_text())
    places = (REPOSITORY, REPOSITORY / "agentcli")
    assert len(named) > 100
    assert [name for name in named if not any((each / name).exists() for each in places)] == []


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not (target.exists() and anchor):
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", prose(target).lower())
    return anchor in (re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    pages, readme = list(DOCS.glob("*.md")), REPOSITORY / "README.md"
    broken = [
        (page.name, link)
        for page in (*pages, readme, REPOSITORY / "CHANGELOG.md")
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
        if not leads_somewhere(page, link)
    ]
    assert broken == []
    assert [page.name for page in pages if f"(docs/{page.name}) |" not in prose(readme)] == []


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, as in Debian 12, mismatches `(?:x)*+`. `(?>(?:x)*)` means the same."""
    sources = (REPOSITORY / "agentcli").rglob("*.py")
    assert [path for path in sources if re.search(r"(?<!\\)\)[*+?]\+", path.read_text())] == []
