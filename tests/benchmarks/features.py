"""Each feature at its usual size and at ten times that."""

import io
import json
import shutil
import time
from pathlib import Path

from support.api import Say, call, edit

from agentcli.ui.markdown import MarkdownStream
from agentcli.ui.paint import Painter
from benchmarks import fresh_project
from benchmarks.measuring import first_request, gaps, milliseconds, peak_megabytes

SOURCE = Path(json.decoder.__file__).read_text()


def start():
    with fresh_project() as project:
        yield "--version", milliseconds(lambda: project.run("--version"), 9), "ms"
        yield "first request", first_request(project), "ms"


def rendering():
    prose = (
        "## Part\n\nSome *prose* about `code` and **more**, which goes on for a while.\n\n- item\n"
    )
    for name, opening, unit in (("prose", "", prose), ("one fence", "```python\n", SOURCE)):
        for size in (20_000, 200_000):
            text = opening + (unit * (size // len(unit) + 1))[:size]

            def render(text=text):
                stream = MarkdownStream(Painter(io.StringIO()), lambda rows: None)
                for at in range(0, len(text), 8):
                    stream.feed(text[at : at + 8])
                stream.close()

            yield f"render {size // 1000} KB of {name}", milliseconds(render), "ms"


def sessions():
    with fresh_project() as project:
        project.write({"f": SOURCE[:8500]})
        project.ask()
        short = project.logs[0]
        plain = first_request(project)
        project.api.play(_reader(2000))
        session = project.result("--max-turns", "3000")["session_id"]
        size = project.logs[-1].stat().st_size / 1e6
        project.api.play("Done.")
        resumed = first_request(project, options=("-r", session))
        yield f"added by resuming 2,000 steps ({size:.0f} MB)", resumed - plain, "ms"
        for number in range(5000):
            shutil.copy(short, short.with_stem(f"{number:012}"))
        listing = milliseconds(lambda: project.run("sessions", "list"))
        version = milliseconds(lambda: project.run("--version"))
        yield "listing 5,000 sessions, beyond --version", listing - version, "ms"


def _reader(steps):
    left = iter(range(steps))

    def model(body):
        usage = {"input_tokens": len(body["messages"]) * 1200}
        if "your summary" in str(body["messages"][-1]) or next(left, None) is None:
            return Say("Done.", usage=usage)
        return Say(call("read_file", path="f"), usage=usage)

    return model


def files():
    for megabytes in (1, 9):
        with fresh_project() as project:
            project.write({"f.txt": SOURCE * (megabytes * 10**6 // len(SOURCE)) + "LAST\n"})
            steps = [call("read_file", path="f.txt"), edit("f.txt", "LAST", "END")]
            project.api.play(call("list_files"), *steps, "Done.")
            project.ask("--mode", "write")
            _, reading, editing = gaps(project.api)
            yield f"read_file, {megabytes} MB", reading, "ms"
            yield f"edit_file, {megabytes} MB", editing, "ms"
            yield f"agent undo, {megabytes} MB", milliseconds(lambda: project.run("undo"), 1), "ms"
    for megabytes in (50, 500):
        with fresh_project() as project:
            with (project.root / "log").open("w") as log:
                log.writelines(
                    ["a line of the log, of no interest\n" * 29_412] * megabytes + ["HIT\n"]
                )
            project.api.play(call("search", pattern="HIT", context=2), "Done.")
            yield f"search a {megabytes} MB file: peak", peak_megabytes(project, "ask", "Go"), "MB"
            yield f"search a {megabytes} MB file", gaps(project.api)[0], "ms"


def batch():
    for items in (200, 1000, 10_000):
        with fresh_project() as project:
            lines, began = "\n".join(map(str, range(items))).encode(), time.monotonic()
            peak = peak_megabytes(project, "batch", "Do {}", "-j", "16", stdin=lines)
            yield f"batch of {items:,}", time.monotonic() - began, "s"
            yield f"batch of {items:,}: peak", peak, "MB"


ALL = [start, rendering, sessions, files, batch]
