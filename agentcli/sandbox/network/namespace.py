"""Linux: a private network with only a loopback, which all of one sandbox's commands join."""

from __future__ import annotations

import asyncio
import errno
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from agentcli.errors import ToolError, explain
from agentcli.text import first_line, plain_text
from agentcli.threads import in_background, in_thread

_SCRIPT = str(Path(__file__).with_name("inside.py"))
_FAMILIES = (socket.AF_INET, socket.AF_INET6)
_PATIENCE = 10


class NamespaceError(ToolError):
    pass


class Namespace:
    """A socket stays in the namespace where it was made, so ours can listen and connect there."""

    def __init__(self) -> None:
        self.prefix: list[str] = []
        self._holder = 0
        self._cleanup = ExitStack()
        self._has_ended = False
        self._sockets: dict[int, asyncio.Queue[socket.socket | None]] = {
            family: asyncio.Queue() for family in _FAMILIES
        }

    async def start(self, bwrap: str, nsenter: str) -> None:
        """Returns once commands can join. The script that makes sockets is then still starting."""
        try:
            async with asyncio.timeout(_PATIENCE):
                await self._start_holder(bwrap)
            # Our own descriptors, since the holder's number could one day be another process's.
            user, net = self._pin("user"), self._pin("net")
            for family in _FAMILIES:  # a spare of each, so that taking one need not wait
                self._channel.send(bytes([family]))
        except OSError as error:
            raise NamespaceError(f"{bwrap} does not start ({explain(error)})") from None
        loop = asyncio.get_running_loop()
        loop.add_reader(self._channel, self._receive)
        self._cleanup.callback(loop.remove_reader, self._channel)
        prefix = [nsenter, f"--user={user}", f"--net={net}", "--preserve-credentials", "--"]
        await in_thread(lambda: _try_to_join(prefix, bwrap))
        self.prefix = prefix

    async def _start_holder(self, bwrap: str) -> None:
        self._channel, its_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._cleanup.enter_context(self._channel).setblocking(False)
        # No `--dev`: for that bwrap nests two user namespaces, and the network's has us as root.
        argv = [
            *(bwrap, "--unshare-user", "--unshare-net", "--cap-drop", "ALL", "--bind", "/", "/"),
            *("--", "/bin/sh", "-c", 'echo $$; exec "$@"', "sh"),
            *(sys.executable, "-I", "-S", _SCRIPT),
        ]
        env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
        with its_end:
            process = subprocess.Popen(
                argv, stdin=its_end.fileno(), stdout=its_end.fileno(), stderr=subprocess.PIPE,
                cwd="/", env=env, start_new_session=True,
            )  # fmt: skip
        ended = in_background(process.communicate)
        if not (number := await asyncio.get_running_loop().sock_recv(self._channel, 32)):
            said = plain_text((await in_thread(ended.result))[1])
            raise NamespaceError(f"bwrap made no network ({first_line(said, 200)})")
        self._holder = int(number)

    def dead_ends(self) -> int:
        """The kernel's count of packets that had no route, or met no name server on loopback."""
        folder = Path(f"/proc/{self._holder}/net")
        counts: list[tuple[str, str]] = []
        with suppress(OSError):  # the holder has ended, or there is no IPv6
            rows = [row.split() for row in (folder / "snmp").read_text().splitlines()]
            for names, numbers in zip(rows[::2], rows[1::2], strict=True):
                counts += zip(names, numbers, strict=True)
            counts += re.findall(r"(\w+)\s+(\d+)", (folder / "snmp6").read_text())
        return sum(int(n) for name, n in counts if name.endswith(("OutNoRoutes", "NoPorts")))

    def _pin(self, kind: str) -> str:
        descriptor = os.open(f"/proc/{self._holder}/ns/{kind}", os.O_RDONLY)
        self._cleanup.callback(os.close, descriptor)
        return f"/proc/{os.getpid()}/fd/{descriptor}"

    def _receive(self) -> None:
        try:
            family, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        except ConnectionError:
            family, descriptors = b"", []
        if not family:
            asyncio.get_running_loop().remove_reader(self._channel)
            self._end()
        elif descriptors:
            os.set_inheritable(descriptors[0], False)
            self._sockets[family[0]].put_nowait(socket.socket(fileno=descriptors[0]))
        else:
            self._sockets[family[0]].put_nowait(None)

    async def new_socket(self, family: int) -> socket.socket:
        if not self._has_ended:
            with suppress(ConnectionError):  # `_receive` is about to notice
                await asyncio.get_running_loop().sock_sendall(self._channel, bytes([family]))
        if made := await self._sockets[family].get():
            return made
        if self._has_ended:
            self._sockets[family].put_nowait(None)  # for the next one who waits
            raise NamespaceError("The process that keeps the sandbox's network has ended.")
        raise OSError(errno.EAFNOSUPPORT, "No such socket can be made in the sandbox")

    def _end(self) -> None:
        self._has_ended = True
        for waiting in self._sockets.values():
            while not waiting.empty():
                if spare := waiting.get_nowait():
                    spare.close()
            waiting.put_nowait(None)

    def close(self) -> None:
        self._cleanup.close()
        self._end()


def _try_to_join(prefix: list[str], bwrap: str) -> None:
    """A security module may let bwrap make a namespace, and yet let no other program into it."""
    argv = [*prefix, bwrap, "--unshare-user", "--bind", "/", "/", "--", "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(argv, input=b"", capture_output=True, env={}, timeout=_PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NamespaceError(f"nsenter does not start ({error})") from None
    if done.returncode:
        said = first_line(plain_text(done.stderr), 200)
        raise NamespaceError(f"nsenter cannot join the sandbox's network ({said})")
