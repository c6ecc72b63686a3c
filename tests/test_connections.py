"""Reaching either API: proxies, certificates and base URLs."""

import select
import socket
import socketserver
import ssl
import struct
import subprocess
import threading

import pytest
from support.api import KEY


@pytest.fixture(params=["anthropic", "openai"])
def server(request, api):
    return api if request.param == "anthropic" else request.getfixturevalue("chat")


def test_no_proxy_may_hold_ipv6_and_networks(project, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        project.env["HTTP_PROXY"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        project.env["NO_PROXY"] = "[::1],::1,fd00::/8,*.corp,<local>,127.0.0.0/8"
        assert project.ask().stdout == "Done.\n"


class Socks(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(99)
        self.request.sendall(b"\x05\x00")
        (port,) = struct.unpack(">H", self.request.recv(99)[-2:])
        self.server.ports.append(port)
        with socket.create_connection(("127.0.0.1", port)) as target:
            self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            other = {target: self.request, self.request: target}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


def test_a_socks_proxy_is_used(project, server):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.ports = []
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        project.env["ALL_PROXY"] = f"socks5://127.0.0.1:{proxy.server_address[1]}"
        assert project.ask().stdout == "Done.\n" and proxy.ports
        proxy.shutdown()


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [
        ("SSL_CERT_FILE", "/missing.pem", 2),
        ("SSL_CERT_FILE", "/dev/null", 2),
        ("ALL_PROXY", "socks4://user:SECRET@127.0.0.1:1", 2),
        ("https_proxy", "http://user:SECRET@127.0.0.1:port", 2),
        ("{}_BASE_URL", "127.0.0.1/v1", 2),
        ("{}_BASE_URL", "http://127.0.0.1:port", 2),
        ("{}_API_KEY", "SECRET\nmore", 3),
        ("{}_API_KEY", "“SECRET”", 3),
    ],
)
def test_a_wrong_variable_is_named(project, server, name, value, code):
    name = name.format(project.env.get("AGENT_PROVIDER", "anthropic").upper())
    project.env[name] = value
    said = project.ask(code=code).stderr + project.run("doctor", code=1).stdout
    assert said.count(name) >= 2 and "SECRET" not in said and KEY not in said


def test_an_untrusted_certificate_is_named_at_once(project, api):
    pem = str(project.home / "server.pem")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    api._server.socket = context.wrap_socket(api._server.socket, server_side=True)
    project.env["ANTHROPIC_BASE_URL"] = api.url.replace("http", "https")
    said = project.ask(code=4).stderr
    assert "SSL_CERT_FILE" in said and "Retrying" not in said
    project.env["SSL_CERT_FILE"] = pem
    assert project.ask().stdout == "Done.\n"


@pytest.mark.parametrize("ending", ["/v1", "/v1/", "/v1/messages"])
def test_a_base_url_may_hold_part_of_the_path(project, api, ending):
    project.env["ANTHROPIC_BASE_URL"] += f"/api{ending}"
    project.ask()
    assert api.paths == ["/api/v1/messages"]


def test_a_chat_url_may_hold_the_whole_path(project, chat):
    project.env["OPENAI_BASE_URL"] += "/chat/completions"
    project.ask()
