"""The examples that slow targets get in a timed run, from this opdiff and from another, side by side with a job each.

python benchmarks/slow_targets.py OTHER_PYTHON [--time 5m] [--target T]...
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


def fuzz(target: str, time: str, python: str) -> tuple[int, int, int, int]:
    """The examples judged, their models, the cases, and the failures left pending. It starts with no case or cache."""
    with TemporaryDirectory() as folder:
        flags = ["--target", target, "--time", time, "--jobs", "1", "--seed", "1", "--out", "out"]
        blank = os.environ | {"XDG_CACHE_HOME": folder}
        subprocess.run(
            [python, "-P", "-m", "opdiff.harness", "fuzz", *flags], cwd=folder, env=blank, capture_output=True
        )
        report = json.loads(Path(folder, "out", "report.json").read_text())
    verdicts, pending = (
        report["targets"][target]["verdicts"],
        sum(each.get("pending", 0) for each in report["findings"]),
    )
    judged = sum(verdicts.values()) - verdicts["unsupported"]
    return judged, judged - report.get("encores", 0), len(report["findings"]) - pending, pending


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other_python")
    parser.add_argument("--time", default="5m")
    parser.add_argument("--target", action="append")
    arguments = parser.parse_args()
    for target in arguments.target or ("tract", "openvino", "tvm"):
        with ThreadPoolExecutor() as threads:
            ours, theirs = threads.map(partial(fuzz, target, arguments.time), (sys.executable, arguments.other_python))
        sides = ("{} judged, of {} models, {} cases, {} pending".format(*each) for each in (ours, theirs))
        print(f"{target}: {'; the other: '.join(sides)}; {ours[0] / max(theirs[0], 1):.1f}×", flush=True)


if __name__ == "__main__":
    main()
