"""Picks the credentials out of a secret file, whatever its format, and leaves ordinary values."""

from __future__ import annotations

import re
from collections.abc import Iterator

from agentcli.workspace.secrets import dotenv, values
from agentcli.workspace.secrets.names import SOURCE_EXTENSIONS, fold, is_dotenv_name, word_set
from agentcli.workspace.secrets.tokens import tokens_in
from agentcli.workspace.secrets.urls import credentials_in_urls

_SHORTEST_CREDENTIAL = 6
_LONGEST_COMMON_WORD = 11
_NAME = r"(?<![\w.@-])(?P<name>[\w.-]{1,100}+)"
_QUOTED = r""""(?P<double>(?>(?:[^"\\]|\\.)*))"|'(?P<single>[^']*+)'"""
# Only the name is consumed, so that a setting inside another's value is found too.
_SETTING_FORMS = (
    rf"""{_NAME}\\?["']?\s*+(?:=>|[=:])\s*+\[?(?={_QUOTED}|\\?"?(?P<bare>[^\s"';&\\]{{1,500}}))""",
    rf"""(?<![^\s"])(?P<name>--[\w-]{{1,100}}+|password|_auth\w*|[A-Z]++_[A-Z_]++)"""
    rf"""(?:\s++|",\s*+)(?={_QUOTED}|(?P<bare>[^\s"'=:-]\S{{0,500}}))""",
    r"<(?P<name>[\w.-]{1,100})>(?P<bare>[^<]++)</",
    r'key="(?P<name>[\w.-]{1,100})"\s+value="(?P<bare>[^"]*+)"',
)
_WHOLE_LINE_SETTING = r"""[\s#;-]*+(?P<name>[\w.-]++)\s*+(?:=|:\s)\s*+(?P<value>[^\s"'{\[|>].*)"""
_OPENING_LINE = (
    r"""["']?(?P<name>[\w.-]++)["']?\s*+[:=]\s*+(?:[|>][+-]?|[\[{]|<<-?\w+)?"""
    r"""|(?:- )?"?(?P<option>--[\w-]++)"?,?"""
)
_VALUE_LINE = r"""(?:- |"?(?:value|default)"?\s*+[:=]\s*+)?["']?(?P<value>[^\s"']+?)["']?,?"""
_MODULE = r"[a-z_]+(\.[A-Za-z_]+){2,}"
_SCHEME = r"(?i)\b(?:bearer|basic|token) +([\w.~+/=-]{8,})"
_NOT_KEYS = word_set(
    "sha hash checksum digest commit revision rev ref version etag fingerprint integrity lineage id"
    " ids arn host hostname domain bucket name path dir file image"
)
_STOCK_WORDS = word_set(
    "a my the your our some here me it is in not no do use to be change changeme changeit replace"
    " insert put todo example sample dummy fake placeholder default local dev development test"
    " testing production insecure password pass secret key token api app admin administrator root"
    " user guest db database postgres postgresql mysql redis mongo minioadmin xxx"
)


def credentials_in(path: str, text: str) -> set[str]:
    """The values that are worth masking wherever they appear."""
    name = fold(path.rpartition("/")[2])
    is_source = name.rpartition(".")[2] in SOURCE_EXTENSIONS and not name.startswith(".")
    found: set[str] = set()
    if is_dotenv_name(name):
        for entry in dotenv.entries(text):
            for line in entry.value.split("\n"):
                found.update(_credentials_of(entry.name, line.strip()))
            found.update(_credentials_on(entry.rest))
    elif is_source:
        for key, value in _settings_on(text, quoted_only=True):
            if values.names_credential(key) and not _is_made_of_words(value):
                found.add(value)
    elif re.fullmatch(r"[^\s=:]+=*", text.strip()):  # the whole file is one password
        found.add(text.strip())
    else:
        found.update(_credentials_below_their_names(text))
        for line in set(text.split("\n")):
            found.update(_credentials_on(line))
            if name.startswith(".pgpass") and not line.startswith("#"):
                found.add(line.split(":", 4)[-1].replace("\\:", ":"))
    lines = (line for value in found for line in value.split("\n"))  # files are masked by line
    return {each for each in lines if _stands_out(each)}


def weak_credentials_in(path: str, text: str) -> Iterator[tuple[str, str]]:
    """A dotenv file's settings such as `PIN=4711`, each with its text before the value."""
    for entry in dotenv.entries(text) if is_dotenv_name(fold(path.rpartition("/")[2])) else ():
        name, value = entry.name, entry.value
        is_weak = value and "\n" not in value and not _stands_out(value) and not _is_stock(value)
        if is_weak and values.names_credential(name) and _is_credential(name, value):
            for before in (entry.start[entry.start.rindex(name) :] + entry.quote, f"{name}="):
                yield before + value, before


def has_credential(line: str) -> bool:
    """Whether a line of an otherwise ordinary file gives a password or a token, however weak."""
    if tokens_in(line) or credentials_in_urls(line):
        return True
    if any(not value.isalpha() for value in re.findall(_SCHEME, line)):
        return True
    return any(_is_credential(name, value) for name, value in _settings_on(line))


def _credentials_below_their_names(text: str) -> Iterator[str]:
    """As in YAML's blocks and lists, Terraform's outputs, and arguments that have a line each."""
    name = ""
    for line in text.split("\n"):
        line = line.strip().lstrip("{").rstrip("]}")
        if opening := re.fullmatch(_OPENING_LINE, line):
            name = opening["name"] or opening["option"]
        elif values.names_credential(name) and (below := re.fullmatch(_VALUE_LINE, line)):
            if _is_credential(name, below["value"]):
                yield below["value"]
            name = "" if name.startswith("--") else name
        else:
            name = ""


def _credentials_on(line: str) -> Iterator[str]:
    settings = set(_settings_on(line))
    if whole := re.fullmatch(_WHOLE_LINE_SETTING, line):
        settings.add((whole["name"], whole["value"].partition(" #")[0].strip()))
    for name, value in settings:
        yield from _credentials_of(name, value)
    yield from credentials_in_urls(line)
    yield from _opaque_after_scheme(line)
    yield from _passwords_in_a_comment(line)
    if not settings:  # a line of a key, a row of a table, or a command, whose hashes are no secret
        yield from (
            each for each in values.opaque_parts(line) if len(each) != 40 or not each.islower()
        )


def _passwords_in_a_comment(line: str) -> Iterator[str]:
    """As in `# old: Cm9xW2pQ7zLk4`. With no name, only a jumble of letters and digits counts."""
    comment = re.search(r"(?:^|\s)(?:[#;]|//)(.*)", line)
    for word in re.findall(r"""[^\s"'`=:,()<>]{8,}""", comment[1]) if comment else ():
        word = word.rstrip(".;")
        is_a_commit = re.fullmatch(r"[0-9a-f]{7,12}|[0-9a-f]{40}", word)
        is_a_jumble = any(map(_is_a_jumble, re.split(r"[_./-]", word)))
        if is_a_jumble and not is_a_commit and not word.startswith("/"):
            yield word


def _is_a_jumble(part: str) -> bool:
    """A measure, such as `8x7B` or `1h30m15s`, is none."""
    is_a_measure = re.fullmatch(r"(?:[0-9]++[xdhmsBKMG])+[0-9]*", part)
    return len(re.findall(r"[0-9][A-Za-z]", part)) >= 2 and not is_a_measure


def _settings_on(line: str, *, quoted_only: bool = False) -> Iterator[tuple[str, str]]:
    for form in _SETTING_FORMS:
        for found in re.finditer(form, line):
            groups = found.groupdict()
            quoted = groups.get("double") or groups.get("single")
            if quoted:
                yield found["name"], quoted
            elif groups["bare"] and not quoted_only and not groups["bare"].startswith("="):
                yield found["name"], groups["bare"].rstrip(",")


def _credentials_of(name: str, value: str) -> Iterator[str]:
    if values.is_public(name, value):
        return
    if _is_credential(name, value):
        yield value
        yield re.sub(r"""\\(["'\\/$])""", r"\1", value)  # as a program has it, once read
    yield from credentials_in_urls(value)
    yield from _opaque_after_scheme(value)
    if re.search(r'[;" ]', value):  # a connection string, or JSON
        yield from (inner for key, inner in _settings_on(value) if _is_credential(key, inner))
    if "://" in value:
        segments = re.split(r"[/?&=#]", value.partition("://")[2])[1:]
        yield from filter(values.is_opaque, segments)
    elif _NOT_KEYS.isdisjoint(values.words_of(name)[-1:]) and not _is_path_or_host(value):
        parts = values.opaque_parts(value)
        yield from parts
        if parts and " " not in value:
            yield value


def _opaque_after_scheme(text: str) -> list[str]:
    return [value for value in re.findall(_SCHEME, text) if not _is_made_of_words(value)]


def _is_credential(name: str, value: str) -> bool:
    if not values.suggests_secret(name) or values.is_measure(name, value):
        return False
    if (
        values.is_flag(value)
        or values.is_reference(value)
        or value in ("{", "[", "|", ">", "{}", "[]", "]")
    ):
        return False
    if value.startswith(("$(", "${", "`", "{{")) or re.fullmatch(r"\$[A-Z_]+", value):
        return False
    if value.startswith(("/", "./", "../", "~/", "$HOME/")) and not values.opaque_parts(value):
        return False
    if values.names_credential(name):
        is_about_one = not values.names_credential(" ".join(values.words_of(name)[-1:]))
        return not (is_about_one and re.fullmatch(_MODULE, value))
    return not (_is_made_of_words(value) or _is_path_or_host(value) or value.isdigit())


def _is_made_of_words(value: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_./: -]+", value)) and not values.is_opaque(value)


def _is_path_or_host(value: str) -> bool:
    if value.startswith(("./", "../", "~/", "arn:", "sha256", "sha384", "sha512")):
        return True
    return bool(re.fullmatch(r"[a-z0-9_./-]+\.[a-z]{2,7}(:\d+)?|/[a-z]+/[\w./-]+", value))


def _is_stock(value: str) -> bool:
    words = re.split(r"[ _.-]", value.lower())
    return value == values.PLACEHOLDER or _STOCK_WORDS.issuperset(words)


def _stands_out(value: str) -> bool:
    """Whether masking it everywhere leaves ordinary text readable."""
    if len(value) < _SHORTEST_CREDENTIAL or len(set(value)) < 3 or value in "01234567890":
        return False
    if _is_stock(value):
        return False
    is_one_word = re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+", value)
    is_pronounceable = not re.search(r"(?i)[^aeiouy]{5}|q[^u]", value)
    return not (is_one_word and is_pronounceable and len(value) <= _LONGEST_COMMON_WORD)
