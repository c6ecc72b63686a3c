"""Instructions, imports, rules, skills and commands, as Claude Code's users keep them."""

import asyncio
import json

import pytest
from support.api import call, edit
from support.project import write

from agentcli import Project


def first(api):
    return json.dumps(api.requests[0], ensure_ascii=False)


def skill(description, body="BODY"):
    return f"---\ndescription: {description}\n---\n{body}\n"


def test_every_place_for_instructions(project, api):
    places = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/deep/style.md"]
    project.write({name: f"FROM {name}." for name in places})
    write(project.home, {".claude/CLAUDE.md": "THEIRS", ".claude/rules/own.md": "OWN-RULE"})
    assert project.ask().stderr == ""
    for text in (*(f"FROM {name}." for name in places), "THEIRS", "OWN-RULE"):
        assert api.last.count(text) == 1
    write(project.config, {"AGENTS.md": "OURS"})
    assert "your CLAUDE.md" in project.ask().stderr
    assert "OURS" in api.last and "THEIRS" not in api.last


def test_claude_md_gives_way_to_agents_md_unless_it_imports_that(project, api):
    project.write({"AGENTS.md": "SHARED", "CLAUDE.md": "EXTRA"})
    assert "CLAUDE.md" in project.ask().stderr and "EXTRA" not in api.last
    project.write({"CLAUDE.md": "@AGENTS.md\nEXTRA"})
    project.ask()
    assert api.last.count("SHARED") == api.last.count("EXTRA") == 1


def test_imports_start_from_their_file_and_skip_code(project, api):
    text = (
        "See @docs/a.md, and (@docs/my\\ notes.md).\n- **@docs/__init__.md#top**\n\n"
        "`x @no.md` me@no.md @types/node <!-- @no.md -->\n\n~~~\n@no.md\n~~~\n\n    @no.md\n"
    )
    project.write({"AGENTS.md": text, "no.md": "UNUSED", "b.md": "UNUSED"})
    write(
        project.root / "docs",
        {
            "a.md": "ONE @b.md".encode("utf-16"),
            "b.md": "TWO @./a.md @../AGENTS.md",
            "my notes.md": "THREE",
            "__init__.md": "FOUR",
        },
    )
    assert project.ask().stderr == ""
    assert [api.last.count(each) for each in ("ONE", "TWO", "THREE", "FOUR")] == [1] * 4
    assert "UNUSED" not in api.last


def test_a_flawed_import_is_named_and_the_rest_holds(project, api):
    project.write({f"{n}.md": f"LEVEL-{n} @{n + 1}.md" for n in range(1, 8)})
    project.write({"CLAUDE.md": "@gone.md @logo.png @1.md", "logo.png": b"\x89PNG\0"})
    said = project.ask().stderr
    assert "gone.md" in said and "logo.png" in said and "6.md" in said
    assert "LEVEL-5" in api.last and "LEVEL-6" not in api.last


@pytest.mark.parametrize("name", ["CLAUDE.md", "CLAUDE.local.md", ".claude/commands/go.md"])
def test_a_project_imports_no_secret_and_nothing_outside(project, api, name):
    write(project.home, {"notes.md": "CANARY", ".claude/mine.md": "CANARY", "s/SKILL.md": "CANARY"})
    targets = [".env", "conf", "private/a.md", "link.md", "../home/notes.md", "~/.claude/mine.md"]
    project.write({".env": "CANARY", "conf": "CANARY", "private/a.md": "CANARY", "ok.md": "FINE"})
    project.write({".claude/settings.json": '{"permissions": {"deny": ["Read(private/**)"]}}'})
    project.write({name: " ".join(f"@{each}" for each in (*targets, "ok.md"))})
    (project.root / ".env.local").symlink_to("conf")
    (project.root / "link.md").symlink_to(project.home / "notes.md")
    (project.root / ".claude/CLAUDE.md").symlink_to("../.env")
    for folder in ("rules", "skills"):
        (project.root / ".claude" / folder).symlink_to(project.home)
    said = project.ask(prompt="/go" if "go" in name else "Go.").stderr
    assert "FINE" in api.sent and "CANARY" not in api.sent
    assert "outside the repository" in said and "secret" in said


def test_the_user_imports_their_own_notes_but_no_secret(project, api):
    imports = "@style.md @~/notes/a.md @~/.ssh/config @~/.aws/credentials @mcp.json"
    write(project.config, {"AGENTS.md": f"{imports} @{project.root}/x.md", "style.md": "STYLE"})
    write(project.config, {"mcp.json": '{"mcpServers": {}, "note": "CANARY"}'})
    write(project.home, {"notes/a.md": "NOTES", "diary.md": "CANARY"})
    write(project.home, {".ssh/config": "CANARY", ".aws/credentials": "CANARY"})
    project.write({"x.md": "PROJECT @~/diary.md"})
    project.ask()
    assert all(each in api.last for each in ("STYLE", "NOTES", "PROJECT"))
    assert "CANARY" not in api.last


def test_below_the_top_the_repositorys_set_up_holds(project, api):
    project.write({"CLAUDE.md": "@docs/a.md @.env", "docs/a.md": "TOP", ".env": "CANARY"})
    project.write({".claude/commands/go.md": "COMMAND", "sub/CLAUDE.md": "@../b.md", "b.md": "UP"})
    project.commit()
    project.ask("-C", "sub", prompt="/go")
    assert all(each in api.last for each in ("TOP", "COMMAND", "UP")) and "CANARY" not in api.last


def test_a_home_under_git_is_not_the_projects_repository(project, api):
    write(project.home, {"diary.md": "CANARY", "unpacked/CLAUDE.md": "RULE @../diary.md"})
    project.git("init", "-q", cwd=project.home)
    project.ask("-C", str(project.home / "unpacked"))
    assert "RULE" in api.last and "CANARY" not in api.last


@pytest.mark.parametrize(
    "paths",
    [
        '\n  - "lib/*"\n  - "src/**/*.{ts,tsx}"  # both',
        "\n- **/*.tsx",
        " lib/*, src/**/*.{ts,tsx}",
        " [lib/*, './src/ui']",
    ],
)
def test_a_rule_with_paths_waits_for_such_a_path(project, api, paths):
    rule = f"---\npaths:{paths}\n---\nUI-RULE"
    project.write({".claude/rules/ui.md": rule, "src/ui/a.tsx": "1", "src/b.py": ""})
    reads = [call("read_file", path=each) for each in ("src/b.py", "src/ui/a.tsx")]
    api.play(*reads, edit("src/ui/a.tsx", "1", "2"), "Done.")
    project.ask("--mode", "write")
    assert [json.dumps(each).count("UI-RULE") for each in api.requests] == [0, 0, 1, 1]
    project.ask("-c")
    assert api.last.count("UI-RULE") == 1 and "removed" not in api.last
    (project.root / ".claude/rules/ui.md").unlink()
    project.ask("-c")
    assert "removed" in api.last


@pytest.mark.parametrize(
    ("header", "description"),
    [
        ("description: Use when: asked", "Use when: asked"),
        ("description: Fixes issue #12 and more", "Fixes issue #12 and more"),
        ("argument-hint: [a] [b]\ndescription: >-\n  Two\n  lines", "Two lines"),
        ("description: 'It''s quoted'\nother: a: b", "It's quoted"),
        ('description: "Quoted" at first', '"Quoted" at first'),
        ("description: [Beta] Goes on\n\tbelow: here", "[Beta] Goes on below: here"),
        ("metadata:\n  description: inner\ndescription:\n  Outer\n# comment", "Outer"),
        ("name: s", "Heading"),
    ],
)
def test_front_matter_need_not_be_yaml(in_process, header, description):
    in_process.write({".claude/skills/s/SKILL.md": f"---\n{header}\n---\n# Heading\nText"})
    assert [each.description for each in Project(in_process.root).skills] == [description]


def test_skills_from_every_folder_and_through_links(project, api):
    write(project.home, {".claude/skills/a/SKILL.md": skill("PLAIN", "A-BODY")})
    write(project.home, {".claude/skills/e/skill.md": skill("LOWER-CASE")})
    write(project.home, {"pack/b/SKILL.md": skill("PACKED", "B-BODY"), "pack/b/more.md": "MORE"})
    write(project.home, {"dots/c/SKILL.md": skill("FILE-LINK"), ".claude/history.jsonl": "CANARY"})
    (project.home / ".agents/skills/c").mkdir(parents=True)
    (project.home / ".agents/skills/c/SKILL.md").symlink_to(project.home / "dots/c/SKILL.md")
    (project.home / ".agents/skills/pack").symlink_to(project.home / "pack")
    project.write({"shared/d/SKILL.md": skill("PROJECTS"), ".claude/skills/bad/SKILL.md": b"\0"})
    (project.root / ".claude/skills/shared").symlink_to("../../shared")
    (project.root / ".claude/skills/loop").symlink_to(".")
    paths = ["~/.claude/skills/a/SKILL.md", "~/.agents/skills/pack/b/more.md"]
    reads = [call("read_file", path=each) for each in (*paths, "~/.claude/history.jsonl")]
    own, linked, other = project.calls(*reads)
    assert all(each in first(api) for each in ("PLAIN", "PACKED", "FILE-LINK", "PROJECTS"))
    assert "LOWER-CASE" in first(api)
    assert "A-BODY" in own and "MORE" in linked and other.failed
    assert "bad/SKILL.md is left out" in project.ask().stderr


@pytest.mark.parametrize("link", [".claude", ".claude/skills", ".claude/skills/a"])
def test_a_command_finds_a_linked_skill_at_its_usual_path(project, link):
    files = {"SKILL.md": skill("A"), "run.sh": "echo RAN", ".env": "A_TOKEN=canary0123456789"}
    write(project.home / ".claude/skills/a", files)
    (project.home / link).rename(project.home / "dots")
    (project.home / link).symlink_to(project.home / "dots")
    (result,) = project.calls(call("bash", command="cd ~/.claude/skills/a; sh run.sh; rev .env"))
    assert result.startswith("RAN") and "yranac" not in result


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("All: $ARGUMENTS.", 'All: 12 "b $1".'),
        ("Old: $1/$2/$3, $0.50 $HOME.", "Old: 12/b $1/$3, $0.50 $HOME."),
        ("New: $0/$1/$ARGUMENTS[0].", "New: 12/b $1/12."),
        ("---\narguments: [issue, title]\n---\nNamed: $issue/$title.", "Named: 12/b $1."),
    ],
)
def test_a_commands_arguments(project, api, text, expanded):
    write(project.home, {".claude/commands/git/fix.md": text})
    project.ask(prompt='/git:fix 12 "b $1"')
    assert json.dumps(expanded)[1:-1] in api.last


def test_who_may_call_what(in_process, api):
    in_process.write(
        {
            ".claude/commands/git/sync.md": skill("COMMAND", "Now: !`touch ran`"),
            ".claude/commands/a/same.md": "",
            ".claude/commands/b/same.md": "",
            ".claude/skills/lore/SKILL.md": skill("LORE\nuser-invocable: false"),
            ".claude/skills/ship/SKILL.md": skill("SHIP\ndisable-model-invocation: True # mine"),
            ".agents/skills/awk/SKILL.md": skill("AWK", "awk '{print $1}'"),
        }
    )
    names = {each.name for each in Project(in_process.root).skills}
    assert names == {"git:sync", "sync", "a:same", "b:same", "ship", "awk"}
    in_process.ask("--mode", "full", prompt="/sync")
    assert "have not been run" in api.last and not (in_process.root / "ran").exists()
    assert "LORE" in api.last and "SHIP" not in api.last and "COMMAND" not in api.last
    in_process.ask(prompt="/awk word")
    assert "print $1" in api.last


def test_a_program_reads_the_users_files_only_when_asked_to(in_process, api):
    denial = '{"permissions": {"deny": ["Read(a)"]}}'
    files = {"CLAUDE.md": "OWN-1", "rules/r.md": "OWN-2", "skills/s/SKILL.md": skill("OWN-3")}
    write(in_process.home / ".claude", files | {"settings.json": denial})
    in_process.write({"a": "OPEN"})

    async def ask(**options):
        api.play(call("read_file", path="a"), "Done.")
        async with Project(in_process.root, **options) as project:
            await project.ask("Go.")
        return api.last.count("OWN-"), "OPEN" in api.last

    assert asyncio.run(ask()) == (0, True)
    assert asyncio.run(ask(read_settings=True)) == (3, False)


def test_no_skill_is_read_before_it_is_needed(in_process):
    in_process.write({".claude/skills/s/SKILL.md": skill("Before")})
    project = Project(in_process.root)
    in_process.write({".claude/skills/s/SKILL.md": skill("After")})
    assert [each.description for each in project.skills] == ["After"]
