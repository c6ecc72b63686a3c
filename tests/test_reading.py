"""`read_file`, and the gate in front of the tools that read."""

import base64
import io
import os
import re
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.api import Fail, call, read, search
from support.project import write

from agentcli.errors import ToolError
from agentcli.workspace import Workspace

WINDING = st.lists(st.sampled_from(["a", "b", "c", "d", "x", "up", ".."]), min_size=1, max_size=5)

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\ncanary\n-----END OPENSSH PRIVATE KEY-----\n"


def png(size):
    Image.new("RGB", size).save(data := io.BytesIO(), "png")
    return data.getvalue()


def test_only_lf_ends_a_line(project):
    project.write({"a": "x\u2028y\x0cz\nend"})
    assert project.calls(read("a")) == ["1|x\u2028y\x0cz\n2|end"]


def test_binary_gives_its_type_and_size_and_special_files_never_block(project):
    project.write({"z.txt": b"\x7fELF\2\1\1" + bytes(93)})
    for name in ("p.txt", "AGENTS.md", ".gitignore", ".agentignore"):
        os.mkfifo(project.root / name)
    binary, pipe, found, written = project.calls(
        read("z.txt"),
        read("p.txt"),
        search("ELF"),
        call("write_file", path="p.txt", content="x"),
        mode="write",
    )
    assert "binary" in binary and "100 bytes" in binary and "No matches" in found
    assert "Not a regular file" in pipe and "Not a regular file" in written


def test_a_long_file_comes_in_parts_with_an_outline(project):
    project.write(
        {"big.py": "".join(f"def f{n}():\n" + "    x = 1 + 2 + 3\n" * 99 for n in range(100))}
    )
    first, part, past = project.calls(
        read("big.py"), read("big.py", offset=9901, limit=2), read("big.py", offset=10001)
    )
    assert (
        len(first.encode()) <= 50_000
        and re.search(r"offset=\d+", first)
        and "9901|def f99():" in first
    )
    assert part.startswith("9901|def f99():\n9902|") and "10,000 lines" in past


def test_a_missing_file_gets_a_suggestion(project):
    project.write({"src/parser.py": ""})
    assert all(
        "src/parser.py" in each for each in project.calls(read("parser.py"), read("src/parsr.py"))
    )


def test_images_are_checked_and_shrunk(project):
    project.write(
        {
            "ok.txt": png((8, 8)),
            "wide.png": png((9000, 30)),
            "html.png": "<html>",
            "cut.png": png((64, 64))[:50],
        }
    )
    fine, wide, text, cut = project.calls(*map(read, ("ok.txt", "wide.png", "html.png", "cut.png")))
    assert fine.blocks[1]["source"]["media_type"] == "image/png"
    assert Image.open(io.BytesIO(base64.b64decode(wide.blocks[1]["source"]["data"]))).width == 2000
    assert text == "1|<html>" and cut.failed


def test_an_image_that_the_api_rejects_is_dropped_for_good(project, api):
    project.write({"a.png": png((8, 8))})
    api.play(read("a.png"), Fail(400, "Could not process image"), "Done.")
    project.ask()
    project.ask("-c")
    assert "base64" not in api.last and "rejected this image" in api.last


def test_nothing_outside_the_root_is_reached(project, api):
    project.write({"../app-old/n.txt": "canary", "..notes": "fine"})
    (project.root / "lib").symlink_to("../app-old")
    (project.root / "dangling").symlink_to("../app-old/new")
    (project.root / "AGENTS.md").symlink_to("../app-old/n.txt")
    outside = [
        "../app-old/n.txt",
        str(project.root) + "-old/n.txt",
        "lib/n.txt",
        "lib/../app-old/n.txt",
    ]
    writes = [call("write_file", path=path, content="x") for path in ("lib/y", "dangling")]
    *refused, found, inside = project.calls(
        *map(read, outside),
        *writes,
        call("list_files", path="lib"),
        search("can.ry"),
        read("..notes"),
        mode="write",
    )
    assert all("outside the working root" in each for each in refused)
    assert "No matches" in found and inside == "1|fine" and "canary" not in api.sent
    assert os.listdir(project.root / "../app-old") == ["n.txt"]


def test_a_loop_of_links_is_no_way_round_the_gate(project, api):
    project.write({"../outside/x": "canary", ".aws/config": "canary"})
    links = {"loop": "loop", "out": "../outside", "cfg": ".aws", "two": "loop/../out"}
    links |= {"AGENTS.md": "loop/../out/x", ".mcp.json": "loop/../out", ".env": "loop/../out/x"}
    for link, target in links.items():
        (project.root / link).symlink_to(target)
    paths = ["loop/../out/x", "none/../loop/../out/x", "two/x", "loop/../cfg/config"]
    *refused, command = project.calls(
        *map(read, paths),
        search("can.ry", path="two"),
        call("write_file", path="two/y", content=""),
        call("bash", command="cat out/x ../outside/x; echo ran"),
        mode="write",
    )
    assert all(each.failed for each in refused) and "ran" in command and "canary" not in api.sent


@settings(max_examples=200)
@given(st.fixed_dictionaries(dict.fromkeys("abc", WINDING)), WINDING)
def test_what_passes_the_gate_lies_in_the_root_however_links_wind(tmp_path_factory, links, path):
    folder = tmp_path_factory.mktemp("links")
    write(folder, {"root/d/x": "", "x": ""})
    for name, target in (links | {"up": [".."]}).items():
        (folder / "root" / name).symlink_to("/".join(target))
    with suppress(ToolError):
        place = Workspace(folder / "root").locate("/".join(path))
        assert place.path.is_relative_to(folder / "root")
        assert not any(each.is_symlink() for each in (place.path, *place.path.parents))


def test_an_added_folder_can_be_read_but_not_changed(project):
    project.write({"../docs/n.txt": "shared", "../docs/.env": "canary"})
    shown, secret, written = project.calls(
        read("../docs/n.txt"),
        read("../docs/.env"),
        call("write_file", path="../docs/y", content=""),
        mode="write",
        options=("--add-dir", "../docs"),
    )
    assert shown == "1|shared" and secret.failed and written.failed


def test_secrets_reach_the_model_through_no_tool(project, api):
    secrets = dict.fromkeys(
        (
            ".env",
            "a/.env.local",
            ".netrc",
            ".npmrc",
            ".pypirc",
            "id_rsa",
            ".aws/credentials",
            "vault/x",
            "b/c.txt",
            "real.cfg",
        ),
        "K=canary",
    ) | {"tls.pem": KEY, "deploy": KEY}
    plain = dict.fromkeys((".env.example", "v/.env/site.py", "id_rsa.pub", "cert.pem"), "K=plain")
    project.write(secrets | plain | {".agentignore": "vault/\n!.env\n", "b/.agentignore": "c.txt"})
    (project.root / "notes.txt").symlink_to(".env")
    (project.root / ".env.prod").symlink_to("real.cfg")
    *refused, found = project.calls(
        *map(read, [*secrets, "notes.txt"]), search("K=", path="vault"), search("K=|can.ry")
    )
    assert all("secret" in each for each in refused) and "canary" not in api.sent
    assert set(re.findall(r"(?m)^(\S+):1:", found)) == set(plain)


@given(
    st.lists(
        st.sampled_from(["..", ".", "", "app", "app-old", "sub", "out", "up", "note", ".env", "f"]),
        max_size=6,
    )
)
def test_no_path_leads_to_a_canary(in_process, parts):
    root = in_process.root
    if not (root / "sub").exists():
        write(
            root,
            {
                "sub/f": "fine",
                ".env": "canary",
                "sub/.env": "canary",
                "../app-old/f": "canary",
                "../f": "canary",
            },
        )
        for link, target in {
            "out": "../app-old",
            "sub/up": "..",
            "up": "..",
            "note": ".env",
        }.items():
            (root / link).symlink_to(target)
    try:
        content = Workspace(root).existing("/".join(parts)).read()
    except (ToolError, OSError):
        content = b""
    assert b"canary" not in content


def test_an_outer_agentignore_holds_in_an_ignored_root(project, api):
    project.write({".gitignore": "work/", ".agentignore": "*.csv", "work/p.csv": "canary"})
    project.git("init", "-q")
    assert project.calls(call("read_file", path="p.csv"), options=["-C", "work"])[0].failed
    project.write({".agentignore": "#" * 1_000_001})
    assert ".agentignore" in project.ask(code=2).stderr


def test_no_cut_leaves_half_a_secret(project, api):
    secret = "Zq8canaryXw7Lp2Vt9Rk4Nb6Hd3Jf5Mg1"
    project.write(
        {
            ".env": f"API_TOKEN={secret}",
            "long": f"{'x' * 1980} {secret}",
            "window": f"{secret} {'x' * 170} hit {'x' * 180} {secret} {'x' * 99}",
            "edited": f"one\ntwo {'x' * 280} {secret}",
            "big.py": "pass\n" * 9000 + f"def f({'x' * 55}='{secret}'): pass\n",
        }
    )
    edits = (("one", "1"), (f"two {'x' * 279}y", "2"))
    project.calls(
        read("long"),
        read("big.py"),
        search("hit"),
        *(call("edit_file", path="edited", old=old, new=new) for old, new in edits),
        mode="write",
    )
    assert "canary" not in api.sent and "Jf5Mg1" not in api.sent
