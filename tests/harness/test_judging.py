"""Verdicts: what is admitted, what is caught, and who gets the blame."""

from dataclasses import replace

import numpy as np
import pytest
from in_process import example, running
from single_node import computed, f32

from opdiff.engine.ir.dtypes import FLOAT32
from opdiff.engine.ir.graph import TensorType
from opdiff.engine.numerics.tensor import Tensor
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.judging import inferred_shapes
from opdiff.harness.judging.compare import compare
from opdiff.harness.judging.symptom import symptom
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.harness.triage.describe import witnessed

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("value", "radius", "actual", "verdict"),
    [
        ([1.0], 0.25, f32([1.25]), "pass"),
        ([1.0], 0.25, f32([1.26]), "value"),
        ([1.0], 0.25, f32([NAN]), "value"),
        ([NAN], None, f32([NAN]), "pass"),
        ([NAN], None, f32([1]), "value"),
        ([INF], None, f32([-INF]), "value"),
        ([INF], None, f32([3e38]), "value"),
        ([0.0], None, f32([-0.0]), "pass"),
        ([1.0], INF, f32([NAN]), "inconclusive"),
        ([1.0, 1.0], [INF, 0], f32([7, 2]), "value"),
        ([1.0], INF, f32([[1]]), "shape"),
        ([1.0], INF, np.ones(1), "dtype"),
        ([1.0], None, None, "shape"),
        ([], None, f32([]), "pass"),
    ],
)
def test_floats(value, radius, actual, verdict):
    assert compare(Tensor(value, FLOAT32, radius), actual).verdict == verdict


@pytest.mark.parametrize(("dtype", "value"), [(np.int64, 2**63 - 1), (np.int64, -(2**62)), (np.uint64, 2**64 - 1)])
def test_large_integers_are_compared_exactly(dtype, value):
    expected = Tensor.of(np.array([value], dtype))
    assert compare(expected, np.array([value], dtype)).verdict == "pass"
    assert compare(expected, np.array([value - 1], dtype)).verdict == "value"


@pytest.mark.parametrize(
    ("value", "actual", "slight", "nan"),
    [
        ([1000, 1], [1001, 1.001], True, False),
        ([1000, 1], [1000, -1], False, False),
        ([3.4e38], [INF], True, False),
        ([1, 1], [9, NAN], False, True),
        ([INF], [NAN], False, False),
    ],
)
def test_severity_is_measured_for_each_element(value, actual, slight, nan):
    judgement = compare(Tensor.of(f32(value)), f32(actual))
    assert (judgement.verdict, judgement.slight, judgement.nan) == ("value", slight, nan)


def test_an_overflow_must_show_in_a_result_and_is_open_downstream():
    assert compare(computed("Mul", f32([1e30]), f32([1e30])), f32([INF])).verdict == "pass"
    assert compare(computed("Mul", f32([1e30]), f32([1e30])), f32([3e38])).verdict == "value"
    chain = example("(float[1] x) => (float[1] z) { y = Mul(x, x)\n z = Div(y, x) }", x=[1e30])
    assert compare(chain.values[0]["z"], f32([INF])).verdict == "inconclusive"


def test_integer_overflow_is_open_and_its_neighbours_are_not():
    total = computed("Add", np.int8([127, 126]), np.int8([1, 1]))
    assert compare(total, np.int8([127, 127])).verdict == "pass"
    assert compare(total, np.int8([-128, 126])).verdict == "value"


@pytest.fixture(scope="module")
def runner():
    with running() as runner:
        yield runner


def test_oracles_that_agree_put_the_blame_on_the_engine(runner):
    wrong = example("(float[1] x) => (float[1] y) { y = Neg(x) }", x=[1])
    assert runner.run("numpy", wrong).verdict == "pass"
    wrong = replace(wrong, known_values=[wrong.values[0] | {"y": Tensor.of(f32([5]))}])
    assert runner.run("numpy", wrong).verdict == "value"
    failure = runner.run("onnxruntime", wrong)
    signature = Signature.of(failure)
    case = witnessed(runner, failure, signature, ["torch"]).case
    assert (case.target, case.agreeing) == ("numpy", ["onnxruntime", "torch"])
    assert case.accepted("the specification backs the engine").target == "onnxruntime"


def test_one_runtime_with_and_without_its_optimizer_is_one_witness(runner):
    strings = example("(string[1, 2] x) => (string[2] y) <int64 i = {0}> { y = Gather(x, i) }", x=[["a", "b"]])
    assert [runner.run(name, strings).verdict for name in ("onnxruntime", "onnxruntime-opt")] == ["value"] * 2
    assert runner.blame.dissenters(strings, "onnxruntime-opt") == []


def test_a_wrong_inference_is_a_finding_against_shapes(monkeypatch):
    right = example("(float[n] x) => (float[m] y) { y = Concat<axis = 0>(x, x) }", x=[1, 2, 3])
    assert inferred_shapes.judge_inference(right).verdict == "pass"
    inference = inferred_shapes.infer(right.model)
    inference.types["y"] = TensorType(FLOAT32, (inference.types["x"].dims[0] + 2,))
    monkeypatch.setattr(inferred_shapes, "infer", lambda _: inference)
    assert inferred_shapes.judge_inference(right).verdict == "shape"


def test_error_texts_are_compared_without_names_and_numbers():
    neg = example("(float[1] first) => (float[1] y) { y = Neg(first) }", first=[1])

    def message(text):
        return symptom(Judgement(Verdict.ERROR, text), neg).message

    plain = message("/src/a/neg.cc:12 Neg node 'n1': first has tensor(float) of shape {2,3}")
    assert plain == message("/build/neg.cc:99 Neg node 'other': first has tensor(int64) of shape {4}")
    assert plain != message("/src/a/neg.cc:12 Neg node 'n1': first is null")
