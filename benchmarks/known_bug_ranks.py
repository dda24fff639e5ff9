"""Where `opdiff list` puts the bugs that people reported, among all that blind runs found.

    python benchmarks/known_bug_ranks.py FOLDER OLD_PYTHON CASES... --target T [--beside OPDIFF]

FOLDER, OLD_PYTHON and the rule for a match are those of `known_bugs.py`. Each of CASES is the folder of one run on the
old release. A reported bug has the rank of the first listed bug with a case of it, as a share of that run's list.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from known_bugs import SECONDS_PER_REPRODUCER, hunts

from opdiff.harness.baseline.layout import case_folders
from opdiff.harness.baseline.replay import open_saved
from opdiff.harness.judging.runner import Runner
from opdiff.harness.running.config import Config
from opdiff.harness.running.job import Job


def listed(command: list[str], folder: Path) -> list[set[str]]:
    """Returns the names of each bug's cases, in the order of the list."""
    said = subprocess.run([*command, "list", "--cases", str(folder), "--json"], capture_output=True, check=True)
    return [{Path(case).name for case in bug["cases"]} for bug in json.loads(said.stdout)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("old_python")
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--target", action="append", required=True)
    parser.add_argument("--beside", metavar="OPDIFF", help="another opdiff, whose order is measured too")
    chosen = parser.parse_args()
    commands = {"this": [sys.executable, "-P", "-m", "opdiff.harness"]}
    commands |= {"beside": [chosen.beside]} if chosen.beside else {}
    shares, job = defaultdict(list), Job(Config(reduce_seconds=SECONDS_PER_REPRODUCER, witnesses=False))
    with job.workers:
        table = hunts(job, chosen.folder, chosen.old_python, chosen.target)
        hunted = [(target, bug) for target, bugs in table.items() if "@" in target for bug in bugs]
        for target, bug in hunted:
            bug.reduce(job, target)
        for folder in chosen.cases:
            saved = [each for each in map(open_saved, case_folders(folder)) if each.case and not each.case.is_pending]
            orders = {side: listed(command, folder) for side, command in commands.items()}
            for _, bug in hunted:
                names = {each.folder.name for each in saved if bug.is_cause_of(Runner(job.workers), each)}
                for side, order in orders.items() if names else ():
                    rank = next(at for at, cases in enumerate(order, 1) if cases & names)
                    shares[side].append(rank / len(order))
                    print(f"{folder}: {bug.reproducer.folder.name}: {side} {rank} of {len(order)}", flush=True)
    for side, found in shares.items():
        print(f"{side}: a median rank of {statistics.median(found):.0%} over {len(found)} sightings")


if __name__ == "__main__":
    main()
