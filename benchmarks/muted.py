"""Whether the accepted cases hide new faults in their operators.

    python benchmarks/muted.py [--cases DIR] [--target T]... [--examples N] [OPERATOR...]

In each operator that has an accepted case, it plants four faults in turn, on just those inputs that pass today. For
each, a counted run has to exit with 1. Then the cases that the run trusted are asked about all the fault's failures.
"""

import argparse
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from opdiff.engine.example import Example
from opdiff.generators.nodes import GENERATORS
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate
from opdiff.harness.baseline.case import Outcome, Status
from opdiff.harness.baseline.store import Store
from opdiff.harness.budget import OutOfTime
from opdiff.harness.judging.answers import judge_answer
from opdiff.harness.judging.runner import Runner
from opdiff.harness.judging.verdicts import PASSED
from opdiff.harness.judging.workers import Workers
from opdiff.harness.reporting.report import Report
from opdiff.harness.reporting.status import exit_status
from opdiff.harness.running.config import Config
from opdiff.harness.running.executors import InProcessExecutor
from opdiff.harness.running.fuzz.loop import FuzzLoop
from opdiff.harness.running.job import Job
from opdiff.harness.running.session import Session
from opdiff.oracles.process import Answer

FAULTS = ("junk", "tail", "slight", "exception")


def spoilt(fault: str, y: Any) -> Any:
    if not isinstance(y, np.ndarray):
        return [spoilt(fault, each) for each in y] if isinstance(y, list) else y
    if fault == "slight":
        return np.asarray(y * y.dtype.type(1.003)) if y.dtype.kind == "f" else y
    with np.errstate(all="ignore"):
        junk = y + "x" if y.dtype.kind == "O" else ~y if y.dtype.kind == "b" else y.astype(float) * 3 + 7
        is_spoilt = np.arange(y.size).reshape(y.shape) >= (y.size - y.size // 4 if fault == "tail" else 0)
        return np.where(is_spoilt, np.asarray(junk).astype(y.dtype), y)


def planted(fault: str, answer: Answer) -> Answer:
    if fault == "exception":
        return Answer(failure="error", message="RuntimeError: a planted fault")
    return replace(answer, outputs=[[spoilt(fault, first), *others] for first, *others in answer.outputs])


class Planting(Workers):
    op = fault = ""

    def ask(self, name: str, example: Example, *more: Any, **options: Any) -> Answer:
        answer = super().ask(name, example, *more, **options)
        is_due = self.fault and self.op in example.model.ops and not answer.failure
        passes = is_due and judge_answer(example, answer, self.target(name)) == PASSED
        return planted(self.fault, answer) if passes else answer


def run(workers: Planting, config: Config) -> Session:
    """It stops at its first reduced case, since the exit status is settled by then."""
    report, job = Report(config.model_dump()), Job(config)
    session = Session(config, report, is_stopped=lambda: bool(report.entries(Outcome.NEW, Outcome.FLAKY)))
    job.workers = workers
    with suppress(OutOfTime):
        FuzzLoop(session, InProcessExecutor(job)).run()
    return session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ops", nargs="*")
    parser.add_argument("--cases", type=Path, default=Path("cases"))
    parser.add_argument("--target", action="append")
    parser.add_argument("--examples", type=int, default=40)
    arguments, totals = parser.parse_args(), Counter[str]()
    cases, targets = Store(arguments.cases).cases(), arguments.target or ["onnxruntime", "torch"]
    pairs = {(case.target, op) for case in cases for op in case.signature.ops if case.target in targets}
    with Planting() as workers, TemporaryDirectory() as scratch:
        for name, op in sorted(pair for pair in pairs if pair[1] in (arguments.ops or GENERATORS.ops())):
            recipes = [Recipe("node", op, 7, number) for number in range(arguments.examples)]
            drawn = generate(recipes, Scope(max_opset=workers.worker(name).max_opset or 99))
            workers.op, workers.fault, runner = op, "", Runner(workers)
            passing = [
                each for each in drawn if isinstance(each, Example) and runner.run(name, each).judgement == PASSED
            ]
            (own := Path(scratch, f"{name} {op}")).mkdir()
            for case in (
                each for each in cases if each.target == name and any(op in f.ops for f in each.signature.forms)
            ):
                shutil.copytree(arguments.cases / case.path, own / case.name, ignore=shutil.ignore_patterns("forms"))
            for workers.fault in FAULTS:
                if not (failures := [seen for each in passing if (seen := runner.run(name, each)).fails]):
                    continue
                chosen = {"targets": [name], "ops": [op], "families": ["node"], "examples": arguments.examples}
                limits = {"seed": 7, "reduce_seconds": 0.2, "witnesses": False}
                session = run(workers, Config(**chosen, **limits, cases=str(own), save_in=f"{own} {workers.fault}"))
                accepted = session.folders.known
                known = sum(
                    bool((case := accepted.case_for(each)) and case.status == Status.ACCEPTED) for each in failures
                )
                is_red = exit_status(session.report) == 1
                totals.update(faults=1, red=is_red, failures=len(failures), known=known)
                if known or not is_red:
                    print(f"{name} {op} {workers.fault}: {known} of {len(failures)} known, red: {is_red}", flush=True)
    print("{red} of {faults} faults exit with 1; {known} of their {failures} failures are known".format(**totals))


if __name__ == "__main__":
    main()
