"""Tells the shortcuts that runtimes take, with quantized models or in narrow arithmetic, from other wrong results.

Each shortcut is a way to evaluate the model with wider radii. A wrong result that fits them is still a finding, but its
symptom names the shortcut, so accepting it excuses no larger error. Saved signatures hold these names.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from .evaluate import evaluate_node
from .example import Example
from .facts import facts
from .ir.dtypes import FLOAT32, FLOAT64, FLOATS, INT32, INT64, Array, DType, limits, precision
from .ir.graph import Model, Node
from .numerics.bounds import finite_magnitude
from .numerics.tensor import Tensor, Value

Loosening: TypeAlias = Callable[[Node, Model, Mapping[str, Value]], list[Value]]
IN_32_BITS = "as if 64-bit types were computed in 32 bits"
IN_16_BITS = "as if 16-bit floats were summed in 16 bits"
_STEPS = 127
_NARROWER = {FLOAT64: FLOAT32, INT64: INT32, np.dtype(np.uint64): INT32}


def shortcuts(example: Example, declared: Collection[str] = ()) -> Iterator[tuple[str, Iterator[dict[str, Value]]]]:
    """Each that the model invites, with `Example.values` as it would have them. Those may raise InvalidModel.

    `declared` names the narrow arithmetic that the target declares. No other target is tried with it.
    """
    nodes = example.model.graph.nodes
    for words in declared:
        yield words, _values(example, list(nodes), {IN_32_BITS: _in_32_bits, IN_16_BITS: _in_16_bits}[words])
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


def _widened(x: Tensor, radius: float | Array) -> Tensor:
    return _with_answers(Tensor(x.value, x.dtype, x.radii + radius), x)


def _with_answers(x: Tensor, source: Tensor) -> Tensor:
    """An element with several right answers has an infinite radius, so without them any value would fit."""
    return x.limited_to(source.answers) if source.answers else x


def _rounded_to_32_bits(x: Value) -> Value:
    """What the narrower type cannot hold is open."""
    if not isinstance(x, Tensor) or x.dtype not in _NARROWER:
        return x
    if x.is_float:
        size, narrow = finite_magnitude(x), precision(FLOAT32)
        with np.errstate(all="ignore"):
            error = np.abs(x.value.astype(FLOAT32) - x.value)
        return _widened(x, np.where(size > narrow.largest, np.inf, np.nan_to_num(error)))
    low, high = limits(INT32)
    is_beyond = (x.value < low) | (x.value > high)
    return _widened(x, np.where(is_beyond, np.inf, 0.0)) if is_beyond.any() else x


def _evaluated_as(
    new: DType, old: Callable[[Tensor], bool], node: Node, model: Model, scope: Mapping[str, Value]
) -> list[Value]:
    operands = {k: Tensor(x.value, new, x.radius) if isinstance(x, Tensor) and old(x) else x for k, x in scope.items()}
    return evaluate_node(node, model, operands)


def _in_32_bits(node: Node, model: Model, scope: Mapping[str, Value]) -> list[Value]:
    rounded = {name: _rounded_to_32_bits(scope[name]) for name in node.reads}
    narrow = _evaluated_as(FLOAT32, lambda x: x.dtype == FLOAT64, node, model, rounded)
    return [
        _rounded_to_32_bits(z if z.dtype == y.dtype else _with_answers(Tensor(y.value, y.dtype, z.radius), z))
        if isinstance(y, Tensor) and isinstance(z, Tensor)
        else y
        for y, z in zip(evaluate_node(node, model, scope), narrow)
    ]


def _is_half(x: Tensor) -> bool:
    return x.dtype in FLOATS and x.dtype.itemsize == 2


def _in_16_bits(node: Node, model: Model, scope: Mapping[str, Value]) -> list[Value]:
    """A node may err by as many steps of its own type as it may err by steps of float32 on exact operands."""
    results = evaluate_node(node, model, scope)
    exact = {k: Tensor(x.value, x.dtype) if isinstance(x := scope[k], Tensor) else x for k in node.reads}
    return [
        _widened(y, z.radii * precision(y.dtype).eps / precision(FLOAT32).eps)
        if isinstance(y, Tensor) and isinstance(z, Tensor) and _is_half(y) and z.dtype == FLOAT32
        else y
        for y, z in zip(results, _evaluated_as(FLOAT32, _is_half, node, model, exact))
    ]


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
