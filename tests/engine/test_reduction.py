import re

import numpy as np
import pytest
from onnx import parser
from single_node import admits, computed, f32, inferred, typed

from opdiff.engine import InvalidModel
from opdiff.engine.inference.infer import infer
from opdiff.engine.ir.dtypes import FLOAT32
from opdiff.engine.ir.proto import from_proto
from opdiff.engine.numerics.tensor import Tensor
from opdiff.engine.ops.reduction import extreme_index

NO_AXES = np.zeros(0, np.int64)


@pytest.mark.parametrize(
    ("op", "expected"),
    [("Sum", 0), ("L1", 0), ("L2", 0), ("SumSquare", 0), ("Prod", 1), ("Min", np.inf)]
    + [(op, -np.inf) for op in ("Max", "LogSum", "LogSumExp")],
)
def test_an_empty_reduction_gives_the_identity(op, expected):
    result = computed(f"Reduce{op}", f32([]), keepdims=0)
    assert admits(result, expected)
    assert not admits(result, 0.5)


@pytest.mark.parametrize("axes", [None, NO_AXES])
@pytest.mark.parametrize(("op", "expected"), [("Sum", [-3, 2]), ("L1", [3, 2]), ("L2", [3, 2]), ("SumSquare", [9, 4])])
def test_without_axes_the_elementwise_steps_remain(op, expected, axes):
    assert computed(f"Reduce{op}", f32([-3, 2]), axes, noop_with_empty_axes=1).value.tolist() == expected


def test_integer_sums_are_exact_or_open():
    assert not admits(computed("ReduceSum", [2**53, 1], keepdims=0), 2**53)
    assert np.isinf(computed("ReduceSum", [2**63 - 1, 1], keepdims=0).radii)
    assert np.isinf(computed("ReduceProd", [2**32, 2**31], keepdims=0).radii)


def test_an_integer_mean_may_round_either_way():
    mean = computed("ReduceMean", [-3, -4], keepdims=0)
    assert admits(mean, -3) and admits(mean, -4)
    assert computed("ReduceMean", [3, 5], keepdims=0).is_exact


def test_a_float16_accumulator_is_caught():
    x = np.full(3000, 1, np.float16)
    assert not admits(computed("ReduceSum", x, keepdims=0), x.cumsum(dtype=np.float16)[-1])


def test_a_product_is_open_where_some_order_overflows():
    assert np.isinf(computed("ReduceProd", f32([1e30, 1e-30, 1e30]), keepdims=0).radii)
    assert not admits(computed("ReduceProd", f32([3, 0.5, 7]), keepdims=0), 10.501)


def test_log_sum_exp_must_not_overflow_in_float32():
    result = computed("ReduceLogSumExp", f32([100, 100]), keepdims=0)
    assert admits(result, 100 + np.log(2)) and not admits(result, np.inf)
    assert np.isinf(computed("ReduceLogSumExp", f32([710]), opset=28).radii).all()
    assert not admits(computed("ReduceLogSumExp", f32([710]), opset=29), [np.inf])


def test_an_index_is_exact_unless_intervals_overlap():
    assert computed("ArgMax", f32([5, 1, 5]), select_last_index=1).exactly().tolist() == [2]
    assert computed("ArgMax", [2**53, 2**53 + 1]).exactly().tolist() == [1]
    assert np.isinf(computed("ArgMin", f32([1, np.nan])).radii).all()
    assert extreme_index(Tensor([1.0, 0.0, 0.9], FLOAT32, 0.01), 0).is_exact
    assert extreme_index(Tensor([1.0, 0.0, 0.9], FLOAT32, 0.1), 0).radii.tolist() == [2]


@pytest.mark.parametrize(
    ("x", "axes", "keepdims", "expected"),
    [
        (typed("n", 3, "m"), [-1, 0], 0, "[3]"),
        (typed("n", 3), NO_AXES, 1, "[1, 1]"),
        (typed("n", 1, 3), typed(1, dtype=np.int64), 1, "[?, 1, ?]"),
        (typed("n", 3), typed(2, dtype=np.int64), 1, "[1, 1]"),
        (typed("n", "n", 3), typed(1, dtype=np.int64), 0, "[n, ?]"),
        (typed("n", 3), typed("k", dtype=np.int64), 0, "[...]"),
    ],
)
def test_shapes(x, axes, keepdims, expected):
    assert re.sub(r"\?\d+", "?", inferred("ReduceSum", x, axes, keepdims=keepdims)) == f"float32{expected}"


@pytest.mark.parametrize(("op", "dim"), [("Prod", "3*m*n"), ("Sum", "m + n + 3"), ("Max", "max(m, n, 3)")])
def test_a_reduced_shape_stays_symbolic(op, dim):
    text = f"""<opset_import: ["": 18]> g (float[n, 3, m] x) => (float[k] y) {{
        shape = Shape(x)  size = Reduce{op}(shape)  y = ConstantOfShape(size) }}"""
    assert str(infer(from_proto(parser.parse_model(text))).types["y"]) == f"float32[{dim}]"


def test_running_sums_and_products():
    assert computed("CumSum", [1, 2, 3], 0, exclusive=1, reverse=1).exactly().tolist() == [5, 3, 0]
    assert computed("CumProd", [[2, 3, 4]], -1, exclusive=1, opset=26).exactly().tolist() == [[1, 2, 6]]
    prefixes = computed("LogCumSumExp", f32([-np.inf, 1000, 1000, np.inf, np.nan]), opset=29)
    assert admits(prefixes, [-np.inf, 1000, 1000 + np.log(2), np.inf, np.nan])
    assert not admits(prefixes, [-np.inf, 1000, 1000, np.inf, np.nan])


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("ReduceSum", [typed(2, 3), [2]], {}, "axis 2 is out of range for rank 2"),
        ("ReduceSum", [typed(2, 3), [1, -1]], {}, "twice"),
        ("ReduceSum", [typed(2, 3), 1], {}, "rank 0"),
        ("ReduceSum", [typed(2), typed(2, dtype=np.int64)], {}, "2 axes do not fit rank 1"),
        ("ReduceMax", [typed(2)], {"keepdims": 2}, "keepdims is 2"),
        ("ArgMax", [typed(0, 2)], {}, "axis 0 is empty"),
        ("CumSum", [typed(2), 1], {}, "axis 1 is out of range"),
        ("CumSum", [typed(2), [0, 0]], {}, "one element"),
    ],
)
def test_refusals(op, operands, attributes, message):
    with pytest.raises(InvalidModel, match=message):
        inferred(op, *operands, **attributes)
