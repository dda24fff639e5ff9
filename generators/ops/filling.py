"""Operators that fill a tensor by position: constants, ranges, diagonals and one-hot rows."""

import numpy as np

from ...engine.ir.dtypes import FLOAT32, FLOATS, INT64, DType, limits
from ..contents import contents, fitted
from ..nodes import Builder, generator


@generator("ConstantOfShape")
def constant_of_shape(g: Builder) -> None:
    shapes = {name for node in g.nodes if node.op == "Shape" for name in node.outputs}
    earlier = g.existing(lambda ref: ref.name in shapes)
    shape = g.choice(earlier) if earlier else g.setting(list(g.shape()))
    g.emit(shape, value=contents(g, g.dtype("T2"), (1,)) if g.chance(0.85) else None)


@generator("Range")
def range_(g: Builder) -> None:
    dtype = g.dtype()
    count = -g.integer(0, 2) if g.empty else g.width()
    if dtype in FLOATS:
        delta = g.choice((1, -1, 2, -3, 0.5, 0.1, -0.3, 1.7, 1e-3))
        start = g.signed(6) * g.choice((1, 1, 0.25, 0.3, 100)) * abs(delta)
        # Half a step short, so that rounding cannot change the count.
        limit = start + delta * (count - (g.choice((0, 0.5)) if delta % 0.5 == 0 else 0.5))
    else:
        high = limits(dtype)[1]
        delta = g.choice((1, -1, 2, -2, 3, -7, high // max(1024, 4 * count)))
        start = g.signed(6) + g.choice((0, 0, 0, high // 2, -(high // 2)))
        limit = start + delta * count - g.integer(0, min(abs(int(delta)) - 1, 6)) * (1 if delta > 0 else -1)
    operands = [np.asarray(number).astype(dtype) for number in (start, limit, delta)]
    g.emit(*map(g.setting, operands), stash_type=g.maybe(FLOAT32) if g.has("stash_type") else None)


def _diagonal(g: Builder, shape: tuple[int, ...]) -> int:
    return g.choice((2**31, -(2**31) - 1, *limits(INT64))) if g.chance(0.06) else g.signed(max(shape[-2:]) + 1)


@generator("EyeLike")
def eye_like(g: Builder) -> None:
    x = g.operand(2, 2)
    g.emit(x, dtype=g.dtype("T2") if g.chance() else None, k=_diagonal(g, x.shape) if g.chance(0.7) else None)


@generator("Trilu")
def trilu(g: Builder) -> None:
    x = g.operand(2)
    g.emit(x, k=_diagonal(g, x.shape) if g.chance(0.7) else None, upper=g.maybe(0, 0, 1))


@generator("OneHot")
def one_hot(g: Builder) -> None:
    depth = g.width(zero=False, most=33)
    # Runtimes implement few of the 1,900 dtype combinations, so the usual one gets half the draws.
    dtypes: list[DType] = [INT64, INT64, FLOAT32] if g.chance() else [g.dtype(name) for name in ("T1", "T2", "T3")]
    if g.nodes:
        indices = g.operand(1, 3, "moderate", among=[dtypes[0]] if g.chance(0.2) else None)
    else:
        chosen = g.rng().uniform(-depth - 2 if g.version >= 11 and g.chance() else 0, depth + 1, g.shape(1, 3))
        indices = g.given(fitted(chosen if g.chance(0.3) else np.floor(chosen), dtypes[0]))
    fraction = 0.75 if dtypes[1] in FLOATS and g.chance(0.3) else 0
    classes = g.setting(np.full((1,) if g.chance(0.3) else (), depth + fraction).astype(dtypes[1]))
    axis = g.axis(indices.rank + 1, negative=g.version >= 11) if g.chance(0.7) else None
    g.emit(indices, classes, g.fresh(dtypes[2], (2,)), axis=axis)
