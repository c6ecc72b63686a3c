"""What is masked in a text and what is left alone, tried on real keys and real diffs."""

import base64
import json
import string
import sysconfig
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.secret_samples import PASSWORD, PRIVATE, SAVED_AS, made_up, make_keys, runner_in

from agentcli.workspace.secrets.masking import LONGEST_MASKED, MASK, Mask
from agentcli.workspace.secrets.stand_ins import stand_in

keys = pytest.fixture(make_keys, scope="module", name="keys")
run = pytest.fixture(runner_in, name="run")


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(
    ("name", "form", "value"),
    [
        (".env", "DB_PASSWORD={}\n", PASSWORD),
        (".env", "export PGPASSWORD='{}' # mine\n", "hunter22"),
        (".env", 'SECRET="{}"\n', "correct horse battery"),
        (".env", "SMTP_PASS={}\n", "gr\xfc\xdfe-2024"),
        (".env", "PASSWORD={}\n", "xkqzvbnm"),
        (".env", "STRIPE_KEY={}\n", "abc123def"),
        (".env", "# API_TOKEN={}\n", "abc123def"),
        (".env", "DATABASE_URL=postgres://me:{}@db/app\n", "s3cr3tpw"),
        (".env", "DB=Server=db;User=me;Password={};Pooling=true\n", "s3cr3tpw"),
        (".env", "HOOK=https://example.com/hooks/{}\n", made_up(24)),
        (".env", "ANYTHING={}\n", made_up(24)),
        (".env", "ANYTHING={}\n", made_up(32, "0123456789abcdef")),
        (".env", "ANYTHING={}\n", made_up(1000)),
        (".npmrc", "//example.com/:_authToken={}\n", "abc123def"),
        (".git/config", "[remote]\n\turl = https://me:{}@example.com/a\n", "abc123def"),
        (".git/config", "[http]\n\textraheader = AUTHORIZATION: basic {}\n", "bWU6cHc3Nw=="),
        (".netrc", "machine a login me password {}\n", PASSWORD),
        (".pgpass", "db:5432:app:me:{}\n", PASSWORD),
        (".vault-token", "{}\n", PASSWORD),
        ("secrets.yaml", "db:\n  password: {} # mine\n", PASSWORD),
        ("secrets.yaml", "db:\n  password: >-\n    {}\n", PASSWORD),
        ("secrets.yaml", "passwords:\n  - {}\n", PASSWORD),
        ("secrets.toml", '[db]\napiKey = "{}"\n', PASSWORD),
        ("a.tfstate", '{{"a":[{{"id":"b","master_password":"{}","c":1}}]}}', PASSWORD),
        ("a.tfstate", '{{"db_password": {{\n"value": "{}",\n"type": "string"}}}}', PASSWORD),
        (".mcp.json", '{{"args": ["--api-key", "{}"]}}', "abc123def"),
        (".mcp.json", '{{"args": [\n"--api-key",\n"{}"]}}', "abc123def"),
        (".mcp.json", '{{"Authorization": "Bearer {}"}}', "abc123def"),
        ("hidden.py", 'PASSWORD = "{}"\n', PASSWORD),
    ],
)
def test_a_credential_is_masked_wherever_it_appears(name, form, value, saved):
    mask = Mask([(f"/a/{name}", saved(form.format(value)))])
    assert mask.apply(f"debug.log:3:used {value}.\n4|{value}") == (
        f"debug.log:3:used {MASK}.\n4|{MASK}"
    )


def test_a_credential_is_masked_in_its_other_spellings():
    mask = Mask([("/a/.env", b"A=db://me:p%40ss77x@db\nPASSWORD='a\"b/c&77'")])
    assert mask.apply(r"p@ss77x a\"b/c&77 a%22b%2Fc%2677") == f"{MASK} {MASK} {MASK}"


def test_a_cut_leaves_little_of_a_long_value():
    value = made_up(2000)
    assert len(Mask([("/a/.env", f"A={value}".encode())]).apply(value[:1500])) < LONGEST_MASKED + 9


@pytest.mark.parametrize(
    "setting",
    [
        *("SETTINGS=config.settings.local", "DJANGO_SETTINGS_MODULE=myProject.settings.dev"),
        *("PASSWORD=postgres", "PASSWORD=password", "SECRET_KEY=your-secret-key-here"),
        *("PASSWORD=sunshine", "PASSWORD=12345678", "CACHE_KEY=user_sessions", "TOKEN_TTL=3600000"),
        *("PASSWORD_FILE=/run/secrets/db", "GOOGLE_APPLICATION_CREDENTIALS=./keys/account.json"),
        *("DB_HOST=db1a2b3c4d5e6f7g8.rds.amazonaws.com", "URL=https://api.example.com/v1/users"),
        *("AUTH_BACKEND=app.auth.TokenBackend", "MODEL=claude-sonnet-4-5-20250929"),
        *("PASSWORD_VALIDATOR=app.auth.validators.Strong", "CLASS=AbstractSingletonProxyFactory"),
        *("AUTH_MODE=oauth2", "AUTH_STRATEGY=auth0-spa", "JWT_ISSUER=shop-v2"),
        *("JWT_AUDIENCE=api-v1", "OAUTH_TOKEN_SCOPE=read:user", "CSRF_TOKEN_FIELD=csrf_token"),
        "PASSWORD_RESET_ROUTE=reset-password",
        f"GIT_SHA={made_up(40, '0123456789abcdef')}",
        f"VITE_ANALYTICS_KEY={made_up(24)}",
    ],
)
def test_an_ordinary_value_is_left_alone(setting):
    source = f"x = '{setting.partition('=')[2]}'"
    assert Mask([("/a/.env", setting.encode())]).apply(source) == source


@pytest.mark.parametrize(
    "token",
    [
        *(start + made_up(36) for start in ("ghp_", "ghs_", "npm_", "hf_", "sk_live_", "glpat-")),
        *(start + made_up(90) for start in ("sk-ant-api03-", "sk-proj-", "github_pat_", "pypi-Ag")),
        "sk-" + made_up(48),
        "AKIA" + made_up(16, string.ascii_uppercase + "234567"),
        "AIza" + made_up(35),
        "xoxb-1234567890-1234567890-" + made_up(24),
        f"eyJ{made_up(20)}.eyJ{made_up(40)}.{made_up(43)}",
    ],
)
def test_a_well_known_token_is_masked_in_any_text(token):
    for form in ("{}", "é \udcff '{}'", "-{}", r"a\n{}\n", "https://me:{}@a", "\x1b[31m{}\x1b[m"):
        assert Mask().apply(form.format(token)) == form.format(MASK)
    assert Mask().apply(f"blob{token[:50]}") == f"blob{token[:50]}"


def each_line(form):
    return lambda key: "".join(form.format(line) + "\n" for line in key.splitlines())


IN_A_FILE = {
    "plain": str,
    "crlf": each_line("{}\r"),
    "yaml": lambda key: "key: |\n" + textwrap.indent(key, "    "),
    "comment": each_line("# {}"),
    "python": each_line('    b"{}\\n"'),
    "joined": each_line('  "{}\\n" +'),
    "builder": each_line('sb.append("{}");'),
    "list": lambda key: json.dumps(key.splitlines(), indent=1),
    "triple": lambda key: f'KEY = """{key.strip()}"""\n',
    "json": lambda key: json.dumps({"key": key}),
    "json-crlf": lambda key: json.dumps(key.replace("\n", "\r\n")).replace("/", "\\/"),
    "json-twice": lambda key: json.dumps(json.dumps(key)),
    "one-line-list": lambda key: json.dumps(key.splitlines()),
}
SHOWN_BY = {
    "cat": "{1}",
    "read": "{0}|{1}",
    "hit": "my keys/a-1.txt:{0}:{1}",
    "context": "a.txt-{0}-{1}",
    "grep": "a/b.txt:{1}",
    "numbered": "{0:6}\t{1}",
    "added": "+{1}",
    "removed": "-{1}",
    "coloured": "\x1b[32m+\x1b[m\x1b[32m{1}\x1b[m",
}


def body_of(key):
    return [line for line in key.splitlines() if line and " " not in line]


def shown(text, form):
    return [form.format(*each) for each in enumerate(text.removesuffix("\n").split("\n"), 8)]


@pytest.mark.parametrize("form", SHOWN_BY.values(), ids=SHOWN_BY)
@pytest.mark.parametrize("embed", IN_A_FILE.values(), ids=IN_A_FILE)
def test_a_private_key_is_masked_in_any_form(keys, embed, form):
    for name in PRIVATE:
        lines = [*shown(embed(keys[name]), form), "done"]
        masked = Mask().apply("\n".join(lines))
        assert masked.count("\n") == len(lines) - 1 and masked.endswith("\ndone")
        assert masked.count("PRIVATE KEY") == 2
        left = masked.replace("\\/", "/")
        assert not [line for line in body_of(keys[name]) if line[1:13] in left and len(line) > 4]


@pytest.mark.parametrize("form", SHOWN_BY.values(), ids=SHOWN_BY)
@pytest.mark.parametrize("embed", ["plain", "crlf", "yaml", "python", "joined", "builder", "list"])
def test_lines_of_a_key_are_masked_without_their_header(keys, embed, form):
    for name in PRIVATE[:-1]:
        body = body_of(keys[name])
        lines = shown(IN_A_FILE[embed](keys[name]), form)
        first = next(number for number, line in enumerate(lines) if body[0] in line)
        inside = lines[first : first + len(body)]
        tail = lines[first + len(body) - 1 :]
        for part in (inside, inside[:1], inside[-2:], tail):
            masked = Mask().apply("\n".join(part))
            assert not [line for line in body if line[1:13] in masked and len(line) > 8]


def test_a_key_without_markers_or_in_base64_is_masked(keys):
    for name in ("pkcs8", "ec", "ed25519"):
        for value in ("".join(body_of(keys[name])), base64.b64encode(keys[name].encode()).decode()):
            assert Mask().apply(f'key = "{value}"') == f'key = "{MASK}"'


@pytest.mark.parametrize("form", SHOWN_BY.values(), ids=SHOWN_BY)
@pytest.mark.parametrize("embed", IN_A_FILE.values(), ids=IN_A_FILE)
def test_certificates_and_public_keys_are_left_alone(keys, embed, form):
    text = "\n".join(shown(embed(keys["certificate"] + keys["public"]), form))
    assert Mask().apply(text) == text


def test_a_hit_in_a_certificate_does_not_cover_for_a_hit_in_a_key(keys):
    line = body_of(keys["pkcs8"])[3]
    assert line not in Mask().apply(f"a.crt:1:-----BEGIN CERTIFICATE-----\nb.yaml:9:  {line}")


def test_ordinary_source_is_left_alone():
    library = Path(sysconfig.get_path("stdlib"))
    texts = [(library / name).read_text() for name in ("ssl.py", "base64.py", "difflib.py")]
    texts += [
        f'"integrity": "sha512-{made_up(86)}==",\n  integrity sha384-{made_up(64)}',
        made_up(64, "0123456789abcdef"),
        "AKIAIOSFODNN7EXAMPLE",
        f'"{string.ascii_letters}{string.digits}+/"',
        "src/main/java/com/example/Application/Service/Factory/SomeModule",
        'A = "-----BEGIN PRIVATE KEY-----"\nreturn\nB = "-----END PRIVATE KEY-----"',
        '"-----BEGIN PRIVATE KEY-----\\n" + encodedPrivateKeyBody + "\\n-----END PRIVATE KEY-----"',
    ]
    assert [Mask().apply(text) for text in texts] == texts


@pytest.mark.parametrize(
    "options", ["", "--oneline", "--graph", "--color", "--no-prefix", "-U0", "--word-diff", "-R"]
)
def test_a_removed_secret_file_is_masked_in_the_log(tmp_path, run, options):
    def commit(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        run("git", "add", "-A")
        run("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "subject")

    run("git", "init", "-q")
    start = "A=canary\n\n\n\n\n# canary\nPORT=3000\nB='canary\n-- canary\n++ b/canary'\n"
    others = {"é x/prod.env": "A=canary", ".aws/a": "canary\n", "secrets.json": '{"a": "canary"}'}
    commit({".env": start + "C=canary1\n", "z.py": "A=ordinary\n"} | others)
    commit({".env": start + "C=canary2\nD=canary\n"})
    run("git", "rm", "-q", ".env", *others)
    commit({"z.py": "A=ordinary\nB=ordinary\n"})
    log = run("git", "log", "-p", *options.split())
    for text in (log, "\n".join(shown(log, SHOWN_BY["read"]))):
        masked = Mask().apply(text)
        assert "canary" not in masked and masked.count("\n") == text.count("\n")
        for kept in ("ordinary", "subject", "+PORT=3000\n", "diff --git"):
            assert masked.count(kept) == text.count(kept)
        assert options == "--word-diff" or f"D={MASK}" in masked


FRAGMENTS = [
    *("\n", "\r\n", " ", '"', "'", "\\", "=", "#", "+", "-", "://", "@", ":", "é", "[a]", "\\n"),
    *("-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", made_up(64), "PASSWORD", "%0A"),
    *("+++ b/.env\n", "@@ -1,3 +1,3 @@", "hunter22"),
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_any_text_keeps_its_lines_and_has_a_stand_in(text):
    paths = ["/a/.env", "/a/.npmrc", "/a/.git/config", "/a/.mcp.json", "/a/b.py", "/a/b.yaml"]
    mask = Mask((path, text.encode()) for path in paths)
    assert mask.apply(text).count("\n") == text.count("\n")
    for path in paths:
        assert stand_in(path, text.encode()) == stand_in(path, text.encode())
