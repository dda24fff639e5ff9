"""How many real bugs a run rediscovers when it is given nothing but the target.

    python benchmarks/known_bugs.py FOLDER OLD_PYTHON [--time 10m] [--target T]... [--keep DIR] [flags of opdiff fuzz]

FOLDER holds reproducers in the backend-test layout, each with an about.json that names its `target`. OLD_PYTHON has
older releases of the targets. A bug is hunted on whichever of the two environments its reproducer fails on, the old one
first. The reproducer is reduced like any failure. A case counts if its signature or the reproducer's holds for the
other, and if it does not fail on a release that the reproducer passes on. A run ends once all its bugs are found.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from opdiff.harness.baseline.failure import Failure
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.baseline.standing import Saved, open_saved
from opdiff.harness.baseline.store import Store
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
POLL_SECONDS = 5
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


def findings(flags: Sequence[str], work: Path) -> Iterator[Saved]:
    """The cases of a run as they appear. Closing the iterator ends the run."""
    folders = ["--cases", str(work / "cases"), "--out", str(work / "out")]
    command = [sys.executable, "-P", "-m", "opdiff.harness", "fuzz", *flags, *folders]
    seen, running = set(), True
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        try:
            while running:
                with suppress(subprocess.TimeoutExpired):
                    running = run.wait(POLL_SECONDS) is None
                for case in Store(work / "cases").cases():
                    if case.name not in seen and not case.pending:
                        seen.add(case.name)
                        # A smaller case may have replaced it just now.
                        with suppress(BadInput):
                            yield open_saved(work / "cases" / case.name)
        finally:
            run.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("old_python")
    parser.add_argument("--time", default="10m")
    parser.add_argument("--target", action="append", help="only the bugs of these targets")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the cases and reports")
    arguments, flags = parser.parse_known_args()
    found = 0
    with Pool(Bench(Plan(reduce_seconds=SECONDS_PER_REPRODUCER))) as pool, TemporaryDirectory() as temporary:
        judge, table = pool.bench.judge, hunts(pool.bench, arguments.folder, arguments.old_python, arguments.target)
        for target, bugs in table.items():
            work = (arguments.keep or Path(temporary)) / (target.split("@")[0] + "-old" * ("@" in target))
            for bug in bugs if target else ():
                bug.reduce(pool, target)
            missing, start = list(bugs), time.monotonic()
            for saved in findings(["--target", target, "--time", arguments.time, *flags], work) if target else ():
                for bug in [each for each in missing if each.is_cause_of(judge, saved)]:
                    missing.remove(bug)
                    seconds = time.monotonic() - start
                    print(f"{bug.reproducer.folder.name}: {saved.folder.name} after {seconds:.0f} s", flush=True)
                if not missing:
                    break
            for bug in missing:
                print(f"{bug.reproducer.folder.name}: {'MISSED' if target else 'DOES NOT FAIL'}", flush=True)
            found += len(bugs) - len(missing)
    print(f"rediscovered {found} of {sum(map(len, table.values()))}")


if __name__ == "__main__":
    main()
