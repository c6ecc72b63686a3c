"""The variables that lead a command's tools to the proxy, and to the user's certificates."""

from __future__ import annotations

import os
from base64 import b64encode

_DIRECT = "localhost,.localhost,127.0.0.1,::1,0.0.0.0"
_PROXY_VARIABLES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"),
    # These outrank a proxy in the tool's settings file, which is out of the sandbox's reach.
    *("npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY"),
    "YARN_HTTP_PROXY",
)
# Yarn 1 tries a refused tunnel again for 12 s, whatever the status, but not a refused handshake.
# So it asks for that kind of refusal, by this login, which opens nothing.
_LOGIN = "refuse:in-tls"
REFUSE_IN_TLS = b"Basic " + b64encode(_LOGIN.encode())
# These tools take a refusal for a passing fault, and would wait and try again.
_FEW_RETRIES = {
    "PIP_RETRIES": "1",  # its first comes at once
    "UV_HTTP_RETRIES": "0",
    "CARGO_NET_RETRY": "0",
}
_CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE"),
    *("REQUESTS_CA_BUNDLE", "PIP_CERT", "HTTPLIB2_CA_CERTS", "CONDA_SSL_VERIFY"),
    *("NODE_EXTRA_CA_CERTS", "npm_config_cafile", "NPM_CONFIG_CAFILE", "DENO_CERT"),
    *("YARN_HTTPS_CA_FILE_PATH", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "CARGO_HTTP_CAINFO"),
    *("BUNDLE_SSL_CA_CERT", "HEX_CACERTS_PATH", "AWS_CA_BUNDLE"),
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
)
_CERTIFICATE_SWITCHES = ("UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "NODE_USE_SYSTEM_CA")


def proxy_variables(port: int) -> dict[str, str]:
    # Not JAVA_TOOL_OPTIONS: with that, every Java program prints a line of its own.
    java = (
        f"-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} "
        f"-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port}"
    )
    return {
        **dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{port}"),
        **dict.fromkeys(("NO_PROXY", "no_proxy", "npm_config_noproxy"), _DIRECT),
        "YARN_HTTPS_PROXY": f"http://{_LOGIN}@127.0.0.1:{port}",
        "MAVEN_OPTS": f"{java} -Daether.connector.http.useSystemProperties=true",
        "GRADLE_OPTS": java,
        **_FEW_RETRIES,
    }


def without_proxy(variables: dict[str, str], host: str) -> dict[str, str]:
    """For npm and pnpm alone."""
    return variables | {"npm_config_noproxy": f"{_DIRECT},{host}"}


def certificates() -> tuple[dict[str, str], list[str]]:
    """The user's variables that name certificate authorities, and the paths that they need."""
    variables = {name: os.environ[name] for name in _CERTIFICATE_SWITCHES if name in os.environ}
    paths: set[str] = set()
    for name in _CERTIFICATE_VARIABLES:
        named = os.environ.get(name, "").split(os.pathsep)
        if present := [os.path.abspath(each) for each in named if os.path.exists(each)]:
            variables[name] = os.pathsep.join(present)
            paths.update(present)
    return variables, sorted(paths)
