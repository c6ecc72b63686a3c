"""What the name and the value of one setting say about it."""

from __future__ import annotations

import re

from agentcli.workspace.secrets.names import word_set
from agentcli.workspace.secrets.tokens import tokens_in

PLACEHOLDER = "withheld-by-agent-sandbox"
"""Needs no quoting in any format, nor in a URL."""

_PUBLIC_PREFIXES = (
    *("VITE_", "NEXT_PUBLIC_", "NUXT_PUBLIC_", "EXPO_PUBLIC_", "PUBLIC_", "REACT_APP_"),
    *("VUE_APP_", "GATSBY_", "STORYBOOK_"),
)
_PUBLISHED_TOKENS = ("AIza", "eyJ")  # Firebase and Supabase have these put into pages
_CREDENTIAL_ENDS = (
    *("password", "passwords", "passwd", "passphrase", "passcode", "secret", "secrets", "token"),
    *("tokens", "credential", "credentials", "apikey", "accesskey", "secretkey", "privatekey"),
    *("authkey", "accountkey", "masterkey", "signingkey", "encryptionkey", "licensekey", "appkey"),
    *("authident", "sshpass", "dbpass", "smtppass"),
)
_CREDENTIAL_WORDS = word_set("pass pwd pw psk pin pat creds salt pepper mnemonic authorization")
_DOUBTFUL_WORDS = word_set(
    "key keys auth private cookie session signature sig seed otp totp code cvv license bearer jwt"
    " hmac"
)
_MEASURES = word_set(
    "length ttl timeout expiry expires expiration lifetime seconds minutes hours days limit"
)
_MEASURES_IF_NUMBERS = _MEASURES | word_set(
    "age maxage life lifespan expire expired exp duration validity interval rounds attempts retries"
)
_AMOUNT = (
    r"[0-9]{1,11}( ?(ms|[smhdwy]|(sec|second|min|minute|hr|hour|day|week|month|year)s?))?"
    r"|([0-9]{1,3}[dhms]){2,4}"
)
_UNITS = word_set("in after ms millis s sec secs second min mins minute hour day time period")
_KINDS_OF_TOKEN = word_set("api bot access auth refresh secret")
# A name that ends in one of these tells something about a secret, and is not the secret.
_DESCRIBING_WORDS = _MEASURES | word_set(
    "url uri endpoint host hostname domain port file path dir name names id arn type header method"
    " backend provider driver class module model hasher algorithm enabled disabled required secure"
    " user username email region prefix version env var command cmd"
    " mode strategy issuer audience scope scopes field route"
)
_FLAGS = word_set(
    "true false yes no on off none null auto always never enabled disabled development dev test"
    " testing staging production prod local trace debug verbose info warn warning error silent"
    " utc utf-8 utf8"
)
_LOOPBACK = (
    r"(?i)([a-z][a-z0-9+]*://)?(localhost|127(\.\d{1,3}){3}|0\.0\.0\.0|\[::1?\]|::1)"
    r"(:\d{1,5})?(?P<path>/[a-z0-9_./-]*)?"
)
_REFERENCE = r"(Bearer |Basic )?(\$\{(env:|input:)?[A-Za-z_][\w-]*(:?-)?\}|\$[A-Z]+(_[A-Z0-9]+)+)"


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def names_credential(name: str) -> bool:
    """Such as `DB_PASSWORD` and `apiKey`, but not `PASSWORD_FILE` or `CACHE_KEY`."""
    words = words_of(name)
    if not words or words[-1] in _DESCRIBING_WORDS or _count_a_models_tokens(words):
        return False
    return words[-1] == "auth" or _speak_of_a_credential(words)


def _count_a_models_tokens(words: list[str]) -> bool:
    """Such as `MAX_OUTPUT_TOKENS`, but not `MAX_BOT_TOKENS`."""
    return "max" in words and words[-1] == "tokens" and words[-2] not in _KINDS_OF_TOKEN


def is_measure(name: str, value: str) -> bool:
    """A credential's length, lifetime or limit, such as `TOKEN_EXPIRES_IN=15m`."""
    if not re.fullmatch(_AMOUNT, value):
        return False
    words = words_of(name)
    if words[-2:-1] == ["per"]:
        words = words[:-2]
    while words and words[-1] in _UNITS:
        words.pop()
    if not _speak_of_a_credential(words) and _DOUBTFUL_WORDS.isdisjoint(words):
        return False
    return words[-1] in _MEASURES_IF_NUMBERS or _count_a_models_tokens(words)


def _speak_of_a_credential(words: list[str]) -> bool:
    pairs = map(str.__add__, words, words[1:])
    if any(each.endswith(_CREDENTIAL_ENDS) for each in (*words, *pairs)):
        return True
    return not _CREDENTIAL_WORDS.isdisjoint(words)


def suggests_secret(name: str) -> bool:
    """Wider than `names_credential`: `CACHE_KEY` may be one."""
    words = words_of(name)
    if not words or words[-1] in _DESCRIBING_WORDS or _count_a_models_tokens(words):
        return False
    is_doubtful = words[-1].endswith("key") or not _DOUBTFUL_WORDS.isdisjoint(words)
    return is_doubtful or names_credential(name)


def is_reference(value: str) -> bool:
    """Whether it only names a variable."""
    return bool(re.fullmatch(_REFERENCE, value))


def is_flag(value: str) -> bool:
    return value.lower() in _FLAGS or value in ("0", "1")


def is_harmless(name: str, value: str) -> bool:
    """Plainly so. When in doubt, it is not."""
    if not value or is_reference(value) or is_public(name, value) or is_measure(name, value):
        return True
    if suggests_secret(name):
        return False
    if is_flag(value):
        return True
    could_be_a_pin_or_key = value.isdigit() or re.search(r"[0-9][A-Za-z]", value)
    if could_be_a_pin_or_key and _speak_of_a_credential(words_of(name)):
        return False
    return bool(re.fullmatch(r"[0-9]{1,5}", value)) or all(map(_is_loopback, value.split(",")))


def is_public(name: str, value: str) -> bool:
    """Whether a bundler puts it into every page, and it does not look like a mistake."""
    if not name.startswith(_PUBLIC_PREFIXES):
        return False
    if re.search(r"SECRET|PASSW|PRIVATE", name.upper()):
        return False
    has_login_or_more_settings = re.search(r"://[^/@:]*+:[^/@]*+@|[\s;]\w+=|\n|-----", value)
    if has_login_or_more_settings:
        return False
    return all(token.startswith(_PUBLISHED_TOKENS) for token in tokens_in(value))


def _is_loopback(value: str) -> bool:
    address = re.fullmatch(_LOOPBACK, value)
    return bool(address and not opaque_parts(address["path"] or ""))


def is_random(word: str) -> bool:
    """Whether it has both cases as chance gives them, and not as in CamelCase."""
    if word in (word.lower(), word.upper()) or "abcdefgh" in word.lower():
        return False
    in_syllables = sum(map(len, re.findall(r"[a-z]{3,}", word)))
    return in_syllables < 0.55 * len(word) and not re.fullmatch(r"(0x)?[0-9a-fA-F]+", word)


def is_opaque(word: str) -> bool:
    """Whether a machine made it up: a key or a hash, and no word, path or name."""
    if len(word) < 16:
        return False
    if re.fullmatch(r"[0-9a-fA-F-]+", word):
        return bool(re.search(r"[a-fA-F]", word) and re.search(r"[0-9]", word))
    parts = re.split(r"[_/+=-]", word)
    if any(len(re.findall(r"[0-9][A-Za-z]", part)) >= 3 for part in parts):
        return True
    return is_random(word) and len(re.findall(r"[a-z][A-Z0-9]", word)) >= len(word) / 8


def opaque_parts(text: str) -> list[str]:
    return [word for word in re.findall(r"[A-Za-z0-9+/_-]{16,}=*", text) if is_opaque(word)]


def is_name_of_setting(name: str) -> bool:
    """The last line of a key reads as `name=` too."""
    if len(name) > 200 or tokens_in(name):
        return False
    return not is_opaque(name) and not ("_" not in name and is_random(name) and len(name) > 9)
