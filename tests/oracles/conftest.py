import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from in_process import example

from opdiff.engine.example import complete
from opdiff.harness.baseline.script import case_files
from opdiff.harness.files import write_folder
from opdiff.harness.judging.judge import Judge
from opdiff.oracles.process import ENVIRONMENT
from opdiff.oracles.targets import parse

WITHOUT_OPDIFF = "import runpy, sys; sys.modules['opdiff'] = None; runpy.run_path(sys.argv[1], run_name='__main__')"


@pytest.fixture
def judge():
    with Judge(timeout=600) as judge:
        yield judge


@pytest.fixture
def subtraction():
    """Two outputs, two operands that do not commute, an unread input, and a symbolic dim at two lengths."""
    text = "(float[n] x, float unread, float[n] y) => (float[n] d, float[n] r) { d = Sub(x, y)  r = Relu(d) }"
    first = example(text, x=[1, 5], unread=0, y=[4, 2])
    second = example(text, x=[9, 8, 7], unread=0, y=[1, 9, 3])
    return complete(first.model, first.steps + second.steps)


@pytest.fixture
def check_repro(subtraction, tmp_path):
    """Runs a target's repro.py elsewhere, on a case whose second step has a wrong stored output."""

    def check(name, needs_opdiff=False):
        folder = tmp_path / "saved" / "case"
        write_folder(folder, case_files(subtraction, parse(name), 600))
        onnx.save_tensor(onnx.numpy_helper.from_array(np.ones(7, np.float32)), folder / "test_data_set_1/output_0.pb")
        command = [sys.executable, *([] if needs_opdiff else ["-c", WITHOUT_OPDIFF]), folder / "repro.py"]
        # With these set it need not start itself again, which would undo WITHOUT_OPDIFF.
        environment = os.environ | ENVIRONMENT | {"MALLOC_PERTURB_": "165"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        failures = [line for line in done.stdout.splitlines() if line.startswith("FAILED")]
        assert (done.returncode, failures) == (1, ["FAILED: output d in step 1"]), done.stderr

    return check
