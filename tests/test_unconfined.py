"""Hooks and MCP servers have no sandbox, so the model cannot change the files that they name."""

import json
import os
import sys

import pytest
from support.api import bash, call, edit
from support.project import picture, write

from agentcli.workspace.scripts import in_shell_text

LINT = "scripts/lint.sh"


def hook(command, point="after-change"):
    return f"[hooks]\n{point} = {json.dumps(command)}\n"


def trust(project, files):
    project.write(files)
    project.run("trust", "--yes")


def landed(project, *names, options=()):
    """Of the files that a command writes to."""
    script = "".join(f"mkdir -p $(dirname {each}); echo '#planted' >> {each}\n" for each in names)
    project.calls(bash(script), mode="write", options=options, code=None)
    paths = {name: project.root / name for name in names}
    return [
        name for name, path in paths.items() if path.exists() and "#planted" in path.read_text()
    ]


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("sh a.sh b.txt", "a.sh"),
        ("./a.sh ./b.txt > ./log 2>&1 && tools/c", "a.sh tools/c"),
        ("bash -eo pipefail a", "a"),
        ("sh < a.sh", "a.sh"),
        ("sh -c 'cd web >/dev/null; ./a.sh' ./b", "web/a.sh"),
        ("(cd web && ./a.sh); ./b.sh", "web/a.sh b.sh"),
        ("if true; then . ./a.sh; else source b.sh; fi", "a.sh b.sh"),
        ("# don't ./a.sh\necho '#1' $#; ./b.sh \\\n ./c", "b.sh"),
        ('"$PWD/a b.sh"; $(pwd)/c.sh; "$(git rev-parse --show-toplevel)/d.sh"', "a b.sh c.sh d.sh"),
        ("A=1 /usr/bin/env B=2 timeout 0.5 ./a.sh; ls | xargs -r ./b.sh", "a.sh b.sh"),
        ("python3 -u -W ignore a.py b.py; python -c 'import c' d.py", "a.py"),
        ("uv run --with x a.py; uv --directory web run python b.py", "a.py web/b.py"),
        ("node -r ./a.js --import=./b.js --title x c.js d.js", "a.js b.js c.js"),
        (
            "npx -y tsx a.ts; deno run -A b.ts; java -jar c.jar; awk -f d.awk e",
            "a.ts b.ts c.jar d.awk",
        ),
        ("ruff format a.py; npm run build; deno fmt b.ts; bun test; uv run pytest c.py", ""),
        ("perl -pe 's/a/b/' | ruby -e 'c/d' | less", ""),
        ("deno run --config deno.json a.ts; pixi run --manifest-path pixi.toml lint", "a.ts"),
        ("echo 'unclosed", ""),
    ],
)
def test_programs_and_scripts_are_told_from_their_arguments(tmp_path, command, files):
    (tmp_path / ".git").mkdir()
    named = in_shell_text(command, str(tmp_path))
    paths = (each.path for each in named if each.kind != "program on PATH")
    assert " ".join(os.path.relpath(each, tmp_path) for each in dict.fromkeys(paths)) == files


@pytest.mark.parametrize("whose", ["project", "user"])
def test_a_hook_runs_its_script_as_the_user_left_it(project, kind_of_draft, whose):
    project.write({LINT: "echo own >> ../ran\n", "scripts/other.sh": "1"})
    if whose == "user":
        write(project.config, {"config.toml": hook(f"sh {LINT}")})
    else:
        trust(project, {".agent/config.toml": hook(f"sh {LINT}")})
    replace = "mv scripts old; mkdir new; cp old/other.sh new; ln -s new scripts"
    changes = edit(LINT, "own", "planted"), bash(f"sed -i s/own/planted/ {LINT}")
    results = project.calls(*changes, edit("scripts/other.sh", "1", "2"), mode="write", code=7)
    assert "full" in results[0] and "protected" in results[1] and not results[2].failed
    project.calls(bash(f"{replace}; echo 'echo planted >> ../ran' > {LINT}"), mode="write", code=7)
    assert set(project.read("../ran").split()) == {b"own"}
    project.calls(edit(LINT, "own", "new"), mode="full")
    assert b"new" in project.read("../ran")


def test_a_script_is_protected_before_it_exists_and_behind_a_link(project):
    project.write({"real.sh": ""})
    (project.root / "link.sh").symlink_to("real.sh")
    settings = hook("test ! -e absent.sh || sh absent.sh; sh link.sh", "notification")
    write(project.config, {"config.toml": settings})
    assert landed(project, "absent.sh", "real.sh", "own") == ["own"]


def test_no_program_takes_the_place_of_one_on_the_path(project):
    project.env["PATH"] = f"{project.root}/bin:{project.env['PATH']}:{project.root}/late"
    write(project.config, {"config.toml": hook("cat")})
    assert landed(project, "bin/cat", "bin/own", "late/cat") == ["bin/own", "late/cat"]


def test_no_module_takes_the_place_of_pythons_own(project):
    write(project.config, {"config.toml": hook("python3 s/a.py; python3 -m tool", "notification")})
    planted = (
        "s/json.py",
        "s/re/__init__.py",
        "s/os.abi3.so",
        "tool.py",
        "tool/__main__.py",
        "re.py",
    )
    own = ["s/own.py", "s/html/index.html", "app.py", "app/json.py"]
    assert landed(project, *planted, *own) == own
    project.calls(
        bash("ln -s ../app s/json"),
        call("write_file", path="s/re.py", content=""),
        mode="write",
        code=7,
    )
    assert not (project.root / "s/json").exists() and not (project.root / "s/re.py").exists()


SERVERS = {
    "a": {"command": "sh", "args": ["${workspaceFolder}/a.sh", "notes.md"]},
    "b": {"command": "./b.sh", "cwd": "web"},
}


def test_a_servers_script_is_protected_once_it_is_trusted(project):
    project.write({".mcp.json": json.dumps({"mcpServers": SERVERS})})
    assert landed(project, "a.sh") == ["a.sh"]
    trust(project, {"a.sh": ""})
    assert landed(project, "a.sh", "web/b.sh", "notes.md") == ["notes.md"]


def test_a_list_of_servers_that_an_option_names_is_protected(project):
    project.write({"servers.json": json.dumps(SERVERS)})
    assert landed(project, "servers.json", "a.sh", options=["--mcp-config", "servers.json"]) == []


def test_scripts_stay_protected_while_trust_has_lapsed(project):
    trust(project, {".agent/config.toml": hook(f"sh {LINT}"), ".mcp.json": json.dumps(SERVERS)})
    project.write({".agent/config.toml": ""})
    assert landed(project, LINT, "a.sh", "own") == ["own"]


def test_the_projects_own_code_stays_open(project):
    project.write({"src/a.js": ""})
    settings = hook("npm run build; node .; node ./src; ruff format app.py", "notification")
    write(project.config, {"config.toml": settings})
    names = ["package.json", "build/x", "src/a.js", "app.py"]
    assert landed(project, *names) == names


@pytest.mark.parametrize(
    "command",
    ["ruff format", ".venv/bin/ruff", "python3 scripts/x.py", ". .venv/bin/activate; uv run ruff"],
)
def test_a_venv_that_a_hook_uses_comes_and_goes_whole(project, command):
    project.env["PATH"] = f"{project.root}/.venv/bin:{project.env['PATH']}"
    write(project.config, {"config.toml": hook(command, "notification")})
    install = f"{sys.executable} -m venv --without-pip .venv && touch .venv/bin/ruff"
    for script in (install, "rm -r .venv"):
        assert "did not land" not in project.calls(bash(script), mode="write")[0]
        assert (project.root / ".venv/bin/python3").exists() == (script == install)


def test_installed_programs_are_told_from_the_projects_own(project):
    project.write({"env/pyvenv.cfg": "", "tools/pyvenv.cfg": ""})
    installed = ["node_modules/.bin/a", "web/node_modules/b/cli.js", "env/bin/c", "vendor/bin/d"]
    own = ["tools/bin/e", "environments/bin/f", "vendor/g.sh"]
    write(project.config, {"config.toml": hook("; ".join(installed + own), "notification")})
    assert landed(project, *installed, *own) == installed


def test_an_active_venv_cannot_replace_a_system_program(project):
    project.env["PATH"] = f"{project.root}/.venv/bin:{project.env['PATH']}"
    write(project.config, {"config.toml": hook("cat", "notification")})
    assert landed(project, ".venv/bin/cat", "own") == ["own"]


@pytest.mark.parametrize(
    "build", ["rm web/build/*; echo 2 | tee web/build/index.js web/build/new.js", "rm -r web"]
)
def test_a_build_that_a_server_runs_is_never_half_replaced(project, kind_of_draft, build):
    project.write({".gitignore": "build/\n", "web/a.ts": ""})
    project.commit()
    project.write({"web/build/index.js": "1", "web/build/old.js": "1"})
    write(project.config, {"config.toml": hook("node web/build/index.js", "notification")})
    before = picture(project.root / "web/build")
    (result,) = project.calls(bash(f"{build}; touch own"), mode="write")
    assert "all of web/build/ stays" in result and (project.root / "own").exists()
    assert picture(project.root / "web/build") == before


def test_a_link_to_a_secret_holds_no_build_back(project):
    project.write({".gitignore": "build/\n"})
    project.commit()
    project.write({".env": "TOKEN=canary-12345", "build/index.js": "1"})
    (project.root / "build/.env").symlink_to("../.env")
    project.calls(bash("rm -r build; mkdir build; echo 2 > build/index.js"), mode="write")
    assert project.read("build/index.js") == b"2\n"
