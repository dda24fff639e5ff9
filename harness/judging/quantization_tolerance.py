"""Tells the shortcuts that optimizers take with quantized models from their other wrong results.

Each shortcut is a way to evaluate the model with wider radii. A wrong result that fits them is still a finding, but its
symptom names the shortcut, so accepting it excuses no larger error. Saved signatures hold these names.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from ...engine.evaluate import evaluate_node
from ...engine.example import Example
from ...engine.facts import facts
from ...engine.ir.graph import Model, Node
from ...engine.numerics.bounds import finite_magnitude
from ...engine.numerics.tensor import Tensor, Value

Loosening: TypeAlias = Callable[[Node, Model, Mapping[str, Value]], list[Value]]
_STEPS = 127


def shortcuts(example: Example) -> Iterator[tuple[str, Iterator[dict[str, Value]]]]:
    """Each that the model invites, with `Example.values` as it would have them. Those may raise InvalidModel."""
    nodes = example.model.graph.nodes
    scales = {node.outputs[0]: node.inputs[1] for node in nodes if node.op == "DequantizeLinear"}
    products = [node for node in nodes if facts(node.op).is_product and not scales.keys().isdisjoint(node.inputs[:2])]
    if products:
        for operands, places in (("input", (0,)), ("weights or bias", (1, 2))):
            values = _values(example, products, partial(_with_coarse_operands, places, scales))
            yield f"as if the float {operands} of a quantized product were quantized too", values
    roundings = [node for node in nodes if node.op == "QuantizeLinear"]
    # A lone pair has nothing to fuse, so a step there is a kernel's wrong rounding.
    if scales and roundings and len(nodes) > 2:
        yield "as if each quantization in the model could be a step off", _values(example, roundings, _a_step_off)


def _values(example: Example, chosen: list[Node], loosened: Loosening) -> Iterator[dict[str, Value]]:
    for scope in map(dict, example.values):
        for node in example.model.graph.nodes:
            evaluate = loosened if node in chosen else evaluate_node
            scope.update(zip(node.outputs, evaluate(node, example.model, scope)))
        yield scope


def _widened(x: Tensor, radius: float) -> Tensor:
    return Tensor(x.value, x.dtype, x.radii + radius)


def _a_step_off(node: Node, model: Model, scope: Mapping[str, Value]) -> list[Value]:
    [y] = evaluate_node(node, model, scope)
    return [_widened(y, 1) if isinstance(y, Tensor) and not y.is_float else y]


def _with_coarse_operands(
    places: Collection[int], scales: Mapping[str, str], node: Node, model: Model, scope: Mapping[str, Value]
) -> list[Value]:
    """A factor may be off by a step of 8 bits over its range, and a bias by the product of both factors' steps."""
    tensors = {name: value for name, value in scope.items() if isinstance(value, Tensor)}

    def peak(name: str) -> float:
        return float(finite_magnitude(tensors[name]).max(initial=0.0))

    first, second = (peak(scales[name]) if name in scales else peak(name) / _STEPS for name in node.inputs[:2])
    operands = {
        str(at): _widened(tensors[name], step) if at in places and name not in scales else tensors[name]
        for at, (name, step) in enumerate(zip(filter(None, node.inputs), (first, second, first * second)))
    }
    return evaluate_node(replace(node, inputs=tuple(operands)), model, operands)
