"""The command line without a process of its own, and small models to give it."""

import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from subprocess import CompletedProcess
from unittest.mock import patch

import numpy as np
import onnx
import pytest

from opdiff.engine.example import complete
from opdiff.engine.ir.proto import from_proto
from opdiff.generators.scope import Scope
from opdiff.harness.baseline.case import Stage
from opdiff.harness.baseline.match import Known
from opdiff.harness.budget import OutOfTime
from opdiff.harness.cli import main
from opdiff.harness.judging.runner import Runner
from opdiff.harness.judging.workers import Workers
from opdiff.harness.reporting.report import Report
from opdiff.harness.running.executors import InProcessExecutor
from opdiff.harness.running.fuzz.loop import FuzzLoop
from opdiff.harness.running.session import Session
from opdiff.harness.triage.causes import Unsaved
from opdiff.harness.triage.describe import pending
from opdiff.harness.triage.pipeline import Triage


def opdiff(*arguments):
    out, error = StringIO(), StringIO()
    argv = patch.object(sys, "argv", ["opdiff", *map(str, arguments)])
    # A fuzzing run would take over the test process's signals.
    with argv, patch("signal.signal"), redirect_stdout(out), redirect_stderr(error), pytest.raises(SystemExit) as stop:
        main()
    return CompletedProcess(arguments, stop.value.code, out.getvalue(), error.getvalue())


def refusal(*arguments):
    """The one line with which a command exits 2."""
    result = opdiff(*arguments)
    assert result.returncode == 2, result.stdout + result.stderr
    [line] = [line for line in result.stderr.splitlines() if not line.startswith(("seed ", "made up ", "imported "))]
    return line


def model(text, opset=20):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "other" : 1]> main {text}')


def example(text, opset=20, **feeds):
    parsed = from_proto(model(text, opset))
    return complete(parsed, [{name: np.asarray(feed, parsed.graph.inputs[name].dtype) for name, feed in feeds.items()}])


def fuzz_here(config, job, until_red=False):
    """A fuzzing run on a job that outlives it. With `until_red`, it stops at its first case."""
    report = Report(config.model_dump())
    session = Session(config, report, is_stopped=lambda: until_red and bool(report.entries("new", "flaky")))
    with suppress(OutOfTime):
        FuzzLoop(session, InProcessExecutor(job)).run()
    return report


@contextmanager
def running(timeout=600):
    with Workers(timeout) as workers:
        yield Runner(workers)


class Explainer:
    """Triage without a folder. It knows the cases that it has made."""

    def __init__(self, runner, known=None):
        self.runner, self.known = runner, known or Known()

    def causes(self, name, failing, targets=None):
        waiting, causes = [pending(self.runner.workers, self.runner.run(name, failing), Stage.RAW)], []
        while waiting:
            triage = Triage(
                self.runner, targets or [name], self.known, lambda *_: None, Scope(), 600, asks_oracles=False
            )
            for cause in triage.advance(waiting.pop(0)):
                is_final = not isinstance(cause, Unsaved) or cause.case.stage in (Stage.UNREDUCED, Stage.GENERALIZED)
                if is_final and isinstance(cause, Unsaved):
                    self.known = self.known.including(cause.case, [cause.failure.target])
                (causes if is_final else waiting).append(cause)
        return causes
