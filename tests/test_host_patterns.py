"""What `--allow-host` takes, and which hosts and addresses that opens."""

import subprocess
import sys
from ipaddress import ip_address

import pytest
from support.hosts import FAR, own_resolver
from support.project import write

from agentcli.config.hosts import parse_host, parse_target
from agentcli.errors import UsageError
from agentcli.sandbox.network.addresses import is_on_an_interface, objection
from agentcli.sandbox.network.registries import registries


@pytest.fixture(autouse=True)
def lookups(monkeypatch, tmp_path):
    return own_resolver(monkeypatch, tmp_path)


@pytest.mark.parametrize(
    ("pattern", "asked", "expected"),
    [
        ("Example.TEST.", "example.test:1", True),
        ("example.test", "EXAMPLE.test.:443", True),
        ("example.test", "a.example.test:443", False),
        ("example.test:443", "example.test:80", False),
        ("*.example.test", "a.b.example.test:443", True),
        ("*.example.test", "example.test:443", False),
        ("*.example.test", "badexample.test:443", False),
        ("*.example.test", "a.example.test.other:443", False),
        ("*.Straße.test", "a.xn--strae-oqa.test:443", True),
        ("[2001:DB8:0::1]:443", "[2001:db8::1]:443", True),
        ("127.0.0.1:5432", "localhost:5432", True),
        ("localhost:5432", "[::ffff:127.0.0.1]:5432", True),
        ("10.0.*", "10.0.3.4:80", True),
        ("10.0.*", "10.0.example.test:80", False),
        ("*:443", "any.test:443", True),
    ],
)
def test_a_pattern_matches_every_spelling_of_its_hosts_and_no_other(pattern, asked, expected):
    assert parse_host(pattern).matches(parse_target(asked)) is expected
    assert parse_host(str(parse_host(pattern))) == parse_host(pattern)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("https://me:hunter2@example.test:8443/simple", "'example.test:8443'"),
        ("example.test/path", "HOST:PORT"),
        ("10.0.0.0/8", "range"),
        *((f"example.test:{port}", "1 to 65535") for port in ("", "0", "65536", "https", "*", "٤")),
        ("::1", "brackets"),
        ("[example.test]", "IPv6"),
        ("[fe80::1%eth0]", "interface"),
        ("a.test,b.test", "repeating"),
        (".example.test", "*.example.test"),
        ("a b", "' '"),
        ("", "empty"),
        ("x" * 64, "long"),
        *((number, "four numbers") for number in ("2130706433", "0x7f.1", "127.1", "010.0.0.1")),
        ("localhost", "localhost:5432"),
        ("registries:443", "no port"),
    ],
)
def test_a_wrong_pattern_is_told_the_right_form(text, advice):
    with pytest.raises(UsageError) as error:
        parse_host(text)
    assert advice in str(error.value) and "hunter2" not in str(error.value)


def test_addresses_are_judged_by_where_they_lead():
    def judge(text):
        return objection(text, is_own=lambda address: str(address) == "192.168.1.5")

    own = "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 :: ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 192.168.1.5"
    assert {judge(each) for each in [*own.split(), "::ffff:192.168.1.5"]} == {"this machine"}
    special = "169.254.169.254 ::ffff:169.254.169.254 fe80::1 fd00:ec2::254 100.100.100.200 ff02::1"
    assert all(map(judge, special.split()))
    assert not any(map(judge, ["10.1.2.3", "192.168.1.6", "fd12::1", "198.51.100.7"]))
    assert is_on_an_interface(ip_address(FAR))


def test_a_machine_that_may_bind_any_address_does_not_own_them_all():
    """In a network of its own. Nothing is sent."""
    code = """if True:
        from agentcli.sandbox.network.addresses import objection
        with open("/proc/sys/net/ipv4/ip_nonlocal_bind", "w") as setting:
            setting.write("1")
        import fcntl, socket, struct
        own = struct.pack("16sHH4s16x", b"lo:1", socket.AF_INET, 0, socket.inet_aton("192.0.2.1"))
        fcntl.ioctl(socket.socket(), 0x8916, own)  # SIOCSIFADDR
        print(objection("192.0.2.1"), objection("198.51.100.7"))
    """
    said = subprocess.check_output(["unshare", "-rn", sys.executable, "-c", code], text=True)
    assert said == "this machine None\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_registries_are_the_public_ones_and_the_users_own(tmp_path, monkeypatch, encoding):
    files = {
        ".config/pip/pip.conf": "[global]\nindex-url = https://me:p%40ss@pip.test/simple\n"
        "extra-index-url =\n  http://extra.test:8080/\n# index-url = https://no.test\n"
        "proxy = http://no.test\n",
        ".config/uv/uv.toml": '[[index]]\nurl = "https://uv.test"\npublish-url = "https://no.test"',
        ".npmrc": "registry=http://127.0.0.1:4873\n@a:registry = https://npm.test/\n"
        ";registry=https://no.test\nproxy=http://no.test\n@b:registry=https://*/\n",
        ".yarnrc": 'registry "https://yarn.test"',
        ".yarnrc.yml": "npmScopes:\n  a:\n    npmRegistryServer: https://berry.test\n",
        ".cargo/config.toml": '[source.own]\nregistry = "sparse+https://cargo.test/"',
        ".cargo/config": "[broken",
        ".m2/settings.xml": '<settings xmlns="urn:x"><mirrors><mirror><url>https://maven.test</url>'
        "</mirror></mirrors></settings>",
        ".bunfig.toml": '[install.scopes]\n"@a" = "https://me:pw@bun.test/"',
        ".condarc": "channels: [https://conda.test/main, defaults]\n"
        "custom_multichannels:\n  own: [https://multi.test/main]",
        ".config/conda/.condarc": "channels: [https://xdg.test/main]",
        ".mambarc": "channels: [https://mamba.test/main]",
        "project/.npmrc": "registry=https://no.test",
    }
    write(tmp_path, {k: v.replace("\n", "\r\n").encode(encoding) for k, v in files.items()})
    monkeypatch.setenv("GOPROXY", "https://go.test,direct")
    assert "npm.test:443" in map(str, registries())
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", ".npmrc")
    found = set(map(str, registries()))
    names = ("pip", "uv", "npm", "yarn", "berry", "bun", "cargo", "maven", "conda", "multi", "go")
    own = {f"{name}.test:443" for name in (*names, "xdg", "mamba")}
    assert own | {"extra.test:8080", "localhost:4873", "pypi.org:443"} <= found
    assert not any(each.startswith(("no.test", "*")) for each in found)
