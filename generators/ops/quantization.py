"""Linear quantization, and matrix products of quantized tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...engine.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOATS, INT32, UINT8, Array, DType, limits
from ...engine.ops.casts import E8M0
from ..builder import Ref
from ..contents import contents, fitted
from ..nodes import Builder, generator


def scales(g: Builder, dtype: DType, shape: Sequence[int], typical: float = 0.05) -> Array:
    """Positive, and around a typical size. Powers of two make ties, and leave no doubt how they round."""
    rng = g.rng()
    if dtype == INT32:
        return np.asarray(rng.integers(1, 5, shape), dtype)
    exponents = np.log2(typical) + rng.uniform(-1.5, 1.5, shape)
    return fitted(np.asarray(2 ** (np.rint(exponents) if dtype == E8M0 or g.chance(0.3) else exponents)), dtype)


def zero_points(g: Builder, dtype: DType, shape: Sequence[int]) -> Array:
    if dtype == INT32 or not g.chance(0.1 if dtype in FLOATS else 0.8):
        return np.zeros(shape, dtype)
    if dtype in FLOATS:
        return contents(g, dtype, tuple(shape), "moderate")
    low, high = limits(dtype)
    middle, reach = (low + high + 1) // 2, (high - low) // g.choice((16, 16, 2))
    return fitted(np.asarray(g.rng().integers(middle - reach - 1, middle + reach + 1, shape)), dtype)


def codes(g: Builder, dtype: DType, shape: Sequence[int]) -> Array:
    """Quantized data, which fills its type's range."""
    if dtype in FLOATS or dtype == INT32 or not g.chance(0.7):
        return contents(g, dtype, tuple(shape), "moderate" if dtype in FLOATS else "any")
    return fitted(np.asarray(g.rng().integers(*limits(dtype), shape, endpoint=True)), dtype)


def _granularity(g: Builder, x: Ref) -> tuple[tuple[int, ...], dict[str, Any]]:
    """The shape of the scale, and the attributes that go with it."""
    if not x.rank or not g.has("axis"):
        return (), {}
    axis = g.axis(x.rank)
    written = None if axis == 1 and g.chance() else axis
    kind = g.choice(("tensor", "axis", "block" if g.has("block_size") else "axis"))
    if kind != "block":
        return ((x.shape[axis],), {"axis": written}) if kind == "axis" else ((), {"axis": g.maybe(axis)})
    block_size = g.choice((2, 1, 3, 4, 16, 32))
    shape = list(x.shape)
    shape[axis] = -(-shape[axis] // block_size)
    return tuple(shape), {"axis": written, "block_size": block_size}


def _halves(g: Builder, step: float) -> Ref:
    """An operand whose elements lie on the codes of this scale, or halfway between them."""
    dtype, shape = g.dtype(), g.shape()
    return g.given(fitted(np.asarray(g.rng().integers(-15, 16, shape) * step / 2), dtype))


@generator("QuantizeLinear")
def quantize(g: Builder) -> None:
    # Free values and scales almost never give an exact tie, which is all that rounding has to decide.
    step = 0.0 if g.nodes or not g.chance(0.3) else 2.0 ** g.signed(2)
    x = _halves(g, step) if step else g.operand()
    shape, attributes = _granularity(g, x)
    scale_parameter, target = g.signature.inputs[1].type, g.dtype(g.signature.outputs[0].type)
    scale_dtype = x.dtype if x.dtype in g.allowed(scale_parameter) and not g.chance(0.3) else g.dtype(scale_parameter)
    zero_point = None
    if not g.chance(0.3) or (target != UINT8 and not g.has("output_dtype")):
        zero_point = zero_points(g, target, shape)
    if g.has("output_dtype") and ((zero_point is None and target != UINT8) or g.chance(0.2)):
        attributes["output_dtype"] = target
    if g.has("saturate") and target in FLOATS:
        attributes["saturate"] = g.choice((None, 0, 0, 1))
    if g.has("precision") and g.chance(0.25):
        attributes["precision"] = g.choice((FLOAT32, FLOAT16, BFLOAT16))
    scale = scales(g, scale_dtype, shape, g.choice((0.5, 0.05, 0.05, 0.004)))
    scale = np.full(shape, step).astype(scale_dtype) if step and scale_dtype in FLOATS else scale
    g.emit(x, y_scale=scale, y_zero_point=zero_point, **attributes)


@generator("DequantizeLinear")
def dequantize(g: Builder) -> None:
    x = g.operand() if g.nodes or g.chance(0.3) else g.given(codes(g, g.dtype(), g.shape()))
    shape, attributes = _granularity(g, x)
    scale_dtype = g.dtype(g.signature.inputs[1].type, None if g.has("output_dtype") else FLOATS - {E8M0})
    if g.has("output_dtype") and (scale_dtype == E8M0 or g.chance(0.3)):
        attributes["output_dtype"] = g.dtype("T3")
    zero_point = zero_points(g, x.dtype, shape) if g.chance(0.7) else None
    g.emit(x, x_scale=scales(g, scale_dtype, shape), x_zero_point=zero_point, **attributes)


@generator("DynamicQuantizeLinear")
def dynamic_quantize(g: Builder) -> None:
    x = g.given(np.zeros(g.shape(), FLOAT32)) if g.chance(0.03) else g.operand()
    g.emit(x, outputs=3)


def _factors(g: Builder) -> tuple[Ref, Ref]:
    a = g.operand(1, 4) if g.nodes else g.given(codes(g, g.dtype(), (*g.shape(0, 2), g.width(most=65))))
    columns = () if g.chance(0.1) else (g.width(most=33),)
    batch = g.broadcastable(a.shape[:-2]) if columns and g.chance() else ()
    return a, g.given(codes(g, g.dtype("T2"), (*batch, a.shape[-1], *columns)))


def _line_shape(g: Builder, matrix: Ref, summed: int) -> tuple[int, ...]:
    """The shape of a scale or zero point: single, or one for each row of A or column of B."""
    if matrix.rank < 2 or not g.chance(0.2 if summed == -1 else 0.5):
        return ()
    shape = list(matrix.shape)
    shape[summed] = 1
    return (matrix.shape[-3 - summed],) if matrix.rank == 2 else tuple(shape)


@generator("MatMulInteger")
def matmul_integer(g: Builder) -> None:
    a, b = _factors(g)
    offsets = [
        zero_points(g, each.dtype, _line_shape(g, each, summed)) if g.chance(0.7) else None
        for each, summed in ((a, -1), (b, -2))
    ]
    g.emit(a, b, a_zero_point=offsets[0], b_zero_point=offsets[1])


@generator("QLinearMatMul")
def qlinear_matmul(g: Builder) -> None:
    a, b = _factors(g)
    scale_dtype = g.dtype(g.signature.inputs[1].type)
    operands, typical = [], np.sqrt(max(a.shape[-1], 1)) / 40
    for each, summed in ((a, -1), (b, -2)):
        shape = _line_shape(g, each, summed)
        offset = zero_points(g, each.dtype, shape)
        operands += [each, g.setting(scales(g, scale_dtype, shape, 0.125)), g.setting(offset)]
        if each.tensor.size:
            # An output scale that fits the products keeps most of them from saturating.
            spread = np.nan_to_num(each.tensor.value.astype(float) - offset.astype(float).mean(), posinf=0, neginf=0)
            typical *= max(float(np.abs(spread).mean()), 1.0) * 0.125
    g.emit(*operands, y_scale=scales(g, scale_dtype, (), typical), y_zero_point=zero_points(g, g.dtype("T3"), ()))
