"""Changes that never land without `full` access."""

import os

import pytest
from support.api import bash, call, edit
from support.project import picture, write


def test_a_protected_path_is_named_and_the_rest_lands(project, api, kind_of_draft):
    project.write({"sub/.agent/config.toml": "", "sub/.agentignore": ""})
    before = picture(project.root / "sub")
    names = ["sub/.agent/config.toml", "sub/.agentignore", ".mcp.json"]
    api.play(bash(f"echo 1 | tee {' '.join(names)} own"), "Done.")
    said = project.ask("--mode", "write", code=7).stderr
    assert all(name in said and name in api.results[0] for name in names)
    assert picture(project.root / "sub") == before and project.read("own") == b"1\n"
    assert not (project.root / ".mcp.json").exists()


def test_links_in_protected_folders_protect_their_targets(project):
    project.write({"hook": "1", "cfg/c.toml": "1", ".agent/x": "", ".git/hooks/x": ""})
    (project.root / ".git/hooks/pre-commit").symlink_to("../../hook")
    (project.root / ".agent/config.toml").symlink_to("../cfg/c.toml")
    project.write({"far": "1", "lint": "1", "hooks/x": "", "pkg/.git/modules/m/x": ""})
    links = {"pkg/.agentignore": "../far", "pkg/.git/modules/m/hooks": "../../../../hooks"}
    for link, target in (links | {"hooks/pre-commit": "../lint"}).items():
        (project.root / link).symlink_to(target)
    names = ["hook", "cfg/c.toml", "far", "lint"]
    edits, commands = [edit(n, "1", "2") for n in names], [bash(f"echo 2 > {n}") for n in names]
    results = project.calls(*edits, *commands, mode="write", code=7)
    assert all("full" in each for each in results)
    assert {project.read(name) for name in names} == {b"1"}


@pytest.mark.parametrize("command", ["mkdir d; echo 2 > d/x", "ln -s ../beside d"])
def test_a_command_cannot_supply_what_a_protected_link_lacks(project, command):
    project.write({"../beside/x": "outside"})
    (project.root / ".mcp.json").symlink_to("d/x")
    (result,) = project.calls(bash(command), mode="write")
    assert "did not land" in result and not (project.root / ".mcp.json").exists()
    assert project.read("../beside/x") == b"outside"


@pytest.mark.parametrize(
    "name",
    [
        ".config/agentcli/config.toml",
        ".local/state/agentcli/projects/x/trust.json",
        ".agents/skills/s/SKILL.md",
        ".gitconfig",
        ".config/git/config",
        ".config/pip/pip.conf",
        ".npmrc",
        ".cargo/config.toml",
        ".agent/config.toml",
        "deep/er/.agentignore",
        "deep/.MCP.json",
        ".claude.json",
        "deep/.claude/settings.json",
        "deep/.claude/settings.local.json",
        "deep/.claude/hooks/check.sh",
    ],
)
def test_a_path_is_protected_before_it_exists(project, name):
    project.env["HOME"] = str(project.root)
    command = bash(f"mkdir -p $(dirname {name}); echo 1 > {name}")
    calls = command, call("write_file", path=name, content="1")
    results = project.calls(*calls, mode="write", code=None)
    assert "did not land" in results[0] and results[1].failed
    assert not (project.root / name).exists()


def test_no_command_widens_what_registries_opens(project):
    project.env |= {"HOME": str(project.root), "UV_CONFIG_FILE": f"{project.root}/own.toml"}
    project.write({"dotfiles/condarc": ""})
    (project.root / ".condarc").symlink_to("dotfiles/condarc")
    command = """mkdir -p p .config/uv; echo 1 | tee p/pip.conf own.toml .config/uv/uv.toml .condarc
        ln -s p .pip"""
    project.calls(bash(command), mode="write", code=7)
    names = (".pip", "own.toml", ".config/uv/uv.toml")
    assert not any((project.root / name).exists() for name in names)
    assert project.read(".condarc") == b"" and project.read("p/pip.conf") == b"1\n"


def test_a_link_cannot_supply_the_products_settings(project, kind_of_draft):
    project.env["HOME"] = str(project.root)
    command = (
        "mkdir -p c/agentcli; echo 'mode = \"full\"' > c/agentcli/config.toml; ln -s c .config"
    )
    assert "did not land" in project.calls(bash(command), mode="write")[0]
    assert not (project.root / ".config").exists()


def test_settings_that_are_linked_into_the_root_are_protected(project):
    project.write({"agent.toml": "max-turns = 9"})
    project.config.mkdir(parents=True)
    (project.config / "config.toml").symlink_to(project.root / "agent.toml")
    project.calls(bash("echo > agent.toml"), edit("agent.toml", "9", "8"), mode="write", code=7)
    assert project.read("agent.toml") == b"max-turns = 9"


def test_a_head_lands_only_if_git_would_not_take_it_for_one(project):
    command = "mkdir a b c c/HEAD; echo 'ref: refs/heads/x' > a/HEAD; echo 'GET /' > b/HEAD"
    project.calls(bash(command), mode="write")
    assert sorted(picture(project.root)) == ["a", "b", "b/HEAD", "c", "c/HEAD"]


def test_no_command_builds_a_repository_around_a_head(project):
    project.write({"build/HEAD": "0123456789" * 4})
    project.calls(bash("cd build; mkdir objects refs; echo . > commondir; touch own"), mode="write")
    assert sorted(picture(project.root / "build")) == ["HEAD", "own"]


def test_no_special_file_set_id_bit_or_overlay_attribute_lands(project, kind_of_draft):
    project.write({"old": "1", "replaced/x": "", "kept/x": ""})
    command = """mkfifo pipe; mknod device c 0 0; mknod null c 1 3; echo 2 >> old
        echo 1 > program; chmod 6755 program old; rm -r replaced; mkdir replaced new
        chmod 2755 new kept
        python -c 'import os; os.setxattr("program", "user.overlay.redirect", b"/x")'"""
    project.calls(bash(command), mode="write")
    paths = list(project.root.iterdir())
    assert {each.name for each in paths} == {"old", "program", "replaced", "new", "kept"}
    assert [each for each in paths if each.stat().st_mode & 0o6000 or os.listxattr(each)] == []
    assert project.read("old") == b"12\n" and os.access(project.root / "program", os.X_OK)


PACKAGE = {"package.json": "1", "test/tls.key": "1", ".env": "K=one", ".mcp.json": "1", "HEAD": "1"}


@pytest.mark.parametrize("folder", ["node_modules", ".venv/lib/site-packages"])
def test_packages_are_installed_anew_and_removed_as_outside(project, kind_of_draft, folder):
    for package in ("new", "gone"):
        write(project.root / folder / package, PACKAGE)
    write(project.root.parent / "cache/new", {name: "2" + old for name, old in PACKAGE.items()})
    before = picture(project.root)
    command = bash(f"rm -r {folder}; cp -r ../cache {folder}")
    (result,) = project.calls(command, mode="write", options=["--add-dir", "../cache"])
    assert "did not land" not in result
    assert picture(project.root / folder).keys() == picture(project.root / "../cache").keys()
    assert project.read(f"{folder}/new/package.json") == b"21"
    project.run("undo")
    assert picture(project.root) == before


@pytest.mark.parametrize(
    ("command", "listed"),
    [
        ("echo 2 >> node_modules/p/test/tls.key", ""),
        ("chmod -R 777 node_modules", ""),
        ("mv node_modules/p node_modules/q", ""),
        ("rm -r node_modules", "*.key"),
    ],
)
def test_a_secret_in_a_package_is_otherwise_kept(project, command, listed):
    write(project.root / "node_modules/p", PACKAGE)
    project.write({".agentignore": listed})
    project.calls(bash(command), mode="write", code=7)
    assert project.read("node_modules/p/test/tls.key") == b"1"


def test_a_venv_can_be_made_anew(project):
    make = bash("python -m venv --clear --without-pip .env && .env/bin/python -c 'print(42)'")
    assert project.calls(make, mode="write") == project.calls(make, mode="write") == ["42"]
    assert (project.root / ".env/pyvenv.cfg").exists()


def test_exit_code_7_names_each_refusal(project, api):
    project.write({"a": "1", "b": "1", "ignored": "1", ".gitignore": "ignored"})
    api.play([edit("a", "1", "2"), bash("echo 2 > b"), bash("ls", access="full")], "Done.")
    said = project.ask(code=7).stderr
    assert all(each in said for each in ("edit_file a", "changes to b", "bash ls")), said
    project.calls(bash("echo 2 > ignored; touch new a"), code=0)


def test_no_link_supplies_claude_codes_settings(project):
    project.write({"shared/x": "", "old/x": "", "new/x": ""})
    (project.root / "old/.claude").symlink_to("../shared")
    command = """echo 1 > shared/settings.json; echo 1 > new/settings.json; ln -s . new/.claude
        mkdir -p .claude/rules; echo 1 > .claude/rules/a.md"""
    project.calls(bash(command), mode="write")
    assert sorted(picture(project.root / "shared")) == ["x"]
    assert sorted(picture(project.root / "new")) == ["settings.json", "x"]
    assert project.read(".claude/rules/a.md") == b"1\n"


@pytest.mark.parametrize("by_a_link", [False, True])
def test_the_hooks_of_a_repository_around_the_root_are_protected(project, by_a_link):
    project.write({"web/.husky/pre-commit": "1"})
    project.commit()
    if by_a_link:
        (project.root / ".git/hooks/pre-commit").symlink_to("../../web/.husky/pre-commit")
    else:
        project.git("config", "core.hooksPath", "web/.husky/_")
    calls = edit(".husky/pre-commit", "1", "2"), bash("echo 2 > .husky/pre-commit")
    project.calls(*calls, mode="write", options=["-C", "web"], code=7)
    assert project.read("web/.husky/pre-commit") == b"1"


def test_what_the_users_git_settings_name_is_protected_with_no_repository(project):
    settings = f"[include]\npath = {project.root}/more\n[core]\nhooksPath = {project.root}/hooks\n"
    write(project.home, {".gitconfig": settings})
    project.calls(bash("mkdir hooks; touch more hooks/pre-commit own"), mode="write")
    assert sorted(picture(project.root)) == ["own"]
