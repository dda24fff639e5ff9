"""Where the specification allows several answers, those pass and no others."""

import numpy as np
import pytest
from single_node import admits, computed, f32

from opdiff.engine.errors import Undefined
from opdiff.engine.numerics import bounds
from opdiff.harness.judging.compare import compare
from opdiff.harness.judging.verdicts import Verdict

NAN, INF, LOWEST = np.nan, np.inf, float(np.finfo(np.float32).min)
PROBES = [NAN, INF, -INF, LOWEST, -LOWEST, -123, -2, -1, 0, 1, 2, 3, 5]
WINDOW = f32([[[2, NAN, 5]]])
ALL_AT_ZERO = np.zeros(2, np.int64)


def passing(expected, probes):
    return [probe for probe in probes if admits(expected, np.full(expected.shape, probe))]


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "answers"),
    [
        ("Max", [f32(2), f32(NAN)], {}, [NAN, 2]),
        ("Max", [f32(5), f32(NAN), f32(1)], {}, [NAN, 5]),
        ("Min", [f32(NAN), f32([3]), f32(5)], {}, [NAN, 3]),
        ("Min", [f32(NAN), f32(NAN)], {}, [NAN]),
        ("Relu", [f32([NAN])], {}, [NAN, 0]),
        ("Sign", [f32([NAN])], {}, [NAN, 0]),
        ("Celu", [f32([NAN])], {}, [NAN, 0]),
        ("HardSigmoid", [f32([NAN])], {}, [NAN, 0, 1]),
        ("ThresholdedRelu", [f32([NAN])], {}, [0]),
        ("ThresholdedRelu", [np.float16([NAN])], {"alpha": 0.1}, [0]),
        ("Shrink", [f32([NAN])], {"bias": 1.0}, [0]),
        ("Clip", [f32([NAN]), f32(-1), f32(3)], {}, [NAN, -1, 3]),
        ("Clip", [f32([5]), f32(NAN), f32(3)], {}, [NAN, 3]),
        ("Clip", [f32([INF]), f32(0)], {}, [INF, -LOWEST]),
        ("ReduceMax", [WINDOW], {"keepdims": 0}, [NAN, 5]),
        ("ReduceMin", [WINDOW], {}, [NAN, 2]),
        ("ReduceMax", [f32([NAN])], {}, [NAN, -INF, LOWEST]),
        ("MaxPool", [WINDOW], {"kernel_shape": (3,)}, [NAN, 5]),
        ("GlobalMaxPool", [WINDOW], {}, [NAN, 5]),
        ("ScatterElements", [f32([1]), ALL_AT_ZERO, f32([NAN, 3])], {"reduction": "max"}, [NAN, 3]),
    ],
)
def test_a_nan_is_passed_on_or_ignored(op, operands, attributes, answers):
    with np.errstate(over="ignore"):
        assert passing(computed(op, *operands, **attributes), PROBES) == answers


@pytest.mark.parametrize(("op", "limit"), [("Softsign", -1), ("HardSwish", 0), ("Mish", 0), ("Gelu", 0)])
def test_an_infinity_gives_the_formulas_nan_or_the_limit(op, limit):
    assert passing(computed(op, f32([-INF])), PROBES) == [NAN, limit]


def test_any_write_to_one_place_may_win():
    y = computed("MaxUnpool", f32([[[1, 3, 5, 2]]]), [[[0, 0, 0, 1]]], kernel_shape=(1,))
    assert [first for first in PROBES if admits(y, [[[first, 2, 0, 0]]])] == [1, 3, 5]


def test_a_place_with_countless_writes_is_open_and_the_rest_is_judged():
    x, indices = f32([[np.arange(2000)]]), [[[0] * 1998 + [1, 1]]]
    y = computed("MaxUnpool", x, indices, kernel_shape=(1,))
    answer = np.zeros((1, 1, 2000))
    answer[..., :2] = -123, 1998
    assert admits(y, answer)
    answer[..., 1] = 7
    assert not admits(y, answer)


def test_an_index_points_at_a_nan_or_at_the_extreme_of_the_rest():
    x = f32([[2], [NAN], [5], [3]])
    assert passing(computed("ArgMax", x, keepdims=0), range(-1, 5)) == [1, 2]
    assert passing(computed("ArgMin", x), range(-1, 5)) == [0, 1]
    assert passing(computed("MaxPool", x.T[None], kernel_shape=(4,), outputs=2)[1], range(-1, 5)) == [1, 2]


@pytest.mark.parametrize(("storage_order", "places"), [(0, [1, 5]), (1, [2, 5])])
def test_a_tied_index_points_at_a_maximum(storage_order, places):
    x = f32([[[[0, 7, 1], [2, 3, 7]]]])
    indices = computed("MaxPool", x, kernel_shape=(2, 3), storage_order=storage_order, outputs=2)[1]
    assert passing(indices, range(-1, 7)) == places


def test_an_unsorted_top_k_is_a_permutation():
    values, indices = computed("TopK", f32([[4], [9], [1], [6]]), np.array([3]), axis=0, sorted=0, outputs=2)
    assert admits(values, [[4], [9], [6]]) and admits(indices, [[0], [1], [3]])
    assert not admits(values, [[9], [9], [4]]) and not admits(values, [[9], [5], [4]])
    assert not admits(indices, [[1], [2], [0]]) and not admits(indices, [[1], [1], [3]])


def test_a_later_step_does_not_presume_an_answer():
    with np.errstate(invalid="ignore"):
        assert np.isinf(bounds.add(computed("Relu", f32([NAN])), 1.0).radii).all()


def test_a_stray_answer_is_described():
    judgement = compare(computed("Max", f32([[1, 0.5]]), f32([2, NAN])), f32([[2, -9]]))
    assert (judgement.verdict, judgement.index) == (Verdict.VALUE, (0, 1))
    assert judgement.detail == "at [0, 1] expected nan or 0.5, got -9 (1 of 2 elements wrong)"


@pytest.mark.parametrize(
    ("number", "right", "wrong"),
    [
        (f32(0.1), ["0.1", "1e-01", "0.100000001"], ["0.10001", "", "tenth", "0_1", "nan"]),
        (f32(-INF), ["-INF", "-inf"], ["INF", "-3e38"]),
        (f32(NAN), ["NaN", "nan"], ["0"]),
        (np.float64(1 / 3), ["0.3333333333333333"], ["0.33333"]),
        (np.True_, ["1", "True"], ["0", "false", "yes"]),
    ],
)
def test_a_printed_number_reads_back(number, right, wrong):
    assert passing(computed("Cast", [number], to=8), right + wrong) == right


@pytest.mark.parametrize(
    ("transformation", "length", "target", "down", "up"),
    [
        ("half_pixel", 4, 2, [0, 2], [1, 3]),
        ("half_pixel_symmetric", 4, 2, [0, 2], [1, 3]),
        ("asymmetric", 2, 4, [0, 0, 1, 1], [0, 1, 1, 1]),
        ("align_corners", 2, 3, [0, 0, 1], [0, 1, 1]),
    ],
)
def test_nearest_mode_settles_an_exact_tie(transformation, length, target, down, up):
    operands = f32(range(length)), None, None, np.array([target])
    for mode, right, wrong in (("round_prefer_floor", down, up), ("round_prefer_ceil", up, down)):
        y = computed("Resize", *operands, nearest_mode=mode, coordinate_transformation_mode=transformation)
        assert admits(y, right) and not admits(y, wrong)


def test_a_rounded_tie_takes_either_pixel_and_no_third():
    y = computed("Resize", f32([0, 1, 2, 5, 3, -1]), None, None, np.array([1]))
    assert passing(y, PROBES) == [2, 5]
    y = computed("GridSample", f32([[[0, 1, 2, 5, 3]]]), f32([[[0.2]]]), mode="nearest")
    assert passing(y, PROBES) == [2, 5]


def test_compress_ignores_a_false_surplus():
    assert computed("Compress", f32([1, 2]), [False, True, False, False]).value.tolist() == [2]
    with pytest.raises(Undefined, match="beyond"):
        computed("Compress", f32([1, 2]), [False, True, True])
