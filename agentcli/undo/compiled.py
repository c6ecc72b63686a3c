"""Tells a compiler's output that lies among the sources, as `make` leaves it.

A source that comes back gets today's time. If its object did too, it would pass for up to date.
"""

from __future__ import annotations

from agentcli.workspace.files import open_file
from agentcli.workspace.products import Git

# ELF, an archive of objects, Mach-O, and a Java class.
_MARKS = (b"\x7fELF", b"!<arch>\n", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


def is_compiled_here(path: str, source: str, git: Git) -> bool:
    """`source` is where its content lies. One that git tracks is an input to the build."""
    try:
        with open_file(source) as file:
            start = file.read(8)
    except OSError:  # a link, or a file that we may not read
        return False
    return start.startswith(_MARKS) and not git.is_tracked(path)
