"""Linear quantization, and matrix products of quantized tensors."""

import numpy as np

from ..errors import InvalidModel, Undefined, require
from ..facts import note
from ..inference.rules import check_shape, differ, normal_axis, with_dim
from ..ir.dims import Shape, ceil_divide
from ..ir.dtypes import FLOAT32, FLOAT64, FLOATS, INT32, NAMES, UINT8, DType, from_code, limits
from ..ir.graph import TensorType
from ..numerics import bounds, hazards
from ..numerics.tensor import Tensor
from ..registry import operator
from .casts import converted, to_narrow_float
from .products import product_shape


def is_single(parameter: TensorType | Tensor) -> bool:
    """Whether a scale or zero point is per tensor. onnx's own tests give a vector of one for a scalar."""
    return parameter.shape in ((), (1,))


def check_pair(scale: TensorType, zero_point: TensorType | None) -> None:
    if zero_point is not None and not (is_single(scale) and is_single(zero_point)):
        check_shape(zero_point, scale.shape, "the zero point")


def _check_granularity(
    x: TensorType, scale: TensorType, zero_point: TensorType | None, axis: int | None, block_size: int
) -> None:
    require(block_size >= 0, f"block_size is {block_size}, but cannot be negative")
    if any(each is not None and each.dims is None for each in (x, scale, zero_point)):
        return
    check_pair(scale, zero_point)
    if not block_size and scale.rank < 2 and not any(differ(dim, 1) for dim in scale.shape):
        return
    if axis is None:
        raise InvalidModel(f"the scale has shape {list(scale.shape)}, but without an axis it must be a scalar")
    axis = normal_axis(axis, x.rank)
    blocks = with_dim(x.shape, axis, ceil_divide(x.shape[axis], block_size)) if block_size else (x.shape[axis],)
    check_shape(scale, blocks, "the scale")


def _stretched(parameter: Tensor, x: Tensor, axis: int | None, block_size: int) -> Tensor:
    """A scale or zero point in a shape that broadcasts to x."""
    if axis is None or (is_single(parameter) and not block_size):
        return parameter.reshape()
    if block_size:
        return parameter.moved(lambda array: array.take(np.arange(x.shape[axis]) // block_size, axis))
    return parameter.reshape(*(x.shape[at] if at == axis % x.rank else 1 for at in range(x.rank)))


def _wide(x: Tensor) -> Tensor:
    return Tensor(x.value.astype(FLOAT64), FLOAT64, x.radius)


def centred(x: Tensor, zero_point: Tensor | None, dtype: DType) -> Tensor:
    """x less its zero point, subtracted exactly and then stored in `dtype`."""
    difference = _wide(x)
    if zero_point is not None:
        radius = None if x.is_exact and zero_point.is_exact else x.radii + zero_point.radii
        difference = Tensor(difference.value - _wide(zero_point).value, FLOAT64, radius)
    return converted(difference, dtype)


def quantized(steps: Tensor, zero_point: Tensor, saturate: bool = True) -> Tensor:
    """A number of steps, rounded and offset. It is exact unless its interval holds a rounding tie."""
    dtype, offset = zero_point.dtype, _wide(zero_point)
    if dtype in FLOATS:
        shifted = bounds.add(steps, converted(offset, steps.dtype))
        total = bounds.where((offset.value == 0) & (offset.radii == 0), steps, shifted)
        # The tables disagree between opsets on an infinity in a type without negative zero.
        return to_narrow_float(total, dtype, saturate).opened(np.isinf(total.value) & dtype.name.endswith("fnuz"))
    low, high = limits(dtype)
    level = bounds.stepped(lambda value: np.clip(np.rint(value) + offset.value, low, high), steps)
    radius = level.radii + offset.radii
    value = np.nan_to_num(level.value).astype(INT32).astype(dtype)
    return Tensor(value, dtype, radius if radius.any() else None).opened(np.isnan(level.value))


def _check_divisor(scale: Tensor) -> None:
    if np.any(bounds.magnitude(scale) == 0):
        raise Undefined("quantization divides by a scale of 0")


def _steps(x: Tensor, scale: Tensor) -> Tensor:
    """x / scale. Over a moderate power of two, division and a reciprocal are both exact, so that ties are decided."""
    quotient = bounds.div(x, scale)
    fraction, exponent = np.frexp(np.abs(scale.value))
    lossless = (fraction == 0.5) & (np.abs(exponent) < 12) & (np.abs(quotient.value) > 2.0**-13)
    exact = lossless & (x.radii + scale.radii == 0) & np.isfinite(quotient.radii)
    return Tensor(quotient.value, x.dtype, np.where(exact, 0.0, quotient.radii))


def requantized(products: Tensor, a_scale: Tensor, b_scale: Tensor, y_scale: Tensor, y_zero_point: Tensor) -> Tensor:
    """Sums of products of `centred` operands, on the scale of the output. The scales must broadcast to them."""
    _check_divisor(y_scale)
    factor = bounds.div(bounds.mul(a_scale, b_scale), y_scale)
    return quantized(bounds.mul(converted(products, FLOAT32), converted(factor, FLOAT32)), y_zero_point)


def _quantized_dtype(zero_point: TensorType | Tensor | None, output_dtype: int) -> DType | None:
    if zero_point is None:
        return from_code(output_dtype) if output_dtype else UINT8
    if output_dtype and zero_point.dtype is not None and from_code(output_dtype) != zero_point.dtype:
        named = NAMES[from_code(output_dtype)]
        raise InvalidModel(f"output_dtype is {named}, but the zero point is {NAMES[zero_point.dtype]}")
    return zero_point.dtype


def quantize_shape(
    x: TensorType,
    scale: TensorType,
    zero_point: TensorType | None = None,
    *,
    axis: int | None = None,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
) -> TensorType:
    if precision:
        dtype = from_code(precision)
        require(dtype in FLOATS and dtype.itemsize > 1, f"a division cannot have the precision of {NAMES[dtype]}")
    _check_granularity(x, scale, zero_point, axis, block_size)
    return TensorType(_quantized_dtype(zero_point, output_dtype), x.dims)


@operator("QuantizeLinear", quantize_shape)
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int | None = None,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    _check_divisor(scale)
    working = from_code(precision) if precision else scale.dtype if scale.dtype.itemsize == 2 else FLOAT32
    steps = _steps(converted(x, working), converted(_stretched(scale, x, axis, block_size), working))
    if scale.dtype == INT32 and not precision:
        # A division "in the precision of int32" may drop the fraction.
        steps = Tensor(steps.value, working, steps.radii + np.abs(steps.value - np.trunc(steps.value)))
    if zero_point is None:
        return quantized(steps, Tensor(0, np.dtype(_quantized_dtype(None, output_dtype))), bool(saturate))
    return quantized(steps, _stretched(zero_point, x, axis, block_size), bool(saturate))


def dequantize_shape(
    x: TensorType,
    scale: TensorType,
    zero_point: TensorType | None = None,
    *,
    axis: int | None = None,
    block_size: int = 0,
    output_dtype: int = 0,
) -> TensorType:
    _check_granularity(x, scale, zero_point, axis, block_size)
    return TensorType(from_code(output_dtype) if output_dtype else scale.dtype, x.dims)


@operator("DequantizeLinear", dequantize_shape)
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int | None = None,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    if x.dtype == INT32 and zero_point is not None and zero_point.exactly().any():
        raise Undefined("the zero point of an int32 tensor must be 0")
    dtype = from_code(output_dtype) if output_dtype else scale.dtype
    offset = None if zero_point is None else _stretched(zero_point, x, axis, block_size)
    return bounds.mul(centred(x, offset, dtype), converted(_stretched(scale, x, axis, block_size), dtype))


@operator("DynamicQuantizeLinear", lambda x: [TensorType(UINT8, x.dims), (), ()])
def dynamic_quantize(x: Tensor) -> list[Tensor]:
    high, depth = (bounds.maximum(bounds.largest(each, None), 0.0) for each in (x, bounds.negate(x)))
    if x.size and x.is_exact and not x.value.any():
        scale = Tensor(1.0, FLOAT32)
    else:
        scale = bounds.div(bounds.add(high, depth), 255.0)
        # A range that may be empty may give a scale of 1.
        scale = scale.opened(~(scale.value > scale.radii) | ~np.isfinite(scale.value))
    zero_point = quantized(bounds.div(depth, scale), Tensor(0, UINT8))
    return [quantized(bounds.div(x, scale), zero_point), scale, zero_point]


def _check_per_line(parameter: TensorType | None, matrix: TensorType, summed: int, what: str) -> None:
    """A scale or zero point is single, or one for each row of A or column of B. `summed` is the product's axis."""
    if parameter is None or is_single(parameter):
        return
    require(matrix.rank >= 2, f"{what} has shape {list(parameter.shape)}, but a vector has only one")
    if parameter.rank == 1 and matrix.rank == 2:
        check_shape(parameter, (matrix.shape[-3 - summed],), what)
    else:
        check_shape(parameter, with_dim(matrix.shape, matrix.rank + summed, 1), what)


def _per_line(parameter: Tensor, summed: int) -> Tensor:
    if is_single(parameter):
        return parameter.reshape()
    return parameter[:, None] if parameter.rank == 1 and summed == -1 else parameter


def matmul_integer_shape(
    a: TensorType, b: TensorType, a_zero_point: TensorType | None = None, b_zero_point: TensorType | None = None
) -> Shape:
    _check_per_line(a_zero_point, a, -1, "a_zero_point")
    _check_per_line(b_zero_point, b, -2, "b_zero_point")
    return product_shape(a.shape, b.shape)


@operator("MatMulInteger", matmul_integer_shape)
def matmul_integer(
    a: Tensor, b: Tensor, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None
) -> Tensor:
    left = centred(a, a_zero_point and _per_line(a_zero_point, -1), INT32)
    return bounds.matmul(left, centred(b, b_zero_point and _per_line(b_zero_point, -2), INT32))


def qlinear_matmul_shape(*operands: TensorType) -> Shape:
    a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point = operands
    for scale, zero_point in ((a_scale, a_zero_point), (b_scale, b_zero_point), (y_scale, y_zero_point)):
        check_pair(scale, zero_point)
    require(is_single(y_scale), f"y_scale has shape {list(y_scale.shape)}, but must be a scalar")
    return matmul_integer_shape(a, b, a_scale, b_scale)


@operator("QLinearMatMul", qlinear_matmul_shape)
def qlinear_matmul(*operands: Tensor, output_shape: tuple[int, ...]) -> Tensor:
    a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point = operands
    left = centred(a[None] if a.rank == 1 else a, _per_line(a_zero_point, -1), FLOAT32)
    right = centred(b[:, None] if b.rank == 1 else b, _per_line(b_zero_point, -2), FLOAT32)
    scales = _per_line(a_scale, -1), _per_line(b_scale, -2), y_scale.reshape()
    return requantized(bounds.matmul(left, right), *scales, y_zero_point.reshape()).reshape(*output_shape)


note("MatMulInteger", kin="matrix product", hazard=hazards.wide_pairs((0, 2), (1, 3)))
note("QLinearMatMul", kin="matrix product", hazard=hazards.wide_pairs((0, 2), (3, 5)))
