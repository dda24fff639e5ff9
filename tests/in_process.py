"""The command line without a process of its own, and small models to give it."""

import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from subprocess import CompletedProcess
from unittest.mock import patch

import numpy as np
import onnx
import pytest

from opdiff.engine.example import complete
from opdiff.engine.ir.proto import from_proto
from opdiff.harness.cli import main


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
