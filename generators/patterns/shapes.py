"""Shape's result as data, which optimizers fold where they know the dims and simplify where they do not."""

import numpy as np

from ...engine.ir.dtypes import INT64
from ..builder import Ref
from .idiom import Idiom, template


def _length(p: Idiom, shape: Ref, axis: int) -> Ref:
    """One entry of a shape, as a vector."""
    g, rank, way = p.g, shape.shape[0], p.pick("Gather|Unsqueeze|Slice")
    if way == "Slice":
        return p.add("Slice", shape, [axis], [axis + 1])
    if way == "Gather":
        return p.add("Gather", shape, [g.spelled(axis, rank)])
    return p.add("Unsqueeze", p.add("Gather", shape, np.asarray(g.spelled(axis, rank))), axes=[0])


@template("Shape Gather|Slice Unsqueeze Gather|Slice Unsqueeze Mul Concat Reshape", weight=4)
def reshape_by_own_dims(p: Idiom) -> Ref:
    g, x = p.g, p.input(least=2)
    source = p.fed(x.shape) if g.chance(0.2) else x
    shape, axes = p.add("Shape", source), g.permutation(range(x.rank))[:2] if g.chance(0.3) else [0, 1]
    lengths = [_length(p, shape, axis) for axis in axes[: 2 if p.includes("Mul", 0.6) else 1]]
    rest = [dim for axis, dim in enumerate(x.shape) if axis not in axes[: len(lengths)]]
    if len(lengths) == 2 and p.includes("Mul", 0.25):
        lengths = [p.add("Mul", *lengths)]
    return p.add("Reshape", x, p.add("Concat", *lengths, g.choice(([-1], rest or [1], [1, -1])), axis=0))


@template("Shape Gather Unsqueeze Gather Unsqueeze Gather Unsqueeze Concat Reshape|Expand", weight=2)
def shape_put_together(p: Idiom) -> Ref:
    """A shape is taken apart into scalars and joined again, in whole or in part."""
    g, x = p.g, p.input((2, 2, 3), 1, 3)
    shape, axes = p.add("Shape", x), range(min(x.rank, 3) if g.chance(0.7) else g.integer(1, min(x.rank, 3)))
    lengths = [p.add("Unsqueeze", p.add("Gather", shape, np.asarray(axis)), axes=[0]) for axis in axes]
    joined = p.add("Concat", *lengths, axis=0)
    dims, op = x.shape[: len(axes)], p.pick("Reshape|Expand")
    return p.add(op, p.fed(dims[::-1] if op == "Reshape" else g.stretchable(dims)), joined)


@template("Relu Shape Reshape|Expand|ConstantOfShape Add", weight=2)
def shaped_like(p: Idiom) -> Ref:
    g, x, op = p.g, p.input(), p.pick("Reshape|Expand|ConstantOfShape")
    shape = p.add("Shape", p.add("Relu", x) if p.includes("Relu") else x)
    if op == "ConstantOfShape":
        y = p.add(op, shape, value=np.array([g.choice((0, 1, 2))], x.dtype))
    else:
        other = x.shape[::-1] if op == "Reshape" else g.stretchable(x.shape)
        y = p.add(op, x if g.chance(0.3) else p.fed(other), shape)
    return p.add("Add", x, y) if p.includes("Add") else y


_ON_DIMS = "Add|Sub|Mul|Div|Mod|Max|Abs|Gather|Slice|ReduceProd|Cast|Equal|Concat"


@template(f"Relu Shape|Size {_ON_DIMS} {_ON_DIMS}", weight=6)
def dims_as_data(p: Idiom) -> Ref:
    g, x = p.g, p.input(least=1)
    x = p.add("Relu", x) if p.includes("Relu") else x
    if p.includes("Size", 0.1):
        y = p.add("Size", x)
    else:
        ends = {name: g.maybe(g.signed(x.rank + 1)) for name in ("start", "end")} if g.opset >= 15 else {}
        y = p.add("Shape", x, **ends)
    for _ in range(g.integer(1, 2)):
        op = p.pick(_ON_DIMS)
        if op in ("Add", "Sub", "Mul", "Div", "Mod", "Max", "Equal") and y.dtype == INT64 and g.chance(0.7):
            y = p.add(op, y, g.choice(([2], [-3], [1], [5])))
        else:
            y = p.around(op, y)
    return y


@template("Shape Gather|Slice Unsqueeze Concat Equal Where Expand")
def expand_keeping_dims(p: Idiom) -> Ref:
    """How torch exports `expand` with -1 for a dim that stays."""
    x = p.input(least=2)
    wanted = p.add("Concat", _length(p, p.add("Shape", x), 0), [-1], axis=0)
    shape = p.add("Where", p.add("Equal", wanted, [-1, -1]), [1, 1], wanted)
    return p.add("Expand", p.fed((1, p.g.dim())), shape)


@template("Shape Gather Cast Sqrt Div")
def scaled_by_length(p: Idiom) -> Ref:
    x = p.input(least=1)
    length = p.add("Cast", p.add("Gather", p.add("Shape", x), np.asarray(p.g.axis(x.rank))), to=x.dtype)
    return p.add("Div", x, p.add("Sqrt", length) if p.includes("Sqrt") else length)


@template("Shape Gather Range Unsqueeze ScatterND|Gather", weight=2)
def indexed_by_positions(p: Idiom) -> Ref:
    g, x = p.g, p.input(least=1)
    length = p.add("Gather", p.add("Shape", x), np.asarray(g.axis(x.rank) if g.chance(0.4) else 0))
    positions = p.add("Range", np.asarray(0), length, np.asarray(1))
    if not p.includes("ScatterND|Unsqueeze"):
        return p.add("Gather", p.weights((positions.tensor.size + 6, 2)), positions)
    indices = p.add("Unsqueeze", positions, axes=[-1])
    return p.add("ScatterND", x, indices=indices, updates=p.fed((*positions.shape, *x.shape[1:])))
