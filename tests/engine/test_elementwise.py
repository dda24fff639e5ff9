import math

import numpy as np
import onnx
import pytest
from single_node import admits, computed, f32, inferred, typed

from opdiff.engine import InvalidModel, infer_shapes
from opdiff.engine.evaluate import evaluate_node
from opdiff.engine.ir.dtypes import BOOL, BY_NAME, FLOAT16, FLOAT32, INT32, INT64, STRING, to_code
from opdiff.engine.ir.graph import Graph, Model, Node
from opdiff.engine.numerics import bounds
from opdiff.engine.numerics.tensor import Tensor
from opdiff.engine.ops import activations, casts, elementary, logic
from opdiff.engine.ops.elementary import clip
from opdiff.harness.judging.compare import compare

X = f32([-2.5, -0.75, 0.3, 1.25, 3.0])


def about(values, radius, dtype=FLOAT32):
    return Tensor(values, dtype, radius)


def cast(values, name, **attributes):
    return computed("Cast", values, to=to_code(BY_NAME[name]), opset=25, **attributes)


def test_a_comparison_is_open_only_where_the_intervals_meet():
    result = logic.compare(np.less, about([0.0, 0.95, 2.0], 0.1), Tensor.of(f32(1)))
    assert result.value.tolist() == [True, True, False]
    assert result.radii.tolist() == [0, np.inf, 0]


def test_wide_integers_compare_exactly():
    assert not computed("Equal", np.int64(2**62), np.int64(2**62 + 1)).value


def test_a_doubtful_condition_admits_both_branches():
    result = logic.choose(about([True, True], [np.inf, 0], BOOL), Tensor.of(f32([1, 1])), Tensor.of(f32([3, 3])))
    assert admits(result, [3, 1]) and admits(result, [1, 1])
    assert not admits(result, [1, 3]) and not admits(result, [4, 1])


def test_a_shift_past_the_width_is_defined_from_opset_28():
    x, amounts = np.array([-8, 8, -8], np.int8), np.array([1, 8, -1], np.int8)
    assert computed("BitShift", x, amounts, direction="RIGHT", opset=28).value.tolist() == [-4, 0, -1]
    old = computed("BitShift", np.uint8([8, 8]), np.uint8([1, 8]), direction="LEFT", opset=11)
    assert admits(old, [16, 8]) and not admits(old, [8, 0])


def test_a_shape_flows_through_comparisons_and_casts():
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 18]>
        g (float[n] x, float[1, 3] y) => (float[?, ?] z) <int64[1] keep = {-1}, int64[1] one = {1}> {
            length = Shape(x)
            wanted = Concat <axis = 0> (length, keep)
            kept = Equal(wanted, keep)
            chosen = Where(kept, one, wanted)
            narrow = Cast <to = 6> (chosen)
            shape = Cast <to = 7> (narrow)
            z = Expand(y, shape)
        }""")
    dims = infer_shapes(model).graph.output[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in dims] == ["n", 3]


def test_cast_refuses_the_wrong_neighbour_even_at_a_tie():
    result = cast(f32([2049, 2049.5, 70000]), "float16")
    assert admits(result, [2048, 2050, np.inf])
    assert not admits(result, [2050, 2050, np.inf])
    assert not admits(result, [2048, 2048, np.inf])
    assert not admits(result, [2048, 2050, 65504])


def test_a_runtime_may_skip_a_rounding_between_two_casts():
    there_and_back = casts.converted(cast(f32([0.1]), "float16"), FLOAT32)
    assert admits(there_and_back, [0.1]) and admits(there_and_back, [np.float16(0.1)])
    assert not admits(there_and_back, [0.1001])


@pytest.mark.parametrize(
    ("values", "name", "attributes", "expected"),
    [
        (f32([-1.9, 0.4, 2.5]), "int32", {}, [-1, 0, 2]),
        (f32([2**40]), "int64", {}, [2**40]),
        (np.int16([200, -200]), "int8", {}, [-56, 56]),
        (np.int32([9, -9]), "int4", {}, [-7, 7]),
        (f32([-0.0, 0.2, np.nan]), "bool", {}, [False, True, True]),
        (f32([464, 465, np.inf, 17, 19]), "float8_e4m3fn", {}, [448, 448, 448, 16, 20]),
        (f32([464, 465]), "float8_e4m3fn", {"saturate": 0}, [448, np.nan]),
        (f32([1e6]), "float8_e5m2", {"saturate": 0}, [np.inf]),
        (f32([4, 5, 6]), "float8_e8m0fnu", {}, [4, 8, 8]),
        (f32([4, 5, 6]), "float8_e8m0fnu", {"round_mode": "nearest"}, [4, 4, 8]),
        (f32([4, 5, 7]), "float8_e8m0fnu", {"round_mode": "down"}, [4, 4, 4]),
        (np.array(["1E2", "-inf", "nan"], STRING), "float32", {}, [100, -np.inf, np.nan]),
        (np.int64([-(2**62) - 1]), "string", {}, ["-4611686018427387905"]),
    ],
)
def test_casts_that_the_specification_fixes(values, name, attributes, expected):
    result = cast(values, name, **attributes)
    assert result.is_exact
    np.testing.assert_array_equal(result.value.tolist(), expected)


def test_a_float_out_of_an_integers_range_is_open():
    assert cast(f32([127.9, 128, -129, np.nan]), "int8").radii.tolist() == [0, np.inf, np.inf, np.inf]
    assert casts.truncated(about([0.5, 1.0], 0.01), INT32).radii.tolist() == [0, 1]


def test_bit_cast():
    assert computed("BitCast", f32([1, -0.0]), to=6, opset=26).value.tolist() == [0x3F800000, -(2**31)]


FORMULAS = [
    ("Erf", {}, math.erf),
    ("Sin", {}, math.sin),
    ("Tan", {}, math.tan),
    ("Sinh", {}, math.sinh),
    ("Expm1", {}, math.expm1),
    ("Elu", {"alpha": 2.0}, lambda x: x if x > 0 else 2 * math.expm1(x)),
    ("Celu", {"alpha": 2.0}, lambda x: x if x > 0 else 2 * math.expm1(x / 2)),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}, lambda x: 3 * x if x > 0 else 6 * math.expm1(x)),
    ("LeakyRelu", {"alpha": 2.0}, lambda x: x if x > 0 else 2 * x),
    ("HardSwish", {}, lambda x: x * min(max(x + 3, 0), 6) / 6),
    ("Softplus", {}, lambda x: math.log1p(math.exp(x))),
    ("Mish", {}, lambda x: x * math.tanh(math.log1p(math.exp(x)))),
    ("Swish", {"alpha": 0.5}, lambda x: x / (1 + math.exp(-x / 2))),
    ("Gelu", {}, lambda x: x * math.erfc(-x / math.sqrt(2)) / 2),
    ("Shrink", {"lambd": 1.0, "bias": 0.5}, lambda x: x - math.copysign(0.5, x) if abs(x) > 1 else 0),
]


@pytest.mark.parametrize(("op", "attributes", "formula"), FORMULAS, ids=[op for op, *_ in FORMULAS])
def test_a_relative_error_of_1e_4_shows_in_any_element(op, attributes, formula):
    result, right = computed(op, X, opset=29, **attributes), np.array([formula(float(x)) for x in X])
    assert admits(result, right)
    for at in np.flatnonzero(np.abs(right) > 0.05):
        assert not admits(result, right * (1 + 1e-4 * (np.arange(X.size) == at)))


def test_the_two_forms_of_gelu_are_told_apart():
    assert not admits(computed("Gelu", X), computed("Gelu", X, approximate="tanh").value)


@pytest.mark.parametrize("op", ["Expm1", "Log1p"])
def test_small_results_are_not_lost(op):
    result = computed(op, f32([1e-8]), opset=29)
    assert admits(result, [1e-8]) and not admits(result, [0])


@pytest.mark.parametrize(
    "kernel",
    [
        elementary.tan,
        elementary.sign,
        lambda x: elementary.power(x, Tensor.of(f32(2))),
        lambda x: elementary.power(x, Tensor.of(f32(-1))),
        lambda x: elementary.clip(x, Tensor.of(f32(-1)), Tensor.of(f32(0.5)), version=13),
        lambda x: activations.thresholded_relu(x, alpha=1.0),
        lambda x: activations.elu(x, alpha=3.0),
        lambda x: activations.shrink(x, lambd=1.0, bias=-1.0),
        lambda x: activations.gelu(x, approximate="tanh"),
        lambda x: casts.converted(x, FLOAT16),
        lambda x: casts.converted(x, BY_NAME["float8_e4m3fn"]),
        lambda x: casts.converted(x, INT32),
        lambda x: casts.converted(x, BOOL),
    ],
)
def test_a_radius_covers_every_input_within_it(kernel):
    centres = np.linspace(-3, 3, 61)
    with np.errstate(all="ignore"):
        result = kernel(about(centres, 0.07))
        for offset in np.linspace(-0.069, 0.069, 9):
            assert admits(result, kernel(Tensor(centres + offset, FLOAT32)).value)


def test_integer_powers_are_exact_until_they_overflow():
    result = computed("Pow", np.int64([3, 3, -2]), np.int64([39, 41, 3]))
    assert result.value[[0, 2]].tolist() == [3**39, -8]
    assert result.radii.tolist() == [0, np.inf, 0]


def test_sum_admits_any_order():
    result = computed("Sum", f32([1e8]), f32([1]), f32([-1e8]))
    assert admits(result, [0]) and admits(result, [1]) and not admits(result, [100])


def test_clip_gives_max_where_min_is_above_it():
    assert computed("Clip", X, f32(2), f32(1)).value.tolist() == [1] * 5


def test_an_infinite_min_may_be_clipped_to_the_default_max():
    clipped = computed("Clip", f32([1]), f32(np.inf))
    verdicts = [compare(clipped, f32([each])).verdict for each in (np.inf, np.finfo("f4").max, 1)]
    assert verdicts == ["pass", "pass", "value"]


def test_dropout_in_training_with_a_ratio_of_0_keeps_everything():
    y, mask = computed("Dropout", X, f32(0), np.True_, outputs=2)
    assert admits(y, X) and mask.is_exact and mask.value.all()


def test_gated_activations_take_the_plainer_dim():
    assert inferred("SwiGLU", typed("n", 4), typed(2, "m"), opset=28) == "float32[2, 4]"


@pytest.mark.parametrize(
    ("op", "operands", "settings"),
    [
        ("BitShift", (np.uint8(1), np.uint8(1)), {"direction": "UP"}),
        ("BitCast", (X,), {"to": 7, "opset": 26}),
        ("BitCast", (np.uint8(2),), {"to": 9, "opset": 26}),
        ("Cast", (np.array("2.7", STRING),), {"to": 6}),
        ("Cast", (np.array("hello", STRING),), {"to": 1}),
        ("Cast", (X,), {"to": 17, "opset": 13}),
        ("Clip", (X, f32([0])), {}),
        ("Clip", (X, f32(2), f32(1)), {"opset": 11}),
        ("Celu", (X,), {"alpha": 0.0}),
        ("Gelu", (X,), {"approximate": "fast"}),
        ("PRelu", (X, f32([[1], [2]])), {}),
        ("SwiGLU", (X, f32([1])), {"opset": 28}),
        ("Pow", (np.int32(0), np.int32(-1)), {}),
        ("Dropout", (X, f32(1)), {}),
    ],
)
def test_invalid_nodes_are_refused(op, operands, settings):
    with pytest.raises(InvalidModel):
        computed(op, *operands, **settings)


def test_an_integer_in_doubt_is_open_where_it_may_wrap_in_64_bits():
    index = Tensor([0], INT64, [1.0])
    assert bounds.sub(Tensor([-(2**63)], INT64), index).radii == np.inf
    assert bounds.add(Tensor([2**63 - 1], INT64), index).radii == np.inf
    assert bounds.add(Tensor([2**62], INT64), index).radii == 1


def test_an_overflow_through_a_clip_without_bounds_is_open():
    overflow = bounds.mul(Tensor.of(np.float16([300])), 300.0)
    assert admits(overflow, [np.inf]) and not admits(overflow, [65504])
    assert clip(overflow, version=13).final_radius == np.inf


@np.errstate(over="ignore")
def test_only_a_float64_overflow_from_inexact_operands_may_end_just_inside_the_range():
    largest = np.finfo(np.float64).max
    x = Tensor.of(np.array([largest]))
    restored, doubled = bounds.mul(bounds.div(x, 3.0), 3.0), bounds.mul(x, 2.0)
    assert admits(restored, [largest]) and admits(restored, [np.inf]) and not admits(restored, [0.999999 * largest])
    assert admits(doubled, [np.inf]) and not admits(doubled, [largest])


@pytest.mark.parametrize(("op", "x"), [("Atanh", 1), ("Exp", 1000), ("Reciprocal", 0), ("Cosh", 1000)])
def test_a_pole_or_a_plain_overflow_in_float64_must_be_infinite(op, x):
    y = evaluate_node(Node(op, ("x",), ("y",)), Model(Graph((), {}, {}), {"": 20}), {"x": Tensor.of(np.float64([x]))})[
        0
    ]
    assert admits(y, [np.inf]) and not admits(y, [np.finfo(np.float64).max])
