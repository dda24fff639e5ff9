"""Gathering and scattering by element or by index tuple."""

import math

import numpy as np

from ...engine.ir.dtypes import FLOATS, INT64, INTEGERS, Array, DType
from ...engine.ops.scattering import reductions
from ..builder import Ref
from ..nodes import Builder, generator
from .slicing import indices


def _index_dtype(g: Builder) -> DType:
    return g.dtype(g.signature.inputs[1].type)


def _element_shape(g: Builder, x: Ref, axis: int, count: int) -> tuple[int, ...]:
    """Off the axis, indices may be smaller than the data."""
    smaller, least = g.chance(), int(not g.empty)
    dims = [g.integer(least, dim - 1) if smaller and dim > least and g.chance(0.8) else dim for dim in x.shape]
    dims[axis] = count if x.shape[axis] else 0
    return tuple(dims)


@generator("GatherElements")
def gather_elements(g: Builder) -> None:
    x = g.operand(1, 4)
    axis = g.axis(x.rank) if g.chance(0.8) else None
    shape = _element_shape(g, x, axis or 0, g.width(most=17))
    g.emit(x, indices(g, _index_dtype(g), shape, x.shape[axis or 0]), axis=axis)


def _some_negative(g: Builder, chosen: Array, lengths: object) -> Ref:
    if g.version >= 11 and g.chance():
        chosen = np.where(g.rng().random(chosen.shape) < 0.5, chosen - np.asarray(lengths, INT64), chosen)
    return g.given(chosen.astype(_index_dtype(g)))


def _tuples(g: Builder, outer: tuple[int, ...], lengths: tuple[int, ...], *, distinct: bool = False) -> Ref:
    places, count = math.prod(lengths), math.prod(outer)
    flat = g.rng().choice(max(places, 1), count, replace=not distinct)
    strides = [math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))]
    chosen = flat[:, None] // np.maximum(strides, 1) % np.maximum(lengths, 1)
    return _some_negative(g, chosen.astype(INT64).reshape(*outer, len(lengths)), lengths)


@generator("GatherND")
def gather_nd(g: Builder) -> None:
    x = g.operand(1, 4)
    batch_dims = g.integer(0, x.rank - 1) if g.has("batch_dims") and g.chance(0.6) else None
    batch, rest = x.shape[: batch_dims or 0], x.shape[batch_dims or 0 :]
    lengths = rest[: g.integer(1, len(rest))]
    outer = (0,) if 0 in lengths else tuple(g.long(chance=0.7) or g.dim() for _ in range(g.integer(0, 2)))
    g.emit(x, _tuples(g, (*batch, *outer), lengths), batch_dims=batch_dims)


def _data_and_reduction(g: Builder) -> tuple[Ref, str | None]:
    reduction = g.maybe(*reductions(g.version)) if g.has("reduction") else None
    if reduction in (None, "none"):
        return g.operand(1, 4), reduction
    # Many updates to a small tensor meet at each element.
    longs, g.longs = g.longs, g.longs and g.choice((0, g.longs))
    x = g.operand(1, 4, among=FLOATS | INTEGERS)
    g.longs = max(g.longs, min(longs, 1))
    return x, reduction


@generator("Scatter", "ScatterElements")
def scatter_elements(g: Builder) -> None:
    x, reduction = _data_and_reduction(g)
    axis = g.axis(x.rank) if g.chance(0.8) else None
    along = (axis or 0) % x.rank
    length = x.shape[along]
    if reduction in (None, "none"):
        shape = _element_shape(g, x, along, g.integer(0 if g.empty else min(length, 1), length))
        shuffled = g.rng().random((*shape[:along], length, *shape[along + 1 :])).argsort(along)
        chosen = shuffled.take(np.arange(shape[along]), along)
    else:
        shape = _element_shape(g, x, along, g.width(most=17))
        chosen = g.rng().integers(0, max(length, 1), shape)
    g.emit(x, _some_negative(g, chosen, length), g.tensor(x.dtype, shape), axis=axis, reduction=reduction)


@generator("ScatterND")
def scatter_nd(g: Builder) -> None:
    x, reduction = _data_and_reduction(g)
    width = 0 if g.version >= 29 and g.chance(0.1) else g.integer(1, x.rank)
    places, distinct = math.prod(x.shape[:width]), reduction in (None, "none")
    outer: tuple[int, ...] = () if places else (0,)
    for _ in range(g.choice((1, 0, 1, 2))):
        outer = (*outer, min(g.dim(), places // max(math.prod(outer), 1)) if distinct else g.long() or g.dim())
    chosen = _tuples(g, outer, x.shape[:width], distinct=distinct)
    g.emit(x, chosen, g.tensor(x.dtype, (*outer, *x.shape[width:])), reduction=reduction)
