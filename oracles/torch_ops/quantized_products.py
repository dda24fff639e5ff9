"""The com.microsoft matrix products of 8-bit factors. Their sums are exact in float64."""

from typing import Any

from torch import Tensor

from ...engine.ops.attention_core import padded
from ..lowering import lowering
from .multi_head import projected
from .qlinear import coded, flat, real
from .quantization import dynamic_quantize


def _sums(a: Tensor, a_zero: Tensor | None, b: Tensor, b_zero: Tensor | None) -> Tensor:
    return (a.double() - flat(a_zero)) @ (b.double() - flat(b_zero))


@lowering("com.microsoft::MatMulIntegerToFloat")
def matmul_to_float(*inputs: Any) -> Tensor:
    a, b, a_scale, b_scale, a_zero, b_zero, bias = padded(inputs, 7)
    return (_sums(a, a_zero, b, b_zero) * flat(a_scale) * flat(b_scale) + flat(bias)).to(a_scale.dtype)


@lowering("com.microsoft::DynamicQuantizeMatMul")
def dynamic_matmul(a: Tensor, b: Tensor, b_scale: Tensor, *rest: Tensor | None) -> Tensor:
    codes, scale, zero_point = dynamic_quantize(a)
    return matmul_to_float(codes, b, scale, b_scale, zero_point, *rest)


@lowering("com.microsoft::QGemm")
def qgemm(*inputs: Any, alpha: float, transA: int, transB: int) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, c, y_scale, y_zero = padded(inputs, 9)
    sums = _sums(a.T if transA else a, a_zero, b.T if transB else b, b_zero) + (0 if c is None else c)
    y = sums * alpha * flat(a_scale) * flat(b_scale)
    return y.float() if y_scale is None else coded(y, y_zero.dtype, y_scale, y_zero)


@lowering("com.microsoft::QAttention")
def attention(*inputs: Any, **attributes: Any) -> tuple[Tensor, ...]:
    x, weights, bias, x_scale, scale, mask, x_zero, zero, past = padded(inputs, 9)
    x, weights = real(x, x_scale, x_zero).to(bias.dtype), real(weights, scale, zero).to(bias.dtype)
    return projected(x, weights, bias, mask, past, qkv_hidden_sizes=None, **attributes)
