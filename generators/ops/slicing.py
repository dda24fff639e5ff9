"""Slice, Gather and Roll."""

from typing import Any

import numpy as np

from ...engine.ir.dtypes import INT64, DType, limits
from ..builder import Ref
from ..nodes import Builder, generator


def _open_bound(g: Builder, dtype: DType) -> int:
    """One of the numbers that exporters write for a bound that is left out."""
    low, high = limits(dtype)
    return g.choice((high, low, high, low + 1, high - 1, 2**31 - 1, -(2**31)))


def _bound(g: Builder, length: int, dtype: DType) -> int:
    return _open_bound(g, dtype) if g.chance(0.25) else g.signed(length + 2)


@generator("Slice")
def slice_(g: Builder) -> None:
    x = g.operand(1)
    dtype = g.dtype("Tind") if g.version >= 10 else INT64
    named = g.chance(0.7)
    axes = g.axes(x.rank, negative=g.version >= 11) if named else list(range(x.rank))
    stepped = g.has("steps") and g.chance(0.7)
    starts, ends, steps = [], [], []
    for axis in axes:
        length = x.shape[axis]
        steps.append(g.choice((1, -1, 1, -1, 2, -2, 3, -3, length + 1, *limits(dtype))) if stepped else 1)
        if length and g.chance(0.6):
            # Two free bounds mostly give an empty result, so most ranges are drawn to hold something.
            first, last = sorted((g.integer(0, length - 1), g.integer(0, length - 1)))
            start, end = (first, last + 1) if steps[-1] > 0 else (last, first - 1 - length)
            starts.append(g.spelled(start, length))
            ends.append(_open_bound(g, dtype) if g.chance(0.2) else end)
        else:
            starts.append(_bound(g, length, dtype))
            ends.append(_bound(g, length, dtype))
    lists = {"starts": starts, "ends": ends, "axes": axes if named else None, "steps": steps if stepped else None}
    arrays: dict[str, Any] = {name: values and np.array(values, dtype) for name, values in lists.items()}
    g.emit(x, **arrays)


def indices(g: Builder, dtype: DType, shape: tuple[int, ...], length: int, *, negative: bool = True) -> Ref:
    """Indices into an axis of that length. For an empty axis, `shape` must be empty too."""
    low = -length if negative and g.chance() else 0
    return g.given(g.rng().integers(low, max(length, 1), shape).astype(dtype))


@generator("Gather")
def gather(g: Builder) -> None:
    x = g.operand(1, 4)
    axis = g.axis(x.rank) if g.chance(0.75) else None
    length = x.shape[axis or 0]
    shape = g.shape(0, 2) if length else (0,)
    g.emit(x, indices(g, g.dtype("Tind"), shape, length, negative=g.version >= 11), axis=axis)


def roll_attributes(g: Builder, shape: tuple[int, ...]) -> dict[str, Any]:
    def shift(length: int) -> int:
        return g.signed(3 * length + 2)

    if not shape or g.chance(0.25):
        return {"shifts": [shift(int(np.prod(shape)))]}
    dims = [g.axis(len(shape)) for _ in range(g.choice((1, 1, 1, 2, 3)))]
    return {"shifts": [shift(shape[dim]) for dim in dims], "dims": dims}


@generator("opdiff::Roll")
def roll(g: Builder) -> None:
    x = g.operand(0, 4)
    g.emit(x, **roll_attributes(g, x.shape))
