"""Passwords, real keys and ways of saving a file, for the tests of the rules of secrecy."""

import base64
import os
import random
import string
import subprocess
import textwrap

PASSWORD = "Tr0ub4dor&3x"
SAVED_AS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def runner_in(tmp_path):
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), "GIT_CONFIG_NOSYSTEM": "1"}
    env |= {"npm_config_update_notifier": "false", "npm_config_offline": "true"}

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def make_keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for command in (
        "openssl genrsa -out pkcs8 2048",
        "openssl rsa -in pkcs8 -traditional -aes128 -passout pass:abcd -out encrypted",
        "openssl genpkey -algorithm ed25519 -out ed25519",
        "openssl ecparam -name prime256v1 -genkey -noout -out ec",
        "openssl req -x509 -key pkcs8 -subj /CN=a -out certificate",
        "openssl pkey -in pkcs8 -pubout -out public",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    texts = {path.name: path.read_text() for path in folder.iterdir()}
    body = base64.b64encode(random.Random(1).randbytes(400)).decode()

    def block(label, lines):
        return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----\n"])

    texts["openssh"] = block("OPENSSH PRIVATE KEY", textwrap.wrap(body, 70))
    armour = ["Comment: mine", "", *textwrap.wrap(body, 64), "=x7Qa"]
    texts["pgp"] = block("PGP PRIVATE KEY BLOCK", armour)
    return texts


PRIVATE = ["pkcs8", "encrypted", "ed25519", "ec", "openssh", "pgp"]
