"""How many real bugs a run rediscovers when it is given nothing but the target.

    python benchmarks/known_bugs.py FOLDER OLD_PYTHON [--time 4m] [--seed N]... [--beside PYTHON] [--target T]...
        [--keep DIR] [flags of opdiff fuzz]

FOLDER holds reproducers in the backend-test layout, each with an about.json that names its `target`. OLD_PYTHON has
older releases of the targets. A bug is hunted on whichever of the two environments its reproducer fails on, the old one
first. The reproducer is reduced like any failure. A case counts if it fails again, if its signature or the reproducer's
holds for the other, and if it passes on any release that the reproducer passes on. Where there is such a release, an
operator in common will do too, with the same error text, or the same verdict from the same pass of an optimizer.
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

from opdiff.harness.baseline.case import Stage
from opdiff.harness.baseline.feature import FeatureSet
from opdiff.harness.baseline.features import features_of
from opdiff.harness.baseline.replay import Saved, open_saved
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.errors import BadInput
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.runner import Runner
from opdiff.harness.judging.symptom import Symptom
from opdiff.harness.judging.verdicts import Verdict
from opdiff.harness.judging.workers import Workers
from opdiff.harness.reporting.report import Report
from opdiff.harness.reporting.tally import Tally
from opdiff.harness.running.config import Config
from opdiff.harness.running.executors import InProcessExecutor
from opdiff.harness.running.job import Job, start_targets
from opdiff.harness.running.review import Review
from opdiff.harness.running.session import Failed, Session
from opdiff.harness.triage.describe import pending

WRONG_RESULTS = [Verdict.VALUE, Verdict.SHAPE]
POLL_SECONDS = 3
SECONDS_PER_REPRODUCER = 5


def fails(runner: Runner, target: str, saved: Saved) -> bool:
    return runner.run(target, saved.example).fails


def holds(signature: Signature, seen: Symptom, found: FeatureSet) -> bool:
    """One fault gives wrong values on a square matrix, and a wrong shape on another, more or less gross."""
    verdicts = WRONG_RESULTS if seen.verdict in WRONG_RESULTS else [seen.verdict]
    symptoms = [Symptom(verdict=each, message=seen.message, slight=True, ending=seen.ending) for each in verdicts]
    return any(form.trigger_in(found) is not None and any(map(form.covers, symptoms)) for form in signature.forms)


@dataclass(eq=False)
class Bug:
    reproducer: Saved
    fixed: list[str]
    """The releases on which it passes."""
    failure: Observation = field(init=False)
    reduced: list[Saved] = field(init=False)

    def reduce(self, job: Job, target: str) -> None:
        self.failure = Runner(job.workers).run(target, self.reproducer.example)
        with TemporaryDirectory() as folder:
            session = Session(Config(targets=[target], cases=folder), Report({}))
            session.start(InProcessExecutor(job))
            session.begin([])
            review, record = Review(session), pending(job.workers, self.failure, Stage.RAW)
            # The edits of a reduction meet other bugs, whose cases must not stand for this one.
            own = session.count(Tally(), [Failed(target, self.failure.verdict, [record])])
            cases = {each.folder: each.case.verdict for each in review.drain(own)}
            alike = [folder for folder, verdict in cases.items() if verdict == self.failure.verdict]
            self.reduced = list(map(open_saved, alike or cases))

    def is_cause_of(self, runner: Runner, saved: Saved) -> bool:
        assert saved.case
        # A failure that never came again has no trigger, so its signature would hold for any bug of its operator.
        if not saved.case.recurs:
            return False
        theirs, their_features = saved.case.signature, features_of(saved.example)
        alike = holds(theirs, self.failure.symptom, features_of(self.failure.example)) or any(
            holds(theirs, own.case.signature, features_of(own.example))
            or holds(own.case.signature, theirs, their_features)
            for own in self.reduced
        )
        # The operators around a failure, such as those in a branch, may be any.
        words, shared = self.failure.symptom.message, theirs.ops & features_of(self.failure.example).ops
        sites = {(own.case.site.passes, own.case.verdict) for own in self.reduced if own.case and own.case.site.passes}
        is_same_place = (words and words == theirs.message) or (saved.case.site.passes, saved.case.verdict) in sites
        alike = alike or bool(self.fixed and shared and is_same_place)
        return alike and not any(fails(runner, each, saved) for each in self.fixed)


def hunts(job: Job, folder: Path, old_python: str, only: Sequence[str]) -> dict[str, list[Bug]]:
    """By the release that fails, or under "" if none does."""
    table, runner = defaultdict(list), Runner(job.workers)

    @cache
    def installed(name: str) -> list[str]:
        return [each for each, probed in start_targets([f"{name}@{old_python}", name], job).items() if not probed.error]

    for path in sorted(folder.glob("*/about.json")):
        name = json.loads(path.read_text())["target"]
        if name in (only or [name]):
            releases, reproducer = installed(name), open_saved(path.parent)
            failing = [each for each in releases if fails(runner, each, reproducer)]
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
                        if (saved := open_saved(folder)).case and not saved.case.is_pending:
                            yield saved
        finally:
            run.terminate()


def hunt(python: str, flags: Sequence[str], bugs: Sequence[Bug], work: Path) -> dict[Bug, float]:
    """The seconds after which each bug had a reduced case."""
    found, start = dict.fromkeys(bugs, math.inf), time.monotonic()
    with Workers() as workers:
        for saved in findings(python, flags, work):
            seconds = time.monotonic() - start
            found |= {
                bug: seconds for bug in bugs if found[bug] == math.inf and bug.is_cause_of(Runner(workers), saved)
            }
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
    job = Job(Config(reduce_seconds=SECONDS_PER_REPRODUCER, witnesses=False))
    with job.workers, TemporaryDirectory() as temporary:
        table = hunts(job, arguments.folder, arguments.old_python, arguments.target)
        for bug in table.pop("", ()):
            print(f"{bug.reproducer.folder.name}: DOES NOT FAIL")
        for target, bugs in table.items():
            for bug in bugs:
                bug.reduce(job, target)
            for seed in arguments.seed or ["1"]:
                work = (
                    arguments.keep or Path(temporary)
                ) / f"{target.split('@')[0]}{'-old' if '@' in target else ''}-{seed}"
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
