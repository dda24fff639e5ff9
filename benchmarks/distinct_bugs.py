"""The distinct bugs that a timed run finds, with this opdiff and with another, side by side with one job each.

    python benchmarks/distinct_bugs.py OTHER_PYTHON TARGET... [--time 2m] [--seed N]... [--keep DIR]

Both start with no cases. This opdiff groups the reduced cases of both, so that one rule counts the bugs.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from opdiff.harness.baseline.store import Store
from opdiff.harness.reporting.bugs import group


def fuzz(flags: list[str], python: str, folder: Path) -> str:
    folder.mkdir(parents=True)
    command = [python, "-P", "-m", "opdiff.harness", "fuzz", *flags, "--jobs", "1", "--out", "out"]
    subprocess.run(command, cwd=folder, env=os.environ | {"XDG_CACHE_HOME": str(folder)}, capture_output=True)
    report, cases = json.loads((folder / "out/report.json").read_text()), Store(folder / "cases").cases()
    reduced = [case for case in cases if not case.is_pending]
    models = report["examples"] - report.get("encores", 0)
    return f"{len(group(reduced))} bugs in {len(reduced)} cases, {len(cases) - len(reduced)} pending, {models} models"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other_python")
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--time", default="2m")
    parser.add_argument("--seed", action="append")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the cases and reports")
    arguments = parser.parse_args()
    for target in arguments.targets:
        for seed in arguments.seed or "123":
            flags = ["--target", target, "--time", arguments.time, "--seed", seed]
            with TemporaryDirectory() as temporary, ThreadPoolExecutor() as threads:
                work = Path(arguments.keep or temporary, f"{target.partition('@')[0]}-{seed}").resolve()
                pythons = sys.executable, arguments.other_python
                ours, theirs = threads.map(partial(fuzz, flags), pythons, (work / "this", work / "other"))
            print(f"{target}, seed {seed}: {ours}; the other: {theirs}", flush=True)


if __name__ == "__main__":
    main()
