from itertools import product

import numpy as np
import pytest
from single_node import admits, computed, f32, inferred, typed

from opdiff.engine import InvalidModel
from opdiff.engine.numerics import bounds
from opdiff.engine.ops.packed_products import FORMATS

NBITS, BLOCKS = "com.microsoft::MatMulNBits", "pkg.nxrt::BlockQuantizedMatMul"
SIZES = {"K": 32, "N": 1, "block_size": 16}


def u8(values):
    return np.array(values, np.uint8)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (("k",), ("k",), "[]"),
        (("b", "m", 4), (4,), "[b, m]"),
        ((4,), ("b", 4, "n"), "[b, n]"),
        (("b", 1, "m", 4), (5, 4, 2), "[b, 5, m, 2]"),
    ],
)
def test_matmul_shapes(a, b, expected):
    assert inferred("MatMul", typed(*a), typed(*b)) == f"float32{expected}"


@pytest.mark.parametrize(("trans_a", "trans_b", "batch_a", "batch_b"), list(product((0, 1), repeat=4)))
def test_fused_matmul_undoes_each_layout(trans_a, trans_b, batch_a, batch_b):
    def stored(x, transposed, batch_transposed):
        x = x.swapaxes(-1, -2) if transposed else x
        return x.transpose(2, 0, 1, 3) if batch_transposed else x

    a, b = f32(range(120)).reshape(2, 3, 4, 5), f32(range(180)).reshape(2, 3, 5, 6)
    flags = {"transA": trans_a, "transB": trans_b, "transBatchA": batch_a, "transBatchB": batch_b}
    operands = stored(a, trans_a, batch_a), stored(b, trans_b, batch_b)
    result = computed("com.microsoft::FusedMatMul", *operands, alpha=0.5, **flags)
    assert admits(result, a @ b / 2)
    assert not admits(result, a @ b / 2 * 1.0001)


def test_fused_gemm_has_two_meanings():
    operands = f32([[1, 0]]), f32([[1, -2], [3, 4]]), f32([0, 0])
    theirs = computed("com.microsoft::FusedGemm", *operands, transB=1, activation="LeakyRelu", activation_alpha=0.5)
    assert theirs.value.tolist() == [[1, 3]]
    assert computed("com.microsoft::FusedGemm", *operands, dialect="nxrt").value.tolist() == [[1, 0]]
    with pytest.raises(InvalidModel, match="needs its alpha"):
        computed("com.microsoft::FusedGemm", *operands, activation="LeakyRelu")


def test_gemm_rulings():
    operands = f32([[2]]), f32([[3]]), f32([np.nan])
    assert np.isinf(computed("Gemm", *operands, beta=0.0).radii).all()
    assert not admits(computed("Gemm", *operands, beta=0.0, opset=29), [[np.nan]])
    assert computed("Gemm", [[2]], [[3]], [1], alpha=2.0).exactly().tolist() == [[13]]
    assert np.isinf(computed("Gemm", [[3]], [[3]], alpha=0.5).radii).all()


def nbits(*optional, **attributes):
    """The weights themselves, for codes that count from 0 to 15 in each of two blocks."""
    codes = u8([[[0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE]] * 2])
    return computed(NBITS, np.eye(32, dtype=np.float32), codes, f32([[1, 10]]), *optional, **SIZES, **attributes)


def test_nbits_weights():
    codes = np.arange(16)
    assert nbits().value.ravel().tolist() == [*(codes - 8), *(codes - 8) * 10]
    assert nbits(u8([[0x21]])).value.ravel().tolist() == [*(codes - 1), *(codes - 2) * 10]
    assert nbits(f32([0.5, 0]), None, f32([1])).value.ravel().tolist() == [*(codes + 0.5), *(codes * 10 + 1)]
    swapped = np.repeat(np.array([1, 0], np.int32), 16)
    assert nbits(u8([0x21]), swapped).value.ravel().tolist() == [*(codes - 2) * 10, *(codes - 1)]


def test_only_accuracy_level_4_admits_int8_activations():
    rng = np.random.default_rng(0)
    a, rest = f32(rng.standard_normal((4, 32))), (u8(rng.integers(0, 256, (1, 2, 8))), f32([[1, 2]]))

    def quantized(levels):
        blocks = a.reshape(4, 2, 16)
        step = np.abs(blocks).max(-1, keepdims=True) / levels
        return computed(NBITS, (np.rint(blocks / step) * step).reshape(4, 32), *rest, **SIZES).value

    assert admits(computed(NBITS, a, *rest, accuracy_level=4, **SIZES), quantized(127))
    assert not admits(computed(NBITS, a, *rest, accuracy_level=4, **SIZES), quantized(7))
    assert not admits(computed(NBITS, a, *rest, **SIZES), quantized(127))


def test_empty_weights_omit_the_projection():
    operands = np.full((2, 32), np.nan, np.float32), np.zeros((1, 0, 8), np.uint8), f32([]), None, None, f32([5])
    assert computed(NBITS, *operands, **SIZES).value.tolist() == [[5], [5]]


@pytest.mark.parametrize(
    ("name", "header", "first", "seventeenth"),
    [("mxfp4", [128], 1, -12), ("iq4_nl", [0, 0x38], -52, 56.5), ("iq4_xs", [0, 0x38, 2, 0, 3, 0, 0, 0], -156, 169.5)],
)
def test_block_formats(name, header, first, seventeenth):
    block = u8([[header + [0xF1] * (FORMATS[name].bytes - len(header))]])
    weights = computed(BLOCKS, np.eye(17, dtype=np.float32), block, K=17, N=1, format=name).value
    assert weights.ravel().tolist() == [first] * 16 + [seventeenth]


@pytest.mark.parametrize("name", FORMATS)
def test_every_block_format_has_a_shape(name):
    values, size, _ = FORMATS[name]
    attributes = {"K": values + 1, "N": 3, "format": name}
    assert inferred(BLOCKS, typed("n", values + 1), typed(3, 2, size, dtype=np.uint8), **attributes) == "float32[n, 3]"
    with pytest.raises(InvalidModel, match="packed weight"):
        inferred(BLOCKS, typed("n", values + 1), typed(3, 1, size, dtype=np.uint8), **attributes)


def test_einsum():
    assert (
        inferred("Einsum", typed("b", 1, "m", 4), typed(1, 5, 4, "n"), equation="...aj, ...jB") == "float32[b, 5, n, m]"
    )
    assert computed("Einsum", [[1, 2], [3, 4]], equation="ii").exactly() == 5
    assert computed("Einsum", [1, 2], [3, 4], [5], equation="i,i,j->j").exactly().tolist() == [55]
    chain = computed("Einsum", f32([1, 2]), f32([3, 4]), f32([5]), equation="i,i,j->j")
    assert admits(chain, [55]) and not admits(chain, [55.005])
    with pytest.raises(InvalidModel, match="only an ellipsis broadcasts"):
        computed("Einsum", [1], [3, 4], equation="i,i")


def test_det():
    result = computed("Det", f32([[0, 2], [3, 1]]))
    assert admits(result, -6) and not admits(result, -6.0006)
    assert computed("Det", np.zeros((2, 0, 0), np.float32)).value.tolist() == [1, 1]


PACKED = typed(1, 2, 8, dtype=np.uint8)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("MatMul", [typed("n", 3), typed(4, 2)], {}, "3 does not match 4"),
        ("MatMul", [typed(), typed(4)], {}, "ranks of 1 or more"),
        ("MatMul", [typed(2, 1, 1), typed(3, 1, 1)], {}, "do not broadcast"),
        ("Gemm", [typed(1, 3), typed(3, 2), typed(4, 2)], {}, "C has shape"),
        ("Gemm", [typed(3), typed(3, 2)], {}, "A has rank 1"),
        ("com.microsoft::FusedMatMul", [typed(2, 2, 2), typed(2, 2)], {"transBatchA": 1}, "equal ranks"),
        ("com.microsoft::FusedMatMulBias", [typed(1, 3), typed(3, 2), typed(4, 2)], {}, "the bias has shape"),
        (NBITS, [typed(31), PACKED, typed(2)], SIZES, "31 does not match 32"),
        (NBITS, [typed(32), PACKED, typed(3)], SIZES, "scales has shape"),
        (NBITS, [typed(32), PACKED, typed(2), typed(2, dtype=np.uint8)], SIZES, "zero_points has shape"),
        (NBITS, [typed(32), PACKED, typed(2)], SIZES | {"bits": 8}, "B has shape"),
        (NBITS, [typed(32), PACKED, typed(2)], SIZES | {"block_size": 24}, "power of 2"),
        ("Einsum", [typed(2, 3)], {"equation": "ii"}, "2 does not match 3"),
        ("Einsum", [typed(2)], {"equation": "i->j"}, "no input has"),
        ("Einsum", [typed(2), typed(2, 2)], {"equation": "...,..."}, "1 and 2 dims"),
        ("Det", [typed(2, 3)], {}, "2 does not match 3"),
    ],
)
def test_refusals(op, operands, attributes, message):
    with pytest.raises(InvalidModel, match=message):
        inferred(op, *operands, **attributes)


def test_infinity_times_an_empty_sum_is_open():
    assert computed("Einsum", f32(2), f32([]), equation=",c->").radii < 1e-30
    assert computed("Einsum", f32(np.inf), f32([]), equation=",c->").radii == np.inf


def test_a_scale_may_be_folded_into_float16_weights():
    x, w, scale = np.float16([0.5, 2]), np.float16([2, -0.503]), np.float16(0.4539)
    product, folded = computed("MatMul", x, w), f32(x) @ f32(w * scale)
    assert admits(bounds.mul(product, float(scale)), folded)
    assert not admits(product, folded / scale), "as an output, the product is judged as sharply as before"


def test_alpha_may_overflow_either_operand_and_spoils_no_other_column():
    y = computed("Gemm", f32([[1, 0]]), f32([[1, 1], [1, 3e38]]), alpha=2.0)
    assert admits(y, [[2, np.nan]]) and not admits(y, [[3, 2]])
