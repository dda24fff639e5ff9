"""What optimizers remove outright: needless casts, no-ops, repeated work, and whatever is constant."""

from typing import Any

import numpy as np

from ...engine.ir import dtypes
from ...engine.ir.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, DType
from ...engine.ir.graph import TensorType
from ...engine.ir.signatures import standard_ops
from ..builder import Ref
from ..contents import other_constant
from ..nodes import GENERATORS
from . import deviations
from .deviations import Deviation
from .idiom import Idiom, Operand, template


def _any_dtype(p: Idiom) -> DType:
    """Whether a cast may go depends on the kinds of its types before their widths, so a kind is drawn first."""
    floats = (FLOAT32, FLOAT32, FLOAT16, FLOAT16, FLOAT64, dtypes.BFLOAT16)
    signed = (INT32, INT32, INT64, INT64, dtypes.INT8, dtypes.INT16)
    unsigned = (dtypes.UINT8, dtypes.UINT8, dtypes.UINT16, dtypes.UINT32, dtypes.UINT64)
    return p.g.choice(p.g.choice((floats, floats, signed, signed, (BOOL,), (BOOL,), unsigned)))


@template("Cast Cast|CastLike Cast", weight=6)
def casts(p: Idiom) -> Ref:
    g, x = p.g, p.input()
    if x.name in g.feeds and g.chance():
        x = p.fed(x.shape, "any", _any_dtype(p))
    y = p.add("Cast", x, to=_any_dtype(p))
    y = p.add("Cast", y, to=_any_dtype(p)) if g.chance(0.2) else y
    if p.includes("CastLike", 0.1) and g.opset >= 15:
        return p.add("CastLike", y, x)
    return p.add("Cast", y, to=x.dtype if g.chance(0.4) else _any_dtype(p))


_BETWEEN_CASTS = "Add|Mul|Div|Neg|Abs|Max|Equal|Less|Transpose|Reshape|Gather|Concat|ReduceSum|MatMul|Sqrt|Floor"


@template(f"Cast {_BETWEEN_CASTS} Cast", weight=2)
def casts_around(p: Idiom) -> Ref:
    x = p.fed(p.input().shape, dtype=_any_dtype(p))
    wide = p.add("Cast", x, to=p.g.choice((FLOAT32, FLOAT32, FLOAT16, FLOAT64, INT64)))
    return p.add("Cast", p.around(p.pick(_BETWEEN_CASTS), wide), to=x.dtype)


@template("ConstantOfShape Cast Add")
def cast_filling(p: Idiom) -> Ref:
    x = p.input()
    value = np.array([p.g.choice((1.5, 0.0, -2.7, 300.0, 0.25))], p.g.dtype_among((FLOAT32, FLOAT64, INT64)))
    shape = p.g.given(list(x.shape), p.g.choice(("input", "initializer")))
    y = p.add("Cast", p.add("ConstantOfShape", shape, value=value), to=p.g.choice((x.dtype, _any_dtype(p))))
    return p.add("Add", x, y) if y.dtype == x.dtype or p.includes("Add", 0.0) else y


@template("Neg Add|Sub|Mul|Div|Pow Neg", weight=4)
def neutral_operand(p: Idiom) -> Ref:
    g, x, op = p.g, p.input(), p.pick("Add|Sub|Mul|Div|Pow")
    x = p.add("Neg", x) if p.includes("Neg") else x
    neutral = float(op not in ("Add", "Sub") and not (op == "Mul" and g.chance(0.15)))
    operand = np.full(g.choice(((), (), (1,), x.shape[-1:], (0,) if x.shape[-1:] == (1,) else ())), neutral, x.dtype)
    y = p.add(op, x, operand)
    return p.add("Neg", y) if g.chance(0.7) else y


@template("Greater And|Or|Xor|Where Not")
def neutral_condition(p: Idiom) -> Ref:
    x, op = p.input(), p.pick("And|Or|Xor|Where")
    truth = np.full(p.g.stretchable(x.shape), p.g.chance())
    if op == "Where" and not p.includes("Greater|Not", 0.0):
        return p.add(op, truth, x, p.fed(p.g.broadcastable(x.shape)))
    return p.add("Not", p.add(p.pick("And|Or|Xor"), p.add("Greater", x, 0.0), truth))


_IDLE = (
    "Identity|Dropout|Cast|Reshape|Expand|Transpose|Slice|Pad|Tile|Concat|Split|Flatten|Sum|Max|ReduceSum|Softmax"
    "|MaxPool"
)


def _idle(p: Idiom, x: Ref, op: str) -> Ref:
    """The operator with the settings under which it does nothing."""
    g, rank = p.g, x.rank
    axis = g.axis(rank)
    if op == "Dropout":
        return p.add_many(op, g.integer(1, 2), x)[0]
    if op == "Slice":
        ends = [g.choice((2**63 - 1, x.shape[axis], 2**31 - 1))]
        return p.add(op, x, starts=[0], ends=ends, axes=[axis], steps=g.maybe([1], [1]))
    ones = [at for at, dim in enumerate(x.shape) if dim == 1] or [axis]
    operands: dict[str, list[Operand]] = {
        "Reshape": [[g.choice((dim, 0)) for dim in x.shape]],
        "Expand": [list(g.stretchable(x.shape))],
        "Tile": [[1] * rank],
        "Concat": [p.weights([0 if at == axis % rank else dim for at, dim in enumerate(x.shape)])] * g.integer(0, 1),
    }
    named: dict[str, dict[str, Any]] = {
        "Cast": {"to": x.dtype},
        "Pad": {"pads": [0] * (2 * rank)},
        "Transpose": {"perm": list(range(rank))},
        "Concat": {"axis": axis},
        "Split": {"axis": axis, "split": [x.shape[axis]]},
        "ReduceSum": {"axes": ones},
        "Softmax": {"axis": ones[0]},
        "MaxPool": {"kernel_shape": [1] * (rank - 2)},
    }
    return p.add(op, x, *operands.get(op, []), **named.get(op, {}))


@template(f"Neg {_IDLE} {_IDLE} Neg", weight=6, since=9)
def no_ops(p: Idiom) -> Ref:
    op = p.pick(_IDLE)
    x = p.input((3, 4), 3) if op == "MaxPool" else p.input(least=1)
    y = _idle(p, p.add("Neg", x) if p.includes("Neg", 0.6) else x, op)
    y = _idle(p, y, p.pick(_IDLE)) if y.rank > 2 and p.g.chance(0.25) else y
    return p.add("Neg", y) if p.g.chance(0.7) else y


_REPEATED = "Add|Sub|Div|Max|Transpose|Softmax|LeakyRelu|ReduceSum|Cast|Concat|Gather|Slice|Clip|Split|ConstantOfShape"


@template(f"Identity {_REPEATED} {_REPEATED} Identity", weight=4)
def common_subexpression(p: Idiom) -> Ref:
    """A node twice over. The copy may differ in a detail that a comparison of nodes overlooks."""
    g, x, op = p.g, p.add("Identity", p.input(least=1)), p.pick(_REPEATED)
    g.grow(op) if op == "ConstantOfShape" else p.around(op, x)
    node, refs = g.nodes[-1], {ref.name: ref for ref in g.refs}
    operands = [g.initializers.get(name, refs.get(name)) for name in node.inputs]
    named = dict(node.attributes)
    if g.chance():
        p.kinds.append(g.choice((Deviation.OPTIONAL, Deviation.CONSTANT, Deviation.SWAP)))
    else:
        declared = g.signature_of(op)
        named = deviations.other_attribute(g, declared, deviations.other_axis(g, declared, named, x.rank))
        if "value" in named:
            named["value"] = other_constant(g, named["value"])
    copy = p.add_many(op, len(node.outputs), *operands, **named)[0]
    # Two nodes that both give an output are seldom merged.
    return p.add("Identity", copy) if p.includes("Identity", 0.8) else copy


@template("Add|Mul|Div Add|Mul|Div Sub")
def similar_constants(p: Idiom) -> Ref:
    """Equal constants are merged; these differ in shape or in the sign of a zero."""
    g, x, op = p.g, p.input(), p.pick("Add|Mul|Div")
    first = p.weights(x.shape[-1:], "nonzero") if g.chance() else np.zeros(x.shape[-1:], x.dtype)
    second = g.choice((first, first[..., None], first[None], np.asarray(-first)))
    a, b = p.add(op, x, first), p.add(op, p.fed((*x.shape[-1:], *x.shape[-1:])), second)
    return p.add("Sub", a, b) if p.includes("Sub", 0.0) else a


_FOLDED = "Add|Div|Mod|Pow|Cast|Gather|Slice|Concat|Range|Unsqueeze|Where|If|Loop"


@template(f"{_FOLDED} {_FOLDED} Add|Mul|Max", weight=8)
def constant_folding(p: Idiom) -> Ref:
    """Any operator on constants alone, which an optimizer computes with kernels of its own."""
    g, before = p.g, set(p.g.feeds)
    anything = sorted({*GENERATORS.ops()} & {*standard_ops()}) if g.chance(0.7) else _FOLDED.split("|")
    result = g.grow(p.pick(_FOLDED) if p.includes(_FOLDED, 0.0) else g.choice(anything))[0]
    if g.chance():
        result = g.grow(g.choice(anything))[0]
    for name in [name for name, kind in g.inputs.items() if name not in before and isinstance(kind, TensorType)]:
        g.initializers[name] = g.feeds.pop(name)
        del g.inputs[name]
    if p.includes("Mul|Max") and g.existing(lambda ref: ref is result and ref.dtype.kind in "fi"):
        return p.add(p.pick("Add|Mul|Max"), result, p.fed(result.shape, dtype=result.dtype))
    return result


@template("SequenceConstruct|SplitToSequence SequenceAt|SequenceLength|ConcatFromSequence", weight=2)
def sequence_of_known_items(p: Idiom) -> Ref:
    g, x = p.g, p.input(least=1)
    if p.pick("SequenceConstruct|SplitToSequence") == "SequenceConstruct":
        items = g.add("SequenceConstruct", x, p.fed(x.shape))
    else:
        axis = g.axis(x.rank)
        split = g.maybe(np.asarray(2), np.asarray(1), [1, x.shape[axis] - 1])
        items = p.add("SplitToSequence", x, split=split, axis=axis, keepdims=g.flag())
    op = p.pick("SequenceAt|SequenceLength|ConcatFromSequence")
    if op == "ConcatFromSequence":
        return g.add(op, items, axis=g.axis(x.rank), new_axis=g.flag())
    return g.add(op, items, *([g.given(g.choice((0, -1, 1)), "initializer")] if op == "SequenceAt" else []))


@template("Unsqueeze Add|Mul", until=12)
def unsqueezed_constant(p: Idiom) -> Ref:
    x = p.input(least=1)
    return p.add(p.pick("Add|Mul"), x, p.add("Unsqueeze", p.weights(x.shape[-1:]), axes=[p.g.choice((0, -2))]))
