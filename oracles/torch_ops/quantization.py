"""Linear quantization, and matrix products of quantized tensors."""

import torch
from torch import Tensor

from ..lowering import lowering, torch_dtype
from .casts import converted


def _stretched(parameter: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    parameter = parameter.float()
    if block_size:
        return parameter.repeat_interleave(block_size, axis).narrow(axis, 0, x.shape[axis])
    if parameter.numel() == 1:
        return parameter.reshape(())
    return parameter[(slice(None), *[None] * (x.ndim - 1 - axis % x.ndim))]


def quantized(steps: Tensor, offset: Tensor | float, dtype: torch.dtype, saturate: int = 1) -> Tensor:
    if dtype.is_floating_point:
        return converted(steps + offset, dtype, saturate)
    return (steps.round() + offset).clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)


@lowering("QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
) -> Tensor:
    steps = x.float() / _stretched(scale, x, axis, block_size)
    if zero_point is None:
        return quantized(steps, 0.0, torch_dtype(output_dtype) if output_dtype else torch.uint8, saturate)
    return quantized(steps, _stretched(zero_point, x, axis, block_size), zero_point.dtype, saturate)


@lowering("DequantizeLinear")
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    offset = 0.0 if zero_point is None else _stretched(zero_point, x, axis, block_size)
    real = (x.float() - offset) * _stretched(scale, x, axis, block_size)
    return real.to(torch_dtype(output_dtype) if output_dtype else scale.dtype)


@lowering("DynamicQuantizeLinear")
def dynamic_quantize(x: Tensor) -> tuple[Tensor, ...]:
    low, high = torch.cat([x.flatten(), x.new_zeros(1)]).aminmax()
    scale = torch.where(high == low, 1.0, (high - low) / 255)
    zero_point = quantized(-low / scale, 0.0, torch.uint8)
    return quantized(x / scale, zero_point, torch.uint8), scale, zero_point


def _per_row(parameter: Tensor) -> Tensor:
    return parameter[:, None] if parameter.ndim == 1 and len(parameter) != 1 else parameter


@lowering("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None
) -> Tensor:
    left = a.int() - (0 if a_zero_point is None else _per_row(a_zero_point).int())
    return left @ (b.int() - (0 if b_zero_point is None else b_zero_point.int()))


@lowering("QLinearMatMul")
def qlinear_matmul(*operands: Tensor) -> Tensor:
    a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point = (each.double() for each in operands)
    real = ((a - _per_row(a_zero_point)) * _per_row(a_scale)) @ ((b - b_zero_point) * b_scale)
    return quantized(real / y_scale.reshape(()), y_zero_point.reshape(()), operands[-1].dtype)
