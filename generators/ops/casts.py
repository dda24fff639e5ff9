"""Conversions between element types."""

from typing import Any

import numpy as np

from ...engine.ir.dtypes import BOOL, FLOAT64, FLOATS, INTEGERS, STRING, Array, DType, limits, precision
from ...engine.numerics.bounds import nearest
from ...engine.ops.casts import E8M0, bit_width
from ..builder import Ref
from ..contents import contents, fitted
from ..nodes import Builder, generator

_FLOAT_LITERALS = ("1", "0.5", "-3.14", "1000", "1e-5", "1E8", "100.5", "INF", "+INF", "-INF", "inf", "NaN", "nan")


def _literals(g: Builder, shape: tuple[int, ...], target: DType) -> Array:
    if target in FLOATS:
        return np.asarray(g.rng().choice(_FLOAT_LITERALS, shape)).astype(STRING)
    return np.array([str(int(number)) for number in contents(g, target, shape).flat], STRING).reshape(shape)


def _telling_values(g: Builder, shape: tuple[int, ...], source: DType, target: DType) -> Array:
    """Values at which this conversion has something to decide: ties, and the ends of the target's range."""
    rng = g.rng()
    if target in INTEGERS:
        low, high = limits(target)
        values = rng.uniform(low, high, shape) / 2.0 ** rng.integers(0, bit_width(target), shape)
    elif target == E8M0:
        values = rng.choice([1, 1.25, 1.5, 1.75], shape) * 2.0 ** rng.integers(-6, 7, shape)
    else:
        eps, _, largest = precision(target)
        scale = g.choice((1.0, 1.0, min(largest, 1e38) / 2, 2.0**-8))
        grid = nearest(rng.standard_normal(shape) * scale, target)
        values = grid + np.ldexp(eps / 2, np.frexp(grid)[1] - 1) * rng.choice([0, 1, 1, 0.99, 1.01], shape)
    return fitted(np.asarray(values, FLOAT64), source)


def _source(g: Builder, target: DType) -> Ref:
    sources = [dtype for dtype in g.allowed("T1") if dtype != STRING]
    if g.nodes or not g.chance(0.5):
        return g.operand(among=sources)
    dtype, shape = g.dtype("T1", sources if target == BOOL else None), g.shape()
    if dtype == STRING:
        return g.given(contents(g, STRING, shape) if target == STRING else _literals(g, shape, target))
    if dtype in FLOATS and target in FLOATS | INTEGERS:
        return g.given(_telling_values(g, shape, dtype, target))
    return g.fresh(dtype, shape, "large")


def _attributes(g: Builder, target: DType) -> dict[str, Any]:
    narrow = target in FLOATS and target.itemsize == 1
    return {
        "saturate": g.choice((None, 0, 0, 1)) if g.has("saturate") and (narrow or g.chance(0.1)) else None,
        "round_mode": g.maybe("up", "down", "nearest") if g.has("round_mode") and target == E8M0 else None,
    }


@generator("Cast")
def cast(g: Builder) -> None:
    target = g.dtype("T2")
    g.emit(_source(g, target), to=target, **_attributes(g, target))


@generator("CastLike")
def cast_like(g: Builder) -> None:
    target = g.dtype("T2")
    g.emit(_source(g, target), g.tensor(target, g.shape(0, 2)), **_attributes(g, target))


@generator("BitCast")
def bit_cast(g: Builder) -> None:
    x = g.operand()
    targets = [dtype for dtype in g.allowed("T2") if bit_width(dtype) == bit_width(x.dtype)]
    boolean = not np.any(x.tensor.plain().view(np.uint8) > 1) if x.dtype.itemsize == 1 else False
    g.emit(x, to=g.dtype_among([dtype for dtype in targets if dtype != BOOL or boolean]))
