"""Git does not print a hidden file that is too large for all its lines to be masked."""

import random

import pytest
from support.api import bash
from support.git_history import commit
from support.project import write

ROWS = "".join(f"canary {number},{random.Random(number).random()}\n" for number in range(20_000))
ROUTES = [
    "git log -p | grep -e canary -e sight | tail -30",
    "git show HEAD~ | tail -30",
    "git grep -h -e canary -e sight HEAD~ | tail -30",
    "git grep --heading -e canary -e sight HEAD~ | tail -30",
    "git clone -q . /tmp/c && git -C /tmp/c log -p | tail -30",
]


@pytest.mark.parametrize("is_tracked", [True, False])
@pytest.mark.parametrize(
    ("listed", "name"), [("*.csv", 'the "[all]" é.csv'), ("private/", "private/deep/rows")]
)
def test_git_shows_none_of_its_lines(project, api, listed, name, is_tracked):
    project.write({".agentignore": listed, name: ROWS, "z": "in sight\n"})
    project.commit()
    if not is_tracked:
        project.git("--literal-pathspecs", "rm", "-q", "--cached", name)
    project.git("commit", "-q", "--allow-empty", "-m", "later")
    project.calls(*map(bash, ROUTES))
    assert all("in sight" in each for each in api.results), api.results
    assert not any("canary" in each for each in api.results)


@pytest.mark.parametrize("name", ["login.p12", "all rows.db", "é rows.db"])
def test_a_binary_patch_of_a_secret_is_masked(project, api, name):
    project.write({".agentignore": "*rows.db"})
    project.commit()
    commit(project, {name: random.Random(1).randbytes(500), "z.png": b"\0in sight"})
    patch = project.git("format-patch", "--stdout", "-1").decode()
    secret, ordinary = (part.splitlines()[1] for part in patch.split("GIT binary patch\n")[1:])
    if name > "z.png":
        secret, ordinary = ordinary, secret
    project.write({"saved.patch": patch})
    project.calls(bash("cat saved.patch"))
    assert secret not in api.results[0] and ordinary in api.results[0]


def test_the_advised_option_can_be_pasted_into_a_shell(project, api):
    project.write({".agentignore": "*.csv", "all rows.csv": ROWS})
    project.calls(bash("cat *.csv"))
    assert "--use-secret 'all rows.csv'" in api.results[0]


def nested_repository(project, name, files):
    top = project.root / name
    write(top, files)
    for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "first")):
        project.git(*arguments, cwd=top)


@pytest.mark.parametrize("is_in_a_repository", [True, False])
def test_what_one_repository_hides_stays_text_in_another(project, api, is_in_a_repository):
    if is_in_a_repository:
        project.write({"src/rows": "in sight\n"})
        project.commit()
    else:
        nested_repository(project, "own", {"src/rows": "in sight\n"})
    project.write({".agentignore": "lib*/src/\nloose/rows", "loose/rows": "canary"})
    nested_repository(project, 'lib "[1]"', {"src/rows": ROWS, "z": "in sight\n"})
    folders = ["." if is_in_a_repository else "own", "lib*"]
    results = project.calls(*(bash(f"git -C {each} log -p | tail -30") for each in folders))
    assert all("+in sight" in each and "canary" not in each for each in results), results


def test_many_untracked_ones_do_not_crowd_out_a_tracked_one(project, api):
    project.write({".agentignore": "*.csv", "z/z/rows.csv": ROWS})
    project.commit()
    project.write({f"{number}.csv": "" for number in range(1100)})
    project.calls(bash("git log -p | tail -3; wc -l < ~/.config/git/attributes"))
    assert "Binary files" in api.results[0] and "canary" not in api.sent
    assert 1000 < int(api.results[0].split()[-1]) < 1100


@pytest.mark.parametrize("command", ["format-patch --stdout -1", "show --binary"])
def test_so_is_a_part_of_a_binary_patch_without_its_header(project, command):
    project.write({".agentignore": "*.csv"})
    project.commit()
    commit(project, {"rows.csv": ROWS})
    (result,) = project.calls(bash(f"git {command} | tail -12 | head -8"))
    assert "[secret]" in result and max(map(len, result.split())) < 20


def test_a_commands_git_settings_outlast_a_new_hidden_path_in_another_repository(project):
    project.write({".agentignore": "data/"})
    project.commit()
    nested_repository(project, "lib", {"a": "a"})
    commands = ["git config --global user.name Ada", "mkdir lib/data", "git config user.name"]
    assert project.calls(*map(bash, commands), mode="write")[-1] == "Ada"
