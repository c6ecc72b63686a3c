"""Has Linux report changes in a large tree, so that a survey need not look at every folder.

It only saves time: a folder that it cannot vouch for is checked by its stamps, as on macOS.
A folder's path ends in a slash.
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from agentcli.storage import within
from agentcli.threads import stop_if_abandoned
from agentcli.workspace import inotify
from agentcli.workspace.folders import Folder

FEWEST_WORTH_WATCHING = 300
"""In folders. Fewer are checked in about a millisecond."""
LIMIT_FILE, MOUNTS_FILE = "/proc/sys/fs/inotify/max_user_watches", "/proc/self/mountinfo"
_OUR_SHARE = 0.25  # of the user's watches: editors and dev servers need the rest
# On any other, such as NFS, FUSE or an overlay, a change can go past this kernel's notice.
_LOCAL_FILE_SYSTEMS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "tmpfs")
_OF_A_FOLDER = inotify.ENTRIES | inotify.ATTRIBUTES | inotify.MOVED_ITSELF
# A file has its own watch, since its folder hears nothing of what is done through another link.
_OF_A_FILE = inotify.MODIFIED | inotify.WRITTEN | inotify.ATTRIBUTES
_LOST_TRACK = inotify.OVERFLOWED | inotify.UNMOUNTED | inotify.MOVED_ITSELF


class _CannotWatch(Exception):
    pass


class Watcher:
    """For one thread at a time."""

    def __init__(self) -> None:
        self.unchanged: dict[str, Folder] = {}
        """The folders that it vouches for, as of the last `count_changes`."""
        self._inotify: inotify.Inotify | None = None
        self._folders: dict[int, set[str]] = {}
        """For each watch, the folders that depend on it."""
        self._tops: list[str] = []
        self._ground: object = None
        self._changes = self._most_watches = 0
        self._has_given_up = sys.platform != "linux"

    def __del__(self) -> None:
        self._stop()

    def count_changes(self) -> int:
        """Takes in the reports. The number grows whenever a folder leaves `unchanged`."""
        if self._inotify and _ground_under(self._tops) != self._ground:
            self._stop()
        for change in self._inotify.read() if self._inotify else ():
            if change.kind & _LOST_TRACK:  # the folders below a moved one hear nothing of it
                self._stop()
                break
            self._take_in(change)
        return self._changes

    def _take_in(self, change: inotify.Change) -> None:
        if change.name and not change.kind & inotify.ENTRIES:
            return  # an entry's attributes: if they matter, it has a watch of its own
        for folder in self._folders.get(change.watch, ()):
            # A removed folder reports nothing itself while some process is still in it.
            for path in (folder, f"{folder}{change.name}/"):
                if self.unchanged.pop(path, None):
                    self._changes += 1
        if change.kind & inotify.WATCH_ENDED:
            self._folders.pop(change.watch, None)

    def watch(self, tops: list[str], folders: list[Folder]) -> list[Folder]:
        """Gives those that it does not vouch for. Each folder has to come after its parent."""
        if self._has_given_up or (not self._inotify and len(folders) < FEWEST_WORTH_WATCHING):
            return folders
        try:
            if not self._inotify or not set(tops) <= set(self._tops):
                self._start(list(dict.fromkeys((*self._tops, *tops))))
            for folder in folders:
                if folder.status and self.unchanged.get(folder.path) is not folder:
                    self._watch_folder(folder)
        except (FileNotFoundError, NotADirectoryError):
            pass  # the tree is changing: the rest waits for the next survey
        except (_CannotWatch, OSError):
            self._has_given_up = True
            self._stop()
        return [each for each in folders if self.unchanged.get(each.path) is not each]

    def _start(self, tops: list[str]) -> None:
        self._stop()
        self._tops, self._ground = tops, _ground_under(tops)
        if not all(map(_is_local, tops)):
            raise _CannotWatch
        self._most_watches = int(int(Path(LIMIT_FILE).read_text()) * _OUR_SHARE)
        self._inotify = inotify.Inotify()

    def _watch_folder(self, folder: Folder) -> None:
        stop_if_abandoned()
        self._add(folder.path, _OF_A_FOLDER, folder)
        files = [path for path in folder.witnesses if path != folder.path]
        # No watch sees what a link leads to, or a write to a secret that is mapped into memory.
        if folder.secrets or any(folder.path + name in files for name in folder.links):
            return
        try:
            for path in files:
                self._add(path, _OF_A_FILE, folder)
        except PermissionError:
            return
        if folder.is_current():  # only now, so that no change falls between this and the watches
            self.unchanged[folder.path] = folder

    def _add(self, path: str, kinds: int, folder: Folder) -> None:
        if not self._inotify or len(self._folders) >= self._most_watches:
            raise _CannotWatch
        if (watch := self._inotify.watch(path, kinds)) < 0:
            raise OSError(-watch, os.strerror(-watch), path)
        self._folders.setdefault(watch, set()).add(folder.path)

    def _stop(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify, self._folders, self.unchanged = None, {}, {}
            self._changes += 1


def _ground_under(tops: list[str]) -> object:
    """What can change with no report: the mounts, what the tops' paths lead to, and a fork."""
    try:
        inodes = [os.stat(top).st_ino for top in tops]
        return Path(MOUNTS_FILE).read_bytes(), inodes, os.getpid()
    except OSError:
        return object()  # equal to no other


def _is_local(top: str) -> bool:
    """Both the file system that it lies on, and those that are mounted in it."""
    kinds: dict[str, str] = {}
    for line in os.fsdecode(Path(MOUNTS_FILE).read_bytes()).split("\n")[:-1]:
        place = re.sub(r"\\(\d{3})", lambda octal: chr(int(octal[1], 8)), line.split(" ")[4])
        kinds[place] = line.partition(" - ")[2].split(" ")[0]
    around = max((place for place in kinds if within(top, place)), key=len, default="")
    inside = [place for place in kinds if within(place, top)]
    return all(kinds.get(place) in _LOCAL_FILE_SYSTEMS for place in (around, *inside))
