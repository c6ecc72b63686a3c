"""Times each feature: `python -m benchmarks [--tree LARGE_FOLDER] [NAME...]`, from tests/.

What real tasks cost has a command of its own: `python -m benchmarks.cost`.
"""

import argparse
from pathlib import Path

from benchmarks import (
    committed_secrets,
    daily_work,
    features,
    first_key,
    interfaces,
    large_tree,
    large_tree_changes,
    many_tasks,
    set_up,
    surveys,
    undo,
)

MEASUREMENTS = [
    *features.ALL,
    *daily_work.ALL,
    *interfaces.ALL,
    *first_key.ALL,
    *many_tasks.ALL,
    *set_up.ALL,
    *undo.ALL,
    *surveys.ALL,
    *committed_secrets.ALL,
]
ON_A_TREE = [*large_tree.ALL, *large_tree_changes.ALL, *many_tasks.ON_A_TREE, *surveys.ON_A_TREE]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*")
parser.add_argument("--tree", type=Path, help="a large source tree, which is left as it is")
options = parser.parse_args()
for measure in [*MEASUREMENTS, *(ON_A_TREE if options.tree else ())]:
    if measure.__name__ in options.names or not options.names:
        arguments = [options.tree.resolve()] if measure in ON_A_TREE else []
        for label, value, unit in measure(*arguments):
            print(f"{label:<58}{value:>10.1f} {unit}", flush=True)
