"""Secret files stay from the model, through every tool and on both kinds of draft."""

import os
import tempfile
from pathlib import Path

import pytest
from support.api import bash, call
from support.keys import private_key
from support.project import picture, until, write

from agentcli.workspace import Workspace

LONG_SECRET = "canary-0123456789abcdef"


def test_secrets_cannot_be_read_moved_or_changed(project, api, kind_of_draft):
    project.write({"a/b/.env": "K=canary", "vault/x": "canary", ".agentignore": "vault/"})
    before = picture(project.root)
    looks = bash("cat a/b/.env vault/*; ln a/b/.env l; cat l; rm l; grep -r can.ry .")
    changes = ["rm a/b/.env", "echo > a/b/.env", "chmod 777 a/b/.env", "rm -r vault", "> vault/x"]
    changes.append("> vault/new")
    _, *results = project.calls(looks, *map(bash, changes), mode="write", code=7)
    assert "canary" not in api.sent and all("it is secret" in each for each in results)
    assert picture(project.root) == before


def test_git_works_with_a_tracked_secret_and_does_not_print_it(project, api):
    project.write({".env": f"TOKEN='{LONG_SECRET}'\n", "a": "1\n"})
    project.commit()
    project.write({"a": "2\n"})
    status, diff, shown = project.calls(
        *map(bash, ["git status --short", "git diff HEAD", "git log -p"])
    )
    assert status == " M a" and "+2" in diff and "TOKEN" not in diff
    assert "TOKEN='[secret]'" in shown and LONG_SECRET not in api.sent


def test_secrecy_follows_links_between_the_root_and_an_added_folder(project, api):
    project.write({"../lib/dev": "canary", "ours": "canary", "cfg/key": "canary", ".ssh/x": ""})
    project.write({".agentignore": "private/", "private/docs/a": "canary"})
    for link, target in {".env": "../lib/dev", "../lib/.env": "../app/ours"}.items():
        (project.root / link).symlink_to(target)
    (project.root / ".ssh/id_rsa").symlink_to("../cfg/key")
    names = [".env", "../lib/dev", "ours", "cfg/key", "private/docs/a"]
    added = ["--add-dir", "../lib", "--add-dir", "private/docs"]
    project.write({"private/docs/.env": "", ".git/credentials": "canary"})
    names.append(".git/credentials")
    for mode in ("read", "write"):
        project.calls(bash(f"cat {' '.join(names)}"), mode=mode, options=added)
    reads = project.calls(*(call("read_file", path=name) for name in names), options=added)
    assert all("secret" in each for each in reads) and "canary" not in api.sent


@pytest.mark.parametrize("root", ["private", "private/app"])
def test_a_root_that_an_added_folder_hides_works_as_any_other(project, root):
    project.write({".agentignore": "private/", f"{root}/a": "seen", f"{root}/.agent/x": ""})
    options = ["-C", root, "--add-dir", "."]
    calls = bash("cat a && touch b"), bash("echo 1 > .agent/x")
    allowed, refused = project.calls(*calls, mode="write", options=options, code=7)
    assert allowed == "seen" and "protected" in refused


def test_mounting_the_root_in_a_hidden_folder_does_not_count_as_opening_it(project):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as added:  # it does not show below /tmp
        write(Path(added), {".agentignore": "private/", "private/app/a": "seen"})
        options = ["-C", f"{added}/private/app", "--add-dir", added]
        assert project.calls(bash("cat a"), options=options) == ["seen"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_does_not_uncover_a_file_in_a_hidden_folder(project, api, link):
    project.write({".aws/deep/keys": "canary"})
    name = "../backup" if link is os.link else ".mcp.json"
    link(project.root / ".aws/deep/keys", project.root / name)
    (listed,) = project.calls(bash("cat .aws/deep/keys; ls -R .aws"), mode="write")
    assert ".aws:" in listed and "canary" not in api.sent


def test_hiding_dependencies_hides_neither_programs_nor_source(project):
    project.write({".agentignore": ".venv/**\nnode_modules/**\nrefs/", "lib/a": "source"})
    for link, target in {".venv/cat": "/usr/bin/cat", "node_modules/lib": "../lib"}.items():
        (project.root / link).parent.mkdir()
        (project.root / link).symlink_to(target)
    project.commit()
    (result,) = project.calls(bash("cat lib/a; git log --format=%s"))
    assert result.startswith("sourcefirst")


@pytest.mark.parametrize(
    "command", ["mv d/.env d/old; rm .agentignore", "rm hop; echo > .agentignore", "mv d e/d"]
)
def test_a_command_cannot_lift_secrecy_by_moving_a_link(project, api, command):
    project.write({"prod": "canary", "listed": "canary", "rules": "listed", "d/x": "", "e/x": ""})
    for link, target in {"d/.env": "../hop", "hop": "prod", ".agentignore": "rules"}.items():
        (project.root / link).symlink_to(target)
    project.calls(bash(command), mode="write", code=7)
    project.calls(call("read_file", path="prod"), call("read_file", path="listed"))
    assert "canary" not in api.sent and project.read("d/.env") == b"canary"


def test_a_far_link_hides_its_target_before_any_listing(project, api):
    project.write({f"many/{n}": "" for n in range(1100)} | {"a/prod": "canary", "z/y/x": ""})
    (project.root / "z/y/.env").symlink_to("../../a/prod")
    api.play(call("read_file", path="a/prod"), "Done.")
    project.ask(prompt="See @a/prod")
    assert "secret" in api.results[0] and "canary" not in api.sent


def test_what_a_hidden_link_leads_to_is_hidden(project, api):
    project.write(
        {"a/prod.conf": "canary", "store/x": "canary", "z/f": "", ".agentignore": "private/"}
    )
    project.write({f"many/{n}": "" for n in range(1100)})
    (project.root / "z/.env").symlink_to("../a/prod.conf")
    (project.root / "private").symlink_to("store")
    project.calls(bash("cat z/.env a/* private/x"), call("search", pattern="can.ry"))
    assert "canary" not in api.sent


def test_thousands_of_secrets_and_a_long_value_blank_no_output(project, api):
    project.write({f"data/{n}.csv": "canary" for n in range(3100)} | {".agentignore": "*.csv"})
    project.write({".env": "K=" + "z" * 40_000})
    (result,) = project.calls(bash("cat data/*; seq 20000; echo FAILED"))
    assert "20000\nFAILED" in result and "canary" not in api.sent


SECRET_FILES = {
    ".envrc": "export K=canary",
    "prod.env": "K=canary",
    ".env-prod": "K=canary",
    "terraform.tfstate": "canary",
    "prod.tfvars": "canary",
    "secrets.yaml": "canary",
    ".streamlit/secrets.toml": "canary",
    ".mcp.json": '{"mcpServers": {"s": {"command": "s", "env": {"TOKEN": "canary"}}}}',
    ".bash_history": "canary",
    ".mozilla/firefox/p/prefs.js": "canary",
    "node_modules/p/test.key": "canary",
}


def look_in_every_way(project, names, *options):
    """Gives `read_file`'s results."""
    reads = [call("read_file", path=name) for name in names]
    searches = [call("search", pattern="can.ry", path=path) for path in ("", *names)]
    project.api.play([*searches, bash(f"cat {' '.join(names)}; grep -R can.ry ."), *reads], "Done.")
    project.ask(*options, prompt=" ".join(f"@{name}" for name in names))
    return project.api.results[-len(names) :]


@pytest.mark.parametrize("root_is_home", [False, True])
def test_what_people_keep_secrets_in_is_hidden(project, api, kind_of_draft, root_is_home):
    project.write(SECRET_FILES)
    project.env |= {"HOME": str(project.root)} if root_is_home else {}
    results = look_in_every_way(project, list(SECRET_FILES))
    assert all("is a secret" in each for each in results) and "canary" not in api.sent


@pytest.mark.parametrize("place", ["node_modules/p", "site-packages/p", ".cache/p"])
def test_a_root_is_no_package_for_lying_among_them(project, api, place):
    files = {".npmrc": "_auth=canary", "server": private_key(), "log": "Tr0ub4dor&3x"}
    write(project.root / place, files | {".env": "DB_PASSWORD=Tr0ub4dor&3x"})
    *refused, log = look_in_every_way(project, list(files), "-C", place)
    assert all("is a secret" in each for each in refused) and log == "1|[secret]"


def test_credentials_in_gits_config_stay_and_git_works(project, api, kind_of_draft):
    project.write({"a": ""})
    project.commit()
    project.git("remote", "add", "origin", "https://me:canary@example.com/r.git")
    project.git("config", "http.extraheader", "Authorization: Basic canary")
    look_in_every_way(project, [".git/config"])
    (remotes,) = project.calls(bash("git remote -v; git config -l"))
    assert "https://example.com/r.git" in remotes and "canary" not in api.sent


def test_gits_config_can_be_listed_in_agentignore(project, api):
    project.write({".agentignore": ".git/config"})
    project.commit()
    project.git("config", "note.text", "canary")
    assert project.calls(bash("git log --format=%s"))[0].startswith("first")
    assert "is a secret" in look_in_every_way(project, [".git/config"])[0]
    assert "canary" not in api.sent


def test_a_key_written_into_a_file_after_a_listing_is_hidden(project, api):
    project.write({"notes": "plain", "node_modules/p/k.pem": private_key()})

    def save_a_key(request):
        (project.root / "notes").write_text(private_key())
        looks = [call("search", pattern="KEY"), call("search", pattern="KEY", path="node_modules")]
        return [*looks, call("read_file", path="notes"), bash("cat notes node_modules/p/*")]

    api.play([call("list_files"), bash("cat notes")], save_a_key, "Done.")
    project.ask()
    assert api.results[1] == "plain" and "PRIVATE" not in api.sent


def test_settings_with_a_token_are_hidden_behind_a_link_too(project, api):
    project.write({"config/servers.yaml": SECRET_FILES[".mcp.json"]})
    (project.root / ".mcp.json").symlink_to("config/servers.yaml")
    results = look_in_every_way(project, [".mcp.json", "config/servers.yaml"])
    assert all("is a secret" in each for each in results) and "canary" not in api.sent


def test_a_hard_link_among_the_dependencies_is_as_secret(project, api):
    project.write({".env": "K=canary", "node_modules/p/x": ""})
    (project.root / "node_modules/p/twin").hardlink_to(project.root / ".env")
    assert "is a secret" in project.calls(call("read_file", path="node_modules/p/twin"))[0]


def test_a_secret_that_is_replaced_or_made_during_a_command_is_not_sent(
    project, api, kind_of_draft
):
    project.write({".env": "K=old", "new": "K=canary"})
    (temporary := project.home / "tmp").mkdir()
    project.env["TMPDIR"] = str(temporary)
    wait = "touch /tmp/began; until [ -e /tmp/go ]; do sleep 0.01; done"
    api.play(bash(f"{wait}; cat .env .env.local"), "Done.")
    process = project.start("ask", "Go")
    (began,) = until(lambda: list(temporary.glob("*/tmp/began")))
    (project.root / "new").rename(project.root / ".env")
    project.write({".env.local": f"TOKEN={LONG_SECRET}"})
    began.with_name("go").touch()
    process.communicate()
    assert "K=withheld" in api.results[0] and "canary" not in api.sent


def test_a_folder_that_becomes_a_link_after_the_check_is_not_followed(in_process):
    in_process.write({"d/f": "ours", "../other/f": "canary"})
    place = Workspace(in_process.root).existing("d/f")
    (in_process.root / "d").rename(in_process.root / "was")
    (in_process.root / "d").symlink_to("../other")
    with pytest.raises(OSError):
        place.read()


def test_every_spelling_of_a_listed_name_is_refused(project):
    project.write({".agentignore": "prod.conf\ncaf\u00e9.txt"})
    results = project.calls(*(call("read_file", path=n) for n in ("PROD.CONF", "cafe\u0301.txt")))
    assert all("is a secret" in each for each in results)


def test_a_tilde_is_the_home_folder(project):
    (result,) = project.calls(call("write_file", path="~/bin/x.sh", content=""), mode="write")
    assert "outside the working root" in result and os.listdir(project.root) == []


def test_the_products_own_files_are_hidden_when_the_root_is_home(project, api, kind_of_draft):
    project.env["HOME"] = str(project.root)
    project.write({".config/agentcli/notes": "canary", ".config/a": "a", ".agentignore": ".config"})
    (result,) = project.calls(bash("cat .config/a .config/*/*"), options=["--use-secret", "*"])
    assert result.startswith("a") and "canary" not in api.sent


@pytest.mark.parametrize("options", [[], ["--use-secret", "*"]])
@pytest.mark.parametrize("command", ["mv d e", "cp -a d e; rm -r d", "rm -r d; mkdir e; >e/own"])
def test_a_secret_in_a_folder_that_goes_is_neither_lost_nor_bared(
    project, kind_of_draft, command, options
):
    secrets = {"d/.env": "K=canary", "d/prod.conf": "canary", "d/.ssh/id": "canary"}
    project.write(secrets | {"d/own": "", ".agentignore": "/d/prod.conf"})
    (result,) = project.calls(bash(command), mode="write", options=options, code=7)
    assert "d/.env" in result and not (project.root / "d/own").exists()
    assert {name: project.read(name).decode() for name in secrets} == secrets
    files = [each.name for each in (project.root / "e").rglob("*") if each.is_file()]
    assert files == ["own"] and (options or not (project.root / "e/.ssh").exists())


def test_a_stand_in_does_not_land_under_another_name(project, kind_of_draft):
    project.write({".env": "K=canary"})
    before = picture(project.root)
    project.calls(bash("mv .env .env.bak"), mode="write", code=7)
    (result,) = project.calls(bash("mv .env x; mv x .env; touch .env; : >> .env"), mode="write")
    assert "did not land" not in result and picture(project.root) == before


def test_a_new_secret_lands_and_its_diff_is_not_shown(project):
    project.write({".env.example": "K=canary"})
    project.calls(bash("cp .env.example .env"), mode="write")
    assert project.read(".env") == b"K=canary"
    assert project.run("diff").stdout == "Secret file .env differs\n"
