"""Credentials are masked alike in all that reaches the model, and no edit writes a mask."""

import textwrap

import pytest
from support.api import bash, call, edit
from support.keys import private_key
from support.project import write

from agentcli.workspace import Workspace

PASSWORD = "Tr0ub4dor&3x"
TOKEN = "ghp_" + "Zq8Xk2Lm9P" * 4


@pytest.fixture(autouse=True)
def dotenv(project):
    project.write({".env": f"DB_PASSWORD='{PASSWORD}'\nSETTINGS=config.settings.local\n"})


def is_any_part_sent(secret, api, length=5):
    sent = api.sent
    return any(secret[at : at + length] in sent for at in range(len(secret) - length + 1))


def test_a_value_of_several_lines_is_masked_on_each(project):
    value = "Zq8Xk2Lm9P\nq7Wn3Rt5Yu"
    project.write({".env": f'export0ATOKEN="{value}"\n', "log": f"{value}\nthird\n"})
    (shown,) = project.calls(call("read_file", path="log"))
    assert "3|third" in shown and "Zq8X" not in shown and "q7Wn" not in shown


def test_every_tool_masks_credentials_and_leaves_ordinary_values(project, api):
    project.write({"debug.log": f"config.settings.local {PASSWORD} {TOKEN}\nend\n"})
    looks = [call("read_file", path="debug.log"), call("search", pattern="config")]
    # A loose match has the lines around it echoed.
    api.play([*looks, bash("cat debug.log"), edit("debug.log", "end ", "END")], "Done.")
    project.ask("--mode", "write", prompt="See @debug.log")
    assert api.last.count("config.settings.local [secret] [secret]") == 5
    assert PASSWORD not in api.sent and TOKEN not in api.sent


def test_a_secret_file_that_was_removed_is_masked_in_the_log(project, api):
    project.commit()
    project.git("rm", "-q", ".env")
    project.git("commit", "-qm", "second")
    assert "DB_PASSWORD='[secret]'" in project.calls(bash("git log -p"))[0]
    assert PASSWORD not in api.sent


def test_what_agentignore_lists_is_masked_in_the_log(project, api):
    project.write(
        {"private/plan.md": "the canary", "caf\u00e9 menu": "a canary", "own": "in sight"}
    )
    project.write({".agentignore": "/private\ncaf\u00e9*"})
    project.commit()
    assert "+in sight" in project.calls(bash("git log -p"))[0] and "canary" not in api.sent


def test_what_git_prints_of_a_secret_file_outside_a_diff_is_masked(project, api):
    project.write({".agentignore": "/web/private", "web/private/plan.md": "a canary\nthe word\n"})
    project.write({"web/own": "the word in sight\n", "prod.conf": "a canary word\n"})
    project.write({".mcp.json": '{"env": {\n"API_KEY": "canary-1234"\n}}\n'})
    (project.root / "prod.env").symlink_to("prod.conf")
    project.commit()
    project.git("rm", "-q", ".env", ".mcp.json")
    project.git("commit", "-qm", "second")
    searches = ["git grep word", "git grep -n -C1 word HEAD", "cd web && git grep word"]
    ordinary = [*searches, "git show HEAD:web/own", "git log -p"]
    secret = ["git show HEAD~:.env", "git cat-file -p HEAD:web/private/plan.md"]
    secret += ["git blame HEAD -- web/private/plan.md", "git log -p | grep PASSWORD"]
    secret += ["git show HEAD~:.mcp.json"]
    results = project.calls(*map(bash, ordinary + secret))
    assert all("the word in sight" in each for each in results[: len(ordinary)])
    assert all("[secret]" in each for each in results[len(ordinary) :])
    assert "canary" not in api.sent and PASSWORD not in api.sent


def test_a_value_stays_masked_after_its_file_has_changed(project, api):
    project.write({"debug.log": f"{PASSWORD} N3w&b3tt3r-one"})

    def change_the_password(request):
        project.write({".env": "DB_PASSWORD=N3w&b3tt3r-one"})
        return call("read_file", path="debug.log")

    api.play(call("list_files"), change_the_password, "Done.")
    project.ask()
    assert api.results[1] == "1|[secret] [secret]"


def test_a_common_word_is_masked_only_as_the_password(project):
    project.write({".env": 'export DB_PASSWORD="sunshine"\nPIN=4711\n', "a": "sunshine 4711"})
    command = bash("set -a; cat .env a; . ./.env; env | grep DB_")
    (seen,) = project.calls(command, options=["--use-secret", ".env"])
    assert seen.count("[secret]") == 3 and seen.count("sunshine") == seen.count("4711") == 1


@pytest.mark.parametrize("secret", [PASSWORD, TOKEN])
def test_a_cut_in_a_long_line_leaves_no_part_of_a_secret(project, api, secret):
    starts = (*range(170, 200, 6), *range(270, 300, 6), *range(370, 400, 6), *range(1970, 2000, 6))
    for start in starts:
        line = f"hit{'.' * (start - 3)}{secret}{'.' * 190}tail{'.' * 500}"
        project.write({f"{start}.log": f"{line}\nend\n"})
    calls = [call("search", pattern=word, context=1) for word in ("hit", "tail", "end")]
    calls += [call("read_file", path=f"{start}.log") for start in starts]
    calls += [edit(f"{start}.log", "end ", "END") for start in starts]
    calls += [edit(f"{start}.log", "hit....x", "", all=True) for start in starts]
    project.calls(*calls, mode="write")
    assert not is_any_part_sent(secret[:8], api) and not is_any_part_sent(secret[-8:], api)


@pytest.mark.parametrize("width", [64, 76, 32])
def test_no_line_from_the_middle_of_a_key_is_shown(project, api, width):
    header, *body, footer = private_key().split("\n")[:-1]
    body = textwrap.wrap("".join(body), width)
    lines = ["key: |", *(f"  {line}" for line in (header, *body, footer)), "port: 1"]
    project.write({"deploy.yaml": "\n".join(lines)})
    calls = [call("read_file", path="deploy.yaml", offset=n, limit=1) for n in (9, len(body) + 2)]
    calls += [call("search", pattern="^  [A-Ma-m0-4]", context=0), bash("cat deploy.yaml")]
    calls += [
        call("search", pattern="port", context=3),
        edit("deploy.yaml", "port: 1 ", "port: 2"),
    ]
    results = project.calls(*calls, mode="write")
    assert all("[secret]" in each for each in results), results
    assert not any(line[-16:] in api.sent for line in body if len(line) > 7)


def test_a_key_is_not_sent_when_it_is_attached_or_piped(project, api):
    project.write({"deploy.yaml": f"port: 1\n{private_key()}"})
    project.ask("-f", "deploy.yaml", stdin=private_key())
    assert "port: 1" in api.sent and private_key().split("\n")[5] not in api.sent


@pytest.mark.parametrize("way", ["-f", "stdin"])
def test_nor_is_a_credential_of_a_secret_file(project, api, way):
    log = f"in sight {PASSWORD} {TOKEN}"
    project.write({"debug.log": log})
    project.ask("-f", "debug.log") if way == "-f" else project.ask(stdin=log)
    assert "in sight [secret] [secret]" in api.sent and PASSWORD not in api.sent


def test_nor_is_one_that_a_colour_splits(project, api):
    project.ask(stdin=f"in sight \x1b[31m{PASSWORD[:4]}\x1b[0m{PASSWORD[4:]}")
    assert "in sight [secret]" in api.sent and PASSWORD[4:] not in api.sent


def test_piped_input_with_no_secret_keeps_its_colours(project, api):
    project.ask(stdin="\x1b[31mred\x1b[0m")
    assert "[31mred" in api.sent


def test_a_piped_diff_that_is_cut_off_in_a_secret_file_keeps_its_end(project, api):
    project.ask(stdin="--- /dev/null\n+++ b/.env\n@@ -0,0 +1,20 @@\n+DB_HOST=canary.corp\n")
    assert r"+DB_HOST=[secret]\n</input>" in api.sent


def test_a_piped_diff_does_not_send_a_secret_file(project, api):
    project.commit()
    project.write({".env": "DB_HOST=canary.corp\n", "own": "in sight\n"})
    project.git("add", "-A")
    project.ask(stdin=project.git("diff", "HEAD"))
    assert "+in sight" in api.sent and "canary" not in api.sent and PASSWORD not in api.sent


@pytest.mark.parametrize("access", ["full", "read"])
def test_credentials_among_the_users_variables_are_masked(project, api, access):
    project.env |= {
        "MY_TOKEN": "canary-1234",
        "MY_DB": "pg://me:canary-77@db/a",
        "MY_NAME": "app-12",
    }
    project.env |= {"MY_PWD": str(project.root / "Zq8Xk2Lm9Pq7Wn3Rt5Yu")}
    write(project.config, {"config.toml": 'pass-env = ["MY_*"]' * (access == "read")})
    (seen,) = project.calls(bash("env | grep MY_", access=access), mode="full")
    assert seen.count("[secret]") == 2 and "app-12" in seen and "canary" not in api.sent


def test_no_edit_writes_a_mask(project, api):
    project.write({"a.py": f"password = '{PASSWORD}'\nport = 1\n"})
    masked = "password = '[secret]'\nport = 2\n"
    writes = [call("write_file", path=name, content=masked) for name in ("a.py", "b.py")]
    writes += [edit("a.py", "'[secret]'\nport = 1", "x"), edit("a.py", "port = 1", masked)]
    api.play(call("read_file", path="a.py"), [*writes, edit("a.py", "port = 1", "port = 2")], "Ok.")
    project.ask("--mode", "write")
    assert [each.failed for each in api.results] == [False, True, True, True, True, False]
    assert project.calls(writes[1], mode="write", options=["-c"])[0].failed
    assert project.read("a.py").decode() == masked.replace("[secret]", PASSWORD)


def test_the_word_itself_can_be_written_where_nothing_was_masked(project):
    project.calls(call("write_file", path="a.md", content="[secret]"), mode="write")
    assert project.read("a.md") == b"[secret]"


def test_the_mask_is_built_again_only_for_a_new_secret(in_process):
    workspace = Workspace(in_process.root)
    workspace.survey()
    first = workspace.current_mask()
    in_process.write({"new": ""})
    workspace.access.survey(whole=True)
    assert workspace.current_mask() is first
    in_process.write({"web/.env": f"TOKEN={PASSWORD[::-1]}"})
    workspace.survey()
    assert workspace.mask(PASSWORD[::-1]) == "[secret]"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_diff_without_its_headers_keeps_its_credentials_masked(in_process, ending):
    secret = ['+DB_PASSWORD="a canary(1)"', " DATABASE_URL=postgres://me:canary-12@db/app"]
    ordinary = ["+API_TOKEN=read_token()", "-PORT=8080", "+SECRET_KEY=$OTHER_KEY"]
    text = ending.join([*secret, *ordinary, ""])
    masked = Workspace(in_process.root).mask(text, "git log -p | tail")
    assert "canary" not in masked and masked.endswith(ending.join([*ordinary, ""]))


@pytest.mark.parametrize("name", ["SECRET_PORT", "PASSWORD_PORT", "PIN_ID", "API_TOKEN_VERSION"])
def test_a_number_is_withheld_under_any_name_that_speaks_of_a_credential(project, api, name):
    project.write({".env": f"{name}=55443\nAUTH_PORT=9000\n"})
    (shown,) = project.calls(bash("cat .env"))
    assert f"{name}=withheld" in shown and "AUTH_PORT=9000" in shown


@pytest.mark.parametrize("name", [".env", "secrets.yaml", ".npmrc"])
def test_a_password_in_a_comment_of_a_file_in_use_is_masked(project, api, name):
    plain = "# OAuth2Client on k8s-e2e, since 2024-01-02T10:00Z (commit a1b2c3d4)"
    project.write(
        {name: f"# old: Cm9xW2pQ7zLk4\nA=1 # was 'x7k2m9q4w', or Tr0ub4dor&9z.\n{plain}\n"}
    )
    (shown,) = project.calls(bash(f"cat {name}"), options=["--use-secret", name])
    assert f"# old: [secret]\nA=1 # was '[secret]', or [secret].\n{plain}" in shown


@pytest.mark.parametrize(
    "text",
    [f"a {PASSWORD}", private_key(), "+++ b/.env\n@@ -0,0 +1 @@\n+DB_HOST=canary.corp\n"],
    ids=["password", "key", "diff"],
)
def test_the_user_is_told_which_input_was_masked(project, text):
    project.write({"debug.log": text, "plain.log": "\x1b[31mA=[secret]\x1b[0m"})
    told = project.ask("-f", "debug.log", "-f", "plain.log", stdin=text).stderr
    assert "Secrets in debug.log were masked" in told and "Secrets in stdin were masked" in told
    assert "plain.log" not in told


def test_a_batch_masks_its_file_once(project, api):
    project.write({"debug.log": f"a {PASSWORD}"})
    api.play("One.", "Two.")
    told = project.run("batch", "-f", "debug.log", "Look at {}", stdin="a\nb\n").stderr
    assert told.count("Secrets in debug.log were masked") == 1
    assert api.sent.count("a [secret]") == 2 and PASSWORD not in api.sent


def test_an_app_still_gets_the_limits_and_switches_of_its_credentials(project):
    settings = (
        "ACCESS_TOKEN_EXPIRE_MINUTES=30\nPASSWORD_MIN_LENGTH=8\nRESET_PASSWORD_ENABLED=true\n"
        "TOKEN_TTL=3600\nMAX_TOKENS=4096\nOAUTH_TOKEN_URL=http://localhost:8080/token\n"
        "REFRESH_TOKEN_EXPIRES_IN=604800\nJWT_EXPIRES_IN=15m\nTOKEN_TTL_MS=900000\n"
        "SESSION_MAX_AGE=3600\nBCRYPT_SALT_ROUNDS=10\nMAX_TOKENS_PER_REQUEST=128000\n"
    )
    project.write({".env": settings, ".env.example": settings})
    assert project.calls(bash("cat .env"), bash("cat .env.example")) == [settings.strip()] * 2


def test_a_name_or_a_measure_in_a_comment_is_no_password(project):
    words = "mistralai/Mixtral-8x7B-Instruct-v0.1 1h30m15s 1920x1080x24"
    project.write({".env": f"# such as {words}\n", "notes.md": words})
    assert project.calls(bash("cat notes.md")) == [words]


def test_a_credential_that_only_sounds_like_a_limit_or_an_address_is_not_sent(project, api):
    settings = (
        "MAX_BOT_TOKENS=canary-Tr0ub\nSECRET_URL=http://localhost/hook/canary7x\n"
        "RATE_LIMIT_PIN=471108\nSECRET_KEY_AGE=canary-4ge\nLIMIT_PER_USER_PIN=471109\n"
    )
    project.write({".env": settings, "app.log": "canary-Tr0ub 471108 canary-4ge 471109"})
    assert project.calls(bash("cat .env"), bash("cat app.log"))[1] == " ".join(["[secret]"] * 4)
    assert "canary" not in api.sent and "PIN=47" not in api.sent


def test_a_lifetime_is_no_credential_however_it_is_spelled(project):
    settings = (
        "JWT_EXPIRE=30d\nREFRESH_TOKEN_EXPIRE=604800\nACCESS_TOKEN_DURATION=1h30m0s\n"
        'JWT_TOKEN_VALIDITY=2592000\nREFRESH_TOKEN_EXPIRES_IN="30 days"\nRESET_TOKEN_EXP=360000\n'
        "ACCESS_TOKEN_MAXAGE=900000\nACCESS_TOKEN_LIFE=864000\nTOKEN_REFRESH_INTERVAL=300000\n"
        "TOKEN_LIFESPAN=604800\nACCESS_TOKEN_EXPIRED_IN=604800\nTOKEN_EXPIRES_AFTER=604800\n"
        "TOKEN_EXPIRE_MINUTE=604800\nTOKEN_VALIDITY_PERIOD=604800"
    )
    code = "WEEK = 604800  # not 30 days, 2592000 or 1h30m0s"
    project.write({".env": settings, "a.py": code})
    assert project.calls(bash("cat .env"), bash("cat a.py")) == [settings, code]
