"""Git's objects are read however they are stored, and no damage to them stops a command."""

import subprocess
import tracemalloc
import zlib
from unittest.mock import Mock

import pytest
from support.api import bash
from support.git_history import commit, learned, long_history
from support.project import write

from agentcli.workspace import repository_history
from agentcli.workspace.git import object_reader, pack_reader
from agentcli.workspace.git.object_reader import ObjectReader


def test_a_pack_with_an_index_of_the_first_version_is_read(project):
    long_history(project, 150)
    project.git("-c", "pack.indexVersion=1", "repack", "-adfq")
    assert project.calls(bash("git archive main~151 | tar -xO")) == ["DB_HOST=[secret]"]


def test_more_packs_than_open_files_are_allowed_are_read(project, api):
    project.git("init", "-qb", "main")
    one = "commit refs/heads/main\ncommitter a <a@b> 1 +0000\ndata 0\nM 644 inline .env\ndata <<.\n"
    stream = "".join(f"{one}DB_HOST=canary{n}.corp\n.\ncheckpoint\n" for n in range(140))
    fast_import = ["git", "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet"]
    subprocess.run(fast_import, cwd=project.root, input=stream.encode(), check=True)
    api.play(bash("git grep -h . $(git rev-list main) | uniq -c"), "Done.")
    limited = ["sh", "-c", 'ulimit -n 256; exec agent ask "Go."']
    subprocess.run(limited, cwd=project.root, env=project.env, input=b"", check=True)
    assert "DB_HOST=[secret]" in api.results[0] and "canary" not in api.sent


def test_a_commit_that_git_packs_while_it_is_searched_is_not_skipped(in_process, monkeypatch):
    monkeypatch.setattr(repository_history, "_STEPS_WORTH_SAVING", 0)
    in_process.write({"a/.env": "DB_HOST=canary.corp\n"})
    in_process.commit()
    in_process.write({"a/.env": ""})
    in_process.git("read-tree", "--empty")
    files_changed_by = ObjectReader.files_changed_by

    def after_packing(*given):
        monkeypatch.setattr(ObjectReader, "files_changed_by", files_changed_by)
        in_process.git("gc", "-q")
        return files_changed_by(*given)

    monkeypatch.setattr(ObjectReader, "files_changed_by", after_packing)
    for _ in range(2):
        assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


def test_nor_is_one_whose_folders_a_partial_clone_fetches_later(in_process):
    long_history(in_process, 300)
    origin = (in_process.root / ".git").rename(in_process.home / "origin")
    in_process.git("-C", str(origin), "config", "uploadpack.allowFilter", "true")
    in_process.git("clone", "-qn", "--filter=tree:0", origin.as_uri(), ".")
    learned(in_process)
    in_process.git("archive", "main~301")
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


def test_nor_is_one_whose_folder_comes_back_as_a_loose_object(in_process, monkeypatch):
    monkeypatch.setattr(repository_history, "_STEPS_WORTH_SAVING", 0)
    in_process.write({"a/.env": "DB_HOST=canary.corp\n", "own": ""})
    in_process.commit()
    tree = in_process.git("rev-parse", "HEAD:a").decode().strip()
    in_process.git("rm", "-q", "a/.env")
    commit(in_process)
    file = in_process.root / ".git/objects" / tree[:2] / tree[2:]
    lost = file.rename(in_process.home / "lost")
    learned(in_process)
    lost.rename(file)
    assert learned(in_process).mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"


@pytest.mark.parametrize("suffix", [".pack", ".idx"])
def test_a_damaged_pack_stops_no_command(in_process, suffix):
    long_history(in_process, 150)
    (file,) = in_process.root.glob(f".git/objects/pack/*{suffix}")
    whole = file.read_bytes()
    file.chmod(0o644)
    for at in range(0, len(whole), len(whole) // 15):
        for damaged in (whole[:at], whole[:at] + b"\xff" * 40 + whole[at + 40 :]):
            file.write_bytes(damaged)
            assert learned(in_process).mask("plain") == "plain"


def test_a_damaged_tree_holds_up_no_command(project):
    project.write({"digits": "1" * 3_000_000})
    project.commit()
    tree = project.git("hash-object", "-w", "-t", "tree", "--literally", "digits").decode().strip()
    project.git("branch", "damaged", project.git("commit-tree", "-mx", tree).decode().strip())
    assert project.calls(bash("echo here")) == ["here"]


def test_a_delta_that_builds_on_itself_is_given_up_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(pack_reader, "read_head", read_head := Mock(wraps=pack_reader.read_head))
    name, size = b"\1" * 20, 1 << 18
    pack = b"PACK\0\0\0\2\0\0\0\1\xf0\x80\x80\x01" + name + zlib.compress(bytes(size))
    index = b"\xfftOc\0\0\0\2" + bytes(4) + b"\0\0\0\1" * 255 + name + (12).to_bytes(8)
    write(tmp_path, {"pack/a.pack": pack, "pack/a.idx": index})
    with ObjectReader([str(tmp_path)], 20) as reader:
        assert reader.read(name) == (b"", b"")
    assert read_head.call_count <= 2


def test_a_commit_that_changes_a_vast_number_of_folders_is_searched_in_time(project):
    project.write({"a": ""})
    project.commit()

    def made(*arguments, data=""):
        return subprocess.check_output(["git", *arguments], cwd=project.root, input=data, text=True)

    def tree(entries):
        return made("mktree", data="".join(entries)).strip()

    for text in ("DB_HOST=canary.corp", "1", "2"):
        blob = made("hash-object", "-w", "--stdin", data=text).strip()
        plain, secret = (tree([f"100644 blob {blob}\t{name}"]) for name in ("a", ".env"))
        folders = [f"40000 tree {plain if n else secret}\t{n}\n" for n in range(30_000)]
        made_commit = project.git("commit-tree", "-mx", "-pHEAD", tree(folders))
        project.git("update-ref", "HEAD", made_commit.decode().strip())
    assert project.calls(bash("git archive HEAD~2 0 | tar -xO")) == ["DB_HOST=[secret]"]


def wide_history(project, files, changes):
    """One folder with many long names, whose secret file goes in the second commit."""
    head = "commit refs/heads/main\ncommitter a <a@b> 1 +0000\ndata 0\n"
    stream = ["blob\nmark :1\ndata 0\n", head, "M 644 inline d/.env\ndata <<.\n"]
    stream += ["DB_HOST=canary.corp\n.\n", *(f"M 644 :1 d/{n:0200}\n" for n in range(files))]
    stream += [head, "D d/.env\n", *(f"{head}M 644 :1 d/new{n}\n" for n in range(changes))]
    project.git("init", "-qb", "main")
    data = "".join(stream).encode()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, input=data, check=True)


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_folder_whose_listing_takes_megabytes_is_searched(project, is_packed):
    wide_history(project, files=20_000, changes=1)
    if is_packed:
        project.git("gc", "-q")
    assert project.calls(bash("git archive main~2 d/.env | tar -xO")) == ["DB_HOST=[secret]"]


def test_many_versions_of_a_large_folder_do_not_fill_the_memory(in_process, monkeypatch):
    monkeypatch.setattr(object_reader, "_MOST_BYTES_KEPT", 1_000_000)
    monkeypatch.setattr(pack_reader, "_MOST_BYTES_KEPT", 1_000_000)
    wide_history(in_process, files=1000, changes=90)
    tracemalloc.start()
    try:
        workspace = learned(in_process)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 15_000_000 and workspace.mask("DB_HOST=canary.corp") == "DB_HOST=[secret]"
