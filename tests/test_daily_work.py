"""Installs, services, toolchains and approvals through the installed command, with real tools."""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from support.api import bash
from support.project import picture, write
from support.registry import Registry
from uv import find_uv_bin

import agentcli

PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
PIP, UV = f"{sys.executable} -m pip", find_uv_bin()
VENV = f"{sys.executable} -m venv --without-pip"


@pytest.fixture
def registry(project):
    with closing(Registry()) as server:
        settings = {
            ".config/pip/pip.conf": f"[global]\nindex-url = {server.url}/simple\n"
            "trusted-host = 127.0.0.2\ndisable-pip-version-check = true\n",
            ".config/uv/uv.toml": f'index-url = "{server.url}/simple"\n',
            ".npmrc": f"registry={server.url}\naudit=false\n",
        }
        write(project.home, settings)
        project.env["PATH"] += f":{os.path.dirname(UV)}"
        yield server


@pytest.fixture
def service():
    with closing(Registry("127.0.0.1")) as server:
        yield server


def outside(project, script):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def work(project, *commands, options=()):
    project.api.play(*map(bash, commands), "Done.")
    project.said = project.ask("--mode", "write", *options).stderr
    return project.api.results


USE = ".venv/bin/python -Bc 'import tiny'"
INSTALLS = {
    "uv": ("uv add -q tiny", USE),
    "pip": (
        f"{VENV} .venv; {PIP} --python .venv install tiny",
        USE,
    ),
    "npm": ("npm install tiny", "node -e 'require(\"tiny\")'"),
}


@pytest.mark.parametrize("client", INSTALLS)
def test_an_install_works_outside_too_and_can_be_undone(project, registry, kind_of_draft, client):
    install, use = INSTALLS[client]
    project.write({"pyproject.toml": PYPROJECT, "package.json": "{}"})
    before = picture(project.root)
    (result,) = work(project, install, options=["--allow-host", "registries"])
    assert not result.failed and "private" not in result
    assert outside(project, use) == "tiny works\n"
    project.run("undo")
    assert picture(project.root) == before


def test_a_refused_host_is_named_with_the_option(project, registry):
    project.write({"package.json": "{}"})
    (result,) = work(project, "npm install tiny")
    assert result.failed
    assert all(f"--allow-host {registry.host}" in each for each in (result, project.said))


def test_a_wrong_host_pattern_is_named(project):
    assert "is a URL" in project.ask("--allow-host", "https://a.test/x", code=2).stderr


def test_npm_alone_is_sent_by_the_shortcut_and_only_if_it_is_allowed(project):
    look = "echo $npm_config_noproxy; echo $NO_PROXY; head -1 /etc/hosts"
    (allowed,) = work(project, look, options=["--allow-host", "registries"])
    assert [each.endswith("registry.npmjs.org") for each in allowed.split("\n")] == [1, 0, 1]
    (other,) = work(project, look, options=["--allow-host", "a.test"])
    assert "npmjs" not in other.split("\n")[0]


@pytest.mark.parametrize("place", [".pyenv/versions/3", ".cache/pypoetry/virtualenvs/app-x-py3"])
def test_an_install_outside_the_root_is_said_to_be_private(project, registry, place):
    venv = project.home / place
    outside(project, f"{VENV} ~/.pyenv/versions/3")
    use = f"{venv}/bin/python -c 'import tiny'"
    install = f"test -d {venv} || {VENV} {venv}; {PIP} --python {venv} install -q tiny"
    installed, used = work(project, install, use, options=["--allow-host", "registries"])
    assert all(f"install into {venv} is outside" in each for each in (installed, project.said))
    assert used == "tiny works" and not list(project.home.rglob("tiny.py"))


def test_tests_that_need_a_secret_and_a_service(project, service, kind_of_draft):
    url = f"http://app:canary-123456@localhost:{service.server_port}/"
    project.write({".env": f"DATABASE_URL={url}\n"})
    test = '. ./.env; echo "$DATABASE_URL"; curl -sS "$DATABASE_URL"'
    secret, host = ["--use-secret", ".env"], ["--allow-host", f"localhost:{service.server_port}"]
    (result,) = work(project, ". ./.env; test ${#DATABASE_URL} = " + str(len(url)))
    assert result.failed and "--use-secret .env" in result and "--use-secret" in project.said
    (result,) = work(project, test, options=secret)
    assert result.failed and " ".join(host) in result
    (result,) = work(project, test, options=secret + host)
    assert result.endswith("served") and "canary" not in project.api.sent


def test_a_service_that_is_open_is_not_blamed_for_a_closed_one(project, service):
    opened = f"localhost:{service.server_port}"
    with closing(Registry("127.0.0.1")) as other:
        closed = f"localhost:{other.server_port}"
        (result,) = work(project, f"curl -sS {opened} {closed}", options=["--allow-host", opened])
    assert f"--allow-host {closed}" in result and f"--allow-host {opened}" not in result


def test_make_builds_and_then_finds_nothing_to_do(project, kind_of_draft):
    project.write({"Makefile": "out: in\n\tcp in out\n", "in": "x"})
    built, again = work(project, "make", "make")
    assert built == "cp in out" and "up to date" in again
    assert "up to date" in outside(project, "make")


def test_a_missing_module_is_not_blamed_on_the_network(project):
    (result,) = work(project, "python -c 'import nope'")
    assert result.failed and "Sandbox" not in result


def test_a_part_of_a_monorepo_uses_the_packages_at_its_top(project, registry):
    top = PYPROJECT + '[tool.uv.workspace]\nmembers = ["api"]\n'
    part = PYPROJECT.replace("app", "api") + 'dependencies = ["tiny"]\n'
    project.write({"pyproject.toml": top, "api/pyproject.toml": part, "web/plans": "canary"})
    outside(project, "git init -q; uv sync -q --all-packages; echo {} > package.json; npm i tiny")
    project.root /= "api"
    before = picture(project.root)
    python, node, other = work(
        project, "uv run python -c 'import tiny'", "node -e 'require(\"tiny\")'", "cat ../web/plans"
    )
    assert python == node == "tiny works" and other.failed
    assert picture(project.root) == before


def test_commands_run_with_no_network_where_nsenter_is_denied(in_process, service, monkeypatch):
    which, denied = shutil.which, shutil.which("false")
    monkeypatch.setattr(shutil, "which", lambda n, **k: denied if n == "nsenter" else which(n, **k))

    async def ask():
        async with agentcli.Project(in_process.root, mode="write", allow_host=[service.host]) as it:
            await it.ask("Go.")

    in_process.api.play(bash("echo works"), bash(f"curl -sS {service.url}"), "Done.")
    asyncio.run(ask())
    works, refused = in_process.api.results
    assert works == "works" and refused.failed and "nsenter cannot join" in refused


def test_without_bash_a_command_runs_in_sh(in_process, monkeypatch):
    monkeypatch.setattr("agentcli.sandbox.reach.survey.find_bash", lambda _: "")

    async def ask():
        async with agentcli.Project(in_process.root) as it:
            await it.ask("Go.")

    in_process.api.play(bash("echo $0; false"), "Done.")
    asyncio.run(ask())
    assert in_process.api.results[0].startswith("/bin/sh\n[Sandbox: there is no bash")


def test_a_host_is_asked_for_kept_and_withdrawn(project, terminal, registry):
    def session():
        project.api.play(bash(f"curl -s {registry.url}", timeout=20), "Fetched.")
        repl = terminal("--mode", "write", columns=120)
        repl.expect("write")
        repl.enter("Go.")
        return repl

    repl = session()
    repl.answer(f"Let the command reach {registry.host}?", "p")
    repl.expect("Fetched.")
    assert project.api.results[-1] == "served"
    repl = session()
    repl.expect("Fetched.")
    assert project.api.results[-1] == "served"
    repl.enter("/permissions")
    repl.expect("Withdraw:")
    repl.enter("")
    repl.expect(f"Withdrew host {registry.host}")
    repl = session()
    repl.answer("Let the command reach", "n")
    repl.expect("Fetched.")
    assert "The user declined" in project.api.results[-1]


def test_a_secret_is_offered_when_a_command_fails_with_its_stand_in(project, terminal):
    project.write({".env": "TOKEN=canary-123456\n", "prod/.env": "TOKEN=canary-123789\n"})
    check, check_both = bash("grep -c 'y-123' .env"), bash("cat .env prod/.env | grep -c 'y-123'")
    project.api.play(check, check_both, "Checked.")
    repl = terminal("--mode", "write", columns=120)
    repl.expect("write")
    repl.enter("Go.")
    repl.answer("stand-in for ./.env", "y")
    repl.expect("Checked.")
    first, second = project.api.results
    assert "Run it again" in first and second.startswith("1\n")
