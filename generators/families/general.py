"""Families that serve every operator: one node, a random graph, and empty tensors."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from ...engine.example import Example
from ...engine.ir.graph import domain_of
from ...engine.numerics.tensor import Maybe, TensorSequence, Value
from ..builder import DoesNotFit, Ref
from ..defaults import with_fed_default
from ..dynamic import with_dynamic_dims
from ..nodes import GENERATORS, REFUSALS, Builder, opset_spans
from ..spelling import respelled
from ..strategies import family

# What holds real models together; without a share of their own, these would drown among 200 operators.
_GLUE = ("Add", "Mul", "Sub", "Div", "Transpose", "Reshape", "Cast", "Slice", "Concat", "MatMul", "Relu", "Identity")


@cache
def _available(opset: int, excluded: frozenset[str]) -> tuple[list[str], list[str]]:
    allowed = [op for op in GENERATORS.ops() if op not in excluded]
    ops = [op for op in allowed if any(first <= opset <= last for first, last in opset_spans(op))]
    return [op for op in ops if op in _GLUE] or ops, ops


def grow_connected(g: Builder, count: int) -> None:
    """Adds about `count` nodes of any operator, each of which reads an earlier result."""
    glue, ops = _available(g.opset, g.scope.excluded)
    goal = min(len(g.nodes) + count, g.max_nodes)
    for _ in range(3 * count):
        if len(g.nodes) >= goal or not ops:
            return
        op = g.choice(ops if g.chance(0.6) else glue)
        # One operator from another domain makes the whole graph unsupported on most runtimes.
        if domain_of(op) not in ("", domain_of(g.focus)) and not g.chance(0.2):
            continue
        earlier = {name for node in g.nodes for name in node.outputs if name}
        with suppress(*REFUSALS), g.attempt():
            before = len(g.nodes)
            # A node may also connect through a lesser operand, but seldom does.
            results = g.grow(op, chained=g.chance(0.8))
            if earlier and not any(earlier.intersection(node.reads) for node in g.nodes[before:]):
                raise DoesNotFit("not connected")
            if not g.empty and any(0 in getattr(ref.value, "shape", ()) for ref in results) and g.chance(0.9):
                raise DoesNotFit("an empty result would leave nothing to check downstream")


def finish(g: Builder, dynamic: float = 0.25, outputs: Sequence[Ref] = ()) -> Example:
    """Ends a graph: sometimes an intermediate is an output too, and sometimes dims become symbolic."""
    if not g.nodes:
        raise DoesNotFit("no node fits")
    results = [ref for ref in g.refs if any(ref.name in node.outputs for node in g.nodes)]
    example = g.finish([g.choice(results), *outputs] if len(g.nodes) > 1 and g.chance(0.2) else outputs)
    example = with_dynamic_dims(g, example) if g.chance(dynamic) else example
    return respelled(g, with_fed_default(g, example) if len(g.nodes) > 1 and g.chance(0.06) else example)


@family("node", share=10, on_optimizers=0.02)
def node(g: Builder) -> Example:
    g.aim_at(g.focus)
    g.max_nodes = 1
    g.empty = g.chance(0.03)
    try:
        g.grow(g.focus)
    except DoesNotFit:
        # An operator such as SequenceAt may need another to make its operand.
        g.max_nodes = g.scope.max_nodes
        g.grow(g.focus)
    return finish(g, dynamic=0.2)


@family("graph", share=4, least_nodes=2, on_optimizers=0.2)
def graph(g: Builder) -> Example:
    g.aim_at(g.focus)
    g.empty = g.chance(0.03)
    size = g.integer(2, min(g.max_nodes, 8))
    with g.with_constants(g.chance(0.3)):
        grow_connected(g, g.integer(0, size - 1))
        g.grow(g.focus)
        grow_connected(g, max(size - len(g.nodes), 0))
    if len(g.nodes) < 2:
        raise DoesNotFit("one node is no graph")
    return finish(g)


def _holds_nothing(value: Value | None) -> bool:
    """Whether it is, or holds, an empty tensor, sequence or optional."""
    if isinstance(value, TensorSequence):
        return not value.items or any(map(_holds_nothing, value.items))
    return _holds_nothing(value.item) if isinstance(value, Maybe) else value is None or value.size == 0


@family("empty", share=2, on_optimizers=0.02)
def empty(g: Builder) -> Example:
    g.aim_at(g.focus)
    g.empty = True
    g.grow(g.focus)
    if g.chance(0.25):
        grow_connected(g, g.integer(1, 2))
    if not any(_holds_nothing(ref.value) for ref in g.refs):
        raise DoesNotFit("nothing is empty")
    return finish(g)
