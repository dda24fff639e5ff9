"""Whatever a target does and whenever a run ends, each failing verdict has one outcome, and none is lost."""

import random
import tempfile
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import toy_runtime
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from opdiff.harness.baseline.case import Outcome
from opdiff.harness.baseline.replay import open_saved
from opdiff.harness.baseline.store import Store
from opdiff.harness.budget import OutOfTime
from opdiff.harness.judging.workers import Workers
from opdiff.harness.reporting.report import Report
from opdiff.harness.reporting.status import exit_status
from opdiff.harness.reporting.stored import read_report
from opdiff.harness.reporting.writers.files import FileWriter
from opdiff.harness.running import runs
from opdiff.harness.running.config import Config
from opdiff.harness.running.executors import InProcessExecutor, Lost, perform
from opdiff.harness.running.fuzz.loop import FuzzLoop
from opdiff.harness.running.job import Job
from opdiff.harness.running.session import Session
from opdiff.harness.triage.pipeline import Triage
from opdiff.oracles.process import Answer

TARGETS = ["first:run", "second:run"]
FAILURES = {
    "crash": Answer(failure="crash", message="killed by SIGSEGV.", ending="killed by SIGSEGV"),
    "timeout": Answer(failure="timeout", message="no answer"),
    "error": Answer(failure="error", message="RuntimeError: no"),
}
FAULTS = st.lists(
    st.tuples(
        st.sampled_from(TARGETS),
        st.sampled_from(["Neg", "Abs"]),
        st.sampled_from([*FAILURES, "value", "shape"]),
        st.sampled_from([1.0, 1.0, 0.5, 0.05]),
    ),
    min_size=1,
    max_size=3,
)


class Erratic(Workers):
    """Its targets have no process. Each fault strikes its operator by a chance."""

    def __init__(self, faults, seed, is_stopped):
        super().__init__(is_stopped=is_stopped)
        self.faults, self.random, self.struck, self.calls = faults, random.Random(seed), 0, 0

    def launch(self, names):
        pass

    def worker(self, name):
        return SimpleNamespace(max_opset=None, largest=None, version="1", location="", prefix="")

    def version(self, name):
        return "1"

    def call(self, name, function, *arguments):
        return Answer(failure="unsupported")

    def ask(self, name, example, timeout=None, reuse=False, **more):
        self.check_time()
        self.calls += 1
        try:
            outputs = [toy_runtime.right(onnx.load_from_string(example.serialized), feeds) for feeds in example.steps]
        except NotImplementedError:
            return Answer(failure="unsupported")
        for target, op, kind, chance in self.faults:
            if target == name and op in example.model.ops and self.random.random() < chance:
                self.struck += kind != "value"
                spoil = (lambda y: np.full_like(y, 77)) if kind == "value" else (lambda y: y[None])
                return FAILURES.get(kind) or Answer([[spoil(np.asarray(y)) for y in step] for step in outputs])
        return Answer(outputs)


class Mortal(InProcessExecutor):
    """Its job is killed at the end of some of its tasks, so that their results are lost."""

    def __init__(self, job, deaths):
        super().__init__(job)
        self.deaths, self.tasks = deaths, count()

    def submit(self, task, deliver):
        is_doomed, done = next(self.tasks) in self.deaths, perform(task, self.job, deliver)
        deliver(Lost() if is_doomed else done)


def run(folder, faults, seed, report, length, last_call=None, deaths=()):
    """Returns how often a fault surely showed."""
    config = Config(
        targets=TARGETS,
        ops=["Neg", "Abs"],
        families=["node"],
        seed=seed,
        cases=str(folder / "cases"),
        reduce_seconds=0.05,
        witnesses=False,
        **length,
    )

    def is_stopped():
        return last_call is not None and job.workers.calls >= last_call

    job, report.settings = Job(config), config.model_dump()
    job.workers = Erratic(faults, seed, is_stopped)
    session = Session(config, report, [FileWriter(report, folder)], is_stopped)
    session.emit(runs._ending(session, lambda session: FuzzLoop(session, Mortal(job, deaths)).run()))
    return job.workers.struck


def check(folder, struck):
    """By what is on disk alone."""
    report = read_report(folder)
    outcomes = [report.outcomes(name) for name in report.targets]
    assert [sum(each.values()) for each in outcomes] == [results.failed for results in report.targets.values()]
    assert all(sum(each.verdicts.values()) + each.skipped == report.examples for each in report.targets.values())
    assert not any(each[Outcome.KNOWN] for each in outcomes), "nothing was accepted"
    if struck or any(results.failed for results in report.targets.values()):
        assert exit_status(report) == (2 if report.error else 1) and report.findings
    assert all(open_saved(Path(entry.case)).case.is_pending == entry.pending for entry in report.findings)
    assert {Path(entry.case).name for entry in report.findings} == {
        case.name for case in Store(folder / "cases").cases()
    }
    return report


@pytest.fixture(autouse=True)
def without_waiting(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    monkeypatch.setattr("opdiff.harness.running.fuzz.loop._LEAST_SECONDS", 0.01)
    monkeypatch.setattr("opdiff.harness.running.fuzz.loop._LEAST_GRACE", 0.0)


@settings(
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    faults=FAULTS,
    seed=st.integers(0, 99),
    length=st.sampled_from([{"examples": 12}, {"seconds": 0.02}, {"seconds": 0.2}]),
    last_call=st.none() | st.integers(1, 150),
    deaths=st.sets(st.integers(2, 12), max_size=2),
)
def test_outcomes_add_up_and_no_failure_is_green(faults, seed, length, last_call, deaths):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        struck = run(folder, faults, seed, Report({}), length, last_call, deaths)
        report = check(folder, struck)
        assert not report.faults
        run(folder, faults, seed, report, {"examples": report.resume["next"] + 2})
        assert not check(folder, struck).entries(Outcome.PENDING), "a resumed run goes on with what was pending"


@pytest.mark.parametrize("error", [ZeroDivisionError, OutOfTime])
def test_a_failure_outlives_its_triage(tmp_path, monkeypatch, error):
    def advance(*_):
        raise error

    monkeypatch.setattr(Triage, "advance", advance)
    report = check(tmp_path, run(tmp_path, [("first:run", "Neg", "crash", 1.0)], 0, Report({}), {"seconds": 0.3}))
    assert bool(report.faults) == (error is ZeroDivisionError)


def test_the_next_run_goes_on_with_what_is_pending(tmp_path):
    faults = [("first:run", "Neg", "crash", 1.0), ("first:run", "Abs", "crash", 1.0)]
    assert check(tmp_path, run(tmp_path, faults, 0, Report({}), {"examples": 9}, last_call=6)).entries(Outcome.PENDING)
    report = check(tmp_path, run(tmp_path, faults, 1, Report({}), {"examples": 1}))
    assert report.entries(Outcome.NEW) and not report.entries(Outcome.PENDING)
