import subprocess
import time
from statistics import median

from support.project import AGENT


def milliseconds(work, runs=5):
    def once():
        began = time.monotonic()
        work()
        return (time.monotonic() - began) * 1e3

    return median(once() for _ in range(runs))


def gaps(api):
    """From the end of each reply to the next request, in milliseconds."""
    return [(arrived - answered) * 1e3 for arrived, answered in api.times[1:]]


def until_request(project, drive):
    began = time.monotonic()
    drive(project)
    return (project.api.times[-1][0] - began) * 1e3


def first_request(project, runs=9, options=()):
    return median(until_request(project, lambda each: each.ask(*options)) for _ in range(runs))


def peak_megabytes(project, *arguments, stdin=b""):
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", AGENT, *arguments],
        cwd=project.root, env=project.env, input=stdin, capture_output=True, check=True,
    )  # fmt: skip
    return int(done.stderr.split()[-1]) / 1024
