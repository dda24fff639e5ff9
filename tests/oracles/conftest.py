from dataclasses import replace

import numpy as np
import pytest
from in_process import example, running
from run_scripts import endings

from opdiff.engine.example import Example, complete
from opdiff.engine.numerics.tensor import Tensor
from opdiff.harness.files import write_folder
from opdiff.harness.judging.answers import judge_answer
from opdiff.harness.triage.describe import described


@pytest.fixture
def runner():
    with running() as runner:
        yield runner


@pytest.fixture
def subtraction():
    """Two outputs, two operands that do not commute, an unread input, and a symbolic dim at two lengths."""
    text = "(float[n] x, float unread, float[n] y) => (float[n] d, float[n] r) { d = Sub(x, y)  r = Relu(d) }"
    first = example(text, x=[1, 5], unread=0, y=[4, 2])
    second = example(text, x=[9, 8, 7], unread=0, y=[1, 9, 3])
    return complete(first.model, first.steps + second.steps)


@pytest.fixture
def check_repro(subtraction, runner, tmp_path):
    """A target's repro.py, run elsewhere, fails if the second step's output is expected wrongly, and else passes."""

    def check(name):
        wrong = Tensor.of(np.ones(7 if runner.workers.target(name).infers else 3, np.float32))
        values = [subtraction.values[0], subtraction.values[1] | {"d": wrong}]
        failure = runner.run(name, mistaken := Example(subtraction.model, subtraction.steps, known_values=values))
        # An optimizer's baseline fails the mistaken expectation too, which would excuse it.
        failure = replace(failure, judgement=judge_answer(mistaken, failure.answer, runner.workers.target(name)))
        for folder, expecting in (("wrong", mistaken), ("right", subtraction)):
            _, files = described(runner, replace(failure, example=expecting), (), is_flaky=False)
            write_folder(tmp_path / "saved" / folder, files)
        scripts = [tmp_path / "saved" / folder / "repro.py" for folder in ("wrong", "right")]
        failing, passing = endings(scripts, cwd=tmp_path / "saved")
        assert failing.startswith("AssertionError") and passing == "passed", (failing, passing)
        assert len(scripts[0].read_text().splitlines()) < 80

    return check
