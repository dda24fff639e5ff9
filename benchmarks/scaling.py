"""How a run scales: examples per second with two jobs against one, and memory late in a run against early.

    python benchmarks/scaling.py jobs [--minutes 1]
    python benchmarks/scaling.py memory [--minutes 30] [more flags of opdiff fuzz]

Both start from a copy of cases/, so that known causes are not reduced again.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


def start(folder: Path, minutes: float, *flags: str) -> subprocess.Popen[bytes]:
    shutil.copytree(Path(__file__).parents[1] / "cases", folder / "cases")
    command = [sys.executable, "-P", "-m", "opdiff.harness", "fuzz", "--time", f"{minutes}m", *flags]
    return subprocess.Popen(command, cwd=folder)


def pace(folder: Path, minutes: float, jobs: int) -> float:
    """Between the first save of the report that holds an example and the last, so without start-up."""
    flags = ("--jobs", str(jobs), "--seed", "1", "--out", "out", "--target", "onnxruntime", "--target", "torch")
    process, points = start(folder, minutes, *flags), {}
    while process.poll() is None:
        time.sleep(1)
        with suppress(FileNotFoundError):
            report = json.loads((folder / "out/report.json").read_text())
            if report["examples"] and report["state"] == "running":
                points[report["seconds"]] = report["examples"]
    first, last = min(points), max(points)
    return (points[last] - points[first]) / (last - first)


def memory(folder: Path, minutes: float, flags: list[str]) -> None:
    """The peak so far of all processes' proportional set sizes, which counts shared pages once."""
    process, began, peak, early = start(folder, minutes, *flags), time.monotonic(), 0, 0
    while process.poll() is None:
        with suppress(psutil.Error):
            tree = [root := psutil.Process(process.pid), *root.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in tree))
        early = peak if time.monotonic() - began < 6 * minutes else early
        time.sleep(5)
    print(
        f"peak memory: {early / 2**20:.0f} MiB by minute {minutes / 10:g}, {peak / 2**20:.0f} MiB by minute {minutes:g}"
    )
    print(f"growth: {peak / early - 1:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("jobs", "memory"))
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the cases and reports")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        if arguments.measure == "memory":
            memory(folder, arguments.minutes or 30, flags)
        else:
            one, two = (pace(folder / str(jobs), arguments.minutes or 1, jobs) for jobs in (1, 2))
            print(f"examples per second: {one:.0f} with one job, {two:.0f} with two; {two / one:.2f} times")


if __name__ == "__main__":
    main()
