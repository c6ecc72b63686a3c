"""Every tool gives the same verdict on a path."""

import asyncio
import os
import random
import re

import pytest
from support.api import bash, call
from support.keys import private_key

from agentcli import Project
from agentcli.errors import Denied
from agentcli.sandbox.viewing import view_of
from agentcli.workspace import Workspace

FOLDERS = ["", "a/", "a/b/", "private/", ".ssh/", "node_modules/p/", ".agent/", "ignored/"]
NAMES = ["x", "y.py", "z.txt", ".env", "prod.env", "id_rsa", "k.pem", "listed", ".env.example"]
LINK_NAMES = ["l", "m.py", ".env.local", "id_ed25519", "listed-too", ".aws", "vault"]


def grow_a_tree(project, seed):
    """Each file holds a mark of its own. Gives the paths of the files, and of the links to them."""
    chance, root = random.Random(seed), project.root
    files = sorted({chance.choice(FOLDERS) + chance.choice(NAMES) for _ in range(22)})
    for number, name in enumerate([*files, "../outside"]):
        key = private_key() if name.endswith("k.pem") else ""
        project.write({name: f"see mark{number}x here\n{key}"})
    project.write({".agentignore": "private/\nlisted*\nvault/", ".gitignore": "ignored"})
    folders = sorted({os.path.dirname(name) for name in files})
    links = []
    for _ in range(12):
        link = root / chance.choice(folders) / chance.choice(LINK_NAMES)
        target = root / chance.choice([*files, *folders, *links, "../outside"])
        if os.path.lexists(link):
            continue
        if chance.random() < 0.35 and target.is_file() and not target.is_symlink():
            link.hardlink_to(target)
        else:
            link.symlink_to(chance.choice([target, os.path.relpath(target, link.parent)]))
        links.append(str(link.relative_to(root)))
    below_links = [f"{link}/{name}" for link in links for name in NAMES]
    return [name for name in (*files, *links, *below_links) if (root / name).is_file()]


@pytest.mark.parametrize("seed", range(8))
def test_read_file_search_and_bash_agree_on_a_random_tree(project, kind_of_draft, seed):
    paths = grow_a_tree(project, seed)
    reads = [call("read_file", path=path) for path in paths]
    searches = [call("search", pattern="mark", path=path) for path in paths]
    cats = bash("; ".join(f"echo $(head -1 {path} 2>&1)" for path in paths))
    everywhere = [call("search", pattern="mark", path=each) for each in ("", "node_modules")]
    *results, catted, grepped = project.calls(
        *everywhere, *reads, *searches, cats, bash("grep -rhs mark[0-9] .")
    )
    by_tool = results[2 : 2 + len(paths)], results[2 + len(paths) :], catted.split("\n")
    read, searched, seen = (
        {p for p, r in zip(paths, each, strict=False) if marks(r)} for each in by_tool
    )
    assert read == searched == seen and set() < read < set(paths)
    readable = marks("".join(by_tool[0]))
    assert marks(results[0] + results[1]) <= readable == marks(grepped)


def marks(text):
    return set(re.findall(r"mark\d+x", text))


def test_nothing_lifts_a_pattern_and_it_may_name_a_folder_by_a_link(in_process):
    root = in_process.root
    in_process.write({"private/a": "", "x.pem": "", "gen/a": "", ".aws/a": "", ".aws/b.pem": ""})
    in_process.write({".agentignore": "!private\n!*.pem"})
    root.with_name("link").symlink_to(root)
    hidden, read_only = [f"{root.parent}/link/private/**", "**/*.pem", "!x.pem"], [f"{root}/gen"]
    workspace = Workspace(root, trusted=True, hidden_patterns=hidden, read_only_patterns=read_only)
    survey = workspace.access.survey(whole=True)
    verdicts = [
        workspace.access.verdict(f"{root}/{n}") for n in ("private/a", "x.pem", "gen/a", "b")
    ]
    assert verdicts == ["hidden", "hidden", "read-only", "open"]
    shown = view_of(workspace, survey, ["*"]).shown
    assert set(shown) == {f"{root}/{name}" for name in ("private", "x.pem", ".aws/b.pem")}


def test_a_secret_link_that_no_survey_has_met_is_not_followed(in_process):
    in_process.write({"prod": ""})
    (in_process.root / ".env").symlink_to("prod")
    with pytest.raises(Denied):
        Workspace(in_process.root).locate(".env")


def test_the_first_request_waits_for_no_walk(in_process, api, monkeypatch):
    in_process.write({f"d{n}/{m}": "" for n in range(60) for m in range(60)} | {"AGENTS.md": "A"})
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    api.play(lambda request: f"{len(listed)}")

    async def ask():
        async with Project(in_process.root) as project:
            return await project.ask("Go.")

    assert int(asyncio.run(ask()).answer) < 60


@pytest.mark.parametrize(
    "command", ["git init -q", "mkdir refs objects; touch HEAD", "mkdir refs objects HEAD"]
)
def test_no_command_makes_a_folder_shed_an_agentignore(project, api, command):
    project.write({".agentignore": "*.csv"})
    project.commit()
    project.write({"web/people.csv": "canary"})  # untracked, or no repository could land there
    api.play(bash(command), [call("read_file", path="people.csv"), bash("cat *.csv")], "Done.")
    project.ask("--mode", "write", "-C", "web")
    assert "canary" not in api.sent and len(os.listdir(project.root / "web")) > 1


def test_an_agentignore_below_the_top_only_hides(project, api):
    project.write({".agentignore": "*.csv", "lib/.agentignore": "*.txt\n!a.*"})
    project.write({"lib/a.csv": "canary", "lib/a.txt": "in sight"})
    results = project.calls(call("read_file", path="lib/a.csv"), bash("cat lib/*"))
    assert "canary" not in api.sent and "in sight" in results[1]


def test_a_listed_path_may_begin_as_find_prints_it(project, api):
    project.write({".agentignore": "./data/*\n!./data/open\n./a.csv", "a.csv": "canary"})
    project.write({"data/x": "canary", "data/open": "in sight", "lib/a.csv": "in sight"})
    results = project.calls(call("search", pattern="can.ry|sight"), bash("cat a.csv */*"))
    assert "canary" not in api.sent and [each.count("in sight") for each in results] == [2, 2]


def test_copies_that_editors_and_file_managers_make_of_a_secret_are_secret(project, api):
    names = ["#.env#", ".env copy", ".env copy 2", "credentials (1).json", "secrets - Copy.yaml"]
    project.write(dict.fromkeys(names, "A=canary") | {"notes (1).txt": "in sight"})
    assert "in sight" in project.calls(bash("cat * .env*"))[0] and "canary" not in api.sent


def test_the_texts_of_a_login_page_are_no_secret(project):
    texts = '{"password": "Password"}'
    project.write({"public/locales/en/auth.json": texts, "auth.json": texts})
    assert project.calls(bash("cat public/locales/en/auth.json auth.json"))[0].count(texts) == 1
