"""Takes random turns with mishaps, and checks every promise after each."""

import argparse
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

from support.api import Api
from support.project import Project

from benchmarks.soak import drafts, episodes
from benchmarks.soak.trial import Trial

LARGEST_DISK_TO_FILL = 300_000_000
TURNS_IN_A_SESSION = 50

parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
parser.add_argument("turns", type=int, nargs="?", default=1000)
parser.add_argument("seed", type=int, nargs="?", default=0)
parser.add_argument("--copy", action="store_true", help="refuse overlays, so drafts are copies")
parser.add_argument("--small-disk", type=Path, help="work on this file system, and often fill it")
parser.add_argument("--only", nargs="+", metavar="EPISODE", help="such as batch or kill")
options = parser.parse_args()

weights = episodes.WEIGHTS | drafts.WEIGHTS
if options.small_disk:
    if shutil.disk_usage(options.small_disk).total > LARGEST_DISK_TO_FILL:
        parser.error("That disk is too large to fill. Mount a tmpfs of 100 MB.")
    weights = weights | {episodes.full_disk: 30, drafts.apply_on_a_full_disk: 5}
if options.only:
    weights = {each: 1 for each in weights if each.__name__ in options.only}

folder = Path(tempfile.mkdtemp(prefix="soak-", dir=options.small_disk))
project = Project(folder, Api())
if options.copy:
    project.refuse_overlays()
trial, counts, session_began = Trial(project, options.seed), Counter(), 0
began = time.monotonic()
try:
    while trial.turns < options.turns:
        (episode,) = trial.random.choices(list(weights), list(weights.values()))
        episode(trial)
        trial.check_requests()
        counts[episode.__name__] += 1
        if trial.turns >= min(session_began + TURNS_IN_A_SESSION, options.turns):
            trial.close_and_check_for_leftovers()
            session_began = trial.turns
finally:
    print(f"{trial.turns} turns in {folder}:", dict(counts.most_common()))
shutil.rmtree(folder)
print(f"Nothing was wrong. {trial.turns * 60 / (time.monotonic() - began):.0f} turns a minute.")
