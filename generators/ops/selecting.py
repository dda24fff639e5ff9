"""Operators that choose elements by their values: TopK, Unique, NonZero and Compress."""

import math

import numpy as np

from ...engine.ir.dtypes import BOOL, STRING
from ..builder import Ref
from ..contents import contents
from ..nodes import Builder, generator


@generator("TopK")
def top_k(g: Builder) -> None:
    def with_candidates() -> tuple[int, ...]:
        return (*g.shape(0, 3), g.width(zero=False))

    x = g.operand(1, 4, shape=with_candidates, fits=lambda shape: shape[-1] > 0)
    axis = g.choice([at for at, dim in enumerate(x.shape) if dim]) if g.chance(0.6) else None
    count = g.integer(1, x.shape[-1 if axis is None else axis])
    if g.version < 11:
        g.emit(x, **({"k": count} if g.has("k") else {"K": [count]}), axis=axis, outputs=2)
    else:
        axis = None if axis is None else g.spelled(axis, x.rank)
        g.emit(x, K=[count], axis=axis, largest=g.maybe(0, 0, 1), sorted=g.maybe(1, 1, 0), outputs=2)


def _with_repeats(g: Builder, axis: int | None, shape: tuple[int, ...]) -> Ref:
    values = contents(g, g.dtype(), shape, "any" if g.chance(0.3) else "moderate")
    values = np.where(values != values, np.ones((), values.dtype), values)
    pool = values.ravel() if axis is None else values
    length = pool.shape[axis or 0]
    return g.given(pool.take(g.rng().integers(0, max(length, 1), length), axis or 0).reshape(shape))


@generator("Unique")
def unique(g: Builder) -> None:
    earlier = g.operand(0, 4, "finite") if g.nodes else None
    shape = earlier.shape if earlier else g.shape(0, 3)
    axes = [axis for axis, dim in enumerate(shape) if dim == 0 or 0 not in shape]
    axis = g.spelled(g.choice(axes), len(shape)) if axes and g.chance() else None
    outputs = [True, *(g.chance(0.6) for _ in range(3))]
    g.emit(earlier or _with_repeats(g, axis, shape), axis=axis, sorted=g.maybe(0, 0, 1), outputs=outputs)


@generator("NonZero")
def non_zero(g: Builder) -> None:
    if g.nodes or g.chance(0.3):
        g.emit(g.operand())
        return
    values = contents(g, g.dtype(), g.shape())
    zero = np.array("" if values.dtype == STRING else 0, values.dtype)
    g.emit(g.given(np.where(contents(g, BOOL, values.shape), values, zero)))


@generator("Compress")
def compress(g: Builder) -> None:
    x = g.operand(1, 4)
    axis = g.axis(x.rank, negative=g.version >= 11) if g.chance(0.7) else None
    length = math.prod(x.shape) if axis is None else x.shape[axis]
    if g.chance(0.15):
        g.emit(x, g.given(np.pad(contents(g, BOOL, (length,)), (0, g.integer(1, 3)))), axis=axis)
    else:
        g.emit(x, g.tensor(BOOL, (g.integer(0, length) if g.chance(0.3) else length,)), axis=axis)
