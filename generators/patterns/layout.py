"""Transposes, reshapes, slices and joins that optimizers merge, cancel, or push through their neighbours."""

import math

import numpy as np

from ..builder import DoesNotFit, Ref
from .idiom import Idiom, template

_END = 2**63 - 1


def _transposed(p: Idiom, x: Ref) -> tuple[Ref, list[int]]:
    """The result, and the permutation that undoes it."""
    perm = p.g.permutation(range(x.rank))
    perm = perm[::-1] if perm == sorted(perm) else perm
    return p.add("Transpose", x, perm=perm or None), np.argsort(perm).tolist()


@template("Transpose Transpose Transpose", weight=2)
def transposes(p: Idiom) -> Ref:
    y, back = _transposed(p, p.input(least=1))
    y = p.add("Transpose", y, perm=back) if p.g.chance() else _transposed(p, y)[0]
    return p.add("Transpose", y) if p.g.chance(0.2) else y


_PERMEABLE = (
    "Relu|Cast|Clip|Add|Mul|Where|Max|Pow|PRelu|Concat|Split|Pad|Slice|Tile|Gather|Squeeze|Unsqueeze|Reshape|Shape"
    "|Softmax|LogSoftmax|Hardmax|ReduceSum|ReduceMean|ReduceMax|ReduceProd|ReduceL2|ArgMax|ArgMin|Resize|MaxPool"
    "|QuantizeLinear|CumSum|Expand"
)


@template(f"Transpose {_PERMEABLE} Transpose", weight=10)
def transposes_around(p: Idiom) -> Ref:
    y, back = _transposed(p, p.input((3, 4, 4), least=2))
    y = p.around(p.pick(_PERMEABLE), y)
    if y.rank == len(back) and p.g.chance(0.75):
        return p.add("Transpose", y, perm=back)
    return _transposed(p, y)[0] if p.g.chance(0.7) else y


@template("Transpose Transpose Add|Mul|Sub|Concat Transpose")
def transposed_operands(p: Idiom) -> Ref:
    x, op = p.input(least=2), p.pick("Add|Mul|Sub|Concat")
    a, back = _transposed(p, x)
    b = p.add("Transpose", p.fed(x.shape), perm=np.argsort(back).tolist())
    return p.add("Transpose", p.add(op, a, b, axis=p.g.axis(x.rank) if op == "Concat" else None), perm=back)


def _target_shape(p: Idiom, x: Ref) -> list[int]:
    """The same elements in other dims, spelled with 0 and -1 as exporters do."""
    g, dims = p.g, list(x.shape)
    for _ in range(g.integer(1, 2)):
        at, step = g.integer(0, len(dims)), g.choice(("merge", "split", "insert", "reverse", "squeeze", "flatten"))
        if step in ("merge", "flatten"):
            run = slice(at, at + 2) if step == "merge" else slice(None)
            dims[run] = [math.prod(dims[run])]
        elif step == "squeeze":
            dims = [dim for dim in dims if dim != 1]
        elif step == "split" and at < len(dims) and dims[at] % 2 == 0:
            dims[at : at + 1] = [2, dims[at] // 2]
        else:
            dims = dims[::-1] if step == "reverse" else [*dims[:at], 1, *dims[at:]]
    if g.chance(0.3):
        return dims
    dims = [0 if x.shape[at : at + 1] == (dim,) and g.chance(0.3) else dim for at, dim in enumerate(dims)]
    if dims and x.tensor.size and g.chance(0.75):
        dims[g.integer(0, len(dims) - 1)] = -1
    return dims


_VIEWS = "Reshape|Squeeze|Unsqueeze|Flatten|Transpose|Expand"


def view(p: Idiom, x: Ref, op: str) -> Ref:
    g = p.g
    ones = [axis for axis, dim in enumerate(x.shape) if dim == 1]
    if op == "Squeeze" and ones:
        axes = [g.spelled(axis, x.rank) for axis in g.permutation(ones)[: g.integer(1, len(ones))]]
        return p.add(op, x, axes=None if g.chance(0.3) else axes)
    if op in ("Squeeze", "Unsqueeze"):
        count = g.integer(1, 2)
        return p.add("Unsqueeze", x, axes=g.axes(x.rank + count, x.rank + count)[:count])
    if op == "Flatten":
        return p.add(op, x, axis=None if x.rank and g.chance(0.2) else g.integer(-x.rank, x.rank))
    if op == "Expand":
        return p.add(op, x, list(g.broadcastable(x.shape)))
    return _transposed(p, x)[0] if op == "Transpose" else p.add(op, x, _target_shape(p, x))


def _with_ones(p: Idiom) -> Ref:
    """Data that often has axes to squeeze, or to move for nothing."""
    g = p.g
    return p.input(shape=lambda rank: [g.choice((dim, 1)) for dim in p.dims(rank)]) if g.chance() else p.input()


@template("Reshape Reshape", weight=5)
def reshapes(p: Idiom) -> Ref:
    return view(p, view(p, p.input(), "Reshape"), "Reshape")


@template(f"{_VIEWS} {_VIEWS} {_VIEWS}", weight=6)
def views(p: Idiom) -> Ref:
    x, op = _with_ones(p), p.pick(_VIEWS)
    for _ in range(p.g.integer(2, 3)):
        x = view(p, x, op)
        op = op if p.g.chance(0.35) else p.pick(_VIEWS)
    return x


@template("Transpose Reshape|Squeeze|Unsqueeze Transpose", weight=3)
def transposes_around_a_view(p: Idiom) -> Ref:
    return view(p, view(p, view(p, _with_ones(p), "Transpose"), p.pick("Reshape|Squeeze|Unsqueeze")), "Transpose")


@template("Reshape Relu|Add|Mul|Softmax|Cast Reshape")
def reshapes_around(p: Idiom) -> Ref:
    x = p.input()
    y = p.around(p.pick("Relu|Add|Mul|Softmax|Cast"), view(p, x, "Reshape"))
    return p.add("Reshape", y, list(x.shape)) if y.tensor.size == x.tensor.size else view(p, y, "Reshape")


@template("Expand Add|Mul|Sub|Greater|Max|PRelu")
def expanded_operand(p: Idiom) -> Ref:
    g, x = p.g, p.input()
    wide = p.add("Expand", p.either(g.stretchable(x.shape)), list(g.choice((x.shape, g.broadcastable(x.shape)))))
    return p.add(p.pick("Add|Mul|Sub|Greater|Max|PRelu"), *g.permutation([wide, x]))


def _sliced(p: Idiom, x: Ref, axis: int) -> Ref:
    g, length = p.g, x.shape[axis]
    step = g.choice((None, None, 1, 2, -1))
    start, end = g.choice((0, 1, -2, g.integer(0, length))), g.choice((_END, length, -1, length + 2))
    if step == -1:
        start, end = g.choice((-1, length - 1, _END)), g.choice((-_END, 0, -length - 1))
    return p.add("Slice", x, [start], [end], axes=[g.spelled(axis, x.rank)], steps=step and [step])


@template("Slice Slice Slice", weight=3)
def slices(p: Idiom) -> Ref:
    x = p.input(least=1)
    for _ in range(p.g.integer(2, 3)):
        x = _sliced(p, x, p.g.integer(0, x.rank - 1))
    return x


@template("Slice|Gather Slice|Gather Slice|Gather Concat", weight=3)
def split_by_hand(p: Idiom) -> Ref:
    g, count, op = p.g, p.g.integer(2, 3), p.pick("Slice|Gather")
    size, axis = 1 if op == "Gather" else g.integer(1, 2), g.integer(0, 2)

    def shape(rank: int) -> list[int]:
        return [count * size if at == axis % rank else dim for at, dim in enumerate(p.dims(rank))]

    x = p.input(least=1, shape=shape)
    axis, scalar, parts = g.spelled(axis % x.rank, x.rank), g.chance(), []
    for at in g.permutation(range(count)):
        if op == "Gather" and not g.chance(0.15):
            index = g.spelled(at, count)
            parts.append(p.add(op, x, np.asarray(index if scalar else [index]), axis=axis))
        else:
            parts.append(p.add("Slice", x, [at * size], [(at + 1) * size], axes=[axis]))
    return p.add("Concat", *parts, axis=0) if p.includes("Concat", 0.2) else parts[-1]


@template("Slice Slice Mul", weight=2)
def halves(p: Idiom) -> Ref:
    """How a gated unit cuts its last axis in two."""
    g, half, is_square = p.g, p.g.integer(1, 2), p.g.chance()
    x = p.input(least=1, shape=lambda rank: (2 * half,) * rank if is_square else (*p.dims(rank - 1), 2 * half))
    axes = [g.spelled(x.rank - 1, x.rank)]
    parts = [p.add("Slice", x, [start], [start + half], axes=axes) for start in g.permutation((0, half))]
    return p.add("Mul", *parts) if p.includes("Mul") else parts[-1]


@template("Slice Slice Slice Slice Concat")
def space_to_depth(p: Idiom) -> Ref:
    g = p.g
    x = p.input((4,), 4, 4, shape=lambda _: (g.dim(), g.dim(), 2 * g.integer(1, 3), 2 * g.integer(1, 3)))
    phases = g.permutation(([0, 0], [0, 1], [1, 0], [1, 1])) if g.chance() else [[0, 0], [0, 1], [1, 0], [1, 1]]
    parts = [p.add("Slice", x, phase, [_END, _END], axes=[2, 3], steps=[2, 2]) for phase in phases]
    return p.add("Concat", *parts, axis=1)


@template("Concat Concat|Gather|Slice|Split", weight=2)
def after_concat(p: Idiom) -> Ref:
    g, x = p.g, p.input(least=1)
    axis, op = g.axis(x.rank), p.pick("Concat|Gather|Slice|Split")
    y = p.add("Concat", x, p.either(x.shape), axis=axis)
    if op == "Concat":
        return p.add(op, *g.permutation([y, p.fed(y.shape)]), axis=g.spelled(axis % x.rank, x.rank))
    if op == "Gather":
        return p.add(op, y, np.asarray(g.signed(max(y.shape[axis] - 1, 0))), axis=axis)
    if op == "Slice":
        return _sliced(p, y, axis % x.rank)
    return p.add_many(op, 2, y, axis=axis, split=[x.shape[axis]] * 2)[0]


@template("Split Concat")
def split_and_joined(p: Idiom) -> Ref:
    g, x = p.g, p.input(least=1)
    axis = g.axis(x.rank)
    first = g.integer(0, x.shape[axis])
    parts = p.add_many("Split", 2, x, axis=axis, split=[first, x.shape[axis] - first])
    return p.add("Concat", *parts, axis=axis)


_REDUCTIONS = "ReduceSum|ReduceMean|ReduceMax|ReduceMin|ReduceProd|ReduceL2|ReduceSumSquare|ReduceLogSumExp"


@template(f"{_REDUCTIONS} {_REDUCTIONS}|Unsqueeze", weight=2)
def reductions(p: Idiom) -> Ref:
    g, x, op = p.g, p.input(least=1), p.pick(_REDUCTIONS)
    axes, restored = g.axes(x.rank)[:2], p.includes("Unsqueeze")
    y = p.add(op, x, axes=axes, keepdims=0 if restored else g.flag())
    if restored or not y.rank:
        return p.add("Unsqueeze", y, axes=axes)
    return p.add(op, y, axes=[g.axis(y.rank)], keepdims=g.flag())


@template("Range Gather")
def gathered_range(p: Idiom) -> Ref:
    g, x = p.g, p.input(least=1)
    axis = g.axis(x.rank)
    length = x.shape[axis]
    start, limit, delta = g.choice(((0, length, 1), (1, length, 2), (length - 1, -1, -1), (-length, 0, 1), (-1, 1, 1)))
    indices = p.add("Range", np.asarray(start), g.given(limit, g.choice(("input", "initializer"))), np.asarray(delta))
    return p.add("Gather", x, indices, axis=axis)


@template("GatherND|GatherElements|ScatterND|ScatterElements", weight=2)
def whole_rows(p: Idiom) -> Ref:
    """Indices so regular that a plainer operator would do."""
    g, x, op = p.g, p.input(least=1), p.pick("GatherND|GatherElements|ScatterND|ScatterElements")
    if not x.shape[0]:
        raise DoesNotFit("no rows")
    rows = np.array(g.permutation(range(x.shape[0])) if g.chance(0.3) else range(x.shape[0]))
    indices = rows[:, None] if op.endswith("ND") else np.broadcast_to(rows, x.shape[::-1]).T.copy()
    if op.startswith("Gather"):
        return p.add(op, x, indices)
    reduction = g.maybe("add", "mul") if g.opset >= 16 else None
    return p.add(op, x, indices=indices, updates=p.fed(x.shape), reduction=reduction)
