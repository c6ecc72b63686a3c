"""What `registries` stands for. A project's own settings have no say: a command can write those."""

from __future__ import annotations

import configparser
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from xml.etree import ElementTree

from agentcli.config.hosts import PUBLIC_REGISTRIES, HostPattern, parse_target
from agentcli.config.registry_settings import Format, files_in_use
from agentcli.errors import ToolError
from agentcli.storage import read_regular
from agentcli.text import plain_text

_LARGEST_FILE = 1_000_000
_VARIABLES = (
    r"(?i)(PIP|UV)_(EXTRA_)?INDEX_URL|(PIP|UV)_FIND_LINKS|UV_(DEFAULT_)?INDEX"
    r"|P?NPM_CONFIG_(.*:)?REGISTRY|YARN_REGISTRY|YARN_NPM_REGISTRY_SERVER|COREPACK_NPM_REGISTRY"
    r"|BUN_CONFIG_REGISTRY|CARGO_REGISTRIES_\w+_INDEX|GOPROXY|CONDA_CHANNELS|CONDA_CHANNEL_ALIAS"
)
_PIP_KEYS = ("index-url", "extra-index-url", "find-links")
_TOML_KEYS = (*_PIP_KEYS, "url", "index", "registry", "scopes")
_YAML_KEYS = (
    "npmRegistryServer",
    *("channels", "default_channels", "channel_alias", "custom_channels", "custom_multichannels"),
    *(":sources", "BUNDLE_MIRROR__ALL", "BUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/"),
)
Reader = Callable[[str], Iterator[str]]
"""Takes a file's text, and gives the values of its settings that name registries."""


def registries() -> list[HostPattern]:
    values = [value for name, value in os.environ.items() if re.fullmatch(_VARIABLES, name)]
    for path, format in files_in_use():
        # A file that is absent or broken names no registry to its own tool either.
        with suppress(OSError, ToolError, ValueError, configparser.Error, ElementTree.ParseError):
            values += _READERS[format](plain_text(read_regular(path, _LARGEST_FILE, follow=True)))
    public = [HostPattern(host, 443) for host in PUBLIC_REGISTRIES]
    return public + [host for value in values for host in _hosts_in(value)]


def _hosts_in(value: str) -> Iterator[HostPattern]:
    for scheme, authority in re.findall(r"(https?)://([^\s/?#,|\"']+)", value):
        default_port = 443 if scheme == "https" else 80
        with suppress(ValueError):  # such as a ${VARIABLE} in place of the host
            yield HostPattern(*parse_target(authority.rpartition("@")[2], default_port))


def _pip(text: str) -> Iterator[str]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    for section in parser.values():
        yield from (value for key, value in section.items() if key.replace("_", "-") in _PIP_KEYS)


def _lines(text: str) -> Iterator[str]:
    """`registry=URL`, `@scope:registry=URL`, Yarn's `registry "URL"` and `GOPROXY=URL,URL`."""
    for line in text.splitlines():
        if setting := re.match(r'"?(?:(?:@[^\s:]+:)?registry|GOPROXY)[\s="]+(\S+)', line.strip()):
            yield setting[1]


def _toml(text: str) -> Iterator[str]:
    return _values_under(_TOML_KEYS, tomllib.loads(text))


def _yaml(text: str) -> Iterator[str]:
    import yaml

    try:
        return _values_under(_YAML_KEYS, yaml.safe_load(text))
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _values_under(keys: tuple[str, ...], node: object, is_wanted: bool = False) -> Iterator[str]:
    if isinstance(node, str) and is_wanted:
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _values_under(keys, item, is_wanted)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key != "publish-url":
                yield from _values_under(keys, value, is_wanted or key in keys)


def _maven(text: str) -> Iterator[str]:
    settings = ElementTree.fromstring(text)
    for kind in ("mirror", "repository", "pluginRepository"):
        yield from (url.text or "" for url in settings.iterfind(f".//{{*}}{kind}/{{*}}url"))


_READERS: dict[Format, Reader] = {
    "pip": _pip,
    "toml": _toml,
    "lines": _lines,
    "yaml": _yaml,
    "maven": _maven,
}
