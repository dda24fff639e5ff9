"""What onnxruntime's optimizer and quantizer write, on values worked out by hand."""

import numpy as np
import pytest
from single_node import admits, computed, f32, inferred, typed

from opdiff.engine.errors import InvalidModel
from opdiff.engine.numerics.tensor import Tensor
from opdiff.engine.ops.qlinear import qlinear_softmax

u8, i8 = np.uint8, np.int8


def ms(op, *operands, **attributes):
    return computed(f"com.microsoft::{op}", *operands, **attributes)


def test_fast_gelu_may_have_the_coefficients_of_its_description():
    x = np.linspace(-4, 4, 33)
    y = ms("FastGelu", x)
    assert admits(y, x / 2 * (1 + np.tanh(0.797885 * x + 0.035677 * x**3))) and not admits(y, ms("Gelu", x).value)


def test_a_default_is_a_float32_like_any_attribute():
    assert admits(ms("QuickGelu", np.ones(1)), 1 / (1 + np.exp([-float(f32(1.702))])))


def test_the_addend_of_a_convolution_comes_before_its_activation():
    operands = f32([[[1, -3]]]), f32([[[2]]]), f32([1]), f32([[[-4, 6]]])
    assert admits(ms("FusedConv", *operands, activation="Relu"), [[[0, 1]]])


def test_a_quantized_sum_is_exact_but_on_a_tie_and_saturates():
    y = ms("QLinearAdd", u8([3, 4, 255]), f32(1), u8(1), u8([1, 0, 255]), f32(2), None, f32(2), u8(10))
    answers = ([12, 11, 255], [12, 12, 255], [13, 12, 255], [12, 14, 255], [12, 12, 254])
    assert [admits(y, each) for each in answers] == [True, True, False, False, False]


def test_a_probability_of_one_saturates():
    operands = i8([127, -128]), f32(1), None, f32(1 / 256), i8(-128)
    y = qlinear_softmax(*(each if each is None else Tensor.of(each) for each in operands), axis=0, opset=13)
    assert y.is_exact and y.value.tolist() == [127, -128]


def test_the_bias_of_qgemm_is_on_the_scale_of_the_products():
    operands = u8([[3, 5]]), f32(0.5), u8(1), i8([[1, 2], [3, 4]]), f32([1, 2]), i8([0, 1]), np.int32([10, 20])
    assert admits(ms("QGemm", *operands, alpha=2.0), [[24, 68]])


def test_channels_may_come_last():
    x, grid = typed("n", 8, 6, 3, dtype=u8), (f32(1), u8(0)) * 2
    attributes = {"kernel_shape": (2, 2), "strides": (2, 2), "channels_last": 1}
    assert inferred("com.microsoft::QLinearAveragePool", x, *grid, **attributes) == "uint8[n, 4, 3, 3]"


def test_embeddings_are_summed_and_the_mask_gives_lengths():
    ids, words, places = np.int32([[1, 0]]), f32([[0, 0], [4, 0]]), f32([[0, 2], [0, 2]])
    operands = ids, None, words, places, None, f32([1, 1]), f32([0, 5]), np.int32([[1, 0]])
    y, lengths, summed = ms("EmbedLayerNormalization", *operands, outputs=3)
    assert admits(summed, [[[4, 2], [0, 2]]]) and admits(y, [[[1, 4], [-1, 6]]])
    assert lengths.is_exact and lengths.value.tolist() == [1]


def test_a_scale_is_a_scalar():
    with pytest.raises(InvalidModel, match="scale"):
        ms("QLinearSigmoid", u8([1]), f32([1]), u8(0), f32(1), u8(0))
