"""Mixes the git work of commands and of the user with undo, redo, drafts and batches."""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path
from random import Random

from benchmarks.git_trial.layout import Layout
from benchmarks.git_trial.trial import BrokenByGit, Fault, Trial

STEPS_FOR_A_SEED = 20

parser = argparse.ArgumentParser(prog="python -m benchmarks.git_trial", description=__doc__)
parser.add_argument("seeds", type=int, nargs="?", default=50, help="how many repositories to try")
parser.add_argument("first_seed", type=int, nargs="?", default=0)
parser.add_argument("--verbose", action="store_true", help="print the steps of every seed")
options = parser.parse_args()


async def run(seed, folder):
    """Gives the number of steps that held, and whether there was a fault."""
    random = Random(seed)
    layout = Layout.pick(random)
    (home := folder / "home").mkdir()
    (home / ".gitconfig").write_text(layout.global_settings())
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(home), GIT_EDITOR="true")
    trial = Trial(folder / "real" / "app", random, layout)
    async with trial.project:
        try:
            if seed == options.first_seed:
                await trial.check_git()
            for _ in range(STEPS_FOR_A_SEED):
                await trial.step()
        except Fault as fault:
            print(*trial.log, f"FAULT with seed {seed}: {fault}\n", sep="\n", flush=True)
            return trial.steps, True
        except BrokenByGit as damage:
            trial.log.append(f"  git alone does damage {damage}")
    if options.verbose:
        print(*trial.log, f"Seed {seed} held for {trial.steps} steps.\n", sep="\n", flush=True)
    return trial.steps, False


results = []
for seed in range(options.first_seed, options.first_seed + options.seeds):
    with tempfile.TemporaryDirectory(prefix="git-trial-") as name:
        results.append(asyncio.run(run(seed, Path(name))))
steps, faults = map(sum, zip(*results, strict=True))
print(f"{steps} steps held. {faults} of {len(results)} seeds met a fault.")
sys.exit(bool(faults))
