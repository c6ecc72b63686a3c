"""The user at work beside a command."""

from support.api import bash
from support.project import until


def while_it_runs(project, command, meddle, mode="write", code=None):
    """Calls `meddle` after the command's work, but before its end."""
    (temporary := project.home / "tmp").mkdir(exist_ok=True)
    project.env["TMPDIR"] = str(temporary)
    project.api.play(
        bash(f"{command}; : >/tmp/wait; while [ -e /tmp/wait ]; do sleep .01; done"), "Ok"
    )
    process = project.start("ask", "--mode", mode, "Go")
    flag = until(lambda: next(temporary.glob("*/tmp/wait"), None))
    meddle()
    flag.unlink()
    process.communicate()
    assert code in (None, process.returncode)
    return project.api.results[-1]
