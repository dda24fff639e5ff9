"""How many real bugs a run rediscovers when it is given nothing but the target.

    python benchmarks/known_bugs.py FOLDER OLD_PYTHON [--time 10m] [--jobs N] [--target T]...

FOLDER holds reproducers in the backend-test layout, each with an about.json that names its `target`, `ops` and
`symptom`. OLD_PYTHON has older releases of the targets. A bug is hunted on whichever of the two environments its
reproducer fails on, the old one first. A case is a candidate if it has no operator that the reproducer lacks, if its
signature holds for the reproducer, and if it passes wherever the reproducer does.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from opdiff.harness.judge import Judge
from opdiff.harness.replay import Saved, open_saved
from opdiff.harness.store import Store
from opdiff.harness.traits import profile


def fails(judge: Judge, target: str, saved: Saved) -> bool:
    return judge.verdict(target, saved.example).verdict.is_finding


def resembles(case: Saved, bug: Saved) -> bool:
    """The reproducer is not reduced, so it may hold more operators than the case."""
    assert case.case
    signature, found = case.case.signature, profile(bug.example)
    return signature.ops <= found.ops and signature.triggered_by(replace(found, ops=signature.ops))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("old_python")
    parser.add_argument("--time", default="10m")
    parser.add_argument("--target", action="append", help="only the bugs of these targets")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the cases and reports")
    arguments, flags = parser.parse_known_args()
    hunts, found = defaultdict(list), 0
    with Judge() as judge, TemporaryDirectory() as temporary:
        for path in sorted(arguments.folder.glob("*/about.json")):
            name, bug = json.loads(path.read_text())["target"], open_saved(path.parent)
            if name in (arguments.target or [name]):
                releases = [f"{name}@{arguments.old_python}", name]
                failing = [each for each in releases if fails(judge, each, bug)]
                hunts[failing[0] if failing else ""].append((bug, [each for each in releases if each not in failing]))
        for number, (target, bugs) in enumerate(hunts.items()):
            work = (arguments.keep or Path(temporary)) / str(number)
            folders = ["--cases", str(work / "cases"), "--out", str(work / "out")]
            if target:
                command = ["-P", "-m", "opdiff.harness", "fuzz", "--target", target, "--time", arguments.time]
                subprocess.run([sys.executable, *command, *folders, *flags], capture_output=True, check=False)
            cases = [open_saved(work / "cases" / case.name) for case in Store(work / "cases").cases()]
            for bug, fixed in bugs:
                same = [c for c in cases if resembles(c, bug) and not any(fails(judge, each, c) for each in fixed)]
                found += bool(same)
                print(f"{bug.folder.name}: {same[0].folder.name if same else 'MISSED' if target else 'DOES NOT FAIL'}")
    print(f"rediscovered {found} of {sum(map(len, hunts.values()))}")


if __name__ == "__main__":
    main()
