"""A hazard or a shortcut gives one case, whichever values show it, and that case excuses nothing else."""

import numpy as np
import pytest
from in_process import example

from opdiff.harness.baseline.feature import Feature, Kind, of_kind
from opdiff.harness.baseline.features import features_of
from opdiff.harness.triage.causes import Match

RUNTIME = """
import numpy as np
import opdiff.engine
from onnx.numpy_helper import to_array

def changing(op, change):
    def run(model, feeds):
        outputs = opdiff.engine.run(model, feeds)
        if [node.op_type for node in model.graph.node] != op.split():
            return outputs
        leaves = feeds | {each.name: to_array(each) for each in model.graph.initializer}
        operands = [leaves.get(name) for node in model.graph.node for name in node.input]
        return [np.asarray(change(outputs[0], *operands)).astype(outputs[0].dtype)]
    return run

def by_quotient(second_bug):
    def change(y, a, b):
        with np.errstate(all="ignore"):
            return np.where(np.isinf(a / b), np.nan, y) + second_bug(a) if y.dtype.kind == "f" else y
    return change

def saturating(y, a, b, *zero_points):
    if zero_points or (a.dtype, b.dtype, a.ndim, b.ndim) != (np.uint8, np.int8, 1, 1) or len(a) != 2:
        return y
    return np.clip(y, -(2**15), 2**15 - 1)

mod = changing("Mod", by_quotient(lambda a: a == 0))
signed_mod = changing("Mod", by_quotient(lambda a: a == -1))
pairs = changing("MatMulInteger", saturating)
coarse = changing("DequantizeLinear MatMul", lambda y, w, *rest: y * (3 if (w < 0).any() else 1.003))
stepping = changing("DequantizeLinear Relu QuantizeLinear", lambda y, x, *rest: y ^ (32 if (x > 99).any() else 1))
"""


@pytest.fixture
def runtime():
    return RUNTIME


def mod(a, b):
    return example("(float[1] a, float[1] b) => (float[1] y) { y = Mod(a, b) }", 28, a=[a], b=[b])


def test_an_overflowing_quotient_is_one_cause_and_no_known_bug_swallows_it(explain):
    explain("mod", mod(0, 2))
    case = explain("mod", mod(3e38, 0.25)).case
    assert case.detail.endswith("got nan (1 of 1 elements wrong)")
    assert explain("mod", mod(3, 1e-39)) == Match(case, "runtime:mod")


def test_reducing_does_not_stray_onto_negative_numbers(explain):
    assert "got nan" in explain("signed_mod", mod(3e38, 0.25)).case.detail


def test_saturating_pairs_are_one_cause(explain):
    def product(a, b):
        return example("(uint8[2] a, int8[2] b) => (int32 y) { y = MatMulInteger(a, b) }", a=a, b=b)

    case = explain("pairs", product([255, 255], [-128, -128])).case
    assert Feature("MatMulInteger", "", "hazard", "pairs of 8-bit products past 16 bits") in case.signature.triggers[0]
    assert explain("pairs", product([200, 250], [127, 90])) == Match(case, "runtime:pairs")


NORM = "(float[2, 2] x, float[2] s) => (float[2, 2] y) { y = LayerNormalization(x, s) }"
SUM = "(int64[2] x) => (int64[1] y) { y = ReduceSum(x) }"


@pytest.mark.parametrize(
    ("text", "feeds", "is_reached"),
    [
        (NORM, {"x": [[1, 2], [100, 101]], "s": [1, 1]}, True),
        (NORM, {"x": [[100, 200], [101, 201]], "s": [1, 1]}, False),
        (NORM, {"x": [[7, 7], [1, 2]], "s": [1, 1]}, False),
        (SUM, {"x": [2**52, 2**52 + 3]}, True),
        (SUM, {"x": [2**60, 1 - 2**60]}, False),
    ],
)
def test_a_hazard_is_about_the_arithmetic_and_not_about_single_elements(text, feeds, is_reached):
    assert bool(of_kind(features_of(example(text, **feeds)).features, Kind.HAZARD)) == is_reached


def test_a_lossy_product_excuses_only_what_8_bits_lose(explain):
    def product(x, w):
        text = "(float[2] x, int8[2] w, float s) => (float y) { d = DequantizeLinear(w, s)\n y = MatMul(x, d) }"
        return example(text, x=x, w=w, s=0.5)

    case = explain("coarse", product([1, 2], [3, 4])).case
    assert case.detail.endswith("as if the float input of a quantized product were quantized too")
    assert explain("coarse", product([-300, 0.25], [100, 1])) == Match(case, "runtime:coarse")
    assert "as if" not in explain("coarse", product([1, 2], [-3, -4])).case.detail


def test_one_step_excuses_no_more(explain):
    def round_trip(x):
        body = "d = DequantizeLinear(x, s)\n r = Relu(d)\n y = QuantizeLinear(r, s)"
        return example(f"(uint8[1] x, float s) => (uint8[1] y) {{ {body} }}", x=[x], s=np.float32(0.5))

    case = explain("stepping", round_trip(4)).case
    assert case.detail.endswith("could be a step off")
    assert explain("stepping", round_trip(77)) == Match(case, "runtime:stepping")
    assert "as if" not in explain("stepping", round_trip(200)).case.detail
