"""Operators that give or change a shape and leave the elements as they are."""

import math

from ...engine.ir.dtypes import FLOAT32, INT64
from ..contents import contents
from ..nodes import Builder, generator


@generator("Constant")
def constant(g: Builder) -> None:
    form = g.choice(("value", "value", "value_float", "value_floats", "value_int", "value_ints"))
    if form == "value" or not g.has(form):
        g.emit(value=contents(g, g.dtype("T"), g.shape()))
    else:
        shape = (g.dim(zero=False),) if form.endswith("s") else ()
        g.emit(**{form: contents(g, FLOAT32 if "float" in form else INT64, shape, "finite").tolist()})


@generator("Size")
def size(g: Builder) -> None:
    g.emit(g.operand())


@generator("Shape")
def shape(g: Builder) -> None:
    x = g.operand()
    g.emit(x, **{end: g.signed(x.rank + 1) for end in ("start", "end") if g.has(end) and g.chance()})


def factors(g: Builder, size: int, count: int) -> list[int]:
    """`count` dims whose product is `size`."""
    if size == 0:
        return g.permutation([0, *(g.dim() for _ in range(count - 1))])
    dims = []
    for _ in range(count - 1):
        dims.append(g.choice([n for n in range(1, min(size, 200) + 1) if size % n == 0]))
        size //= dims[-1]
    return [*dims, size]


@generator("Reshape")
def reshape(g: Builder) -> None:
    x = g.operand()
    size = math.prod(x.shape)
    kept = x.shape[: g.integer(0, x.rank)] if g.chance(0.4) else ()
    rest = math.prod(x.shape[len(kept) :])
    dims = [*kept, *(factors(g, rest, g.integer(1, 3)) if rest != 1 or g.chance(0.8) else ())]
    allowzero = g.flag() if g.has("allowzero") else None
    if not allowzero:
        copied = [axis < x.rank and dim == x.shape[axis] for axis, dim in enumerate(dims)]
        # A literal zero can then be written only where the input has one, or as -1.
        literal = [axis for axis, dim in enumerate(dims) if dim == 0 and not copied[axis]]
        if literal:
            dims = [-1 if axis == literal[0] else max(dim, 1) for axis, dim in enumerate(dims)]
        else:
            dims = [0 if same and g.chance(0.4) else dim for dim, same in zip(dims, copied)]
    if size and dims and g.chance(0.4):
        dims[g.integer(0, len(dims) - 1)] = -1
    g.emit(x, shape=dims, allowzero=allowzero)


@generator("Flatten")
def flatten(g: Builder) -> None:
    x = g.operand()
    axis = g.signed(x.rank) if g.version >= 11 else g.integer(0, x.rank)
    g.emit(x, axis=None if x.rank and g.chance(0.2) else axis)


@generator("Squeeze")
def squeeze(g: Builder) -> None:
    def with_ones() -> list[int]:
        return g.permutation([*g.shape(0, 3), *[1] * g.integer(1, 2)])

    x = g.operand(1, shape=with_ones, fits=lambda shape: 1 in shape)
    ones = g.permutation([axis for axis, dim in enumerate(x.shape) if dim == 1])
    axes = [g.spelled(axis, x.rank) if g.version >= 11 else axis for axis in ones[: g.integer(1, len(ones))]]
    g.emit(x, axes=None if g.chance(0.25) else axes)


@generator("Unsqueeze")
def unsqueeze(g: Builder) -> None:
    x = g.operand(0, 4)
    count = g.integer(1, 2)
    g.emit(x, axes=g.axes(x.rank + count, x.rank + count, negative=g.version >= 11)[:count])


@generator("Transpose")
def transpose(g: Builder) -> None:
    x = g.operand()
    g.emit(x, perm=g.permutation(range(x.rank)) if x.rank and g.chance(0.8) else None)


@generator("Expand")
def expand(g: Builder) -> None:
    x = g.operand(shape=lambda: g.stretchable(g.shape(0, 4)))
    wider = [g.dim() if dim == 1 else dim for dim in x.shape]
    g.emit(x, shape=list(g.broadcastable(wider)))


@generator("Concat")
def concat(g: Builder) -> None:
    x = g.operand(1)
    axis = g.axis(x.rank, negative=g.version >= 11)
    parts = [x]
    for _ in range(g.choice((1, 1, 0, 2, 3))):
        dims = list(x.shape)
        dims[axis] = g.dim()
        parts.append(g.tensor(x.dtype, dims))
    g.emit(*g.permutation(parts), axis=axis)
