"""Servers on loopback that play other hosts, and real commands that reach for them."""

import asyncio
import functools
import hashlib
import os
import select
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentcli.sandbox.network import Network, certificates, connections

BWRAP = shutil.which("bwrap")
CONFINED = "--unshare-all --share-net --die-with-parent --cap-drop ALL --ro-bind / / --dev /dev"
PROC = "--proc /proc --ro-bind /proc/sys /proc/sys"  # which root could otherwise write to
FAR = "127.0.0.2"  # plays another machine, which takes allowing this address as well
LARGE = bytes(range(256)) * 40_000


def in_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        async def watched():
            unhandled = []
            asyncio.get_running_loop().set_exception_handler(lambda _, e: unhandled.append(e))
            await asyncio.wait_for(test(**fixtures), 60)
            assert unhandled == []

        asyncio.run(watched())

    return run


def own_resolver(monkeypatch, tmp_path):
    """The names that were looked up. None reaches a real resolver, and no real setting counts."""
    for name in os.environ.keys() - {"PATH", "LD_LIBRARY_PATH", "PYTHONPATH"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    known = {"a.test": FAR, "b.test": FAR, "home.test": "127.0.0.1", "zero.test": "0.0.0.0"}
    known |= {"mapped.test": "::ffff:127.0.0.1", FAR: FAR, "0.0.0.0": "0.0.0.0"}
    asked = []

    def getaddrinfo(host, port, *_, **__):
        asked.append(host)
        if host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [
            (connections.family_of(known[host]), socket.SOCK_STREAM, 0, "", (known[host], port))
        ]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return asked


class Handler(BaseHTTPRequestHandler):
    """A web server that can also play the user's proxy, whose tunnels all lead to `behind`."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.command, self.path, self.headers))
        body = LARGE if self.path.endswith("/large") else b"served"
        if self.command == "POST":
            body = hashlib.sha256(self.read_body()).hexdigest().encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = False  # as a server that ignores `Connection: close`

    do_POST = do_TRACE = do_GET

    def read_body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def do_CONNECT(self):
        self.server.seen.append((self.command, self.path, self.headers))
        self.send_response(self.server.status)
        self.end_headers()
        self.close_connection = True
        if self.server.status == 200:
            with socket.socket() as far, suppress(OSError):
                far.connect(self.server.behind)
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    def log_message(self, *_):
        pass


@contextmanager
def web_servers():
    servers = []

    def start(address=FAR, tls=None):
        server = ThreadingHTTPServer((address, 0), Handler)
        server.seen, server.status, server.port = [], 200, server.server_address[1]
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls, tls.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def new_certificate(folder):
    path = folder / "own.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own"
    names = ["-addext", "subjectAltName=DNS:a.test,DNS:b.test"]
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    return path


@asynccontextmanager
async def network_of(*allowed, bwrap=BWRAP):
    hosts = list(allowed)
    with closing(Network(lambda: hosts, bwrap=bwrap)) as network:
        network.hosts = hosts  # for a test to change
        await network.start()
        assert network.problem is None
        yield network


async def spawn(network, visit, command):
    return await asyncio.create_subprocess_exec(
        *network.prefix, BWRAP, *CONFINED.split(), *PROC.split(), "bash", "-c", command,
        env={"PATH": os.environ["PATH"], **certificates()[0], **visit.environment},
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )  # fmt: skip


async def run(network, command, ask=None):
    async with network.watch(ask) as visit:
        output, _ = await (await spawn(network, visit, command)).communicate(b"")
    return output.decode(), visit.refused


async def send(visit, data):
    """To a proxy that has no namespace."""
    reader, writer = await asyncio.open_connection("127.0.0.1", visit.port)
    with closing(writer):
        writer.write(data.encode("latin-1"))
        return await reader.read()


@asynccontextmanager
async def job(network, address, port):
    """Answers with all that it was sent, once the client has finished sending."""
    family = connections.family_of(address)
    code = f"""if True:
        import socket
        server = socket.create_server(("{address}", {port}), family={family})
        print(flush=True)
        while True:
            with server.accept()[0] as client, client.makefile("rb") as sent:
                client.sendall(b"job:" + sent.read())
    """
    async with network.watch() as visit:
        process = await spawn(network, visit, f"exec {sys.executable} -c '{code}'")
        try:
            assert await process.stdout.readline() == b"\n"
            yield
        finally:
            process.kill()
            await process.communicate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]
