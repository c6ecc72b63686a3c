"""`python -m benchmarks.fuzz TARGET [--short] [libFuzzer options]`

`--short` leaves out the long inputs, and so tries many more.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["agentcli"]):
    from benchmarks.fuzz import (
        git,
        git_history,
        git_refs,
        project_files,
        proxy,
        replies,
        secrets,
        tools,
    )

TARGETS = git.TARGETS | project_files.TARGETS | proxy.TARGETS | replies.TARGETS | secrets.TARGETS
TARGETS |= git_history.TARGETS | git_refs.TARGETS | tools.TARGETS
LIMITS = ["-timeout=10", "-rss_limit_mb=1000", "-max_len=2000"]
STRETCHED_SIZE = 60_000


def maybe_stretched(data):
    """Short inputs never show that a parser is quadratic, so `«x»` stands for very many `x`."""
    before, opened, rest = data.partition("«".encode())
    piece, closed, after = rest.partition("»".encode())
    if not (opened and closed and piece):
        return data
    return before + piece * (STRETCHED_SIZE // len(piece)) + after


if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"Name one of: {' '.join(TARGETS)}")
target, samples = TARGETS[sys.argv.pop(1)]
is_short = "--short" in sys.argv  # libFuzzer passes over an option with two dashes
corpus = Path(tempfile.gettempdir(), f"agentcli-fuzz-{target.__name__}")
corpus.mkdir(exist_ok=True)
for number, sample in enumerate(samples):
    middle = len(sample) // 2
    (corpus / f"sample-{number}").write_bytes(sample)
    (corpus / f"long-{number}").write_bytes(sample[:middle] + "« »".encode() + sample[middle:])
arguments = [sys.argv[0], str(corpus), *LIMITS, *sys.argv[1:]]
atheris.Setup(arguments, lambda data: target(data if is_short else maybe_stretched(data)))
atheris.Fuzz()
