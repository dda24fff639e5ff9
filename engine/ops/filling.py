"""Operators that fill a tensor by position: constants, ranges, diagonals and one-hot rows."""

import math
from fractions import Fraction

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import check_rank, check_shape, check_single, entries, normal_axis, unknown_dims
from ..ir.dims import Dim, Expr, Shape, at_most, ceil_divide, fresh, maximum
from ..ir.dtypes import FLOAT32, FLOAT64, FLOATS, INT64, STRING, Array, DType, accumulator, from_code, limits, precision
from ..ir.graph import Stored, TensorType
from ..numerics import bounds
from ..numerics.tensor import Tensor
from ..registry import operator


def constant_of_shape_type(shape: TensorType, *, value: Stored | None) -> TensorType:
    dtype = FLOAT32 if value is None else value.dtype
    require(value is None or math.prod(value.shape) == 1, "value must hold one element")
    if shape.dims is not None:
        check_rank(shape, [1], "shape")
    if shape.dims is None or not isinstance(shape.dims[0], int):
        return TensorType(dtype)
    dims = entries(shape, signed=False)
    require(not any(at_most(dim, -1) for dim in dims), f"shape {dims} holds a negative dim")
    return TensorType(dtype, tuple(dims))


@operator("ConstantOfShape", constant_of_shape_type)
def constant_of_shape(_: Tensor, *, value: Stored | None, output_shape: tuple[int, ...]) -> Tensor:
    return Tensor.of(np.full(output_shape, np.float32(0) if value is None else np.asarray(value).reshape(())))


def _float_count(start: float, limit: float, delta: float, dtype: DType) -> Dim:
    """The length of a float range, unless it depends on the precision in which it is worked out."""
    require(all(map(math.isfinite, (start, limit, delta))), f"the range {start}:{limit}:{delta} is not finite")
    counts: set[float] = {max(math.ceil((Fraction(limit) - Fraction(start)) / Fraction(delta)), 0)}
    with np.errstate(all="ignore"):
        for subtracted in (dtype, FLOAT32, FLOAT64):
            span = np.asarray(limit).astype(subtracted) - np.asarray(start).astype(subtracted)
            for divided in (dtype, FLOAT32, FLOAT64):
                counts.add(max(float(np.ceil(span.astype(divided) / np.asarray(delta).astype(divided))), 0))
    return int(counts.pop()) if len(counts) == 1 else fresh()


def range_shape(start: TensorType, limit: TensorType, delta: TensorType, *, stash_type: int = 1) -> Shape:
    require(from_code(stash_type) in FLOATS, f"stash_type {stash_type} is not a float type")
    operands = {"start": start, "limit": limit, "delta": delta}
    for name, operand in operands.items():
        check_single(operand, name)
    first, last, step = (None if operand.content is None else entries(operand)[0] for operand in operands.values())
    require(step != 0, "delta is 0")
    if first is None or last is None or step is None:
        return (fresh(),)
    if start.dtype in FLOATS and not any(isinstance(number, Expr) for number in (first, last, step)):
        return (_float_count(float(first), float(last), float(step), start.dtype),)  # type: ignore[arg-type]
    if at_most(0, step):
        return (maximum(ceil_divide(last - first, step), 0),)
    return (maximum(ceil_divide(first - last, -step), 0) if at_most(step, 0) else fresh(),)


@operator("Range", range_shape)
def range_(start: Tensor, limit: Tensor, delta: Tensor, *, output_shape: tuple[int], stash_type: int = 1) -> Tensor:
    first, last, step = (operand.value.item() for operand in (start, limit, delta))
    steps = np.arange(output_shape[0])
    if not start.is_float:
        if abs(last - first) > limits(start.dtype)[1]:
            raise Undefined("limit - start overflows")
        return Tensor(first + steps * step, start.dtype)
    value = first + steps * step
    reach = abs(first) + steps * abs(step)
    if first.is_integer() and step.is_integer() and reach.max(initial=0) <= 1 / precision(start.dtype).eps:
        return Tensor(value, start.dtype)
    # An element may be the sum of as many additions as its index.
    eps = precision(from_code(stash_type) if start.dtype.itemsize == 2 else accumulator(start.dtype)).eps
    return bounds.rounded(value, reach * steps * (eps / 2), start.dtype)


def eye_like_type(x: TensorType, *, dtype: int | None) -> TensorType:
    if x.dims is not None:
        check_rank(x, [2], "input")
    return TensorType(x.dtype if dtype is None else from_code(dtype), unknown_dims(2) if x.dims is None else x.dims)


@operator("EyeLike", eye_like_type)
def eye_like(x: Tensor, *, dtype: int | None, k: int) -> Tensor:
    return Tensor(_diagonals(x) == k, x.dtype if dtype is None else from_code(dtype))


def _diagonals(x: Tensor) -> Array:
    """For each element of a matrix, how far it lies above the main diagonal."""
    return np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]


def trilu_shape(x: TensorType, k: TensorType | None = None, *, upper: int) -> Shape:
    require(upper in (0, 1), f"upper is {upper}, but must be 0 or 1")
    check_single(k, "k")
    require(x.rank >= 2, f"input has rank {x.rank}, but needs at least 2")
    return x.shape


@operator("Trilu", trilu_shape)
def trilu(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    offset = 0 if k is None else k.exactly().item()
    kept = _diagonals(x) >= offset if upper else _diagonals(x) <= offset
    # Strings have no zero.
    return bounds.where(kept, x, Tensor("", STRING, np.inf) if x.dtype == STRING else Tensor(0, x.dtype))


def one_hot_shape(indices: TensorType, depth: TensorType, values: TensorType, *, axis: int) -> Shape:
    check_single(depth, "depth")
    check_shape(values, [2], "values")
    classes = fresh() if depth.content is None else entries(depth)[0]
    if isinstance(classes, float):
        require(math.isfinite(classes), f"depth is {classes}")
        classes = int(classes)
    require(not at_most(classes, -1), f"depth {classes} is negative")
    axis = normal_axis(axis, indices.rank + 1)
    return (*indices.shape[:axis], classes, *indices.shape[axis:])


@operator("OneHot", one_hot_shape)
def one_hot(
    indices: Tensor, _: Tensor, values: Tensor, *, axis: int, version: int, output_shape: tuple[int, ...]
) -> Tensor:
    depth = output_shape[axis]
    if depth == 0 or indices.rank == 0 or (version < 11 and axis < -1):
        raise Undefined("OneHot needs a class, an axis of indices and, before opset 11, an axis from -1 up")
    doubtful = (indices.radii > 0) | ~(bounds.magnitude(indices) < 2.0**63)
    chosen = np.where(doubtful, 0, indices.value).astype(INT64)
    if version < 11 and np.any(doubtful | (indices.value < 0)):
        raise Undefined("before opset 11, indices must not be negative")
    chosen = np.where(chosen < 0, chosen + depth, chosen)
    hot = bounds.where(chosen[..., None] == np.arange(depth), values[1, ...], values[0, ...])
    return hot.opened(doubtful[..., None]).moved(lambda array: np.moveaxis(array, -1, axis))


note("ConstantOfShape", data_input=1)


note("Range", may_be_refused=lambda _, ranks, __: any(ranks))
