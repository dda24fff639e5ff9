"""The ways in which a graph may almost fit a rewrite."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from typing import Any

import numpy as np
from onnx import AttributeProto

from ...engine.ir.dtypes import INT32, INT64, Array
from ...engine.ir.graph import Node
from ...engine.ir.signatures import LATEST_OPSET, Signature, signature
from ...engine.numerics.tensor import Tensor, Value
from ..builder import DoesNotFit, Ref, Source
from ..dynamic import resized
from ..nodes import REFUSALS, Builder


class Deviation(Enum):
    RANK = auto()
    DTYPE = auto()
    AXIS = auto()
    ATTRIBUTE = auto()
    CONSTANT = auto()
    SWAP = auto()
    WIDEN = auto()
    """An operand broadcasts differently, and may enlarge the result."""
    SHARED = auto()
    """A constant has a second consumer."""
    CONSUMER = auto()
    """An intermediate has a second consumer."""
    OUTPUT = auto()
    """An intermediate is an output of the graph."""
    NO_OP = auto()
    COMPUTED = auto()
    """What should be constant is an input, or comes from another node."""
    STRANGER = auto()
    """Where a value should be read a second time, another one is."""
    TWIN = auto()
    """The idiom appears twice, on the same constants."""
    BORROWED = auto()
    """One attribute, of any kind, is as the operator's own generator draws it."""
    REDRAWN = auto()
    """A whole node is as the operator's own generator draws it, with any attributes and optional inputs."""
    OPTIONAL = auto()
    """A node loses its last operand, or gains one."""
    OPAQUE = auto()
    """No inference can tell the dims of a value, or even its rank."""


COMMUTATIVE = frozenset({"Add", "Mul", "Max", "Min", "Sum", "Equal", "And", "Or"})
BROADCASTING = COMMUTATIVE | {"Sub", "Div", "Pow", "Where", "PRelu", "Greater", "Less", "Gemm", "LayerNormalization"}
_FLAGS = frozenset(
    {"keepdims", "transA", "transB", "allowzero", "noop_with_empty_axes", "ceil_mode", "count_include_pad"}
    | {"select_last_index", "saturate", "new_axis"}
)


@cache
def _kinds_for(ops: tuple[str, ...]) -> list[Deviation]:
    """Those that have something to change in these operators. The kinds with the most variants count more."""
    declared = [found for op in ops if (found := signature(op, LATEST_OPSET))]
    names = {name for each in declared for name in (*each.attributes, *(parameter.name for parameter in each.inputs))}
    applies = {
        Deviation.AXIS: bool(names & {"axis", "axes", "perm"}),
        Deviation.ATTRIBUTE: any(map(_changeable, declared)),
        Deviation.BORROWED: any(each.attributes for each in declared),
        Deviation.OPTIONAL: any(one.optional or one.variadic for each in declared for one in each.inputs),
        Deviation.SWAP: bool(BROADCASTING.union(("MatMul", "Concat")).intersection(ops)),
        Deviation.WIDEN: bool(BROADCASTING.intersection(ops)),
    }
    varied = [Deviation.RANK, Deviation.NO_OP, Deviation.WIDEN, Deviation.REDRAWN, Deviation.OPAQUE]
    varied += [Deviation.BORROWED] * 2 + [Deviation.COMPUTED, Deviation.CONSTANT] * 3
    return [kind for kind in (*Deviation, *varied) if applies.get(kind, True)]


def draw(g: Builder, ops: tuple[str, ...]) -> list[Deviation]:
    return [g.choice(_kinds_for(ops)) for _ in range(g.choice((0, 0, 1, 1, 1, 1, 2, 2, 2, 3)))]


def _changeable(declared: Signature) -> list[str]:
    return [name for name, each in declared.attributes.items() if each.kind == AttributeProto.FLOAT or name in _FLAGS]


def other_attribute(g: Builder, declared: Signature, named: Mapping[str, Any]) -> dict[str, Any]:
    names = _changeable(declared)
    if not names:
        return dict(named)
    name = g.choice(names)
    usual = declared.defaults[name] if named.get(name) is None else named[name]
    return {**named, name: int(not usual) if name in _FLAGS else g.choice((0.5, 2.0, 0.25, -1.0, 0.0))}


def redrawn(g: Builder, op: str, x: Ref) -> list[Ref]:
    """Adds a node from the operator's own generator. It reads x, and its other operands are mostly constant."""
    with g.attempt(), g.with_constants(not g.chance(0.2)):
        results = g.grow(op, around=x)
        if x.name not in g.nodes[-1].inputs:
            raise DoesNotFit("not connected")
    return results


def borrowed_attribute(g: Builder, op: str, named: Mapping[str, Any], x: Ref) -> dict[str, Any]:
    theirs: Mapping[str, Any] = {}
    with suppress(*REFUSALS), g.attempt():
        redrawn(g, op, x)
        theirs = g.nodes[-1].attributes
        raise DoesNotFit("only its attributes are wanted")
    defaults = g.signature_of(op).defaults
    others = [(name, value) for name, value in theirs.items() if repr(value) != repr(defaults.get(name))]
    return {**named, **dict([g.choice(others)] if others else [])}


def other_operands(g: Builder, op: str, inputs: list[Ref | None]) -> list[Ref | None]:
    """One fewer or one more. An optional one is as the operator's own generator draws it."""
    last = g.signature_of(op).input(len(inputs) - 1)
    if len(inputs) > 1 and (last.optional or last.variadic) and g.chance():
        return inputs[:-1]
    if last.variadic:
        return [*inputs, g.choice(inputs)]
    theirs: dict[int, Value] = {}
    with suppress(*REFUSALS), g.attempt():
        if inputs[0] and isinstance(inputs[0].value, Tensor):
            redrawn(g, op, inputs[0])
            theirs = {at: g.values[name] for at, name in enumerate(g.nodes[-1].inputs) if name}
        raise DoesNotFit("only its operands are wanted")
    for at, value in theirs.items():
        if not any(inputs[at : at + 1]) and isinstance(value, Tensor):
            added = g.given(value.plain(), g.choice(("initializer", "input")))
            return [*inputs[:at], *[None] * (at - len(inputs)), added, *inputs[at + 1 :]]
    return inputs


def other_axis(g: Builder, declared: Signature, named: Mapping[str, Any], rank: int) -> dict[str, Any]:
    changed = dict(named)
    if rank and "perm" in declared.attributes:
        changed["perm"] = g.choice((list(range(rank)), g.permutation(range(rank)), None))
    if rank and "axis" in declared.attributes:
        changed["axis"] = g.axis(rank)
    if rank and isinstance(named.get("axes"), list):
        changed["axes"] = g.axes(rank) if g.chance(0.3) else g.axes(rank, rank)[: len(named["axes"])]
    return changed


def wider(g: Builder, shape: Sequence[int]) -> tuple[int, ...]:
    """A shape that broadcasts with the given one in a way that a rewrite may not expect."""
    rank = len(shape)
    if g.chance(0.45):
        return (1,) * g.choice((rank + 1, rank + 1, rank, 1, rank + 2))
    if rank and g.chance(0.4):
        axis = g.integer(0, rank - 1)
        return (shape[axis], *[1] * (rank - 1 - axis))
    return (g.integer(1, 2), *g.stretchable(shape)) if rank < 2 and g.chance() else _enlarging(g, shape)


def _enlarging(g: Builder, shape: Sequence[int]) -> tuple[int, ...]:
    dims = tuple(g.integer(1, 3) if dim == 1 else g.choice((dim, 1)) for dim in shape)
    return (g.integer(1, 2), *dims) if g.chance() else dims


def _constant(g: Builder, array: Any) -> Ref:
    return g.given(array, "initializer")


def no_op(g: Builder, x: Ref, op: str | None = None) -> Ref:
    """One node that changes nothing."""
    op = op or g.choice(("Identity", "Identity", "Identity", "Cast", "Dropout", "Reshape", "Transpose", "Mul", "Add"))
    with suppress(*REFUSALS), g.attempt():
        if op in ("Mul", "Add"):
            return g.add(op, x, _constant(g, np.asarray(op == "Mul").astype(x.dtype)))
        if op in ("Reshape", "Expand"):
            return g.add(op, x, _constant(g, list(x.shape)))
        named: dict[str, dict[str, Any]] = {"Cast": {"to": x.dtype}, "Transpose": {"perm": range(x.rank) or None}}
        return g.add(op, x, **named.get(op, {}))
    return g.add("Identity", x)


def opaque(g: Builder, x: Ref) -> Ref:
    """The same value from a node whose axes or shape are fed."""
    with suppress(*REFUSALS), g.attempt():
        if g.opset >= 13 and g.chance(0.7):
            return g.add("Squeeze", g.add("Unsqueeze", x, _constant(g, [0])), g.given([0], "input"))
        return g.add("Reshape", x, g.given(list(x.shape), "input")) if x.tensor.size else x
    return x


def computed(g: Builder, array: Array, consumer: str) -> Ref:
    """The same contents from a node. That may be of its consumer's operator, which tempts a rewrite of chains."""
    source: Source = "initializer" if g.chance(0.35) else "input"
    alike = consumer if consumer in ("Reshape", "Expand", "Transpose", "Mul", "Add") else "Identity"
    op = g.choice((alike, alike, "Reshape", "Cast"))
    if op == "Reshape" and array.size:
        return g.add(op, g.given(array.reshape(1, -1), source), _constant(g, list(array.shape)))
    if op == "Cast" and array.dtype == INT64 and np.all(np.abs(array) < 2**31):
        return g.add(op, g.given(array.astype(INT32), source), to=INT64)
    return no_op(g, g.given(array, source), op)


def add_consumer(g: Builder, x: Ref) -> None:
    """One more node that reads x, and whose result nothing in the idiom needs."""
    with suppress(*REFUSALS), g.attempt():
        op = g.choice(("Identity", "Neg", "Add", "Mul", "Shape")) if isinstance(x.value, Tensor) else "Identity"
        g.add(op, x, *([g.fresh(x.dtype, x.shape, "moderate", "input")] if op in ("Add", "Mul") else []))


def stranger(g: Builder, x: Ref) -> Ref:
    others = g.existing(lambda ref: ref is not x and ref.dtype == x.dtype and ref.shape == x.shape, "moderate")
    return g.choice(others) if others and g.chance() else g.fresh(x.dtype, x.shape, "moderate", "input")


def add_twin(g: Builder, nodes: Sequence[Node], x: Ref) -> None:
    """The same nodes again, on the same input or on another, which may be longer."""
    if not isinstance(x.value, Tensor):
        raise DoesNotFit("no tensor")
    for longer in (True, False):
        with suppress(*REFUSALS), g.attempt():
            shape = (2 * x.shape[0], *x.shape[1:]) if longer and x.rank else x.shape
            twin = (
                x if not longer and g.chance(0.4) else g.given(resized(x.tensor.plain().ravel()[::-1], shape), "input")
            )
            refs = {ref.name: ref for ref in g.refs} | {x.name: twin}
            for node in nodes:
                if node.op != "Constant":
                    inputs = [refs[name] if name else None for name in node.inputs]
                    results = g.add_many(node.op, [bool(name) for name in node.outputs], *inputs, **node.attributes)
                    refs.update(zip(filter(None, node.outputs), results))
            return
