"""The installations and caches outside the root that real work needs, without their credentials."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from agentcli.storage import read_regular, resolved, within
from agentcli.workspace import secrecy
from agentcli.workspace.folders import Folders
from agentcli.workspace.tree import Tree

# Any of these beside a `bin` shows that the folder is an installation and nothing else.
_MARKS = ("pyvenv.cfg", "conda-meta", "Cellar", "include/node", "lib/jrt-fs.jar", "pkg/tool")
_INSTALLATIONS = (".rustup/toolchains", ".rustup/settings.toml", ".local/share/uv/python")
_CACHES = (".cargo/registry", ".cargo/git", ".npm/_cacache", "go/pkg/mod", ".m2/repository")
_CREDENTIALS = re.compile(rb"(?i)token|password|secret|_auth|://[^/\s]*@")
_SETTINGS = ("pip.conf", "npmrc", "etc/npmrc", ".condarc", "gitconfig", "environment")


def installed(home: str, workspace: Iterable[str], *, network: bool) -> set[str]:
    """With the network on, caches are left out, so that tools can fill private ones."""
    folders = [each for each in os.environ.get("PATH", "").split(":") if os.path.isabs(each)]
    outside = [each for each in folders if not any(within(each, top) for top in workspace)]
    paths = {path for each in outside for path in _behind_path_entry(Path(each), Path(home))}
    for name in (*_INSTALLATIONS, *(() if network else _CACHES)):
        paths.add(_relocated(home, name))
    if not _holds_credentials(cargo_settings := _relocated(home, ".cargo/config.toml")):
        paths.add(cargo_settings)
    if network:
        paths.add(os.path.realpath("/etc/resolv.conf"))
    return set(filter(os.path.exists, paths))


def _relocated(home: str, name: str) -> str:
    first, _, rest = name.partition("/")
    variable = {".cargo": "CARGO_HOME", ".rustup": "RUSTUP_HOME", "go": "GOPATH"}.get(first, "")
    return os.path.join(os.environ.get(variable) or f"{home}/{first}", rest)


def _behind_path_entry(folder: Path, home: Path, *, follow: bool = True) -> Iterator[str]:
    prefix = folder.parent
    if not os.path.isdir(folder) or within(str(folder), "/usr") or prefix == Path("/"):
        return
    is_shared = prefix in (home, home / ".local")
    is_launchers = folder.name == "shims" or folder.match("node_modules/.bin")
    is_installation = is_launchers or any(os.path.exists(prefix / m) for m in _MARKS)
    if not is_shared and (is_installation or _is_python(prefix)):
        yield str(prefix)
        yield from base_interpreter(str(prefix))
        return
    yield str(folder)
    if folder.name == "bin" and prefix != home and not os.path.exists(prefix / ".git"):
        beside = ("lib", "libexec") if is_shared else ("lib", "libexec", "share")
        yield from (str(prefix / each) for each in beside)
    for link in folder.iterdir() if follow and os.access(folder, os.R_OK) else ():
        if link.is_symlink() and os.access(target := Path(os.path.realpath(link)), os.X_OK):
            if target.parent.name == "bin":
                yield from _behind_path_entry(target.parent, home, follow=False)
            elif target.is_file():
                yield str(target)


def _is_python(prefix: Path) -> bool:
    return any(prefix.glob("lib/py*3*/os.py")) and any(prefix.glob("bin/py*3*"))


def base_interpreter(venv: str) -> Iterator[str]:
    """The project wrote this pointer, so it is followed only to what provably is a Python."""
    try:
        found = re.search(
            rb"(?m)^home\s*=\s*(/.*?)\s*$", read_regular(f"{venv}/pyvenv.cfg", 10_000)
        )
    except OSError:
        return
    programs = [f"{os.fsdecode(found[1])}/python3"] if found and b"\0" not in found[1] else []
    for program in (*programs, *filter(None, map(resolved, (*programs, f"{venv}/bin/python")))):
        if _is_python(prefix := Path(os.path.normpath(program)).parent.parent):
            yield from (str(prefix / each) for each in ("bin", "lib", "include"))


def credentials_in(folders: Iterable[str]) -> list[str]:
    """Secrets at the top of an installation, and anywhere in a folder of the user's scripts."""
    found: list[str] = []
    for folder in filter(os.path.isdir, folders):
        if folder in os.get_exec_path():
            found += Tree(Path(folder)).survey().secrets
        else:
            names = Folders()[f"{folder}/"].files
            found += (f"{folder}/{n}" for n in names if secrecy.is_secret_name(f"{folder}/", n))
        found += filter(_holds_credentials, (f"{folder}/{name}" for name in _SETTINGS))
    return [path for path in found if not os.path.islink(path)]


def _holds_credentials(path: str) -> bool:
    try:
        return bool(_CREDENTIALS.search(read_regular(path, 100_000, follow=True)))
    except OSError:
        return False


def private_in(folder: str) -> Iterator[str]:
    """What we can read there although not everybody can: for root, /etc/shadow and host keys."""
    for entry in os.scandir(folder):
        if entry.is_symlink():
            continue
        status = entry.stat()
        if not os.access(entry, os.R_OK):
            continue
        if not status.st_mode & stat.S_IROTH:
            if os.listdir(entry) if entry.is_dir() else status.st_size:
                yield entry.path + "/" * entry.is_dir()
        elif entry.is_dir() and os.access(entry, os.X_OK):
            yield from private_in(entry.path)
