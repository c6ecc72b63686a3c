"""The commands and their help. Each imports its own work, so that help stays quick."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option
from typer.completion import completion_init  # type: ignore[attr-defined]
from typer.core import TyperGroup

from agentcli import __version__
from agentcli.cli import groups
from agentcli.cli.options import (
    AGENT,
    ATTEMPTS,
    BATCH,
    DRAFT,
    FILES,
    PIPELINE,
    ROOT,
    SCHEMA,
    SESSION,
    STYLE,
    example,
    takes,
)
from agentcli.errors import UsageError

app = typer.Typer(name="agent", add_completion=False, **STYLE)
for group in (groups.drafts, groups.sessions, groups.mcp):
    app.add_typer(group)
Prompt = Annotated[
    list[str] | None, Argument(metavar="PROMPT", help="What to do.", show_default=False)
]
Paths = Annotated[
    list[Path] | None, Argument(metavar="PATH", help="Only these paths.", show_default=False)
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"agent {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True, epilog=example('agent ask "How does login work?"'))
def main(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A coding assistant that is safe by default, and whose changes you can undo.

    With no command, it starts the REPL, and takes the options of `agent chat`.
    """


@app.command(
    epilog=example(
        'git diff | agent ask "Review this"',
        'agent ask --mode write --verify "pytest -q" "Fix the failing test"',
    )
)
@takes(ROOT, AGENT, FILES, SESSION, DRAFT, ATTEMPTS, SCHEMA, PIPELINE)
def ask(prompt: Prompt = None, **options: Any) -> int:
    """Do one task, then exit. Piped stdin is its context."""
    from agentcli.cli.ask import ask

    return ask(" ".join(prompt or ()), options)


@app.command(epilog=example("agent chat -c --mode write"))
@takes(ROOT, AGENT, FILES, SESSION, DRAFT)
def chat(context: typer.Context, prompt: Prompt = None, **options: Any) -> int:
    """Work with the assistant in a REPL."""
    from agentcli.cli.chat import chat

    commands = cast(TyperGroup, context.find_root().command).commands
    if context.obj and prompt and prompt[0] in commands:  # set where `run` implied this command
        raise UsageError(f"Options go after the command. See `agent {prompt[0]} --help`.")
    return chat(" ".join(prompt or ()), options)


@app.command(
    epilog=example(
        "git ls-files '*.py' | agent batch 'Find bugs in {}' -j 16 -o out.jsonl",
        "ls src/*.js | agent batch --mode write --verify 'npm test' 'Add types to {}'",
    )
)
@takes(BATCH, ROOT, AGENT, FILES, SCHEMA)
def batch(
    prompt: Annotated[str, Argument(help="The task; {} stands for the line.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Append here, and skip what has succeeded."),
    ] = None,
    queue: Annotated[
        bool, Option("--queue", help="Use the Message Batches API: half price, within a day.")
    ] = False,
    cancel: Annotated[bool, Option("--cancel", help="Cancel what this batch has queued.")] = False,
    **options: Any,
) -> int:
    """Do one task per line of stdin, in parallel."""
    from agentcli.cli.batch import batch

    return batch(prompt, output, options, queue=queue, cancel=cancel)


@app.command(epilog=example("agent diff | less"))
@takes(ROOT)
def diff(
    paths: Paths = None,
    stat: Annotated[bool, Option("--stat", help="Only count the lines of each file.")] = False,
    session: Annotated[bool, Option("--session", help="All turns of the newest session.")] = False,
    **options: Any,
) -> int:
    """Show the file changes of the newest turn that made any."""
    from agentcli.cli.changes import diff

    return diff(paths or (), options, stat=stat, session=session)


@app.command(epilog=example("agent undo && agent undo", "agent undo src/app.py"))
@takes(ROOT)
def undo(paths: Paths = None, **options: Any) -> int:
    """Take back the newest turn's file changes. Repeat to go further."""
    from agentcli.cli.changes import restore

    return restore(paths or (), options, redo=False)


@app.command(epilog=example("agent redo"))
@takes(ROOT)
def redo(paths: Paths = None, **options: Any) -> int:
    """Bring back what the last undo took back."""
    from agentcli.cli.changes import restore

    return restore(paths or (), options, redo=True)


@app.command(epilog=example("agent trust --yes"))
@takes(ROOT)
def trust(
    yes: Annotated[bool, Option("--yes", "-y", help="Accept without being asked.")] = False,
    **options: Any,
) -> int:
    """Show this project's own settings, then accept them."""
    from agentcli.cli.trust import trust

    return trust(options, yes=yes)


@app.command(epilog=example("agent doctor"))
@takes(ROOT)
def doctor(**options: Any) -> int:
    """Check credentials, endpoint, sandbox and settings."""
    from agentcli.cli.doctor import doctor

    return doctor(options)


@app.command(epilog=example("agent demo"))
@takes(ROOT)
def demo(**options: Any) -> int:
    """Watch a scripted model drive the real tools here. Needs no key."""
    from agentcli.cli.demo import demo

    return demo(options)


@app.command(epilog=example("agent acp --model sonnet"))
@takes(AGENT)
def acp(**options: Any) -> int:
    """Serve an editor over the Agent Client Protocol."""
    from agentcli.cli.editor import serve

    return serve(options)


def run(arguments: list[str]) -> int | None:
    completion_init()  # `add_completion` would do this, but also add options that edit rc files
    is_option = not arguments or arguments[0].startswith("-")
    if is_implied := is_option and arguments[:1] not in (["--help"], ["-h"], ["--version"]):
        arguments = ["chat", *arguments]
    if not is_implied and arguments[0] in ("ask", "batch", "acp", "undo", "redo", "diff"):
        _leave_only(arguments[0])
    code: int | None = app(arguments, prog_name="agent", standalone_mode=False, obj=is_implied)
    return code


def _leave_only(name: str) -> None:
    """Typer would first work out the options of every other command too."""
    app.registered_groups = []
    app.registered_commands = [
        each for each in app.registered_commands if each.callback and each.callback.__name__ == name
    ]
