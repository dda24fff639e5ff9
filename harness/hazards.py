"""Traits that name a classic edge of arithmetic. Many sizes and values lead to each, and all of them are one cause."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ..engine.ir.dtypes import INT8, UINT8, Array, precision
from ..engine.ir.graph import Graph, Node
from ..engine.numerics.bounds import magnitude
from ..engine.numerics.tensor import Tensor, Value

_OVERFLOWING_QUOTIENT = "a quotient past the type's range"
_WIDE_PAIRS = "pairs of 8-bit products past 16 bits"
_DWARFED_SPREAD = "a mean that dwarfs the spread"
_LONG_INTEGERS = "an integer result past 2^53"
_ACCUMULATING = ("ReduceSum", "ReduceSumSquare", "ReduceL1", "ReduceProd", "CumSum", "Einsum", "MatMul", "Gemm", "Pow")
_DWARFING = 16
_FACTORS = {
    "MatMulInteger": ((0, 2), (1, 3)),
    "ConvInteger": ((0, 2), (1, 3)),
    "QLinearMatMul": ((0, 2), (3, 5)),
    "QLinearConv": ((0, 2), (3, 5)),
}
"""Where each factor and its zero point stand among the inputs."""
FLOAT_PRODUCTS = ("MatMul", "Gemm", "Conv", "ConvTranspose")
_FULL_RANGE = [Tensor(-128, INT8)]


def is_hazard(trait: str) -> bool:
    return trait.endswith((_OVERFLOWING_QUOTIENT, _WIDE_PAIRS, _DWARFED_SPREAD, _LONG_INTEGERS))


def hazards(node: Node, graph: Graph, values: Mapping[str, Value]) -> Iterator[str]:
    if node.op in ("Div", "Mod") and _overflows(*_operands(node, (0, 1), values)):
        yield _OVERFLOWING_QUOTIENT
    if any(map(_is_dwarfed, _normalized_rows(node, values))):
        yield _DWARFED_SPREAD
    result = values.get(node.outputs[0]) if node.op in _ACCUMULATING else None
    if isinstance(result, Tensor) and not result.is_float and magnitude(result).max(initial=0) >= 2**53:
        yield _LONG_INTEGERS
    if factors := _integer_factors(node, graph, values):
        first, second = factors
        if 2 * max(_unsigned_peak(first) * _signed_peak(second), _signed_peak(first) * _unsigned_peak(second)) >= 2**15:
            yield _WIDE_PAIRS


def _operands(node: Node, places: tuple[int, ...], values: Mapping[str, Value]) -> list[Tensor]:
    found = (values.get(name) for at, name in enumerate(node.inputs) if at in places)
    return [each for each in found if isinstance(each, Tensor)]


def _overflows(*operands: Tensor) -> bool:
    if len(operands) < 2 or not operands[0].is_float:
        return False
    a, b = map(magnitude, operands)
    with np.errstate(all="ignore"):
        return bool(np.any(np.isfinite(a) & (b > 0) & (a / b > precision(operands[0].dtype).largest)))


def _normalized_rows(node: Node, values: Mapping[str, Value]) -> Iterator[Array]:
    """The input of a norm, with a row for each mean that it takes."""
    for x in _operands(node, (0,), values) if node.op.endswith("Normalization") else ():
        if node.op == "LayerNormalization" and x.size:
            yield x.value.reshape(math.prod(x.shape[: node.attributes.get("axis", -1)]), -1)
        if node.op in ("GroupNormalization", "InstanceNormalization") and x.size:
            yield x.value.reshape(x.shape[0] * node.attributes.get("num_groups", x.shape[1]), -1)


def _is_dwarfed(rows: Array) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.any((np.ptp(rows, axis=1) > 0) & (rows.std(axis=1) * _DWARFING < np.abs(rows.mean(axis=1)))))


def _integer_factors(node: Node, graph: Graph, values: Mapping[str, Value]) -> list[list[Tensor]]:
    """Each with its zero point, which padding repeats. An optimizer multiplies what DequantizeLinear was given."""
    if node.op not in FLOAT_PRODUCTS:
        return [_operands(node, places, values) for places in _FACTORS.get(node.op, ())]
    sources = {each.outputs[0]: each for each in graph.nodes if each.op == "DequantizeLinear"}
    if node.inputs[0] not in sources:
        return []
    return [_operands(sources[name], (0, 2), values) if name in sources else _FULL_RANGE for name in node.inputs[:2]]


def _signed_peak(factor: list[Tensor]) -> float:
    return max((magnitude(each).max(initial=0) for each in factor if each.dtype == INT8), default=0)


def _unsigned_peak(factor: list[Tensor]) -> float:
    """Signed bytes are shifted by 128, for the instructions that multiply unsigned by signed ones."""
    shifts = {INT8: 128, UINT8: 0}
    tensors = (each for each in factor if each.dtype in shifts and each.size)
    return max((int(each.value.max()) + shifts[each.dtype] for each in tensors), default=0)
