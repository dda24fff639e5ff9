"""Compares the bugs of a folder of accepted cases with their causes, which are counted by the text of the reason.

python benchmarks/grouping.py [FOLDER] [--show]
"""

import argparse
from collections import Counter
from pathlib import Path

from opdiff.harness.baseline.store import Store
from opdiff.harness.reporting.bugs import Severity, group


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("cases"))
    parser.add_argument("--show", action="store_true", help="list the bugs that hold several causes")
    arguments = parser.parse_args()
    bugs = group(case for case in Store(arguments.folder).cases() if case.reason)
    reasons = [{case.reason for case in bug.cases} for bug in bugs]
    causes, mixed = (
        Counter(each for own in reasons for each in own),
        [b for b, own in zip(bugs, reasons) if len(own) > 1],
    )
    cases = sum(len(bug.cases) for bug in bugs)
    print(f"{cases} cases, {len(bugs)} bugs, {len(causes)} causes: {len(bugs) / len(causes):.2f} bugs a cause")
    print(
        f"{len(mixed)} bugs hold several causes, and {sum(n > 1 for n in causes.values())} causes stand in several bugs"
    )
    crashes = [case for bug in bugs if bug.severity == Severity.CRASH for case in bug.cases]
    print(f"{sum(bool(case.site.frames) for case in crashes)} of {len(crashes)} crashes have frames")
    optimizers = [bug for bug in bugs if bug.target == "onnxruntime-opt"]
    named = sum(any(case.site.passes for case in bug.cases) for bug in optimizers)
    print(f"{named} of {len(optimizers)} bugs of onnxruntime-opt name their pass")
    for bug in mixed if arguments.show else ():
        print(f"\n{bug.id} {bug.site}", *(f"  {case.name}: {case.reason[:100]}" for case in bug.cases), sep="\n")


if __name__ == "__main__":
    main()
