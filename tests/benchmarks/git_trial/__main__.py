"""Mixes the git work of commands and of the user with undo, redo, drafts and batches."""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path

from support.git_work import SETTINGS

from benchmarks.git_trial.trial import Fault, Trial

STEPS_FOR_A_SEED = 20

parser = argparse.ArgumentParser(prog="python -m benchmarks.git_trial", description=__doc__)
parser.add_argument("seeds", type=int, nargs="?", default=50, help="how many repositories to try")
parser.add_argument("first_seed", type=int, nargs="?", default=0)
options = parser.parse_args()


async def run(seed, folder):
    """Gives the number of steps that held. After a fault, it prints all steps."""
    (home := folder / "home").mkdir()
    (home / ".gitconfig").write_text(SETTINGS)
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(home), GIT_EDITOR="true")
    trial = Trial(folder / "app", seed)
    async with trial.project:
        try:
            for _ in range(STEPS_FOR_A_SEED):
                await trial.step()
        except Fault as fault:
            print(*trial.log, f"FAULT with seed {seed}: {fault}\n", sep="\n", flush=True)
    return trial.steps


steps = []
for seed in range(options.first_seed, options.first_seed + options.seeds):
    with tempfile.TemporaryDirectory(prefix="git-trial-") as name:
        steps.append(asyncio.run(run(seed, Path(name))))
faults = sum(each < STEPS_FOR_A_SEED for each in steps)
print(f"{sum(steps)} steps held. {faults} of {len(steps)} seeds met a fault.")
sys.exit(bool(faults))
