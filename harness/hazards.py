"""Traits that name a classic edge of arithmetic. Many sizes and values lead to each, and all of them are one cause."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..engine.bounds import magnitude
from ..engine.dtypes import INT8, UINT8, precision
from ..engine.graph import Graph, Node
from ..engine.tensor import Tensor, Value

_OVERFLOWING_QUOTIENT = "a quotient past the type's range"
_WIDE_PAIRS = "pairs of 8-bit products past 16 bits"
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
    return trait.endswith((_OVERFLOWING_QUOTIENT, _WIDE_PAIRS))


def hazards(node: Node, graph: Graph, values: Mapping[str, Value]) -> Iterator[str]:
    if node.op in ("Div", "Mod") and _overflows(*_operands(node, (0, 1), values)):
        yield _OVERFLOWING_QUOTIENT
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
