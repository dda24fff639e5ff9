"""Operators that choose elements by their values: TopK, Unique, NonZero and Compress."""

import math

import numpy as np

from ..errors import InvalidModel, Undefined, require
from ..inference.rules import check_forward, check_rank, check_shape, entries, normal_axis, with_dim
from ..ir.dims import Dim, Shape, at_most, fresh, product
from ..ir.dtypes import FLOAT64, INT64, STRING, Array
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.answers import InAnyOrder
from ..numerics.tensor import Tensor
from ..registry import operator


def top_k_shapes(x: TensorType, k: TensorType | int, *, axis: int, largest: int = 1, sorted: int = 1) -> list[Shape]:
    require(largest in (0, 1) and sorted in (0, 1), "largest and sorted must be 0 or 1")
    if isinstance(k, TensorType):
        check_shape(k, [1], "K")
    count: Dim = k if isinstance(k, int) else fresh() if k.content is None else entries(k)[0]
    axis = normal_axis(axis, x.rank)
    if at_most(count, -1) or at_most(x.shape[axis] + 1, count):
        raise InvalidModel(f"cannot take {count} of {x.shape[axis]} elements")
    return [with_dim(x.shape, axis, count)] * 2


@operator("TopK", top_k_shapes)
def top_k(
    x: Tensor, *_: Tensor, axis: int, version: int, output_shape: tuple[int, ...], largest: int = 1, sorted: int = 1
) -> list[Tensor]:
    count = output_shape[axis]
    if count == 0:
        raise Undefined("K must be positive")
    check_forward([] if axis == -1 else [axis], version)
    rows = x.swapaxes(axis, -1)
    if largest:
        # Sorting the mirrored row keeps ties in index order without negating integers.
        order = rows.shape[-1] - 1 - np.argsort(rows.value[..., ::-1], kind="stable")[..., ::-1]
    else:
        order = np.argsort(rows.value, kind="stable")
    ranked = np.take_along_axis(rows.value, order, -1)
    # An order statistic moves no further than the element that moves most. NaN has no place in the order.
    slack = np.where(rows.value != rows.value, np.inf, rows.radii).max(-1, keepdims=True)
    wide = ranked.astype(FLOAT64)
    close = (slack > 0) & ~(np.abs(np.diff(wide)) > 2 * slack)
    edge = np.zeros((*close.shape[:-1], 1), bool)
    unsure = (np.concatenate([edge, close], -1) | np.concatenate([close, edge], -1))[..., :count]
    values, indices = Tensor(ranked[..., :count], x.dtype, slack), Tensor(order[..., :count], INT64)
    if sorted or count == 1:
        return [values.swapaxes(axis, -1), indices.opened(unsure).swapaxes(axis, -1)]
    # Which elements are taken is in doubt only if the last of them is close to the next.
    cut = np.concatenate([close, edge], -1)[..., count - 1 : count] | ~(slack < np.inf)
    return [_in_any_order(values, axis), _in_any_order(indices.opened(cut), axis)]


def _in_any_order(rows: Tensor, axis: int) -> Tensor:
    """A result is a permutation of each row. To later steps, a place may hold anything within the row's range."""
    wide = rows.value.astype(FLOAT64)
    reach = np.maximum(wide.max(-1, keepdims=True) - wide, wide - wide.min(-1, keepdims=True))
    reach = reach + np.abs(wide).max(-1, keepdims=True) * 2.0**-50 + rows.radii.max(-1, keepdims=True)
    result = Tensor(rows.value, rows.dtype, np.where(np.isnan(reach), np.inf, reach)).swapaxes(axis, -1)
    rows = rows.swapaxes(axis, -1)
    if (judged := rows.radii < np.inf).any():
        result.answers = InAnyOrder(judged, rows, axis)
    return result


def _count_among(candidates: Dim) -> Dim:
    return 0 if candidates == 0 else fresh()


def unique_shapes(x: TensorType, *, axis: int | None, sorted: int) -> list[Shape]:
    require(sorted in (0, 1), f"sorted is {sorted}, but must be 0 or 1")
    if axis is None:
        length = fresh() if x.dims is None else product(x.dims)
        count = _count_among(length)
        return [(count,), (count,), (length,), (count,)]
    axis = normal_axis(axis, x.rank)
    count = _count_among(x.shape[axis])
    return [with_dim(x.shape, axis, count), (count,), (x.shape[axis],), (count,)]


@operator("Unique", unique_shapes)
def unique(x: Tensor, *, axis: int | None, sorted: int) -> list[Tensor]:
    if np.any(x.exactly() != x.value):
        raise Undefined("whether two NaNs are one value is open")
    if axis is None:
        x, axis = x.reshape(-1), 0
    slices = np.moveaxis(x.value, axis, 0)
    if len(slices) and not slices.size:
        raise Undefined("whether two empty slices are one value is open")
    # Ranks stand in for the values, so that strings sort too.
    ranks = np.unique(slices.ravel(), return_inverse=True)[1].reshape(len(slices), math.prod(slices.shape[1:]))
    _, first, inverse, counts = np.unique(ranks, return_index=True, return_inverse=True, return_counts=True, axis=0)
    order = np.arange(len(first)) if sorted else np.argsort(first)
    indices: list[Array] = [first[order], np.argsort(order)[inverse.ravel()], counts[order]]
    return [x.moved(lambda array: array.take(indices[0], axis)), *(Tensor(each, INT64) for each in indices)]


def non_zero_shape(x: TensorType) -> Shape:
    return (fresh(), fresh()) if x.dims is None else (x.rank, _count_among(product(x.dims)))


@operator("NonZero", non_zero_shape)
def non_zero(x: Tensor) -> Tensor:
    if not x.is_exact and (x.dtype == STRING or np.any((x.radii != 0) & ~(bounds.magnitude(x) > x.radii))):
        raise Undefined("an element may or may not be zero")
    return Tensor(np.argwhere(x.value.astype(bool)).T, INT64)


def compress_shape(x: TensorType, condition: TensorType, *, axis: int | None) -> Shape:
    require(x.dims != (), "input has rank 0, but needs at least 1")
    if condition.dims is not None:
        check_rank(condition, [1], "condition")
    count = fresh() if condition.content is None else sum(entries(condition))
    return (count,) if axis is None else with_dim(x.shape, normal_axis(axis, x.rank), count)


@operator("Compress", compress_shape, moves=[0])
def compress(x: Tensor, condition: Tensor, *, axis: int | None, version: int) -> Tensor:
    if axis is None:
        x, axis = x.reshape(-1), 0
    check_forward([axis], version)
    if condition.exactly()[x.shape[axis] :].any():
        raise Undefined(f"the condition selects an entry beyond a length of {x.shape[axis]}")
    return x.moved(lambda array: array.take(np.flatnonzero(condition.exactly()), axis))
