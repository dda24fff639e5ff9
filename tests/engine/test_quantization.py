import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from single_node import admits, computed, f32, inferred, typed

from opdiff.engine import InvalidModel, UnsupportedModel
from opdiff.engine.ops.packing import FORMATS


def u8(values):
    return np.array(values, np.uint8)


def test_an_error_of_one_step_shows_unless_there_is_a_tie():
    result = computed("QuantizeLinear", f32([0.26, 0.25, 99, -99]), f32(0.1), u8(10))
    assert admits(result, [13, 12, 255, 0]) and admits(result, [13, 13, 255, 0])
    for wrong in ([12, 12, 255, 0], [13, 15, 255, 0], [13, 12, 254, 0]):
        assert not admits(result, wrong)


def test_over_a_power_of_two_a_tie_goes_to_even_before_the_zero_point_is_added():
    result = computed("QuantizeLinear", f32([0.25, 0.75, -0.25]), f32(0.5), np.int8(1))
    assert result.is_exact and result.value.tolist() == [1, 3, 1]


def test_the_last_block_may_be_short():
    result = computed("DequantizeLinear", u8([[1, 2, 3, 4, 5]]), f32([[1, 10, 100]]), u8([[0, 1, 2]]), block_size=2)
    assert result.value.tolist() == [[1, 2, 20, 30, 300]]
    assert inferred("QuantizeLinear", typed(2, "n"), typed(2, "m"), block_size=4, output_dtype=22) == "int4[2, n]"


def test_dynamic_quantization():
    y, scale, zero_point = computed("DynamicQuantizeLinear", f32([-1, 0.32, 4.1]), outputs=3)
    assert admits(scale, 0.02) and zero_point.is_exact and zero_point.value == 50
    assert admits(y, [0, 66, 255]) and not admits(y, [1, 66, 255])
    assert computed("DynamicQuantizeLinear", f32([0, 0]), outputs=3)[1].value == 1


def test_a_vector_zero_point_goes_with_the_rows_of_a_and_the_columns_of_b():
    result = computed("MatMulInteger", u8([[1, 2], [3, 4]]), u8([[5, 6], [7, 8]]), u8([1, 2]), u8([5, 0]))
    assert result.is_exact and result.value.tolist() == [[2, 8], [4, 22]]


def test_a_quantized_product_is_exact_away_from_ties():
    operands = u8([[200, 200]]), f32(0.1), u8(100), np.int8([[100, 1], [100, 2]]), f32([0.01, 0.7]), np.int8([0, 0])
    result = computed("QLinearMatMul", *operands, f32(0.3), u8(3))
    assert result.is_exact and result.value.tolist() == [[70, 73]]


@pytest.mark.parametrize(
    ("codes", "attributes", "words"),
    [
        (range(8), {"bits": 3}, [136, 198, 250]),
        ([0, 1, 2, 0, 1, 1, 2], {"radix": 3, "group_size": 5}, [102, 7]),
    ],
)
def test_pack_and_unpack(codes, attributes, words):
    assert computed("Pack", u8(codes), opset=29, **attributes).value.tolist() == words
    assert computed("Unpack", u8(words), np.int64(len(codes)), opset=29, **attributes).value.tolist() == list(codes)


def test_a_packed_length_is_a_formula():
    assert inferred("Pack", typed(2, "n", dtype=np.uint8), bits=3, opset=29) == "uint8[2, (3*n + 7) // 8]"


@pytest.mark.parametrize("name", FORMATS)
def test_block_formats_decode_as_in_onnx(name):
    elements, size, decode = FORMATS[name]
    payload, attributes = np.random.default_rng(0).integers(0, 256, 4 * size, np.uint8), {"shape": (2, 2 * elements)}
    with np.errstate(all="ignore"):
        node = helper.make_node("DequantizePacked", ["x"], ["y"], format=name, **attributes)
        [expected] = ReferenceEvaluator(node).run(None, {"x": payload})
    if decode is None:
        with pytest.raises(UnsupportedModel, match="codebook"):
            computed("DequantizePacked", payload, format=name, opset=29, **attributes)
    else:
        result = computed("DequantizePacked", payload, format=name, opset=29, **attributes)
        np.testing.assert_array_equal(result.plain(), expected)


MATRIX = f32(np.ones((2, 3)))


@pytest.mark.parametrize(
    ("op", "operands", "settings"),
    [
        ("QuantizeLinear", (MATRIX, f32(0)), {}),
        ("QuantizeLinear", (MATRIX, f32([1, 1])), {}),
        ("QuantizeLinear", (MATRIX, f32([1, 1, 1])), {"opset": 10}),
        ("QuantizeLinear", (MATRIX, f32([1, 1, 1]), u8(0)), {}),
        ("QuantizeLinear", (MATRIX, MATRIX), {"block_size": 2}),
        ("QuantizeLinear", (MATRIX, f32(1), u8(0)), {"output_dtype": 3}),
        ("QuantizeLinear", (MATRIX, f32(1)), {"precision": 6}),
        ("DequantizeLinear", (np.int32([1]), f32(1), np.int32(1)), {}),
        ("MatMulInteger", (u8(MATRIX), u8(MATRIX.T), u8([0, 0, 0])), {}),
        ("Pack", (u8([4]),), {"bits": 2, "opset": 29}),
        ("Pack", (u8([1]),), {"bits": 2, "radix": 3, "opset": 29}),
        ("Unpack", (u8([1, 1]), np.int64(2)), {"bits": 2, "opset": 29}),
        ("Unpack", (u8([243]), np.int64(5)), {"radix": 3, "group_size": 5, "opset": 29}),
        ("DequantizePacked", (u8([0] * 17),), {"format": "gguf:q4_0", "shape": (32,), "opset": 29}),
    ],
)
def test_invalid_nodes_are_refused(op, operands, settings):
    with pytest.raises(InvalidModel):
        computed(op, *operands, **settings)
