"""How many real bugs a run rediscovers when it is given nothing but the target.

    python benchmarks/known_bugs.py FOLDER OLD_PYTHON [--time 4m] [--seed N]... [--beside PYTHON] [--target T]...
        [--keep DIR] [flags of opdiff fuzz]

FOLDER holds reproducers in the backend-test layout, each with an about.json that names its `target`. OLD_PYTHON has
older releases of the targets. A bug is hunted on whichever of the two environments its reproducer fails on, the old one
first. The reproducer is reduced like any failure. A case counts if its signature or the reproducer's holds for the
other, and if it does not fail on a release that the reproducer passes on. Where there is such a release, an operator
in common will do too, with the same error text, or the same verdict from the same pass of an optimizer.
A run ends once all its bugs are found.
With `--beside`, the opdiff of that Python hunts at the same time, from the same seeds.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from opdiff.harness.baseline.failure import Failure
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.baseline.standing import Saved, open_saved
from opdiff.harness.baseline.traits import Profile, profile
from opdiff.harness.errors import BadInput
from opdiff.harness.judging.judge import Judge
from opdiff.harness.judging.symptom import Symptom
from opdiff.harness.judging.verdicts import Verdict
from opdiff.harness.reporting.report import Report
from opdiff.harness.reporting.tally import Tally
from opdiff.harness.running.bench import Bench, probe
from opdiff.harness.running.plan import Plan
from opdiff.harness.running.pools import Pool
from opdiff.harness.running.session import Session
from opdiff.harness.running.shard import Failed
from opdiff.harness.triage.finding import pending

WRONG_RESULTS = [Verdict.VALUE, Verdict.SHAPE]
POLL_SECONDS = 3
SECONDS_PER_REPRODUCER = 5


def fails(judge: Judge, target: str, saved: Saved) -> bool:
    return judge.verdict(target, saved.example).verdict.is_finding


def holds(signature: Signature, seen: Symptom, found: Profile) -> bool:
    """One fault gives wrong values on a square matrix, and a wrong shape on another, more or less gross."""
    verdicts = WRONG_RESULTS if seen.verdict in WRONG_RESULTS else [seen.verdict]
    return any(
        signature.form_for(Symptom(verdict=each, message=seen.message, slight=True, ending=seen.ending), found)
        for each in verdicts
    )


@dataclass(eq=False)
class Bug:
    reproducer: Saved
    fixed: list[str]
    """The releases on which it passes."""
    failure: Failure = field(init=False)
    reduced: list[Saved] = field(init=False)

    def reduce(self, pool: Pool, target: str) -> None:
        judge, example = pool.bench.judge, self.reproducer.example
        self.failure = Failure(target, example, judge.verdict(target, example))
        with TemporaryDirectory() as folder:
            session = Session(Plan(targets=[target], cases=folder), Report({}))
            session.start_targets(pool)
            session.begin([])
            session.record(Tally(), [Failed(target, self.failure.judgement.verdict, [pending(judge, self.failure)])])
            session.drain(pool)
            self.reduced = [open_saved(Path(entry.case)) for entry in session.report.findings]

    def is_cause_of(self, judge: Judge, saved: Saved) -> bool:
        assert saved.case
        theirs, their_profile = saved.case.signature, profile(saved.example)
        alike = holds(theirs, self.failure.symptom, self.failure.profile) or any(
            holds(theirs, own.case.signature, profile(own.example)) or holds(own.case.signature, theirs, their_profile)
            for own in self.reduced
        )
        # The operators around a failure, such as those in a branch, may be any.
        words, shared = self.failure.symptom.message, theirs.ops & self.failure.profile.ops
        sites = {(own.case.site.passes, own.case.verdict) for own in self.reduced if own.case and own.case.site.passes}
        is_same_place = (words and words == theirs.message) or (saved.case.site.passes, saved.case.verdict) in sites
        alike = alike or bool(self.fixed and shared and is_same_place)
        return alike and not any(fails(judge, each, saved) for each in self.fixed)


def hunts(bench: Bench, folder: Path, old_python: str, only: Sequence[str]) -> dict[str, list[Bug]]:
    """By the release that fails, or under "" if none does."""
    table, judge = defaultdict(list), bench.judge

    @cache
    def installed(name: str) -> list[str]:
        return [each for each, probed in probe(bench, [f"{name}@{old_python}", name]).items() if not probed.error]

    for path in sorted(folder.glob("*/about.json")):
        name = json.loads(path.read_text())["target"]
        if name in (only or [name]):
            releases, reproducer = installed(name), open_saved(path.parent)
            failing = [each for each in releases if fails(judge, each, reproducer)]
            table[failing[0] if failing else ""].append(Bug(reproducer, [r for r in releases if r not in failing]))
    return table


def findings(python: str, flags: Sequence[str], work: Path) -> Iterator[Saved]:
    """The cases of a run as they appear. Closing the iterator ends the run."""
    folders = ["--cases", str(work / "cases"), "--out", str(work / "out")]
    command = [python, "-P", "-m", "opdiff.harness", "fuzz", *flags, *folders]
    seen, running = set(), True
    blank = os.environ | {"XDG_CACHE_HOME": str(work / "cache")}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=blank) as run:
        try:
            while running:
                with suppress(subprocess.TimeoutExpired):
                    running = run.wait(POLL_SECONDS) is None
                for folder in sorted({*work.glob("cases/[!.]*")} - seen):
                    seen.add(folder)
                    # A smaller case may have replaced it just now.
                    with suppress(BadInput, OSError):
                        if (saved := open_saved(folder)).case and not saved.case.pending:
                            yield saved
        finally:
            run.terminate()


def hunt(python: str, flags: Sequence[str], bugs: Sequence[Bug], work: Path) -> dict[Bug, float]:
    """The seconds after which each bug had a reduced case."""
    found, start = dict.fromkeys(bugs, math.inf), time.monotonic()
    with Judge() as judge:
        for saved in findings(python, flags, work):
            seconds = time.monotonic() - start
            found |= {bug: seconds for bug in bugs if found[bug] == math.inf and bug.is_cause_of(judge, saved)}
            if max(found.values()) < math.inf:
                break
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("old_python")
    parser.add_argument("--time", default="4m")
    parser.add_argument("--seed", action="append")
    parser.add_argument("--beside", metavar="PYTHON")
    parser.add_argument("--target", action="append", help="only the bugs of these targets")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the cases and reports")
    arguments, flags = parser.parse_known_args()
    pythons = {"this": sys.executable} | ({"beside": arguments.beside} if arguments.beside else {})
    times: dict[str, list[float]] = {side: [] for side in pythons}
    with Pool(Bench(Plan(reduce_seconds=SECONDS_PER_REPRODUCER))) as pool, TemporaryDirectory() as temporary:
        table = hunts(pool.bench, arguments.folder, arguments.old_python, arguments.target)
        for bug in table.pop("", ()):
            print(f"{bug.reproducer.folder.name}: DOES NOT FAIL")
        for target, bugs in table.items():
            for bug in bugs:
                bug.reduce(pool, target)
            for seed in arguments.seed or ["1"]:
                work = (arguments.keep or Path(temporary)) / f"{target.split('@')[0]}{'-old' * ('@' in target)}-{seed}"
                own = ["--target", target, "--time", arguments.time, "--seed", seed, *flags]
                with ThreadPoolExecutor() as threads:
                    runs = {side: threads.submit(hunt, each, own, bugs, work / side) for side, each in pythons.items()}
                for bug in bugs:
                    for side, run in runs.items():
                        times[side].append(run.result()[bug])
                    seconds = ", ".join(f"{side} {each[-1]:.0f} s" for side, each in times.items())
                    print(f"{bug.reproducer.folder.name}, seed {seed}: {seconds}", flush=True)
    for side, seconds in times.items():
        count = sum(each < math.inf for each in seconds)
        print(f"{side}: rediscovered {count} of {len(seconds)}, in a median of {statistics.median(seconds):.0f} s")


if __name__ == "__main__":
    main()
