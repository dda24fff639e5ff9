"""The command line without a process of its own, and small models to give it."""

import sys
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from io import StringIO
from subprocess import CompletedProcess
from unittest.mock import patch

import numpy as np
import onnx
import pytest

from opdiff.engine.example import complete
from opdiff.engine.ir.proto import from_proto
from opdiff.harness.baseline.failure import Failure
from opdiff.harness.baseline.known import Known
from opdiff.harness.cli import main
from opdiff.harness.reporting.report import Report
from opdiff.harness.running.campaign import Campaign
from opdiff.harness.running.session import Session
from opdiff.harness.triage.causes import Finding
from opdiff.harness.triage.finding import pending
from opdiff.harness.triage.triage import Triage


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
    [line] = [line for line in result.stderr.splitlines() if not line.startswith(("seed ", "made up "))]
    return line


def model(text, opset=20):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "other" : 1]> main {text}')


def example(text, opset=20, **feeds):
    parsed = from_proto(model(text, opset))
    return complete(parsed, [{name: np.asarray(feed, parsed.graph.inputs[name].dtype) for name, feed in feeds.items()}])


def fuzz_here(plan, pool, until_red=False):
    """A fuzzing run on a pool that outlives it. With `until_red`, it stops at its first case."""
    report = Report(plan.model_dump())
    session = Session(plan, report, is_stopped=lambda: until_red and bool(report.entries("new", "flaky")))
    Campaign(session, lambda _: nullcontext(pool)).run()
    return report


class Explainer:
    """Triage without a folder. It knows the cases that it has made."""

    def __init__(self, judge):
        self.judge, self.known = judge, Known()

    def causes(self, name, failing, targets=None):
        waiting, causes = [pending(self.judge, Failure(name, failing, self.judge.verdict(name, failing)))], []
        while waiting:
            for cause in Triage(self.judge, targets or [name], self.known, 600).improve(waiting.pop(0)):
                if isinstance(cause, Finding) and not cause.case.pending:
                    self.known = self.known.including(cause.case, [cause.failure.target])
                (waiting if cause.case.pending else causes).append(cause)
        return causes
