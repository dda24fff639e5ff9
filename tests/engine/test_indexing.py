"""Filling, padding, scattering and selecting."""

import numpy as np
import pytest
from single_node import admits, computed, f32, inferred, typed

from opdiff.engine.errors import InvalidModel
from opdiff.engine.numerics.tensor import Tensor
from opdiff.engine.ops.selecting import non_zero, top_k

ROW = f32([1, 2, 3])


def fixed(tensor):
    """The elements, with None for an open one."""
    return np.where(np.isinf(tensor.radii), None, tensor.value).tolist()


@pytest.mark.parametrize(
    ("mode", "pads", "expected"),
    [
        ("constant", [-1, 2], [2, 3, 0, 0]),
        ("constant", [-4, 3], [0, 0]),
        ("edge", [4, -1], [1, 1, 1, 1, 1, 2]),
        ("wrap", [4, 1], [3, 1, 2, 3, 1, 2, 3, 1]),
        ("wrap", [-1, 1], [2, 3, 2]),
        ("reflect", [3, 1], [None, 3, 2, 1, 2, 3, 2]),
    ],
)
def test_pad(mode, pads, expected):
    assert fixed(computed("Pad", ROW, pads, mode=mode)) == expected


def test_a_float16_pad_value_may_stay_unrounded_until_the_next_node():
    value = float(np.float32(0.3))
    padded = computed("Pad", np.ones(1, np.float16), pads=(0, 1), value=value, opset=9)
    assert padded.value[1] == value
    assert padded.radii.tolist() == [0, abs(value - float(np.float16(value)))]


def test_scatter_reductions_count_the_data_once():
    operands = np.array([1, -4, 9]), [1, -2, 0], np.array([2, -3, 5])
    results = {
        reduction: fixed(computed("ScatterElements", *operands, reduction=reduction, opset=29))
        for reduction in ("add", "mul", "max", "min", "mean")
    }
    assert results == {"add": [6, -5, 9], "mul": [5, 24, 9], "max": [5, 2, 9], "min": [1, -4, 9], "mean": [3, -2, 9]}


def test_a_scattered_mean_of_uint64():
    data = np.array([2**60 + 1], np.uint64)
    assert fixed(computed("ScatterElements", data, [0], data + 3, reduction="mean", opset=29)) == [2**60 + 2]


def test_a_scattered_sum_admits_any_order_but_no_error():
    total = computed("ScatterND", f32([1e4, 0.3]), [[0], [0], [1]], f32([1e-4, -1e4, 0.4]), reduction="add")
    assert admits(total, [0, 0.7]) and admits(total, [1e-4, 0.7])
    assert not admits(total, [0, 0.7001])


def test_indices_may_be_smaller_than_the_data():
    assert fixed(computed("GatherElements", f32([[1, 2, 3], [4, 5, 6]]), [[-1, 0]], axis=0)) == [[4, 2]]


def test_top_k_breaks_ties_by_index_and_keeps_large_integers():
    values, indices = computed("TopK", np.array([2**62, 2**62 + 1, -(2**63), 2**62 + 1]), [3], outputs=2)
    assert (fixed(values), fixed(indices)) == ([2**62 + 1, 2**62 + 1, 2**62], [1, 3, 0])


def test_unsorted_top_k_admits_any_order_but_no_loser():
    values, _ = computed("TopK", f32([5, 1, 6]), [2], sorted=0, outputs=2)
    assert admits(values, [5, 6]) and admits(values, [6, 5]) and not admits(values, [6, 1])


def test_doubt_reaches_what_is_chosen_by_value():
    x = Tensor([0.01, 1.0, 1.1, 5.0], np.dtype(np.float32), 0.1)
    assert fixed(top_k(x, axis=0, version=11, output_shape=(4,))[1]) == [3, None, None, 0]
    with pytest.raises(InvalidModel):
        non_zero(x)


def test_non_zero_of_a_scalar():
    assert computed("NonZero", f32(2)).shape == (0, 1)


def test_a_float_range_may_be_accumulated():
    expected = computed("Range", f32(0), f32(9.95), f32(0.1))
    assert admits(expected, np.cumsum(f32([0] + [0.1] * 99)))
    assert not admits(expected, expected.value * 1.0001)


@pytest.mark.parametrize(
    ("op", "operands", "settings"),
    [
        ("Range", (f32(0), f32(0.3), f32(0.1)), {}),
        ("Range", (0, 3, 0), {}),
        ("Pad", (ROW, [1, 1]), {"mode": "wrap", "opset": 18}),
        ("Pad", (ROW, [-3, 1]), {"mode": "edge"}),
        ("Pad", (ROW, [-2, -2]), {}),
        ("Split", (ROW, [1, 1]), {"outputs": 2}),
        ("Split", (ROW,), {"outputs": 5, "num_outputs": 5}),
        ("Split", (ROW,), {"axis": -1, "opset": 10}),
        ("OneHot", ([-1], 2, f32([0, 1])), {"opset": 10}),
        ("ScatterElements", (ROW, [0, -3], f32([1, 1])), {}),
        ("ScatterElements", (ROW, [0], f32([1])), {"reduction": "max", "opset": 16}),
        ("GatherElements", (f32([[1]]), [[0, 0]]), {}),
        ("GatherND", (ROW, [[3]]), {}),
        ("ReverseSequence", (f32([[1]]), [2]), {}),
        ("TopK", (ROW, [4]), {"outputs": 2}),
        ("Unique", (f32([np.nan]),), {}),
        ("Compress", (ROW, [True] * 4), {}),
    ],
)
def test_refused(op, operands, settings):
    with pytest.raises(InvalidModel):
        computed(op, *operands, **settings)


def test_formulas():
    image = typed("n", "c", "h", 6)
    assert inferred("DepthToSpace", image, blocksize=2) == "float32[n, c // 4, 2*h, 12]"
    assert inferred("Tile", typed("n", 2), [3, 0]) == "float32[3*n, 0]"
    assert (
        inferred("Split", typed("n"), num_outputs=2, outputs=2) == "float32[(n + 1) // 2] float32[n - ((n + 1) // 2)]"
    )
    assert inferred("GatherND", image, typed("n", "k", 2, dtype=np.int64), batch_dims=1) == "float32[n, k, 6]"
    assert inferred("Multinomial", typed("n", 5), sample_size=3) == "int32[n, 3]"
    assert inferred("RandomUniform", shape=(2, 3), dtype=10) == "float16[2, 3]"
