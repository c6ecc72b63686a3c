"""The macOS path, as far as Linux can show it: the profile's rules, and a fake `sandbox-exec`."""

import os
import random
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from support.api import KEY, bash, call
from support.project import write
from support.seatbelt import Profile

from agentcli.sandbox import reaper, seatbelt
from agentcli.sandbox.reach import Layer, Reach
from agentcli.sandbox.surroundings import Surroundings
from agentcli.workspace import Workspace

READ, CHANGE = "file-read-data", "file-write-data"
CREATE, UNLINK = "file-write-create", "file-write-unlink"
SECRET = "TOKEN=canary-0123456789abcdef\n"


def situation(root, usable=(), added=()):
    workspace = Workspace(root, added)
    with closing(Surroundings(workspace, (), network=False)) as surroundings:
        return workspace, *surroundings.now(usable, online=False)


def profile_of(policy, view, ports=(), writable=True):
    return Profile(seatbelt.arguments(policy, view, ports, writable=writable)[1])


def profile_in(root, **options):
    return profile_of(*situation(root, **options)[1:])


@pytest.mark.parametrize("seed", range(5))
def test_the_profile_agrees_with_the_verdict(in_process, seed):
    dice, base = random.Random(seed), in_process.root.parent
    root, added = base / 'a "b" (c)+[é]\\', base / "added"
    folders = ["src", "a b", "new\nline", ".ssh", ".agent", ".AGENT", "secrets", "x.git", "lib"]
    names = [".env", "a.py", "id_rsa", ".mcp.json", ".MCP.json", "HEAD", "x.key", "mine", ".agents"]
    for top in (root, added, base / "neighbour"):
        for _ in range(50):
            path = "/".join([*dice.choices(folders, k=dice.randrange(4)), dice.choice(names)])
            write(top, {path: SECRET})
        write(top, {"lib/.agentignore": "mine\n", "l/to/plain": SECRET, "l/rules/a.md": ""})
        write(top, {"bare/refs/a": "", "bare/objects/a": "", "bare/config": ""})
        write(top, {"bare/HEAD": "ref: refs/heads/main"})
        (top / "l/.env").symlink_to("to/plain")
        (top / "l/.agent").symlink_to("rules")
    workspace, policy, view = situation(root, added=[added])
    writing, reading = profile_of(policy, view), profile_of(policy, view, writable=False)
    seen = set()
    for file in base.rglob("*"):
        if file.is_symlink() or not file.is_file():
            continue
        path = str(file)
        seen.add(verdict := workspace.access.verdict(path))
        assert writing.allows(READ, path) == reading.allows(READ, path) == (verdict != "hidden")
        for operation in (CHANGE, CREATE, UNLINK, "file-link"):
            assert writing.allows(operation, path) == (verdict == "open"), (operation, path)
            assert not reading.allows(operation, path)
        if verdict == "hidden":
            for parent in map(str, file.parents):
                assert not writing.allows(UNLINK, parent, "DIRECTORY")
                assert not writing.allows("file-clone", parent, "DIRECTORY")
    assert seen == {"open", "read-only", "hidden"}
    assert not writing.allows(UNLINK, f"{root}/l/.env", "SYMLINK")


def test_protected_paths_that_are_absent_cannot_be_made_in_any_spelling(in_process):
    root = in_process.root
    in_process.write({"a": "", "tools/real/x": "", "sub/.agent/x": "", "plain/x": ""})
    (root / "way").symlink_to("tools/real")
    in_process.commit()
    in_process.git("config", "core.hooksPath", "way/café/hooks")
    profile = profile_in(root)
    for name in (
        *("n/e/w/.GiT", "n/.Agent/x", ".mcp.j\u017fon", "n/.agentIgnore", "n/head"),
        *("tools/real/CAFE\u0301/Hooks/pre-commit", "tools/real/CAFÉ"),
    ):
        assert not profile.allows(CREATE, f"{root}/{name}"), name
    for name in ("way", "tools", "tools/real", "sub", "."):
        assert not profile.allows(UNLINK, str(root / name), "DIRECTORY"), name
    for name in (".gitignore", ".github/x", "tools/real/y", "header", "plain"):
        assert profile.allows(CREATE, f"{root}/{name}") and profile.allows(UNLINK, f"{root}/{name}")
    assert profile.allows(CREATE, f"{root}/src/head", "DIRECTORY")


def test_our_own_folders_are_out_of_reach_in_a_root_that_holds_them(in_process):
    write(in_process.config, {"config.toml": ""})
    profile = profile_in(in_process.home)
    assert not profile.allows(READ, f"{in_process.config}/config.toml")
    assert not profile.allows(CREATE, f"{in_process.state}/x")
    assert not profile.allows(CREATE, f"{in_process.home}/.Agents/Skills/x")
    assert profile.allows(CREATE, f"{in_process.home}/notes")


@pytest.mark.parametrize("in_a_worktree", [False, True])
def test_git_can_commit_and_cannot_be_led_to_run_anything(in_process, in_a_worktree):
    in_process.write({"a": "1", ".env": SECRET})
    in_process.commit()
    root, git = in_process.root, in_process.root / ".git"
    if in_a_worktree:
        in_process.git("worktree", "add", str(root := root.with_name("other")))
    _, policy, view = situation(root)
    profile, reading = profile_of(policy, view), profile_of(policy, view, writable=False)
    before = {path: path.stat().st_mtime_ns for path in git.rglob("*")}
    for number, command in enumerate(
        ("commit -am x", "switch -c a/b", "stash", "commit -am y", "tag -am v v1", "switch -f -")
    ):
        (root / "a").write_text(f"version {number}")
        in_process.git(*command.split(), cwd=root)
    in_process.git("merge", "--no-ff", "-m", "m", "a/b", cwd=root)
    files = [path for path in git.rglob("*") if path.is_file()]
    written = [str(path) for path in files if path.stat().st_mtime_ns != before.get(path)]
    assert len(written) > 10
    for path in written:
        assert profile.allows(CREATE, path) and profile.allows(READ, path), path
        assert not reading.allows(CREATE, path)
        if "/objects/" in path:
            assert not profile.allows(UNLINK, path) and not profile.allows(CHANGE, path)
    for name in (
        *("config", "config.lock", "config.worktree", "hooks/pre-commit", "commondir", "shallow"),
        *("objects/info/alternates", "objects/info", "info/attributes", "info/grafts", "MERGE_RR"),
        *("rebase-merge", "rebase-merge/git-rebase-todo", "sequencer/todo", "packed-refs"),
        *("refs/Replace/a", "refs/replace", "modules/m/config", "worktrees/other/commondir"),
    ):
        assert not profile.allows(CREATE, f"{git}/{name}"), name
    for name in ("refs", "refs/heads", "objects", "objects/ab", "logs"):
        assert not profile.allows(UNLINK, f"{git}/{name}", "DIRECTORY"), name
    assert not profile.allows(CREATE, f"{git}/refs/heads/x", "SYMLINK")


def test_a_usable_secret_can_be_read_and_no_more(in_process):
    root, outside = in_process.root, in_process.root.with_name("outside")
    write(outside, {"one": SECRET, "two": SECRET})
    in_process.write(dict.fromkeys((".env", "b.key", ".aws/config", ".aws/other"), SECRET))
    (root / ".env.one").symlink_to(outside / "one")
    (root / ".env.two").symlink_to(outside / "two")
    profile = profile_in(root, usable=[".env", ".aws/config", ".env.one"])
    for path in map(str, (root / ".env", root / ".aws/config", outside / "one")):
        assert profile.allows(READ, path), path
        assert not any(profile.allows(each, path) for each in (CHANGE, UNLINK, "file-link"))
    for path in map(str, (root / "b.key", root / ".aws/other", outside / "two")):
        assert not profile.allows(READ, path), path


def test_the_deepest_part_of_the_reach_decides(in_process):
    _, policy, view = situation(in_process.root)
    reach = Reach(
        system=("/s",),
        readable=("/s/h/r", "/s/p/r"),
        layered=(Layer("/s/l", True),),
        private=("/s/p", "/s/l"),
        hidden=("/s/h/", "/s/h/r/token", "/s/l/token", f"{in_process.root.parent}/"),
    )
    profile = profile_of(replace(policy, reach=reach), view)
    for folder in ("/s", "/s/h", "/s/h/r", "/s/p", "/s/p/r", "/s/l", "/other"):
        for path in (f"{folder}/file", f"{folder}/token"):
            assert profile.allows(READ, path) == reach.shows(path), path
            assert not profile.allows(CHANGE, path)
    assert profile.allows(READ, f"{in_process.root}/a")


def test_other_processes_terminals_and_services_are_out_of_reach(in_process):
    _, policy, view = situation(in_process.root)
    profile = profile_of(policy, view, ports=[5432])
    assert ["deny", "process-info*"] in [rule[:2] for rule in profile.rules]
    for operation, allowed, denied in (
        ("process-info-pidinfo", "same-sandbox", "others"),
        ("sysctl-read", "hw.ncpu", "kern.procargs2"),
        ("sysctl-read", "kern.osversion", "kern.proc.all"),
        ("mach-lookup", "com.apple.bsd.dirhelper", "com.apple.SecurityServer"),
        (READ, "/dev/ptmx", "/dev/ttys001"),
        (CREATE, f"{policy.scratch}/tmp/x", f"{policy.scratch}/x"),
        (UNLINK, f"{policy.scratch}/home/x", f"{policy.scratch}/home"),
        ("network-outbound", "localhost:5432", "localhost:6379"),
        ("network-outbound", f"{policy.scratch}/tmp/socket", "example.com:443"),
        ("network-bind", "localhost:3000", "/private/tmp/socket"),
    ):
        assert profile.allows(operation, allowed) and not profile.allows(operation, denied), denied
    assert not profile_of(policy, view).allows("network-outbound", "localhost:5432")
    online = profile_of(replace(policy, shares_network=True), view)
    assert online.allows("network-outbound", "example.com:443")
    assert not online.allows("network-outbound", "/private/var/run/docker.sock")


def test_toolchains_are_linked_into_the_private_home_and_nowhere_else(in_process, tmp_path):
    home, private, elsewhere = in_process.home, tmp_path / "s/home", tmp_path / "elsewhere"
    write(home, {".cargo/bin/cargo": "real", ".cargo/config.toml": "real", ".a/b/c": ""})
    write(private, {".cargo/config.toml": "cleaned"})
    elsewhere.mkdir()
    (private / ".a").symlink_to(elsewhere)
    reach = Reach(readable=(f"{home}/.cargo", f"{home}/.a/b/c"), private=(f"{home}/.cargo/git",))
    policy = replace(situation(in_process.root)[1], scratch=str(private.parent), reach=reach)
    for _ in range(2):
        seatbelt.prepare(policy)
    assert (private / ".cargo/bin/cargo").read_text() == "real"
    assert (private / ".cargo/config.toml").read_text() == "cleaned"
    assert (private / ".cargo/git").is_dir() and not list(elsewhere.iterdir())


# Libraries are loaded first: told that this is a Mac, they would look for its frameworks.
AS_ON_A_MAC = """
import asyncio, ctypes, fcntl, os, select, socket, sys, sysconfig, urllib.request, uuid
sysconfig.get_config_vars()
sys.platform = "darwin"
fcntl.F_FULLFSYNC = fcntl.F_GETFD
socket.TCP_KEEPALIVE = socket.TCP_KEEPIDLE
for name in ("O_PATH", "O_TMPFILE", "O_NOATIME", "setxattr", "getxattr", "listxattr", "pipe2",
             "removexattr", "copy_file_range", "memfd_create", "sched_getaffinity", "fdatasync"):
    vars(os).pop(name, None)
"""
# It confines nothing: it answers the probe, and keeps each profile.
FAKE = """#!/bin/sh
case "$5" in *"echo holds") echo holds; exit;; esac
printf %s "$2" >"$(dirname "$0")/profile"
shift 2; exec "$@"
"""


@pytest.fixture
def mac(project, tmp_path):
    folder = tmp_path / "mac"
    write(folder, {"sandbox-exec": FAKE, "sitecustomize.py": AS_ON_A_MAC})
    (folder / "sandbox-exec").chmod(0o755)
    project.env |= {"PATH": f"{folder}:{project.env['PATH']}", "PYTHONPATH": str(folder)}
    project.profile = lambda: Profile((folder / "profile").read_text())
    return project


def test_every_module_loads_without_the_names_that_only_linux_has(mac):
    script = """import agentcli, importlib, pkgutil, sys
assert sys.platform == "darwin"
for each in pkgutil.walk_packages(agentcli.__path__, "agentcli."):
    if not each.name.endswith(("__main__", ".inside")):
        importlib.import_module(each.name)"""
    subprocess.run([sys.executable, "-c", script], env=mac.env, cwd=mac.root, check=True)


def test_a_write_command_changes_the_real_files_and_is_undone(mac, api):
    mac.write({"a": "old"})
    mac.calls(bash("echo new >a; touch b; env"), mode="write")
    assert mac.read("a") == b"new\n" and mac.profile().allows(CHANGE, f"{mac.root}/a")
    assert "xcrun_db=" in api.sent and KEY not in api.sent
    del mac.env["PYTHONPATH"]  # this kernel would misread a Mac's question about locks
    mac.run("undo")
    assert mac.read("a") == b"old" and not (mac.root / "b").exists()


def test_confirm_mode_reads_unasked_and_asks_before_a_write(mac, api):
    mac.calls(bash("echo $((6 * 7))x"), mode="confirm")
    assert "42x" in api.sent and not mac.profile().allows(CREATE, f"{mac.root}/a")
    assert "only with access=write" in api.sent
    mac.calls(bash("touch a", access="write"), mode="confirm", code=7)
    assert not (mac.root / "a").exists()


def test_a_command_reaches_the_proxy_and_times_out(mac, api):
    command = bash("echo $https_proxy >proxy; sleep 60", timeout=2)
    mac.calls(command, mode="write", options=["--allow-host", "localhost:5999"])
    assert "timed out" in api.sent
    for port in (int(mac.read("proxy").rpartition(b":")[2].strip(b"/\n")), 5999):
        assert mac.profile().allows("network-outbound", f"localhost:{port}")


def test_a_job_is_read_only(mac, api):
    api.play(bash("echo $((6 * 7))x", background=True), call("job", id=1, wait=30), "Done.")
    mac.ask("--mode", "write")
    assert "42x" in api.sent and not mac.profile().allows(CREATE, f"{mac.root}/a")


def test_verify_does_not_run_a_check_that_was_changed(mac, api):
    mac.write({"check.sh": "exit 1"})
    api.play(bash("echo true >check.sh"), *["Done."] * 5)
    mac.ask("--mode", "write", "--verify", "sh check.sh", code=8)
    assert "The check itself has been changed" in api.sent
    api.play("Done.")
    mac.ask("--mode", "write", "--verify", "sh check.sh")


def test_doctor_says_that_there_are_no_drafts(mac):
    assert "none on macOS" in mac.run("doctor", code=None).stdout


def test_the_reaper_ends_what_left_the_process_group(tmp_path):
    """In a namespace of its own, so that `ps` lists nothing else."""
    source = 'import subprocess, sys; sys.platform = "darwin"\n' + Path(reaper.__file__).read_text()
    write(tmp_path, {"reaper.py": source})
    detaching = "setsid sh -c 'touch up; exec sleep 60' & until [ -e up ]; do sleep .01; done"
    script = f'"$0" reaper.py $$ sh -c "{detaching}" 2>said; ps ax -o stat=,comm= | grep -v ^Z'
    namespace = ["bwrap", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc"]
    left = subprocess.check_output(
        [*namespace, "sh", "-c", script, sys.executable], cwd=tmp_path, env={"PATH": os.defpath}
    )
    assert b"sleep" not in left and reaper.SURVIVORS in (tmp_path / "said").read_text()
